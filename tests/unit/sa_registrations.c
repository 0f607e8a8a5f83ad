/* Subscriptions and their Reports, services and alias GUIDs. */
#include "tests/unit/sa_check.h"

enum { NOTICE_AT = 56, SERVICE_KEY_AT = 32, HAS_SERVICE_KEY = 0x20 };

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
	assert_status(desk, 0, request_trusted(request_inform(256, true)), 0);
	raise_trap(desk, 6, 144);
	raise_trap(desk, 2, 256);
	settle(desk);
	assert_int_equal(desk->sent_count, 1);
	assert_report(desk, 0, 0, 256, 0);
	raise_trap(desk, 4, 144);
	settle(desk);
	assert_int_equal(desk->sent_count, 3);
	assert_int_equal(desk->sent[1].to.lid + desk->sent[2].to.lid,
			 lid_of(desk, 1) + lid_of(desk, 2));
}

/* It may be a private one, and any host can have the default sa_key. */
static void a_refused_m_key_is_not_reported(void **state)
{
	struct desk *desk = *state;
	uint8_t notice[SMP_DATA_SIZE] = { 0x82, 0, 0, 1 };

	assert_status(desk, 1, request_trusted(request_inform(256, true)), 0);
	number_put(notice, 4, 2, 256);
	number_put(notice, 6, 2, lid_of(desk, 2));
	memset(notice + 10, 0xff, sizeof(notice) - 10);
	sa_forward_trap(desk->sa, notice);
	settle(desk);
	assert_int_equal(desk->sent_count, 1);
	memset(notice + 24, 0, 8);
	assert_memory_equal(desk->sent[0].mad + NOTICE_AT, notice, sizeof(notice));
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
	assert_status(desk, 2, with_key(find, 0), NO_RECORDS);
	assert_status(desk, 2, with_key(find, 8), NO_RECORDS);
	assert_status(desk, 2, with_key(find, 7), 0);
	assert_int_equal(desk_ask(desk, 2, with_key(find, 7)).data[SERVICE_KEY_AT], 0);
	assert_status(desk, 1, offer, REQUEST_DENIED);
	assert_status(desk, 1, with_key(withdraw, 8), REQUEST_DENIED);
	assert_status(desk, 2, with_key(withdraw, 7), REQUEST_DENIED);
	assert_status(desk, 1, with_key(withdraw, 7), 0);
	assert_status(desk, 1, with_key(offer, 7), 0);
	assert_status(desk, 1, withdraw, 0);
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

static union sa_request endless(const struct desk *desk, uint64_t id, uint32_t host)
{
	return request_service(SET, id, guid_of(desk, host), "endless", UINT32_MAX);
}

static uint32_t count_services(struct desk *desk, uint32_t host)
{
	return count_records(desk, host, request_new(GET_TABLE, UMAD_SA_ATTR_SERVICE_REC, 0));
}

static void services_and_subscriptions_outlive_a_link(void **state)
{
	struct desk *desk = *state;

	assert_status(desk, 7, endless(desk, 1, 7), 0);
	assert_status(desk, 7, request_service(SET, 2, guid_of(desk, 7), "lapses", 5), 0);
	assert_status(desk, 7, request_inform(144, true), 0);
	for (int restarts = 0; restarts < 3; restarts++) {
		struct lr_topology *whole = unplug(desk, 7);

		for (int i = 0; i < restarts; i++)
			restart(desk);
		assert_int_equal(count_services(desk, 1), 0);
		assert_int_equal(reports_of(desk, 2, 144), 0);
		desk_publish(desk, whole);
		assert_int_equal(count_services(desk, 1), 1);
		assert_int_equal(reports_of(desk, 2, 144), 1);
	}
}

static void subscriptions_go_with_the_link_where_that_is_asked_for(void **state)
{
	struct desk *desk = *state;

	desk_configure(desk, PAIRS("drop_event_subscriptions", "TRUE"), NULL, NULL);
	assert_status(desk, 7, endless(desk, 1, 7), 0);
	assert_status(desk, 7, request_inform(144, true), 0);
	desk_publish(desk, unplug(desk, 7));
	assert_int_equal(reports_of(desk, 2, 144), 0);
	assert_int_equal(count_services(desk, 1), 1);
}

static void the_service_of_an_alias_returns_with_the_alias(void **state)
{
	struct desk *desk = *state;

	set_alias(desk, 7, 1, 0xa11a5);
	assert_status(desk, 7, request_service(SET, 1, 0xa11a5, "guest", UINT32_MAX), 0);
	desk_publish(desk, unplug(desk, 7));
	assert_int_equal(count_services(desk, 1), 0);
	set_alias(desk, 7, 1, 0xa11a5);
	assert_int_equal(count_services(desk, 1), 1);
}

static void a_partition_lost_while_away_takes_its_services(void **state)
{
	struct desk *desk = *state;
	union sa_request offer = endless(desk, 1, 6);

	split_into_tenants(desk);
	number_put(offer.data, 24, 2, 0x8022);
	assert_status(desk, 6, offer, 0);

	struct lr_topology *whole = unplug(desk, 6);

	desk_configure(desk, NULL, NULL, NULL);
	desk_publish(desk, whole);
	assert_int_equal(sa_counters(desk->sa).services, 0);
}

static void a_port_that_stays_away_is_forgotten(void **state)
{
	const uint64_t day_us = US_PER_S * 24 * 60 * 60;
	struct desk *desk = *state;

	assert_status(desk, 7, endless(desk, 1, 7), 0);
	assert_status(desk, 7, request_inform(144, true), 0);
	for (uint64_t days = 6; days <= 8; days += 2) {
		struct lr_topology *whole = unplug(desk, 7);

		fake_clock_run(desk->clock, days * day_us);
		assert_int_equal(sa_counters(desk->sa).services, days == 6);
		assert_int_equal(sa_counters(desk->sa).subscriptions, days == 6);
		desk_publish(desk, whole);
	}
}

static void saved_ports_that_are_away_are_bounded(void **state)
{
	enum { PORTS = LR_LID_LIMIT + 100 };
	struct desk *desk = *state;
	struct registry saved = {
		.subscription_count = PORTS,
		.subscriptions = lr_alloc(PORTS, sizeof(*saved.subscriptions)),
	};

	for (uint32_t i = 0; i < PORTS; i++)
		saved.subscriptions[i].port_guid = i + 1;
	sa_publish(desk->sa, NULL);
	sa_import(desk->sa, &saved);
	registry_free(&saved);
	sa_publish(desk->sa, desk->snapshot);
	assert_int_equal(sa_counters(desk->sa).subscriptions, LR_LID_LIMIT);
}

static void what_earlier_boots_left_gives_way_at_the_cap(void **state)
{
	struct desk *desk = *state;

	desk_configure(desk, PAIRS("sa_max_services", "2", "sa_max_subscriptions", "2"), NULL,
		       NULL);
	for (uint32_t boot = 0; boot < 4; boot++) {
		for (uint32_t program = 0; program < 3; program++) {
			int status = program < 2 ? 0 : NO_RESOURCES;

			desk->qp = 10 + 3 * boot + program;
			assert_status(desk, 7, endless(desk, desk->qp, 7), status);
			assert_status(desk, 7, request_inform(144, true), status);
		}
		desk_publish(desk, unplug(desk, 7));
	}
	assert_int_equal(count_services(desk, 1), 2);
	assert_int_equal(reports_of(desk, 2, 144), 2);
}

static void any_lid_of_a_port_names_it_in_a_subscription(void **state)
{
	struct desk *desk = *state;
	union sa_request about_one = request_inform(144, true);

	desk_publish(desk, desk_fabric("fat-tree radix=4", 2));
	number_put(about_one.data, 16, 2, lid_of(desk, 4) + 3);
	assert_status(desk, 1, about_one, 0);
	for (uint32_t host = 0; host < 8; host++)
		assert_int_equal(reports_of(desk, host, 144), host == 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(ports_and_groups_are_reported_in_order),
		DESK_TEST(a_subscriber_hears_only_what_it_asked_for_and_may_see),
		DESK_TEST(a_refused_m_key_is_not_reported),
		DESK_TEST(nobody_unsubscribes_another),
		DESK_TEST(a_dead_subscriber_is_retried_then_given_up),
		DESK_TEST(a_storm_of_notices_loses_only_the_oldest),
		DESK_TEST(a_lease_runs_out_unless_it_is_renewed),
		DESK_TEST(a_service_key_guards_and_stays_secret),
		DESK_TEST(services_keep_to_their_partition_and_their_cap),
		DESK_TEST(an_alias_is_unique_and_stands_for_its_port),
		DESK_TEST(an_alias_that_the_port_refuses_is_not_kept),
		DESK_TEST(aliases_are_written_again_after_a_loss_or_a_reset),
		DESK_TEST(services_and_subscriptions_outlive_a_link),
		DESK_TEST(subscriptions_go_with_the_link_where_that_is_asked_for),
		DESK_TEST(the_service_of_an_alias_returns_with_the_alias),
		DESK_TEST(a_partition_lost_while_away_takes_its_services),
		DESK_TEST(a_port_that_stays_away_is_forgotten),
		DESK_TEST(saved_ports_that_are_away_are_bounded),
		DESK_TEST(what_earlier_boots_left_gives_way_at_the_cap),
		DESK_TEST(any_lid_of_a_port_names_it_in_a_subscription),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
