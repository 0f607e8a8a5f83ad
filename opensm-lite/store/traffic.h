/* traffic.db: what the ports carried, and the routes of the past. See opensm-lite-db(5). */
#ifndef STORE_TRAFFIC_H
#define STORE_TRAFFIC_H

#include "libroute/tables/routes.h"
#include "store/store.h"
#include "store/sums.h"

#define TRAFFIC_FILE_NAME "traffic.db"

/*
 * For the loop's thread, and each returns at once. The recorder has a file and a worker of its own,
 * so that nothing which befalls it can hold up the intent.
 */

/* It borrows `options`, whose limits may change. */
struct recorder *recorder_new(struct loop *loop, const struct store_options *options);
/* Writes what is waiting, through loop_finish_jobs. */
void recorder_free(struct recorder *recorder);
/* The routes in force; NULL unless this manager is the master. */
void recorder_follow_routes(struct recorder *recorder, struct lr_routes *routes);
/* A round of polling has just ended. NULL says that polling has: the next totals start anew. */
void recorder_add_round(struct recorder *recorder, struct counter_table *table);

/* Why the history knows little of some time. The file holds these numbers. */
enum gap_reason {
	GAP_NONE,
	GAP_NO_COUNTERS,
	GAP_NOT_MASTER,
	GAP_NOT_WRITTEN,
	GAP_CLOCK,
	GAP_DAMAGED,
	GAP_BEFORE_HISTORY,
	GAP_REASONS
};

/* The gap that is open now, or GAP_NONE. */
enum gap_reason recorder_open_gap(const struct recorder *recorder);

/* Readers block, on any thread. `database` is the path of the fabric.db beside the file. */

/* Both ends belong to it. */
struct window {
	int64_t since_ms, until_ms;
};

struct gap {
	struct window when;
	uint8_t reason;
};

struct traffic {
	struct sums sums;
	struct window
		measured;    /* whole periods, so not quite what was asked; 0 if there are none */
	int64_t measured_ms; /* without the gaps */
	int64_t longest_period_ms;
	bool rounded;
	struct gap *gaps;
	uint32_t gap_count;
};

/* A missing file is an empty history. Clear the result even after a failure. */
int traffic_read(const char *database, struct window window, enum gap_reason open_gap,
		 struct traffic *traffic, struct lr_error *error);
/* Only the gaps in which the routes are not known. */
int traffic_read_gaps(const char *database, struct window window, enum gap_reason open_gap,
		      struct traffic *traffic, struct lr_error *error);
void traffic_clear(struct traffic *traffic);

/* Gets the same routes each time, as they change. */
struct route_watcher {
	/* The first that are known in the window, and since when they held. */
	void (*begun)(void *context, const struct lr_routes *routes, int64_t wall_ms);
	void (*changing)(void *context, uint16_t lid); /* before each of its entries does */
	void (*changed)(void *context, int64_t wall_ms);
	void *context;
};

/*
 * The LFTs and path LIDs at the window's end, laid over `topology`; NULL if none are known, or if
 * they are damaged. `watcher` may be NULL.
 */
int traffic_read_routes(const char *database, struct lr_topology *topology, struct window window,
			const struct route_watcher *watcher, struct lr_routes **routes,
			struct lr_error *error);

#endif
