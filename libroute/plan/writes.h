/* The planner's last step: the way from what the switches hold to the plan's routes. */
#ifndef LIBROUTE_WRITES_H
#define LIBROUTE_WRITES_H

#include "libroute/plan/plan.h"

/* Fills in `written`, and either `transition` or `left_out`. */
int lr_plan_writes(struct lr_plan *plan, const struct lr_policy *policy,
		   const struct lr_installed *installed, struct lr_error *error);

#endif
