/* mad/port.c against the fake kernel and fabric. */
#include "mad/header.h"
#include "tests/fabric/probe.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct smp_request node_info_of(struct probe *probe, const char *name)
{
	return probe_request(probe, fake_port(probe->fabric, name, 0), UMAD_SM_ATTR_NODE_INFO, 0);
}

static void send_many(struct probe *probe, const struct smp_request *request, uint32_t count)
{
	while (count--)
		mad_send_smp(probe->port, request, probe_note, probe);
}

static uint64_t now_ms(const struct probe *probe)
{
	return loop_now_us(probe->fabric->clock) / US_PER_MS;
}

static void an_answer_comes_later_and_then_all_is_idle(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "spine1");

	send_many(probe, &request, 1);
	assert_int_equal(probe->replies, 0);
	assert_true(probe_await(probe, 1));
	assert_int_equal(probe->last.error, 0);
	assert_int_equal(mad_port_counters(probe->port)->retries, 0);
	assert_int_equal(mad_get_field64(probe->data, 0, IB_NODE_GUID_F), request.target);
	assert_int_equal(fake_clock_pending(probe->fabric->clock), 0);
	assert_string_equal(probe->fabric->violations, "");
}

static void the_window_and_the_cap_hold(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "spine0");

	send_many(probe, &request, 50);
	assert_true(probe_await(probe, 50));
	assert_int_equal(probe->fabric->counts.most_in_flight, probe->limits.per_target);
	request.target = 0;
	send_many(probe, &request, 50);
	assert_true(probe_await(probe, 100));
	assert_int_equal(probe->fabric->counts.most_in_flight, probe->limits.window);
	assert_int_equal(probe->fabric->counts.all_gets, 100);
}

static void a_mute_target_holds_up_nobody_else(void **state)
{
	struct probe *probe = *state;
	struct smp_request mute = node_info_of(probe, "spine0");
	struct smp_request healthy = node_info_of(probe, "spine1");

	fake_node(probe->fabric, "spine0")->mute = true;
	send_many(probe, &mute, 20);
	send_many(probe, &healthy, 20);
	fake_clock_run(probe->fabric->clock, 10 * US_PER_MS);
	assert_int_equal(probe->replies, 20);
	assert_int_equal(probe->failures, 0);
	assert_true(probe_await(probe, 40));
	assert_int_equal(probe->last.error, -ETIMEDOUT);
	assert_int_equal(probe->fabric->counts.all_gets, 20 + 20 * (probe->limits.retries + 1));
}

static void note_order(void *context, const struct mad_reply *reply)
{
	char *order = context;

	order[strlen(order)] = (char)reply->smp->data[0];
}

static void requests_keep_their_order_behind_urgent_ones(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "leaf0");
	char order[16] = "";

	for (const char *name = "abcdeXYf"; *name; name++) {
		request.data[0] = (uint8_t)*name;
		request.urgent = *name < 'a';
		mad_send_smp(probe->port, &request, note_order, order);
	}
	fake_clock_run(probe->fabric->clock, US_PER_S);
	assert_string_equal(order, "abXYcdef");
}

static void once_and_a_longer_timeout_are_honoured(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "leaf0");
	uint64_t start_ms = now_ms(probe);

	request.once = true;
	request.timeout_ms = 700;
	probe->fabric->faults.loss_percent = 100;
	assert_int_equal(probe_ask(probe, &request), -ETIMEDOUT);
	assert_int_equal(now_ms(probe) - start_ms, 700);
	assert_int_equal(probe->fabric->counts.all_gets, 1);
}

static void a_retry_says_that_it_was_one(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "leaf0");

	probe->fabric->faults.late_percent = 100;
	send_many(probe, &request, 1);
	fake_clock_run(probe->fabric->clock, US_PER_MS);
	probe->fabric->faults.late_percent = 0;
	fake_clock_run(probe->fabric->clock, 5 * US_PER_S);
	assert_int_equal(probe->replies, 1);
	assert_int_equal(probe->last.error, 0);
	assert_int_not_equal(mad_port_counters(probe->port)->retries, 0);
}

static void an_answer_counts_until_the_last_try_has_timed_out(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "leaf0");
	uint32_t patience_ms = probe->limits.timeout_ms * (probe->limits.retries + 1);

	fake_node(probe->fabric, "leaf0")->delay_ms = patience_ms - 10;
	assert_int_equal(probe_ask(probe, &request), 0);
	assert_int_equal(probe->last.later_tries, probe->limits.retries);
	fake_node(probe->fabric, "leaf0")->delay_ms = patience_ms + 10;
	assert_int_equal(probe_ask(probe, &request), -ETIMEDOUT);
}

