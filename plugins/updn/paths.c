#include "paths.h"

#include <string.h>

void paths_init(struct paths *paths, const struct fabric *fabric, const struct ranking *ranking)
{
	*paths = (struct paths){
		.ranking = ranking,
		.down = fabric_array(fabric, ranking->count, sizeof(*paths->down)),
		.best = fabric_array(fabric, ranking->count, sizeof(*paths->best)),
		.lure = fabric_array(fabric, ranking->count, sizeof(*paths->lure)),
		.toll = fabric_array(fabric, ranking->count, sizeof(*paths->toll)),
		.above = fabric_array(fabric, ranking->count, sizeof(*paths->above)),
		.pinned = fabric_array(fabric, ranking->count, sizeof(*paths->pinned)),
	};
}

static inline void relax(struct way *way, const union slots *beyond, float arc_cost, uint32_t arc)
{
	FOR_QUADS (part) {
		float QUAD offered = beyond->quad[part] + arc_cost;
		int32_t QUAD better = offered < way->cost.quad[part];

		way->arc.quad[part] ^= (way->arc.quad[part] ^ (int32_t)arc) & better;
		way->cost.quad[part] = quad_choose(better, offered, way->cost.quad[part]);
	}
}

static void sweep_down(struct paths *paths, const float *arc_cost, bool tolls)
{
	const struct ranking *ranking = paths->ranking;
	struct way none;

	slots_fill(&none.cost, UNREACHED);
	memset(&none.arc, 0xff, sizeof(none.arc));
	for (uint32_t rank = 0; rank < ranking->count; rank++)
		paths->down[rank] = none;
	memset(paths->above, 0, ranking->count * sizeof(*paths->above));
	FOR_SLOTS(slot)
	{
		paths->down[paths->target[slot]].cost.at[slot] = 0;
		paths->above[paths->target[slot]] = true;
	}
	for (uint32_t rank = ranking->count; rank--;) {
		uint32_t end = 2 * ranking->first_cable[rank + 1];
		union slots beyond;

		if (!paths->above[rank])
			continue;
		FOR_QUADS (part) {
			beyond.quad[part] =
				paths->down[rank].cost.quad[part] - paths->lure[rank].quad[part];
			if (tolls)
				beyond.quad[part] += paths->toll[rank].quad[part];
		}
		for (uint32_t arc = 2 * ranking->first_cable[rank]; arc < end; arc += 2) {
			paths->above[ranking->head[arc]] = true;
			relax(&paths->down[ranking->head[arc]], &beyond, arc_cost[arc + 1],
			      arc + 1);
		}
	}
}

/* Keeps pinned slots on their way down, and pins the switches that this one goes down to. */
static void pin(struct paths *paths, uint32_t rank)
{
	struct way *best = &paths->best[rank];

	FOR_SLOTS(slot)
	{
		uint32_t arc = paths->down[rank].arc.at[slot];

		if (paths->pinned[rank] >> slot & 1 || rank == paths->target[slot]) {
			best->arc.at[slot] = arc;
			best->cost.at[slot] = paths->down[rank].cost.at[slot];
		}
		if (arc != LR_NONE && best->arc.at[slot] == arc)
			paths->pinned[paths->ranking->head[arc]] |= 1 << slot;
	}
}

static void sweep_up(struct paths *paths, const float *arc_cost, bool as_trees)
{
	const struct ranking *ranking = paths->ranking;
	const uint32_t *head = ranking->head;
	struct way *best = paths->best;

	for (uint32_t rank = 0; rank < ranking->count; rank++) {
		uint32_t end = 2 * ranking->first_cable[rank + 1];
		struct way way = paths->down[rank];

		for (uint32_t arc = 2 * ranking->first_cable[rank]; arc < end; arc += 2)
			relax(&way, &best[head[arc]].cost, arc_cost[arc], arc);
		best[rank] = way;
		if (as_trees && paths->above[rank])
			pin(paths, rank);
		FOR_QUADS (part)
			best[rank].cost.quad[part] -= paths->lure[rank].quad[part];
	}
}

/* Each switch gets its own best path, which one forwarding table may be unable to hold. */
static void paths_find(struct paths *paths, const float *arc_cost)
{
	sweep_down(paths, arc_cost, false);
	sweep_up(paths, arc_cost, false);
}

void paths_find_trees(struct paths *paths, const float *arc_cost, bool considerate)
{
	if (considerate) {
		paths_find(paths, arc_cost);
		for (uint32_t rank = 0; rank < paths->ranking->count; rank++)
			FOR_QUADS (part)
				paths->toll[rank].quad[part] = paths->down[rank].cost.quad[part] -
							       paths->lure[rank].quad[part] -
							       paths->best[rank].cost.quad[part];
	}
	memset(paths->pinned, 0, paths->ranking->count);
	sweep_down(paths, arc_cost, considerate);
	sweep_up(paths, arc_cost, true);
}
