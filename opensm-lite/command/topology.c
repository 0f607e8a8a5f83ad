/* The nodes and the cables. */
#include "command/answers.h"
#include "command/selection.h"
#include "libroute/formats/topology_file.h"
#include "libroute/tables/score.h"
#include "libroute/topology/sets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int query_topology(const struct view *view, const struct request *request, json_t **result,
		   struct lr_error *error)
{
	(void)request;
	(void)error;
	*result = json_pack("{s:o}", "text", json_written(view->topology, lr_topology_write));
	return 0;
}

static json_t *describe_address(const struct lr_topology *topology, const struct lr_port *port)
{
	const struct lr_end *end = &topology->ends[port->end];
	json_t *address = json_pack("{s:i, s:o, s:i, s:i}", "port", port->number, "port_guid",
				    json_guid(end->guid), "lid", end->lid, "lmc", end->lmc);

	if (port->peer != LR_NONE) {
		json_object_set_new(address, "rate", json_string(rate_label(port).text));
		json_object_set_new(address, "peer", json_port(topology, port->peer));
	}
	return address;
}

static json_t *describe_node(const struct view *view, uint32_t index)
{
	const struct lr_topology *topology = view->topology;
	const struct details *details = view->snapshot->details;
	struct firmware firmware =
		details ? details->nodes[index].firmware : (struct firmware){ 0 };
	const struct lr_node *node = &topology->nodes[index];
	json_t *object = json_node(topology, index), *addresses = json_array();
	int cabled = 0;

	for (uint32_t number = 0; number <= node->port_count; number++) {
		const struct lr_port *port = lr_node_port(topology, index, number);

		cabled += port->peer != LR_NONE;
		if (port->end != LR_NONE)
			json_array_append_new(addresses, describe_address(topology, port));
	}
	json_merge(object, json_pack("{s:o, s:i, s:i, s:i, s:i, s:o}", "system_guid",
				     json_guid(node->system_guid), "vendor_id", node->vendor_id,
				     "device_id", node->device_id, "ports", node->port_count,
				     "cabled_ports", cabled, "addresses", addresses));
	if (firmware.major || firmware.minor || firmware.sub_minor)
		json_object_set_new(object, "firmware",
				    json_sprintf("%u.%u.%04u", firmware.major, firmware.minor,
						 firmware.sub_minor));
	return object;
}

int query_nodes(const struct view *view, const struct request *request, json_t **result,
		struct lr_error *error)
{
	const struct lr_topology *topology = view->topology;
	struct selection selection;
	int failure = selection_make(&selection, topology, &request->select, error);

	if (failure)
		return failure;

	json_t *list = json_array();

	for (uint32_t i = 0; i < topology->node_count; i++) {
		const struct lr_node *node = &topology->nodes[selection.nodes[i]];

		if (memchr(selection.ports + node->first_port, true, node->port_count + 1))
			json_array_append_new(list, describe_node(view, selection.nodes[i]));
	}
	selection_clear(&selection);
	*result = json_pack("{s:o}", "nodes", list);
	return 0;
}

static json_t *describe_link(const struct view *view, uint32_t index)
{
	static const char *const states[] = { "unknown", "down", "init", "armed", "active" };
	const struct lr_topology *topology = view->topology;
	const struct lr_port *port = &topology->ports[index], *peer = &topology->ports[port->peer];
	uint8_t avoid = port->avoid | peer->avoid;
	json_t *link = json_pack(
		"{s:o, s:o, s:s, s:s, s:i, s:i, s:b, s:b}", "from", json_port(topology, index),
		"to", json_port(topology, port->peer), "rate", rate_label(port).text, "state",
		states[LR_MIN(LR_MIN(port->state, peer->state), LR_STATE_ACTIVE)], "mtu",
		LR_MIN(port->mtu, peer->mtu), "vls", LR_MIN(port->vls, peer->vls), "drained",
		lr_is_drained(topology, index), "held",
		avoid & (LR_PORT_FLAPPING | LR_PORT_FAULTY));

	if (view->snapshot->routes) {
		const uint64_t *loads = lr_routes_loads(view->snapshot->routes);

		json_object_set_new(link, "load", json_integer((json_int_t)loads[index]));
		json_object_set_new(link, "load_back", json_integer((json_int_t)loads[port->peer]));
	}
	return link;
}

/* A cable is shown once: from the end that was asked for, or a switch, or the first by name. */
static bool shows_cable(const struct lr_topology *topology, const struct selection *selection,
			const uint32_t *ranks, uint32_t port)
{
	uint32_t peer = topology->ports[port].peer;

	if (peer == LR_NONE || !selection->ports[port])
		return false;
	if (!selection->ports[peer])
		return true;

	uint32_t near = topology->ports[port].node, far = topology->ports[peer].node;

	if ((near < topology->switch_count) != (far < topology->switch_count))
		return near < topology->switch_count;
	return near == far ? port < peer : ranks[near] < ranks[far];
}

int query_links(const struct view *view, const struct request *request, json_t **result,
		struct lr_error *error)
{
	const struct lr_topology *topology = view->topology;
	struct selection selection;
	int failure = selection_make(&selection, topology, &request->select, error);

	if (failure)
		return failure;

	uint32_t *ranks = lr_ranks(selection.nodes, topology->node_count);
	json_t *list = json_array();

	for (uint32_t i = 0; i < topology->node_count; i++) {
		const struct lr_node *node = &topology->nodes[selection.nodes[i]];

		for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
		     port++)
			if (shows_cable(topology, &selection, ranks, port))
				json_array_append_new(list, describe_link(view, port));
	}
	free(ranks);
	selection_clear(&selection);
	*result = json_pack("{s:o}", "links", list);
	return 0;
}
