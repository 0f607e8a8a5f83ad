/* What one tenant can learn of another, or do to it, under the default settings. */
#include "tests/unit/sa_check.h"

#define RED_BROADCAST "ff12:401b:8011::ffff:ffff"

/* In Red, as split_into_tenants makes it; OUTSIDER is in Blue. */
enum { SERVER = 1, TENANT = 3, NEIGHBOUR = 4, OUTSIDER = 5 };

static union sa_request member(const struct desk *desk, uint8_t method, const char *mgid,
			       uint32_t host, uint8_t state)
{
	union sa_request request =
		request_member(method, MASK_CREATE, mgid, guid_of(desk, host), state);

	request.member.pkey = htobe16(host < OUTSIDER ? 0x8011 : 0x8022);
	return request;
}

static union sa_request service(const struct desk *desk, uint8_t method, uint64_t id)
{
	union sa_request request = request_service(method, id, guid_of(desk, SERVER), "nfs", 999);

	number_put(request.data, 24, 2, 0x8011);
	return request;
}

static union sa_request all(uint16_t attribute)
{
	return request_new(GET_TABLE, attribute, 0);
}

static bool is_trusted(struct desk *desk, uint32_t host, uint64_t key)
{
	return !desk_ask(desk, host, request_with_key(all(UMAD_SA_ATTR_PKEY_TABLE_REC), key))
			.status;
}

static void a_port_ends_only_the_memberships_that_it_has_or_made(void **state)
{
	struct desk *desk = *state;
	union sa_request join = member(desk, SET, RED_BROADCAST, SERVER, JOIN_FULL);
	union sa_request leave = member(desk, DELETE, RED_BROADCAST, SERVER, JOIN_FULL);

	split_into_tenants(desk);
	assert_status(desk, SERVER, join, 0);
	assert_status(desk, TENANT, leave, REQUEST_INVALID);
	assert_status(desk, TENANT, request_trusted(leave), REQUEST_INVALID);
	assert_status(desk, TENANT, join, 0);
	assert_status(desk, TENANT, leave, REQUEST_INVALID);
	assert_status(desk, TENANT, member(desk, SET, RED_BROADCAST, SERVER, JOIN_NON_MEMBER),
		      REQUEST_INVALID);
	assert_status(desk, 0, request_trusted(leave), 0);

	assert_status(desk, TENANT, join, 0);
	restart(desk);
	assert_status(desk, NEIGHBOUR, join, 0);
	assert_status(desk, NEIGHBOUR, leave, REQUEST_INVALID);
	assert_status(desk, TENANT, leave, 0);

	/* Joining first gives no hold on what the server then joins by itself. */
	assert_status(desk, TENANT, join, 0);
	assert_int_equal(desk_ask(desk, SERVER, join).member->proxy_join, 0);
	assert_status(desk, TENANT, leave, REQUEST_INVALID);
	assert_status(desk, SERVER, leave, 0);
}

static void a_port_changes_only_the_services_that_it_has_or_made(void **state)
{
	struct desk *desk = *state;
	union sa_request offer = service(desk, SET, 1), keyed = offer;
	union sa_request withdraw = service(desk, DELETE, 1);

	split_into_tenants(desk);
	assert_status(desk, SERVER, offer, 0);
	assert_status(desk, TENANT, withdraw, REQUEST_DENIED);
	assert_status(desk, TENANT, offer, REQUEST_DENIED);
	assert_status(desk, SERVER, withdraw, 0);

	assert_status(desk, TENANT, offer, 0);
	restart(desk);
	assert_status(desk, NEIGHBOUR, withdraw, NO_RECORDS);
	assert_status(desk, NEIGHBOUR, offer, REQUEST_DENIED);
	assert_status(desk, 2, withdraw, REQUEST_DENIED);
	assert_status(desk, TENANT, withdraw, 0);

	keyed.packet.comp_mask |= htobe64(0x20);
	keyed.data[32] = 7;
	assert_status(desk, TENANT, keyed, 0);
	assert_int_equal(count_records(desk, NEIGHBOUR, all(UMAD_SA_ATTR_SERVICE_REC)), 0);
	assert_status(desk, SERVER, offer, 0);
	assert_int_equal(count_records(desk, NEIGHBOUR, all(UMAD_SA_ATTR_SERVICE_REC)), 1);
	assert_status(desk, TENANT, withdraw, REQUEST_DENIED);
}

