/* Takes cables and switches out of routing while their links stay up. */
#ifndef LIBROUTE_DRAINS_H
#define LIBROUTE_DRAINS_H

#include "libroute/tables/multicast.h"

/* A cable, by either of its ends; with port 0, all cables of a node. */
struct lr_drain {
	uint64_t node_guid;
	uint8_t port;
	bool forced; /* the hosts of switches behind it were given up, and may go on using it */
};

/* A drain of something that is not there is ignored. */
struct lr_drains {
	const struct lr_drain *items;
	uint32_t count;
	uint64_t manager_guid; /* a port; or 0 */
};

/*
 * Returns a new reference: to a copy with the same indexes, or to `topology` if it has all these
 * drains already. A switch with hosts keeps its trunks for them, if it is in nobody else's way.
 */
struct lr_topology *lr_topology_drained(struct lr_topology *topology, struct lr_drains drains);

/* The hosts that are parted from the bulk of the fabric once all that is drained is taken out. */
struct lr_cut_off {
	uint32_t *ends; /* the caller frees them */
	uint32_t count;
	bool behind; /* some are on a switch that is not drained itself */
};

/* Those that the first `earlier` drains alone do not cost. */
struct lr_cut_off lr_find_cut_off(const struct lr_topology *topology, struct lr_drains drains,
				  uint32_t earlier);

/*
 * The drains that carry traffic between hosts that do not hang on them, for the caller to free.
 * The routes must be free of loops.
 */
struct lr_drain *lr_find_given_way(const struct lr_routes *routes,
				   const struct lr_multicast *multicast, struct lr_drains drains,
				   uint32_t *count);

#endif
