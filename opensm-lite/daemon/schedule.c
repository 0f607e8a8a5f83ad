/* When to sweep, and what to say once the sweeps have come to rest. */
#include "daemon/state.h"

#include <stdlib.h>

enum {
	/* The two ends of a cable, and the neighbours of a switch, report within this time. */
	BURST_US = 1000,
	JOIN_BATCH_US = 10000,
	FIRST_RETRY_US = 20000,
	LAST_RETRY_US = 2000000,
	/* After these, what still fails waits for the periodic sweep. */
	FRUITLESS_RETRIES = 8,
	HASTY_SWEEPS = 4,
	SWEEPS_BETWEEN_RESTS = 16,
};

static void start_due(void *context)
{
	struct manager *manager = context;
	uint32_t wanted = manager->wanted;

	if (manager->stopping || manager->status.sweeping)
		return;
	manager->wanted = 0;
	manager->retried |= (wanted & WANT_RETRY) != 0;
	sweep_start(manager, wanted);
}

static void start_after(struct manager *manager, uint64_t delay_us)
{
	uint64_t due_us = loop_now_us(manager->loop) + delay_us;

	if (loop_timer_pending(manager->start_timer) && manager->start_due_us <= due_us)
		return;
	manager->start_due_us = due_us;
	loop_timer_start(manager->start_timer, delay_us);
}

void schedule_want(struct manager *manager, uint32_t wanted)
{
	manager->wanted |= wanted;
	if (!manager->status.sweeping && !manager->freeing)
		start_after(manager, manager->wanted == WANT_TREES ? JOIN_BATCH_US : BURST_US);
}

void schedule_periodic(struct manager *manager)
{
	if (manager->config->sweep_interval && !manager->config->once)
		loop_timer_start(manager->periodic_timer,
				 manager->config->sweep_interval * US_PER_S);
	else
		loop_timer_stop(manager->periodic_timer);
}

static void periodic_due(void *context)
{
	struct manager *manager = context;

	/* A standby only polls the master. */
	if (manager->status.state != SM_STANDBY)
		schedule_want(manager, WANT_SWITCHES | WANT_RETRY | WANT_AUDIT);
	schedule_periodic(manager);
}

static void retry_due(void *context)
{
	schedule_want(context, WANT_RETRY);
}

static void hold_ended(void *context)
{
	schedule_want(context, WANT_LOOK);
}

void schedule_open(struct manager *manager)
{
	manager->start_timer = loop_timer_new(manager->loop, start_due, manager);
	manager->periodic_timer = loop_timer_new(manager->loop, periodic_due, manager);
	manager->retry_timer = loop_timer_new(manager->loop, retry_due, manager);
	manager->hold_timer = loop_timer_new(manager->loop, hold_ended, manager);
}

void schedule_close(struct manager *manager)
{
	loop_timer_free(manager->start_timer);
	loop_timer_free(manager->periodic_timer);
	loop_timer_free(manager->retry_timer);
	loop_timer_free(manager->hold_timer);
}

struct tally {
	uint32_t inactive;
	uint32_t troubles;
	uint32_t out_of_reach; /* silent, behind something that is in trouble */
	uint32_t retraining;
	uint32_t active;
};

static struct tally take_tally(const struct fabric *fabric)
{
	struct tally tally = { 0 };

	FOR_EACH_DEVICE (fabric, device) {
		for (uint32_t number = !device->sw.enhanced_port0;
		     number <= device->node.port_count; number++) {
			const struct device_port *port = &device->ports[number];

			tally.inactive += port->info.state == LR_STATE_INIT ||
					  port->info.state == LR_STATE_ARMED;
			tally.active += port->info.state == LR_STATE_ACTIVE;
			tally.retraining += port->bounced && port->info.state == LR_STATE_DOWN;
		}
		uint32_t limitations = 0;

		for (uint32_t number = 0; number <= device->node.port_count; number++) {
			const struct device_port *port = &device->ports[number];

			tally.troubles += port_own_trouble(port) != NULL;
			tally.out_of_reach += port->trouble && !port_own_trouble(port);
			limitations |= port->limitations;
		}
		tally.troubles += __builtin_popcount(limitations & LIMITS_WITH_LOSS);
	}
	return tally;
}

