/* The standby's copy: what it holds, when it counts, and whose state prevails. */
#include "tests/fabric/pair.h"

#include <sqlite3.h>

static bool holds_key(const struct fake_port *port, uint16_t pkey)
{
	for (uint32_t slot = 0; slot < FAKE_PKEYS; slot++)
		if ((port->pkeys[slot] & 0x7fff) == pkey)
			return true;
	return false;
}

static const char *hand_over(struct test_manager *manager)
{
	static struct test_request request;

	manager_handover(manager->manager, test_reply(&request));
	return test_manager_await(manager, &request);
}

static void assert_wrote_no_table(const struct test_manager *manager)
{
	const struct fake_counts *counts = fake_transport_counts(manager->transport);

	assert_int_equal(counts->sets[UMAD_SM_ATTR_LINEAR_FT], 0);
	assert_int_equal(counts->sets[UMAD_SM_ATTR_MCAST_FT], 0);
	assert_int_equal(counts->sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
}

static struct fake_port *trunk(const struct pair *pair, const char *leaf, const char *spine)
{
	return fake_port_to(fake_node(pair->scene.fabric, leaf),
			    fake_node(pair->scene.fabric, spine));
}

static void a_takeover_changes_nothing(void **state)
{
	struct pair pair =
		pair_new(FIRST(KEYS, "flap_hold", "600"), SECOND(KEYS, "flap_hold", "600"));
	struct fake_port *flapping = trunk(&pair, "leaf3", "spine2"), *away = host(&pair, 9);
	uint16_t lid = away->lid;

	(void)state;
	ADD(pair.scene.sm, BLUE, 4);
	ADD(pair.scene.sm, BLUE, 9);
	ADD(pair.scene.sm, RED, 12);
	for (unsigned number = 16; number < 28; number += 3)
		join(&pair, number);
	assert_string_equal(drain_spine(pair.scene.sm, "spine1"), "");
	fake_power_off(away->node);
	for (int flaps = 0; flaps < 3; flaps++) {
		fake_unplug(flapping);
		fake_plug(flapping);
		scene_run(&pair.scene, 2);
	}
	scene_run(&pair.scene, 30);
	assert_int_equal(scene_routes_over(flapping), 0);
	assert_in_step(pair.scene.sm, pair.second);
	/* The shared key and the tenants', which it has worked out for itself. */
	assert_int_equal(intent_of(pair.second)->m_key_count, 2);

	uint64_t lids = scene_lids(&pair.scene);
	uint32_t cables = intent_of(pair.scene.sm)->roster.cable_count;

	end_manager(&pair.scene.sm);
	assert_rules(pair.second);
	scene_run(&pair.scene, 30);
	assert_wrote_no_table(pair.second);
	assert_int_equal(scene_lids(&pair.scene), lids);
	assert_int_equal(sa_counters(manager_sa(pair.second->manager)).members, 4);
	assert_int_equal(intent_of(pair.second)->roster.cable_count, cables);
	assert_true(roster_find(&intent_of(pair.second)->roster, away->node->facts.guid)->gone_ms);
	fake_power_on(away->node);
	scene_run(&pair.scene, 3);
	assert_true(away->lid == lid && holds_key(away, BLUE));
	scene_run(&pair.scene, 600);
	assert_true(scene_routes_over(flapping) > 0);
	pair_end(&pair);
}

static void a_change_is_acknowledged_once_the_standby_has_stored_it(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));

	(void)state;
	fake_clock_set_job_time(pair.scene.fabric->clock, WORKER_STORE, 300 * US_PER_MS);
	ADD(pair.scene.sm, BLUE, 4);
	end_manager(&pair.scene.sm);
	assert_int_equal(system("cp -R b crashed"), 0);
	end_manager(&pair.second);
	start_second(&pair, SETTINGS("state_dir", "crashed", KEYS));
	assert_rules(pair.second);
	assert_true(holds_key(host(&pair, 4), BLUE));
	pair_end(&pair);
}

