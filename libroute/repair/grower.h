/* What survey.c, which finds the broken part of a LID's tree, shares with grow.c, which mends it.
 */
#ifndef LIBROUTE_GROWER_H
#define LIBROUTE_GROWER_H

#include "libroute/repair/grow.h"
#include "libroute/tables/lid_tree.h"

/* The `hops` of a switch without a route, and its `offer` if it has none. */
enum { BROKEN = UINT16_MAX - 1, UNSEEN = UINT16_MAX };

struct link {
	uint32_t peer;
	float load;
	float slowness;
	bool down; /* to a later switch of the order */
};

struct step {
	uint32_t link; /* LR_NONE at the destination, and where the entry names none */
	uint16_t hops;
	uint16_t offer; /* without a route: the fewest hops on offer, or UNSEEN */
	uint16_t place; /* without a route: its index in `broken` */
	bool down;	/* all the way, so that any packet may follow */
	float cost;	/* of the whole way, for a new LID */
	float flow;	/* that leaves by `link`, or is likely to */
	float late;	/* traffic from beyond the horizon that its way is yet to be loaded with */
};

struct lr_grower {
	struct lr_routes *routes;
	const struct lr_topology *topology;
	const uint8_t *const *installed;
	uint32_t installed_lids;
	uint32_t *first_port; /* [switch_count + 1] */
	uint32_t *link_of_port;
	struct link *links;
	uint8_t *senders; /* [switch]: its hosts, with those that are away */
	bool weighed;

	/* The LID at hand. */
	uint32_t end, lid;
	bool is_new, has_late_traffic;
	bool in_cdg; /* the turns of the entries that are there need not be admitted */
	struct lr_cdg *cdg;
	struct step *steps; /* [switch] */
	uint32_t *routed;   /* each after the switch that it forwards to */
	uint32_t *broken;
	uint64_t *offered; /* a bit for each of `broken` that may have an offer */
	struct lr_lid_tree tree;
	uint32_t routed_count, broken_count;
};

static inline uint8_t *entry_at(const struct lr_grower *grower, uint32_t sw)
{
	return lr_lft(grower->routes, sw) + grower->lid;
}

static inline bool may_take(const struct lr_grower *grower, uint32_t link)
{
	const struct step *next = &grower->steps[grower->links[link].peer];

	return next->hops < BROKEN && (next->down || !grower->links[link].down);
}

static inline void take(struct lr_grower *grower, uint32_t sw, uint32_t link)
{
	struct step *step = &grower->steps[sw];

	step->link = link;
	step->hops = grower->steps[grower->links[link].peer].hops + 1;
	step->down = grower->links[link].down;
	grower->routed[grower->routed_count++] = sw;
}

/* Nobody sends through `sw` yet. Its packets may leave the next switch on a VL new there. */
bool lr_grower_admit_turn(const struct lr_grower *grower, uint32_t sw, uint32_t link, bool to_keep);
/* Sorts the switches into those whose route arrives legally and the others. */
void lr_grower_survey(struct lr_grower *grower, uint32_t end, uint32_t lid);
/*
 * The same result for what matters, from the suspects and their neighbours alone. Returns false if
 * some neighbour sends through a broken one, for then the damage reaches further.
 */
bool lr_grower_survey_suspects(struct lr_grower *grower, uint32_t end, uint32_t lid,
			       const struct lr_suspects *suspects);

#endif
