/* The error counters that a topology file holds, as if they had been polled. */
#ifndef IBSMCTL_SAVED_COUNTERS_H
#define IBSMCTL_SAVED_COUNTERS_H

#include "libroute/formats/topology_file.h"
#include "model/counters.h"

/* `topology` is that file's. NULL if it has no counters. */
struct counter_table *saved_counters_table(const struct lr_saved_counters *saved,
					   struct lr_topology *topology);

#endif