static void a_standby_that_hangs_is_declared_out_of_step_and_catches_up(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS, "polling_retry_number", "100"));
	struct loop *clock = pair.scene.fabric->clock;
	uint64_t began_us = loop_now_us(clock);

	(void)state;
	fake_transport_freeze(pair.second->transport, true);
	ADD(pair.scene.sm, BLUE, 4);
	assert_in_range(loop_now_us(clock) - began_us, 2 * US_PER_S, 3 * US_PER_S);
	assert_int_equal(scene_log_count(&pair.scene, "is out of step"), 1);
	began_us = loop_now_us(clock);
	ADD(pair.scene.sm, BLUE, 5);
	assert_in_range(loop_now_us(clock) - began_us, 0, US_PER_S / 10);

	struct copy_record copy = record_of(pair.scene.sm, pair.second->port).copy;

	assert_true(copy.state == COPY_OUT_OF_STEP && copy.changes_behind >= 2 &&
		    copy.lag_us >= US_PER_S);
	fake_transport_freeze(pair.second->transport, false);
	scene_run(&pair.scene, 3);
	assert_in_step(pair.scene.sm, pair.second);
	assert_int_equal(intent_of(pair.second)->tenant_member_count, 2);
	pair_end(&pair);
}

static void a_stale_master_that_returns_undoes_nothing(void **state)
{
	enum { RESTARTED, THAWED, RECABLED, BOTH_RESTARTED, WAYS };

	(void)state;
	for (int way = 0; way < WAYS; way++) {
		struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));

		ADD(pair.scene.sm, BLUE, 4);
		if (way == THAWED)
			fake_transport_freeze(pair.scene.sm->transport, true);
		else if (way == RECABLED)
			fake_unplug(pair.scene.home);
		else
			end_manager(&pair.scene.sm);
		assert_rules(pair.second);
		REMOVE(pair.second, BLUE, 4);
		ADD(pair.second, RED, 5);
		join(&pair, 20);
		assert_string_equal(drain_spine(pair.second, "spine2"), "");
		scene_run(&pair.scene, 20);
		scene_recount(&pair.scene);
		if (way == BOTH_RESTARTED) {
			end_manager(&pair.second);
			pair.second = test_manager_start(host(&pair, SECOND_HOST), SECOND(KEYS));
		}
		if (way == THAWED)
			fake_transport_freeze(pair.scene.sm->transport, false);
		else if (way == RECABLED)
			fake_plug(pair.scene.home);
		else
			pair.scene.sm = test_manager_start(pair.scene.home, FIRST(KEYS));
		scene_run(&pair.scene, 15);
		assert_rules(pair.scene.sm);
		assert_int_equal(pair.scene.fabric->counts.sets[UMAD_SM_ATTR_PKEY_TABLE], 0);
		assert_int_equal(pair.scene.fabric->counts.sets[UMAD_SM_ATTR_MCAST_FT], 0);
		assert_true(!holds_key(host(&pair, 4), BLUE) && holds_key(host(&pair, 5), RED));
		assert_int_equal(intent_of(pair.scene.sm)->drain_count, 1);
		assert_int_equal(sa_counters(manager_sa(pair.scene.sm->manager)).members, 1);
		assert_in_step(pair.scene.sm, pair.second);
		assert_int_equal(scene_log_count(&pair.scene, "prevail:") +
					 test_manager_log_count(pair.second, "prevail:"),
				 0);
		pair_end(&pair);
		assert_int_equal(system("rm -r a b"), 0);
	}
}

static void a_standby_that_was_master_of_its_leaf_undoes_nothing(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));

	(void)state;
	ADD(pair.scene.sm, BLUE, 4);
	set_uplinks(&pair, fake_unplug);
	assert_int_equal(manager_status(pair.second->manager)->state, SM_MASTER);
	REMOVE(pair.scene.sm, BLUE, 4);
	join(&pair, 8);
	set_uplinks(&pair, fake_plug);
	assert_rules(pair.scene.sm);
	assert_false(holds_key(host(&pair, 4), BLUE));
	assert_int_equal(sa_counters(manager_sa(pair.scene.sm->manager)).members, 1);
	assert_in_step(pair.scene.sm, pair.second);
	assert_int_equal(intent_of(pair.second)->tenant_member_count, 0);
	pair_end(&pair);
}

