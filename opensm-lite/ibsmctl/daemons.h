/* The daemons of this machine, one for each port, and the choice among them. */
#ifndef IBSMCTL_DAEMONS_H
#define IBSMCTL_DAEMONS_H

#include "ibsmctl/command.h"

#include <jansson.h>

/*
 * The status of each daemon in --state-dir, or the default folder, and in its subfolders. Each
 * also has "state_dir" and "idle"; that of a daemon which does not answer has "problem" alone.
 */
json_t *daemons_survey(const struct call *call);
uint32_t daemons_count(const struct call *call);

/*
 * The state folder that the call means, which it owns; no daemon need run there. Where several
 * run, --port must choose, unless all but one are idle. Returns EXIT_*.
 */
int daemons_choose(struct call *call, const char **folder);

#endif
