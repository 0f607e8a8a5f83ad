/* One planner serves the daemon and the dry run, so what one says, the other does. */
#include "command/dry_run.h"
#include "command/render.h"
#include "store/store.h"
#include "tests/fabric/scene.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TREE "fat-tree levels=3 radix=4"

/* Holds the LFT blocks that the fabric gets against those that were predicted. */
struct witness {
	const struct lr_plan *predicted;
	bool *seen; /* [write] */
	uint32_t seen_count;
};

static bool is_predicted(const struct lr_plan *plan, uint32_t index, const struct fake_write *set)
{
	const struct lr_write *write = &plan->transition.writes[index];

	return plan->topology->nodes[write->sw].guid == set->node->facts.guid &&
	       write->block == set->modifier && !memcmp(write->entries, set->data, LR_LFT_BLOCK);
}

/* Each must belong to the first wave that is not complete. */
static void witness_write(void *context, const struct fake_write *set)
{
	struct witness *witness = context;
	const struct lr_transition *transition = &witness->predicted->transition;
	uint32_t wave = 0;

	if (set->attribute != IB_ATTR_LINEARFORWTBL)
		return;
	while (wave < transition->wave_count &&
	       transition->first_write[wave + 1] <= witness->seen_count)
		wave++;
	assert_true(wave < transition->wave_count);

	uint32_t index = transition->first_write[wave];

	while (witness->seen[index] || !is_predicted(witness->predicted, index, set))
		assert_true(++index < transition->first_write[wave + 1]);
	witness->seen[index] = true;
	witness->seen_count++;
}

struct replanning {
	const struct manager *manager;
	const struct lr_plan *before;
};

static bool has_replanned(void *context)
{
	const struct replanning *replanning = context;

	return manager_snapshot(replanning->manager)->plan != replanning->before;
}

/* `port` 0 is the whole switch. Returns the number of writes. */
static uint32_t assert_happens(struct scene *scene, struct fake_port *port,
			       const struct lr_plan *predicted)
{
	const struct lr_transition *transition = &predicted->transition;
	uint32_t count = transition->first_write[transition->wave_count];
	struct witness witness = { predicted, lr_alloc(count, sizeof(bool)), 0 };
	struct lr_plan *before = lr_plan_ref(manager_snapshot(scene->sm->manager)->plan);

	scene->fabric->after_set = witness_write;
	scene->fabric->after_set_context = &witness;
	if (port->number)
		fake_unplug(port);
	else
		fake_power_off(port->node);
	assert_true(fake_clock_run_until(scene->fabric->clock, has_replanned,
					 &(struct replanning){ scene->sm->manager, before },
					 10 * US_PER_S));

	const struct lr_transition *made = &manager_snapshot(scene->sm->manager)->plan->transition;

	assert_int_equal(made->wave_count, transition->wave_count);
	assert_memory_equal(made->first_write, transition->first_write,
			    (made->wave_count + 1) * sizeof(*made->first_write));
	scene_run(scene, 5);
	assert_int_equal(witness.seen_count, count);
	scene->fabric->after_set = NULL;
	lr_plan_unref(before);
	free(witness.seen);
	return count;
}

/* As `ibsmctl route --fail`: on `topology` alone, or beside the manager that has `installed`. */
static struct lr_plan *predict(struct lr_topology *topology, struct lr_plan *installed,
			       struct config *config, const struct fake_port *port)
{
	char *name = lr_format(port->number ? "0x%016" PRIx64 ":%u" : "0x%016" PRIx64,
			       port->node->facts.guid, port->number);
	struct dry_run run = { topology,
			       installed,
			       config,
			       plan_request(config, NULL, 0),
			       .fail = &(struct name_list){ 1, { name } },
			       .hosts = &(struct name_list){ 0 } };
	struct lr_error error;
	struct lr_plan *plan;
	json_t *report;

	assert_int_equal(lr_settle_lmc(&run.policy, &error), 0);
	assert_int_equal(dry_run_report(&run, &report, &plan, &error), 0);
	assert_non_null(plan);
	assert_int_equal(json_number_at(json_object_get(report, "failure"), "blocks"),
			 plan->transition.first_write[plan->transition.wave_count]);
	json_decref(report);
	plan_request_clear(&run.policy);
	free(name);
	return plan;
}

static struct lr_topology *record_fabric(const char *shape, const char *engines)
{
	struct scene scene = scene_new(shape);
	char *folder = test_folder_new(), *path = lr_format("%s/" STORE_FILE_NAME, folder);
	struct lr_topology *topology;
	struct lr_error error;

