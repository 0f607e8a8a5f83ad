/* The tables that describe the fabric, who sees them, and what the SA does with too much or bad
 * input. */
#include "tests/unit/sa_check.h"

#include <infiniband/mad.h>

enum { HOSTS = 8, SWITCHES = 6, CABLES = 16 };

static union sa_request table(uint16_t attribute, uint16_t lid)
{
	return request_by_lid(GET_TABLE, attribute, lid);
}

static void whole_tables_have_a_record_for_everything(void **state)
{
	static const struct {
		uint16_t attribute, stride;
		uint32_t count;
	} tables[] = {
		{ UMAD_SA_ATTR_NODE_REC, 112, HOSTS + SWITCHES },
		{ UMAD_SA_ATTR_PORT_INFO_REC, 72, HOSTS + SWITCHES * 5 },
		{ UMAD_SA_ATTR_LINK_REC, 8, 2 * CABLES },
		{ UMAD_SA_ATTR_SWITCH_INFO_REC, 24, SWITCHES },
		{ UMAD_SA_ATTR_LINEAR_FT_REC, 72, SWITCHES },
		{ UMAD_SA_ATTR_RANDOM_FT_REC, 72, 0 },
		{ UMAD_SA_ATTR_GUID_INFO_REC, 72, 2 * (HOSTS + SWITCHES) },
		{ UMAD_SA_ATTR_PKEY_TABLE_REC, 72, 2 * (HOSTS + SWITCHES) },
		{ UMAD_SA_ATTR_SLVL_REC, 16, HOSTS + SWITCHES * 5 * 5 },
		{ UMAD_SA_ATTR_VL_ARB_REC, 72, 2 * (2 * CABLES + SWITCHES) },
		{ UMAD_SA_ATTR_PATH_REC, 64, (HOSTS + SWITCHES) * (HOSTS + SWITCHES) },
	};
	struct desk *desk = *state;

	assert_int_equal(count_records(desk, 1, table(UMAD_SA_ATTR_SLVL_REC, 0)), 0);
	desk_configure(desk, PAIRS("qos", "TRUE"), NULL, NULL);
	for (size_t i = 0; i < LR_COUNT(tables); i++) {
		struct sa_answer answer =
			desk_ask(desk, 1, request_trusted(table(tables[i].attribute, 0)));

		assert_int_equal(answer.status, 0);
		assert_int_equal(answer.stride, tables[i].stride);
		assert_int_equal(answer.count, tables[i].count);
		assert_int_equal(answer.mad[26] & UMAD_RMPP_FLAG_ACTIVE, 1);
		assert_int_equal(number_at(answer.mad, offsetof(struct umad_sa_packet, sm_key), 8),
				 0);
	}
}

static void components_select_records(void **state)
{
	struct desk *desk = *state;
	union sa_request nodes = request_new(GET_TABLE, UMAD_SA_ATTR_NODE_REC, 1 << 4);
	union sa_request named = request_new(GET, UMAD_SA_ATTR_NODE_REC, 1 << 14);
	union sa_request links = request_new(GET, UMAD_SA_ATTR_LINK_REC, 1 << 3);

	mad_set_field(nodes.data, 0, IB_SA_NR_TYPE_F, LR_NODE_SWITCH);
	assert_int_equal(count_records(desk, 1, nodes), SWITCHES);
	nodes.packet.mad_hdr.method = GET;
	assert_status(desk, 1, nodes, TOO_MANY_RECORDS);
	memcpy(named.data + 44, "node00005 mlx5_0", sizeof("node00005 mlx5_0"));
	assert_int_equal(number_at(desk_ask(desk, 1, named).data, 0, 2), lid_of(desk, 5));
	number_put(links.data, 4, 2, lid_of(desk, 5));
	assert_int_equal(number_at(desk_ask(desk, 1, links).data, 0, 4),
			 leaf_lid(desk, 5) << 16 | desk_host(desk, 5)->switch_port << 8 | 1);
	assert_status(desk, 1, request_by_lid(GET, UMAD_SA_ATTR_NODE_REC, 999), NO_RECORDS);
	assert_int_equal(count_records(desk, 1, table(UMAD_SA_ATTR_NODE_REC, 0xffff)), 0);
}

