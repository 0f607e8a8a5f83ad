/* Orders the writes of LFTs and SL-to-VL tables so that no mix of old and new tables loops or
 * deadlocks. */
#ifndef LIBROUTE_ORDER_H
#define LIBROUTE_ORDER_H

#include "libroute/tables/multicast.h"

struct lr_write {
	uint32_t sw;
	uint32_t block;
	const uint8_t *entries; /* LR_LFT_BLOCK of them, owned by the transition or by `wanted` */
};

/*
 * The writes of one wave may land in any order, or not at all; a wave starts when all of the one
 * before are acknowledged. Within a wave they are sorted by switch and block.
 */
struct lr_transition {
	uint32_t wave_count;
	uint32_t *first_write; /* [wave_count + 1] */
	struct lr_write *writes;
	/*
	 * The trunks that are not Active yet may come up once this many waves are done. It is
	 * early where that is safe, so that no route moves onto a cable that still drops packets.
	 */
	uint32_t waves_before_trunks;
	/* The SL-to-VL tables are a wave of their own, after this many; no trunk comes up earlier.
	 */
	uint32_t waves_before_maps;
	/*
	 * Whether any mix of maps is safe then. If not, the order holds only if each live trunk
	 * already has the wanted map for each live input: find out, and plan again if it has not.
	 */
	bool maps_may_change;
	uint8_t *interim; /* blocks that are neither the old nor the new ones */
};

struct lr_order_request {
	/* Port states say which cables carry traffic: one end Active, the other at least Armed. */
	const struct lr_routes *wanted;
	/*
	 * [switch]: what it holds now, in `installed_blocks[switch]` blocks; it drops LIDs beyond
	 * them. Blocks of `wanted` beyond them are always written, and the others where they
	 * differ. Blocks beyond those of `wanted` are emptied.
	 */
	const uint8_t *const *installed;
	const uint32_t *installed_blocks;
	/* [switch port], or NULL: its packets may wait for anything, so none may wait for it. */
	const bool *blind;
	/* A switch may hold other entries, with which only `wanted` is proven, and no mix. */
	bool in_doubt;
	const struct lr_multicast
		*multicast;		  /* in force throughout, of the same topology; or NULL */
	const struct lr_routes *previous; /* whose SL-to-VL tables and SLs are in force; or NULL */
	bool maps_unknown; /* live trunks may have any SL-to-VL tables, whatever `previous` says */
};

/* Whether it has a live link to something that the topology leaves out, such as an unresponsive
 * switch. */
bool lr_has_port_out_of_sight(const struct lr_topology *topology, uint32_t sw);

/* Loops in what is installed go first; where no order is safe, routes are withdrawn and put back.
 */
void lr_order_writes(const struct lr_order_request *request, struct lr_transition *transition);
/*
 * As many of the changes between two tables of one topology as can be made without emptying an
 * entry. Every mix obeys the switch order or link ranks of `from`, and has room for its backbone.
 * `to` has at least as many LIDs; `multicast` and `cancel` may be NULL.
 */
void lr_order_legal_moves(const struct lr_routes *from, const struct lr_routes *to,
			  const struct lr_multicast *multicast, const atomic_bool *cancel,
			  struct lr_transition *transition);
bool lr_transitions_equal(const struct lr_transition *a, const struct lr_transition *b);
void lr_transition_clear(struct lr_transition *transition);

#endif
