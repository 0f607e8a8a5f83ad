/*
 * Destination renaming (Lopez, Flich and Duato, ICPP 2001). The base LIDs get updn's routes; a
 * source whose shortest legal path those give up reaches the port by another of its LIDs.
 */
#include "columns.h"

#include <string.h>

enum { DEFAULT_LMC = 2 };

/* A hop cost at which load does no more than break ties. */
#define SHORTEST_FIRST 1000.0f

/* Conflicts are counted for each source switch with hosts and each destination host. */
struct tally {
	int64_t avoided, renamed, unresolved;
	int64_t lids_used;
	uint32_t most_lids_needed;
};

struct renamer {
	struct router router;
	struct columns columns;
	struct path path;
	uint8_t *column_of; /* by the rank of the source */
	bool *in_transit;   /* by rank: the base LID's route from another source passes here */
	uint8_t *path_lid;
	struct tally tally;
};

/* Reads a source's best path into renamer->path. Returns whether it is in conflict. */
static bool trace(struct renamer *renamer, uint32_t source, uint32_t slot)
{
	const struct paths *paths = &renamer->router.paths;
	const struct way *ways = paths->best;
	const struct entry *base = renamer->columns.at[0];
	struct path *path = &renamer->path;
	bool parts = false;

	path->source = source;
	path->hops = 0;
	for (uint32_t rank = source; rank != paths->target[slot];) {
		uint32_t arc = ways[rank].arc.at[slot];

		parts |= arc != base[rank].arc && renamer->in_transit[rank];
		if (arc_descends(arc))
			ways = paths->down;
		path->arcs[path->hops++] = arc;
		rank = paths->ranking->head[arc];
	}
	return parts || path->hops < base[source].hops;
}

static void mark_transit(struct renamer *renamer)
{
	const struct ranking *ranking = &renamer->router.ranking;
	const struct entry *base = renamer->columns.at[0];

	memset(renamer->in_transit, 0, ranking->count * sizeof(*renamer->in_transit));
	for (uint32_t source = 0; source < ranking->count; source++) {
		uint32_t arc = renamer->router.hosts[source] ? base[source].arc : LR_NONE;

		for (; arc != LR_NONE && !renamer->in_transit[ranking->head[arc]];
		     arc = base[ranking->head[arc]].arc)
			renamer->in_transit[ranking->head[arc]] = true;
	}
}

static void resolve_conflicts(struct renamer *renamer, uint32_t slot, uint32_t lids)
{
	struct tally *tally = &renamer->tally;

	for (uint32_t source = 0; source < renamer->router.ranking.count; source++) {
		uint32_t column;

		renamer->column_of[source] = 0;
		if (!renamer->router.hosts[source] || !trace(renamer, source, slot))
			continue;
		column = columns_lay(&renamer->columns, &renamer->path);
		renamer->column_of[source] = (uint8_t)column;
		tally->avoided += !column;
		tally->renamed += column && column < lids;
		tally->unresolved += column >= lids;
		if (column >= tally->most_lids_needed)
			tally->most_lids_needed = column + 1;
	}
}

static uint32_t shortest_column(const struct columns *columns, uint32_t count, uint32_t source)
{
	uint32_t best = 0;

	for (uint32_t column = 1; column < count; column++)
		if (columns->at[column][source].hops < columns->at[best][source].hops)
			best = column;
	return best;
}

static void load_path(struct renamer *renamer, uint32_t column, uint32_t source)
{
	struct router *router = &renamer->router;
	const struct entry *entries = renamer->columns.at[column];

	for (uint32_t arc = entries[source].arc; arc != LR_NONE;
	     arc = entries[router->ranking.head[arc]].arc)
		router_add_load(router, arc, (int32_t)router->hosts[source]);
}

