/* PathRecord: what the route, the partitions, QoS and the selectors make of a request. */
#include "tests/unit/routed.h"
#include "tests/unit/sa_check.h"

enum {
	BY_GIDS = 0xc,
	BY_LIDS = 0x30,
	REVERSIBLE = 1 << 11,
	NUMBER = 1 << 12,
	PKEY = 1 << 13,
	SL = 1 << 15,
	MTU = 3 << 16,
	RATE = 3 << 18,
	LIFETIME = 3 << 20,
};

static union sa_request path(const struct desk *desk, uint64_t mask, uint32_t from, uint32_t to)
{
	return request_path(mask, guid_of(desk, from), guid_of(desk, to));
}

static struct ibv_path_record one_path(struct desk *desk, uint32_t host, union sa_request request)
{
	struct sa_answer answer = desk_ask(desk, host, request);

	assert_int_equal(answer.status, 0);
	assert_int_equal(answer.count, 1);
	return *answer.path;
}

/* Makes the SA read the snapshot again, after the test has changed it in place. */
static void republish(struct desk *desk)
{
	sa_publish(desk->sa, NULL);
	sa_publish(desk->sa, desk->snapshot);
}

/* The port by which the route from one host to another leaves the first one's leaf. */
static struct lr_port *uplink(const struct desk *desk, uint32_t from, uint32_t to)
{
	const struct lr_topology *topology = desk->snapshot->topology;
	uint32_t sw = desk_host(desk, from)->sw;

	return &topology->ports[topology->nodes[sw].first_port +
				lr_lft(desk->snapshot->routes, sw)[lid_of(desk, to)]];
}

static void mtu_and_rate_are_the_least_of_both_directions(void **state)
{
	struct desk *desk = *state;
	struct ibv_path_record record = one_path(desk, 1, path(desk, BY_GIDS, 1, 6));

	assert_int_equal(record.mtu, 0x85);
	assert_int_equal(record.rate, 0x80 | IBV_RATE_100_GBPS);
	uplink(desk, 1, 6)->mtu = 1024;
	uplink(desk, 6, 1)->speed = LR_FDR;
	republish(desk);
	record = one_path(desk, 1, path(desk, BY_GIDS, 1, 6));
	assert_int_equal(record.mtu, 0x83);
	assert_int_equal(record.rate, 0x80 | IBV_RATE_56_GBPS);
	record = one_path(desk, 1, path(desk, BY_GIDS, 1, 0));
	assert_int_equal(record.mtu, 0x85);
	assert_int_equal(record.rate, 0x80 | IBV_RATE_100_GBPS);
}

static void every_width_and_speed_has_its_rate(void **state)
{
	static const struct {
		uint8_t lanes, speed, code;
	} links[] = {
		{ 1, LR_SDR, 2 },   { 4, LR_SDR, 3 },	{ 12, LR_SDR, 4 },  { 1, LR_DDR, 5 },
		{ 4, LR_DDR, 6 },   { 4, LR_QDR, 7 },	{ 4, LR_FDR10, 7 }, { 8, LR_QDR, 9 },
		{ 12, LR_QDR, 10 }, { 1, LR_FDR, 11 },	{ 2, LR_FDR, 19 },  { 8, LR_FDR, 13 },
		{ 1, LR_EDR, 15 },  { 12, LR_EDR, 18 }, { 1, LR_HDR, 20 },  { 2, LR_HDR, 16 },
		{ 4, LR_HDR, 17 },  { 4, LR_NDR, 21 },	{ 4, LR_XDR, 23 },  { 12, LR_XDR, 24 },
	};
	struct desk *desk = *state;
	struct lr_port *port = &desk->snapshot->topology->ports[desk_host(desk, 1)->port];

	for (size_t i = 0; i < LR_COUNT(links); i++) {
		port->lanes = links[i].lanes;
		port->speed = links[i].speed;
		republish(desk);
		assert_int_equal(one_path(desk, 1, path(desk, BY_GIDS, 1, 1)).rate,
				 0x80 | links[i].code);
	}
	assert_int_equal(rate_code_capped(20, 18), 7);
	assert_int_equal(rate_code_capped(19, 18), 15);
	desk_configure(desk, PAIRS("use_original_extended_sa_rates_only", "TRUE"), NULL, NULL);
	assert_int_equal(one_path(desk, 1, path(desk, BY_GIDS, 1, 1)).rate, 0x80 | 18);
	desk_configure(desk, PAIRS("max_rate_enum", "22"), NULL, NULL);
	assert_int_equal(one_path(desk, 1, path(desk, BY_GIDS, 1, 1)).rate, 0x80 | 22);
}

