#include "libroute/tables/vl_map.h"

#include <stdlib.h>
#include <string.h>

struct lr_vl_map *lr_vl_map_new(struct lr_topology *topology)
{
	struct lr_vl_map *map = lr_alloc(1, sizeof(*map));

	atomic_init(&map->references, 1);
	map->topology = lr_topology_ref(topology);
	map->port_class = lr_alloc(lr_switch_port_count(topology), sizeof(*map->port_class));
	map->switches = lr_alloc(topology->switch_count, sizeof(*map->switches));
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		map->switches[sw] = (struct lr_switch_maps){ 1, lr_alloc(1, sizeof(uint64_t)) };
	return map;
}

static bool has_one_vl(const struct lr_port *port)
{
	return port->unmapped || (port->vls ? port->vls : port->vl_capability) == 1;
}

bool lr_cable_has_one_vl(const struct lr_topology *topology, uint32_t port)
{
	const struct lr_port *near = &topology->ports[port];

	return near->peer != LR_NONE &&
	       (has_one_vl(near) || has_one_vl(&topology->ports[near->peer]));
}

static uint64_t fold_onto_vl0(uint64_t map)
{
	for (uint32_t sl = 0; sl < LR_SL_COUNT; sl++)
		if ((map >> 4 * sl & 15) != LR_VL_DROP)
			map &= ~(UINT64_C(15) << 4 * sl);
	return map;
}

/* Bits of a class. */
enum { TRUNK = 1, ONE_VL = 2 };

struct lr_vl_map *lr_vl_map_by_kind(struct lr_topology *topology, const uint64_t maps[4])
{
	struct lr_vl_map *map = lr_vl_map_new(topology);

	map->is_by_kind = true;
	memcpy(map->by_kind, maps, sizeof(map->by_kind));
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		const struct lr_node *node = &topology->nodes[sw];
		struct lr_switch_maps *own = &map->switches[sw];
		uint32_t count = 2;

		for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
		     port++) {
			map->port_class[port] = TRUNK * (topology->peer_switch[port] != LR_NONE) |
						ONE_VL * lr_cable_has_one_vl(topology, port);
			count = map->port_class[port] & ONE_VL ? 4 : count;
		}
		own->class_count = count;
		own->maps = lr_resize(own->maps, (size_t)count * count, sizeof(*maps));
		for (uint32_t in = 0; in < count; in++) {
			for (uint32_t out = 0; out < count; out++) {
				uint64_t one = maps[2 * (in & TRUNK) + (out & TRUNK)];

				own->maps[in * count + out] =
					out & ONE_VL ? fold_onto_vl0(one) : one;
			}
		}
	}
	return map;
}

struct lr_vl_map *lr_vl_map_ref(struct lr_vl_map *map)
{
	if (map)
		atomic_fetch_add(&map->references, 1);
	return map;
}

void lr_vl_map_unref(struct lr_vl_map *map)
{
	if (!map || atomic_fetch_sub(&map->references, 1) != 1)
		return;
	for (uint32_t sw = 0; sw < map->topology->switch_count; sw++)
		free(map->switches[sw].maps);
	free(map->switches);
	free(map->port_class);
	lr_topology_unref(map->topology);
	free(map);
}

size_t lr_port_pairs(const struct lr_topology *topology, uint32_t sw)
{
	size_t side = topology->nodes[sw].port_count + 1;

	return side * side;
}

static bool map_alike(const uint64_t *pairs, uint32_t side, uint32_t one, uint32_t other)
{
	for (uint32_t port = 0; port < side; port++)
		if (pairs[one * side + port] != pairs[other * side + port] ||
		    pairs[port * side + one] != pairs[port * side + other])
			return false;
	return true;
}

