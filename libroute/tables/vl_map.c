#include "libroute/tables/vl_map.h"

#include <stdlib.h>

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

struct lr_vl_map *lr_vl_map_by_kind(struct lr_topology *topology, const uint64_t maps[4])
{
	struct lr_vl_map *map = lr_vl_map_new(topology);

	for (uint32_t port = 0; port < lr_switch_port_count(topology); port++)
		map->port_class[port] = topology->peer_switch[port] != LR_NONE;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		free(map->switches[sw].maps);
		map->switches[sw] = (struct lr_switch_maps){ 2, lr_copy(maps, 4, sizeof(*maps)) };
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
