/* A fabric ages under its manager, and its routes must end as good as fresh ones. */
#include "daemon/wiring.h"
#include "libroute/tables/score.h"
#include "libroute/topology/builder.h"
#include "tests/fabric/scene.h"

#include <stdlib.h>
#include <string.h>

enum { GRACE_S = 20 };

static const char two_levels[] = "fat-tree radix=12", three_levels[] = "fat-tree levels=3 radix=6";

struct room {
	struct scene scene;
	struct fake_waits *waits;
	uint16_t *lids;		/* [port]: the first that it had */
	uint32_t step_writes;	/* LFT blocks, by all steps */
	uint32_t largest_step;	/* likewise, by one */
	uint32_t writes_in_row; /* by the step at hand */
	uint64_t step_sweep;
	bool broken; /* a fault is not repaired yet */
};

static const struct manager_status *status_of(const struct room *room)
{
	return manager_status(room->scene.sm->manager);
}

/* Each write of a step leaves every LID reachable, and adds no loop. */
static void after_write(void *context, const struct fake_write *write)
{
	struct room *room = context;
	uint16_t *lid =
		&room->lids[fake_end_port(write->node->ports + 1) - room->scene.fabric->ports];
	uint16_t now = fake_end_port(write->node->ports + 1)->lid;

	*lid = *lid ? *lid : now;
	assert_true(!now || now == *lid);
	if (!(room->scene.sm->manager->sweep.kind & SWEEP_CONVERGE))
		return;
	if (room->step_sweep != status_of(room)->sweeps)
		room->writes_in_row = 0;
	room->step_sweep = status_of(room)->sweeps;
	room->step_writes += write->attribute == UMAD_SM_ATTR_LINEAR_FT;
	room->writes_in_row += write->attribute == UMAD_SM_ATTR_LINEAR_FT;
	room->largest_step = LR_MAX(room->largest_step, room->writes_in_row);
	if (!room->broken)
		assert_string_equal(fake_check_delivery(room->scene.home).text, "");
	assert_string_equal(fake_waits_update(room->waits).text, "");
}

static struct room *room_new(const char *shape)
{
	struct room *room = lr_alloc(1, sizeof(*room));

	room->scene = scene_new(shape);
	room->scene.fabric->training_us = 1000;
	room->scene.fabric->after_set = after_write;
	room->scene.fabric->after_set_context = room;
	room->waits = fake_waits_new(room->scene.fabric);
	room->lids = lr_alloc(room->scene.fabric->port_count, sizeof(*room->lids));
	return room;
}

static void room_end(struct room *room)
{
	fake_waits_free(room->waits);
	room->scene.fabric->after_set = NULL;
	scene_end(&room->scene);
	free(room->lids);
	free(room);
}

/* Long enough for the repair, and too short for a rebalancing. */
static void settle(struct room *room)
{
	scene_run(&room->scene, 2);
	scene_assert_works(&room->scene);
}

static struct lr_score score_of(const struct lr_routes *routes)
{
	struct lr_score score;

	lr_score(routes, 1, &score);
	free(score.loads);
	score.loads = NULL;
	return score;
}

/* By the tables that the switches really hold. */
static struct lr_score live_score(const struct room *room)
{
	const struct lr_routes *known = manager_snapshot(room->scene.sm->manager)->routes;
	struct lr_routes *live = lr_routes_new(known->topology, 0);

	for (uint32_t sw = 0; sw < room->scene.fabric->switch_count; sw++) {
		struct fake_node *node = &room->scene.fabric->nodes[sw];
		uint32_t index = lr_find_switch(known->topology, node->facts.guid);

		for (uint32_t lid = 1; index != LR_NONE && lid < live->lid_count; lid++)
			lr_lft(live, index)[lid] = *fake_lft(node, lid);
	}

	struct lr_score score = score_of(live);

	lr_routes_unref(live);
	return score;
}