void lr_vl_map_set(struct lr_vl_map *map, uint32_t sw, const uint64_t *pairs)
{
	const struct lr_node *node = &map->topology->nodes[sw];
	struct lr_switch_maps *own = &map->switches[sw];
	uint32_t side = node->port_count + 1, count = 0;
	uint8_t first_of[LR_MAX_PORTS + 1];

	for (uint32_t port = 0; port < side; port++) {
		uint32_t found = 0;

		while (found < count && !map_alike(pairs, side, first_of[found], port))
			found++;
		if (found == count)
			first_of[count++] = port;
		map->port_class[node->first_port + port] = found;
	}
	own->class_count = count;
	own->maps = lr_resize(own->maps, (size_t)count * count, sizeof(*own->maps));
	for (uint32_t in = 0; in < count; in++)
		for (uint32_t out = 0; out < count; out++)
			own->maps[in * count + out] = pairs[first_of[in] * side + first_of[out]];
}

void lr_vl_map_get(const struct lr_vl_map *map, uint32_t sw, uint64_t *pairs)
{
	for (uint32_t in = 0; in <= map->topology->nodes[sw].port_count; in++)
		for (uint32_t out = 0; out <= map->topology->nodes[sw].port_count; out++)
			*pairs++ = lr_sl2vl(map, sw, in, out);
}

enum lr_port_role lr_port_role(const struct lr_topology *topology, uint32_t switch_port)
{
	const struct lr_port *port = &topology->ports[switch_port];

	if (topology->peer_switch[switch_port] != LR_NONE)
		return LR_ROLE_TRUNK;
	if (!port->number || port->peer != LR_NONE)
		return LR_ROLE_END;
	return port->state >= LR_STATE_ARMED ? LR_ROLE_OUT_OF_SIGHT : LR_ROLE_UNUSED;
}

uint32_t lr_vl_map_classes(const struct lr_vl_map *map, uint32_t sw,
			   struct lr_port_class classes[LR_MAX_PORTS + 1])
{
	const struct lr_node *node = &map->topology->nodes[sw];

	memset(classes, 0, map->switches[sw].class_count * sizeof(*classes));
	for (uint32_t number = 0; number <= node->port_count; number++) {
		struct lr_port_class *own = &classes[map->port_class[node->first_port + number]];
		enum lr_port_role role = lr_port_role(map->topology, node->first_port + number);

		if (role == LR_ROLE_UNUSED)
			continue;
		own->inputs++;
		own->trunks += role == LR_ROLE_TRUNK;
		own->example = number;
	}
	return map->switches[sw].class_count;
}

/* Returns whether the switch drops one of the SLs on the way from a port to another. */
static bool note_trunk_vls(const struct lr_vl_map *map, uint32_t sw, uint16_t sls,
			   uint32_t vls_of_sl[LR_SL_COUNT])
{
	struct lr_port_class classes[LR_MAX_PORTS + 1];
	uint32_t count = lr_vl_map_classes(map, sw, classes);
	bool drops = false;

	for (uint32_t i = 0; i < count * count; i++) {
		const struct lr_port_class *in = &classes[i / count], *out = &classes[i % count];

		for (uint32_t rest = in->inputs && out->example ? sls : 0; rest; rest &= rest - 1) {
			uint32_t sl = __builtin_ctz(rest);
			uint32_t vl = map->switches[sw].maps[i] >> 4 * sl & 15;

			if (vl == LR_VL_DROP)
				drops |= in != out || in->inputs > 1;
			else if (out->trunks)
				vls_of_sl[sl] |= 1U << vl;
		}
	}
	return drops;
}

struct lr_vl_use lr_vl_map_use(const struct lr_vl_map *map, uint16_t sls)
{
	struct lr_vl_use use = { .separates = true, .drops = !map && sls >> LR_VL_DROP };
	uint32_t vls_of_sl[LR_SL_COUNT] = { 0 }, all = 1;

	for (uint32_t sw = 0; map && sw < map->topology->switch_count; sw++)
		use.drops |= note_trunk_vls(map, sw, sls, vls_of_sl);
	for (uint32_t rest = sls; rest; rest &= rest - 1) {
		uint32_t vls = map ? vls_of_sl[__builtin_ctz(rest)] : rest & -rest;

		use.separates &= (vls & (vls - 1)) != 0;
		all |= vls & ~(1U << LR_VL_DROP);
	}
	use.vl_count = 32 - __builtin_clz(all);
	return use;
}

