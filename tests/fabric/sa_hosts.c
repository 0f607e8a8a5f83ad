/* The requests that Linux hosts and the diagnostic tools send, each with its own mask. */
#include "tests/fabric/sa_scene.h"

enum { HOSTS = 8, SWITCHES = 6, DEVICE_MANAGEMENT = 1 << 19, SRP_QP = 0x4a };

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, open_scene, close_scene)

/* Host 6 is storage, and has a slower link with a smaller MTU. */
static int open_scene(void **state)
{
	struct scene *scene = lr_alloc(1, sizeof(*scene));

	*scene = scene_new("fat-tree radix=4");

	struct fake_port *storage = host_port(scene, 6);

	storage->capabilities |= DEVICE_MANAGEMENT;
	storage->mtu_capability = 4;
	storage->speed = storage->peer->speed = LR_FDR;
	scene_boot(scene, NULL);
	*state = scene;
	return 0;
}

static int close_scene(void **state)
{
	scene_end(*state);
	free(*state);
	return 0;
}

/* What every path from host 1 to the storage holds. */
static struct ibv_path_record path_to_storage(const struct scene *scene)
{
	struct ibv_path_record path = {
		.dlid = htobe16(host_port(scene, 6)->lid),
		.slid = htobe16(host_port(scene, 1)->lid),
		.reversible_numpath = 0x80,
		.pkey = 0xffff,
		.mtu = 0x84,
		.rate = 0x80 | IBV_RATE_56_GBPS,
		.packetlifetime = 0x80 | 18,
	};

	gid_put(path.dgid.raw, host_port(scene, 6)->guid);
	gid_put(path.sgid.raw, host_port(scene, 1)->guid);
	return path;
}

static void paths(void **state)
{
	static const struct {
		uint32_t mask;
		bool service, traffic_class, qos_class;
	} clients[] = {
		{ 0x340c, .traffic_class = true },		    /* IPoIB */
		{ 0x780f, .service = true, .qos_class = true },	    /* rdma_cm, IPv4 */
		{ 0x3c0f, .service = true, .traffic_class = true }, /* rdma_cm, IPv6 and AF_IB */
		{ 0x300f, .service = true },			    /* SRP */
		{ 0x2030, .service = false },			    /* srp_daemon */
		{ 0xc, .service = false },			    /* the diagnostic tools */
		{ 0x283c, .service = false },			    /* ibacm */
		{ 0x3fb83f, .service = true },			    /* ibacm, with a whole record */
	};
	struct scene *scene = *state;

	for (size_t i = 0; i < LR_COUNT(clients); i++) {
		union sa_request request = request_new(GET, UMAD_SA_ATTR_PATH_REC, clients[i].mask);
		struct ibv_path_record expected = path_to_storage(scene);

		request.path = expected;
		request.path.reversible_numpath = 0x81;
		request.path.service_id = htobe64(0x0106036e);
		request.path.tclass = 0x68;
		request.path.qosclass_sl = htobe16(0x0120);
		expected.service_id = clients[i].service ? request.path.service_id : 0;
		expected.tclass = clients[i].traffic_class ? request.path.tclass : 0;
		expected.qosclass_sl = clients[i].qos_class ? request.path.qosclass_sl : 0;
		assert_memory_equal(ask(kernel_of(host_port(scene, 1)), request).path, &expected,
				    sizeof(expected));
	}
}

static void srp_daemon_looks_up_the_lid_of_a_gid(void **state)
{
	struct scene *scene = *state;
	struct fake_port *storage = host_port(scene, 6);
	union sa_request request = request_path(0x124c, storage->guid, storage->guid);
	struct ibv_path_record expected = path_to_storage(scene);

	request.path.flowlabel_hoplimit = expected.flowlabel_hoplimit = htobe32(UINT32_C(1) << 31);
	expected.sgid = expected.dgid;
	expected.slid = expected.dlid;
	expected.packetlifetime = 0x80;
	assert_memory_equal(ask(fake_host_new(host_port(scene, 1), SRP_QP), request).path,
			    &expected, sizeof(expected));
}

