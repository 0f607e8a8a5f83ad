/*
 * Follows routes for PathRecords. On a large fabric the time of lr_walk goes into cache misses,
 * so this keeps four bytes for each port, and follows both directions at once.
 */
#ifndef SA_WALK_H
#define SA_WALK_H

#include "model/snapshot.h"

struct walk_map;

struct walk_map *walk_map_new(const struct lr_topology *topology);
void walk_map_free(struct walk_map *map);

/* One direction. The caller fills in the first three. */
struct walk {
	uint32_t from, to; /* ends */
	uint16_t dlid;

	bool arrives;
	uint8_t mtu;   /* the least on the way, both end ports included; as a code */
	uint32_t mbps; /* likewise */
	uint32_t sw;   /* where the packet is, or LR_NONE once that is over */
	uint32_t exit_count;
	uint32_t exits[LR_MAX_HOPS]; /* as from lr_walk */
};

void walk_both(const struct walk_map *map, const struct snapshot *snapshot, struct walk *there,
	       struct walk *back);

/* Whether no SL-to-VL table on the way drops that SL. */
bool walk_carries_sl(const struct snapshot *snapshot, const struct walk *walk, uint8_t sl);

#endif
