/* Runs the checks; those of the managers and their services are here. */
#include "diag/checks.h"

#include <string.h>

static const struct check no_master = {
	"managers", SEVERITY_ERROR, "No subnet manager is master",
	"Start one; if one is listed, read its log. New and rebooted ports stay down until then."
};
static const struct check two_masters = {
	"managers", SEVERITY_ERROR, "Several subnet managers are master",
	"Stop all but one, and give all managers the same sm_key before they start again."
};
static const struct check silent_manager = {
	"managers", SEVERITY_WARNING, "A port claims to run a manager that does not answer",
	"Restart or stop the manager on that node: it cannot take over."
};
static const struct check foreign_manager = {
	"managers", SEVERITY_WARNING, "A manager has another SM_Key",
	"Stop it if it is not yours; otherwise give both the same sm_key."
};
static const struct check barred_manager = {
	"managers", SEVERITY_ERROR, "A manager runs on a port that is not in allowed_sm_guids",
	"Stop it if it is not yours; otherwise add its port on every manager, and reload."
};
static const struct check lapsed_standby = {
	"managers", SEVERITY_WARNING, "A standby is out of step, so a failover would lose changes",
	"Read its log, and look at its disk and its link. It catches up by itself."
};
static const struct check drift = {
	"config_drift", SEVERITY_WARNING, "The managers' settings differ",
	"A failover would change the fabric. Give all the same settings and files, and reload."
};
static const struct check no_broadcast = {
	"broadcast_group", SEVERITY_ERROR, "There is no IPoIB broadcast group",
	"IPoIB cannot come up. Give the partition the flag ipoib in partitions.conf, and reload."
};
static const struct check silent_sa = {
	"broadcast_group", SEVERITY_ERROR, "The subnet administrator does not answer",
	"Hosts can neither look up paths nor join groups. Read the master's log, or restart it."
};
static const struct check unrouted = { "routing", SEVERITY_ERROR,
				       "The daemon cannot route the fabric as it should",
				       "Remove the cause, then run ibsmctl sweep." };
static const struct check failing_store = {
	"store", SEVERITY_WARNING, "The daemon cannot write its database",
	"Free space in the state folder, or repair its disk. Until then, drains are refused and "
	"no port gets a new M_Key."
};
static const struct check damaged_store = {
	"store", SEVERITY_WARNING, "The daemon's database was damaged",
	"Check the disk, and give any drains that were lost again. Then remove the old file."
};

static void blame_manager(struct diagnosis *diagnosis, const struct lr_topology *topology,
			  const struct check *check, const struct manager_record *manager)
{
	uint32_t end = lr_find_present_end(topology, manager->guid);
	struct finding_case *found =
		findings_add(diagnosis, check, "%s, LID %u", manager_label(topology, manager).text,
			     manager->lid);

	if (end != LR_NONE)
		places_add(found, topology, topology->ends[end].port);
}

static bool is_master(const struct manager_record *manager)
{
	return manager->answers && manager->state == SM_MASTER;
}

static bool is_electing(const struct daemon_facts *daemon)
{
	return daemon && daemon->manager.state == SM_DISCOVERING &&
	       daemon->manager.phase != PHASE_IDLE;
}

static void check_managers(struct diagnosis *diagnosis, const struct view *view)
{
	const struct lr_topology *topology = view->topology;
	uint32_t masters = 0;

	findings_checked(diagnosis, "managers");
	for (uint32_t i = 0; i < view->manager_count; i++)
		masters += is_master(&view->managers[i]);
	if (!masters && !is_electing(view->daemon))
		findings_add(diagnosis, &no_master, "ports that run a manager: %u",
			     view->manager_count);
	for (uint32_t i = 0; i < view->manager_count; i++) {
		const struct manager_record *manager = &view->managers[i];

		if (masters > 1 && is_master(manager))
			blame_manager(diagnosis, topology, &two_masters, manager);
		if (manager->barred)
			blame_manager(diagnosis, topology, &barred_manager, manager);
		else if (!manager->answers)
			blame_manager(diagnosis, topology, &silent_manager, manager);
		else if (!manager->local && !manager->key_matches)
			blame_manager(diagnosis, topology, &foreign_manager, manager);
		else if (manager->copy.state == COPY_OUT_OF_STEP)
			blame_manager(diagnosis, topology, &lapsed_standby, manager);
	}
}

static void check_broadcast(struct diagnosis *diagnosis, enum broadcast broadcast)
{
	findings_checked(diagnosis, no_broadcast.name);
	if (broadcast == BROADCAST_MISSING)
		findings_add(diagnosis, &no_broadcast, "the master has none, in any partition");
	if (broadcast == BROADCAST_SA_SILENT)
		findings_add(diagnosis, &silent_sa, "no answer about the broadcast group");
}

/* ff1S:401b:PKEY::ffff:ffff, as RFC 4391 has it. */
static enum broadcast find_broadcast(const struct registry *registry)
{
	for (uint32_t i = 0; i < registry->group_count; i++) {
		const uint8_t *mgid = registry->groups[i].mgid;

		if (mgid[2] == 0x40 && mgid[3] == 0x1b && !memcmp(mgid + 12, "\xff\xff\xff\xff", 4))
			return BROADCAST_PRESENT;
	}
	return BROADCAST_MISSING;
}

static void check_daemon(struct diagnosis *diagnosis, const struct view *view)
{
	const struct daemon_facts *daemon = view->daemon;

	findings_checked(diagnosis, unrouted.name);
	if (*daemon->manager.problem.text)
		findings_add(diagnosis, &unrouted, "%s", daemon->manager.problem.text);
	findings_checked(diagnosis, drift.name);
	for (uint32_t i = 0; i < view->manager_count; i++)
		if (*view->managers[i].drift && !view->managers[i].barred)
			findings_add(diagnosis, &drift, "%s differs in %s",
				     manager_label(view->topology, &view->managers[i]).text,
				     view->managers[i].drift);
	findings_checked(diagnosis, failing_store.name);
	if (daemon->store.failing)
		findings_add(diagnosis, &failing_store, "%s", daemon->store.problem);
	if (*daemon->store.damage)
		findings_add(diagnosis, &damaged_store, "%s", daemon->store.damage);
	/* Without routes it is not master, and has no groups. */
	if (view->snapshot->routes)
		check_broadcast(diagnosis, find_broadcast(&view->registry));
}

struct diagnosis diag_examine(const struct view *view)
{
	struct diagnosis diagnosis = { 0 };

	if (view->snapshot->details)
		check_managers(&diagnosis, view);
	if (view->daemon)
		check_daemon(&diagnosis, view);
	if (view->intent)
		check_missing(&diagnosis, view);
	if (view->probe.broadcast != BROADCAST_NOT_ASKED)
		check_broadcast(&diagnosis, view->probe.broadcast);
	if (view->list_local_ports)
		check_local_ports(&diagnosis, view);
	check_groups(&diagnosis, view);
	if (view->strays.read)
		check_isolation(&diagnosis, view);
	check_ports(&diagnosis, view);
	check_duplicates(&diagnosis, view->topology);
	check_routes(&diagnosis, view);
	check_rates(&diagnosis, view->topology);
	if (view->counters)
		check_counters(&diagnosis, view);
	check_rails(&diagnosis, view->topology);
	check_tree(&diagnosis, view);
	return diagnosis;
}
