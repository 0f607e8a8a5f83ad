/* What the live fabric knows of drains: it keeps SMPs off them, and expects them to come and go. */
#include "model/fabric.h"

#include <stdlib.h>

static int compare_places(const void *one, const void *other)
{
	const struct drained_place *a = one, *b = other;

	if (a->node_guid != b->node_guid)
		return a->node_guid < b->node_guid ? -1 : 1;
	return a->port != b->port ? a->port - b->port : a->far_end - b->far_end;
}

void fabric_set_drained(struct fabric *fabric, struct drained_place *places, uint32_t count)
{
	bool same = count == fabric->drained_count;

	if (count)
		qsort(places, count, sizeof(*places), compare_places);
	for (uint32_t i = 0; same && i < count; i++)
		same = !compare_places(&places[i], &fabric->drained[i]);
	free(fabric->drained);
	fabric->drained = places;
	fabric->drained_count = count;
	fabric->routes_stale |= !same;
	fabric->changed |= !same;
}

static bool is_listed(const struct fabric *fabric, const struct device *device, uint8_t number,
		      bool far_end)
{
	return fabric->drained_count &&
	       bsearch(&(struct drained_place){ device->node.guid, number, far_end },
		       fabric->drained, fabric->drained_count, sizeof(*fabric->drained),
		       compare_places);
}

static bool is_named(const struct fabric *fabric, const struct device *device, uint8_t number)
{
	return is_listed(fabric, device, 0, false) || is_listed(fabric, device, number, false);
}

bool fabric_is_drained(const struct fabric *fabric, const struct device *device, uint8_t number)
{
	const struct device_port *port = &device->ports[number];

	return fabric->drained_count &&
	       (is_named(fabric, device, number) ||
		(port->peer ? is_named(fabric, port->peer, port->peer_number)
			    : is_listed(fabric, device, number, true)));
}
