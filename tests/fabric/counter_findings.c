/* What diag, a scan and the report make of the counters. */
#include "daemon/facts.h"
#include "ibsmctl/scan.h"
#include "tests/fabric/polling_rig.h"
#include "tests/unit/findings.h"

/* What a scan finds of a counter that starts at `first` and rises all the while. */
static uint32_t scanned_rise(struct rig *rig, struct fake_port *port, uint64_t first)
{
	struct fake_fabric *fabric = rig->scene.fabric;
	struct transport *transport = fake_transport_open(fake_port(fabric, "node00001", 1), false);
	struct scan_result result;
	struct scanner *scan = scanner_start(fabric->clock, transport,
					     manager_config(rig->scene.sm->manager), &result);

	for (uint64_t ticks = 0; !result.finished; ticks++) {
		assert_in_range(ticks, 0, 6000);
		*fake_counter(port, IB_PC_ERR_SYM_F) = first + ticks;
		fake_clock_run(fabric->clock, 10 * US_PER_MS);
	}

	const struct lr_topology *topology = result.view.topology;
	uint32_t index =
		topology->nodes[lr_find_node(topology, port->node->facts.guid)].first_port +
		port->number;
	uint32_t rise = result.view.counters->ports[index].recent[COUNTER_SYMBOL_ERRORS];

	scanner_free(scan);
	transport->ops->close(transport);
	view_clear(&result.view);
	return rise;
}

static void a_scan_sees_errors_rise_past_a_full_narrow_counter(void **state)
{
	static const char *const names[] = { "leaf2", "node00006" };
	struct rig rig;

	(void)state;
	rig_open(&rig, SETTINGS("sweep_interval", "0"));
	for (size_t i = 0; i < LR_COUNT(names); i++) {
		struct fake_port *port = fake_port(rig.scene.fabric, names[i], 1);

		port->node->extended_counters = port->node->wide_error_counters = true;
		assert_in_range(scanned_rise(&rig, port, 5000000000), 100, 110);
		port->node->extended_counters = false;
		assert_in_range(scanned_rise(&rig, port, 1), 100, 110);
	}
	rig_close(&rig);
}

static json_t *diagnose_rig(const struct rig *rig)
{
	struct manager *manager = rig->scene.sm->manager;
	struct view view = { 0 };

	facts_gather(manager, rig->perf, "fake:1", loop_wall_ms(rig->scene.fabric->clock), &view);
	sa_export(manager_sa(manager), &view.registry);
	return diagnose(view);
}

static void the_picture_has_traffic_waits_and_errors_for_each_end(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "1000"));

	struct fake_port *port = fake_port(rig.scene.fabric, "leaf1", 3);
	const struct lr_topology *topology = manager_snapshot(rig.scene.sm->manager)->topology;
	int node = (int)lr_find_node(topology, port->node->facts.guid);
	const struct lr_port *cabled = lr_node_port(topology, node, port->number);
	uint64_t bytes = lr_link_mbps(cabled->lanes, cabled->speed) * UINT64_C(125000) * INTERVAL_S;

	port->node->extended_counters = true;
	run_round(&rig);
	*fake_counter(port, IB_PC_XMT_BYTES_F) += bytes / 4 / 2;
	*fake_counter(port, IB_PC_XMT_WAIT_F) += bytes / (32 * cabled->lanes) / 10;
	*fake_counter(port, IB_PC_ERR_SYM_F) += 7;
	run_round(&rig);

	json_t *picture = json_picture(topology, NULL), *figures;
	json_t *measured = json_measured(topology, perf_counters(rig.perf));
	size_t i;

	assert_int_equal(json_array_size(json_object_get(measured, "ports")),
			 2 * topology->cable_count);
	json_array_foreach (json_object_get(measured, "ports"), i, figures) {
		json_t *cable = json_array_get(json_object_get(picture, "cables"), i / 2);
		bool ours =
			json_integer_value(json_array_get(cable, i % 2 * 3)) == node &&
			json_integer_value(json_array_get(cable, i % 2 * 3 + 1)) == port->number;

		assert_int_equal(json_integer_value(json_array_get(figures, 1)), ours ? 500 : 0);
		assert_int_equal(json_integer_value(json_array_get(figures, 2)), ours ? 100 : 0);
		assert_int_equal(json_integer_value(json_array_get(figures, 3)), ours ? 7 : 0);
	}
	json_decref(measured);
	json_decref(picture);
	rig_close(&rig);
}

