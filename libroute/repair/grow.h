/*
 * Mends the routes to one LID at a time. They form a tree: the part that still arrives stays, and
 * the other switches are grown back onto it by shortest legal paths, against the loads so far.
 */
#ifndef LIBROUTE_GROW_H
#define LIBROUTE_GROW_H

#include "libroute/proof/acyclic.h"

struct lr_grower;

/* The switches that have lost a link, in rising order. */
struct lr_suspects {
	uint32_t count;
	uint32_t *switches;
};

/*
 * Works in the tables of `routes`, under their switch order if they have one. `installed[switch]`
 * is a row of the entries to keep where they are as good as any, or NULL.
 */
struct lr_grower *lr_grower_new(struct lr_routes *routes, const uint8_t *const *installed,
				uint32_t installed_lids);
void lr_grower_free(struct lr_grower *grower);

/*
 * Empties the entries that do not arrive by legal turns, and returns whether there were any. The
 * turns of the others are added to `cdg`, unless it is NULL, and count as legal only if they fit.
 */
bool lr_prune_lid(struct lr_grower *grower, uint32_t end, uint32_t lid, struct lr_cdg *cdg);
/* Counts the traffic of the entries that do. Unless this is done for all LIDs, loads are even. */
void lr_weigh_lid(struct lr_grower *grower, uint32_t end, uint32_t lid);

/*
 * Routes all other switches; `cdg`, unless NULL, must admit their turns. Displaced traffic is
 * scattered, whereas a new LID gets a way of its own. Fails only for want of turns or cables:
 * never under a switch order, or with a backbone that spans and is reserved in `cdg`.
 * `suspects` is NULL, unless the LID is not new and nothing but their lost links is wrong with it.
 */
bool lr_grow_lid(struct lr_grower *grower, uint32_t end, uint32_t lid, bool is_new,
		 const struct lr_suspects *suspects, struct lr_cdg *cdg);

/* For a LID that nobody owns: empties the entries that take no link, or a forbidden turn. */
void lr_tidy_lid(struct lr_grower *grower, uint32_t lid);

#endif
