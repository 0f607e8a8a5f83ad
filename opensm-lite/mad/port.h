/* Transactions on a transport: a window, a cap for each target, timeouts and retries. */
#ifndef MAD_PORT_H
#define MAD_PORT_H

#include "base/loop.h"
#include "mad/transport.h"

enum { SMP_DATA_SIZE = 64, SMP_DATA_OFFSET = 64, SMP_MAX_HOPS = 63 };

/* port[0] is the first hop: the port that the SMP leaves the local node by. */
struct smp_route {
	uint8_t hops;
	uint8_t port[SMP_MAX_HOPS];
};

/* A directed-route Get or Set. */
struct smp_request {
	struct smp_route route;
	uint64_t target; /* the node GUID that the cap counts it against, or 0 for none */
	uint64_t m_key;
	uint32_t modifier;
	uint32_t
		earlier_tid; /* of a reply that timed out, if a late answer to that will do; or 0 */
	uint32_t timeout_ms; /* 0 is the port's; otherwise at least that */
	uint16_t attribute;
	bool set;
	bool once;   /* no retry after a timeout */
	bool brief;  /* a quarter of the port's timeout will do */
	bool urgent; /* ahead of everything queued */
	uint8_t data[SMP_DATA_SIZE];
};

struct mad_reply {
	/* 0; -ETIMEDOUT after all retries, BUSY included; or -EREMOTEIO with `status`. */
	int error;
	uint32_t tid;		       /* of the last try */
	uint8_t later_tries;	       /* those begun after the one that was answered */
	uint16_t status;	       /* without the direction bit */
	const uint8_t *mad;	       /* MAD_SIZE bytes; NULL after a timeout */
	const uint8_t *data;	       /* its attribute, from byte 64 */
	const struct smp_request *smp; /* what was asked, if it was an SMP */
};

struct mad_limits {
	uint32_t window;     /* SMPs in flight across the fabric */
	uint32_t per_target; /* and to one node */
	uint32_t timeout_ms;
	uint32_t retries;
};

struct mad_counters {
	uint64_t gets, sets, lft_sets, retries, timeouts, busy, malformed;
};

/* Gets requests, traps included, that are at least MAD_SIZE long. */
struct mad_server {
	void (*serve)(void *context, const struct mad_address *from, const uint8_t *mad,
		      size_t length);
	void *context;
};

enum mad_service { MAD_SERVE_SM, MAD_SERVE_TRAP, MAD_SERVE_SA, MAD_SERVICE_COUNT };

struct mad_port;

/*
 * Becomes the transport's listener. Freeing drops what is pending, silently; it leaves the
 * transport open, and is not for use inside one of the port's own callbacks.
 */
struct mad_port *mad_port_new(struct loop *loop, struct transport *transport,
			      const struct mad_limits *limits, void (*port_changed)(void *context),
			      void *context);
void mad_port_free(struct mad_port *port);
void mad_port_set_limits(struct mad_port *port, const struct mad_limits *limits);
const struct mad_limits *mad_port_limits(const struct mad_port *port);
const struct mad_counters *mad_port_counters(const struct mad_port *port);
void mad_port_serve(struct mad_port *port, enum mad_service service, struct mad_server server);

/* Queues a copy. `done` is called exactly once, never from inside this call. */
void mad_send_smp(struct mad_port *port, const struct smp_request *request,
		  void (*done)(void *context, const struct mad_reply *reply), void *context);

/*
 * The same for a whole LID-routed MAD (a PMA query, an SA Report); the port fills in the TID.
 * These have a window of their own, as wide as that of SMPs up to 32, so neither delays the other.
 */
void mad_send_request(struct mad_port *port, const struct mad_address *to,
		      const uint8_t mad[MAD_SIZE],
		      void (*done)(void *context, const struct mad_reply *reply), void *context);

/* Forgets the requests made with this context; their `done` is not called. */
void mad_cancel(struct mad_port *port, void *context);
/* The same for requests that are taken as lost: their places in the window are free at once. */
void mad_abandon(struct mad_port *port, void *context);

/* Sends a finished response or TrapRepress; an SA MAD with RMPP Active may be of any length. */
int mad_send_response(struct mad_port *port, const struct mad_address *to, const uint8_t *mad,
		      size_t length);

/* Answers a directed or LID-routed SMP with a GetResp. */
int mad_respond_smp(struct mad_port *port, const struct mad_address *from,
		    const uint8_t request[MAD_SIZE], uint16_t status,
		    const uint8_t data[SMP_DATA_SIZE]);

#endif
