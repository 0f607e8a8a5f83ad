/* One worker's state while it fills the table of one switch. */
#ifndef FTREE_ROW_H
#define FTREE_ROW_H

#include "tree.h"

struct row {
	const struct tree *tree;
	uint32_t sw;
	uint32_t first_link;
	uint32_t exit_count;
	uint8_t *lft;

	/* For leads_to. */
	const uint8_t *distance;
	const uint8_t *beyond[MAX_EXITS];
	uint8_t mask[MAX_EXITS];
	uint8_t turn_exit[MAX_EXITS]; /* for any turn, also those of a longer cycle */

	/* [destination switch] */
	uint8_t *ways;	    /* in rows of tree.stride: a bit for each of 8 exits that leads there */
	uint8_t *some_port; /* one of them */
	uint8_t *all_turns; /* whether those of all turns do */

	/* The switches whose hosts are routed one by one. */
	uint32_t *irregular;
	uint32_t irregular_count;
	bool any_displaced;  /* in any row so far */
	uint32_t *displaced; /* room for all hosts */
};

static inline bool leads_to(const struct row *row, uint32_t exit, uint32_t target)
{
	return (row->beyond[exit][target] & row->mask[exit]) == (row->distance[target] & ~1) - 2;
}

/* Word number `word` of the set of exits that lead to a switch. */
static inline uint64_t ways_to(const struct row *row, uint32_t target, uint32_t word)
{
	size_t stride = row->tree->stride;
	const uint8_t *ways = row->ways + 8 * word * stride + target;
	uint64_t set = 0;

	for (uint32_t bit = 0; bit < 64 && 64 * word + bit < row->exit_count;
	     bit += 8, ways += stride)
		set |= (uint64_t)*ways << bit;
	return set;
}

/* Whether the cycle of turns fits the switch so badly that every host needs a second look. */
bool row_is_lopsided(const struct row *row);
/* Routes the hosts of the irregular switches. Their entries start as their turns give them. */
void row_balance(struct row *row);

#endif
