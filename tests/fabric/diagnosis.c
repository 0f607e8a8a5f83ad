/* The checks that need a live fabric: by a scan beside the manager, and by the manager itself. */
#include "ibsmctl/scan.h"
#include "tests/fabric/asking.h"
#include "tests/unit/findings.h"

#define TREE "fat-tree radix=4"
/* Without sweeps, the manager leaves a planted fault alone. */
#define IDLE "sweep_interval", "0"

static struct scene boot(const char *shape, const char *const *pairs)
{
	struct scene scene = scene_new(shape);

	scene_boot(&scene, pairs);
	return scene;
}

/* `noisy`, if not NULL, is a counter that rises by `step` every 10 ms. */
static struct scan_result run_scan(struct scene *scene, const char *m_key, uint64_t *noisy,
				   uint32_t step)
{
	struct transport *transport =
		fake_transport_open(fake_port(scene->fabric, "node00001", 1), false);
	struct scan_result result;
	struct config *config;

	assert_int_equal(config_from_pairs(SETTINGS("m_key", m_key), &config, &result.error), 0);

	struct scanner *scan = scanner_start(scene->fabric->clock, transport, config, &result);

	for (uint32_t ticks = 0; !result.finished; ticks++) {
		assert_in_range(ticks, 0, 6000);
		fake_clock_run(scene->fabric->clock, 10 * US_PER_MS);
		if (noisy)
			*noisy += step;
	}
	assert_int_not_equal(fake_transport_counts(transport)->all_gets, 0);
	assert_int_equal(fake_transport_counts(transport)->all_sets, 0);
	scanner_free(scan);
	transport->ops->close(transport);
	config_unref(config);
	return result;
}

static json_t *judge(struct scan_result result)
{
	assert_string_equal(result.error.text, "");
	return diagnose(result.view);
}

static json_t *scan(struct scene *scene)
{
	return judge(run_scan(scene, "0", NULL, 0));
}

static void a_sound_fabric_has_no_finding(void **state)
{
	static const char *const shapes[] = { TREE " aggregation=1", "fat-tree levels=3 radix=4",
					      "torus sides=3x3" };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(shapes); i++) {
		struct scene scene = boot(shapes[i], SETTINGS(IDLE));

		assert_findings(scan(&scene), "", "broadcast_group");
		assert_findings(diagnose(view_of(scene.sm)), "", "credit_loop");
		scene_end(&scene);
	}
}

static void a_fabric_without_a_manager_is_found(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	assert_findings(scan(&scene), "managers:error:1 port_not_active:error:16", "is in Init");
	scene_end(&scene);
}

static void other_managers_are_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE, "sm_priority", "9"));
	struct fake_port *port = fake_port(scene.fabric, "node00005", 1);
	struct test_manager *other = test_manager_start(port, NULL);

	(void)state;
	scene_run(&scene, 5);
	assert_findings(scan(&scene), "", "standby");
	fake_transport_freeze(other->transport, true);
	assert_findings(scan(&scene), "managers:warning:1", "does not answer");
	test_manager_kill(other);

	struct view view = view_of(scene.sm);

	assert_int_equal(view.manager_count, 2);
	view.managers[1].answers = true;
	view.managers[1].key_matches = false;
	view.managers[1].state = SM_MASTER;
	assert_findings(diagnose(view),
			"managers:error:2 config_drift:warning:1 managers:warning:1", "node00005");
	view = view_of(scene.sm);
	view.managers[1].barred = true;
	assert_findings(diagnose(view), "managers:error:1", "not in allowed_sm_guids");
	scene_end(&scene);
}

