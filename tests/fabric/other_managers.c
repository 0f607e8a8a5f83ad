/* A whole manager beside one of another make, which the test plays: it answers, and never asks. */
#include "ha/sm_info.h"
#include "mad/attributes.h"
#include "mad/header.h"
#include "tests/fabric/sa_requests.h"
#include "tests/fabric/scene.h"

#include <stdlib.h>

/* Nothing but the election leads to a sweep. */
#define IDLE "sweep_interval", "0"

enum { QUESTIONS = 32 };

struct question {
	struct mad_address from;
	uint64_t due_us;
	uint8_t mad[MAD_SIZE];
};

struct other {
	struct scene scene;
	struct fake_port *home;
	struct transport *transport;
	struct mad_port *port;
	struct sm_info info;
	uint32_t delay_ms;
	struct loop_timer *late;
	struct question questions[QUESTIONS]; /* a ring */
	uint32_t asked, answered;
	uint32_t traps;
	uint8_t notice[SMP_DATA_SIZE];
};

static void answer(void *context)
{
	struct other *other = context;
	uint64_t now_us = loop_now_us(other->scene.fabric->clock);
	uint8_t data[SMP_DATA_SIZE];

	for (; other->answered < other->asked; other->answered++) {
		const struct question *question = &other->questions[other->answered % QUESTIONS];
		struct umad_hdr header = mad_header(question->mad);

		if (question->due_us > now_us) {
			loop_timer_start(other->late, question->due_us - now_us);
			return;
		}
		if (header.method == UMAD_METHOD_SET && be32toh(header.attr_mod) == SM_HANDOVER)
			other->info.state = SM_MASTER;
		other->info.activity++;
		sm_info_encode(&other->info, data);
		mad_respond_smp(other->port, &question->from, question->mad, 0, data);
	}
}

static void on_question(void *context, const struct mad_address *from, const uint8_t *mad,
			size_t length)
{
	struct other *other = context;
	struct question *question = &other->questions[other->asked++ % QUESTIONS];

	(void)length;
	question->from = *from;
	question->due_us = loop_now_us(other->scene.fabric->clock) + other->delay_ms * US_PER_MS;
	memcpy(question->mad, mad, MAD_SIZE);
	answer(other);
}

static void on_trap(void *context, const struct mad_address *from, const uint8_t *mad,
		    size_t length)
{
	struct other *other = context;

	(void)from;
	(void)length;
	if (attribute_get(mad + SMP_DATA_OFFSET, IB_NOTICE_ISSUER_LID_F) !=
		    other->scene.home->lid ||
	    !mad[SMP_DATA_OFFSET + 21])
		return;
	other->traps++;
	memcpy(other->notice, mad + SMP_DATA_OFFSET, SMP_DATA_SIZE);
}

static void come(struct other *other, enum sm_state state, uint8_t priority, uint64_t key)
{
	struct lr_error error;

	other->info = (struct sm_info){ other->home->guid, key, 0, priority, state, false };
	other->transport = fake_transport_open(other->home, true);
	other->port = mad_port_new(other->scene.fabric->clock, other->transport,
				   &(struct mad_limits){ 4, 2, 200, 3 }, NULL, NULL);
	mad_port_serve(other->port, MAD_SERVE_SM, (struct mad_server){ on_question, other });
	mad_port_serve(other->port, MAD_SERVE_TRAP, (struct mad_server){ on_trap, other });
	assert_int_equal(other->transport->ops->claim_sm(other->transport, &error), 0);
}

static void go(struct other *other)
{
	if (!other->port)
		return;
	loop_timer_stop(other->late);
	mad_port_free(other->port);
	other->transport->ops->close(other->transport);
	other->port = NULL;
}

static struct other *other_new(void)
{
	struct other *other = lr_alloc(1, sizeof(*other));