static void ibqueryerrors_gets_a_path_to_every_port(void **state)
{
	struct scene *scene = *state;
	struct fake_port *port = host_port(scene, 1);
	struct ibv_path_record expected = path_to_storage(scene);
	union sa_request request = request_path(0x1808, port->guid, host_port(scene, 6)->guid);
	uint32_t lids = 0;

	request.packet.mad_hdr.method = GET_TABLE;

	struct sa_answer answer = ask(kernel_of(port), request);

	assert_int_equal(answer.count, HOSTS + SWITCHES);
	for (uint32_t i = 0; i < answer.count; i++) {
		assert_int_equal(answer.path[i].slid, expected.slid);
		lids |= 1U << be16toh(answer.path[i].dlid);
	}
	assert_int_equal(__builtin_popcount(lids), HOSTS + SWITCHES);
	request.packet.comp_mask = htobe64(0x180c);
	answer = ask(kernel_of(port), request);
	assert_int_equal(answer.count, 1);
	assert_memory_equal(answer.path, &expected, sizeof(expected));
}

static void joins_and_leaves(void **state)
{
	static const struct {
		const char *mgid;
		uint32_t mask, qkey;
		uint8_t state, mtu, rate, scope;
	} clients[] = {
		{ BROADCAST_MGID, 0x10083, 0x0b1b, 1, 0x84, 0x83, 2 },	    /* IPoIB */
		{ "ff12:401b:ffff::1", 0x173f7, 0x0b1b, 1, 0x84, 0x83, 2 }, /* its other groups */
		{ "ff12:601b:ffff::2", 0x173f7, 0x0b1b, 8, 0x84, 0x83, 2 }, /* as a sender */
		{ "ff12:a01c:ffff::3", 0x130c7, 0x01234567, 1, 0x84, 0x8c, 2 }, /* rdma_cm */
		{ "ff15:4001:ffff::", 0x1b3f7, 0x80010000, 1, 0x84, 0x83, 5 },	/* ibacm */
	};
	struct scene *scene = *state;
	struct fake_port *port = host_port(scene, 1);

	for (size_t i = 0; i < LR_COUNT(clients); i++) {
		union sa_request request =
			request_member(SET, clients[i].mask, clients[i].mgid, port->guid, 0);

		request.member.qkey = htobe32(clients[i].qkey);
		request.member.scope_state = clients[i].scope << 4 | clients[i].state;

		struct umad_sa_mcmember_record expected = request.member;

		expected.mlid = htobe16(i ? 0xc001 : 0xc000);
		expected.mtu = clients[i].mtu;
		expected.rate = clients[i].rate;
		expected.pkt_life = 0x80 | 18;
		if (!(clients[i].mask & UMAD_SA_MCM_COMP_MASK_QKEY))
			request.member.qkey = request.member.mtu = request.member.rate = 0;
		assert_memory_equal(ask(kernel_of(port), request).member, &expected,
				    sizeof(expected));
		request.packet.mad_hdr.method = DELETE;
		expected.scope_state &= 0xf0;
		request.packet.comp_mask = htobe64(i % 2 ? 0x10083 : 0x10003);
		assert_memory_equal(ask(kernel_of(port), request).member, &expected,
				    sizeof(expected));
	}
}

static void class_port_info(void **state)
{
	struct fake_host *host = kernel_of(host_port(*state, 1));
	struct umad_class_port_info info;

	host->uses_grh = true;
	host->sl = 3;
	memcpy(&info, ask(host, request_new(GET, UMAD_ATTR_CLASS_PORT_INFO, 0)).data, sizeof(info));
	assert_int_equal(info.base_ver, 1);
	assert_int_equal(info.class_ver, 2);
	assert_int_equal(be16toh(info.cap_mask), 1 << 9 | 1 << 10 | 1 << 13);
	assert_int_equal(umad_class_cap_mask2(&info), 1 << 3 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 10 |
							      1 << 12 | 1 << 13 | 1 << 15 |
							      1 << 17);
	assert_int_equal(umad_class_resp_time(&info), 16);
	assert_int_equal(info.redir_lid, 0);
}

static void assert_node_record(const uint8_t *record, const struct fake_port *port)
{
	void *data = (void *)record;

	assert_int_equal(mad_get_field(data, 0, IB_SA_NR_LID_F), port->lid);
	assert_int_equal(mad_get_field(data, 0, IB_SA_NR_TYPE_F), port->node->facts.type);
	assert_int_equal(mad_get_field(data, 0, IB_SA_NR_NPORTS_F), port->node->facts.port_count);
	assert_int_equal(mad_get_field64(data, 0, IB_SA_NR_GUID_F), port->node->facts.guid);
	assert_int_equal(mad_get_field64(data, 0, IB_SA_NR_PORT_GUID_F), port->guid);
	assert_int_equal(mad_get_field(data, 0, IB_SA_NR_DEVID_F), port->node->facts.device_id);
	assert_int_equal(mad_get_field(data, 0, IB_SA_NR_LOCAL_PORT_F), port->number);
	assert_int_equal(mad_get_field(data, 0, IB_SA_NR_VENDORID_F), port->node->facts.vendor_id);
	assert_string_equal(record + 44, port->node->facts.name);
}

