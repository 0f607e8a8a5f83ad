#include "config/policy.h"
#include "libroute/topology/builder.h"
#include "tests/unit/scratch.h"

#include <stdlib.h>
#include <string.h>

/* Two switches in a row; hosts 0x11 (the manager) and 0x12 on the first, 0x13 on the second. */
enum { SWITCH, SELF, HOST, FAR_SWITCH, FAR_HOST };

static struct lr_topology *fabric(void)
{
	struct lr_builder *builder = lr_builder_new();
	struct lr_topology *topology;
	struct lr_error error;

	for (uint32_t n = 0; n < 5; n++) {
		struct lr_node node = { .guid = n + 1,
					.type = n < 2 ? LR_NODE_SWITCH : LR_NODE_CA,
					.port_count = n < 2 ? 4 : 1 };

		sprintf(node.name, "node%u HCA-1", n);
		lr_builder_add_node(builder, &node);
		if (n >= 2) {
			lr_builder_port(builder, n, 1)->guid = 0xf + n;
			lr_builder_connect(builder, n, 1, n / 4, n);
		}
	}
	lr_builder_connect(builder, 0, 1, 1, 1);
	assert_int_equal(lr_builder_finish(builder, &topology, &error), 0);
	return topology;
}

static int read_files(const char *keys, const char *partitions, const char *qos,
		      struct config **config, struct lr_error *error)
{
	const char *const pairs[] = { "config_file",
				      "conf",
				      "qos",
				      "TRUE",
				      "qos_policy_file",
				      "qos",
				      partitions ? "partition_config_file" : NULL,
				      "parts",
				      NULL };

	scratch_write("conf", keys);
	scratch_write("parts", partitions ? partitions : "");
	scratch_write("qos", qos);
	return config_from_pairs(pairs, config, error);
}

static struct policy *resolve(const char *keys, const char *partitions, const char *qos)
{
	struct lr_topology *topology = fabric();
	struct config *config;
	struct lr_error error;

	if (read_files(keys, partitions, qos, &config, &error))
		fail_msg("%s", error.text);
	struct policy *policy = policy_new(config, topology, 0x11);

	config_unref(config);
	lr_topology_unref(topology);
	return policy;
}

static void defaults_are_those_of_opensm(void **state)
{
	struct policy *policy = resolve("", NULL, "");
	const struct group_record *group = policy->groups;

	(void)state;
	assert_int_equal(policy_membership(policy, HOST, 0xffff), MEMBER_FULL);
	assert_int_equal(policy->group_count, 1);
	assert_memory_equal(group->mgid, "\xff\x12\x40\x1b\xff\xff\0\0\0\0\0\0\xff\xff\xff\xff",
			    16);
	assert_true(group->qkey == 0x0b1b && group->mtu == 4 && group->rate == 3 &&
		    group->scope == 2);
	policy_unref(policy);

	policy = resolve("", "lab=1 : SELF ;", "");
	assert_true(policy_may_talk(policy, HOST, SELF, PKEY_DEFAULT));
	assert_int_equal(policy_shared_pkey(policy, HOST, FAR_HOST, NULL), 0);
	assert_int_equal(policy->group_count, 0);
	assert_contains(policy->config->warnings[0], "IPoIB cannot work");
	policy_unref(policy);
}

