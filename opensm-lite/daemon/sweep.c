/* The phases of a sweep, in order. Each ends by calling next_phase, at once or later. */
#include "daemon/state.h"

#include <errno.h>
#include <stdlib.h>

/* While writing, so many silent devices mean a broken cable rather than sick devices. */
enum { SILENCES_TO_LOOK_AGAIN = 8, TRUNK_DERAILMENTS = 3 };

static void next_phase(void *context);
static void end_sweep(struct manager *manager, bool abandoned);

static void start_goal(struct manager *manager)
{
	const struct plan *plan = &manager->plan;

	applier_start(&manager->applier, &(struct goal){ .frozen = &plan->frozen,
							 .policy = plan->policy,
							 .routes = plan->update.routes,
							 .multicast = plan->multicast,
							 .schedule = &plan->schedule,
							 .mft_blocks = plan->mft_blocks });
}

static void discover(struct manager *manager)
{
	manager->sweep.was_master = is_master(manager);
	discover_fabric(&manager->discovery, manager->tasks,
			is_master(manager) ? DISCOVER_AS_MASTER : DISCOVER_FOR_ELECTION, next_phase,
			manager);
}

static uint32_t list_peers(const struct fabric *fabric, struct ha_peer **peers)
{
	uint32_t count = 0;
	uint32_t capacity = 0;

	FOR_EACH_DEVICE (fabric, device) {
		uint32_t last = device_is_switch(device) ? 0 : device->node.port_count;

		for (uint32_t number = 0; number <= last; number++) {
			const struct device_port *port = &device->ports[number];
			struct ha_peer peer = { .port_guid = port->guid,
						.lid = port->info.settings.lid };

			if (!port->guid ||
			    (port->info.capabilities & (PORT_IS_SM | PORT_SM_DISABLED)) !=
				    PORT_IS_SM ||
			    (device == fabric->local && number == fabric->local_port) ||
			    !fabric_route(fabric, device, number, false, &peer.route))
				continue;
			*peers = lr_grow(*peers, count, &capacity, sizeof(peer));
			(*peers)[count++] = peer;
		}
	}
	return count;
}

static void surveyed(void *context)
{
	struct manager *manager = context;

	manager->surveying = false;
	next_phase(manager);
}

static void survey(struct manager *manager)
{
	const struct fabric *fabric = &manager->fabric;
	struct ha_peer *peers = NULL;
	struct lr_error error;

	/* Alone, a manager has nobody to manage and nobody to win against. */
	if (!fabric_has_link(fabric)) {
		manager->plan_holds = false;
		lr_error_set(&error,
			     "port %s has no link, or nothing behind it answers: check its cable",
			     manager->transport->name);
		if (!fabric->local || !fabric->local->ports[fabric->local_port].bounced)
			journal_problem(manager, &error);
		end_sweep(manager, false);
		return;
	}
	if (!(fabric->local->ports[fabric->local_port].info.capabilities & PORT_IS_SM) &&
	    manager->transport->ops->claim_sm(manager->transport, &error))
		log_say(manager->log, LOG_DEBUG, "%s", error.text);

	uint32_t count = list_peers(fabric, &peers);

	manager->surveying = true;
	ha_survey(manager->ha, peers, count, surveyed);
	free(peers);
}

static void finish_discovery(struct manager *manager)
{
	if (manager->sweep.was_master)
		next_phase(manager);
	else
		discover_fabric(&manager->discovery, manager->tasks,
				is_master(manager) ? DISCOVER_AS_NEW_MASTER : DISCOVER_READ_ONLY,
				next_phase, manager);
}

static void read_tables(struct manager *manager)
{
	discover_tables(manager->tasks, next_phase, manager);
}

