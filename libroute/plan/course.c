#include "libroute/plan/course.h"

#include "libroute/plan/plotter.h"
#include "libroute/plan/refine.h"
#include "libroute/plan/update.h"
#include "libroute/proof/acyclic.h"
#include "libroute/repair/carry.h"
#include "libroute/repair/repair.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Shares of the gain that was worth a look: to be near enough, and to be worth some more steps. */
static const double NEAR = 0.5, WORTH_STEPS = 0.2;
/* What pays for a change of order, during which some links carry many times their load. */
static const double WORTH_A_DETOUR = 0.1;

/* One way towards the fresh tables, up to the best that it has come by. */
struct way {
	struct lr_plotter plotter;
	const struct lr_course *course;
	const struct lr_routes *fresh;
	struct lr_balance best;
	uint32_t best_steps;
};

static bool is_gain(const struct way *way, struct lr_balance from, struct lr_balance to,
		    double share)
{
	return lr_is_gain(from, to, way->plotter.request->least_gain * share,
			  way->course->topology->host_count);
}

static void take_stock(struct way *way)
{
	const struct lr_plotter *plotter = &way->plotter;
	struct lr_balance reached =
		lr_balance_of(plotter->routes, way->fresh, plotter->request->route.proof.threads);

	if (is_gain(way, way->best, reached, WORTH_STEPS)) {
		way->best = reached;
		way->best_steps = plotter->step_count;
	}
}

/* The entries of LIDs that nobody owns are worth no write, unless they close a cycle. */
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
	if (!lr_has_changes(target, fresh))
		return target;

	/* The verifier does not look at them. */
	struct lr_cdg *cdg = lr_cdg_acyclic_of(target);

	if (!cdg)
		lr_empty_unowned(target);
	lr_cdg_free(cdg);
	return target;
}

static void go_straight(struct way *way)
{
	struct lr_plotter *plotter = &way->plotter;

	if (way->fresh->switch_order && !lr_plot_order(plotter, way->fresh->switch_order))
		return;

	struct lr_routes *target = with_unowned_lids(way->fresh, plotter->routes);

	lr_plot_moves(plotter, target);
	if (!lr_is_cancelled(&plotter->request->route) && lr_plot_leap(plotter, target)) {
		way->best = way->course->fresh;
		way->best_steps = plotter->step_count;
	}
	lr_routes_unref(target);
}

/* The same entries under the rule and the maps of `refined`, which allow all that they did. */
static bool widen_rule(struct lr_plotter *plotter, const struct lr_routes *refined)
{
	const struct lr_routes *from = plotter->routes;

	if (!refined->switch_order == !from->switch_order && !refined->vl_map == !from->vl_map)
		return true;

	struct lr_routes *same = lr_routes_copy(refined, refined->topology, 0);

	memcpy(same->lft, from->lft, (size_t)from->topology->switch_count * from->lid_count);

	bool arrived = lr_plot_leap(plotter, same);

	lr_routes_unref(same);
	return arrived;
}

static void refine(struct way *way, const struct lr_routes *from, bool thorough)
{
	struct lr_plotter *plotter = &way->plotter;
	struct lr_refine_options options = { way->fresh, thorough, plotter->request->route.cancel };
	struct lr_routes *refined = is_gain(way, way->best, way->course->fresh, NEAR)
					    ? lr_refine(from, &options)
					    : NULL;

	if (refined && widen_rule(plotter, refined)) {
		lr_plot_moves(plotter, refined);
		take_stock(way);
	}
	lr_routes_unref(refined);
}

/* Between two unrelated results of a search no order of writes need exist. */
static void go_by_refining(struct way *way)
{
	refine(way, way->plotter.routes, false);
	refine(way, way->plotter.routes, true);
}

/* A backbone that has grown with the fabric limits that. A search starts from updn's order. */
static void go_by_new_order(struct way *way)
{
	struct lr_route_request route = way->plotter.request->route;
	struct lr_routes *ordered;
	struct lr_verdict verdict;
	struct lr_error none;

	if (way->fresh->switch_order || !way->fresh->backbone ||
	    !lr_is_gain(way->course->after, way->course->fresh, WORTH_A_DETOUR,
			route.topology->host_count))
		return;
	route.engines = "updn";
	route.installed = NULL;
	route.qos.check = NULL;
	if (!lr_route(&route, &ordered, &verdict, &none) &&
	    lr_plot_order(&way->plotter, ordered->switch_order)) {
		struct lr_routes *start = with_unowned_lids(ordered, way->plotter.routes);

		refine(way, start, true);
		refine(way, way->plotter.routes, false);
		lr_routes_unref(start);
	}
	lr_verdict_clear(&verdict);
	lr_routes_unref(ordered);
}

