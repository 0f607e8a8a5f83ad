/* The planner's first step: what each port is to be set to. */
#ifndef LIBROUTE_ADDRESS_H
#define LIBROUTE_ADDRESS_H

#include "libroute/plan/plan.h"

/* Gives the plan its topology: `found` with drains, LIDs and VLs, or itself if that is the same. */
int lr_plan_ports(struct lr_plan *plan, struct lr_topology *found, const struct lr_policy *policy,
		  const struct lr_installed *installed, uint32_t flags, struct lr_error *error);

#endif
