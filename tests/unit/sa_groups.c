/* MCMemberRecord, and what becomes of groups when the fabric or the partitions change. */
#include "tests/unit/sa_check.h"

#define GROUP "ff12:401b:ffff::1"
#define RED_BROADCAST "ff12:401b:8011::ffff:ffff"

static union sa_request join(const struct desk *desk, const char *mgid, uint32_t host,
			     uint8_t state)
{
	return request_member(SET, MASK_CREATE, mgid, guid_of(desk, host), state);
}

static union sa_request leave(const struct desk *desk, const char *mgid, uint32_t host,
			      uint8_t state)
{
	return request_member(DELETE, 0x10003, mgid, guid_of(desk, host), state);
}

static union sa_request in_red(union sa_request request)
{
	request.member.pkey = htobe16(0x8011);
	return request;
}

static union sa_request numbered(union sa_request request, uint16_t number)
{
	number_put(request.member.mgid, 14, 2, number);
	return request;
}

/* Bit n says that host n is on the MLID's tree, and bit 8 + n that it receives. */
static uint32_t tree_of(const struct desk *desk, uint16_t mlid)
{
	uint32_t count;
	uint32_t hosts = 0;
	struct lr_group *groups = sa_multicast_groups(desk->sa, &count);

	for (uint32_t i = 0; i < count; i++) {
		for (uint32_t m = 0; groups[i].mlid == mlid && m < groups[i].member_count; m++) {
			const struct lr_member *member = &groups[i].members[m];
			uint32_t host = 0;

			assert_true(m == 0 || member[-1].guid < member->guid);
			while (guid_of(desk, host) != member->guid)
				host++;
			hosts |= (member->receives ? 0x101 : 1) << host;
		}
	}
	sa_multicast_groups_free(groups, count);
	return hosts;
}

static void a_group_lives_while_it_has_a_full_member(void **state)
{
	struct desk *desk = *state;

	assert_status(desk, 2, join(desk, GROUP, 2, JOIN_SEND_ONLY), REQUEST_INVALID);
	assert_status(desk, 1, join(desk, GROUP, 1, JOIN_SEND_ONLY_FULL), 0);
	assert_status(desk, 2, join(desk, GROUP, 2, JOIN_SEND_ONLY), 0);
	assert_status(desk, 3, join(desk, GROUP, 3, JOIN_NON_MEMBER), 0);
	assert_int_equal(tree_of(desk, 0xc001), 0x080e);
	assert_int_equal(desk_ask(desk, 1, join(desk, GROUP, 1, JOIN_FULL)).member->scope_state,
			 0x29);
	assert_int_equal(tree_of(desk, 0xc001), 0x0a0e);
	assert_int_equal(desk_ask(desk, 1, leave(desk, GROUP, 1, JOIN_FULL)).member->scope_state,
			 0x28);
	assert_status(desk, 1, leave(desk, GROUP, 1, JOIN_SEND_ONLY_FULL), 0);
	assert_int_equal(tree_of(desk, 0xc001), 0);
	assert_int_equal(sa_counters(desk->sa).groups, 1);
	assert_int_equal(sa_counters(desk->sa).members, 0);
}

static void the_broadcast_group_outlives_its_members(void **state)
{
	struct desk *desk = *state;

	assert_status(desk, 1, join(desk, BROADCAST_MGID, 1, JOIN_FULL), 0);
	assert_int_equal(desk->group_changes, 1);
	assert_status(desk, 1, join(desk, BROADCAST_MGID, 1, JOIN_FULL), 0);
	assert_int_equal(desk->group_changes, 1);
	assert_status(desk, 1, leave(desk, BROADCAST_MGID, 1, JOIN_FULL), 0);
	assert_int_equal(desk->group_changes, 2);
	assert_status(desk, 1, request_member(SET, MASK_JOIN, BROADCAST_MGID, guid_of(desk, 1), 1),
		      0);
}

