/* The planner's last step: the way from what the switches hold to the plan's routes. */
#ifndef LIBROUTE_WRITES_H
#define LIBROUTE_WRITES_H

#include "libroute/plan/plan.h"

/* Fills in `written`, and either `transition` or `left_out`. */
int lr_plan_writes(struct lr_plan *plan, const struct lr_policy *policy,
		   const struct lr_installed *installed, struct lr_error *error);

/* Whether new trees are safe beside `written` as it is, if need be by being dropped. */
bool lr_trees_need_no_writes(struct lr_plan *plan, const struct lr_installed *installed);

/* Whether the plan's writes leave a LID without an entry that a switch has for it, if briefly. */
bool lr_plan_drops_packets(const struct lr_plan *plan, const struct lr_installed *installed);

/*
 * Whether switches can go from one set of tables to another of the same topology without that, and
 * in how many writes. The trees may be NULL.
 */
bool lr_is_lossless(struct lr_routes *from, struct lr_multicast *old_trees, struct lr_routes *to,
		    struct lr_multicast *new_trees, uint32_t *blocks);

#endif
