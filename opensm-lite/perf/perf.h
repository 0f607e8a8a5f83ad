/* Reads the ports' counters in rounds, for the daemon and for a scan. All on the loop's thread. */
#ifndef PERF_PERF_H
#define PERF_PERF_H

#include "base/records.h"
#include "model/snapshot.h"
#include "perf/tally.h"

struct perf_callbacks {
	/* An error counter has a new total. Or NULL. */
	void (*changed)(void *context, uint64_t node_guid, uint8_t port, enum counter counter,
			uint64_t total);
	/* With the table of each whole round, and with NULL when polling stops. Or NULL. */
	void (*round_ended)(void *context, struct counter_table *table);
	void *context;
};

struct perf;

struct perf *perf_new(struct loop *loop, struct mad_port *port,
		      const struct perf_callbacks *callbacks);
void perf_free(struct perf *perf); /* before the port; takes NULL */

/*
 * Polls this fabric from now on, as its configuration says; it needs routes and details. NULL
 * stops the polling.
 */
void perf_follow(struct perf *perf, struct snapshot *snapshot);
/*
 * Instead of that, and with Gets alone: reads the error counters of every Active port, and a
 * second later those of the ports that had any. It gives up on the rest after many silences.
 */
void perf_survey(struct perf *perf, struct snapshot *snapshot, void (*done)(void *context));

/* Of the last whole round, or NULL. Borrowed until the loop's next turn. */
struct counter_table *perf_counters(const struct perf *perf);
struct perf_status perf_status(const struct perf *perf);

#endif
