/* Reads a known device: its description, SwitchInfo and ports. */
#include "discover/steps.h"

#include <string.h>

enum { STEP_START, STEP_SWITCH_READ, STEP_CLEARED };

static bool must_clear(const struct discovery *discovery, const struct device *device)
{
	return device->sw.port_state_change && discovery_is_masters(discovery);
}

static uint32_t first_stale_port(const struct device *device)
{
	for (uint32_t number = 0; number <= device->node.port_count; number++)
		if (device->ports[number].stale && !device->ports[number].failed)
			return number;
	return LR_NONE;
}

static uint32_t first_port_at_qdr(const struct fabric *fabric, const struct device *device)
{
	/* Without the capabilities of its port 0, a switch's faster links look like QDR too. */
	if (!fabric->config->fdr10 || !vendor_has_ext_port_info(&device->node) ||
	    (device_is_switch(device) && !device->ports[0].known))
		return LR_NONE;
	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		const struct device_port *port = &device->ports[number];

		if ((port->info.speed == LR_QDR || port->info.speed == LR_FDR10) &&
		    port->info.state > LR_STATE_DOWN && !port->fdr10_read && !port->failed)
			return number;
	}
	return LR_NONE;
}

/* The port by which an adapter can be asked about itself, or LR_NONE. */
static uint32_t way_in(const struct device *device)
{
	for (uint32_t number = 0; number <= device->node.port_count; number++)
		if (device->ports[number].guid && !device->ports[number].failed)
			return number;
	return LR_NONE;
}

static void doubt_ports(const struct discovery *discovery, struct device *device)
{
	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		if (port->info.state != LR_STATE_INIT || discovery->mode != DISCOVER_AS_NEW_MASTER)
			port->stale = true;
	}
}

static bool next_of_switch(struct task *task)
{
	struct device *device = task->device;
	uint8_t data[SMP_DATA_SIZE];

	task->port = 0;
	/* It shows which key the Set below needs, and the LIDs by which a retry knows the switch.
	 */
	if ((!device->ports[0].known || device->ports[0].stale) &&
	    tasks_have_several_keys(task->tasks))
		return task_get_port_info(task);
	if (device->switch_stale || (task->step == STEP_START && must_clear(task->owner, device))) {
		task->step = LR_MAX(task->step, STEP_SWITCH_READ);
		return task_get(task, IB_ATTR_SWITCH_INFO, 0);
	}
	if (task->step != STEP_SWITCH_READ || !must_clear(task->owner, device))
		return false;
	/* Cleared first, so that a change after the ports are read raises it again. */
	task->step = STEP_CLEARED;
	doubt_ports(task->owner, device);
	memcpy(data, device->detail.switch_info, SMP_DATA_SIZE);
	return task_set(task, IB_ATTR_SWITCH_INFO, 0, data);
}

static bool look_next(struct task *task)
{
	struct device *device = task->device;

	if (!device->unresponsive) {
		if (device_is_switch(device) && !device->ports[0].failed && next_of_switch(task))
			return true;
		if ((task->port = first_stale_port(device)) != LR_NONE)
			return task_get_port_info(task);
		if ((task->port = first_port_at_qdr(tasks_fabric(task->tasks), device)) != LR_NONE)
			return task_get(task, ATTR_EXT_PORT_INFO, task->port);
		if (device->description_stale && (task->port = way_in(device)) != LR_NONE)
			return task_get(task, IB_ATTR_NODE_DESC, 0);
	}
	return false;
}

static void look_answered(struct task *task, const uint8_t *data)
{
	struct discovery *discovery = task->owner;
	struct device *device = task->device;

	(void)data;
	if (task->request.attribute == IB_ATTR_PORT_INFO && task->port)
		probe_port(discovery, device, task->port);
	if (task->request.attribute != IB_ATTR_SWITCH_INFO)
		return;
	/* A flag that is raised again, or stuck, is the next sweep's business. */
	if (task->step == STEP_CLEARED)
		device->sw.port_state_change = false;
	if (!device->sw.lft_capacity) {
		device->ports[0].failed = true;
		fabric_trouble(discovery->fabric, device, 0, TROUBLE_UNUSABLE,
			       "has no linear forwarding table, so it cannot be routed");
	}
}

void look_around(struct task *task)
{
	struct discovery *discovery = task->owner;
	struct device *device = task->device;

	for (uint32_t number = 1; number <= device->node.port_count && !device->answered;
	     number++) {
		struct device_port *port = &device->ports[number];

		if (port->peer && device_is_switch(port->peer)) {
			port_far_end(port)->stale = true;
			look_at(discovery, port->peer);
		}
	}
}

static void look_failed(struct task *task, uint16_t status)
{
	struct device *device = task->device;
	struct device_port *port = &device->ports[task->port];

	/* The bit was a guess, from the other end of the cable. */
	if (status && !port->known && port->extended) {
		port->extended = false;
		return;
	}
	if (status && task->request.attribute == IB_ATTR_NODE_DESC) {
		device->description_stale = false;
		fabric_limit(tasks_fabric(task->tasks), port, LIMIT_NAMELESS, true);
	} else if (task->request.attribute == ATTR_EXT_PORT_INFO) {
		port->fdr10_read = true;
	} else {
		task_give_up(task, status);
	}
}

static void look_ended(struct task *task)
{
	task->device->looking = false;
}

static const struct task_kind look_kind = { .next = look_next,
					    .answered = look_answered,
					    .late = look_around,
					    .failed = look_failed,
					    .ended = look_ended };

bool look_awaits_switch_info(const struct discovery *discovery, const struct device *device)
{
	return device_is_switch(device) && !device->ports[0].failed &&
	       (device->switch_stale || must_clear(discovery, device));
}

bool look_at(struct discovery *discovery, struct device *device)
{
	if (device->looking || device->unresponsive ||
	    (!look_awaits_switch_info(discovery, device) && first_stale_port(device) == LR_NONE &&
	     first_port_at_qdr(discovery->fabric, device) == LR_NONE &&
	     !(device->description_stale && way_in(device) != LR_NONE)))
		return false;
	device->looking = true;
	tasks_add(discovery->tasks, &look_kind, discovery, device, 0);
	return true;
}
