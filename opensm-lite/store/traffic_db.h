/* The tables of traffic.db. Private to store/. Times are those of the history's clock. */
#ifndef STORE_TRAFFIC_DB_H
#define STORE_TRAFFIC_DB_H

#include "store/clock.h"
#include "store/traffic.h"

/* The most that a row with such a blob takes of the file: it may leave a page nearly empty. */
static inline int64_t blob_cost(size_t size)
{
	return (int64_t)(size + LR_MIN(size, 4096) + 128);
}

/* Returns whether it has tables yet. It fails `db` with SQLITE_MISMATCH if they are too new. */
bool traffic_check_schema(struct db *db);
void traffic_create_schema(struct db *db);

/* Returns the id. A blob goes with the row of periods or routes that has the same. */
int64_t blob_write(struct db *db, const uint8_t *data, size_t size);
/* Whether it is there and sound, and `take` accepted it. */
bool blob_read(struct db *db, int64_t id,
	       bool (*take)(void *context, const uint8_t *data, size_t size), void *context);

void gap_write(struct db *db, struct window when, enum gap_reason reason);
void gap_add(struct traffic *traffic, struct window when, enum gap_reason reason);

/* Adds one round, and sums up the periods that are over. */
void periods_write(struct db *db, const struct sums *sums, struct window when, int64_t skew_ms);
/*
 * A `budget` is in bytes, for the whole file: periods and routes each keep to their share. Returns
 * whether any went for want of room.
 */
bool periods_prune(struct db *db, int64_t oldest_ms, int64_t budget);
void periods_read(struct db *db, struct window window, struct traffic *traffic);

/* `held` are the routes that were written last, or NULL if this connection has written none. */
void routes_write(struct db *db, const struct lr_routes *held, const struct lr_routes *routes,
		  int64_t wall_ms, int64_t budget);
void routes_prune(struct db *db, int64_t oldest_ms, int64_t budget);
/* The watcher's times are the wall clock's. */
struct lr_routes *routes_read(struct db *db, struct lr_topology *topology, struct window window,
			      const struct route_watcher *watcher);

#endif
