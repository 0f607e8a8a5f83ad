/* SMPs that vanish: how soon a repair goes round the place, and who is named for it. */
#include "tests/fabric/scene.h"

#define TREE "fat-tree levels=3 radix=4"

enum { TIMEOUT_MS = 200 };

static bool is_trunk(const struct fake_port *port)
{
	return port->peer && fake_is_switch(port->node) && fake_is_switch(port->peer->node);
}

static void assert_repaired_within_half_a_timeout(struct scene *scene)
{
	fake_clock_run(scene->fabric->clock, TIMEOUT_MS / 2 * US_PER_MS);
	assert_string_equal(fake_check_subnet(scene->home).text, "");
}

/* Some carry the manager's own SMPs, and with them the way for the trap of their far end. */
static void no_repair_waits_for_a_timeout(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_fabric *fabric = scene.fabric;

	(void)state;
	scene_boot(&scene, SETTINGS("sweep_interval", "0", "flap_threshold", "0"));
	for (struct fake_port *port = fabric->ports; fake_is_switch(port->node); port++) {
		if (!is_trunk(port) || port->peer < port)
			continue;
		fake_unplug(port);
		assert_repaired_within_half_a_timeout(&scene);
		fake_plug(port);
		scene_run(&scene, 20);
	}
	for (struct fake_node *node = fabric->nodes; fake_is_switch(node); node++) {
		if (node == scene.home->peer->node)
			continue;
		fake_power_off(node);
		assert_repaired_within_half_a_timeout(&scene);
		fake_power_on(node);
		scene_run(&scene, 20);
	}
	assert_int_equal(scene_log_count(&scene, "does not answer"), 0);
	scene_end(&scene);
}

static void one_trap_is_enough_from_either_end(void **state)
{
	struct scene scene = scene_new(TREE);
	uint32_t heard = 0;

	(void)state;
	scene_boot(&scene, SETTINGS("sweep_interval", "0", "flap_threshold", "0"));
	for (struct fake_port *port = scene.fabric->ports; fake_is_switch(port->node); port++) {
		if (!is_trunk(port))
			continue;

		uint64_t traps = manager_status(scene.sm->manager)->traps;

		scene.fabric->faults.lose_traps = true;
		fake_unplug(port);
		scene.fabric->faults.lose_traps = false;
		fake_raise_trap(port, UMAD_SM_LINK_STATE_CHANGED_TRAP);
		fake_clock_run(scene.fabric->clock, US_PER_MS / 2);
		if (manager_status(scene.sm->manager)->traps > traps) {
			assert_repaired_within_half_a_timeout(&scene);
			heard++;
		}
		fake_plug(port);
		scene_run(&scene, 20);
	}
	assert_true(heard > 32);
	scene_end(&scene);
}

static void a_cable_lost_under_a_sweep_is_repaired_as_soon(void **state)
{
	(void)state;
	for (uint32_t delay_us = 1000; delay_us < 3000; delay_us += 250) {
		struct scene scene = scene_new(TREE);
		struct test_request request;

		scene_boot(&scene, SETTINGS("sweep_interval", "0"));
		manager_sweep(scene.sm->manager, test_reply(&request));
		fake_clock_run(scene.fabric->clock, delay_us);
		fake_unplug(&scene.home->peer->node->ports[3]);
		assert_repaired_within_half_a_timeout(&scene);
		scene_end(&scene);
	}
}

static void a_cable_that_drops_everything_is_named_and_avoided(void **state)
{
	static const char *const leaves[] = { "leaf0", "leaf5" };

	(void)state;
	for (size_t i = 0; i < 2 * LR_COUNT(leaves); i++) {
		struct scene scene = scene_new(TREE);
		struct fake_port *cable = fake_port(scene.fabric, leaves[i / 2], 3 + i % 2);

		scene_boot(&scene, NULL);
		cable->drops_all = cable->peer->drops_all = true;
		scene_run(&scene, 120);

		size_t logged = scene.sm->log_length;
		const struct details *details = manager_snapshot(scene.sm->manager)->details;

		assert_int_equal(details->trouble_count, 2);
		for (uint32_t each = 0; each < details->trouble_count; each++) {
			const struct trouble *trouble = &details->troubles[each];
			const struct fake_port *end =
				trouble->node_guid == cable->node->facts.guid ? cable : cable->peer;

			assert_true(trouble->node_guid == end->node->facts.guid &&
				    trouble->port == end->number);
		}
		assert_int_equal(scene_log_count(&scene, "does not answer"), 2);
		scene_run(&scene, 120);
		assert_string_equal(scene.sm->log_text + logged, "");
		assert_int_not_equal(manager_status(scene.sm->manager)->subnet, SUBNET_UP);
		assert_int_equal(scene_routes_over(cable), 0);
		assert_string_equal(fake_check_subnet(scene.home).text, "");
		cable->drops_all = cable->peer->drops_all = false;
		scene_assert_works(&scene);
		assert_int_not_equal(scene_routes_over(cable), 0);
		scene_end(&scene);
	}
}

static void set_dropping(struct fake_node *node, bool drops)
{
	for (uint32_t number = 1; number <= node->facts.port_count; number++)
		node->ports[number].drops_all = drops;
}

static void nothing_is_blamed_for_the_silence_of_a_switch_before_it(void **state)
{
	static const char *const switches[] = { "leaf0", "leaf5", "spine0" };

	(void)state;
	for (size_t i = 0; i < 2 * LR_COUNT(switches); i++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *node = fake_node(scene.fabric, switches[i / 2]);

		scene_boot(&scene, NULL);
		scene.fabric->faults.instant_bounce = i % 2;
		set_dropping(node, true);
		scene_run(&scene, 200);
		assert_int_not_equal(manager_status(scene.sm->manager)->subnet, SUBNET_UP);
		assert_int_equal(manager_status(scene.sm->manager)->troubles, 1);
		scene_assert_names_only(&scene, switches[i / 2], "does not answer");
		set_dropping(node, false);
		scene_assert_works(&scene);
		assert_int_equal(scene_log_count(&scene, "does not answer"), 1);
		scene_end(&scene);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_repair_waits_for_a_timeout),
		cmocka_unit_test(one_trap_is_enough_from_either_end),
		cmocka_unit_test(a_cable_lost_under_a_sweep_is_repaired_as_soon),
		cmocka_unit_test(a_cable_that_drops_everything_is_named_and_avoided),
		cmocka_unit_test(nothing_is_blamed_for_the_silence_of_a_switch_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
