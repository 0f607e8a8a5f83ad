#include "libroute/plan/refine.h"

#include "libroute/engine/input.h"
#include "libroute/repair/carry.h"
#include "libroute/search/relieve.h"

#include <stdlib.h>

/* Links to visit at most, so that large fabrics get fewer rounds. */
static const double WORK = 1e8;

enum { FEW_ROUNDS = 3, MOST_ROUNDS = 100 };

/* Tables that have no cycle on one VL have none on two. */
static void take_rule_of(struct lr_routes *routes, const struct lr_routes *fresh)
{
	if (!routes->backbone)
		routes->backbone = lr_alloc(routes->topology->link_count, 1);
	free(routes->switch_order);
	routes->switch_order = NULL;
	if (!routes->vl_map && lr_vl_map_is_paired(fresh->vl_map)) {
		routes->vl_map = lr_vl_map_paired(routes->topology);
		routes->policy_sls = fresh->policy_sls;
	}
	free(routes->vl_by_port_kind);
	free(routes->host_order);
	routes->vl_by_port_kind = NULL;
	routes->host_order = NULL;
	routes->host_order_count = 0;
	lr_carry_labels(routes, fresh);
}

static bool search_in(struct lr_routes *routes, const struct lr_routes *from, struct lr_job *job,
		      bool thorough)
{
	struct lr_search_setup setup = lr_job_search_setup(job, routes->lft);
	uint32_t rounds =
		LR_MIN(lr_search_rounds(&job->input, WORK), thorough ? MOST_ROUNDS : FEW_ROUNDS);
	struct lr_search *search = NULL;

	setup.path_lid = routes->path_lid ? lr_job_paths(job, routes, routes->path_lid) : NULL;
	setup.two_vls = routes->vl_map;
	setup.seed = 1;
	if (!routes->switch_order)
		search = from->switch_order ? lr_search_from_order(&setup, from->switch_order)
					    : lr_search_on_backbone(&setup, from->backbone);
	else if (rounds)
		search = lr_search_under_order(&setup, routes->switch_order);
	if (search) {
		lr_search_improve(search, LR_MAX(rounds, 1), !thorough);
		lr_search_finish(search, routes->switch_order ? NULL : routes->backbone);
	}
	if (routes->switch_order && !routes->path_lid)
		lr_relieve(&setup, routes->switch_order, true);
	lr_search_free(search);
	return search || routes->switch_order;
}

struct lr_routes *lr_refine(const struct lr_routes *from, const struct lr_refine_options *options)
{
	struct lr_route_request request = { .topology = from->topology, .cancel = options->cancel };
	struct lr_routes *routes = NULL;
	struct lr_error error;
	struct lr_job job;

	if ((!from->switch_order && !from->backbone) || from->path_sl || from->link_rank ||
	    (from->vl_map && !lr_vl_map_is_paired(from->vl_map)))
		return NULL;
	if (!lr_job_init(&job, &request, &error) && lr_search_fits(&job.input)) {
		routes = lr_routes_copy(from, from->topology, 0);
		if (options->fresh && options->fresh->backbone && !options->fresh->switch_order)
			take_rule_of(routes, options->fresh);
		/* Entries for LIDs that have left make the rows longer than an engine's. */
		job.input.lid_count = routes->lid_count;
		if (!routes->switch_order)
			lr_empty_unowned(routes);
		if (!search_in(routes, from, &job, options->thorough) || lr_job_cancelled(&job)) {
			lr_routes_unref(routes);
			routes = NULL;
		}
	}
	lr_job_clear(&job);
	return routes;
}
