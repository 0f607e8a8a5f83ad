#include "libroute/transition/maps.h"

#include "libroute/proof/cdg.h"

bool lr_relies_on_maps(const struct lr_routes *routes)
{
	return routes->path_sl || lr_vl_map_use(routes->vl_map, lr_routes_sls(routes)).separates;
}

enum { DIFFERENT = 1, UNSEEN = 2 };

/* A port that has come into use behind our back is UNSEEN. */
static uint32_t compare_switch(const struct lr_vl_map *old, const struct lr_routes *wanted,
			       uint32_t sw)
{
	const struct lr_topology *topology = wanted->topology;
	const struct lr_node *node = &topology->nodes[sw];
	uint32_t was = lr_find_switch(old->topology, node->guid), count = 0;
	uint8_t known[LR_MAX_PORTS + 1];
	uint32_t likeness = 0;

	for (uint32_t number = 0; number <= node->port_count; number++) {
		uint32_t port = node->first_port + number;

		if (number && !lr_port_is_live(topology, port))
			continue;
		if (was != LR_NONE && number <= old->topology->nodes[was].port_count &&
		    lr_port_role(old->topology, old->topology->nodes[was].first_port + number) ==
			    lr_port_role(topology, port))
			known[count++] = number;
		else if (number)
			likeness = UNSEEN;
	}
	/* Maps that are carried over follow the VLs that a cable has now, not those that it had. */
	for (uint32_t i = 0; i < count; i++)
		if (lr_next_switch(topology, sw, known[i]) != LR_NONE &&
		    lr_cable_has_one_vl(topology, node->first_port + known[i]) !=
			    lr_cable_has_one_vl(old->topology,
						old->topology->nodes[was].first_port + known[i]))
			likeness = UNSEEN;
	for (uint32_t out = 0; wanted->vl_map && out < count; out++) {
		if (lr_next_switch(topology, sw, known[out]) == LR_NONE)
			continue;
		for (uint32_t in = 0; in < count; in++)
			if (in != out &&
			    lr_sl2vl(old, was, known[in], known[out]) !=
				    lr_sl2vl(wanted->vl_map, sw, known[in], known[out]))
				likeness |= DIFFERENT;
	}
	return likeness;
}

static uint32_t compare_maps(const struct lr_order_request *request)
{
	uint32_t likeness = 0;

	if (request->maps_unknown || (request->previous && !request->previous->vl_map))
		return DIFFERENT | UNSEEN;
	if (!request->previous)
		return UNSEEN;
	for (uint32_t sw = 0; sw < request->wanted->topology->switch_count; sw++)
		likeness |= compare_switch(request->previous->vl_map, request->wanted, sw);
	return likeness;
}

bool lr_maps_stay(const struct lr_order_request *request)
{
	return !(compare_maps(request) & DIFFERENT);
}

struct lr_vl_map *lr_installed_map(const struct lr_order_request *request)
{
	if (compare_maps(request) & UNSEEN)
		return NULL;
	return lr_vl_map_carry(request->previous->vl_map, request->wanted->topology);
}
