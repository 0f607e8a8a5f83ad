/* What differs between two topologies. Ports are matched by node GUID, or else by their own. */
#ifndef LIBROUTE_COMPARE_H
#define LIBROUTE_COMPARE_H

#include "libroute/topology/topology.h"

enum lr_difference_kind {
	LR_LOST,
	LR_MOVED,
	LR_SLOWED,
	LR_ADDED,
	LR_FASTER,
	LR_RENAMED,
	LR_NEW_LID,
};

/*
 * `before` and `after` index the ports of each topology, or are LR_NONE. Port 0 stands for a
 * switch, and any other port for its cable. That is named by the adapter's end if it has one, and
 * if it moved, by the end that stayed. A rate or a LID that either side lacks is no difference.
 */
struct lr_difference {
	enum lr_difference_kind kind;
	uint32_t before, after;
};

/* The same port in the other topology, or LR_NONE. */
uint32_t lr_counterpart(const struct lr_topology *own, uint32_t index,
			const struct lr_topology *other);

/* The caller frees the list. */
struct lr_difference *lr_compare_topologies(const struct lr_topology *before,
					    const struct lr_topology *after, uint32_t *count);

#endif
