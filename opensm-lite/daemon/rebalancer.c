#include "daemon/rebalancer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
	PAUSE_US = 100000, /* after a full step; after others, in proportion */
	LEAST_PAUSE_US = 10000,
	MEASURE_AFTER_S = 8, /* the distance is shown even where nothing moves by itself */
	WARY_S = 15 * 60,
	MOST_DOUBLINGS = 9,
};

/* The gains that are worth a course: see lr_is_gain. */
static const double USUAL_GAIN = 0.05, WARY_GAIN = 0.2;

static const struct lr_error NOT_MASTER = { "this daemon is not the master: ask that one" };

struct comparison {
	struct rebalancer *rebalancer;
	struct snapshot *snapshot;
	struct lr_plan *fresh;
	struct lr_group *groups;
	struct course_order order;
	atomic_bool cancel;
	bool done;
	struct lr_course *course; /* NULL if it failed */
	struct lr_error error;
};

static void advance(void *context);

static void comparison_free(struct comparison *comparison)
{
	lr_course_free(comparison->course);
	sa_multicast_groups_free(comparison->groups, comparison->order.group_count);
	lr_plan_unref(comparison->fresh);
	snapshot_unref(comparison->snapshot);
	free(comparison);
}

void rebalancer_cancel(struct rebalancer *rebalancer)
{
	struct comparison *comparison = rebalancer->comparison;

	rebalancer->comparison = NULL;
	if (comparison && comparison->done)
		comparison_free(comparison);
	else if (comparison)
		atomic_store(&comparison->cancel, true);
}

static void answer(struct rebalancer *rebalancer, const struct lr_error *error)
{
	struct manager_reply *waiters = rebalancer->waiters;
	uint32_t count = rebalancer->waiter_count;

	rebalancer->waiters = NULL;
	rebalancer->waiter_count = 0;
	for (uint32_t i = 0; i < count; i++)
		waiters[i].done(waiters[i].context, error);
	free(waiters);
}

static void drop_course(struct rebalancer *rebalancer)
{
	struct plan *plan = &rebalancer->scheduler->sweep->plan;

	lr_course_free(plan->course);
	plan->course = NULL;
	plan->steps_done = 0;
	rebalancer->scheduler->subnet->status.balance.blocks_left = 0;
}

static void give_up(struct rebalancer *rebalancer, int priority, const char *reason)
{
	struct lr_error error;

	lr_error_set(&error, "the rebalancing has stopped: %s", reason);
	journal_event(rebalancer->scheduler->subnet, priority, "rebalance_stopped", 0, 0, "%s",
		      error.text);
	drop_course(rebalancer);
	answer(rebalancer, &error);
}

static void compare_later(struct rebalancer *rebalancer)
{
	struct subnet *subnet = rebalancer->scheduler->subnet;
	uint64_t delay_s =
		subnet->config->rebalance_delay ? subnet->config->rebalance_delay : MEASURE_AFTER_S;

	subnet->status.balance.state = BALANCE_UNKNOWN;
	rebalancer->comparison_due = !subnet->config->once;
	loop_timer_start(rebalancer->timer,
			 rebalancer->waiter_count ? 0
						  : delay_s * US_PER_S << LR_MIN(
							    rebalancer->setbacks, MOST_DOUBLINGS));
}

static void suffer_setback(struct rebalancer *rebalancer, const char *reason)
{
	give_up(rebalancer, rebalancer->setbacks++ ? LOG_DEBUG : LOG_WARNING, reason);
	compare_later(rebalancer);
}

static void work_on_comparison(void *context)
{
	struct comparison *comparison = context;

	plan_course(comparison->snapshot, &comparison->order, &comparison->course,
		    &comparison->error);
}

static void compared(void *context)
{
	struct comparison *comparison = context;

	comparison->done = true;
	if (atomic_load(&comparison->cancel))
		comparison_free(comparison);
	else
		advance(comparison->rebalancer);
}

