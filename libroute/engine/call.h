/* Loads an engine into this process, and calls it. */
#ifndef LIBROUTE_CALL_H
#define LIBROUTE_CALL_H

#include "libroute/engine/input.h"

enum { LR_MAX_LMC = 7, LR_MAX_ENGINE_OPTIONS = 64 };

/* What an engine says of itself. From a child process, no text need be clean or have an end. */
struct lr_engine_info {
	uint32_t default_lmc;
	uint32_t option_count; /* LR_NONE if it does not declare them */
	char summary[256];
	struct {
		char name[64], help[256];
	} options[LR_MAX_ENGINE_OPTIONS];
};

/* Checks that the file is an engine. */
int lr_plugin_inspect(const char *path, struct lr_engine_info *info, struct lr_error *error);

/*
 * Fills fresh routes with what the engine returns, unchecked and still indexed by destination.
 * Their `repairer` is 1 if it has a repair function, which a job that is `repairing` calls.
 * Gives -ENOTSUP if the engine finds the fabric unsuitable.
 */
int lr_plugin_call(const char *path, const struct lr_job *job, struct lr_routes *routes,
		   struct lr_error *error);

/* An LR_TABLE_* of the routes, as an engine sees it; made if missing and `create`. */
void *lr_output_table(const struct lr_job *job, struct lr_routes *routes, uint32_t which,
		      bool create);

/* The LR_LOG_* that is closest to what an engine passed. */
uint32_t lr_log_level(uint32_t level);

#endif