static void a_refused_request_changes_nothing(void **state)
{
	/* One byte of a good request, changed. */
	static const struct {
		uint8_t at, value;
	} faults[] = { { 31, 0xee }, { 35, 0 },	   { 38, 0x85 }, { 38, 0x04 },
		       { 39, 1 },    { 41, 0x11 }, { 42, 0x87 }, { 44, 0x10 },
		       { 46, 1 },    { 47, 1 },	   { 48, 0x20 } };
	struct desk *desk = *state;

	assert_status(desk, 1, join(desk, BROADCAST_MGID, 1, JOIN_FULL), 0);
	desk->registry_changes = 0;
	for (size_t i = 0; i < LR_COUNT(faults); i++) {
		union sa_request request = request_member(SET, 0x173f7, BROADCAST_MGID,
							  guid_of(desk, 1), JOIN_NON_MEMBER);

		request.data[faults[i].at] = faults[i].value;
		assert_status(desk, 1, request, REQUEST_INVALID);
	}
	assert_status(desk, 1, request_member(SET, MASK_JOIN, GROUP, guid_of(desk, 1), 1),
		      INSUFFICIENT_COMPONENTS);
	assert_status(desk, 1, join(desk, "fe12:401b:ffff::1", 1, JOIN_FULL), REQUEST_INVALID);
	assert_status(desk, 1, join(desk, "ff22:401b:ffff::1", 1, JOIN_FULL), REQUEST_INVALID);
	assert_status(desk, 1, join(desk, "ff12:a01b::1", 1, JOIN_FULL), REQUEST_INVALID);
	assert_status(desk, 1, join(desk, RED_BROADCAST, 1, JOIN_FULL), REQUEST_INVALID);
	assert_status(desk, 1, leave(desk, BROADCAST_MGID, 1, 3), REQUEST_INVALID);
	assert_status(desk, 2, leave(desk, BROADCAST_MGID, 2, JOIN_FULL), REQUEST_INVALID);
	assert_int_equal(desk->registry_changes, 0);
	assert_int_equal(tree_of(desk, 0xc000), 0x202);
	assert_int_equal(desk->warning_count, 1);
}

static void a_slow_link_cannot_join_and_lowers_new_groups(void **state)
{
	struct desk *desk = *state;
	struct lr_topology *topology = lr_topology_copy(desk->snapshot->topology);

	topology->ports[desk_host(desk, 2)->port].mtu = 1024;
	topology->ports[desk_host(desk, 3)->port].lanes = 1;
	topology->ports[desk_host(desk, 3)->port].speed = LR_DDR;
	desk_publish(desk, topology);
	assert_status(desk, 2, join(desk, BROADCAST_MGID, 2, JOIN_FULL), REQUEST_INVALID);
	assert_non_null(strstr(desk->warning, "node00002"));
	assert_non_null(strstr(desk->warning, "MTU"));
	assert_status(desk, 3, join(desk, BROADCAST_MGID, 3, JOIN_FULL), REQUEST_INVALID);

	struct sa_answer answer = desk_ask(desk, 1, join(desk, "::", 1, JOIN_FULL));

	assert_int_equal(number_at(answer.member->mgid, 0, 4), 0xff12a01b);
	assert_int_equal(answer.member->mtu, 0x83);
	assert_int_equal(answer.member->rate, 0x80 | IBV_RATE_5_GBPS);
	desk_configure(desk, PAIRS("mcgroup_join_validation", "FALSE"), NULL, NULL);
	assert_status(desk, 2, join(desk, BROADCAST_MGID, 2, JOIN_FULL), REQUEST_INVALID);

	union sa_request other_qkey = join(desk, BROADCAST_MGID, 1, JOIN_FULL);

	other_qkey.member.qkey = htobe32(0x1234);
	answer = desk_ask(desk, 1, other_qkey);
	assert_int_equal(answer.status, 0);
	assert_int_equal(be32toh(answer.member->qkey), 0x0b1b);
	desk_configure(desk, PAIRS("max_rate_enum", "3"),
		       "Default=0x7fff, ipoib, rate=16 : ALL=full;", NULL);
	assert_int_equal(desk_ask(desk, 1, join(desk, BROADCAST_MGID, 1, JOIN_FULL)).member->rate,
			 0x83);
	assert_int_equal(desk_ask(desk, 1, join(desk, "::", 1, JOIN_FULL)).member->rate, 0x82);
}

