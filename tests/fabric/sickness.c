/* Sick hardware is named once, and affects only itself. */
#include "tests/fabric/scene.h"

#define TREE "fat-tree levels=3 radix=4"

static void start_and_wait(struct scene *scene)
{
	scene->sm = test_manager_start(scene->home, NULL);
	assert_false(test_manager_wait_up(scene->sm, 120));
}

static void a_mute_host_keeps_its_lid(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00009", 1);

	(void)state;
	scene_boot(&scene, NULL);

	uint16_t lid = host->lid;

	fake_reboot(host->node);
	host->node->mute = true;
	scene_run(&scene, 120);
	assert_int_not_equal(manager_status(scene.sm->manager)->subnet, SUBNET_UP);
	assert_int_equal(scene_log_count(&scene, "the device behind it does not answer"), 1);
	scene_assert_hosts_talk(&scene, 15);
	host->node->mute = false;
	scene_assert_works(&scene);
	assert_int_equal(host->lid, lid);
	scene_end(&scene);
}

static void a_mute_switch_is_left_out(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_node(scene.fabric, "spine3")->mute = true;
	start_and_wait(&scene);
	scene_assert_hosts_talk(&scene, 16);
	fake_node(scene.fabric, "spine3")->mute = false;
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void a_switch_that_falls_mute_does_not_block_repairs(void **state)
{
	struct scene scene = scene_new("fat-tree levels=2 radix=6");
	struct fake_node *spine = fake_node(scene.fabric, "spine1");

	(void)state;
	scene_boot(&scene, NULL);
	spine->mute = true;
	fake_unplug(fake_port_to(spine, fake_node(scene.fabric, "leaf4")));
	scene_run(&scene, 20);
	scene_assert_hosts_talk(&scene, 18);
	spine->mute = false;
	scene_run(&scene, 20);
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void refused_sets_affect_only_that_node(void **state)
{
	static const struct {
		const char *node;
		uint16_t attribute;
		uint32_t hosts_up;
	} cases[] = {
		{ "node00006", IB_ATTR_PORT_INFO, 15 }, { "core1", IB_ATTR_LINEARFORWTBL, 16 },
		{ "spine2", IB_ATTR_PORT_INFO, 16 },	{ "leaf5", IB_ATTR_LINEARFORWTBL, 14 },
		{ "core0", IB_ATTR_SWITCH_INFO, 16 },	{ "spine5", UINT16_MAX, 16 },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *node = fake_node(scene.fabric, cases[i].node);

		node->failing_attribute = cases[i].attribute;
		start_and_wait(&scene);
		scene_assert_hosts_talk(&scene, cases[i].hosts_up);
		assert_int_not_equal(scene_log_count(&scene, "refuses a Set"), 0);

		size_t logged = scene.sm->log_length;
		uint64_t tables = scene_tables(&scene);

		scene_run(&scene, 100);
		assert_string_equal(scene.sm->log_text + logged, "");
		assert_int_equal(scene_tables(&scene), tables);
		node->failing_attribute = 0;
		scene_assert_works(&scene);
		scene_end(&scene);
	}
}

static void a_lid_that_was_not_taken_is_not_used(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00006", 1);

	(void)state;
	host->node->failing_attribute = IB_ATTR_PORT_INFO;
	start_and_wait(&scene);

	const struct lr_topology *topology = manager_snapshot(scene.sm->manager)->topology;

	assert_int_equal(topology->ends[lr_find_end(topology, host->guid)].lid, 0);
	scene_end(&scene);
}

static void duplicate_guids_are_named_and_left_out(void **state)
{
	static const struct {
		const char *copy, *original;
		uint32_t hosts_up;
	} cases[] = { { "node00011", "node00004", 15 },
		      { "node00003", "node00000", 15 },
		      { "leaf6", "leaf3", 14 },
		      { "core3", "core0", 16 },
		      { "leaf1", "leaf0", 14 } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct scene scene = scene_new(TREE);

		fake_copy_guids(fake_node(scene.fabric, cases[i].copy),
				fake_node(scene.fabric, cases[i].original));
		start_and_wait(&scene);
		scene_assert_hosts_talk(&scene, cases[i].hosts_up);
		assert_in_range(scene_log_count(&scene, "duplicate GUID"), 1, 4);
		scene_end(&scene);
	}
}

static void the_twin_in_service_keeps_its_guid(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *far = fake_port(scene.fabric, "node00015", 1);
	struct fake_node *near = fake_node(scene.fabric, "node00001");

	(void)state;
	scene_boot(&scene, NULL);
	fake_copy_guids(near, far->node);
	fake_reboot(near);
	scene_run(&scene, 20);
	test_manager_stop(scene.sm);
	start_and_wait(&scene);
	assert_int_equal(far->state, LR_STATE_ACTIVE);
	scene_assert_hosts_talk(&scene, 15);
	scene_end(&scene);
}

static void swapped_cables_are_no_duplicates(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *one = fake_port(scene.fabric, "node00004", 1);
	struct fake_port *other = fake_port(scene.fabric, "node00012", 1);
	struct fake_port *ones_place = one->peer;
	struct fake_port *others_place = other->peer;

	(void)state;
	scene_boot(&scene, SETTINGS("sweep_interval", "0"));

	uint64_t lids = scene_lids(&scene);

	fake_connect(one, others_place);
	fake_connect(other, ones_place);
	scene_run(&scene, 5);
	scene_assert_works(&scene);
	assert_int_equal(scene_lids(&scene), lids);
	assert_int_equal(scene_log_count(&scene, "duplicate"), 0);
	scene_end(&scene);
}

static void a_small_switch_moves_no_lid(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_node *late = fake_node(scene.fabric, "core2");

	(void)state;
	fake_power_off(late);
	late->facts.lft_capacity = 64;
	fake_port(scene.fabric, "node00002", 1)->lid = 500;
	scene_boot(&scene, NULL);

	uint64_t lids = scene_lids(&scene);

	fake_power_on(late);
	scene_run(&scene, 60);
	assert_int_equal(scene_lids(&scene), lids);
	assert_int_equal(scene_log_count(&scene, "holds 64 LIDs"), 1);
	scene_assert_hosts_talk(&scene, 16);
	scene_end(&scene);
}

static void the_managers_own_link_goes_and_returns(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, SETTINGS("sweep_interval", "0"));

	uint64_t tables = scene_tables(&scene);

	fake_unplug(scene.home);
	scene_run(&scene, 100);
	assert_int_not_equal(manager_status(scene.sm->manager)->subnet, SUBNET_UP);
	assert_int_equal(scene_log_count(&scene, "has no link"), 1);
	fake_plug(scene.home);
	scene_assert_works(&scene);
	assert_int_equal(scene_tables(&scene), tables);
	scene_end(&scene);
}

static void hosts_with_a_foreign_key_hold_nobody_up(void **state)
{
	struct scene scene = scene_new("fat-tree levels=2 radix=16");
	struct fake_port *trunk = fake_port(scene.fabric, "leaf9", 16);

	(void)state;
	for (uint32_t node = scene.fabric->switch_count, locked = 0; locked < 32; node++) {
		struct fake_port *port = &scene.fabric->nodes[node].ports[1];

		if (port == scene.home)
			continue;
		port->m_key = 0x77;
		mad_set_field(port->info, 0, IB_PORT_MKEY_PROT_BITS_F, 1);
		locked++;
	}
	start_and_wait(&scene);
	scene_assert_hosts_talk(&scene, 96);
	fake_unplug(trunk);
	scene_run(&scene, 3);
	assert_int_equal(scene_routes_over(trunk), 0);
	scene_end(&scene);
}

struct second_fault {
	struct fake_port *cable;
	uint32_t writes_left;
};

static void unplug_in_mid_repair(void *context, const struct fake_write *write)
{
	struct second_fault *fault = context;

	if (write->attribute == IB_ATTR_LINEARFORWTBL && !fault->writes_left--)
		fake_unplug(fault->cable);
}

static void a_fault_in_mid_repair_leaves_no_mark(void **state)
{
	struct scene scene = scene_new(TREE);
	struct second_fault fault = { fake_port(scene.fabric, "spine6", 3), 1 };

	(void)state;
	scene_boot(&scene, NULL);
	scene.fabric->after_set = unplug_in_mid_repair;
	scene.fabric->after_set_context = &fault;
	fake_unplug(fake_port(scene.fabric, "leaf3", 3));
	scene_run(&scene, 40);
	assert_false(fault.cable->plugged);
	for (uint32_t node = scene.fabric->switch_count; node < scene.fabric->node_count; node++)
		if (&scene.fabric->nodes[node] != scene.home->node)
			fake_reboot(&scene.fabric->nodes[node]);
	scene_run(&scene, 10);
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void a_complaint_is_logged_once(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NULL);
	for (uint32_t i = 0; i < 50; i++) {
		fake_raise_trap(fake_port(scene.fabric, "node00003", 1), 257);
		fake_raise_trap(fake_port(scene.fabric, "leaf2", 3), 129);
		scene_run(&scene, 20);
	}
	assert_int_equal(scene_log_count(&scene, "trap 257"), 1);
	assert_int_equal(scene_log_count(&scene, "port 3 reports too many link errors"), 1);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hosts_with_a_foreign_key_hold_nobody_up),
		cmocka_unit_test(a_fault_in_mid_repair_leaves_no_mark),
		cmocka_unit_test(a_complaint_is_logged_once),
		cmocka_unit_test(a_mute_host_keeps_its_lid),
		cmocka_unit_test(a_mute_switch_is_left_out),
		cmocka_unit_test(a_switch_that_falls_mute_does_not_block_repairs),
		cmocka_unit_test(refused_sets_affect_only_that_node),
		cmocka_unit_test(a_lid_that_was_not_taken_is_not_used),
		cmocka_unit_test(duplicate_guids_are_named_and_left_out),
		cmocka_unit_test(the_twin_in_service_keeps_its_guid),
		cmocka_unit_test(swapped_cables_are_no_duplicates),
		cmocka_unit_test(a_small_switch_moves_no_lid),
		cmocka_unit_test(the_managers_own_link_goes_and_returns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
