/* The SA's life: following the snapshots, and saving and restoring what hosts registered. */
#include "sa/aliases.h"
#include "sa/groups.h"
#include "sa/ports.h"
#include "sa/reports.h"
#include "sa/services.h"
#include "sa/tables.h"
#include "sa/walk.h"

struct sa *sa_new(struct loop *loop, struct log *log, struct mad_port *port,
		  const struct sa_callbacks *callbacks)
{
	struct sa *sa = lr_alloc(1, sizeof(*sa));

	sa->loop = loop;
	sa->log = log;
	sa->port = port;
	sa->callbacks = *callbacks;
	sa->clients = lr_alloc(LR_LID_LIMIT, sizeof(*sa->clients));
	sa->scan_timer = loop_timer_new(loop, scan_run_slice, sa);
	sa->lease_timer = loop_timer_new(loop, services_expire, sa);
	sa->report_timer = loop_timer_new(loop, reports_send_some, sa);
	sa->release_timer = loop_timer_new(loop, reports_send_some, sa);
	mad_port_serve(port, MAD_SERVE_SA, (struct mad_server){ tables_serve, sa });
	return sa;
}

void sa_free(struct sa *sa)
{
	if (!sa)
		return;
	sa_publish(sa, NULL);
	mad_port_serve(sa->port, MAD_SERVE_SA, (struct mad_server){ 0 });
	loop_timer_free(sa->scan_timer);
	loop_timer_free(sa->lease_timer);
	loop_timer_free(sa->report_timer);
	loop_timer_free(sa->release_timer);
	free(sa->clients);
	free(sa->managers);
	free(sa);
}

/* `snapshot` is the one that the host's end belongs to. */
static void drop_host(struct sa *sa, const struct snapshot *snapshot, struct host *host)
{
	if (!host)
		return;
	while (host->subscriptions)
		reports_unsubscribe(host->subscriptions);
	aliases_drop_host(sa, snapshot, host);
	services_drop_host(sa, host, 0);
	groups_drop_host(sa, host, 0);
	free(host);
}

static void step_down(struct sa *sa, const struct snapshot *before)
{
	scan_drop_all(sa);
	for (uint32_t end = 0; before && end < before->topology->end_count; end++)
		drop_host(sa, before, sa->hosts[end]);
	groups_drop_all(sa);
	reports_drop_notices(sa);
	loop_timer_stop(sa->lease_timer);
	registry_free(&sa->imported);
	free(sa->hosts);
	sa->hosts = NULL;
	walk_map_free(sa->walk_map);
	sa->walk_map = NULL;
}

static bool is_present(const struct snapshot *snapshot, uint32_t end)
{
	return end != LR_NONE && snapshot->topology->ends[end].port != LR_NONE;
}

/* `was` is the port's end in `before` and `end` its present one; either may be LR_NONE. */
static void follow_port(struct sa *sa, const struct snapshot *before, struct host **hosts_before,
			uint32_t was, uint32_t end)
{
	struct host *host = was == LR_NONE ? NULL : hosts_before[was];

	if (host && is_present(sa->snapshot, end)) {
		host->end = end;
		sa->hosts[end] = host;
	} else {
		drop_host(sa, before, host);
	}
	if (!sa->counters.subscriptions)
		return;

	bool served = port_is_addressable(before, was);
	bool serves = port_is_addressable(sa->snapshot, end);

	if (served && !serves)
		reports_post_port(sa, TRAP_PORT_WENT, before, was,
				  before->topology->ends[was].guid);
	if (serves && !served)
		reports_post_port(sa, TRAP_PORT_CAME, sa->snapshot, end, sa_end(sa, end)->guid);
}

static uint32_t end_by_rank(const struct lr_topology *topology, uint32_t rank)
{
	return rank < topology->end_count ? topology->ends_by_guid[rank] : LR_NONE;
}

/* Merges the two lists of ends, which are both in GUID order. */
static void follow_ports(struct sa *sa, const struct snapshot *before)
{
	const struct lr_topology *old = before->topology;
	const struct lr_topology *now = sa->snapshot->topology;
	struct host **hosts_before = sa->hosts;

	sa->hosts = lr_alloc(now->end_count, sizeof(*sa->hosts));
	for (uint32_t i = 0, j = 0; i < old->end_count || j < now->end_count;) {
		uint32_t was = end_by_rank(old, i);
		uint32_t end = end_by_rank(now, j);

		if (was != LR_NONE && end != LR_NONE) {
			if (old->ends[was].guid < now->ends[end].guid)
				end = LR_NONE;
			else if (old->ends[was].guid > now->ends[end].guid)
				was = LR_NONE;
		}
		i += was != LR_NONE;
		j += end != LR_NONE;
		follow_port(sa, before, hosts_before, was, end);
	}
	free(hosts_before);
	for (uint32_t end = 0; sa->aliases && end < now->end_count; end++)
		aliases_yield(sa, now->ends[end].guid);
}

