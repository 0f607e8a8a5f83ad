#ifndef DAEMON_FACTS_H
#define DAEMON_FACTS_H

#include "daemon/manager.h"

#include <jansson.h>

/* The manager's own state and counts, for `status` and the metrics. On the loop's thread. */
json_t *facts_describe(const struct manager *manager, const char *port_name);

#endif
