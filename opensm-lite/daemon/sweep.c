/* The steps of a sweep, in order. */
#include "daemon/sweep_step.h"

#include "model/holds.h"
#include "plan/left_out.h"

#include <stdlib.h>

/* While writing, so many silent devices mean a broken cable rather than sick devices. */
enum { SILENCES_TO_LOOK_AGAIN = 8, RESTARTS_FOR_TRUNKS = 3 };

static void discover(struct sweep *sweep)
{
	discover_fabric(&sweep->discovery, sweep->subnet->tasks,
			sweep->role == SM_MASTER ? DISCOVER_AS_MASTER : DISCOVER_FOR_ELECTION,
			sweep_step_done, sweep);
}

static void finish_discovery(struct sweep *sweep)
{
	bool master = is_master(sweep->subnet);

	sweep->kind = master ? SWEEP_CHECK : SWEEP_OBSERVE;
	if (sweep->role == SM_MASTER)
		sweep_next(sweep, SWEEP_DONE);
	else
		discover_fabric(&sweep->discovery, sweep->subnet->tasks,
				master ? DISCOVER_AS_NEW_MASTER : DISCOVER_READ_ONLY,
				sweep_step_done, sweep);
}

static void read_tables(struct sweep *sweep)
{
	sweep->cuts = sweep->subnet->fabric.cuts;
	discover_tables(sweep->subnet->tasks, sweep_step_done, sweep);
}

/* A cable that has gone meanwhile may have been moved, and have brought another switch's table. */
static void check_cables(struct sweep *sweep)
{
	bool lost = sweep->cuts != sweep->subnet->fabric.cuts;

	sweep_next(sweep, lost && sweep->restarts < RESTARTS_FOR_TRUNKS ? SWEEP_AGAIN : SWEEP_DONE);
}

/* A trouble that discovery did not meet again was programming's, or is over. */
static bool has_untested_trouble(const struct fabric *fabric)
{
	FOR_EACH_DEVICE (fabric, device)
		for (uint32_t number = 0; number <= device->node.port_count; number++)
			if (device_trouble_is_over(device, number) ||
			    (device->ports[number].limitations & ~device->ports[number].refused &
			     LIMIT_PKEYS_REFUSED))
				return true;
	return false;
}

static enum sweep_kind masters_work(const struct sweep *sweep)
{
	const struct fabric *fabric = &sweep->subnet->fabric;
	enum sweep_kind routing = SWEEP_ROUTE | SWEEP_MULTICAST | SWEEP_PORT_TABLES;

	if (fabric->changed || (sweep->wanted & WANT_PLAN) ||
	    ((sweep->wanted & WANT_RETRY) && (!sweep->plan_holds || has_untested_trouble(fabric))))
		return routing;
	if (!sweep->plan_holds)
		return 0;
	if ((sweep->wanted & WANT_STEP) && sweep->plan.course && !sweep->reroute)
		return routing | SWEEP_CONVERGE;
	return (sweep->wanted & WANT_TREES ? SWEEP_MULTICAST : 0) |
	       (fabric->audited ? SWEEP_PORT_TABLES : 0) |
	       (sweep->plan.tenants != subnet_tenants(sweep->subnet) ? SWEEP_TENANTS : 0);
}

static void choose_kind(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	if (sweep->kind & SWEEP_CHECK)
		keys_review(sweep->keys, (masters_work(sweep) & SWEEP_TENANTS) &&
						 !sweep->plan.tenants->member_count);
	sweep->kind = masters_work(sweep);
	subnet->fabric.audited = false;
	if (!(sweep->kind & SWEEP_ROUTE) && sweep->plan_holds)
		sweep_start_goal(sweep);
	tasks_halt_after(subnet->tasks, SILENCES_TO_LOOK_AGAIN);
	sweep_next(sweep, SWEEP_DONE);
}

static void prepare_publication(void *context)
{
	publish_prepare(&((struct sweep *)context)->publication);
}

