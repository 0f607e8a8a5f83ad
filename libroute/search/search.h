/*
 * The turn search. Every link has a rank, and a turn is legal if the rank rises, so legal routes
 * have no credit loop. The search moves ranks and LFT entries together, towards short and even
 * routes. On two VLs a route's first trunk has a VL of its own, and the turn after it is free.
 *
 * It sees the fabric as an engine does, and its results depend on nothing but its arguments.
 */
#ifndef LIBROUTE_SEARCH_H
#define LIBROUTE_SEARCH_H

#include <libroute/engine.h>
#include <stdbool.h>

/* Pairs of links that meet in a switch. More would take gigabytes. */
enum { LR_SEARCH_MAX_TURNS = 1 << 26 };

/* Tables are equally good on the busiest link if within this factor of each other. */
#define LR_PEAK_MARGIN 1.05
/* Likewise in bandwidth: the random pairings can tell no less apart. */
#define LR_EBB_MARGIN 1.005

struct lr_search;

struct lr_search_setup {
	const struct lr_input *input;
	uint8_t *lft;		 /* is worked on in place */
	const uint8_t *path_lid; /* as in LR_TABLE_PATH_LID; NULL if all send to base LIDs */
	bool two_vls;		 /* on the links that have them */
	uint64_t seed;
	/* Optional; once it returns true, the tables are of no use. */
	bool (*cancelled)(const void *context);
	const void *context;
};

/* Whether the fabric has links, and no more than LR_SEARCH_MAX_TURNS. */
bool lr_search_fits(const struct lr_input *input);
/* If so, its tables need LR_ALL_ON_VL1 from trunks to trunks. */
bool lr_search_uses_two_vls(const struct lr_search_setup *setup);

/* Starts from random shortest paths, which are not legal before lr_search_anneal. */
struct lr_search *lr_search_scattered(const struct lr_search_setup *setup);
/* Starts from complete tables that obey a switch order, and keeps to that order. */
struct lr_search *lr_search_under_order(const struct lr_search_setup *setup, const uint32_t *order);
/* The same start, but the order gives only the first ranks and the backbone. */
struct lr_search *lr_search_from_order(const struct lr_search_setup *setup, const uint32_t *order);
/* Starts from complete tables. Returns NULL if they have a cycle with the backbone's turns. */
struct lr_search *lr_search_on_backbone(const struct lr_search_setup *setup,
					const uint8_t *backbone);
void lr_search_free(struct lr_search *search);

/* The rounds that take no more than `work` visits of a link. */
uint32_t lr_search_rounds(const struct lr_input *input, double work);

/* Lets routes be illegal at a price that rises from round to round, and ends with legal ones. */
void lr_search_anneal(struct lr_search *search, uint32_t rounds);
/* Rounds of legal moves. If `sparing`, an entry changes only for a clear gain. */
void lr_search_improve(struct lr_search *search, uint32_t rounds, bool sparing);

struct lr_search_result {
	double peak;	  /* host pairs on the busiest link, were it of the usual speed */
	uint32_t escapes; /* LIDs that had to start again from the backbone */
};

/*
 * Completes the tables, and fills `backbone`, as in LR_TABLE_BACKBONE, unless it is NULL. Except
 * under a switch order, the LID of switch 0 is routed along that, where a later manager finds it.
 */
struct lr_search_result lr_search_finish(struct lr_search *search, uint8_t *backbone);
/* Goes on in a copy of its tables. */
void lr_search_move_to(struct lr_search *search, uint8_t *lft);

#endif
