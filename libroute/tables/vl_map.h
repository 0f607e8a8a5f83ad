/*
 * The SL-to-VL tables of all switches. A switch has a map for each pair of ports, 4 bits an SL, but
 * its ports that map alike share a class: one VL takes one class. Immutable once shared.
 */
#ifndef LIBROUTE_VL_MAP_H
#define LIBROUTE_VL_MAP_H

#include "libroute/topology/topology.h"

enum { LR_SL_COUNT = 16, LR_VL_DROP = 15 };

struct lr_switch_maps {
	uint32_t class_count;
	uint64_t *maps; /* [class of the input * class_count + class of the output] */
};

struct lr_vl_map {
	atomic_uint references;
	struct lr_topology *topology;
	uint8_t *port_class; /* [switch port] */
	struct lr_switch_maps *switches;
	bool is_by_kind;
	uint64_t by_kind[4]; /* if so */
};

/* Every SL on VL0. */
struct lr_vl_map *lr_vl_map_new(struct lr_topology *topology);
/* From `maps[the input is a trunk][the output is a trunk]`, or VL0 where a cable has only that. */
struct lr_vl_map *lr_vl_map_by_kind(struct lr_topology *topology, const uint64_t maps[4]);
struct lr_vl_map *lr_vl_map_ref(struct lr_vl_map *map);
void lr_vl_map_unref(struct lr_vl_map *map);

/* Whether routes can count on no more than one VL on the cable of a port. */
bool lr_cable_has_one_vl(const struct lr_topology *topology, uint32_t port);

/* Whether the first trunk of every route is on VL0, and the later ones on VL1. Takes NULL. */
static inline bool lr_vl_map_is_paired(const struct lr_vl_map *map)
{
	return map && map->is_by_kind && !(map->by_kind[0] | map->by_kind[1] | map->by_kind[2]) &&
	       map->by_kind[3] == LR_ALL_ON_VL1;
}

/* The map for which that holds. */
static inline struct lr_vl_map *lr_vl_map_paired(struct lr_topology *topology)
{
	return lr_vl_map_by_kind(topology, (const uint64_t[]){ 0, 0, 0, LR_ALL_ON_VL1 });
}

/* A switch's `pairs` are at [in * (its ports + 1) + out], as in LR_TABLE_SL2VL. */
size_t lr_port_pairs(const struct lr_topology *topology, uint32_t sw);
void lr_vl_map_set(struct lr_vl_map *map, uint32_t sw, const uint64_t *pairs);
void lr_vl_map_get(const struct lr_vl_map *map, uint32_t sw, uint64_t *pairs);

/*
 * For a later topology. A switch with a new cable gets the maps by kind of port, if that is what
 * all follow. Returns NULL if they do not, or if a link has too few VLs.
 */
struct lr_vl_map *lr_vl_map_carry(const struct lr_vl_map *map, struct lr_topology *topology);

enum lr_port_role {
	LR_ROLE_UNUSED,
	LR_ROLE_TRUNK,
	LR_ROLE_END,	      /* port 0, or cabled to an adapter or a router */
	LR_ROLE_OUT_OF_SIGHT, /* a live link to something that the topology leaves out */
};

enum lr_port_role lr_port_role(const struct lr_topology *topology, uint32_t switch_port);

/* The ports of one class by which packets can enter. */
struct lr_port_class {
	uint8_t inputs, trunks;
	uint8_t example; /* the number of one of them */
};

/* Returns the switch's class count. */
uint32_t lr_vl_map_classes(const struct lr_vl_map *map, uint32_t sw,
			   struct lr_port_class classes[LR_MAX_PORTS + 1]);

/* What a map, which may be NULL, does to some SLs. */
struct lr_vl_use {
	uint32_t vl_count; /* trunks carry them on VLs below this */
	bool separates;	   /* none of them keeps to one VL on all trunks */
	bool drops;
};

struct lr_vl_use lr_vl_map_use(const struct lr_vl_map *map, uint16_t sls);

/* Only for ports that the switch has. */
static inline uint64_t lr_sl2vl(const struct lr_vl_map *map, uint32_t sw, uint32_t in, uint32_t out)
{
	const uint8_t *port_class = &map->port_class[map->topology->nodes[sw].first_port];
	const struct lr_switch_maps *own = &map->switches[sw];

	return own->maps[port_class[in] * own->class_count + port_class[out]];
}

/* The VL on which a packet leaves a switch. Without a map, each SL has the VL of its number. */
static inline uint8_t lr_hop_vl(const struct lr_vl_map *map, uint32_t sw, uint32_t in, uint32_t out,
				uint8_t sl)
{
	return map ? lr_sl2vl(map, sw, in, out) >> 4 * sl & 15 : sl;
}

#endif