static void busy_is_retried_with_backoff_and_not_for_ever(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "leaf0");
	uint64_t start_ms = now_ms(probe);

	probe->fabric->faults.busy_percent = 100;
	assert_int_equal(probe_ask(probe, &request), -ETIMEDOUT);
	assert_int_equal(mad_port_counters(probe->port)->retries, 0);
	assert_int_equal(mad_port_counters(probe->port)->busy, 9);
	assert_in_range(now_ms(probe) - start_ms, 510, 511);
}

static void a_set_is_not_undone_by_one_that_was_given_up(void **state)
{
	struct probe *probe = *state;
	struct fake_port *leaf = fake_port(probe->fabric, "leaf0", 0);
	struct smp_request request = probe_request(probe, leaf, UMAD_SM_ATTR_LINEAR_FT, 0);

	request.set = true;
	for (int round = 0; round < 10; round++) {
		request.data[1] = 1;
		probe->fabric->faults.jitter_us = 50 * US_PER_MS;
		send_many(probe, &request, 1);
		mad_abandon(probe->port, probe);
		probe->fabric->faults.jitter_us = 0;

		uint64_t start_ms = now_ms(probe);

		assert_int_equal(probe_ask(probe, &request), 0);
		assert_in_range(now_ms(probe) - start_ms, 0, 1);
		request.data[1] = 2;
		assert_int_equal(probe_ask(probe, &request), 0);
		assert_in_range(now_ms(probe) - start_ms, 0, 51);
		fake_clock_run(probe->fabric->clock, US_PER_S);
		assert_int_equal(*fake_lft(leaf->node, 1), 2);
	}
}

static void assert_next_set_stays(struct probe *probe, struct smp_request request)
{
	request.data[1] = 2;
	assert_int_equal(probe_ask(probe, &request), 0);
	/* Until every try has landed. */
	fake_clock_run(probe->fabric->clock, 10 * US_PER_S);
	assert_int_equal(*fake_lft(fake_node(probe->fabric, "leaf0"), 1), 2);
}

static void set_twice_after_a_timeout(struct probe *probe, uint32_t timeout_ms)
{
	struct fake_port *leaf = fake_port(probe->fabric, "leaf0", 0);
	struct smp_request request = probe_request(probe, leaf, UMAD_SM_ATTR_LINEAR_FT, 0);

	request.set = true;
	request.timeout_ms = timeout_ms;
	for (int round = 0; round < 10; round++) {
		request.data[1] = 1;
		leaf->node->delay_ms = timeout_ms + 1;
		send_many(probe, &request, 1);
		fake_clock_run(probe->fabric->clock, US_PER_MS);
		leaf->node->delay_ms = 0;
		probe->fabric->faults.jitter_us = 2 * US_PER_MS * timeout_ms;
		assert_true(probe_await(probe, probe->replies + 1));
		probe->fabric->faults.jitter_us = 0;
		assert_next_set_stays(probe, request);
	}
}

static void a_set_is_not_undone_by_the_retry_of_one_that_was_answered_late(void **state)
{
	struct probe *probe = *state;

	set_twice_after_a_timeout(probe, probe->limits.timeout_ms);
}

static void a_set_is_not_undone_by_a_retry_on_a_switch_that_gets_more_time(void **state)
{
	struct probe *probe = *state;

	/* Enough for a retry to outlast a hold that went by the port's timeout. */
	set_twice_after_a_timeout(probe, 5 * probe->limits.timeout_ms);
}

/* The first try is answered when the second has timed out. */
static void set_twice_after_two_timeouts(struct probe *probe, uint32_t ahead_of_third_try)
{
	struct fake_port *leaf = fake_port(probe->fabric, "leaf0", 0);
	struct smp_request request = probe_request(probe, leaf, UMAD_SM_ATTR_LINEAR_FT, 0);
	struct smp_request ahead = node_info_of(probe, "spine0");
	struct loop *clock = probe->fabric->clock;
	uint32_t timeout_ms = probe->limits.timeout_ms;

	probe->limits.window = 1;
	mad_port_set_limits(probe->port, &probe->limits);
	fake_node(probe->fabric, "spine0")->delay_ms = 5;
	ahead.urgent = true;
	request.set = true;
	request.data[1] = 1;
	for (int round = 0; round < 20; round++) {
		uint32_t awaited = probe->replies + 1 + ahead_of_third_try;

		leaf->node->delay_ms = 2 * timeout_ms + 2;
		send_many(probe, &request, 1);
		fake_clock_run(clock, US_PER_MS);
		leaf->node->delay_ms = 0;
		probe->fabric->faults.jitter_us = 2 * US_PER_MS * timeout_ms;
		fake_clock_run(clock, US_PER_MS * timeout_ms);
		probe->fabric->faults.jitter_us = 0;
		leaf->node->delay_ms = 5;
		send_many(probe, &ahead, ahead_of_third_try);
		assert_true(probe_await(probe, awaited));
		assert_next_set_stays(probe, request);
	}
}

