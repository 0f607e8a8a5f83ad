/* Reads a known device: its description, SwitchInfo and ports. */
#include "discover/steps.h"

#include <string.h>

enum { STEP_START, STEP_SWITCH_READ, STEP_CLEARED };

static bool must_clear(const struct discovery *discovery, const struct device *device)
{
	return device->sw.port_state_change && discovery->mode != DISCOVER_READ_ONLY;
}

static uint32_t first_stale_port(const struct device *device)
{
	for (uint32_t number = 0; number <= device->node.port_count; number++)
		if (device->ports[number].stale && !device->ports[number].failed)
			return number;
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
		/* Nothing shows that a link which was in Init before is still the same cable. */
		if (port->info.state == LR_STATE_INIT && discovery->mode == DISCOVER_AS_MASTER &&
		    port->peer && !port->probed)
			port->reprobe = true;
	}
}

static bool next_of_switch(struct task *task)
{
	struct device *device = task->device;
	uint8_t data[SMP_DATA_SIZE];

	task->port = 0;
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

	if (!device->mute) {
		if (device_is_switch(device) && !device->ports[0].failed && next_of_switch(task))
			return true;
		if ((task->port = first_stale_port(device)) != LR_NONE)
			return task_get_port_info(task);
		if (device->description_stale && (task->port = way_in(device)) != LR_NONE)
			return task_get(task, IB_ATTR_NODE_DESC, 0);
	}
	device->looking = false;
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

void look_along_route(struct task *task)
{
	struct discovery *discovery = task->owner;
	struct device *device = task->device;
	struct device *at = discovery->fabric->local;
	const struct smp_route route = task->request.route;

	if (device->suspected)
		return;
	device->suspected = true;
	for (uint32_t hop = 0; hop < route.hops && at && route.port[hop] <= at->node.port_count;
	     hop++) {
		at->ports[route.port[hop]].stale = true;
		look_at(discovery, at);
		at = at->ports[route.port[hop]].peer;
	}
	/* If it has died, all its neighbours can say so at once. */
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
		return;
	}
	task_give_up(task, status);
	/* It may be the last cable that loses them: try one other. */
	if (device->mute && !device->detoured) {
		device->detoured = true;
		device->shunned_port = device->entry_port;
	}
}

static const struct task_kind look_kind = { look_next, look_answered, look_along_route,
					    look_failed };

bool look_at(struct discovery *discovery, struct device *device)
{
	bool switch_wanted = device_is_switch(device) && !device->ports[0].failed &&
			     (device->switch_stale || must_clear(discovery, device));

	if (device->looking || device->mute ||
	    (!switch_wanted && first_stale_port(device) == LR_NONE &&
	     !(device->description_stale && way_in(device) != LR_NONE)))
		return false;
	device->looking = true;
	tasks_add(discovery->tasks, &look_kind, discovery, device, 0);
	return true;
}