	scene_boot(&scene, SETTINGS("routing_engine", engines, "state_dir", folder));
	scene_end(&scene);
	assert_int_equal(store_read_topology(path, STORE_NOW, &topology, &error), 0);
	free(path);
	test_folder_free(folder);
	return topology;
}

static void assert_predicts_each_failure(const char *shape, const char *engines)
{
	struct lr_topology *recorded = record_fabric(shape, engines);
	uint32_t writes = 0;

	for (uint32_t p = 0; p < lr_switch_port_count(recorded); p++) {
		const struct lr_port *port = &recorded->ports[p];

		if (port->number && (recorded->peer_switch[p] == LR_NONE || port->peer < p))
			continue;

		struct scene scene = scene_new(shape);
		struct fake_port *victim = &scene.fabric->ports[p];

		scene_boot(&scene, SETTINGS("routing_engine", engines));
		if (victim != scene.home->peer->node->ports) {
			struct config *config = manager_snapshot(scene.sm->manager)->config;
			struct lr_plan *predicted = predict(recorded, NULL, config, victim);

			writes += assert_happens(&scene, victim, predicted);
			lr_plan_unref(predicted);
		}
		scene_end(&scene);
	}
	assert_int_not_equal(writes, 0);
	lr_topology_unref(recorded);
}

static void the_database_predicts_each_repair_of_a_tree(void **state)
{
	(void)state;
	assert_predicts_each_failure(TREE, "auto");
}

static void the_database_predicts_each_repair_of_a_torus(void **state)
{
	(void)state;
	assert_predicts_each_failure("torus", "auto");
}

static void the_database_predicts_each_repair_on_two_vls(void **state)
{
	char *engines =
		lr_format("%s/../../tests/abi/two_vls.so,updn", getenv("OPENSM_LITE_ENGINE_DIR"));

	(void)state;
	assert_predicts_each_failure("ring switches=5", engines);
	assert_predicts_each_failure("torus sides=3x3", engines);
	free(engines);
}

static void the_snapshot_predicts_a_repair_after_others(void **state)
{
	static const char *const names[] = { "spine2", "spine5", "core1", "spine7" };
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NULL);
	for (size_t i = 0; i < LR_COUNT(names); i++) {
		const struct snapshot *snapshot = manager_snapshot(scene.sm->manager);
		struct fake_port *victim = fake_port(scene.fabric, names[i], 1);
		struct lr_plan *predicted =
			predict(snapshot->topology, snapshot->plan, snapshot->config, victim);

		assert_int_not_equal(assert_happens(&scene, victim, predicted), 0);
		lr_plan_unref(predicted);
	}
	scene_end(&scene);
}

static void the_snapshot_has_the_table_that_a_read_only_switch_holds(void **state)
{
	struct scene scene = scene_new("fat-tree radix=6");
	struct fake_node *leaf = fake_node(scene.fabric, "leaf4");

	(void)state;
	scene_boot(&scene, NULL);
	leaf->failing_attribute = IB_ATTR_LINEARFORWTBL;
	fake_unplug(fake_port_to(leaf, fake_node(scene.fabric, "spine1")));
	scene_run(&scene, 60);

	const struct snapshot *snapshot = manager_snapshot(scene.sm->manager);
	const struct lr_topology *topology = snapshot->topology;

	assert_int_equal(topology->switch_count, scene.fabric->switch_count);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		for (uint32_t lid = 1; lid <= lr_top_lid(topology); lid++)
			assert_int_equal(lr_lft(snapshot->routes, sw)[lid],
					 *fake_lft(&scene.fabric->nodes[sw], lid));
	scene_end(&scene);
}

static void assert_blames_leaf0(const struct scene *scene)
{
	const struct snapshot *snapshot = manager_snapshot(scene->sm->manager);
	const char *problem = manager_status(scene->sm->manager)->problem.text;

	assert_non_null(strstr(problem, "\"leaf0\""));
	assert_non_null(strstr(problem, "refuses a Set"));
	assert_non_null(snapshot);
	assert_int_not_equal(snapshot->details->trouble_count, 0);
	assert_non_null(strstr(snapshot->details->troubles[0].text, "\"leaf0\""));
}

