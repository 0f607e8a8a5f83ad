#include "model/tasks.h"

#include "model/absorb.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* More conversations than the window, so that it stays full when some wait for a cap. */
	TASKS_PER_SLOT = 2,
	/* A device that has answered in this sweep is losing SMPs, not dead. */
	PATIENCE_WITH_THE_LIVING = 4,
	/* So is any, this soon after a retry got through: a live cable that we miss hides loops. */
	LOSSY_S = 30,
	/* No device reboots, and no cable is moved, within a silence this short. */
	UNBROKEN_MS = 500,
	/* What a sweep found is out of date once silences have drawn it out for this long. */
	DRAWN_OUT_MS = 2000,
	/* Most tasks of a repair find nothing to do; the SA must get a turn between them. */
	PORTS_PER_TURN = 4096,
};

struct waiting_task {
	const struct task_kind *kind;
	void *owner;
	struct device *device;
	uint8_t port;
};

struct tasks {
	struct fabric *fabric;
	struct mad_port *port;
	struct task_settings settings;
	struct loop_timer *turn;
	struct waiting_task *queue;
	uint32_t head;
	uint32_t tail;
	uint32_t capacity;
	struct task **all;
	uint32_t made;
	uint32_t made_capacity;
	struct task *idle;
	uint32_t active;
	uint32_t silences_left; /* 0 is no limit */
	uint64_t lossy_until_us;
	uint64_t first_silence_us; /* of this sweep, or 0 */
	bool halted;
	void (*done)(void *context);
	void *context;
};

static void receive(void *context, const struct mad_reply *reply);
static void receive_proof(void *context, const struct mad_reply *reply);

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

static bool is_direct(const struct task *task)
{
	return task->device && !task->beyond;
}

/* A port says nothing to a wrong key, so each round of retries tries another. */
static uint64_t choose_key(const struct task *task)
{
	const struct task_settings *settings = &task->tasks->settings;
	uint32_t turn = task->attempts % (settings->key_count + 1);

	if (turn)
		return settings->keys[turn - 1];
	return is_direct(task) ? device_end_port(task->device, task->port)->m_key
			       : settings->keys[0];
}

static bool is_unbroken(const struct task *task)
{
	return task->device && loop_now_us(task->tasks->fabric->loop) - task->device->heard_us <
				       UNBROKEN_MS * US_PER_MS;
}

/*
 * After a silence the route may lead to another device, or to this one rebooted, with garbage in
 * its tables. That matters to a Set, or a Get of its LFT, that has met the silence or waited behind
 * it, to one behind a switch that reports no changes, and to one that opens a trunk.
 */
static bool needs_proof(const struct task *task)
{
	const struct smp_request *request = &task->request;

	if ((!request->set && request->attribute != IB_ATTR_LINEARFORWTBL) || task->beyond ||
	    is_unbroken(task) || !device_end_port(task->device, task->port)->known)
		return false;

	const struct device *peer = task->device->ports[task->port].peer;
	uint64_t since_us = task->tasks->first_silence_us;
	uint64_t now_us = loop_now_us(task->tasks->fabric->loop);

	if (task->attempts || (since_us && now_us - since_us > DRAWN_OUT_MS * US_PER_MS))
		return true;
	if (!peer || !device_is_switch(peer))
		return false;
	if (!device_is_switch(task->device))
		return peer->mute;
	return request->attribute == IB_ATTR_PORT_INFO &&
	       attribute_get(request->data, IB_PORT_STATE_F) == LR_STATE_ARMED;
}

/* A switch must still have the LID and the master that we know; an adapter, the GUID. */
static void ask_for_proof(struct task *task)
{
	struct smp_request get = task->request;

	get.set = false;
	get.attribute = device_is_switch(task->device) ? IB_ATTR_PORT_INFO : IB_ATTR_NODE_INFO;
	get.modifier = 0;
	mad_send_smp(task->tasks->port, &get, receive_proof, task);
}

