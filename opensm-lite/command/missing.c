/* What is gone: in `status` and `undrain`, and for `forget` and `wait`. */
#include "command/answers.h"
#include "libroute/topology/names.h"
#include "model/absences.h"
#include "model/findings.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_LISTED = 100 };

static json_t *describe_end(const struct roster_node *node, uint8_t port)
{
	struct lr_node described = roster_describe(node);
	json_t *place = json_named(&described);

	if (port)
		json_object_set_new(place, "port", json_integer(port));
	return place;
}

static json_t *json_absence(const struct absence *absence)
{
	static const char *const kinds[] = { "switch", "trunk", "host" };
	const struct roster_cable *cable = absence->cable;
	char *text = absence_text(absence), *hosts = absence_hosts(absence);
	json_t *entry =
		json_pack("{s:s, s:o, s:I, s:b, s:o, s:o}", "kind", kinds[absence->kind], "at",
			  describe_end(absence->node, cable ? cable->port : 0), "since_ms",
			  (json_int_t)absence->since_ms, "planned", absence->planned, "hosts",
			  json_text(hosts), "text", json_text(text));

	if (cable)
		json_object_set_new(entry, "to", describe_end(absence->peer, cable->peer_port));
	free(hosts);
	free(text);
	return entry;
}

static json_t *list_absences(const struct absences *absences)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < LR_MIN(absences->count, MOST_LISTED); i++)
		json_array_append_new(list, json_absence(&absences->items[i]));
	return list;
}

void json_add_missing(json_t *status, const struct view *view)
{
	struct absences absences = absences_find(view);
	struct lr_host_list hosts = { 0 };

	for (uint32_t i = 0; i < absences.count; i++)
		absence_list_hosts(&absences.items[i], &hosts);

	char *names = lr_host_list_finish(&hosts);

	json_merge(status,
		   json_pack("{s:o, s:i, s:i, s:i, s:i, s:o}", "missing", list_absences(&absences),
			     "missing_switches", absences.counts[ABSENT_SWITCH], "missing_trunks",
			     absences.counts[ABSENT_TRUNK], "missing_hosts",
			     absences.counts[ABSENT_HOST], "missing_unplanned", absences.unplanned,
			     "missing_host_list", json_text(names)));
	free(names);
	absences_clear(&absences);
}

/* For the asker's name map: the nodes that have a name here, and are not in the topology. */
int query_absent(const struct view *view, const struct request *request, json_t **result,
		 struct lr_error *error)
{
	const struct roster *roster = &view->intent->roster;
	json_t *guids = json_array();

	(void)request;
	(void)error;
	for (uint32_t i = 0; i < roster->node_count; i++)
		if (roster->nodes[i].gone_ms || roster->nodes[i].successor)
			json_array_append_new(guids, json_guid(roster->nodes[i].guid));
	*result = json_pack("{s:o}", "guids", guids);
	return 0;
}

static json_t *list_away(const struct view *view, const struct port_set *ports)
{
	struct absences absences = absences_at(view, ports);
	json_t *list = list_absences(&absences);

	absences_clear(&absences);
	return list;
}

json_t *json_away(const struct view *view, const struct drain_record *drains, uint32_t count)
{
	struct port_set ports = { 0 };

	for (uint32_t i = 0; i < count; i++)
		port_set_add(&ports, drains[i].node_guid, drains[i].port);
	lr_sort_keyed(ports.items, ports.count);

	json_t *list = list_away(view, &ports);

	free(ports.items);
	return list;
}

/* What was replaced stands for its successor. */
static int add_named(const struct expected *all, const char *name, struct port_set *ports,
		     struct lr_error *error)
{
	struct lr_target *targets;
	uint32_t count;
	int failure = lr_names_match(all->names, name, &targets, &count, error);

	for (const struct lr_target *target = targets; count--; target++) {
		uint64_t guid = all->topology->nodes[target->node].guid;
		const struct roster_node *known = roster_find(all->roster, guid);

		port_set_add(ports, known && known->successor ? known->successor : guid,
			     target->port == LR_NONE ? 0
						     : all->topology->ports[target->port].number);
	}
	free(targets);
	lr_sort_keyed(ports->items, ports->count);
	return failure;
}

static int mark_named_cables(const struct expected *all, const char *name, bool *marked,
			     struct lr_error *error)
{
	struct port_set ports = { 0 };
	int failure = add_named(all, name, &ports, error);
	bool any = false;

	for (uint32_t i = 0; !failure && i < all->roster->cable_count; i++) {
		const struct roster_cable *cable = &all->roster->cables[i];

		if (cable->gone_ms && port_set_touches(&ports, cable))
			any = marked[i] = true;
	}
	free(ports.items);
	return failure || any ? failure
			      : lr_fail(error, -EPERM,
					"nothing was forgotten: \"%.128s\" is not missing", name);
}

/* A missing node goes with its last cable. */
static void list_forgotten(const struct roster *roster, const bool *marked, bool all,
			   struct roster *forgotten)
{
	struct port_set left = { 0 };

	for (uint32_t i = 0; i < roster->cable_count; i++) {
		const struct roster_cable *cable = &roster->cables[i];

		if (cable->gone_ms && (all || marked[i])) {
			roster_add_cable(forgotten, cable);
		} else if (cable->gone_ms) {
			port_set_add(&left, cable->node_guid, 0);
			port_set_add(&left, cable->peer_guid, 0);
		}
	}
	lr_sort_keyed(left.items, left.count);
	for (uint32_t i = 0; i < roster->node_count; i++)
		if (roster->nodes[i].gone_ms && !port_set_holds(&left, roster->nodes[i].guid, 0))
			roster_add_node(forgotten, &roster->nodes[i]);
	free(left.items);
}

