/* Two whole managers on one fabric: takeover, handover, a split and a merge. */
#include "tests/fabric/harness.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

struct site {
	struct fake_fabric *fabric;
	struct fake_waits *waits;
	struct test_manager *first, *second;
	uint16_t *lids; /* by port, as last noted */
	uint32_t loops;
};

static void count_loops(void *context, const struct fake_write *write)
{
	struct site *site = context;

	(void)write;
	site->loops += fake_waits_update(site->waits).text[0] != '\0';
}

/* Four leaves with two hosts each, under two spines. */
static int setup(void **state)
{
	struct site *site = *state = lr_alloc(1, sizeof(*site));

	site->fabric = fake_fabric_generate("fat-tree radix=4", 5);
	site->fabric->after_set = count_loops;
	site->fabric->after_set_context = site;
	site->waits = fake_waits_new(site->fabric);
	site->lids = lr_alloc(site->fabric->port_count, sizeof(*site->lids));
	return 0;
}

static int teardown(void **state)
{
	struct site *site = *state;

	assert_string_equal(site->fabric->violations, "");
	assert_int_equal(site->loops, 0);
	if (site->first)
		test_manager_kill(site->first);
	if (site->second)
		test_manager_kill(site->second);
	fake_waits_free(site->waits);
	fake_fabric_free(site->fabric);
	free(site->lids);
	free(site);
	return 0;
}

static void start_first(struct site *site, const char *const *settings)
{
	site->first = test_manager_start(fake_port(site->fabric, "node00000", 1), settings);
}

static void start_second(struct site *site, const char *const *settings)
{
	site->second = test_manager_start(fake_port(site->fabric, "node00007", 1), settings);
}

static void run_s(struct site *site, uint64_t seconds)
{
	fake_clock_run(site->fabric->clock, seconds * US_PER_S);
}

static enum sm_state state_of(const struct test_manager *manager)
{
	return manager_status(manager->manager)->state;
}

/* Since it was last asked. */
static uint32_t moved_lids(struct site *site)
{
	uint32_t moved = 0;

	for (uint32_t i = 0; i < site->fabric->port_count; i++) {
		moved += site->lids[i] && site->lids[i] != site->fabric->ports[i].lid;
		site->lids[i] = site->fabric->ports[i].lid;
	}
	return moved;
}

static void assert_rules(struct test_manager *master, const struct test_manager *standby)
{
	assert_int_equal(state_of(master), SM_MASTER);
	assert_int_equal(manager_status(master->manager)->subnet, SUBNET_UP);
	assert_string_equal(fake_check_subnet(master->port).text, "");
	if (standby)
		assert_int_equal(state_of(standby), SM_STANDBY);
}

static void assert_undisturbed(struct site *site, const struct test_manager *successor)
{
	assert_int_equal(moved_lids(site), 0);
	assert_int_equal(fake_transport_counts(successor->transport)->sets[UMAD_SM_ATTR_LINEAR_FT],
			 0);
	for (uint32_t i = 0; i < site->fabric->port_count; i++)
		assert_int_equal(*fake_counter(&site->fabric->ports[i], IB_PC_LINK_DOWNED_F), 0);
}

static void start_both(struct site *site, const char *m_key)
{
	start_first(site,
		    SETTINGS("sm_priority", "10", "m_key", m_key, "m_key_protection_level", "2"));
	assert_true(test_manager_wait_up(site->first, 10));
	start_second(site,
		     SETTINGS("sm_priority", "5", "m_key", m_key, "m_key_protection_level", "2"));
	run_s(site, 5);
	assert_rules(site->first, site->second);
	moved_lids(site);
	for (uint32_t i = 0; i < site->fabric->port_count; i++)
		*fake_counter(&site->fabric->ports[i], IB_PC_LINK_DOWNED_F) = 0;
}

static void kill_first(struct site *site)
{
	test_manager_kill(site->first);
	site->first = NULL;
}

