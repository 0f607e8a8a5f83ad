/* The fabric as data for a drawing. Cables are rows, not objects: there may be 100,000. */
#include "command/render.h"
#include "libroute/tables/score.h"
#include "libroute/topology/shape.h"
#include "model/findings.h"

static json_t *describe_node(const struct lr_shape *shape, uint32_t index)
{
	const struct lr_topology *topology = shape->topology;
	const struct lr_node *node = &topology->nodes[index];
	json_t *lids = json_array(), *ends = json_array();
	json_t *object = json_node(topology, index);

	json_merge(object, json_pack("{s:i, s:o, s:o}", "ports", node->port_count, "lids", lids,
				     "ends", ends));
	for (uint32_t number = 0; number <= node->port_count; number++) {
		const struct lr_port *port = lr_node_port(topology, index, number);

		if (port->end == LR_NONE)
			continue;
		if (port->lid)
			json_array_append_new(lids, json_integer(port->lid));
		json_array_append_new(ends, json_pack("[i, o, i, i]", number, json_guid(port->guid),
						      port->lid, port->lmc));
	}
	if (index < topology->switch_count && node->system_guid)
		json_object_set_new(object, "system_guid", json_guid(node->system_guid));
	if (node->aggregation)
		json_object_set_new(object, "aggregation", json_true());
	if (shape->layered && index < topology->switch_count) {
		json_object_set_new(object, "level", json_integer(shape->level[index]));
		json_object_set_new(object, "family", json_integer(shape->family[index]));
	}
	return object;
}

json_t *json_picture(const struct lr_topology *topology, const struct lr_routes *routes)
{
	struct lr_shape shape = lr_shape_find(topology);
	const uint64_t *loads = routes ? lr_routes_loads(routes) : NULL;
	json_t *nodes = json_array(), *cables = json_array(), *avoided = json_array();

	for (uint32_t node = 0; node < topology->node_count; node++)
		json_array_append_new(nodes, describe_node(&shape, node));
	for (uint32_t index = 0; index < topology->port_count; index++) {
		const struct lr_port *port = &topology->ports[index];

		if (!names_a_cable(topology, index))
			continue;

		const struct lr_port *peer = &topology->ports[port->peer];

		if (port->avoid | peer->avoid)
			json_array_append_new(avoided,
					      json_integer((json_int_t)json_array_size(cables)));
		json_array_append_new(
			cables, json_pack("[i, i, I, i, i, I, s]", peer->node, peer->number,
					  (json_int_t)(loads ? loads[port->peer] : 0), port->node,
					  port->number, (json_int_t)(loads ? loads[index] : 0),
					  rate_label(port).text));
	}

	json_t *picture = json_pack("{s:i, s:b, s:b, s:s?, s:o, s:o, s:o}", "switches",
				    topology->switch_count, "layered", shape.layered, "routed",
				    routes != NULL, "engine", routes ? routes->engine : NULL,
				    "nodes", nodes, "cables", cables, "avoided", avoided);

	lr_shape_clear(&shape);
	return picture;
}

static json_int_t thousandths(double share)
{
	return (json_int_t)(share * 1000 + 0.5);
}

/* Bytes a second; the time spent sending and waiting, in thousandths; and recent errors. */
static json_t *measure_port(const struct lr_topology *topology, const struct counter_table *table,
			    uint32_t index)
{
	const struct port_counters *counters = counters_find(table, topology, index);
	const struct lr_port *port = &topology->ports[index];
	json_int_t errors = 0;

	if (!counters || counters->failing)
		return json_null();
	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
		errors += counters->recent[counter];
	return json_pack("[I, I, I, I]", (json_int_t)counters->transmit_rate,
			 thousandths(counters_busy_share(port, (double)counters->transmit_rate, 1)),
			 thousandths(counters_wait_share(port, (double)counters->wait_rate, 1)),
			 errors);
}

/* `ports` has two entries for each cable: its first end, then its second. */
json_t *json_measured(const struct lr_topology *topology, const struct counter_table *table)
{
	json_t *ports = json_array();

	for (uint32_t index = 0; index < topology->port_count; index++) {
		if (!names_a_cable(topology, index))
			continue;
		json_array_append_new(ports,
				      measure_port(topology, table, topology->ports[index].peer));
		json_array_append_new(ports, measure_port(topology, table, index));
	}
	return json_pack("{s:I, s:I, s:o}", "read_ms", (json_int_t)table->wall_ms,
			 "recent_since_ms", (json_int_t)table->recent_since_ms, "ports", ports);
}
