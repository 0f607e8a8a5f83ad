#include "plan/left_out.h"

/* The leases tell only of what this manager has routed since it started. */
static uint32_t top_lid_in_service(const struct fabric *fabric, const struct plan *plan)
{
	uint32_t top = leases_top_lid(plan->intent, &plan->lease_uses);

	FOR_EACH_DEVICE (fabric, device) {
		for (uint32_t number = 1; !plan_reassigns_lids(plan) && device_is_switch(device) &&
					  number <= device->node.port_count;
		     number++) {
			const struct device_port *port = &device->ports[number];

			if (!port->peer || port->info.state != LR_STATE_ACTIVE)
				continue;

			const struct port_settings *held =
				&device_end_port(port->peer, port->peer_number)->info.settings;
			uint32_t last = held->lid + (1U << held->lmc) - 1;

			if (last < LR_MIN(device->sw.lft_capacity, LR_LID_LIMIT))
				top = LR_MAX(top, last);
		}
	}
	return top;
}

/* One newcomer must not move LIDs that are in service, nor let in traffic that it cannot route. */
void leave_out_newcomers(struct fabric *fabric, const struct plan *plan)
{
	uint32_t top_lid = LR_NONE;

	FOR_EACH_DEVICE (fabric, device) {
		if (!device_is_switch(device) || !device->sw.lft_capacity ||
		    device == fabric->local || device_has_live_trunk(device))
			continue;
		if (top_lid == LR_NONE)
			top_lid = top_lid_in_service(fabric, plan);
		device->excluded |=
			device_is_read_only(device) || device->sw.lft_capacity <= top_lid;
		if (device->sw.lft_capacity <= top_lid)
			fabric_trouble(
				fabric, device, 0, TROUBLE_UNUSABLE,
				"holds %u LIDs, but LID %u is in service: the switch is left out",
				device->sw.lft_capacity, top_lid);
	}
}

/* A switch cannot be routed without its LID, but one that carries traffic has to stay. */
static bool mark_unaddressed(const struct device_map *device_map, uint32_t sw)
{
	struct device *device = device_map->devices[sw];
	const struct port_settings *held = &device->ports[0].info.settings;
	uint32_t own = device_map->topology->first_end[sw];
	const struct lr_end *end = &device_map->topology->ends[own];

	if ((end->lid == held->lid && end->lmc == held->lmc) || own == device_map->local_end ||
	    device_has_live_trunk(device))
		return false;
	device->unaddressed = true;
	return true;
}

/* No order of writes is safe beside a table that could not be read. */
static bool mark_unread(struct device *device)
{
	uint32_t unknown = blocks_next_unknown(&device->lft, 0);

	if (unknown >= device_lft_blocks(device) || !device_is_live(device) ||
	    device_is_read_only(device))
		return false;
	device->write_failures++;
	device->settled = false;
	device->failed_block = unknown;
	device->failed_entry = LR_NONE;
	return true;
}

bool leave_out_unready(const struct device_map *device_map)
{
	bool any = false;

	for (uint32_t sw = 0; sw < device_map->topology->switch_count; sw++)
		any |= mark_unaddressed(device_map, sw) || mark_unread(device_map->devices[sw]);
	return any;
}

bool leave_out_looping(const struct device_map *device_map, const struct lr_plan *made)
{
	for (uint32_t i = 0; i < made->left_out_count; i++)
		device_map->devices[made->left_out[i]]->excluded = true;
	return made->left_out_count;
}
