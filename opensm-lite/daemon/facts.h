#ifndef DAEMON_FACTS_H
#define DAEMON_FACTS_H

#include "daemon/manager.h"
#include "perf/perf.h"

#include <jansson.h>

/* The manager's own state and counts, for `status` and the metrics. On the loop's thread. */
json_t *facts_describe(const struct manager *manager, const struct perf *perf,
		       const char *port_name);

#endif
