#include "sa/walk.h"

#include "sa/ports.h"

#include <stdlib.h>

enum { NO_SWITCH = 0xffff, RATE_UNIT_MBPS = 500, LARGEST_MTU_BYTES = 4096, VL_MANAGEMENT = 15 };

struct hop {
	unsigned next_switch : 16;
	unsigned rate : 13; /* in RATE_UNIT_MBPS */
	unsigned mtu : 3;
};

struct walk_map {
	uint32_t *first_port; /* [switch_count + 1] */
	struct hop *hops;     /* by port */
};

struct walk_map *walk_map_new(const struct lr_topology *topology)
{
	struct walk_map *map = lr_alloc(1, sizeof(*map));

	map->first_port = lr_alloc(topology->switch_count + 1, sizeof(*map->first_port));
	map->hops = lr_alloc(topology->port_count, sizeof(*map->hops));
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		map->first_port[sw + 1] = map->first_port[sw] + topology->nodes[sw].port_count + 1;
	for (uint32_t index = 0; index < topology->port_count; index++) {
		const struct lr_port *port = &topology->ports[index];
		uint32_t mtu = port_mtu(topology, port);

		map->hops[index].next_switch = NO_SWITCH;
		map->hops[index].rate = port_mbps(port) / RATE_UNIT_MBPS;
		map->hops[index].mtu = mtu_code_within(mtu ? mtu : LARGEST_MTU_BYTES);
	}
	for (uint32_t index = 0; index < map->first_port[topology->switch_count]; index++)
		if (topology->ports[index].peer != LR_NONE)
			map->hops[topology->ports[index].peer].next_switch =
				topology->ports[index].node;
	return map;
}

void walk_map_free(struct walk_map *map)
{
	if (!map)
		return;
	free(map->first_port);
	free(map->hops);
	free(map);
}

static void leave_by(const struct walk_map *map, struct walk *walk, uint32_t port)
{
	struct hop hop = map->hops[port];

	walk->exits[walk->exit_count++] = port;
	walk->mtu = LR_MIN(walk->mtu, (uint8_t)hop.mtu);
	walk->mbps = LR_MIN(walk->mbps, (uint32_t)hop.rate * RATE_UNIT_MBPS);
	walk->sw = hop.next_switch == NO_SWITCH ? LR_NONE : hop.next_switch;
}

static void begin(const struct walk_map *map, const struct snapshot *snapshot, struct walk *walk)
{
	const struct lr_topology *topology = snapshot->topology;
	const struct lr_end *source = &topology->ends[walk->from];
	const struct lr_end *target = &topology->ends[walk->to];
	struct hop first = map->hops[source->port];
	struct hop last = map->hops[target->port];

	walk->exit_count = 0;
	walk->mtu = LR_MIN(first.mtu, last.mtu);
	walk->mbps = LR_MIN(first.rate, last.rate) * (uint32_t)RATE_UNIT_MBPS;
	walk->sw = source->sw;
	walk->arrives = source == target;
	if (walk->arrives) {
		walk->sw = LR_NONE;
		return;
	}
	if (source->kind != LR_DEST_SWITCH)
		leave_by(map, walk, source->port);
	if (source->sw == LR_NONE)
		walk->arrives = topology->ports[source->port].peer == target->port;
	if (!snapshot->routes || walk->dlid >= snapshot->routes->lid_count)
		walk->sw = LR_NONE;
	else if (target->sw != LR_NONE)
		__builtin_prefetch(lr_lft(snapshot->routes, target->sw) + walk->dlid);
}

static inline void step(const struct walk_map *map, const struct snapshot *snapshot,
			struct walk *walk)
{
	const struct lr_end *target = &snapshot->topology->ends[walk->to];
	uint32_t sw = walk->sw;

	if (sw == LR_NONE)
		return;

	uint8_t number = lr_lft(snapshot->routes, sw)[walk->dlid];
	uint32_t port = map->first_port[sw] + number;

	walk->sw = LR_NONE;
	if (port >= map->first_port[sw + 1] || walk->exit_count == LR_MAX_HOPS)
		return;
	walk->arrives = sw == target->sw && number == target->switch_port;
	if (number)
		leave_by(map, walk, port);
}

void walk_both(const struct walk_map *map, const struct snapshot *snapshot, struct walk *there,
	       struct walk *back)
{
	begin(map, snapshot, there);
	begin(map, snapshot, back);
	while (there->sw != LR_NONE || back->sw != LR_NONE) {
		step(map, snapshot, there);
		step(map, snapshot, back);
	}
}

bool walk_carries_sl(const struct snapshot *snapshot, const struct walk *walk, uint8_t sl)
{
	const struct lr_port *ports = snapshot->topology->ports;

	if (!policy_programs_vls(snapshot->policy, snapshot->routes))
		return true;
	for (uint32_t i = 0; i < walk->exit_count; i++) {
		uint8_t in = i ? ports[ports[walk->exits[i - 1]].peer].number : 0;
		uint64_t map = policy_sl2vl(snapshot->policy, snapshot->routes, walk->exits[i], in,
					    policy_link_vls(snapshot->policy, walk->exits[i]));

		if ((map >> 4 * sl & 0xf) == VL_MANAGEMENT)
			return false;
	}
	return true;
}
