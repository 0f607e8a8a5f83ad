/* Reads firmware versions. Nothing waits for them but `ibsmctl nodes`, so links come up first. */
#include "discover/steps.h"

#include <string.h>

/* Each holds a sweep up for two timeouts, so those are short until a model has answered once. */
enum { SILENCES_OF_A_MODEL = 4 };

static struct firmware_model *model_of(struct fabric *fabric, const struct device *device)
{
	return &fabric->models[device->node.device_id % LR_COUNT(fabric->models)];
}

/* The port to ask by, or LR_NONE. */
static uint32_t find_way_in(struct fabric *fabric, const struct device *device)
{
	if (device->firmware_read || device->unresponsive ||
	    !vendor_has_general_info(&device->node))
		return LR_NONE;

	const struct firmware_model *model = model_of(fabric, device);
	bool passed_over =
		model->silences + (model->answers ? 0 : model->trials) >= SILENCES_OF_A_MODEL;

	if (passed_over && !(model->answers && fabric->drained_count))
		return LR_NONE;
	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		const struct device_port *port = &device->ports[number];

		/* What is drained may be there to be upgraded, and somebody waits for the news. */
		if (port->peer && port_is_live(port) && !port->failed &&
		    (!passed_over || fabric_is_drained(fabric, device, number)))
			return device_is_switch(device) ? 0 : number;
	}
	return LR_NONE;
}

static bool firmware_next(struct task *task)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct firmware_model *model = model_of(fabric, task->device);

	task->port = find_way_in(fabric, task->device);
	if (task->port == LR_NONE)
		return false;
	task->memo = !model->answers;
	model->trials += task->memo;
	task_get(task, ATTR_GENERAL_INFO, GENERAL_INFO_FIRMWARE);
	task->request.brief = !model->answers;
	return true;
}

static void firmware_ended(struct task *task)
{
	model_of(tasks_fabric(task->tasks), task->device)->trials -= task->memo;
}

/* A refusal is as quick as a version. Those that were passed over get their turn now. */
static void note_answer(struct task *task)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct firmware_model *model = model_of(fabric, task->device);
	bool first = !model->answers;

	model->answers = true;
	model->silences = 0;
	for (struct device *device = first ? fabric->devices : NULL; device;
	     device = device->hh.next)
		if (model_of(fabric, device) == model)
			firmware_read(task->tasks, device);
}

static void note_version(struct task *task, struct firmware version)
{
	struct device *device = task->device;

	tasks_fabric(task->tasks)->changed |=
		memcmp(&device->detail.firmware, &version, sizeof(version)) != 0;
	device->detail.firmware = version;
	device->firmware_read = true;
}

static void firmware_answered(struct task *task, const uint8_t *data)
{
	note_version(task, firmware_decode(data));
	note_answer(task);
}

static void firmware_failed(struct task *task, uint16_t status)
{
	struct firmware_model *model = model_of(tasks_fabric(task->tasks), task->device);

	model->silences += status == STATUS_IGNORED && model->silences < SILENCES_OF_A_MODEL;
	/* The model remembers it; on the device, the mark would have each `sweep` audit it. */
	task->device->vendor_ignored &= ~vendor_bit(ATTR_GENERAL_INFO);
	note_version(task, (struct firmware){ 0 });
	if (status != STATUS_IGNORED)
		note_answer(task);
}

static const struct task_kind firmware_kind = { .next = firmware_next,
						.answered = firmware_answered,
						.failed = firmware_failed,
						.ended = firmware_ended };

void firmware_read(struct tasks *tasks, struct device *device)
{
	if (find_way_in(tasks_fabric(tasks), device) != LR_NONE)
		tasks_add(tasks, &firmware_kind, NULL, device, 0);
}
