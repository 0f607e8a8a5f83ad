/* Lays P_Keys into a port's table. Queue pairs hold indexes into it, so keys stay where they are.
 */
#include "config/rules.h"

#include <stdlib.h>
#include <string.h>

struct layout {
	const uint16_t *present;
	uint16_t *wanted;
	uint32_t capacity;
	uint32_t tried;			       /* slots, for new keys; each counts twice */
	uint8_t waiting[(UINT16_MAX + 1) / 8]; /* the keys that have no slot yet */
};

static bool is_waiting(const struct layout *layout, uint16_t pkey)
{
	return layout->waiting[pkey / 8] >> pkey % 8 & 1;
}

static void place(struct layout *layout, uint32_t slot, uint16_t pkey)
{
	if (layout->wanted[slot] || !is_waiting(layout, pkey))
		return;
	layout->wanted[slot] = pkey;
	layout->waiting[pkey / 8] &= ~(1U << pkey % 8);
}

/* Slots that were empty come first: a queue pair may still point at one that was just vacated. */
static void place_new(struct layout *layout, uint16_t pkey)
{
	for (; is_waiting(layout, pkey) && layout->tried < 2 * layout->capacity; layout->tried++) {
		uint32_t slot = layout->tried % layout->capacity;

		if (layout->tried >= layout->capacity || !(layout->present[slot] & PKEY_BASE))
			place(layout, slot, pkey);
	}
}

static bool has_room_for_all(const struct layout *layout, const uint16_t *pkeys, uint32_t count)
{
	uint32_t needed = 0;

	for (uint32_t i = 0; i < count; i++)
		needed += is_waiting(layout, pkeys[i]);
	for (uint32_t slot = 0; slot < layout->capacity; slot++)
		needed += layout->wanted[slot] != 0;
	return needed <= layout->capacity;
}

/* A switch lets a limited key through if it holds the full one, which comes just before it. */
static bool needs_switch_slot(const uint16_t *pkeys, uint32_t index)
{
	return !index || pkeys[index - 1] != (pkeys[index] | PKEY_FULL);
}

static void fill(struct layout *layout, uint16_t index0, const uint16_t *pkeys, uint32_t count)
{
	uint16_t first = index0 ? index0 : PKEY_DEFAULT;
	const uint16_t *present = layout->present;

	if ((present[0] & PKEY_BASE) == first)
		place(layout, 0, present[0]);
	/* Of a port that is both, OpenSM takes the limited key for indx0, and otherwise the full
	 * one. */
	place(layout, 0, index0);
	place(layout, 0, first | PKEY_FULL);
	place(layout, 0, first);
	for (uint32_t slot = 0; slot < layout->capacity; slot++)
		place(layout, slot, present[slot]);
	/* A change of membership keeps the slot. */
	for (uint32_t slot = 0; slot < layout->capacity; slot++)
		place(layout, slot, present[slot] ^ PKEY_FULL);
	/* Where room is short, a key that is in use comes before a new one. */
	if (!has_room_for_all(layout, pkeys, count)) {
		place_new(layout, present[0]);
		place_new(layout, present[0] ^ PKEY_FULL);
	}
	/* OpenSM's order, which applications count on: by the low byte, the high byte, limited
	 * first. */
	for (uint32_t low = 0; low <= UINT8_MAX; low++)
		for (uint32_t i = count; i--;)
			if ((pkeys[i] & UINT8_MAX) == low)
				place_new(layout, pkeys[i]);
}

