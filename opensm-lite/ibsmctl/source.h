/* Where a command gets its fabric from. */
#ifndef IBSMCTL_SOURCE_H
#define IBSMCTL_SOURCE_H

#include "config/config.h"
#include "ibsmctl/cables/cabling.h"
#include "ibsmctl/command.h"
#include "libroute/topology/topology.h"

#include <jansson.h>

/* A change is answered only after a sweep; that and a what-if may have to route a large fabric. */
enum { QUERY_TIMEOUT_S = 30, CHANGE_TIMEOUT_S = 600 };

/* Over the daemon's socket. Takes the reference to `arguments`, or NULL. Both return EXIT_*. */
int source_ask(struct call *call, const char *command, json_t *arguments, json_t **result);
int source_ask_topology(struct call *call, struct lr_topology **topology);

/*
 * Reads `path`; if that is NULL, --topology; without that, the daemon's fabric. Applies
 * --node-name-map. The topology is the caller's alone. Returns EXIT_*.
 */
int source_load(struct call *call, const char *path, struct lr_topology **topology);

struct counter_table;

/*
 * That file, whatever --topology says. Unref it even after a failure. `counters` gets the
 * file's, or NULL.
 */
int source_read(struct call *call, const char *path, struct lr_topology **topology,
		struct counter_table **counters);
/* The same, but it may be a cable list. */
int source_read_cabling(struct call *call, const char *path, struct cabling *cabling);

/* Lines that name nothing get a warning. Returns EXIT_*. */
int source_read_names(struct call *call, const char *path, struct lr_name_map **map);

/* An option that stands for a key of the configuration. */
struct setting_option {
	const char *option, *key;
	const char *value; /* what giving it means; or NULL for its own value */
};

/* A later row wins. Returns EXIT_*. */
int source_configure(struct call *call, const struct setting_option *rows, size_t count,
		     struct config **config);
/* As source_load, with the settings of a dry run, from -F, -R and the like, and their names. */
int source_load_with_config(struct call *call, const char *path, struct config **config,
			    struct lr_topology **topology);

#endif
