#include "daemon/scheduler.h"

#include <stdlib.h>
#include <string.h>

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

struct waiter {
	struct manager_reply reply;
	uint64_t after_sweep;
	bool promise;
	uint32_t promises_taken; /* by the copy, when it began to wait */
};

static void start_due(void *context)
{
	struct scheduler *scheduler = context;

	if (scheduler->subnet->life != LIFE_RUNNING || is_sweeping(scheduler->subnet))
		return;
	scheduler->wanted_since_rest |= scheduler->sweep->due;
	sweep_start(scheduler->sweep);
}

static void start_after(struct scheduler *scheduler, uint64_t delay_us)
{
	uint64_t due_us = loop_now_us(scheduler->subnet->loop) + delay_us;

	if (loop_timer_pending(scheduler->start_timer) && scheduler->start_due_us <= due_us)
		return;
	scheduler->start_due_us = due_us;
	loop_timer_start(scheduler->start_timer, delay_us);
}

void scheduler_want(struct scheduler *scheduler, uint32_t wanted)
{
	scheduler->sweep->due |= wanted;
	if (!is_sweeping(scheduler->subnet) && scheduler->subnet->life != LIFE_FREEING)
		start_after(scheduler,
			    scheduler->sweep->due == WANT_TREES ? JOIN_BATCH_US : BURST_US);
}

static void await_periodic(struct scheduler *scheduler)
{
	if (scheduler->subnet->config->sweep_interval && !scheduler->subnet->config->once)
		loop_timer_start(scheduler->periodic_timer,
				 scheduler->subnet->config->sweep_interval * US_PER_S);
	else
		loop_timer_stop(scheduler->periodic_timer);
}

static void periodic_due(void *context)
{
	struct scheduler *scheduler = context;

	/* A standby only polls the master. */
	if (scheduler->subnet->status.state != SM_STANDBY)
		scheduler_want(scheduler, WANT_SWITCHES | WANT_RETRY | WANT_AUDIT);
	await_periodic(scheduler);
}

static void await_renewal(struct scheduler *scheduler)
{
	const struct config *config = scheduler->subnet->config;

	if (config->m_key_lease_period && config->m_key_protection_level)
		loop_timer_start(scheduler->lease_timer,
				 config->m_key_lease_period * US_PER_S / LEASE_RENEWALS);
	else
		loop_timer_stop(scheduler->lease_timer);
}

/* Anyone can start a port's lease with a wrong key, and the periodic sweep reads no host. */
static void renewal_due(void *context)
{
	struct scheduler *scheduler = context;

	if (is_master(scheduler->subnet))
		scheduler_want(scheduler, WANT_END_PORTS);
	await_renewal(scheduler);
}

void scheduler_start_periodic(struct scheduler *scheduler)
{
	await_periodic(scheduler);
	await_renewal(scheduler);
}

static void retry_due(void *context)
{
	scheduler_want(context, WANT_RETRY);
}

static void hold_ended(void *context)
{
	scheduler_want(context, WANT_LOOK);
}

void scheduler_note_trap(void *context)
{
	struct scheduler *scheduler = context;

	scheduler->fruitless_retries = 0;
	scheduler_want(scheduler, WANT_LOOK);
}

void scheduler_await(struct scheduler *scheduler, uint32_t wanted, struct manager_reply reply)
{
	scheduler->waiters = lr_resize(scheduler->waiters, scheduler->waiter_count + 1,
				       sizeof(*scheduler->waiters));
	scheduler->waiters[scheduler->waiter_count++] =
		(struct waiter){ reply, .after_sweep = scheduler->subnet->status.sweeps - !wanted };
	if (wanted)
		scheduler_want(scheduler, wanted);
}

void scheduler_await_promise(struct scheduler *scheduler, uint32_t wanted,
			     struct manager_reply reply)
{
	scheduler_await(scheduler, wanted, reply);

	struct waiter *waiter = &scheduler->waiters[scheduler->waiter_count - 1];

	waiter->promise = true;
	waiter->promises_taken = scheduler->sweep->copy->promises_taken;
}

