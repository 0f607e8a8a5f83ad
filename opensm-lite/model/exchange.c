/* Retries are made here and not by the port, so that each can take a newer route. */
#include "model/absorb.h"
#include "model/keyring.h"
#include "model/runner.h"

#include <errno.h>
#include <string.h>

enum {
	/* A device that has answered in this sweep is losing SMPs, not dead. */
	PATIENCE_WITH_THE_LIVING = 4,
	/* So is any, this soon after a retry got through: a live cable that we miss hides loops. */
	LOSSY_S = 30,
	/* No device reboots, and no cable is moved, within a silence this short. */
	UNBROKEN_MS = 500,
	/* What a sweep found is out of date once silences have drawn it out for this long. */
	DRAWN_OUT_MS = 2000,
	/* Silence is how many devices say that they lack a vendor's attribute. */
	VENDOR_TRIES = 2,
};

static void receive(void *context, const struct mad_reply *reply);
static void receive_proof(void *context, const struct mad_reply *reply);

static bool is_direct(const struct task *task)
{
	return task->device && !task->beyond;
}

static bool is_vendors(const struct task *task)
{
	return vendor_bit(task->request.attribute);
}

static uint64_t choose_key(const struct task *task, uint32_t attempt)
{
	const struct tried_keys *keys = &task->exchange.keys;
	uint32_t turn = attempt % (keys->count + 1);

	/* A port whose key is being sought answers any Get, so a retry repeats the key. */
	if (keys->shown)
		return keys->items[keys->shown - 1];
	/* Others may say nothing to a wrong key, so each round of retries tries another. */
	return turn ? keys->items[turn - 1] : keyring_first(task);
}

static bool is_unbroken(const struct task *task)
{
	return tasks_now_us(task->tasks) - task->device->heard_us <
	       (UNBROKEN_MS + task->device->slow_ms) * US_PER_MS;
}

/*
 * A LID that seems wrong may be that of another device, which answered over a cable that moved.
 * And a device that took another's own M_Key would be shut to every manager until it reboots.
 */
static bool needs_guid(const struct task *task)
{
	const struct device_port *port = &task->device->ports[task->port];
	const struct port_settings *held = &port->info.settings;
	const uint8_t *wanted = task->request.data;

	if (!task->request.set || task->request.attribute != IB_ATTR_PORT_INFO || !port->guid ||
	    task->exchange.identified)
		return false;

	uint64_t m_key = attribute_get64(wanted, IB_PORT_MKEY_F);

	return (held->lid && held->lid != attribute_get(wanted, IB_PORT_LID_F)) ||
	       (m_key != held->m_key && m_key != task->tasks->fabric->config->m_key);
}

/*
 * After a silence the route may lead to another device, or to this one rebooted, with garbage in
 * its tables. That matters to a Set, or a Get of its LFT, that has met the silence or waited behind
 * it, and to one behind a switch that reports no changes. A proof also tells a device that ignores
 * one attribute from one that is dead.
 */
static bool needs_proof(const struct task *task)
{
	const struct smp_request *request = &task->request;
	const struct exchange *exchange = &task->exchange;

	if (!device_end_port(task->device, task->port)->known || is_vendors(task))
		return false;
	if (needs_guid(task))
		return true;
	if (exchange->attempts >= 2 && !exchange->heard &&
	    (request->set || dispensable_bit(request->attribute)))
		return true;
	if ((!request->set && request->attribute != IB_ATTR_LINEARFORWTBL) || is_unbroken(task))
		return false;

	const struct device *peer = task->device->ports[task->port].peer;
	uint64_t since_us = task->tasks->first_silence_us;

	return exchange->attempts ||
	       (since_us && tasks_now_us(task->tasks) - since_us > DRAWN_OUT_MS * US_PER_MS) ||
	       (!device_is_switch(task->device) && peer && peer->unresponsive);
}

/* A switch must still have the LID and the master that we know; an adapter, the GUID. */
static void ask_for_proof(struct task *task)
{
	struct smp_request get = task->request;

	get.set = false;
	get.attribute = device_is_switch(task->device) && !needs_guid(task) ? IB_ATTR_PORT_INFO
									    : IB_ATTR_NODE_INFO;
	get.modifier = 0;
	get.earlier_tid = 0;
	mad_send_smp(task->tasks->port, &get, receive_proof, task);
}

