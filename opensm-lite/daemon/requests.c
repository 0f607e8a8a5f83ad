/* What an operator can ask of a running manager. */
#include "daemon/wiring.h"

void manager_sweep(struct manager *manager, struct manager_reply reply)
{
	scheduler_await(&manager->scheduler, LOOK_AT_EVERYTHING, reply);
}

bool manager_look_afresh(struct manager *manager, struct manager_reply reply)
{
	const struct subnet *subnet = &manager->subnet;
	uint64_t age_us = loop_now_us(subnet->loop) - manager->sweep.started_us;

	/* Anybody may ask, so most of the time is left free of such sweeps. */
	bool recent = !is_sweeping(subnet) && age_us < US_PER_S + 4 * subnet->status.last_sweep_us;

	if (is_master(subnet) || (recent && !subnet->status.problem.text[0]))
		return false;
	if (recent)
		reply.done(reply.context, &subnet->status.problem);
	else
		scheduler_await(&manager->scheduler, is_sweeping(subnet) ? 0 : WANT_LOOK, reply);
	return true;
}

void manager_look(struct manager *manager, struct manager_reply reply)
{
	scheduler_await(&manager->scheduler, WANT_SWITCHES, reply);
}

bool manager_is_at_rest(const struct manager *manager)
{
	return !is_sweeping(&manager->subnet) && !manager->scheduler.sweeps_in_a_row &&
	       !(manager->sweep.due & (WANT_LOOK | WANT_PLAN | WANT_FORGET));
}

void manager_forget(struct manager *manager, const struct roster *gone, struct manager_reply reply)
{
	promises_make(&manager->promises,
		      (struct intent_change){ INTENT_ROSTER, .roster = { .removed = *gone } },
		      reply);
}

void manager_handover(struct manager *manager, struct manager_reply reply)
{
	handover_request(&manager->handover, reply);
}

bool manager_read_back(struct manager *manager, struct stray_keys *found,
		       struct manager_reply reply)
{
	const struct snapshot *snapshot = manager->subnet.snapshot;

	if (!snapshot || !snapshot->routes || !snapshot->policy->tenants->count)
		return false;
	read_back_start(&manager->read_backs, &manager->scheduler, found, reply);
	return true;
}

void manager_rebalance(struct manager *manager, struct manager_reply reply)
{
	rebalancer_request(&manager->rebalancer, reply);
}

void manager_change_drains(struct manager *manager, const struct drain_order *order,
			   struct manager_reply reply)
{
	promises_change_drains(&manager->promises, *order, reply);
}

void manager_edit_tenant(struct manager *manager, struct tenant_edit *edit,
			 struct manager_reply reply)
{
	promises_edit_tenant(&manager->promises, edit, reply);
}
