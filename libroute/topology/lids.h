#ifndef LIBROUTE_LIDS_H
#define LIBROUTE_LIDS_H

#include "libroute/topology/topology.h"

struct lr_lease {
	uint64_t guid; /* port GUID */
	uint16_t lid;
	uint8_t lmc;
	bool in_service; /* this manager has routed the LID: it wins against a newcomer's claim */
};

struct lr_lid_request {
	const struct lr_lease *leases; /* oldest first: the order in which they are given up */
	uint32_t lease_count;
	uint8_t lmc;   /* of hosts; switches and aggregation nodes have one LID */
	bool reassign; /* ignore what the ports hold, and all leases */
};

/*
 * Sets lid and lmc of every end. A port keeps the LID it holds, or else its lease; of rival
 * claims, the fewest move. Fresh LIDs go out leaf by leaf and spare the leases of ports that
 * are away until nothing else is left; an absent end that loses its LID gets 0. Fails if the
 * fabric does not fit the LID space or the smallest LFT.
 */
int lr_assign_lids(struct lr_topology *topology, const struct lr_lid_request *request,
		   struct lr_error *error);

#endif
