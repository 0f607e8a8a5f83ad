/* ha/ by itself: each candidate sweeps only when ha asks, or the test does, and writes nothing. */
#include "ha/ha.h"
#include "ha/sm_info.h"
#include "tests/fabric/probe.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { CANDIDATES = 4, DISCOVERY_MS = 50, FOREIGN_PATIENCE_MS = 60000 };

struct candidate {
	struct log log;
	struct fake_port *home;
	struct transport *transport;
	struct mad_port *port;
	struct ha *ha;
	struct ha_settings settings;
	struct loop_timer *sweep;
	uint32_t surveys, foreign_sweeps, errors;
	uint32_t managers; /* as last announced */
	bool resigned;
};

struct field {
	struct probe *probe;
	struct fake_fabric *fabric;
	struct candidate candidates[CANDIDATES];
};

static void count_errors(struct log *log, int priority, const char *line)
{
	(void)line;
	((struct candidate *)log)->errors += priority == LOG_ERR;
}

static void on_surveyed(void *context)
{
	struct candidate *candidate = context;

	candidate->surveys++;
	if (ha_state(candidate->ha) == SM_MASTER)
		ha_fabric_up(candidate->ha);
}

static void sweep(void *context)
{
	struct candidate *candidate = context;
	struct fake_port *ends[64];
	struct ha_peer peers[CANDIDATES];
	uint32_t count = 0;

	for (uint32_t i = fake_subnet(candidate->home, ends); --i;)
		if (ends[i]->capabilities & FAKE_IS_SM)
			peers[count++] =
				(struct ha_peer){ .port_guid = ends[i]->guid,
						  .route = fake_route(candidate->home, ends[i]) };
	ha_survey(candidate->ha, peers, count, on_surveyed, candidate);
}

static void on_sweep_wanted(void *context, const char *reason, bool foreign_writes)
{
	struct candidate *candidate = context;

	(void)reason;
	candidate->foreign_sweeps += foreign_writes;
	loop_timer_start(candidate->sweep, DISCOVERY_MS * US_PER_MS);
}

static void on_state_changed(void *context, enum sm_state state, const char *reason)
{
	assert_int_equal(ha_state(((struct candidate *)context)->ha), state);
	assert_true(*reason);
}

static void on_managers_changed(void *context)
{
	struct candidate *candidate = context;
	struct manager_record *records;

	candidate->managers = ha_managers(candidate->ha, 0, &records);
	free(records);
}

/* Candidate n is on leaf n. */
static struct candidate *start(struct field *field, uint32_t number, uint8_t priority)
{
	struct candidate *candidate = &field->candidates[number];
	struct loop *clock = field->fabric->clock;
	struct lr_error error;
	char name[16];

	snprintf(name, sizeof(name), "node%05u", 2 * number + 1);
	*candidate = (struct candidate){
		.log = { LOG_INFO, count_errors },
		.home = fake_port(field->fabric, name, 1),
		.settings = { 1,
			      { 0 },
			      HA_DEFAULT_INTERVAL_MS,
			      HA_DEFAULT_RETRIES,
			      priority,
			      0,
			      FOREIGN_PATIENCE_MS },
		.sweep = loop_timer_new(clock, sweep, candidate),
	};
	candidate->transport = fake_transport_open(candidate->home, true);
	assert_int_equal(candidate->transport->ops->claim_sm(candidate->transport, &error), 0);
	candidate->port =
		mad_port_new(clock, candidate->transport, &field->probe->limits, NULL, NULL);
	candidate->ha = ha_new(clock, &candidate->log, candidate->port, candidate->home->guid,
			       &candidate->settings,
			       &(struct ha_callbacks){ on_state_changed, on_sweep_wanted,
						       on_managers_changed, NULL, candidate });
	on_sweep_wanted(candidate, "starting", false);
	return candidate;
}

static void stop(struct candidate *candidate)
{
	if (!candidate->ha)
		return;
	ha_free(candidate->ha);
	mad_port_free(candidate->port);
	candidate->transport->ops->close(candidate->transport);
	loop_timer_free(candidate->sweep);
	candidate->ha = NULL;
}

