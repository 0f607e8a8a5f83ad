/* What the parts of the turn search share. */
#ifndef LIBROUTE_SEARCH_STATE_H
#define LIBROUTE_SEARCH_STATE_H

#include "libroute/search/fabric.h"
#include "libroute/search/search.h"

/* The routes to one LID. They are kept in the LFTs. */
struct lr_tree {
	uint32_t dest;
	uint16_t lid;
	bool loaded; /* hosts send to it */
};

/* What a route pays for each of its links, in multiples of the mean load of a link. */
struct lr_prices {
	double peak;	   /* times (max / mean - 1) * (load / max)^16 */
	double toll;	   /* for an illegal turn */
	double least_gain; /* of a move */
};

#define LR_HOP_PRICE 3.0
/* A toll that no gain makes up for. */
#define LR_FORBIDDEN 1e15

struct lr_search_link {
	double price; /* of the hop and the peak, at its load */
	double rank;
	float slowness; /* the usual speed over its own */
	int32_t load;	/* host pairs */
	uint32_t peer;
	uint32_t turns; /* plus the next link: the index of a turn */
	bool two_vls;
	bool in_backbone;
};

/* A switch's part in the tree in hand. */
struct lr_search_node {
	uint32_t next; /* the link it sends on; LR_NONE at the root */
	uint32_t size; /* the switches in its subtree, itself included */
	uint32_t flow; /* the host pairs that it sends on */
	bool fixed;    /* its entry may not move */
	double cost;   /* of its route */
};

struct lr_search {
	struct lr_search_setup setup;
	const struct lr_input *input;
	struct lr_search_fabric fabric;
	struct lr_search_link *links;
	double per_host; /* makes the hosts of an ordinary switch weigh 1 */
	uint64_t random;
	uint32_t escapes;

	struct lr_tree *trees; /* shuffled */
	uint32_t tree_count;
	uint16_t *leader; /* [LID]: the LID whose routes it shares, or 0 */

	/* Sums over the trees that are booked. */
	int32_t *turn_load; /* host pairs */
	int64_t *turn_need; /* routes that need it to be legal; NULL if the ranks are frozen */

	struct lr_prices prices;
	double per_mean, per_max, at_max; /* these follow the loads */

	/* The tree in hand. */
	uint32_t root;
	struct lr_search_node *nodes;
	uint32_t *order; /* the switches, each before its parent */
	uint32_t *waiting;
};

#define LR_EACH_LINK(search, link, sw)                                                             \
	for (uint32_t link##_end = (search)->input->first_link[(sw) + 1],                          \
		      (link) = (search)->input->first_link[sw];                                    \
	     (link) < link##_end; (link)++)

/* Strictly between 0 and 1. */
static inline double lr_search_uniform(struct lr_search *search)
{
	search->random = search->random * 6364136223846793005U + 1442695040888963407U;
	return ((double)(search->random >> 12) + 0.5) / (double)(UINT64_C(1) << 52);
}

static inline bool lr_search_cancelled(const struct lr_search *search)
{
	return search->setup.cancelled && search->setup.cancelled(search->setup.context);
}

static inline uint32_t lr_link_tail(const struct lr_search *search, uint32_t link)
{
	return search->links[search->input->link_reverse[link]].peer;
}

static inline uint32_t lr_turn_index(const struct lr_search *search, uint32_t from, uint32_t to)
{
	return search->links[from].turns + to;
}

/* The link after this one in the tree in hand, or LR_NONE. */
static inline uint32_t lr_link_onward(const struct lr_search *search, uint32_t link)
{
	return search->nodes[search->links[link].peer].next;
}

static inline bool lr_rank_falls(const struct lr_search *search, uint32_t from, uint32_t to)
{
	return to != LR_NONE && search->links[from].rank >= search->links[to].rank;
}

/* Of the routes that leave `sw` by `link`, those that need the next turn to be legal. */
static inline uint32_t lr_bound_routes(const struct lr_search *search, uint32_t sw, uint32_t link)
{
	return search->nodes[sw].size - search->links[link].two_vls;
}

/* Whether the turn after the link of a switch is legal, or need not be. */
static inline bool lr_turn_is_legal(const struct lr_search *search, uint32_t sw)
{
	uint32_t link = search->nodes[sw].next;

	return link == LR_NONE || !lr_bound_routes(search, sw, link) ||
	       !lr_rank_falls(search, link, lr_link_onward(search, link));
}

static inline double lr_link_strain(const struct lr_search *search, uint32_t link)
{
	return search->links[link].load * (double)search->links[link].slowness;
}

static inline double lr_link_price(const struct lr_search *search, uint32_t link, double added)
{
	const struct lr_search_link *own = &search->links[link];
	double share = (own->load + added) * own->slowness * search->per_max;

	for (uint32_t i = 0; i < 4; i++)
		share *= share;
	/* The cap keeps even a link that is far too slow below a forbidding toll. */
	return LR_HOP_PRICE * LR_MAX(own->slowness, 1) + search->at_max * LR_MIN(share, 1e3);
}

/* state.c. A new search has no trees, and its ranks are frozen at 0. */
struct lr_search *lr_search_new(const struct lr_search_setup *setup, bool sifting);
/* If `sharing`, every LID that hosts do not send to will follow the routes of one that they do. */
void lr_list_trees(struct lr_search *search, bool sharing);

/* trees.c */
void lr_read_tree(struct lr_search *search, const struct lr_tree *tree);
/* Finds the order, sizes and flows of the links in hand. */
void lr_survey_tree(struct lr_search *search, const struct lr_tree *tree);
void lr_write_tree(const struct lr_search *search, const struct lr_tree *tree);
/* Breadth first, with ties broken at random. Leaves the switches in `order`, nearest first. */
void lr_grow_tree(struct lr_search *search, uint32_t root, bool backbone_only);
/* Adds the tree in hand to the sums, or with a sign of -1 takes it out. */
void lr_book_tree(struct lr_search *search, int32_t sign);
void lr_book_trees(struct lr_search *search);
bool lr_tree_is_legal(const struct lr_search *search);

/* moves.c */
void lr_scale_prices(struct lr_search *search);
/* Moves the tree in hand, which is not booked. Returns whether any entry changed. */
bool lr_move_tree(struct lr_search *search);

/* ranks.c */
void lr_rank_at_random(struct lr_search *search);
void lr_rank_by_order(struct lr_search *search, const uint32_t *order);
/* Keeps the turns of the backbone legal, both ways, whatever the routes need. */
void lr_pin_backbone(struct lr_search *search);
/* Returns false if the turns that are needed have a cycle. */
bool lr_rank_by_turns(struct lr_search *search);
/* Draws new ranks. With no heat, no route becomes illegal unless more become legal. */
void lr_sift_ranks(struct lr_search *search, double heat);
/* The links by rising rank; the caller frees them. */
uint32_t *lr_links_by_rank(const struct lr_search *search);

#endif