static void selectors_lower_or_refuse(void **state)
{
	/* The path has 4096 bytes (5), 100 Gb/s (16) and lifetime 18. An answer of 0 is none. */
	static const struct {
		uint32_t mask;
		uint8_t asked, answer;
	} cases[] = {
		{ MTU, 0x04, 0x85 },	   { MTU, 0x05, 0 },	      { MTU, 0x45, 0x84 },
		{ MTU, 0x41, 0 },	   { MTU, 0x83, 0x83 },	      { MTU, 0x86, 0 },
		{ MTU, 0xc0, 0x85 },	   { RATE, 20, 0x80 | 16 },   { RATE, 10, 0 },
		{ RATE, 0x40 | 16, 0x89 }, { RATE, 0x40 | 10, 0x90 }, { RATE, 0x42, 0 },
		{ RATE, 0x80 | 19, 0x93 }, { RATE, 0x80 | 13, 0 },    { RATE, 0xbf, 0 },
		{ LIFETIME, 17, 0x92 },	   { LIFETIME, 18, 0 },	      { LIFETIME, 0x40 | 10, 0x89 },
		{ LIFETIME, 0x40, 0 },	   { LIFETIME, 0x85, 0x85 },  { LIFETIME, 0xc0, 0x92 },
	};
	struct desk *desk = *state;

	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		union sa_request request = path(desk, BY_GIDS | cases[i].mask, 1, 6);
		size_t at = offsetof(struct ibv_path_record, mtu) + (cases[i].mask >= RATE) +
			    (cases[i].mask == LIFETIME);

		request.data[at] = cases[i].asked;

		struct sa_answer answer = desk_ask(desk, 1, request);

		assert_int_equal(answer.status, cases[i].answer ? 0 : NO_RECORDS);
		assert_int_equal(answer.data[at], cases[i].answer);
	}
}

static void a_broken_route_is_no_path(void **state)
{
	struct desk *desk = *state;

	lr_lft(desk->snapshot->routes, desk_host(desk, 6)->sw)[lid_of(desk, 1)] = LR_NO_ROUTE;
	assert_status(desk, 6, path(desk, BY_GIDS, 6, 1), NO_RECORDS);
	assert_status(desk, 1, path(desk, BY_GIDS | REVERSIBLE, 1, 6), NO_RECORDS);
	assert_int_equal(one_path(desk, 1, path(desk, BY_GIDS, 1, 6)).reversible_numpath, 0);
}

static void assert_walks_agree(struct desk *desk, uint32_t from, uint32_t to)
{
	const struct lr_routes *routes = desk->snapshot->routes;
	const struct lr_end *ends = routes->topology->ends;
	uint32_t exits[LR_MAX_HOPS];
	uint32_t count;
	bool there = routed_walk(routes, from, to, ends[to].lid, exits, &count);
	bool back = routed_walk(routes, to, from, ends[from].lid, exits, &count);
	struct sa_answer answer =
		desk_ask(desk, 1, request_path(BY_GIDS, ends[from].guid, ends[to].guid));

	assert_int_equal(answer.status, there ? 0 : NO_RECORDS);
	assert_int_equal(answer.path->reversible_numpath >> 7, there && back);
}

static void paths_agree_with_the_library_on_damaged_tables(void **state)
{
	struct desk *desk = *state;
	const struct lr_routes *routes = desk->snapshot->routes;
	uint32_t ends = routes->topology->end_count;
	unsigned short seed[3] = { 1 };

	for (int damage = 0; damage < 40; damage++) {
		uint8_t *lft = lr_lft(routes, nrand48(seed) % routes->topology->switch_count);
		long lid = 1 + nrand48(seed) % ends;

		lft[lid] = nrand48(seed) % 6;
		for (uint32_t pair = 0; pair < ends * ends; pair++)
			assert_walks_agree(desk, pair / ends, pair % ends);
	}
}

static void unknown_ports_get_their_status(void **state)
{
	struct desk *desk = *state;
	union sa_request request = path(desk, BY_GIDS | BY_LIDS, 1, 6);

	assert_status(desk, 1, request_path(BY_GIDS, guid_of(desk, 1), 0xbad), INVALID_GID);
	assert_status(desk, 1, request_path(BY_GIDS, 0xbad, guid_of(desk, 1)), INVALID_GID);
	request.path.slid = htobe16(lid_of(desk, 1));
	request.path.dlid = htobe16(lid_of(desk, 5));
	assert_status(desk, 1, request, NO_RECORDS);
	assert_status(desk, 1, path(desk, 0x8, 1, 6), TOO_MANY_RECORDS);
	assert_status(desk, 1, path(desk, BY_GIDS | 1, 1, 6), INSUFFICIENT_COMPONENTS);
}

