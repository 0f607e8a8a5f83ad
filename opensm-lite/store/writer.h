/* The side of the store that runs on its worker, and owns the file. Private to store/. */
#ifndef STORE_WRITER_H
#define STORE_WRITER_H

#include "store/db.h"

#include <string.h>

struct rows {
	void *items;
	uint32_t count, capacity;
};

struct dated_topology {
	struct lr_topology *topology;
	int64_t ms;
};

/*
 * What one job writes; the writer takes what the members own. The times in its rows are by the
 * monotonic clock, since the wall clock may step before they are written.
 */
struct batch {
	struct intent *intent;
	struct registry *registry; /* or NULL */
	struct rows topologies, events, samples;
	struct store_limits limits;
	int64_t now_ms, wall_offset_ms;
	bool thorough; /* check the file and prune it now, and not only from time to time */
};

struct writer;

/* `batch` gives the time, and gets the file's intent. */
int writer_open(const struct store_options *options, struct batch *batch, struct writer **opened,
		struct registry *registry, int64_t *last_event_id, struct lr_error *error);
void writer_close(struct writer *writer);
/* Returns whether the intent is durable. The rest is kept for the next call if it fails. */
bool writer_write(struct writer *writer, struct batch *batch);
const struct store_health *writer_health(const struct writer *writer);

static inline void *rows_add(struct rows *rows, const void *item, size_t size)
{
	rows->items = lr_grow(rows->items, rows->count, &rows->capacity, size);
	return memcpy((char *)rows->items + rows->count++ * size, item, size);
}

#endif
