/* A running fabric: faults and their repair, restarts, drains, reloads and the audit. */
#include "tests/fabric/scene.h"

#include <stdlib.h>
#include <string.h>

#define TREE "fat-tree levels=3 radix=6"
#define NO_TIMERS SETTINGS("sweep_interval", "0")

static struct fake_port *uplink(struct scene *scene, const char *leaf)
{
	struct fake_node *node = fake_node(scene->fabric, leaf);

	return &node->ports[node->facts.port_count];
}

static uint64_t smps(const struct scene *scene)
{
	return scene->fabric->counts.all_gets + scene->fabric->counts.all_sets;
}

static uint64_t lft_writes(const struct scene *scene)
{
	return scene->fabric->counts.sets[IB_ATTR_LINEARFORWTBL];
}

static void settle(struct scene *scene)
{
	scene_run(scene, 4);
	scene_assert_works(scene);
}

static void a_trunk_is_repaired_locally_and_returns(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *trunk = uplink(&scene, "leaf7");

	(void)state;
	scene_boot(&scene, NO_TIMERS);

	uint64_t at_boot = scene_tables(&scene);

	scene_recount(&scene);
	fake_unplug(trunk);
	settle(&scene);
	assert_int_equal(scene_routes_over(trunk), 0);
	assert_in_range(smps(&scene) - lft_writes(&scene), 1, 60);
	assert_true(fake_traps_repressed(scene.home));
	fake_plug(trunk);
	settle(&scene);
	assert_int_equal(scene_tables(&scene), at_boot);
	assert_int_equal(scene_log_count(&scene, "is down"), 1);
	scene_end(&scene);
}

static void a_host_that_reboots_changes_no_route(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00020", 1);

	(void)state;
	scene_boot(&scene, NO_TIMERS);

	uint16_t lid = host->lid;

	scene_recount(&scene);
	fake_power_off(host->node);
	settle(&scene);
	fake_power_on(host->node);
	settle(&scene);
	assert_int_equal(host->lid, lid);
	assert_int_equal(lft_writes(&scene), 0);
	assert_in_range(smps(&scene), 1, 100);
	scene_end(&scene);
}

static void switches_that_reboot_get_their_tables_back(void **state)
{
	static const char *const victims[] = { "core2", "spine4", "leaf9", "leaf0" };
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NO_TIMERS);

	uint64_t lids = scene_lids(&scene);

	for (size_t i = 0; i < LR_COUNT(victims); i++) {
		fake_reboot(fake_node(scene.fabric, victims[i]));
		scene_run(&scene, 10);
		settle(&scene);
		assert_int_equal(scene_lids(&scene), lids);
	}
	scene_end(&scene);
}

static void a_leaf_that_was_away_at_the_start_returns(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_power_off(fake_node(scene.fabric, "leaf5"));
	scene_boot(&scene, NO_TIMERS);
	fake_power_on(fake_node(scene.fabric, "leaf5"));
	settle(&scene);
	assert_int_equal(manager_snapshot(scene.sm->manager)->topology->switch_count,
			 scene.fabric->switch_count);
	scene_end(&scene);
}

static void the_periodic_sweep_is_cheap_and_catches_lost_traps(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *trunk = uplink(&scene, "leaf3");

	(void)state;
	scene_boot(&scene, SETTINGS("audit_rate", "0"));
	scene_recount(&scene);
	scene_run(&scene, 10);
	assert_in_range(smps(&scene), scene.fabric->switch_count, scene.fabric->switch_count + 2);
	scene.fabric->faults.lose_traps = true;
	fake_unplug(trunk);
	scene_run(&scene, 12);
	scene_assert_works(&scene);
	assert_int_equal(scene_routes_over(trunk), 0);
	scene_end(&scene);
}

static void without_timers_nothing_runs(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NO_TIMERS);
	scene_run(&scene, 5);
	scene_recount(&scene);
	scene_run(&scene, 3600);
	assert_int_equal(smps(&scene), 0);
	scene_end(&scene);
}