static void of_changes_on_both_sides_the_losers_are_set_aside(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));

	(void)state;
	ADD(pair.scene.sm, BLUE, 4);
	set_uplinks(&pair, fake_unplug);
	ADD(pair.scene.sm, BLUE, 5);
	ADD(pair.second, RED, 30);
	set_uplinks(&pair, fake_plug);
	assert_rules(pair.scene.sm);
	assert_true(holds_key(host(&pair, 4), BLUE) && !holds_key(host(&pair, 5), BLUE) &&
		    holds_key(host(&pair, 30), RED));
	assert_int_equal(scene_log_count(&pair.scene, "ours, in a/fabric.db.overruled"), 1);
	end_manager(&pair.scene.sm);
	assert_int_equal(system("mkdir c && mv a/fabric.db.overruled c/fabric.db"), 0);
	pair.scene.sm = test_manager_start(pair.scene.home, SETTINGS(KEYS, "state_dir", "c"));
	assert_non_null(tenants_member(manager_tenants(pair.scene.sm->manager), BLUE,
				       host(&pair, 5)->guid));
	pair_end(&pair);
}

static void a_change_that_is_overruled_before_its_sweep_is_not_acknowledged(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));

	(void)state;
	set_uplinks(&pair, fake_unplug);
	ADD(pair.second, RED, 30);
	/* The links are up, and the first sweep to notice is that of the change. */
	pair.scene.fabric->faults.lose_traps = true;
	pair.scene.fabric->training_us = 1;
	struct fake_port *link =
		fake_port_to(pair.second->port->peer->node, fake_node(pair.scene.fabric, "spine0"));
	struct test_request request;

	fake_plug(link);
	fake_clock_run(pair.scene.fabric->clock, 10);
	manager_sweep(pair.scene.sm->manager, test_reply(&request));
	assert_contains(edit(pair.scene.sm, TENANT_ADD, BLUE, host(&pair, 5)), "repeat it");
	assert_false(holds_key(host(&pair, 5), BLUE));
	ADD(pair.scene.sm, BLUE, 5);
	pair_end(&pair);
}

static void an_empty_master_takes_the_tenants_and_leases_of_a_standby(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));
	uint16_t lid = host(&pair, 1)->lid;

	(void)state;
	ADD(pair.scene.sm, BLUE, 4);
	end_manager(&pair.second);
	end_manager(&pair.scene.sm);
	fake_power_off(host(&pair, 1)->node);
	scene_boot(&pair.scene, SETTINGS("sm_priority", "10", KEYS));
	start_second(&pair, SECOND(KEYS));
	fake_power_on(host(&pair, 1)->node);
	assert_rules(pair.scene.sm);
	assert_true(holds_key(host(&pair, 4), BLUE));
	assert_int_equal(host(&pair, 1)->lid, lid);
	pair_end(&pair);
}

static void the_standby_that_takes_over_asks_the_others(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));
	struct test_manager *third = test_manager_start(host(&pair, 17), SETTINGS(KEYS));

	(void)state;
	scene_run(&pair.scene, 2);
	end_manager(&pair.second);
	ADD(pair.scene.sm, BLUE, 4);
	end_manager(&pair.scene.sm);
	start_second(&pair, SECOND(KEYS));
	assert_rules(pair.second);
	assert_wrote_no_table(pair.second);
	assert_in_step(pair.second, third);
	end_manager(&third);
	pair_end(&pair);
}

static void a_clean_stop_leaves_the_last_join(void **state)
{
	struct pair pair = pair_new(FIRST(PLAIN), SECOND(PLAIN));

	(void)state;
	join(&pair, 8);
	join(&pair, 20);
	test_manager_stop(pair.scene.sm);
	pair.scene.sm = NULL;
	assert_rules(pair.second);
	assert_int_equal(sa_counters(manager_sa(pair.second->manager)).members, 2);
	pair_end(&pair);
}

