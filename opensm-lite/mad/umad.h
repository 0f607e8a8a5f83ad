/* The transport of a real port, or of ibsim, through libibumad. */
#ifndef MAD_UMAD_H
#define MAD_UMAD_H

#include "mad/transport.h"

struct event_base;

/* With neither a GUID nor a name: the first InfiniBand port, and one with a link if possible. */
struct umad_choice {
	uint64_t port_guid; /* or 0 */
	const char *port;   /* "DEVICE:PORT", "DEVICE" or a port GUID in hexadecimal; or NULL */
	bool manager;	    /* receive requests and traps, and allow claim_sm */
	/* Optional: the device was removed or has failed, and the transport is of no more use. */
	void (*lost)(void *context);
	void *context;
};

/*
 * Returns -ENODEV if the port is not there, which may change as drivers load; -EINVAL if the
 * choice can never work; -EACCES without permission; -EBUSY if another manager has the port.
 * Under ibsim, the process must not change its directory afterwards.
 */
int umad_transport_open(struct event_base *base, const struct umad_choice *choice,
			struct transport **transport, struct lr_error *error);
/* Clears IsSM and stops listening, ahead of closing it. */
void umad_transport_leave(struct transport *transport);

#endif