static void announce(struct manager *manager, const struct tally *tally, bool up)
{
	struct manager_status *status = &manager->status;
	const struct snapshot *snapshot = manager->snapshot;
	bool worse = !up && !status->retrying && is_master(manager) && !status->problem.text[0] &&
		     (manager->announced_inactive != tally->inactive + 1 || status->subnet_up);

	if (up && !manager->announced_up)
		manager_event(manager, LOG_NOTICE, "subnet_up", 0, 0,
			      "SUBNET UP: %u switches, %u end ports, routed by %s",
			      snapshot->topology->switch_count, snapshot->topology->end_port_count,
			      snapshot->routes->engine);
	if (worse)
		manager_event(manager, LOG_WARNING, "subnet_incomplete", 0, 0,
			      "the subnet is incomplete: %u ports are Active, %u are not, and %u "
			      "are in trouble",
			      tally->active, tally->inactive, tally->troubles);
	if (up || worse) {
		manager->announced_up = up;
		manager->announced_inactive = up ? 0 : tally->inactive + 1;
	}
	status->subnet_up = up;
	status->inactive_ports = tally->inactive;
	status->troubles = tally->troubles;
}

static void come_to_rest(struct manager *manager)
{
	struct tally tally = take_tally(&manager->fabric);
	struct manager_status *status = &manager->status;
	uint32_t unfinished =
		tally.inactive + tally.troubles + tally.out_of_reach + tally.retraining;
	bool retried = manager->retried;
	bool cut_off = !fabric_has_link(&manager->fabric);
	bool up = is_master(manager) && manager->plan_holds && !unfinished && !cut_off &&
		  !status->problem.text[0];

	/* Progress earns a new series of retries, as does anything that a trap brought. */
	if (unfinished < manager->least_unfinished ||
	    (!retried && unfinished != manager->last_unfinished))
		manager->fruitless_retries = 0;
	else
		manager->fruitless_retries += retried;
	if (!manager->fruitless_retries)
		manager->least_unfinished = unfinished;
	manager->last_unfinished = unfinished;
	manager->retried = false;
	status->retrying = is_master(manager) && unfinished &&
			   (manager->fruitless_retries < FRUITLESS_RETRIES || tally.retraining);
	/* Nothing tells a manager that its own link is back, so that is polled even with -s 0. */
	if (cut_off)
		loop_timer_start(manager->retry_timer, US_PER_S);
	else if (!status->retrying)
		loop_timer_stop(manager->retry_timer);
	else if (!loop_timer_pending(manager->retry_timer))
		loop_timer_start(
			manager->retry_timer,
			LR_MIN((uint64_t)FIRST_RETRY_US << LR_MIN(manager->fruitless_retries, 8),
			       LAST_RETRY_US));
	announce(manager, &tally, up);
}

/* What was written is checked and published before anything is claimed of it. */
static uint32_t follow_up(const struct manager *manager)
{
	const struct sweep *sweep = &manager->sweep;

	if (!is_master(manager))
		return 0;
	if (sweep->abandoned)
		return tasks_halted(manager->tasks) || manager->applier.derailed
			       ? WANT_PLAN | WANT_SWITCHES
			       : WANT_PLAN;
	if (sweep->programs && !sweep->was_master)
		return WANT_SWITCHES;
	return (sweep->programs || ((sweep->trees || sweep->touch_up) && manager->plan_holds)) &&
			       manager->fabric.changed
		       ? WANT_LOOK
		       : 0;
}

void schedule_sweep_ended(struct manager *manager)
{
	const struct sweep *sweep = &manager->sweep;
	uint64_t release_us = flaps_next_release_us(&manager->fabric.flaps);
	uint64_t now_us = loop_now_us(manager->loop);
	uint32_t sequel = follow_up(manager);

	if (manager->stopping) {
		manager_resign(manager);
		return;
	}
	if (release_us)
		loop_timer_start(manager->hold_timer,
				 release_us > now_us ? release_us - now_us : 0);
	manager->abandoned_in_a_row = sweep->abandoned ? manager->abandoned_in_a_row + 1 : 0;
	manager->sweeps_in_a_row = sequel ? manager->sweeps_in_a_row + 1 : 0;
	manager->wanted |= sequel;
	if (manager->sweeps_in_a_row > HASTY_SWEEPS)
		start_after(manager, FIRST_RETRY_US);
	else if (manager->wanted)
		start_after(manager, manager->wanted == WANT_TREES ? JOIN_BATCH_US : 0);
	/* A fabric that never holds still must not keep a handover or an operator waiting. */
	if (sequel && manager->sweeps_in_a_row % SWEEPS_BETWEEN_RESTS)
		return;
	publish_record(manager);
	if (sweep->wanted != WANT_TREES)
		come_to_rest(manager);
	if (is_master(manager))
		ha_fabric_up(manager->ha);
	manager_answer_waiters(manager);
	if (manager->hooks.rested)
		manager->hooks.rested(manager->hooks.context);
}
