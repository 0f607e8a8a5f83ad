/*
 * Finds the switches that do the same job in different pods: those of one level that lead to the
 * same tops. The best match counts, so a missing or misplaced cable changes nothing.
 */
#include "tree.h"

#include <string.h>

/* Two parents of one switch do different jobs. */
static void bar_columns_of_siblings(const struct tree *tree, uint32_t sw, uint32_t *barred_for)
{
	const struct lr_input *in = tree->in;

	FOR_EACH_LINK (down, in, sw) {
		uint32_t child = in->link_peer[down];

		if (tree->level[child] >= tree->level[sw])
			continue;
		FOR_EACH_LINK (up, in, child)
			if (tree->column[in->link_peer[up]] != LR_NONE)
				barred_for[tree->column[in->link_peer[up]]] = sw + 1;
	}
}

void tree_find_columns(struct tree *tree)
{
	uint32_t count = tree->in->switch_count, words = tree->tops.words, first = 0;
	struct sets tops = sets_new(tree, count, words * 64 - 1);
	uint32_t *barred_for = TREE_ARRAY(tree, uint32_t, count);

	tree->columns = TREE_ARRAY(tree, struct column, count);
	tree->column = TREE_ARRAY(tree, uint32_t, count);
	memset(tree->column, 0xff, count * sizeof(*tree->column));
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = tree->top_down[i], best = tree->column_count, most = 0,
			 any_shared = 0;

		if (i && tree->level[sw] != tree->level[tree->top_down[i - 1]])
			first = tree->column_count;
		for (uint32_t column = first; column < tree->column_count; column++) {
			uint32_t shared =
				set_overlap(set_of(&tops, column), set_of(&tree->tops, sw), words);

			if (shared && !any_shared++)
				bar_columns_of_siblings(tree, sw, barred_for);
			if (shared > most && barred_for[column] != sw + 1) {
				most = shared;
				best = column;
			}
		}
		if (!most)
			tree->columns[tree->column_count++].level = tree->level[sw];
		set_merge(set_of(&tops, best), set_of(&tree->tops, sw), words);
		tree->column[sw] = best;
	}
}
