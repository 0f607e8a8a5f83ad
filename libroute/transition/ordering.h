/* What order.c, which lists the writes, shares with waves.c, which orders them on the graph. */
#ifndef LIBROUTE_ORDERING_H
#define LIBROUTE_ORDERING_H

#include "libroute/proof/cdg.h"
#include "libroute/transition/order.h"

enum { MAX_WAVES = 64 };

struct block {
	uint32_t sw;
	uint32_t number;
	bool whole; /* in this wave, it goes out as wanted */
};

struct ordering {
	const struct lr_order_request *request;
	const struct lr_topology *topology;
	struct lr_transition *transition;
	uint32_t write_count, write_capacity, interim_count, interim_capacity;

	struct block *pending;
	uint32_t pending_count;

	/* By switch. Where nothing changes, all three are the same row. */
	uint32_t lid_count;
	uint8_t **wanted;
	uint8_t **sure;	 /* the values whose turns always count */
	uint8_t **maybe; /* the other value of an entry, or the same */
	uint8_t *storage;

	enum lr_cables cables;
	struct lr_cdg *trunks; /* an empty graph of those cables */
	struct lr_cdg *cdg;
	const struct lr_vl_map *map; /* in force while the LFTs change; NULL if any may be */
	uint16_t sls;
	bool maps_last;
	uint32_t *owner; /* of each LID, while only the entries of hosts may change; or NULL */
	const atomic_bool *cancel; /* or NULL */

	struct lr_turn *turns; /* of the entry at hand */
	uint32_t turn_count;
};

static inline uint8_t *entries_of(uint8_t *const *rows, const struct block *block)
{
	return rows[block->sw] + (size_t)block->number * LR_LFT_BLOCK;
}

static inline uint32_t trunk_of(const struct ordering *job, uint32_t sw, uint8_t entry)
{
	return lr_cdg_trunk(job->trunks, sw, entry);
}

/* Adds a write to the wave at hand: of `interim`, or of the wanted entries if that is NULL. */
void lr_ordering_emit(struct ordering *job, const struct block *block, const uint8_t *interim);
void lr_ordering_close_wave(struct ordering *job);

/* Leaves pending only blocks that may then go out together. */
void lr_ordering_plan_waves(struct ordering *job);
/* Withdraws nothing, keeps to the rule of `from`, and leaves pending what does not fit. */
void lr_ordering_plan_legal_waves(struct ordering *job, const struct lr_routes *from);

#endif
