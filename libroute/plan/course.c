#include "libroute/plan/course.h"

#include "libroute/plan/reorder.h"
#include "libroute/plan/update.h"
#include "libroute/plan/writes.h"
#include "libroute/proof/acyclic.h"
#include "libroute/repair/carry.h"
#include "libroute/repair/repair.h"
#include "libroute/topology/sets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	MOST_LEGS = 8,	  /* towards one target; each has a limited number of waves */
	MOST_STAGES = 64, /* towards another switch order */
};

/* A course in the making. */
struct plotter {
	const struct lr_course_request *request;
	const struct lr_route_request *route; /* on the course's topology */
	struct lr_course *course;
	uint32_t step_capacity;
	struct lr_routes *routes; /* after the steps so far */
	struct lr_multicast *trees;
};

static bool is_cancelled(const struct plotter *plotter)
{
	return plotter->route->cancel && atomic_load(plotter->route->cancel);
}

static void add_step(struct plotter *plotter, struct lr_course_step step)
{
	struct lr_course *course = plotter->course;

	course->steps =
		lr_grow(course->steps, course->step_count, &plotter->step_capacity, sizeof(step));
	course->steps[course->step_count++] = step;
	course->blocks += step.write_count;
}

static void apply_writes(struct lr_routes *routes, const struct lr_course_step *step)
{
	for (const struct lr_block_write *write = step->writes;
	     write < step->writes + step->write_count; write++)
		memcpy(lr_lft(routes, write->sw) + write->block * LR_LFT_BLOCK, write->entries,
		       LR_LFT_BLOCK);
}

/* Any part of a wave is safe. A step takes the same LIDs on all switches, so they move as one. */
static void cut_wave(struct plotter *plotter, const struct lr_write *writes, uint32_t count,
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
		apply_writes(routes, &step);
		add_step(plotter, step);
	}
	free(by_block);
}

/* Ranks that suit tables which have moved: the order of the VLs that packets in transit take. */
static void renew_link_ranks(struct lr_routes *routes, const struct lr_multicast *trees)
{
	const struct lr_topology *topology = routes->topology;

	if (!routes->link_rank || routes->switch_order)
		return;

	const uint8_t **lfts = lr_list_lfts(routes);
	struct lr_cdg *cdg = lr_cdg_keep_acyclic(
		lr_cdg_least(topology, LR_CABLES_ALL, routes->vl_map, lr_routes_sls(routes)), lfts,
		routes->lid_count, trees);

	if (cdg && routes->backbone)
		lr_cdg_reserve_backbone(cdg, routes->backbone);
	for (uint32_t sw = 0; cdg && sw < topology->switch_count; sw++) {
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			uint32_t port = topology->nodes[sw].first_port + topology->link_port[l];
			uint32_t vl = 31 - __builtin_clz(lr_cdg_vls(cdg, LR_FROM_ANY, port, 0) | 1);

			routes->link_rank[l] = cdg->rank[port * cdg->vl_count + vl];
		}
	}
	lr_cdg_free(cdg);
	free(lfts);
}

static void arrive(struct plotter *plotter, struct lr_routes *routes)
{
	lr_routes_unref(plotter->routes);
	plotter->routes = routes;
}

/* As many of the changes as the rule in force allows. Returns whether that was all of them. */
static bool move_towards(struct plotter *plotter, const struct lr_routes *target)
{
	for (uint32_t leg = 0; leg < MOST_LEGS && lr_has_changes(target, plotter->routes); leg++) {
		struct lr_routes *next = lr_routes_copy(plotter->routes, target->topology, 0);
		struct lr_transition way;

		lr_order_legal_moves(plotter->routes, target, plotter->trees,
				     plotter->route->cancel, &way);
		for (uint32_t wave = 0; wave < way.wave_count; wave++)
			cut_wave(plotter, way.writes + way.first_write[wave],
				 way.first_write[wave + 1] - way.first_write[wave], next);
		leg = way.wave_count ? leg : MOST_LEGS;
		lr_transition_clear(&way);
		renew_link_ranks(next, plotter->trees);
		arrive(plotter, next);
	}
	return !lr_has_changes(target, plotter->routes);
}