/* libibmad knows where each field lies, and so checks the SA's list of widths. */
static void port_info_components_are_where_the_fields_are(void **state)
{
	static const struct {
		enum MAD_FIELDS field;
		unsigned component;
	} fields[] = {
		{ IB_PORT_CAPMASK_F, 7 },
		{ IB_PORT_STATE_F, 15 },
		{ IB_PORT_LMC_F, 20 },
		{ IB_PORT_MTU_CAP_F, 31 },
		{ IB_PORT_OPER_VLS_F, 34 },
		{ IB_PORT_QKEY_VIOL_F, 41 },
		{ IB_PORT_SUBN_TIMEOUT_F, 45 },
		{ IB_PORT_CAPMASK2_F, 53 },
		{ IB_PORT_LINK_SPEED_EXT_ENABLED_F, 57 },
	};
	struct desk *desk = *state;
	uint8_t *info = desk->snapshot->details->ports[desk_host(desk, 5)->port].port_info;

	for (size_t i = 0; i < LR_COUNT(fields); i++) {
		union sa_request request = request_new(GET, UMAD_SA_ATTR_PORT_INFO_REC,
						       UINT64_C(1) << fields[i].component);

		memset(request.data, 0xa5, sizeof(request.data));
		mad_set_field(request.data + 4, 0, fields[i].field, 3);
		mad_set_field(info, 0, fields[i].field, 3);
		assert_int_equal(number_at(desk_ask(desk, 1, request).data, 0, 2), lid_of(desk, 5));
	}

	union sa_request subset = request_new(GET, UMAD_SA_ATTR_PORT_INFO_REC, UINT64_C(1) << 53);

	mad_set_field(subset.data + 4, 0, IB_PORT_CAPMASK2_F, 2);
	assert_status(desk, 1, subset, NO_RECORDS);
	subset.packet.mad_hdr.attr_mod = htobe32(1 << 30);
	assert_status(desk, 1, subset, 0);
}

static void tenants_see_only_each_other(void **state)
{
	struct desk *desk = *state;
	struct manager_record managers[] = {
		{ .guid = guid_of(desk, 0), .priority = 2, .state = SM_MASTER, .answers = true },
		{ .guid = guid_of(desk, 5), .state = SM_STANDBY, .answers = true }
	};

	sa_set_managers(desk->sa, managers, LR_COUNT(managers));
	split_into_tenants(desk);
	assert_int_equal(count_records(desk, 1, table(UMAD_SA_ATTR_NODE_REC, 0)), 5);
	assert_int_equal(count_records(desk, 3, table(UMAD_SA_ATTR_NODE_REC, 0)), 4);
	assert_int_equal(count_records(desk, 7, table(UMAD_SA_ATTR_PORT_INFO_REC, 0)), 2);
	assert_int_equal(count_records(desk, 7, table(UMAD_SA_ATTR_GUID_INFO_REC, lid_of(desk, 1))),
			 0);
	assert_int_equal(count_records(desk, 7, table(UMAD_SA_ATTR_LINK_REC, 0)), 0);
	assert_int_equal(count_records(desk, 7, table(UMAD_SA_ATTR_LINEAR_FT_REC, 0)), 0);
	assert_int_equal(count_records(desk, 6, table(UMAD_SA_ATTR_SM_INFO_REC, 0)), 2);
	assert_int_equal(
		desk_ask(desk, 7, request_by_lid(GET, UMAD_SA_ATTR_SM_INFO_REC, 0)).data[24], 0x23);
	assert_status(desk, 1, table(UMAD_SA_ATTR_PKEY_TABLE_REC, lid_of(desk, 1)),
		      REQUEST_INVALID);
	assert_int_equal(count_records(desk, 0, request_trusted(table(UMAD_SA_ATTR_NODE_REC, 0))),
			 HOSTS + SWITCHES);
}

