/* Questions about the past, which a daemon's files answer even when it does not run. */
#ifndef IBSMCTL_PAST_H
#define IBSMCTL_PAST_H

#include "ibsmctl/ask.h"

extern const struct command_option at_options[];

/* As ask. With --topology, that is a fabric.db with its traffic.db beside it. */
int ask_history(struct call *call, const char *command, json_t *arguments, json_t **result);
/* As ask; with --at, the command's twin for the past. */
int ask_at(struct call *call, const char *command, json_t *arguments, json_t **result);

/* A line for each of the first of a result's `gaps`. */
void print_history_gaps(const json_t *result);

#endif