static void partitions_take_the_whole_syntax(void **state)
{
	struct policy *policy = resolve(
		"allow_both_pkeys TRUE",
		"Default=0x7fff, ipoib, mtu=4096, rate=100Gb/s :\n mgid=ff12:601b::16, sl=1 # "
		"MLD\n mgid=ff12::1, Q_Key=0xdeadbeef, scope=2, scope=5\n ALL_SWITCHES=full, "
		"SELF=limited;\n"
		"io = 0x8080, defmember=full, sl=3 : 0x12, 0x99; io=0x80, sl=3 : 19=limi,\n "
		"0x11=both;\n"
		"lab : defmember=full : ALL_CAS, 0x12=limited ;\n",
		"");

	(void)state;
	assert_int_equal(policy->partition_count, 3);
	assert_int_equal(policy_membership(policy, SWITCH, PKEY_DEFAULT), MEMBER_FULL);
	assert_int_equal(policy_membership(policy, SELF, PKEY_DEFAULT), MEMBER_FULL);
	assert_int_equal(policy_membership(policy, HOST, PKEY_DEFAULT), MEMBER_LIMITED);
	assert_int_equal(policy_membership(policy, SELF, 0x80), MEMBER_BOTH);
	assert_int_equal(policy_membership(policy, FAR_HOST, 0x80), MEMBER_LIMITED);
	assert_int_equal(policy_membership(policy, HOST, 1), MEMBER_LIMITED);
	assert_int_equal(policy_membership(policy, FAR_HOST, 1), MEMBER_FULL);
	assert_int_equal(policy_membership(policy, SWITCH, 1), MEMBER_NONE);
	assert_int_equal(policy_shared_pkey(policy, HOST, FAR_HOST, NULL), 0x80);
	assert_int_equal(policy_partition(policy, 0x8080)->full_count, 2);
	assert_int_equal(policy->group_count, 4);
	assert_true(policy->groups[1].mtu == 5 && policy->groups[1].rate == 16 &&
		    policy->groups[1].mgid[4] == 0xff);
	assert_true(policy->groups[3].mgid[1] == 0x15 && policy->groups[3].qkey == 0xdeadbeef);
	assert_int_equal(policy->sls, 1 << 1 | 1 << 3);
	assert_contains(policy->warnings[0], "0x0000000000000099");
	policy_unref(policy);
}

static void a_mistake_refuses_the_file(void **state)
{
	static const char *const cases[][3] = {
		{ "\na=1,\nipoib", "", "parts:2: this partition has no ':'" },
		{ "a=1 : ALL\nb=2 : ALL ;", "", "is a ';' missing" },
		{ "a=0x10000 : ALL ;", "", "not a P_Key" },
		{ "a=1 ;", "", "':'" },
		{ "", "qos-ulps\nsdp : 1\nend-qos-ulps", "DEFAULT" },
		{ "", "qos-ulps\ndefault : 16\nend-qos-ulps", "qos:2: the SL" },
		{ "", "qos-ulps\ndefault : 0", "end-qos-ulps is missing" },
		{ "",
		  "qos-match-rules\nqos-match-rule\nqos-level-name: "
		  "x\nend-qos-match-rule\nend-qos-match-rules",
		  "qos:3: there is no qos-level" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct config *config;
		struct lr_error error;

		assert_int_not_equal(read_files("", cases[i][0], cases[i][1], &config, &error), 0);
		assert_contains(error.text, cases[i][2]);
	}
}

static void a_slip_that_opensm_passes_over_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "a=1 : ALL=fuII ;", "parts:1: membership" },
		{ "\na=1 : 0x12,\n0x13", "parts:3: the last partition does not end" },
		{ "a=0x8000 : ALL ;", "not a P_Key" },
		{ "a=1, ipob : ALL ;", "no flag" },
		{ "a=1, rate=33 : ALL ;", "rate must be" },
		{ "a : ALL ; b=1 : SELF ;", "names none" },
		{ "a=1 : ALL ; b=0x8001 : SELF ;", "\"b\" has P_Key 0x0001, as \"a\" has" },
		{ "a=0x7fff : ALL ; a=0x7fff : ; b=0xffff : SELF ;",
		  "\"b\" has P_Key 0x7fff, as \"a\" has" },
		{ "default : ALL ;", "another partition" },
		{ "a=1 : mgid=ff12:401b:8002::1 ;", "holds P_Key" },
		{ "a=1 : mgid=ff15::1 ;", "add scope=5" },
		{ "a=1, sl=2 : ALL ; a : SELF ;", "from SL 2 to SL 0" },
		{ "a=010 : ALL ;", "octal" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct policy *policy = resolve("", cases[i][0], "");

		assert_contains(policy->config->warnings[0], cases[i][1]);
		policy_unref(policy);
	}
}