static void a_set_is_not_undone_by_a_retry_whose_successor_has_not_left(void **state)
{
	set_twice_after_two_timeouts(*state, 1);
}

static void a_set_is_not_undone_by_a_retry_whose_successor_was_answered(void **state)
{
	set_twice_after_two_timeouts(*state, 0);
}

/* The retry is a request of its own, as the daemon's are, and the first try is answered late. */
static uint64_t next_set_waits_ms(struct probe *probe, uint8_t retry_loss_percent)
{
	struct fake_port *leaf = fake_port(probe->fabric, "leaf0", 0);
	struct smp_request request = probe_request(probe, leaf, UMAD_SM_ATTR_LINEAR_FT, 0);

	request.set = request.once = true;
	request.data[1] = 1;
	leaf->node->delay_ms = probe->limits.timeout_ms + 1;
	assert_int_equal(probe_ask(probe, &request), -ETIMEDOUT);
	request.earlier_tid = probe->last.tid;
	leaf->node->delay_ms = 10;
	leaf->node->loss_percent = retry_loss_percent;
	assert_int_equal(probe_ask(probe, &request), 0);
	leaf->node->delay_ms = leaf->node->loss_percent = 0;

	uint64_t start_ms = now_ms(probe);

	request.earlier_tid = 0;
	request.data[1] = 2;
	assert_int_equal(probe_ask(probe, &request), 0);
	return now_ms(probe) - start_ms;
}

static void a_set_waits_for_a_retry_until_it_is_answered_or_counts_as_lost(void **state)
{
	struct probe *probe = *state;
	uint32_t lost_ms = 2 * probe->limits.timeout_ms;

	assert_in_range(next_set_waits_ms(probe, 0), 8, 10);
	assert_in_range(next_set_waits_ms(probe, 100), lost_ms - 2, lost_ms);
}

