/* Reads the SL-to-VL tables of the trunks, for a scan. A map that is not told counts as VL0. */
#include "discover/discover.h"

#include <stdlib.h>

struct reading {
	struct lr_vl_map *map;
	uint64_t pairs[]; /* of one switch; the task's cursor is one past the pair at hand */
};

static bool map_next(struct task *task)
{
	const struct lr_topology *topology = ((struct reading *)task->owner)->map->topology;
	uint32_t sw = task->device->index, side = task->device->node.port_count + 1;

	while (!task->device->unresponsive && task->cursor < side * side) {
		uint32_t in = task->cursor / side, out = task->cursor % side;

		task->cursor++;
		if (in != out && lr_next_switch(topology, sw, out) != LR_NONE &&
		    (!in || lr_node_port(topology, sw, in)->peer != LR_NONE))
			return task_get(task, IB_ATTR_SLVL_TABLE, in << 8 | out);
	}
	return false;
}

static void map_answered(struct task *task, const uint8_t *data)
{
	uint64_t *map = &((struct reading *)task->owner)->pairs[task->cursor - 1];

	for (uint32_t sl = 0; sl < LR_SL_COUNT; sl++)
		*map |= (uint64_t)(data[sl / 2] >> (sl % 2 ? 0 : 4) & 15) << 4 * sl;
}

static void map_failed(struct task *task, uint16_t status)
{
	(void)status;
	task->cursor = UINT32_MAX;
}

static void map_ended(struct task *task)
{
	struct reading *reading = task->owner;

	lr_vl_map_set(reading->map, task->device->index, reading->pairs);
	free(reading);
}

static const struct task_kind map_kind = { .next = map_next,
					   .answered = map_answered,
					   .failed = map_failed,
					   .ended = map_ended,
					   .only_looks = true };

void discover_vl_maps(struct tasks *tasks, struct device *const *switches, struct lr_vl_map *map,
		      void (*done)(void *context), void *context)
{
	for (uint32_t sw = 0; sw < map->topology->switch_count; sw++) {
		struct reading *reading =
			lr_alloc(1, sizeof(*reading) + lr_port_pairs(map->topology, sw) *
							       sizeof(*reading->pairs));

		reading->map = map;
		tasks_add(tasks, &map_kind, reading, switches[sw], 0);
	}
	tasks_run(tasks, done, context);
}
