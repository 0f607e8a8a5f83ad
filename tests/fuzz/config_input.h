/* Loads fuzzer input as one of the configuration's files, and uses the result. */
#ifndef TESTS_FUZZ_CONFIG_INPUT_H
#define TESTS_FUZZ_CONFIG_INPUT_H

#include "config/options.h"
#include "config/rules.h"
#include "libroute/formats/generate.h"
#include "tests/fuzz/target.h"

static void use_policy(struct config *config)
{
	struct lr_topology *topology;
	struct lr_error error;

	if (lr_generate("ring switches=3 hosts=1", 1, &topology, &error))
		abort();
	struct policy *policy = policy_new(config, topology, topology->ends[1].guid);

	for (uint32_t end = 0; end < topology->end_count; end++) {
		uint16_t present[4] = { 0xffff, 1 }, wanted[4];
		uint8_t block[VLARB_BLOCK_SIZE];
		struct qos_query query = { end, 1, 0x10001, 7, 0xffff, true, true };

		policy_lay_pkeys(policy, end, present, wanted, 4);
		policy_vlarb(policy, NULL, topology->ends[end].port, 1 + end % 4, 64, 8, block);
		policy_shared_pkey(policy, end, 1, policy_match(policy, &query));
		/* Whatever the files say, every port can reach the manager. */
		if (!policy_may_talk(policy, end, 1, PKEY_DEFAULT))
			abort();
	}
	policy_unref(policy);
	lr_topology_unref(topology);
}

/* From memory, so that no file that the input names is ever opened. */
static int fuzz_config_file(config_reader *reader, const uint8_t *data, size_t size)
{
	struct config *config;
	struct lr_lines lines;
	struct lr_error error;
	char *report;
	size_t length;

	if (config_from_pairs(NULL, &config, &error) ||
	    lr_lines_open_memory(&lines, "input", data, size, &error))
		abort();
	config->qos = size % 2;
	config_read_lines(config, &lines, reader);

	FILE *out = open_memstream(&report, &length);

	foreign_map_engines(config);
	config_print_report(config, out);
	if (!config_print_mistakes(config, out))
		use_policy(config);
	fclose(out);
	free(report);
	lr_lines_close(&lines);
	config_unref(config);
	return 0;
}

#endif
