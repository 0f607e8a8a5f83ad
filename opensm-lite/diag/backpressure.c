/*
 * A port waits while the next switch has no room, which is while a port of that switch cannot keep
 * up: because it waits in turn, or because it is sending all the time. So congestion spreads
 * against the traffic, and the link at which it starts may not wait at all.
 */
#include "diag/backpressure.h"

#include <string.h>

#define HALF_FULL 0.5

static void note_routed(struct backpressure *search, uint32_t sw)
{
	const struct lr_node *node = &search->topology->nodes[sw];
	const uint8_t *lft = lr_lft(search->routes, sw);
	uint8_t *routed = search->routed + node->first_port;

	if (routed[0])
		return;
	for (uint32_t lid = 0; lid < search->routes->lid_count; lid++)
		routed[lft[lid] <= node->port_count ? lft[lid] : 0] = true;
	routed[0] = true;
}

/* By which ports of the next switch its packets go on. One without routes may have had some. */
static void find_exits(struct backpressure *search, const struct lr_port *port, uint32_t sw,
		       bool exits[UINT8_MAX + 1])
{
	const struct lr_routes *routes = search->routes;
	const struct lr_node *node = &search->topology->nodes[sw];
	bool known = false;

	if (routes && port->node < search->topology->switch_count) {
		const uint8_t *near = lr_lft(routes, port->node), *far = lr_lft(routes, sw);
		const uint8_t *end = near + routes->lid_count;

		for (const uint8_t *at = near; (at = memchr(at, port->number, end - at)); at++)
			known = exits[far[at - near]] = true;
		note_routed(search, sw);
	}
	for (uint32_t number = 1; number <= node->port_count; number++)
		exits[number] |= !known || !search->routed[node->first_port + number];
	exits[search->topology->ports[port->peer].number] = false;
}

/* The port of the next switch that holds it up, or LR_NONE. */
static uint32_t find_culprit(struct backpressure *search, uint32_t index)
{
	const struct lr_topology *topology = search->topology;
	const struct pressure *pressure = search->pressure;
	uint32_t sw = topology->ports[topology->ports[index].peer].node, culprit = LR_NONE;
	double own = pressure[index].waiting, worst = 0;
	bool exits[UINT8_MAX + 1] = { false };

	if (sw >= topology->switch_count)
		return LR_NONE;
	find_exits(search, &topology->ports[index], sw, exits);
	for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++) {
		uint32_t port = topology->nodes[sw].first_port + number;
		double taken = pressure[port].busy + pressure[port].waiting;
		bool waits = pressure[port].waiting >= own * BACKPRESSURE_COMPARABLE;
		/* A long window dilutes both: then it is as full as the other waits. */
		bool full = taken >= own &&
			    (taken >= HALF_FULL || own >= taken * BACKPRESSURE_COMPARABLE);
		double blame = waits ? 2 + pressure[port].waiting : full ? taken : 0;

		if (exits[number] && topology->ports[port].peer != LR_NONE && blame > worst) {
			worst = blame;
			culprit = port;
		}
	}
	return culprit;
}

uint32_t backpressure_start(struct backpressure *search, uint32_t port)
{
	uint32_t chain[LR_MAX_HOPS], length = 0;

	/* Marking the chain as it grows ends a circle too. */
	while (!search->starts[port]) {
		const struct pressure *own = &search->pressure[port];
		uint32_t culprit = find_culprit(search, port);

		search->starts[port] = port + 1;
		if (culprit == LR_NONE || length == LR_MAX_HOPS)
			break;
		chain[length++] = port;
		port = culprit;
		if (!search->starts[port] &&
		    search->pressure[port].waiting < own->waiting * BACKPRESSURE_COMPARABLE)
			search->starts[port] = port + 1;
	}
	while (length)
		search->starts[chain[--length]] = search->starts[port];
	return search->starts[port] - 1;
}