/* Retries are made here and not by the port, so that each can take a newer route. */
static bool transmit(struct task *task)
{
	struct tasks *tasks = task->tasks;
	struct smp_request *request = &task->request;

	fabric_update_routes(tasks->fabric);
	if (task->device &&
	    !fabric_route(tasks->fabric, task->device, task->port, task->beyond, &request->route))
		return false;
	request->target = is_direct(task) ? task->device->node.guid : 0;
	request->m_key = choose_key(task);
	request->once = true;
	if (task->device && needs_proof(task))
		ask_for_proof(task);
	else
		mad_send_smp(tasks->port, request, receive, task);
	return true;
}

static bool is_over(const struct task *task)
{
	return task->tasks->halted || (task->device && task->device->gone);
}

static void retire(struct task *task)
{
	task->next_idle = task->tasks->idle;
	task->tasks->idle = task;
	task->tasks->active--;
}

static void advance(struct task *task)
{
	task->attempts = 0;
	if (is_over(task) || !task->kind->next(task) || !transmit(task))
		retire(task);
}

static void start_waiting(struct tasks *tasks)
{
	struct waiting_task waiting = tasks->queue[tasks->head++];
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
	advance(task);
}

static void take_turn(void *context)
{
	struct tasks *tasks = context;
	void (*done)(void *context) = tasks->done;

	for (uint32_t ports = 0; tasks->head < tasks->tail;) {
		const struct device *device = tasks->queue[tasks->head].device;

		if (tasks->active >= TASKS_PER_SLOT * tasks->settings.window)
			return;
		if (ports >= PORTS_PER_TURN) {
			loop_timer_start(tasks->turn, 0);
			return;
		}
		ports += device ? device->node.port_count + 1 : 1;
		start_waiting(tasks);
	}
	tasks->head = tasks->tail = 0;
	if (!tasks->active && done) {
		tasks->done = NULL;
		loop_timer_stop(tasks->turn);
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

	bool expected = device->ports[task->port].trouble != NULL;

	device->ports[task->port].failed = true;
	if (status) {
		fabric_trouble(fabric, device, task->port,
			       request->set ? TROUBLE_SET_FAILED : TROUBLE_UNUSABLE,
			       "refuses a %s of %s (status %#x)", method, name, status);
		return;
	}
	fabric_trouble(fabric, device, task->port, TROUBLE_MUTE, "does not answer a %s of %s%s",
		       method, name, request->set ? ": check the device, and its M_Key" : "");
	if (!expected && task->tasks->silences_left && !--task->tasks->silences_left)
		tasks_halt(task->tasks);
	if (device_is_switch(device)) {
		device->mute = true;
		fabric->routes_stale = true;
	}
}

static uint32_t attempts_allowed(const struct task *task)
{
	const struct task_settings *settings = &task->tasks->settings;
	uint32_t allowed = settings->retries + 1;

	/* A repair may be waiting behind the retry of something that is known to be sick. */
	if ((is_direct(task) && task->device->answered &&
	     !task->device->ports[task->port].trouble) ||
	    loop_now_us(task->tasks->fabric->loop) < task->tasks->lossy_until_us)
		allowed *= PATIENCE_WITH_THE_LIVING;
	return settings->key_count > 1 ? LR_MAX(allowed, 2 * (settings->key_count + 1)) : allowed;
}

static void accept_answer(struct task *task, const uint8_t *data)
{
	uint64_t now_us = loop_now_us(task->tasks->fabric->loop);

	if (task->attempts && !task->rerouted)
		task->tasks->lossy_until_us = now_us + LOSSY_S * US_PER_S;
	if (is_direct(task)) {
		task->device->answered = true;
		if (is_unbroken(task) || !device_end_port(task->device, task->port)->known)
			task->device->heard_us = now_us;
		if (task->attempts)
			device_end_port(task->device, task->port)->m_key = task->request.m_key;
		fabric_absorb(task->tasks->fabric, task->device, task->port, &task->request, data);
	}
	if (task->kind->answered && !is_over(task))
		task->kind->answered(task, data);
}

static bool has_new_route(const struct task *task)
{
	const struct smp_route *old = &task->request.route;
	struct smp_route route;

	fabric_update_routes(task->tasks->fabric);
	return task->device &&
	       fabric_route(task->tasks->fabric, task->device, task->port, task->beyond, &route) &&
	       (route.hops != old->hops || memcmp(route.port, old->port, route.hops) != 0);
}

/* Returns whether the SMP is on its way again. */
static bool retry_or_fail(struct task *task, const struct mad_reply *reply)
{
	bool silent = reply->error == -ETIMEDOUT;

	if (silent && !task->tasks->first_silence_us)
		task->tasks->first_silence_us = loop_now_us(task->tasks->fabric->loop);
	if (task->request.set)
		fabric_doubt_set(task->device, task->port, &task->request);
	if (is_over(task))
		return false;
	if (silent && !task->attempts && task->kind->late)
		task->kind->late(task);
	/* What was lost on another route says nothing about this one. */
	task->rerouted = silent && has_new_route(task);
	if (task->rerouted)
		task->attempts = 0;
	if (silent && ++task->attempts < attempts_allowed(task) && transmit(task))
		return true;
	if (!is_over(task))
		(task->kind->failed ? task->kind->failed
				    : task_give_up)(task, silent ? 0 : reply->status);
	return false;
}

static void receive(void *context, const struct mad_reply *reply)
{
	struct task *task = context;
	struct tasks *tasks = task->tasks;
	struct smp_route route;

	/* The cable may have been cut while the SMP was out. */
	if (task->device && !fabric_route(tasks->fabric, task->device, task->port, false, &route)) {
		retire(task);
	} else if (!reply->error) {
		accept_answer(task, reply->data);
		advance(task);
	} else if (!retry_or_fail(task, reply)) {
		advance(task);
	}
	take_turn(tasks);
}

static bool proves(const struct task *task, const struct mad_reply *reply)
{
	const struct smp_request *request = &task->request;
	const struct device_port *end = device_end_port(task->device, task->port);

	if (reply->error)
		return false;
	if (!device_is_switch(task->device))
		return attribute_get64(reply->data, IB_NODE_PORT_GUID_F) == end->guid;

	const struct port_settings *known = &end->info.settings;
	uint32_t lid = attribute_get(reply->data, IB_PORT_LID_F);
	uint32_t sm_lid = attribute_get(reply->data, IB_PORT_SMLID_F);

	/* Or those that the Set carries: only its answer may have been lost. */
	return (lid == known->lid && sm_lid == known->sm_lid) ||
	       (request->attribute == IB_ATTR_PORT_INFO && !task->port &&
		lid == attribute_get(request->data, IB_PORT_LID_F) &&
		sm_lid == attribute_get(request->data, IB_PORT_SMLID_F));
}

static void doubt_identity(struct fabric *fabric, struct device *device, uint8_t number)
{
	const struct device_port *entry = &device->ports[device->entry_port];

	device_end_port(device, number)->stale = true;
	device_doubt_tables(device);
	if (!device_is_switch(device))
		fabric_cut(fabric, device, number);
	else if (entry->peer)
		port_far_end(entry)->reprobe = true;
}

static void receive_proof(void *context, const struct mad_reply *reply)
{
	struct task *task = context;
	struct tasks *tasks = task->tasks;
	struct device *device = task->device;

	assert(device);
	if (reply->error != -ETIMEDOUT && !is_over(task)) {
		if (proves(task, reply)) {
			device->heard_us = loop_now_us(tasks->fabric->loop);
			if (transmit(task))
				return;
		} else {
			doubt_identity(tasks->fabric, device, task->port);
			tasks_halt(tasks);
		}
	}
	receive(task, &(struct mad_reply){ .error = -ETIMEDOUT });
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
	tasks->settings = *settings;
	tasks->fabric->m_key = settings->keys[0];
}

struct tasks *tasks_new(struct fabric *fabric, struct mad_port *port)
{
	struct tasks *tasks = lr_alloc(1, sizeof(*tasks));

	tasks->fabric = fabric;
	tasks->port = port;
	tasks->turn = loop_timer_new(fabric->loop, take_turn, tasks);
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
	free(tasks->all);
	free(tasks->queue);
	free(tasks);
}
