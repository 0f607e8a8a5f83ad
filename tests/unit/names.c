#include "libroute/topology/names.h"

#include "libroute/formats/topology_file.h"
#include "tests/unit/routed.h"

#include <stdlib.h>
#include <string.h>

static const char fabric[] =
	"Switch 8 \"S-0002c90300000010\" # \"MF0;top:MQM8700/U1\" base port 0 lid 1 lmc 0\n"
	"[1] \"H-0002c90300000020\"[1]\n[2] \"H-0002c90300000020\"[2]\n"
	"[3] \"H-0002c90300000030\"[1]\n[4] \"H-0002c90300000040\"[1]\n"
	"Ca 2 \"H-0002c90300000020\" # \"dual HCA-1\"\n"
	"[1](2c90300000021) \"S-0002c90300000010\"[1] # lid 4 lmc 2\n"
	"[2](2c90300000022) \"S-0002c90300000010\"[2] # lid 8 lmc 2\n"
	"Ca 1 \"H-0002c90300000030\" # \" gpu HCA-1 \"\n"
	"[1](2c90300000031) \"S-0002c90300000010\"[3] # lid 12 lmc 0\n"
	"Ca 1 \"H-0002c90300000040\" # \"gpu HCA-2\"\n"
	"[1](2c90300000041) \"S-0002c90300000010\"[4] # lid 13 lmc 0\n";

static int set_up(void **state)
{
	struct lr_topology *topology = NULL;
	struct lr_error error;
	int result = lr_parse_topology("fabric", fabric, strlen(fabric), &topology, &error);

	*state = topology;
	return result;
}

static int tear_down(void **state)
{
	lr_topology_unref(*state);
	return 0;
}

static void each_way_to_name_a_target(void **state)
{
	static const struct {
		const char *name;
		uint32_t node, number;
	} cases[] = {
		{ "MF0;top:MQM8700/U1", 0, 0 },
		{ "top", 0, 0 },
		{ "top:0", 0, 0 },
		{ "*mqm8700*", 0, 0 },
		{ "0x2c90300000010", 0, 0 },
		{ "S-0002C90300000010", 0, 0 },
		{ "0002:c903:0000:0010", 0, 0 },
		{ "1", 0, 0 },
		{ "top:3", 0, 3 },
		{ "top/3", 0, 3 },
		{ "top[3]", 0, 3 },
		{ "top port 3", 0, 3 },
		{ "1:3", 0, 3 },
		{ "t*:3", 0, 3 },
		{ "MF0;top:MQM8700/U1:3", 0, 3 },
		{ "top--gpu HCA-2", 0, 4 },
		{ "dual:2--top", 1, 2 },
		{ "DUAL", 1, 0 },
		{ "0x0002c90300000022", 1, 2 },
		{ "lid 10", 1, 2 },
		{ "0x7", 1, 1 },
		{ "gpu hca-1", 2, 0 },
		{ "0002c90300000041", 3, 0 },
	};
	const struct lr_topology *topology = *state;

	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		uint32_t port = topology->nodes[cases[i].node].first_port + cases[i].number;
		struct lr_target target = { 0 };
		struct lr_error error;

		if (lr_name_target(topology, cases[i].name, &target, &error))
			fail_msg("%s", error.text);
		assert_int_equal(target.node, cases[i].node);
		assert_int_equal(target.port, cases[i].number ? port : LR_NONE);
	}
}

static void ambiguous_and_unknown_names_fail(void **state)
{
	static const char *const unknown[] = {
		"", "to", "top:9", "dual:0", "99", "gpu--dual", "--"
	};
	struct lr_target target;
	struct lr_error error;

	assert_int_equal(lr_name_target(*state, "gpu", &target, &error), -ENOTUNIQ);
	assert_mentions(error.text, "0x0002c90300000030");
	assert_mentions(error.text, "0x0002c90300000040");
	assert_int_equal(lr_name_target(*state, "top--dual", &target, &error), -ENOTUNIQ);
	for (size_t i = 0; i < LR_COUNT(unknown); i++)
		assert_int_equal(lr_name_target(*state, unknown[i], &target, &error), -ENOENT);
}