static void work_on_topology(void *context)
{
	struct sweep *sweep = context;
	struct plan *plan = &sweep->plan;

	sweep->result = plan_topology(plan, sweep->kind & SWEEP_ROUTE, &sweep->error);
	if (!sweep->result &&
	    attendance_misses_drained(plan->intent, plan->config, plan->device_map.topology))
		attendance_take(&sweep->relief, plan->device_map.topology, plan->wall_ms);
}

static void mapped(void *context)
{
	struct sweep *sweep = context;
	struct fabric *fabric = &sweep->subnet->fabric;
	struct lease_changes *changes = &sweep->plan.lease_changes;

	device_map_adopt(&sweep->plan.device_map, fabric);
	if (changes->saved_count || changes->removed_count)
		store_apply(sweep->subnet->store,
			    &(struct intent_change){ INTENT_LEASES,
						     .leases = { changes->saved, changes->removed,
								 changes->saved_count,
								 changes->removed_count } });
	/* The manager's own may be among them, and every port holds that. */
	if (changes->moved_lids)
		fabric_unsettle(fabric);
	free(changes->saved);
	free(changes->removed);
	*changes = (struct lease_changes){ .new_lids = changes->new_lids };

	/* The replacement of something drained must not get routes first. */
	bool relieved = sweep->subnet->life != LIFE_FREEING &&
			attendance_move_drains(sweep->subnet, &sweep->relief);

	attendance_clear(&sweep->relief);
	if (relieved) {
		sweep_next(sweep, SWEEP_AGAIN);
		return;
	}
	if (sweep->plan.head_start.topology && sweep->subnet->life != LIFE_FREEING)
		loop_run(sweep->subnet->loop, WORKER_ROUTING, plan_head_start, NULL,
			 &sweep->plan.head_start);
	sweep_worker_returned(sweep);
}

static void map_fabric(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	struct plan *plan = &sweep->plan;

	sweep->plan_holds = false;
	if (plan->config != subnet->config || plan->tenants != subnet_tenants(subnet))
		fabric_unsettle(&subnet->fabric);
	sweep_take_tenants(sweep);
	config_unref(plan->config);
	plan->config = config_ref(subnet->config);
	plan->lmc = subnet->lmc;
	if (sweep->reroute)
		plan->mode = LR_FRESH;
	sweep->reroute = false;
	lr_plan_unref(plan->trial);
	plan->trial = sweep->trial;
	sweep->trial = NULL;
	plan->wall_ms = loop_wall_ms(subnet->loop);
	intent_unref(plan->intent);
	plan->intent = intent_ref(store_intent(subnet->store));
	leave_out_newcomers(&subnet->fabric, plan);
	holds_review(&subnet->fabric);
	attendance_begin(subnet, &sweep->relief);
	fabric_prepare_map(&subnet->fabric);
	loop_run(subnet->loop, WORKER_ROUTING, work_on_topology, mapped, sweep);
}

/* On a fabric that is new to it, the store has every LID to write: the wire need not wait. */
static void set_switch_ports(struct sweep *sweep)
{
	if (sweep->plan.routed || !sweep->plan.lease_changes.new_lids) {
		sweep_next(sweep, SWEEP_DONE);
		return;
	}
	sweep_start_goal(sweep);
	apply_step(&sweep->applier, APPLY_SWITCH_PORTS, sweep_step_done, sweep);
}

static void choose_m_key(void *context)
{
	struct sweep *sweep = context;
	struct subnet *subnet = sweep->subnet;
	bool stopgap = !subnet_m_key_is_stored(subnet);
	struct m_key key = stopgap ? store_intent(subnet->store)->m_keys[0] : subnet_m_key(subnet);

	if (!m_key_equal(key, sweep->m_key) || stopgap != sweep->plan.m_key_is_stopgap)
		fabric_unsettle(&subnet->fabric);
	/* Each switch that is set is read again, which is not left to the next tenant's change. */
	if (sweep->plan.routed && !m_key_equal(key, sweep->m_key))
		sweep->due |= WANT_LOOK;
	sweep->m_key = sweep->plan.m_key = key;
	sweep->plan.m_key_is_stopgap = stopgap;
	sweep_next(sweep, SWEEP_DONE);
}