static void a_proxy_stays_within_a_shared_partition(void **state)
{
	struct desk *desk = *state;

	split_into_tenants(desk);
	assert_status(desk, 5, in_red(join(desk, RED_BROADCAST, 5, JOIN_FULL)), REQUEST_INVALID);
	assert_status(desk, 5, in_red(join(desk, RED_BROADCAST, 3, JOIN_FULL)), REQUEST_DENIED);
	assert_status(desk, 4, in_red(join(desk, RED_BROADCAST, 3, JOIN_FULL)), REQUEST_DENIED);
	assert_int_equal(desk_ask(desk, 1, in_red(join(desk, RED_BROADCAST, 3, JOIN_FULL)))
				 .member->proxy_join,
			 0x80);
	assert_status(desk, 5, leave(desk, RED_BROADCAST, 3, JOIN_FULL), REQUEST_INVALID);
	assert_status(desk, 2, leave(desk, RED_BROADCAST, 3, JOIN_FULL), REQUEST_INVALID);
	assert_status(desk, 1, leave(desk, RED_BROADCAST, 3, JOIN_FULL), 0);

	desk_configure(desk, PAIRS("sa_proxy_requests", "FALSE"), NULL, NULL);
	assert_status(desk, 1, join(desk, GROUP, 3, JOIN_FULL), REQUEST_DENIED);
	assert_status(desk, 1, request_trusted(join(desk, GROUP, 3, JOIN_FULL)), 0);
	assert_status(desk, 1, leave(desk, GROUP, 3, JOIN_FULL), REQUEST_INVALID);
}

static void only_the_trusted_see_other_members(void **state)
{
	struct desk *desk = *state;
	union sa_request all = request_new(GET_TABLE, UMAD_SA_ATTR_MCMEMBER_REC, 0);

	split_into_tenants(desk);
	for (uint32_t host = 1; host <= 3; host++)
		assert_status(desk, host, in_red(join(desk, RED_BROADCAST, host, JOIN_FULL)), 0);
	assert_int_equal(count_records(desk, 7, all), 1);
	assert_int_equal(count_records(desk, 0, request_trusted(all)), 5);

	struct sa_answer answer = desk_ask(desk, 1, all);

	assert_int_equal(answer.count, 2);
	assert_int_equal(number_at(answer.member[1].portgid, 8, 8), 0);
	assert_int_equal(answer.member[1].scope_state, 0x20);
	assert_status(desk, 1, request_member(GET, 3, RED_BROADCAST, guid_of(desk, 1), 0), 0);
	assert_status(desk, 1, request_member(GET, 3, RED_BROADCAST, guid_of(desk, 2), 0),
		      NO_RECORDS);
	assert_status(desk, 5, request_member(GET, 1, RED_BROADCAST, 0, 0), NO_RECORDS);
}

static void caps_hold_for_each_port_and_for_the_switches(void **state)
{
	struct desk *desk = *state;

	desk_configure(desk, PAIRS("sa_max_groups", "40"), NULL, NULL);
	for (unsigned i = 1; i <= 41; i++)
		assert_status(desk, 1, numbered(join(desk, GROUP, 1, 1), i),
			      i > 40 ? NO_RESOURCES : 0);
	assert_status(desk, 1, join(desk, GROUP, 1, JOIN_NON_MEMBER), 0);
	for (unsigned i = 41; i <= DESK_MLIDS; i++)
		assert_status(desk, 2, numbered(join(desk, GROUP, 2, 1), i),
			      i == DESK_MLIDS ? NO_RESOURCES : 0);
	assert_status(desk, 1, numbered(leave(desk, GROUP, 1, 1), 7), 0);
	assert_int_equal(be16toh(desk_ask(desk, 2, join(desk, "::", 2, 1)).member->mlid), 0xc007);
}

static void solicited_node_groups_share_an_mlid(void **state)
{
	static const char mgid[] = "ff12:601b:ffff::1:ff00:0";
	struct desk *desk = *state;

	desk_configure(desk, PAIRS("consolidate_ipv6_snm_req", "TRUE"), NULL, NULL);
	for (uint32_t host = 0; host < 4; host++)
		assert_status(desk, host, numbered(join(desk, mgid, host, JOIN_FULL), host), 0);
	assert_status(desk, 0, numbered(join(desk, mgid, 0, JOIN_SEND_ONLY_FULL), 3), 0);
	assert_int_equal(tree_of(desk, 0xc001), 0xf0f);
	assert_status(desk, 0, leave(desk, mgid, 0, JOIN_FULL), 0);
	assert_int_equal(tree_of(desk, 0xc001), 0xe0f);
}

static void solicited_node_groups_never_use_up_the_mlids(void **state)
{
	struct desk *desk = *state;

	for (unsigned i = 0; i < 2 * DESK_MLIDS; i++)
		assert_status(desk, i % 8,
			      numbered(join(desk, "ff12:601b:ffff::1:ff00:0", i % 8, 1), i), 0);
	assert_int_equal(tree_of(desk, 0xc002), 0x202);
	assert_status(desk, 1, join(desk, GROUP, 1, JOIN_FULL), 0);
}