static double least_gain(const struct rebalancer *rebalancer)
{
	const struct subnet *subnet = rebalancer->scheduler->subnet;

	if (rebalancer->waiter_count)
		return GAIN_ON_REQUEST;
	if (!subnet->config->rebalance_delay)
		return INFINITY;
	return loop_now_us(subnet->loop) < rebalancer->wary_until_us ? WARY_GAIN : USUAL_GAIN;
}

static void compare(struct rebalancer *rebalancer)
{
	struct subnet *subnet = rebalancer->scheduler->subnet;
	struct comparison *comparison = lr_alloc(1, sizeof(*comparison));

	rebalancer->least_gain = least_gain(rebalancer);
	comparison->rebalancer = rebalancer;
	comparison->snapshot = snapshot_ref(subnet->snapshot);
	comparison->order = (struct course_order){ .fresh = rebalancer->fresh,
						   .least_gain = rebalancer->least_gain,
						   .cancel = &comparison->cancel };
	comparison->fresh = rebalancer->fresh;
	comparison->order.groups = comparison->groups =
		sa_multicast_groups(subnet->sa, &comparison->order.group_count);
	rebalancer->fresh = NULL;
	rebalancer->comparison = comparison;
	rebalancer->comparison_due = false;
	loop_run(subnet->loop, WORKER_REBALANCE, work_on_comparison, compared, comparison);
}

static void tell_distance(struct subnet *subnet, int priority, const char *kind, const char *news)
{
	const struct balance_status *balance = &subnet->status.balance;

	journal_event(subnet, priority, kind, 0, 0,
		      "%s: the busiest link carries %" PRIu64
		      " host pairs and ebb is %.3f, against "
		      "%" PRIu64 " and %.3f in a fresh routing",
		      news, balance->now.max_load, balance->now.ebb, balance->fresh.max_load,
		      balance->fresh.ebb);
}

static void begin_course(struct rebalancer *rebalancer, struct lr_course *course)
{
	struct subnet *subnet = rebalancer->scheduler->subnet;
	char *news = lr_format("rebalancing, with %u LFT blocks to write", course->blocks);

	rebalancer->scheduler->sweep->plan.course = course;
	subnet->status.balance.state = BALANCE_MOVING;
	tell_distance(subnet, LOG_NOTICE, "rebalance", news);
	free(news);
}

static bool is_short_by(const struct subnet *subnet, double gain)
{
	const struct balance_status *balance = &subnet->status.balance;

	return lr_is_gain(balance->now, balance->fresh, gain,
			  subnet->snapshot->topology->host_count);
}

/* A gain that was too small while a trunk might return is looked at again when that has passed. */
static void come_to_rest(struct rebalancer *rebalancer)
{
	const struct subnet *subnet = rebalancer->scheduler->subnet;
	uint64_t now_us = loop_now_us(subnet->loop);

	if (rebalancer->least_gain == WARY_GAIN && is_short_by(subnet, USUAL_GAIN)) {
		rebalancer->comparison_due = true;
		loop_timer_start(rebalancer->timer,
				 LR_MAX(rebalancer->wary_until_us, now_us) - now_us);
	}
	answer(rebalancer, NULL);
}

static void stay(struct rebalancer *rebalancer)
{
	struct subnet *subnet = rebalancer->scheduler->subnet;

	if (is_short_by(subnet, GAIN_ON_REQUEST))
		tell_distance(subnet, is_short_by(subnet, WARY_GAIN) ? LOG_WARNING : LOG_INFO,
			      "balance", "the routes stay");
	come_to_rest(rebalancer);
}

static void conclude(struct rebalancer *rebalancer)
{
	struct balance_status *balance = &rebalancer->scheduler->subnet->status.balance;
	struct comparison *comparison = rebalancer->comparison;
	struct lr_course *course = comparison->course;

	rebalancer->comparison = NULL;
	if (!course) {
		suffer_setback(rebalancer, comparison->error.text);
		comparison_free(comparison);
		return;
	}
	*balance = (struct balance_status){ .state = BALANCE_STEADY,
					    .before = course->before,
					    .now = course->before,
					    .fresh = course->fresh,
					    .blocks_left = course->blocks,
					    .courses = balance->courses };
	if (course->step_count) {
		comparison->course = NULL;
		begin_course(rebalancer, course);
	} else {
		stay(rebalancer);
	}
	comparison_free(comparison);
}

