/* Planned work, by the commands that a script would give. */
#include "tests/fabric/asking.h"

#include <string.h>

#define TREE "fat-tree levels=2 radix=8"

static uint64_t max_load(const json_t *result, const char *when)
{
	return (uint64_t)json_number_at(json_object_get(result, when), "max_load");
}

static struct scene boot(const char *shape, const char *const *pairs)
{
	struct scene scene = scene_new(shape);

	scene_boot(&scene, pairs);
	return scene;
}

static struct fake_port *cable(struct scene *scene, const char *from, const char *to)
{
	return fake_port_to(fake_node(scene->fabric, from), fake_node(scene->fabric, to));
}

static void bounce(struct scene *scene, struct fake_port *port, uint32_t times)
{
	while (times--) {
		fake_unplug(port);
		scene_run(scene, 1);
		fake_plug(port);
		scene_run(scene, 3);
	}
}

static void a_drain_that_gives_way_says_so(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *last = cable(&scene, "leaf5", "spine3");

	(void)state;
	assert_in_force(ask(&scene, "drain", "{'name':'spine[0-2]'}"), true);
	assert_metric(&scene, "\nopensm_lite_drains_given_way 0\n");
	fake_unplug(last);
	scene_run(&scene, 2);
	assert_int_not_equal(scene_routes_over(cable(&scene, "leaf5", "spine0")), 0);
	assert_holds(assert_holds(ask(&scene, "status", "{}"), "'in_force':false,'gave_way':true"),
		     "'in_force':true,'gave_way':false");
	assert_holds(ask(&scene, "diag", "{}"), "'check':'drain','severity':'error'");
	assert_metric(&scene, "\nopensm_lite_drains_given_way 1\n");
	assert_in_force(ask(&scene, "drain", "{'name':'spine0'}"), false);
	assert_in_force(ask(&scene, "drain", "{'name':'spine1'}"), true);
	assert_int_equal(scene_log_count(&scene, "is drained, but carries traffic"), 1);
	fake_plug(last);
	scene_run(&scene, 3);
	assert_false(holds(ask(&scene, "drains", "{}"), "'in_force':false"));
	assert_false(holds(ask(&scene, "diag", "{}"), "'check':'drain'"));
	assert_int_equal(scene_log_count(&scene, "carries no more traffic"), 1);
	scene_end(&scene);
}

static void a_cable_gives_way_too_unless_its_hosts_were_given_up(void **state)
{
	struct scene scene = boot("fat-tree levels=2 radix=4", NULL);

	(void)state;
	assert_in_force(ask(&scene, "drain", "{'name':'spine0--leaf2'}"), true);
	fake_unplug(cable(&scene, "leaf2", "spine1"));
	scene_run(&scene, 2);
	assert_holds(ask(&scene, "drains", "{}"), "'gave_way':true");
	assert_holds(assert_in_force(ask(&scene, "drain", "{'name':'leaf2--spine0','force':true}"),
				     true),
		     "'host_list':'node[00004-00005]'");
	assert_int_equal(json_array_size(json_object_get(ask(&scene, "drains", "{}"), "drains")),
			 1);
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void several_drain_as_one_change_at_the_cost_foretold(void **state)
{
	char *folder = test_folder_new();
	const char *const *settings = SETTINGS("state_dir", folder);
	struct scene scene = boot(TREE, settings);
	const struct intent *intent = store_intent(manager_store(scene.sm->manager));
	uint64_t tables = scene_tables(&scene), plans = manager_status(scene.sm->manager)->plans;

	(void)state;
	assert_holds(ask(&scene, "drain", "{'name':['spine0','spine9']}"), "fits nothing");
	assert_holds(ask(&scene, "drain", "{'name':'spine*'}"), "ambiguous");
	assert_holds(ask(&scene, "drain", "{'name':[]}"), "'error'");
	assert_holds(ask(&scene, "drain", "{'name':'spine0','reason':'%0200d'}", 0), "at most");
	assert_holds(ask(&scene, "drain", "{'name':'spine[0-3]'}"), "would cut off 28 host ports");

	const json_t *result =
		ask(&scene, "drain", "{'name':['spine[0-1]','spine2'],'dry_run':true}");
	uint64_t blocks = (uint64_t)json_number_at(assert_in_force(result, true), "blocks");

	assert_int_equal(max_load(result, "before"), 28);
	assert_int_equal(max_load(result, "after"), 4 * 28);
	assert_ptr_equal(store_intent(manager_store(scene.sm->manager)), intent);
	assert_int_equal(scene_tables(&scene), tables);
	scene_recount(&scene);
	result = ask(&scene, "drain", "{'name':['spine[0-2]','spine1'],'reason':'new\\noptics'}");
	assert_int_equal(max_load(assert_in_force(result, true), "after"), 4 * 28);
	assert_int_equal(json_array_size(json_object_get(result, "drains")), 3);
	assert_int_equal(scene.fabric->counts.sets[UMAD_SM_ATTR_LINEAR_FT], blocks);
	assert_int_equal(manager_status(scene.sm->manager)->plans, plans + 1);
	test_manager_stop(scene.sm);
	scene_boot(&scene, settings);
	assert_holds(ask(&scene, "drain", "{'name':'spine2'}"), "'reason':'new?optics'");
	assert_holds(ask(&scene, "undrain", "{'name':['spine0','spine3']}"), "is not drained");
	assert_int_equal(store_intent(manager_store(scene.sm->manager))->drain_count, 3);
	fake_power_off(fake_node(scene.fabric, "spine1"));
	scene_run(&scene, 2);
	assert_holds(ask(&scene, "undrain", "{'name':'spine[0-2]'}"), "'away':[{'kind':'switch'");
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[]");
	scene_end(&scene);
	test_folder_free(folder);
}

static void a_leaf_takes_force_and_keeps_its_routes(void **state)
{
	struct scene scene = boot(TREE, NULL);
	uint64_t tables = scene_tables(&scene);

	(void)state;
	assert_holds(ask(&scene, "drain", "{'name':'leaf2'}"), "--force: node[00008-00011]'");
	assert_holds(ask(&scene, "drain", "{'name':'leaf2','dry_run':true}"), "takes --force");
	assert_holds(ask(&scene, "drain", "{'name':'leaf0','dry_run':true,'force':true}"),
		     "'host_list':'node[00000-00003]','manager_cut_off':true");
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[]");

	const json_t *result = ask(&scene, "drain", "{'name':['leaf2','node00020'],'force':true}");

	assert_holds(assert_in_force(result, true), "'hosts_cut_off':5");
	assert_holds(result, "'host_list':'node[00008-00011,00020]','manager_cut_off':false");
	scene_run(&scene, 20);
	assert_int_equal(scene_tables(&scene), tables);
	assert_false(holds(ask(&scene, "links", "{'select':['leaf2']}"), "'drained':false"));
	scene_end(&scene);
}

static void a_switch_with_hosts_is_taken_out_of_the_way_of_others(void **state)
{
	struct scene scene = boot("torus sides=4x4", NULL);
	struct fake_node *node = &scene.fabric->nodes[5];

	(void)state;
	assert_ptr_not_equal(node, scene.home->peer->node);
	assert_in_force(ask(&scene, "drain", "{'name':'%s','force':true}", node->facts.name), true);
	scene_assert_works(&scene);
	forbid_lines(scene.sm, LOG_ERR);
	fake_power_off(node);
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++)
		for (uint32_t n = 1; n <= node->facts.port_count; n++) {
			struct fake_port *far = node->ports[n].peer;
			const struct fake_port *own = scene.fabric->nodes[sw].ports;

			if (far && fake_is_switch(far->node) && own->node != node)
				assert_int_not_equal(*fake_lft(far->node, own->lid), far->number);
		}
	scene_run(&scene, 2);
	scene_end(&scene);
}

