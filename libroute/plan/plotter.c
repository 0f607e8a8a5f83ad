#include "libroute/plan/plotter.h"

#include "libroute/plan/reorder.h"
#include "libroute/plan/update.h"
#include "libroute/plan/writes.h"
#include "libroute/repair/backbone.h"
#include "libroute/repair/carry.h"
#include "libroute/repair/repair.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

enum {
	MOST_LEGS = 8,	  /* towards one target; each has a limited number of waves */
	MOST_STAGES = 64, /* towards another switch order */
};

static void add_step(struct lr_plotter *plotter, struct lr_course_step step)
{
	plotter->steps =
		lr_grow(plotter->steps, plotter->step_count, &plotter->step_capacity, sizeof(step));
	plotter->steps[plotter->step_count++] = step;
}

void lr_drop_steps(struct lr_course_step *steps, uint32_t *count, uint32_t kept)
{
	for (; *count > kept; --*count) {
		lr_routes_unref(steps[*count - 1].routes);
		free(steps[*count - 1].switch_order);
		free(steps[*count - 1].writes);
	}
}

void lr_apply_writes(struct lr_routes *routes, const struct lr_course_step *step)
{
	for (const struct lr_block_write *write = step->writes;
	     write && write < step->writes + step->write_count; write++)
		memcpy(lr_lft(routes, write->sw) + write->block * LR_LFT_BLOCK, write->entries,
		       LR_LFT_BLOCK);
}

/* Any part of a wave is safe. A step takes the same LIDs on all switches, so they move as one. */
static void cut_wave(struct lr_plotter *plotter, const struct lr_write *writes, uint32_t count,
		     struct lr_routes *routes)
{
	uint32_t most = plotter->request->max_writes
				? plotter->request->max_writes
				: LR_STEP_BLOCKS * routes->topology->switch_count;
	struct lr_keyed *by_block = lr_alloc(count, sizeof(*by_block));

	for (uint32_t i = 0; i < count; i++)
		by_block[i] = (struct lr_keyed){ writes[i].block, i };
	lr_sort_keyed(by_block, count);
	for (uint32_t first = 0; first < count; first += most) {
		struct lr_course_step step = { .write_count = LR_MIN(most, count - first) };

		step.writes = lr_alloc(step.write_count, sizeof(*step.writes));
		for (uint32_t i = 0; i < step.write_count; i++) {
			const struct lr_write *write = &writes[by_block[first + i].index];

			step.writes[i].sw = write->sw;
			step.writes[i].block = write->block;
			memcpy(step.writes[i].entries, write->entries, LR_LFT_BLOCK);
		}
		lr_apply_writes(routes, &step);
		add_step(plotter, step);
	}
	free(by_block);
}

static void arrive(struct lr_plotter *plotter, struct lr_routes *routes)
{
	lr_routes_unref(plotter->routes);
	plotter->routes = routes;
}

bool lr_plot_moves(struct lr_plotter *plotter, const struct lr_routes *target)
{
	bool moved = true;

	for (uint32_t leg = 0; leg < MOST_LEGS && moved && lr_has_changes(target, plotter->routes);
	     leg++) {
		struct lr_routes *next = lr_routes_copy(plotter->routes, target->topology, 0);
		struct lr_transition way;

		lr_order_legal_moves(plotter->routes, target, plotter->trees,
				     plotter->request->route.cancel, &way);
		for (uint32_t wave = 0; wave < way.wave_count; wave++)
			cut_wave(plotter, way.writes + way.first_write[wave],
				 way.first_write[wave + 1] - way.first_write[wave], next);
		moved = way.wave_count;
		lr_transition_clear(&way);
		arrive(plotter, next);
	}
	return !lr_has_changes(target, plotter->routes);
}

/* NULL if there are no groups, or no trees for them. */
static struct lr_multicast *trees_for(const struct lr_plotter *plotter,
				      const struct lr_routes *routes,
				      const struct lr_multicast *previous)
{
	struct lr_multicast *trees = NULL;
	struct lr_error no_trees;

	if (plotter->request->group_count)
		lr_route_multicast(routes, plotter->request->groups, plotter->request->group_count,
				   previous, &trees, &no_trees);
	return trees;
}

static void replace_trees(struct lr_plotter *plotter, struct lr_multicast *trees)
{
	lr_multicast_unref(plotter->trees);
	plotter->trees = trees;
}

bool lr_plot_leap(struct lr_plotter *plotter, struct lr_routes *to)
{
	struct lr_verdict verdict;
	bool sound = lr_is_successor(&plotter->request->route, to, plotter->routes, &verdict);
	struct lr_multicast *trees = sound ? trees_for(plotter, to, plotter->trees) : NULL;
	uint32_t blocks = 0;

	lr_verdict_clear(&verdict);
	if (!sound || (plotter->trees && !trees) ||
	    !lr_is_lossless(plotter->routes, plotter->trees, to, trees, &blocks)) {
		lr_multicast_unref(trees);
		return false;
	}
	add_step(plotter,
		 (struct lr_course_step){ .routes = lr_routes_ref(to), .write_count = blocks });
	arrive(plotter, lr_routes_ref(to));
	replace_trees(plotter, trees);
	return true;
}

