/* Writes the LFT blocks of a wave, and SwitchInfo. */
#include "apply/steps.h"

#include <string.h>

static uint32_t blocks_wanted(const struct goal *goal)
{
	return goal->routes->lid_count / LR_LFT_BLOCK;
}

/* The end of a block, so that most new hosts need no change of it. */
static uint16_t top_wanted(const struct goal *goal, const struct device *device)
{
	return LR_MIN(goal->routes->lid_count, device->sw.lft_capacity) - 1;
}

static bool holds_every_block(const struct goal *goal, const struct device *device)
{
	return blocks_next_unknown(&device->lft, 0) > top_wanted(goal, device) / LR_LFT_BLOCK;
}

static bool takes_top_first(const struct goal *goal, const struct device *device)
{
	return !device_is_live(device) ||
	       (device->needs_top_first && device->sw.lft_top < top_wanted(goal, device));
}

bool switch_is_programmed(const struct goal *goal, const struct device *device)
{
	return !device->write_failures && !device->ports[0].failed &&
	       device->sw.lft_top >= top_wanted(goal, device) &&
	       blocks_next_unknown(&device->lft, 0) >= device_lft_blocks(device);
}

bool switch_info_next(struct task *task, uint16_t mft_top)
{
	const struct applier *applier = task->owner;
	const struct goal *goal = &applier->goal;
	const struct device *device = task->device;
	struct switch_info wanted = device->sw;
	uint8_t data[SMP_DATA_SIZE];

	/* Under traffic, it is raised only over blocks that are written: the others may hold
	 * anything. */
	if (applier->step != APPLY_PRUNE_MULTICAST &&
	    (takes_top_first(goal, device) ||
	     (holds_every_block(goal, device) &&
	      (wanted.lft_top < top_wanted(goal, device) ||
	       applier->waves_done == goal->transition->wave_count))))
		wanted.lft_top = top_wanted(goal, device);
	wanted.life_time = goal->policy->config->packet_life_time;
	wanted.mft_top = mft_top;
	wanted.port_state_change = false;
	if (wanted.lft_top == device->sw.lft_top && wanted.mft_top == device->sw.mft_top &&
	    wanted.life_time == device->sw.life_time)
		return false;
	memcpy(data, device->detail.switch_info, SMP_DATA_SIZE);
	switch_info_encode(&wanted, data);
	return task_set(task, IB_ATTR_SWITCH_INFO, 0, data);
}

static bool can_be_written(const struct device *device)
{
	return !device->unresponsive && !device->ports[0].failed && !device_is_read_only(device);
}

static bool top_next(struct task *task)
{
	return can_be_written(task->device) && !task->step++ &&
	       switch_info_next(task, task->device->sw.mft_top);
}

/* Then reads back what was written above the old top. */
static bool switch_next(struct task *task)
{
	const struct device *device = task->device;
	uint32_t unknown = blocks_next_unknown(&device->lft, 0);

	return top_next(task) || (can_be_written(device) && device_is_live(device) &&
				  unknown < device_lft_blocks(device) &&
				  task_get(task, IB_ATTR_LINEARFORWTBL, unknown));
}

void note_write_failure(struct task *task, uint32_t block)
{
	struct applier *applier = task->owner;
	struct device *device = task->device;

	applier_note(applier, SETBACK_WRITE_FAILED);
	device->failed_block = block;
	device->failed_entry = LR_NONE;
	device->write_failures++;
	device->settled = false;
	task->cursor = LR_NONE;
	tasks_fabric(task->tasks)->changed = true;
}

/* task->memo is set from the answer to a Set until that to its Get. */
static bool read_back(struct task *task)
{
	return task_get(task, IB_ATTR_LINEARFORWTBL, task->request.modifier);
}

static bool wants_read_back(const struct task *task)
{
	return task->device->lft_has_drifted && task->request.set &&
	       task->request.modifier < device_lft_blocks(task->device);
}

static bool wave_next(struct task *task)
{
	const struct applier *applier = task->owner;
	const struct lr_transition *transition = applier->goal.transition;
	struct device *device = task->device;

	if (task->cursor == LR_NONE || device_is_read_only(device))
		return false;
	if (task->memo)
		return read_back(task);

	uint32_t at = applier->next_write[device->index] + task->cursor;
	const struct lr_write *write = &transition->writes[at];

	if (at == transition->first_write[applier->waves_done] || write->sw != device->index ||
	    write->block * LR_LFT_BLOCK >= device->sw.lft_capacity) {
		device->write_failures = 0;
		return switch_next(task);
	}
	if (device->unresponsive) {
		note_write_failure(task, write->block);
		return false;
	}
	if (takes_top_first(&applier->goal, device) && top_next(task))
		return true;
	if (device->lft.count < blocks_wanted(&applier->goal))
		blocks_resize(&device->lft, blocks_wanted(&applier->goal), LR_NO_ROUTE);
	task->cursor++;
	return task_set(task, IB_ATTR_LINEARFORWTBL, write->block, write->entries);
}

