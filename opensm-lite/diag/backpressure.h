/* Where the waiting of a port comes from. */
#ifndef DIAG_BACKPRESSURE_H
#define DIAG_BACKPRESSURE_H

#include "libroute/tables/routes.h"

/* Ports that feed one link each wait for longer than it does, but not out of all proportion. */
#define BACKPRESSURE_COMPARABLE 0.25

/* The shares of the time that a port spent sending, and waiting to. */
struct pressure {
	double busy, waiting;
};

struct backpressure {
	const struct lr_topology *topology;
	const struct lr_routes *routes;	 /* or NULL */
	const struct pressure *pressure; /* by port */
	/* By port; each starts zeroed. */
	uint32_t *starts; /* the answer plus one, for the ports that a search came by */
	uint8_t *routed;
};

/* The port, perhaps this one, at whose link the congestion starts that makes `port` wait. */
uint32_t backpressure_start(struct backpressure *search, uint32_t port);

#endif