static bool find_route(struct task *task)
{
	struct fabric *fabric = task->tasks->fabric;

	fabric_update_routes(fabric);
	return !task->device ||
	       (fabric_route(fabric, task->device, task->port, task->beyond,
			     &task->request.route) &&
		!(task->beyond && task->device->ports[task->port].info.state == LR_STATE_DOWN));
}

static bool transmit(struct task *task)
{
	struct smp_request *request = &task->request;

	if (!find_route(task))
		return false;
	task->exchange.stage = EXCHANGE_HELD;
	if (task->exchange.waits && route_check_pending(task))
		return true;
	task->exchange.stage = EXCHANGE_SENT;
	task->exchange.sent_us = tasks_now_us(task->tasks);
	request->target = is_direct(task) ? task->device->node.guid : 0;
	request->m_key = choose_key(task, task->exchange.attempts);
	request->once = true;
	if (is_direct(task))
		request->timeout_ms = LR_MAX(request->timeout_ms, task->device->slow_ms * 3 / 2);
	if (is_direct(task) && needs_proof(task))
		ask_for_proof(task);
	else
		mad_send_smp(task->tasks->port, request, receive, task);
	route_check_watch(task->tasks);
	return true;
}

bool exchange_start(struct task *task)
{
	task->exchange =
		(struct exchange){ .started_us = tasks_now_us(task->tasks), .waits = true };
	return transmit(task);
}

static uint32_t attempts_allowed(const struct task *task)
{
	const struct task_settings *settings = &task->tasks->settings;
	const struct tried_keys *keys = &task->exchange.keys;
	const struct device *device = task->device;
	uint32_t allowed = is_vendors(task) ? VENDOR_TRIES : settings->retries + 1;

	/* A repair may be waiting behind the retry of something that is known to be sick. */
	bool living = device && !is_vendors(task) && !task->exchange.shunned_port &&
		      !device->ports[task->port].trouble &&
		      !(dispensable_bit(task->request.attribute) &&
			(!task->request.set || device->ports[task->port].limitations)) &&
		      (task->beyond ? device->ports[task->port].peer &&
					      device->ports[task->port].peer->answered
				    : device->answered);

	if (living || tasks_now_us(task->tasks) < task->tasks->lossy_until_us)
		allowed *= PATIENCE_WITH_THE_LIVING;
	if (keys->count - keys->spares > 1)
		allowed = LR_MAX(allowed, 2U * (keys->count - keys->spares + 1));
	return allowed + keys->spares + task->exchange.excused;
}

/* A slow device gets a longer timeout, which spares it the further copies. */
static void note_pace(struct task *task, const struct mad_reply *reply)
{
	const struct mad_limits *limits = mad_port_limits(task->tasks->port);
	struct device *device = task->device;
	uint32_t tries = reply->later_tries + 1;

	if (!reply->later_tries)
		return;
	device->slow_ms = LR_MIN(tries * LR_MAX(limits->timeout_ms, task->request.timeout_ms),
				 (limits->retries + 1) * limits->timeout_ms);
	fabric_limit(task->tasks->fabric, device_end_port(device, task->port), LIMIT_SLOW, true);
}

static void record_answer(struct task *task, const struct mad_reply *reply)
{
	const struct task_settings *settings = &task->tasks->settings;
	const struct exchange *exchange = &task->exchange;
	struct device *device = task->device;
	struct device_port *end = device_end_port(device, task->port);

	device->answered = true;
	device->vendor_answered |= vendor_bit(task->request.attribute);
	note_pace(task, reply);
	if (is_unbroken(task) || !end->known)
		device->heard_us = tasks_now_us(task->tasks);
	/* A port whose key was sought answers any Get, so its answer proves no key. */
	if (exchange->attempts > reply->later_tries && !exchange->keys.shown &&
	    (task->request.set || !end->known ||
	     end->info.settings.m_key_protection >= M_KEY_HIDES_GETS))
		end->m_key = task->request.m_key;
	if (task->request.attribute == IB_ATTR_PORT_INFO)
		device->ports[task->port].checked_us = exchange->sent_us;
	/* It answers by another way, so the cable that it was asked through needs a probe. */
	if (exchange->shunned_port && device->ports[exchange->shunned_port].peer) {
		port_far_end(&device->ports[exchange->shunned_port])->reprobe = true;
		task->tasks->fabric->changed = true;
	}

	bool was_known = end->known;

	task->differs =
		!task->kind->only_looks &&
		fabric_absorb(task->tasks->fabric, device, task->port, &task->request, reply->data);
	if (settings->key_shown && end->known && !was_known)
		settings->key_shown(settings->context, end->guid, end->info.settings.m_key);
}

