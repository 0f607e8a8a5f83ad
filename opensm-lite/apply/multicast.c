/*
 * Writes MFTs in two steps. The first only removes ports, so the switches hold a part of the old
 * trees and then a part of the new ones, never a mix that could loop.
 */
#include "apply/steps.h"
#include "model/absorb.h"

#include <string.h>

static void wanted_block(const struct goal *goal, const struct device *device, uint32_t index,
			 uint8_t block[SMP_DATA_SIZE])
{
	const struct lr_multicast *multicast = goal->multicast;
	uint32_t position = index % device_mft_positions(device);
	uint32_t first = LR_FIRST_MLID + index / device_mft_positions(device) * MLIDS_PER_BLOCK;
	uint32_t low = multicast->first_branch[device->index];
	uint32_t end = multicast->first_branch[device->index + 1];

	for (uint32_t high = end; low < high;) {
		uint32_t middle = (low + high) / 2;

		if (multicast->branches[middle].mlid < first)
			low = middle + 1;
		else
			high = middle;
	}
	memset(block, 0, SMP_DATA_SIZE);
	for (; low < end && multicast->branches[low].mlid < first + MLIDS_PER_BLOCK; low++) {
		const struct lr_branch *branch = &multicast->branches[low];
		uint16_t mask = branch->ports[position / 4] >> position % 4 * PORTS_PER_POSITION;

		block[2 * (branch->mlid - first)] = mask >> 8;
		block[2 * (branch->mlid - first) + 1] = mask & 0xff;
	}
}

/* The trunk ports of a position; or only those to switches which may still hold an old tree. */
static uint16_t trunk_ports(const struct device *device, uint32_t position, bool unpruned)
{
	uint16_t mask = 0;

	for (uint32_t bit = 0; bit < PORTS_PER_POSITION; bit++) {
		uint32_t number = position * PORTS_PER_POSITION + bit;

		if (!number || number > device->node.port_count)
			continue;

		const struct device *peer = device->ports[number].peer;

		/* What has not said who it is may be a switch. */
		if (!peer ? port_is_live(&device->ports[number])
			  : device_is_switch(peer) &&
				    (!unpruned || peer->unresponsive || peer->ports[0].failed ||
				     (peer->ports[0].limitations & LIMIT_MFT_REFUSED)))
			mask |= 1U << bit;
	}
	return mask;
}

static bool must_write(const struct device *device, uint32_t index, bool pruning,
		       uint8_t block[SMP_DATA_SIZE])
{
	static const uint8_t empty[SMP_DATA_SIZE];
	const uint8_t *held = NULL;

	if (blocks_known(&device->mft, index))
		held = blocks_at(&device->mft, index);
	else if (device->mft_rest_empty && index >= device->mft.count)
		held = empty;
	if (held && !memcmp(held, block, SMP_DATA_SIZE))
		return false;

	uint16_t closed = pruning ? UINT16_MAX
				  : trunk_ports(device, index % device_mft_positions(device), true);

	for (uint32_t i = 0; i < SMP_DATA_SIZE; i++)
		block[i] &= (held ? held[i] : 0) | ~(i % 2 ? closed : closed >> 8);
	return !held || memcmp(held, block, SMP_DATA_SIZE) != 0;
}

static uint32_t mlids_wanted(const struct goal *goal, const struct device *device)
{
	return LR_MIN(goal->mft_blocks * MLIDS_PER_BLOCK, device->sw.mft_capacity);
}

/* The top is lowered before anything else, and raised after everything. */
static bool top_next(struct task *task, bool pruning)
{
	const struct device *device = task->device;
	uint16_t top = LR_FIRST_MLID - 1 + mlids_wanted(task_goal(task), device);

	if (!fabric_uses_mft_top(tasks_fabric(task->tasks), device) || task->step++ ||
	    (pruning && device->sw.mft_top && device->sw.mft_top <= top))
		return false;
	return switch_info_next(task, top);
}

static void avoid_switch(struct task *task, uint32_t modifier)
{
	struct applier *applier = task->owner;

	task->device->failed_mft_modifier = modifier;
	fabric_limit(tasks_fabric(task->tasks), task->device->ports, LIMIT_MFT_REFUSED, true);
	if (applier->step == APPLY_PRUNE_MULTICAST && device_has_live_trunk(task->device))
		applier_note(applier, SETBACK_WRITE_FAILED);
}

