/* Tries every single failure on a plan, to find the worst. */
#ifndef LIBROUTE_FAILURES_H
#define LIBROUTE_FAILURES_H

#include "libroute/plan/plan.h"
#include "libroute/topology/names.h"

struct lr_failure {
	struct lr_target victim;
	uint32_t hosts_cut_off;
	uint64_t max_load; /* in the unit of the plan's fabric; UINT64_MAX without routes */
	char *error;	   /* why there are none, or NULL */
};

struct lr_failures {
	struct lr_failure *items; /* worst first: by hosts cut off, then by load */
	uint32_t count;
};

/*
 * The loss of each trunk, or of each switch, as the planner would repair it. Of the options, the
 * threads and the progress count.
 */
struct lr_failures lr_try_failures(const struct lr_plan *plan, const struct lr_policy *policy,
				   const struct lr_plan_options *options, bool switches);
void lr_failures_clear(struct lr_failures *failures);

#endif
