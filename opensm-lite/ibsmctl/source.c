#include "ibsmctl/source.h"

#include "libroute/formats/guid_files.h"
#include "libroute/formats/topology_file.h"

static int rename_nodes(struct call *call, struct lr_topology *topology)
{
	const char *path = option_value(call, "node-name-map");
	struct lr_name_map *map = NULL;

	if (path && lr_read_name_map(path, &map, &call->error))
		return EXIT_USAGE;
	lr_apply_name_map(map, topology);
	lr_name_map_free(map);
	return EXIT_FINE;
}

int source_load(struct call *call, const char *path, struct lr_topology **topology)
{
	*topology = NULL;
	if (!path)
		path = option_value(call, "topology");
	if (!path)
		return lr_fail(&call->error, EXIT_USAGE, "name a topology file");
	if (lr_read_topology(path, topology, &call->error))
		return EXIT_USAGE;

	int status = rename_nodes(call, *topology);

	if (status) {
		lr_topology_unref(*topology);
		*topology = NULL;
	}
	return status;
}
