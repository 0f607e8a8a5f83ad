/* The checks that need only the cabling. */
#include "libroute/formats/generate.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/names.h"
#include "tests/unit/findings.h"

#define TWO_LEVELS "fat-tree radix=8"
#define THREE_LEVELS "fat-tree levels=3 radix=8"

/* A generated fabric that is being tampered with. */
struct bench {
	struct lr_topology *intact;
	struct lr_builder *builder;
};

static struct lr_topology *generate(const char *shape, uint64_t seed)
{
	struct lr_topology *topology;
	struct lr_error error;

	if (lr_generate(shape, seed, &topology, &error))
		fail_msg("%s", error.text);
	return topology;
}

static struct bench bench_new(const char *shape)
{
	struct lr_topology *topology = generate(shape, 1);

	return (struct bench){ topology, lr_builder_from(topology) };
}

static uint32_t node_of(const struct bench *bench, const char *name)
{
	struct lr_target target;
	struct lr_error error;

	if (lr_name_target(bench->intact, name, &target, &error))
		fail_msg("%s", error.text);
	return target.node;
}

static const struct lr_port *port_of(const struct bench *bench, const char *name, uint8_t number)
{
	return lr_node_port(bench->intact, node_of(bench, name), number);
}

static const struct lr_port *far_end(const struct bench *bench, const struct lr_port *port)
{
	return &bench->intact->ports[port->peer];
}

static struct lr_port *editable(const struct bench *bench, const struct lr_port *port)
{
	return lr_builder_port(bench->builder, port->node, port->number);
}

static void set_rate(const struct bench *bench, const struct lr_port *port, uint8_t lanes,
		     uint8_t speed)
{
	editable(bench, port)->lanes = editable(bench, far_end(bench, port))->lanes = lanes;
	editable(bench, port)->speed = editable(bench, far_end(bench, port))->speed = speed;
}

static void claim_everywhere(const struct bench *bench, uint8_t lanes, uint8_t speed)
{
	for (uint32_t i = 0; i < bench->intact->port_count; i++) {
		editable(bench, &bench->intact->ports[i])->best_lanes = lanes;
		editable(bench, &bench->intact->ports[i])->best_speed = speed;
	}
}

static void unplug(const struct bench *bench, const struct lr_port *port)
{
	lr_builder_disconnect(bench->builder, port->node, port->number);
}

static void join(const struct bench *bench, const struct lr_port *one, const struct lr_port *other)
{
	unplug(bench, one);
	unplug(bench, other);
	lr_builder_connect(bench->builder, one->node, one->number, other->node, other->number);
}

static void swap_cables(const struct bench *bench, const struct lr_port *one,
			const struct lr_port *other)
{
	join(bench, one, far_end(bench, other));
	join(bench, other, far_end(bench, one));
}

/* Takes the topology. */
static json_t *examine(struct lr_topology *topology, const struct lr_topology *plan)
{
	struct view view = { .snapshot = snapshot_new(&(struct snapshot){ .topology = topology }),
			     .topology = lr_topology_ref(topology) };
	json_t *diagnosis = diagnose(view);

	if (plan)
		json_add_expected(diagnosis, plan, topology);
	lr_topology_unref(topology);
	return diagnosis;
}

static json_t *finish(struct bench *bench, bool against_intact)
{
	struct lr_topology *topology;
	struct lr_error error;

	assert_int_equal(lr_builder_finish(bench->builder, &topology, &error), 0);

	json_t *diagnosis = examine(topology, against_intact ? bench->intact : NULL);

	lr_topology_unref(bench->intact);
	return diagnosis;
}

static void sound_fabrics_have_no_finding(void **state)
{
	static const char *const shapes[] = {
		TWO_LEVELS " aggregation=1",
		"fat-tree radix=4 pods=2",
		"fat-tree radix=12 pods=4 hosts=8 parallel=2",
		"fat-tree levels=3 radix=4",
		THREE_LEVELS " pods=2",
		THREE_LEVELS " hosts=6",
		"fat-tree levels=4 radix=4",
		"ring switches=4",
		"torus sides=4x4 failed=3",
		"hyperx",
		"dragonfly",
		"random switches=30",
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(shapes); i++)
		for (uint64_t seed = 1; seed <= 3; seed++)
			assert_findings(examine(generate(shapes[i], seed), NULL), "", "");
}

static void hosts_may_be_away(void **state)
{
	static const char *const shapes[] = { TWO_LEVELS, THREE_LEVELS, "torus sides=4x4",
					      "random switches=12 degree=3", "dragonfly" };
	unsigned short seed[3] = { 1, 2, 3 };

	(void)state;
	for (size_t round = 0; round < 20 * LR_COUNT(shapes); round++) {
		struct bench bench = bench_new(shapes[round % LR_COUNT(shapes)]);
		const struct lr_topology *topology = bench.intact;
		uint32_t emptied = nrand48(seed) % topology->switch_count;

		for (struct lr_end *end = topology->ends;
		     end < topology->ends + topology->end_count; end++)
			if (end->kind == LR_DEST_HOST &&
			    (end->sw == emptied || nrand48(seed) % 4 == 0))
				lr_builder_remove_node(bench.builder,
						       topology->ports[end->port].node);
		assert_findings(finish(&bench, false), "", "");
	}
}

