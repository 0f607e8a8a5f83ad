/* Takes cables and switches out of routing while their links stay up. */
#ifndef LIBROUTE_DRAINS_H
#define LIBROUTE_DRAINS_H

#include "libroute/topology/topology.h"

/* A cable, by either of its ends; with port 0, all cables of a node. */
struct lr_drain {
	uint64_t node_guid;
	uint8_t port;
};

/*
 * Returns a new reference: to a copy with the same indexes, or to `topology` if it has all these
 * drains already. A drain of something that is not there is ignored.
 */
struct lr_topology *lr_topology_drained(struct lr_topology *topology, const struct lr_drain *drains,
					uint32_t count);

/* Refuses one more drain if it parts a host from the manager that the drains so far do not. */
int lr_check_drain(struct lr_topology *drained, struct lr_drain drain, uint32_t manager_end,
		   struct lr_error *error);

#endif