static void test_stuck_switches(struct manager *manager)
{
	apply_step(&manager->applier, APPLY_TEST_STUCK, next_phase, manager);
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

static void decide(struct manager *manager)
{
	struct sweep *sweep = &manager->sweep;
	struct fabric *fabric = &manager->fabric;

	sweep->planning = fabric->changed || (sweep->wanted & WANT_PLAN) ||
			  ((sweep->wanted & WANT_RETRY) &&
			   (!manager->plan_holds || has_untested_trouble(fabric)));
	sweep->trees = sweep->planning || (manager->plan_holds && (sweep->wanted & WANT_TREES));
	sweep->touch_up = sweep->planning || (manager->plan_holds && fabric->audited);
	fabric->audited = false;
	if (!sweep->planning && manager->plan_holds)
		start_goal(manager);
	tasks_halt_after(manager->tasks, SILENCES_TO_LOOK_AGAIN);
	next_phase(manager);
}

static void worker_returned(void *context)
{
	struct manager *manager = context;

	if (manager->freeing)
		return;
	if (!manager->sweep.result || tasks_halted(manager->tasks)) {
		next_phase(manager);
	} else if (manager->sweep.result == -EAGAIN) {
		end_sweep(manager, true);
	} else {
		/* The switches keep what they hold; the operator still gets to see the fabric. */
		journal_problem(manager, &manager->plan.error);
		if (!manager->snapshot && manager->plan.policy)
			publish_unrouted(manager);
		end_sweep(manager, false);
	}
}

static void work_on_topology(void *context)
{
	struct manager *manager = context;

	manager->sweep.result = plan_topology(&manager->plan);
	if (!manager->sweep.result && manager->sweep.as_master)
		manager->sweep.result = plan_lids(&manager->plan);
}

static void freeze(struct manager *manager)
{
	struct plan *plan = &manager->plan;

	manager->plan_holds = false;
	manager->sweep.as_master = is_master(manager);
	if (plan->config != manager->config)
		fabric_unsettle(&manager->fabric);
	config_unref(plan->config);
	plan->config = config_ref(manager->config);
	plan->lmc = manager->lmc;
	plan->reroute |= manager->reroute;
	manager->reroute = false;
	plan->wall_ms = loop_wall_ms(manager->loop);
	free(plan->drains);
	plan->drains = lr_copy(manager->drains, manager->drain_count, sizeof(*plan->drains));
	plan->drain_count = manager->drain_count;
	loop_run(manager->loop, LANE_ROUTING, work_on_topology, worker_returned, manager);
}

/* A full disk does not stop the fabric: the store has said so, and keeps trying. */
static void saved(void *context, int status)
{
	struct manager *manager = context;

	(void)status;
	if (!manager->freeing)
		next_phase(manager);
}

/* Returns whether `done` will be called. */
static bool store_leases(struct manager *manager, void (*done)(void *context, int status))
{
	struct lease_changes *changes = &manager->plan.lease_changes;
	bool waits = done && changes->new_lids;

	if (changes->saved_count || changes->removed_count)
		store_save_leases(manager->store, changes->saved, changes->saved_count,
				  changes->removed, changes->removed_count, waits ? done : NULL,
				  manager);
	lease_changes_clear(changes);
	return waits;
}

static void save_leases(struct manager *manager)
{
	if (!store_leases(manager, saved))
		next_phase(manager);
}

static void save_m_key(struct manager *manager)
{
	uint64_t key = manager->plan.config->m_key;

	if (!key || key == manager->saved_m_key) {
		next_phase(manager);
		return;
	}
	manager->saved_m_key = key;
	store_save_m_key(manager->store, key, saved, manager);
}

static void work_on_routes(void *context)
{
	struct manager *manager = context;

	if (manager->sweep.planning)
		manager->sweep.result = plan_routes(&manager->plan);
	else
		plan_multicast(&manager->plan);
}

static void route(struct manager *manager)
{
	struct plan *plan = &manager->plan;

	if (manager->fabric.gone) {
		end_sweep(manager, true);
		return;
	}
	manager->wanted &= ~WANT_TREES;
	sa_multicast_groups_free(plan->groups, plan->group_count);
	plan->groups = sa_multicast_groups(manager->sa, &plan->group_count);
	lr_routes_unref(plan->in_force);
	plan->in_force = manager->snapshot && manager->snapshot->routes
				 ? lr_routes_ref(manager->snapshot->routes)
				 : NULL;
	manager->sweep.job_started_us = loop_now_us(manager->loop);
	loop_run(manager->loop, LANE_ROUTING, work_on_routes, worker_returned, manager);
}

static void aim(struct manager *manager)
{
	start_goal(manager);
	next_phase(manager);
}

static void note_routes(struct manager *manager)
{
	struct plan *plan = &manager->plan;

	manager->sweep.programs = true;
	manager->status.plans++;
	manager->status.last_routing_us =
		loop_now_us(manager->loop) - manager->sweep.job_started_us;
	journal_routing(manager);
	if (plan->order_changed)
		store_save_switch_order(manager->store, plan->switch_order,
					plan->switch_order_count, plan->stored_engines);
	plan->order_changed = false;
	next_phase(manager);
}

static void write_waves(void *context)
{
	struct manager *manager = context;
	struct applier *applier = &manager->applier;
	const struct lr_schedule *schedule = &manager->plan.schedule;
	uint32_t last =
		manager->sweep.trunks_up ? schedule->wave_count : schedule->waves_before_trunks;

	if (applier->step == APPLY_WAVE)
		manager->status.last_repair_us =
			loop_now_us(manager->loop) - manager->sweep.started_us;
	if (applier->derailed || manager->fabric.gone || tasks_halted(manager->tasks))
		end_sweep(manager, true);
	else if (applier->waves_done < last)
		apply_step(applier, APPLY_WAVE, write_waves, manager);
	else
		next_phase(manager);
}

static void write_early_waves(struct manager *manager)
{
	write_waves(manager);
}

/* Tables may have reached the wrong switches, so no trunk opens before the next look. */
static void activate_trunks(struct manager *manager)
{
	if (manager->applier.trunk_in_doubt && manager->abandoned_in_a_row < TRUNK_DERAILMENTS)
		end_sweep(manager, true);
	else
		apply_step(&manager->applier, APPLY_ACTIVATE_TRUNKS, next_phase, manager);
}

/* Routes are not moved onto a trunk that did not come up, unless that keeps happening. */
static void write_late_waves(struct manager *manager)
{
	struct applier *applier = &manager->applier;

	applier->derailed |= applier->trunk_failed &&
			     manager->abandoned_in_a_row < TRUNK_DERAILMENTS &&
			     applier->waves_done < manager->plan.schedule.wave_count;
	manager->sweep.trunks_up = true;
	write_waves(manager);
}

static void describe(struct manager *manager)
{
	manager->sweep.before = manager->snapshot ? snapshot_ref(manager->snapshot) : NULL;
	manager->plan.wall_ms = loop_wall_ms(manager->loop);
	loop_run(manager->loop, LANE_ROUTING, publish_prepare, worker_returned, manager);
}

static void publish(struct manager *manager)
{
	publish_finish(manager);
	next_phase(manager);
}

enum condition {
	ALWAYS,
	DISCOVERING,
	DISCOVERING_MASTER,
	PLANNING,
	PROGRAMMING,
	PORT_TABLES,
	TREES,
	PUBLISHING
};

static const struct phase {
	enum condition when;
	enum apply_step step; /* if there is nothing to run */
	void (*run)(struct manager *manager);
} phases[] = {
	{ DISCOVERING, .run = discover },
	{ DISCOVERING, .run = survey },
	{ DISCOVERING, .run = finish_discovery },
	{ DISCOVERING_MASTER, .run = read_tables },
	{ DISCOVERING_MASTER, .run = test_stuck_switches },
	{ ALWAYS, .run = decide },
	{ PLANNING, .run = freeze },
	{ PROGRAMMING, .run = save_leases },
	{ PROGRAMMING, .run = save_m_key },
	{ PROGRAMMING, .run = aim },
	{ PORT_TABLES, .step = APPLY_ADDRESSES },
	{ PROGRAMMING, .step = APPLY_RETRAIN },
	{ PROGRAMMING, .step = APPLY_RETRAIN_OWN },
	{ TREES, .run = route },
	{ TREES, .run = aim },
	{ PROGRAMMING, .run = note_routes },
	{ TREES, .step = APPLY_PRUNE_MULTICAST },
	{ PORT_TABLES, .step = APPLY_VL_TABLES },
	{ PROGRAMMING, .run = write_early_waves },
	{ PROGRAMMING, .step = APPLY_SWITCHES },
	{ PROGRAMMING, .step = APPLY_ARM_TRUNKS },
	{ PROGRAMMING, .step = APPLY_CONFIRM_TRUNKS },
	{ PROGRAMMING, .run = activate_trunks },
	{ PROGRAMMING, .run = write_late_waves },
	{ PROGRAMMING, .step = APPLY_SWITCHES },
	{ TREES, .step = APPLY_MULTICAST },
	/* The SA must know a host, or a partition, before it can be asked about them. */
	{ PUBLISHING, .run = describe },
	{ PUBLISHING, .run = publish },
	{ PORT_TABLES, .step = APPLY_NEW_PKEYS },
	{ PROGRAMMING, .step = APPLY_ARM_HOSTS },
	{ PROGRAMMING, .step = APPLY_CONFIRM_HOSTS },
	{ PROGRAMMING, .step = APPLY_ACTIVATE_EDGE },
	{ PROGRAMMING, .step = APPLY_ACTIVATE_HOSTS },
};

static bool is_due(const struct manager *manager, enum condition when)
{
	const struct sweep *sweep = &manager->sweep;
	bool discovering = sweep->wanted != WANT_TREES;
	bool master = is_master(manager);

	switch (when) {
	case DISCOVERING:
		return discovering;
	case DISCOVERING_MASTER:
		return discovering && master;
	case PLANNING:
		return sweep->planning;
	case PROGRAMMING:
		return sweep->planning && master;
	case PORT_TABLES:
		return sweep->touch_up && master;
	case TREES:
		return sweep->trees && master;
	case PUBLISHING:
		return sweep->planning || (sweep->trees && master);
	default:
		return true;
	}
}

static void next_phase(void *context)
{
	struct manager *manager = context;
	struct sweep *sweep = &manager->sweep;

	while (sweep->phase < LR_COUNT(phases) && !is_due(manager, phases[sweep->phase].when))
		sweep->phase++;
	if (tasks_halted(manager->tasks) || sweep->phase == LR_COUNT(phases)) {
		end_sweep(manager, tasks_halted(manager->tasks) || manager->applier.derailed);
		return;
	}

	const struct phase *phase = &phases[sweep->phase++];

	if (phase->run)
		phase->run(manager);
	else
		apply_step(&manager->applier, phase->step, next_phase, manager);
}

static void end_sweep(struct manager *manager, bool abandoned)
{
	struct sweep *sweep = &manager->sweep;

	/* However it ended, the leases that it made are the manager's from now on. */
	store_leases(manager, NULL);
	sweep->abandoned = abandoned;
	if (sweep->programs && !abandoned) {
		manager->plan_holds = true;
		fabric_conclude(&manager->fabric);
	}
	sweep_clear(manager);
	manager->status.sweeping = false;
	manager->status.last_sweep_us = loop_now_us(manager->loop) - sweep->started_us;
	schedule_sweep_ended(manager);
}

void sweep_start(struct manager *manager, uint32_t wanted)
{
	if (wanted == WANT_TREES && (!is_master(manager) || !manager->plan_holds))
		return;
	/* Reviving what has just failed would keep a chain of sweeps from ever getting past it. */
	if (manager->abandoned_in_a_row)
		wanted &= ~WANT_RETRY;
	if (manager->fabric.changed)
		wanted |= WANT_LOOK;
	manager->sweep =
		(struct sweep){ .wanted = wanted, .started_us = loop_now_us(manager->loop) };
	manager->status.sweeping = true;
	manager->status.sweeps++;
	manager->applier.derailed = false;
	atomic_store(&manager->plan.cancel, false);
	tasks_resume(manager->tasks);
	if (wanted != WANT_TREES)
		stale_mark(manager, wanted);
	next_phase(manager);
}

void sweep_interrupt(struct manager *manager)
{
	if (!manager->status.sweeping)
		return;
	tasks_halt(manager->tasks);
	atomic_store(&manager->plan.cancel, true);
}

void sweep_clear(struct manager *manager)
{
	struct sweep *sweep = &manager->sweep;

	snapshot_unref(sweep->before);
	snapshot_unref(sweep->snapshot);
	free(sweep->differences);
	sweep->before = sweep->snapshot = NULL;
	sweep->differences = NULL;
}