/* Only between sweeps, since one may be reading the course. */
static void advance(void *context)
{
	struct rebalancer *rebalancer = context;
	struct scheduler *scheduler = rebalancer->scheduler;
	const struct subnet *subnet = scheduler->subnet;

	if (subnet->life != LIFE_RUNNING || is_sweeping(subnet) || !is_master(subnet))
		return;
	if (!scheduler->sweep->plan_holds || !subnet->snapshot->plan) {
		if (subnet->status.problem.text[0])
			answer(rebalancer, &subnet->status.problem);
		return;
	}
	if (rebalancer->comparison && rebalancer->comparison->done)
		conclude(rebalancer);
	if (loop_timer_pending(rebalancer->timer))
		return;
	if (scheduler->sweep->plan.course)
		scheduler_want(scheduler, WANT_STEP);
	else if (rebalancer->comparison_due)
		compare(rebalancer);
}

static void note_step(struct rebalancer *rebalancer)
{
	struct subnet *subnet = rebalancer->scheduler->subnet;
	struct plan *plan = &rebalancer->scheduler->sweep->plan;
	struct balance_status *balance = &subnet->status.balance;
	uint64_t blocks = lr_plan_write_count(plan->routed);
	uint64_t budget = (uint64_t)LR_STEP_BLOCKS * plan->routed->topology->switch_count;

	balance->blocks_left -= plan->course->steps[plan->steps_done++].write_count;
	balance->blocks_written += blocks;
	loop_timer_start(rebalancer->timer, LR_MAX(PAUSE_US * blocks / budget, LEAST_PAUSE_US));
}

static void arrive(struct rebalancer *rebalancer)
{
	struct subnet *subnet = rebalancer->scheduler->subnet;
	struct balance_status *balance = &subnet->status.balance;

	balance->state = BALANCE_STEADY;
	balance->now = rebalancer->scheduler->sweep->plan.course->after;
	balance->courses++;
	tell_distance(subnet, LOG_NOTICE, "rebalanced", "the routes are rebalanced");
	drop_course(rebalancer);
	come_to_rest(rebalancer);
}

/* A host that leaves or returns is none, and neither is the flapping of a link on hold. */
static bool is_news(const struct rebalancer *rebalancer, const struct sweep *sweep)
{
	const struct lr_plan *seen = rebalancer->seen, *routed = sweep->plan.routed;

	if (!seen || sweep->role != SM_MASTER || (sweep->wanted & WANT_FORGET))
		return true;
	return routed != seen && routed->kind != LR_UPDATE_REBALANCED &&
	       (routed->kind != LR_UPDATE_KEPT || sweep->plan.config != rebalancer->config ||
		(routed->topology != seen->topology &&
		 !lr_same_layout(routed->topology, seen->topology)));
}

static void be_wary(struct rebalancer *rebalancer, int64_t for_ms)
{
	struct subnet *subnet = rebalancer->scheduler->subnet;
	int64_t until_ms = for_ms ? loop_wall_ms(subnet->loop) + for_ms : 0;

	rebalancer->wary_until_us = for_ms ? loop_now_us(subnet->loop) + for_ms * US_PER_MS : 0;
	if (until_ms != store_intent(subnet->store)->wary_until_ms)
		store_apply(subnet->store,
			    &(struct intent_change){ INTENT_WARINESS, .wary_until_ms = until_ms });
}