static void answer_waiters(struct scheduler *scheduler)
{
	const struct lr_error *problem = &scheduler->subnet->status.problem;

	/* A reply may bring a new request, which then waits for a later sweep. */
	while (scheduler->waiter_count &&
	       scheduler->waiters[0].after_sweep < scheduler->subnet->status.sweeps) {
		struct manager_reply reply = scheduler->waiters[0].reply;
		bool overruled = scheduler->waiters[0].promise &&
				 scheduler->waiters[0].promises_taken !=
					 scheduler->sweep->copy->promises_taken;

		memmove(scheduler->waiters, scheduler->waiters + 1,
			--scheduler->waiter_count * sizeof(*scheduler->waiters));
		if (reply.done)
			reply.done(reply.context, overruled	     ? &copy_deposed
						  : problem->text[0] ? problem
								     : NULL);
	}
}

struct tally {
	uint32_t inactive;
	uint32_t troubles;
	uint32_t out_of_reach; /* silent, behind something that is in trouble */
	uint32_t retraining;
	uint32_t active;
	uint32_t drained; /* any of the above but the last: it is retried, and the subnet is up */
};

static void tally_port(struct tally *tally, const struct fabric *fabric,
		       const struct device *device, uint8_t number)
{
	const struct device_port *port = &device->ports[number];
	/* A base port 0 has no link. */
	uint8_t state = number || device->sw.enhanced_port0 ? port->info.state : LR_STATE_UNKNOWN;
	bool inactive = state == LR_STATE_INIT || state == LR_STATE_ARMED;
	bool retraining = port->bounced && state == LR_STATE_DOWN;

	tally->active += state == LR_STATE_ACTIVE;
	if ((inactive || retraining || port->trouble) &&
	    fabric_is_drained(fabric, device, number)) {
		tally->drained++;
		return;
	}
	tally->inactive += inactive;
	tally->retraining += retraining;
	tally->troubles += port_own_trouble(port) != NULL;
	tally->out_of_reach += port->trouble && !port_own_trouble(port);
}

static struct tally take_tally(const struct fabric *fabric)
{
	struct tally tally = { 0 };

	FOR_EACH_DEVICE (fabric, device) {
		uint32_t limitations = 0;

		for (uint32_t number = 0; number <= device->node.port_count; number++) {
			tally_port(&tally, fabric, device, number);
			limitations |= device->ports[number].limitations;
		}
		tally.troubles += __builtin_popcount(limitations & LIMITS_WITH_LOSS);
	}
	return tally;
}

static void enter_state(struct scheduler *scheduler, enum subnet_state state,
			const struct tally *tally)
{
	struct subnet *subnet = scheduler->subnet;
	const struct snapshot *snapshot = subnet->snapshot;

	if (state == SUBNET_UP && subnet->announced != SUBNET_UP) {
		journal_event(subnet, LOG_NOTICE, "subnet_up", 0, 0,
			      "SUBNET UP: %u switches, %u end ports, %s",
			      snapshot->topology->switch_count, snapshot->topology->end_port_count,
			      journal_engine(snapshot).text);
		subnet->announced = state;
	} else if (state == SUBNET_INCOMPLETE && !subnet->status.problem.text[0] &&
		   (subnet->announced != state ||
		    scheduler->announced_inactive != tally->inactive)) {
		journal_event(subnet, LOG_WARNING, "subnet_incomplete", 0, 0,
			      "the subnet is incomplete: %u ports are Active, %u are not, and %u "
			      "are in trouble",
			      tally->active, tally->inactive, tally->troubles);
		subnet->announced = state;
		scheduler->announced_inactive = tally->inactive;
	}
	subnet->status.subnet = state;
	subnet->status.inactive_ports = tally->inactive;
	subnet->status.troubles = tally->troubles;
}

static void count_retry(struct scheduler *scheduler, uint32_t unfinished)
{
	bool retried = scheduler->wanted_since_rest & WANT_RETRY;

	/* Progress earns a new series of retries, as does anything that a trap brought. */
	if (unfinished < scheduler->least_unfinished ||
	    (!retried && unfinished != scheduler->last_unfinished))
		scheduler->fruitless_retries = 0;
	else
		scheduler->fruitless_retries += retried;
	if (!scheduler->fruitless_retries)
		scheduler->least_unfinished = unfinished;
	scheduler->last_unfinished = unfinished;
	scheduler->wanted_since_rest = 0;
}