/* Returns whether the block is to be written again, once the top has been raised over it. */
static bool retry_below_top(struct task *task)
{
	struct device *device = task->device;
	const struct smp_request *request = &task->request;
	uint32_t last_lid = (request->modifier + 1) * LR_LFT_BLOCK - 1;

	if (request->attribute != IB_ATTR_LINEARFORWTBL || !request->set || task->step ||
	    !can_be_written(device) ||
	    LR_MIN(last_lid, top_wanted(task_goal(task), device)) <= device->sw.lft_top)
		return false;
	device->needs_top_first = true;
	task->cursor--;
	return true;
}

static void switch_failed(struct task *task, uint16_t status)
{
	if (status && retry_below_top(task))
		return;
	task_give_up(task, status);
	note_write_failure(task, task->request.attribute == IB_ATTR_LINEARFORWTBL
					 ? task->request.modifier
					 : 0);
}

static void name_untaken(struct task *task)
{
	task->device->ports[0].failed = true;
	fabric_trouble(tasks_fabric(task->tasks), task->device, 0, TROUBLE_SET_FAILED,
		       "accepts a Set of %s, but does not take it",
		       attribute_name(task->request.attribute));
}

static void note_untaken_entry(struct task *task, const uint8_t *held, const uint8_t *sent)
{
	uint32_t entry = LR_LFT_BLOCK - 1;

	while (entry && held[entry] == sent[entry])
		entry--;
	name_untaken(task);
	note_write_failure(task, task->request.modifier);
	task->device->failed_entry = entry;
}

static void switch_answered(struct task *task, const uint8_t *data)
{
	struct applier *applier = task->owner;
	struct device *device = task->device;
	const struct smp_request *request = &task->request;

	if (request->attribute == IB_ATTR_SWITCH_INFO) {
		if (device->sw.lft_top < attribute_get(request->data, IB_SW_LINEAR_FDB_TOP_F)) {
			name_untaken(task);
			note_write_failure(task, 0);
		}
	} else if (!task->differs) {
		task->memo = wants_read_back(task);
	} else if (task->memo) {
		const struct lr_write *writes = applier->goal.transition->writes;

		note_untaken_entry(
			task, data,
			writes[applier->next_write[device->index] + task->cursor - 1].entries);
	} else if (!request->set) {
		device->needs_top_first = true;
		applier_note(applier, SETBACK_WRITE_FAILED);
	} else if (!retry_below_top(task)) {
		note_untaken_entry(task, data, request->data);
	}
}

/*
 * Writes the block that failed as it is, or empty where it is not in use. A switch that ignores
 * Sets would pass that test, so there the entry that it ignored is changed to one that drops.
 */
static bool retest_lft_next(struct task *task)
{
	struct device *device = task->device;
	uint8_t entries[SMP_DATA_SIZE];

	if (device->unresponsive || device->ports[0].failed)
		return false;
	if (task->step++)
		return task->memo && read_back(task);
	memset(entries, LR_NO_ROUTE, sizeof(entries));
	if (blocks_known(&device->lft, device->failed_block))
		memcpy(entries, blocks_at(&device->lft, device->failed_block), sizeof(entries));
	if (device->failed_entry != LR_NONE)
		entries[device->failed_entry] =
			entries[device->failed_entry] == LR_NO_ROUTE ? 0 : LR_NO_ROUTE;
	return task_set(task, IB_ATTR_LINEARFORWTBL, device->failed_block, entries);
}

static void retest_lft_answered(struct task *task, const uint8_t *data)
{
	(void)data;
	if (task->differs) {
		name_untaken(task);
		return;
	}
	task->memo = wants_read_back(task);
	if (task->memo)
		return;
	task->device->write_failures = 0;
	task->device->excluded = false;
	tasks_fabric(task->tasks)->changed = true;
}

const struct task_kind wave_kind = { .next = wave_next,
				     .answered = switch_answered,
				     .failed = switch_failed };
const struct task_kind switch_kind = { .next = switch_next,
				       .answered = switch_answered,
				       .failed = switch_failed };
const struct task_kind retest_lft_kind = { .next = retest_lft_next,
					   .answered = retest_lft_answered };
