/* M_Keys for each port, the keys that OpenSM has left, leases, and allowed_sm_guids. */
#include "tests/fabric/scene.h"
#include "tests/unit/store_rig.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define TREE "fat-tree radix=4"
#define SECRET "0x5ec2e75ec2e7"
#define PER_PORT(secret) "m_key", secret, "m_key_per_port", "TRUE"

#define FOR_EACH_END(scene, end)                                                                   \
	for (struct fake_port * (end) = (scene)->fabric->ports;                                    \
	     (end) < (scene)->fabric->ports + (scene)->fabric->port_count; (end)++)                \
		if (fake_is_switch((end)->node) == !(end)->number)

static struct fake_port *host(const struct scene *scene, const char *name)
{
	return fake_port(scene->fabric, name, 1);
}

static enum sm_state state_of(const struct test_manager *manager)
{
	return manager_status(manager->manager)->state;
}

static void assert_keys(const struct scene *scene, uint64_t secret, bool per_port)
{
	FOR_EACH_END (scene, end)
		assert_int_equal(end->m_key,
				 m_key_for((struct m_key){ .secret = secret, .per_port = per_port },
					   end->guid));
}

static uint32_t violations(const struct scene *scene)
{
	uint32_t count = 0;

	FOR_EACH_END (scene, end)
		count += fake_port_field(end, IB_PORT_MKEY_VIOL_F);
	return count;
}

static void restart_with(struct scene *scene, const char *const *pairs)
{
	test_manager_kill(scene->sm);
	scene_boot(scene, pairs);
}

/* As printed by: openssl dgst -sha256 -mac HMAC -macopt hexkey:00005ec2e75ec2e7 */
static void the_derivation_is_the_documented_one(void **state)
{
	(void)state;
	assert_int_equal(m_key_for((struct m_key){ .secret = 0x5ec2e75ec2e7, .per_port = true },
				   0x0002c90300001235),
			 0x717e693ec25f050d);
}

static void each_port_has_its_own_key_through_restarts_and_changes(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *away = host(&scene, "node00005"), *place = away->peer;

	(void)state;
	scratch_write("conf", "m_key " SECRET "\nm_key_per_port TRUE\nm_key_protection_level 2\n");
	scene_boot(&scene, SETTINGS("state_dir", "a", "config_file", "conf"));
	assert_keys(&scene, 0x5ec2e75ec2e7, true);
	assert_int_not_equal(away->m_key, scene.home->m_key);
	assert_int_equal(fake_port_field(away, IB_PORT_MKEY_PROT_BITS_F), 1);
	assert_int_equal(scene_log_count(&scene, "is held to 1"), 1);
	restart_with(&scene, SETTINGS("state_dir", "a", "config_file", "conf"));
	fake_unplug(away);
	scratch_write("conf", "m_key 0x22\nm_key_per_port TRUE\n");
	assert_string_equal(scene_reload(&scene), "");
	restart_with(&scene, SETTINGS("state_dir", "a", PER_PORT("0x33")));
	fake_plug(place);
	scene_run(&scene, 5);
	assert_keys(&scene, 0x33, true);
	assert_int_equal(violations(&scene), 0);
	restart_with(&scene,
		     SETTINGS("state_dir", "a", "m_key", "0x44", "m_key_protection_level", "2"));
	assert_keys(&scene, 0x44, false);
	restart_with(&scene, SETTINGS("state_dir", "a", PER_PORT("0x55")));
	assert_keys(&scene, 0x55, true);
	restart_with(&scene, SETTINGS("state_dir", "a"));
	assert_keys(&scene, 0, false);
	scene_end(&scene);
}

/* The switch takes its first PortInfo, answers far too late, and then not at all. */
static void lose_the_answer(void *context, const struct fake_write *write)
{
	struct fake_node *node = context;

	if (write->node != node || write->attribute != IB_ATTR_PORT_INFO || write->modifier & 0xff)
		return;
	node->delay_ms = 1000 * 1000;
	node->mute = true;
	node->fabric->after_set = NULL;
}