static int setup(void **state)
{
	struct field *field = lr_alloc(1, sizeof(*field));

	probe_setup(state);
	field->probe = *state;
	field->fabric = field->probe->fabric;
	*state = field;
	return 0;
}

static int teardown(void **state)
{
	struct field *field = *state;
	int violations = (int)field->fabric->violation_count;

	for (int i = 0; i < CANDIDATES; i++)
		stop(&field->candidates[i]);
	*state = field->probe;
	free(field);
	return probe_teardown(state) + violations;
}

static void run_ms(struct field *field, uint64_t duration_ms)
{
	fake_clock_run(field->fabric->clock, duration_ms * US_PER_MS);
}

static void assert_sole_master(const struct field *field, const struct candidate *master)
{
	for (const struct candidate *one = field->candidates; one < field->candidates + CANDIDATES;
	     one++)
		if (one->ha)
			assert_int_equal(ha_state(one->ha), one == master ? SM_MASTER : SM_STANDBY);
}

/* Candidate 0 is master at priority 10, and knows of its standby at priority 5. */
static struct candidate *start_pair(struct field *field)
{
	start(field, 0, 10);
	start(field, 1, 5);
	run_ms(field, 1000);
	assert_sole_master(field, field->candidates);
	return field->candidates;
}

static void alone_it_is_master_and_idle(void **state)
{
	struct field *field = *state;
	struct candidate *only = start(field, 0, 0);

	run_ms(field, 100);
	assert_sole_master(field, only);
	assert_int_equal(only->surveys, 1);
	assert_int_equal(fake_clock_pending(field->fabric->clock), 0);
}

static void at_equal_priority_the_lower_guid_wins(void **state)
{
	struct field *field = *state;
	struct candidate *one = start(field, 0, 3), *other = start(field, 1, 3);

	run_ms(field, 100);
	assert_sole_master(field, one->home->guid < other->home->guid ? one : other);
	run_ms(field, 60000);
	assert_int_equal(one->surveys + other->surveys, 2);
	assert_int_equal(field->fabric->counts.all_sets, 0);
}

static void a_hung_master_is_replaced_within_5_s_and_comes_back(void **state)
{
	struct field *field = *state;
	struct candidate *pair = start_pair(field);

	fake_transport_freeze(pair[0].transport, true);
	run_ms(field, 4000);
	assert_int_equal(ha_state(pair[1].ha), SM_MASTER);
	fake_transport_freeze(pair[0].transport, false);
	run_ms(field, 10000);
	assert_sole_master(field, &pair[0]);
	assert_true(pair[0].foreign_sweeps > 0);
}

static void the_best_standby_succeeds_a_killed_master(void **state)
{
	struct field *field = *state;
	struct candidate *pair = start_pair(field);
	struct candidate *third = start(field, 2, 7);

	run_ms(field, 1000);
	assert_int_equal(third->managers, 3);
	stop(&pair[0]);
	run_ms(field, 2500);
	assert_sole_master(field, third);
	assert_int_equal(third->managers, 2);
	assert_int_equal(field->fabric->counts.all_sets, 0);
}

static void a_better_manager_is_handed_over_to_even_without_a_trap(void **state)
{
	struct field *field = *state;
	struct candidate *pair = start_pair(field);
	struct candidate *best = start(field, 2, 15);

	run_ms(field, 4000);
	assert_sole_master(field, best);
	assert_int_equal(best->foreign_sweeps, 1);
	pair[0].settings.priority = 15;
	best->settings.priority = 1;
	ha_set_settings(pair[0].ha, &pair[0].settings);
	ha_set_settings(best->ha, &best->settings);
	run_ms(field, 4000);
	assert_sole_master(field, &pair[0]);
}

static void on_resigned(void *context)
{
	((struct candidate *)context)->resigned = true;
}

