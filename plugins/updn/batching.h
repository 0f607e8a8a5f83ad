/* Decides which LIDs get a tree of their own, in what batches, and whose tree the rest share. */
#ifndef UPDN_BATCHING_H
#define UPDN_BATCHING_H

#include "fabric.h"
#include "slots.h"

/* LIDs that are routed together, each on another switch so that they hardly compete. */
struct batch {
	uint32_t count;
	uint32_t dest[SLOTS];
	uint32_t lid[SLOTS];
};

struct batches {
	uint32_t count;
	struct batch *at;
};

struct batching {
	const struct fabric *fabric;
	struct batches switches;
	struct batches hosts;  /* by their base LIDs */
	struct batches spares; /* absent hosts, and further LIDs with no tree to share */
	uint32_t copy_count;
	struct copy *copies;
};

void batching_init(struct batching *batching, const struct fabric *fabric);
/* Once all batches are routed, fills in the LIDs that share a tree. */
void batching_copy(const struct batching *batching, uint8_t *lft);

#endif
