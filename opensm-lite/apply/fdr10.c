/* Enables or disables FDR10, on the ports that discovery has found to support it. */
#include "apply/steps.h"

#include <string.h>

static bool is_wanted(const struct task *task)
{
	return task_goal(task)->policy->config->fdr10 == FDR10_ENABLE;
}

bool fdr10_next(struct task *task)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct device_port *port = &task->device->ports[task->port];
	const struct smp_request *last = &task->request;
	uint8_t data[SMP_DATA_SIZE];

	if (!fabric->config->fdr10 || !port->fdr10.supported ||
	    port->fdr10.enabled == is_wanted(task)) {
		fabric_limit(fabric, port, LIMIT_FDR10, false);
		return false;
	}
	if (port->refused & LIMIT_FDR10)
		return false;
	if (last->attribute != ATTR_EXT_PORT_INFO || last->modifier != task->port)
		return task_get(task, ATTR_EXT_PORT_INFO, task->port);
	memcpy(data, task->answer, sizeof(data));
	ext_port_info_encode(is_wanted(task), data);
	return task_set(task, ATTR_EXT_PORT_INFO, task->port, data);
}

void fdr10_answered(struct task *task)
{
	struct device_port *port = &task->device->ports[task->port];

	if (!task->request.set)
		return;
	if (port->fdr10.enabled != is_wanted(task))
		fdr10_failed(task);
	/* A working link is never taken down for a better speed. */
	else if (port->peer && !port_is_live(port) && port_far_end(port)->fdr10.supported)
		port->retrain |= port->fdr10.active != is_wanted(task);
}

void fdr10_failed(struct task *task)
{
	fabric_limit(tasks_fabric(task->tasks), &task->device->ports[task->port], LIMIT_FDR10,
		     true);
}