/* NULL if there are no groups, or no trees for them. */
static struct lr_multicast *trees_for(const struct plotter *plotter, const struct lr_routes *routes,
				      const struct lr_multicast *previous)
{
	struct lr_multicast *trees = NULL;
	struct lr_error no_trees;

	if (plotter->request->group_count)
		lr_route_multicast(routes, plotter->request->groups, plotter->request->group_count,
				   previous, &trees, &no_trees);
	return trees;
}

static void replace_trees(struct plotter *plotter, struct lr_multicast *trees)
{
	lr_multicast_unref(plotter->trees);
	plotter->trees = trees;
}

/* One step to other tables with their own rule, maps and labels, if that empties no entry. */
static bool leap(struct plotter *plotter, struct lr_routes *to)
{
	struct lr_verdict verdict;
	bool sound = lr_is_successor(plotter->route, to, plotter->routes, &verdict);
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

static void change_order(struct plotter *plotter, const uint32_t *wanted)
{
	struct lr_topology *topology = plotter->routes->topology;

	for (uint32_t stage = 0; stage < MOST_STAGES && !is_cancelled(plotter); stage++) {
		uint32_t *next = lr_next_order(topology, plotter->routes->switch_order, wanted);
		struct lr_routes *both = next ? lr_obey_also(plotter->routes, next) : NULL;

		if (!both || !move_towards(plotter, both)) {
			lr_routes_unref(both);
			free(next);
			return;
		}
		add_step(plotter, (struct lr_course_step){ .switch_order = next });
		memcpy(both->switch_order, next, topology->switch_count * sizeof(*next));
		arrive(plotter, both);
		replace_trees(plotter, trees_for(plotter, both, plotter->trees));
	}
}

/* By way of the nearest tables that obey it: the fewer routes move, the likelier they can. */
static void adopt_order(struct plotter *plotter, const struct lr_routes *fresh)
{
	struct lr_routes *nearest = lr_repair(&(struct lr_repair){ .topology = fresh->topology,
								   .base = plotter->routes,
								   .installed = plotter->routes,
								   .order = fresh->switch_order,
								   .vl_map = fresh->vl_map,
								   .policy_sls = fresh->policy_sls,
								   .distrust = true });

	if (!nearest)
		return;
	lr_carry_labels(nearest, fresh);
	free(nearest->link_rank);
	free(nearest->backbone);
	nearest->link_rank = NULL;
	nearest->backbone = NULL;
	move_towards(plotter, nearest);
	leap(plotter, nearest);
	lr_routes_unref(nearest);
}

/* The entries of LIDs that nobody owns are worth no write. */
static struct lr_routes *with_unowned_lids(const struct lr_routes *fresh,
					   const struct lr_routes *installed)
{
	struct lr_routes *target = lr_routes_copy(fresh, fresh->topology, installed->lid_count);
	uint32_t *owner = lr_ends_by_lid(fresh->topology);

	for (uint32_t sw = 0; sw < fresh->topology->switch_count; sw++)
		for (uint32_t lid = 0; lid < installed->lid_count; lid++)
			if (owner[lid] == LR_NONE)
				lr_lft(target, sw)[lid] = lr_lft(installed, sw)[lid];
	free(owner);
	return target;
}

static bool reach_fresh(struct plotter *plotter, const struct lr_routes *fresh)
{
	if (fresh->switch_order && plotter->routes->switch_order)
		change_order(plotter, fresh->switch_order);
	else if (fresh->switch_order)
		adopt_order(plotter, fresh);

	struct lr_routes *target = with_unowned_lids(fresh, plotter->routes);

	move_towards(plotter, target);

	bool reached = !is_cancelled(plotter) && leap(plotter, target);

	lr_routes_unref(target);
	return reached;
}

static void drop_steps(struct lr_course *course)
{
	while (course->step_count--) {
		lr_routes_unref(course->steps[course->step_count].routes);
		free(course->steps[course->step_count].writes);
		free(course->steps[course->step_count].switch_order);
	}
	course->step_count = course->blocks = 0;
	course->after = course->before;
}

static void plot(struct plotter *plotter, const struct lr_routes *fresh)
{
	struct lr_course *course = plotter->course;

	plotter->trees = trees_for(plotter, plotter->routes, plotter->request->multicast);
	course->after = reach_fresh(plotter, fresh) ? course->fresh
						    : lr_balance_of(plotter->routes, fresh,
								    plotter->route->proof.threads);
	/* Half of the gain that was worth a look is worth having. */
	if (!lr_is_gain(course->before, course->after, plotter->request->least_gain / 2,
			course->topology->host_count))
		drop_steps(course);
	lr_multicast_unref(plotter->trees);
}

/* Maps that an engine made for each pair of ports know no stand-ins. */
static struct lr_routes *populate(const struct lr_routes *installed)
{
	struct lr_topology *populated = lr_topology_populated(installed->topology);
	struct lr_routes *routes = lr_routes_copy(installed, populated, 0);

	lr_topology_unref(populated);
	return routes ? routes : lr_routes_copy(installed, installed->topology, 0);
}

static int route_afresh(const struct lr_route_request *route, const struct lr_routes *known,
			struct lr_routes **fresh, struct lr_error *error)
{
	struct lr_verdict verdict;

	if (known && known->topology->host_count == route->topology->host_count &&
	    (*fresh = lr_routes_copy(known, route->topology, 0)))
		return 0;

	int status = lr_route(route, fresh, &verdict, error);

	lr_verdict_clear(&verdict);
	return status;
}

int lr_course_plot(const struct lr_course_request *request, struct lr_course **course,
		   struct lr_error *error)
{
	const struct lr_routes *installed = request->route.installed;
	struct lr_route_request route = request->route;
	struct lr_course *made = *course = lr_alloc(1, sizeof(*made));
	struct plotter plotter = { .request = request, .route = &route, .course = made };
	struct lr_routes *fresh = NULL;
	int status = 0;

	/* What cannot be mended is routed afresh at every change. */
	if (!lr_can_be_mended(installed) || !installed->topology->link_count) {
		made->before = lr_balance_of(installed, installed, route.proof.threads);
		made->after = made->fresh = made->before;
		return 0;
	}
	route.installed = plotter.routes = populate(installed);
	route.topology = made->topology = lr_topology_ref(plotter.routes->topology);
	made->lid_count = plotter.routes->lid_count;
	status = route_afresh(&route, request->fresh, &fresh, error);
	if (!status) {
		made->fresh = lr_balance_of(fresh, fresh, route.proof.threads);
		made->before = made->after =
			lr_has_changes(fresh, plotter.routes) || fresh->path_lid
				? lr_balance_of(plotter.routes, fresh, route.proof.threads)
				: made->fresh;
		if (lr_can_be_mended(fresh) &&
		    lr_is_gain(made->before, made->fresh, request->least_gain,
			       made->topology->host_count))
			plot(&plotter, fresh);
	}
	if (is_cancelled(&plotter))
		status = lr_fail(error, -ECANCELED, "the comparison was cancelled");
	lr_routes_unref(fresh);
	lr_routes_unref(plotter.routes);
	if (status) {
		lr_course_free(made);
		*course = NULL;
	}
	return status;
}

void lr_course_free(struct lr_course *course)
{
	if (!course)
		return;
	drop_steps(course);
	lr_topology_unref(course->topology);
	free(course->steps);
	free(course);
}

/* A link that is to be avoided is the only way, so no route can move onto it. */
static bool links_are_live(const struct lr_topology *topology)
{
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			const struct lr_port *port =
				lr_node_port(topology, sw, topology->link_port[l]);

			if (!(port->avoid | topology->ports[port->peer].avoid) &&
			    port->state != LR_STATE_ACTIVE)
				return false;
		}
	}
	return true;
}

struct lr_routes *lr_course_tables(const struct lr_course *course, uint32_t step,
				   const struct lr_routes *installed,
				   const struct lr_multicast *multicast,
				   struct lr_topology *topology)
{
	if (step >= course->step_count || !lr_same_layout(course->topology, topology) ||
	    !lr_same_layout(installed->topology, topology) || !links_are_live(topology))
		return NULL;
	if (course->steps[step].routes)
		return lr_routes_copy(course->steps[step].routes, topology, 0);

	struct lr_routes *next = lr_routes_copy(installed, topology, course->lid_count);

	if (!next)
		return NULL;
	apply_writes(next, &course->steps[step]);
	renew_link_ranks(next, multicast);
	if (course->steps[step].switch_order) {
		free(next->switch_order);
		next->switch_order = lr_copy(course->steps[step].switch_order,
					     topology->switch_count, sizeof(uint32_t));
	}
	return next;
}