static void malformed_requests_get_their_status_or_nothing(void **state)
{
	/* One byte of a good join, changed. */
	static const struct {
		uint8_t at, value;
		int status;
	} faults[] = {
		{ 0, 2, UMAD_STATUS_BAD_VERSION },
		{ 2, 1, UMAD_STATUS_BAD_VERSION },
		{ 3, UMAD_SA_METHOD_GET_TRACE_TABLE, UMAD_STATUS_METHOD_NOT_SUPPORTED },
		{ 3, UMAD_SA_METHOD_GET_MULTI, UMAD_STATUS_ATTR_NOT_SUPPORTED },
		{ 3, UMAD_METHOD_GET_RESP, NO_ANSWER },
		{ 3, UMAD_METHOD_TRAP, NO_ANSWER },
		{ 17, 0x77, UMAD_STATUS_ATTR_NOT_SUPPORTED },
		{ 17, UMAD_SA_ATTR_NODE_REC, UMAD_STATUS_ATTR_NOT_SUPPORTED },
		{ 43, 2, NO_ANSWER },
		{ 53, 0, INSUFFICIENT_COMPONENTS },
	};
	struct desk *desk = *state;
	union sa_request good = request_member(SET, MASK_JOIN, BROADCAST_MGID, guid_of(desk, 1), 1);

	desk->registry_changes = 0;
	for (size_t i = 0; i < LR_COUNT(faults); i++) {
		union sa_request request = good;

		request.mad[faults[i].at] = faults[i].value;
		assert_status(desk, 1, request, faults[i].status);
	}
	desk->answer_count = 0;
	desk_send(desk, 999, good.mad);
	desk_send(desk, 0xffff, good.mad);
	assert_int_equal(desk->answer_count, 0);
	assert_int_equal(desk->registry_changes, 0);
	assert_status(desk, 1, good, 0);
}

static void a_flood_gets_silence_and_spares_others(void **state)
{
	struct desk *desk = *state;
	union sa_request request =
		request_path(MASK_IPOIB_PATH, guid_of(desk, 1), guid_of(desk, 2));

	desk_configure(desk, PAIRS("sa_rate_limit", "100"), NULL, NULL);
	for (int i = 0; i < 1000; i++)
		desk_send(desk, lid_of(desk, 1), request.mad);
	assert_int_equal(desk->answer_count, 100);
	assert_int_equal(sa_counters(desk->sa).errors, 0);
	assert_int_equal(sa_counters(desk->sa).throttled, 900);
	assert_int_equal(desk->warning_count, 1);
	assert_status(desk, 2, request, 0);
	fake_clock_run(desk->clock, 10 * US_PER_MS);
	assert_status(desk, 1, request, 0);
}

static void all_paths_of_a_large_fabric_are_refused_at_once(void **state)
{
	struct desk *desk = *state;

	desk_publish(desk, desk_fabric("fat-tree radix=36", 0));
	desk_send(desk, lid_of(desk, 1), table(UMAD_SA_ATTR_PATH_REC, 0).mad);
	assert_int_equal(answer_read(desk->answer, desk->answer_length).status, NO_RESOURCES);
}

static bool has_answered(void *context)
{
	return ((const struct desk *)context)->answer_count;
}

static void long_tables_take_turns(void **state)
{
	struct desk *desk = *state;
	union sa_request request = table(UMAD_SA_ATTR_PATH_REC, 0);

	desk_publish(desk, desk_fabric("fat-tree radix=16", 0));
	for (uint64_t i = 0; i < 200; i++) {
		request.packet.mad_hdr.tid = i / 2; /* each is sent twice, as on a retry */
		desk_send(desk, lid_of(desk, 1), request.mad);
	}
	assert_int_equal(desk->answer_count, 0);
	assert_int_equal(sa_counters(desk->sa).throttled, 200 - 2 * 64);
	assert_int_equal(count_records(desk, 2, table(UMAD_SA_ATTR_NODE_REC, 0)), 128 + 24);

	/* The fabric changes under the first of them. */
	desk_publish(desk, desk_without(desk->snapshot->topology, 9));
	desk->answer_count = 0;
	assert_true(fake_clock_run_until(desk->clock, has_answered, desk, US_PER_S));
	assert_int_equal(answer_read(desk->answer, desk->answer_length).count, 151 * 151);
}

