#include "libroute/plan/drains.h"

#include "libroute/topology/builder.h"
#include "libroute/topology/sets.h"

#include <errno.h>
#include <stdlib.h>

struct lr_topology *lr_topology_drained(struct lr_topology *topology, const struct lr_drain *drains,
					uint32_t count)
{
	struct lr_topology *copy = NULL;

	for (const struct lr_drain *drain = drains; count--; drain++) {
		uint32_t node = lr_find_node(topology, drain->node_guid);

		for (uint32_t number = 1;
		     node != LR_NONE && number <= topology->nodes[node].port_count; number++) {
			uint32_t port = topology->nodes[node].first_port + number;

			if ((drain->port && drain->port != number) ||
			    (topology->ports[port].avoid & LR_PORT_DRAINED))
				continue;
			if (!copy)
				copy = lr_topology_copy(topology);
			copy->ports[port].avoid |= LR_PORT_DRAINED;
		}
	}
	if (!copy)
		return lr_topology_ref(topology);
	lr_choose_links(copy);
	return copy;
}

/* Sets of ends that cables without a drain join. */
static uint32_t *join_undrained(const struct lr_topology *topology)
{
	uint32_t *sets = lr_sets_new(topology->end_count);

	for (const struct lr_port *port = topology->ports;
	     port < topology->ports + topology->port_count; port++) {
		if (port->peer == LR_NONE)
			continue;

		const struct lr_port *far = &topology->ports[port->peer];

		if (!((port->avoid | far->avoid) & LR_PORT_DRAINED))
			lr_sets_join(
				sets,
				port->end == LR_NONE ? topology->first_end[port->node] : port->end,
				far->end == LR_NONE ? topology->first_end[far->node] : far->end);
	}
	return sets;
}

int lr_check_drain(struct lr_topology *drained, struct lr_drain drain, uint32_t manager_end,
		   struct lr_error *error)
{
	struct lr_topology *more = lr_topology_drained(drained, &drain, 1);
	uint32_t *before = join_undrained(drained), *after = join_undrained(more);
	uint32_t sw = drained->ends[manager_end].sw;
	/* The manager's own cable counts like any host's. */
	uint32_t root = sw == LR_NONE ? manager_end : drained->first_end[sw];
	uint32_t example = LR_NONE, cut_off = 0;

	for (uint32_t e = 0; e < drained->end_count; e++)
		if (drained->ends[e].kind == LR_DEST_HOST &&
		    lr_sets_find(before, e) == lr_sets_find(before, root) &&
		    lr_sets_find(after, e) != lr_sets_find(after, root) && !cut_off++)
			example = e;
	free(after);
	free(before);
	lr_topology_unref(more);
	if (cut_off)
		return lr_fail(error, -EPERM, "that would cut off %u host port%s, among them %s",
			       cut_off, cut_off == 1 ? "" : "s",
			       lr_end_label(drained, example).text);
	return 0;
}