int target_of_forget(const struct view *view, const struct request *request, struct change *change,
		     struct lr_error *error)
{
	if (request->all == (request->select.count > 0))
		return lr_fail(error, -EINVAL, "name what to forget, or else give --all");
	if (view->daemon->manager.state != SM_MASTER)
		return lr_fail(error, -EPERM, "this daemon is %s: ask the master",
			       sm_state_name(view->daemon->manager.state));

	struct expected all = expected_open(view, true);
	bool *marked = lr_alloc(all.roster->cable_count, sizeof(*marked));
	int failure = 0;

	for (uint32_t i = 0; !failure && i < request->select.count; i++)
		failure = mark_named_cables(&all, request->select.items[i], marked, error);
	if (!failure)
		list_forgotten(all.roster, marked, request->all, &change->forgotten);
	free(marked);
	expected_close(&all);
	return failure;
}

json_t *json_forgotten(const struct roster *forgotten)
{
	uint32_t switches = 0;

	for (uint32_t i = 0; i < forgotten->node_count; i++)
		switches += forgotten->nodes[i].type == LR_NODE_SWITCH;
	return json_pack("{s:i, s:i, s:i}", "switches", switches, "adapters",
			 forgotten->node_count - switches, "cables", forgotten->cable_count);
}

static void await(json_t *reasons, json_t *reason)
{
	if (json_array_size(reasons) < MOST_LISTED)
		json_array_append(reasons, reason);
	json_decref(reason);
}

static bool holds_port(const struct port_set *ports, const struct lr_topology *topology,
		       uint32_t port)
{
	return port != LR_NONE &&
	       port_set_holds(ports, topology->nodes[topology->ports[port].node].guid,
			      topology->ports[port].number);
}

/* An empty port does not count, unless it is named by itself. */
static bool is_unready(const struct port_set *ports, const struct lr_topology *topology,
		       const struct lr_port *port)
{
	if (port->peer != LR_NONE)
		return port->state != LR_STATE_ACTIVE ||
		       topology->ports[port->peer].state != LR_STATE_ACTIVE;
	return !port_set_holds(ports, topology->nodes[port->node].guid, 0) ||
	       (port->node < topology->switch_count && port->state > LR_STATE_DOWN);
}

/* One of a whole node concerns the far ends of all its cables. */
static bool concerns(const struct trouble *trouble, const struct port_set *ports,
		     const struct lr_topology *topology)
{
	uint32_t node = lr_find_node(topology, trouble->node_guid);
	bool found = port_set_holds(ports, trouble->node_guid, trouble->port);

	for (uint32_t n = 1; node != LR_NONE && n <= topology->nodes[node].port_count; n++)
		if (!trouble->port || trouble->port == n)
			found |=
				holds_port(ports, topology, topology->nodes[node].first_port + n) ||
				holds_port(ports, topology, lr_node_port(topology, node, n)->peer);
	return found;
}

static void await_present(const struct view *view, const struct port_set *ports, json_t *reasons)
{
	const struct lr_topology *topology = view->topology;
	const struct details *details = view->snapshot->details;

	for (uint32_t port = 0; port < topology->port_count; port++)
		if (topology->ports[port].number && holds_port(ports, topology, port) &&
		    is_unready(ports, topology, &topology->ports[port]))
			await(reasons, json_sprintf("%s is not in service",
						    cable_phrase(topology, port).text));
	for (uint32_t i = 0; i < details->trouble_count; i++) {
		const struct trouble *trouble = &details->troubles[i];

		if ((!trouble_keeps_subnet_up(trouble->kind) || trouble->kind == TROUBLE_DRAINED) &&
		    concerns(trouble, ports, topology))
			await(reasons, json_text(trouble->text));
	}
}

static int await_named(const struct view *view, const struct name_list *names, json_t *reasons,
		       struct lr_error *error)
{
	struct expected all = expected_open(view, true);
	struct port_set ports = { 0 };
	int failure = 0;

	for (uint32_t i = 0; !failure && i < names->count; i++)
		failure = add_named(&all, names->items[i], &ports, error);

	json_t *away = list_away(view, &ports), *entry;
	size_t i;

	json_array_foreach (away, i, entry)
		await(reasons, json_incref(json_object_get(entry, "text")));
	if (!i)
		await_present(view, &ports, reasons);
	json_decref(away);
	free(ports.items);
	expected_close(&all);
	return failure;
}

int query_wait(const struct view *view, const struct request *request, json_t **result,
	       struct lr_error *error)
{
	const struct manager_status *manager = &view->daemon->manager;
	json_t *reasons = json_array();
	int failure = 0;

	if (manager->state != SM_MASTER)
		await(reasons, json_sprintf("this daemon is %s, and not master",
					    sm_state_name(manager->state)));
	else if (*manager->problem.text)
		await(reasons, json_text(manager->problem.text));
	else if (!view->snapshot || !view->snapshot->routes ||
		 manager->subnet == SUBNET_CONFIGURING ||
		 (!request->select.count && manager->subnet != SUBNET_UP))
		await(reasons, json_string("the subnet is not up: see ibsmctl status"));
	else if (request->select.count)
		failure = await_named(view, &request->select, reasons, error);
	if (!failure)
		*result = json_pack("{s:b, s:O}", "ready", !json_array_size(reasons), "waiting_for",
				    reasons);
	json_decref(reasons);
	return failure;
}