	other->scene = scene_new("fat-tree radix=4");
	other->home = fake_port(other->scene.fabric, "node00007", 1);
	other->late = loop_timer_new(other->scene.fabric->clock, answer, other);
	return other;
}

static void other_free(struct other *other)
{
	go(other);
	loop_timer_free(other->late);
	scene_end(&other->scene);
	free(other);
}

/* The fabric as the other left it when it brought it up, and ours just started. */
static struct other *under_a_master(uint64_t key, const char *const *settings)
{
	struct other *other = other_new();
	struct test_manager *founder = test_manager_start(other->home, NULL);

	assert_true(test_manager_wait_up(founder, 10));
	test_manager_kill(founder);
	come(other, SM_MASTER, 10, key);
	other->scene.sm = test_manager_start(other->scene.home, settings);
	return other;
}

static enum sm_state state_after(struct other *other, uint32_t seconds)
{
	scene_run(&other->scene, seconds);
	return manager_status(other->scene.sm->manager)->state;
}

static void assert_stands_by(struct other *other, uint32_t seconds)
{
	assert_int_equal(state_after(other, seconds), SM_STANDBY);
	assert_int_equal(fake_transport_counts(other->scene.sm->transport)->all_sets, 0);
	assert_int_equal(scene_log_count(&other->scene, "now master"), 0);
}

static void a_silent_master_gets_the_patience_of_the_settings(void **state)
{
	const struct {
		const char *const *settings;
		uint32_t still_s, over_s;
	} cases[] = {
		{ SETTINGS(IDLE), 58, 64 },
		{ SETTINGS("polling_retry_number", "10"), 118, 124 },
		{ SETTINGS("sminfo_polling_timeout", "500", "polling_retry_number", "2"), 1, 5 },
		{ SETTINGS("sminfo_polling_timeout", "20000"), 95, 145 },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct other *other = under_a_master(1, cases[i].settings);

		assert_stands_by(other, 2);
		fake_transport_freeze(other->transport, true);
		assert_stands_by(other, cases[i].still_s);
		assert_int_equal(state_after(other, cases[i].over_s - cases[i].still_s), SM_MASTER);
		scene_assert_works(&other->scene);
		other_free(other);
	}
}

static void patience_starts_anew_and_survives_a_broken_route(void **state)
{
	struct other *other = under_a_master(1, NULL);
	struct smp_route polled = fake_route(other->scene.home, other->home);

	(void)state;
	for (int round = 0; round < 3; round++) {
		assert_stands_by(other, 9);
		fake_transport_freeze(other->transport, true);
		if (round == 2)
			fake_unplug(&other->scene.home->peer->node->ports[polled.port[1]]);
		assert_stands_by(other, 50);
		fake_transport_freeze(other->transport, false);
	}
	other_free(other);
}

static void a_master_that_is_silent_from_our_start_is_known_by_its_port(void **state)
{
	(void)state;
	for (int was_master = 0; was_master < 2; was_master++) {
		struct other *other = under_a_master(1, NULL);

		fake_transport_freeze(other->transport, true);
		if (was_master)
			assert_stands_by(other, 55);
		else
			other->home->sm_lid = other->scene.home->lid;
		assert_int_equal(state_after(other, was_master ? 10 : 3), SM_MASTER);
		other_free(other);
	}
}

static void a_master_that_is_gone_gets_no_patience(void **state)
{
	(void)state;
	for (int way = 0; way < 4; way++) {
		struct other *other = under_a_master(1, NULL);

		assert_stands_by(other, 2);
		if (way & 1) {
			fake_transport_freeze(other->transport, true);
			assert_stands_by(other, 17);
		}
		if (way & 2)
			fake_unplug(other->home);
		else
			go(other);
		assert_true(test_manager_wait_up(other->scene.sm, 5));
		other_free(other);
	}
}

