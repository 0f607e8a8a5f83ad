/*
 * The channel dependency graph. A lane is one VL of a trunk, in one direction; a trunk is any
 * cable between switches. A turn from one lane to another says that a packet may hold a buffer of
 * the first while it waits for one of the second. A cycle of turns is a credit loop.
 */
#ifndef LIBROUTE_TURNS_H
#define LIBROUTE_TURNS_H

#include "libroute/tables/multicast.h"

struct lr_lane {
	uint32_t port; /* the switch port that the packet leaves by */
	uint8_t vl;
};

struct lr_turns {
	const struct lr_topology *topology;
	uint32_t port_count; /* every switch port's index is below it */
	uint32_t vl_count;
	uint32_t words;	    /* of `next`, for each lane */
	uint32_t *leads_to; /* [port]: the switch behind a trunk, or LR_NONE */
	_Atomic uint64_t
		*next; /* for each lane, bit (port number * vl_count + VL) of that switch */
};

/* The switch that a port's cable leads to, or LR_NONE. */
static inline uint32_t lr_switch_behind(const struct lr_topology *topology,
					const struct lr_port *port)
{
	uint32_t node = port->peer == LR_NONE ? LR_NONE : topology->ports[port->peer].node;

	return node < topology->switch_count ? node : LR_NONE;
}

void lr_turns_init(struct lr_turns *turns, const struct lr_topology *topology, uint32_t vl_count);
void lr_turns_clear(struct lr_turns *turns);

/* The switch behind the port with that number, or LR_NONE. Takes any LFT entry. */
static inline uint32_t lr_turns_follow(const struct lr_turns *turns, uint32_t sw, uint32_t number)
{
	const struct lr_node *node = &turns->topology->nodes[sw];

	return number <= node->port_count ? turns->leads_to[node->first_port + number] : LR_NONE;
}

/* `number` is a trunk port of the switch that `from` leads to. Threads may add at once. */
static inline void lr_turns_add(struct lr_turns *turns, struct lr_lane from, uint32_t number,
				uint32_t vl)
{
	size_t lane = (size_t)from.port * turns->vl_count + from.vl;
	uint32_t bit = number * turns->vl_count + vl;
	_Atomic uint64_t *word = &turns->next[lane * turns->words + bit / 64];

	if (!(atomic_load_explicit(word, memory_order_relaxed) >> bit % 64 & 1))
		atomic_fetch_or_explicit(word, UINT64_C(1) << bit % 64, memory_order_relaxed);
}

/* Both graphs have the same topology and VL count. */
void lr_turns_merge(struct lr_turns *turns, const struct lr_turns *more);

/* Adds the turns of multicast packets on each of the SLs, a bit each. */
void lr_turns_add_multicast(struct lr_turns *turns, const struct lr_routes *routes,
			    const struct lr_multicast *multicast, uint16_t sls);

/* Returns the length of a short cycle, or 0. Unless `lanes` is NULL, the caller frees them. */
uint32_t lr_turns_find_cycle(const struct lr_turns *turns, struct lr_lane **lanes);

/* Whether no turn goes to a later switch of the order and then to an earlier one. */
bool lr_turns_obey(const struct lr_turns *turns, const uint32_t *switch_order);

#endif
