/* A sick switch keeps its tables while the routes and trees around it change. No write may loop. */
#include "tests/fabric/sa_requests.h"
#include "tests/fabric/scene.h"

static void judge_write(void *waits, const struct fake_write *write)
{
	if (fake_is_switch(write->node))
		assert_string_equal(fake_waits_update(waits).text, "");
}

static void join_all(struct scene *scene)
{
	static const char *const mgids[] = { BROADCAST_MGID, "ff12:401b:ffff::1",
					     "ff12:401b:ffff::2" };

	for (uint32_t node = scene->fabric->switch_count; node < scene->fabric->node_count;
	     node++) {
		struct fake_port *port = &scene->fabric->nodes[node].ports[1];
		struct fake_host *host = fake_host_new(port, 1);

		for (size_t i = 0; i < LR_COUNT(mgids); i++)
			fake_host_send(
				host,
				request_member(SET, MASK_CREATE, mgids[i], port->guid, 1).mad);
	}
	scene_run(scene, 1);
}

/* `attribute` 0 makes the victim mute. */
static void change_around(uint32_t victim, uint16_t attribute, uint32_t other)
{
	struct scene scene = scene_new("dragonfly size=3 global=1 hosts=1");
	struct fake_waits *waits = fake_waits_new(scene.fabric);
	struct fake_node *sick = &scene.fabric->nodes[victim];

	scene_boot(&scene, SETTINGS("routing_engine", "updn"));
	join_all(&scene);
	scene.fabric->after_set = judge_write;
	scene.fabric->after_set_context = waits;
	sick->mute = !attribute && sick != scene.home->peer->node;
	sick->failing_attribute = attribute;
	for (uint32_t number = 2; number <= 4; number += 2) {
		fake_unplug(&scene.fabric->nodes[other].ports[number]);
		scene_run(&scene, 3);
	}
	for (uint32_t number = 2; number <= 4; number += 2)
		fake_plug(&scene.fabric->nodes[other].ports[number]);
	scene_run(&scene, 3);
	sick->mute = false;
	sick->failing_attribute = 0;
	scene_run(&scene, 40);
	scene_assert_works(&scene);
	fake_waits_free(waits);
	scene_end(&scene);
}

static void no_write_closes_a_loop_with_them(void **state)
{
	static const uint16_t attributes[] = { 0, IB_ATTR_MULTICASTFORWTBL, IB_ATTR_LINEARFORWTBL };

	(void)state;
	for (uint32_t victim = 0; victim < 12; victim++)
		for (size_t i = 0; i < LR_COUNT(attributes); i++)
			for (uint32_t other = victim % 4; other < 12; other += 4)
				change_around(victim, attributes[i], other);
}

static void neighbours_that_keep_their_trees_carry_nothing_for_each_other(void **state)
{
	uint32_t tried = 0;

	(void)state;
	for (uint32_t victim = 0; victim < 9 * 4; victim++) {
		struct scene scene = scene_new("torus sides=3x3 hosts=1");
		struct fake_port *between = &scene.fabric->nodes[victim / 4].ports[2 + victim % 4];
		struct fake_node *pair[] = { between->node, between->peer->node };

		scene_boot(&scene, SETTINGS("routing_engine", "updn"));
		join_all(&scene);
		for (size_t i = 0; i < LR_COUNT(pair); i++) {
			pair[i]->failing_attribute = IB_ATTR_MULTICASTFORWTBL;
			if (pair[i]->ports[1].peer != scene.home)
				fake_unplug(&pair[i]->ports[1]);
		}
		scene_run(&scene, 5);
		if (scene_log_count(&scene, "does not take its MulticastForwardingTable") == 2) {
			assert_int_equal(scene_routes_over(between), 0);
			tried++;
		}
		scene_end(&scene);
	}
	assert_true(tried > 0);
}

/* The manager wrote them before it knew of the boot, and then lost sight of the switch. */
static void a_switch_that_has_booted_may_hold_trees(void **state)
{
	struct scene scene = scene_new("ring switches=5 hosts=1");
	struct fake_node *booted = scene.home->peer->node->ports[2].peer->node;

	(void)state;
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++)
		scene.fabric->nodes[sw].ports[0].capabilities &= ~FAKE_MULTICAST_TOP;
	scene_boot(&scene, SETTINGS("routing_engine", "updn"));
	fake_power_off(booted);
	scene_run(&scene, 30);
	fake_power_on(booted);
	*fake_mft(booted, LR_FIRST_MLID + 1, 0) = 1 << 2 | 1 << 3;
	scene_run(&scene, 5);
	scene_assert_works(&scene);
	assert_int_equal(*fake_mft(booted, LR_FIRST_MLID + 1, 0), 0);
	scene_end(&scene);
}