/* With no memory of hosts that are away, nor of links on hold. */
static struct lr_score fresh_score(const struct room *room)
{
	const struct snapshot *snapshot = manager_snapshot(room->scene.sm->manager);
	const struct lr_topology *known = snapshot->topology;
	struct lr_policy policy = { .engines = snapshot->config->routing_engine };
	struct lr_builder *builder = lr_builder_new();
	struct lr_topology *topology;
	struct lr_plan *plan;
	struct lr_error error;

	for (uint32_t node = 0; node < known->node_count; node++)
		lr_builder_add_node(builder, &known->nodes[node]);
	for (uint32_t p = 0; p < known->port_count; p++) {
		const struct lr_port *port = &known->ports[p];

		lr_builder_port(builder, port->node, port->number)->guid = port->guid;
		if (port->peer < p)
			lr_builder_connect(builder, port->node, port->number,
					   known->ports[port->peer].node,
					   known->ports[port->peer].number);
	}
	assert_int_equal(lr_builder_finish(builder, &topology, &error), 0);
	assert_int_equal(lr_plan_make(topology, &policy, NULL, NULL, &plan, &error), 0);

	struct lr_score score = score_of(plan->routes);

	lr_plan_unref(plan);
	lr_topology_unref(topology);
	return score;
}

static double load_ratio(const struct room *room)
{
	return (double)live_score(room).max_load / (double)fresh_score(room).max_load;
}

static void assert_no_writes_for(struct room *room, uint32_t seconds)
{
	scene_recount(&room->scene);
	scene_run(&room->scene, seconds);
	assert_int_equal(room->scene.fabric->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
}

static void assert_heals(struct room *room)
{
	settle(room);
	scene_run(&room->scene, GRACE_S);
	scene_assert_works(&room->scene);
	assert_in_range((uint64_t)(100 * load_ratio(room)), 1, 110);
	assert_true(live_score(room).ebb >= 0.97 * fresh_score(room).ebb);
	assert_int_equal(status_of(room)->balance.state, BALANCE_STEADY);
	assert_no_writes_for(room, 60);
}

struct nodes {
	uint32_t count;
	struct fake_node *at[256];
};

/* One in `share`, in a random order; never the manager's host or its switch. */
static struct nodes pick(struct room *room, const char *prefix, uint32_t share)
{
	struct fake_fabric *fabric = room->scene.fabric;
	struct nodes nodes = { 0 };

	for (struct fake_node *node = fabric->nodes; node < fabric->nodes + fabric->node_count;
	     node++) {
		if (strncmp(node->facts.name, prefix, strlen(prefix)) != 0 ||
		    node == room->scene.home->node || node == room->scene.home->peer->node)
			continue;

		uint32_t place = fake_random(fabric, nodes.count + 1);

		nodes.at[nodes.count++] = nodes.at[place];
		nodes.at[place] = node;
	}
	nodes.count = (nodes.count + share - 1) / share;
	return nodes;
}

static void power_off(const struct nodes *nodes)
{
	for (uint32_t i = 0; i < nodes->count; i++)
		fake_power_off(nodes->at[i]);
}

static void power_on(struct room *room, const struct nodes *nodes, uint32_t batch)
{
	for (uint32_t i = 0; i < nodes->count; i++) {
		fake_power_on(nodes->at[i]);
		if ((i + 1) % batch == 0 || i + 1 == nodes->count)
			settle(room);
	}
}

static struct room *boot_gradually(const char *shape, const char *const *pairs)
{
	struct room *room = room_new(shape);
	struct nodes hosts = pick(room, "node", 1);

	power_off(&hosts);
	scene_boot(&room->scene, pairs);
	power_on(room, &hosts, 5);
	assert_true(load_ratio(room) > 1.1);
	return room;
}

static void hosts_boot_in_batches(void **state)
{
	static const struct {
		const char *shape, *engine, *lmc;
	} cases[] = { { two_levels, "auto", "0" },
		      { three_levels, "auto", "2" },
		      { "torus sides=4x4 hosts=3", "updn", "0" } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct room *room =
			boot_gradually(cases[i].shape, SETTINGS("routing_engine", cases[i].engine,
								"lmc", cases[i].lmc));

		assert_heals(room);
		assert_int_equal(scene_log_count(&room->scene, "the routes are rebalanced"), 1);
		room_end(room);
	}
}

static void the_manager_is_first_back_from_a_blackout(void **state)
{
	static const char *const shapes[] = { two_levels, three_levels };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(shapes); i++) {
		struct room *room = room_new(shapes[i]);
		struct nodes all = pick(room, "", 1), switches = { 0 },
			     hosts = pick(room, "node", 1);
		char *folder = test_folder_new();

		for (uint32_t n = 0; n < all.count; n++)
			if (fake_is_switch(all.at[n]))
				switches.at[switches.count++] = all.at[n];
		scene_boot(&room->scene, SETTINGS("state_dir", folder));
		test_manager_kill(room->scene.sm);
		power_off(&all);
		scene_boot(&room->scene, SETTINGS("state_dir", folder));
		power_on(room, &switches, 4);
		/* The hosts that are away count, so the routes are ready for them. */
		scene_run(&room->scene, GRACE_S);
		scene_recount(&room->scene);
		power_on(room, &hosts, 16);
		assert_int_equal(room->scene.fabric->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
		assert_heals(room);
		room_end(room);
		test_folder_free(folder);
	}
}

/* Under auto, the first switch alone is a tree, and is routed on one VL. */
static void an_irregular_fabric_grows_from_one_switch(void **state)
{
	static const char *const engines[] = { "auto", "turns" };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(engines); i++) {
		struct room *room = room_new("random switches=32 degree=3 hosts=1");
		struct nodes switches = pick(room, "sw", 1);

		power_off(&switches);
		scene_boot(&room->scene, SETTINGS("routing_engine", engines[i]));
		assert_null(manager_snapshot(room->scene.sm->manager)->routes->vl_map);
		power_on(room, &switches, 4);
		assert_true(load_ratio(room) > 1.3);
		assert_heals(room);

		const struct lr_routes *routes = manager_snapshot(room->scene.sm->manager)->routes;

		assert_string_equal(routes->engine, "turns");
		assert_non_null(routes->vl_map);
		assert_int_equal(scene_log_count(&room->scene, "afresh"), 0);
		assert_int_equal(scene_log_count(&room->scene, "has stopped"), 0);
		room_end(room);
	}
}

