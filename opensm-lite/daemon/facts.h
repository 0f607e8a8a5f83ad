#ifndef DAEMON_FACTS_H
#define DAEMON_FACTS_H

#include "daemon/manager.h"
#include "model/view.h"
#include "perf/perf.h"

/* Fills an empty view with what every query gets. On the loop's thread. */
void facts_gather(const struct manager *manager, const struct perf *perf, const char *port_name,
		  int64_t now_ms, struct view *view);

#endif