static struct fake_waits *judge_from_now(struct scene *scene)
{
	struct fake_waits *waits = fake_waits_new(scene->fabric);

	assert_string_equal(fake_waits_update(waits).text, "");
	scene->fabric->after_set = judge_write;
	scene->fabric->after_set_context = waits;
	return waits;
}

static struct fake_node *on_ring(struct scene *scene, uint32_t place)
{
	char name[16];

	snprintf(name, sizeof(name), "sw%u", place % scene->fabric->switch_count);
	return fake_node(scene->fabric, name);
}

/* The new routes run round the ring the other way, and the old ones close it. */
static void no_route_waits_for_stuck_tables_that_lead_out_of_sight(void **state)
{
	(void)state;
	for (uint32_t home = 0; home < 6; home++) {
		struct scene scene = scene_new("ring switches=6 hosts=1");

		scene_boot(&scene, SETTINGS("routing_engine", "updn"));
		test_manager_kill(scene.sm);

		struct fake_waits *waits = judge_from_now(&scene);

		on_ring(&scene, home + 2)->failing_attribute = IB_ATTR_LINEARFORWTBL;
		on_ring(&scene, home + 3)->failing_attribute = IB_ATTR_LINEARFORWTBL;
		on_ring(&scene, home + 4)->mute = true;
		scene.home = on_ring(&scene, home)->ports[1].peer;
		scene.sm = test_manager_start(scene.home, SETTINGS("routing_engine", "updn"));
		scene_run(&scene, 30);
		for (uint32_t place = home + 5; place <= home + 8; place++) {
			struct fake_port *host = on_ring(&scene, place)->ports[1].peer;

			assert_int_not_equal(*fake_lft(on_ring(&scene, home + 1), host->lid),
					     LR_NO_ROUTE);
		}
		for (uint32_t place = 0; place < 6; place++) {
			on_ring(&scene, place)->failing_attribute = 0;
			on_ring(&scene, place)->mute = false;
		}
		scene_assert_works(&scene);
		fake_waits_free(waits);
		scene_end(&scene);
	}
}

/* The standby has the groups' members, and plans their trees as soon as it has read the fabric. */
static void boot_and_hand_over(struct scene *scene)
{
	scene_boot(scene, SETTINGS("routing_engine", "updn", "sm_priority", "1"));
	join_all(scene);

	struct test_manager *standby =
		test_manager_start(on_ring(scene, 0)->ports, SETTINGS("routing_engine", "updn"));

	scene_run(scene, 3);
	test_manager_kill(scene->sm);
	scene->sm = standby;
	scene->home = standby->port;
	scene_recount(scene);
}

static bool gets_multicast(struct fake_node *node)
{
	for (uint32_t number = 2; number <= node->facts.port_count; number++) {
		const struct fake_port *far = node->ports[number].peer;

		if (*fake_mft(far->node, LR_FIRST_MLID, 0) >> far->number & 1)
			return true;
	}
	return false;
}

static bool has_read_an_lft(void *fabric)
{
	return ((struct fake_fabric *)fabric)->counts.gets[IB_ATTR_LINEARFORWTBL];
}

/* One that this manager has read keeps its multicast. */
static void no_tree_enters_a_switch_that_fell_mute_before_it_was_read(void **state)
{
	(void)state;
	for (int was_read = 0; was_read < 2; was_read++) {
		struct scene scene = scene_new("ring switches=5 hosts=1");
		struct fake_node *victim = on_ring(&scene, 2);

		fake_unplug(fake_port_to(victim, on_ring(&scene, 3)));
		boot_and_hand_over(&scene);

		struct fake_waits *waits = judge_from_now(&scene);

		fake_clock_run_until(scene.fabric->clock, has_read_an_lft, scene.fabric,
				     30 * US_PER_S);
		scene_run(&scene, was_read);
		victim->mute = true;
		scene_run(&scene, 30);
		assert_int_equal(gets_multicast(victim), was_read);
		victim->mute = false;
		scene_assert_works(&scene);
		assert_true(gets_multicast(victim));
		fake_waits_free(waits);
		scene_end(&scene);
	}
}

static bool is_planning(void *sm)
{
	return manager_status(((struct test_manager *)sm)->manager)->phase == PHASE_PLAN;
}

