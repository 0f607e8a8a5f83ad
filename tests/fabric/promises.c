/* What the manager acknowledges is stored, and a store that fails stops no repair. */
#include "tests/fabric/scene.h"
#include "tests/unit/store_rig.h"

#include <inttypes.h>
#include <stdlib.h>

#define TREE "fat-tree levels=2 radix=8"

static struct fake_port *uplink(struct scene *scene, const char *leaf)
{
	return fake_port(scene->fabric, leaf, 8);
}

static void ask(struct scene *scene, struct fake_port *port, bool undo,
		struct test_request *request)
{
	(undo ? manager_undrain : manager_drain)(scene->sm->manager, port->node->facts.guid,
						 port->number, test_reply(request));
}

static const char *change(struct scene *scene, struct fake_port *port, bool undo)
{
	static struct test_request request;

	ask(scene, port, undo, &request);
	return test_manager_await(scene->sm, &request);
}

static void configure_key(uint64_t key)
{
	char *text = lr_format("m_key %" PRIu64 "\nm_key_protection_level 2\n", key);

	scratch_write("conf", text);
	free(text);
}

static void assert_all_hold(const struct scene *scene, uint64_t key)
{
	assert_int_equal(scene->home->m_key, key);
	assert_int_equal(fake_port(scene->fabric, "spine1", 0)->m_key, key);
	assert_int_equal(fake_port(scene->fabric, "node00009", 1)->m_key, key);
}

static void a_drain_that_cannot_be_stored_changes_nothing(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *kept = uplink(&scene, "leaf1"), *refused = uplink(&scene, "leaf2");

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", "a"));
	assert_string_equal(change(&scene, kept, false), "");
	limit_files(0);
	assert_contains(change(&scene, refused, false), "nothing was changed");
	assert_contains(change(&scene, kept, true), "nothing was changed");
	fake_unplug(uplink(&scene, "leaf3"));
	scene_run(&scene, 1);
	scene_assert_works(&scene);
	assert_true(scene_routes_over(refused) && !scene_routes_over(kept));
	test_manager_kill(scene.sm);
	limit_files(RLIM_INFINITY);
	scene_boot(&scene, SETTINGS("state_dir", "a"));
	assert_true(scene_routes_over(refused) && !scene_routes_over(kept));
	scene_end(&scene);
}

static void an_m_key_waits_until_it_is_stored(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	configure_key(1);
	scene_boot(&scene,
		   SETTINGS("state_dir", "a", "config_file", "conf", "sweep_interval", "0"));
	limit_files(100); /* room for the configuration alone */
	/* More than the manager can try on a port. */
	for (uint64_t key = 2; key <= 12; key++) {
		configure_key(key);
		assert_contains(scene_reload(&scene), "no port gets its M_Key");
	}
	fake_reboot(fake_port(scene.fabric, "node00009", 1)->node);
	fake_unplug(uplink(&scene, "leaf3"));
	scene_run(&scene, 20);
	scene_assert_works(&scene);
	assert_all_hold(&scene, 1);
	limit_files(RLIM_INFINITY);
	scene_run(&scene, 10);
	assert_all_hold(&scene, 12);
	assert_int_equal(scene_log_count(&scene, "cannot write"), 1);
	scene_end(&scene);
}

static void a_first_start_on_a_full_disk_neither_gives_nor_takes_a_key(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	configure_key(1);
	limit_files(0);
	scene_boot(&scene, SETTINGS("state_dir", "a", "config_file", "conf"));
	assert_all_hold(&scene, 0);
	limit_files(RLIM_INFINITY);
	scene_run(&scene, 10);
	assert_all_hold(&scene, 1);
	test_manager_stop(scene.sm);
	limit_files(0);
	scene_boot(&scene,
		   SETTINGS("state_dir", "b", "config_file", "conf", "subnet_timeout", "15"));
	assert_all_hold(&scene, 1);
	scene_end(&scene);
}

static void a_disk_that_hangs_holds_up_no_repair_and_no_newcomer(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *newcomer = fake_port(scene.fabric, "node00009", 1);
	struct test_request request;

	(void)state;
	fake_unplug(newcomer);
	scene_boot(&scene, NULL);
	fake_clock_set_job_time(scene.fabric->clock, WORKER_STORE, 100 * US_PER_S);
	ask(&scene, uplink(&scene, "leaf1"), false, &request);
	fake_plug(newcomer);
	fake_unplug(uplink(&scene, "leaf3"));
	scene_run(&scene, 3);
	scene_assert_hosts_talk(&scene, 32);
	assert_false(request.answered);
	assert_string_equal(test_manager_await(scene.sm, &request), "");
	scene_end(&scene);
}

static void drains_that_come_together_cannot_cut_a_host_off(void **state)
{
	struct scene scene = scene_new(TREE);
	struct test_request requests[4];

	(void)state;
	scene_boot(&scene, NULL);
	for (uint32_t i = 0; i < LR_COUNT(requests); i++)
		ask(&scene, uplink(&scene, "leaf1") - i, false, &requests[i]);
	assert_contains(test_manager_await(scene.sm, &requests[3]), "would cut off");
	assert_string_equal(test_manager_await(scene.sm, &requests[2]), "");
	scene_end(&scene);
}

static void undrain_says_what_stays_drained(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *cable = uplink(&scene, "leaf1"), *other = uplink(&scene, "leaf2") - 1;
	struct fake_port *spine = cable->peer - cable->peer->number;
	char *key = lr_format("%#" PRIx64, other->peer->node->facts.guid);

	(void)state;
	scene_boot(&scene, SETTINGS("drain", key));
	assert_string_equal(change(&scene, spine, false), "");
	assert_string_equal(change(&scene, cable, false), "");
	assert_contains(change(&scene, cable->peer, true), "stays drained as part of \"spine");
	assert_contains(change(&scene, cable, true), "stays drained as part of \"spine");
	assert_int_equal(scene_routes_over(cable), 0);
	assert_string_equal(change(&scene, spine, true), "");
	assert_int_not_equal(scene_routes_over(cable), 0);
	for (int whole = 0; whole <= 1; whole++) {
		struct fake_port *port = whole ? other->peer - other->peer->number : other;

		assert_string_equal(change(&scene, port, false), "");
		assert_contains(change(&scene, port, true), "stays drained by the configuration");
	}
	assert_int_equal(store_intent(manager_store(scene.sm->manager))->drain_count, 0);
	free(key);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(a_drain_that_cannot_be_stored_changes_nothing),
		store_test(an_m_key_waits_until_it_is_stored),
		store_test(a_first_start_on_a_full_disk_neither_gives_nor_takes_a_key),
		store_test(a_disk_that_hangs_holds_up_no_repair_and_no_newcomer),
		store_test(drains_that_come_together_cannot_cut_a_host_off),
		store_test(undrain_says_what_stays_drained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
