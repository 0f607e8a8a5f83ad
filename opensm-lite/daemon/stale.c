/* Turns the reasons for a sweep into marks on the fabric. */
#include "daemon/state.h"

#include <stdlib.h>

static void retry_device(struct device *device)
{
	device_revive(device);
	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		if (port->bounced) {
			port->bounced--;
			port->stale = true;
		}
	}
}

static void mark_device(struct device *device, uint32_t wanted)
{
	if (wanted & WANT_RETRY)
		retry_device(device);
	if (wanted & WANT_SWITCHES)
		device->switch_stale = device_is_switch(device);
	if (!(wanted & (WANT_END_PORTS | WANT_ALL_PORTS)))
		return;
	device->description_stale |= (wanted & WANT_ALL_PORTS) != 0;
	for (uint32_t number = 0; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		port->stale |= port->guid || (port->known && (wanted & WANT_ALL_PORTS));
		port->reprobe |=
			port->peer && device_is_switch(device) && (wanted & WANT_ALL_PORTS);
	}
}

static void mark_for_audit(struct manager *manager)
{
	const struct config *config = manager->config;
	int64_t allowance = (int64_t)config->audit_rate * config->sweep_interval;

	/* One switch may cost more than a sweep's allowance; later sweeps then pay for it. */
	manager->audit_credit = LR_MIN(manager->audit_credit + allowance, allowance);
	if (manager->audit_credit > 0)
		manager->audit_credit -= discover_audit(&manager->fabric, &manager->audit_cursor,
							LR_MIN(manager->audit_credit, INT32_MAX));
}

static bool has_rival(const struct manager *manager)
{
	struct manager_record *records = NULL;
	bool found = false;

	for (uint32_t i = manager_peers(manager, &records); i--;)
		found |= !records[i].local && records[i].answers && records[i].state == SM_MASTER;
	free(records);
	return found;
}

void stale_mark(struct manager *manager, uint32_t wanted)
{
	struct fabric *fabric = &manager->fabric;
	const struct config *config = manager->config;

	tasks_configure(manager->tasks, &manager->task_settings);
	fabric->has_rival = has_rival(manager);
	fabric->fdr10 = config->fdr10;
	fabric->shuns_mft_top = !config->use_mfttop;
	fabric->flaps.threshold = config->flap_threshold;
	fabric->flaps.window_us = config->flap_window * US_PER_S;
	fabric->flaps.hold_us = config->flap_hold * US_PER_S;
	fabric->flaps.longest_hold_us = config->flap_hold_max * US_PER_S;
	error_traps_hold_links(manager);
	fabric->changed |= flaps_expire(&fabric->flaps, loop_now_us(manager->loop));
	/* Whoever is not master gets no traps, and cannot know what has changed. */
	if ((wanted & WANT_FORGET) || !is_master(manager)) {
		manager->plan_holds = false;
		plan_forget(&manager->plan);
		fabric_forget(fabric);
	}
	if (wanted & ~(WANT_LOOK | WANT_PLAN | WANT_TREES))
		FOR_EACH_DEVICE (fabric, device)
			mark_device(device, wanted);
	traps_mark_stale(manager);
	if ((wanted & WANT_AUDIT) && manager->plan_holds)
		mark_for_audit(manager);
	if (fabric->local)
		fabric->local->ports[fabric->local_port].stale = true;
}