static void the_audit_mends_what_someone_else_changed(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00031", 1);

	(void)state;
	scene_boot(&scene, NULL);

	uint64_t tables = scene_tables(&scene);
	uint64_t lids = scene_lids(&scene);

	*fake_lft(fake_node(scene.fabric, "core3"), host->lid) = LR_NO_ROUTE;
	*fake_mft(fake_node(scene.fabric, "spine2"), 0xc003, 0) = 6;
	host->pkeys[5] = 0x8123;
	host->lid = 999;
	scene_run(&scene, 600);
	scene_assert_works(&scene);
	assert_int_equal(scene_tables(&scene), tables);
	assert_int_equal(scene_lids(&scene), lids);
	assert_int_equal(host->pkeys[5] & 0x7fff, 0);
	assert_int_equal(*fake_mft(fake_node(scene.fabric, "spine2"), 0xc003, 0), 0);
	scene_recount(&scene);
	scene_run(&scene, 600);
	assert_int_equal(scene.fabric->counts.all_sets, 0);
	scene_end(&scene);
}

static void flap(struct scene *scene, struct fake_port *port, uint32_t times)
{
	while (times--) {
		fake_unplug(port);
		scene_run(scene, 1);
		fake_plug(port);
		scene_run(scene, 2);
	}
}

static void a_flapping_link_is_held_out_for_a_while(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *trunk = uplink(&scene, "leaf7");

	(void)state;
	scene_boot(&scene, NO_TIMERS);
	flap(&scene, trunk, 2);
	assert_int_not_equal(scene_routes_over(trunk), 0);
	flap(&scene, trunk, 1);
	scene_recount(&scene);
	flap(&scene, trunk, 2);
	scene_assert_works(&scene);
	assert_int_equal(scene_routes_over(trunk), 0);
	assert_int_equal(lft_writes(&scene), 0);
	assert_int_equal(scene_log_count(&scene, "keeps going down"), 1);
	assert_int_equal(scene_log_count(&scene, "is down"), 2);
	scene_run(&scene, 4000);
	assert_int_not_equal(scene_routes_over(trunk), 0);
	scene_end(&scene);
}

static void a_flapping_link_that_is_the_only_way_is_used(void **state)
{
	struct scene scene = scene_new("fat-tree levels=2 radix=4 pods=2 hosts=3");

	(void)state;
	scene_boot(&scene, NO_TIMERS);
	flap(&scene, uplink(&scene, "leaf1"), 4);
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void a_restart_sets_nothing_but_reregister(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00020", 1);
	char *folder = test_folder_new();

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", folder));
	fake_unplug(uplink(&scene, "leaf2"));
	settle(&scene);
	for (uint32_t round = 0; round < 2; round++) {
		uint32_t reregistrations = 0;
		uint32_t activations = host->activations;

		(round ? test_manager_kill : test_manager_stop)(scene.sm);
		scene_recount(&scene);
		for (uint32_t i = 0; i < scene.fabric->port_count; i++)
			scene.fabric->ports[i].reregistrations = 0;
		scene_boot(&scene, SETTINGS("state_dir", folder));
		for (uint32_t i = 0; i < scene.fabric->port_count; i++)
			reregistrations += scene.fabric->ports[i].reregistrations;
		assert_int_equal(scene.fabric->counts.all_sets, reregistrations);
		assert_int_equal(host->reregistrations, 1);
		assert_int_equal(host->activations, activations);
	}
	scene_end(&scene);
	test_folder_free(folder);
}

static void leases_outlive_a_power_cut_of_everything(void **state)
{
	struct scene scene = scene_new(TREE);
	char *folder = test_folder_new();

	(void)state;
	/* Otherwise a fresh start would hand out the same LIDs anyway. */
	fake_port(scene.fabric, "node00011", 1)->lid = 1234;
	scene_boot(&scene, SETTINGS("state_dir", folder));

	uint64_t lids = scene_lids(&scene);

	test_manager_kill(scene.sm);
	for (uint32_t node = 0; node < scene.fabric->node_count; node++)
		fake_reboot(&scene.fabric->nodes[node]);
	scene_boot(&scene, SETTINGS("state_dir", folder));
	assert_int_equal(scene_lids(&scene), lids);
	scene_end(&scene);
	test_folder_free(folder);
}

static const char *drain(struct scene *scene, struct fake_port *port, bool undo)
{
	static struct test_request request;

	(undo ? manager_undrain : manager_drain)(scene->sm->manager, port->node->facts.guid,
						 port->number, test_reply(&request));
	return test_manager_await(scene->sm, &request);
}

static void drains_hold_refuse_and_survive_a_restart(void **state)
{
	struct scene scene = scene_new("fat-tree levels=2 radix=4");
	struct fake_port *trunk = uplink(&scene, "leaf2");
	char *folder = test_folder_new();

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", folder));
	assert_string_equal(drain(&scene, trunk, false), "");
	assert_int_equal(scene_routes_over(trunk), 0);
	assert_non_null(strstr(drain(&scene, trunk - 1, false), "would cut off 2 host ports"));
	assert_non_null(
		strstr(drain(&scene, fake_port(scene.fabric, "leaf3", 0), false), "would cut off"));
	test_manager_stop(scene.sm);
	scene_boot(&scene, SETTINGS("state_dir", folder));
	assert_int_equal(scene_routes_over(trunk), 0);
	assert_string_equal(drain(&scene, trunk->peer, true), "");
	/* This manager never routed over it, so that takes a rebalancing. */
	scene_run(&scene, 10);
	scene_assert_works(&scene);
	assert_int_not_equal(scene_routes_over(trunk), 0);
	assert_non_null(strstr(drain(&scene, trunk, true), "is not drained"));
	scene_end(&scene);
	test_folder_free(folder);
}

static const char *reload(struct scene *scene, const char *folder, const char *text)
{
	free(test_file_write(folder, "opensm.conf", text));
	return scene_reload(scene);
}

static void a_reload_applies_whole_or_not_at_all(void **state)
{
	struct scene scene = scene_new(TREE);
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "opensm.conf", "subnet_timeout 17\n");

	(void)state;
	scene_boot(&scene, SETTINGS("config_file", path));
	scene_recount(&scene);
	assert_non_null(
		strstr(reload(&scene, folder, "subnet_timeout 15\nsm_priority 99\n"), ":2"));
	assert_string_not_equal(
		reload(&scene, folder, "subnet_timeout 15\nrouting_engine /no/such.so\n"), "");
	assert_int_equal(scene.fabric->counts.all_sets, 0);
	assert_string_equal(reload(&scene, folder, "subnet_timeout 15\nrouting_engine updn\n"), "");
	scene_assert_works(&scene);
	assert_int_equal(fake_port_field(scene.home, IB_PORT_SUBN_TIMEOUT_F), 15);
	assert_string_equal(manager_snapshot(scene.sm->manager)->routes->engine, "updn");
	scene_end(&scene);
	free(path);
	test_folder_free(folder);
}

