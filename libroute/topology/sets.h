/* Sorting and grouping of array indexes. */
#ifndef LIBROUTE_SETS_H
#define LIBROUTE_SETS_H

#include "libroute/base/base.h"

struct lr_keyed {
	uint64_t key;
	uint32_t index;
};

/* By rising key; equal keys keep their order. */
void lr_sort_keyed(struct lr_keyed *items, uint32_t count);
/* The place of the first of the sorted items whose key is no lower; or `count`. */
uint32_t lr_first_keyed(const struct lr_keyed *sorted, uint32_t count, uint64_t key);
/* The index that the last of the sorted items with this key holds, or LR_NONE. */
uint32_t lr_last_keyed(const struct lr_keyed *sorted, uint32_t count, uint64_t key);

/* `count` times LR_NONE; the caller frees it. */
uint32_t *lr_none_array(size_t count);

/* The place of each index in `order`, or all 0 if that is NULL; the caller frees them. */
uint32_t *lr_ranks(const uint32_t *order, uint32_t count);

/* Disjoint sets, each named by its lowest member; the caller frees them. */
uint32_t *lr_sets_new(uint32_t count);
uint32_t lr_sets_find(uint32_t *sets, uint32_t member);
/* Returns whether they were apart. */
bool lr_sets_join(uint32_t *sets, uint32_t a, uint32_t b);

#endif