static void links_that_are_too_small_for_a_group_are_found(void **state)
{
	static const char *const cases[][4] = {
		{ "Default=0x7fff, ipoib : ALL=full;\n", "", "", "" },
		{ "Default=0x7fff, ipoib, mtu=5 : ALL=full;\n", "group_members:error:1",
		  "group_members:error:1", "group ff12:401b:ffff::ffff:ffff needs 4096 bytes" },
		{ "Default=0x7fff, ipoib : ALL=full;\nb=0x2, ipoib, mtu=5 : SELF=full;\n", "", "",
		  "" },
		{ "Default=0x7fff, ipoib : ALL=full;\nb=0x2, ipoib, rate=17 : SELF=full;\n",
		  "group_members:error:1", "", "100 Gb/s; group ff12:401b:8002::ffff:ffff" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		char *folder = test_folder_new();
		char *path = test_file_write(folder, "partitions.conf", cases[i][0]);
		struct scene scene = scene_new(TREE);

		fake_port(scene.fabric, "node00005", 1)->mtu_capability = 4;
		scene_boot(&scene, SETTINGS(IDLE, "partition_config_file", path));

		const char *seen_by_all = *cases[i][2] ? cases[i][3] : "";

		assert_findings(diagnose_as(view_of(scene.sm), RANK_GROUP), cases[i][1],
				cases[i][3]);
		assert_findings(diagnose(view_of(scene.sm)), cases[i][2], seen_by_all);
		assert_findings(scan(&scene), cases[i][2], seen_by_all);
		scene_end(&scene);
		free(path);
		test_folder_free(folder);
	}
}

static void a_missing_broadcast_group_is_found(void **state)
{
	static const char *const cases[][2] = {
		{ "Default=0x7fff : ALL=full;\n", "broadcast_group:error:1" },
		{ "Default=0x7fff : ALL=full;\nip=0x2, ipoib : ALL=full;\n", "" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		char *folder = test_folder_new();
		char *path = test_file_write(folder, "partitions.conf", cases[i][0]);
		struct scene scene = boot(TREE, SETTINGS(IDLE, "partition_config_file", path));

		assert_findings(scan(&scene), cases[i][1], "");
		assert_findings(diagnose(view_of(scene.sm)), cases[i][1], "");
		scene_end(&scene);
		free(path);
		test_folder_free(folder);
	}
}

static void a_silent_administrator_is_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));

	(void)state;
	*fake_lft(fake_node(scene.fabric, "leaf0"), scene.home->lid) = LR_NO_ROUTE;
	assert_findings(scan(&scene),
			"broadcast_group:error:1 unreachable:error:1 error_counters:warning:1 "
			"unreachable:warning:1",
			"administrator does not answer");
	scene_end(&scene);
}

static void a_mute_device_is_found(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_node(scene.fabric, "node00006")->mute = true;
	scene.sm = test_manager_start(scene.home, SETTINGS(IDLE));
	scene_run(&scene, 20);
	assert_findings(scan(&scene), "mute:error:1", "leaf3");
	assert_findings(diagnose(view_of(scene.sm)), "mute:error:1", "leaf3");
	scene_end(&scene);
}

static void a_duplicate_guid_is_found(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_copy_guids(fake_node(scene.fabric, "node00006"), fake_node(scene.fabric, "node00000"));
	scene.sm = test_manager_start(scene.home, SETTINGS(IDLE));
	scene_run(&scene, 20);
	assert_findings(scan(&scene), "duplicate_guid:error:1", "leaf3");
	assert_findings(diagnose(view_of(scene.sm)), "duplicate_guid:error:1", "leaf3");
	scene_end(&scene);
}

static void a_device_that_refuses_is_found(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_node(scene.fabric, "node00006")->failing_attribute = IB_ATTR_PORT_INFO;
	scene.sm = test_manager_start(scene.home, SETTINGS(IDLE));
	scene_run(&scene, 20);
	assert_findings(scan(&scene), "port_not_active:error:1", "node00006");
	assert_findings(diagnose(view_of(scene.sm)), "refused:error:1", "node00006");
	scene_end(&scene);
}

static void a_switch_without_a_table_is_found(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_node(scene.fabric, "spine1")->facts.lft_capacity = 0;
	scene.sm = test_manager_start(scene.home, SETTINGS(IDLE));
	scene_run(&scene, 20);
	assert_findings(diagnose(view_of(scene.sm)), "port_not_active:error:4 unusable:error:1",
			"no linear forwarding table");
	scene_end(&scene);
}

