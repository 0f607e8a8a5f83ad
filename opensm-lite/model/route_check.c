/*
 * Finds where a directed route is broken, by reading the ports along it from the manager outward.
 * So an SMP takes another way without waiting out its retries, a write does not follow a cable that
 * a trap has put in doubt, and a device is not blamed for the silence of one before it.
 */
#include "model/absorb.h"
#include "model/runner.h"

#include <string.h>

enum {
	/* Soon after a link change, an SMP that takes this share of its timeout is overdue. */
	OVERDUE_SHARE = 10,
	FRESH_S = 10,
	MOST_RESENDS = 4, /* or a storm of traps would keep a slow device from being heard */
};

/* One cable of a route: the port by which an SMP leaves a node. */
struct hop {
	const struct smp_route *route;
	uint32_t index;
	struct device *device;
	struct device_port *port; /* NULL beyond the last, or where the route is broken */
};

static struct hop hop_at(const struct smp_route *route, uint32_t index, struct device *device)
{
	bool exists =
		index < route->hops && device && route->port[index] <= device->node.port_count;

	return (struct hop){ route, index, device,
			     exists ? &device->ports[route->port[index]] : NULL };
}

static struct hop first_hop(const struct task *task)
{
	return hop_at(&task->request.route, 0, task->tasks->fabric->local);
}

static struct hop next_hop(struct hop hop)
{
	return hop_at(hop.route, hop.index + 1, hop.port->peer);
}

static bool check_next(struct task *task)
{
	if (task->step++)
		return false;
	task->memo = task->device->ports[task->port].info.state;
	task_get_port_info(task);
	task->request.urgent = true;
	return true;
}

/* Another task may be at work on the port, so only a fall that this has not overtaken counts. */
static void check_answered(struct task *task, const uint8_t *data)
{
	uint8_t known = task->device->ports[task->port].info.state;
	uint32_t state = attribute_get(data, IB_PORT_STATE_F);

	if (known == task->memo && state < known && state <= LR_STATE_INIT)
		fabric_absorb(task->tasks->fabric, task->device, task->port, &task->request, data);
}

static void check_failed(struct task *task, uint16_t status)
{
	task->device->ports[task->port].checked_us = tasks_now_us(task->tasks);
	if (status || !device_is_switch(task->device))
		return;
	task->port = 0;
	task_give_up(task, 0);
}

static void check_ended(struct task *task)
{
	task->device->checking = false;
	task->tasks->review_due = true;
}

static const struct task_kind check_kind = { .next = check_next,
					     .answered = check_answered,
					     .failed = check_failed,
					     .ended = check_ended,
					     .only_looks = true };

static uint64_t checked_us(const struct device_port *port)
{
	return LR_MAX(port->checked_us, port->peer ? port_far_end(port)->checked_us : 0);
}

static uint64_t reported_us(const struct tasks *tasks, const struct device *device)
{
	uint16_t lid = device && device_is_switch(device) ? device->ports[0].info.settings.lid : 0;

	return tasks->reported_us && lid && lid < LR_LID_LIMIT ? tasks->reported_us[lid] : 0;
}

/* Traps that come after the SMP was wanted do not count, or a storm of them would starve it. */
static bool is_in_doubt(const struct task *task, struct hop hop)
{
	uint64_t trap_us = LR_MAX(reported_us(task->tasks, hop.device),
				  reported_us(task->tasks, hop.port->peer));

	return checked_us(hop.port) <
	       LR_MAX(task->exchange.doubted_us, LR_MIN(trap_us, task->exchange.started_us));
}

bool route_check_pending(struct task *task)
{
	if (!task->exchange.doubted_us && !task->tasks->reported_us)
		return false;
	for (struct hop hop = first_hop(task); hop.port && !hop.device->silent;
	     hop = next_hop(hop)) {
		if (!is_in_doubt(task, hop))
			continue;
		if (!hop.device->checking) {
			hop.device->checking = true;
			tasks_start(task->tasks, &check_kind, hop.device,
				    hop.route->port[hop.index]);
		}
		return true;
	}
	return false;
}

