/* All that a query may look at: of a running daemon, or of a saved file. */
#ifndef MODEL_VIEW_H
#define MODEL_VIEW_H

#include "base/records.h"
#include "base/registry.h"
#include "model/counters.h"
#include "model/json.h"
#include "model/snapshot.h"

/* It owns all of its parts, and each may be NULL or empty. */
struct view {
	struct snapshot *snapshot;
	struct lr_topology *topology; /* the snapshot's, or a copy with the asker's names */
	struct config *config;

	/* Only from a daemon. */
	json_t *daemon; /* its own state: the members of `status` that need no fabric */
	struct counter_table *counters;
	struct manager_record *managers; /* this one first */
	struct drain_record *drains;	 /* without those of the configuration */
	struct event_record *events;	 /* the latest, oldest first; only on request */
	uint32_t manager_count;
	uint32_t drain_count;
	uint32_t event_count;
	struct registry registry; /* only on request */
};

/*
 * Answers on any thread. `arguments` is an object, and comes from outside. A failure of -EAGAIN
 * or -EPERM is the fabric's; any other is the asker's.
 */
typedef int query_function(const struct view *view, const json_t *arguments, json_t **result,
			   struct lr_error *error);

void view_set_snapshot(struct view *view, struct snapshot *snapshot);
/* `names` is an object from node GUIDs to names, or NULL. */
void view_rename(struct view *view, const json_t *names);
void view_clear(struct view *view);

/* As json_port, or json_node for port 0; of a node that is gone, with "" for name and type. */
json_t *view_json_place(const struct view *view, uint64_t node_guid, uint8_t port);

#endif
