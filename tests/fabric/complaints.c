/* Traps that report errors or wrong keys, and their repression. */
#include "tests/fabric/scene.h"

#define TREE "fat-tree radix=4"

static void complain(struct scene *scene, struct fake_port *port, uint32_t count, uint32_t pause_s)
{
	while (count--) {
		fake_raise_trap(port, 129 + count % 3);
		scene_run(scene, pause_s);
	}
}

static void a_cable_that_keeps_reporting_errors_is_held_until_it_is_quiet(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *trunk = fake_port(scene.fabric, "leaf2", 3);

	(void)state;
	scene_boot(&scene, SETTINGS("sweep_interval", "0"));

	uint64_t tables = scene_tables(&scene);

	complain(&scene, trunk, 30, 6);
	complain(&scene, trunk, 9, 2);
	assert_int_equal(scene_tables(&scene), tables);
	complain(&scene, trunk, 1, 2);
	assert_int_equal(scene_routes_over(trunk), 0);
	scene_assert_works(&scene);
	scene_recount(&scene);
	complain(&scene, trunk, 4, 50);
	assert_int_equal(scene.fabric->counts.sets[IB_ATTR_LINEARFORWTBL], 0);
	assert_int_equal(scene_log_count(&scene, "keeps reporting errors"), 1);
	scene_run(&scene, 12);
	assert_int_equal(scene_tables(&scene), tables);
	scene_end(&scene);
}

static void a_babbling_port_is_disabled_on_request_unless_it_is_the_only_way(void **state)
{
	(void)state;
	for (int policy = 0; policy < 2; policy++) {
		struct scene scene = scene_new(TREE);
		struct fake_port *trunk = fake_port(scene.fabric, "leaf2", 3);
		struct fake_port *hosts = fake_port(scene.fabric, "leaf1", 1);

		scene_boot(&scene, SETTINGS("babbling_port_policy", policy ? "TRUE" : "FALSE"));
		complain(&scene, trunk, 249, 2);
		assert_false(trunk->disabled);
		complain(&scene, trunk, 1, 2);
		assert_int_equal(trunk->disabled, policy);
		complain(&scene, trunk + 1, 260, 2);
		complain(&scene, hosts, 260, 2);
		assert_false(hosts->disabled || (policy && trunk[1].disabled));
		scene_assert_works(&scene);
		scene_end(&scene);
	}
}

/* It refuses the Set that would give it the new key. */
static void a_trap_is_repressed_with_its_senders_key(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00005", 1);
	char *folder = test_folder_new();

	(void)state;
	scene_boot(&scene,
		   SETTINGS("state_dir", folder, "m_key", "0x11", "m_key_protection_level", "2"));
	test_manager_stop(scene.sm);
	host->node->failing_attribute = IB_ATTR_PORT_INFO;
	scene.sm = test_manager_start(scene.home, SETTINGS("state_dir", folder, "m_key", "0x22",
							   "m_key_protection_level", "2"));
	scene_run(&scene, 30);
	assert_int_equal(host->m_key, 0x11);

	uint32_t violations = fake_port_field(host, IB_PORT_MKEY_VIOL_F);

	fake_raise_trap(host, UMAD_SM_BAD_QKEY_TRAP);
	scene_run(&scene, 5);
	assert_true(fake_traps_repressed(scene.home));
	assert_int_equal(fake_port_field(host, IB_PORT_MKEY_VIOL_F), violations);
	scene_end(&scene);
	test_folder_free(folder);
}

static void a_trap_from_lid_0_is_the_local_nodes(void **state)
{
	struct scene scene = scene_new(TREE);
	uint8_t trap[MAD_SIZE] = { 1, UMAD_CLASS_SUBN_LID_ROUTED, 1, UMAD_METHOD_TRAP };

	(void)state;
	scene_boot(&scene, SETTINGS("m_key", "0x11"));
	scene.fabric->faults.loss_percent = 100;
	fake_raise_trap(scene.home, UMAD_SM_BAD_QKEY_TRAP);
	fake_clock_run(scene.fabric->clock, US_PER_MS);
	scene.fabric->faults.loss_percent = 0;
	assert_false(fake_traps_repressed(scene.home));
	mad_set_field64(trap, 0, IB_MAD_TRID_F, fake_trap_tid(scene.home));
	mad_set_field(trap, 0, IB_MAD_ATTRID_F, UMAD_ATTR_NOTICE);
	scene.sm->transport->listener.received(scene.sm->transport->listener.context,
					       &(struct mad_address){ 0 }, trap, MAD_SIZE, false);
	fake_clock_run(scene.fabric->clock, US_PER_MS);
	assert_true(fake_traps_repressed(scene.home));
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cable_that_keeps_reporting_errors_is_held_until_it_is_quiet),
		cmocka_unit_test(a_babbling_port_is_disabled_on_request_unless_it_is_the_only_way),
		cmocka_unit_test(a_trap_is_repressed_with_its_senders_key),
		cmocka_unit_test(a_trap_from_lid_0_is_the_local_nodes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
