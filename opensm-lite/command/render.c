#include "command/render.h"

#include <inttypes.h>
#include <stdlib.h>

json_t *json_guid(uint64_t guid)
{
	return json_sprintf("0x%016" PRIx64, guid);
}

json_t *json_written(const struct lr_topology *topology,
		     void (*write_text)(FILE *file, const struct lr_topology *topology))
{
	char *text;
	size_t size;
	FILE *file = lr_open_text(&text, &size);

	write_text(file, topology);
	fclose(file);

	json_t *string = json_stringn(text, size);

	free(text);
	return string;
}

json_t *json_named(const struct lr_node *node)
{
	return json_pack("{s:o, s:o, s:s}", "name", json_text(node->name), "guid",
			 json_guid(node->guid), "type",
			 node->type ? node_type_name(node->type) : "");
}

json_t *json_node(const struct lr_topology *topology, uint32_t node)
{
	return json_named(&topology->nodes[node]);
}

json_t *json_port(const struct lr_topology *topology, uint32_t port)
{
	json_t *object = json_node(topology, topology->ports[port].node);

	json_object_set_new(object, "port", json_integer(topology->ports[port].number));
	return object;
}

void json_add_counts(json_t *object, const struct lr_topology *topology)
{
	json_merge(object, json_pack("{s:i, s:i, s:i, s:i}", "switches", topology->switch_count,
				     "end_ports", topology->end_port_count, "hosts",
				     topology->host_count, "cables", topology->cable_count));
}

json_t *json_end(const struct lr_topology *topology, uint32_t end)
{
	json_t *object = json_port(topology, topology->ends[end].port);

	json_object_set_new(object, "port_guid", json_guid(topology->ends[end].guid));
	json_object_set_new(object, "lid", json_integer(topology->ends[end].lid));
	return object;
}

static const struct lr_node *find_node(const struct lr_topology *topology, uint64_t guid)
{
	uint32_t node = topology ? lr_find_node(topology, guid) : LR_NONE;

	return node == LR_NONE ? NULL : &topology->nodes[node];
}

json_t *json_place(const struct view *view, uint64_t node_guid, uint8_t port)
{
	const struct lr_node *node = find_node(view->topology, node_guid);

	if (!node && view->counters)
		node = find_node(view->counters->topology, node_guid);

	const struct roster_node *known =
		!node && view->intent ? roster_find(&view->intent->roster, node_guid) : NULL;
	struct lr_node absent =
		known ? roster_describe(known) : (struct lr_node){ .guid = node_guid };
	json_t *place = json_named(node ? node : &absent);

	if (port)
		json_object_set_new(place, "port", json_integer(port));
	return place;
}

json_t *json_compared(const struct lr_routes *routes)
{
	json_t *list = json_array();

	for (uint32_t i = 0; routes && i < routes->compared_count; i++) {
		const struct lr_comparison *one = &routes->compared[i];

		json_array_append_new(list, json_pack("{s:o, s:b, s:I, s:f}", "engine",
						      json_text(one->engine), "refined",
						      one->refined, "max_load",
						      (json_int_t)one->max_load, "ebb", one->ebb));
	}
	return list;
}

json_t *json_gaps(const struct lr_gaps *gaps)
{
	static const char *const kinds[] = {
		[LR_GAP_LIDS] = "lids", [LR_GAP_VLS] = "vls", [LR_GAP_MULTICAST] = "multicast"
	};
	json_t *list = json_array();

	for (const struct lr_gap *gap = gaps->items; gap < gaps->items + gaps->count; gap++)
		json_array_append_new(list,
				      json_pack("{s:s, s:o, s:o}", "kind", kinds[gap->kind], "text",
						json_text(gap->text), "why", json_text(gap->why)));
	return list;
}