static void a_standby_writes_nothing_while_the_fabric_changes(void **state)
{
	struct site *site = *state;
	struct smp_route polled = fake_route(fake_port(site->fabric, "node00007", 1),
					     fake_port(site->fabric, "node00000", 1));

	start_both(site, "0");
	fake_unplug(&site->second->port->peer->node->ports[polled.port[1]]);
	fake_reboot(fake_node(site->fabric, "node00003"));
	run_s(site, 60);
	assert_rules(site->first, site->second);
	assert_int_equal(fake_transport_counts(site->second->transport)->all_sets, 0);
	assert_int_equal(test_manager_log_count(site->second, "now master"), 0);
}

static void a_standby_takes_over_within_5_s_and_hosts_register_with_it(void **state)
{
	struct site *site = *state;
	const struct fake_port *host = fake_port(site->fabric, "node00003", 1);

	start_both(site, "0x1234");

	uint32_t reregistrations = host->reregistrations;

	kill_first(site);
	assert_true(test_manager_wait_up(site->second, 5));
	assert_rules(site->second, NULL);
	assert_undisturbed(site, site->second);
	assert_int_equal(host->reregistrations, reregistrations + 1);
}

static void a_hung_master_is_replaced_and_takes_the_fabric_back(void **state)
{
	struct site *site = *state;

	start_both(site, "0");
	fake_transport_freeze(site->first->transport, true);
	assert_true(test_manager_wait_up(site->second, 5));
	assert_undisturbed(site, site->second);
	fake_unplug(
		fake_port_to(fake_node(site->fabric, "leaf1"), fake_node(site->fabric, "spine0")));
	run_s(site, 5);
	fake_transport_freeze(site->first->transport, false);
	run_s(site, 20);
	assert_rules(site->first, site->second);
	assert_int_equal(moved_lids(site), 0);
}

static void a_standby_that_has_just_started_knows_one_of_ours(void **state)
{
	struct site *site = *state;

	start_both(site, "0");
	test_manager_kill(site->second);
	run_s(site, 20);
	start_second(site, SETTINGS("sm_priority", "5"));
	while (state_of(site->second) != SM_STANDBY)
		fake_clock_run(site->fabric->clock, US_PER_MS);
	fake_clock_run(site->fabric->clock, 20 * US_PER_MS);
	fake_transport_freeze(site->first->transport, true);
	assert_true(test_manager_wait_up(site->second, 5));
}

static void a_reign_that_the_master_never_saw_is_undone(void **state)
{
	struct site *site = *state;

	start_first(site, SETTINGS("sm_priority", "10", "sweep_interval", "0"));
	start_second(site, NULL);
	run_s(site, 5);
	fake_transport_freeze(site->first->transport, true);
	run_s(site, 14);
	assert_int_equal(state_of(site->second), SM_MASTER);
	test_manager_kill(site->second);
	site->second = NULL;
	fake_transport_freeze(site->first->transport, false);
	run_s(site, 25);
	assert_rules(site->first, NULL);
}

static void a_new_priority_reaches_a_master_that_polls_seldom(void **state)
{
	struct site *site = *state;
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "conf", "");
	struct test_request request;

	start_first(site, SETTINGS("sm_priority", "5", "sweep_interval", "0",
				   "sminfo_polling_timeout", "600000"));
	assert_true(test_manager_wait_up(site->first, 10));
	start_second(site, SETTINGS("config_file", path));
	run_s(site, 5);
	assert_rules(site->first, site->second);
	free(test_file_write(folder, "conf", "sm_priority 6"));
	manager_reload(site->second->manager, test_reply(&request));
	assert_string_equal(test_manager_await(site->second, &request), "");
	run_s(site, 1);
	assert_rules(site->second, site->first);
	free(path);
	test_folder_free(folder);
}