/* A Set with the old key would meet silence, and its retry take the new SM LID for a stranger's. */
static void a_switch_may_take_a_key_and_a_master_unheard(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_node *leaf = host(&scene, "node00005")->peer->node;

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", "a", "m_key", "0x11"));
	test_manager_kill(scene.sm);
	scene.home = host(&scene, "node00002");
	scene.fabric->after_set = lose_the_answer;
	scene.fabric->after_set_context = leaf;
	scene_start_and_run(&scene, SETTINGS("state_dir", "a", "m_key", "0x22"));
	assert_int_equal(scene_log_count(&scene, "does not answer a Set of PortInfo"), 1);
	assert_int_equal(leaf->ports[0].m_key, 0x22);
	assert_int_equal(leaf->ports[0].sm_lid, scene.home->lid);

	leaf->mute = false;
	leaf->delay_ms = 0;
	/* Clearing it takes a Set, before the ports are read. */
	leaf->port_state_change = true;
	scene_run(&scene, 60);
	scene_assert_works(&scene);
	assert_keys(&scene, 0x22, false);
	scene_assert_at_rest(&scene);
	scene_end(&scene);
}

static void a_key_that_is_drawn_is_stored_first_and_kept(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	limit_files(0);
	scene_boot(&scene, SETTINGS("state_dir", "a", PER_PORT("0xFFFFFFFFFFFFFFFF")));
	limit_files(RLIM_INFINITY);
	assert_keys(&scene, 0, false);
	scene_run(&scene, 20);

	uint64_t secret = store_intent(manager_store(scene.sm->manager))->m_keys[0].secret;

	assert_true(secret && secret != UINT64_MAX);
	assert_keys(&scene, secret, true);
	restart_with(&scene, SETTINGS("state_dir", "a", PER_PORT("0")));
	assert_keys(&scene, secret, true);
	scene_end(&scene);
}

static void a_drawn_key_that_is_lost_lapses(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", "a", PER_PORT("0")));
	test_manager_kill(scene.sm);
	scene.sm = test_manager_start(scene.home, SETTINGS("state_dir", "b", PER_PORT("0")));
	scene_run(&scene, 300);
	assert_keys(&scene, store_intent(manager_store(scene.sm->manager))->m_keys[0].secret, true);
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void a_standby_needs_only_the_same_m_key(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *late = host(&scene, "node00005");

	(void)state;
	fake_unplug(late);
	scene_boot(&scene, SETTINGS("sm_priority", "9", PER_PORT(SECRET)));

	struct test_manager *standby =
		test_manager_start(host(&scene, "node00007"), SETTINGS(PER_PORT(SECRET)));

	scene_run(&scene, 5);
	fake_plug(late);
	scene_run(&scene, 5);
	assert_int_equal(state_of(standby), SM_STANDBY);
	test_manager_kill(scene.sm);
	assert_true(test_manager_wait_up(standby, 5));
	assert_string_equal(fake_check_subnet(standby->port).text, "");
	/* The handover back is a Set, which needs the key of the port that it goes to. */
	scene_boot(&scene, SETTINGS("sm_priority", "9", PER_PORT(SECRET)));
	assert_int_equal(state_of(standby), SM_STANDBY);
	assert_int_equal(test_manager_log_count(standby, "the handover"), 0);
	assert_keys(&scene, 0x5ec2e75ec2e7, true);
	assert_int_equal(violations(&scene), 0);
	test_manager_kill(standby);
	scene_end(&scene);
}

static void write_key_files(const struct scene *scene)
{
	FILE *keys = fopen("guid2mkey", "we"), *neighbors = fopen("neighbors", "we");

	fputs("0x1 0xbad0c0de and more\r\n", keys);
	FOR_EACH_END (scene, end)
		fprintf(keys, "0x%016" PRIx64 " 0x%016" PRIx64 "\n\n", end->guid, end->m_key);
	for (uint32_t i = 0; i < scene->fabric->port_count; i++) {
		struct fake_port *port = &scene->fabric->ports[i];

		if (port->peer)
			fprintf(neighbors, "0x%016" PRIx64 ":%u 0x%016" PRIx64 ":%u\n\n",
				fake_end_port(port)->guid, port->number,
				fake_end_port(port->peer)->guid, port->peer->number);
	}
	fclose(keys);
	fclose(neighbors);
}

/* The fabric and the two files, as a manager with a key for each port leaves them. */
static struct scene scene_left_with_keys(uint32_t level)
{
	struct scene scene = scene_new(TREE);

	scene_boot(&scene, NULL);
	test_manager_kill(scene.sm);
	FOR_EACH_END (&scene, end) {
		end->m_key = 0xc0de0000 + (end - scene.fabric->ports);
		mad_set_field(end->info, 0, IB_PORT_MKEY_PROT_BITS_F, level);
	}
	write_key_files(&scene);
	return scene;
}

/* To us, the keys of another secret are as foreign as any. */
static void a_master_with_keys_of_its_own_hands_over(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, SETTINGS(PER_PORT("0x22")));
	write_key_files(&scene);

	struct test_manager *former = scene.sm;

	scene.home = host(&scene, "node00007");
	scene_boot(&scene,
		   SETTINGS("sm_priority", "9", "guid2mkey_file", "guid2mkey", PER_PORT(SECRET)));
	assert_int_not_equal(scene_log_count(&scene, "handed over"), 0);
	scene_run(&scene, 60);
	assert_int_not_equal(state_of(former), SM_MASTER);
	assert_keys(&scene, 0x5ec2e75ec2e7, true);
	test_manager_kill(former);
	scene_end(&scene);
}

