/* Cold starts, on every kind of fabric and through every kind of bad weather. */
#include "tests/fabric/scene.h"

#include <inttypes.h>
#include <stdlib.h>

#define TREE "fat-tree levels=3 radix=4"

static void every_shape_comes_up(void **state)
{
	static const char *const shapes[] = {
		"fat-tree levels=2 radix=8 parallel=2 aggregation=1",
		"fat-tree levels=3 radix=6 failed=5%",
		"ring switches=7",
		"torus sides=4x3",
		"hyperx sides=3x3 speed=XDR",
		"dragonfly size=3 global=1 speed=SDR",
		"random switches=12 degree=3 speed=NDR",
		"fat-tree levels=2 radix=254 pods=2 hosts=250",
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(shapes); i++) {
		struct scene scene = scene_new(shapes[i]);

		scene_boot(&scene, NULL);
		assert_int_equal(scene_log_count(&scene, "SUBNET UP"), 1);
		assert_int_equal(scene.fabric->counts.overflows, 0);
		assert_in_range(scene.fabric->counts.most_in_flight, 2, 16);
		scene_end(&scene);
	}
}

static const char odd_fabric[] =
	"Switch 8 \"a\"\n[1] \"node00000\"[1]\n[2] \"dual\"[1]\n[3] \"b\"[3]\n[4] \"b\"[4]\n"
	"[5] \"a\"[6]\n[6] \"a\"[5]\n\n"
	"Switch 8 \"b\"\n[1] \"node00000\"[2]\n[2] \"dual\"[2]\n[3] \"a\"[3]\n[4] \"a\"[4]\n"
	"[7] \"gateway\"[1]\n\n"
	"Hca 2 \"node00000\"\n[1] \"a\"[1]\n[2] \"b\"[1]\n\n"
	"Hca 2 \"dual\"\n[1] \"a\"[2]\n[2] \"b\"[2]\n\n"
	"Rt 1 \"gateway\"\n[1] \"b\"[7]\n";

static void odd_devices_come_up_from_any_port(void **state)
{
	static const struct {
		const char *node;
		uint8_t port;
	} homes[] = { { "node00000", 1 }, { "dual", 2 }, { "a", 0 }, { "b", 0 } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(homes); i++) {
		struct scene scene = scene_from_text(odd_fabric);

		scene.home = fake_port(scene.fabric, homes[i].node, homes[i].port);
		scene_boot(&scene, SETTINGS("lmc", "2"));
		assert_int_equal(fake_port(scene.fabric, "dual", 2)->lmc, 2);
		assert_int_equal(manager_snapshot(scene.sm->manager)->topology->end_port_count, 5);
		scene_end(&scene);
	}
}