static void every_lost_trunk_of_a_tree_is_found(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		assert_findings(examine(generate(TWO_LEVELS " failed=3", seed), NULL),
				"missing_cable:warning:3", "is down");
		assert_findings(
			examine(generate("fat-tree levels=3 radix=12 failed=9", seed), NULL),
			"missing_cable:warning:9", "");
	}
}

static void a_leaf_with_one_uplink_left_is_found(void **state)
{
	struct bench bench = bench_new(THREE_LEVELS);

	(void)state;
	for (uint8_t number = 6; number <= 8; number++)
		unplug(&bench, port_of(&bench, "leaf5", number));
	assert_findings(finish(&bench, false), "missing_cable:warning:3", "leaf5");
}

static void miswired_cables_are_found(void **state)
{
	struct bench bench = bench_new(TWO_LEVELS);

	(void)state;
	swap_cables(&bench, port_of(&bench, "leaf0", 5), port_of(&bench, "leaf1", 6));
	assert_findings(finish(&bench, false), "missing_cable:warning:2 miswired_cable:warning:2",
			"leaf1");

	bench = bench_new(THREE_LEVELS);
	swap_cables(&bench, port_of(&bench, "leaf0", 5), port_of(&bench, "leaf9", 5));
	assert_findings(finish(&bench, false), "missing_cable:warning:2 miswired_cable:warning:2",
			"leaf9");

	bench = bench_new(TWO_LEVELS);
	join(&bench, port_of(&bench, "leaf0", 5), port_of(&bench, "leaf1", 6));
	assert_findings(finish(&bench, false), "missing_cable:warning:2 miswired_cable:warning:1",
			"joins two leaves");

	bench = bench_new(THREE_LEVELS);
	join(&bench, port_of(&bench, "leaf0", 5), port_of(&bench, "core3", 4));
	assert_findings(finish(&bench, false), "missing_cable:warning:2 miswired_cable:warning:1",
			"skips a level");
}

static void uplinks_may_divide_unevenly(void **state)
{
	(void)state;
	for (uint8_t lost = 0; lost <= 1; lost++) {
		struct bench bench = bench_new("fat-tree radix=12 pods=6 hosts=6 parallel=2");

		for (uint8_t leaf = 0; leaf < 6; leaf++) {
			char name[16];

			snprintf(name, sizeof(name), "leaf%u", leaf);
			unplug(&bench, port_of(&bench, name, 7 + leaf));
		}
		if (lost)
			unplug(&bench, port_of(&bench, "leaf0", 12));
		assert_findings(finish(&bench, false), lost ? "missing_cable:warning:1" : "",
				lost ? "has 4 uplinks, where its peers have 5" : "");
	}
}

static void looped_cables_and_islands_are_found(void **state)
{
	struct bench bench = bench_new("ring switches=5 hosts=2");

	(void)state;
	join(&bench, port_of(&bench, "sw2", 3), port_of(&bench, "sw2", 4));
	assert_findings(finish(&bench, false), "unreachable:error:1 looped_cable:warning:1", "sw2");
}

static void links_are_held_against_their_peers(void **state)
{
	(void)state;
	/* Without claims, as in a file; and with claims that nothing reaches, as on ibsim. */
	for (uint8_t claimed = 0; claimed <= 1; claimed++) {
		struct bench bench = bench_new(TWO_LEVELS);

		claim_everywhere(&bench, claimed * 12, claimed * LR_NDR);
		set_rate(&bench, port_of(&bench, "leaf0", 5), 1, LR_EDR);
		set_rate(&bench, port_of(&bench, "leaf1", 5), 2, LR_EDR);
		set_rate(&bench, port_of(&bench, "leaf2", 5), 4, LR_FDR);
		set_rate(&bench, port_of(&bench, "leaf3", 1), 4, LR_SDR);
		assert_findings(finish(&bench, false), "link_speed:error:2 link_width:error:2",
				"runs at 4xFDR; such links run at EDR");
	}
}

static void links_are_held_against_their_ends(void **state)
{
	struct bench bench = bench_new(TWO_LEVELS);

	(void)state;
	claim_everywhere(&bench, 4, LR_HDR);
	assert_findings(finish(&bench, false), "link_speed:warning:64", "both ends support HDR");

	bench = bench_new(TWO_LEVELS);
	claim_everywhere(&bench, 4, LR_EDR);
	for (uint8_t number = 1; number <= 8; number++)
		set_rate(&bench, port_of(&bench, "leaf0", number), 4, LR_QDR);
	assert_findings(finish(&bench, false), "link_speed:error:8", "both ends support EDR");
}

