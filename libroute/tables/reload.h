/* The loads after a small change of the tables, without following the routes that stay. */
#ifndef LIBROUTE_RELOAD_H
#define LIBROUTE_RELOAD_H

#include "libroute/tables/routes.h"

/* Of routes in which every pair of hosts arrives. Twice the size of their tables. */
struct lr_flows {
	const struct lr_routes *routes;
	uint16_t *hosts; /* [switch * lid_count + LID]: those whose traffic leaves by that entry */
};

struct lr_flows lr_flows_of(const struct lr_routes *routes);
void lr_flows_clear(struct lr_flows *flows);

/*
 * As lr_port_loads, for the caller to free, on the calling thread. `after` is for what is left of
 * the fabric, and every pair of hosts arrives there too.
 */
uint64_t *lr_loads_after(const struct lr_flows *before, const struct lr_routes *after);

#endif