static void an_empty_successor_gets_the_state_before_the_old_master_goes(void **state)
{
	(void)state;
	for (int asked = 0; asked < 2; asked++) {
		struct pair pair = pair_new(FIRST(KEYS), NULL);

		ADD(pair.scene.sm, BLUE, 4);
		pair.scene.fabric->faults.jitter_us = 20 * US_PER_MS;
		pair.second = test_manager_start(host(&pair, SECOND_HOST),
						 SETTINGS(KEYS, "sm_priority", asked ? "5" : "15"));
		for (int ms = 0; record_of(pair.scene.sm, pair.second->port).state !=
				 (asked ? SM_STANDBY : SM_MASTER);
		     ms++) {
			assert_true(ms < 60000);
			fake_clock_run(pair.scene.fabric->clock, US_PER_MS);
		}
		if (asked) {
			assert_string_equal(hand_over(pair.scene.sm), "");
			test_manager_kill(pair.scene.sm);
		} else {
			test_manager_stop(pair.scene.sm);
		}
		pair.scene.sm = NULL;
		assert_true(test_manager_wait_up(pair.second, 60));
		assert_true(holds_key(host(&pair, 4), BLUE));
		pair_end(&pair);
		assert_int_equal(system("rm -r a"), 0);
	}
}

static void a_handover_lasts_until_the_old_master_is_needed(void **state)
{
	struct pair pair = pair_new(FIRST(PLAIN), NULL);

	(void)state;
	assert_contains(hand_over(pair.scene.sm), "no standby");
	start_second(&pair, SETTINGS("sm_priority", "0"));
	assert_contains(hand_over(pair.second), "ask the master");
	assert_contains(drain_spine(pair.second, "spine0"), "ask the master, \"node00000");
	assert_string_equal(drain_spine(pair.scene.sm, "spine0"), "");
	assert_string_equal(drain_spine(pair.second, "spine0"), "");
	scene_run(&pair.scene, 20);
	assert_string_equal(hand_over(pair.scene.sm), "");
	scene_run(&pair.scene, 120);
	assert_rules(pair.second);
	assert_wrote_no_table(pair.second);
	assert_in_step(pair.second, pair.scene.sm);
	assert_string_equal(hand_over(pair.second), "");
	assert_rules(pair.scene.sm);
	assert_int_equal(record_of(pair.second, pair.scene.home).priority, 10);
	assert_string_equal(hand_over(pair.scene.sm), "");
	end_manager(&pair.second);
	assert_rules(pair.scene.sm);
	pair_end(&pair);
}

static void drift_names_the_settings_on_both_sides(void **state)
{
	free(test_file_write(".", "one", "Default=0x7fff,ipoib: ALL=full;\nblue=0x10: ALL;\n"));
	free(test_file_write(".", "two",
			     "# the same\r\nDefault = 0x7FFF, ipoib : ALL=full ;\r\n"
			     "blue=0x0010:ALL;\r\n"));
	free(test_file_write(".", "conf", "partition_config_file two\n"));

	struct pair pair = pair_new(FIRST(KEYS, "partition_config_file", "one"),
				    SECOND(KEYS, "config_file", "conf", "log_level", "debug"));
	struct test_request request;

	(void)state;
	assert_string_equal(record_of(pair.scene.sm, pair.second->port).drift, "");
	free(test_file_write(".", "two",
			     "Default=0x7fff,ipoib: ALL=full;\nblue=0x10: ALL=full;\n"));
	free(test_file_write(".", "conf",
			     "partition_config_file two\nsa_key 77\nsm_sl 0\nflap_hold 9\n"));
	manager_reload(pair.second->manager, test_reply(&request));
	assert_string_equal(test_manager_await(pair.second, &request), "");
	scene_run(&pair.scene, 2);
	assert_string_equal(record_of(pair.scene.sm, pair.second->port).drift,
			    "flap_hold, partition_config_file, sa_key");
	assert_string_equal(record_of(pair.second, pair.scene.home).drift,
			    "flap_hold, partition_config_file, sa_key");
	assert_int_equal(scene_log_count(&pair.scene, "differ from ours"), 1);
	assert_in_step(pair.scene.sm, pair.second);
	pair_end(&pair);
}