static void any_lid_of_a_port_names_it_in_every_table(void **state)
{
	static const uint16_t attributes[] = {
		UMAD_SA_ATTR_NODE_REC,	     UMAD_SA_ATTR_PORT_INFO_REC, UMAD_SA_ATTR_LINK_REC,
		UMAD_SA_ATTR_GUID_INFO_REC,  UMAD_SA_ATTR_SLVL_REC,	 UMAD_SA_ATTR_VL_ARB_REC,
		UMAD_SA_ATTR_PKEY_TABLE_REC, UMAD_SA_ATTR_SM_INFO_REC,
	};
	struct desk *desk = *state;

	desk_configure(desk, PAIRS("qos", "TRUE"), NULL, NULL);
	desk_publish(desk, desk_fabric("fat-tree radix=4", 2));

	struct manager_record managers[] = { { .guid = guid_of(desk, 3), .answers = true },
					     { .guid = guid_of(desk, 0), .answers = true } };

	sa_set_managers(desk->sa, managers, LR_COUNT(managers));
	for (size_t i = 0; i < LR_COUNT(attributes); i++) {
		struct sa_answer answer = desk_ask(
			desk, 1, request_trusted(table(attributes[i], lid_of(desk, 0) + 3)));

		assert_true(answer.count > 0);
		for (uint32_t n = 0; n < answer.count; n++)
			assert_int_equal(number_at(answer.data, n * answer.stride, 2),
					 lid_of(desk, 0));
	}
	assert_int_equal(count_records(desk, 1, table(UMAD_SA_ATTR_SM_INFO_REC, 999)), 0);
}

static void a_manager_that_has_gone_is_not_listed(void **state)
{
	struct desk *desk = *state;
	struct manager_record managers[] = {
		{ .guid = guid_of(desk, 0), .state = SM_MASTER, .answers = true },
		{ .guid = guid_of(desk, 5), .state = SM_MASTER },
		{ .guid = guid_of(desk, 7), .state = SM_STANDBY, .answers = true },
	};

	sa_set_managers(desk->sa, managers, LR_COUNT(managers));
	assert_int_equal(count_records(desk, 1, table(UMAD_SA_ATTR_SM_INFO_REC, 0)), 2);
	desk_publish(desk, desk_without(desk->snapshot->topology, 7));
	assert_int_equal(count_records(desk, 1, table(UMAD_SA_ATTR_SM_INFO_REC, 0)), 1);
}

/* An SL-to-VL record by its ports in and out, or an arbitration record by its port and block. */
static union sa_request lane_record(uint16_t attribute, uint16_t lid, uint8_t first, uint8_t second)
{
	union sa_request request = request_new(GET, attribute, 7);

	number_put(request.data, 0, 4, (uint32_t)lid << 16 | first << 8 | second);
	return request;
}

