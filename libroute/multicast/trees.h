#ifndef LIBROUTE_TREES_H
#define LIBROUTE_TREES_H

#include "libroute/multicast/tree_orders.h"
#include "libroute/tables/multicast.h"

/* Builds a tree for each group along the tree orders, from what is left of `previous`, or NULL. */
struct lr_multicast *lr_build_trees(struct lr_topology *topology,
				    const struct lr_tree_orders *tree_orders,
				    const struct lr_group *groups, uint32_t group_count,
				    const struct lr_multicast *previous);

/* The end of a member that is plugged into a switch, or NULL. */
const struct lr_end *lr_member_end(const struct lr_topology *topology,
				   const struct lr_member *member);

#endif
