/* Keeps the roster in step with the fabric, and has a replacement take over the drains. */
#ifndef DAEMON_ATTENDANCE_H
#define DAEMON_ATTENDANCE_H

#include "daemon/subnet.h"
#include "model/drains.h"

/* A roll call, which a worker may take. */
struct attendance {
	struct intent *intent; /* whose roster it is of; NULL if none is due */
	struct roster_change change;
};

/* For the loop's thread. Only a master keeps the roster. */
void attendance_begin(const struct subnet *subnet, struct attendance *attendance);
void attendance_take(struct attendance *attendance, const struct lr_topology *topology,
		     int64_t now_ms);
/* Stores it, for the subnet's snapshot. `before` is the one that the last events were of. */
void attendance_record(struct subnet *subnet, struct attendance *attendance,
		       const struct snapshot *before);
void attendance_clear(struct attendance *attendance);

/* Whether a node that a drain names is absent, with another on its ports. Quicker than a call. */
bool attendance_misses_drained(const struct intent *intent, const struct config *config,
			       const struct lr_topology *topology);
/* Only gives replacements the drains of what they replace. Returns whether there were any. */
bool attendance_move_drains(struct subnet *subnet, const struct attendance *attendance);

/* The order that ends the drains of what is to be forgotten, which is sorted. */
struct drain_order attendance_end_drains(const struct intent *intent,
					 const struct roster *forgotten);
/* Once that is stored. */
void attendance_note_forgotten(struct subnet *subnet, const struct roster *forgotten,
			       uint32_t drain_count);

#endif
