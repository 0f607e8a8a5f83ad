/* What is gone: remembered, reported, moved, replaced and forgotten. */
#include "libroute/topology/builder.h"
#include "tests/fabric/asking.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

/* Six leaves with three hosts each, on ports 1 to 3, and three spines. */
#define TREE "fat-tree radix=6"

static uint32_t add_node(struct lr_builder *builder, uint8_t type, char *name)
{
	struct lr_node node = { .type = type, .port_count = type == LR_NODE_SWITCH ? 8 : 2 };
	uint32_t index = lr_builder_add_node(builder, &node);
	uint64_t guid = 0x100 * (index + 1ULL);

	lr_builder_node(builder, index)->guid = guid;
	snprintf(lr_builder_node(builder, index)->name, LR_NAME_SIZE, "%s", name);
	for (uint8_t number = 1; type == LR_NODE_CA && number <= 2; number++)
		lr_builder_port(builder, index, number)->guid = guid + number;
	free(name);
	return index;
}

/* Three leaves with hosts on ports 1 and 2, and two spines on 3 and 4; two spares lie ready. */
static struct scene scene_with_spares(void)
{
	struct lr_builder *builder = lr_builder_new();

	for (int leaf = 0; leaf < 3; leaf++)
		add_node(builder, LR_NODE_SWITCH, lr_format("leaf%d", leaf));
	for (int i = 0; i < 2; i++) {
		uint32_t spine = add_node(builder, LR_NODE_SWITCH, lr_format("spine%d", i));

		for (int leaf = 0; leaf < 3; leaf++) {
			uint32_t host =
				add_node(builder, LR_NODE_CA, lr_format("node%05d", 2 * leaf + i));

			lr_builder_connect(builder, leaf, 1 + i, host, 1);
			lr_builder_connect(builder, leaf, 3 + i, spine, 1 + leaf);
		}
	}
	lr_builder_connect(builder, 3, 8, add_node(builder, LR_NODE_SWITCH, lr_format("spare")), 8);
	lr_builder_connect(builder, 3, 7, add_node(builder, LR_NODE_CA, lr_format("card")), 1);

	struct lr_topology *topology;
	struct lr_error error;

	assert_int_equal(lr_builder_finish(builder, &topology, &error), 0);

	struct fake_fabric *fabric = fake_fabric_new(topology, 1);

	lr_topology_unref(topology);
	fake_unplug(fake_port(fabric, "spare", 8));
	fake_unplug(fake_port(fabric, "card", 1));
	return (struct scene){ .fabric = fabric, .home = fake_port(fabric, "node00000", 1) };
}

/* Once the fabric has settled: each case of the check, as "severity place--place;". */
static void assert_missing(struct scene *scene, const char *expected)
{
	scene_run(scene, 3);

	const json_t *diagnosis = ask(scene, "diag", "{}"), *finding, *one, *place;
	char *text;
	size_t i, j, k, size;
	FILE *out = open_memstream(&text, &size);

	assert_true(json_lists_at(diagnosis, "checked", "missing"));
	json_array_foreach (json_object_get(diagnosis, "findings"), i, finding) {
		if (strcmp(json_text_at(finding, "check"), "missing") != 0)
			continue;
		json_array_foreach (json_object_get(finding, "cases"), j, one) {
			fputs(json_text_at(finding, "severity"), out);
			json_array_foreach (json_object_get(one, "places"), k, place)
				fprintf(out, "%s%.*s:%.0f", k ? "--" : " ",
					(int)strcspn(json_text_at(place, "name"), " "),
					json_text_at(place, "name"), json_number_at(place, "port"));
			fputc(';', out);
		}
	}
	fclose(out);
	assert_string_equal(text, expected);
	free(text);
}

static void connect_ports(struct scene *scene, const char *one, uint8_t port, const char *other,
			  uint8_t other_port)
{
	fake_connect(fake_port(scene->fabric, one, port),
		     fake_port(scene->fabric, other, other_port));
}