static void the_successor_of_one_of_ours_is_not_taken_for_it(void **state)
{
	struct other *other = other_new();
	struct test_manager *first = test_manager_start(other->home, SETTINGS("sm_priority", "9"));

	(void)state;
	assert_true(test_manager_wait_up(first, 10));
	other->scene.sm = test_manager_start(other->scene.home, NULL);
	assert_stands_by(other, 3);
	test_manager_kill(first);
	come(other, SM_MASTER, 10, 1);
	assert_stands_by(other, 3);
	fake_transport_freeze(other->transport, true);
	assert_stands_by(other, 30);
	other_free(other);
}

static void an_heir_that_is_busy_at_once_keeps_the_fabric(void **state)
{
	struct other *other = other_new();

	(void)state;
	scene_boot(&other->scene, NULL);
	other->delay_ms = 1;
	come(other, SM_STANDBY, 9, 1);
	for (int step = 0; step < 50000 && other->info.state != SM_MASTER; step++)
		fake_clock_run(other->scene.fabric->clock, 100);
	assert_int_equal(other->info.state, SM_MASTER);
	fake_transport_freeze(other->transport, true);
	assert_int_equal(state_after(other, 30), SM_STANDBY);
	other_free(other);
}

static void late_answers_make_no_second_master(void **state)
{
	(void)state;
	for (uint32_t delay_ms = 300; delay_ms <= 700; delay_ms += 200) {
		struct other *other = under_a_master(1, SETTINGS("sminfo_polling_timeout", "100"));

		other->delay_ms = delay_ms;
		assert_stands_by(other, 120);
		assert_int_equal(scene_log_count(&other->scene, "silent"), 0);
		other_free(other);

		other = other_new();
		other->delay_ms = delay_ms;
		scene_boot(&other->scene, SETTINGS(IDLE, "sm_priority", "5"));
		come(other, SM_STANDBY, 0, 1);
		scene_recount(&other->scene);
		assert_int_equal(state_after(other, 8), SM_MASTER);
		assert_int_equal(other->scene.fabric->counts.gets[UMAD_SM_ATTR_LINEAR_FT], 0);
		other->info.priority = 9;
		assert_int_equal(state_after(other, 30), SM_STANDBY);
		assert_int_equal(scene_log_count(&other->scene, "now master"), 1);
		other_free(other);
	}
}

static void with_sm_key_0_we_defer_to_any_master(void **state)
{
	const char *const *settings = SETTINGS("sm_key", "0", "sm_priority", "15");
	struct other *other = under_a_master(1, settings);

	(void)state;
	assert_stands_by(other, 90);
	assert_int_equal(scene_log_count(&other->scene, "another SM_Key"), 0);
	other_free(other);

	/* It ignores us, so it will not yield, however low it ranks. */
	other = other_new();
	scene_boot(&other->scene, settings);
	come(other, SM_MASTER, 0, 1);
	assert_int_equal(state_after(other, 3), SM_STANDBY);
	other_free(other);

	/* Nor would it obey a handover. */
	other = other_new();
	scene_boot(&other->scene, SETTINGS("sm_key", "0"));
	come(other, SM_STANDBY, 15, 1);
	assert_int_equal(state_after(other, 10), SM_MASTER);
	assert_int_equal(other->info.state, SM_STANDBY);
	other_free(other);
}

/* Only what no periodic sweep would read. A manager takes a switch before it routes it. */
static void spoil_a_route(struct other *other)
{
	if (other->info.state != SM_MASTER)
		fake_port(other->scene.fabric, "spine0", 0)->sm_lid = other->home->lid;
	*fake_lft(fake_node(other->scene.fabric, "leaf1"), other->home->lid) = 1;
	assert_string_not_equal(fake_check_subnet(other->scene.home).text, "");
}

