/* Decides which LIDs get a tree of their own, in what batches, and whose tree the rest share. */
#ifndef UPDN_SCHEDULE_H
#define UPDN_SCHEDULE_H

#include "fabric.h"
#include "lanes.h"

/* LIDs that are routed together, each on another switch so that they hardly compete. */
struct batch {
	uint32_t count;
	uint32_t dest[LANES];
	uint32_t lid[LANES];
};

struct batches {
	uint32_t count;
	struct batch *at;
};

struct schedule {
	const struct fabric *fabric;
	struct batches switches;
	struct batches hosts;  /* by their base LIDs */
	struct batches spares; /* absent hosts, and further LIDs with no tree to share */
	uint32_t copy_count;
	struct copy *copies;
};

void schedule_init(struct schedule *schedule, const struct fabric *fabric);
/* Once all batches are routed, fills in the LIDs that share a tree. */
void schedule_copy(const struct schedule *schedule, uint8_t *lft);

#endif