static void come_to_rest(struct scheduler *scheduler)
{
	const struct subnet *subnet = scheduler->subnet;
	struct tally tally = take_tally(&subnet->fabric);
	uint32_t unfinished =
		tally.inactive + tally.troubles + tally.out_of_reach + tally.retraining;
	bool cut_off = !fabric_has_link(&subnet->fabric);
	enum subnet_state state = SUBNET_INCOMPLETE;

	count_retry(scheduler, unfinished + tally.drained);

	bool retrying = is_master(subnet) && (unfinished || tally.drained) &&
			(scheduler->fruitless_retries < FRUITLESS_RETRIES || tally.retraining);

	if (!is_master(subnet))
		state = SUBNET_UNKNOWN;
	else if (retrying && (unfinished || subnet->config->once))
		state = SUBNET_RETRYING;
	else if (scheduler->sweep->plan_holds && !unfinished && !cut_off &&
		 !subnet->status.problem.text[0])
		state = SUBNET_UP;
	/*
	 * Nothing tells a manager that its own link is back, so that is polled even with -s 0. Nor
	 * would anything else resume an election whose sweep was cut short.
	 */
	if (cut_off || subnet->status.state == SM_DISCOVERING)
		loop_timer_start(scheduler->retry_timer, US_PER_S);
	else if (!retrying)
		loop_timer_stop(scheduler->retry_timer);
	else if (!loop_timer_pending(scheduler->retry_timer))
		loop_timer_start(
			scheduler->retry_timer,
			LR_MIN((uint64_t)FIRST_RETRY_US << LR_MIN(scheduler->fruitless_retries, 8),
			       LAST_RETRY_US));
	enter_state(scheduler, state, &tally);
}

void scheduler_record_topology(struct scheduler *scheduler)
{
	const struct snapshot *snapshot = scheduler->subnet->snapshot;

	if (!snapshot || snapshot->local_end == LR_NONE ||
	    snapshot->topology == scheduler->recorded)
		return;
	lr_topology_unref(scheduler->recorded);
	scheduler->recorded = lr_topology_ref(snapshot->topology);
	store_record_topology(scheduler->subnet->store, snapshot->topology);
}

static void sweep_ended(void *context, uint32_t sequel)
{
	struct scheduler *scheduler = context;
	struct subnet *subnet = scheduler->subnet;
	struct sweep *sweep = scheduler->sweep;
	uint64_t release_us = flaps_next_release_us(&subnet->fabric.flaps);
	uint64_t now_us = loop_now_us(subnet->loop);

	if (subnet->life != LIFE_RUNNING) {
		scheduler->stopped(scheduler->context);
		return;
	}
	if (release_us)
		loop_timer_start(scheduler->hold_timer,
				 release_us > now_us ? release_us - now_us : 0);
	scheduler->sweeps_in_a_row = sequel ? scheduler->sweeps_in_a_row + 1 : 0;
	sweep->due |= sequel;
	scheduler->swept(scheduler->swept_context);
	if (scheduler->sweeps_in_a_row > HASTY_SWEEPS)
		start_after(scheduler, FIRST_RETRY_US);
	else if (sweep->due)
		start_after(scheduler, sweep->due == WANT_TREES ? JOIN_BATCH_US : 0);
	/* A fabric that never holds still must not keep a handover or an operator waiting. */
	if (sequel && scheduler->sweeps_in_a_row % SWEEPS_BETWEEN_RESTS)
		return;
	scheduler_record_topology(scheduler);
	if (sweep->wanted != WANT_TREES)
		come_to_rest(scheduler);
	if (is_master(subnet))
		ha_fabric_up(subnet->ha);
	answer_waiters(scheduler);
	if (subnet->hooks.rested)
		subnet->hooks.rested(subnet->hooks.context);
}

void scheduler_open(struct scheduler *scheduler)
{
	scheduler->sweep->ended = sweep_ended;
	scheduler->sweep->context = scheduler;
	scheduler->start_timer = loop_timer_new(scheduler->subnet->loop, start_due, scheduler);
	scheduler->periodic_timer =
		loop_timer_new(scheduler->subnet->loop, periodic_due, scheduler);
	scheduler->retry_timer = loop_timer_new(scheduler->subnet->loop, retry_due, scheduler);
	scheduler->hold_timer = loop_timer_new(scheduler->subnet->loop, hold_ended, scheduler);
	scheduler->lease_timer = loop_timer_new(scheduler->subnet->loop, renewal_due, scheduler);
}

void scheduler_close(struct scheduler *scheduler)
{
	loop_timer_free(scheduler->start_timer);
	loop_timer_free(scheduler->periodic_timer);
	loop_timer_free(scheduler->retry_timer);
	loop_timer_free(scheduler->hold_timer);
	loop_timer_free(scheduler->lease_timer);
	lr_topology_unref(scheduler->recorded);
	free(scheduler->waiters);
}