static void the_m_key_can_change_while_a_port_is_away(void **state)
{
	struct scene scene = scene_new("fat-tree levels=2 radix=4");
	struct fake_port *away = fake_port(scene.fabric, "node00005", 1);
	char *folder = test_folder_new();

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", folder, "m_key", "0x5ec2e7",
				    "m_key_protection_level", "2"));
	assert_int_equal(away->m_key, 0x5ec2e7);
	fake_unplug(away);
	test_manager_stop(scene.sm);
	scene_boot(&scene, SETTINGS("state_dir", folder, "m_key", "0xbeefed",
				    "m_key_protection_level", "2"));
	fake_plug(away);
	settle(&scene);
	assert_true(away->m_key == 0xbeefed && scene.home->m_key == 0xbeefed);
	assert_int_equal(scene_log_count(&scene, "5ec2e7") + scene_log_count(&scene, "beefed"), 0);
	scene_end(&scene);
	test_folder_free(folder);
}

static void a_new_description_is_read_on_its_trap(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NO_TIMERS);
	fake_rename(fake_node(scene.fabric, "node00013"), "booted\n\033[2J");
	settle(&scene);
	assert_int_equal(scene_log_count(&scene, "\"booted??[2J\""), 1);
	scene_end(&scene);
}

static void a_cable_lost_during_a_restart_is_noticed(void **state)
{
	(void)state;
	for (uint32_t delay_us = 0; delay_us < 3000; delay_us += 200) {
		struct scene scene = scene_new("fat-tree levels=3 radix=4");

		scene_boot(&scene, NO_TIMERS);
		test_manager_kill(scene.sm);
		scene.sm = test_manager_start(scene.home, NO_TIMERS);
		fake_clock_run(scene.fabric->clock, delay_us);
		fake_unplug(uplink(&scene, "leaf1"));
		scene_run(&scene, 30);
		scene_assert_works(&scene);
		scene_end(&scene);
	}
}

static void a_reload_that_could_not_route_is_refused(void **state)
{
	struct scene scene = scene_new("torus sides=3x3");
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "opensm.conf", "");

	(void)state;
	scene_boot(&scene, SETTINGS("config_file", path));
	assert_non_null(
		strstr(reload(&scene, folder, "routing_engine ftree,no_fallback\n"), "ftree"));
	fake_reboot(fake_node(scene.fabric, "node00003"));
	settle(&scene);
	scene_end(&scene);
	free(path);
	test_folder_free(folder);
}

