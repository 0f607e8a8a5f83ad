/* The default outside trees: routes on a pair of VLs, on live switches. */
#include "tests/fabric/vl_site.h"

#define TORUS "torus sides=5x5 hosts=1"
enum { SWITCHES = 25, TRUNKS = 4 };

static const struct lr_routes *routes_of(const struct site *site)
{
	return manager_snapshot(site->scene.sm->manager)->routes;
}

static void boot_with(struct site *site, const char *settings)
{
	write_settings(site, settings);
	site_boot(site);
}

static struct site *site_with(const char *settings)
{
	struct site *site = site_open(TORUS);

	boot_with(site, settings);
	return site;
}

static uint8_t first_vl(struct site *site, uint8_t sl)
{
	return fake_vl(trunk(site, "sw1", "sw2"), 0, sl);
}

static uint32_t weight_of(const struct fake_port *port, bool high, uint8_t vl)
{
	uint32_t weight = 0;

	for (uint32_t i = 0; i < SMP_DATA_SIZE; i += 2)
		weight += port->arbitration[high][i] == vl ? port->arbitration[high][i + 1] : 0;
	return weight;
}

static void join_all(struct site *site)
{
	for (uint32_t host = 0; host < SWITCHES; host++) {
		struct fake_port *port = host_port(&site->scene, host);

		ask(kernel_of(port), request_member(SET, MASK_JOIN, BROADCAST_MGID, port->guid, 1));
	}
	scene_run(&site->scene, 1);
}

static void assert_broadcast_arrives(struct site *site)
{
	struct fake_fabric *fabric = site->scene.fabric;
	uint32_t *copies = lr_alloc(fabric->port_count, sizeof(*copies)), all = 0;

	assert_true(fake_walk_multicast(site->scene.home, LR_FIRST_MLID, copies));
	for (uint32_t port = 0; port < fabric->port_count; port++) {
		assert_in_range(copies[port], 0, 1);
		all += copies[port];
	}
	assert_int_equal(all, SWITCHES - 1);
	free(copies);
}

static void only_the_maps_between_cables_onto_trunks_are_written(void **state)
{
	struct site *site = site_with("");
	struct fake_port *out = trunk(site, "sw1", "sw2"), *host = host_port(&site->scene, 7);

	(void)state;
	assert_string_equal(routes_of(site)->engine, "turns");
	/* From port 0, the host and the other trunks. */
	assert_int_equal(map_writes(site), SWITCHES * TRUNKS * (2 + TRUNKS - 1));
	for (uint32_t sl = 0; sl < LR_SL_COUNT; sl++)
		assert_true(first_vl(site, sl) == 0 && transit_vl(site, sl) == 1);
	for (int high = 0; high < 2; high++)
		assert_true(weight_of(out, high, 0) &&
			    weight_of(out, high, 0) == weight_of(out, high, 1));

	recount(site);
	fake_reboot(host->node);
	scene_run(&site->scene, 30);
	scene_assert_works(&site->scene);
	assert_int_equal(map_writes(site) + site->scene.fabric->counts.sets[IB_ATTR_LINEARFORWTBL],
			 0);
	site_free(site);
}

static void a_port_that_changes_its_kind_gets_other_maps(void **state)
{
	struct site *site = site_with("");
	struct fake_port *was_trunk = trunk(site, "sw1", "sw0"), *far = was_trunk->peer;
	struct fake_port *host = host_port(&site->scene, 7), *was_host = host->peer;
	struct fake_port *onward = trunk(site, "sw7", "sw8");

	(void)state;
	fake_unplug(was_trunk);
	fake_unplug(host);
	scene_run(&site->scene, 5);
	fake_connect(host, was_trunk);
	fake_connect(far, was_host);
	scene_run(&site->scene, 60);
	scene_assert_works(&site->scene);
	assert_int_equal(fake_vl(trunk(site, "sw1", "sw2"), was_trunk->number, 0), 0);
	assert_int_equal(fake_vl(onward, was_host->number, 0), 1);
	/* A switch's own maps may lead to any VL. */
	for (uint8_t vl = 0; vl < 8; vl++)
		assert_true(weight_of(was_trunk, false, vl) + weight_of(was_trunk, true, vl) > 0);
	site_free(site);
}

