/* Loads an engine into this process, and calls it. */
#ifndef LIBROUTE_CALL_H
#define LIBROUTE_CALL_H

#include "libroute/route/input.h"

enum { LR_TABLE_COUNT = LR_TABLE_SWITCH_ORDER + 1 };

struct lr_plugin {
	void *handle;
	const struct lr_engine *engine;
};

int lr_plugin_open(struct lr_plugin *plugin, const char *path, struct lr_error *error);
void lr_plugin_close(struct lr_plugin *plugin);

/*
 * Fills fresh routes with what the engine returns, unchecked and still indexed by destination.
 * Gives -ENOTSUP if the engine finds the fabric unsuitable.
 */
int lr_plugin_call(const struct lr_plugin *plugin, const struct lr_job *job,
		   struct lr_routes *routes, struct lr_error *error);

/* An LR_TABLE_* of the routes and its size, as an engine sees it; made if missing and `create`. */
void *lr_output_table(const struct lr_job *job, struct lr_routes *routes, uint32_t which,
		      bool create, size_t *bytes);

#endif
