/* The queries that read fabric.db, which only the daemon's owner could open for themselves. */
#ifndef DAEMON_HISTORY_H
#define DAEMON_HISTORY_H

#include "model/view.h"

/* Beside the database, since that lags by a moment and may be failing. */
enum { HISTORY_KEPT_EVENTS = 256 };

query_function history_events;	/* "after", an id as for store_read_events, and "since_ms" */
query_function history_samples; /* "since_ms", and "name" or not */
query_function history_drain;	/* the drain that "name" means, or meant when it was made */

#endif
