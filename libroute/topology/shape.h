/* Sees a tree in the cabling, if there is one, in spite of a few wrong or missing cables. */
#ifndef LIBROUTE_SHAPE_H
#define LIBROUTE_SHAPE_H

#include "libroute/topology/topology.h"

struct lr_shape {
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

struct lr_shape lr_shape_find(const struct lr_topology *topology);
void lr_shape_clear(struct lr_shape *shape);

/* Each cable from `sw` to another switch: `port` is its index, `peer` that switch. */
#define LR_FOR_EACH_TRUNK(topology, sw, port, peer)                                                \
	for (uint32_t port = (topology)->nodes[sw].first_port, peer;                               \
	     lr_next_trunk(topology, sw, &(port), &(peer));)

static inline bool lr_next_trunk(const struct lr_topology *topology, uint32_t sw, uint32_t *port,
				 uint32_t *peer)
{
	while (++*port <= topology->nodes[sw].first_port + topology->nodes[sw].port_count) {
		*peer = topology->peer_switch[*port];
		if (*peer != LR_NONE && *peer != sw)
			return true;
	}
	return false;
}

static inline bool lr_is_parent(const struct lr_shape *shape, uint32_t sw, uint32_t peer)
{
	return shape->level[peer] == shape->level[sw] + 1;
}

#endif