/* The engine needs two SLs to go round the ring, so one SL for all would close a loop. */
static void a_reload_proves_the_sls_that_it_adds(void **state)
{
	struct scene scene = scene_new("ring switches=7");
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "opensm.conf", "");
	char *partitions = test_file_write(folder, "p.conf", "Default, ipoib, sl=1: ALL=full;\n");
	char *engines = lr_format("%s/../../tests/abi/dateline.so,no_fallback",
				  getenv("OPENSM_LITE_ENGINE_DIR"));
	char *setting = lr_format("qos TRUE\npartition_config_file %s\n", partitions);

	(void)state;
	scene.sm = test_manager_start(scene.home,
				      SETTINGS("config_file", path, "routing_engine", engines));
	assert_true(test_manager_wait_up(scene.sm, 30));
	assert_non_null(strstr(reload(&scene, folder, setting), "credit loop"));
	scene_end(&scene);
	free(setting);
	free(engines);
	free(partitions);
	free(path);
	test_folder_free(folder);
}

static void a_reload_runs_its_engine_once_unless_the_fabric_changes(void **state)
{
	(void)state;
	for (uint32_t changed = 0; changed < 2; changed++) {
		struct scene scene = scene_new("ring switches=7");
		char *folder = test_folder_new();
		char *path = test_file_write(folder, "opensm.conf", "");
		char *setting = lr_format("routing_engine %s/../../tests/abi/dateline.so\n",
					  getenv("OPENSM_LITE_ENGINE_DIR"));

		scene_boot(&scene, SETTINGS("config_file", path, "lmc", "1"));
		scene.fabric->faults.lose_traps = true;
		if (changed)
			fake_power_off(fake_node(scene.fabric, "node00005"));
		assert_string_equal(reload(&scene, folder, setting), "");
		assert_true(test_manager_wait_up(scene.sm, 30));
		assert_string_equal(manager_snapshot(scene.sm->manager)->routes->engine,
				    "dateline");
		assert_int_equal(scene_log_count(&scene, "going"), 1 + changed);
		scene_end(&scene);
		free(setting);
		free(path);
		test_folder_free(folder);
	}
}

static void a_plan_that_failed_is_tried_again(void **state)
{
	struct scene scene = scene_new(TREE);
	char *engines = lr_format("%s", getenv("OPENSM_LITE_ENGINE_DIR"));
	char *folder = test_folder_new();

	(void)state;
	setenv("OPENSM_LITE_ENGINE_DIR", folder, 1);
	scene.sm = test_manager_start(scene.home, NULL);
	assert_false(test_manager_wait_up(scene.sm, 30));
	setenv("OPENSM_LITE_ENGINE_DIR", engines, 1);
	scene_assert_works(&scene);
	scene_end(&scene);
	free(engines);
	test_folder_free(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cable_lost_during_a_restart_is_noticed),
		cmocka_unit_test(a_reload_that_could_not_route_is_refused),
		cmocka_unit_test(a_reload_proves_the_sls_that_it_adds),
		cmocka_unit_test(a_reload_runs_its_engine_once_unless_the_fabric_changes),
		cmocka_unit_test(a_plan_that_failed_is_tried_again),
		cmocka_unit_test(a_trunk_is_repaired_locally_and_returns),
		cmocka_unit_test(a_host_that_reboots_changes_no_route),
		cmocka_unit_test(switches_that_reboot_get_their_tables_back),
		cmocka_unit_test(a_leaf_that_was_away_at_the_start_returns),
		cmocka_unit_test(the_periodic_sweep_is_cheap_and_catches_lost_traps),
		cmocka_unit_test(without_timers_nothing_runs),
		cmocka_unit_test(the_audit_mends_what_someone_else_changed),
		cmocka_unit_test(a_flapping_link_is_held_out_for_a_while),
		cmocka_unit_test(a_flapping_link_that_is_the_only_way_is_used),
		cmocka_unit_test(a_restart_sets_nothing_but_reregister),
		cmocka_unit_test(leases_outlive_a_power_cut_of_everything),
		cmocka_unit_test(drains_hold_refuse_and_survive_a_restart),
		cmocka_unit_test(a_reload_applies_whole_or_not_at_all),
		cmocka_unit_test(the_m_key_can_change_while_a_port_is_away),
		cmocka_unit_test(a_new_description_is_read_on_its_trap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