static void a_dead_leaf_is_one_finding_until_it_returns(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NULL);
	assert_missing(&scene, "");

	int64_t before_ms = loop_wall_ms(scene.fabric->clock);

	fake_power_off(fake_node(scene.fabric, "leaf2"));
	assert_missing(&scene, "error leaf2:0;");
	scene_run(&scene, 60);
	fake_power_off(fake_node(scene.fabric, "node00017"));
	assert_missing(&scene, "error leaf2:0;warning node00017:1--leaf5:3;");
	assert_holds(ask(&scene, "diag", "{}"), "with 3 host ports: node[00006-00008]'");
	assert_holds(ask(&scene, "status", "{}"), "'missing_host_list':'node[00006-00008,00017]'");
	assert_holds(ask(&scene, "diag", "{'picture':true}"),
		     "'missing':{'nodes':[{'name':'leaf2'");
	assert_int_equal(scene_log_count(&scene, "is gone since"), 1);

	const json_t *status = ask(&scene, "status", "{}");

	assert_in_range(
		json_number_at(json_array_get(json_object_get(status, "missing"), 0), "since_ms"),
		before_ms, before_ms + 3000);
	assert_metric(&scene, "\nopensm_lite_missing_switches 1\n");
	assert_metric(&scene, "\nopensm_lite_missing_trunks 0\n");
	assert_metric(&scene, "\nopensm_lite_missing_hosts 4\n");
	assert_metric(&scene, "\nopensm_lite_missing_unplanned 1\n");
	fake_power_on(fake_node(scene.fabric, "leaf2"));
	fake_power_on(fake_node(scene.fabric, "node00017"));
	assert_missing(&scene, "");
	scene_end(&scene);
}

static void only_what_was_drained_first_is_planned(void **state)
{
	struct scene scene = scene_with_spares();

	(void)state;
	scene_boot(&scene, NULL);
	fake_unplug(fake_port(scene.fabric, "leaf1", 4));
	assert_missing(&scene, "error leaf1:4--spine1:2;");
	assert_done(ask(&scene, "drain", "{'name':'spine1'}"));
	assert_missing(&scene, "error leaf1:4--spine1:2;");
	fake_power_off(fake_node(scene.fabric, "spine1"));
	assert_missing(&scene, "warning spine1:0;");
	assert_holds(ask(&scene, "undrain", "{'name':'spine1'}"), "'away':[{'kind':'switch'");
	assert_missing(&scene, "error spine1:0;");
	scene_end(&scene);
}

static void the_tree_misses_only_what_the_roster_does_not(void **state)
{
	struct scene scene = scene_new("fat-tree radix=8");

	(void)state;
	fake_unplug(fake_port(scene.fabric, "leaf5", 5));
	scene_boot(&scene, NULL);
	fake_unplug(fake_port(scene.fabric, "leaf1", 6));
	assert_missing(&scene, "error leaf1:6--spine1:2;");
	assert_false(holds(assert_holds(ask(&scene, "diag", "{}"), "cables to \\'spine0"),
			   "cables to \\'spine1"));
	assert_done(ask(&scene, "forget", "{'all':true}"));
	assert_holds(ask(&scene, "diag", "{}"), "cables to \\'spine1");
	scene_end(&scene);
}

static void what_is_dead_can_be_drained_and_returns_without_routes(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *trunk = fake_port(scene.fabric, "leaf1", 4);
	struct fake_port *uplink = fake_port(scene.fabric, "leaf2", 5);

	(void)state;
	scene_boot(&scene, NULL);
	fake_unplug(trunk);
	fake_power_off(fake_node(scene.fabric, "leaf4"));
	scene_run(&scene, 3);
	assert_in_force(ask(&scene, "drain", "{'name':['leaf1--spine0','leaf4']}"), true);
	assert_in_force(ask(&scene, "drain", "{'name':['leaf1:4','spine0:2']}"), true);
	assert_int_equal(store_intent(manager_store(scene.sm->manager))->drain_count, 2);
	assert_missing(&scene, "error leaf4:0;error spine0:2--leaf1:4;");
	fake_plug(trunk);
	fake_power_on(fake_node(scene.fabric, "leaf4"));
	scene_run(&scene, 60);
	assert_int_equal(scene_routes_over(trunk), 0);
	scene_assert_works(&scene);
	assert_done(ask(&scene, "undrain", "{'name':['leaf1:4','leaf4']}"));

	fake_power_off(fake_node(scene.fabric, "spine1"));
	scene_run(&scene, 3);
	assert_in_force(ask(&scene, "drain", "{'name':'spine1','dry_run':true}"), true);
	assert_in_force(ask(&scene, "drain", "{'name':'spine1'}"), true);
	assert_int_equal(scene_log_count(&scene, "drain: \"spine1\""), 1);
	fake_power_on(fake_node(scene.fabric, "spine1"));
	scene_run(&scene, 60);
	assert_holds(ask(&scene, "links", "{'select':['leaf2:5']}"), "'load':0,'load_back':0");
	assert_done(ask(&scene, "undrain", "{'name':'spine1'}"));
	scene_run(&scene, 60);
	assert_int_not_equal(scene_routes_over(uplink), 0);
	scene_end(&scene);
}

