#include "grow.h"

#include <string.h>

struct growth_switch {
	uint32_t seen;	 /* when it first had a placed neighbour, counted from 1 */
	uint32_t joined; /* cables to placed switches */
	uint32_t opens;	 /* cables to unplaced switches of a higher tier */
	bool placed;
};

/* A key is a priority above the number of its switch. Unicast LIDs bound the switch count. */
enum { FIELD_BITS = 16, FIELD_MAX = (1 << FIELD_BITS) - 1 };

void growth_init(struct growth *growth, const struct fabric *fabric)
{
	uint32_t count = fabric->input->switch_count;

	growth->fabric = fabric;
	growth->keys = fabric_array(fabric, 2 * count, sizeof(*growth->keys));
	growth->switches = fabric_array(fabric, count, sizeof(*growth->switches));
	growth->installed_rank = fabric_array(fabric, count, sizeof(*growth->installed_rank));
	for (uint32_t rank = 0; fabric->input->installed_order && rank < count; rank++)
		growth->installed_rank[fabric->input->installed_order[rank]] = rank;
}

static uint64_t key_of(const struct growth *growth, uint32_t sw)
{
	const struct growth_switch *state = &growth->switches[sw];
	uint64_t age = growth->rule == GROW_DENSE_NEWEST ? state->seen : FIELD_MAX - state->seen;
	uint64_t merit = 0;

	if (state->placed)
		return 0;
	/* A switch placed before its turn is a bridge to higher tiers: few should be needed. */
	if (growth->rule == GROW_TIERS)
		merit = (uint64_t)growth->fabric->tier[sw] << FIELD_BITS | state->opens;
	else if (growth->rule == GROW_AS_INSTALLED)
		merit = FIELD_MAX - growth->installed_rank[sw];
	else if (growth->rule != GROW_BREADTH)
		merit = state->joined;
	return (merit << FIELD_BITS | age) << FIELD_BITS | sw;
}

static void update_key(struct growth *growth, uint32_t sw)
{
	uint64_t *keys = growth->keys;
	uint32_t node = growth->fabric->input->switch_count + sw;

	for (uint64_t key = key_of(growth, sw); node && keys[node] != key; node /= 2) {
		keys[node] = key;
		if (keys[node ^ 1] > key)
			key = keys[node ^ 1];
	}
}

void growth_run(struct growth *growth, enum growth_rule rule, uint32_t root, uint32_t *order)
{
	const struct lr_input *input = growth->fabric->input;
	const uint32_t *tier = growth->fabric->tier;
	struct growth_switch *switches = growth->switches;
	uint32_t clock = 0;

	growth->rule = rule;
	memset(switches, 0, input->switch_count * sizeof(*switches));
	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		for (uint32_t link = input->first_link[sw]; link < input->first_link[sw + 1];
		     link++)
			switches[sw].opens += tier[input->link_peer[link]] > tier[sw];
	for (uint32_t rank = 0; rank < input->switch_count; rank++) {
		uint32_t sw = rank ? growth->keys[1] & FIELD_MAX : root;

		order[rank] = sw;
		switches[sw].placed = true;
		update_key(growth, sw);
		for (uint32_t link = input->first_link[sw]; link < input->first_link[sw + 1];
		     link++) {
			uint32_t peer = input->link_peer[link];

			if (switches[peer].placed)
				continue;
			if (!switches[peer].joined++)
				switches[peer].seen = ++clock;
			switches[peer].opens -= tier[sw] > tier[peer];
			update_key(growth, peer);
		}
	}
}
