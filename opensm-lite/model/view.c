#include "model/view.h"

#include "config/config.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void view_set_snapshot(struct view *view, struct snapshot *snapshot)
{
	view->snapshot = snapshot_ref(snapshot);
	view->topology = lr_topology_ref(snapshot->topology);
}

void view_clear(struct view *view)
{
	snapshot_unref(view->snapshot);
	lr_topology_unref(view->topology);
	config_unref(view->config);
	free(view->database);
	free(view->gaps);
	free(view->daemon);
	intent_unref(view->intent);
	counter_table_unref(view->counters);
	free(view->managers);
	free(view->drains);
	free(view->events);
	registry_free(&view->registry);
	while (view->group_count)
		free(view->groups[--view->group_count].members);
	free(view->groups);
	free(view->strays.items);
	*view = (struct view){ 0 };
}

struct lr_label manager_label(const struct lr_topology *topology,
			      const struct manager_record *manager)
{
	uint32_t end = lr_find_end(topology, manager->guid);
	struct lr_label label;

	if (end != LR_NONE)
		return lr_end_label(topology, end);
	snprintf(label.text, sizeof(label.text), "port 0x%016" PRIx64, manager->guid);
	return label;
}

const char *node_type_name(uint8_t type)
{
	return type == LR_NODE_SWITCH ? "switch" : type == LR_NODE_ROUTER ? "router" : "adapter";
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
