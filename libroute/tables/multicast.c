#include "libroute/tables/multicast.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>

struct lr_multicast *lr_multicast_new(struct lr_topology *topology, struct lr_branch *branches,
				      uint32_t branch_count)
{
	struct lr_multicast *multicast = lr_alloc(1, sizeof(*multicast));
	struct lr_keyed *order = lr_alloc(branch_count, sizeof(*order));
	uint32_t count = 0;

	for (uint32_t i = 0; i < branch_count; i++) {
		const struct lr_branch *branch = &branches[i];

		if (branch->ports[0] | branch->ports[1] | branch->ports[2] | branch->ports[3])
			order[count++] = (struct lr_keyed){ branch->sw << 16 | branch->mlid, i };
	}
	lr_sort_keyed(order, count);
	atomic_init(&multicast->references, 1);
	multicast->topology = lr_topology_ref(topology);
	multicast->branch_count = count;
	multicast->branches = lr_alloc(count, sizeof(*branches));
	multicast->first_branch = lr_alloc(topology->switch_count + 1, sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++) {
		multicast->branches[i] = branches[order[i].index];
		multicast->first_branch[multicast->branches[i].sw + 1]++;
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		multicast->first_branch[sw + 1] += multicast->first_branch[sw];
	free(order);
	free(branches);
	return multicast;
}

struct lr_multicast *lr_multicast_ref(struct lr_multicast *multicast)
{
	atomic_fetch_add(&multicast->references, 1);
	return multicast;
}

void lr_multicast_unref(struct lr_multicast *multicast)
{
	if (!multicast || atomic_fetch_sub(&multicast->references, 1) != 1)
		return;
	lr_topology_unref(multicast->topology);
	free(multicast->branches);
	free(multicast->first_branch);
	free(multicast->split);
	free(multicast);
}

const struct lr_branch *lr_find_branch(const struct lr_multicast *multicast, uint32_t sw,
				       uint16_t mlid)
{
	uint32_t low = multicast->first_branch[sw], high = multicast->first_branch[sw + 1];

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (multicast->branches[middle].mlid == mlid)
			return &multicast->branches[middle];
		if (multicast->branches[middle].mlid < mlid)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

uint32_t lr_branch_next(const struct lr_branch *branch, uint32_t number)
{
	for (; number < 256; number = (number | 63) + 1) {
		uint64_t rest = branch->ports[number / 64] >> number % 64;

		if (rest)
			return number + __builtin_ctzll(rest);
	}
	return LR_NONE;
}