static void a_record_outlasts_the_absence_of_its_port(void **state)
{
	/* Whose errors rise, and whose cables are pulled: a host's, its leaf's, a whole leaf's. */
	static const char *const cases[][2] = { { "node00005", "node00005" },
						{ "leaf2", "node00004" },
						{ "node00005", "leaf2" },
						{ "leaf2", "leaf2" } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct rig rig;

		rig_open(&rig, POLLING("counter_rate", "1000"));

		struct fake_port *port = fake_port(rig.scene.fabric, cases[i][0], 1);
		struct fake_node *pulled = fake_node(rig.scene.fabric, cases[i][1]);

		run_round(&rig);
		*fake_counter(port, IB_PC_ERR_SYM_F) = 40000;
		run_round(&rig);
		for (uint32_t number = 1; number <= pulled->facts.port_count; number++)
			fake_unplug(&pulled->ports[number]);
		run_rounds_as_it_is(&rig, 3);
		assert_findings(diagnose_rig(&rig),
				fake_is_switch(pulled) ? "error_counters:error:1 missing:error:1"
						       : "error_counters:error:1 missing:warning:1",
				cases[i][0]);
		for (uint32_t number = 1; number <= pulled->facts.port_count; number++)
			fake_plug(&pulled->ports[number]);
		*fake_counter(port, IB_PC_ERR_SYM_F) = 2;
		run_rounds_as_it_is(&rig, 2);
		assert_int_equal(counters_of(&rig, port)->totals[COUNTER_SYMBOL_ERRORS], 40002);
		assert_int_equal(counters_of(&rig, port)->recent[COUNTER_SYMBOL_ERRORS], 40002);
		rig_close(&rig);
	}
}

static void totals_outlast_a_short_time_without_polling(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "20"));

	struct fake_port *port = fake_port(rig.scene.fabric, "spine0", 1);
	uint64_t *errors = fake_counter(port, IB_PC_ERR_SYM_F);

	run_round(&rig);
	*errors = 40000;
	while (*errors)
		fake_clock_run(rig.scene.fabric->clock, US_PER_MS);
	perf_follow(rig.perf, NULL);
	run_rounds_as_it_is(&rig, 1);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_SYMBOL_ERRORS], 40000);
	perf_follow(rig.perf, NULL);
	scene_run(&rig.scene, 2 * PERF_RECENT_S);
	run_rounds_as_it_is(&rig, 1);
	assert_findings(diagnose_rig(&rig), "", "error_counters");
	rig_close(&rig);
}

static void a_full_counter_is_a_finding_until_it_has_been_watched(void **state)
{
	(void)state;
	for (int stays_full = 0; stays_full < 2; stays_full++) {
		struct rig rig;

		rig_open(&rig, POLLING("counter_rate", "1000"));
		rig.ignores_clears = stays_full;
		*fake_counter(fake_port(rig.scene.fabric, "leaf1", 3), IB_PC_ERR_RCV_F) =
			UINT16_MAX;
		run_rounds_as_it_is(&rig, 3);
		assert_findings(diagnose_rig(&rig), "error_counters:warning:1", ": receive_errors");
		scene_run(&rig.scene, 2 * PERF_RECENT_S + 2 * INTERVAL_S);
		assert_findings(diagnose_rig(&rig), stays_full ? "error_counters:warning:1" : "",
				"");
		rig_close(&rig);
	}
}

static void counters_that_cannot_be_read_are_a_finding(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING("counter_rate", "1000"));
	rig.redirects_for_ever = true;
	run_round(&rig);
	assert_findings(diagnose_rig(&rig), "error_counters:warning:32", "could not be read");
	rig.redirects_for_ever = false;
	run_round(&rig);
	assert_findings(diagnose_rig(&rig), "", "error_counters");
	rig_close(&rig);
}

static void reboots_of_a_host_are_not_blamed_on_its_cable(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig, POLLING(NULL));

	struct fake_port *port = fake_port(rig.scene.fabric, "node00005", 1)->peer;

	run_round(&rig);
	*fake_counter(port, IB_PC_LINK_DOWNED_F) += 3;
	run_round(&rig);
	assert_findings(diagnose_rig(&rig), "", "error_counters");
	*fake_counter(port, IB_PC_XMT_DISCARDS_F) += 20;
	for (int reboots = 1; reboots <= 2; reboots++) {
		run_round(&rig);
		assert_findings(diagnose_rig(&rig), "error_counters:warning:1", "A reboot does");
		*fake_counter(port, IB_PC_LINK_DOWNED_F) += 3;
	}
	*fake_counter(port, IB_PC_ERR_SYM_F) += 5;
	run_round(&rig);
	assert_findings(diagnose_rig(&rig), "error_counters:warning:1", "replace the cable");
	rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_scan_sees_errors_rise_past_a_full_narrow_counter),
		cmocka_unit_test(the_picture_has_traffic_waits_and_errors_for_each_end),
		cmocka_unit_test(a_record_outlasts_the_absence_of_its_port),
		cmocka_unit_test(totals_outlast_a_short_time_without_polling),
		cmocka_unit_test(a_full_counter_is_a_finding_until_it_has_been_watched),
		cmocka_unit_test(counters_that_cannot_be_read_are_a_finding),
		cmocka_unit_test(reboots_of_a_host_are_not_blamed_on_its_cable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