/* Inherited routes do not show that a trunk was lost, and a new master is no reason to move any. */
static void follow_trunks(struct rebalancer *rebalancer, const struct lr_plan *routed)
{
	struct subnet *subnet = rebalancer->scheduler->subnet;
	const struct lr_plan *seen = rebalancer->seen;
	uint32_t links = routed->topology->link_count;
	int64_t until_ms = store_intent(subnet->store)->wary_until_ms;
	int64_t now_ms = loop_wall_ms(subnet->loop), longest_ms = WARY_S * INT64_C(1000);

	if (!seen || (rebalancer->scheduler->sweep->wanted & WANT_FORGET)) {
		rebalancer->inherited_links = links;
		be_wary(rebalancer, until_ms > now_ms ? LR_MIN(until_ms - now_ms, longest_ms) : 0);
	} else if (links < routed->baseline->topology->link_count) {
		if (links < seen->topology->link_count)
			be_wary(rebalancer, longest_ms);
	} else if (links != rebalancer->inherited_links || links != seen->topology->link_count) {
		be_wary(rebalancer, 0);
	}
}

static void start_over(struct rebalancer *rebalancer, struct lr_plan *routed)
{
	rebalancer_cancel(rebalancer);
	if (rebalancer->scheduler->sweep->plan.course)
		give_up(rebalancer, LOG_INFO, "the fabric has changed");
	rebalancer->setbacks = 0;
	lr_plan_unref(rebalancer->fresh);
	rebalancer->fresh = routed && routed->kind == LR_UPDATE_FRESH ? lr_plan_ref(routed) : NULL;
	if (routed)
		follow_trunks(rebalancer, routed);
	compare_later(rebalancer);
}

static void swept(void *context)
{
	struct rebalancer *rebalancer = context;
	struct sweep *sweep = rebalancer->scheduler->sweep;
	const struct plan *plan = &sweep->plan;
	struct lr_plan *routed = is_master(sweep->subnet) ? plan->routed : NULL;

	if (!routed || is_news(rebalancer, sweep))
		start_over(rebalancer, routed);
	else if (routed != rebalancer->seen && routed->kind == LR_UPDATE_REBALANCED)
		note_step(rebalancer);
	else if ((sweep->kind & SWEEP_CONVERGE) && sweep->result)
		suffer_setback(rebalancer, sweep->error.text);
	if (routed != rebalancer->seen) {
		lr_plan_unref(rebalancer->seen);
		config_unref(rebalancer->config);
		rebalancer->seen = routed ? lr_plan_ref(routed) : NULL;
		rebalancer->config = routed ? config_ref(plan->config) : NULL;
	}
	if (plan->course && plan->steps_done == plan->course->step_count && sweep->plan_holds)
		arrive(rebalancer);
	advance(rebalancer);
}

void rebalancer_step_down(struct rebalancer *rebalancer)
{
	rebalancer_cancel(rebalancer);
	rebalancer->scheduler->subnet->status.balance.state = BALANCE_UNKNOWN;
	answer(rebalancer, &NOT_MASTER);
}

void rebalancer_request(struct rebalancer *rebalancer, struct manager_reply reply)
{
	struct scheduler *scheduler = rebalancer->scheduler;

	if (!is_master(scheduler->subnet)) {
		reply.done(reply.context, &NOT_MASTER);
		return;
	}
	rebalancer->waiters = lr_resize(rebalancer->waiters, rebalancer->waiter_count + 1,
					sizeof(*rebalancer->waiters));
	rebalancer->waiters[rebalancer->waiter_count++] = reply;
	if (scheduler->sweep->plan.course || rebalancer->waiter_count > 1)
		return;
	rebalancer_cancel(rebalancer);
	rebalancer->comparison_due = true;
	loop_timer_start(rebalancer->timer, 0);
}

void rebalancer_open(struct rebalancer *rebalancer, struct scheduler *scheduler)
{
	rebalancer->scheduler = scheduler;
	rebalancer->timer = loop_timer_new(scheduler->subnet->loop, advance, rebalancer);
	scheduler->swept = swept;
	scheduler->swept_context = rebalancer;
}

void rebalancer_close(struct rebalancer *rebalancer)
{
	drop_course(rebalancer);
	loop_timer_free(rebalancer->timer);
	lr_plan_unref(rebalancer->seen);
	lr_plan_unref(rebalancer->fresh);
	config_unref(rebalancer->config);
	free(rebalancer->waiters);
}
