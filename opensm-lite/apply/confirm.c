/*
 * Between Armed and Active. A link that changes from now on drops to Init and refuses to become
 * Active, so one look at each switch's PortStateChange covers all the time since the probe. A link
 * that it leaves in doubt stays Armed, and the next sweep probes it as such.
 */
#include "apply/steps.h"

static bool awaits_activation(const struct task *task, uint8_t number)
{
	const struct device_port *port = &task->device->ports[number];

	return port_in_goal(task_goal(task), task->device, number) &&
	       port->info.state == LR_STATE_ARMED && port->proof != CABLE_PROVEN;
}

/* Between two adapters, nothing keeps watch. */
static void doubt_own_link(struct task *task)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct device_port *port = &task->device->ports[fabric->local_port];

	if (!awaits_activation(task, fabric->local_port) || device_is_switch(port->peer))
		return;
	port_set_proof(port, CABLE_UNPROVEN);
	fabric->changed = true;
}

static bool confirm_next(struct task *task)
{
	if (!device_is_switch(task->device)) {
		doubt_own_link(task);
		return false;
	}
	for (uint32_t number = 1; !task->step && number <= task->device->node.port_count; number++)
		if (awaits_activation(task, number))
			return ++task->step && task_get(task, IB_ATTR_SWITCH_INFO, 0);
	return false;
}

static void confirm_answered(struct task *task, const uint8_t *data)
{
	struct applier *applier = task->owner;

	(void)data;
	for (uint32_t number = 1; number <= task->device->node.port_count; number++) {
		struct device_port *port = &task->device->ports[number];

		if (!awaits_activation(task, number))
			continue;
		if (port->proof == CABLE_UNPROVEN) {
			tasks_fabric(task->tasks)->changed = true;
			if (device_is_switch(port->peer))
				applier_note(applier, SETBACK_TRUNK_IN_DOUBT);
		} else {
			port_set_proof(port, CABLE_CONFIRMED);
		}
	}
}

const struct task_kind confirm_kind = { .next = confirm_next, .answered = confirm_answered };