/* A store that fails or hangs does not stop the fabric: it has said so, and keeps trying. */
static void await_store(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	if (sweep->plan.lease_changes.new_lids || !subnet_m_key_is_stored(subnet))
		store_wait(subnet->store, choose_m_key, sweep);
	else
		choose_m_key(sweep);
}

static void work_on_routes(void *context)
{
	struct sweep *sweep = context;
	enum lr_mode mode = sweep->kind & SWEEP_CONVERGE ? LR_CONVERGE
			    : sweep->kind & SWEEP_ROUTE	 ? sweep->plan.mode
							 : LR_MULTICAST_ONLY;

	sweep->result = plan_tables(&sweep->plan, mode, &sweep->made, &sweep->error);
}

/*
 * To a repair: a step that no longer fits or was overtaken by a trap, and trees that do not fit the
 * tables as they are.
 */
static bool must_yield(const struct sweep *sweep)
{
	if (!(sweep->kind & SWEEP_ROUTE))
		return sweep->result == -EAGAIN;
	return (sweep->kind & SWEEP_CONVERGE) && (sweep->result || sweep->traps->alert_count);
}

static void routed(void *context)
{
	struct sweep *sweep = context;
	struct plan *plan = &sweep->plan;

	if (sweep->subnet->life == LIFE_FREEING) {
		lr_plan_unref(sweep->made);
	} else if (sweep->result && !must_yield(sweep)) {
		sweep_worker_returned(sweep);
	} else if (must_yield(sweep) || leave_out_looping(&plan->device_map, sweep->made)) {
		lr_plan_unref(sweep->made);
		sweep_next(sweep, SWEEP_AGAIN);
	} else {
		plan_adopt(plan, sweep->made);
		subnet_keep_order(sweep->subnet, plan->routed->routes);
		sweep_next(sweep, SWEEP_DONE);
	}
}

static void route(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	struct plan *plan = &sweep->plan;

	if (subnet->fabric.gone ||
	    ((sweep->kind & SWEEP_ROUTE) && leave_out_unready(&plan->device_map))) {
		sweep_next(sweep, SWEEP_AGAIN);
		return;
	}
	sweep->due &= ~WANT_TREES;
	sweep->tree_changes = sa_tree_changes(subnet->sa);
	sweep->made = NULL;
	sa_multicast_groups_free(plan->groups, plan->group_count);
	plan->group_count = 0;
	plan->groups = plan->config->disable_multicast
			       ? NULL
			       : sa_multicast_groups(subnet->sa, &plan->group_count);
	lr_routes_unref(plan->in_force);
	plan->in_force = subnet->snapshot && subnet->snapshot->routes
				 ? lr_routes_ref(subnet->snapshot->routes)
				 : NULL;
	sweep->job_started_us = loop_now_us(subnet->loop);
	loop_run(subnet->loop, WORKER_ROUTING, work_on_routes, routed, sweep);
}

static void aim(struct sweep *sweep)
{
	sweep_start_goal(sweep);
	sweep_next(sweep, SWEEP_DONE);
}

static void note_routes(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	if (!(sweep->kind & SWEEP_CONVERGE)) {
		subnet->status.plans++;
		subnet->status.last_routing_us = loop_now_us(subnet->loop) - sweep->job_started_us;
	}
	journal_routing(subnet, &sweep->plan);
	sweep_next(sweep, SWEEP_DONE);
}