static void what_another_manager_wrote_is_found_when_it_goes(void **state)
{
	static const struct {
		enum sm_state state;
		uint64_t key;
		uint32_t silent_s;
	} cases[] = { { SM_MASTER, 2, 0 },  { SM_MASTER, 1, 0 },   { SM_DISCOVERING, 1, 0 },
		      { SM_STANDBY, 2, 0 }, { SM_STANDBY, 1, 14 }, { SM_NOT_ACTIVE, 1, 14 } };

	(void)state;
	for (size_t i = 0; i < 2 * LR_COUNT(cases); i++) {
		struct other *other = other_new();

		scene_boot(&other->scene, SETTINGS(IDLE, "sm_priority", "5"));
		come(other, cases[i / 2].state, 0, cases[i / 2].key);
		scene_run(&other->scene, 10);
		other->scene.fabric->faults.lose_traps = i % 2;
		fake_transport_freeze(other->transport, true);
		scene_run(&other->scene, cases[i / 2].silent_s);
		spoil_a_route(other);
		go(other);
		scene_run(&other->scene, 12);
		scene_assert_works(&other->scene);
		other_free(other);
	}
}

static void a_manager_that_stays_costs_one_reading(void **state)
{
	(void)state;
	for (int stray = 0; stray < 2; stray++) {
		struct other *other = other_new();

		scene_boot(&other->scene, SETTINGS(IDLE, "sm_priority", "5"));
		come(other, SM_STANDBY, 0, stray ? 2 : 1);
		scene_run(&other->scene, 2);
		/* Either a master that we see, or one that may have been while it was silent. */
		fake_transport_freeze(other->transport, !stray);
		scene_run(&other->scene, 6);
		spoil_a_route(other);
		other->info.state = stray ? SM_MASTER : SM_STANDBY;
		fake_transport_freeze(other->transport, false);
		scene_run(&other->scene, 12);
		scene_assert_works(&other->scene);
		scene_recount(&other->scene);
		scene_run(&other->scene, 120);
		assert_int_equal(other->scene.fabric->counts.gets[UMAD_SM_ATTR_NODE_INFO], 0);
		other_free(other);
	}
}

static void a_standby_that_only_paused_costs_the_hosts_nothing(void **state)
{
	struct other *other = other_new();
	const struct fake_port *host = fake_port(other->scene.fabric, "node00003", 1);

	(void)state;
	scene_boot(&other->scene, SETTINGS(IDLE, "sm_priority", "5"));
	come(other, SM_STANDBY, 0, 1);
	scene_run(&other->scene, 2);
	scene_recount(&other->scene);
	for (int round = 0; round < 3; round++) {
		fake_transport_freeze(other->transport, round != 1);
		scene_run(&other->scene, 14);
	}
	go(other);
	scene_run(&other->scene, 12);
	assert_int_equal(host->reregistrations, 1);
	assert_int_equal(other->scene.fabric->counts.gets[UMAD_SM_ATTR_LINEAR_FT], 0);
	other_free(other);
}

static uint32_t records_of_managers(struct fake_host *host)
{
	union sa_request request = request_by_lid(GET_TABLE, UMAD_SA_ATTR_SM_INFO_REC, 0);
	const struct fake_message *message = fake_host_ask(host, request.mad);

	assert_non_null(message);
	return answer_read(message->mad, message->length).count;
}

static uint32_t listed_managers(const struct other *other)
{
	struct manager_record *records;
	uint32_t count = manager_peers(other->scene.sm->manager, &records);

	free(records);
	return count;
}

static void a_standby_that_goes_is_listed_nowhere_and_costs_no_table(void **state)
{
	(void)state;
	for (int way = 0; way < 4; way++) {
		struct other *other = other_new();
		struct fake_fabric *fabric = other->scene.fabric;
		struct fake_host *host = fake_host_new(fake_port(fabric, "node00003", 1), 1);

		scene_boot(&other->scene, SETTINGS(IDLE, "sm_priority", "5"));
		come(other, SM_STANDBY, 0, 1);
		scene_run(&other->scene, 3);
		assert_int_equal(records_of_managers(host), 2);
		assert_int_equal(listed_managers(other), 2);
		scene_recount(&other->scene);
		fabric->faults.lose_traps = way & 1;
		if (way & 2)
			fake_unplug(other->home);
		else
			go(other);
		scene_run(&other->scene, 3);
		assert_int_equal(records_of_managers(host), 1);
		assert_int_equal(listed_managers(other), 1);
		assert_int_equal(fabric->counts.gets[UMAD_SM_ATTR_LINEAR_FT], 0);
		other_free(other);
	}
}

