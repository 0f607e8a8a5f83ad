/* The local port's events, from libibverbs. */
#ifndef MAD_LINK_WATCH_H
#define MAD_LINK_WATCH_H

#include "mad/local_port.h"

struct link_watch;

/*
 * Calls the listener's port_changed. Returns NULL where verbs do not reach the device, as on ibsim
 * or without ib_uverbs; sweeps then find the change.
 */
struct link_watch *link_watch_new(struct event_base *base, const struct local_port *port,
				  const struct transport_listener *listener);
void link_watch_free(struct link_watch *watch);

#endif