static void node_records(void **state)
{
	struct scene *scene = *state;
	struct fake_host *host = fake_host_new(host_port(scene, 1), SRP_QP);
	struct fake_port *storage = host_port(scene, 6);
	union sa_request by_guid = request_new(GET, UMAD_SA_ATTR_NODE_REC, 0x100);
	struct sa_answer all = ask(host, request_by_lid(GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0));

	assert_int_equal(all.count, HOSTS + SWITCHES);
	for (const uint8_t *record = all.data; all.count--; record += all.stride) {
		const struct fake_port *port = scene->fabric->ports;

		while (port->guid != number_at(record, 24, 8))
			port++;
		assert_node_record(record, port);
	}
	assert_node_record(ask(host, request_by_lid(GET, UMAD_SA_ATTR_NODE_REC, storage->lid)).data,
			   storage);
	mad_set_field64(by_guid.data, 0, IB_SA_NR_PORT_GUID_F, storage->guid);
	assert_node_record(ask(host, by_guid).data, storage);
}

static void srp_daemon_finds_storage(void **state)
{
	struct scene *scene = *state;
	struct fake_host *host = fake_host_new(host_port(scene, 1), SRP_QP);
	struct fake_port *storage = host_port(scene, 6);
	union sa_request requests[] = {
		request_new(GET_TABLE, UMAD_SA_ATTR_PORT_INFO_REC, 0x80),
		request_by_lid(GET, UMAD_SA_ATTR_PORT_INFO_REC, storage->lid),
	};

	requests[0].packet.mad_hdr.attr_mod = htobe32(UINT32_C(1) << 31);
	mad_set_field(requests[0].data + 4, 0, IB_PORT_CAPMASK_F, DEVICE_MANAGEMENT);
	for (size_t i = 0; i < LR_COUNT(requests); i++) {
		struct sa_answer answer = ask(host, requests[i]);
		void *info = (void *)(answer.data + 4);

		assert_int_equal(answer.count, 1);
		assert_int_equal(number_at(answer.data, 0, 3), storage->lid << 8 | 1);
		assert_int_equal(mad_get_field64(info, 0, IB_PORT_MKEY_F), 0);
		assert_int_equal(mad_get_field64(info, 0, IB_PORT_GID_PREFIX_F), DEFAULT_PREFIX);
		assert_int_equal(mad_get_field(info, 0, IB_PORT_LID_F), storage->lid);
		assert_int_equal(mad_get_field(info, 0, IB_PORT_SMLID_F), scene->home->lid);
		assert_int_equal(mad_get_field(info, 0, IB_PORT_CAPMASK_F), storage->capabilities);
		assert_int_equal(mad_get_field(info, 0, IB_PORT_NEIGHBOR_MTU_F), 4);
		assert_int_equal(mad_get_field(info, 0, IB_PORT_STATE_F), LR_STATE_ACTIVE);
	}
}

static union sa_request srp_subscription(uint16_t trap, bool subscribe)
{
	union sa_request request = request_inform(trap, subscribe);

	request.packet.comp_mask = htobe64(subscribe ? 0x10f2 : 0x11f2);
	number_put(request.data, 24, 2, trap == 64 ? 3 : 4);
	number_put(request.data, 28, 3, subscribe ? 0 : SRP_QP);
	number_put(request.data, 33, 3, trap == 64 ? 4 : 1);
	return request;
}

struct awaited_report {
	const struct fake_host *host;
	uint32_t count;
};

static bool has_report(void *context)
{
	const struct awaited_report *awaited = context;

	return awaited->host->report_count >= awaited->count;
}

static const uint8_t *await_notice(const struct scene *scene, const struct fake_host *host)
{
	struct awaited_report awaited = { host, host->report_count + 1 };

	assert_true(fake_clock_run_until(scene->fabric->clock, has_report, &awaited, 5 * US_PER_S));
	assert_int_equal(number_at(host->reports->mad, 16, 2), UMAD_ATTR_NOTICE);
	return host->reports->mad + offsetof(struct umad_sa_packet, data);
}

