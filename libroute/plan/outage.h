/* What is left of a fabric after a failure. */
#ifndef LIBROUTE_OUTAGE_H
#define LIBROUTE_OUTAGE_H

#include "libroute/plan/plan.h"
#include "libroute/topology/names.h"

struct lr_victims {
	struct lr_target *items; /* the caller frees them */
	uint32_t count;
};

/* What each name stands for, as by lr_names_pick. A port must have a cable. */
int lr_name_victims(const struct lr_topology *topology, const char *const *names, uint32_t count,
		    struct lr_victims *victims, struct lr_error *error);

/*
 * As a manager would find it: the victims gone, where a port stands for its cable; all other links
 * up; and LIDs kept for the ports that are away. It is the part around the port `manager_guid`, or
 * the largest if that is none of what is left.
 */
struct lr_topology *lr_topology_after(const struct lr_topology *whole,
				      const struct lr_target *victims, uint32_t count,
				      uint64_t manager_guid);

/* As lr_plan_make, for such a fabric and from what `before` has installed. */
int lr_plan_after(const struct lr_plan *before, struct lr_topology *rest,
		  const struct lr_policy *policy, const struct lr_plan_options *options,
		  struct lr_plan **after, struct lr_error *error);

#endif
