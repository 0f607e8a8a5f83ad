#include "query/selection.h"

#include "libroute/topology/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES = 256 };

static int compare_nodes(const void *one, const void *other, void *nodes)
{
	uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
	const struct lr_node *all = nodes;
	int order = strverscmp(all[a].name, all[b].name);

	return order ? order : (a > b) - (a < b);
}

static int select_name(struct selection *selection, const struct lr_topology *topology,
		       const char *name, struct lr_error *error)
{
	uint32_t count;
	struct lr_thing *things = lr_match_things(topology, name, &count);
	struct lr_thing none;

	for (const struct lr_thing *thing = things; thing && thing < things + count; thing++) {
		const struct lr_node *node = &topology->nodes[thing->node];

		if (thing->port != LR_NONE)
			selection->ports[thing->port] = true;
		else
			memset(selection->ports + node->first_port, true, node->port_count + 1);
	}
	free(things);
	return count ? 0 : lr_name_thing(topology, name, &none, error);
}

int selection_make(struct selection *selection, const struct lr_topology *topology,
		   const json_t *arguments, struct lr_error *error)
{
	const json_t *names = json_object_get(arguments, "select");
	size_t count = json_array_size(names);
	int result = 0;

	if (count > MOST_NAMES)
		return lr_fail(error, -E2BIG, "more than %d names: use a glob", MOST_NAMES);
	*selection = (struct selection){ !count, lr_alloc(topology->port_count, sizeof(bool)),
					 lr_alloc(topology->node_count, sizeof(uint32_t)) };
	memset(selection->ports, selection->everything, topology->port_count);
	for (size_t i = 0; i < count && !result; i++) {
		const char *name = json_string_value(json_array_get(names, i));

		result = select_name(selection, topology, name ? name : "", error);
	}
	if (result) {
		selection_clear(selection);
		return result;
	}
	for (uint32_t node = 0; node < topology->node_count; node++)
		selection->nodes[node] = node;
	qsort_r(selection->nodes, topology->node_count, sizeof(uint32_t), compare_nodes,
		topology->nodes);
	return 0;
}

void selection_clear(struct selection *selection)
{
	free(selection->ports);
	free(selection->nodes);
}

json_t *json_end(const struct lr_topology *topology, uint32_t end)
{
	json_t *object = json_port(topology, topology->ends[end].port);

	json_object_set_new(object, "port_guid", json_guid(topology->ends[end].guid));
	json_object_set_new(object, "lid", json_integer(topology->ends[end].lid));
	return object;
}
