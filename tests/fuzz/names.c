/* Names of nodes, ports and cables, which reach the daemon from its clients. */
#include "libroute/topology/names.h"

#include "libroute/formats/generate.h"
#include "tests/fuzz/target.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *name = memcpy(lr_alloc(size + 1, 1), data, size);
	struct lr_topology *topology;
	struct lr_target target;
	struct lr_error error;
	uint32_t end;

	if (lr_generate("fat-tree radix=4", 1, &topology, &error))
		abort();
	if (!lr_name_target(topology, name, &target, &error) && target.port != LR_NONE &&
	    topology->ports[target.port].node != target.node)
		abort();
	if (!lr_name_end(topology, name, &end, &error) && end >= topology->end_count)
		abort();
	lr_topology_unref(topology);
	free(name);
	return 0;
}