/* One that spans the switches, and whose turns no ranks forbid. */
static bool has_plain_backbone(const struct lr_routes *routes)
{
	uint32_t links = 0;

	for (uint32_t l = 0; routes->backbone && l < routes->topology->link_count; l++)
		links += routes->backbone[l] != 0;
	return !routes->link_rank && links == 2 * (routes->topology->switch_count - 1);
}

/* LIDs that wait for each other's turns give them up on the backbone, which needs none of them. */
static void retreat(struct lr_plotter *plotter, const struct lr_routes *target)
{
	const struct lr_routes *from = plotter->routes;
	const struct lr_topology *topology = from->topology;
	struct lr_routes *refuge = lr_routes_copy(from, from->topology, 0);
	uint32_t *order = lr_alloc(topology->switch_count, sizeof(*order));
	uint32_t *towards = lr_alloc(topology->switch_count, sizeof(*towards));
	uint32_t *owner = lr_ends_by_lid(topology);

	for (uint32_t lid = 0; lid < target->lid_count; lid++) {
		bool stuck = false;

		for (uint32_t sw = 0; sw < topology->switch_count; sw++)
			stuck |= lr_lft(from, sw)[lid] != lr_lft(target, sw)[lid];
		if (!stuck || owner[lid] == LR_NONE)
			continue;
		for (uint32_t i =
			     lr_walk_backbone(from, topology->ends[owner[lid]].sw, order, towards);
		     --i;)
			lr_lft(refuge, order[i])[lid] = topology->link_port[towards[order[i]]];
	}
	lr_plot_moves(plotter, refuge);
	lr_routes_unref(refuge);
	free(owner);
	free(towards);
	free(order);
}

/* By way of the nearest tables that obey it: the fewer routes move, the likelier they can. */
static bool adopt_order(struct lr_plotter *plotter, const uint32_t *order)
{
	const struct lr_routes *from = plotter->routes;
	struct lr_routes *nearest = lr_repair(&(struct lr_repair){ .topology = from->topology,
								   .base = from,
								   .installed = from,
								   .order = order,
								   .vl_map = from->vl_map,
								   .policy_sls = from->policy_sls,
								   .distrust = true });

	if (!nearest)
		return false;
	lr_carry_labels(nearest, from);
	free(nearest->link_rank);
	free(nearest->backbone);
	nearest->link_rank = NULL;
	nearest->backbone = NULL;
	if (!lr_plot_moves(plotter, nearest) && has_plain_backbone(plotter->routes)) {
		retreat(plotter, nearest);
		lr_plot_moves(plotter, nearest);
	}

	bool arrived = lr_plot_leap(plotter, nearest);

	lr_routes_unref(nearest);
	return arrived;
}

/* The turns of a backbone are all legal in the order in which it reaches the switches. */
static bool leave_backbone(struct lr_plotter *plotter, uint32_t root)
{
	uint32_t count = plotter->routes->topology->switch_count;
	uint32_t *order = lr_alloc(count, sizeof(*order));
	uint32_t *towards = lr_alloc(count, sizeof(*towards));

	lr_walk_backbone(plotter->routes, root, order, towards);

	bool arrived = adopt_order(plotter, order);

	free(towards);
	free(order);
	return arrived;
}

bool lr_plot_order(struct lr_plotter *plotter, const uint32_t *order)
{
	struct lr_topology *topology = plotter->routes->topology;
	const struct lr_routes *from = plotter->routes;

	if (!from->switch_order && !(has_plain_backbone(from) ? leave_backbone(plotter, order[0])
							      : adopt_order(plotter, order)))
		return false;
	for (uint32_t stage = 0; stage < MOST_STAGES; stage++) {
		uint32_t *next = lr_next_order(topology, plotter->routes->switch_order, order);

		if (!next)
			return true;

		struct lr_routes *both = lr_obey_also(plotter->routes, next);

		if (!both || lr_is_cancelled(&plotter->request->route) ||
		    !lr_plot_moves(plotter, both)) {
			lr_routes_unref(both);
			free(next);
			return false;
		}
		add_step(plotter, (struct lr_course_step){ .switch_order = next });
		memcpy(both->switch_order, next, topology->switch_count * sizeof(*next));
		arrive(plotter, both);
		replace_trees(plotter, trees_for(plotter, both, plotter->trees));
	}
	return false;
}

struct lr_plotter lr_plotter_new(const struct lr_course_request *request)
{
	const struct lr_routes *installed = request->route.installed;
	struct lr_plotter plotter = { .request = request,
				      .routes = lr_routes_copy(installed, installed->topology, 0) };

	plotter.trees = trees_for(&plotter, plotter.routes, request->multicast);
	return plotter;
}

void lr_plotter_clear(struct lr_plotter *plotter)
{
	lr_drop_steps(plotter->steps, &plotter->step_count, 0);
	free(plotter->steps);
	lr_routes_unref(plotter->routes);
	lr_multicast_unref(plotter->trees);
}