static uint32_t lay(const struct policy *policy, uint32_t end, bool at_switch,
		    const uint16_t *present, uint16_t *wanted, uint32_t capacity)
{
	struct layout layout = { .present = present, .wanted = wanted, .capacity = capacity };
	uint32_t count, left_out = 0;
	const uint16_t *pkeys = policy_pkeys(policy, end, &count);

	for (uint32_t i = 0; i < count; i++)
		if (!at_switch || needs_switch_slot(pkeys, i))
			layout.waiting[pkeys[i] / 8] |= 1U << pkeys[i] % 8;
	if (capacity) {
		memset(wanted, 0, capacity * sizeof(*wanted));
		/* IPoIB's parent interface, and most applications, use whatever is at index 0. */
		fill(&layout, policy->index0[end], pkeys, count);
	}
	/* Without the default key the port could not reach the SA, so another key gives way. */
	if (is_waiting(&layout, pkeys[0]) && capacity > 1) {
		wanted[capacity - 1] = 0;
		place(&layout, capacity - 1, pkeys[0]);
		left_out++;
	}
	for (uint32_t i = 0; i < count; i++)
		left_out += is_waiting(&layout, pkeys[i]);
	return left_out;
}

uint32_t policy_lay_pkeys(const struct policy *policy, uint32_t end, const uint16_t *present,
			  uint16_t *wanted, uint32_t capacity)
{
	return lay(policy, end, false, present, wanted, capacity);
}

uint32_t policy_lay_switch_pkeys(const struct policy *policy, uint32_t end, const uint16_t *present,
				 uint16_t *wanted, uint32_t capacity)
{
	return lay(policy, end, true, present, wanted, capacity);
}

static bool overflows(const struct policy *policy, uint32_t end, const struct held_pkeys *table)
{
	return table->capacity &&
	       policy->first_pkey[end + 1] - policy->first_pkey[end] > table->capacity;
}

/* Appends the keys that the end will hold to `fitted`, and returns their number. */
static uint32_t keep_fitting(const struct policy *policy, uint32_t end,
			     const struct held_pkeys *table, uint16_t *fitted)
{
	uint32_t count, kept = 0;
	const uint16_t *pkeys = policy_pkeys(policy, end, &count);
	uint16_t *present = lr_alloc(2 * table->capacity, sizeof(*present));
	struct layout laid = { 0 };

	for (uint32_t slot = 0; slot < LR_MIN(table->count, table->capacity); slot++)
		present[slot] = table->pkeys[slot];
	policy_lay_pkeys(policy, end, present, present + table->capacity, table->capacity);
	for (uint32_t slot = table->capacity; slot < 2 * table->capacity; slot++)
		laid.waiting[present[slot] / 8] |= 1U << present[slot] % 8;
	for (uint32_t i = 0; i < count; i++)
		if (is_waiting(&laid, pkeys[i]) || !overflows(policy, end, table))
			fitted[kept++] = pkeys[i];
	free(present);
	return kept;
}

static void count_members(struct policy *policy)
{
	for (struct partition *partition = policy->partitions;
	     partition < policy->partitions + policy->partition_count; partition++)
		partition->full_count = partition->limited_count = 0;
	for (uint32_t end = 0, count; end < policy->topology->end_count; end++) {
		const uint16_t *pkeys = policy_pkeys(policy, end, &count);

		for (uint32_t i = 0;
		     policy->topology->ends[end].kind != LR_DEST_ABSENT && i < count; i++) {
			struct partition *partition =
				&policy->partitions[policy_partition(policy, pkeys[i]) -
						    policy->partitions];

			if (pkeys[i] & PKEY_FULL)
				partition->full_count++;
			else
				partition->limited_count += needs_switch_slot(pkeys, i);
		}
	}
}

struct policy *policy_fit(struct policy *policy, const struct held_pkeys *tables)
{
	uint32_t ends = policy->topology->end_count, end = 0;

	while (end < ends && !overflows(policy, end, &tables[end]))
		end++;
	if (end == ends)
		return policy_ref(policy);

	struct policy *fitted = policy_copy(policy);

	for (; end < ends; end++)
		fitted->first_pkey[end + 1] = fitted->first_pkey[end] +
					      keep_fitting(policy, end, &tables[end],
							   fitted->pkeys + fitted->first_pkey[end]);
	count_members(fitted);
	return fitted;
}