static void srp_daemon_hears_of_storage(void **state)
{
	struct scene *scene = *state;
	struct fake_host *host = fake_host_new(host_port(scene, 1), SRP_QP);
	struct fake_port *storage = host_port(scene, 6);
	uint8_t gid[16];

	gid_put(gid, storage->guid);
	assert_memory_equal(ask(host, srp_subscription(64, true)).data,
			    srp_subscription(64, true).data, 36);
	ask(host, srp_subscription(144, true));
	fake_unplug(storage);
	scene_run(scene, 3);
	fake_plug(storage);

	const uint8_t *notice = await_notice(scene, host);

	assert_int_equal(storage->state, LR_STATE_ACTIVE);
	assert_int_equal(number_at(notice, 0, 6), 0x830000040040);
	assert_int_equal(number_at(notice, 6, 2), scene->home->lid);
	assert_memory_equal(notice + 16, gid, sizeof(gid));
	assert_int_equal(number_at(notice, 72, 8), scene->home->guid);

	host->ignores_reports = true;
	fake_raise_trap(storage, 144);
	notice = await_notice(scene, host);
	assert_int_equal(number_at(notice, 0, 6), 0x840000010090);
	assert_int_equal(number_at(notice, 12, 2), storage->lid);
	assert_memory_equal(notice + 64, gid, sizeof(gid));
	host->ignores_reports = false;
	assert_memory_equal(await_notice(scene, host), notice, 80);

	ask(host, srp_subscription(144, false));
	fake_raise_trap(storage, 144);
	scene_run(scene, 5);
	assert_int_equal(host->report_count, 3);
}

static void rdma_cm_finds_a_service_by_id_or_name(void **state)
{
	static const uint64_t masks[] = { 0x1, 0x40, 0x41 };
	struct scene *scene = *state;
	struct fake_port *storage = host_port(scene, 6);
	union sa_request offer = request_service(SET, 0x1000, storage->guid, "scratch", UINT32_MAX);

	ask(kernel_of(storage), offer);
	ask(kernel_of(storage), request_service(SET, 0x1001, storage->guid, "home", UINT32_MAX));
	for (size_t i = 0; i < 2 * LR_COUNT(masks); i++) {
		union sa_request request =
			request_service(i % 2 ? GET : GET_TABLE, 0x1000, 0, "scratch", 0);

		request.packet.comp_mask = htobe64(masks[i / 2]);

		struct sa_answer answer = ask(kernel_of(host_port(scene, 1)), request);

		assert_int_equal(answer.count, 1);
		assert_memory_equal(answer.data, offer.data, SERVICE_RECORD_SIZE);
	}
}

static void mlx4_names_its_virtual_functions(void **state)
{
	struct scene *scene = *state;
	struct fake_port *port = host_port(scene, 1);
	union sa_request request = request_alias(SET, port->lid, 1, 0xa11a5);

	request.packet.comp_mask |= htobe64(0x10 << 2);

	struct sa_answer answer = ask(kernel_of(port), request);

	assert_int_equal(number_at(answer.data, 0, 3), port->lid << 8);
	assert_int_equal(port->guids[1], 0xa11a5);
	assert_int_not_equal(port->guids[2], 0);
	assert_int_equal(number_at(answer.data, 8, 8), port->guid);
	assert_int_equal(number_at(answer.data, 16, 8), port->guids[1]);
	assert_int_equal(number_at(answer.data, 24, 8), port->guids[2]);
	ask(kernel_of(port), request_alias(DELETE, port->lid, 2, 0));
	assert_int_equal(port->guids[2], 0);

	/* A reset that is over before the manager hears of it. */
	scene->fabric->faults.lose_traps = true;
	scene->fabric->training_us = 1;
	fake_reboot(port->node);
	assert_int_equal(port->guids[1], 0);
	scene_run(scene, 30);
	assert_int_equal(port->guids[1], 0xa11a5);
}

static struct fake_port *port_at(const struct scene *scene, const uint8_t *record, uint8_t number)
{
	struct fake_port *port = scene->fabric->ports;

	while (port->lid != number_at(record, 0, 2))
		port++;
	return fake_is_switch(port->node) ? port + number : port;
}

static void check_link(const struct scene *scene, const uint8_t *record)
{
	struct fake_port *peer = port_at(scene, record, record[2])->peer;

	assert_int_equal(number_at(record, 3, 3), peer->number << 16 | fake_end_port(peer)->lid);
}