static void indexes_stay_where_they_are(void **state)
{
	static const struct {
		uint32_t end;
		uint16_t present[4], wanted[4];
		uint32_t capacity, left_out;
	} cases[] = {
		{ HOST, { 0 }, { 0x7fff, 0x8001, 0x8002 }, 4, 0 },
		{ HOST, { 0xffff, 0x8009, 0x0001 }, { 0x7fff, 0, 0x8001, 0x8002 }, 4, 0 },
		{ HOST, { 0x8001, 0x8002, 0x8009, 0x7fff }, { 0x7fff, 0x8002, 0x8001 }, 4, 0 },
		{ HOST, { 0x8009, 0x7fff, 0x8001, 0x8002 }, { 0x7fff, 0, 0x8001, 0x8002 }, 4, 0 },
		{ HOST, { 0, 0xffff, 0x8001, 0x8002 }, { 0x7fff, 0, 0x8001, 0x8002 }, 4, 0 },
		{ HOST, { 0x8001, 0x8002 }, { 0x7fff, 0x8002 }, 2, 1 },
		{ HOST, { 0x8001, 0x7fff }, { 0x7fff, 0x8001 }, 2, 1 },
		{ FAR_HOST, { 0x8009, 0x8001 }, { 0x0003, 0x7fff }, 2, 1 },
		{ FAR_HOST, { 0xffff, 0x8001 }, { 0x0003, 0x8001, 0x7fff }, 4, 0 },
	};
	struct policy *policy =
		resolve("", "a=1 : ALL=full; b=2 : 0x12=full; c=3, indx0 : 0x13;", "");

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		uint16_t table[4] = { 0 }, again[4] = { 0 };

		assert_int_equal(policy_lay_pkeys(policy, cases[i].end, cases[i].present, table,
						  cases[i].capacity),
				 cases[i].left_out);
		assert_memory_equal(table, cases[i].wanted, sizeof(table));
		policy_lay_pkeys(policy, cases[i].end, table, again, cases[i].capacity);
		assert_memory_equal(again, table, sizeof(table));
	}
	policy_unref(policy);
}

static uint32_t slot_of(const uint16_t *table, uint32_t capacity, uint16_t pkey)
{
	for (uint32_t slot = 0; slot < capacity; slot++)
		if (table[slot] == pkey)
			return slot;
	return LR_NONE;
}

static void index_0_is_right_after_any_history(void **state)
{
	static const char *const memberships[] = { "", "0x12=limited", "0x12=full", "0x12=both" };
	enum { SLOTS = 8 };
	uint16_t held[SLOTS] = { 0 }, laid[SLOTS];
	uint32_t seed = 7;

	(void)state;
	for (int reload = 0; reload < 200; reload++) {
		uint32_t dice = rand_r(&seed), count;
		bool tenant_first = dice >> 8 & 1 && dice & 3;
		char *text = lr_format("a=1%s : %s; b=2 : %s; c=3 : %s; Default=0x7fff : %s;",
				       tenant_first ? ", indx0" : "", memberships[dice & 3],
				       memberships[dice >> 2 & 3], memberships[dice >> 4 & 3],
				       memberships[dice >> 6 & 3]);
		struct policy *policy = resolve("allow_both_pkeys TRUE", text, "");
		const uint16_t *pkeys = policy_pkeys(policy, HOST, &count);

		assert_int_equal(policy_lay_pkeys(policy, HOST, held, laid, SLOTS), 0);
		assert_int_equal(laid[0] & PKEY_BASE, tenant_first ? 1 : PKEY_DEFAULT);
		for (uint32_t i = 0; i < count; i++) {
			uint32_t before = slot_of(held, SLOTS, pkeys[i]);
			uint32_t after = slot_of(laid, SLOTS, pkeys[i]);

			assert_int_not_equal(after, LR_NONE);
			if (before != LR_NONE && before && after)
				assert_int_equal(after, before);
		}
		memcpy(held, laid, sizeof(held));
		policy_unref(policy);
		free(text);
	}
}

