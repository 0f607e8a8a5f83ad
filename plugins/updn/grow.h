/* Builds a valid switch order from a root, one neighbour of the placed switches at a time. */
#ifndef UPDN_GROW_H
#define UPDN_GROW_H

#include "fabric.h"

enum growth_rule {
	GROW_TIERS,	   /* the highest tier first; suits trees */
	GROW_DENSE_OLDEST, /* the most cables to placed switches; ties to the first seen */
	GROW_DENSE_NEWEST, /* the same; ties to the last seen */
	GROW_BREADTH,	   /* breadth first */
	GROWTH_RULES,
	GROW_AS_INSTALLED /* the installed order; a switch that it strands waits for a neighbour */
};

struct growth {
	const struct fabric *fabric;
	enum growth_rule rule;
	uint32_t *installed_rank;
	uint64_t *keys; /* a tournament tree over the switches that may come next */
	struct growth_switch *switches;
};

void growth_init(struct growth *growth, const struct fabric *fabric);
void growth_run(struct growth *growth, enum growth_rule rule, uint32_t root, uint32_t *order);

#endif
