#include "libroute/repair/carry.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

bool *lr_match_links(const struct lr_topology *from, const struct lr_topology *to)
{
	bool *all = memset(lr_alloc(to->link_count, sizeof(*all)), true, to->link_count);
	bool *kept = lr_carry_by_link(to, from, all, sizeof(*all));

	free(all);
	return kept;
}

uint32_t lr_count_shared_links(const struct lr_topology *from, const struct lr_topology *to)
{
	bool *kept = lr_match_links(from, to);
	uint32_t count = 0;

	for (uint32_t link = 0; link < from->link_count; link++)
		count += kept[link];
	free(kept);
	return count;
}

void lr_carry_host_order(struct lr_routes *routes, const struct lr_routes *from)
{
	if (!from->host_order)
		return;

	const struct lr_topology *topology = routes->topology;
	uint32_t *place = lr_none_array(topology->end_count);
	struct lr_keyed *hosts = lr_alloc(topology->end_count, sizeof(*hosts));
	uint32_t count = 0;

	for (uint32_t i = 0; i < from->host_order_count; i++) {
		const struct lr_end *was = &from->topology->ends[from->host_order[i]];
		uint32_t e = lr_find_end_near(topology, was->guid, from->host_order[i]);

		if (e != LR_NONE)
			place[e] = i;
	}
	for (uint32_t e = 1; e < topology->first_end[topology->switch_count]; e++) {
		const struct lr_end *end = &topology->ends[e];

		if (place[e] == LR_NONE && end->kind != LR_DEST_SWITCH)
			place[e] = place[e - 1];
		if (end->kind == LR_DEST_HOST && end->lid)
			hosts[count++] = (struct lr_keyed){ place[e], e };
	}
	lr_sort_keyed(hosts, count);
	routes->host_order = lr_alloc(count, sizeof(*routes->host_order));
	routes->host_order_count = count;
	for (uint32_t i = 0; i < count; i++)
		routes->host_order[i] = hosts[i].index;
	free(hosts);
	free(place);
}

void lr_carry_labels(struct lr_routes *routes, const struct lr_routes *from)
{
	routes->figure_count = from->figure_count;
	memcpy(routes->figures, from->figures, sizeof(routes->figures));
	memcpy(routes->asked, from->asked, sizeof(routes->asked));
	memcpy(routes->engine, from->engine, sizeof(routes->engine));
	memcpy(routes->why, from->why, sizeof(routes->why));
	routes->repairer = from->repairer;
	routes->compared_count = from->compared_count;
	memcpy(routes->compared, from->compared, sizeof(routes->compared));
	if (from->vl_by_port_kind)
		routes->vl_by_port_kind = lr_copy(from->vl_by_port_kind, 4, sizeof(uint64_t));
	lr_carry_host_order(routes, from);
}

void lr_carry_link_tables(struct lr_routes *routes, const struct lr_routes *from)
{
	if (from->link_rank)
		routes->link_rank = lr_carry_by_link(from->topology, routes->topology,
						     from->link_rank, sizeof(uint32_t));
	if (from->backbone)
		routes->backbone =
			lr_carry_by_link(from->topology, routes->topology, from->backbone, 1);
}

void lr_carry_path_lids(struct lr_routes *routes, const struct lr_routes *from)
{
	const struct lr_topology *topology = routes->topology;

	if (!from->path_lid)
		return;
	if (!routes->path_lid)
		routes->path_lid = lr_alloc(topology->switch_count, topology->end_count);
	lr_carry_paths(from, from->path_lid, topology, NULL, topology->end_count, routes->path_lid);
}

struct lr_routes *lr_routes_copy(const struct lr_routes *from, struct lr_topology *topology,
				 uint32_t least_lids)
{
	struct lr_vl_map *vl_map = !from->vl_map || topology == from->topology
					   ? lr_vl_map_ref(from->vl_map)
					   : lr_vl_map_carry(from->vl_map, topology);

	if (from->vl_map && !vl_map)
		return NULL;

	struct lr_routes *copy = lr_routes_new(topology, LR_MAX(from->lid_count, least_lids));

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		memcpy(lr_lft(copy, sw), lr_lft(from, sw), from->lid_count);
	if (from->switch_order)
		copy->switch_order =
			lr_copy(from->switch_order, topology->switch_count, sizeof(uint32_t));
	copy->vl_map = vl_map;
	copy->policy_sls = from->policy_sls;
	lr_carry_labels(copy, from);
	lr_carry_link_tables(copy, from);
	lr_carry_path_lids(copy, from);
	return copy;
}
