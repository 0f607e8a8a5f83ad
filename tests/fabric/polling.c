/* Counter polling on the fake fabric. */
#include "daemon/facts.h"
#include "ibsmctl/scan.h"
#include "mad/header.h"
#include "perf/perf.h"
#include "tests/fabric/scene.h"
#include "tests/unit/findings.h"

#include <stdlib.h>

enum { INTERVAL_S = 10, REDIRECTED_QP = 77 };

#define POLLING(...) SETTINGS("counter_interval", "10", __VA_ARGS__)

struct rig {
	/* Lies between the manager's port and the fake's, to play agents that misbehave. */
	struct transport_ops ops;
	const struct transport_ops *real_ops;
	struct transport_listener real_listener;
	bool ignores_clears, redirects, redirects_for_ever;

	struct scene scene;
	struct perf *perf;
	uint32_t changes;
};

static int send_mad(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		    size_t length, uint32_t timeout_ms, uint32_t retries)
{
	struct rig *rig = transport->listener.context;
	struct umad_hdr header = mad_header(mad);
	struct mad_address address = *to;
	uint8_t copy[MAD_SIZE];

	if (header.mgmt_class != UMAD_CLASS_PERF_MGMT)
		return rig->real_ops->send(transport, to, mad, length, timeout_ms, retries);
	memcpy(copy, mad, MAD_SIZE);
	if (rig->ignores_clears)
		copy[offsetof(struct umad_hdr, method)] = UMAD_METHOD_GET;
	/* The fake echoes the modifier, which tells us where the request went. */
	copy[offsetof(struct umad_hdr, attr_mod)] = to->qp == REDIRECTED_QP;
	address.qp = 1;
	return rig->real_ops->send(transport, &address, copy, MAD_SIZE, timeout_ms, retries);
}

static void receive_mad(void *context, const struct mad_address *from, const uint8_t *mad,
			size_t length, bool timed_out)
{
	struct rig *rig = context;
	struct umad_hdr header = mad_header(mad);
	uint8_t copy[MAD_SIZE] = { 0 };

	if (header.mgmt_class == UMAD_CLASS_PERF_MGMT && !timed_out &&
	    (rig->redirects_for_ever || (rig->redirects && !header.attr_mod))) {
		header.status = htobe16(UMAD_STATUS_REDIRECT);
		memcpy(copy, &header, sizeof(header));
		mad_set_field(copy, IB_PC_DATA_OFFS, IB_CPI_REDIRECT_QP_F, REDIRECTED_QP);
		mad_set_field(copy, IB_PC_DATA_OFFS, IB_CPI_REDIRECT_QKEY_F, UMAD_QKEY);
		mad = copy;
	}
	rig->real_listener.received(rig->real_listener.context, from, mad, length, timed_out);
}

static void port_changed(void *context)
{
	struct rig *rig = context;

	rig->real_listener.port_changed(rig->real_listener.context);
}

static void count_change(void *context, uint64_t node_guid, uint8_t port, enum counter counter,
			 uint64_t total)
{
	struct rig *rig = context;

	assert_true(node_guid && port && total && counter < ERROR_COUNTER_COUNT);
	rig->changes += counter == COUNTER_SYMBOL_ERRORS;
}

static void follow(struct rig *rig)
{
	scene_assert_works(&rig->scene);
	perf_follow(rig->perf, manager_snapshot(rig->scene.sm->manager));
}

static void rig_open(struct rig *rig, const char *const *pairs)
{
	*rig = (struct rig){ .scene = scene_new("fat-tree radix=4") };
	scene_boot(&rig->scene, pairs);

	struct transport *transport = rig->scene.sm->transport;

	rig->real_ops = transport->ops;
	rig->real_listener = transport->listener;
	rig->ops = *transport->ops;
	rig->ops.send = send_mad;
	transport->ops = &rig->ops;
	transport->listener = (struct transport_listener){ receive_mad, port_changed, rig };
	rig->perf = perf_new(rig->scene.fabric->clock, manager_port(rig->scene.sm->manager),
			     &(struct perf_callbacks){ .changed = count_change, .context = rig });
	follow(rig);
}

static void rig_close(struct rig *rig)
{
	perf_free(rig->perf);
	scene_end(&rig->scene);
}

static void run_round(struct rig *rig)
{
	uint64_t rounds = perf_status(rig->perf).rounds;

	for (int second = 0; second < 100 && perf_status(rig->perf).rounds == rounds; second++)
		scene_run(&rig->scene, 1);
	assert_int_equal(perf_status(rig->perf).rounds, rounds + 1);
}

static const struct port_counters *counters_of(const struct rig *rig, const struct fake_port *port)
{
	const struct lr_topology *topology = manager_snapshot(rig->scene.sm->manager)->topology;
	uint32_t node = lr_find_node(topology, port->node->facts.guid);
	const struct port_counters *counters =
		counters_find(perf_counters(rig->perf), topology,
			      topology->nodes[node].first_port + port->number);

	assert_non_null(counters);
	return counters;
}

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

	*fake_counter(port, IB_PC_ERR_SYM_F) = 6;
	rig.redirects = true;
	run_round(&rig);
	assert_int_equal(counters_of(&rig, port)->totals[COUNTER_SYMBOL_ERRORS], 6);
	assert_int_equal(perf_status(rig.perf).failures, 0);
	rig.redirects_for_ever = true;
	run_round(&rig);
	assert_true(counters_of(&rig, port)->failing);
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

static void run_rounds_as_it_is(struct rig *rig, int rounds)
{
	scene_run(&rig->scene, 5);
	perf_follow(rig->perf, manager_snapshot(rig->scene.sm->manager));
	while (rounds--)
		run_round(rig);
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
		cmocka_unit_test(old_errors_are_no_rise_and_a_rise_ages),
		cmocka_unit_test(totals_outlast_saturation_and_resets),
		cmocka_unit_test(perfmgr_false_leaves_counters_to_the_site),
		cmocka_unit_test(traffic_comes_from_wide_counters_where_there_are_some),
		cmocka_unit_test(errors_and_waits_are_read_wide_where_they_are_offered),
		cmocka_unit_test(an_agent_without_the_wide_counters_it_offers_is_read_narrow),
		cmocka_unit_test(a_scan_sees_errors_rise_past_a_full_narrow_counter),
		cmocka_unit_test(the_rate_holds_in_every_second),
		cmocka_unit_test(either_interval_turns_it_off),
		cmocka_unit_test(a_silent_switch_costs_one_request_and_keeps_its_totals),
		cmocka_unit_test(totals_follow_their_port_when_the_fabric_changes),
		cmocka_unit_test(a_redirection_is_followed_but_not_in_circles),
		cmocka_unit_test(the_picture_has_traffic_waits_and_errors_for_each_end),
		cmocka_unit_test(a_record_outlasts_the_absence_of_its_port),
		cmocka_unit_test(a_node_is_forgotten_after_a_week_away),
		cmocka_unit_test(a_reboot_of_what_is_drained_leaves_no_rise),
		cmocka_unit_test(reboots_of_a_host_are_not_blamed_on_its_cable),
		cmocka_unit_test(totals_outlast_a_short_time_without_polling),
		cmocka_unit_test(a_full_counter_is_a_finding_until_it_has_been_watched),
		cmocka_unit_test(counters_that_cannot_be_read_are_a_finding),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
