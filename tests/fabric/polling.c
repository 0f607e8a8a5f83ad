/* Counter polling on the fake fabric. */
#include "tests/fabric/polling_rig.h"

static void a_reboot_of_what_is_drained_leaves_no_rise(void **state)
{
	struct test_request request;
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING(NULL));

	struct fake_node *spine = fake_node(rig.scene.fabric, "spine1");
	struct fake_port *far = spine->ports[1].peer;

	manager_drain(rig.scene.sm->manager, spine->facts.guid, 0, test_reply(&request));
	test_manager_await(rig.scene.sm, &request);
	follow(&rig);
	run_round(&rig);
	manager_undrain(rig.scene.sm->manager, spine->facts.guid, 0, test_reply(&request));
	test_manager_await(rig.scene.sm, &request);
	follow(&rig);
	/* The first rise may be from before the undrain. */
	for (uint32_t round = 0; round < 2; round++) {
		*fake_counter(far, IB_PC_LINK_DOWNED_F) += 4;
		*fake_counter(far, IB_PC_ERR_SYM_F) += 300;
		run_round(&rig);
		assert_int_equal(counters_of(&rig, far)->recent[COUNTER_LINK_DOWNS], 4 * round);
		assert_int_equal(counters_of(&rig, far)->recent[COUNTER_SYMBOL_ERRORS],
				 300 * round);
	}
	assert_int_equal(counters_of(&rig, far)->totals[COUNTER_SYMBOL_ERRORS], 600);
	rig_close(&rig);
}

static void old_errors_are_no_rise_and_a_rise_ages(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("lmc", "1"));

	struct fake_port *port = fake_port(rig.scene.fabric, "node00005", 1);

	*fake_counter(port, IB_PC_ERR_SYM_F) = 40;
	run_round(&rig);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_SYMBOL_ERRORS], 40);
	assert_int_equal(counters_of(&rig, port)->recent[COUNTER_SYMBOL_ERRORS], 0);
	*fake_counter(port, IB_PC_ERR_SYM_F) = 45;
	run_round(&rig);
	scene_run(&rig.scene, PERF_RECENT_S);
	assert_int_equal(counters_of(&rig, port)->recent[COUNTER_SYMBOL_ERRORS], 5);
	scene_run(&rig.scene, PERF_RECENT_S + 2 * INTERVAL_S);
	assert_int_equal(counters_of(&rig, port)->recent[COUNTER_SYMBOL_ERRORS], 0);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_SYMBOL_ERRORS], 45);
	assert_int_equal(rig.changes, 2);
	assert_int_equal(perf_status(rig.perf).resets + perf_status(rig.perf).failures, 0);
	rig_close(&rig);
}

static void totals_outlast_saturation_and_resets(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "1000"));

	struct fake_port *port = fake_port(rig.scene.fabric, "leaf2", 3);
	uint64_t *downs = fake_counter(port, IB_PC_LINK_DOWNED_F);
	uint64_t *waits = fake_counter(port, IB_PC_XMT_WAIT_F);
	uint64_t *discards = fake_counter(port, IB_PC_XMT_DISCARDS_F);

	*downs = 1000;
	*waits = 3000000000;
	*discards = 100;
	run_round(&rig);
	assert_int_equal(*downs + *waits, 0);
	assert_int_equal(*discards, 100);
	assert_int_equal(counters_of(&rig, port)->saturated, 1 << COUNTER_LINK_DOWNS);
	*downs = 2;
	*waits = 3000000000;
	*discards = 7; /* someone else has cleared it */
	run_round(&rig);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_LINK_DOWNS], 257);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_TRANSMIT_WAIT], 6000000000);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_TRANSMIT_DISCARDS], 107);

	rig.ignores_clears = true;
	*downs = 200;
	for (int round = 0; round < 3; round++)
		run_round(&rig);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_LINK_DOWNS], 455);
	rig_close(&rig);
}

static void perfmgr_false_leaves_counters_to_the_site(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("perfmgr", "FALSE"));

	struct fake_port *port = fake_port(rig.scene.fabric, "leaf2", 3);

	*fake_counter(port, IB_PC_LINK_DOWNED_F) = 200;
	run_round(&rig);
	run_round(&rig);
	assert_int_equal(*fake_counter(port, IB_PC_LINK_DOWNED_F), 200);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_LINK_DOWNS], 200);
	rig_close(&rig);
}

