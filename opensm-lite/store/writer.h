/*
 * The side of the store that runs on its lane. It holds in memory all that the file should hold
 * but history, so it can catch up after a full disk and rebuild a damaged file. Private to store/.
 */
#ifndef STORE_WRITER_H
#define STORE_WRITER_H

#include "store/db.h"

struct rows {
	void *items;
	uint32_t count;
};

enum {
	PART_LEASES = 1,
	PART_DRAINS = 2,
	PART_ORDER = 4,
	PART_M_KEYS = 8,
	PART_REGISTRY = 16,
	PART_TOPOLOGY = 32,
	PART_LIMITS = 64,
};

/* One call's changes. The writer takes what the members own. */
struct change {
	uint32_t parts; /* PART_* */
	int64_t wall_ms;
	struct rows leases, removed_leases, drains, order, events, samples;
	char engines[STORE_ENGINES_SIZE];
	uint64_t m_key;
	struct registry registry;
	struct lr_topology *topology;
	struct store_limits limits;
};

struct writer;

/* `path` is NULL for a database in memory. */
int writer_open(const char *path, const struct store_options *options, struct log *log,
		struct writer **opened, struct store_state *state, int64_t *last_event_id,
		struct lr_error *error);
void writer_close(struct writer *writer);
void writer_take(struct writer *writer, struct change *change);
/* Writes all that is waiting, in one transaction. */
int writer_flush(struct writer *writer);
const struct store_health *writer_health(const struct writer *writer);

struct registry registry_copy(const struct registry *registry);

#endif
