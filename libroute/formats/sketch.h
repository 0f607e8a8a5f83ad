/* A generated fabric as switches and trunks, before it has GUIDs and adapters. */
#ifndef LIBROUTE_SKETCH_H
#define LIBROUTE_SKETCH_H

#include "libroute/topology/topology.h"

enum { MAX_WORDS = 16 };

struct sketched_switch {
	char name[32];
	uint32_t hosts;
	uint32_t ports; /* in use so far; the hosts have the first */
};

struct trunk {
	uint32_t sw[2];
	uint8_t port[2];
	bool failed;
};

/* The first error sticks, and nothing is added after it. */
struct sketch {
	char *words[MAX_WORDS]; /* the parameters that no one has taken yet */
	uint32_t word_count;
	char known[160]; /* the parameters that were asked for */
	uint64_t random;
	struct sketched_switch *switches;
	struct trunk *trunks;
	uint32_t switch_count, switch_capacity, trunk_count, trunk_capacity;
	uint32_t host_count, radix;
	uint32_t rails, leaves_per_rail; /* of a tree; the leaves come first, rail after rail */
	int result;
	struct lr_error *error;
};

/* The numbers below `count` in a random order; the caller frees them. */
uint32_t *lr_permutation(uint64_t *state, uint32_t count);

int lr_assemble_sketch(const struct sketch *sketch, uint64_t seed, bool aggregation, uint8_t speed,
		       struct lr_topology **topology);

#endif
