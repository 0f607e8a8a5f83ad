/* The steps for a change of partitions, which needs no routing. */
#include "daemon/sweep_step.h"

void sweep_take_tenants(struct sweep *sweep)
{
	tenants_unref(sweep->plan.tenants);
	sweep->plan.tenants = tenants_ref(subnet_tenants(sweep->subnet));
}

static void work_on_policy(void *context)
{
	struct sweep *sweep = context;

	sweep->policy = plan_policy(&sweep->plan);
}

static void adopt_policy(void *context)
{
	struct sweep *sweep = context;
	struct plan *plan = &sweep->plan;
	const struct lr_topology *topology = plan->device_map.topology;

	for (const struct lr_port *port = topology->ports;
	     port < topology->ports + topology->port_count; port++) {
		if (port->end == LR_NONE ||
		    policy_same_pkeys(plan->policy, sweep->policy, port->end))
			continue;
		plan->device_map.devices[port->node]->settled = false;
		if (port->peer != LR_NONE)
			plan->device_map.devices[topology->ports[port->peer].node]->settled = false;
	}
	policy_unref(plan->policy);
	plan->policy = sweep->policy;
	sweep_start_goal(sweep);
	sweep_worker_returned(sweep);
}

void sweep_follow_tenants(struct sweep *sweep)
{
	sweep_take_tenants(sweep);
	if (sweep->subnet->task_settings.members_only)
		sweep->plan.m_key = subnet_m_key(sweep->subnet);
	loop_run(sweep->subnet->loop, WORKER_ROUTING, work_on_policy, adopt_policy, sweep);
}

/* An answer leaves by the index at which its request came, so none may wait while keys move. */
void sweep_check_own_pkeys(struct sweep *sweep)
{
	const struct fabric *fabric = &sweep->subnet->fabric;
	const struct blocks *held = &fabric->local->ports[fabric->local_port].pkeys;
	uint16_t first = sweep->plan.policy->index0[sweep->plan.device_map.local_end];

	sa_let_joins_wait(sweep->subnet->sa,
			  blocks_known(held, 0) && ((held->data[0] << 8 | held->data[1]) &
						    PKEY_BASE) == (first ? first : PKEY_DEFAULT));
	sweep_next(sweep, SWEEP_DONE);
}
