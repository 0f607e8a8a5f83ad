/*
 * Runs an engine from outside in a process of its own, where it can crash or hang harmlessly.
 * The child is engine-runner, started afresh: a fork would share the caller's open port.
 */
#ifndef LIBROUTE_CHILD_H
#define LIBROUTE_CHILD_H

#include "libroute/engine/call.h"

/* As lr_plugin_call. `directory` holds engine-runner, and ends in a slash. */
int lr_child_call(const char *directory, const char *plugin, const struct lr_job *job,
		  struct lr_routes *routes, struct lr_error *error);
int lr_child_inspect(const char *directory, const char *plugin, struct lr_engine_info *info,
		     struct lr_error *error);

/* What follows is the protocol. The child reads a replay file on its standard input. */
#define LR_CHILD_ROUTE "--child-route"
#define LR_CHILD_INSPECT "--child-inspect"

enum { LR_CHILD_ANSWER_FD = 3, LR_CHILD_NOTES_FD = 4 };

/* Sent down a pipe while the engine runs; small enough to be written in one piece. */
struct lr_child_note {
	uint32_t level; /* of a log line, or 0 for progress */
	uint32_t done, total;
	char text[1200];
};

/* Written to a file. After status 0 comes an lr_engine_info, or the LFTs and each of the tables. */
struct lr_child_answer {
	int32_t status;
	uint32_t can_repair;
	uint32_t tables; /* a bit for each LR_TABLE_* */
	uint32_t host_order_count;
	uint32_t figure_count;
	struct lr_figure figures[LR_MAX_FIGURES];
	char engine[64];
	struct lr_error error;
};

#endif
