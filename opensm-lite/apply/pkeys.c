/* P_Key tables of end ports, and of the switch ports that face them. */
#include "apply/steps.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* The end whose keys the port holds, or LR_NONE. */
static uint32_t end_served(const struct goal *goal, const struct device *device, uint8_t number)
{
	const struct lr_port *port = goal_port(goal, device, number);

	if (port->end != LR_NONE || goal->policy->config->part_enforce == ENFORCE_OFF)
		return port->end;
	return goal->frozen->topology->ports[port->peer].end;
}

static uint64_t digest_of(const struct policy *policy, uint32_t end)
{
	uint32_t count = 0;
	const uint16_t *keys = policy_pkeys(policy, end, &count);

	return digest_add(policy->index0[end], keys, count * sizeof(*keys));
}

/* Finds the first block that differs from the policy, and returns its index or LR_NONE. */
static uint32_t find_difference(const struct policy *policy, uint32_t end, bool faces_end,
				const struct blocks *held, uint32_t capacity,
				uint16_t block[PKEYS_PER_BLOCK], uint32_t *left_out)
{
	uint32_t slots = held->count * PKEYS_PER_BLOCK;
	uint16_t *present = lr_alloc(2 * slots, sizeof(uint16_t));
	uint16_t *wanted = present + slots;
	uint32_t slot = 0;

	for (uint32_t i = 0; i < capacity; i++)
		present[i] = held->data[2 * i] << 8 | held->data[2 * i + 1];
	*left_out = faces_end ? policy_lay_switch_pkeys(policy, end, present, wanted, capacity)
			      : policy_lay_pkeys(policy, end, present, wanted, capacity);
	while (slot < capacity &&
	       (present[slot] == wanted[slot] || !((present[slot] | wanted[slot]) & PKEY_BASE)))
		slot++;
	for (uint32_t i = 0; i < PKEYS_PER_BLOCK && slot < capacity; i++)
		block[i] = htobe16(wanted[slot - slot % PKEYS_PER_BLOCK + i]);
	free(present);
	return slot < capacity ? slot / PKEYS_PER_BLOCK : LR_NONE;
}

bool pkeys_next(struct task *task)
{
	const struct goal *goal = task_goal(task);
	struct device *device = task->device;
	struct device_port *port = &device->ports[task->port];
	uint32_t end = end_served(goal, device, task->port);
	uint32_t capacity = device_pkey_capacity(device, task->port);
	uint32_t count = (capacity + PKEYS_PER_BLOCK - 1) / PKEYS_PER_BLOCK;
	uint32_t modifier = device_is_switch(device) ? task->port << 16 : 0;
	uint32_t index = blocks_next_unknown(&port->pkeys, 0);
	uint16_t block[PKEYS_PER_BLOCK];
	uint32_t left_out = 0;

	if (end == LR_NONE || !capacity)
		return false;
	if (index < count) {
		port->pkey_digest = 0;
		return task_get(task, IB_ATTR_PKEY_TBL, modifier | index);
	}
	if (port->pkey_digest == digest_of(goal->policy, end))
		return false;
	index = find_difference(goal->policy, end, device_is_switch(device) && task->port,
				&port->pkeys, capacity, block, &left_out);
	if (index != LR_NONE && task->cursor++ < 2 * count)
		return task_set(task, IB_ATTR_PKEY_TBL, modifier | index, (const uint8_t *)block);
	port->pkey_digest = digest_of(goal->policy, end);
	if (left_out > port->pkeys_left_out)
		log_say(((const struct applier *)task->owner)->log, LOG_WARNING,
			"%s has room for %u P_Keys, so %u of its partitions are left out",
			lr_port_label(goal->frozen->topology,
				      goal_port_index(goal, device, task->port))
				.text,
			capacity, left_out);
	port->pkeys_left_out = left_out;
	return false;
}
