/* Makes the path and SL-to-VL dumps that lie beside a table dump part of an engine's result. */
#ifndef LIBROUTE_LOAD_H
#define LIBROUTE_LOAD_H

#include "libroute/engine/input.h"

/* `path` names the tables, and `routes` are as from lr_plugin_call. */
int lr_load_side_dumps(const struct lr_job *job, const char *path, struct lr_routes *routes,
		       struct lr_error *error);

#endif
