/* fabric.db: what must outlive the process. See opensm-lite-db(5). */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "base/loop.h"
#include "base/records.h"
#include "base/registry.h"
#include "libroute/topology/topology.h"
#include "model/intent.h"

#define STORE_FILE_NAME "fabric.db"
#define STORE_NOW INT64_MAX
#define STORE_EVER INT64_MIN /* every node in the history, as it was last, and no cables */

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
	uint32_t megabytes; /* of traffic.db */
};

struct store_options {
	const char *directory;
	enum store_mode mode;
	struct store_limits limits;
	/* Optional: the health has changed. It gets the makings of an event. */
	void (*notice)(void *context, int priority, const char *kind, const char *text);
	void *context;
	/* Optional: a commit has ended, or a change has become durable. Only take note. */
	void (*settled)(void *context);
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
struct recorder;

/*
 * For before store_open. If `directory` is named after this port and is not there yet, it is made,
 * with a copy of the port's latest database: that in the folder above, or in a folder beside it
 * that has another name of the port. `*from` is its path, for the caller to free, or NULL.
 */
int store_inherit(const char *directory, const char *port_name, uint64_t port_guid, char **from,
		  struct lr_error *error);

/*
 * Creates and locks the folder, and loads the intent and the caller's `registry`. Blocks. Fails
 * with -EBUSY if another daemon has the folder, -EPROTO for a newer schema, and -EIO for a file
 * that is sound but cannot be read now. Of a damaged file it loads what can be read.
 */
int store_open(struct loop *loop, const struct store_options *options, struct store **opened,
	       struct registry *registry, struct lr_error *error);
/* Writes what is waiting, through loop_finish_jobs: commits are still answered. Takes NULL. */
void store_close(struct store *store);

/* These are for the loop's thread, and return at once. What cannot be written is tried again. */

/* Borrowed until the next change. */
struct intent *store_intent(const struct store *store);
/* For what the fabric cannot wait for: it takes effect now, and is stored when it can be. */
void store_apply(struct store *store, const struct intent_change *change);
/*
 * For what is promised: the change takes effect once it is durable, and `done` gets NULL; or it
 * never does, and `done` gets the reason. One at a time, and its arrays must last until then.
 */
void store_commit(struct store *store, const struct intent_change *change,
		  void (*done)(void *context, const struct lr_error *error), void *context);
bool store_is_committing(const struct store *store);
/* Whether the file holds the intent as it is now. */
bool store_is_durable(const struct store *store);
/* Calls `done` once all changes so far are settled, but within a second. One caller at a time. */
void store_wait(struct store *store, void (*done)(void *context), void *context);

/* Takes the arrays, which replace those that were saved. */
void store_save_registry(struct store *store, struct registry *registry);
/* Takes a reference, and writes only what differs from the last one. */
void store_record_topology(struct store *store, struct lr_topology *topology);
/* Sets event->id. Events reach the file within a fifth of a second. */
void store_add_event(struct store *store, struct event_record *event);
void store_add_samples(struct store *store, const struct counter_sample *samples, uint32_t count);
void store_set_limits(struct store *store, const struct store_limits *limits);

/* Of traffic and routes: see traffic.h. */
struct recorder *store_recorder(const struct store *store);

/* As of the last write; for the loop's thread. */
const struct store_health *store_health(const struct store *store);

/*
 * Readers open the file at `path` read-only, also while a daemon writes it. They block, on any
 * thread. The caller frees the arrays.
 */

/* A copy of one moment, in one file of mode 0600 that appears whole or not at all. */
int store_backup(const char *path, const char *to, struct lr_error *error);

/* As it was at that time, or STORE_NOW. -ENODATA if the history does not reach back so far. */
int store_read_topology(const char *path, int64_t wall_ms, struct lr_topology **topology,
			struct lr_error *error);

/*
 * All that was there at any moment of that time, or else at the beginning of the history. A port
 * has its last cable, and the lowest rate at which it was Active.
 */
int store_read_topology_during(const char *path, int64_t since_ms, int64_t until_ms,
			       struct lr_topology **topology, struct lr_error *error);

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
