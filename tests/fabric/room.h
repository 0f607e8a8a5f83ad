/* A scene whose every write is watched, and whose routes can be compared with fresh ones. */
#ifndef TESTS_ROOM_H
#define TESTS_ROOM_H

#include "libroute/tables/score.h"
#include "tests/fabric/scene.h"

enum { GRACE_S = 20 };

struct room {
	struct scene scene;
	struct fake_waits *waits;
	uint16_t *lids;		/* [port]: the first that it had */
	uint32_t step_writes;	/* LFT blocks, by all steps */
	uint32_t largest_step;	/* likewise, by one */
	uint32_t writes_in_row; /* by the step at hand */
	uint64_t step_sweep;
	bool broken; /* a fault is not repaired yet */
};

struct nodes {
	uint32_t count;
	struct fake_node *at[256];
};

const struct manager_status *room_status(const struct room *room);
struct room *room_new(const char *shape);
void room_end(struct room *room);
/* Long enough for the repair, and too short for a rebalancing. */
void room_settle(struct room *room);
/* By the tables that the switches really hold. */
struct lr_score room_live_score(const struct room *room);
/* With no memory of hosts that are away, nor of links on hold. */
struct lr_score room_fresh_score(const struct room *room);
double room_load_ratio(const struct room *room);
void room_assert_no_writes_for(struct room *room, uint32_t seconds);
void room_assert_heals(struct room *room);
/* One in `share`, in a random order; never the manager's host or its switch. */
struct nodes room_pick(struct room *room, const char *prefix, uint32_t share);
void room_power_off(const struct nodes *nodes);
void room_power_on(struct room *room, const struct nodes *nodes, uint32_t batch);
void room_flap(struct room *room, struct fake_port *const *ports, uint32_t count);

#endif
