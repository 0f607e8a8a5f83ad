/* Directed routes through the cables that are known. */
#include "model/fabric.h"

#include <stdlib.h>
#include <string.h>

bool fabric_route(const struct fabric *fabric, const struct device *device, uint8_t number,
		  bool beyond, struct smp_route *route)
{
	const struct device_port *port = &device->ports[number];
	bool own = device == fabric->local && number == fabric->local_port;

	if (device->gone)
		return false;
	if (!device_is_switch(device) && !own)
		return port->peer && !beyond &&
		       (device_is_switch(port->peer) || port->peer == fabric->local) &&
		       fabric_route(fabric, port->peer, port->peer_number, true, route);
	*route = device->detail.route;
	if (!beyond)
		return true;
	if (route->hops == SMP_MAX_HOPS)
		return false;
	route->port[route->hops++] = number;
	return true;
}

bool fabric_has_link(const struct fabric *fabric)
{
	const struct device *local = fabric->local;

	return local && (device_is_switch(local) || local->ports[fabric->local_port].peer);
}

static bool is_sound(const struct fabric *fabric, const struct device *device, uint8_t number)
{
	const struct device_port *port = &device->ports[number];

	return !device->unresponsive && port->peer->shunned_port != port->peer_number &&
	       !port->silent_cable && !port_far_end(port)->silent_cable &&
	       !flaps_held(&fabric->flaps, device->node.guid, number);
}

/* What a route puts up with, if there is no better one. */
enum tolerance { NOTHING, ENDING_IN_A_DRAIN, CROSSING_A_DRAIN, ANYTHING };

static bool is_tolerable(const struct fabric *fabric, const struct device *device, uint8_t number,
			 enum tolerance tolerance)
{
	if (tolerance == ANYTHING)
		return true;
	if (!is_sound(fabric, device, number))
		return false;

	/* There is no way round the manager's own cable and switch. */
	if (device->detail.route.hops <= !device_is_switch(fabric->local) &&
	    (!device_is_switch(device) || fabric_is_drained(fabric, device, 0)))
		return !device_is_switch(device) || tolerance > NOTHING ||
		       !fabric_is_drained(fabric, device->ports[number].peer, 0);
	return tolerance == CROSSING_A_DRAIN ||
	       !fabric_is_drained(fabric, device, tolerance == NOTHING ? number : 0);
}

static void set_route(struct device *device, const struct smp_route *route)
{
	const struct smp_route *old = &device->detail.route;

	/* Its silence may have been the old route's, as was the lack of a further hop. */
	if ((device->unresponsive || (old->hops == SMP_MAX_HOPS && route->hops < SMP_MAX_HOPS)) &&
	    (old->hops != route->hops || memcmp(old->port, route->port, route->hops) != 0))
		device_revive(device);
	device->detail.route = *route;
	device->routed = true;
}

static uint32_t spread(struct fabric *fabric, struct device **queue, uint32_t count, uint32_t all,
		       enum tolerance tolerance)
{
	for (uint32_t head = 0; head < count && count < all; head++) {
		struct device *device = queue[head];

		for (uint32_t number = 1; number <= device->node.port_count; number++) {
			struct device *peer = device->ports[number].peer;
			struct smp_route route;

			if (!peer || peer->routed || !device_is_switch(peer) ||
			    !is_tolerable(fabric, device, number, tolerance) ||
			    !fabric_route(fabric, device, number, true, &route))
				continue;
			set_route(peer, &route);
			peer->entry_port = device->ports[number].peer_number;
			queue[count++] = peer;
		}
	}
	return count;
}

void fabric_update_routes(struct fabric *fabric)
{
	if (!fabric->routes_stale || !fabric->local)
		return;

	struct device **queue = lr_alloc(HASH_COUNT(fabric->devices), sizeof(struct device *));
	uint32_t count = 1, all = 1, lost = 0;

	fabric->routes_stale = false;
	FOR_EACH_DEVICE (fabric, device) {
		device->routed = device == fabric->local;
		all += !device->routed && device_is_switch(device);
	}
	queue[0] = fabric->local;
	for (enum tolerance tolerance = NOTHING; tolerance <= ANYTHING; tolerance++)
		if (fabric->drained_count || tolerance >= CROSSING_A_DRAIN)
			count = spread(fabric, queue, count, all, tolerance);

	/* Out of sight, a switch may reboot or serve another master: it returns as a stranger. */
	for (struct device *device = fabric->devices; count + lost < all; device = device->hh.next)
		if (device_is_switch(device) && !device->routed)
			queue[lost++] = device;
	while (lost)
		fabric_remove(fabric, queue[--lost]);
	free(queue);
}