static void a_standby_outlasts_a_new_m_key_on_the_master(void **state)
{
	struct site *site = *state;
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "conf", "m_key 0x11\n");
	struct test_request request;

	start_first(site, SETTINGS("sm_priority", "10", "config_file", path,
				   "m_key_protection_level", "2"));
	assert_true(test_manager_wait_up(site->first, 10));
	start_second(site, SETTINGS("m_key", "0x11", "m_key_protection_level", "2"));
	fake_clock_run(site->fabric->clock, 5 * US_PER_S);
	free(test_file_write(folder, "conf", "m_key 0x22\n"));
	manager_reload(site->first->manager, test_reply(&request));
	assert_string_equal(test_manager_await(site->first, &request), "");
	fake_clock_run(site->fabric->clock, 90 * US_PER_S);
	assert_int_equal(manager_status(site->second->manager)->state, SM_STANDBY);
	assert_int_equal(test_manager_log_count(site->second, "now master"), 0);
	free(path);
	test_folder_free(folder);
}

static void a_hidden_m_key_survives_takeover_restart_and_change(void **state)
{
	static const char *const keys[] = { "0x1234", "0x1234", "0x5678", "0" };
	struct site *site = *state;
	struct fake_port *host = fake_port(site->fabric, "node00003", 1);
	char *folder = test_folder_new();

	start_first(site, SETTINGS("sm_priority", "10", "m_key", keys[0]));
	assert_true(test_manager_wait_up(site->first, 10));
	for (size_t i = 0; i < LR_COUNT(keys); i++) {
		uint64_t key = strtoull(keys[i], NULL, 0);

		start_second(site, SETTINGS("state_dir", folder, "m_key", keys[i]));
		if (site->first) {
			run_s(site, 5);
			assert_rules(site->first, site->second);
			kill_first(site);
		}
		assert_true(test_manager_wait_up(site->second, i < 2 ? 5 : 60));
		assert_rules(site->second, NULL);
		assert_int_equal(host->m_key, key);
		assert_int_equal(fake_port_field(host, IB_PORT_MKEY_PROT_BITS_F), key != 0);
		test_manager_stop(site->second);
		site->second = NULL;
	}
	test_folder_free(folder);
}

static void a_clean_stop_hands_over_and_a_return_takes_back(void **state)
{
	struct site *site = *state;

	start_both(site, "0");
	test_manager_stop(site->first);
	site->first = NULL;
	assert_int_equal(state_of(site->second), SM_MASTER);
	assert_true(test_manager_wait_up(site->second, 1));
	assert_undisturbed(site, site->second);

	start_first(site, SETTINGS("sm_priority", "10"));
	assert_true(test_manager_wait_up(site->first, 3));
	assert_rules(site->first, site->second);
	assert_undisturbed(site, site->first);
}

static void a_manager_on_a_switch_wins_and_is_named(void **state)
{
	struct site *site = *state;
	struct manager_record *records;

	site->second = test_manager_start(fake_port(site->fabric, "spine1", 0),
					  SETTINGS("sm_priority", "15"));
	start_first(site, NULL);
	run_s(site, 5);
	assert_rules(site->second, site->first);
	assert_int_equal(manager_peers(site->first->manager, &records), 2);
	assert_int_equal(records[1].guid, site->second->port->guid);
	assert_int_equal(records[1].state, SM_MASTER);
	assert_int_equal(test_manager_log_count(site->first, "our configuration is not in force"),
			 1);
	free(records);
}

/* leaf0 and leaf1 keep spine0; leaf2 and leaf3 keep spine1. */
static void set_halves(struct site *site, void (*change)(struct fake_port *port))
{
	static const char *const cables[][2] = { { "leaf0", "spine1" },
						 { "leaf1", "spine1" },
						 { "leaf2", "spine0" },
						 { "leaf3", "spine0" } };

	for (size_t i = 0; i < LR_COUNT(cables); i++)
		change(fake_port_to(fake_node(site->fabric, cables[i][0]),
				    fake_node(site->fabric, cables[i][1])));
}

static void a_split_and_a_merge_move_no_lid(void **state)
{
	struct site *site = *state;

	start_both(site, "0");
	set_halves(site, fake_unplug);
	run_s(site, 6);
	assert_rules(site->first, NULL);
	assert_rules(site->second, NULL);
	set_halves(site, fake_plug);
	run_s(site, 5);
	assert_rules(site->first, site->second);
	assert_int_equal(moved_lids(site), 0);
}

