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

	/* An exit leads towards switch t if (beyond[exit][t] & mask[exit]) == next_hops(row, t). */
	const uint8_t *distance;
	const uint8_t *beyond[MAX_EXITS];
	uint8_t mask[MAX_EXITS];
	uint8_t turn_exit[MAX_EXITS]; /* for any turn, also those of a longer cycle */

	/* [destination switch] */
	uint8_t *ways;	    /* how many exits lead towards it */
	uint8_t *some_port; /* one of them */
	uint8_t *all_turns; /* whether those of all turns do */

	/* The switches whose hosts are routed one by one. */
	uint32_t *irregular;
	uint32_t irregular_count;

	/* For balance.c. */
	uint32_t *displaced; /* hosts */
	float *column_cost;  /* [column], zero between uses */
};

static inline uint8_t next_hops(const struct row *row, uint32_t target)
{
	return (row->distance[target] & ~1) - 2;
}

static inline bool leads_to(const struct row *row, uint32_t exit, uint32_t target)
{
	return (row->beyond[exit][target] & row->mask[exit]) == next_hops(row, target);
}

/* Turns a row that knows its tree to a switch. */
void row_open(struct row *row, uint32_t sw);
/* Whether the cycle of turns fits the switch so badly that every host needs a second look. */
bool row_is_lopsided(const struct row *row);
/* Routes the hosts of the irregular switches. Their entries start as their turns give them. */
void row_balance(struct row *row);

#endif
