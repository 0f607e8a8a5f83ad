/* P_Key tables of end ports, and of the switch ports that face them. */
#include "apply/steps.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

static bool is_external(const struct device *device, uint8_t number)
{
	return device_is_switch(device) && number;
}

/* The end whose keys the port holds, or LR_NONE. */
static uint32_t end_served(const struct goal *goal, const struct device *device, uint8_t number)
{
	const struct lr_port *port = goal_port(goal, device, number);

	if (port->end != LR_NONE || goal->policy->config->part_enforce == ENFORCE_OFF)
		return port->end;
	return goal->device_map->topology->ports[port->peer].end;
}

static uint64_t digest_of(const struct policy *policy, uint32_t end)
{
	uint32_t count = 0;
	const uint16_t *keys = policy_pkeys(policy, end, &count);

	return digest_add(policy->index0[end], keys, count * sizeof(*keys));
}

/* A port's table beside the one that the policy wants. */
struct comparison {
	struct pkeys_left_out left_out;
	uint32_t index; /* of the next block that differs, or LR_NONE */
	uint16_t block[PKEYS_PER_BLOCK];
	bool lacking;
	bool in_excess;
	bool unread;
};

static bool is_among(uint16_t key, const uint16_t *keys, uint32_t count)
{
	while (count && keys[count - 1] != key && keys[count - 1] != (key | PKEY_FULL))
		count--;
	return count || !(key & PKEY_BASE);
}

static void name_left_out(const struct policy *policy, uint32_t end, const uint16_t *wanted,
			  uint32_t capacity, struct pkeys_left_out *left_out)
{
	uint32_t count, named = 0;
	const uint16_t *keys = policy_pkeys(policy, end, &count);

	while (count-- && named < LR_MIN(left_out->count, LR_COUNT(left_out->lowest)))
		if (!is_among(keys[count], wanted, capacity))
			left_out->lowest[named++] = keys[count];
}

static struct comparison compare(const struct task *task, uint32_t end, uint32_t first_block)
{
	const struct policy *policy = task_goal(task)->policy;
	const struct blocks *held = &task->device->ports[task->port].pkeys;
	uint32_t capacity = device_pkey_capacity(task->device, task->port);
	uint32_t slots = held->count * PKEYS_PER_BLOCK;
	uint16_t *present = lr_alloc(2 * slots, sizeof(uint16_t));
	uint16_t *wanted = present + slots;
	struct comparison result = { .index = LR_NONE };

	for (uint32_t i = 0; i < capacity; i++)
		present[i] = held->data[2 * i] << 8 | held->data[2 * i + 1];
	result.left_out.count =
		is_external(task->device, task->port)
			? policy_lay_switch_pkeys(policy, end, present, wanted, capacity)
			: policy_lay_pkeys(policy, end, present, wanted, capacity);
	name_left_out(policy, end, wanted, capacity, &result.left_out);
	for (uint32_t slot = 0; slot < capacity; slot++) {
		if (present[slot] == wanted[slot] || !((present[slot] | wanted[slot]) & PKEY_BASE))
			continue;
		if (slot / PKEYS_PER_BLOCK >= first_block)
			result.index = LR_MIN(result.index, slot / PKEYS_PER_BLOCK);
		result.lacking = result.lacking || !is_among(wanted[slot], present, capacity);
		result.in_excess = result.in_excess || !is_among(present[slot], wanted, capacity);
	}
	for (uint32_t i = 0; i < PKEYS_PER_BLOCK && result.index != LR_NONE; i++)
		result.block[i] = htobe16(wanted[result.index * PKEYS_PER_BLOCK + i]);
	free(present);
	return result;
}

/* It may have to take the link down. */
static void alert_switch(const struct device_port *port)
{
	if (port->pkeys_in_excess && port->peer)
		port->peer->settled = false;
}

static void conclude(struct task *task, const struct comparison *comparison, bool refused)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct device_port *port = &task->device->ports[task->port];
	bool external = is_external(task->device, task->port);

	fabric->changed |= memcmp(&port->pkeys_left_out, &comparison->left_out,
				  sizeof(comparison->left_out)) != 0;
	port->pkeys_left_out = comparison->left_out;
	port->pkeys_lacking = comparison->lacking || comparison->left_out.count;
	port->pkeys_in_excess = comparison->in_excess;
	fabric_limit(fabric, port, external ? LIMIT_UNENFORCED : LIMIT_PKEYS_LEFT_OUT,
		     comparison->left_out.count);
	fabric_limit(fabric, port, LIMIT_PKEYS_REFUSED, refused);
	fabric_limit(fabric, port, LIMIT_PKEYS_UNREAD, comparison->unread && !refused);
	alert_switch(port);
}