static void traffic_comes_from_wide_counters_where_there_are_some(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "1000"));

	struct fake_port *wide = fake_port(rig.scene.fabric, "leaf1", 1);
	struct fake_port *narrow = fake_port(rig.scene.fabric, "leaf2", 1);

	wide->node->extended_counters = true;
	narrow->node->extended_counters = false;
	run_round(&rig);
	*fake_counter(wide, IB_PC_XMT_BYTES_F) = 25000000000;
	*fake_counter(narrow, IB_PC_XMT_BYTES_F) = 25000000000;
	run_round(&rig);
	assert_int_equal(counters_of(&rig, wide)->totals[COUNTER_TRANSMIT_BYTES], 100000000000);
	assert_in_range(counters_of(&rig, wide)->transmit_rate, 9900000000, 10100000000);
	assert_int_equal(counters_of(&rig, wide)->saturated, 0);
	assert_int_equal(counters_of(&rig, narrow)->totals[COUNTER_TRANSMIT_BYTES],
			 UINT64_C(4) * UINT32_MAX);
	assert_int_equal(counters_of(&rig, narrow)->saturated, 1 << COUNTER_TRANSMIT_BYTES);
	assert_int_equal(perf_status(rig.perf).resets, 1);
	rig_close(&rig);
}

static void errors_and_waits_are_read_wide_where_they_are_offered(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "1000"));

	struct fake_port *port = fake_port(rig.scene.fabric, "leaf1", 2);

	port->node->extended_counters = port->node->wide_error_counters = true;
	run_round(&rig);
	/* The fake keeps them in the order of PortCounters too. */
	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
		port->counters[counter] += 100000 + counter;
	*fake_counter(port, IB_PC_XMT_WAIT_F) = 70000000000;
	*fake_counter(port, IB_PC_RCV_PKTS_F) = 80000000000;
	run_round(&rig);

	const struct port_counters *counters = counters_of(&rig, port);

	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++) {
		assert_int_equal(counters->totals[counter], port->counters[counter]);
		assert_int_equal(counters->recent[counter], 100000 + counter);
	}
	assert_int_equal(counters->totals[COUNTER_TRANSMIT_WAIT], 70000000000);
	assert_int_equal(counters->totals[COUNTER_RECEIVE_PACKETS], 80000000000);
	assert_int_equal(counters->saturated, 0);
	assert_int_equal(perf_status(rig.perf).resets + perf_status(rig.perf).failures, 0);
	rig_close(&rig);
}

static void an_agent_without_the_wide_counters_it_offers_is_read_narrow(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "1000"));

	struct fake_port *port = fake_port(rig.scene.fabric, "leaf1", 2);

	port->node->extended_counters = false;
	port->node->wide_error_counters = true;
	run_round(&rig);
	*fake_counter(port, IB_PC_ERR_SYM_F) = 7;
	run_round(&rig);
	assert_int_equal(counters_of(&rig, port)->recent[COUNTER_SYMBOL_ERRORS], 7);
	assert_false(counters_of(&rig, port)->failing);
	rig_close(&rig);
}

static uint64_t queries_in_a_round(struct rig *rig)
{
	uint64_t before = perf_status(rig->perf).queries;

	run_round(rig);
	return perf_status(rig->perf).queries - before;
}

static void an_agent_is_asked_what_it_can_do_when_that_may_have_changed(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING(NULL));

	struct fake_port *port = fake_port(rig.scene.fabric, "leaf1", 2);
	uint64_t *sent = fake_counter(port, IB_PC_XMT_BYTES_F);

	port->node->extended_counters = false;
	*sent = 1000;
	run_round(&rig);

	uint64_t first = perf_status(rig.perf).queries, usual = queries_in_a_round(&rig);

	assert_int_equal(first - usual, rig.scene.fabric->node_count);
	*sent = 0;
	assert_int_equal(queries_in_a_round(&rig), usual);
	assert_int_equal(queries_in_a_round(&rig), usual + 1);
	assert_int_equal(queries_in_a_round(&rig), usual);

	port->node->extended_counters = true;
	scene_run(&rig.scene, PERF_RECENT_S + INTERVAL_S);
	*sent = 25000000000;
	run_round(&rig);
	assert_int_equal(counters_of(&rig, port)->saturated, 0);
	rig_close(&rig);
}

static void the_rate_holds_in_every_second(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "3"));
	for (int second = 0; second < 90; second++) {
		scene_recount(&rig.scene);
		scene_run(&rig.scene, 1);
		assert_in_range(rig.scene.fabric->counts.pma, 0, 3);
	}
	assert_in_range(perf_status(rig.perf).rounds, 2, 6);
	perf_follow(rig.perf, NULL);
	scene_recount(&rig.scene);
	scene_run(&rig.scene, 30);
	assert_int_equal(rig.scene.fabric->counts.pma, 0);
	assert_null(perf_counters(rig.perf));
	rig_close(&rig);
}

