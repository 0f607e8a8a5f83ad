/*
 * The channel dependency graph. A channel is one VL of a trunk, in one direction; a trunk is any
 * cable between switches. One channel depends on another if a packet may hold a buffer of the first
 * while it waits for one of the second. A cycle is a credit loop, and a forwarding loop makes one.
 */
#ifndef LIBROUTE_CDG_H
#define LIBROUTE_CDG_H

#include "libroute/tables/multicast.h"

struct lr_channel {
	uint32_t port; /* the switch port that the packet leaves by */
	uint8_t vl;
};

/* For lr_turn.input: port 0 and all that is no trunk; and every port. */
enum { LR_FROM_SOURCES = LR_MAX_PORTS + 1, LR_FROM_ANY };

/* Packets that leave by one trunk and then by another. The map makes dependencies of that. */
struct lr_turn {
	uint32_t from, to; /* ports */
	uint32_t input;	   /* the number of the port by which they entered the switch of `from` */
};

/* Which trunks count. */
enum lr_cables {
	LR_CABLES_LIVE, /* Active at one end, and at least Armed at the other */
	LR_CABLES_ALL,
};

struct lr_cdg {
	const struct lr_topology *topology;
	const struct lr_vl_map *map; /* or NULL, as for lr_hop_vl */
	uint16_t sls;		     /* on each of which any packet may travel */
	uint32_t vl_count;
	uint32_t port_count;	/* of the switches */
	uint32_t channel_count; /* they are numbered port * vl_count + VL */
	uint32_t *far;		/* [port]: the switch behind a trunk that counts, or LR_NONE */
	uint16_t (*vls_from)[2][LR_SL_COUNT]; /* [port], with a map: from sources, and from any */

	/* A trunk has a row for each VL, with a column (port number * vl_count + VL) of `far`. */
	uint32_t *first_row; /* [port] */
	uint32_t row_count, columns, words;
	_Atomic uint64_t *next; /* [row * words ...]: a bit for each column */

	/* Only where it is kept free of cycles: see acyclic.h. */
	uint32_t *uses;	   /* [row * columns + column] */
	uint64_t *refused; /* like `next`: known to close a cycle */
	uint32_t *rank;	   /* [channel]: every dependency leads to a higher rank */
	uint32_t *by_rank;
	uint32_t *found; /* room for searches */
	bool *seen;
	uint32_t *link_rank; /* [port]: the engine's, which new dependencies obey; or NULL */
	uint64_t effort;     /* left for searches; without any, a doubtful dependency is refused */
};

bool lr_port_is_live(const struct lr_topology *topology, uint32_t port);

/* An empty graph. With no map and SL 0 alone, it has one VL. */
struct lr_cdg *lr_cdg_new(const struct lr_topology *topology, enum lr_cables cables,
			  const struct lr_vl_map *map, uint16_t sls);
/*
 * The smallest that tells whether the same routes on all of `sls` have a cycle: what has none on
 * one VL has none under any map, so it has one VL unless the map separates packets on each SL.
 */
struct lr_cdg *lr_cdg_least(const struct lr_topology *topology, enum lr_cables cables,
			    const struct lr_vl_map *map, uint16_t sls);
void lr_cdg_free(struct lr_cdg *cdg);

/* The port that an LFT entry names, or LR_NONE unless it is a trunk that counts. */
static inline uint32_t lr_cdg_trunk(const struct lr_cdg *cdg, uint32_t sw, uint32_t entry)
{
	const struct lr_node *node = &cdg->topology->nodes[sw];

	if (entry > node->port_count || cdg->far[node->first_port + entry] == LR_NONE)
		return LR_NONE;
	return node->first_port + entry;
}

/* `number` is a trunk port of the switch that `from` leads to. Threads may add at once. */
static inline void lr_cdg_add(struct lr_cdg *cdg, struct lr_channel from, uint32_t number,
			      uint32_t vl)
{
	size_t row = cdg->first_row[from.port] + from.vl;
	uint32_t column = number * cdg->vl_count + vl;
	_Atomic uint64_t *word = &cdg->next[row * cdg->words + column / 64];

	if (!(atomic_load_explicit(word, memory_order_relaxed) >> column % 64 & 1))
		atomic_fetch_or_explicit(word, UINT64_C(1) << column % 64, memory_order_relaxed);
}

/* The VLs, a bit each, on which packets from an input, as in lr_turn, leave by a trunk. */
uint32_t lr_cdg_vls(const struct lr_cdg *cdg, uint32_t input, uint32_t port, uint8_t sl);

/*
 * Adds the turns from one trunk to port number n behind it, where `uses[n]` is not 0. Threads may
 * add at once, each from other trunks.
 */
void lr_cdg_add_turns(struct lr_cdg *cdg, uint32_t input, uint32_t from, const uint32_t *uses);
/* The trees belong to the graph's topology. */
void lr_cdg_add_multicast(struct lr_cdg *cdg, const struct lr_multicast *multicast, uint16_t sls);
/* `next` is that of a graph which was made with the same arguments. */
void lr_cdg_merge(struct lr_cdg *cdg, const _Atomic uint64_t *next);

/* Lists the channels that one depends on. */
struct lr_successors {
	const _Atomic uint64_t *word, *end;
	uint32_t base; /* the channel that bit 0 of `bits` stands for */
	uint64_t bits;
};

static inline struct lr_successors lr_cdg_successors(const struct lr_cdg *cdg, uint32_t channel)
{
	uint32_t port = channel / cdg->vl_count, sw = cdg->far[port];

	if (sw == LR_NONE)
		return (struct lr_successors){ 0 };

	const _Atomic uint64_t *row =
		&cdg->next[(size_t)(cdg->first_row[port] + channel % cdg->vl_count) * cdg->words];

	return (struct lr_successors){ row + 1, row + cdg->words,
				       cdg->topology->nodes[sw].first_port * cdg->vl_count, *row };
}

/* LR_NONE after the last. */
static inline uint32_t lr_next_successor(struct lr_successors *list)
{
	for (; !list->bits; list->base += 64) {
		if (list->word == list->end)
			return LR_NONE;
		list->bits = *list->word++;
	}

	uint32_t bit = __builtin_ctzll(list->bits);

	list->bits &= list->bits - 1;
	return list->base + bit;
}

/* Whether some channel of a trunk depends on one of port `number` behind it. */
bool lr_cdg_has_turn(const struct lr_cdg *cdg, uint32_t from, uint32_t number);

bool lr_cdg_has_cycle(const struct lr_cdg *cdg);
/* Returns the length of a short cycle, or 0. The caller frees its channels. */
uint32_t lr_cdg_find_cycle(const struct lr_cdg *cdg, struct lr_channel **channels);

/* Whether no turn goes to a later switch of the order and then to an earlier one. */
bool lr_cdg_obeys(const struct lr_cdg *cdg, const uint32_t *switch_order);

/* Gives the graph the ranks of the topology's links, as in LR_TABLE_LINK_RANK. */
void lr_cdg_rank_links(struct lr_cdg *cdg, const uint32_t *link_rank);

/* Whether those ranks, if it has any, let one channel depend on another. */
static inline bool lr_cdg_is_legal(const struct lr_cdg *cdg, uint32_t from, uint32_t to)
{
	return !cdg->link_rank || to % cdg->vl_count > from % cdg->vl_count ||
	       cdg->link_rank[to / cdg->vl_count] > cdg->link_rank[from / cdg->vl_count];
}

#endif
