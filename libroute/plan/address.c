#include "libroute/plan/address.h"

#include "libroute/engine/input.h"

#include <stdlib.h>
#include <string.h>

/* A link gets what both ends can do, within the limit. What a file does not say stays unknown. */
static void settle_vls(struct lr_topology *topology, uint8_t limit)
{
	for (struct lr_port *port = topology->ports; port < topology->ports + topology->port_count;
	     port++) {
		struct lr_port *far = port->peer == LR_NONE ? port : &topology->ports[port->peer];

		if (port->vl_capability && far->vl_capability)
			port->vls = far->vls = LR_MIN(port->vl_capability, far->vl_capability);
		if (limit && limit < lr_cable_vls(topology, port))
			port->vls = far->vls = limit;
	}
}

/* Where tables are installed, a cable of which nothing is known may well carry traffic. */
static void assume_links_up(struct lr_topology *topology)
{
	for (struct lr_port *port = topology->ports; port < topology->ports + topology->port_count;
	     port++)
		if (port->peer != LR_NONE && port->state == LR_STATE_UNKNOWN)
			port->state = LR_STATE_ACTIVE;
}

/* Hosts have cached a LID that is in service: whoever changed it, it is put back. */
static void restore_lids_in_service(struct lr_topology *topology, const struct lr_policy *policy)
{
	for (uint32_t i = 0; i < policy->lease_count; i++) {
		const struct lr_lease *lease = &policy->leases[i];
		uint32_t e = lease->in_service ? lr_find_end(topology, lease->guid) : LR_NONE;

		if (e != LR_NONE) {
			topology->ends[e].lid = lease->lid;
			topology->ends[e].lmc = lease->lmc;
		}
	}
}

static bool carries_traffic(const struct lr_topology *topology, const struct lr_end *end)
{
	if (end->kind != LR_DEST_SWITCH)
		return end->port != LR_NONE && topology->ports[end->port].state == LR_STATE_ACTIVE;
	for (uint32_t number = 1; number <= topology->nodes[end->sw].port_count; number++)
		if (lr_node_port(topology, end->sw, number)->state == LR_STATE_ACTIVE)
			return true;
	return false;
}

static void keep_lid(struct lr_end *end, uint32_t lid, uint8_t lmc, bool *taken)
{
	uint32_t size = 1U << (lmc & 7);

	if (end->lid || !lid || lid + size > LR_LID_LIMIT || memchr(&taken[lid], true, size))
		return;
	memset(&taken[lid], true, size);
	end->lid = lid;
	end->lmc = lmc & 7;
}

/* In service is what this manager has routed, and what it found at work when it started. */
static void keep_only_in_service(struct lr_topology *topology, const struct lr_topology *found,
				 const struct lr_policy *policy)
{
	bool *taken = lr_alloc(LR_LID_LIMIT, sizeof(*taken));

	for (uint32_t e = 0; e < topology->end_count; e++)
		topology->ends[e].lid = topology->ends[e].lmc = 0;
	for (uint32_t i = 0; i < policy->lease_count; i++) {
		const struct lr_lease *lease = &policy->leases[i];
		uint32_t e = lr_find_end(topology, lease->guid);

		if (e != LR_NONE && lease->in_service)
			keep_lid(&topology->ends[e], lease->lid, lease->lmc, taken);
	}
	for (uint32_t e = 0; e < topology->end_count; e++)
		if (carries_traffic(found, &found->ends[e]))
			keep_lid(&topology->ends[e], found->ends[e].lid, found->ends[e].lmc, taken);
	free(taken);
}

static int assign_lids(struct lr_plan *plan, const struct lr_topology *found,
		       const struct lr_policy *policy, struct lr_error *error)
{
	struct lr_topology *topology = plan->topology;
	struct lr_lid_request request = { policy->leases, policy->lease_count, policy->lmc,
					  policy->reassign_lids };
	struct lr_route_request engines = { .engines = policy->engines,
					    .in_process = policy->in_process };
	int status = policy->lmc_set ? 0 : lr_inspect_engines(&engines, NULL, &request.lmc, error);

	if (status)
		return status;
	restore_lids_in_service(topology, policy);
	status = lr_assign_lids(topology, &request, error);

	uint32_t manager = lr_find_end(topology, policy->manager_guid);

	if (!status || manager == LR_NONE)
		return status;

	/* A manager goes on serving those who have LIDs, as long as it is one of them. */
	keep_only_in_service(topology, found, policy);
	plan->shortfall = status;
	plan->shortfall_reason = *error;
	return topology->ends[manager].lid ? 0 : status;
}

int lr_plan_ports(struct lr_plan *plan, struct lr_topology *found, const struct lr_policy *policy,
		  const struct lr_installed *installed, uint32_t flags, struct lr_error *error)
{
	plan->topology = lr_topology_drained(found, policy->drains, policy->drain_count);
	if (flags & LR_PORTS_AS_FOUND)
		return 0;
	if (plan->topology == found) {
		lr_topology_unref(found);
		plan->topology = lr_topology_copy(found);
	}
	settle_vls(plan->topology, policy->max_vls);
	if (installed->routes)
		assume_links_up(plan->topology);
	return assign_lids(plan, found, policy, error);
}
