/* The roster follows a topology by small changes, and keeps count of what is gone. */
#include "model/roll_call.h"

#include "libroute/formats/generate.h"
#include "libroute/topology/builder.h"
#include "tests/unit/routed.h"

#include <stdlib.h>

static struct lr_topology *finish(struct lr_builder *builder, struct lr_topology *old)
{
	struct lr_topology *topology;
	struct lr_error error;

	assert_int_equal(lr_builder_finish(builder, &topology, &error), 0);
	lr_topology_unref(old);
	return topology;
}

/* Returns the number of records that were changed. */
static uint32_t call_roll(struct roster *roster, const struct lr_topology *topology, int64_t now_ms,
			  uint32_t most)
{
	struct roster_change change = roll_call(roster, topology, now_ms, most);
	struct roster next = roster_apply(roster, &change);
	uint32_t count = change.saved.node_count + change.saved.cable_count +
			 change.removed.node_count + change.removed.cable_count;

	roster_change_clear(&change);
	roster_clear(roster);
	*roster = next;
	return count;
}

static struct lr_topology *generate(void)
{
	struct lr_topology *topology;
	struct lr_error error;

	assert_int_equal(lr_generate("fat-tree radix=6", 1, &topology, &error), 0);
	return topology;
}

static void changes_are_small_and_the_longest_gone_make_room(void **state)
{
	struct lr_topology *topology = generate();
	struct roster roster = { 0 };
	uint64_t first = topology->nodes[topology->switch_count].guid;

	(void)state;
	assert_int_equal(call_roll(&roster, topology, 1, 3), 27 + 36);
	for (int64_t now_ms = 2; now_ms < 10; now_ms++) {
		struct lr_builder *builder = lr_builder_from(topology);

		lr_builder_remove_node(builder, topology->switch_count);
		topology = finish(builder, topology);
		assert_int_equal(call_roll(&roster, topology, now_ms, 3), now_ms < 5 ? 2 : 4);
		assert_int_equal(call_roll(&roster, topology, now_ms + 1, 3), 0);
		assert_int_equal(roster_find(&roster, first) != NULL, now_ms < 5);
	}
	assert_int_equal(roster.cable_count, topology->cable_count + 3);
	assert_int_equal(roster.node_count, topology->node_count + 3);
	roster_clear(&roster);
	lr_topology_unref(topology);
}

/* However trunks are pulled and plugged in again, as many are missing as lie on the floor. */
static void recabling_keeps_count(void **state)
{
	struct lr_topology *topology = generate();
	struct roster roster = { 0 };
	uint32_t cables = topology->cable_count, empty[36], empty_count = 0;
	unsigned seed = 1;

	(void)state;
	call_roll(&roster, topology, 1, ROSTER_MOST_MISSING);
	for (int64_t round = 2; round < 500; round++) {
		struct lr_builder *builder = lr_builder_from(topology);
		const struct lr_port *ports = topology->ports;
		bool *pulled = lr_alloc(topology->port_count, sizeof(*pulled));

		for (int tries = rand_r(&seed) % 8; tries--;) {
			uint32_t port = rand_r(&seed) % lr_switch_port_count(topology);

			if (topology->peer_switch[port] == LR_NONE || pulled[port])
				continue;
			pulled[port] = pulled[ports[port].peer] = true;
			empty[empty_count++] = port;
			empty[empty_count++] = ports[port].peer;
			lr_builder_disconnect(builder, ports[port].node, ports[port].number);
		}
		while (empty_count && rand_r(&seed) % 4) {
			const struct lr_port *ends[2];

			for (int i = 0; i < 2; i++) {
				uint32_t pick = rand_r(&seed) % empty_count;

				ends[i] = &ports[empty[pick]];
				empty[pick] = empty[--empty_count];
			}
			lr_builder_connect(builder, ends[0]->node, ends[0]->number, ends[1]->node,
					   ends[1]->number);
		}
		free(pulled);
		topology = finish(builder, topology);
		call_roll(&roster, topology, round, ROSTER_MOST_MISSING);
		assert_int_equal(roster.cable_count, cables);
		assert_int_equal(call_roll(&roster, topology, round, ROSTER_MOST_MISSING), 0);
	}
	roster_clear(&roster);
	lr_topology_unref(topology);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(changes_are_small_and_the_longest_gone_make_room),
		cmocka_unit_test(recabling_keeps_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
