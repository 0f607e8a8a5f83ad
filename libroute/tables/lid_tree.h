/* Follows one LID from many switches. Its routes form a tree, so each switch is visited once. */
#ifndef LIBROUTE_LID_TREE_H
#define LIBROUTE_LID_TREE_H

#include "libroute/base/base.h"

#include <stdlib.h>
#include <string.h>

/* Above every switch index and depth. */
enum { LR_TREE_ARRIVES = UINT16_MAX - 3, LR_TREE_LOST, LR_TREE_LOOPS, LR_TREE_UNSEEN };

struct lr_lid_tree {
	uint32_t switch_count;
	uint32_t count;
	uint16_t *order; /* the switches visited, each after the one that it forwards to */
	uint16_t *depth; /* [switch]: trunks to the destination, or LR_TREE_LOST and above */
};

static inline struct lr_lid_tree lr_lid_tree_new(uint32_t switch_count)
{
	return (struct lr_lid_tree){ .switch_count = switch_count,
				     .order = lr_alloc(switch_count, sizeof(uint16_t)),
				     .depth = lr_alloc(switch_count, sizeof(uint16_t)) };
}

static inline void lr_lid_tree_clear(struct lr_lid_tree *tree)
{
	free(tree->order);
	free(tree->depth);
}

/* Before each LID. */
static inline void lr_lid_tree_begin(struct lr_lid_tree *tree)
{
	memset(tree->depth, 0xff, tree->switch_count * sizeof(*tree->depth));
	tree->count = 0;
}

/*
 * Visits a switch and those on its way, and returns its depth. `step` says what a switch does with
 * the LID: it names the next switch, LR_TREE_ARRIVES or LR_TREE_LOST. It is inlined with this.
 */
static inline __attribute__((always_inline)) uint32_t
lr_lid_tree_reach(struct lr_lid_tree *tree, uint32_t from,
		  uint32_t (*step)(const void *context, uint32_t sw), const void *context)
{
	uint16_t *way = tree->order + tree->count, *depth = tree->depth;
	uint32_t length = 0, at = from;

	if (depth[from] != LR_TREE_UNSEEN)
		return depth[from];
	/* A loop runs into its own marks. */
	do {
		depth[way[length++] = at] = LR_TREE_LOOPS;
		at = step(context, at);
	} while (at < LR_TREE_ARRIVES && depth[at] == LR_TREE_UNSEEN);
	for (uint32_t i = 0; i < length / 2; i++) {
		uint16_t last = way[length - 1 - i];

		way[length - 1 - i] = way[i];
		way[i] = last;
	}

	uint32_t end = at < LR_TREE_ARRIVES ? depth[at] : at;
	uint32_t first = end == LR_TREE_ARRIVES ? 0 : end + 1;

	for (uint32_t i = 0; i < length; i++)
		depth[way[i]] = end < LR_TREE_LOST ? first + i : end;
	tree->count += length;
	return depth[from];
}

#endif