static void a_port_without_its_lid_is_in_no_answer(void **state)
{
	struct desk *desk = *state;
	struct lr_topology *topology = lr_topology_copy(desk->snapshot->topology);

	topology->ends[lr_find_end(topology, guid_of(desk, 6))].lid = 0;
	desk_publish(desk, topology);
	assert_status(desk, 1, path(desk, BY_GIDS, 1, 6), INVALID_GID);
	assert_int_equal(count_records(desk, 1, request_new(GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0)),
			 topology->end_count - 1);
}

static void another_subnet_is_reached_through_a_router(void **state)
{
	struct desk *desk = *state;
	struct lr_topology *topology = desk->snapshot->topology;
	union sa_request request = path(desk, BY_GIDS, 1, 6);

	request.path.dgid.raw[7] = 1;
	assert_status(desk, 1, request, INVALID_GID);
	topology->nodes[topology->ports[desk_host(desk, 4)->port].node].type = LR_NODE_ROUTER;

	struct ibv_path_record record = one_path(desk, 1, request);

	assert_int_equal(be16toh(record.dlid), lid_of(desk, 4));
	assert_memory_equal(record.dgid.raw, request.path.dgid.raw, GID_SIZE);
	assert_int_equal(be32toh(record.flowlabel_hoplimit), 255);
}

static void a_group_has_a_path(void **state)
{
	struct desk *desk = *state;
	union sa_request request = path(desk, BY_GIDS, 1, 1);

	mgid_put(request.path.dgid.raw, BROADCAST_MGID);

	struct ibv_path_record record = one_path(desk, 1, request);

	assert_int_equal(be16toh(record.dlid), 0xc000);
	assert_int_equal(be16toh(record.slid), lid_of(desk, 1));
	assert_int_equal(record.mtu, 0x84);
	request.path.dgid.raw[15] = 1;
	assert_status(desk, 1, request, NO_RECORDS);
}

static void the_pkey_is_one_that_both_may_use(void **state)
{
	struct desk *desk = *state;
	union sa_request request = path(desk, BY_GIDS | PKEY, 1, 3);

	split_into_tenants(desk);
	assert_int_equal(be16toh(one_path(desk, 1, path(desk, BY_GIDS, 1, 3)).pkey), 0x8011);
	assert_int_equal(be16toh(one_path(desk, 3, path(desk, BY_GIDS, 3, 1)).pkey), 0x0011);
	assert_int_equal(be16toh(one_path(desk, 3, path(desk, BY_GIDS, 3, 0)).pkey), 0x7fff);
	assert_status(desk, 3, path(desk, BY_GIDS, 3, 4), NO_RECORDS);
	assert_status(desk, 1, path(desk, BY_GIDS, 1, 5), NO_RECORDS);
	assert_status(desk, 1, path(desk, BY_GIDS, 5, 6), NO_RECORDS);
	assert_status(desk, 0, path(desk, BY_GIDS, 5, 6), NO_RECORDS);
	assert_status(desk, 0, request_trusted(path(desk, BY_GIDS, 5, 6)), 0);
	assert_status(desk, 1, request, NO_RECORDS);
	request.path.pkey = htobe16(0x8011);
	assert_status(desk, 1, request, 0);
	request.path.pkey = 0;
	assert_status(desk, 1, request, NO_RECORDS);
}

static void qos_sets_the_sl_and_the_limits(void **state)
{
	struct desk *desk = *state;
	union sa_request request = path(desk, 0x780f, 1, 6);

	desk_configure(desk, PAIRS("qos", "TRUE", "qos_sl2vl", "0,1,2,3,15,5,6,7,0,1,2,3,4,5,6,7"),
		       "Default=0x7fff, sl=1 : ALL=full;",
		       "qos-levels\n qos-level\n name: default\n end-qos-level\n"
		       "qos-level\n name: slow\n sl: 3\n mtu-limit: 3\n rate-limit: 3\n"
		       "packet-life: 9\n end-qos-level\n end-qos-levels\n"
		       "qos-match-rules\n qos-match-rule\n service-id: 0x1060050\n"
		       "qos-level-name: slow\n end-qos-match-rule\n end-qos-match-rules\n");
	assert_int_equal(be16toh(one_path(desk, 1, request).qosclass_sl), 1);
	request.path.service_id = htobe64(0x1060050);

	struct ibv_path_record record = one_path(desk, 1, request);

	assert_int_equal(be16toh(record.qosclass_sl), 3);
	assert_int_equal(record.mtu, 0x83);
	assert_int_equal(record.rate, 0x83);
	assert_int_equal(record.packetlifetime, 0x89);
	request.packet.comp_mask |= htobe64(SL);
	request.path.qosclass_sl = htobe16(2);
	assert_status(desk, 1, request, NO_RECORDS);
	request.path.service_id = 0;
	assert_int_equal(be16toh(one_path(desk, 1, request).qosclass_sl), 2);
	request.path.qosclass_sl = htobe16(4); /* mapped to VL 15, which drops it */
	assert_status(desk, 1, request, NO_RECORDS);
}