static void multicast_and_routes_outlive_faults_and_managers(void **state)
{
	struct site *site = site_with("rebalance_delay 0\n");
	struct fake_fabric *fabric = site->scene.fabric;

	(void)state;
	join_all(site);
	for (uint32_t sw = 0; sw < SWITCHES; sw += 3) {
		struct fake_port *cable = fabric->nodes[sw].ports + 1;

		while (!cable->plugged || !fake_is_switch(cable->peer->node))
			cable++;
		fake_unplug(cable);
		scene_run(&site->scene, 2);
		scene_assert_works(&site->scene);
		assert_broadcast_arrives(site);
	}
	assert_int_equal(scene_log_count(&site->scene, "afresh"), 0);

	/* It has no state folder, and so knows only what the switches hold. */
	take_settings(site, true);
	assert_int_equal(map_writes(site) + fabric->counts.sets[IB_ATTR_LINEARFORWTBL], 0);
	join_all(site);
	assert_broadcast_arrives(site);
	site_free(site);
}

/* Without the hosts of every other switch, auto takes the torus for a tree. */
static void a_new_manager_keeps_two_vls_while_hosts_are_away(void **state)
{
	(void)state;
	for (int qos = 0; qos < 2; qos++) {
		struct site *site =
			site_with(qos ? "rebalance_delay 0\nqos TRUE\n" : "rebalance_delay 0\n");

		for (uint32_t host = 2; host < SWITCHES; host += 2)
			fake_power_off(host_port(&site->scene, host)->node);
		scene_run(&site->scene, 5);
		take_settings(site, true);
		assert_string_equal(routes_of(site)->engine, "turns");
		assert_string_equal(routes_of(site)->asked, "auto");
		assert_int_equal(site->emptied + map_writes(site), 0);
		site_free(site);
	}
}

#define CLASSES "qos TRUE\nqos_vlarb_high 0:0\nqos_vlarb_low 0:200,5:50\nqos_sl2vl "

static void qos_classes_get_a_pair_each(void **state)
{
	struct site *site = site_with(CLASSES "0,5,0,0,15\n");
	struct fake_port *out = trunk(site, "sw1", "sw2");

	(void)state;
	assert_true(first_vl(site, 0) == 0 && transit_vl(site, 0) == 1);
	assert_true(first_vl(site, 1) == 2 && transit_vl(site, 1) == 3);
	assert_int_equal(transit_vl(site, 4), LR_VL_DROP);
	for (uint8_t vl = 0; vl < 4; vl++)
		assert_int_equal(weight_of(out, false, vl), vl < 2 ? 200 : 50);
	assert_int_equal(fake_vl(site->scene.home, 0, 1), 5);
	assert_int_equal(fake_vl(site->scene.home->peer, 0, 1), 5);

	write_settings(site, CLASSES "5,0\n");
	take_settings(site, false);
	scene_assert_works(&site->scene);
	assert_true(first_vl(site, 0) == 2 && transit_vl(site, 0) == 3);
	assert_int_equal(site->scene.fabric->counts.sets[IB_ATTR_LINEARFORWTBL], 0);
	site_free(site);
}

static void classes_that_do_not_fit_keep_their_vls(void **state)
{
	static const char many[] = "qos TRUE\nqos_sl2vl 0,1,2,3,4,5,6,7\n";

	(void)state;
	for (int from_the_start = 0; from_the_start < 2; from_the_start++) {
		struct site *site = site_with(from_the_start ? many : "");

		write_settings(site, many);
		take_settings(site, false);
		scene_assert_works(&site->scene);
		assert_null(routes_of(site)->vl_map);
		for (uint8_t sl = 0; sl < 8; sl++)
			assert_true(first_vl(site, sl) == sl && transit_vl(site, sl) == sl);
		site_free(site);
	}
}