/* Returns whether all switches map by the kinds of the two ports alone. */
static bool find_maps_by_kind(const struct lr_vl_map *map, uint64_t by_kind[4])
{
	const struct lr_topology *topology = map->topology;
	bool seen[4] = { false };

	for (uint32_t port = 0; port < lr_switch_port_count(topology); port++) {
		const struct lr_port *out = &topology->ports[port];
		uint32_t first = port - out->number;

		for (uint32_t in = 0;
		     out->peer != LR_NONE && in <= topology->nodes[out->node].port_count; in++) {
			enum lr_port_role role = lr_port_role(topology, first + in);
			uint32_t kind = 2 * (role == LR_ROLE_TRUNK) +
					(topology->peer_switch[port] != LR_NONE);
			uint64_t found = lr_sl2vl(map, out->node, in, out->number);

			if (role == LR_ROLE_UNUSED || in == out->number)
				continue;
			if (seen[kind] && by_kind[kind] != found)
				return false;
			seen[kind] = true;
			by_kind[kind] = found;
		}
	}
	return true;
}

static bool has_new_cable(const struct lr_topology *old, uint32_t was,
			  const struct lr_topology *topology, uint32_t sw)
{
	const struct lr_node *node = &topology->nodes[sw];

	if (was == LR_NONE || old->nodes[was].port_count != node->port_count)
		return true;
	for (uint32_t number = 1; number <= node->port_count; number++) {
		enum lr_port_role role = lr_port_role(topology, node->first_port + number);

		if (role != LR_ROLE_UNUSED &&
		    role != lr_port_role(old, old->nodes[was].first_port + number))
			return true;
	}
	return false;
}

static bool lacks_vls(const struct lr_vl_map *map, uint32_t sw)
{
	const struct lr_switch_maps *own = &map->switches[sw];
	const struct lr_node *node = &map->topology->nodes[sw];

	for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
	     port++) {
		const struct lr_port *out = &map->topology->ports[port];

		for (uint32_t in = 0; out->peer != LR_NONE && out->vls && in < own->class_count;
		     in++)
			for (uint64_t vls =
				     own->maps[in * own->class_count + map->port_class[port]];
			     vls; vls >>= 4)
				if ((vls & 15) >= out->vls && (vls & 15) != LR_VL_DROP)
					return true;
	}
	return false;
}

struct lr_vl_map *lr_vl_map_carry(const struct lr_vl_map *map, struct lr_topology *topology)
{
	uint64_t by_kind[4];

	memcpy(by_kind, map->by_kind, sizeof(by_kind));

	bool has_rule = map->is_by_kind || find_maps_by_kind(map, by_kind), fits = true;
	struct lr_vl_map *carried = lr_vl_map_by_kind(topology, by_kind);
	uint32_t *was = lr_match_switches(topology, map->topology);

	for (uint32_t sw = 0; sw < topology->switch_count && fits; sw++) {
		if (map->is_by_kind || has_new_cable(map->topology, was[sw], topology, sw)) {
			fits = has_rule;
		} else {
			const struct lr_switch_maps *kept = &map->switches[was[sw]];
			struct lr_switch_maps *own = &carried->switches[sw];
			size_t size = sizeof(*own->maps) * kept->class_count * kept->class_count;

			own->class_count = kept->class_count;
			own->maps = memcpy(lr_resize(own->maps, size, 1), kept->maps, size);
			memcpy(&carried->port_class[topology->nodes[sw].first_port],
			       &map->port_class[map->topology->nodes[was[sw]].first_port],
			       topology->nodes[sw].port_count + 1);
		}
		fits = fits && !lacks_vls(carried, sw);
	}
	free(was);
	carried->is_by_kind = map->is_by_kind;
	if (fits)
		return carried;
	lr_vl_map_unref(carried);
	return NULL;
}