static void a_switch_port_needs_one_slot_for_each_partition(void **state)
{
	struct policy *policy =
		resolve("allow_both_pkeys TRUE",
			"Default=0x7fff : ALL=both; a=1 : ALL=both; b=2 : ALL=limited;", "");
	const uint16_t present[3] = { 0x7fff, 0x0001, 0x8001 };
	const uint16_t wanted[3] = { 0xffff, 0x0002, 0x8001 };
	uint16_t laid[3];

	(void)state;
	assert_int_equal(policy_lay_switch_pkeys(policy, HOST, present, laid, 3), 0);
	assert_memory_equal(laid, wanted, sizeof(laid));
	assert_int_equal(policy_lay_switch_pkeys(policy, HOST, present, laid, 2), 1);
	assert_int_equal(policy_lay_switch_pkeys(policy, HOST, present, laid, 0), 3);
	assert_int_equal(policy_lay_pkeys(policy, HOST, present, laid, 3), 2);
	policy_unref(policy);
}

static void the_first_rule_that_matches_wins(void **state)
{
	static const struct {
		struct qos_query query;
		uint8_t sl;
	} cases[] = {
		{ { SELF, HOST, .pkey = 0 }, 1 },
		{ { SELF, HOST, .pkey = 0xffff }, 4 },
		{ { SELF, HOST, .service_id = 0x1060cbc, .has_service_id = true }, 3 },
		{ { SELF, HOST, .service_id = 0x1060cbc }, 1 },
		{ { SELF, FAR_HOST, .qos_class = 8, .has_qos_class = true }, 5 },
		{ { HOST, FAR_HOST, .qos_class = 8, .has_qos_class = true, .pkey = 0xffff }, 7 },
		{ { HOST, FAR_HOST, .qos_class = 10, .has_qos_class = true }, 5 },
	};
	struct policy *policy =
		resolve("", "io=5 : 0x12;",
			"qos-ulps\n default : 1\n iser : 3\n ipoib : 4\n srp, target-port-guid "
			"0x13-0x20 : 5\nend-qos-ulps\n"
			"qos-match-rules\nqos-match-rule\n source: Clients\n destination: Disk "
			"Servers\n qos-class: 7-9,11\n qos-level-name: "
			"Bulk\nend-qos-match-rule\nend-qos-match-rules\n"
			"port-groups\nport-group\n name: Clients\n partition: "
			"io\nend-port-group\nport-group\n name: Disk Servers\n port-name: node4 "
			"HCA-1/P1\nend-port-group\nend-port-groups\n"
			"qos-levels\nqos-level\n name: Bulk\n sl: 7\n mtu-limit: 1024\n pkey: "
			"0x8005\nend-qos-level\nend-qos-levels\n");

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++)
		assert_int_equal(policy_match(policy, &cases[i].query)->sl, cases[i].sl);
	const struct qos_level *bulk = policy_match(policy, &cases[5].query);

	assert_int_equal(bulk->mtu_limit, 3);
	assert_int_equal(policy_shared_pkey(policy, HOST, HOST, bulk), 5);
	assert_int_equal(policy->sls, 0xba);
	policy_unref(policy);
}

/* For service n, the members of group n get SL 1. */
static void every_kind_of_member_is_found_among_many_groups(void **state)
{
	enum { GROUPS = 150 };
	static const struct {
		const char *line;
		uint8_t ends; /* a bit each */
	} kinds[] = {
		{ "pkey: 1-2", 1 << HOST | 1 << FAR_HOST },
		{ "pkey: 0x8001", 1 << HOST },
		{ "partition: TWO", 1 << FAR_HOST },
		{ "port-guid: 0x11, 0x13-0xffffffffffffffff", 1 << SELF | 1 << FAR_HOST },
		{ "port-name: node3 HCA-1/P1", 1 << HOST },
		{ "node-type: SWITCH", 1 << SWITCH | 1 << FAR_SWITCH },
		{ "node-type: SELF", 1 << SELF },
	};
	char *qos;
	size_t size;
	FILE *file = open_memstream(&qos, &size);

	(void)state;
	fputs("qos-levels\nqos-level\nname: default\nsl: 0\nend-qos-level\n"
	      "qos-level\nname: member\nsl: 1\nend-qos-level\nend-qos-levels\n",
	      file);
	for (size_t group = 0; group < GROUPS; group++)
		fprintf(file,
			"port-groups\nport-group\nname: g%zu\n%s\nend-port-group\nend-port-groups\n"
			"qos-match-rules\nqos-match-rule\nsource: g%zu\nservice-id: %zu\n"
			"qos-level-name: member\nend-qos-match-rule\nend-qos-match-rules\n",
			group, kinds[group % LR_COUNT(kinds)].line, group, group);
	fclose(file);

	struct policy *policy = resolve("", "one : 0x12; two : ; two : 0x13;", qos);

	assert_int_equal(policy->partition_count, 3);
	for (uint32_t group = 0; group < GROUPS; group++)
		for (uint32_t end = SWITCH; end <= FAR_HOST; end++) {
			struct qos_query query = { end, SELF, group, .has_service_id = true };

			assert_int_equal(policy_match(policy, &query)->sl,
					 kinds[group % LR_COUNT(kinds)].ends >> end & 1);
		}
	policy_unref(policy);
	free(qos);
}