static void check_switch(const struct scene *scene, const uint8_t *record)
{
	assert_int_equal(mad_get_field((void *)(record + 4), 0, IB_SW_LINEAR_FDB_TOP_F),
			 port_at(scene, record, 0)->node->lft_top);
}

static void check_lft(const struct scene *scene, const uint8_t *record)
{
	assert_memory_equal(record + 8, fake_lft(port_at(scene, record, 0)->node, 64 * record[3]),
			    64);
}

static void check_mft(const struct scene *scene, const uint8_t *record)
{
	for (unsigned i = 0; i < 32; i++)
		assert_int_equal(number_at(record, 8 + 2 * i, 2),
				 *fake_mft(port_at(scene, record, 0)->node,
					   0xc000 + 32 * record[3] + i, record[2] >> 4));
}

static void check_pkeys(const struct scene *scene, const uint8_t *record)
{
	for (unsigned i = 0; i < 32; i++)
		assert_int_equal(number_at(record, 8 + 2 * i, 2),
				 port_at(scene, record, record[4])->pkeys[32 * record[3] + i]);
}

static void check_sl2vl(const struct scene *scene, const uint8_t *record)
{
	assert_memory_equal(record + 8, port_at(scene, record, record[3])->sl2vl[record[2]], 8);
}

static void check_arbitration(const struct scene *scene, const uint8_t *record)
{
	assert_memory_equal(record + 8,
			    port_at(scene, record, record[2])->arbitration[record[3] / 3], 64);
}

static void check_manager(const struct scene *scene, const uint8_t *record)
{
	assert_ptr_equal(port_at(scene, record, 0), scene->home);
	assert_int_equal(number_at(record, 4, 8), scene->home->guid);
	assert_int_equal(number_at(record, 12, 8), 0);
	assert_int_equal(record[24], SM_MASTER);
}

static void saquery_sees_what_the_devices_hold(void **state)
{
	static const struct {
		uint16_t attribute;
		void (*check)(const struct scene *scene, const uint8_t *record);
	} tables[] = {
		{ UMAD_SA_ATTR_LINK_REC, check_link },
		{ UMAD_SA_ATTR_SWITCH_INFO_REC, check_switch },
		{ UMAD_SA_ATTR_LINEAR_FT_REC, check_lft },
		{ UMAD_SA_ATTR_MCAST_FT_REC, check_mft },
		{ UMAD_SA_ATTR_PKEY_TABLE_REC, check_pkeys },
		{ UMAD_SA_ATTR_SLVL_REC, check_sl2vl },
		{ UMAD_SA_ATTR_VL_ARB_REC, check_arbitration },
		{ UMAD_SA_ATTR_SM_INFO_REC, check_manager },
	};
	struct scene scene = scene_new("fat-tree radix=20 pods=8");

	(void)state;
	host_port(&scene, 3)->vl_capability = 2;
	scene_boot(&scene,
		   SETTINGS("qos", "TRUE", "qos_swe_sl2vl", "7,6,5,4,3,2,1,0,0,1,2,3,4,5,6,7"));
	for (unsigned i = 1; i < 80; i += 7)
		ask(kernel_of(host_port(&scene, i)),
		    request_member(SET, MASK_JOIN, BROADCAST_MGID, host_port(&scene, i)->guid, 1));
	scene_run(&scene, 1);
	for (size_t i = 0; i < LR_COUNT(tables); i++) {
		struct sa_answer answer =
			ask(kernel_of(host_port(&scene, 1)),
			    request_trusted(request_by_lid(GET_TABLE, tables[i].attribute, 0)));

		assert_true(answer.count > 0);
		for (uint32_t record = 0; record < answer.count; record++)
			tables[i].check(&scene, answer.data + record * answer.stride);
	}
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(paths),
		SCENE_TEST(srp_daemon_looks_up_the_lid_of_a_gid),
		SCENE_TEST(ibqueryerrors_gets_a_path_to_every_port),
		SCENE_TEST(joins_and_leaves),
		SCENE_TEST(class_port_info),
		SCENE_TEST(node_records),
		SCENE_TEST(srp_daemon_finds_storage),
		SCENE_TEST(srp_daemon_hears_of_storage),
		SCENE_TEST(rdma_cm_finds_a_service_by_id_or_name),
		SCENE_TEST(mlx4_names_its_virtual_functions),
		cmocka_unit_test(saquery_sees_what_the_devices_hold),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