/* Version 1.0.0 had each manager keep its own drains, and their order is unknown. */
static void drains_of_two_released_files_are_not_dropped_in_silence(void **state)
{
	struct pair pair = pair_new(FIRST(PLAIN), NULL);
	sqlite3 *db;

	(void)state;
	assert_string_equal(drain_spine(pair.scene.sm, "spine0"), "");
	end_manager(&pair.scene.sm);
	start_second(&pair, SECOND(PLAIN));
	assert_rules(pair.second);
	assert_string_equal(drain_spine(pair.second, "spine1"), "");
	end_manager(&pair.second);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(sqlite3_open(i ? "a/fabric.db" : "b/fabric.db", &db), 0);
		assert_int_equal(sqlite3_exec(db,
					      "DELETE FROM eras; DELETE FROM lineage;"
					      "INSERT INTO lineage VALUES(0, 0, 0, 1, 0)",
					      NULL, NULL, NULL),
				 0);
		sqlite3_close(db);
	}
	start_second(&pair, SECOND(PLAIN));
	assert_rules(pair.second);
	pair.scene.sm = test_manager_start(pair.scene.home, FIRST(PLAIN));
	assert_rules(pair.scene.sm);
	assert_int_equal(scene_log_count(&pair.scene, "ours, in a/fabric.db.overruled"), 1);
	assert_in_step(pair.scene.sm, pair.second);
	pair_end(&pair);
}

static void a_standby_that_cannot_write_is_out_of_step(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));
	sqlite3 *db;

	(void)state;
	assert_int_equal(sqlite3_open("b/fabric.db", &db), 0);
	assert_int_equal(sqlite3_exec(db, "BEGIN IMMEDIATE", NULL, NULL, NULL), 0);
	ADD(pair.scene.sm, BLUE, 4);
	scene_run(&pair.scene, 1);
	assert_int_equal(record_of(pair.scene.sm, pair.second->port).copy.state, COPY_OUT_OF_STEP);
	assert_int_equal(record_of(pair.second, pair.second->port).copy.state, COPY_OUT_OF_STEP);
	sqlite3_close(db);
	scene_run(&pair.scene, 10);
	assert_in_step(pair.scene.sm, pair.second);
	pair_end(&pair);
}

static void a_lossy_fabric_only_delays_the_copy(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), NULL);

	(void)state;
	ADD(pair.scene.sm, BLUE, 4);
	pair.scene.fabric->faults = (struct fake_faults){ .loss_percent = 10, .jitter_us = 5000 };
	start_second(&pair, SECOND(KEYS));
	scene_run(&pair.scene, 40);
	assert_int_equal(intent_of(pair.second)->tenant_member_count, 1);
	assert_int_equal(intent_of(pair.second)->lease_count,
			 intent_of(pair.scene.sm)->lease_count);
	pair_end(&pair);
}

static void a_change_costs_a_few_smps_and_rest_none(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));
	const uint64_t *asked = &pair.scene.fabric->counts.gets[UMAD_SM_ATTR_SM_INFO];

	(void)state;
	ADD(pair.scene.sm, BLUE, 4);
	scene_run(&pair.scene, 2);
	scene_recount(&pair.scene);
	scene_run(&pair.scene, 10);
	assert_in_range(*asked, 2 * 20, 2 * 21);
	scene_recount(&pair.scene);
	ADD(pair.scene.sm, BLUE, 5);
	assert_in_range(*asked, 3, 10);
	pair_end(&pair);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_takeover_changes_nothing),
		scratch_test(a_change_is_acknowledged_once_the_standby_has_stored_it),
		scratch_test(a_standby_that_hangs_is_declared_out_of_step_and_catches_up),
		scratch_test(a_stale_master_that_returns_undoes_nothing),
		scratch_test(a_standby_that_was_master_of_its_leaf_undoes_nothing),
		scratch_test(of_changes_on_both_sides_the_losers_are_set_aside),
		scratch_test(a_change_that_is_overruled_before_its_sweep_is_not_acknowledged),
		scratch_test(an_empty_master_takes_the_tenants_and_leases_of_a_standby),
		scratch_test(the_standby_that_takes_over_asks_the_others),
		scratch_test(a_clean_stop_leaves_the_last_join),
		scratch_test(an_empty_successor_gets_the_state_before_the_old_master_goes),
		scratch_test(a_handover_lasts_until_the_old_master_is_needed),
		scratch_test(drift_names_the_settings_on_both_sides),
		scratch_test(drains_of_two_released_files_are_not_dropped_in_silence),
		scratch_test(a_standby_that_cannot_write_is_out_of_step),
		scratch_test(a_lossy_fabric_only_delays_the_copy),
		scratch_test(a_change_costs_a_few_smps_and_rest_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