static void aliases_and_subscriptions_are_their_ports_alone(void **state)
{
	struct desk *desk = *state;
	union sa_request about_neighbour = request_inform(144, true);
	uint16_t lid = lid_of(desk, SERVER);

	split_into_tenants(desk);
	gid_put(about_neighbour.data, guid_of(desk, NEIGHBOUR));
	assert_status(desk, SERVER, about_neighbour, 0);
	assert_status(desk, SERVER, request_alias(SET, lid, 1, 5), 0);
	assert_status(desk, TENANT, request_trusted(request_alias(DELETE, lid, 1, 0)),
		      REQUEST_DENIED);
	assert_status(desk, TENANT, request_trusted(request_alias(SET, lid, 1, 6)), REQUEST_DENIED);
	about_neighbour.data[23] = 0;
	assert_status(desk, TENANT, request_trusted(about_neighbour), REQUEST_INVALID);
	assert_int_equal(count_records(desk, TENANT, all(UMAD_SA_ATTR_INFORM_INFO_REC)), 0);
	assert_int_equal(count_records(desk, SERVER, all(UMAD_SA_ATTR_INFORM_INFO_REC)), 1);
}

static void a_proxy_cannot_use_up_the_caps_of_a_port(void **state)
{
	struct desk *desk = *state;

	split_with(desk, PAIRS("sa_max_groups", "1", "sa_max_services", "1"));
	assert_status(desk, TENANT, member(desk, SET, "ff12::1", SERVER, JOIN_FULL), 0);
	assert_status(desk, TENANT, member(desk, SET, "ff12::2", SERVER, JOIN_FULL), NO_RESOURCES);
	assert_status(desk, SERVER, member(desk, SET, "ff12::3", SERVER, JOIN_FULL), 0);
	assert_status(desk, SERVER, member(desk, SET, "ff12::1", SERVER, JOIN_FULL), NO_RESOURCES);
	assert_status(desk, TENANT, service(desk, SET, 1), 0);
	assert_status(desk, TENANT, service(desk, SET, 2), NO_RESOURCES);
	assert_status(desk, SERVER, service(desk, SET, 3), 0);
	assert_status(desk, SERVER, service(desk, SET, 1), NO_RESOURCES);
}

static void the_well_known_key_adds_nothing_to_any_table(void **state)
{
	struct desk *desk = *state;

	split_with(desk, PAIRS("sa_key", "0x0000000000000001", "qos", "TRUE"));
	assert_status(desk, SERVER, member(desk, SET, RED_BROADCAST, SERVER, JOIN_FULL), 0);
	assert_status(desk, SERVER, service(desk, SET, 1), 0);
	assert_status(desk, SERVER, request_inform(144, true), 0);
	for (uint16_t attribute = 1; attribute <= 0xff; attribute++) {
		int status = desk_ask(desk, OUTSIDER, all(attribute)).status;
		size_t length = desk->answer_length;
		uint8_t *plain = lr_copy(desk->answer, length, 1);

		assert_status(desk, OUTSIDER, request_trusted(all(attribute)), status);
		assert_int_equal(desk->answer_length, length);
		assert_memory_equal(desk->answer, plain, length);
		free(plain);
	}
	assert_int_equal(desk->warning_count, 1);
	assert_non_null(strstr(desk->warning, "sa_key"));
}

static void only_this_managers_port_or_a_private_key_is_trusted(void **state)
{
	struct desk *desk = *state;
	struct manager_record claimed = { .guid = guid_of(desk, OUTSIDER),
					  .state = SM_STANDBY,
					  .answers = true,
					  .key_matches = true };

	split_into_tenants(desk);
	sa_set_managers(desk->sa, &claimed, 1);
	assert_false(is_trusted(desk, OUTSIDER, 1));
	assert_true(is_trusted(desk, 0, 1));
	assert_false(is_trusted(desk, 0, 0));
	desk->source_guid = 0xa11a5;
	assert_false(is_trusted(desk, 0, 1));
	desk->source_guid = guid_of(desk, 0);
	assert_true(is_trusted(desk, 0, 1));
	split_with(desk, PAIRS("sa_key", "0x5ec2e7"));
	assert_true(is_trusted(desk, OUTSIDER, 0x5ec2e7));
	assert_status(desk, 0, request_trusted(all(UMAD_SA_ATTR_NODE_REC)), NO_ANSWER);
}