static void mismatched_ends_are_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));
	struct fake_port *one = fake_port(scene.fabric, "leaf2", 3);
	struct fake_port *other = fake_port(scene.fabric, "leaf3", 4);

	(void)state;
	one->mtu = 4;
	other->vls = 1;
	assert_findings(scan(&scene), "mtu_mismatch:error:1 vl_mismatch:error:1", "leaf2");
	one->peer->mtu = 4;
	other->peer->vls = 1;
	assert_findings(scan(&scene), "mtu_mismatch:warning:1 vl_mismatch:warning:1",
			"2048 bytes, where most links have 4096");
	one->mtu_capability = 4;
	other->vl_capability = 1;
	assert_findings(scan(&scene), "", "");
	scene_end(&scene);
}

static void a_degraded_link_is_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));
	struct fake_port *port = fake_port(scene.fabric, "node00004", 1);

	(void)state;
	port->lanes = port->peer->lanes = 1;
	port->speed = port->peer->speed = LR_QDR;
	assert_findings(scan(&scene), "link_speed:error:1 link_width:error:1",
			"runs at 1xQDR; both ends support EDR");
	scene_end(&scene);
}

static void a_flapping_link_is_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS("flap_threshold", "5"));
	struct fake_port *port = fake_port(scene.fabric, "leaf2", 3);

	(void)state;
	for (uint32_t flaps = 1; flaps <= 5; flaps++) {
		fake_unplug(port);
		scene_run(&scene, 1);
		fake_plug(port);
		scene_run(&scene, 3);
		assert_findings(diagnose(view_of(scene.sm)),
				flaps < 3   ? ""
				: flaps < 5 ? "flapping:warning:1"
					    : "flapping:error:1",
				flaps < 3 ? "" : "leaf2");
	}
	scene_end(&scene);
}

static void only_rising_counters_are_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));
	struct fake_port *port = fake_port(scene.fabric, "spine1", 2);
	uint64_t *symbols = fake_counter(port, IB_PC_ERR_SYM_F);
	uint64_t *discards = fake_counter(port, IB_PC_XMT_DISCARDS_F);

	(void)state;
	*symbols = 700;
	assert_findings(scan(&scene), "", "error_counters");
	assert_int_equal(*symbols, 700);
	assert_findings(judge(run_scan(&scene, "0", discards, 5)), "error_counters:warning:1",
			"transmit_discards +");
	assert_findings(judge(run_scan(&scene, "0", symbols, 5)), "error_counters:error:1",
			"spine1");
	scene_end(&scene);
}

static void a_black_hole_and_a_stolen_lid_are_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));
	struct fake_port *victim = fake_port(scene.fabric, "node00006", 1);
	uint8_t *entry = fake_lft(fake_node(scene.fabric, "leaf2"), victim->lid), before = *entry;

	(void)state;
	*entry = LR_NO_ROUTE;
	assert_findings(scan(&scene), "unreachable:error:1 unreachable:warning:1", "one of 2 such");
	*fake_lft(fake_node(scene.fabric, "leaf2"), victim->lid) = before;
	victim->lid = fake_port(scene.fabric, "node00007", 1)->lid;
	assert_findings(scan(&scene),
			"duplicate_lid:error:1 unreachable:error:1 unreachable:warning:1",
			"node00007");
	victim->lid = 0xffff;
	assert_findings(scan(&scene), "unreachable:error:1", "no LID");
	scene_end(&scene);
}

static void a_credit_loop_is_found(void **state)
{
	struct scene scene = boot("ring switches=5 hosts=2", SETTINGS(IDLE));
	struct fake_fabric *fabric = scene.fabric;

	(void)state;
	for (uint32_t i = 0; i < 5; i++) {
		char name[8], next[8];

		snprintf(name, sizeof(name), "sw%u", i);
		snprintf(next, sizeof(next), "sw%u", (i + 1) % 5);

		struct fake_node *node = fake_node(fabric, name);
		uint8_t onward = fake_port_to(node, fake_node(fabric, next))->number;

		for (uint16_t lid = 1; lid <= node->lft_top; lid++)
			if (*fake_lft(node, lid) > 2)
				*fake_lft(node, lid) = onward;
	}

	struct scan_result result = run_scan(&scene, "0", NULL, 0);

	result.view.probe.several_sls = true;
	assert_findings(judge(result), "credit_loop:warning:1", "several SLs");
	assert_findings(scan(&scene), "credit_loop:error:1", "back to the start");
	scene_end(&scene);
}