static void tables_are_folded_to_the_link(void **state)
{
	struct policy *policy = resolve("qos_high_limit 6\nqos_ca_sl2vl 7,15,2\nqos_vlarb_low "
					"0:1,5:64\nqos_swe_high_limit 0\nqos_max_vls 2",
					NULL, "");
	uint32_t host = policy->topology->ends[HOST].port, trunk = 1;
	uint8_t data[VLARB_BLOCK_SIZE];

	(void)state;
	assert_int_equal(policy_sl2vl(policy, NULL, host, 0, 4), 0x2f3);
	assert_int_equal(policy_sl2vl(policy, NULL, trunk, 0, 8), 0x7654321076543210);
	assert_int_equal(policy_high_limit(policy, host), 6);
	assert_int_equal(policy_high_limit(policy, trunk), 0);
	policy_vlarb(policy, NULL, trunk, 1, 8, 4, data);
	assert_memory_equal(data, "\0\1\1\100\0", 6);
	policy_vlarb(policy, NULL, trunk, 3, 3, 8, data);
	assert_memory_equal(data, "\0\4\1\0\2\0\0", 8);
	policy_unref(policy);
}

static void a_policy_cannot_break_the_proof(void **state)
{
	static const char *const cases[][2] = {
		{ "qos_sl2vl 0,1,0,0", NULL },	      { "qos_sl2vl 0,0", "move it off" },
		{ "qos_swe_max_vls 1", NULL },	      { "qos_ca_sl2vl 0,15", "drop it" },
		{ "qos_vlarb_low 2:8", "no weight" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct policy *policy = resolve(cases[i][0], NULL, "");
		struct lr_routes *routes = lr_routes_new(policy->topology, 0);
		struct lr_error error;

		assert_int_equal(policy_check_routes(policy, routes, &error), 0);
		routes->path_sl = lr_alloc(2, policy->topology->end_count);
		routes->path_sl[FAR_HOST] = 1;
		assert_int_equal(!policy_check_routes(policy, routes, &error), !cases[i][1]);
		if (cases[i][1])
			assert_contains(error.text, cases[i][1]);
		routes->vl_map = lr_vl_map_new(policy->topology);
		lr_vl_map_set(routes->vl_map, 0, (uint64_t[25]){ [2 * 5 + 1] = 0x33 });
		assert_int_equal(policy_sl2vl(policy, routes, 1, 2, 8), 0x33);
		lr_routes_unref(routes);
		policy_unref(policy);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(defaults_are_those_of_opensm),
		scratch_test(partitions_take_the_whole_syntax),
		scratch_test(a_mistake_refuses_the_file),
		scratch_test(a_slip_that_opensm_passes_over_is_named),
		scratch_test(indexes_stay_where_they_are),
		scratch_test(index_0_is_right_after_any_history),
		scratch_test(a_switch_port_needs_one_slot_for_each_partition),
		scratch_test(the_first_rule_that_matches_wins),
		scratch_test(every_kind_of_member_is_found_among_many_groups),
		scratch_test(tables_are_folded_to_the_link),
		scratch_test(a_policy_cannot_break_the_proof),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
