/*
 * The cheapest legal paths to a batch of destinations, one in each slot. A legal path goes up
 * and then down, so two sweeps over the ranks find them all, with no queue.
 */
#ifndef UPDN_PATHS_H
#define UPDN_PATHS_H

#include "fabric.h"
#include "slots.h"

#define UNREACHED 1e30f

/* A way to each slot's target. The arc is LR_NONE at the target and where there is no way. */
struct way {
	union slots cost;
	union integer_slots arc;
};

/* All arrays go by rank. */
struct paths {
	const struct ranking *ranking;
	uint32_t target[SLOTS];
	struct way *down;  /* for a packet that may only go down */
	struct way *best;  /* for one that may go either way */
	union slots *lure; /* taken off the cost of passing through a switch */
	union slots *toll; /* added to the cost of coming down into one */
	bool *above;	   /* has a way down in some slot */
	uint8_t *pinned;   /* a bit for each slot in which a switch is entered from above */
};

void paths_init(struct paths *paths, const struct fabric *fabric, const struct ranking *ranking);

/*
 * Makes `best` a tree that a table can hold: a switch that is entered from above goes on down.
 * With `considerate`, at twice the work, switches avoid forcing that on one that would suffer.
 */
void paths_find_trees(struct paths *paths, const float *arc_cost, bool considerate);

#endif