/* A silent switch may stay in the trees as long as it sends on no trunk that they leave out. */
static void check_unpruned(struct task *task)
{
	const struct device *device = task->device;
	uint8_t block[SMP_DATA_SIZE];

	for (uint32_t index = 0; index < device->mft.count; index++) {
		uint16_t trunks = trunk_ports(device, index % device_mft_positions(device), false);

		wanted_block(task_goal(task), device, index, block);
		for (uint32_t i = 0; i < SMP_DATA_SIZE; i++) {
			if (blocks_at(&device->mft, index)[i] & ~block[i] &
			    (i % 2 ? trunks : trunks >> 8)) {
				avoid_switch(task, mft_modifier(device, index));
				return;
			}
		}
	}
}

static bool mft_next(struct task *task)
{
	const struct applier *applier = task->owner;
	struct device *device = task->device;
	bool pruning = applier->step == APPLY_PRUNE_MULTICAST;
	uint32_t count = (mlids_wanted(&applier->goal, device) + MLIDS_PER_BLOCK - 1) /
			 MLIDS_PER_BLOCK * device_mft_positions(device);
	uint8_t block[SMP_DATA_SIZE];

	if (!device->sw.mft_capacity || (device->ports[0].limitations & LIMIT_MFT_REFUSED) ||
	    (!pruning && applier->setback == SETBACK_WRITE_FAILED))
		return false;
	if (device->unresponsive && pruning)
		check_unpruned(task);
	/* Whatever else a switch has refused, the new routes count on its old trees being gone. */
	if (device->unresponsive ||
	    (device->ports[0].failed && !(pruning && device_has_live_trunk(device))))
		return false;
	if (pruning && !device->ports[0].failed && top_next(task, true))
		return true;
	if (!fabric_uses_mft_top(tasks_fabric(task->tasks), device))
		count = device->mft_rest_empty ? LR_MAX(count, device->mft.count)
					       : device_mft_blocks(device);
	else if (pruning)
		count = device_mft_blocks(device);
	while (task->cursor < count) {
		uint32_t index = task->cursor++;

		wanted_block(&applier->goal, device, index, block);
		if (!must_write(device, index, pruning, block))
			continue;
		/* The table grows by blocks that are known to be empty. */
		while (device->mft_rest_empty && device->mft.count <= index)
			blocks_store(&device->mft, device->mft.count, (uint8_t[SMP_DATA_SIZE]){ 0 },
				     0);
		return task_set(task, IB_ATTR_MULTICASTFORWTBL, mft_modifier(device, index), block);
	}
	return !pruning && top_next(task, false);
}

static void mft_failed(struct task *task, uint16_t status)
{
	const struct applier *applier = task->owner;

	if (!status)
		task_give_up(task, status);
	else if (task->request.attribute == IB_ATTR_SWITCH_INFO)
		fabric_limit(tasks_fabric(task->tasks), task->device->ports, LIMIT_MFT_TOP, true);
	else
		avoid_switch(task, task->request.modifier);
	if (!status && applier->step == APPLY_PRUNE_MULTICAST)
		check_unpruned(task);
}

static void mft_answered(struct task *task, const uint8_t *data)
{
	if (task->request.attribute == IB_ATTR_SWITCH_INFO
		    ? attribute_get(data, IB_SW_MCAST_FDB_TOP_F) !=
			      attribute_get(task->request.data, IB_SW_MCAST_FDB_TOP_F)
		    : task->differs)
		mft_failed(task, STATUS_IGNORED);
}

/*
 * Empties the block that it did not take, at the first position. A switch that ignores Sets must
 * not pass, so the bit of port 0, which leads nowhere, is turned over.
 */
static bool test_next(struct task *task)
{
	const struct device *device = task->device;
	uint32_t modifier = device->failed_mft_modifier & UINT16_MAX;
	uint32_t index = modifier * device_mft_positions(device);
	uint8_t block[SMP_DATA_SIZE] = { 0 };

	block[1] = index >= device->mft.count || !(blocks_at(&device->mft, index)[1] & 1);
	return !device->unresponsive && !device->ports[0].failed &&
	       !(device->ports[0].refused & LIMIT_MFT_REFUSED) && !task->step++ &&
	       task_set(task, IB_ATTR_MULTICASTFORWTBL, modifier, block);
}

static void test_answered(struct task *task, const uint8_t *data)
{
	(void)data;
	fabric_limit(tasks_fabric(task->tasks), task->device->ports, LIMIT_MFT_REFUSED,
		     task->differs);
}

const struct task_kind mft_kind = { .next = mft_next,
				    .answered = mft_answered,
				    .failed = mft_failed };
const struct task_kind retest_mft_kind = { .next = test_next,
					   .answered = test_answered,
					   .failed = mft_failed };
