#include "libroute/proof/columns.h"

#include <stdlib.h>

static struct lr_lid_runs list_lids(const struct lr_routes *routes, enum lr_lid_kinds kinds)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_lid_runs lids = { .run = lr_resize(NULL, routes->lid_count, sizeof(*lids.run)) };
	uint32_t *owner = lr_ends_by_lid(topology);

	for (uint32_t lid = 0; lid < routes->lid_count; lid++) {
		const struct lr_end *end =
			owner[lid] == LR_NONE ? NULL : &topology->ends[owner[lid]];

		if (!end || end->sw == LR_NONE ||
		    !(kinds &
		      (end->kind == LR_DEST_HOST || end->kind == LR_DEST_ABSENT ? LR_HOST_LIDS
										: LR_OTHER_LIDS)))
			continue;
		if (!lids.count || lids.run[lids.count - 1].bound != lid)
			lids.run[lids.count++].first = lid;
		lids.run[lids.count - 1].bound = lid + 1;
	}
	free(owner);
	return lids;
}

static void pack_columns(const struct lr_routes *routes, struct lr_columns *columns)
{
	struct lr_lid_runs *lids = &columns->lids;
	uint32_t *packed = lr_alloc(routes->lid_count, sizeof(*packed)), count = 0;

	for (const struct lr_lid_run *run = lids->run; run < lids->run + lids->count; run++)
		for (uint32_t lid = run->first; lid < run->bound; lid++)
			packed[count++] = lid;
	for (uint32_t lid = 0, next = 0; lid < routes->lid_count; lid++)
		columns->of_lid[lid] = next < count && packed[next] == lid ? next++ : count;
	*lids = (struct lr_lid_runs){ count != 0, lids->run };
	lids->run[0] = (struct lr_lid_run){ 0, count };

	size_t width = (count / LR_LFT_BLOCK + 1) * LR_LFT_BLOCK;

	columns->copy = lr_alloc(routes->topology->switch_count, width);
	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++) {
		const uint8_t *from = columns->lfts[sw];
		uint8_t *to = columns->copy + sw * width;

		for (uint32_t column = 0; column < count; column++)
			to[column] = from[packed[column]];
		columns->lfts[sw] = to;
	}
	free(packed);
}

struct lr_columns lr_columns_of(const struct lr_routes *routes, enum lr_lid_kinds kinds)
{
	struct lr_columns columns = { .routes = routes,
				      .lfts = lr_list_lfts(routes),
				      .lids = list_lids(routes, kinds),
				      .of_lid = lr_alloc(routes->lid_count, sizeof(uint32_t)) };

	for (uint32_t lid = 0; lid < routes->lid_count; lid++)
		columns.of_lid[lid] = lid;
	if (kinds == LR_OTHER_LIDS)
		pack_columns(routes, &columns);
	return columns;
}

void lr_columns_clear(struct lr_columns *columns)
{
	free(columns->lfts);
	free(columns->lids.run);
	free(columns->of_lid);
	free(columns->copy);
}

/* Fills `next[column][switches + 1]` for one block. The last place stands for the destination. */
static void find_next_switches(const struct lr_topology *topology, const uint8_t *const *lfts,
			       uint32_t first, uint16_t *next)
{
	uint32_t switches = topology->switch_count;

	for (uint32_t sw = 0; sw <= switches; sw++) {
		for (size_t column = 0; column < LR_LFT_BLOCK; column++) {
			uint32_t to = sw < switches ? lr_next_switch(topology, sw,
								     lfts[sw][first + column])
						    : LR_NONE;

			next[column * (switches + 1) + sw] = LR_MIN(to, switches);
		}
	}
}

/* Each round at least doubles the hops that `next` looks ahead. */
static bool all_arrive(uint16_t *next, uint32_t switches)
{
	uint32_t under_way = switches;

	for (uint32_t hops = 1; under_way && hops <= switches; hops *= 2) {
		under_way = 0;
		for (uint32_t sw = 0; sw < switches; sw++) {
			next[sw] = next[next[sw]];
			under_way += next[sw] != switches;
		}
	}
	return !under_way;
}

bool lr_other_lids_arrive(const struct lr_columns *columns)
{
	const struct lr_topology *topology = columns->routes->topology;
	uint32_t switches = topology->switch_count;
	uint16_t *next = lr_alloc(switches + 1, LR_LFT_BLOCK * sizeof(*next));
	bool arrive = true;

	for (uint32_t sw = 0; sw < switches; sw++)
		arrive &= topology->ends[topology->first_end[sw]].lid != 0;
	for (size_t column = 0; column < columns->lids.run->bound; column++) {
		if (column % LR_LFT_BLOCK == 0)
			find_next_switches(topology, columns->lfts, column, next);
		arrive &= all_arrive(next + column % LR_LFT_BLOCK * (switches + 1), switches);
	}
	free(next);
	return arrive;
}