static void a_first_switch_that_is_left_out_is_named(void **state)
{
	(void)state;
	for (int was_up = 0; was_up < 2; was_up++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *leaf = scene.home->peer->node;

		if (was_up) {
			scene_boot(&scene, NULL);
			fake_reboot(leaf);
		} else {
			scene.sm = test_manager_start(scene.home, NULL);
		}
		leaf->failing_attribute = IB_ATTR_LINEARFORWTBL;
		scene_run(&scene, 60);
		assert_blames_leaf0(&scene);
		leaf->failing_attribute = 0;
		scene_assert_works(&scene);
		scene_end(&scene);
	}
}

static const char *drain(struct scene *scene, const struct fake_port *port)
{
	static struct test_request request;

	manager_drain(scene->sm->manager, port->node->facts.guid, port->number,
		      test_reply(&request));
	return test_manager_await(scene->sm, &request);
}

static void a_drain_answers_only_for_the_hosts_that_it_cuts_off(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	char *cable =
		lr_format("0x%016" PRIx64 ":1", fake_node(scene.fabric, "node00005")->facts.guid);
	struct fake_node *leaf = fake_node(scene.fabric, "leaf3");

	(void)state;
	scene_boot(&scene, SETTINGS("drain", cable));
	assert_string_equal(drain(&scene, fake_port_to(leaf, fake_node(scene.fabric, "spine0"))),
			    "");
	assert_non_null(strstr(drain(&scene, fake_port_to(leaf, fake_node(scene.fabric, "spine1"))),
			       "would cut off 2 host ports"));
	assert_non_null(strstr(drain(&scene, scene.home), "would cut off 1 host port"));
	free(cable);
	scene_end(&scene);
}

/* Its database is in memory, so the next manager knows only what the ports hold. */
static void restart(struct scene *scene, const char *const *pairs)
{
	test_manager_stop(scene->sm);
	scene->sm = test_manager_start(scene->home, pairs);
	scene_run(scene, 30);
}

static void a_small_table_moves_no_lid_after_a_restart(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_node *small = fake_node(scene.fabric, "core1");

	(void)state;
	fake_port(scene.fabric, "node00007", 1)->lid = 2001;
	small->facts.lft_capacity = 1024;
	fake_power_off(small);
	scene_boot(&scene, NULL);

	uint64_t lids = scene_lids(&scene);

	fake_power_on(small);
	scene_run(&scene, 30);
	restart(&scene, NULL);
	assert_int_equal(scene_lids(&scene), lids);
	scene_assert_names_only(&scene, "core1", "LID 2001 is in service");
	scene_assert_hosts_talk(&scene, 16);
	restart(&scene, SETTINGS("reassign_lids", "TRUE"));
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void hosts_with_lids_get_repairs_after_a_restart_in_a_shortage(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_fabric *fabric = scene.fabric;
	uint32_t first_late = fabric->switch_count;

	(void)state;
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		fabric->nodes[sw].facts.lft_capacity = 64;
	for (uint32_t node = first_late; node < fabric->node_count; node++)
		if (strcmp(fabric->nodes[node].facts.name, "node00008") >= 0)
			fake_power_off(&fabric->nodes[node]);
	scene_boot(&scene, SETTINGS("lmc", "2"));

	uint64_t lids = scene_lids(&scene);

	for (uint32_t node = first_late; node < fabric->node_count; node++)
		if (fabric->nodes[node].off)
			fake_power_on(&fabric->nodes[node]);
	scene_run(&scene, 30);
	restart(&scene, SETTINGS("lmc", "2"));
	fake_unplug(fake_port_to(fake_node(fabric, "leaf1"), fake_node(fabric, "spine0")));
	scene_run(&scene, 30);
	scene_assert_hosts_talk(&scene, 8);
	assert_int_equal(scene_lids(&scene), lids);
	assert_non_null(strstr(manager_status(scene.sm->manager)->problem.text, "lower lmc"));
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_database_predicts_each_repair_of_a_tree),
		cmocka_unit_test(the_database_predicts_each_repair_of_a_torus),
		cmocka_unit_test(the_database_predicts_each_repair_on_two_vls),
		cmocka_unit_test(the_snapshot_predicts_a_repair_after_others),
		cmocka_unit_test(the_snapshot_has_the_table_that_a_read_only_switch_holds),
		cmocka_unit_test(a_first_switch_that_is_left_out_is_named),
		cmocka_unit_test(a_drain_answers_only_for_the_hosts_that_it_cuts_off),
		cmocka_unit_test(a_small_table_moves_no_lid_after_a_restart),
		cmocka_unit_test(hosts_with_lids_get_repairs_after_a_restart_in_a_shortage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