static void force_covers_the_hosts_that_are_missing_behind_a_drain(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NULL);
	fake_power_off(fake_node(scene.fabric, "leaf4"));
	scene_run(&scene, 3);
	assert_done(ask(&scene, "drain", "{'name':'leaf4:4'}"));
	assert_done(ask(&scene, "drain", "{'name':'leaf4:4,leaf4:5,leaf4:6','force':true}"));
	fake_power_on(fake_node(scene.fabric, "leaf4"));
	scene_run(&scene, 60);
	assert_false(holds(ask(&scene, "drains", "{}"), "'in_force':false"));
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void a_drain_came_first_even_if_the_clock_was_set_back(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NULL);
	assert_done(ask(&scene, "drain", "{'name':'spine1'}"));
	fake_clock_step_wall(scene.fabric->clock, -3600000);
	fake_power_off(fake_node(scene.fabric, "spine1"));
	assert_missing(&scene, "warning spine1:0;");
	assert_int_equal(scene_log_count(&scene, "as planned"), 1);
	scene_end(&scene);
}

static void what_is_cut_off_by_a_planned_absence_is_planned(void **state)
{
	struct scene scene = scene_with_spares();
	struct drain_record drain = { .node_guid = fake_node(scene.fabric, "leaf2")->facts.guid };

	(void)state;
	/* A chain hangs on leaf2: the spare, and then leaf1. */
	fake_unplug(fake_port(scene.fabric, "leaf1", 4));
	connect_ports(&scene, "leaf1", 3, "spare", 1);
	connect_ports(&scene, "leaf2", 8, "spare", 2);
	scene_boot(&scene, NULL);
	store_apply(
		manager_store(scene.sm->manager),
		&(struct intent_change){ INTENT_DRAINS, .drains = { &drain, .saved_count = 1 } });
	fake_power_off(fake_node(scene.fabric, "leaf2"));
	assert_missing(&scene, "warning leaf1:0;warning leaf2:0;warning spare:0;");
	fake_power_on(fake_node(scene.fabric, "leaf2"));
	assert_missing(&scene, "");
	fake_power_off(fake_node(scene.fabric, "leaf1"));
	assert_missing(&scene, "error leaf1:0;");
	fake_power_off(fake_node(scene.fabric, "leaf2"));
	assert_missing(&scene, "error leaf1:0;warning leaf2:0;warning spare:0;");
	scene_end(&scene);
}

static void restart_without(struct scene *scene, const char *folder, const char *name,
			    const char *sql)
{
	char *path = lr_format("%s/" STORE_FILE_NAME, folder);
	sqlite3 *db;

	test_manager_stop(scene->sm);
	fake_power_off(fake_node(scene->fabric, name));
	assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
	scene->sm = test_manager_start(scene->home, SETTINGS("state_dir", folder));
	assert_true(test_manager_wait_up(scene->sm, 30));
	free(path);
}

static void it_is_remembered_across_restarts_until_it_is_forgotten(void **state)
{
	struct scene scene = scene_new(TREE);
	char *folder = test_folder_new();

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", folder));
	/* An earlier version has left only its history. */
	restart_without(&scene, folder, "leaf3",
			"DELETE FROM roster_nodes; DELETE FROM roster_cables");
	assert_missing(&scene, "error leaf3:0;");
	restart_without(&scene, folder, "spine2", "");
	assert_missing(&scene, "error leaf3:0;error spine2:0;");
	assert_int_equal(scene_log_count(&scene, "is gone since"), 1);
	assert_holds(ask(&scene, "forget", "{'select':['leaf3','node00001']}"), "is not missing");
	assert_holds(ask(&scene, "forget", "{'select':['leaf9']}"), "fits nothing");
	assert_holds(ask(&scene, "forget", "{}"), "or else give --all");
	assert_holds(ask(&scene, "forget", "{'select':['leaf3']}"),
		     "'switches':1,'adapters':3,'cables':6");
	restart_without(&scene, folder, "node00004", "");
	assert_missing(&scene, "error spine2:0;warning node00004:1--leaf1:2;");
	assert_holds(ask(&scene, "forget", "{'all':true}"), "'switches':1,'adapters':1,'cables':6");
	assert_missing(&scene, "");
	fake_power_on(fake_node(scene.fabric, "leaf3"));
	assert_missing(&scene, "");
	fake_power_off(fake_node(scene.fabric, "leaf3"));
	assert_missing(&scene, "error leaf3:0;");
	scene_end(&scene);
	test_folder_free(folder);
}