static void a_refusal_has_its_status(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "leaf0");

	request.attribute = UMAD_SM_ATTR_RANDOM_FT;
	assert_int_equal(probe_ask(probe, &request), -EREMOTEIO);
	assert_int_equal(probe->last.status, UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

static void every_request_ends_once_whatever_goes_wrong(void **state)
{
	struct probe *probe = *state;
	struct fake_fabric *fabric = probe->fabric;

	probe->limits.retries = 30;
	mad_port_set_limits(probe->port, &probe->limits);
	for (uint32_t round = 1; round <= 2; round++) {
		fabric->faults = (struct fake_faults){ 10, 10, 5, 10, 3000, false, round == 2 };
		for (uint32_t sw = 0; sw < fabric->switch_count; sw++) {
			struct smp_request request =
				node_info_of(probe, fabric->nodes[sw].facts.name);

			send_many(probe, &request, 100);
		}
		fake_clock_run(fabric->clock, 60 * US_PER_S);
		assert_int_equal(probe->replies, round * 100 * fabric->switch_count);
	}
	assert_int_equal(probe->failures, 0);
	assert_int_equal(fabric->counts.most_in_flight, probe->limits.window);
	assert_int_equal(fake_clock_pending(fabric->clock), 0);
	assert_string_equal(fabric->violations, "");
}

static void cancelling_sends_no_more_and_frees_the_target(void **state)
{
	struct probe *probe = *state;
	struct smp_request request = node_info_of(probe, "leaf0");
	char order[16] = "";

	request.data[0] = 'x';
	for (int i = 0; i < 10; i++)
		mad_send_smp(probe->port, &request, note_order, order);
	send_many(probe, &request, 3);
	mad_cancel(probe->port, order);
	fake_clock_run(probe->fabric->clock, US_PER_S);
	assert_string_equal(order, "");
	assert_int_equal(probe->replies, 3);
	assert_int_equal(probe->fabric->counts.all_gets, probe->limits.per_target + 3);
}

static void routed_requests_have_a_window_of_their_own(void **state)
{
	struct probe *probe = *state;
	const struct mad_address nobody = { .qp = 1, .qkey = UMAD_QKEY, .lid = 77 };
	const uint8_t query[MAD_SIZE] = { 1, UMAD_CLASS_PERF_MGMT, 1, UMAD_METHOD_GET };
	struct smp_request request = node_info_of(probe, "leaf0");

	for (int i = 0; i < 40; i++)
		mad_send_request(probe->port, &nobody, query, probe_note, probe);
	assert_int_equal(probe_ask(probe, &request), 0);
	assert_int_equal(probe->fabric->counts.pma, probe->limits.window);
	assert_true(probe_await(probe, 41));
	assert_int_equal(probe->failures, 40);
}

/* A transport that, like ibsim, never reports a timeout; the test answers for the node. */
struct silent {
	struct transport transport;
	struct umad_smp sent;
};

static int keep_sent(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		     size_t length, uint32_t timeout_ms, uint32_t retries)
{
	(void)to;
	(void)timeout_ms;
	(void)retries;
	memcpy(&((struct silent *)transport)->sent, mad, length);
	return 0;
}

static void answer_with(struct silent *silent, struct umad_smp smp, size_t length)
{
	const struct transport_listener *listener = &silent->transport.listener;

	smp.method = UMAD_METHOD_GET_RESP;
	listener->received(listener->context, &(struct mad_address){ 0 }, (uint8_t *)&smp, length,
			   false);
}

static void only_the_right_answer_counts(void **state)
{
	struct probe *probe = *state;
	struct silent silent = { .transport.ops = &(struct transport_ops){ .send = keep_sent } };
	struct mad_port *port =
		mad_port_new(probe->fabric->clock, &silent.transport, &probe->limits, NULL, NULL);
	struct smp_request request = node_info_of(probe, "leaf0");

	mad_send_smp(port, &request, probe_note, probe);

	struct umad_smp first = silent.sent, wrong[] = { first, first, first, first };

	wrong[0].attr_id = htobe16(UMAD_SM_ATTR_PORT_INFO);
	wrong[1].attr_mod = htobe32(1);
	wrong[2].base_version = 2;
	wrong[3].mgmt_class = UMAD_CLASS_SUBN_ADM;
	for (size_t i = 0; i < LR_COUNT(wrong); i++)
		answer_with(&silent, wrong[i], MAD_SIZE);
	answer_with(&silent, first, MAD_SIZE - 1);
	fake_clock_run(probe->fabric->clock, 300 * US_PER_MS);
	assert_int_not_equal(silent.sent.tid, first.tid);
	assert_int_equal(probe->replies, 0);
	assert_int_equal(mad_port_counters(port)->malformed, 4);
	answer_with(&silent, first, MAD_SIZE);
	assert_int_equal(probe->last.later_tries, 1);

	struct umad_smp second = silent.sent;

	mad_send_smp(port, &request, probe_note, probe);
	answer_with(&silent, second, MAD_SIZE);
	assert_int_equal(probe->replies, 1);
	assert_int_equal(probe->failures, 0);
	mad_port_free(port);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PROBE_TEST(an_answer_comes_later_and_then_all_is_idle),
		PROBE_TEST(the_window_and_the_cap_hold),
		PROBE_TEST(a_mute_target_holds_up_nobody_else),
		PROBE_TEST(requests_keep_their_order_behind_urgent_ones),
		PROBE_TEST(once_and_a_longer_timeout_are_honoured),
		PROBE_TEST(a_retry_says_that_it_was_one),
		PROBE_TEST(an_answer_counts_until_the_last_try_has_timed_out),
		PROBE_TEST(busy_is_retried_with_backoff_and_not_for_ever),
		PROBE_TEST(a_set_is_not_undone_by_one_that_was_given_up),
		PROBE_TEST(a_set_is_not_undone_by_the_retry_of_one_that_was_answered_late),
		PROBE_TEST(a_set_is_not_undone_by_a_retry_on_a_switch_that_gets_more_time),
		PROBE_TEST(a_set_is_not_undone_by_a_retry_whose_successor_has_not_left),
		PROBE_TEST(a_set_is_not_undone_by_a_retry_whose_successor_was_answered),
		PROBE_TEST(a_set_waits_for_a_retry_until_it_is_answered_or_counts_as_lost),
		PROBE_TEST(a_refusal_has_its_status),
		PROBE_TEST(every_request_ends_once_whatever_goes_wrong),
		PROBE_TEST(cancelling_sends_no_more_and_frees_the_target),
		PROBE_TEST(routed_requests_have_a_window_of_their_own),
		PROBE_TEST(only_the_right_answer_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
