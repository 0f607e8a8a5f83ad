/* Runs the checks; those of the managers and their services are here. */
#include "diag/checks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct fault no_master = {
	"managers", SEVERITY_ERROR, "No subnet manager is master",
	"Start one; if one is listed, read its log. New and rebooted ports stay down until then."
};
static const struct fault two_masters = {
	"managers", SEVERITY_ERROR, "Several subnet managers are master",
	"Stop all but one, and give all managers the same sm_key before they start again."
};
static const struct fault silent_manager = {
	"managers", SEVERITY_WARNING, "A port claims to run a manager that does not answer",
	"Restart or stop the manager on that node: it cannot take over."
};
static const struct fault foreign_manager = {
	"managers", SEVERITY_WARNING, "A manager has another SM_Key",
	"Stop it if it is not yours; otherwise give both the same sm_key."
};
static const struct fault no_broadcast = {
	"broadcast_group", SEVERITY_ERROR, "There is no IPoIB broadcast group",
	"IPoIB cannot come up. Give the partition the flag ipoib in partitions.conf, and reload."
};
static const struct fault silent_sa = {
	"broadcast_group", SEVERITY_ERROR, "The subnet administrator does not answer",
	"Hosts can neither look up paths nor join groups. Read the master's log, or restart it."
};
static const struct fault unrouted = { "routing", SEVERITY_ERROR,
				       "The daemon cannot route the fabric as it should",
				       "Remove the cause, then run ibsmctl sweep." };
static const struct fault failing_store = {
	"store", SEVERITY_WARNING, "The daemon cannot write its database",
	"Free space in the state folder, or repair its disk. Changes wait in memory until then."
};

static struct lr_label manager_label(const struct lr_topology *topology,
				     const struct manager_record *manager)
{
	uint32_t end = lr_find_end(topology, manager->guid);
	struct lr_label label;

	if (end != LR_NONE)
		return lr_end_label(topology, end);
	snprintf(label.text, sizeof(label.text), "port 0x%016" PRIx64, manager->guid);
	return label;
}

static void blame_manager(json_t *diagnosis, const struct lr_topology *topology,
			  const struct fault *fault, const struct manager_record *manager)
{
	uint32_t end = lr_find_end(topology, manager->guid);
	json_t *places = findings_add(diagnosis, fault, "%s, LID %u",
				      manager_label(topology, manager).text, manager->lid);

	if (end != LR_NONE && topology->ends[end].port != LR_NONE)
		places_add(places, topology, topology->ends[end].port);
}

static bool is_master(const struct manager_record *manager)
{
	return manager->answers && manager->state == SM_MASTER;
}

static void check_managers(json_t *diagnosis, const struct view *view)
{
	const struct lr_topology *topology = view->topology;
	json_t *list = json_array();
	uint32_t masters = 0;

	findings_checked(diagnosis, "managers");
	for (uint32_t i = 0; i < view->manager_count; i++)
		masters += is_master(&view->managers[i]);
	if (!masters && !json_flag_at(view->daemon, "sweeping"))
		findings_add(diagnosis, &no_master, "ports that run a manager: %u",
			     view->manager_count);
	for (uint32_t i = 0; i < view->manager_count; i++) {
		const struct manager_record *manager = &view->managers[i];
		const char *state = manager->answers ? sm_state_name(manager->state) : "silent";

		json_array_append_new(list, json_pack("{s:s, s:o, s:s, s:i}", "where",
						      manager_label(topology, manager).text, "guid",
						      json_guid(manager->guid), "state", state,
						      "priority", manager->priority));
		if (masters > 1 && is_master(manager))
			blame_manager(diagnosis, topology, &two_masters, manager);
		if (!manager->answers)
			blame_manager(diagnosis, topology, &silent_manager, manager);
		else if (!manager->local && !manager->key_matches)
			blame_manager(diagnosis, topology, &foreign_manager, manager);
	}
	json_object_set_new(diagnosis, "managers", list);
}

static void check_broadcast(json_t *diagnosis, enum diag_broadcast broadcast)
{
	findings_checked(diagnosis, no_broadcast.check);
	if (broadcast == BROADCAST_MISSING)
		findings_add(diagnosis, &no_broadcast, "the master has none, in any partition");
	if (broadcast == BROADCAST_SA_SILENT)
		findings_add(diagnosis, &silent_sa, "no answer about the broadcast group");
}

static void check_daemon(json_t *diagnosis, const json_t *daemon)
{
	const json_t *store = json_object_get(daemon, "store");

	findings_checked(diagnosis, unrouted.check);
	if (*json_text_at(daemon, "problem"))
		findings_add(diagnosis, &unrouted, "%s", json_text_at(daemon, "problem"));
	findings_checked(diagnosis, failing_store.check);
	if (json_flag_at(store, "failing"))
		findings_add(diagnosis, &failing_store, "%s", json_text_at(store, "problem"));
}

json_t *diag_examine(const struct view *view, struct diag_hearsay hearsay)
{
	json_t *diagnosis = findings_new(view->topology);

	if (view->snapshot->details)
		check_managers(diagnosis, view);
	if (view->daemon)
		check_daemon(diagnosis, view->daemon);
	if (hearsay.broadcast != BROADCAST_NOT_ASKED)
		check_broadcast(diagnosis, hearsay.broadcast);
	check_ports(diagnosis, view);
	check_duplicates(diagnosis, view->topology);
	check_routes(diagnosis, view, hearsay);
	check_rates(diagnosis, view->topology);
	if (view->counters)
		check_counters(diagnosis, view);
	check_tree(diagnosis, view->topology);
	findings_conclude(diagnosis);
	return diagnosis;
}

/* ff1S:401b:PKEY::ffff:ffff, as RFC 4391 has it. */
static enum diag_broadcast find_broadcast(const struct registry *registry)
{
	for (uint32_t i = 0; i < registry->group_count; i++) {
		const uint8_t *mgid = registry->groups[i].mgid;

		if (mgid[2] == 0x40 && mgid[3] == 0x1b && !memcmp(mgid + 12, "\xff\xff\xff\xff", 4))
			return BROADCAST_PRESENT;
	}
	return BROADCAST_MISSING;
}

int diag_query(const struct view *view, const json_t *arguments, json_t **result,
	       struct lr_error *error)
{
	const struct lr_routes *routes = view->snapshot->routes;
	struct diag_hearsay hearsay = { .broadcast = BROADCAST_NOT_ASKED };

	(void)error;
	/* Without routes it is not master, and has no groups. */
	if (routes)
		hearsay.broadcast = find_broadcast(&view->registry);
	*result = diag_examine(view, hearsay);
	if (json_flag_at(arguments, "picture"))
		json_object_set_new(*result, "picture", diag_picture(view->topology, routes));
	return 0;
}