static void take_way(struct lr_course *course, struct way *way)
{
	struct lr_plotter *plotter = &way->plotter;

	lr_drop_steps(course->steps, &course->step_count, 0);
	free(course->steps);
	lr_drop_steps(plotter->steps, &plotter->step_count, way->best_steps);
	course->steps = plotter->steps;
	course->step_count = plotter->step_count;
	course->after = way->best;
	course->blocks = 0;
	for (uint32_t i = 0; i < course->step_count; i++)
		course->blocks += course->steps[i].write_count;
	plotter->steps = NULL;
	plotter->step_count = 0;
}

static void plot(struct lr_course *course, const struct lr_course_request *request,
		 const struct lr_routes *fresh)
{
	static void (*const ways[])(struct way * way) = { go_straight, go_by_refining,
							  go_by_new_order };

	for (size_t i = 0; i < LR_COUNT(ways) && !lr_is_cancelled(&request->route) &&
			   lr_is_gain(course->after, course->fresh, request->least_gain,
				      course->topology->host_count);
	     i++) {
		struct way way = { lr_plotter_new(request), course, fresh, course->before, 0 };

		ways[i](&way);
		if (is_gain(&way, course->after, way.best, NEAR))
			take_way(course, &way);
		lr_plotter_clear(&way.plotter);
	}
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

static int compare(struct lr_course *course, const struct lr_course_request *request,
		   struct lr_error *error)
{
	const struct lr_routes *installed = request->route.installed;
	uint32_t threads = request->route.proof.threads;
	struct lr_routes *fresh;
	int status = route_afresh(&request->route, request->fresh, &fresh, error);

	if (status)
		return status;
	course->fresh = course->before = lr_balance_of(fresh, fresh, threads);
	if (lr_has_changes(fresh, installed) || fresh->path_lid)
		course->before = lr_balance_of(installed, fresh, threads);
	course->after = course->before;
	if (lr_can_be_mended(fresh))
		plot(course, request, fresh);
	lr_routes_unref(fresh);
	if (lr_is_cancelled(&request->route))
		return lr_fail(error, -ECANCELED, "the comparison was cancelled");
	return 0;
}

int lr_course_plot(const struct lr_course_request *request, struct lr_course **course,
		   struct lr_error *error)
{
	const struct lr_routes *installed = request->route.installed;
	struct lr_course *made = *course = lr_alloc(1, sizeof(*made));

	/* What cannot be mended is routed afresh at every change. */
	if (!lr_can_be_mended(installed) || !installed->topology->link_count) {
		made->before = lr_balance_of(installed, installed, request->route.proof.threads);
		made->after = made->fresh = made->before;
		return 0;
	}

	struct lr_course_request populated = *request;
	struct lr_routes *start = populate(installed);

	populated.route.installed = start;
	populated.route.topology = made->topology = lr_topology_ref(start->topology);
	made->lid_count = start->lid_count;

	int status = compare(made, &populated, error);

	lr_routes_unref(start);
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
	lr_drop_steps(course->steps, &course->step_count, 0);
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
				   const struct lr_routes *installed, struct lr_topology *topology)
{
	if (step >= course->step_count || !lr_same_layout(course->topology, topology) ||
	    !lr_same_layout(installed->topology, topology) || !links_are_live(topology))
		return NULL;
	if (course->steps[step].routes)
		return lr_routes_copy(course->steps[step].routes, topology, 0);

	struct lr_routes *next = lr_routes_copy(installed, topology, course->lid_count);

	if (!next)
		return NULL;
	lr_apply_writes(next, &course->steps[step]);
	if (course->steps[step].switch_order) {
		free(next->switch_order);
		next->switch_order = lr_copy(course->steps[step].switch_order,
					     topology->switch_count, sizeof(uint32_t));
	}
	return next;
}