static void routes_on_two_vls_are_refined_after_faults(void **state)
{
	struct room *room = room_new("torus sides=5x5 hosts=2");
	struct nodes switches = pick(room, "sw", 5);

	(void)state;
	scene_boot(&room->scene, NULL);
	for (uint32_t i = 0; i < switches.count; i++) {
		fake_unplug(&switches.at[i]->ports[switches.at[i]->facts.port_count]);
		settle(room);
	}
	assert_true(load_ratio(room) > 1.1);
	/* A small gain waits, since the cables may yet be mended. */
	scene_run(&room->scene, 15 * 60);
	assert_heals(room);
	room_end(room);
}

static void adapters_are_swapped_again_and_again(void **state)
{
	struct room *room = room_new(two_levels);
	uint64_t guid = 0x0002c9ff00000000;

	(void)state;
	scene_boot(&room->scene, NULL);
	for (int round = 0; round < 4; round++) {
		struct nodes hosts = pick(room, "node", 4);

		power_off(&hosts);
		settle(room);
		for (uint32_t i = 0; i < hosts.count; i++) {
			hosts.at[i]->facts.guid = guid += 8;
			hosts.at[i]->ports[1].guid = guid + 1;
			room->lids[hosts.at[i]->facts.first_port + 1] = 0;
		}
		power_on(room, &hosts, 6);
	}
	/* Each has taken over the routes of the one before it. */
	assert_true(load_ratio(room) == 1);
	assert_heals(room);
	assert_int_equal(room->step_writes, 0);
	room_end(room);
}

static void hosts_arrive_while_a_spine_is_down(void **state)
{
	struct room *room = room_new(two_levels);
	struct nodes late = pick(room, "node", 3), spine = pick(room, "spine", 6);

	(void)state;
	power_off(&late);
	scene_boot(&room->scene, NULL);
	power_off(&spine);
	settle(room);
	power_on(room, &late, 8);
	power_on(room, &spine, 1);
	assert_heals(room);
	room_end(room);
}

