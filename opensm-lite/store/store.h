/* fabric.db: what must outlive the process. See opensm-lite-db(5). */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "base/log.h"
#include "base/loop.h"
#include "base/records.h"
#include "base/registry.h"
#include "libroute/topology/topology.h"

#define STORE_FILE_NAME "fabric.db"
#define STORE_NOW INT64_MAX

enum { STORE_MAX_M_KEYS = 8, STORE_ENGINES_SIZE = 256 };

enum store_mode {
	STORE_DURABLE,
	STORE_NO_SYNC,	 /* outlives the process but not a power cut: for tests */
	STORE_IN_MEMORY, /* no folder, no lock and no file: for tests */
};

/* In each, 0 is no limit. */
struct store_limits {
	uint32_t days;
	uint32_t events;
	uint32_t changes; /* past rows of nodes, of ports and of cables */
	uint32_t samples;
};

struct store_options {
	const char *directory;
	enum store_mode mode;
	struct store_limits limits;
};

/* What the last run left. The arrays are the caller's. */
struct store_state {
	uint32_t lease_count;
	uint32_t drain_count;
	uint32_t order_count;
	uint32_t m_key_count;
	struct lease_record *leases; /* longest unseen first; none on a first start */
	struct drain_record *drains;
	uint64_t *switch_order;		   /* node GUIDs */
	char engines[STORE_ENGINES_SIZE];  /* the list that gave that order, or "" */
	uint64_t m_keys[STORE_MAX_M_KEYS]; /* newest first */
	struct registry registry;
};

/* One counter of one port. Give only those that changed. */
struct counter_sample {
	uint64_t node_guid;
	int64_t wall_ms;
	uint64_t value;
	uint8_t port;
	char counter[39];
};

struct store;

/*
 * Creates and locks the folder, and loads `state`. Blocks. Fails with -EBUSY if another daemon
 * has the folder and -EPROTO for a newer schema; a damaged file or a full disk is only logged.
 */
int store_open(struct loop *loop, struct log *log, const struct store_options *options,
	       struct store **opened, struct store_state *state, struct lr_error *error);
void store_state_clear(struct store_state *state);
/* Writes what is waiting, through loop_finish_jobs: any `done` still fires. Takes NULL. */
void store_close(struct store *store);

/*
 * Writers are called on the loop's thread, copy their arguments and return at once. What cannot
 * be written is kept and tried again. `done` may be NULL; it gets 0 once the change is durable,
 * or a negative errno if the first attempt failed.
 */
void store_save_leases(struct store *store, const struct lease_record *leases, uint32_t count,
		       const uint64_t *removed_guids, uint32_t removed_count,
		       void (*done)(void *context, int status), void *context);
/* Makes it the newest of the keys. Wait for `done` before giving it to a port. */
void store_save_m_key(struct store *store, uint64_t m_key, void (*done)(void *context, int status),
		      void *context);
/* Each of these three replaces what was saved. */
void store_save_drains(struct store *store, const struct drain_record *drains, uint32_t count);
void store_save_registry(struct store *store, const struct registry *registry);
void store_save_switch_order(struct store *store, const uint64_t *guids, uint32_t count,
			     const char *engines);
/* Takes a reference, and writes only what differs from the last one. */
void store_record_topology(struct store *store, struct lr_topology *topology);
/* Sets event->id. Events reach the file within a fifth of a second. */
void store_add_event(struct store *store, struct event_record *event);
void store_add_samples(struct store *store, const struct counter_sample *samples, uint32_t count);
void store_set_limits(struct store *store, const struct store_limits *limits);

/* As of the last write; for the loop's thread. */
const struct store_health *store_health(const struct store *store);

/*
 * Readers open the file at `path` read-only, also while a daemon writes it. They block, on any
 * thread. The caller frees the arrays.
 */

/* As it was at that time, or STORE_NOW. -ENODATA if the history does not reach back so far. */
int store_read_topology(const char *path, int64_t wall_ms, struct lr_topology **topology,
			struct lr_error *error);

/*
 * Oldest first: the first `limit` with an id above after_id and a time from since_ms on. A negative
 * after_id counts back from the latest event.
 */
int store_read_events(const char *path, int64_t after_id, int64_t since_ms, uint32_t limit,
		      struct event_record **events, uint32_t *count, struct lr_error *error);

/* Oldest first: the last `limit` from since_ms on. A node_guid of 0 is all, as is a port of -1. */
int store_read_samples(const char *path, uint64_t node_guid, int port, int64_t since_ms,
		       uint32_t limit, struct counter_sample **samples, uint32_t *count,
		       struct lr_error *error);

#endif