static void a_standby_outlasts_a_new_secret_on_the_master(void **state)
{
	struct scene scene = scene_new(TREE);
	struct test_request request;

	(void)state;
	scratch_write("conf", "m_key 0x22\nm_key_per_port TRUE\n");
	scene_boot(&scene, SETTINGS("sm_priority", "9", "config_file", "conf"));

	struct test_manager *standby =
		test_manager_start(host(&scene, "node00007"), SETTINGS("config_file", "conf"));

	scene_run(&scene, 5);
	scratch_write("conf", "m_key 0x33\nm_key_per_port TRUE\n");
	assert_string_equal(scene_reload(&scene), "");
	scene_run(&scene, 90);
	manager_reload(standby->manager, test_reply(&request));
	assert_string_equal(test_manager_await(standby, &request), "");
	assert_int_equal(test_manager_log_count(standby, "now master"), 0);
	test_manager_kill(scene.sm);
	scene.sm = standby;
	scene.home = standby->port;
	scene_assert_works(&scene);
	assert_keys(&scene, 0x33, true);
	scene_end(&scene);
}

static void the_keys_of_another_manager_are_taken_over(void **state)
{
	struct scene scene = scene_left_with_keys(2);
	struct fake_port *away = host(&scene, "node00005"), *moved = host(&scene, "node00003");
	struct fake_port *elsewhere = host(&scene, "node00006")->peer;

	(void)state;
	fake_unplug(away);
	fake_unplug(moved);
	scene_boot(&scene,
		   SETTINGS("state_dir", "a", "guid2mkey_file", "guid2mkey", PER_PORT(SECRET)));
	assert_int_equal(violations(&scene), 0);
	assert_int_equal(scene_log_count(&scene, "guid2mkey:1: the line is skipped"), 1);
	assert_int_equal(scene_log_count(&scene, "c0de") + scene_log_count(&scene, "5ec2e7"), 0);
	/* A file that has become shorter takes no key away, nor does one that is gone. */
	scratch_write("guid2mkey", "0x1 0x2\n");
	assert_string_equal(scene_reload(&scene), "");
	assert_true(!unlink("guid2mkey") && !unlink("neighbors"));
	restart_with(&scene, SETTINGS("state_dir", "a", PER_PORT(SECRET)));
	assert_int_equal(violations(&scene), 0);
	fake_plug(away);
	fake_connect(host(&scene, "node00006"), moved->peer);
	fake_connect(moved, elsewhere);
	scene_run(&scene, 30);
	scene_assert_works(&scene);
	assert_keys(&scene, 0x5ec2e75ec2e7, true);
	scene_end(&scene);
}

static void they_are_found_without_the_neighbors(void **state)
{
	(void)state;
	for (uint32_t level = 1; level <= 2; level++) {
		struct scene scene = scene_left_with_keys(level);

		assert_int_equal(unlink("neighbors"), 0);
		scene_boot(&scene, SETTINGS("guid2mkey_file", "guid2mkey", "m_key", "0x22",
					    "m_key_protection_level", level == 1 ? "1" : "2"));
		assert_keys(&scene, 0x22, false);
		assert_true(level == 2 || !violations(&scene));
		scene_end(&scene);
	}
}

static void no_key_is_taken_away_while_ours_cannot_be_stored(void **state)
{
	struct scene scene = scene_left_with_keys(2);
	uint64_t held = scene.home->m_key;

	(void)state;
	limit_files(0);
	scene_boot(&scene,
		   SETTINGS("state_dir", "a", "guid2mkey_file", "guid2mkey", PER_PORT(SECRET)));
	limit_files(RLIM_INFINITY);
	assert_int_equal(scene.home->m_key, held);
	scene_run(&scene, 20);
	assert_keys(&scene, 0x5ec2e75ec2e7, true);
	scene_end(&scene);
}