static void write_waves(void *context)
{
	struct sweep *sweep = context;
	struct subnet *subnet = sweep->subnet;
	struct applier *applier = &sweep->applier;

	if (applier->step == APPLY_WAVE && !(sweep->kind & SWEEP_CONVERGE))
		subnet->status.last_repair_us = loop_now_us(subnet->loop) - sweep->started_us;
	if (write_has_failed(sweep) || subnet->fabric.gone || tasks_halted(subnet->tasks))
		sweep_next(sweep, SWEEP_AGAIN);
	else if (applier->waves_done < sweep->last_wave)
		apply_step(applier, APPLY_WAVE, write_waves, sweep);
	else
		sweep_next(sweep, SWEEP_DONE);
}

static void write_waves_before_maps(struct sweep *sweep)
{
	sweep->last_wave = sweep->plan.routed->transition.waves_before_maps;
	write_waves(sweep);
}

static void write_maps(struct sweep *sweep)
{
	const struct plan *plan = &sweep->plan;
	struct fabric *fabric = &sweep->subnet->fabric;
	bool routing = sweep->kind & SWEEP_ROUTE;

	/* An engine's tables may change anywhere with its routes. */
	if (routing && (plan->routed->routes->vl_map || fabric->maps == MAPS_UNKNOWN ||
			(plan->in_force && plan->in_force->vl_map)))
		fabric_unsettle(fabric);
	apply_step(&sweep->applier, routing ? APPLY_VL_WAVE : APPLY_VL_TABLES, sweep_step_done,
		   sweep);
}

static void write_early_waves(struct sweep *sweep)
{
	sweep->last_wave = sweep->plan.routed->transition.waves_before_trunks;
	write_waves(sweep);
}

/* Tables may have reached the wrong switches, so no trunk opens before the next look. */
static void activate_trunks(struct sweep *sweep)
{
	if (sweep->applier.setback >= SETBACK_TRUNK_IN_DOUBT &&
	    sweep->restarts < RESTARTS_FOR_TRUNKS)
		sweep_next(sweep, SWEEP_AGAIN);
	else
		apply_step(&sweep->applier, APPLY_ACTIVATE_TRUNKS, sweep_step_done, sweep);
}

/* Routes are not moved onto a trunk that did not come up, unless that keeps happening. */
static void write_late_waves(struct sweep *sweep)
{
	struct applier *applier = &sweep->applier;

	sweep->last_wave = sweep->plan.routed->transition.wave_count;
	if (applier->setback && sweep->restarts < RESTARTS_FOR_TRUNKS &&
	    applier->waves_done < sweep->last_wave)
		applier->setback = SETBACK_WRITE_FAILED;
	write_waves(sweep);
}

static void answer_joins(struct sweep *sweep)
{
	if (!write_has_failed(sweep))
		sa_trees_written(sweep->subnet->sa, sweep->tree_changes);
	sweep_next(sweep, SWEEP_DONE);
}

static void describe(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	publication_clear(&sweep->publication);
	sweep->publication = (struct publication){
		.plan = &sweep->plan,
		.kind = sweep->kind,
		.before = subnet->snapshot ? snapshot_ref(subnet->snapshot) : NULL,
	};
	sweep->plan.wall_ms = loop_wall_ms(subnet->loop);
	attendance_begin(subnet, &sweep->publication.attendance);
	loop_run(subnet->loop, WORKER_ROUTING, prepare_publication, sweep_worker_returned, sweep);
}

static void publish(struct sweep *sweep)
{
	if (sweep->kind & SWEEP_ROUTE)
		sweep->subnet->fabric.maps = MAPS_AS_PUBLISHED;
	publish_finish(sweep->subnet, &sweep->publication);
	journal_problem(sweep->subnet, plan_shortfall(&sweep->plan));
	sweep_next(sweep, SWEEP_DONE);
}

static void control_congestion(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	congestion_follow(subnet->congestion, &subnet->fabric, subnet->snapshot);
	if (subnet->config->once)
		congestion_await(subnet->congestion, sweep_step_done, sweep);
	else
		sweep_next(sweep, SWEEP_DONE);
}

