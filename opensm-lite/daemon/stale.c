#include "daemon/stale.h"

#include "discover/discover.h"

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

static void mark_device(struct fabric *fabric, struct device *device, uint32_t wanted)
{
	if (wanted & WANT_RETRY)
		retry_device(device);
	/* A step can wait, so it does not count on a trap to tell of a cable that has moved. */
	if (wanted & (WANT_SWITCHES | WANT_STEP))
		device->switch_stale = device_is_switch(device);
	for (uint32_t number = 0; (wanted & WANT_PKEYS) && number <= device->node.port_count;
	     number++) {
		if (!device->ports[number].guid)
			continue;
		blocks_doubt_all(&device->ports[number].pkeys);
		device->settled = false;
		fabric->audited = true;
	}
	if (!(wanted & (WANT_END_PORTS | WANT_ALL_PORTS)))
		return;
	if (wanted & WANT_ALL_PORTS) {
		device->description_stale = true;
		audit_limitations(fabric, device);
	}
	for (uint32_t number = 0; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		port->stale |= port->guid || (port->known && (wanted & WANT_ALL_PORTS));
		port->reprobe |=
			port->peer && device_is_switch(device) && (wanted & WANT_ALL_PORTS);
	}
}

void stale_mark_for_audit(struct subnet *subnet, struct audit *audit)
{
	const struct config *config = subnet->config;
	int64_t allowance = (int64_t)config->audit_rate * config->sweep_interval;

	/* One switch may cost more than a sweep's allowance; later sweeps then pay for it. */
	audit->credit = LR_MIN(audit->credit + allowance, allowance);
	if (audit->credit > 0)
		audit->credit -= discover_audit(&subnet->fabric, &audit->cursor,
						LR_MIN(audit->credit, INT32_MAX));
}

static bool has_rival(const struct subnet *subnet)
{
	struct manager_record *records = NULL;
	bool found = false;

	for (uint32_t i = subnet_managers(subnet, &records); i--;)
		found |= !records[i].local && records[i].answers && records[i].state == SM_MASTER;
	free(records);
	return found;
}

void stale_mark(struct subnet *subnet, struct traps *traps, uint32_t wanted)
{
	struct fabric *fabric = &subnet->fabric;
	const struct config *config = subnet->config;

	subnet_configure_tasks(subnet);
	fabric->has_rival = has_rival(subnet);
	fabric->flaps.threshold = config->flap_threshold;
	fabric->flaps.window_us = config->flap_window * US_PER_S;
	fabric->flaps.hold_us = config->flap_hold * US_PER_S;
	fabric->flaps.longest_hold_us = config->flap_hold_max * US_PER_S;
	fabric_list_drained(fabric, store_intent(subnet->store));
	traps_mark_stale(traps);
	congestion_mark(subnet->congestion, fabric);
	fabric->changed |= flaps_expire(&fabric->flaps, loop_now_us(subnet->loop));
	if (wanted & ~(WANT_LOOK | WANT_PLAN | WANT_TREES))
		FOR_EACH_DEVICE (fabric, device)
			mark_device(fabric, device, wanted);
	if (fabric->local)
		fabric->local->ports[fabric->local_port].stale = true;
}