static struct test_manager *boot_with_standby(struct scene *scene)
{
	scene_boot(scene, SETTINGS("sm_priority", "10"));

	struct test_manager *standby =
		test_manager_start(fake_port(scene->fabric, "node00017", 1), NULL);

	scene_run(scene, 10);
	return standby;
}

static void a_standby_knows_what_went_with_the_master(void **state)
{
	struct scene scene = scene_new(TREE);
	struct test_manager *standby = boot_with_standby(&scene);

	(void)state;
	fake_power_off(fake_node(scene.fabric, "leaf2"));
	fake_power_off(fake_node(scene.fabric, "leaf3"));
	scene_run(&scene, 3);
	assert_holds(ask(&scene, "forget", "{'select':['leaf3']}"), "'switches':1");
	scene_run(&scene, 10);
	test_manager_kill(scene.sm);
	fake_power_off(fake_node(scene.fabric, "leaf0"));
	scene.sm = standby;
	assert_holds(ask(&scene, "wait", "{}"), "is standby");
	assert_true(test_manager_wait_up(standby, 120));
	assert_missing(&scene, "error leaf0:0;error leaf2:0;");
	assert_int_equal(scene_log_count(&scene, "is gone since"), 1);
	scene_end(&scene);
}

static void a_forgotten_switch_takes_its_drain_along(void **state)
{
	struct scene scene = scene_new(TREE);
	struct test_manager *standby = boot_with_standby(&scene);

	(void)state;
	assert_done(ask(&scene, "drain", "{'name':'spine1'}"));
	fake_power_off(fake_node(scene.fabric, "spine1"));
	assert_missing(&scene, "warning spine1:0;");
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[{'name':'spine1'");

	struct store *store = manager_store(scene.sm->manager);
	struct roster gone = { 0 };
	struct test_request request = { 0 };
	uint64_t guid = fake_node(scene.fabric, "spine1")->facts.guid;

	roster_add_node(&gone, roster_find(&store_intent(store)->roster, guid));

	uint64_t sequence = store_intent(store)->sequence;

	manager_forget(scene.sm->manager, &gone, test_reply(&request));
	/* One change, so that no crash leaves the drain without its switch. */
	for (uint32_t steps = 0; roster_find(&store_intent(store)->roster, guid); steps++) {
		assert_in_range(steps, 0, 100000);
		fake_clock_run(scene.fabric->clock, 10);
	}
	assert_int_equal(store_intent(store)->sequence, sequence + 1);
	assert_int_equal(store_intent(store)->drain_count, 0);
	assert_string_equal(test_manager_await(scene.sm, &request), "");
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[]");
	assert_int_equal(scene_log_count(&scene, "drains 1, nodes 1: spine1"), 1);
	roster_clear(&gone);
	test_manager_kill(scene.sm);
	scene.sm = standby;
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[]");
	assert_int_equal(scene_log_count(&scene, "were changed here"), 0);
	scene_end(&scene);
}

/* Fails the test if a route to a host is ever written through the spare. */
static void watch_spare(void *context, const struct fake_write *write)
{
	struct fake_port *uplink = fake_port(context, "leaf0", 4);

	if (write->node == uplink->node && uplink->peer == fake_port(context, "spare", 1))
		for (const char *const *host =
			     SETTINGS("node00002", "node00003", "node00004", "node00005");
		     *host; host++)
			assert_int_not_equal(
				*fake_lft(uplink->node, fake_port(context, *host, 1)->lid), 4);
}

static void a_replaced_switch_settles_the_finding_and_takes_the_drain(void **state)
{
	struct scene scene = scene_with_spares();

	(void)state;
	scene_boot(&scene, NULL);
	assert_done(ask(&scene, "drain", "{'name':'spine1'}"));
	fake_power_off(fake_node(scene.fabric, "spine1"));
	assert_missing(&scene, "warning spine1:0;");
	scene.fabric->after_set = watch_spare;
	scene.fabric->after_set_context = scene.fabric;
	connect_ports(&scene, "spare", 1, "leaf0", 4);
	connect_ports(&scene, "spare", 5, "leaf1", 4);
	assert_missing(&scene, "warning leaf2:4--spare:3;");
	assert_holds(ask(&scene, "wait", "{'select':['spine1']}"), "'ready':false");
	connect_ports(&scene, "spare", 3, "leaf2", 4);
	assert_missing(&scene, "");
	assert_holds(ask(&scene, "wait", "{'select':['spine1']}"), "'ready':true");
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[{'name':'spare'");
	assert_int_equal(scene_log_count(&scene, "replaces \"spine1\""), 1);
	scene.fabric->after_set = NULL;
	assert_holds(ask(&scene, "undrain", "{'name':'spine1'}"), "'away':[]");
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[]");
	assert_holds(ask(&scene, "drain", "{'name':'spine1'}"), "'drains':[{'name':'spare'");
	scene_end(&scene);
}

static void a_leaf_and_an_adapter_are_replaced_at_once(void **state)
{
	struct scene scene = scene_with_spares();

	(void)state;
	fake_plug(fake_port(scene.fabric, "spare", 8)); /* it is tried out there first */
	scene_boot(&scene, NULL);
	fake_power_off(fake_node(scene.fabric, "leaf2"));
	assert_missing(&scene, "error leaf2:0;");
	fake_unplug(fake_port(scene.fabric, "spare", 8));
	connect_ports(&scene, "spare", 1, "node00004", 1);
	connect_ports(&scene, "spare", 2, "card", 1);
	connect_ports(&scene, "spare", 3, "spine0", 3);
	connect_ports(&scene, "spare", 4, "spine1", 3);
	assert_missing(&scene, "");
	assert_int_equal(scene_log_count(&scene, " replaces "), 2);
	scene_end(&scene);
}

static void moves_leave_no_finding_and_hide_none(void **state)
{
	struct scene scene = scene_with_spares();

	(void)state;
	scene_boot(&scene, NULL);
	connect_ports(&scene, "node00001", 1, "leaf2", 7);
	connect_ports(&scene, "leaf1", 3, "spine0", 5);
	assert_missing(&scene, "");
	fake_unplug(fake_port(scene.fabric, "leaf1", 4));
	fake_unplug(fake_port(scene.fabric, "node00002", 1));
	assert_missing(&scene, "error leaf1:4--spine1:2;warning node00002:1--leaf1:1;");
	connect_ports(&scene, "leaf1", 6, "spine1", 6);
	connect_ports(&scene, "node00002", 2, "leaf0", 6);
	assert_missing(&scene, "");
	/* What takes the port of something dead has not brought that back. */
	fake_unplug(fake_port(scene.fabric, "leaf2", 3));
	fake_power_off(fake_node(scene.fabric, "node00004"));
	scene_run(&scene, 3);
	connect_ports(&scene, "leaf0", 3, "spine0", 3);
	connect_ports(&scene, "node00005", 1, "leaf2", 1);
	assert_missing(&scene, "error leaf2:3--spine0:1;warning node00004:1--leaf2:1;");
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dead_leaf_is_one_finding_until_it_returns),
		cmocka_unit_test(only_what_was_drained_first_is_planned),
		cmocka_unit_test(a_drain_came_first_even_if_the_clock_was_set_back),
		cmocka_unit_test(what_is_cut_off_by_a_planned_absence_is_planned),
		cmocka_unit_test(it_is_remembered_across_restarts_until_it_is_forgotten),
		cmocka_unit_test(a_standby_knows_what_went_with_the_master),
		cmocka_unit_test(a_forgotten_switch_takes_its_drain_along),
		cmocka_unit_test(a_replaced_switch_settles_the_finding_and_takes_the_drain),
		cmocka_unit_test(a_leaf_and_an_adapter_are_replaced_at_once),
		cmocka_unit_test(moves_leave_no_finding_and_hide_none),
		cmocka_unit_test(the_tree_misses_only_what_the_roster_does_not),
		cmocka_unit_test(what_is_dead_can_be_drained_and_returns_without_routes),
		cmocka_unit_test(force_covers_the_hosts_that_are_missing_behind_a_drain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