static void a_lane_table_that_is_not_programmed_is_read_from_its_port(void **state)
{
	struct desk *desk = *state;
	uint16_t host = lid_of(desk, 5), leaf = leaf_lid(desk, 5);
	const struct {
		union sa_request request;
		uint16_t attribute;
		uint32_t modifier;
	} reads[] = {
		{ lane_record(UMAD_SA_ATTR_VL_ARB_REC, leaf, 4, 3), 0x18, 0x30004 },
		{ lane_record(UMAD_SA_ATTR_VL_ARB_REC, host, 0, 1), 0x18, 0x10001 },
		{ lane_record(UMAD_SA_ATTR_SLVL_REC, leaf, 2, 3), 0x17, 0x203 },
		{ lane_record(UMAD_SA_ATTR_SLVL_REC, host, 0, 1), 0x17, 0 },
	};

	desk->smp_fill = 0x21;
	for (size_t i = 0; i < LR_COUNT(reads); i++) {
		struct sa_answer answer = desk_ask(desk, 1, reads[i].request);

		assert_int_equal(answer.status, 0);
		assert_int_equal(answer.data[answer.stride - 1], 0x21);
		assert_int_equal(desk->sent_count, i + 1);
		assert_int_equal(number_at(desk->sent[i].mad, 16, 2), reads[i].attribute);
		assert_int_equal(number_at(desk->sent[i].mad, 20, 4), reads[i].modifier);
	}
	assert_status(desk, 1, lane_record(UMAD_SA_ATTR_VL_ARB_REC, leaf, 5, 1), NO_RECORDS);
	assert_status(desk, 1, lane_record(UMAD_SA_ATTR_VL_ARB_REC, leaf, 1, 5), NO_RECORDS);
	assert_status(desk, 1, lane_record(UMAD_SA_ATTR_SLVL_REC, leaf, 5, 1), NO_RECORDS);
	split_into_tenants(desk);
	assert_status(desk, 1, reads[1].request, NO_RECORDS);
	assert_int_equal(desk->sent_count, LR_COUNT(reads));
}

static void a_lane_table_that_a_port_lacks_is_empty(void **state)
{
	static const uint8_t empty[SMP_DATA_SIZE];
	struct desk *desk = *state;

	desk->smp_fill = 0x21;
	desk->smp_status = UMAD_STATUS_INVALID_ATTR_VALUE;
	for (uint8_t block = 1; block <= 2; block++) {
		struct sa_answer answer = desk_ask(
			desk, 1, lane_record(UMAD_SA_ATTR_VL_ARB_REC, lid_of(desk, 5), 1, block));

		assert_int_equal(answer.status, 0);
		assert_memory_equal(answer.data + 8, empty, sizeof(empty));
		desk_configure(desk, PAIRS("qos", "TRUE"), NULL, NULL);
	}
	assert_int_equal(desk->sent_count, 1);
}

static void reads_for_requesters_are_few_at_a_time(void **state)
{
	struct desk *desk = *state;
	union sa_request request = lane_record(UMAD_SA_ATTR_SLVL_REC, lid_of(desk, 5), 0, 0);

	desk->mute = true;
	for (int i = 0; i < 100; i++)
		desk_send(desk, lid_of(desk, 1), request.mad);
	assert_int_equal(desk->sent_count, 1);
	for (uint32_t host = 0; host < 8; host++) {
		number_put(request.data, 0, 2, lid_of(desk, host));
		desk_send(desk, lid_of(desk, host), request.mad);
	}
	assert_int_equal(desk->sent_count, 4);
	fake_clock_run(desk->clock, 60 * US_PER_S);
	assert_int_equal(desk->answer_count, 0);
	desk->mute = false;
	assert_status(desk, 1, request, 0);
	desk_send(desk, lid_of(desk, 1), request.mad);
	sa_publish(desk->sa, NULL);
	settle(desk);
	assert_int_equal(desk->answer_count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(whole_tables_have_a_record_for_everything),
		DESK_TEST(components_select_records),
		DESK_TEST(port_info_components_are_where_the_fields_are),
		DESK_TEST(tenants_see_only_each_other),
		DESK_TEST(malformed_requests_get_their_status_or_nothing),
		DESK_TEST(a_flood_gets_silence_and_spares_others),
		DESK_TEST(all_paths_of_a_large_fabric_are_refused_at_once),
		DESK_TEST(long_tables_take_turns),
		DESK_TEST(any_lid_of_a_port_names_it_in_every_table),
		DESK_TEST(a_manager_that_has_gone_is_not_listed),
		DESK_TEST(a_lane_table_that_is_not_programmed_is_read_from_its_port),
		DESK_TEST(a_lane_table_that_a_port_lacks_is_empty),
		DESK_TEST(reads_for_requesters_are_few_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