static void accept_answer(struct task *task, const struct mad_reply *reply)
{
	if (task->exchange.attempts > task->exchange.excused + reply->later_tries)
		task->tasks->lossy_until_us = tasks_now_us(task->tasks) + LOSSY_S * US_PER_S;
	/* The key that counts is that of the try which was answered. */
	if (reply->later_tries && task->exchange.attempts >= reply->later_tries)
		task->request.m_key =
			choose_key(task, task->exchange.attempts - reply->later_tries);
	memcpy(task->answer, reply->data, SMP_DATA_SIZE);
	if (is_direct(task))
		record_answer(task, reply);
	if (task->kind->answered && !task_is_over(task))
		task->kind->answered(task, reply->data);
}

static void fail(struct task *task, uint16_t status)
{
	(task->kind->failed ? task->kind->failed : task_give_up)(task, status);
	task_advance(task);
}

static bool is_ignored(const struct task *task)
{
	return is_vendors(task) ||
	       (task->exchange.heard && dispensable_bit(task->request.attribute));
}

/* What was lost on another route says nothing about this one. */
static void start_afresh(struct task *task)
{
	task->exchange.attempts = task->exchange.excused = !!task->exchange.attempts;
	task->exchange.doubted_us = 0;
	task->exchange.refusal = 0;
	task->exchange.identified = false;
	task->request.earlier_tid = 0;
}

/* It may be the last cable that loses them: tries one other. */
static bool detour(struct task *task)
{
	struct device *device = task->device;

	if (!is_direct(task) || !device_is_switch(device) || device->detoured ||
	    task->exchange.heard || task->exchange.refusal || route_is_blocked(task))
		return false;
	device->detoured = true;
	device->shunned_port = device->entry_port;
	task->tasks->fabric->routes_stale = true;
	if (!route_has_changed(task))
		return false;
	task->exchange.shunned_port = device->shunned_port;
	return true;
}

static void give_verdict(struct task *task)
{
	struct device *device = task->device;

	if (task->exchange.refusal) {
		fail(task, task->exchange.refusal);
		return;
	}
	if (is_ignored(task)) {
		device->ignored |= dispensable_bit(task->request.attribute);
		device->vendor_ignored |=
			vendor_bit(task->request.attribute) & ~device->vendor_answered;
		fail(task, STATUS_IGNORED);
		return;
	}

	bool blocked = device && route_is_blocked(task);
	uint8_t number = task->kind->only_looks ? 0 : task->port;

	if (device && device->ports[number].behind_silence != blocked) {
		device->ports[number].behind_silence = blocked;
		task->tasks->fabric->changed = true;
	}
	fail(task, 0);
}

void exchange_resume(struct task *task)
{
	if (task_is_over(task)) {
		task_end(task);
		return;
	}

	bool spent = task->exchange.refusal || task->exchange.attempts >= attempts_allowed(task);

	if (route_has_changed(task) ||
	    (spent && !is_ignored(task) && !route_check_pending(task) && detour(task))) {
		start_afresh(task);
		spent = false;
	}
	if (!find_route(task))
		task_end(task);
	else if (!spent)
		transmit(task);
	else if (!is_ignored(task) && route_check_pending(task))
		task->exchange.stage = EXCHANGE_HELD;
	else
		give_verdict(task);
}

/* The route is checked at a device's first silence in a sweep, and before any is blamed. */
static void doubt_route(struct task *task)
{
	struct exchange *exchange = &task->exchange;
	struct tasks *tasks = task->tasks;
	bool first = exchange->attempts == 1 && !task->device->suspected;

	if (!tasks->first_silence_us)
		tasks->first_silence_us = tasks_now_us(tasks);
	if (!first && exchange->attempts < attempts_allowed(task))
		return;
	task_suspect_device(task);
	exchange->doubted_us = exchange->sent_us;
	/* While a late answer may yet come, the retries must not pause. */
	exchange->waits = tasks_now_us(tasks) - exchange->sent_us <
			  mad_port_limits(tasks->port)->timeout_ms * US_PER_MS / 2;
	if (!exchange->waits)
		route_check_pending(task);
}

static void count_loss(struct task *task)
{
	task->exchange.stage = EXCHANGE_NONE;
	task->exchange.attempts++;
	task->exchange.identified = false;
	if (!is_vendors(task))
		keyring_list(task);
	if (task->request.set)
		fabric_doubt_set(task->device, task->port, &task->request);
}

