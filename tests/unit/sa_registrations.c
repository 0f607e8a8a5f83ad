/* Subscriptions and their Reports, services and alias GUIDs. */
#include "tests/unit/sa_check.h"

enum { NOTICE_AT = 56, SERVICE_KEY_AT = 32, HAS_SERVICE_KEY = 0x20 };

static void settle(struct desk *desk)
{
	fake_clock_run(desk->clock, 10 * US_PER_S);
}

static void assert_report(const struct desk *desk, uint32_t index, uint32_t host, uint16_t trap,
			  uint64_t subject)
{
	assert_true(index < desk->sent_count);

	const struct desk_sent *sent = &desk->sent[index];

	assert_int_equal(sent->to.lid, lid_of(desk, host));
	assert_int_equal(sent->mad[3], UMAD_METHOD_REPORT);
	assert_int_equal(number_at(sent->mad, NOTICE_AT + 4, 2), trap);
	assert_int_equal(number_at(sent->mad, NOTICE_AT + 24, 8), subject);
}

static void raise_trap(struct desk *desk, uint32_t host, uint16_t trap)
{
	uint8_t notice[SMP_DATA_SIZE] = { 0x84, 0, 0, 1 };

	number_put(notice, 4, 2, trap);
	number_put(notice, 6, 2, lid_of(desk, host));
	sa_forward_trap(desk->sa, notice);
}

static void ports_and_groups_are_reported_in_order(void **state)
{
	static const char mgid[] = "ff12:401b:ffff::77";
	struct desk *desk = *state;
	struct lr_topology *whole = lr_topology_ref(desk->snapshot->topology);
	struct lr_topology *training = lr_topology_copy(whole);
	uint64_t guid = guid_of(desk, 7);

	training->ports[desk_host(desk, 7)->port].state = LR_STATE_INIT;
	assert_status(desk, 1, request_inform(0xffff, true), 0);
	assert_status(desk, 1, request_inform(0xffff, true), 0);
	assert_status(desk, 2, request_member(SET, MASK_CREATE, mgid, guid_of(desk, 2), 1), 0);
	assert_status(desk, 2, request_member(DELETE, MASK_JOIN, mgid, guid_of(desk, 2), 1), 0);
	desk_publish(desk, desk_without(whole, 7));
	desk_publish(desk, training);
	lr_topology_unref(whole);
	fake_clock_run(desk->clock, 100 * US_PER_MS);
	assert_int_equal(desk->sent_count, 3);
	settle(desk);
	assert_int_equal(desk->sent_count, 4);
	assert_report(desk, 0, 1, 66, 0x77);
	assert_report(desk, 1, 1, 67, 0x77);
	assert_report(desk, 2, 1, 65, guid);
	assert_report(desk, 3, 1, 64, guid);
	assert_int_equal(fake_clock_pending(desk->clock), 0);
}

static void a_subscriber_hears_only_what_it_asked_for_and_may_see(void **state)
{
	struct desk *desk = *state;
	union sa_request about_one = request_inform(144, true);

	split_into_tenants(desk);
	number_put(about_one.data, 16, 2, lid_of(desk, 4));
	assert_status(desk, 1, request_inform(0xffff, true), 0);
	assert_status(desk, 2, about_one, 0);
	assert_status(desk, 3, request_inform(144, true), 0);
	assert_status(desk, 5, request_inform(256, true), REQUEST_DENIED);
	assert_status(desk, 5, request_trusted(request_inform(256, true)), 0);
	raise_trap(desk, 6, 144);
	raise_trap(desk, 2, 256);
	settle(desk);
	assert_int_equal(desk->sent_count, 1);
	assert_report(desk, 0, 5, 256, 0);
	raise_trap(desk, 4, 144);
	settle(desk);
	assert_int_equal(desk->sent_count, 3);
	assert_int_equal(desk->sent[1].to.lid + desk->sent[2].to.lid,
			 lid_of(desk, 1) + lid_of(desk, 2));
}

static void nobody_unsubscribes_another(void **state)
{
	struct desk *desk = *state;
	union sa_request list = request_new(GET_TABLE, UMAD_SA_ATTR_INFORM_INFO_REC, 0);

	desk->qp = 0x48;
	assert_status(desk, 1, request_inform(64, true), 0);
	assert_status(desk, 2, request_inform(64, false), REQUEST_INVALID);
	assert_status(desk, 1, request_inform(65, false), REQUEST_INVALID);
	assert_int_equal(number_at(desk_ask(desk, 2, list).data, 8, 8), guid_of(desk, 1));
	assert_int_equal(number_at(desk_ask(desk, 2, list).data, 52, 3), 0);
	assert_int_equal(number_at(desk_ask(desk, 2, request_trusted(list)).data, 52, 3), 0x48);
	assert_status(desk, 1, request_inform(64, false), 0);
	assert_int_equal(count_records(desk, 2, list), 0);
}