static void the_engines_sl_cannot_be_overridden(void **state)
{
	struct desk *desk = *state;
	struct lr_routes *routes = desk->snapshot->routes;
	size_t size = (size_t)routes->topology->switch_count * routes->topology->end_count;

	routes->vl_map = lr_vl_map_new(routes->topology);

	union sa_request unproven = path(desk, BY_GIDS | SL, 1, 6);

	unproven.path.qosclass_sl = htobe16(3);
	assert_status(desk, 1, unproven, NO_RECORDS);
	routes->path_sl = memset(lr_alloc(size, 1), 2, size);
	assert_int_equal(be16toh(one_path(desk, 1, path(desk, MASK_IPOIB_PATH, 1, 6)).qosclass_sl),
			 2);
	assert_status(desk, 1, path(desk, BY_GIDS | SL, 1, 6), NO_RECORDS);
	memset(routes->path_sl + desk_host(desk, 6)->sw * routes->topology->end_count, 1,
	       routes->topology->end_count);
	assert_status(desk, 1, path(desk, BY_GIDS | REVERSIBLE, 1, 6), NO_RECORDS);
}

static void lmc_gives_distinct_pairs_of_lids(void **state)
{
	struct desk *desk = *state;
	bool seen[4][4] = { 0 };

	desk_publish(desk, desk_fabric("fat-tree radix=4", 2));

	union sa_request request = path(desk, BY_GIDS, 1, 6);

	assert_int_equal(be16toh(one_path(desk, 1, request).dlid), lid_of(desk, 6));
	request.packet.mad_hdr.method = GET_TABLE;

	struct sa_answer answer = desk_ask(desk, 1, request);

	assert_int_equal(answer.count, 16);
	for (uint32_t i = 0; i < answer.count; i++) {
		unsigned from = be16toh(answer.path[i].slid) - lid_of(desk, 1);
		unsigned to = be16toh(answer.path[i].dlid) - lid_of(desk, 6);

		assert_true(from < 4 && to < 4 && !seen[from][to]);
		seen[from][to] = true;
		assert_int_equal(answer.path[i].preference, i / 4);
	}
	request.packet.comp_mask = htobe64(BY_GIDS | NUMBER);
	request.path.reversible_numpath = 3;
	assert_int_equal(count_records(desk, 1, request), 3);
	request.packet.comp_mask = htobe64(BY_LIDS);
	request.path.slid = htobe16(lid_of(desk, 1) + 1);
	request.path.dlid = htobe16(lid_of(desk, 6) + 3);
	assert_int_equal(one_path(desk, 1, request).dlid, request.path.dlid);
}

static void renamed_lids_reach_applications(void **state)
{
	enum { HOSTS = 32 };
	struct desk *desk = *state;
	uint32_t renamed = 0;

	desk_configure(desk, PAIRS("routing_engine", "renamed"), NULL, NULL);
	desk_publish(desk, desk_fabric("random switches=32 degree=3 hosts=1", 2));

	const struct lr_routes *routes = desk->snapshot->routes;

	for (uint32_t pair = 0; pair < HOSTS * HOSTS; pair++) {
		uint32_t a = pair / HOSTS;
		uint32_t b = pair % HOSTS;
		uint32_t from = lr_find_end(routes->topology, guid_of(desk, a));
		uint32_t to = lr_find_end(routes->topology, guid_of(desk, b));
		struct ibv_path_record record = one_path(desk, a, path(desk, 0x780f, a, b));

		assert_int_equal(be16toh(record.dlid), lr_path_dlid(routes, from, to));
		assert_int_equal(be16toh(record.slid), lr_path_dlid(routes, to, from));
		renamed += be16toh(record.dlid) != lid_of(desk, b);
	}
	assert_true(renamed > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DESK_TEST(mtu_and_rate_are_the_least_of_both_directions),
		DESK_TEST(every_width_and_speed_has_its_rate),
		DESK_TEST(selectors_lower_or_refuse),
		DESK_TEST(a_broken_route_is_no_path),
		DESK_TEST(paths_agree_with_the_library_on_damaged_tables),
		DESK_TEST(unknown_ports_get_their_status),
		DESK_TEST(a_port_without_its_lid_is_in_no_answer),
		DESK_TEST(another_subnet_is_reached_through_a_router),
		DESK_TEST(a_group_has_a_path),
		DESK_TEST(the_pkey_is_one_that_both_may_use),
		DESK_TEST(qos_sets_the_sl_and_the_limits),
		DESK_TEST(the_engines_sl_cannot_be_overridden),
		DESK_TEST(lmc_gives_distinct_pairs_of_lids),
		DESK_TEST(renamed_lids_reach_applications),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
