/* MultiPathRecord. */
#include "tests/unit/sa_check.h"

enum { NUMBER = 1 << 6, SOURCE_COUNT = 1 << 19, DESTINATION_COUNT = 1 << 20 };
enum { COUNTS = SOURCE_COUNT | DESTINATION_COUNT, DATA_AT = 56, GIDS_AT = DATA_AT + 24 };

struct multipath {
	uint8_t mad[GIDS_AT + 2 * UINT8_MAX * GID_SIZE];
	size_t length;
};

/* The hosts are digits. */
static struct multipath multipath(const struct desk *desk, uint64_t mask, const char *sources,
				  const char *destinations)
{
	union sa_request head =
		request_new(UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC, mask);
	struct multipath request = { .length = GIDS_AT };
	const char *sides[] = { sources, destinations };

	memcpy(request.mad, head.mad, MAD_SIZE);
	for (size_t side = 0; side < 2; side++) {
		request.mad[DATA_AT + 15 + side] = strlen(sides[side]);
		for (const char *host = sides[side]; *host; host++, request.length += GID_SIZE)
			gid_put(request.mad + request.length, guid_of(desk, *host - '0'));
	}
	return request;
}

static struct sa_answer ask(struct desk *desk, uint32_t host, struct multipath request)
{
	return desk_ask_long(desk, host, request.mad, LR_MAX(request.length, MAD_SIZE));
}

static void every_component_means_what_it_does_in_a_path_query(void **state)
{
	struct desk *desk = *state;
	struct multipath request = multipath(desk, 0x39fffd, "1", "6");
	union sa_request single = request_path(0x3fff4f, guid_of(desk, 1), guid_of(desk, 6));
	/* FlowLabel and HopLimit, up to the lifetime. */
	static const uint8_t fields[] = { 0x01, 0x23, 0x45, 9,	  7,	0x81, 0xff,
					  0xff, 0x12, 0x32, 0x83, 0x83, 0x85 };

	memcpy(request.mad + DATA_AT, fields, sizeof(fields));
	request.mad[DATA_AT + 13] = 0x11;
	number_put(request.mad, DATA_AT + 17, 7, 0x22334455667788);
	memcpy(single.data + 44, fields, sizeof(fields));
	single.path.service_id = htobe64(0x1122334455667788);
	assert_status(desk, 1, single, 0);

	struct ibv_path_record expected = *desk_ask(desk, 1, single).path;
	struct sa_answer answer = ask(desk, 1, request);

	assert_int_equal(answer.count, 1);
	assert_memory_equal(answer.path, &expected, sizeof(expected));
	assert_int_equal(answer.mad[3], UMAD_SA_METHOD_GET_MULTI_RESP);
	assert_int_equal(number_at(answer.mad, 16, 2), UMAD_SA_ATTR_PATH_REC);
	assert_true(answer.mad[26] & UMAD_RMPP_FLAG_ACTIVE);
	answer = desk_ask(desk, 1, request_new(GET, UMAD_ATTR_CLASS_PORT_INFO, 0));
	assert_true(number_at(answer.data, 2, 2) & UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP);
}

static void few_paths_share_as_few_ports_as_they_can(void **state)
{
	struct desk *desk = *state;

	desk_publish(desk, desk_fabric("fat-tree radix=4", 1));

	struct multipath request = multipath(desk, COUNTS | NUMBER, "12", "56");

	request.mad[DATA_AT + 5] = 2;

	struct sa_answer answer = ask(desk, 1, request);

	assert_int_equal(answer.count, 2);
	for (uint32_t i = 0; i < 2; i++) {
		assert_int_equal(be16toh(answer.path[i].slid), lid_of(desk, 1 + i));
		assert_int_equal(be16toh(answer.path[i].dlid), lid_of(desk, 5 + i));
	}
	request.mad[DATA_AT + 5] = 7;
	assert_int_equal(ask(desk, 1, request).count, 7);
	assert_int_equal(ask(desk, 1, multipath(desk, COUNTS, "12", "567")).count, 2 * 3 * 4);
}

static void a_request_may_span_many_segments(void **state)
{
	struct desk *desk = *state;
	char many[UINT8_MAX + 1] = { 0 };

	memset(many, '2', 99);
	many[99] = '7';

	struct multipath request = multipath(desk, COUNTS, "1", many);
	struct sa_answer answer = ask(desk, 1, request);

	assert_int_equal(answer.count, 100);
	assert_int_equal(be16toh(answer.path[99].dlid), lid_of(desk, 7));
	request.length--;
	assert_int_equal(ask(desk, 1, request).status, REQUEST_INVALID);
	memset(many, '2', UINT8_MAX);
	assert_int_equal(ask(desk, 1, multipath(desk, COUNTS, many, many)).count, 127);
}

static void bad_requests_are_refused(void **state)
{
	struct desk *desk = *state;

	assert_int_equal(ask(desk, 1, multipath(desk, SOURCE_COUNT, "1", "2")).status,
			 INSUFFICIENT_COMPONENTS);
	assert_int_equal(ask(desk, 1, multipath(desk, COUNTS | 1 << 16, "1", "2")).status,
			 INSUFFICIENT_COMPONENTS);
	assert_int_equal(ask(desk, 1, multipath(desk, COUNTS, "1", "")).status, REQUEST_INVALID);
	for (size_t side = 0; side < 2; side++) {
		struct multipath request = multipath(desk, COUNTS, "1", "2");

		mgid_put(request.mad + GIDS_AT + side * GID_SIZE, BROADCAST_MGID);
		assert_int_equal(ask(desk, 1, request).status, INVALID_GID);
		gid_put(request.mad + GIDS_AT + side * GID_SIZE, 0x99);
		assert_int_equal(ask(desk, 1, request).status, INVALID_GID);
	}
	assert_status(desk, 1, request_new(GET_TABLE, UMAD_SA_ATTR_MULTI_PATH_REC, COUNTS),
		      UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

static void a_tenant_gets_no_path_of_another(void **state)
{
	struct desk *desk = *state;

	split_into_tenants(desk);

	struct multipath request = multipath(desk, COUNTS, "15", "26");

	number_put(request.mad, offsetof(struct umad_sa_packet, sm_key), 8, 1);
	assert_int_equal(ask(desk, 0, request).count, 2);

	struct sa_answer answer = ask(desk, 5, request);

	assert_int_equal(answer.count, 1);
	assert_int_equal(be16toh(answer.path->pkey), 0x8022);
	answer = ask(desk, 7, request);
	assert_int_equal(answer.status, 0);
	assert_int_equal(answer.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(every_component_means_what_it_does_in_a_path_query),
		DESK_TEST(few_paths_share_as_few_ports_as_they_can),
		DESK_TEST(a_request_may_span_many_segments),
		DESK_TEST(bad_requests_are_refused),
		DESK_TEST(a_tenant_gets_no_path_of_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