static void a_dead_subscriber_is_retried_then_given_up(void **state)
{
	struct desk *desk = *state;

	desk_configure(desk, PAIRS("sa_max_subscriptions", "1"), NULL, NULL);
	assert_status(desk, 1, request_inform(144, true), 0);
	desk->qp = 2;
	assert_status(desk, 1, request_inform(144, true), NO_RESOURCES);
	desk->mute = true;
	for (int i = 0; i < 100; i++)
		raise_trap(desk, 2, 144);
	settle(desk);
	assert_int_equal(sa_counters(desk->sa).reports_lost, 3);
	assert_int_equal(desk->sent_count, 3 * 4);
	raise_trap(desk, 2, 144);
	fake_clock_run(desk->clock, 1);
	assert_status(desk, 1, request_inform(144, true), 0);
	desk->mute = false;
	raise_trap(desk, 2, 144);
	settle(desk);
	assert_int_equal(desk->sent[desk->sent_count - 1].to.qp, 2);
}

static void a_storm_of_notices_loses_only_the_oldest(void **state)
{
	struct desk *desk = *state;

	assert_status(desk, 1, request_inform(145, true), 0);
	raise_trap(desk, 2, 145);
	for (int i = 0; i < 70000; i++)
		raise_trap(desk, 2, 144);
	raise_trap(desk, 3, 145);
	settle(desk);
	assert_int_equal(desk->sent_count, 1);
	assert_int_equal(number_at(desk->sent[0].mad, NOTICE_AT + 72, 8), guid_of(desk, 3));
	assert_int_equal(sa_counters(desk->sa).reports_lost, 1);
}

static void a_lease_runs_out_unless_it_is_renewed(void **state)
{
	struct desk *desk = *state;
	union sa_request list = request_new(GET_TABLE, UMAD_SA_ATTR_SERVICE_REC, 0);
	uint64_t guid = guid_of(desk, 1);

	assert_status(desk, 1, request_service(SET, 1, guid, "renewed", 15), 0);
	assert_status(desk, 1, request_service(SET, 2, guid, "lapses", 12), 0);
	assert_status(desk, 1, request_service(SET, 3, guid, "for ever", UINT32_MAX), 0);
	settle(desk);
	assert_int_equal(number_at(desk_ask(desk, 2, list).data, 28, 4), 5);
	assert_status(desk, 1, request_service(SET, 1, guid, "renewed", 15), 0);
	settle(desk);
	assert_int_equal(count_records(desk, 2, list), 2);
	settle(desk);
	assert_int_equal(sa_counters(desk->sa).services, 1);
	assert_int_equal(fake_clock_pending(desk->clock), 0);
	assert_status(desk, 1, request_service(DELETE, 3, guid, "for ever", 0), 0);
	assert_status(desk, 1, request_service(DELETE, 3, guid, "for ever", 0), NO_RECORDS);
}

static union sa_request with_key(union sa_request request, uint8_t key)
{
	request.packet.comp_mask |= htobe64(HAS_SERVICE_KEY);
	request.data[SERVICE_KEY_AT] = key;
	return request;
}

static void a_service_key_guards_and_stays_secret(void **state)
{
	struct desk *desk = *state;
	union sa_request offer = request_service(SET, 1, guid_of(desk, 1), "name", 99);
	union sa_request withdraw = request_service(DELETE, 1, guid_of(desk, 1), "name", 0);
	union sa_request find = request_new(GET, UMAD_SA_ATTR_SERVICE_REC, 0);

	assert_status(desk, 1, with_key(offer, 7), 0);
	assert_int_equal(desk_ask(desk, 2, find).data[SERVICE_KEY_AT], 0);
	assert_int_equal(desk_ask(desk, 2, request_trusted(find)).data[SERVICE_KEY_AT], 7);
	assert_status(desk, 2, with_key(find, 7), NO_RECORDS);
	assert_status(desk, 2, offer, REQUEST_DENIED);
	assert_status(desk, 2, with_key(withdraw, 8), REQUEST_DENIED);
	assert_status(desk, 2, with_key(withdraw, 7), 0);
}

