/* Loads an engine into this process, and calls it. */
#ifndef LIBROUTE_CALL_H
#define LIBROUTE_CALL_H

#include "libroute/engine/input.h"

enum { LR_TABLE_COUNT = LR_TABLE_SWITCH_ORDER + 1, LR_MAX_LMC = 7 };

/* Checks that the file is an engine. */
int lr_plugin_inspect(const char *path, uint8_t *default_lmc, struct lr_error *error);

/*
 * Fills fresh routes with what the engine returns, unchecked and still indexed by destination.
 * Gives -ENOTSUP if the engine finds the fabric unsuitable.
 */
int lr_plugin_call(const char *path, const struct lr_job *job, struct lr_routes *routes,
		   struct lr_error *error);

/* An LR_TABLE_* of the routes and its size, as an engine sees it; made if missing and `create`. */
void *lr_output_table(const struct lr_job *job, struct lr_routes *routes, uint32_t which,
		      bool create, size_t *bytes);

/* The LR_LOG_* that is closest to what an engine passed. */
uint32_t lr_log_level(uint32_t level);

#endif