static void a_switch_that_cannot_pair_still_serves(void **state)
{
	enum { ONE_VL, REFUSES_MAPS, REFUSES_WEIGHTS, KEEPS_WEIGHTS, IGNORES_WEIGHTS, FLAWS };

	(void)state;
	for (int flaw = 0; flaw < FLAWS; flaw++) {
		struct site *site = site_open(TORUS);
		struct fake_node *old = fake_node(site->scene.fabric, "sw12");

		for (uint32_t number = 0; number <= old->facts.port_count && flaw == ONE_VL;
		     number++)
			old->ports[number].vl_capability = 1;
		old->failing_attribute = flaw == REFUSES_MAPS	   ? IB_ATTR_SLVL_TABLE
					 : flaw == REFUSES_WEIGHTS ? IB_ATTR_VL_ARBITRATION
								   : 0;
		old->frozen_attribute = flaw == KEEPS_WEIGHTS ? IB_ATTR_VL_ARBITRATION : 0;
		old->ignored_attribute = flaw == IGNORES_WEIGHTS ? IB_ATTR_VL_ARBITRATION : 0;
		boot_with(site, "");
		assert_int_equal(transit_vl(site, 0), 1);
		assert_int_equal(fake_vl(trunk(site, "sw11", "sw12"),
					 trunk(site, "sw11", "sw10")->number, 0),
				 0);
		assert_int_equal(fake_vl(trunk(site, "sw12", "sw13"),
					 trunk(site, "sw12", "sw11")->number, 0),
				 0);
		assert_true(scene_routes_over(trunk(site, "sw11", "sw12")) > 0);
		scene_run(&site->scene, 100);
		recount(site);
		scene_run(&site->scene, 1000);
		assert_int_equal(site->scene.fabric->counts.sets[IB_ATTR_LINEARFORWTBL], 0);
		site_free(site);
	}
}

static void a_lower_limit_on_vls_takes_effect_link_by_link(void **state)
{
	struct site *site = site_with("");
	struct fake_port *cable = trunk(site, "sw1", "sw2");

	(void)state;
	write_settings(site, "max_op_vls 1\nsm_sl 3\n");
	take_settings(site, false);
	assert_int_equal(site->scene.fabric->counts.sets[IB_ATTR_LINEARFORWTBL], 0);
	fake_unplug(cable);
	scene_run(&site->scene, 2);
	fake_plug(cable);
	scene_run(&site->scene, 60);
	scene_assert_works(&site->scene);
	assert_true(cable->vls == 1 && transit_vl(site, 0) == 0 && scene_routes_over(cable));
	assert_int_equal(scene_log_count(&site->scene, "afresh"), 0);
	site_free(site);
}

/* The proof takes it for a source, whose next turn is free. So its packets must leave on VL0. */
static void a_switch_that_is_left_out_sends_as_a_host_does(void **state)
{
	struct site *site = site_with("");
	struct fake_node *silent = fake_node(site->scene.fabric, "sw12");
	struct fake_port *onward = trunk(site, "sw11", "sw10");
	uint8_t from = trunk(site, "sw11", "sw12")->number;

	(void)state;
	silent->mute = true;
	test_manager_stop(site->scene.sm);
	site->scene.sm = test_manager_start(site->scene.home, SETTINGS("config_file", site->path));
	scene_run(&site->scene, 120);
	assert_int_equal(routes_of(site)->topology->switch_count, SWITCHES - 1);
	assert_int_equal(fake_vl(onward, from, 0), 0);
	silent->mute = false;
	scene_run(&site->scene, 120);
	scene_assert_works(&site->scene);
	assert_int_equal(fake_vl(onward, from, 0), 1);
	site_free(site);
}

static void one_vl_comes_and_goes(void **state)
{
	struct site *site = site_with("routing_engine updn\n");

	(void)state;
	for (uint32_t round = 0; round < 4; round++) {
		write_settings(site,
			       round % 2 ? "routing_engine updn\n" : "routing_engine turns\n");
		take_settings(site, round / 2);
		scene_assert_works(&site->scene);
		assert_int_equal(transit_vl(site, 0), !(round % 2));
	}
	site_free(site);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_maps_between_cables_onto_trunks_are_written),
		cmocka_unit_test(a_port_that_changes_its_kind_gets_other_maps),
		cmocka_unit_test(multicast_and_routes_outlive_faults_and_managers),
		cmocka_unit_test(a_new_manager_keeps_two_vls_while_hosts_are_away),
		cmocka_unit_test(qos_classes_get_a_pair_each),
		cmocka_unit_test(classes_that_do_not_fit_keep_their_vls),
		cmocka_unit_test(a_switch_that_cannot_pair_still_serves),
		cmocka_unit_test(a_lower_limit_on_vls_takes_effect_link_by_link),
		cmocka_unit_test(a_switch_that_is_left_out_sends_as_a_host_does),
		cmocka_unit_test(one_vl_comes_and_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
