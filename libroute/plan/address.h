/* The planner's first step: what each port is to be set to. */
#ifndef LIBROUTE_ADDRESS_H
#define LIBROUTE_ADDRESS_H

#include "libroute/plan/plan.h"

/* Fails if an engine does not load. Otherwise the LMC is set, if need be by the first one. */
int lr_settle_lmc(struct lr_policy *policy, struct lr_error *error);

/* Gives the plan its topology: `found` with drains, LIDs and VLs, or itself if that is the same. */
int lr_plan_ports(struct lr_plan *plan, struct lr_topology *found, const struct lr_policy *policy,
		  const struct lr_installed *installed, uint32_t flags, struct lr_error *error);

#endif
