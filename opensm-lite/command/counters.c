#include "command/answers.h"
#include "command/selection.h"

static json_t *json_count(uint64_t count)
{
	return json_integer((json_int_t)LR_MIN(count, (uint64_t)INT64_MAX));
}

static json_t *describe_port(const struct lr_topology *topology, uint32_t port,
			     const struct port_counters *counters)
{
	json_t *totals = json_object(), *recent = json_object(), *saturated = json_array();
	json_t *object = json_port(topology, port);
	uint32_t peer = topology->ports[port].peer;

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
		const char *name = counter_name(counter);

		if (counter >= ERROR_COUNTER_COUNT || counters->totals[counter])
			json_object_set_new(totals, name, json_count(counters->totals[counter]));
		if (counter < ERROR_COUNTER_COUNT && counters->recent[counter])
			json_object_set_new(recent, name, json_count(counters->recent[counter]));
		if (counters->saturated >> counter & 1)
			json_array_append_new(saturated, json_string(name));
	}
	json_merge(object, json_pack("{s:o?, s:I, s:b, s:o, s:o, s:o, s:o, s:o}", "peer",
				     peer == LR_NONE ? NULL : json_port(topology, peer), "read_ms",
				     (json_int_t)counters->read_ms, "failing", counters->failing,
				     "totals", totals, "recent", recent, "saturated", saturated,
				     "transmit_rate", json_count(counters->transmit_rate),
				     "receive_rate", json_count(counters->receive_rate)));
	return object;
}

int query_counters(const struct view *view, const struct request *request, json_t **result,
		   struct lr_error *error)
{
	const struct counter_table *table = view->counters;
	struct lr_topology *topology = counters_topology(table, view->topology);
	struct selection selection;
	int failure = selection_make(&selection, topology, &request->select, error);

	if (failure) {
		lr_topology_unref(topology);
		return failure;
	}

	bool all = request->all || !selection.everything;
	json_t *list = json_array();
	int polled = 0;

	for (uint32_t i = 0; i < topology->node_count; i++) {
		const struct lr_node *node = &topology->nodes[selection.nodes[i]];

		for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
		     port++) {
			const struct port_counters *counters = counters_find(table, topology, port);

			polled += counters && topology->ports[port].peer != LR_NONE;
			if (counters && selection.ports[port] &&
			    (all || counters->failing || counters_errors(counters)))
				json_array_append_new(list,
						      describe_port(topology, port, counters));
		}
	}
	selection_clear(&selection);
	lr_topology_unref(topology);
	*result = json_pack("{s:b, s:i, s:I, s:I, s:o}", "polling", view->daemon->polling.polling,
			    "polled_ports", polled, "read_ms",
			    (json_int_t)(table ? table->wall_ms : 0), "recent_since_ms",
			    (json_int_t)(table ? table->recent_since_ms : 0), "ports", list);
	return 0;
}
