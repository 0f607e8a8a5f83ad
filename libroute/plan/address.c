#include "libroute/plan/address.h"

#include "libroute/engine/input.h"

#include <stdlib.h>
#include <string.h>

/*
 * A link that works keeps its VLs, and any other gets what both ends can do; both within the limit.
 * What a file does not say stays unknown. Where tables are installed, a cable of which nothing is
 * known may well carry traffic.
 */
static struct lr_port settled_port(const struct lr_topology *topology, const struct lr_port *port,
				   uint8_t vl_limit, bool installed)
{
	const struct lr_port *far = &topology->ports[port->peer];
	struct lr_port settled = *port;
	uint8_t capability =
		port->vl_capability ? LR_MIN(port->vl_capability, far->vl_capability) : 0;

	if (capability && (!port->vls || LR_MAX(port->state, far->state) < LR_STATE_ARMED))
		settled.vls = capability;
	if (vl_limit && vl_limit < (settled.vls ? settled.vls : lr_cable_vls(topology, port)))
		settled.vls = vl_limit;
	if (installed && port->state == LR_STATE_UNKNOWN)
		settled.state = LR_STATE_ACTIVE;
	return settled;
}

/* A large topology is copied only if something in it changes. */
static struct lr_topology *own_topology(struct lr_plan *plan, struct lr_topology *found)
{
	if (plan->topology == found) {
		lr_topology_unref(found);
		plan->topology = lr_topology_copy(found);
	}
	return plan->topology;
}

/* Hosts have cached a LID that is in service: whoever changed it, it is put back. */
static void restore_lids_in_service(struct lr_topology *topology, const struct lr_policy *policy)
{
	for (uint32_t i = 0, e = LR_NONE; i < policy->lease_count; i++) {
		const struct lr_lease *lease = &policy->leases[i];

		e = lr_find_end_near(topology, lease->guid, e + 1);
		if (e != LR_NONE && lease->in_service) {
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

int lr_settle_lmc(struct lr_policy *policy, struct lr_error *error)
{
	uint8_t lmc;
	struct lr_route_request engines = { .engines = policy->engines,
					    .in_process = policy->in_process };
	int result = lr_inspect_engines(&engines, NULL, &lmc, error);

	if (!policy->lmc_set)
		policy->lmc = lmc;
	policy->lmc_set = true;
	return result;
}

static int assign_lids(struct lr_plan *plan, struct lr_topology *topology,
		       const struct lr_topology *found, const struct lr_policy *policy,
		       struct lr_error *error)
{
	struct lr_policy settled = *policy;
	int status = policy->lmc_set ? 0 : lr_settle_lmc(&settled, error);
	struct lr_lid_request request = { policy->leases, policy->lease_count, settled.lmc,
					  policy->reassign_lids };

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

static bool have_same_lids(const struct lr_topology *a, const struct lr_topology *b)
{
	for (uint32_t e = 0; e < a->end_count; e++)
		if (a->ends[e].lid != b->ends[e].lid || a->ends[e].lmc != b->ends[e].lmc)
			return false;
	return true;
}

int lr_plan_ports(struct lr_plan *plan, struct lr_topology *found, const struct lr_policy *policy,
		  const struct lr_installed *installed, uint32_t flags, struct lr_error *error)
{
	plan->topology = lr_topology_drained(found, lr_policy_drains(policy));
	if (flags & LR_PORTS_AS_FOUND)
		return 0;
	for (uint32_t p = 0; p < found->port_count; p++) {
		const struct lr_port *port = &found->ports[p];
		struct lr_port settled =
			port->peer == LR_NONE
				? *port
				: settled_port(found, port, policy->max_vls, installed->routes);

		if (settled.vls != port->vls || settled.state != port->state) {
			own_topology(plan, found)->ports[p].vls = settled.vls;
			plan->topology->ports[p].state = settled.state;
		}
	}

	struct lr_topology draft = lr_topology_alias(plan->topology);
	size_t size = draft.end_count * sizeof(*draft.ends);

	draft.ends = lr_copy(found->ends, size, 1);

	int status = assign_lids(plan, &draft, found, policy, error);

	if (have_same_lids(&draft, found)) {
		free(draft.ends);
	} else {
		struct lr_topology *addressed = lr_topology_with_ends(plan->topology, draft.ends);

		lr_topology_unref(plan->topology);
		plan->topology = addressed;
	}
	return status;
}