bool route_is_blocked(const struct task *task)
{
	for (struct hop hop = first_hop(task); hop.port; hop = next_hop(hop))
		if (hop.device->silent)
			return true;
	return false;
}

bool route_has_changed(const struct task *task)
{
	const struct smp_route *old = &task->request.route;
	struct smp_route route;

	fabric_update_routes(task->tasks->fabric);
	return task->device &&
	       fabric_route(task->tasks->fabric, task->device, task->port, task->beyond, &route) &&
	       (route.hops != old->hops || memcmp(route.port, old->port, route.hops) != 0);
}

static bool route_is_cut(const struct task *task)
{
	for (struct hop hop = first_hop(task); hop.port; hop = next_hop(hop))
		if (!hop.port->peer && hop.port->info.state == LR_STATE_DOWN)
			return true;
	return false;
}

static void abandon_cut_routes(struct tasks *tasks)
{
	tasks->cuts_seen = tasks->fabric->cuts;
	for (uint32_t i = 0; i < tasks->made; i++)
		if (tasks->all[i]->exchange.stage == EXCHANGE_SENT && route_is_cut(tasks->all[i]))
			exchange_abandon(tasks->all[i]);
}

void route_check_review(struct tasks *tasks)
{
	while (tasks->review_due || tasks->cuts_seen != tasks->fabric->cuts) {
		if (tasks->cuts_seen != tasks->fabric->cuts)
			abandon_cut_routes(tasks);
		tasks->review_due = false;
		for (uint32_t i = 0; i < tasks->made; i++) {
			struct task *task = tasks->all[i];

			if (task->exchange.stage == EXCHANGE_HELD)
				exchange_resume(task);
			else if (task->exchange.stage == EXCHANGE_SENT &&
				 task->exchange.doubted_us && !task_is_over(task))
				route_check_pending(task);
		}
	}
}

static uint64_t overdue_us(const struct tasks *tasks)
{
	return mad_port_limits(tasks->port)->timeout_ms * US_PER_MS / OVERDUE_SHARE;
}

void route_check_watch(struct tasks *tasks)
{
	if (tasks->link_change_us && tasks->active && !loop_timer_pending(tasks->watch) &&
	    tasks_now_us(tasks) - tasks->link_change_us < FRESH_S * US_PER_S)
		loop_timer_start(tasks->watch, overdue_us(tasks) / 4);
}

static bool may_be_swallowed(const struct task *task)
{
	const struct tasks *tasks = task->tasks;

	if (task->exchange.stage != EXCHANGE_SENT || task->exchange.excused >= MOST_RESENDS ||
	    !task->device || task->device->slow_ms || task_is_over(task) ||
	    tasks_now_us(tasks) - task->exchange.sent_us < overdue_us(tasks))
		return false;
	for (struct hop hop = first_hop(task); hop.port && !hop.device->silent; hop = next_hop(hop))
		if (checked_us(hop.port) < tasks->link_change_us)
			return true;
	return false;
}

void route_check_overdue(void *context)
{
	struct tasks *tasks = context;

	for (uint32_t i = 0; i < tasks->made; i++) {
		struct task *task = tasks->all[i];

		if (!may_be_swallowed(task))
			continue;
		task->exchange.doubted_us = tasks->link_change_us;
		exchange_abandon(task);
		task_suspect_device(task);
	}
	route_check_watch(tasks);
	tasks_take_turn(tasks);
}

void tasks_note_link_change(struct tasks *tasks, uint16_t lid)
{
	tasks->link_change_us = tasks_now_us(tasks);
	if (lid && !tasks->reported_us)
		tasks->reported_us = lr_alloc(LR_LID_LIMIT, sizeof(*tasks->reported_us));
	if (lid)
		tasks->reported_us[lid] = tasks->link_change_us;
	route_check_watch(tasks);
}