static void a_master_that_we_replaced_is_in_no_record(void **state)
{
	(void)state;
	for (uint32_t hung = 0; hung < 2; hung++) {
		struct other *other = under_a_master(1, SETTINGS(IDLE));
		struct fake_port *port = fake_port(other->scene.fabric, "node00003", 1);

		assert_stands_by(other, 2);
		if (hung)
			fake_transport_freeze(other->transport, true);
		else
			go(other);
		assert_true(test_manager_wait_up(other->scene.sm, 70));
		assert_int_equal(records_of_managers(fake_host_new(port, 1)), 1);
		/* A port that still says IsSM is worth a finding. */
		assert_int_equal(listed_managers(other), 1 + hung);
		other_free(other);
	}
}

static void a_new_priority_is_told_to_the_master(void **state)
{
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "conf", "");
	struct other *other = under_a_master(1, SETTINGS("config_file", path));
	const struct fake_port *ours = other->scene.home;
	struct test_request request;

	(void)state;
	assert_stands_by(other, 60);
	assert_int_equal(other->traps, 0);
	free(test_file_write(folder, "conf", "sm_priority 12"));
	manager_reload(other->scene.sm->manager, test_reply(&request));
	assert_string_equal(test_manager_await(other->scene.sm, &request), "");
	assert_stands_by(other, 1);
	assert_int_not_equal(other->traps, 0);
	assert_memory_equal(other->notice, "\x84\0\0\1\0\x90", 6);
	assert_int_equal(number_at(other->notice, 12, 2), ours->lid);
	assert_int_equal(number_at(other->notice, 14, 2), 1);
	assert_int_equal(number_at(other->notice, 16, 4), ours->capabilities);
	assert_int_equal(number_at(other->notice, 20, 2), 8);

	/* It did not act, so it is told again, but seldom, and only while we outrank it. */
	other->traps = 0;
	assert_stands_by(other, 25);
	assert_int_equal(other->traps, 0);
	assert_stands_by(other, 10);
	assert_int_not_equal(other->traps, 0);
	other->info.priority = 13;
	other->traps = 0;
	assert_stands_by(other, 90);
	assert_int_equal(other->traps, 0);
	other_free(other);
	free(path);
	test_folder_free(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_silent_master_gets_the_patience_of_the_settings),
		cmocka_unit_test(patience_starts_anew_and_survives_a_broken_route),
		cmocka_unit_test(a_master_that_is_silent_from_our_start_is_known_by_its_port),
		cmocka_unit_test(a_master_that_is_gone_gets_no_patience),
		cmocka_unit_test(the_successor_of_one_of_ours_is_not_taken_for_it),
		cmocka_unit_test(an_heir_that_is_busy_at_once_keeps_the_fabric),
		cmocka_unit_test(late_answers_make_no_second_master),
		cmocka_unit_test(with_sm_key_0_we_defer_to_any_master),
		cmocka_unit_test(what_another_manager_wrote_is_found_when_it_goes),
		cmocka_unit_test(a_manager_that_stays_costs_one_reading),
		cmocka_unit_test(a_standby_that_only_paused_costs_the_hosts_nothing),
		cmocka_unit_test(a_standby_that_goes_is_listed_nowhere_and_costs_no_table),
		cmocka_unit_test(a_master_that_we_replaced_is_in_no_record),
		cmocka_unit_test(a_new_priority_is_told_to_the_master),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