static void apply_import(struct sa *sa)
{
	const struct registry *saved = &sa->imported;

	for (uint32_t i = 0; i < saved->alias_count; i++)
		aliases_import(sa, &saved->aliases[i]);
	groups_import(sa, saved);
	for (uint32_t i = 0; i < saved->service_count; i++)
		services_import(sa, &saved->services[i]);
	for (uint32_t i = 0; i < saved->subscription_count; i++) {
		uint32_t end = port_by_guid(sa, saved->subscriptions[i].port_guid);

		if (end != LR_NONE)
			reports_subscribe(sa, port_host(sa, end), &saved->subscriptions[i]);
	}
	registry_free(&sa->imported);
}

static void review_hosts(struct sa *sa, bool partitions_changed)
{
	for (uint32_t end = 0; end < sa->snapshot->topology->end_count; end++) {
		struct host *host = sa->hosts[end];

		if (host && partitions_changed) {
			groups_review_host(sa, host);
			services_review_host(sa, host);
		}
		if (host)
			aliases_write(sa, host);
	}
}

static void take_up(struct sa *sa, const struct snapshot *before)
{
	const struct snapshot *now = sa->snapshot;
	bool reloaded = !before || before->config != now->config;

	if (!before)
		sa->hosts = lr_alloc(now->topology->end_count, sizeof(*sa->hosts));
	else if (before->topology != now->topology)
		follow_ports(sa, before);
	if (!before || before->topology != now->topology) {
		walk_map_free(sa->walk_map);
		sa->walk_map = walk_map_new(now->topology);
		groups_measure_fabric(sa);
	}
	if (before && (before->topology != now->topology || before->policy != now->policy))
		scan_restart_all(sa);
	apply_import(sa);
	if (reloaded || sa->groups_left_out)
		groups_follow_policy(sa);
	/* A port's partitions follow from its GUID and its kind, so only a reload changes them. */
	review_hosts(sa, reloaded);
	for (uint32_t lid = 0; before && reloaded && lid < LR_LID_LIMIT; lid++)
		sa->clients[lid].complaints = 0;
}

void sa_publish(struct sa *sa, struct snapshot *snapshot)
{
	struct snapshot *before = sa->snapshot;

	sa->snapshot = snapshot ? snapshot_ref(snapshot) : NULL;
	if (snapshot)
		take_up(sa, before);
	else
		step_down(sa, before);
	snapshot_unref(before);
}

void sa_set_managers(struct sa *sa, const struct manager_record *managers, uint32_t count)
{
	free(sa->managers);
	sa->managers = lr_copy(managers, count, sizeof(*managers));
	sa->manager_count = count;
}

void sa_export(const struct sa *sa, struct registry *registry)
{
	*registry = (struct registry){
		.services = lr_alloc(sa->counters.services, sizeof(*registry->services)),
		.subscriptions =
			lr_alloc(sa->counters.subscriptions, sizeof(*registry->subscriptions)),
		.aliases = lr_alloc(sa->counters.aliases, sizeof(*registry->aliases)),
	};
	groups_export(sa, registry);
	for (uint32_t end = 0; sa->snapshot && end < sa->snapshot->topology->end_count; end++) {
		const struct host *host = sa->hosts[end];

		if (!host)
			continue;
		services_export_host(sa, host, registry);
		aliases_export_host(host, registry);
		for (const struct subscription *each = host->subscriptions; each; each = each->next)
			registry->subscriptions[registry->subscription_count++] = each->record;
	}
}

void sa_import(struct sa *sa, const struct registry *registry)
{
	struct registry *copy = &sa->imported;

	registry_free(copy);
	*copy = *registry;
	copy->groups = lr_copy(copy->groups, copy->group_count, sizeof(*copy->groups));
	copy->members = lr_copy(copy->members, copy->member_count, sizeof(*copy->members));
	copy->services = lr_copy(copy->services, copy->service_count, sizeof(*copy->services));
	copy->subscriptions = lr_copy(copy->subscriptions, copy->subscription_count,
				      sizeof(*copy->subscriptions));
	copy->aliases = lr_copy(copy->aliases, copy->alias_count, sizeof(*copy->aliases));
}

struct sa_counters sa_counters(const struct sa *sa)
{
	return sa->counters;
}