static void a_port_that_leaves_loses_its_memberships(void **state)
{
	struct desk *desk = *state;
	struct lr_topology *whole = lr_topology_ref(desk->snapshot->topology);

	assert_status(desk, 7, join(desk, BROADCAST_MGID, 7, JOIN_FULL), 0);
	assert_status(desk, 2, join(desk, BROADCAST_MGID, 2, JOIN_FULL), 0);
	assert_status(desk, 7, join(desk, GROUP, 7, JOIN_FULL), 0);
	assert_status(desk, 2, join(desk, GROUP, 2, JOIN_NON_MEMBER), 0);
	desk->group_changes = 0;
	desk_publish(desk, desk_without(whole, 4));
	assert_int_equal(desk->group_changes, 0);
	desk_publish(desk, desk_without(whole, 7));
	assert_true(desk->group_changes > 0);
	desk_publish(desk, whole);
	assert_int_equal(tree_of(desk, 0xc000), 0x404);
	assert_int_equal(sa_counters(desk->sa).groups, 1);
}

static void a_reload_takes_groups_and_members_along(void **state)
{
	struct desk *desk = *state;

	split_into_tenants(desk);
	assert_int_equal(sa_counters(desk->sa).groups, 3);
	assert_status(desk, 1, in_red(join(desk, RED_BROADCAST, 1, JOIN_FULL)), 0);
	assert_status(desk, 1, join(desk, BROADCAST_MGID, 1, JOIN_FULL), 0);
	desk_configure(desk, NULL, "Default=0x7fff, ipoib, mtu=5 : ALL=full;", NULL);
	assert_int_equal(sa_counters(desk->sa).groups, 1);
	assert_int_equal(tree_of(desk, 0xc000), 0x202);
	assert_int_equal(
		desk_ask(desk, 2, request_member(GET, 1, BROADCAST_MGID, 0, 0)).member->mtu, 0x85);
}

static void a_group_that_moves_to_another_partition_sheds_outsiders(void **state)
{
	struct desk *desk = *state;

	assert_status(desk, 1, join(desk, "ff12::5", 1, JOIN_FULL), 0);
	desk_configure(desk, NULL,
		       "Default=0x7fff : ALL=full;\nRed=0x11 :\nmgid=ff12::5\nSELF=full;", NULL);
	assert_int_equal(sa_counters(desk->sa).groups, 1);
	assert_int_equal(sa_counters(desk->sa).members, 0);
}

static void a_restart_keeps_what_still_fits(void **state)
{
	struct desk *desk = *state;
	struct registry saved;

	assert_status(desk, 7, join(desk, "::", 7, JOIN_FULL), 0);
	assert_status(desk, 1, join(desk, GROUP, 1, JOIN_FULL), 0);
	assert_status(desk, 1, request_alias(SET, lid_of(desk, 1), 9, 0xa11a5), 0);
	assert_status(desk, 1, request_member(SET, MASK_JOIN, BROADCAST_MGID, 0xa11a5, 1), 0);
	assert_status(desk, 2, request_service(SET, 5, guid_of(desk, 2), "long", 100), 0);
	assert_status(desk, 2, request_service(SET, 6, guid_of(desk, 2), "short", 10), 0);
	assert_status(desk, 3, request_inform(65, true), 0);
	sa_export(desk->sa, &saved);
	desk->registry_changes = 0;
	sa_publish(desk->sa, NULL);
	assert_int_equal(desk->registry_changes, 0);
	assert_status(desk, 1, join(desk, GROUP, 1, JOIN_FULL), NO_ANSWER);
	fake_clock_run(desk->clock, 19 * US_PER_S);
	sa_import(desk->sa, &saved);
	registry_free(&saved);
	desk_publish(desk, desk_without(desk->snapshot->topology, 7));

	struct sa_counters counters = sa_counters(desk->sa);
	struct sa_answer answer = desk_ask(desk, 1, request_new(GET, UMAD_SA_ATTR_SERVICE_REC, 0));

	assert_int_equal(answer.status, 0);
	assert_in_range(number_at(answer.data, 28, 4), 79, 81);
	assert_int_equal(counters.groups, 2);
	assert_int_equal(counters.subscriptions, 1);
	assert_int_equal(counters.aliases, 1);
	assert_int_equal(tree_of(desk, 0xc000), 0x202);
	assert_int_equal(tree_of(desk, 0xc002), 0x202);
}

