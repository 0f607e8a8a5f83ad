/* The SA's life: following the snapshots, and saving and restoring what hosts registered. */
#include "sa/aliases.h"
#include "sa/groups.h"
#include "sa/held_joins.h"
#include "sa/hosts.h"
#include "sa/port_reads.h"
#include "sa/reports.h"
#include "sa/services.h"
#include "sa/tables.h"
#include "sa/trust.h"

struct sa *sa_new(struct loop *loop, struct log *log, struct mad_port *port,
		  const struct fabric *fabric, const struct sa_callbacks *callbacks)
{
	struct sa *sa = lr_alloc(1, sizeof(*sa));

	sa->loop = loop;
	sa->log = log;
	sa->port = port;
	sa->fabric = fabric;
	sa->callbacks = *callbacks;
	sa->clients = lr_alloc(LR_LID_LIMIT, sizeof(*sa->clients));
	sa->away_timer = loop_timer_new(loop, hosts_expire, sa);
	sa->held_join_timer = loop_timer_new(loop, held_joins_release, sa);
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
	loop_timer_free(sa->away_timer);
	loop_timer_free(sa->held_join_timer);
	loop_timer_free(sa->scan_timer);
	loop_timer_free(sa->lease_timer);
	loop_timer_free(sa->report_timer);
	loop_timer_free(sa->release_timer);
	free(sa->clients);
	free(sa->managers);
	free(sa);
}

static void step_down(struct sa *sa, const struct snapshot *before)
{
	scan_drop_all(sa);
	port_reads_drop_all(sa);
	held_joins_drop_all(sa);
	hosts_drop_all(sa, before);
	groups_drop_all(sa);
	reports_drop_notices(sa);
	loop_timer_stop(sa->lease_timer);
	registry_free(&sa->imported);
	lr_walk_index_free(sa->walk_index);
	sa->walk_index = NULL;
}

static void apply_import(struct sa *sa)
{
	const struct registry *saved = &sa->imported;

	for (uint32_t i = 0; i < saved->alias_count; i++)
		aliases_import(sa, &saved->aliases[i]);
	groups_import(sa, saved);
	for (uint32_t i = 0; i < saved->service_count; i++)
		services_import(sa, hosts_by_guid(sa, saved->services[i].port_guid),
				&saved->services[i]);
	for (uint32_t i = 0; i < saved->subscription_count; i++) {
		const struct subscription_record *record = &saved->subscriptions[i];

		reports_subscribe(sa, hosts_by_guid(sa, record->port_guid), record)->doubtful =
			true;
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

static void end_trust(struct sa *sa)
{
	for (struct host *host = hosts_next(sa, NULL); host; host = hosts_next(sa, host))
		for (struct subscription *each = host->subscriptions; each; each = each->next)
			each->record.trusted = TRUST_NONE;
	sa_registry_changed(sa);
}

static void take_up(struct sa *sa, const struct snapshot *before)
{
	const struct snapshot *now = sa->snapshot;
	bool reloaded = !before || before->config != now->config ||
			before->policy->config != now->policy->config;
	bool new_partitions = reloaded || before->policy->tenants != now->policy->tenants;

	if (!before)
		sa->hosts = lr_alloc(now->topology->end_count, sizeof(*sa->hosts));
	else if (before->topology != now->topology)
		hosts_follow(sa, before);
	if (!before || before->topology != now->topology) {
		lr_walk_index_free(sa->walk_index);
		sa->walk_index = lr_walk_index_new(now->topology);
		groups_measure_fabric(sa);
	}
	if (reloaded || before->topology != now->topology || before->policy != now->policy) {
		sa->hosts_apart = trust_hosts_apart(now);
		scan_restart_all(sa);
	}
	if (before && before->config->sa_key != now->config->sa_key)
		end_trust(sa);
	apply_import(sa);
	hosts_expire(sa);
	if (new_partitions || sa->groups_left_out)
		groups_follow_policy(sa);
	/* A port's partitions follow from its GUID and its kind, and not from the topology. */
	review_hosts(sa, new_partitions);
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
	for (const struct host *host = hosts_next(sa, NULL); host; host = hosts_next(sa, host)) {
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
