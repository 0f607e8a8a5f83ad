/* Makes the snapshot of a sweep, and hands it to those who answer from it. */
#ifndef DAEMON_PUBLISH_H
#define DAEMON_PUBLISH_H

#include "daemon/attendance.h"
#include "daemon/journal.h"

struct publication {
	/* Given. */
	const struct plan *plan;
	enum sweep_kind kind;
	struct snapshot *before; /* or NULL */
	/* Made. */
	struct snapshot *snapshot;
	struct lr_difference *differences;
	uint32_t difference_count;
	struct attendance attendance;
};

/* On a worker. */
void publish_prepare(struct publication *publication);
void publish_finish(struct subnet *subnet, struct publication *publication);
void publication_clear(struct publication *publication);

/* After a sweep that found no plan: the snapshot in force, with what is wrong now. */
void publish_troubles(struct subnet *subnet);
/* For a manager that is no longer master. */
void publish_without_routes(struct subnet *subnet);

#endif
