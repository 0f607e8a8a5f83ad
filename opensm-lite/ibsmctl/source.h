/* Where a command gets its fabric from. */
#ifndef IBSMCTL_SOURCE_H
#define IBSMCTL_SOURCE_H

#include "config/config.h"
#include "ibsmctl/command.h"
#include "libroute/topology/topology.h"

/*
 * Reads `path`; if that is NULL, --topology; without that, the daemon's fabric. Applies
 * --node-name-map. The topology is the caller's alone. Returns EXIT_*.
 */
int source_load(struct call *call, const char *path, struct lr_topology **topology);

/* --state-dir, or that of the lone daemon, or the default. The caller frees it. Returns EXIT_*. */
int source_state_folder(struct call *call, char **folder);
/* A second file, such as a plan, whatever --topology says. Unref it even after a failure. */
int source_read(struct call *call, const char *path, struct lr_topology **topology);

/* As source_load, with the settings of a dry run, from -F, -R and the like, and their names. */
int source_load_with_config(struct call *call, const char *path, struct config **config,
			    struct lr_topology **topology);

#endif
