/* A fabric ages under its manager, and its routes must end as good as fresh ones. */
#include "daemon/wiring.h"
#include "tests/fabric/room.h"

#include <stdlib.h>
#include <string.h>

static const char two_levels[] = "fat-tree radix=12", three_levels[] = "fat-tree levels=3 radix=6";

static struct room *boot_gradually(const char *shape, const char *const *pairs)
{
	struct room *room = room_new(shape);
	struct nodes hosts = room_pick(room, "node", 1);

	room_power_off(&hosts);
	scene_boot(&room->scene, pairs);
	room_power_on(room, &hosts, 5);
	assert_true(room_load_ratio(room) > 1.1);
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

		room_assert_heals(room);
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
		struct nodes all = room_pick(room, "", 1), switches = { 0 },
			     hosts = room_pick(room, "node", 1);
		char *folder = test_folder_new();

		for (uint32_t n = 0; n < all.count; n++)
			if (fake_is_switch(all.at[n]))
				switches.at[switches.count++] = all.at[n];
		scene_boot(&room->scene, SETTINGS("state_dir", folder));
		test_manager_kill(room->scene.sm);
		room_power_off(&all);
		scene_boot(&room->scene, SETTINGS("state_dir", folder));
		room_power_on(room, &switches, 4);
		/* The hosts that are away count, so the routes are ready for them. */
		scene_run(&room->scene, GRACE_S);
		scene_recount(&room->scene);
		room_power_on(room, &hosts, 16);
		assert_int_equal(room->scene.fabric->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
		room_assert_heals(room);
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
		struct nodes switches = room_pick(room, "sw", 1);

		room_power_off(&switches);
		scene_boot(&room->scene, SETTINGS("routing_engine", engines[i]));
		assert_null(manager_snapshot(room->scene.sm->manager)->routes->vl_map);
		room_power_on(room, &switches, 4);
		assert_true(room_load_ratio(room) > 1.3);
		room_assert_heals(room);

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
	struct nodes switches = room_pick(room, "sw", 5);

	(void)state;
	scene_boot(&room->scene, NULL);
	for (uint32_t i = 0; i < switches.count; i++) {
		fake_unplug(&switches.at[i]->ports[switches.at[i]->facts.port_count]);
		room_settle(room);
	}
	assert_true(room_load_ratio(room) > 1.1);
	/* A small gain waits, since the cables may yet be mended. */
	scene_run(&room->scene, 15 * 60);
	room_assert_heals(room);
	room_end(room);
}

static void adapters_are_swapped_again_and_again(void **state)
{
	struct room *room = room_new(two_levels);
	uint64_t guid = 0x0002c9ff00000000;

	(void)state;
	scene_boot(&room->scene, NULL);
	for (int round = 0; round < 4; round++) {
		struct nodes hosts = room_pick(room, "node", 4);

		room_power_off(&hosts);
		room_settle(room);
		for (uint32_t i = 0; i < hosts.count; i++) {
			hosts.at[i]->facts.guid = guid += 8;
			hosts.at[i]->ports[1].guid = guid + 1;
			room->lids[hosts.at[i]->facts.first_port + 1] = 0;
		}
		room_power_on(room, &hosts, 6);
	}
	/* Each has taken over the routes of the one before it. */
	assert_true(room_load_ratio(room) == 1);
	room_assert_heals(room);
	assert_int_equal(room->step_writes, 0);
	room_end(room);
}

static void hosts_arrive_while_a_spine_is_down(void **state)
{
	struct room *room = room_new(two_levels);
	struct nodes late = room_pick(room, "node", 3), spine = room_pick(room, "spine", 6);

	(void)state;
	room_power_off(&late);
	scene_boot(&room->scene, NULL);
	room_power_off(&spine);
	room_settle(room);
	room_power_on(room, &late, 8);
	room_power_on(room, &spine, 1);
	room_assert_heals(room);
	room_end(room);
}

static void leaves_spines_and_hosts_are_added(void **state)
{
	struct room *room = room_new(three_levels);
	struct nodes added[] = { room_pick(room, "core", 4), room_pick(room, "spine", 9),
				 room_pick(room, "leaf", 6), room_pick(room, "node", 4) };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(added); i++)
		room_power_off(&added[i]);
	scene_boot(&room->scene, NULL);
	for (size_t i = 0; i < LR_COUNT(added); i++)
		room_power_on(room, &added[i], 100);
	room_assert_heals(room);
	room_end(room);
}

