/* Engines that need SL-to-VL tables come and go. */
#include "tests/fabric/vl_site.h"

#define RING "ring switches=5 hosts=1"

static void configure(struct site *site, bool two_vls, const char *more)
{
	char *text =
		two_vls ? lr_format("routing_engine %s/../../tests/abi/two_vls.so,no_fallback\n%s",
				    getenv("OPENSM_LITE_ENGINE_DIR"), more)
			: lr_format("routing_engine updn\n%s", more);

	write_settings(site, text);
	free(text);
}

static struct site *site_new(const char *shape, bool two_vls, const char *more)
{
	struct site *site = site_open(shape);

	configure(site, two_vls, more);
	site_boot(site);
	return site;
}

static void change(struct site *site, bool restart, bool two_vls, const char *more)
{
	configure(site, two_vls, more);
	take_settings(site, restart);
}

static void engines_change_without_a_loop(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 4; i++) {
		const char *qos = i & 2 ? "qos TRUE\n" : "";
		struct site *site = site_new(RING, false, qos);

		for (uint32_t round = 1; round <= 3; round++) {
			change(site, i & 1, round % 2, qos);
			scene_assert_works(&site->scene);
			assert_int_equal(transit_vl(site, 0), round % 2);
			assert_true(i & 1 || !site->emptied);
		}
		site_free(site);
	}
}

static void maps_stay_while_the_tables_that_need_them_do(void **state)
{
	struct site *site = site_new(RING, true, "qos TRUE\n");
	struct fake_fabric *fabric = site->scene.fabric;

	(void)state;
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		fabric->nodes[sw].failing_attribute = IB_ATTR_LINEARFORWTBL;
	configure(site, false, "qos TRUE\n");
	assert_non_null(strstr(scene_reload(&site->scene), "refuses"));
	scene_run(&site->scene, 30);
	assert_int_equal(transit_vl(site, 0), 1);
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		fabric->nodes[sw].failing_attribute = 0;
	scene_run(&site->scene, 120);
	scene_assert_works(&site->scene);
	assert_int_equal(transit_vl(site, 0), 0);
	site_free(site);
}

static void a_sick_switch_does_not_hold_up_the_others(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 4; i++) {
		struct site *site = site_new("torus sides=3x3 hosts=1", i & 1, "");
		struct fake_node *sick = fake_node(site->scene.fabric, "sw8");
		const struct manager_status *status = manager_status(site->scene.sm->manager);

		sick->mute = i & 2;
		sick->failing_attribute = IB_ATTR_SLVL_TABLE;
		configure(site, !(i & 1), "");
		scene_reload(&site->scene);
		scene_run(&site->scene, 60);
		assert_in_range(status->plans, 2, 30);
		assert_int_equal(transit_vl(site, 0), !(i & 1));
		recount(site);
		scene_run(&site->scene, 120);
		assert_int_equal(site->emptied, 0);
		sick->mute = false;
		sick->failing_attribute = 0;
		scene_run(&site->scene, 120);
		scene_assert_works(&site->scene);
		site_free(site);
	}
}

static void maps_do_not_outlive_their_engine_or_their_setting(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 4; i++) {
		struct site *site = i & 2 ? site_new(RING, true, "engine_options drop_sls=1\n")
					  : site_new(RING, false, "qos TRUE\nqos_sl2vl 0,15\n");

		assert_int_equal(transit_vl(site, 1), LR_VL_DROP);
		change(site, i & 1, false, "");
		assert_int_equal(transit_vl(site, 1), 1);
		assert_int_equal(fake_vl(site->scene.home, 0, 1), 1);
		assert_int_equal(fake_vl(site->scene.home->peer, 0, 1), 1);
		site_free(site);
	}
}

static void a_restart_writes_nothing(void **state)
{
	(void)state;
	for (uint32_t two_vls = 0; two_vls < 2; two_vls++) {
		struct site *site = site_new(RING, two_vls, "");
		const struct fake_counts *counts = &site->scene.fabric->counts;

		assert_true(two_vls || !(counts->gets[IB_ATTR_SLVL_TABLE] + map_writes(site)));
		change(site, true, two_vls, "");
		assert_int_equal(map_writes(site) + counts->sets[IB_ATTR_LINEARFORWTBL], 0);
		assert_true(two_vls || counts->gets[IB_ATTR_SLVL_TABLE] <= 6);
		site_free(site);
	}
}

static void maps_that_were_tampered_with_are_put_right(void **state)
{
	struct site *site = site_new(RING, true, "");
	struct fake_port *out = trunk(site, "sw1", "sw2");

	(void)state;
	memset(out->sl2vl[trunk(site, "sw1", "sw0")->number], 0x22, sizeof(*out->sl2vl));
	change(site, true, true, "");
	assert_int_equal(transit_vl(site, 0), 1);
	site_free(site);
}

