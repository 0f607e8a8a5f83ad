/* When `wait` takes something to be back. */
#include "tests/fabric/asking.h"

/* Six leaves with three hosts each, on ports 1 to 3, and three spines. */
#define TREE "fat-tree radix=6"

static void wait_holds_out_for_every_cable(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_node *host = fake_node(scene.fabric, "node00007");

	(void)state;
	scene.sm = test_manager_start(scene.home, NULL);
	assert_holds(ask(&scene, "wait", "{}"), "'ready':false");
	assert_true(test_manager_wait_up(scene.sm, 30));
	assert_holds(ask(&scene, "wait", "{}"), "'ready':true");
	assert_holds(ask(&scene, "wait", "{'select':['leaf7']}"), "fits nothing");
	fake_power_off(fake_node(scene.fabric, "leaf2"));
	fake_power_off(host);
	scene_run(&scene, 3);
	assert_holds(ask(&scene, "wait", "{'select':['leaf[0-1]','node00003']}"), "'ready':true");
	assert_holds(ask(&scene, "wait", "{'select':['leaf[0-2]']}"), "'ready':false");
	assert_holds(ask(&scene, "wait", "{'select':['node00006']}"), "'ready':false");
	assert_holds(ask(&scene, "wait", "{'select':['spine0']}"), "'ready':false");
	fake_power_on(fake_node(scene.fabric, "leaf2"));
	scene_run(&scene, 3);
	assert_holds(ask(&scene, "wait", "{'select':['node00006','spine0']}"), "'ready':true");
	assert_holds(ask(&scene, "wait", "{'select':['leaf2']}"),
		     "'waiting_for':['host \\'node00007");
	/* It has its maker's description yet, and its link does not come up. */
	fake_rename(host, "MT4123 ConnectX6 Mellanox Technologies");
	host->failing_attribute = UINT16_MAX;
	fake_power_on(host);
	scene_run(&scene, 3);
	assert_holds(ask(&scene, "wait", "{'select':['node00007']}"), "is not in service");
	assert_holds(ask(&scene, "wait", "{'select':['leaf2']}"), "'ready':false");
	host->failing_attribute = 0;
	scene_run(&scene, 30);
	assert_holds(ask(&scene, "wait", "{'select':['node00007','leaf2']}"), "'ready':true");
	scene_end(&scene);
}

static void a_look_finds_what_no_trap_has_told(void **state)
{
	struct scene scene = scene_new(TREE);
	struct test_request look = { 0 };

	(void)state;
	scene_boot(&scene, NULL);
	scene.fabric->faults.lose_traps = true;
	fake_power_off(fake_node(scene.fabric, "spine2"));
	assert_holds(ask(&scene, "wait", "{'select':['spine2']}"), "'ready':true");
	manager_look(scene.sm->manager, test_reply(&look));
	assert_string_equal(test_manager_await(scene.sm, &look), "");
	assert_holds(ask(&scene, "wait", "{'select':['spine2']}"), "'ready':false");
	scene_end(&scene);
}

static void a_drained_switch_that_is_silent_is_not_back(void **state)
{
	struct scene scene = scene_new(TREE);
	struct test_request look = { 0 };

	(void)state;
	scene_boot(&scene, NULL);
	assert_done(ask(&scene, "drain", "{'name':'spine2'}"));
	fake_node(scene.fabric, "spine2")->mute = true;
	manager_look(scene.sm->manager, test_reply(&look));
	assert_string_equal(test_manager_await(scene.sm, &look), "");
	assert_holds(ask(&scene, "wait", "{'select':['spine2']}"), "'ready':false");
	assert_holds(ask(&scene, "wait", "{'select':['leaf3:6']}"), "'ready':false");
	assert_holds(ask(&scene, "wait", "{'select':['leaf3:5']}"), "'ready':true");
	/* As while its flash is written: the rolling upgrade must not take that for the reboot. */
	scene_run(&scene, 300);
	assert_int_equal(scene_log_count(&scene, "is gone since"), 0);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wait_holds_out_for_every_cable),
		cmocka_unit_test(a_look_finds_what_no_trap_has_told),
		cmocka_unit_test(a_drained_switch_that_is_silent_is_not_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