static void no_tree_leads_out_of_sight_through_a_mute_switch(void **state)
{
	struct scene scene = scene_new("ring switches=5 hosts=1");
	struct fake_node *near = on_ring(&scene, 1), *far = on_ring(&scene, 2);

	(void)state;
	boot_and_hand_over(&scene);
	*fake_mft(near, LR_FIRST_MLID, 0) |= 1 << fake_port_to(near, far)->number;
	far->mute = true;
	fake_clock_run_until(scene.fabric->clock, is_planning, scene.sm, 30 * US_PER_S);
	near->mute = true;
	scene_run(&scene, 30);
	assert_false(*fake_mft(on_ring(&scene, 0), LR_FIRST_MLID, 0) >>
			     fake_port_to(on_ring(&scene, 0), near)->number &
		     1);
	scene_end(&scene);
}

struct hang {
	struct fake_waits *waits;
	struct fake_node *victim;
	struct fake_port *home; /* of a subnet that must deliver after each write; or NULL */
};

static void hang_in_a_write(void *context, const struct fake_write *write)
{
	struct hang *hang = context;

	judge_write(hang->waits, write);
	if (write->node == hang->victim && write->attribute == IB_ATTR_LINEARFORWTBL) {
		write->node->mute = true;
		write->node->delay_ms = 60000;
	}
}

/* The victim hangs in the repair for a switch that reboots, and is silent when that returns. */
static void a_write_that_was_never_answered_may_have_been_carried_out(void **state)
{
	static const struct {
		const char *engine;
		uint32_t rebooted;
	} cases[] = { { "updn", 4 }, { "turns", 0 } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		uint32_t hung = 0;

		for (uint32_t victim = 0; victim < 14; victim++) {
			struct scene scene = scene_new("random switches=14 degree=3 hosts=1");
			struct hang hang = { .victim = &scene.fabric->nodes[victim] };

			scene_boot(&scene, SETTINGS("routing_engine", cases[i].engine));
			hang.waits = judge_from_now(&scene);
			scene.fabric->after_set = hang_in_a_write;
			scene.fabric->after_set_context = &hang;
			fake_reboot(&scene.fabric->nodes[cases[i].rebooted]);
			scene_run(&scene, 6);
			hung += hang.victim->mute;
			scene_end(&scene);
			fake_waits_free(hang.waits);
		}
		assert_true(hung > 0);
	}
}

static void hang_and_drop_nothing(void *context, const struct fake_write *write)
{
	struct hang *hang = context;

	if (hang->home)
		assert_string_equal(fake_check_delivery(hang->home).text, "");
	hang_in_a_write(context, write);
}

static void a_switch_that_hung_in_a_write_hinders_no_rebalancing_and_no_drain(void **state)
{
	static const char *const victims[] = { "spine1", "leaf5" };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(victims); i++) {
		struct scene scene = scene_new("fat-tree radix=12");
		struct fake_fabric *fabric = scene.fabric;
		struct hang hang = { .victim = fake_node(fabric, victims[i]) };
		struct test_request request;

		for (uint32_t number = 10; number <= 12; number++)
			fake_power_off(fake_port(fabric, "leaf0", number)->peer->node);
		scene_boot(&scene, NULL);
		hang.waits = judge_from_now(&scene);
		fabric->after_set = hang_and_drop_nothing;
		fabric->after_set_context = &hang;
		fake_unplug(fake_port_to(fake_node(fabric, "leaf4"), fake_node(fabric, "spine1")));
		scene_run(&scene, 30);
		assert_true(hang.victim->mute);
		for (uint32_t number = 10; number <= 12; number++)
			fake_power_on(fake_port(fabric, "leaf0", number)->peer->node);
		scene_run(&scene, 90);
		assert_int_equal(scene_log_count(&scene, "the routes are rebalanced"), 1);
		hang.home = scene.home;
		manager_drain(scene.sm->manager, fake_node(fabric, "spine4")->facts.guid, 0,
			      test_reply(&request));
		assert_string_equal(test_manager_await(scene.sm, &request), "");
		scene_end(&scene);
		fake_waits_free(hang.waits);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_write_closes_a_loop_with_them),
		cmocka_unit_test(neighbours_that_keep_their_trees_carry_nothing_for_each_other),
		cmocka_unit_test(a_switch_that_has_booted_may_hold_trees),
		cmocka_unit_test(no_route_waits_for_stuck_tables_that_lead_out_of_sight),
		cmocka_unit_test(no_tree_enters_a_switch_that_fell_mute_before_it_was_read),
		cmocka_unit_test(no_tree_leads_out_of_sight_through_a_mute_switch),
		cmocka_unit_test(a_write_that_was_never_answered_may_have_been_carried_out),
		cmocka_unit_test(a_switch_that_hung_in_a_write_hinders_no_rebalancing_and_no_drain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