/* The SA must know of a partition before a host can ask about it. */
static bool must_wait_for_sa(const struct task *task, const struct comparison *comparison)
{
	struct applier *applier = task->owner;
	bool waits = applier->step != APPLY_NEW_PKEYS && comparison->lacking &&
		     !is_external(task->device, task->port) &&
		     task->device->ports[task->port].info.state == LR_STATE_ACTIVE;

	applier->pkeys_deferred |= waits;
	return waits;
}

/* task->cursor is the first block that has not been written. */
bool pkeys_next(struct task *task)
{
	const struct applier *applier = task->owner;
	const struct goal *goal = &applier->goal;
	struct device *device = task->device;
	struct device_port *port = &device->ports[task->port];
	uint32_t end = end_served(goal, device, task->port);
	uint32_t capacity = device_pkey_capacity(device, task->port);
	uint32_t modifier = device_is_switch(device) ? task->port << 16 : 0;
	uint32_t unknown = blocks_next_unknown(&port->pkeys, 0);

	if (end == LR_NONE || !capacity) {
		port->pkey_digest = 0;
		conclude(task, &(struct comparison){ 0 }, false);
		return false;
	}
	if (port->refused & (LIMIT_PKEYS_REFUSED | LIMIT_PKEYS_UNREAD))
		return false;
	if (unknown * PKEYS_PER_BLOCK < capacity) {
		port->pkey_digest = 0;
		return task_get(task, IB_ATTR_PKEY_TBL, modifier | unknown);
	}
	port->pkeys_seen = true;
	if (port->pkey_digest == digest_of(goal->policy, end))
		return false;

	struct comparison comparison = compare(task, end, task->cursor);
	bool refused = comparison.lacking || comparison.in_excess;

	if (comparison.index == LR_NONE) {
		port->pkey_digest = refused ? 0 : digest_of(goal->policy, end);
		conclude(task, &comparison, refused);
		return false;
	}
	port->pkeys_in_excess &= comparison.in_excess;
	alert_switch(port);
	if (must_wait_for_sa(task, &comparison))
		return false;
	port->pkey_digest = 0;
	task->cursor = comparison.index + 1;
	/* The snapshot that shows its table has been made already. */
	tasks_fabric(task->tasks)->changed |=
		applier->step == APPLY_NEW_PKEYS && !port->limitations && !goal->for_tenants;
	return task_set(task, IB_ATTR_PKEY_TBL, modifier | comparison.index,
			(const uint8_t *)comparison.block);
}

void pkeys_failed(struct task *task)
{
	const struct goal *goal = task_goal(task);
	struct device_port *port = &task->device->ports[task->port];
	uint32_t end = end_served(goal, task->device, task->port);
	uint32_t count = 0;
	const uint16_t *keys = policy_pkeys(goal->policy, end, &count);

	/* After a refused Set, the table is read to see what came of it. */
	if (task->request.set)
		return;

	/* A table that cannot be read is taken to be as it was last seen, or left the factory. */
	struct comparison guess = { .lacking = true,
				    .in_excess = !is_among(PKEY_FULL | PKEY_BASE, keys, count) };

	/* Its capacity may have grown since. */
	if (port->pkeys_seen &&
	    port->pkeys.count * PKEYS_PER_BLOCK >= device_pkey_capacity(task->device, task->port))
		guess = compare(task, end, 0);
	else if (port->peer && port->guid && port_far_end(port)->leaky_guid == port->guid)
		guess.in_excess = true;
	guess.unread = true;
	conclude(task, &guess, guess.lacking || guess.in_excess);
}

bool pkeys_leak(const struct task *task, struct device *device, uint8_t number)
{
	const struct goal *goal = task_goal(task);
	const struct fabric *fabric = tasks_fabric(task->tasks);
	const struct device_port *port = &device->ports[number];

	/* Without the manager's own port, no host would have an SA. */
	if (device_is_switch(device) || !port->pkeys_in_excess ||
	    (device == fabric->local && number == fabric->local_port))
		return false;
	if (!is_external(port->peer, port->peer_number) || port_far_end(port)->pkeys_in_excess ||
	    !port_in_goal(goal, port->peer, port->peer_number))
		return true;

	struct port_settings guard = settings_wanted(goal, port->peer, port->peer_number);

	return !guard.enforce_inbound || !guard.enforce_outbound;
}