static void a_lease_does_not_lapse_under_a_master(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *attacked = host(&scene, "node00005");

	(void)state;
	scene_boot(&scene,
		   SETTINGS("m_key", "0x22", "m_key_lease_period", "6", "sweep_interval", "0"));
	assert_int_equal(scene_log_count(&scene, "every port is read every 2 s"), 1);
	attacked->m_key_lapses_us = loop_now_us(scene.fabric->clock) + 6 * US_PER_S;
	scene_run(&scene, 5);
	assert_int_equal(attacked->m_key_lapses_us, 0);
	scene_end(&scene);
}

static void allow(const struct fake_port *one, const struct fake_port *other)
{
	char *text = lr_format("allowed_sm_guids 0x%" PRIx64 ", 0x%016" PRIX64 "\n", one->guid,
			       other->guid);

	scratch_write("conf", text);
	free(text);
}

static void a_manager_that_is_not_allowed_gets_no_handover(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *port = host(&scene, "node00007");
	struct manager_record *records;

	(void)state;
	allow(scene.home, host(&scene, "node00001"));
	scene_boot(&scene, SETTINGS("config_file", "conf"));

	struct test_manager *other = test_manager_start(port, SETTINGS("sm_priority", "15"));

	scene_run(&scene, 100);
	assert_int_equal(state_of(scene.sm), SM_MASTER);
	assert_int_equal(scene_log_count(&scene, "is not in allowed_sm_guids"), 1);
	assert_int_equal(scene_log_count(&scene, "SM_Key") + scene_log_count(&scene, "standby"), 0);
	assert_int_equal(manager_peers(scene.sm->manager, &records), 2);
	assert_true(!records[0].barred && records[1].barred);
	free(records);
	allow(scene.home, port);
	assert_string_equal(scene_reload(&scene), "");
	scene_run(&scene, 5);
	assert_true(state_of(other) == SM_MASTER && state_of(scene.sm) == SM_STANDBY);
	test_manager_kill(other);
	scene_end(&scene);
}

static void nor_at_a_stop_and_it_is_not_deferred_to(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, SETTINGS("allowed_sm_guids", "0"));

	struct test_manager *other =
		test_manager_start(host(&scene, "node00007"), SETTINGS("sm_priority", "15"));

	scene_run(&scene, 5);
	test_manager_stop(scene.sm);
	assert_true(test_manager_wait_up(other, 10));
	assert_int_equal(test_manager_log_count(other, "handed over"), 0);
	scene.sm = test_manager_start(scene.home, SETTINGS("allowed_sm_guids", "0"));
	scene_run(&scene, 20);
	assert_int_equal(state_of(scene.sm), SM_MASTER);
	assert_int_equal(scene_log_count(&scene, "now standby"), 0);
	test_manager_kill(other);
	scene_end(&scene);
}

static void one_that_its_own_list_leaves_out_yields(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	allow(scene.home, scene.home);

	struct test_manager *other = test_manager_start(
		host(&scene, "node00007"), SETTINGS("sm_priority", "15", "config_file", "conf"));

	assert_true(test_manager_wait_up(other, 10));
	assert_int_equal(test_manager_log_count(other, "leaves out our own port"), 1);
	scene.sm = test_manager_start(scene.home, SETTINGS("config_file", "conf"));
	scene_run(&scene, 60);
	assert_int_equal(state_of(other), SM_STANDBY);
	scene_assert_works(&scene);
	test_manager_kill(other);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(the_derivation_is_the_documented_one),
		store_test(each_port_has_its_own_key_through_restarts_and_changes),
		store_test(a_switch_may_take_a_key_and_a_master_unheard),
		store_test(a_key_that_is_drawn_is_stored_first_and_kept),
		store_test(a_drawn_key_that_is_lost_lapses),
		store_test(a_standby_needs_only_the_same_m_key),
		store_test(a_master_with_keys_of_its_own_hands_over),
		store_test(a_standby_outlasts_a_new_secret_on_the_master),
		store_test(the_keys_of_another_manager_are_taken_over),
		store_test(they_are_found_without_the_neighbors),
		store_test(no_key_is_taken_away_while_ours_cannot_be_stored),
		store_test(a_lease_does_not_lapse_under_a_master),
		store_test(a_manager_that_is_not_allowed_gets_no_handover),
		store_test(nor_at_a_stop_and_it_is_not_deferred_to),
		store_test(one_that_its_own_list_leaves_out_yields),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
