/* The fabric as data for a drawing. Cables are rows, not objects: there may be 100,000. */
#include "command/render.h"
#include "libroute/tables/score.h"
#include "libroute/topology/shape.h"
#include "model/absences.h"
#include "model/findings.h"

#include <stdlib.h>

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

/* Returns each node's number in the picture, or LR_NONE for one that is not drawn. */
static uint32_t *list_missing_nodes(const struct view *view, const struct lr_shape *shape,
				    json_t *list)
{
	const struct lr_topology *expected = shape->topology;
	uint32_t *numbers = lr_alloc(expected->node_count, sizeof(*numbers));

	for (uint32_t node = 0; node < expected->node_count; node++) {
		uint64_t guid = expected->nodes[node].guid;
		const struct roster_node *known = roster_find(&view->intent->roster, guid);

		numbers[node] = lr_find_node(view->topology, guid);
		if (numbers[node] != LR_NONE || !known || !known->gone_ms)
			continue;

		json_t *object = describe_node(shape, node);

		json_merge(object, json_pack("{s:I, s:b}", "since_ms", (json_int_t)known->gone_ms,
					     "planned", false));
		numbers[node] = view->topology->node_count + json_array_size(list);
		json_array_append_new(list, object);
	}
	return numbers;
}

static uint32_t number_of(const struct lr_topology *expected, const uint32_t *numbers,
			  uint64_t guid)
{
	uint32_t node = lr_find_node(expected, guid);

	return node == LR_NONE ? LR_NONE : numbers[node];
}

static void list_missing_cables(const struct view *view, const struct lr_topology *expected,
				const uint32_t *numbers, json_t *list)
{
	const struct roster *roster = &view->intent->roster;

	for (uint32_t i = 0; i < roster->cable_count; i++) {
		const struct roster_cable *cable = &roster->cables[i];

		if (!cable_is_missing(view, cable))
			continue;

		uint32_t node = number_of(expected, numbers, cable->node_guid);
		uint32_t peer = number_of(expected, numbers, cable->peer_guid);

		if (node != LR_NONE && peer != LR_NONE)
			json_array_append_new(list, json_pack("[i, i, i, i, I, b]", peer,
							      cable->peer_port, node, cable->port,
							      (json_int_t)cable->gone_ms,
							      cable_is_planned(view, cable)));
	}
}

/* Of the picture's nodes or of the missing ones; or NULL. */
static json_t *drawn_node(const json_t *picture, uint32_t number)
{
	const json_t *present = json_object_get(picture, "nodes");
	const json_t *missing = json_object_get(json_object_get(picture, "missing"), "nodes");

	return number < json_array_size(present)
		       ? json_array_get(present, number)
		       : json_array_get(missing, number - json_array_size(present));
}

static void mark_planned(const json_t *picture, const struct absence *absence,
			 const struct lr_topology *expected, const uint32_t *numbers)
{
	for (uint32_t i = 0; absence->planned && i <= absence->host_count; i++) {
		const struct roster_node *node = i ? absence->hosts[i - 1] : absence->node;

		if (node->gone_ms)
			json_object_set_new(
				drawn_node(picture, number_of(expected, numbers, node->guid)),
				"planned", json_true());
	}
}

void json_add_missing_picture(json_t *picture, const struct view *view)
{
	struct absences absences = absences_find(view);
	json_t *nodes = json_array(), *cables = json_array();

	json_object_set_new(picture, "missing",
			    json_pack("{s:o, s:o}", "nodes", nodes, "cables", cables));
	if (!absences.count)
		return;

	struct lr_topology *expected = expected_topology(view, false);
	struct lr_shape shape = lr_shape_find(expected);
	uint32_t *numbers = list_missing_nodes(view, &shape, nodes);

	list_missing_cables(view, expected, numbers, cables);
	for (uint32_t i = 0; i < absences.count; i++)
		mark_planned(picture, &absences.items[i], expected, numbers);
	for (uint32_t sw = 0; shape.layered && sw < expected->switch_count; sw++) {
		json_t *node = drawn_node(picture, numbers[sw]);

		json_object_set_new(node, "level", json_integer(shape.level[sw]));
		json_object_set_new(node, "family", json_integer(numbers[shape.family[sw]]));
	}
	if (shape.layered)
		json_object_set_new(picture, "layered", json_true());
	free(numbers);
	lr_shape_clear(&shape);
	lr_topology_unref(expected);
	absences_clear(&absences);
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
