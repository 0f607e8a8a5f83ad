/* Each takes out of a query's result what would show a guest the partitions or the groups. */
#ifndef DAEMON_SECRETS_H
#define DAEMON_SECRETS_H

#include "model/view.h"

#define SECRETS_READERS "root, the daemon's owner and the group of its socket"

void secrets_hide_in_trace(const struct view *view, json_t *result);
void secrets_hide_in_events(const struct view *view, json_t *result);

#endif
