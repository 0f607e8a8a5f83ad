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

/* A switch lets a limited key through if it holds the full one, which comes just before it. */
static bool needs_switch_slot(const uint16_t *pkeys, uint32_t index)
{
	return !index || pkeys[index - 1] != (pkeys[index] | PKEY_FULL);
}

static void fill(struct layout *layout, uint16_t first, const uint16_t *pkeys, uint32_t count)
{
	const uint16_t *present = layout->present;
	const uint16_t displaced[] = { present[0], present[0] ^ PKEY_FULL };

	if ((present[0] & PKEY_BASE) == first)
		place(layout, 0, present[0]);
	place(layout, 0, first | PKEY_FULL);
	place(layout, 0, first);
	for (uint32_t slot = 0; slot < layout->capacity; slot++)
		place(layout, slot, present[slot]);
	/* A change of membership keeps the slot. */
	for (uint32_t slot = 0; slot < layout->capacity; slot++)
		place(layout, slot, present[slot] ^ PKEY_FULL);
	/* Where room is short, a key that is in use comes before a new one. */
	place_new(layout, displaced, LR_COUNT(displaced));
	place_new(layout, pkeys, count);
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
		fill(&layout, policy->index0[end] ? policy->index0[end] : PKEY_DEFAULT, pkeys,
		     count);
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
