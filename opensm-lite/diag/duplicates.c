/* LIDs and descriptions that are used twice. A second GUID never gets into a topology. */
#include "diag/checks.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

static const struct check same_lid = {
	"duplicate_lid", SEVERITY_ERROR, "Ports share a LID",
	"Only one of them gets its packets. Make the master sweep, and look for a second manager."
};
static const struct check same_description = {
	"duplicate_description", SEVERITY_WARNING, "Nodes share a description",
	"Run rdma-ndd on those hosts, name the switches, or tell them apart in a node-name map."
};

static void check_lids(struct diagnosis *diagnosis, const struct lr_topology *topology)
{
	uint32_t *holder = lr_none_array(LR_LID_LIMIT);

	for (uint32_t index = 0; index < topology->port_count; index++) {
		const struct lr_port *port = &topology->ports[index];
		uint32_t limit = LR_MIN(port->lid + (1U << port->lmc), LR_LID_LIMIT);

		for (uint32_t lid = port->lid; port->end != LR_NONE && lid && lid < limit; lid++) {
			if (holder[lid] == LR_NONE) {
				holder[lid] = index;
				continue;
			}
			struct finding_case *found = findings_add(
				diagnosis, &same_lid, "LID %u is on %s and on %s", lid,
				lr_end_label(topology, topology->ports[holder[lid]].end).text,
				lr_end_label(topology, port->end).text);

			places_add(found, topology, holder[lid]);
			places_add(found, topology, index);
			break;
		}
	}
	free(holder);
}

static int by_name(const void *one, const void *other, void *nodes)
{
	const struct lr_node *a = (const struct lr_node *)nodes + *(const uint32_t *)one;
	const struct lr_node *b = (const struct lr_node *)nodes + *(const uint32_t *)other;
	int order = strcmp(a->name, b->name);

	return order ? order : (a->guid > b->guid) - (a->guid < b->guid);
}

/* Files without node GUIDs make a node of each port, and an adapter numbers its ports in a row. */
static bool are_one_device(const struct lr_node *one, const struct lr_node *next)
{
	if (one->system_guid && one->system_guid == next->system_guid)
		return true;
	return one->type != LR_NODE_SWITCH && !one->device_id && next->guid == one->guid + 1 &&
	       one->port_count != next->port_count;
}

static void report_namesakes(struct diagnosis *diagnosis, const struct lr_topology *topology,
			     const uint32_t *nodes, uint32_t count)
{
	uint32_t devices = 1, other = 0;

	for (uint32_t i = 1; i < count; i++)
		if (!are_one_device(&topology->nodes[nodes[i - 1]], &topology->nodes[nodes[i]])) {
			devices++;
			other = nodes[i];
		}
	if (devices == 1)
		return;

	struct finding_case *found = findings_add(
		diagnosis, &same_description, "%u nodes%s %s and %s", devices,
		devices > 2 ? ", such as" : ":", lr_node_label(topology, nodes[0]).text,
		lr_node_label(topology, other).text);

	for (uint32_t i = 0; i < count; i++)
		places_add(found, topology, topology->nodes[nodes[i]].first_port);
}

static void check_descriptions(struct diagnosis *diagnosis, const struct lr_topology *topology)
{
	uint32_t *order = lr_alloc(topology->node_count, sizeof(*order));
	uint32_t count = 0;

	for (uint32_t node = 0; node < topology->node_count; node++)
		if (*topology->nodes[node].name && !topology->nodes[node].aggregation)
			order[count++] = node;
	qsort_r(order, count, sizeof(*order), by_name, topology->nodes);
	for (uint32_t first = 0, next = 0; first < count; first = next) {
		while (next < count && !strcmp(topology->nodes[order[first]].name,
					       topology->nodes[order[next]].name))
			next++;
		report_namesakes(diagnosis, topology, order + first, next - first);
	}
	free(order);
}

void check_duplicates(struct diagnosis *diagnosis, const struct lr_topology *topology)
{
	findings_checked(diagnosis, "duplicate_lid");
	check_lids(diagnosis, topology);
	findings_checked(diagnosis, "duplicate_description");
	check_descriptions(diagnosis, topology);
}