static void older_devices_are_no_fault(void **state)
{
	struct bench bench = bench_new(TWO_LEVELS);

	(void)state;
	for (uint8_t number = 1; number <= 8; number++)
		set_rate(&bench, port_of(&bench, "leaf0", number), 4, LR_QDR);
	for (uint8_t number = 1; number <= 3; number++)
		set_rate(&bench, port_of(&bench, "leaf1", number), 2, LR_EDR);
	set_rate(&bench, port_of(&bench, "node00020", 1), 4, LR_FDR);
	lr_builder_node(bench.builder, node_of(&bench, "node00020"))->device_id = 0x1003;
	assert_findings(finish(&bench, false), "", "");

	bench = bench_new(TWO_LEVELS);
	claim_everywhere(&bench, 4, LR_EDR);
	set_rate(&bench, port_of(&bench, "node00020", 1), 4, LR_FDR);
	editable(&bench, port_of(&bench, "node00020", 1))->best_speed = LR_FDR;
	assert_findings(finish(&bench, false), "", "");
}

static void duplicates_are_found(void **state)
{
	struct bench bench = bench_new(TWO_LEVELS);
	struct lr_port *wide = editable(&bench, port_of(&bench, "node00001", 1));

	(void)state;
	wide->lid = 8;
	wide->lmc = 2;
	editable(&bench, port_of(&bench, "leaf3", 0))->lid = 11;
	editable(&bench, port_of(&bench, "leaf4", 0))->lid = 12;
	strcpy(lr_builder_node(bench.builder, node_of(&bench, "spine1"))->name, "spine2");
	assert_findings(finish(&bench, false),
			"duplicate_lid:error:1 duplicate_description:warning:1", "LID 11 is on");
}

static void cabling_is_held_against_a_plan(void **state)
{
	struct bench bench = bench_new(TWO_LEVELS);

	(void)state;
	swap_cables(&bench, port_of(&bench, "node00000", 1), port_of(&bench, "node00009", 1));
	assert_findings(finish(&bench, true), "plan_miswired:error:1", "instead of");

	bench = bench_new(TWO_LEVELS);
	unplug(&bench, port_of(&bench, "leaf2", 7));
	assert_findings(finish(&bench, true), "plan_missing:error:1", "leaf2");

	struct lr_topology *plan = generate(TWO_LEVELS " failed=1 speed=HDR", 1);

	assert_findings(examine(generate(TWO_LEVELS, 1), plan),
			"plan_slower:error:63 plan_extra:warning:1", "4xEDR instead of 4xHDR");
	assert_findings(examine(lr_topology_copy(plan), plan), "", "");
	lr_topology_unref(plan);
}

static void a_plan_may_have_other_guids(void **state)
{
	struct bench bench = bench_new(TWO_LEVELS);

	(void)state;
	for (uint32_t i = 0; i < bench.intact->node_count; i++)
		lr_builder_node(bench.builder, i)->guid += 1 << 20;
	for (uint32_t i = 0; i < bench.intact->port_count; i++)
		if (bench.intact->ports[i].guid)
			editable(&bench, &bench.intact->ports[i])->guid += 1 << 20;
	unplug(&bench, port_of(&bench, "leaf2", 7));
	assert_findings(finish(&bench, true), "plan_missing:error:1", "leaf2");
}

static void a_very_sick_fabric_gives_a_bounded_answer(void **state)
{
	struct bench bench = bench_new("fat-tree radix=32");

	(void)state;
	for (uint32_t i = 0; i < bench.intact->port_count; i++)
		editable(&bench, &bench.intact->ports[i])->state = LR_STATE_INIT;

	json_t *diagnosis = finish(&bench, false);
	json_t *finding = json_array_get(json_object_get(diagnosis, "findings"), 0);

	assert_int_equal(json_array_size(json_object_get(finding, "cases")), 500);
	assert_findings(diagnosis, "port_not_active:error:1024", "is in Init");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_fabrics_have_no_finding),
		cmocka_unit_test(hosts_may_be_away),
		cmocka_unit_test(every_lost_trunk_of_a_tree_is_found),
		cmocka_unit_test(a_leaf_with_one_uplink_left_is_found),
		cmocka_unit_test(miswired_cables_are_found),
		cmocka_unit_test(uplinks_may_divide_unevenly),
		cmocka_unit_test(looped_cables_and_islands_are_found),
		cmocka_unit_test(links_are_held_against_their_peers),
		cmocka_unit_test(links_are_held_against_their_ends),
		cmocka_unit_test(older_devices_are_no_fault),
		cmocka_unit_test(duplicates_are_found),
		cmocka_unit_test(cabling_is_held_against_a_plan),
		cmocka_unit_test(a_plan_may_have_other_guids),
		cmocka_unit_test(a_very_sick_fabric_gives_a_bounded_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