/* Each digit that follows an @ stands for that host's GUID. */
static void partition_by(struct desk *desk, const char *pattern)
{
	char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	for (; *pattern; pattern++)
		if (*pattern == '@')
			fprintf(file, "%#llx", (unsigned long long)guid_of(desk, *++pattern - '0'));
		else
			fputc(*pattern, file);
	fclose(file);
	desk_configure(desk, NULL, text, NULL);
	free(text);
}

static void any_two_hosts_apart_close_the_fabric(void **state)
{
	static const struct {
		bool open;
		const char *partitions;
	} fabrics[] = {
		{ true, "Default=0x7fff : ALL=full; a=1 : @1=full, @2=full; b=2 : ;" },
		{ true, "Default=0x7fff : ALL_CAS=full, ALL_SWITCHES=limited;" },
		{ true, "Default=0x7fff : ALL=full, @3=limited;" },
		{ false, "Default=0x7fff : ALL=full, @3=limited, @7=limited;" },
		{ true, "Default=0x7fff : ALL=full, @3=limited, @7=limited; a=1 : @3=full, @7;" },
		{ false, "Default=0x7fff : ALL=full, @3=limited, @7=limited; a=1 : @3, @7;" },
		{ true, "a=1 : ALL_CAS=full;" },
		{ false, "a=1 : ALL_CAS=limited, @1=full;" },
		{ true, "a=1, defmember=full : @1, @2, @3, @4, @5;"
			"b=2, defmember=full : @4, @5, @6, @7;"
			"c=3, defmember=full : @1, @2, @3, @6, @7;" },
		{ false, "a=1, defmember=full : @1, @2, @3, @4, @5;"
			 "b=2, defmember=full : @4, @5, @6, @7;"
			 "c=3, defmember=full : @1, @2, @6, @7;" },
		/* The second tenant's hosts have yet to come. */
		{ false, "a=1, defmember=full : @1, @2, @3, @4, @5, @6, @7; b=2 : 0x99=full;" },
	};
	struct desk *desk = *state;

	for (size_t i = 0; i < LR_COUNT(fabrics); i++) {
		partition_by(desk, fabrics[i].partitions);
		if (is_trusted(desk, 1, 1) != fabrics[i].open)
			fail_msg("%s", fabrics[i].partitions);
	}
}

static void a_subscription_is_trusted_only_while_its_key_would_be(void **state)
{
	struct desk *desk = *state;
	union sa_request everything = request_inform(0xffff, true);

	assert_status(desk, OUTSIDER, request_trusted(everything), 0);
	restart(desk);
	assert_int_equal(reports_of(desk, SERVER, 256), 1);
	split_into_tenants(desk);
	assert_int_equal(reports_of(desk, SERVER, 144), 0);
	stop_and_save(desk);
	split_with(desk, PAIRS("sa_key", "7"));
	assert_int_equal(reports_of(desk, SERVER, 144), 0);
	assert_status(desk, OUTSIDER, request_with_key(everything, 7), 0);
	restart(desk);
	assert_int_equal(reports_of(desk, SERVER, 144), 1);
	split_with(desk, PAIRS("sa_key", "8"));
	assert_int_equal(reports_of(desk, SERVER, 144), 0);
}

static void a_table_that_waits_through_a_reload_loses_its_trust(void **state)
{
	struct desk *desk = *state;

	desk_send(desk, lid_of(desk, OUTSIDER), request_trusted(all(UMAD_SA_ATTR_NODE_REC)).mad);
	split_into_tenants(desk);
	settle(desk);
	assert_int_equal(answer_read(desk->answer, desk->answer_length).count, 3);
}