static void a_clean_stop_hands_over_past_a_dead_standby(void **state)
{
	struct field *field = *state;
	struct candidate *third = start(field, 2, 7);
	struct candidate *pair = start_pair(field);

	stop(third);
	ha_resign(pair[0].ha, on_resigned, &pair[0]);
	assert_false(pair[0].resigned);
	run_ms(field, 900);
	assert_true(pair[0].resigned);
	assert_int_equal(ha_state(pair[0].ha), SM_NOT_ACTIVE);
	assert_int_equal(ha_state(pair[1].ha), SM_MASTER);
}

static void a_dead_standby_does_not_delay_a_sweep(void **state)
{
	struct field *field = *state;
	struct candidate *pair = start_pair(field);

	fake_transport_freeze(pair[1].transport, true);
	sweep(&pair[0]);
	run_ms(field, 0);
	assert_int_equal(pair[0].surveys, 2);
}

static void a_merge_needs_only_one_side_to_notice(void **state)
{
	struct field *field = *state;
	struct candidate *pair = start_pair(field);

	for (int noticing = 0; noticing < 2; noticing++) {
		fake_unplug(pair[1].home);
		sweep(&pair[0]);
		run_ms(field, 5000);
		assert_int_equal(ha_state(pair[1].ha), SM_MASTER);
		fake_plug(pair[1].home);
		run_ms(field, 1100);
		pair[0].foreign_sweeps = 0;
		sweep(&pair[noticing]);
		run_ms(field, 2000);
		assert_sole_master(field, &pair[0]);
		assert_true(pair[0].foreign_sweeps > 0);
	}
}

static void another_key_is_listed_and_reported_once(void **state)
{
	struct field *field = *state;
	struct candidate *ours = start(field, 0, 1), *stray = start(field, 1, 15);
	struct manager_record *records;

	stray->settings.sm_key = 2;
	ha_set_settings(stray->ha, &stray->settings);
	run_ms(field, 30000);
	assert_int_equal(ha_state(ours->ha), SM_MASTER);
	assert_int_equal(ours->errors, 1);
	assert_int_equal(ha_managers(ours->ha, 9, &records), 2);
	assert_true(records[0].local && records[0].lid == 9 && records[0].activity);
	assert_true(records[1].answers && !records[1].key_matches && records[1].priority == 15);
	free(records);
}

static int command(struct field *field, struct candidate *whom, uint32_t control, uint64_t key)
{
	struct smp_request set =
		probe_request(field->probe, whom->home, UMAD_SM_ATTR_SM_INFO, control);

	set.set = control != 0;
	sm_info_encode(&(struct sm_info){ .key = key, .state = SM_MASTER }, set.data);
	return probe_ask(field->probe, &set);
}

static void commands_need_the_keys(void **state)
{
	struct field *field = *state;
	struct candidate *standby = &start_pair(field)[1];

	assert_int_equal(command(field, standby, SM_HANDOVER, 2), -EREMOTEIO);
	assert_int_equal(sm_info_decode(field->probe->data).key, 0);
	assert_int_equal(command(field, standby, 9, 1), -EREMOTEIO);
	assert_int_equal(command(field, standby, SM_DISABLE, 1), 0);
	assert_int_equal(ha_state(standby->ha), SM_NOT_ACTIVE);
	assert_int_equal(command(field, standby, SM_HANDOVER, 1), -EREMOTEIO);
	assert_int_equal(command(field, standby, SM_GO_STANDBY, 1), 0);
	assert_int_equal(command(field, standby, SM_DISCOVER, 1), 0);
	assert_int_equal(ha_state(standby->ha), SM_DISCOVERING);

	standby->settings.m_key.secret = 5;
	ha_set_settings(standby->ha, &standby->settings);
	assert_int_equal(command(field, standby, SM_HANDOVER, 1), -ETIMEDOUT);
	assert_int_equal(command(field, standby, 0, 1), 0);
	assert_int_equal(sm_info_decode(field->probe->data).key, 0);
	standby->settings.m_key_protection = 2;
	ha_set_settings(standby->ha, &standby->settings);
	assert_int_equal(command(field, standby, 0, 1), -ETIMEDOUT);

	/* The M_Key before gets answers, but neither obedience nor an SM_Key that it lacks. */
	standby->settings.former_m_key.secret = 4;
	ha_set_settings(standby->ha, &standby->settings);
	for (uint64_t key = 0; key < 2; key++) {
		struct smp_request ask =
			probe_request(field->probe, standby->home, UMAD_SM_ATTR_SM_INFO, 0);

		ask.m_key = 4;
		sm_info_encode(&(struct sm_info){ .key = key }, ask.data);
		assert_int_equal(probe_ask(field->probe, &ask), 0);
		assert_int_equal(sm_info_decode(field->probe->data).key, key);
		ask.set = true;
		ask.modifier = SM_HANDOVER;
		assert_int_equal(probe_ask(field->probe, &ask), -ETIMEDOUT);
	}
}