static void two_vls_are_repaired_like_one(void **state)
{
	struct site *site = site_new("torus sides=3x3 hosts=2", true, "");
	struct fake_fabric *fabric = site->scene.fabric;
	uint64_t tables = scene_tables(&site->scene);
	uint8_t old[LR_COUNT(site->before)][LR_LFT_BLOCK];
	struct fake_port *cable = fake_port_to(&fabric->nodes[0], &fabric->nodes[1]);
	uint32_t over = scene_routes_over(cable), changed = 0;

	(void)state;
	memcpy(old, site->before, sizeof(old));
	recount(site);
	fake_unplug(cable);
	scene_run(&site->scene, 5);
	scene_assert_works(&site->scene);
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		for (uint32_t lid = 0; lid < LR_LFT_BLOCK; lid++)
			changed += old[sw][lid] != site->before[sw][lid];
	assert_in_range(changed, over, 2 * over);
	assert_int_equal(map_writes(site) + site->emptied, 0);

	fake_plug(cable);
	scene_run(&site->scene, 5);
	assert_int_equal(scene_tables(&site->scene), tables);
	assert_int_equal(site->emptied, 0);
	site_free(site);
}

static void a_repair_leaves_room_for_a_multicast_tree(void **state)
{
	static const struct {
		const char *sw;
		uint8_t port;
	} cuts[] = { { "sw3", 6 }, { "sw1", 6 }, { "sw5", 6 }, { "sw3", 4 }, { "sw7", 5 } };
	struct site *site = site_new("torus sides=3x3", false, "");
	struct fake_fabric *fabric = site->scene.fabric;
	char *engine = lr_format("routing_engine %s/../../tests/abi/two_vls.so\n",
				 getenv("OPENSM_LITE_ENGINE_DIR"));

	(void)state;
	free(test_file_write(site->folder, "opensm.conf", engine));
	assert_string_equal(scene_reload(&site->scene), "");
	for (uint32_t node = fabric->switch_count; node < fabric->node_count; node++) {
		struct fake_port *port = &fabric->nodes[node].ports[1];

		ask(kernel_of(port), request_member(SET, MASK_JOIN, BROADCAST_MGID, port->guid, 1));
	}
	for (size_t i = 0; i < LR_COUNT(cuts); i++) {
		fake_unplug(fake_port(fabric, cuts[i].sw, cuts[i].port));
		scene_run(&site->scene, 5);
		assert_int_equal(manager_snapshot(site->scene.sm->manager)->multicast->split_count,
				 0);
	}
	free(engine);
	site_free(site);
}

static void a_reload_chooses_the_engine_as_a_start_would(void **state)
{
	struct site *site = site_new(RING, false, "");

	(void)state;
	for (int round = 0; round < 4; round++) {
		char *text =
			lr_format("routing_engine %s/../../tests/abi/two_vls.so,updn\nqos TRUE\n%s",
				  getenv("OPENSM_LITE_ENGINE_DIR"),
				  round % 2 ? "" : "qos_vlarb_low 0:4,1:4,2:4,3:4,4:4\n");

		free(test_file_write(site->folder, "opensm.conf", text));
		assert_string_equal(scene_reload(&site->scene), "");
		assert_string_equal(manager_snapshot(site->scene.sm->manager)->routes->engine,
				    round % 2 ? "two_vls" : "updn");
		free(text);
	}
	site_free(site);
}

static void a_reload_may_not_take_what_the_routes_need(void **state)
{
	struct site *site = site_new(RING, true, "");

	(void)state;
	configure(site, true, "max_op_vls 1\n");
	assert_non_null(strstr(scene_reload(&site->scene), "need 2 VLs"));
	configure(site, true, "engine_options drop_sls=1\nsm_sl 1\n");
	assert_non_null(strstr(scene_reload(&site->scene), "SL 1"));
	configure(site, true, "max_op_vls 2\n");
	assert_string_equal(scene_reload(&site->scene), "");
	site_free(site);

	/* Routes that are safe on one VL need one, whatever SLs are in use. */
	site = site_new(RING, false, "max_op_vls 1\nsm_sl 1\n");
	assert_string_equal(scene_reload(&site->scene), "");
	site_free(site);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(engines_change_without_a_loop),
		cmocka_unit_test(maps_stay_while_the_tables_that_need_them_do),
		cmocka_unit_test(a_sick_switch_does_not_hold_up_the_others),
		cmocka_unit_test(maps_do_not_outlive_their_engine_or_their_setting),
		cmocka_unit_test(a_restart_writes_nothing),
		cmocka_unit_test(maps_that_were_tampered_with_are_put_right),
		cmocka_unit_test(two_vls_are_repaired_like_one),
		cmocka_unit_test(a_repair_leaves_room_for_a_multicast_tree),
		cmocka_unit_test(a_reload_chooses_the_engine_as_a_start_would),
		cmocka_unit_test(a_reload_may_not_take_what_the_routes_need),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
