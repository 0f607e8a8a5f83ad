/* Small tools that the stages share. */
#include "tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct sets sets_new(const struct tree *tree, uint32_t rows, uint32_t members)
{
	uint32_t words = members / 64 + 1;

	return (struct sets){ TREE_ARRAY(tree, uint64_t, (uint64_t)rows * words), words };
}

void set_merge(uint64_t *into, const uint64_t *from, uint32_t words)
{
	for (uint32_t i = 0; i < words; i++)
		into[i] |= from[i];
}

uint32_t set_overlap(const uint64_t *one, const uint64_t *other, uint32_t words)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < words; i++)
		if (one[i] & other[i])
			count += __builtin_popcountll(one[i] & other[i]);
	return count;
}

struct sorted {
	uint32_t key;
	uint32_t index;
	uint32_t item;
};

static int compare_sorted(const void *left, const void *right)
{
	const struct sorted *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

void tree_sort(const struct tree *tree, uint32_t *items, uint32_t count, const uint32_t *keys)
{
	struct sorted *sorted = TREE_ARRAY(tree, struct sorted, count);

	for (uint32_t i = 0; i < count; i++)
		sorted[i] = (struct sorted){ keys[items[i]], i, items[i] };
	qsort(sorted, count, sizeof(*sorted), compare_sorted);
	for (uint32_t i = 0; i < count; i++)
		items[i] = sorted[i].item;
}

uint32_t *tree_switches_by(const struct tree *tree, const uint32_t *keys)
{
	uint32_t *switches = TREE_ARRAY(tree, uint32_t, tree->in->switch_count);

	for (uint32_t sw = 0; sw < tree->in->switch_count; sw++)
		switches[sw] = sw;
	tree_sort(tree, switches, tree->in->switch_count, keys);
	return switches;
}

bool tree_cancelled(const struct tree *tree)
{
	return tree->services->cancelled(tree->services->host);
}

bool tree_decline(const struct tree *tree, const char *format, ...)
{
	char cause[sizeof(tree->out->reason) - 64];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	snprintf(tree->out->reason, sizeof(tree->out->reason), "not a fat tree%s: %s",
		 tree->in->root_count ? " under the given roots" : "", cause);
	return false;
}
