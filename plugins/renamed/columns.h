/*
 * The forwarding entries of one destination. A column holds those of one LID, for all switches;
 * column 0 is the base LID's. Paths are laid into the first column that they agree with.
 */
#ifndef RENAMED_COLUMNS_H
#define RENAMED_COLUMNS_H

#include "../updn/router.h"

enum { MOST_COLUMNS = 128 }; /* the LIDs of the highest LMC */

struct entry {
	uint32_t arc;  /* LR_NONE while the entry is free, and at the target */
	uint32_t hops; /* to the target */
	/* On the way down from the root, which must stay open: the arc onwards, else LR_NONE. */
	uint32_t reserved;
};

struct columns {
	const struct router *router;
	uint32_t target;
	uint32_t count;
	struct entry *at[MOST_COLUMNS]; /* by rank */
	uint32_t *queue, *onward;	/* for finding the root another way down */
};

struct path {
	uint32_t source;
	uint32_t hops;
	uint32_t *arcs;
};

void columns_init(struct columns *columns, const struct router *router);
/* Starts on a destination, with the tree of its base LID as the only column. */
void columns_start(struct columns *columns, uint32_t target, uint32_t base_lid);
/* Takes a shortest legal path. Returns its column, or MOST_COLUMNS if it fits none. */
uint32_t columns_lay(struct columns *columns, const struct path *path);
/* Gives every switch that has no entry in the column a legal one. */
void columns_complete(struct columns *columns, uint32_t index);

#endif
