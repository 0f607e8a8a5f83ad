/* Makes the snapshot of a sweep, and hands it to those who answer from it. */
#include "daemon/state.h"

static struct snapshot *make_snapshot(struct manager *manager, const struct snapshot *before,
				      bool routed)
{
	const struct plan *plan = &manager->plan;
	bool same_ports = before && !manager->sweep.planning;
	struct snapshot parts = {
		.generation = before ? before->generation + 1 : 1,
		.wall_ms = plan->wall_ms,
		.topology = plan->frozen.topology,
		.routes = routed ? plan->update.routes : NULL,
		.multicast = routed ? plan->multicast : NULL,
		.details = same_ports ? before->details
				      : frozen_details(&plan->frozen, plan->fabric, plan->config),
		.config = plan->config,
		.policy = plan->policy,
		.local_end = plan->frozen.local_end,
	};
	struct snapshot *snapshot = snapshot_new(&parts);

	if (!same_ports)
		details_unref(parts.details);
	return snapshot;
}

static void replace_snapshot(struct manager *manager, struct snapshot *snapshot)
{
	snapshot_unref(manager->snapshot);
	manager->snapshot = snapshot;
	if (snapshot->routes)
		sa_publish(manager->sa, snapshot);
}

void publish_prepare(void *context)
{
	struct manager *manager = context;
	struct sweep *sweep = &manager->sweep;

	sweep->snapshot =
		make_snapshot(manager, sweep->before, sweep->as_master || !sweep->planning);
	if (sweep->before && sweep->planning)
		sweep->differences =
			lr_compare_topologies(sweep->before->topology, sweep->snapshot->topology,
					      &sweep->difference_count);
}

static void tell_sa_of_resets(struct manager *manager, const struct snapshot *before)
{
	const struct lr_topology *topology = manager->snapshot->topology;

	for (const struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++)
		if (end->port != LR_NONE && topology->ports[end->port].state == LR_STATE_INIT &&
		    lr_find_end(before->topology, end->guid) != LR_NONE)
			sa_port_reset(manager->sa, end->guid);
}

void publish_finish(struct manager *manager)
{
	struct sweep *sweep = &manager->sweep;

	replace_snapshot(manager, snapshot_ref(sweep->snapshot));
	journal_snapshot(manager, sweep->before, sweep->snapshot);
	journal_problem(manager, &manager->plan.error);
	manager->unrecorded |= sweep->planning;
	if (sweep->planning && sweep->before && sweep->snapshot->routes)
		tell_sa_of_resets(manager, sweep->before);
}

void publish_record(struct manager *manager)
{
	if (manager->unrecorded)
		store_record_topology(manager->store, manager->snapshot->topology);
	manager->unrecorded = false;
}

void publish_unrouted(struct manager *manager)
{
	replace_snapshot(manager, make_snapshot(manager, NULL, false));
	journal_snapshot(manager, NULL, manager->snapshot);
}

void publish_without_routes(struct manager *manager)
{
	const struct snapshot *old = manager->snapshot;

	if (old)
		replace_snapshot(manager,
				 snapshot_new(&(struct snapshot){ .generation = old->generation + 1,
								  .wall_ms = old->wall_ms,
								  .topology = old->topology,
								  .details = old->details,
								  .config = old->config,
								  .policy = old->policy,
								  .local_end = old->local_end }));
}