static void a_refusal_tells_an_outsider_nothing_of_a_group(void **state)
{
	struct desk *desk = *state;
	union sa_request guess = member(desk, SET, RED_BROADCAST, SERVER, JOIN_FULL);

	split_into_tenants(desk);
	assert_status(desk, OUTSIDER, guess, REQUEST_DENIED);
	guess.member.qkey++;
	assert_status(desk, OUTSIDER, guess, REQUEST_DENIED);
	gid_put(guess.member.portgid, guid_of(desk, 7));
	assert_status(desk, OUTSIDER, guess, REQUEST_DENIED);
}

static void a_tenant_takes_neither_the_mgids_nor_the_last_mlids_of_another(void **state)
{
	static const char *const reds[] = { "ff12:401b:8011::1", "ff12:601b:8011::1",
					    "ff15:4001:8011::1", "ff12:6001:8011::1" };
	struct desk *desk = *state;
	uint32_t taken = 0;

	split_into_tenants(desk);
	for (size_t i = 0; i < LR_COUNT(reds); i++)
		assert_status(desk, OUTSIDER, member(desk, SET, reds[i], OUTSIDER, JOIN_FULL),
			      REQUEST_INVALID);
	while (!desk_ask(desk, OUTSIDER, member(desk, SET, "::", OUTSIDER, JOIN_FULL)).status)
		taken++;
	assert_int_equal(taken, DESK_MLIDS * 3 / 4 - 3);
	for (size_t i = 0; i < LR_COUNT(reds); i++)
		assert_status(desk, SERVER, member(desk, SET, reds[i], SERVER, JOIN_FULL), 0);
}

static void forwarding_tables_show_only_what_the_requester_may_see(void **state)
{
	struct desk *desk = *state;

	partition_by(desk, "Default=0x7fff : ALL=limited, ALL_SWITCHES=full;"
			   "a=0x11, ipoib : @1=full, @3=full; b=0x22, ipoib : @5=full, @6=full;");

	/* One branch on every switch, for each of the two broadcast groups. */
	struct lr_branch branches[2 * 6];
	uint32_t first_branch[6 + 1];
	struct lr_multicast trees = { .topology = desk->snapshot->topology,
				      .first_branch = first_branch,
				      .branches = branches };

	for (uint32_t i = 0; i < LR_COUNT(branches); i++)
		branches[i] = (struct lr_branch){ .mlid = 0xc001 + i % 2, .ports = { 6 } };
	for (uint32_t sw = 0; sw < LR_COUNT(first_branch); sw++)
		first_branch[sw] = 2 * sw;
	desk->snapshot->multicast = &trees;

	union sa_request request =
		request_by_lid(GET, UMAD_SA_ATTR_MCAST_FT_REC, leaf_lid(desk, 5));
	uint32_t masks = number_at(desk_ask(desk, 1, request).data, 10, 4);

	desk->snapshot->multicast = NULL;
	assert_int_equal(masks, 0x60000);
	request.packet.mad_hdr.attr_id = htobe16(UMAD_SA_ATTR_LINEAR_FT_REC);
	for (uint32_t host = 0; host < 8; host++)
		assert_int_equal(desk_ask(desk, 1, request).data[8 + lid_of(desk, host)] != 0xff,
				 host <= 1 || host == 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(a_port_ends_only_the_memberships_that_it_has_or_made),
		DESK_TEST(a_port_changes_only_the_services_that_it_has_or_made),
		DESK_TEST(aliases_and_subscriptions_are_their_ports_alone),
		DESK_TEST(a_proxy_cannot_use_up_the_caps_of_a_port),
		DESK_TEST(the_well_known_key_adds_nothing_to_any_table),
		DESK_TEST(only_this_managers_port_or_a_private_key_is_trusted),
		DESK_TEST(any_two_hosts_apart_close_the_fabric),
		DESK_TEST(a_subscription_is_trusted_only_while_its_key_would_be),
		DESK_TEST(a_table_that_waits_through_a_reload_loses_its_trust),
		DESK_TEST(a_refusal_tells_an_outsider_nothing_of_a_group),
		DESK_TEST(a_tenant_takes_neither_the_mgids_nor_the_last_mlids_of_another),
		DESK_TEST(forwarding_tables_show_only_what_the_requester_may_see),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