static void prepare_repair(struct sweep *sweep)
{
	const struct lr_routes *routes = sweep->plan.routed->routes;

	if (!sweep->subnet->config->once) {
		sweep->plan.room_wanted =
			(size_t)routes->topology->switch_count * routes->lid_count;
		loop_run(sweep->subnet->loop, WORKER_ROUTING, plan_make_room, NULL, &sweep->plan);
	}
	sweep_next(sweep, SWEEP_DONE);
}

static const struct sweep_step steps[] = {
	{ PHASE_DISCOVER, SWEEP_OBSERVE | SWEEP_CHECK, .run = discover },
	{ PHASE_ELECT, SWEEP_OBSERVE | SWEEP_CHECK, .run = sweep_survey },
	{ PHASE_READ_TABLES, SWEEP_OBSERVE | SWEEP_CHECK, .run = finish_discovery },
	{ PHASE_READ_TABLES, SWEEP_CHECK, .run = read_tables },
	{ PHASE_READ_TABLES, SWEEP_CHECK, .run = sweep_await_copy },
	{ PHASE_READ_TABLES, SWEEP_CHECK, .apply = APPLY_RETEST },
	{ PHASE_READ_TABLES, SWEEP_CHECK, .run = check_cables },
	{ PHASE_READ_TABLES, SWEEP_CHECK | SWEEP_MULTICAST, .run = choose_kind },
	{ PHASE_ADDRESS, SWEEP_OBSERVE | SWEEP_ROUTE, .run = map_fabric },
	{ PHASE_ADDRESS, SWEEP_ROUTE, .run = set_switch_ports },
	{ PHASE_ADDRESS, SWEEP_ROUTE, .run = await_store },
	{ PHASE_ADDRESS, SWEEP_ROUTE, .run = aim },
	{ PHASE_ADDRESS, SWEEP_TENANTS, .run = sweep_follow_tenants },
	{ PHASE_ADDRESS, SWEEP_PORT_TABLES | SWEEP_TENANTS, .run = sweep_check_own_pkeys },
	{ PHASE_ADDRESS, SWEEP_PORT_TABLES | SWEEP_TENANTS, .apply = APPLY_ADDRESSES },
	{ PHASE_ADDRESS, SWEEP_ROUTE, .apply = APPLY_RETRAIN },
	{ PHASE_ADDRESS, SWEEP_ROUTE, .apply = APPLY_RETRAIN_OWN },
	{ PHASE_PLAN, SWEEP_MULTICAST, .run = route },
	{ PHASE_PLAN, SWEEP_MULTICAST, .run = aim },
	{ PHASE_PLAN, SWEEP_ROUTE, .run = note_routes },
	{ PHASE_PROGRAM, SWEEP_MULTICAST, .apply = APPLY_PRUNE_MULTICAST },
	{ PHASE_PROGRAM, SWEEP_ROUTE, .run = write_waves_before_maps },
	{ PHASE_PROGRAM, SWEEP_PORT_TABLES, .run = write_maps },
	{ PHASE_PROGRAM, SWEEP_ROUTE, .run = write_early_waves },
	{ PHASE_PROGRAM, SWEEP_ROUTE, .apply = APPLY_SWITCHES },
	{ PHASE_PROGRAM, SWEEP_ROUTE, .apply = APPLY_ARM_TRUNKS },
	{ PHASE_PROGRAM, SWEEP_ROUTE, .apply = APPLY_CONFIRM_TRUNKS },
	{ PHASE_PROGRAM, SWEEP_ROUTE, .run = activate_trunks },
	{ PHASE_PROGRAM, SWEEP_ROUTE, .run = write_late_waves },
	{ PHASE_PROGRAM, SWEEP_ROUTE, .apply = APPLY_SWITCHES },
	{ PHASE_PROGRAM, SWEEP_MULTICAST, .apply = APPLY_MULTICAST },
	{ PHASE_PROGRAM, SWEEP_MULTICAST, .run = answer_joins },
	/* The SA must know a host, or a partition, before it can be asked about them. */
	{ PHASE_PUBLISH, SWEEP_OBSERVE | SWEEP_MULTICAST | SWEEP_TENANTS, .run = describe },
	{ PHASE_PUBLISH, SWEEP_OBSERVE | SWEEP_MULTICAST | SWEEP_TENANTS, .run = publish },
	{ PHASE_ACTIVATE, SWEEP_PORT_TABLES | SWEEP_TENANTS, .apply = APPLY_NEW_PKEYS },
	{ PHASE_ACTIVATE, SWEEP_PORT_TABLES | SWEEP_TENANTS, .run = sweep_check_own_pkeys },
	{ PHASE_ACTIVATE, SWEEP_TENANTS, .run = describe },
	{ PHASE_ACTIVATE, SWEEP_TENANTS, .run = publish },
	{ PHASE_ACTIVATE, SWEEP_ROUTE, .apply = APPLY_ARM_HOSTS },
	{ PHASE_ACTIVATE, SWEEP_ROUTE, .apply = APPLY_CONFIRM_HOSTS },
	{ PHASE_ACTIVATE, SWEEP_ROUTE, .apply = APPLY_ACTIVATE_EDGE },
	{ PHASE_ACTIVATE, SWEEP_ROUTE, .apply = APPLY_ACTIVATE_HOSTS },
	{ PHASE_ACTIVATE, SWEEP_ROUTE, .run = control_congestion },
	{ PHASE_ACTIVATE, SWEEP_ROUTE, .run = prepare_repair },
};