static void leaves_spines_and_hosts_are_added(void **state)
{
	struct room *room = room_new(three_levels);
	struct nodes added[] = { pick(room, "core", 4), pick(room, "spine", 9),
				 pick(room, "leaf", 6), pick(room, "node", 4) };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(added); i++)
		power_off(&added[i]);
	scene_boot(&room->scene, NULL);
	for (size_t i = 0; i < LR_COUNT(added); i++)
		power_on(room, &added[i], 100);
	assert_heals(room);
	room_end(room);
}

static void hosts_change_places(void **state)
{
	struct room *room = room_new(two_levels);
	struct nodes movers = pick(room, "node", 3);

	(void)state;
	scene_boot(&room->scene, NULL);
	for (uint32_t i = 0; i + 1 < movers.count; i += 2) {
		struct fake_port *one = &movers.at[i]->ports[1],
				 *other = &movers.at[i + 1]->ports[1];
		struct fake_port *place = one->peer;

		fake_connect(one, other->peer);
		settle(room);
		fake_connect(other, place);
	}
	assert_heals(room);
	room_end(room);
}

static void leave_one_uplink(struct room *room, void (*change)(struct fake_port *))
{
	struct fake_node *spine = fake_node(room->scene.fabric, "spine9");
	uint32_t uplinks = 0;

	for (uint32_t number = 1; number <= spine->facts.port_count; number++)
		if (!strncmp(spine->ports[number].peer->node->facts.name, "core", 4) && uplinks++)
			change(&spine->ports[number]);
}

static struct fake_port *uplink_of(struct room *room, const char *leaf)
{
	struct fake_node *node = fake_node(room->scene.fabric, leaf);

	return &node->ports[node->facts.port_count];
}

static void a_spine_keeps_one_uplink_and_gets_the_others_back(void **state)
{
	struct room *room = room_new("fat-tree levels=3 radix=8");
	struct fake_port *other = uplink_of(room, "leaf20");

	(void)state;
	scene_boot(&room->scene, NULL);

	uint64_t whole = scene_tables(&room->scene);

	leave_one_uplink(room, fake_unplug);
	settle(room);
	assert_true(load_ratio(room) > 1.3);
	assert_heals(room);

	/* A second fault that heals leads back to these tables, not to the lopsided ones. */
	uint64_t balanced = scene_tables(&room->scene);

	fake_unplug(other);
	settle(room);
	fake_plug(other);
	settle(room);
	assert_int_equal(scene_tables(&room->scene), balanced);
	leave_one_uplink(room, fake_plug);
	settle(room);
	assert_int_equal(scene_tables(&room->scene), whole);
	assert_no_writes_for(room, 60);
	room_end(room);
}

static void power_cycles_put_no_cable_on_hold(void **state)
{
	struct room *room = room_new(two_levels);

	(void)state;
	scene_boot(&room->scene, SETTINGS("flap_window", "600", "flap_hold", "600"));
	for (int round = 0; round < 3; round++) {
		struct nodes leaves = pick(room, "leaf", 1), spines = pick(room, "spine", 2);

		power_off(&spines);
		settle(room);
		power_off(&leaves);
		settle(room);
		power_on(room, &spines, 2);
		power_on(room, &leaves, 4);
	}
	assert_int_equal(scene_log_count(&room->scene, "keeps going down"), 0);
	assert_heals(room);
	room_end(room);
}

static void flap(struct room *room, struct fake_port *const *ports, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		fake_unplug(ports[i]);
	scene_run(&room->scene, 1);
	for (uint32_t i = 0; i < count; i++)
		fake_plug(ports[i]);
	scene_run(&room->scene, 1);
}

static uint32_t count_unused(struct fake_port *const *ports, uint32_t count)
{
	uint32_t unused = 0;

	for (uint32_t i = 0; i < count; i++)
		unused += !scene_routes_over(ports[i]);
	return unused;
}