static void a_protected_fabric_needs_its_key(void **state)
{
	struct scene scene =
		boot(TREE, SETTINGS(IDLE, "m_key", "0x5ec2e7", "m_key_protection_level", "2"));
	struct scan_result result = run_scan(&scene, "0", NULL, 0);

	(void)state;
	assert_null(result.view.snapshot);
	assert_non_null(strstr(result.error.text, "--m_key"));
	assert_findings(judge(run_scan(&scene, "0x5ec2e7", NULL, 0)), "", "master");
	scene_end(&scene);
}

static void the_daemons_own_troubles_are_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));
	struct view view = view_of(scene.sm);

	(void)state;
	lr_error_set(&view.daemon->manager.problem, "no engine");
	view.daemon->store = (struct store_health){ .failing = true, .problem = "disk full" };
	assert_findings(diagnose(view), "routing:error:1 store:warning:1", "disk full");
	scene_end(&scene);
}

static void a_scan_finds_every_full_error_counter(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));
	struct fake_port *port = fake_port(scene.fabric, "node00005", 1);

	(void)state;
	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++) {
		char *words = lr_format(": %s\"", counter_name(counter));

		port->counters[counter] = UINT16_MAX;
		assert_findings(scan(&scene), "error_counters:warning:1", words);
		port->counters[counter] = 0;
		free(words);
	}
	*fake_counter(port, IB_PC_XMT_WAIT_F) = UINT32_MAX;
	*fake_counter(port, IB_PC_ERR_SYM_F) = UINT16_MAX - 1;
	assert_findings(scan(&scene), "", "");
	scene_end(&scene);
}

/* It gives up on them in the end, and those that it never asked are unchecked too. */
static void a_scan_names_each_port_that_it_could_not_read(void **state)
{
	struct scene scene = boot("fat-tree radix=12", SETTINGS(IDLE));
	struct fake_port *scanner = fake_port(scene.fabric, "node00001", 1);
	uint8_t *entry = fake_lft(fake_node(scene.fabric, "leaf3"), scanner->lid);

	(void)state;
	*entry = LR_NO_ROUTE;
	assert_findings(scan(&scene),
			"unreachable:error:1 error_counters:warning:18 unreachable:warning:1",
			"could not be read");
	for (uint32_t leaf = 1; leaf < 12; leaf++) {
		char name[8];

		snprintf(name, sizeof(name), "leaf%u", leaf);
		*fake_lft(fake_node(scene.fabric, name), scanner->lid) = LR_NO_ROUTE;
	}

	struct scan_result result = run_scan(&scene, "0", NULL, 0);
	uint32_t failing = 0;

	for (uint32_t port = 0; port < result.view.topology->port_count; port++)
		failing += result.view.counters->ports[port].failing;
	assert_in_range(failing, 11 * 18, result.view.topology->port_count);
	view_clear(&result.view);
	scene_end(&scene);
}

static void a_limited_device_is_a_warning(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_node(scene.fabric, "leaf1")->failing_attribute = IB_ATTR_VL_ARBITRATION;
	fake_node(scene.fabric, "node00005")->ignored_attribute = IB_ATTR_NODE_DESC;
	scene_boot(&scene, SETTINGS(IDLE, "qos", "TRUE"));
	assert_findings(diagnose(view_of(scene.sm)), "limited:warning:2", "VLArbitrationTable");
	assert_findings(scan(&scene), "limited:warning:1", "NodeDescription");
	scene_end(&scene);
}

static void a_slow_device_is_a_warning(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_node(scene.fabric, "node00005")->delay_ms = 300;
	scene_boot(&scene, SETTINGS(IDLE));
	assert_findings(diagnose(view_of(scene.sm)), "slow:warning:1", "node00005");
	assert_findings(scan(&scene), "slow:warning:1", "node00005");
	scene_end(&scene);
}

static void adaptive_routing_is_an_error(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));

	(void)state;
	test_manager_stop(scene.sm);
	fake_node(scene.fabric, "spine1")->adaptive_routing = true;
	scene_boot(&scene, SETTINGS(IDLE));
	assert_findings(diagnose(view_of(scene.sm)), "adaptive_routing:error:1", "spine1");
	assert_findings(scan(&scene), "adaptive_routing:error:1", "spine1");
	scene_end(&scene);
}

