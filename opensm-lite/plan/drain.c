#include "plan/plan.h"

#include <errno.h>
#include <stdlib.h>

static void mark_drain(const struct lr_topology *topology, const struct drain_record *drain,
		       bool *drained)
{
	uint32_t node = lr_find_node(topology, drain->node_guid);

	for (uint32_t number = 1; node != LR_NONE && number <= topology->nodes[node].port_count;
	     number++) {
		uint32_t index = topology->nodes[node].first_port + number;

		if (topology->ports[index].peer != LR_NONE &&
		    (!drain->port || drain->port == number))
			drained[index] = drained[topology->ports[index].peer] = true;
	}
}

static void reach_from(const struct lr_topology *topology, uint32_t start, const bool *drained,
		       bool *reached)
{
	uint32_t *queue = lr_alloc(topology->switch_count, sizeof(*queue));
	uint32_t count = 0;

	reached[queue[count++] = start] = true;
	for (uint32_t head = 0; head < count; head++) {
		const struct lr_node *node = &topology->nodes[queue[head]];

		for (uint32_t index = node->first_port + 1;
		     index <= node->first_port + node->port_count; index++) {
			uint32_t peer = topology->ports[index].peer;
			uint32_t sw = peer == LR_NONE ? LR_NONE : topology->ports[peer].node;

			if (!drained[index] && sw < topology->switch_count && !reached[sw])
				reached[queue[count++] = sw] = true;
		}
	}
	free(queue);
}

int plan_check_drain(const struct lr_topology *topology, uint32_t local_end,
		     const struct drain_record *drains, uint32_t count, struct lr_error *error)
{
	bool *drained = lr_alloc(topology->port_count, sizeof(*drained));
	bool *reached = lr_alloc(topology->switch_count, sizeof(*reached));
	uint32_t home = topology->ends[local_end].sw;
	uint32_t example = LR_NONE;
	uint32_t cut_off = 0;

	for (uint32_t i = 0; i < count; i++)
		mark_drain(topology, &drains[i], drained);
	if (home != LR_NONE)
		reach_from(topology, home, drained, reached);
	for (uint32_t index = 0; index < topology->end_count; index++) {
		const struct lr_end *end = &topology->ends[index];

		if (end->kind == LR_DEST_HOST &&
		    (drained[end->port] || (end->sw != LR_NONE && !reached[end->sw])) && !cut_off++)
			example = index;
	}
	free(drained);
	free(reached);
	if (cut_off)
		return lr_fail(error, -EPERM, "that would cut off %u host port%s, among them %s",
			       cut_off, cut_off == 1 ? "" : "s",
			       lr_end_label(topology, example).text);
	return 0;
}
