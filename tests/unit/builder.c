/* Freezing nodes and cables into a topology. */
#include "tests/unit/routed.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { PORTS = 6, HOST = 0x100 };

/* An adapter's port GUIDs follow its node GUID. */
static uint32_t add(struct lr_builder *builder, uint8_t type, uint64_t guid, const char *name)
{
	struct lr_node node = { .guid = guid, .type = type, .port_count = PORTS };

	snprintf(node.name, sizeof(node.name), "%s", name);

	uint32_t index = lr_builder_add_node(builder, &node);

	for (uint32_t number = 1; type != LR_NODE_SWITCH && number <= PORTS; number++)
		lr_builder_port(builder, index, number)->guid = guid + number;
	return index;
}

/* Switches 0 to 2 in a ring, each from its port 1 to port 2 of the next. */
static struct lr_builder *triangle(void)
{
	struct lr_builder *builder = lr_builder_new();

	for (uint32_t sw = 0; sw < 3; sw++)
		add(builder, LR_NODE_SWITCH, sw + 1, "switch");
	for (uint32_t sw = 0; sw < 3; sw++)
		lr_builder_connect(builder, sw, 1, (sw + 1) % 3, 2);
	return builder;
}

static void the_order_of_records_does_not_matter(void **state)
{
	(void)state;
	struct lr_topology *first = routed_fabric("random aggregation=1", 1, 0);
	struct lr_builder *builder = lr_builder_new();
	uint32_t last = first->node_count - 1;

	for (uint32_t node = first->node_count; node--;)
		lr_builder_add_node(builder, &first->nodes[node]);
	for (uint32_t p = 0; p < first->port_count; p++) {
		const struct lr_port *port = &first->ports[p];

		lr_builder_port(builder, last - port->node, port->number)->guid = port->guid;
		if (port->peer != LR_NONE)
			lr_builder_connect(builder, last - port->node, port->number,
					   last - first->ports[port->peer].node,
					   first->ports[port->peer].number);
	}

	struct lr_topology *second = routed_finish(builder);

	assert_int_equal(second->nodes[0].origin, last);
	assert_int_equal(second->cable_count, 16 * 2 + 16 * 3);
	assert_int_equal(second->host_count, 16 * 2);
	assert_int_equal(second->end_port_count, 16 * 3);
	assert_memory_equal(second->link_reverse, first->link_reverse,
			    first->link_count * sizeof(uint32_t));
	for (uint32_t e = 0; e < first->end_count; e++) {
		assert_int_equal(lr_find_end(second, first->ends[e].guid), e);
		assert_int_equal(second->ports[first->ends[e].port].end, e);
	}
	lr_topology_unref(second);
	lr_topology_unref(first);
}

static void a_cable_to_avoid_is_a_link_only_as_the_last_way(void **state)
{
	(void)state;
	struct lr_builder *builder = triangle();

	lr_builder_connect(builder, 1, 3, 1, 4);
	lr_builder_port(builder, 0, 1)->avoid = LR_PORT_FLAPPING;
	lr_builder_port(builder, 2, 1)->avoid = LR_PORT_DRAINED;

	struct lr_topology *topology = routed_finish(builder);

	assert_int_equal(topology->cable_count, 4);
	assert_int_equal(topology->link_count, 4);
	assert_int_equal(topology->first_link[1], 1);
	assert_int_equal(topology->link_peer[0], 2);
	lr_topology_unref(topology);
}

static void absent_ports_keep_their_place_where_it_still_exists(void **state)
{
	(void)state;
	struct lr_builder *builder = triangle();

	lr_builder_connect(builder, add(builder, LR_NODE_CA, HOST, "host"), 1, 0, 3);
	lr_builder_add_absent(builder, HOST + 1, 7, 0, 3, 3); /* it has moved */
	lr_builder_add_absent(builder, 0xa1, 8, 0, 1, 3);     /* another adapter has its port */
	lr_builder_add_absent(builder, 0xa2, 9, 0, 1, 1);     /* a trunk has */
	lr_builder_add_absent(builder, 0xa3, 10, 0, 99, 3);
	lr_builder_add_absent(builder, 0xa4, 11, 0, 2, 3); /* replaced by the next */
	lr_builder_add_absent(builder, 0xa5, 12, 0, 2, 3);

	struct lr_topology *built = routed_finish(builder);
	struct lr_topology *topology = routed_finish(lr_builder_from(built));

	assert_int_equal(topology->first_end[1], 2);
	assert_int_equal(topology->end_count, 5);
	assert_int_equal(topology->ends[1].guid, HOST + 1);
	assert_int_equal(topology->ends[3].lid, 12);
	assert_int_equal(topology->ends[3].switch_port, 3);
	assert_int_equal(lr_count_hosts(topology, 0), 1);
	assert_string_equal(lr_end_label(topology, 1).text, "\"host\" (0x0000000000000100) port 1");
	assert_mentions(lr_end_label(topology, 3).text, "absent");
	lr_topology_unref(topology);
	lr_topology_unref(built);
}

static void an_adapter_does_not_join_subnets(void **state)
{
	(void)state;
	struct lr_builder *builder = triangle();
	uint32_t host = add(builder, LR_NODE_CA, HOST, "host");
	uint32_t subnet[8];

	lr_builder_connect(builder, host, 1, 0, 3);
	lr_builder_connect(builder, host, 2, add(builder, LR_NODE_SWITCH, 9, "other"), 1);
	lr_builder_connect(builder, host, 3, add(builder, LR_NODE_ROUTER, 2 * HOST, "router"), 1);

	struct lr_topology *topology = routed_finish(builder);

	assert_int_equal(topology->end_count, LR_COUNT(subnet));
	assert_int_equal(lr_find_subnets(topology, subnet), 3);
	for (uint32_t number = 1; number <= 3; number++)
		assert_int_equal(subnet[lr_find_end(topology, HOST + number)], number - 1);
	assert_int_equal(topology->ends[7].sw, LR_NONE);
	lr_topology_unref(topology);
}

static void duplicate_guids_are_named(void **state)
{
	(void)state;
	for (uint32_t of_port = 0; of_port < 2; of_port++) {
		struct lr_builder *builder = triangle();
		struct lr_topology *topology;
		struct lr_error error;

		lr_builder_connect(builder, add(builder, LR_NODE_CA, HOST, "one"), 2, 0, 3);
		lr_builder_connect(builder, add(builder, LR_NODE_CA, HOST + of_port, "two"), 1, 0,
				   4);
		assert_int_equal(lr_builder_finish(builder, &topology, &error), -EEXIST);
		assert_mentions(error.text, "\"one\"");
		assert_mentions(error.text, "\"two\"");
		assert_mentions(error.text, of_port ? "port GUID" : "node GUID");
	}
}

static void too_many_switches_are_refused(void **state)
{
	(void)state;
	struct lr_builder *builder = lr_builder_new();
	struct lr_topology *topology;
	struct lr_error error;

	for (uint32_t sw = 0; sw <= LR_MAX_SWITCHES; sw++)
		add(builder, LR_NODE_SWITCH, sw + 1, "switch");
	assert_int_equal(lr_builder_finish(builder, &topology, &error), -E2BIG);
	assert_null(topology);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_order_of_records_does_not_matter),
		cmocka_unit_test(a_cable_to_avoid_is_a_link_only_as_the_last_way),
		cmocka_unit_test(absent_ports_keep_their_place_where_it_still_exists),
		cmocka_unit_test(an_adapter_does_not_join_subnets),
		cmocka_unit_test(duplicate_guids_are_named),
		cmocka_unit_test(too_many_switches_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