static void an_end_is_a_switch_or_one_cabled_port(void **state)
{
	const struct lr_topology *topology = *state;
	struct lr_error error;
	uint32_t end;

	assert_int_equal(lr_name_end(topology, "top:3", &end, &error), 0);
	assert_int_equal(topology->ends[end].lid, 1);
	assert_int_equal(lr_name_end(topology, "gpu HCA-2", &end, &error), 0);
	assert_int_equal(topology->ends[end].lid, 13);
	assert_int_equal(lr_name_end(topology, "dual:2", &end, &error), 0);
	assert_int_equal(topology->ends[end].lid, 8);
	assert_int_equal(lr_name_end(topology, "dual", &end, &error), -ENOTUNIQ);
	assert_mentions(error.text, "port 2");
}

/* The descriptions of the targets with their ports, or else the error. */
static void assert_picks_in(const struct lr_topology *topology, const char *list,
			    const char *expected)
{
	struct lr_names *names = lr_names_new(topology);
	struct lr_target *targets;
	struct lr_error error;
	char found[512] = "";
	uint32_t count;

	if (lr_names_pick(names, list, &targets, &count, &error))
		assert_mentions(error.text, expected);
	for (uint32_t i = 0; i < count; i++) {
		sprintf(strchr(found, '\0'), "%s%s", i ? "," : "",
			topology->nodes[targets[i].node].name);
		if (targets[i].port != LR_NONE)
			sprintf(strchr(found, '\0'), ":%u",
				topology->ports[targets[i].port].number);
	}
	if (count)
		assert_string_equal(found, expected);
	free(targets);
	lr_names_free(names);
}

static void assert_picks(const char *list, const char *expected)
{
	struct lr_topology *topology = routed_fabric("rail rails=2 radix=24 pods=12", 1, 0);

	assert_picks_in(topology, list, expected);
	lr_topology_unref(topology);
}

static void host_lists_keep_their_order(void **state)
{
	(void)state;
	assert_picks("leaf[9-11,2]", "leaf9,leaf10,leaf11,leaf2");
	assert_picks("spine3, LEAF[0-1],", "spine3,leaf0,leaf1");
	assert_picks("leaf[10]", "leaf10");
	assert_picks("leaf1[1]", "leaf1:1");
	assert_picks("leaf[9-10]:13,spine0/2", "leaf9:13,leaf10:13,spine0:2");
	assert_picks("node[00009-00010] mlx5_[1,0]",
		     "node00009 mlx5_1,node00009 mlx5_0,node00010 mlx5_1,node00010 mlx5_0");
}

static void a_host_stands_for_all_its_adapters(void **state)
{
	(void)state;
	assert_picks("node00071", "node00071 mlx5_0,node00071 mlx5_1");
	assert_picks("node000[09-10]",
		     "node00009 mlx5_0,node00009 mlx5_1,node00010 mlx5_0,node00010 mlx5_1");
	assert_picks("node0007*", "is ambiguous");
}

static void a_list_fits_whole_or_not_at_all(void **state)
{
	(void)state;
	assert_picks("leaf[1-20]", "\"leaf12\", of the list");
	assert_picks("leaf[1-20]:13", "fits nothing");
	assert_picks("leaf[1-20]--spine0", "\"leaf12\", of the list");
	assert_picks("leaf1,lief2", "\"lief2\", of the list");
	assert_picks("node[0-4000000000]", "\"node0\", of the list");
	assert_picks("leaf[3-1]", "fits nothing");
	assert_picks("leaf[1-2", "fits nothing");
	assert_picks("leaf1[1-9]", "leaf11"); /* a glob, too */
}

