/* Polls the ports' counters in rounds, at a bounded rate. All on the loop's thread. */
#ifndef PERF_PERF_H
#define PERF_PERF_H

#include "base/records.h"
#include "model/counters.h"
#include "model/snapshot.h"

/* A rise counts as recent for between one and two of these. */
enum { PERF_RECENT_S = 900 };

struct perf_callbacks {
	/* An error counter has a new total. */
	void (*changed)(void *context, uint64_t node_guid, uint8_t port, enum counter counter,
			uint64_t total);
	void *context;
};

struct perf;

struct perf *perf_new(struct loop *loop, struct mad_port *port,
		      const struct perf_callbacks *callbacks);
void perf_free(struct perf *perf); /* before the port; takes NULL */

/*
 * Polls this fabric from now on, as its configuration says; it needs routes and details. NULL
 * stops the polling and forgets the totals.
 */
void perf_follow(struct perf *perf, struct snapshot *snapshot);

/* Of the last whole round, or NULL. Borrowed until the loop's next turn. */
struct counter_table *perf_counters(const struct perf *perf);
struct perf_status perf_status(const struct perf *perf);

#endif