static void by_default_a_port_may_send_to_every_neighbour(void **state)
{
	struct desk *desk = *state;
	union sa_request request = join(desk, "ff12:601b:ffff::1:ff00:0", 1, JOIN_SEND_ONLY_FULL);
	uint32_t joined = 0;

	while (joined < 5000 && !desk_ask(desk, 1, numbered(request, joined)).status)
		joined++;
	assert_int_equal(joined, 1024 + 4 * (8 + 6));
	desk_publish(desk, desk_fabric("fat-tree radix=36", 0));
	gid_put(request.member.portgid, guid_of(desk, 2));
	for (uint32_t address = 0; address < 4 * 648; address++)
		assert_status(desk, 2, numbered(request, address), 0);
}

static union sa_request as_ipoib(const struct desk *desk, const char *mgid, uint32_t host)
{
	return request_member(SET, 0x173f7, mgid, guid_of(desk, host), JOIN_FULL);
}

static void an_ip_group_is_made_like_its_broadcast_group(void **state)
{
	static const char *const mgids[] = { GROUP, "ff12:601b:ffff::1" };
	/* Q_Key, MTU, TClass, rate, SL, FlowLabel and HopLimit. */
	static const struct {
		uint8_t at, value;
	} faults[] = { { 35, 0x34 }, { 38, 0x83 }, { 39, 1 }, { 42, 0x82 },
		       { 44, 0x10 }, { 46, 1 },	   { 47, 1 } };
	struct desk *desk = *state;

	for (size_t m = 0; m < LR_COUNT(mgids); m++) {
		for (size_t i = 0; i < LR_COUNT(faults); i++) {
			union sa_request request = as_ipoib(desk, mgids[m], 1);

			request.data[faults[i].at] = faults[i].value;
			assert_status(desk, 1, request, REQUEST_INVALID);
		}
		/* This one leaves the MTU and the rate to the SA. */
		assert_status(desk, 1, join(desk, mgids[m], 1, JOIN_FULL), 0);
		assert_status(desk, 2, as_ipoib(desk, mgids[m], 2), 0);
	}
	assert_status(desk, 1, as_ipoib(desk, "ff15:401b:ffff::1", 1), REQUEST_INVALID);
	assert_status(desk, 1, as_ipoib(desk, "ff15:401b:ffff::ffff:ffff", 1), 0);
	assert_status(desk, 1, as_ipoib(desk, "ff15:401b:ffff::1", 1), 0);

	union sa_request odd = as_ipoib(desk, "ff12:401b:ffff::2", 1);

	odd.member.qkey = htobe32(0x1234);
	desk_configure(desk, PAIRS("ipoib_mcgroup_creation_validation", "FALSE"), NULL, NULL);
	assert_status(desk, 1, odd, 0);
}

static void hosts_that_joined_before_a_reload_still_make_groups(void **state)
{
	struct desk *desk = *state;
	union sa_request request = as_ipoib(desk, GROUP, 1);

	assert_status(desk, 1, as_ipoib(desk, BROADCAST_MGID, 1), 0);
	desk_configure(desk, NULL, "Default=0x7fff, ipoib, mtu=5 : ALL=full;", NULL);
	for (uint8_t mtu = 3; mtu <= 5; mtu++) {
		request.member.mtu = 0x80 | mtu;
		assert_status(desk, 1, numbered(request, mtu), mtu == 3 ? REQUEST_INVALID : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(a_group_lives_while_it_has_a_full_member),
		DESK_TEST(the_broadcast_group_outlives_its_members),
		DESK_TEST(a_refused_request_changes_nothing),
		DESK_TEST(a_slow_link_cannot_join_and_lowers_new_groups),
		DESK_TEST(a_proxy_stays_within_a_shared_partition),
		DESK_TEST(only_the_trusted_see_other_members),
		DESK_TEST(caps_hold_for_each_port_and_for_the_switches),
		DESK_TEST(solicited_node_groups_share_an_mlid),
		DESK_TEST(solicited_node_groups_never_use_up_the_mlids),
		DESK_TEST(a_port_that_leaves_loses_its_memberships),
		DESK_TEST(a_reload_takes_groups_and_members_along),
		DESK_TEST(a_group_that_moves_to_another_partition_sheds_outsiders),
		DESK_TEST(a_restart_keeps_what_still_fits),
		DESK_TEST(by_default_a_port_may_send_to_every_neighbour),
		DESK_TEST(an_ip_group_is_made_like_its_broadcast_group),
		DESK_TEST(hosts_that_joined_before_a_reload_still_make_groups),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