static void two_adapters_back_to_back(void **state)
{
	struct scene scene = scene_from_text("Hca 1 \"node00000\"\n[1] \"other\"[1]\n\n"
					     "Hca 1 \"other\"\n[1] \"node00000\"[1]\n");

	(void)state;
	scene_boot(&scene, NULL);
	fake_reboot(fake_node(scene.fabric, "other"));
	scene_run(&scene, 15);
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void loss_delay_reordering_and_busy(void **state)
{
	static const struct fake_faults weather[] = {
		{ .loss_percent = 15 },
		{ .busy_percent = 30 },
		{ .jitter_us = 5000, .late_percent = 5 },
		{ .send_failure_percent = 20 },
		{ .loss_percent = 20, .instant_bounce = true },
		{ .loss_percent = 5,
		  .busy_percent = 5,
		  .late_percent = 2,
		  .jitter_us = 900,
		  .lose_traps = true },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(weather); i++) {
		struct scene scene = scene_new(TREE);

		scene.fabric->faults = weather[i];
		scene_boot(&scene, NULL);
		scene_end(&scene);
	}
}

static void links_get_the_lesser_mtu_and_vls(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00005", 1);

	(void)state;
	host->mtu_capability = 4;
	host->peer->vl_capability = 2;
	scene_boot(&scene, SETTINGS("subnet_prefix", "0xfec0000000000007"));
	assert_true(host->mtu == 4 && host->peer->mtu == 4);
	assert_true(host->vls == 2 && host->peer->vls == 2);
	assert_int_equal(host->prefix, 0xfec0000000000007);
	assert_int_equal(host->reregistrations, 1);
	scene_end(&scene);
}

static void held_lids_stay_and_duplicates_go(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *keeper = fake_port(scene.fabric, "node00003", 1);
	struct fake_port *twin = fake_port(scene.fabric, "node00007", 1);
	struct fake_port *other_twin = fake_port(scene.fabric, "node00009", 1);

	(void)state;
	keeper->lid = 700;
	twin->lid = other_twin->lid = 90;
	scene_boot(&scene, NULL);
	assert_int_equal(keeper->lid, 700);
	assert_true((twin->lid == 90) != (other_twin->lid == 90));
	scene_end(&scene);
}

static void a_table_that_is_too_small_is_named(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_node(scene.fabric, "core1")->facts.lft_capacity = 64;
	scene.sm = test_manager_start(scene.home, SETTINGS("lmc", "3"));
	assert_false(test_manager_wait_up(scene.sm, 60));
	assert_int_equal(scene_log_count(&scene, "core1"), 1);
	assert_int_equal(scene.fabric->counts.sets[IB_ATTR_LINEARFORWTBL], 0);
	scene_end(&scene);
}

static void tables_that_fail_the_proof_are_not_pushed(void **state)
{
	struct scene scene = scene_new("ring switches=7");

	(void)state;
	scene.sm = test_manager_start(scene.home, SETTINGS("routing_engine", "minhop,no_fallback"));
	assert_false(test_manager_wait_up(scene.sm, 60));
	assert_int_equal(scene_log_count(&scene, "credit loop"), 1);
	assert_int_equal(scene.fabric->counts.sets[IB_ATTR_LINEARFORWTBL], 0);
	assert_int_equal(scene.home->state, LR_STATE_INIT);
	test_manager_stop(scene.sm);

	scene_boot(&scene, SETTINGS("routing_engine", "minhop"));
	assert_int_equal(scene_log_count(&scene, "asked for minhop, routing with updn"), 1);
	scene_end(&scene);
}

static void partitions_and_qos_reach_the_ports(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *member = fake_port(scene.fabric, "node00004", 1);
	struct fake_port *outsider = fake_port(scene.fabric, "node00005", 1);
	char *folder = test_folder_new();
	char *text = lr_format("Default=0x7fff,ipoib: ALL=full;\nblue=0x12: %#" PRIx64 "=full;\n",
			       member->guid);
	char *path = test_file_write(folder, "partitions.conf", text);
	const char *const *settings = SETTINGS("partition_config_file", path, "qos", "TRUE",
					       "qos_sl2vl", "3,2,1,0,0,0,0,0,0,0,0,0,0,0,0,0");

	(void)state;
	scene_boot(&scene, settings);
	assert_true(member->pkeys[0] == 0xffff && member->pkeys[1] == 0x8012);
	assert_int_equal(member->peer->pkeys[1], 0x8012);
	assert_int_equal(outsider->pkeys[1], 0);
	assert_int_equal(fake_port_field(member->peer, IB_PORT_PART_EN_INB_F), 1);
	for (uint32_t i = 0; i < scene.fabric->port_count; i++) {
		const struct fake_port *port = &scene.fabric->ports[i];

		if (port->peer)
			assert_int_equal(fake_vl(port, fake_is_switch(port->node), 1), 2);
	}

	test_manager_stop(scene.sm);
	scene_recount(&scene);
	scene_boot(&scene, settings);
	assert_int_equal(scene.fabric->counts.all_sets,
			 scene.fabric->counts.sets[IB_ATTR_PORT_INFO]);
	scene_end(&scene);
	free(text);
	free(path);
	test_folder_free(folder);
}

static void an_earlier_managers_trees_are_cleared(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NULL);
	test_manager_stop(scene.sm);
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++) {
		*fake_mft(&scene.fabric->nodes[sw], 0xc005, 0) = 0x1e;
		*fake_mft(&scene.fabric->nodes[sw], 0xc205, 0) = 0x1e;
		scene.fabric->nodes[sw].mft_top = 0;
	}
	scene_boot(&scene, NULL);
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++) {
		struct fake_node *node = &scene.fabric->nodes[sw];

		assert_int_equal(*fake_mft(node, 0xc005, 0), 0);
		assert_true(!*fake_mft(node, 0xc205, 0) ||
			    (node->mft_top && node->mft_top < 0xc205));
	}
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_shape_comes_up),
		cmocka_unit_test(odd_devices_come_up_from_any_port),
		cmocka_unit_test(two_adapters_back_to_back),
		cmocka_unit_test(loss_delay_reordering_and_busy),
		cmocka_unit_test(links_get_the_lesser_mtu_and_vls),
		cmocka_unit_test(held_lids_stay_and_duplicates_go),
		cmocka_unit_test(a_table_that_is_too_small_is_named),
		cmocka_unit_test(tables_that_fail_the_proof_are_not_pushed),
		cmocka_unit_test(partitions_and_qos_reach_the_ports),
		cmocka_unit_test(an_earlier_managers_trees_are_cleared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
