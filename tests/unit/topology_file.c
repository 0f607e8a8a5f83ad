#include "libroute/formats/topology_file.h"

#include "libroute/topology/compare.h"
#include "tests/unit/routed.h"

#include <stdlib.h>
#include <string.h>

static struct lr_topology *parse(const char *text)
{
	struct lr_topology *topology = NULL;
	struct lr_error error;

	if (lr_parse_topology("text", text, strlen(text), &topology, &error))
		fail_msg("%s", error.text);
	return topology;
}

static char *to_text(const struct lr_topology *topology)
{
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	lr_topology_write(file, topology);
	assert_int_equal(fclose(file), 0);
	return lr_resize(text, size + 1, 1);
}

/* Takes over the topology. */
static void assert_survives_writing(struct lr_topology *topology)
{
	char *text = to_text(topology);
	struct lr_topology *reread = parse(text);
	char *again = to_text(reread);
	uint32_t count;

	free(lr_compare_topologies(topology, reread, &count));
	assert_int_equal(count, 0);
	assert_string_equal(text, again);
	free(again);
	free(text);
	lr_topology_unref(reread);
	lr_topology_unref(topology);
}

static void generated_fabrics_survive_writing(void **state)
{
	static const char *const shapes[] = { "fat-tree levels=3 radix=4 aggregation=1 speed=fdr10",
					      "random failed=3 speed=XDR",
					      "ring switches=1 hosts=254" };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(shapes); i++)
		assert_survives_writing(routed_fabric(shapes[i], i, i));
}

static void chassis_ports_routers_and_quotes_are_read(void **state)
{
	struct lr_topology *topology = parse(
		"Chassis 1 (guid 0x8f104003f1234)\n"
		"switchguid=0x8f1040040a001(8f1040040a002)\t# ISR9288 Line 1 Chip 1\n"
		"Switch\t24 \"S-0008f1040040a001\"\t\t# \"a \"big\" one\" base port 0 lid 6 lmc 0\n"
		"[13][ext 6]\t\"R-0008f1040040b000\"[2](8f1040040b002) \t# \"r\" lid 8 12xDDR\n"
		"[1]\t\"S-0008f1040040a001\"[2][ext 3]\n[2]\t\"S-0008f1040040a001\"[1]\n"
		"Rt\t2 \"R-0008f1040040b000\"\t\t# \"r lid 9\"\n"
		"[2](8f1040040b002) \t\"S-0008f1040040a001\"[13][ext 6]\t\t# lid 8 lmc 2 "
		"\"a \"big\" one\" lid 6 12xDDR s=2 w=8 v=3\n");
	const struct lr_port *router = lr_node_port(topology, 1, 2);

	(void)state;
	assert_string_equal(topology->nodes[0].name, "a \"big\" one");
	assert_false(topology->nodes[0].enhanced_port0);
	assert_int_equal(topology->ends[0].guid, 0x8f1040040a002);
	assert_int_equal(topology->ends[0].lid, 6);
	assert_int_equal(topology->cable_count, 2);
	assert_int_equal(topology->nodes[1].type, LR_NODE_ROUTER);
	assert_int_equal(router->lid, 8);
	assert_int_equal(router->lmc, 2);
	assert_int_equal(router->lanes, 12);
	assert_int_equal(router->speed, LR_DDR);
	assert_int_equal(router->vl_capability, 4);
	assert_survives_writing(topology);
}

static void two_adapters_need_no_switch(void **state)
{
	struct lr_topology *topology = parse("width=16\nextspeed=7\nHca 1 \"a\"\n[1] \"b\"[2]\n"
					     "Hca 2 \"b\"\n[2] \"a\"[1]\n");

	(void)state;
	assert_int_equal(topology->end_port_count, 2);
	assert_int_equal(lr_node_port(topology, 0, 1)->lanes, 2);
	assert_int_equal(lr_node_port(topology, 0, 1)->speed, LR_HDR);
	assert_survives_writing(topology);
}

static void mistakes_name_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ "", "text:1: the file is empty" },
		{ "hello\n", "text:1: no line describes a node" },
		{ "vendid=0x2c9\n", "text:1: the file ends before" },
		{ "\n[1] \"a\"[1]\n", "text:2: a port with no Switch" },
		{ "Switch 255 \"a\"\n", "text:1: a node has 1 to 254 ports" },
		{ "Switch 2 \"a\"\nSwitch 2 \"a\"\n", "text:2: \"a\" has the same GUID or name" },
		{ "Switch 2 \"a\"\nSwtch 2 \"S-0000000000000002\"\n", "text:2: expected Switch" },
		{ "Switch 2 \"a\"\n[3] \"a\"[1]\n", "text:2: \"a\" has no port 3" },
		{ "Switch 2 \"a\"\n[0] \"a\"[1]\n", "text:2: a cable from port 0" },
		{ "Switch 2 \"a\"\n[1] \"a\"[4294967298]\n", "text:2: a cable from port 1" },
		{ "Switch 2 \"a\"\n[1] \"a\"[1]\n", "cabled to itself" },
		{ "Switch 2 \"a\"\n[1] \"a\"[9]\n", "text:2: the two ends of a cable disagree" },
		{ "Switch 2 \"a\"\n[1] \"b\"[1]\n", "does not describe" },
		{ "Switch 3 \"a\"\n[1] \"a\"[2]\n[1] \"a\"[3]\n", "another cable, on line 2" },
		{ "Switch 2 \"a\" # \"a\" base port 0 lid 1 lmc 8\n", "text:1: LID 1 with LMC 8" },
		{ "SW 1 1 0x1 4x SDR 'a'\nSW 1 2 0x1 4x SDR - CA 2\n", "text:2: expected TYPE" },
		{ "{ SW Ports:08 SystemGUID:01", "text:1: the file is cut short" },
		{ "Switch: 0x1 s:\n0 1[ ] ==( 4X )==> 0 1[ ] \"h\"\n"
		  "Switch: 0x2 s:\n0 1[ ] ==( 4X )==> 0 1[ ] \"h\"\n",
		  "text:4: an earlier cable has the same LIDs" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct lr_topology *topology;
		struct lr_error error;

		assert_int_equal(lr_parse_topology("text", cases[i][0], strlen(cases[i][0]),
						   &topology, &error),
				 -EINVAL);
		assert_mentions(error.text, cases[i][1]);
	}
}

static void a_file_cut_anywhere_never_passes_for_a_smaller_fabric(void **state)
{
	struct lr_topology *whole = routed_fabric("fat-tree radix=4", 1, 0);
	char *text = to_text(whole);
	/* Before its first cable, the file is a complete one with a lone adapter. */
	size_t first_cable = strchr(text, '[') - text + 2;

	(void)state;
	for (size_t size = first_cable; size < strlen(text); size++) {
		struct lr_topology *part = NULL;
		struct lr_error error;

		if (!lr_parse_topology("text", text, size, &part, &error))
			assert_int_equal(part->cable_count, whole->cable_count);
		lr_topology_unref(part);
	}
	free(text);
	lr_topology_unref(whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generated_fabrics_survive_writing),
		cmocka_unit_test(chassis_ports_routers_and_quotes_are_read),
		cmocka_unit_test(two_adapters_need_no_switch),
		cmocka_unit_test(mistakes_name_their_line),
		cmocka_unit_test(a_file_cut_anywhere_never_passes_for_a_smaller_fabric),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