static void either_interval_turns_it_off(void **state)
{
	static const char *const keys[] = { "sweep_interval", "counter_interval" };
	struct rig rig;

	(void)state;
	for (size_t i = 0; i < LR_COUNT(keys); i++) {
		rig_open(&rig, SETTINGS(keys[i], "0"));
		scene_run(&rig.scene, 200);
		assert_int_equal(rig.scene.fabric->counts.pma, 0);
		rig_close(&rig);
	}
}

static void a_silent_switch_costs_one_request_and_keeps_its_totals(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("sweep_interval", "3600", "audit_rate", "0"));

	struct fake_port *port = fake_port(rig.scene.fabric, "spine1", 4);

	*fake_counter(port, IB_PC_ERR_RCV_F) = 3;
	run_round(&rig);
	port->node->mute = true;
	run_round(&rig);
	assert_true(counters_of(&rig, port)->failing);
	assert_false(counters_of(&rig, port->peer)->failing);
	assert_int_equal(perf_status(rig.perf).failures, 1);
	port->node->mute = false;
	*fake_counter(port, IB_PC_ERR_RCV_F) = 4;
	run_round(&rig);
	assert_false(counters_of(&rig, port)->failing);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_RECEIVE_ERRORS], 4);
	assert_int_equal(counters_of(&rig, port)->recent[COUNTER_RECEIVE_ERRORS], 1);
	rig_close(&rig);
}

static void totals_follow_their_port_when_the_fabric_changes(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "5"));

	struct fake_port *port = fake_port(rig.scene.fabric, "node00007", 1);

	*fake_counter(port, IB_PC_ERR_SYM_F) = 9;
	run_round(&rig);
	scene_run(&rig.scene, 2);
	fake_power_off(fake_node(rig.scene.fabric, "spine0"));
	scene_run(&rig.scene, 2);
	follow(&rig);
	run_round(&rig);
	*fake_counter(port, IB_PC_ERR_SYM_F) = 10;
	run_round(&rig);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_SYMBOL_ERRORS], 10);
	assert_int_equal(counters_of(&rig, port)->recent[COUNTER_SYMBOL_ERRORS], 1);
	rig_close(&rig);
}

static void a_redirection_is_followed_but_not_in_circles(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "1000"));

	struct fake_port *port = fake_port(rig.scene.fabric, "leaf3", 2);

	rig.redirects = true;
	for (uint64_t errors = 6; errors < 9; errors++) {
		*fake_counter(port, IB_PC_ERR_SYM_F) = errors;
		run_round(&rig);
		assert_int_equal(counters_of(&rig, port)->totals[COUNTER_SYMBOL_ERRORS], errors);
	}
	assert_int_equal(perf_status(rig.perf).failures, 0);
	rig.redirects_for_ever = true;
	run_round(&rig);
	assert_true(counters_of(&rig, port)->failing);
	rig_close(&rig);
}

static void a_node_is_forgotten_after_a_week_away(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig,
		 SETTINGS("counter_interval", "3600", "sweep_interval", "3600", "audit_rate", "0"));

	struct fake_port *port = fake_port(rig.scene.fabric, "node00005", 1);

	run_round(&rig);
	fake_unplug(port);
	run_rounds_as_it_is(&rig, 0);
	for (int day = 2; day <= 8; day += 2) {
		scene_run(&rig.scene, 2 * 24 * 3600);

		struct lr_topology *all = counters_topology(
			perf_counters(rig.perf), manager_snapshot(rig.scene.sm->manager)->topology);

		assert_int_equal(lr_find_node(all, port->node->facts.guid) != LR_NONE, day < 7);
		lr_topology_unref(all);
	}
	rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(old_errors_are_no_rise_and_a_rise_ages),
		cmocka_unit_test(totals_outlast_saturation_and_resets),
		cmocka_unit_test(perfmgr_false_leaves_counters_to_the_site),
		cmocka_unit_test(traffic_comes_from_wide_counters_where_there_are_some),
		cmocka_unit_test(errors_and_waits_are_read_wide_where_they_are_offered),
		cmocka_unit_test(an_agent_without_the_wide_counters_it_offers_is_read_narrow),
		cmocka_unit_test(an_agent_is_asked_what_it_can_do_when_that_may_have_changed),
		cmocka_unit_test(the_rate_holds_in_every_second),
		cmocka_unit_test(either_interval_turns_it_off),
		cmocka_unit_test(a_silent_switch_costs_one_request_and_keeps_its_totals),
		cmocka_unit_test(totals_follow_their_port_when_the_fabric_changes),
		cmocka_unit_test(a_redirection_is_followed_but_not_in_circles),
		cmocka_unit_test(a_node_is_forgotten_after_a_week_away),
		cmocka_unit_test(a_reboot_of_what_is_drained_leaves_no_rise),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
