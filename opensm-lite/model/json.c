#include "model/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text)
{
	size_t size = strlen(text) + 1;
	char *clean = lr_alloc(size, 1);

	lr_clean_text(clean, size, text, size);

	json_t *value = json_string(clean);

	free(clean);
	return value;
}

json_t *json_guid(uint64_t guid)
{
	return json_sprintf("0x%016" PRIx64, guid);
}

const char *node_type_name(uint8_t type)
{
	return type == LR_NODE_SWITCH ? "switch" : type == LR_NODE_ROUTER ? "router" : "adapter";
}

json_t *json_node(const struct lr_topology *topology, uint32_t node)
{
	const struct lr_node *subject = &topology->nodes[node];

	return json_pack("{s:o, s:o, s:s}", "name", json_text(subject->name), "guid",
			 json_guid(subject->guid), "type", node_type_name(subject->type));
}

json_t *json_port(const struct lr_topology *topology, uint32_t port)
{
	json_t *object = json_node(topology, topology->ports[port].node);

	json_object_set_new(object, "port", json_integer(topology->ports[port].number));
	return object;
}

void json_add_counts(json_t *object, const struct lr_topology *topology)
{
	json_object_update_new(object,
			       json_pack("{s:i, s:i, s:i, s:i}", "switches", topology->switch_count,
					 "end_ports", topology->end_port_count, "hosts",
					 topology->host_count, "cables", topology->cable_count));
}

const char *json_text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

double json_number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

bool json_flag_at(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

struct lr_label rate_label(const struct lr_port *port)
{
	struct lr_label label = { "" };
	int used = port->lanes ? sprintf(label.text, "%ux", port->lanes) : 0;

	if (port->speed)
		snprintf(label.text + used, sizeof(label.text) - used, "%s",
			 lr_speed_name(port->speed));
	return label;
}