static void mark_stale(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	/* Whoever is not master gets no traps, and cannot know what has changed. */
	if ((sweep->wanted & WANT_FORGET) || !is_master(subnet)) {
		sweep->plan_holds = false;
		plan_forget(&sweep->plan);
		fabric_forget(&subnet->fabric);
	}
	stale_mark(subnet, sweep->traps, sweep->wanted);
	if ((sweep->wanted & WANT_AUDIT) && sweep->plan_holds)
		stale_mark_for_audit(subnet, &sweep->audit);
}

void sweep_start(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	uint32_t wanted = sweep->due;

	sweep->due = 0;
	if (wanted == WANT_TREES && (!is_master(subnet) || !sweep->plan_holds))
		return;
	/* Reviving what has just failed would keep a chain of sweeps from ever getting past it. */
	if (sweep->restarts)
		wanted &= ~WANT_RETRY;
	sweep->wanted = subnet->fabric.changed ? wanted | WANT_LOOK : wanted;
	sweep->role = subnet->status.state;
	sweep->kind = sweep->wanted == WANT_TREES ? SWEEP_MULTICAST
		      : is_master(subnet)	  ? SWEEP_CHECK
						  : SWEEP_OBSERVE;
	sweep->step = steps;
	sweep->end = steps + LR_COUNT(steps);
	sweep->result = 0;
	sweep->started_us = loop_now_us(subnet->loop);
	sweep->applier.setback = SETBACK_NONE;
	subnet->status.sweeps++;
	tasks_resume(subnet->tasks);
	if (sweep->kind != SWEEP_MULTICAST)
		mark_stale(sweep);
	sweep_next(sweep, SWEEP_DONE);
}

void sweep_interrupt(struct sweep *sweep)
{
	if (!is_sweeping(sweep->subnet))
		return;
	tasks_halt(sweep->subnet->tasks);
	atomic_store(&sweep->plan.cancel, true);
}

void sweep_clear(struct sweep *sweep)
{
	publication_clear(&sweep->publication);
	applier_clear(&sweep->applier);
	sa_multicast_groups_free(sweep->plan.groups, sweep->plan.group_count);
	lr_plan_unref(sweep->trial);
	plan_clear(&sweep->plan);
}
