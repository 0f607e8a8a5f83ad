/* What is left of a fabric after a failure. */
#ifndef LIBROUTE_OUTAGE_H
#define LIBROUTE_OUTAGE_H

#include "libroute/topology/names.h"

/* As lr_name_thing, but a port must have a cable. */
int lr_name_victim(const struct lr_topology *topology, const char *name, struct lr_target *victim,
		   struct lr_error *error);

/*
 * As a manager would find it: the victims gone, where a port stands for its cable; all other links
 * up; and LIDs kept for the ports that are away. It is the part around the port `manager_guid`, or
 * the largest if that is none of what is left.
 */
struct lr_topology *lr_topology_after(const struct lr_topology *whole,
				      const struct lr_target *victims, uint32_t count,
				      uint64_t manager_guid);

#endif