static void only_so_many_cables_are_held(void **state)
{
	struct room *room = room_new(two_levels);
	struct nodes leaves = pick(room, "leaf", 1);
	struct fake_port *ports[5 * 11];

	(void)state;
	for (uint32_t i = 0; i < LR_COUNT(ports); i++)
		ports[i] = &leaves.at[i / 5]->ports[12 - i % 5];
	scene_boot(&room->scene, NULL);
	for (int round = 0; round < 3; round++)
		flap(room, ports, LR_COUNT(ports));
	settle(room);
	/* A tenth of the 72 trunks, and no more than half of any leaf's. */
	assert_int_equal(count_unused(ports, LR_COUNT(ports)), 7);
	for (uint32_t i = 0; i < LR_COUNT(ports); i += 5)
		assert_in_range(count_unused(ports + i, 5), 0, 3);
	room_end(room);
}

static void a_spine_that_keeps_rebooting_is_held_in_the_end(void **state)
{
	struct room *room = room_new("fat-tree radix=24 hosts=1");
	struct nodes spine = pick(room, "spine", 12);

	(void)state;
	scene_boot(&room->scene, NULL);
	for (int round = 0; round < 6; round++) {
		power_off(&spine);
		settle(room);
		power_on(room, &spine, 1);
	}

	struct fake_port *ports[24];

	for (uint32_t i = 0; i < LR_COUNT(ports); i++)
		ports[i] = &spine.at[0]->ports[i + 1];
	assert_int_equal(count_unused(ports, LR_COUNT(ports)), 23);
	room_end(room);
}