static void smps_leave_a_switch_when_it_is_drained(void **state)
{
	struct scene scene = boot(TREE, SETTINGS("sweep_on_trap", "FALSE"));

	(void)state;
	assert_in_force(ask(&scene, "drain", "{'name':['spine0','leaf0--spine1']}"), true);

	const struct snapshot *snapshot = manager_snapshot(scene.sm->manager);

	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++) {
		const struct smp_route *route = &snapshot->details->nodes[sw].route;
		struct fake_node *at = scene.home->node;

		for (uint32_t hop = 0; hop < route->hops; hop++) {
			assert_ptr_not_equal(at, fake_node(scene.fabric, "spine0"));
			assert_ptr_not_equal(&at->ports[route->port[hop]],
					     cable(&scene, "leaf0", "spine1"));
			at = at->ports[route->port[hop]].peer->node;
		}
		assert_ptr_equal(at, &scene.fabric->nodes[sw]);
	}
	scene_end(&scene);
}

static void what_is_drained_may_come_and_go_even_across_a_restart(void **state)
{
	char *folder = test_folder_new();
	const char *const *settings = SETTINGS("state_dir", folder);
	struct scene scene = boot(TREE, settings);
	struct fake_node *spine = fake_node(scene.fabric, "spine1");

	(void)state;
	assert_done(ask(&scene, "drain",
			"{'name':['spine1','leaf3--spine2','node00009'],'force':true}"));
	forbid_lines(scene.sm, LOG_ERR);
	bounce(&scene, cable(&scene, "spine2", "leaf3"), 4);
	bounce(&scene, fake_port(scene.fabric, "node00009", 1), 7);
	fake_power_off(spine);
	scene_run(&scene, 2);
	test_manager_stop(scene.sm);
	scene_boot(&scene, settings);
	forbid_lines(scene.sm, LOG_ERR);
	spine->mute = true;
	fake_power_on(spine);
	scene_run(&scene, 60);
	assert_no_fault_is_seen(&scene);
	assert_holds(ask(&scene, "wait", "{'select':['spine1']}"), "'ready':false");
	/* From here on, its silence is a fault. */
	allow_lines(scene.sm);
	assert_done(ask(&scene, "undrain", "{'name':'spine1'}"));
	assert_holds(ask(&scene, "diag", "{}"), "'check':'mute','severity':'error'");
	scene_end(&scene);
	test_folder_free(folder);
}