static void either_side_may_add_a_domain(void **state)
{
	static const char *const cases[][2] = {
		{ "n1", "n1.a.org HCA-1,n1.a.org HCA-2" },
		{ "N[1,3] hca-1", "n1.a.org HCA-1,n3 HCA-1" },
		{ "n3.a.org", "n3 HCA-1" },
		{ "n[1,3].a.org HCA-1:1", "n1.a.org HCA-1:1,n3 HCA-1:1" },
		{ "n3.a.org--top", "n3 HCA-1:1" },
		{ "top:2,n3.b", "MF0;top.a.org:MQM8700/U1:2,n3 HCA-1" },
		{ "n2", "is ambiguous" },
		{ "n2 HCA-1", "is ambiguous" },
		{ "n1.b.org", "fits nothing" },
		/* None of these is a domain, and must not stand for the whole node. */
		{ "n3.1", "fits nothing" },
		{ "n3.p1", "fits nothing" },
		{ "n3.mlx5_0", "fits nothing" },
		{ "n3.a*", "fits nothing" },
	};
	static const char text[] = "Switch 8 \"S-10\" # \"MF0;top.a.org:MQM8700/U1\"\n"
				   "[1] \"H-21\"[1]\n[2] \"H-22\"[1]\n[3] \"H-23\"[1]\n"
				   "[4] \"H-24\"[1]\n[5] \"H-25\"[1]\n"
				   "Ca 1 \"H-21\" # \"n1.a.org HCA-1\"\n[1] \"S-10\"[1]\n"
				   "Ca 1 \"H-22\" # \"n1.a.org HCA-2\"\n[1] \"S-10\"[2]\n"
				   "Ca 1 \"H-23\" # \"n2.a.org HCA-1\"\n[1] \"S-10\"[3]\n"
				   "Ca 1 \"H-24\" # \"n2.b.org HCA-1\"\n[1] \"S-10\"[4]\n"
				   "Ca 1 \"H-25\" # \"n3 HCA-1\"\n[1] \"S-10\"[5]\n";
	struct lr_topology *topology = NULL;
	struct lr_target target;
	struct lr_error error;

	(void)state;
	assert_int_equal(lr_parse_topology("fabric", text, strlen(text), &topology, &error), 0);
	for (size_t i = 0; i < LR_COUNT(cases); i++)
		assert_picks_in(topology, cases[i][0], cases[i][1]);
	assert_int_equal(lr_name_target(topology, "n1 HCA-2", &target, &error), 0);
	assert_string_equal(topology->nodes[target.node].name, "n1.a.org HCA-2");
	lr_topology_unref(topology);
}

/* `descriptions` has semicolons between; each one's GUID is its place, from 1. */
static void assert_listed(const char *descriptions, const char *expected)
{
	struct lr_host_list list = { 0 };
	char *copy = lr_format("%s", descriptions), *rest = copy, *text;

	for (uint64_t guid = 1; (text = strsep(&rest, ";")); guid++)
		lr_list_host(&list, text, guid);
	text = lr_host_list_finish(&list);
	assert_string_equal(text, expected);
	free(text);
	free(copy);
}

static void hosts_are_written_as_a_list(void **state)
{
	(void)state;
	assert_listed("n003 mlx5_0;n001 mlx5_0;n002 mlx5_0;n001 mlx5_1;n100", "n[001-003,100]");
	assert_listed("n9;n10;n8;n11;login;n;gpu7", "gpu7,login,n,n[8-11]");
	assert_listed("n9;n010;n09;n10;n099;n100", "n[9,09-10,010,099-100]");
	assert_listed("r1n1;r2n1;r1n2;a1-ib;a2-ib", "a1-ib,a2-ib,r1n[1-2],r2n1");
	assert_listed("n4294967295;n4294967296", "n4294967295,n4294967296");
	assert_listed(
		"localhost HCA-1;MT4123 ConnectX6 Mellanox Technologies;;a,b",
		"0x0000000000000001,0x0000000000000002,0x0000000000000003,0x0000000000000004");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_way_to_name_a_target),
		cmocka_unit_test(ambiguous_and_unknown_names_fail),
		cmocka_unit_test(an_end_is_a_switch_or_one_cabled_port),
		cmocka_unit_test(host_lists_keep_their_order),
		cmocka_unit_test(a_host_stands_for_all_its_adapters),
		cmocka_unit_test(a_list_fits_whole_or_not_at_all),
		cmocka_unit_test(either_side_may_add_a_domain),
		cmocka_unit_test(hosts_are_written_as_a_list),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