static void a_flapping_link_neither_churns_nor_holds_up_the_rebalancing(void **state)
{
	struct room *room = boot_gradually(two_levels, NULL);
	struct fake_port *trunk = uplink_of(room, "leaf7");
	struct fake_port *ports[] = { trunk, fake_port(room->scene.fabric, "node00040", 1) };

	(void)state;
	room->broken = true;
	for (int round = 0; round < 12; round++)
		flap(room, ports, 2);
	assert_int_equal(status_of(room)->balance.courses, 1);
	scene_recount(&room->scene);
	for (int round = 0; round < 30; round++)
		flap(room, ports, 2);
	assert_int_equal(room->scene.fabric->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
	room_end(room);
}

static void a_good_fabric_gets_no_write(void **state)
{
	struct room *room = room_new(two_levels);
	struct nodes hosts = pick(room, "node", 2);
	struct test_request request;

	(void)state;
	scene_boot(&room->scene, NULL);
	power_off(&hosts);
	assert_no_writes_for(room, 60);
	manager_rebalance(room->scene.sm->manager, test_reply(&request));
	assert_string_equal(test_manager_await(room->scene.sm, &request), "");
	assert_int_equal(room->step_writes, 0);
	assert_int_equal(status_of(room)->balance.now.max_load,
			 status_of(room)->balance.fresh.max_load);
	room_end(room);
}

static void a_cable_that_was_missing_at_the_start_is_put_to_use(void **state)
{
	struct room *room = room_new(two_levels);
	struct fake_port *cable = uplink_of(room, "leaf3");

	(void)state;
	fake_unplug(cable);
	/* This leaf stays the bottleneck, so the other cable takes nothing off the busiest link. */
	fake_unplug(uplink_of(room, "leaf8"));
	scene_boot(&room->scene, NULL);
	fake_plug(cable);
	assert_heals(room);
	assert_int_not_equal(scene_routes_over(cable), 0);
	room_end(room);
}

static bool has_stepped(void *room)
{
	return ((struct room *)room)->step_writes;
}

static bool is_repaired(void *room)
{
	return !fake_check_delivery(((struct room *)room)->scene.home).text[0];
}

static void a_fault_interrupts_the_steps(void **state)
{
	struct room *room = boot_gradually(two_levels, SETTINGS("lmc", "4"));
	struct loop *clock = room->scene.fabric->clock;
	uint32_t budget = LR_STEP_BLOCKS * room->scene.fabric->switch_count;
	struct test_request request;

	(void)state;
	manager_rebalance(room->scene.sm->manager, test_reply(&request));
	assert_true(fake_clock_run_until(clock, has_stepped, room, US_PER_S));
	assert_true(status_of(room)->balance.blocks_left > 2 * budget);
	room->broken = true;
	fake_unplug(uplink_of(room, "leaf7"));
	assert_true(fake_clock_run_until(clock, is_repaired, room, 50 * US_PER_MS));
	room->broken = false;
	assert_non_null(strstr(test_manager_await(room->scene.sm, &request), "has changed"));
	scene_run(&room->scene, 5);
	assert_in_range(room->step_writes, 1, budget);
	assert_heals(room);
	assert_in_range(room->largest_step, 1, budget);
	room_end(room);
}

static void a_repair_does_not_wait_for_the_comparison(void **state)
{
	struct room *room = boot_gradually(two_levels, NULL);
	struct loop *clock = room->scene.fabric->clock;

	(void)state;
	fake_clock_set_job_time(clock, WORKER_REBALANCE, 600 * US_PER_S);
	scene_run(&room->scene, GRACE_S);
	assert_non_null(room->scene.sm->manager->rebalancer.comparison);
	fake_unplug(uplink_of(room, "leaf7"));
	assert_true(fake_clock_run_until(clock, is_repaired, room, 50 * US_PER_MS));
	room_end(room);
}

static void without_a_delay_it_waits_for_the_operator(void **state)
{
	struct room *room = boot_gradually(two_levels, SETTINGS("rebalance_delay", "0"));
	const struct balance_status *balance = &status_of(room)->balance;
	struct test_request request;

	(void)state;
	assert_no_writes_for(room, 60);
	assert_int_equal(balance->now.max_load, live_score(room).max_load);
	assert_int_equal(balance->fresh.max_load, fresh_score(room).max_load);
	assert_int_equal(scene_log_count(&room->scene, "the routes stay"), 1);
	manager_rebalance(room->scene.sm->manager, test_reply(&request));
	assert_string_equal(test_manager_await(room->scene.sm, &request), "");
	assert_true(load_ratio(room) == 1);
	assert_int_equal(balance->now.max_load, balance->fresh.max_load);
	assert_int_equal(balance->blocks_written, room->step_writes);
	room_end(room);
}

static void a_restart_keeps_worn_tables_and_then_heals_them(void **state)
{
	struct room *room = boot_gradually(two_levels, NULL);
	uint64_t worn = scene_tables(&room->scene);

	(void)state;
	test_manager_stop(room->scene.sm);
	scene_boot(&room->scene, NULL);
	assert_int_equal(scene_tables(&room->scene), worn);
	assert_heals(room);
	room_end(room);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hosts_boot_in_batches),
		cmocka_unit_test(the_manager_is_first_back_from_a_blackout),
		cmocka_unit_test(an_irregular_fabric_grows_from_one_switch),
		cmocka_unit_test(routes_on_two_vls_are_refined_after_faults),
		cmocka_unit_test(adapters_are_swapped_again_and_again),
		cmocka_unit_test(hosts_arrive_while_a_spine_is_down),
		cmocka_unit_test(leaves_spines_and_hosts_are_added),
		cmocka_unit_test(hosts_change_places),
		cmocka_unit_test(a_spine_keeps_one_uplink_and_gets_the_others_back),
		cmocka_unit_test(power_cycles_put_no_cable_on_hold),
		cmocka_unit_test(only_so_many_cables_are_held),
		cmocka_unit_test(a_spine_that_keeps_rebooting_is_held_in_the_end),
		cmocka_unit_test(a_flapping_link_neither_churns_nor_holds_up_the_rebalancing),
		cmocka_unit_test(a_good_fabric_gets_no_write),
		cmocka_unit_test(a_cable_that_was_missing_at_the_start_is_put_to_use),
		cmocka_unit_test(a_fault_interrupts_the_steps),
		cmocka_unit_test(a_repair_does_not_wait_for_the_comparison),
		cmocka_unit_test(without_a_delay_it_waits_for_the_operator),
		cmocka_unit_test(a_restart_keeps_worn_tables_and_then_heals_them),
	};

	cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
