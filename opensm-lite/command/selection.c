#include "command/selection.h"

#include "libroute/topology/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
	struct lr_target *targets = lr_match_targets(topology, name, &count);
	struct lr_target none;

	for (const struct lr_target *target = targets; target && target < targets + count;
	     target++) {
		const struct lr_node *node = &topology->nodes[target->node];

		if (target->port != LR_NONE)
			selection->ports[target->port] = true;
		else
			memset(selection->ports + node->first_port, true, node->port_count + 1);
	}
	free(targets);
	return count ? 0 : lr_name_target(topology, name, &none, error);
}

int selection_make(struct selection *selection, const struct lr_topology *topology,
		   const struct name_list *names, struct lr_error *error)
{
	int result = 0;

	*selection =
		(struct selection){ !names->count, lr_alloc(topology->port_count, sizeof(bool)),
				    lr_alloc(topology->node_count, sizeof(uint32_t)) };
	memset(selection->ports, selection->everything, topology->port_count);
	for (uint32_t i = 0; i < names->count && !result; i++)
		result = select_name(selection, topology, names->items[i], error);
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

/* Returns whether the target is a host at all. */
static bool add_hosts(const struct lr_topology *topology, struct lr_target target, bool *listed,
		      uint32_t *ends, uint32_t *count)
{
	const struct lr_node *node = &topology->nodes[target.node];
	bool any = false;

	for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
	     port++) {
		uint32_t end = topology->ports[port].end;

		if (end == LR_NONE || topology->ends[end].kind != LR_DEST_HOST ||
		    (target.port != LR_NONE && target.port != port))
			continue;
		if (!listed[end])
			ends[(*count)++] = end;
		any = listed[end] = true;
	}
	return any;
}

int select_hosts(const struct lr_topology *topology, const struct name_list *names, uint32_t **ends,
		 uint32_t *count, struct lr_error *error)
{
	struct lr_names *index = lr_names_new(topology);
	bool *listed = lr_alloc(topology->end_count, sizeof(*listed));
	int failure = 0;

	*ends = lr_alloc(topology->end_count, sizeof(**ends));
	*count = 0;
	for (uint32_t i = 0; i < names->count && !failure; i++) {
		struct lr_target *targets;
		uint32_t found;
		bool any = false;

		failure = lr_names_match(index, names->items[i], &targets, &found, error);
		for (uint32_t t = 0; t < found; t++)
			any |= add_hosts(topology, targets[t], listed, *ends, count);
		if (!failure && !any)
			failure =
				lr_fail(error, -EINVAL, "\"%.128s\" fits no host", names->items[i]);
		free(targets);
	}
	free(listed);
	lr_names_free(index);
	return failure;
}