static void rename_destination(struct renamer *renamer, uint32_t dest, uint32_t slot)
{
	struct router *router = &renamer->router;
	const struct lr_input *input = router->fabric.input;
	const struct ranking *ranking = &router->ranking;
	struct columns *columns = &renamer->columns;
	uint32_t target = router->paths.target[slot], used;

	columns_start(columns, target, input->dest_lid[dest]);
	mark_transit(renamer);
	resolve_conflicts(renamer, slot, 1u << input->dest_lmc[dest]);
	used = clamp(columns->count, 1, 1u << input->dest_lmc[dest]);
	renamer->tally.lids_used += used;
	for (uint32_t column = 1; column < used; column++) {
		columns_complete(columns, column);
		for (uint32_t rank = 0; rank < ranking->count; rank++)
			if (rank != target)
				*router_entry(router, rank, input->dest_lid[dest] + column) =
					router->port[columns->at[column][rank].arc];
	}
	for (uint32_t source = 0; source < ranking->count; source++) {
		uint32_t column = renamer->column_of[source];

		if (!router->hosts[source])
			continue;
		if (column >= used)
			column = shortest_column(columns, used, source);
		if (column)
			renamer->path_lid[(size_t)ranking->order[source] * input->dest_count +
					  dest] = (uint8_t)column;
		load_path(renamer, column, source);
	}
}

static void report(const struct renamer *renamer)
{
	const struct fabric *fabric = &renamer->router.fabric;
	const struct lr_services *services = fabric->services;
	const struct lr_input *input = fabric->input;
	const struct tally *tally = &renamer->tally;
	int64_t assigned = 0, others = 0, lmc_needed = 0;

	for (uint32_t dest = 0; dest < input->dest_count; dest++) {
		if (!input->dest_lid[dest])
			continue;
		assigned += 1 << input->dest_lmc[dest];
		others += input->dest_kind[dest] != LR_DEST_HOST;
	}
	while (1u << lmc_needed < tally->most_lids_needed)
		lmc_needed++;
	services->figure(services->host, "lft_entries", input->lid_count);
	services->figure(services->host, "lids_assigned", assigned);
	services->figure(services->host, "lids_used", tally->lids_used + others);
	services->figure(services->host, "lmc_needed", lmc_needed);
	services->figure(services->host, "conflicts_found",
			 tally->avoided + tally->renamed + tally->unresolved);
	services->figure(services->host, "conflicts_avoided", tally->avoided);
	services->figure(services->host, "conflicts_renamed", tally->renamed);
	services->figure(services->host, "conflicts_unresolved", tally->unresolved);
}

static bool rename_all(struct renamer *renamer)
{
	struct router *router = &renamer->router;
	const struct fabric *fabric = &router->fabric;
	const struct batches *batches = &router->batching.hosts;

	columns_init(&renamer->columns, router);
	renamer->path.arcs = fabric_array(fabric, 2 * router->ranking.count, sizeof(uint32_t));
	renamer->column_of = fabric_array(fabric, router->ranking.count, sizeof(uint8_t));
	renamer->in_transit = fabric_array(fabric, router->ranking.count, sizeof(bool));
	renamer->path_lid = fabric->services->table(fabric->services->host, LR_TABLE_PATH_LID);
	router_set_hop_cost(router, SHORTEST_FIRST);
	for (const struct batch *batch = batches->at; batch < batches->at + batches->count;
	     batch++) {
		if (!router_begin_batch(router, batch))
			return false;
		router_unload_batch(router, batch);
		paths_find(&router->paths, router->cost);
		for (uint32_t slot = 0; slot < batch->count; slot++)
			rename_destination(renamer, batch->dest[slot], slot);
	}
	report(renamer);
	return true;
}

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	struct renamer renamer = { 0 };

	return router_answer(output, router_run(&renamer.router, input, output, services, 1) &&
					     rename_all(&renamer));
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(lr_engine_v1),
	.default_lmc = DEFAULT_LMC,
	.name = "renamed",
	.summary = "up/down routes that keep every shortest legal path by using more LIDs",
	.route = route,
	.option_names = (const char *const[]){ NULL },
};