static void a_link_that_reports_errors_is_found(void **state)
{
	struct scene scene = boot(TREE, SETTINGS(IDLE));

	(void)state;
	for (int trap = 0; trap < 10; trap++) {
		fake_raise_trap(fake_port(scene.fabric, "leaf2", 3), 129);
		scene_run(&scene, 2);
	}
	assert_findings(diagnose(view_of(scene.sm)), "error_traps:error:1", "leaf2");
	scene_end(&scene);
}

static void a_cable_that_drops_everything_is_found(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *cable = fake_port(scene.fabric, "leaf3", 3);

	(void)state;
	cable->drops_all = cable->peer->drops_all = true;
	scene_run(&scene, 120);
	assert_findings(diagnose(view_of(scene.sm)), "mute:error:2", "drop packets");
	assert_findings(scan(&scene), "mute:error:2 missing_cable:warning:1", "leaf3");
	scene_end(&scene);
}

static void a_link_that_fell_from_fdr10_to_qdr_is_found(void **state)
{
	struct scene scene = scene_new(TREE " speed=FDR10");
	struct fake_port *port = fake_port(scene.fabric, "leaf2", 3);

	(void)state;
	scene_boot(&scene, SETTINGS(IDLE));
	assert_findings(scan(&scene), "", "");
	port->speed = port->peer->speed = LR_QDR;
	assert_findings(scan(&scene), "link_speed:error:1",
			"runs at 4xQDR; both ends support FDR10");
	scene_end(&scene);
}

static void a_scan_judges_routes_on_the_vls_that_they_have(void **state)
{
	struct scene scene = scene_new("ring switches=5");
	char *engine = lr_format("%s/../../tests/abi/two_vls.so,no_fallback",
				 getenv("OPENSM_LITE_ENGINE_DIR"));

	(void)state;
	scene_boot(&scene, SETTINGS("routing_engine", engine));
	assert_findings(scan(&scene), "", "credit_loop");
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++) {
		const struct fake_node *node = &scene.fabric->nodes[sw];

		for (uint32_t out = 1; out <= node->facts.port_count; out++)
			memset(node->ports[out].sl2vl, 0,
			       (node->facts.port_count + 1) * sizeof(*node->ports->sl2vl));
	}
	assert_findings(scan(&scene), "credit_loop:error:1", "sw0");
	free(engine);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sound_fabric_has_no_finding),
		cmocka_unit_test(a_fabric_without_a_manager_is_found),
		cmocka_unit_test(other_managers_are_found),
		cmocka_unit_test(links_that_are_too_small_for_a_group_are_found),
		cmocka_unit_test(a_missing_broadcast_group_is_found),
		cmocka_unit_test(a_silent_administrator_is_found),
		cmocka_unit_test(a_mute_device_is_found),
		cmocka_unit_test(a_scan_judges_routes_on_the_vls_that_they_have),
		cmocka_unit_test(a_duplicate_guid_is_found),
		cmocka_unit_test(a_device_that_refuses_is_found),
		cmocka_unit_test(a_switch_without_a_table_is_found),
		cmocka_unit_test(mismatched_ends_are_found),
		cmocka_unit_test(a_degraded_link_is_found),
		cmocka_unit_test(a_flapping_link_is_found),
		cmocka_unit_test(only_rising_counters_are_found),
		cmocka_unit_test(a_black_hole_and_a_stolen_lid_are_found),
		cmocka_unit_test(a_credit_loop_is_found),
		cmocka_unit_test(a_protected_fabric_needs_its_key),
		cmocka_unit_test(the_daemons_own_troubles_are_found),
		cmocka_unit_test(a_scan_finds_every_full_error_counter),
		cmocka_unit_test(a_scan_names_each_port_that_it_could_not_read),
		cmocka_unit_test(a_limited_device_is_a_warning),
		cmocka_unit_test(a_slow_device_is_a_warning),
		cmocka_unit_test(adaptive_routing_is_an_error),
		cmocka_unit_test(a_link_that_reports_errors_is_found),
		cmocka_unit_test(a_cable_that_drops_everything_is_found),
		cmocka_unit_test(a_link_that_fell_from_fdr10_to_qdr_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
