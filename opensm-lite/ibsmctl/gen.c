#include "ibsmctl/export.h"
#include "ibsmctl/output.h"
#include "libroute/formats/generate.h"
#include "libroute/formats/topology_file.h"

#include <stdlib.h>

static int run_gen(struct call *call)
{
	char *description = lr_format("%s", call->arguments[0]);
	struct lr_topology *topology = NULL;
	uint64_t seed = 1;

	for (uint32_t i = 1; i < call->argument_count; i++) {
		char *longer = lr_format("%s %s", description, call->arguments[i]);

		free(description);
		description = longer;
	}

	int status = option_number(call, "seed", UINT64_MAX, &seed);

	if (!status && lr_generate(description, seed, &topology, &call->error))
		status = EXIT_USAGE;
	if (!status)
		status = write_fabric(call, topology, call->json ? export_json : lr_topology_write);
	lr_topology_unref(topology);
	free(description);
	return status;
}

static const struct command_option options[] = {
	{ "seed", 0, "N", "picks GUIDs, random cables and failed ones (1)" },
	{ "out", 'o', "FILE", "write to this file" },
	{ 0 },
};

const struct command gen_command = {
	.name = "gen",
	.usage = "SHAPE [KEY=VALUE]...",
	.summary = "Generate a topology, as ibnetdiscover would print it",
	.details = "Shapes, with their defaults:\n"
		   "  fat-tree   levels=2 radix=8 pods=RADIX hosts=RADIX/2 parallel=1 rails=1\n"
		   "  rail       the same with rails=4: a host has an adapter on each rail\n"
		   "  ring       switches=7 hosts=2\n"
		   "  torus      sides=4x4 hosts=2\n"
		   "  hyperx     sides=4x4 hosts=2\n"
		   "  dragonfly  size=4 global=2 groups=SIZE*GLOBAL+1 hosts=2\n"
		   "  dragonfly+ groups=5 leaves=4 spines=LEAVES hosts=SPINES parallel=1\n"
		   "  slimfly    q=5 hosts=2\n"
		   "  random     switches=16 degree=4 hosts=2\n"
		   "hosts counts those on one switch or leaf; pods, the subtrees below the top.\n"
		   "Every shape takes failed=N or failed=P%, aggregation=1 and speed=EDR.\n",
	.example = "ibsmctl gen fat-tree levels=3 radix=24 failed=1% > plan.topo",
	.options = options,
	.least_arguments = 1,
	.most_arguments = 16,
	.run = run_gen,
};