static void a_standby_polls_round_what_is_drained(void **state)
{
	struct scene scene = boot(TREE, SETTINGS("sm_priority", "9"));
	struct test_manager *standby =
		test_manager_start(fake_port(scene.fabric, "node00030", 1), NULL);
	const struct mad_counters *counters = mad_port_counters(manager_port(standby->manager));

	(void)state;
	scene_run(&scene, 10);

	uint64_t timeouts = counters->timeouts;

	assert_done(ask(&scene, "drain", "{'name':'spine[0-2]'}"));
	scene_run(&scene, 2);
	forbid_lines(scene.sm, LOG_ERR);
	fake_power_off(fake_node(scene.fabric, "spine0"));
	fake_power_off(fake_node(scene.fabric, "spine1"));
	fake_power_off(fake_node(scene.fabric, "spine2"));
	scene_run(&scene, 20);
	assert_int_equal(counters->timeouts, timeouts);
	assert_int_equal(manager_status(standby->manager)->state, SM_STANDBY);
	test_manager_stop(standby);
	scene_end(&scene);
}

static void a_standby_expects_what_goes_as_soon_as_it_is_drained(void **state)
{
	struct scene scene = boot(TREE, SETTINGS("sm_priority", "9"));
	struct test_manager *standby =
		test_manager_start(fake_port(scene.fabric, "node00030", 1), NULL);

	(void)state;
	scene_run(&scene, 10);
	assert_done(ask(&scene, "drain", "{'name':'leaf3','force':true}"));
	fake_power_off(fake_node(scene.fabric, "leaf3"));
	forbid_lines(standby, LOG_WARNING);
	scene_run(&scene, 20);
	assert_non_null(strstr(standby->log_text, "is down"));
	test_manager_stop(standby);
	scene_end(&scene);
}

static void undrain_ends_a_hold(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *trunk = cable(&scene, "leaf3", "spine2");

	(void)state;
	for (int drained = 0; drained < 2; drained++) {
		bounce(&scene, trunk, 3);
		assert_int_equal(scene_routes_over(trunk), 0);
		if (drained)
			assert_done(ask(&scene, "drain", "{'name':'spine2'}"));
		assert_done(ask(&scene, "undrain", "{'name':'%s'}",
				drained ? "spine2" : "spine2--leaf3"));
		assert_int_not_equal(scene_routes_over(trunk), 0);
		assert_no_fault_is_seen(&scene);
	}
	scene_end(&scene);
}

static void undrain_takes_a_name_for_the_replacement_that_has_it(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *trunk = cable(&scene, "leaf3", "spine2");
	struct fake_node *spine = fake_node(scene.fabric, "spine2");

	(void)state;
	fake_power_off(spine);
	scene_run(&scene, 20);
	spine->facts.guid = spine->facts.system_guid = 0xdef000;
	for (uint32_t number = 0; number <= spine->facts.port_count; number++)
		spine->ports[number].guid = spine->facts.guid;
	fake_power_on(spine);
	scene_run(&scene, 20);
	assert_int_equal(scene_log_count(&scene, " replaces "), 1);
	assert_holds(ask(&scene, "undrain", "{'name':'spine2'}"), "is not drained");
	bounce(&scene, trunk, 3);
	assert_int_equal(scene_routes_over(trunk), 0);
	assert_done(ask(&scene, "undrain", "{'name':'spine2'}"));
	assert_int_not_equal(scene_routes_over(trunk), 0);
	scene_end(&scene);
}

static void a_host_that_reboots_has_no_bad_cable(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *host = fake_port(scene.fabric, "node00009", 1);

	(void)state;
	bounce(&scene, host, 3);
	assert_holds(ask(&scene, "diag", "{}"), "'findings':[]");
	assert_int_equal(scene_log_count(&scene, "keeps going down"), 0);
	bounce(&scene, host, 1);
	assert_holds(ask(&scene, "diag", "{}"), "'check':'flapping','severity':'warning'");
	bounce(&scene, host, 2);
	assert_holds(ask(&scene, "diag", "{}"), "'check':'flapping','severity':'error'");
	assert_int_equal(scene_log_count(&scene, "keeps going down"), 1);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_drain_that_gives_way_says_so),
		cmocka_unit_test(a_cable_gives_way_too_unless_its_hosts_were_given_up),
		cmocka_unit_test(several_drain_as_one_change_at_the_cost_foretold),
		cmocka_unit_test(a_leaf_takes_force_and_keeps_its_routes),
		cmocka_unit_test(a_switch_with_hosts_is_taken_out_of_the_way_of_others),
		cmocka_unit_test(smps_leave_a_switch_when_it_is_drained),
		cmocka_unit_test(what_is_drained_may_come_and_go_even_across_a_restart),
		cmocka_unit_test(a_standby_polls_round_what_is_drained),
		cmocka_unit_test(a_standby_expects_what_goes_as_soon_as_it_is_drained),
		cmocka_unit_test(undrain_ends_a_hold),
		cmocka_unit_test(undrain_takes_a_name_for_the_replacement_that_has_it),
		cmocka_unit_test(a_host_that_reboots_has_no_bad_cable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
