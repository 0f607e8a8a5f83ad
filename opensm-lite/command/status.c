#include "command/answers.h"
#include "config/config.h"

#include <stdlib.h>

/* For each of troubles and held links, so that the answer stays quick on a very sick fabric. */
enum { MOST_LISTED = 100 };

static json_t *describe_copy(const struct copy_record *copy)
{
	static const char *const states[] = { [COPY_NONE] = "none",
					      [COPY_IN_STEP] = "in_step",
					      [COPY_CATCHING_UP] = "catching_up",
					      [COPY_OUT_OF_STEP] = "out_of_step" };

	return json_pack("{s:s, s:I, s:I}", "state", states[copy->state], "changes_behind",
			 (json_int_t)copy->changes_behind, "lag_us", (json_int_t)copy->lag_us);
}

static json_t *describe_manager(const struct view *view, const struct manager_record *manager)
{
	const struct lr_topology *topology = view->topology;
	uint32_t end = topology ? lr_find_end(topology, manager->guid) : LR_NONE;
	uint32_t port = end == LR_NONE ? LR_NONE : topology->ends[end].port;

	return json_pack(
		"{s:o, s:o, s:i, s:i, s:s, s:b, s:b, s:b, s:b, s:o, s:o}", "name",
		json_text(port == LR_NONE ? "" : topology->nodes[topology->ports[port].node].name),
		"port_guid", json_guid(manager->guid), "lid", manager->lid, "priority",
		manager->priority, "state", sm_state_name(manager->state), "local", manager->local,
		"answers", manager->answers, "key_matches", manager->key_matches, "allowed",
		!manager->barred, "copy", describe_copy(&manager->copy), "config_drift",
		json_text(manager->drift));
}

static json_t *list_managers(const struct view *view)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < view->manager_count; i++)
		json_array_append_new(list, describe_manager(view, &view->managers[i]));
	return list;
}

static json_t *list_troubles(const struct view *view, bool limitations)
{
	const struct details *details = view->snapshot ? view->snapshot->details : NULL;
	json_t *list = json_array();

	for (uint32_t i = 0;
	     details && i < details->trouble_count && json_array_size(list) < MOST_LISTED; i++) {
		const struct trouble *trouble = &details->troubles[i];

		if (trouble_keeps_subnet_up(trouble->kind) != limitations)
			continue;
		json_array_append_new(
			list, json_pack("{s:s, s:o, s:o}", "kind", trouble_kind_name(trouble->kind),
					"at", json_place(view, trouble->node_guid, trouble->port),
					"text", json_text(trouble->text)));
	}
	return list;
}

static const char *reason_for_hold(const struct view *view, uint32_t port)
{
	const struct lr_port *ports = view->topology->ports;
	const struct details *details = view->snapshot ? view->snapshot->details : NULL;

	if (details && details->ports[port].held_for_errors)
		return "reporting errors";
	return (ports[port].avoid | ports[ports[port].peer].avoid) & LR_PORT_FLAPPING ? "flapping"
										      : "faulty";
}

static json_t *list_held_links(const struct view *view, int *count)
{
	const struct lr_topology *topology = view->topology;
	json_t *list = json_array();

	for (uint32_t port = 0; topology && port < topology->port_count; port++)
		if (starts_held_link(topology, port) && ++*count <= MOST_LISTED)
			json_array_append_new(
				list,
				json_pack("{s:o, s:o, s:s}", "from", json_port(topology, port),
					  "to", json_port(topology, topology->ports[port].peer),
					  "reason", reason_for_hold(view, port)));
	return list;
}

static json_t *describe_daemon(const struct view *view)
{
	static const char *const subnet_states[] = { [SUBNET_UNKNOWN] = "unknown",
						     [SUBNET_CONFIGURING] = "configuring",
						     [SUBNET_UP] = "up",
						     [SUBNET_RETRYING] = "retrying",
						     [SUBNET_INCOMPLETE] = "incomplete" };
	const struct daemon_facts *daemon = view->daemon;
	const struct manager_status *manager = &daemon->manager;
	struct figure *figures = figures_list(view);
	json_t *facts = json_pack(
		"{s:s, s:b, s:s, s:b, s:b, s:o, s:o, s:s, s:i, s:I, s:I, s:i, s:i, "
		"s:{}, s:{}, s:{}, s:{s:b, s:o, s:o}, s:{s:b}}",
		"state", sm_state_name(manager->state), "subnet_up", manager->subnet == SUBNET_UP,
		"subnet_state", subnet_states[manager->subnet], "sweeping",
		manager->phase != PHASE_IDLE, "config_in_force", manager->state == SM_MASTER,
		"problem", json_text(manager->problem.text), "port", json_text(daemon->port.text),
		"version", PACKAGE_VERSION, "pid", daemon->pid, "started_ms",
		(json_int_t)manager->started_ms, "as_of_ms", (json_int_t)view->as_of_ms,
		"inactive_ports", manager->inactive_ports, "trouble_count", manager->troubles,
		"work", "smps", "sa", "store", "failing", daemon->store.failing, "problem",
		json_text(daemon->store.problem), "damage", json_text(daemon->store.damage),
		"counters", "polling", daemon->polling.polling);

	json_object_set_new(facts, "copy", json_object());
	if (view->manager_count)
		json_object_set_new(facts, "port_guid", json_guid(view->managers[0].guid));
	for (const struct figure *figure = figures; figure->metric; figure++)
		if (figure->section)
			json_object_set_new(json_object_get(facts, figure->section), figure->key,
					    json_integer((json_int_t)figure->value));
	json_object_set_new(facts, "balance", json_balance(&manager->balance));
	free(figures);
	return facts;
}

int query_status(const struct view *view, const struct request *request, json_t **result,
		 struct lr_error *error)
{
	const struct lr_routes *routes = view->snapshot ? view->snapshot->routes : NULL;
	const char *asked = view->config->routing_engine;
	json_t *status = json_pack("{s:s, s:o, s:o, s:o}", "state", "offline", "engine",
				   json_text(routes ? routes->engine : ""), "asked",
				   json_text(asked), "why", json_text(routes ? routes->why : ""));
	int held = 0;

	(void)request;
	(void)error;
	json_object_set_new(status, "compared", json_compared(routes));
	json_add_counts(status, view->topology ? view->topology : &(struct lr_topology){ 0 });
	if (view->daemon)
		json_merge(status, describe_daemon(view));
	json_merge(status,
		   json_pack("{s:o, s:o, s:o, s:o}", "managers", list_managers(view), "troubles",
			     list_troubles(view, false), "drains", json_drains(view), "held_links",
			     list_held_links(view, &held)));
	json_object_set_new(status, "held_link_count", json_integer(held));
	json_object_set_new(status, "limitations", list_troubles(view, true));
	json_add_missing(status, view);
	*result = status;
	return 0;
}
