/* The members of a dry run's report that tell of failures. */
#ifndef COMMAND_WHAT_IF_H
#define COMMAND_WHAT_IF_H

#include "command/dry_run.h"
#include "libroute/topology/names.h"

/* A node, or a port with its `peer`. */
json_t *json_victim(const struct lr_topology *topology, struct lr_target victim);

/* Adds `tried`, `failures` and `harmless`, for each single failure on top of `plan`. */
void json_add_each_failure(json_t *report, const struct dry_run *run, const struct lr_plan *plan);

#endif
