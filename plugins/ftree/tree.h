/*
 * What the stages of the fat-tree engine know about a fabric. They run in the order of the
 * functions at the end of this file, and each fills its own part of struct tree.
 */
#ifndef FTREE_TREE_H
#define FTREE_TREE_H

#include <libroute/engine.h>
#include <stdbool.h>

enum {
	MAX_LEVELS = 16,
	MAX_HOPS = 62,
	MAX_EXITS = 256, /* an exit is a link, counted from the first of its switch */
	NO_EXIT = 255,
	MAX_TURNS = 255,
	NO_TURN = 255,
	TILE = 256, /* destination switches that one search handles at once */
};

/* The price of a way down that no plan knows: as if one host used it. */
#define USUAL_PRICE 2.0F

/* One set of small numbers for each row. */
struct sets {
	uint64_t *bits;
	uint32_t words;
};

/*
 * The switches that do the same job in different pods, such as the third spine of each. They
 * deal hosts out to their uplinks in one common cycle of turns.
 */
struct column {
	uint32_t level;
	uint32_t first_turn; /* in tree.turn_column and layer.turn_hosts */
	uint32_t turns;
};

/* A host with an LMC has one LID in each layer, and each layer is balanced by itself. */
struct layer {
	uint32_t *switch_hosts; /* those whose path down passes a switch */
	uint32_t *uplink_hosts; /* those whose path down uses this cable */
	uint32_t *turn_hosts;
	uint8_t *host_turn; /* [level * host_count + host]; NO_TURN if it is spread there */
	/*
	 * [switch * most_turns + first turn to a column]: the flows, for each usual cable, that one
	 * more would make on the way down from that column.
	 */
	float *price;
};

/* The paths down to all host LIDs, where they cross one level. */
struct crossing {
	uint32_t *sw;	   /* [LID]; LR_NONE if the path does not get here */
	uint32_t *uplink;  /* [LID]; LR_NONE if the LID is spread over all uplinks of sw */
	uint8_t *turn;	   /* [LID] */
	bool *spread;	   /* [LID] */
	uint64_t *spreads; /* [switch]: column_bit of each column that spreads a host of it */
};

struct tree {
	const struct lr_input *in;
	struct lr_output *out;
	const struct lr_services *services;

	/* ranks.c. Here and below, a host that is away counts as a host. */
	uint32_t *hosts; /* [switch] */
	uint32_t host_count;
	uint32_t *level; /* [switch]: 0 is the lowest */
	uint32_t level_count;

	/* shape.c */
	uint32_t leaf_level; /* where most hosts are */
	uint32_t *top_down;  /* all switches, the highest level first */
	struct sets tops;    /* the parentless switches above each, and their peers */

	/* order.c */
	uint32_t *place; /* [switch]: its index in the switch order */

	/* distance.c */
	uint8_t *distance; /* [switch * stride + destination switch]: 2 * hops + climbs */
	uint32_t stride;

	/* columns.c */
	uint32_t *column; /* [switch] */
	struct column *columns;
	uint32_t column_count;

	/* shares.c */
	float *width;	       /* [uplink]: its worth, in usual uplinks of its switch */
	uint32_t *turn_column; /* where each turn of each column leads */
	uint32_t turn_count;
	uint8_t *turn_exit;   /* [switch * MAX_EXITS + turn], or NO_EXIT */
	uint8_t *uplink_turn; /* [uplink]: a turn that leads the same way, or NO_TURN */
	uint8_t *first_turn;  /* [uplink]: the first turn to the same column, or NO_TURN */
	uint32_t most_turns;

	/* hosts.c */
	uint32_t *host_dest; /* in the order for shift traffic */
	uint16_t *host_lid;
	uint32_t *first_host; /* [switch], in host_dest */
	uint32_t *homes;      /* the switches with hosts, in that order */
	uint32_t home_count;

	/* paths.c */
	struct layer *layers;
	uint32_t layer_count;
	struct crossing crossings[MAX_LEVELS];

	/* tables.c */
	bool any_displaced; /* some switch could not send a host by its turn */
};

#define TREE_ARRAY(tree, type, count)                                                              \
	((type *)(tree)->services->scratch((tree)->services->host,                                 \
					   sizeof(type) * (uint64_t)(count)))

#define FOR_EACH_LINK(link, in, sw)                                                                \
	for (uint32_t link = (in)->first_link[sw]; (link) < (in)->first_link[(sw) + 1]; (link)++)

static inline bool is_uplink(const struct tree *tree, uint32_t sw, uint32_t link)
{
	return tree->level[tree->in->link_peer[link]] > tree->level[sw];
}

static inline uint32_t count_uplinks(const struct tree *tree, uint32_t sw)
{
	uint32_t count = 0;

	FOR_EACH_LINK (link, tree->in, sw)
		count += is_uplink(tree, sw, link);
	return count;
}

static inline bool is_host(const struct lr_input *in, uint32_t dest)
{
	return in->dest_kind[dest] == LR_DEST_HOST || in->dest_kind[dest] == LR_DEST_ABSENT;
}

/* Columns share bits; a false match only costs time. */
static inline uint64_t column_bit(const struct tree *tree, uint32_t sw)
{
	return UINT64_C(1) << tree->column[sw] % 64;
}

static inline bool in_layer(const struct tree *tree, uint32_t host, uint32_t offset)
{
	return !offset || !(offset >> tree->in->dest_lmc[tree->host_dest[host]]);
}

/* How many turns of the cycle an uplink deserves. */
static inline uint32_t shares_of(const struct tree *tree, uint32_t uplink)
{
	return (uint32_t)(tree->width[uplink] + 0.25F);
}

static inline uint64_t *set_of(const struct sets *sets, uint32_t row)
{
	return sets->bits + (size_t)row * sets->words;
}

static inline void set_add(uint64_t *set, uint32_t member)
{
	set[member / 64] |= UINT64_C(1) << member % 64;
}

static inline bool set_has(const uint64_t *set, uint32_t member)
{
	return set[member / 64] >> member % 64 & 1;
}

struct sets sets_new(const struct tree *tree, uint32_t rows, uint32_t members);
void set_merge(uint64_t *into, const uint64_t *from, uint32_t words);
uint32_t set_overlap(const uint64_t *one, const uint64_t *other, uint32_t words);

/* Sorts by keys[item]; items with equal keys keep their order. */
void tree_sort(const struct tree *tree, uint32_t *items, uint32_t count, const uint32_t *keys);
/* All switches, sorted like that. */
uint32_t *tree_switches_by(const struct tree *tree, const uint32_t *keys);
bool tree_cancelled(const struct tree *tree);
/* Sets the reason and returns false. */
bool tree_decline(const struct tree *tree, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Those that return false have declined the fabric. */
bool tree_rank(struct tree *tree);
bool tree_check_shape(struct tree *tree);
void tree_order_switches(struct tree *tree);
bool tree_measure_distances(struct tree *tree);
void tree_find_columns(struct tree *tree);
void tree_deal_shares(struct tree *tree);
void tree_order_hosts(struct tree *tree);
void tree_plan_paths(struct tree *tree);
void tree_fill_tables(struct tree *tree);

#endif
