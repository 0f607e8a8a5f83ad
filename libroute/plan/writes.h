/* The planner's last step: the way from what the switches hold to the plan's routes. */
#ifndef LIBROUTE_WRITES_H
#define LIBROUTE_WRITES_H

#include "libroute/plan/plan.h"

/* Fills in `written`, and either `transition` or `left_out`. */
int lr_plan_writes(struct lr_plan *plan, const struct lr_policy *policy,
		   const struct lr_installed *installed, struct lr_error *error);

/* Routes and trees are proven together, but a read-only switch keeps other entries than those. */
bool lr_written_loops(const struct lr_plan *plan);

/* A switch that keeps old trees sends into the new ones. If that can deadlock, drops those. */
void lr_yield_to_stuck_trees(struct lr_plan *plan, const struct lr_installed *installed);

/* Whether the plan's writes leave a LID without an entry that a switch has for it, if briefly. */
bool lr_plan_drops_packets(const struct lr_plan *plan, const struct lr_installed *installed);

/*
 * Whether switches can go from one set of tables to another of the same topology without that, and
 * in how many writes. The trees may be NULL.
 */
bool lr_is_lossless(struct lr_routes *from, struct lr_multicast *old_trees, struct lr_routes *to,
		    struct lr_multicast *new_trees, uint32_t *blocks);

#endif
