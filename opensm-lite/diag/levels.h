/* Sees a tree in the cabling, if there is one, in spite of a few wrong or missing cables. */
#ifndef DIAG_LEVELS_H
#define DIAG_LEVELS_H

#include "libroute/proof/turns.h"

struct levels {
	const struct lr_topology *topology;
	uint32_t *level; /* [switch]; leaves are 0 */
	/* [switch]: the first of the switches that have much the same parents, such as a pod's
	 * leaves */
	uint32_t *family;
	uint32_t *hosts; /* [switch] */
	uint32_t usual_hosts;
	bool layered; /* hosts are on leaves, and leaves are cabled upwards; the above need this */
	bool tree;    /* and hardly a cable stays within a level */
};

struct levels levels_find(const struct lr_topology *topology);
void levels_clear(struct levels *levels);

/* Each cable from `sw` to another switch: `port` is its index, `peer` that switch. */
#define FOR_EACH_TRUNK(topology, sw, port, peer)                                                   \
	for (uint32_t port = (topology)->nodes[sw].first_port, peer;                               \
	     next_trunk(topology, sw, &(port), &(peer));)

static inline bool next_trunk(const struct lr_topology *topology, uint32_t sw, uint32_t *port,
			      uint32_t *peer)
{
	while (++*port <= topology->nodes[sw].first_port + topology->nodes[sw].port_count) {
		*peer = lr_switch_behind(topology, &topology->ports[*port]);
		if (*peer != LR_NONE && *peer != sw)
			return true;
	}
	return false;
}

static inline bool is_parent(const struct levels *levels, uint32_t sw, uint32_t peer)
{
	return levels->level[peer] == levels->level[sw] + 1;
}

#endif
