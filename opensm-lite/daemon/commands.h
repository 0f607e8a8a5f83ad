/* What the control socket offers. A new command is a row in commands.c. */
#ifndef DAEMON_COMMANDS_H
#define DAEMON_COMMANDS_H

#include "daemon/manager.h"
#include "model/view.h"

enum {
	NEEDS_FABRIC = 1, /* refused until there is a snapshot */
	NEEDS_REGISTRY = 2,
	NEEDS_EVENTS = 4,
	NEEDS_SECRETS = 8, /* refused to a guest */
};

struct daemon_command {
	const char *name;
	uint32_t needs;	     /* NEEDS_* */
	enum loop_lane lane; /* LANE_REPORT for one that is slow on a large fabric */
	query_function *query;
	/* Only for the owner and root. Runs on the loop's thread, with the query's result. */
	void (*act)(struct manager *manager, const json_t *result, struct manager_reply reply);
	/* Edits the result for a guest; or NULL. */
	void (*hide_secrets)(const struct view *view, json_t *result);
};

const struct daemon_command *daemon_command_find(const char *name); /* or NULL */

#endif
