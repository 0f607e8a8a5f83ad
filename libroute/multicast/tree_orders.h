/*
 * A tree order says over which links a switch may join a multicast tree: always to a switch of
 * lower rank. If each switch takes one such link, the tree is safe whichever way a packet crosses
 * it.
 */
#ifndef LIBROUTE_TREE_ORDERS_H
#define LIBROUTE_TREE_ORDERS_H

#include "libroute/tables/routes.h"

enum { LR_MAX_TREE_ORDERS = 4 };

struct lr_tree_order {
	uint32_t *rank;	   /* [switch] */
	uint8_t *leads_up; /* [link] */
};

struct lr_tree_orders {
	uint32_t count;
	struct lr_tree_order tree_order[LR_MAX_TREE_ORDERS];
};

/*
 * With a switch order, that is the tree order. Otherwise tree orders are spanning trees whose turns
 * close no cycle with the routes, and each `attempt` starts from another root. Returns whether they
 * reach all `needed` switches; there is at least one tree order either way.
 */
bool lr_tree_orders_init(struct lr_tree_orders *tree_orders, const struct lr_routes *routes,
			 const bool *needed, uint32_t attempt);
void lr_tree_orders_clear(struct lr_tree_orders *tree_orders);

#endif
