/* Lays P_Keys into a port's table. Queue pairs hold indexes into it, so keys stay where they are.
 */
#include "config/policy.h"

#include <string.h>

struct layout {
	const uint16_t *present;
	uint16_t *wanted;
	uint32_t capacity;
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
static void place_new(struct layout *layout, const uint16_t *pkeys, uint32_t count)
{
	uint32_t next = 0;

	for (int reuse = 0; reuse < 2; reuse++) {
		for (uint32_t slot = 0; slot < layout->capacity; slot++) {
			while (next < count && !is_waiting(layout, pkeys[next]))
				next++;
			if (next == count)
				return;
			if (reuse || !(layout->present[slot] & PKEY_BASE))
				place(layout, slot, pkeys[next]);
		}
	}
}

uint32_t policy_lay_pkeys(const struct policy *policy, uint32_t end, const uint16_t *present,
			  uint16_t *wanted, uint32_t capacity)
{
	struct layout layout = { .present = present, .wanted = wanted, .capacity = capacity };
	uint32_t count, left_out = 0;
	const uint16_t *pkeys = policy_pkeys(policy, end, &count);
	uint16_t first = policy->index0[end];

	if (!capacity)
		return count;
	memset(wanted, 0, capacity * sizeof(*wanted));
	for (uint32_t i = 0; i < count; i++)
		layout.waiting[pkeys[i] / 8] |= 1U << pkeys[i] % 8;
	if (first) {
		if ((present[0] & PKEY_BASE) == first)
			place(&layout, 0, present[0]);
		place(&layout, 0, first | PKEY_FULL);
		place(&layout, 0, first);
	}
	for (uint32_t slot = 0; slot < capacity; slot++)
		place(&layout, slot, present[slot]);
	/* A change of membership keeps the slot. */
	for (uint32_t slot = 0; slot < capacity; slot++)
		place(&layout, slot, present[slot] ^ PKEY_FULL);
	/* The default partition: applications expect it at index 0. */
	place(&layout, 0, pkeys[0]);
	place_new(&layout, pkeys, count);
	/* Without it the port could not reach the SA, so in a full table another key gives way. */
	if (is_waiting(&layout, pkeys[0]) && capacity > 1) {
		wanted[capacity - 1] = 0;
		place(&layout, capacity - 1, pkeys[0]);
		left_out++;
	}
	for (uint32_t i = 0; i < count; i++)
		left_out += is_waiting(&layout, pkeys[i]);
	return left_out;
}
