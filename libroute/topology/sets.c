#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

/* A radix sort: a fabric is frozen on every change, and qsort would be most of the cost. */
void lr_sort_keyed(struct lr_keyed *items, uint32_t count)
{
	uint64_t varying = 0;
	bool sorted = true;

	for (uint32_t i = 1; i < count; i++) {
		varying |= items[i].key ^ items[0].key;
		sorted &= items[i - 1].key <= items[i].key;
	}
	if (sorted)
		return;

	struct lr_keyed *spare = lr_resize(NULL, count, sizeof(*spare));

	for (uint32_t shift = 0; shift < 64; shift += 8) {
		uint32_t next[257] = { 0 };

		if (!(uint8_t)(varying >> shift))
			continue;
		for (uint32_t i = 0; i < count; i++)
			next[(uint8_t)(items[i].key >> shift) + 1]++;
		for (uint32_t digit = 1; digit < 256; digit++)
			next[digit] += next[digit - 1];
		for (uint32_t i = 0; i < count; i++)
			spare[next[(uint8_t)(items[i].key >> shift)]++] = items[i];
		memcpy(items, spare, count * sizeof(*items));
	}
	free(spare);
}

uint32_t lr_first_keyed(const struct lr_keyed *sorted, uint32_t count, uint64_t key)
{
	uint32_t low = 0, high = count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (sorted[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint32_t lr_last_keyed(const struct lr_keyed *sorted, uint32_t count, uint64_t key)
{
	uint32_t past = key == UINT64_MAX ? count : lr_first_keyed(sorted, count, key + 1);

	return past && sorted[past - 1].key == key ? sorted[past - 1].index : UINT32_MAX;
}

uint32_t *lr_none_array(size_t count)
{
	return memset(lr_resize(NULL, count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

uint32_t *lr_ranks(const uint32_t *order, uint32_t count)
{
	uint32_t *rank = lr_alloc(count, sizeof(*rank));

	for (uint32_t i = 0; order && i < count; i++)
		rank[order[i]] = i;
	return rank;
}

uint32_t *lr_sets_new(uint32_t count)
{
	uint32_t *sets = lr_alloc(count, sizeof(*sets));

	for (uint32_t i = 0; i < count; i++)
		sets[i] = i;
	return sets;
}

uint32_t lr_sets_find(uint32_t *sets, uint32_t member)
{
	while (sets[member] != member) {
		sets[member] = sets[sets[member]];
		member = sets[member];
	}
	return member;
}

bool lr_sets_join(uint32_t *sets, uint32_t a, uint32_t b)
{
	a = lr_sets_find(sets, a);
	b = lr_sets_find(sets, b);
	sets[LR_MAX(a, b)] = LR_MIN(a, b);
	return a != b;
}
