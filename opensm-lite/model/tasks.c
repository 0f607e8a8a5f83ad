#include "model/runner.h"

#include <stdlib.h>
#include <string.h>

enum {
	/* More conversations than the window, so that it stays full when some wait for a cap. */
	TASKS_PER_SLOT = 2,
	/* Most tasks of a repair find nothing to do; the SA must get a turn between them. */
	PORTS_PER_TURN = 4096,
};

struct waiting_task {
	const struct task_kind *kind;
	void *owner;
	struct device *device;
	uint8_t port;
};

bool task_get(struct task *task, uint16_t attribute, uint32_t modifier)
{
	task->request = (struct smp_request){ .attribute = attribute, .modifier = modifier };
	return true;
}

bool task_set(struct task *task, uint16_t attribute, uint32_t modifier, const uint8_t *data)
{
	task_get(task, attribute, modifier);
	task->request.set = true;
	memcpy(task->request.data, data, SMP_DATA_SIZE);
	return true;
}

uint32_t task_port_modifier(const struct task *task)
{
	return task->port |
	       (device_end_port(task->device, task->port)->extended ? PORT_INFO_EXTENDED : 0);
}

bool task_get_port_info(struct task *task)
{
	return task_get(task, IB_ATTR_PORT_INFO, task_port_modifier(task));
}

void task_end(struct task *task)
{
	if (task->kind->ended)
		task->kind->ended(task);
	task->exchange.stage = EXCHANGE_NONE;
	task->next_idle = task->tasks->idle;
	task->tasks->idle = task;
	task->tasks->active--;
}

void task_suspect_device(struct task *task)
{
	if (!task->device->suspected && task->kind->late)
		task->kind->late(task);
	task->device->suspected = true;
}

void task_advance(struct task *task)
{
	task->exchange.stage = EXCHANGE_NONE;
	while (!task_is_over(task) && task->kind->next(task)) {
		if (task->device && !task->beyond &&
		    ((task->device->ignored & dispensable_bit(task->request.attribute)) ||
		     (task->device->vendor_ignored & vendor_bit(task->request.attribute))))
			task->kind->failed(task, STATUS_IGNORED);
		else if (exchange_start(task))
			return;
		else
			break;
	}
	task_end(task);
}

static void start(struct tasks *tasks, struct waiting_task waiting)
{
	struct task *task = tasks->idle;

	if (task) {
		tasks->idle = task->next_idle;
	} else {
		task = lr_alloc(1, sizeof(*task));
		tasks->all = lr_grow(tasks->all, tasks->made, &tasks->made_capacity, sizeof(task));
		tasks->all[tasks->made++] = task;
	}
	*task = (struct task){ .kind = waiting.kind,
			       .owner = waiting.owner,
			       .device = waiting.device,
			       .port = waiting.port,
			       .tasks = tasks };
	tasks->active++;
	task_advance(task);
}

void tasks_start(struct tasks *tasks, const struct task_kind *kind, struct device *device,
		 uint8_t port)
{
	start(tasks, (struct waiting_task){ kind, NULL, device, port });
}

void tasks_take_turn(void *context)
{
	struct tasks *tasks = context;
	void (*done)(void *context) = tasks->done;

	route_check_review(tasks);
	for (uint32_t ports = 0; tasks->head < tasks->tail;) {
		const struct device *device = tasks->queue[tasks->head].device;

		if (tasks->active >= TASKS_PER_SLOT * tasks->settings.window)
			return;
		if (ports >= PORTS_PER_TURN) {
			loop_timer_start(tasks->turn, 0);
			return;
		}
		ports += device ? device->node.port_count + 1 : 1;
		start(tasks, tasks->queue[tasks->head++]);
	}
	tasks->head = tasks->tail = 0;
	if (!tasks->active && done) {
		tasks->done = NULL;
		loop_timer_stop(tasks->turn);
		loop_timer_stop(tasks->watch);
		done(tasks->context);
	}
}

void task_give_up(struct task *task, uint16_t status)
{
	struct fabric *fabric = task->tasks->fabric;
	const struct smp_request *request = &task->request;
	const char *name = attribute_name(request->attribute);
	const char *method = request->set ? "Set" : "Get";
	struct device *device = task->device;
	bool expected = device->unresponsive || device->ports[task->port].trouble;

	device->ports[task->port].failed = true;
	if (status) {
		fabric_trouble(fabric, device, task->port,
			       request->set ? TROUBLE_SET_FAILED : TROUBLE_UNUSABLE,
			       status == STATUS_IGNORED ? "ignores a %s of %s"
							: "refuses a %s of %s (status %#x)",
			       method, name, status);
		return;
	}
	if (!device->unresponsive)
		fabric_trouble(fabric, device, task->port, TROUBLE_UNRESPONSIVE,
			       "does not answer a %s of %s%s", method, name,
			       request->set ? ": check the device, and its M_Key" : "");
	if (!expected && task->tasks->silences_left && !--task->tasks->silences_left)
		tasks_halt(task->tasks);
	if (device_is_switch(device)) {
		device->unresponsive = true;
		device->silent |= !request->set || !task->exchange.heard;
		fabric->routes_stale = true;
		task->tasks->review_due = true;
	}
}

void tasks_add(struct tasks *tasks, const struct task_kind *kind, void *owner,
	       struct device *device, uint8_t port)
{
	tasks->queue = lr_grow(tasks->queue, tasks->tail, &tasks->capacity, sizeof(*tasks->queue));
	tasks->queue[tasks->tail++] = (struct waiting_task){ kind, owner, device, port };
}

void tasks_run(struct tasks *tasks, void (*done)(void *context), void *context)
{
	tasks->done = done;
	tasks->context = context;
	loop_timer_start(tasks->turn, 0);
}

void tasks_halt(struct tasks *tasks)
{
	tasks->halted = true;
}

void tasks_halt_after(struct tasks *tasks, uint32_t silences)
{
	tasks->silences_left = silences;
}

bool tasks_halted(const struct tasks *tasks)
{
	return tasks->halted;
}

void tasks_resume(struct tasks *tasks)
{
	tasks->silences_left = 0;
	tasks->first_silence_us = 0;
	tasks->halted = false;
}

struct fabric *tasks_fabric(const struct tasks *tasks)
{
	return tasks->fabric;
}

void tasks_configure(struct tasks *tasks, const struct task_settings *settings)
{
	intent_ref(settings->intent);
	intent_unref(tasks->settings.intent);
	tasks->settings = *settings;
	tasks->fabric->m_key = settings->keys[0];
}

bool tasks_have_several_keys(const struct tasks *tasks)
{
	return tasks->settings.key_count > 1 || tasks->settings.twins_key.secret ||
	       tasks->settings.intent->former_key_count;
}

struct tasks *tasks_new(struct fabric *fabric, struct mad_port *port)
{
	struct tasks *tasks = lr_alloc(1, sizeof(*tasks));

	tasks->fabric = fabric;
	tasks->port = port;
	tasks->turn = loop_timer_new(fabric->loop, tasks_take_turn, tasks);
	tasks->watch = loop_timer_new(fabric->loop, route_check_overdue, tasks);
	return tasks;
}

void tasks_free(struct tasks *tasks)
{
	if (!tasks)
		return;
	for (uint32_t i = 0; i < tasks->made; i++) {
		mad_cancel(tasks->port, tasks->all[i]);
		free(tasks->all[i]);
	}
	loop_timer_free(tasks->turn);
	loop_timer_free(tasks->watch);
	intent_unref(tasks->settings.intent);
	free(tasks->reported_us);
	free(tasks->all);
	free(tasks->queue);
	free(tasks);
}
