/* The tasks behind the steps. The owner of each is the applier. */
#ifndef APPLY_STEPS_H
#define APPLY_STEPS_H

#include "apply/apply.h"

#include <string.h>

extern const struct task_kind address_kind;
extern const struct task_kind new_pkeys_kind;
extern const struct task_kind confirm_kind;
extern const struct task_kind retrain_kind;
extern const struct task_kind port_state_kind;
extern const struct task_kind vl_tables_kind;
extern const struct task_kind retest_lft_kind;
extern const struct task_kind wave_kind;
extern const struct task_kind switch_kind;
extern const struct task_kind mft_kind;
extern const struct task_kind retest_mft_kind;

/* Asks for the next P_Key block of task->port that must be read or written, if there is one. */
bool pkeys_next(struct task *task);
/* After a refusal, which may leave its table as anything. */
void pkeys_failed(struct task *task);
/* Whether an adapter's port could reach partitions that it is not in. */
bool pkeys_leak(const struct task *task, struct device *device, uint8_t number);

/* Likewise for the vendor's ExtPortInfo, where FDR10 is to be enabled or disabled. */
bool fdr10_next(struct task *task);
void fdr10_answered(struct task *task);
void fdr10_failed(struct task *task);

/* What a port should hold. Its end port must have a LID in the goal. */
struct port_settings settings_wanted(const struct goal *goal, struct device *device,
				     uint8_t number);

/* Asks for a Set of SwitchInfo, if it differs from the goal or from `mft_top`. */
bool switch_info_next(struct task *task, uint16_t mft_top);
bool switch_is_programmed(const struct goal *goal, const struct device *device);
/* Counts a failure to write that LFT block against the switch, and ends its part in the wave. */
void note_write_failure(struct task *task, uint32_t block);

/* Never 0. */
static inline uint64_t digest_add(uint64_t digest, const void *data, size_t size)
{
	for (const uint8_t *bytes = data; size;) {
		size_t taken = LR_MIN(size, sizeof(uint64_t));
		uint64_t word = 0;

		memcpy(&word, bytes, taken);
		digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
		digest ^= digest >> 29;
		bytes += taken;
		size -= taken;
	}
	return digest ? digest : 1;
}

static inline void applier_note(struct applier *applier, enum setback setback)
{
	applier->setback = LR_MAX(applier->setback, setback);
}

static inline const struct goal *task_goal(const struct task *task)
{
	return &((const struct applier *)task->owner)->goal;
}

static inline uint32_t goal_port_index(const struct goal *goal, const struct device *device,
				       uint8_t number)
{
	return goal->device_map->topology->nodes[device->index].first_port + number;
}

static inline const struct lr_port *goal_port(const struct goal *goal, const struct device *device,
					      uint8_t number)
{
	return lr_node_port(goal->device_map->topology, device->index, number);
}

/* Whether the port is part of the goal, and can still be worked on. */
static inline bool port_in_goal(const struct goal *goal, const struct device *device,
				uint8_t number)
{
	const struct device_port *port = &device->ports[number];

	if (device->unresponsive || port->failed || !port->known)
		return false;
	return number ? port->peer && goal_port(goal, device, number)->peer != LR_NONE
		      : device_is_switch(device);
}

#endif
