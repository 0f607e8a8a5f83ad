#include "model/holds.h"

#include <stdlib.h>

/* More would cost the fabric more than the repairs that they save. */
enum { TRUNKS_PER_HOLD = 10, LEAST_HOLDS = 4 };

static bool is_out(void *fabric, uint64_t node_guid)
{
	const struct device *device = fabric_find(fabric, node_guid);

	return !device || !device_has_live_trunk(device);
}

static bool is_trunk(const struct device *device, uint32_t number)
{
	const struct device *peer = device->ports[number].peer;

	return peer && device_is_switch(device) && device_is_switch(peer);
}

/* Hosts keep half of their switch's trunks. One adapter may be the switch's aggregation node. */
static bool can_spare_trunk(const struct fabric *fabric, const struct device *device)
{
	uint32_t adapters = 0, trunks = 0, held = 0;

	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		if (is_trunk(device, number)) {
			trunks++;
			held += flaps_held(&fabric->flaps, device->node.guid, number);
		} else {
			adapters += device->ports[number].peer != NULL;
		}
	}
	return adapters <= 1 || !held || 2 * (held + 1) <= trunks;
}

struct cable {
	const struct device *device;
	uint8_t number;
	bool was_held;
};

static void waive(struct fabric *fabric, const struct cable *cable, bool waived)
{
	const struct device_port *port = &cable->device->ports[cable->number];

	flaps_waive(&fabric->flaps, cable->device->node.guid, cable->number, waived);
	flaps_waive(&fabric->flaps, port->peer->node.guid, port->peer_number, waived);
}

/* Those that were held stay so if they can, so that the routes do. */
static void grant(struct fabric *fabric, const struct cable *cables, uint32_t count, uint32_t room)
{
	for (uint32_t i = 0; i < count; i++)
		waive(fabric, &cables[i], true);
	for (int seniors = 1; seniors >= 0; seniors--) {
		for (const struct cable *cable = cables; room && cable < cables + count; cable++) {
			if (cable->was_held != seniors || !can_spare_trunk(fabric, cable->device) ||
			    !can_spare_trunk(fabric, cable->device->ports[cable->number].peer))
				continue;
			waive(fabric, cable, false);
			room--;
		}
	}
}

void holds_review(struct fabric *fabric)
{
	struct cable *cables = NULL;
	uint32_t count = 0, capacity = 0, trunks = 0;

	flaps_forgive_outages(&fabric->flaps, loop_now_us(fabric->loop), is_out, fabric);
	if (!flaps_next_release_us(&fabric->flaps))
		return;
	FOR_EACH_DEVICE (fabric, device) {
		for (uint32_t number = 1; number <= device->node.port_count; number++) {
			if (!is_trunk(device, number) ||
			    device->ports[number].peer->node.guid <= device->node.guid)
				continue;
			trunks++;
			if (!flaps_hold_is_due(&fabric->flaps, device->node.guid, number))
				continue;
			cables = lr_grow(cables, count, &capacity, sizeof(*cables));
			cables[count++] = (struct cable){ device, number,
							  flaps_held(&fabric->flaps,
								     device->node.guid, number) };
		}
	}
	if (count)
		grant(fabric, cables, count, LR_MAX(trunks / TRUNKS_PER_HOLD, LEAST_HOLDS));
	free(cables);
}
