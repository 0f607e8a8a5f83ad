#include "daemon/publish.h"

#include <stdlib.h>

static bool has_new_topology(const struct publication *publication)
{
	return publication->kind & (SWEEP_OBSERVE | SWEEP_ROUTE);
}

static bool needs_roll_call(const struct publication *publication)
{
	return has_new_topology(publication) && !(publication->kind & SWEEP_CONVERGE) &&
	       publication->snapshot->local_end != LR_NONE;
}

void publish_prepare(struct publication *publication)
{
	const struct plan *plan = publication->plan;
	const struct snapshot *before = publication->before;
	bool routed = publication->kind & (SWEEP_MULTICAST | SWEEP_TENANTS);
	bool same_ports =
		before && !has_new_topology(publication) && !(publication->kind & SWEEP_TENANTS);
	struct snapshot parts = {
		.generation = before ? before->generation + 1 : 1,
		.wall_ms = plan->wall_ms,
		.topology = plan->device_map.topology,
		.routes = routed ? plan->routed->written : NULL,
		.multicast = routed ? plan->routed->multicast : NULL,
		.plan = routed ? plan->routed : NULL,
		.details = same_ports ? before->details
				      : device_map_details(&plan->device_map, plan->fabric,
							   plan->config),
		.config = plan->config,
		.policy = plan->policy,
		.local_end = plan->device_map.local_end,
	};

	publication->snapshot = snapshot_new(&parts);
	if (same_ports)
		return;
	details_unref(parts.details);
	if (needs_roll_call(publication))
		attendance_take(&publication->attendance, parts.topology, parts.wall_ms);
	if (before && has_new_topology(publication))
		publication->differences = lr_compare_topologies(before->topology, parts.topology,
								 &publication->difference_count);
}

static void replace_snapshot(struct subnet *subnet, struct snapshot *snapshot)
{
	snapshot_unref(subnet->snapshot);
	subnet->snapshot = snapshot;
	if (snapshot->routes)
		sa_publish(subnet->sa, snapshot);
}

static void tell_sa_of_resets(struct subnet *subnet, const struct snapshot *before)
{
	const struct lr_topology *topology = subnet->snapshot->topology;

	for (const struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++)
		if (end->port != LR_NONE && topology->ports[end->port].state == LR_STATE_INIT &&
		    lr_find_end(before->topology, end->guid) != LR_NONE)
			sa_port_reset(subnet->sa, end->guid);
}

void publish_finish(struct subnet *subnet, struct publication *publication)
{
	replace_snapshot(subnet, snapshot_ref(publication->snapshot));
	journal_snapshot(subnet, publication->before, publication->snapshot,
			 publication->differences, publication->difference_count);
	if (needs_roll_call(publication))
		attendance_record(subnet, &publication->attendance, publication->before);
	if (publication->before && (publication->kind & SWEEP_ROUTE))
		tell_sa_of_resets(subnet, publication->before);
}

void publish_troubles(struct subnet *subnet)
{
	struct snapshot *before = subnet->snapshot;
	struct snapshot parts = { .generation = before->generation + 1,
				  .wall_ms = before->wall_ms,
				  .topology = before->topology,
				  .routes = before->routes,
				  .multicast = before->multicast,
				  .plan = before->plan,
				  .details = details_with_troubles(before, &subnet->fabric,
								   subnet->config),
				  .config = before->config,
				  .policy = before->policy,
				  .local_end = before->local_end };

	subnet->snapshot = snapshot_new(&parts);
	journal_snapshot(subnet, before, subnet->snapshot, NULL, 0);
	details_unref(parts.details);
	snapshot_unref(before);
}

void publication_clear(struct publication *publication)
{
	snapshot_unref(publication->before);
	snapshot_unref(publication->snapshot);
	free(publication->differences);
	attendance_clear(&publication->attendance);
	*publication = (struct publication){ 0 };
}

void publish_without_routes(struct subnet *subnet)
{
	const struct snapshot *old = subnet->snapshot;

	if (old)
		replace_snapshot(subnet,
				 snapshot_new(&(struct snapshot){ .generation = old->generation + 1,
								  .wall_ms = old->wall_ms,
								  .topology = old->topology,
								  .details = old->details,
								  .config = old->config,
								  .policy = old->policy,
								  .local_end = old->local_end }));
}
