#include "ibsmctl/export.h"
#include "ibsmctl/output.h"
#include "ibsmctl/source.h"
#include "libroute/formats/topology_file.h"

static int run_save(struct call *call)
{
	struct lr_topology *topology;
	int status = source_load(call, NULL, &topology);

	if (!status)
		status = write_fabric(call, topology, call->json ? export_json : lr_topology_write);
	lr_topology_unref(topology);
	return status;
}

static const struct command_option options[] = {
	{ "at", 0, "TIME", "as it was then: \"2025-03-01 03:00\", 03:00, or 2h ago" },
	{ "out", 'o', "FILE", "write to this file" },
	{ 0 },
};

const struct command save_command = {
	.name = "save",
	.usage = "",
	.summary = "Write the fabric as ibnetdiscover text, which ibsim loads",
	.example = "ibsmctl save --at 03:00 > last-night.topo",
	.options = options,
	.shared = TAKES_SOURCE,
	.run = run_save,
};
