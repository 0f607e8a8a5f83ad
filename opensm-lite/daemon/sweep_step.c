/* How a sweep gets from one step to the next, and how it ends. */
#include "daemon/sweep_step.h"

/* What was written is checked and published before anything is claimed of it. */
static uint32_t sequel_of(const struct sweep *sweep, enum sweep_outcome outcome)
{
	if (!is_master(sweep->subnet) || outcome == SWEEP_FAILED)
		return 0;
	if (outcome == SWEEP_CANCELLED || write_has_failed(sweep))
		return WANT_PLAN | WANT_SWITCHES;
	if (outcome == SWEEP_AGAIN)
		return WANT_PLAN;
	if ((sweep->kind & SWEEP_ROUTE) && sweep->role != SM_MASTER)
		return WANT_SWITCHES;
	return sweep->kind && sweep->subnet->fabric.changed ? WANT_LOOK : 0;
}

static void end_sweep(struct sweep *sweep, enum sweep_outcome outcome)
{
	struct subnet *subnet = sweep->subnet;

	if (outcome == SWEEP_DONE && (sweep->kind & SWEEP_ROUTE)) {
		sweep->plan_holds = true;
		fabric_conclude(&subnet->fabric);
		keys_note_all_set(sweep->keys);
	}
	if (outcome == SWEEP_DONE)
		copy_record_fabric(sweep->copy);
	sweep->restarts =
		outcome == SWEEP_AGAIN || outcome == SWEEP_CANCELLED ? sweep->restarts + 1 : 0;
	publication_clear(&sweep->publication);
	atomic_store(&sweep->plan.cancel, true);
	subnet->status.phase = PHASE_IDLE;
	subnet->status.last_sweep_us = loop_now_us(subnet->loop) - sweep->started_us;
	sweep->ended(sweep->context, sequel_of(sweep, outcome));
}

void sweep_next(struct sweep *sweep, enum sweep_outcome outcome)
{
	while (sweep->step < sweep->end && !(sweep->step->kinds & sweep->kind))
		sweep->step++;
	if (tasks_halted(sweep->subnet->tasks)) {
		end_sweep(sweep, SWEEP_CANCELLED);
	} else if (outcome != SWEEP_DONE) {
		end_sweep(sweep, outcome);
	} else if (sweep->step == sweep->end) {
		end_sweep(sweep, write_has_failed(sweep) ? SWEEP_AGAIN : SWEEP_DONE);
	} else {
		const struct sweep_step *step = sweep->step++;

		sweep->subnet->status.phase = step->phase;
		if (step->run)
			step->run(sweep);
		else
			apply_step(&sweep->applier, step->apply, sweep_step_done, sweep);
	}
}

void sweep_step_done(void *context)
{
	sweep_next(context, SWEEP_DONE);
}

/* The switches keep what they hold; the operator still gets to see the fabric, and why. */
static void report_failure(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	journal_problem(subnet, &sweep->error);
	if (subnet->snapshot && (subnet->snapshot->routes || !sweep->plan.policy)) {
		publish_troubles(subnet);
	} else if (sweep->plan.policy) {
		sweep->publication = (struct publication){
			.plan = &sweep->plan,
			.kind = SWEEP_OBSERVE,
			.before = subnet->snapshot ? snapshot_ref(subnet->snapshot) : NULL,
		};
		publish_prepare(&sweep->publication);
		publish_finish(subnet, &sweep->publication);
	}
}

void sweep_worker_returned(void *context)
{
	struct sweep *sweep = context;

	if (sweep->subnet->life == LIFE_FREEING)
		return;
	if (sweep->result && !tasks_halted(sweep->subnet->tasks))
		report_failure(sweep);
	sweep_next(sweep, sweep->result ? SWEEP_FAILED : SWEEP_DONE);
}

void sweep_start_goal(struct sweep *sweep)
{
	const struct plan *plan = &sweep->plan;
	struct goal goal = { &plan->device_map,
			     plan->policy,
			     .m_key = plan->m_key,
			     .m_key_is_stopgap = plan->m_key_is_stopgap,
			     .mft_blocks = plan->mft_blocks,
			     .for_tenants = sweep->kind & SWEEP_TENANTS };

	if (plan->routed) {
		goal.routes = plan->routed->routes;
		goal.multicast = plan->routed->multicast;
		goal.transition = &plan->routed->transition;
	}
	applier_start(&sweep->applier, &goal);
}
