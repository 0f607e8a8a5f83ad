#include "model/view.h"

#include "config/config.h"

#include <stdlib.h>

void view_set_snapshot(struct view *view, struct snapshot *snapshot)
{
	view->snapshot = snapshot_ref(snapshot);
	view->topology = lr_topology_ref(snapshot->topology);
}

void view_rename(struct view *view, const json_t *names)
{
	const char *guid;
	const json_t *name;

	if (!view->topology || !json_object_size(names))
		return;

	struct lr_topology *copy = lr_topology_copy(view->topology);

	json_object_foreach ((json_t *)names, guid, name) {
		uint32_t node = lr_find_node(copy, strtoull(guid, NULL, 16));

		if (node != LR_NONE && json_is_string(name))
			lr_clean_text(copy->nodes[node].name, LR_NAME_SIZE, json_string_value(name),
				      json_string_length(name));
	}
	lr_topology_unref(view->topology);
	view->topology = copy;
}

void view_clear(struct view *view)
{
	snapshot_unref(view->snapshot);
	lr_topology_unref(view->topology);
	config_unref(view->config);
	json_decref(view->daemon);
	counter_table_unref(view->counters);
	free(view->managers);
	free(view->drains);
	free(view->events);
	registry_free(&view->registry);
	*view = (struct view){ 0 };
}

json_t *view_json_place(const struct view *view, uint64_t node_guid, uint8_t port)
{
	uint32_t node = view->topology ? lr_find_node(view->topology, node_guid) : LR_NONE;
	json_t *place = node != LR_NONE ? json_node(view->topology, node)
					: json_pack("{s:s, s:o, s:s}", "name", "", "guid",
						    json_guid(node_guid), "type", "");

	if (port)
		json_object_set_new(place, "port", json_integer(port));
	return place;
}
