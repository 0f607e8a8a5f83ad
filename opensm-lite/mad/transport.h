/* One local InfiniBand port, as the kernel offers it: libibumad, or a fake in tests. */
#ifndef MAD_TRANSPORT_H
#define MAD_TRANSPORT_H

#include "libroute/base/base.h"

enum { MAD_SIZE = 256, MAD_HEADER_SIZE = 24, MAD_PERMISSIVE_LID = 0xffff };

/* Where a MAD goes to or came from. An answer goes to its request's address, unchanged. */
struct mad_address {
	uint32_t qp;
	uint32_t qkey;
	uint16_t lid;
	uint16_t pkey_index;
	uint8_t sl;
	uint8_t path_bits;
	bool has_grh;
	uint8_t gid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint32_t flow_label;
	uint8_t gid[16];
};

/* Called on the loop's thread. */
struct transport_listener {
	/* With `timed_out`, this is a MAD of ours coming back, and only its header is valid. */
	void (*received)(void *context, const struct mad_address *from, const uint8_t *mad,
			 size_t length, bool timed_out);
	void (*port_changed)(void *context); /* the local link went down or came up */
	void *context;
};

struct transport;

struct transport_ops {
	/* timeout_ms is non-zero exactly when an answer is expected; RMPP has timers of its own. */
	int (*send)(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		    size_t length, uint32_t timeout_ms, uint32_t retries);
	/* Sets IsSM on the port until it is closed. Again, it restores a bit that was lost. */
	int (*claim_sm)(struct transport *transport, struct lr_error *error);
	void (*close)(struct transport *transport);
};

/* Implementations embed this first. */
struct transport {
	const struct transport_ops *ops;
	struct transport_listener listener;
	uint64_t port_guid;
	uint32_t window_limit; /* the most requests in flight that it survives; 0 for any */
	uint8_t port_number;   /* 0 on a switch */
	char name[80];	       /* DEVICE:PORT */
};

#endif