static void a_better_manager_that_never_starts_is_not_waited_for(void **state)
{
	struct field *field = *state;
	struct candidate *stuck = start(field, 0, 15), *ours = start(field, 1, 1);

	loop_timer_stop(stuck->sweep);
	run_ms(field, 30000);
	assert_int_equal(ha_state(ours->ha), SM_STANDBY);
	loop_timer_stop(stuck->sweep);
	run_ms(field, 40000);
	assert_true(ha_state(ours->ha) == SM_MASTER || ha_state(stuck->ha) == SM_MASTER);
}

/* OpenSM's first poll as standby must not find us master. */
static void an_anonymous_poll_waits_for_the_handover(void **state)
{
	struct field *field = *state;
	struct candidate *ours = start(field, 0, 1);

	run_ms(field, 100);

	struct candidate *better = start(field, 1, 15);

	sweep(ours);
	run_ms(field, 2 * DISCOVERY_MS);
	assert_sole_master(field, ours);
	assert_int_equal(command(field, ours, 0, 1), 0);
	assert_int_equal(sm_info_decode(field->probe->data).state, SM_STANDBY);
	assert_sole_master(field, better);
}

static void after_any_storm_the_best_is_sole_master(void **state)
{
	struct field *field = *state;
	struct fake_fabric *fabric = field->fabric;

	for (int storm = 0; storm < 300; storm++) {
		const struct candidate *best = NULL;

		fabric->faults.loss_percent = fake_random(fabric, 70);
		fabric->faults.jitter_us = fake_random(fabric, 50000);
		for (int event = 0; event < 6; event++) {
			uint32_t number = fake_random(fabric, CANDIDATES);

			stop(&field->candidates[number]);
			run_ms(field, fake_random(fabric, 3000));
			start(field, number, 4 * fake_random(fabric, 4) + number);
			run_ms(field, fake_random(fabric, 200));
		}
		fabric->faults = (struct fake_faults){ 0 };
		run_ms(field, 100000);
		for (const struct candidate *one = field->candidates;
		     one < field->candidates + CANDIDATES; one++)
			if (one->ha && (!best || one->settings.priority > best->settings.priority))
				best = one;
		assert_sole_master(field, best);
	}
}

#define FIELD_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIELD_TEST(alone_it_is_master_and_idle),
		FIELD_TEST(at_equal_priority_the_lower_guid_wins),
		FIELD_TEST(a_hung_master_is_replaced_within_5_s_and_comes_back),
		FIELD_TEST(the_best_standby_succeeds_a_killed_master),
		FIELD_TEST(a_better_manager_is_handed_over_to_even_without_a_trap),
		FIELD_TEST(a_clean_stop_hands_over_past_a_dead_standby),
		FIELD_TEST(a_dead_standby_does_not_delay_a_sweep),
		FIELD_TEST(a_merge_needs_only_one_side_to_notice),
		FIELD_TEST(another_key_is_listed_and_reported_once),
		FIELD_TEST(commands_need_the_keys),
		FIELD_TEST(a_better_manager_that_never_starts_is_not_waited_for),
		FIELD_TEST(an_anonymous_poll_waits_for_the_handover),
		FIELD_TEST(after_any_storm_the_best_is_sole_master),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