static void services_keep_to_their_partition_and_their_cap(void **state)
{
	struct desk *desk = *state;
	union sa_request offer = request_service(SET, 1, guid_of(desk, 1), "red", 99);
	union sa_request list = request_new(GET_TABLE, UMAD_SA_ATTR_SERVICE_REC, 0);

	split_into_tenants(desk);
	number_put(offer.data, 24, 2, 0x8022);
	assert_status(desk, 1, offer, REQUEST_INVALID);
	number_put(offer.data, 24, 2, 0x8011);
	assert_status(desk, 5, offer, REQUEST_DENIED);
	assert_status(desk, 1, offer, 0);
	assert_int_equal(count_records(desk, 3, list), 1);
	assert_int_equal(count_records(desk, 5, list), 0);
	desk_configure(desk, PAIRS("sa_max_services", "1"), NULL, NULL);
	assert_int_equal(sa_counters(desk->sa).services, 0);
	assert_status(desk, 1, request_service(SET, 1, guid_of(desk, 1), "one", 99), 0);
	assert_status(desk, 1, request_service(SET, 2, guid_of(desk, 1), "two", 99), NO_RESOURCES);
	desk_publish(desk, desk_without(desk->snapshot->topology, 1));
	assert_int_equal(sa_counters(desk->sa).services, 0);
}

static uint64_t set_alias(struct desk *desk, uint32_t host, uint8_t index, uint64_t guid)
{
	struct sa_answer answer =
		desk_ask(desk, host, request_alias(SET, lid_of(desk, host), index, guid));

	assert_int_equal(answer.status, 0);
	return number_at(answer.data, 8 + 8 * (index % 8), 8);
}

static void an_alias_is_unique_and_stands_for_its_port(void **state)
{
	struct desk *desk = *state;
	uint64_t assigned = set_alias(desk, 1, 2, 0);

	assert_int_equal(assigned >> 40, UMAD_OPENIB_OUI);
	assert_int_equal(set_alias(desk, 1, 2, 0), assigned);
	assert_int_equal(set_alias(desk, 2, 1, assigned), 0);
	assert_int_equal(set_alias(desk, 2, 1, guid_of(desk, 3)), 0);
	assert_status(desk, 1, request_alias(SET, lid_of(desk, 1), 0, 5), REQUEST_INVALID);
	assert_status(desk, 1, request_alias(SET, lid_of(desk, 1), DESK_GUID_CAPACITY, 5),
		      REQUEST_INVALID);
	assert_status(desk, 2, request_alias(DELETE, lid_of(desk, 1), 2, 0), REQUEST_DENIED);

	union sa_request path = request_path(MASK_IPOIB_PATH, guid_of(desk, 3), assigned);

	assert_int_equal(be16toh(desk_ask(desk, 3, path).path->dlid), lid_of(desk, 1));
	assert_status(desk, 1, request_member(SET, MASK_JOIN, BROADCAST_MGID, assigned, 1), 0);
	assert_status(desk, 1, request_member(SET, MASK_JOIN, BROADCAST_MGID, guid_of(desk, 1), 1),
		      0);
	assert_status(desk, 1, request_alias(DELETE, lid_of(desk, 1), 2, 0), 0);
	assert_status(desk, 3, path, INVALID_GID);
	assert_int_equal(sa_counters(desk->sa).members, 1);
}

static void an_alias_that_the_port_refuses_is_not_kept(void **state)
{
	struct desk *desk = *state;

	desk->smp_status = UMAD_STATUS_METHOD_NOT_SUPPORTED;
	assert_status(desk, 1, request_alias(SET, lid_of(desk, 1), 1, 5), REQUEST_DENIED);
	assert_int_equal(sa_counters(desk->sa).aliases, 0);
	sa_publish(desk->sa, desk->snapshot);
	settle(desk);
	assert_int_equal(desk->sent_count, 1);
}

static void aliases_are_written_again_after_a_loss_or_a_reset(void **state)
{
	struct desk *desk = *state;

	desk->mute = true;
	assert_status(desk, 1, request_alias(SET, lid_of(desk, 1), 9, 5), NO_ANSWER);
	settle(desk);
	desk->mute = false;
	for (int round = 0; round < 3; round++) {
		uint32_t before = desk->sent_count;

		if (round == 2)
			sa_port_reset(desk->sa, guid_of(desk, 1));
		else
			sa_publish(desk->sa, desk->snapshot);
		settle(desk);
		assert_int_equal(desk->sent_count - before, round != 1);
		assert_int_equal(
			number_at(desk->sent[desk->sent_count - 1].mad, SMP_DATA_OFFSET + 8, 8), 5);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(ports_and_groups_are_reported_in_order),
		DESK_TEST(a_subscriber_hears_only_what_it_asked_for_and_may_see),
		DESK_TEST(nobody_unsubscribes_another),
		DESK_TEST(a_dead_subscriber_is_retried_then_given_up),
		DESK_TEST(a_storm_of_notices_loses_only_the_oldest),
		DESK_TEST(a_lease_runs_out_unless_it_is_renewed),
		DESK_TEST(a_service_key_guards_and_stays_secret),
		DESK_TEST(services_keep_to_their_partition_and_their_cap),
		DESK_TEST(an_alias_is_unique_and_stands_for_its_port),
		DESK_TEST(an_alias_that_the_port_refuses_is_not_kept),
		DESK_TEST(aliases_are_written_again_after_a_loss_or_a_reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