static void halves_that_began_apart_move_only_the_lids_that_clash(void **state)
{
	struct site *site = *state;
	bool taken[LR_LFT_BLOCK * 4] = { false };
	uint32_t clashes = 0;

	set_halves(site, fake_unplug);
	start_first(site, SETTINGS("sm_priority", "10", "sweep_interval", "0"));
	start_second(site, SETTINGS("sm_priority", "5", "sweep_interval", "0"));
	run_s(site, 2);
	moved_lids(site);
	for (uint32_t i = 0; i < site->fabric->port_count; i++) {
		assert_in_range(site->lids[i], 0, LR_COUNT(taken) - 1);
		clashes += site->lids[i] && taken[site->lids[i]];
		taken[site->lids[i]] = true;
	}
	assert_true(clashes > 0);
	set_halves(site, fake_plug);
	run_s(site, 5);
	assert_rules(site->first, site->second);
	assert_int_equal(moved_lids(site), clashes);
}

#define SITE_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

static void a_standby_refuses_a_reload_that_would_move_lids(void **state)
{
	struct site *site = *state;
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "opensm.conf", "");
	struct test_request request;

	start_first(site, SETTINGS("sm_priority", "10"));
	run_s(site, 5);
	start_second(site, SETTINGS("config_file", path));
	run_s(site, 5);
	assert_rules(site->first, site->second);
	moved_lids(site);
	free(test_file_write(folder, "opensm.conf", "routing_engine renamed\n"));
	manager_reload(site->second->manager, test_reply(&request));
	assert_non_null(strstr(test_manager_await(site->second, &request), "LMC would change"));
	test_manager_stop(site->first);
	site->first = NULL;
	run_s(site, 5);
	assert_rules(site->second, NULL);
	assert_int_equal(moved_lids(site), 0);
	free(path);
	test_folder_free(folder);
}

/* A switch that ignores a Get is asked who it is, and by then it has been given another LID. */
static void an_election_that_was_cut_short_is_resumed_without_periodic_sweeps(void **state)
{
	struct site *site = *state;
	struct fake_node *spine = fake_node(site->fabric, "spine1");

	spine->ignored_attribute = IB_ATTR_NODE_DESC;
	start_first(site, SETTINGS("sweep_interval", "0"));
	fake_clock_run(site->fabric->clock, 100 * US_PER_MS);
	assert_int_equal(state_of(site->first), SM_DISCOVERING);
	spine->ports[0].lid = 77;
	run_s(site, 1);
	assert_int_equal(state_of(site->first), SM_DISCOVERING);
	spine->ignored_attribute = 0;
	run_s(site, 5);
	assert_rules(site->first, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SITE_TEST(a_standby_writes_nothing_while_the_fabric_changes),
		SITE_TEST(a_standby_takes_over_within_5_s_and_hosts_register_with_it),
		SITE_TEST(a_hung_master_is_replaced_and_takes_the_fabric_back),
		SITE_TEST(a_standby_that_has_just_started_knows_one_of_ours),
		SITE_TEST(a_reign_that_the_master_never_saw_is_undone),
		SITE_TEST(a_new_priority_reaches_a_master_that_polls_seldom),
		SITE_TEST(a_standby_outlasts_a_new_m_key_on_the_master),
		SITE_TEST(a_hidden_m_key_survives_takeover_restart_and_change),
		SITE_TEST(a_clean_stop_hands_over_and_a_return_takes_back),
		SITE_TEST(a_manager_on_a_switch_wins_and_is_named),
		SITE_TEST(a_split_and_a_merge_move_no_lid),
		SITE_TEST(halves_that_began_apart_move_only_the_lids_that_clash),
		SITE_TEST(a_standby_refuses_a_reload_that_would_move_lids),
		SITE_TEST(an_election_that_was_cut_short_is_resumed_without_periodic_sweeps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