static void hosts_change_places(void **state)
{
	struct room *room = room_new(two_levels);
	struct nodes movers = room_pick(room, "node", 3);

	(void)state;
	scene_boot(&room->scene, NULL);
	for (uint32_t i = 0; i + 1 < movers.count; i += 2) {
		struct fake_port *one = &movers.at[i]->ports[1],
				 *other = &movers.at[i + 1]->ports[1];
		struct fake_port *place = one->peer;

		fake_connect(one, other->peer);
		room_settle(room);
		fake_connect(other, place);
	}
	room_assert_heals(room);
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
	room_settle(room);
	assert_true(room_load_ratio(room) > 1.3);
	room_assert_heals(room);

	/* A second fault that heals leads back to these tables, not to the lopsided ones. */
	uint64_t balanced = scene_tables(&room->scene);

	fake_unplug(other);
	room_settle(room);
	fake_plug(other);
	room_settle(room);
	assert_int_equal(scene_tables(&room->scene), balanced);
	leave_one_uplink(room, fake_plug);
	room_settle(room);
	assert_int_equal(scene_tables(&room->scene), whole);
	room_assert_no_writes_for(room, 60);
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
		room_flap(room, ports, 2);
	assert_int_equal(room_status(room)->balance.courses, 1);
	scene_recount(&room->scene);
	for (int round = 0; round < 30; round++)
		room_flap(room, ports, 2);
	assert_int_equal(room->scene.fabric->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
	room_end(room);
}

static void a_good_fabric_gets_no_write(void **state)
{
	struct room *room = room_new(two_levels);
	struct nodes hosts = room_pick(room, "node", 2);
	struct test_request request;

	(void)state;
	scene_boot(&room->scene, NULL);
	room_power_off(&hosts);
	room_assert_no_writes_for(room, 60);
	manager_rebalance(room->scene.sm->manager, test_reply(&request));
	assert_string_equal(test_manager_await(room->scene.sm, &request), "");
	assert_int_equal(room->step_writes, 0);
	assert_int_equal(room_status(room)->balance.now.max_load,
			 room_status(room)->balance.fresh.max_load);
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
	room_assert_heals(room);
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
	assert_true(room_status(room)->balance.blocks_left > 2 * budget);
	room->broken = true;
	fake_unplug(uplink_of(room, "leaf7"));
	assert_true(fake_clock_run_until(clock, is_repaired, room, 50 * US_PER_MS));
	room->broken = false;
	assert_non_null(strstr(test_manager_await(room->scene.sm, &request), "has changed"));
	scene_run(&room->scene, 5);
	assert_in_range(room->step_writes, 1, budget);
	room_assert_heals(room);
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
	const struct balance_status *balance = &room_status(room)->balance;
	struct test_request request;

	(void)state;
	room_assert_no_writes_for(room, 60);
	assert_int_equal(balance->now.max_load, room_live_score(room).max_load);
	assert_int_equal(balance->fresh.max_load, room_fresh_score(room).max_load);
	assert_int_equal(scene_log_count(&room->scene, "the routes stay"), 1);
	manager_rebalance(room->scene.sm->manager, test_reply(&request));
	assert_string_equal(test_manager_await(room->scene.sm, &request), "");
	assert_true(room_load_ratio(room) == 1);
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
	room_assert_heals(room);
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