static void meet_silence(struct task *task)
{
	count_loss(task);
	task->exchange.waits = false;
	if (task->device && !task_is_over(task) && !is_ignored(task))
		doubt_route(task);
	exchange_resume(task);
}

void exchange_abandon(struct task *task)
{
	mad_abandon(task->tasks->port, task);
	count_loss(task);
	task->exchange.excused = task->exchange.attempts;
	task->exchange.waits = true;
	task->exchange.stage = EXCHANGE_HELD;
	task->request.earlier_tid = 0;
	task->tasks->review_due = true;
}

/* A Set may have been refused by another device than it was meant for. */
static void meet_refusal(struct task *task, uint16_t status)
{
	task->exchange.refusal = status;
	task->exchange.doubted_us = task->request.set ? task->exchange.sent_us : 0;
	if (task->request.set)
		fabric_doubt_set(task->device, task->port, &task->request);
	exchange_resume(task);
}

/*
 * A port at protection level 1 answers any Get, but shows its key only to one that has it. So Gets
 * find the key, where each Set with a wrong one would cost a timeout and raise a trap.
 */
static bool seeks_key(struct task *task, const uint8_t *data)
{
	struct tried_keys *keys = &task->exchange.keys;

	if (!is_direct(task) || task->request.set || task->request.attribute != IB_ATTR_PORT_INFO ||
	    task_is_over(task))
		return false;

	struct device_port *port = &task->device->ports[task->port];

	if (port->known || !port->guid || attribute_get64(data, IB_PORT_MKEY_F) ||
	    !attribute_get(data, IB_PORT_MKEY_PROT_BITS_F))
		return false;
	keyring_list(task);
	/* Skips the first key if this Get carried it; after a retry that is not certain. */
	if (!keys->shown && !task->exchange.attempts && keys->items[0] == task->request.m_key)
		keys->shown++;
	port->m_key = keys->items[keys->shown % keys->count];
	if (keys->shown == keys->count)
		return false;
	keys->shown++;
	task->exchange.attempts = task->exchange.excused = 0;
	task->request.earlier_tid = 0;
	return true;
}

static void receive(void *context, const struct mad_reply *reply)
{
	struct task *task = context;
	struct tasks *tasks = task->tasks;
	struct smp_route route;

	task->exchange.stage = EXCHANGE_NONE;
	/* The cable may have been cut while the SMP was out. */
	if (task->device && !fabric_route(tasks->fabric, task->device, task->port, false, &route)) {
		task_end(task);
	} else if (!reply->error && seeks_key(task, reply->data)) {
		exchange_resume(task);
	} else if (!reply->error) {
		accept_answer(task, reply);
		task_advance(task);
	} else if (reply->error == -ETIMEDOUT) {
		task->request.earlier_tid = reply->tid;
		meet_silence(task);
	} else {
		meet_refusal(task, reply->status);
	}
	tasks_take_turn(tasks);
}

static bool proves(const struct task *task, const struct mad_reply *reply)
{
	const struct smp_request *request = &task->request;
	const struct device_port *end = device_end_port(task->device, task->port);

	if (reply->error)
		return false;
	if (!device_is_switch(task->device) || needs_guid(task))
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

/* With `other_guid` it is no doubt: nothing more may be read by that cable as if it were ours. */
static void doubt_identity(struct fabric *fabric, struct device *device, uint8_t number,
			   bool other_guid)
{
	const struct device_port *entry = &device->ports[device->entry_port];

	device_end_port(device, number)->stale = true;
	device_doubt_tables(device);
	if (!device_is_switch(device))
		fabric_cut(fabric, device, number);
	else if (entry->peer && other_guid)
		fabric_cut(fabric, entry->peer, entry->peer_number);
	else if (entry->peer)
		port_far_end(entry)->reprobe = true;
}

static void receive_proof(void *context, const struct mad_reply *reply)
{
	struct task *task = context;
	struct tasks *tasks = task->tasks;

	task->exchange.stage = EXCHANGE_NONE;
	if (reply->error == -ETIMEDOUT || task_is_over(task)) {
		meet_silence(task);
	} else if (proves(task, reply)) {
		task->device->heard_us = tasks_now_us(tasks);
		task->exchange.identified = true;
		task->exchange.heard |= task->exchange.attempts > 0;
		exchange_resume(task);
	} else {
		doubt_identity(tasks->fabric, task->device, task->port,
			       !reply->error && needs_guid(task));
		tasks_halt(tasks);
		meet_silence(task);
	}
	tasks_take_turn(tasks);
}
