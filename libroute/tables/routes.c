#include "libroute/tables/routes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SMALL_PAGE = 4096, HUGE_PAGE = 2 << 20, PART_BYTES = 2 * HUGE_PAGE };

/* Faulting in a large table page by page takes longer than routing it. */
static uint8_t *new_tables(size_t bytes)
{
	uint8_t *tables = lr_resize(NULL, bytes, 1);
	size_t skipped = -(uintptr_t)tables % HUGE_PAGE;

	if (bytes >= skipped + HUGE_PAGE)
		madvise(tables + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
	return tables;
}

static void empty_part(void *context, uint32_t part, uint32_t worker)
{
	const struct lr_routes *routes = context;
	size_t bytes = (size_t)routes->topology->switch_count * routes->lid_count;
	size_t first = (size_t)part * PART_BYTES;

	(void)worker;
	memset(routes->lft + first, LR_NO_ROUTE, LR_MIN(PART_BYTES, bytes - first));
}

void lr_make_room(struct lr_room *room, size_t bytes)
{
	if (room->lft && room->bytes >= bytes)
		return;
	free(room->lft);
	*room = (struct lr_room){ new_tables(bytes), bytes };
	for (size_t at = 0; at < bytes; at += SMALL_PAGE)
		room->lft[at] = LR_NO_ROUTE;
}

struct lr_routes *lr_routes_unfilled(struct lr_topology *topology, uint32_t least_lids,
				     struct lr_room *room)
{
	struct lr_routes *routes = lr_alloc(1, sizeof(*routes));
	uint32_t lids = LR_MAX(lr_top_lid(topology) + 1U, least_lids);

	atomic_init(&routes->references, 1);
	routes->topology = lr_topology_ref(topology);
	routes->lid_count = (lids + LR_LFT_BLOCK - 1) / LR_LFT_BLOCK * LR_LFT_BLOCK;

	size_t bytes = (size_t)topology->switch_count * routes->lid_count;

	if (room && room->lft && room->bytes >= bytes) {
		routes->lft = room->lft;
		room->lft = NULL;
	} else {
		routes->lft = new_tables(bytes);
	}
	return routes;
}

struct lr_routes *lr_routes_new(struct lr_topology *topology, uint32_t least_lids)
{
	struct lr_routes *routes = lr_routes_unfilled(topology, least_lids, NULL);
	size_t bytes = (size_t)topology->switch_count * routes->lid_count;

	lr_parallel_for(lr_workers(0), (bytes + PART_BYTES - 1) / PART_BYTES, empty_part, routes);
	return routes;
}

struct lr_routes *lr_routes_ref(struct lr_routes *routes)
{
	atomic_fetch_add(&routes->references, 1);
	return routes;
}

void lr_routes_forget(struct lr_routes *routes)
{
	free(routes->dependencies);
	free(routes->loads);
	routes->dependencies = NULL;
	routes->loads = NULL;
}

void lr_routes_unref(struct lr_routes *routes)
{
	if (!routes || atomic_fetch_sub(&routes->references, 1) != 1)
		return;
	lr_routes_forget(routes);
	lr_topology_unref(routes->topology);
	free(routes->lft);
	free(routes->path_lid);
	free(routes->path_sl);
	free(routes->sl2vl);
	lr_vl_map_unref(routes->vl_map);
	free(routes->host_order);
	free(routes->switch_order);
	free(routes->vl_by_port_kind);
	free(routes->link_rank);
	free(routes->backbone);
	free(routes);
}

void lr_empty_unowned(struct lr_routes *routes)
{
	uint32_t *owner = lr_ends_by_lid(routes->topology);

	owner[0] = LR_NONE;
	for (uint32_t first = 0, end = 0; first < routes->lid_count; first = ++end) {
		while (end < routes->lid_count && owner[end] == LR_NONE)
			end++;
		for (uint32_t sw = 0; end > first && sw < routes->topology->switch_count; sw++)
			memset(lr_lft(routes, sw) + first, LR_NO_ROUTE, end - first);
	}
	free(owner);
}

uint16_t lr_routes_sls(const struct lr_routes *routes)
{
	size_t count = (size_t)routes->topology->switch_count * routes->topology->end_count;
	uint16_t sls = routes->policy_sls | 1;

	for (size_t i = 0; routes->path_sl && i < count; i++)
		sls |= 1U << routes->path_sl[i];
	return sls;
}

const uint8_t **lr_list_lfts(const struct lr_routes *routes)
{
	const uint8_t **lfts = lr_alloc(routes->topology->switch_count, sizeof(*lfts));

	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++)
		lfts[sw] = lr_lft(routes, sw);
	return lfts;
}

static uint8_t path_choice(const struct lr_topology *topology, const uint8_t *table, uint32_t from,
			   uint32_t to)
{
	uint32_t sw = topology->ends[from].sw;

	return table && sw != LR_NONE ? table[(size_t)sw * topology->end_count + to] : 0;
}

uint16_t lr_path_dlid(const struct lr_routes *routes, uint32_t from, uint32_t to)
{
	return routes->topology->ends[to].lid +
	       path_choice(routes->topology, routes->path_lid, from, to);
}

uint8_t lr_path_sl(const struct lr_routes *routes, uint32_t from, uint32_t to)
{
	return path_choice(routes->topology, routes->path_sl, from, to);
}

void lr_carry_paths(const struct lr_routes *from, const uint8_t *table,
		    const struct lr_topology *to, const uint32_t *ends, uint32_t count,
		    uint8_t *paths)
{
	const struct lr_topology *old = from->topology;
	uint32_t *old_end = lr_alloc(count, sizeof(*old_end));

	for (uint32_t i = 0; i < count; i++) {
		const struct lr_end *end = &to->ends[ends ? ends[i] : i];

		old_end[i] = lr_find_end(old, end->guid);
		if (table == from->path_lid && old_end[i] != LR_NONE &&
		    old->ends[old_end[i]].lmc != end->lmc)
			old_end[i] = LR_NONE;
	}
	for (size_t sw = 0; sw < to->switch_count; sw++) {
		size_t was = lr_find_switch(old, to->nodes[sw].guid);

		for (uint32_t i = 0; was != LR_NONE && i < count; i++)
			if (old_end[i] != LR_NONE)
				paths[sw * count + i] = table[was * old->end_count + old_end[i]];
	}
	free(old_end);
}
