#include "libroute/engine/choose.h"

#include "libroute/search/relieve.h"
#include "libroute/tables/score.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One lost cable shows in nearly every long shift. */
enum { SHIFTS = 2 };

static const double TREE_MARGIN = 1.25;

bool lr_is_unbeatable(const struct lr_job *job, const struct lr_routes *routes)
{
	return job->input.switch_count == 1 ||
	       (routes->host_order_count &&
		lr_sample_shifts(routes, SHIFTS, job->request->proof.threads) == 1);
}

/* The loads stay with the routes, which nobody else has yet. */
static uint64_t max_load_of(const struct lr_job *job, struct lr_routes *routes)
{
	if (!routes->loads)
		routes->loads = lr_port_loads(routes, job->request->proof.threads);
	return lr_max_load(routes->topology, routes->loads, 0);
}

/*
 * Only ftree gives a host order. It also accepts a mesh in which some switches have no hosts, but
 * then loads the busiest link far more than updn does.
 */
bool lr_is_tree(const struct lr_job *job, const struct lr_contest *contest)
{
	struct lr_routes *first = contest->entries[0].routes;
	struct lr_routes *last = contest->entries[contest->count - 1].routes;

	return first->host_order &&
	       (double)max_load_of(job, first) <= TREE_MARGIN * (double)max_load_of(job, last);
}

void lr_contest_clear(struct lr_contest *contest)
{
	while (contest->count) {
		struct lr_contestant *entry = &contest->entries[--contest->count];

		lr_routes_unref(entry->routes);
		lr_verdict_clear(&entry->verdict);
	}
}

/* Nobody else has the routes yet. If the proof fails after all, they become what they were. */
static bool refine(const struct lr_job *job, struct lr_contestant *entry)
{
	struct lr_routes *routes = entry->routes;
	size_t bytes = (size_t)job->input.switch_count * routes->lid_count;
	double bound = lr_least_peak(&job->input) * lr_fastest_trunk(routes->topology);

	if (!routes->switch_order || routes->path_lid ||
	    (double)max_load_of(job, routes) <= bound * LR_NEAR_LEAST_PEAK)
		return false;

	struct lr_search_setup setup = lr_job_search_setup(job, routes->lft);
	uint8_t *before = lr_copy(routes->lft, bytes, 1);
	struct lr_verdict verdict = { 0 };
	bool refined = lr_relieve(&setup, routes->switch_order, true);

	lr_routes_forget(routes);
	if (refined)
		lr_verify(routes, &job->request->proof, &verdict);
	if (refined && (verdict.violation_count || verdict.breaks_order)) {
		memcpy(routes->lft, before, bytes);
		lr_routes_forget(routes);
		refined = false;
	}
	lr_verdict_clear(&verdict);
	free(before);
	return refined;
}

static uint32_t find_best(const struct lr_comparison *results, uint32_t count)
{
	uint64_t least = UINT64_MAX;
	uint32_t best = LR_NONE;

	for (uint32_t i = 0; i < count; i++)
		least = LR_MIN(least, results[i].max_load);
	for (uint32_t i = 0; i < count; i++)
		if ((double)results[i].max_load <= (double)least * LR_PEAK_MARGIN &&
		    (best == LR_NONE || results[i].ebb > results[best].ebb * LR_EBB_MARGIN))
			best = i;
	return best;
}

/* Refining lowers the busiest link but does not raise the bandwidth, so it saves no loser. */
static bool has_lost(const struct lr_comparison *results, uint32_t count, uint32_t index)
{
	for (uint32_t i = 0; i < count; i++)
		if (results[i].max_load <= results[index].max_load &&
		    (i < index ? results[index].ebb <= results[i].ebb * LR_EBB_MARGIN
			       : results[i].ebb > results[index].ebb * LR_EBB_MARGIN))
			return true;
	return false;
}

static struct lr_comparison measure(const struct lr_job *job, struct lr_routes *routes,
				    bool refined)
{
	struct lr_comparison result = { .max_load = max_load_of(job, routes),
					.ebb = lr_quick_ebb(routes, job->request->proof.threads),
					.refined = refined };

	snprintf(result.engine, sizeof(result.engine), "%s", routes->engine);
	return result;
}

struct lr_contestant lr_choose(const struct lr_job *job, struct lr_contest *contest)
{
	struct lr_comparison results[LR_MAX_COMPARED];
	struct lr_contestant *entries = contest->entries;
	uint32_t count = contest->count;

	if (count == 1)
		return entries[0];
	for (uint32_t i = 0; i < count; i++)
		results[i] = measure(job, entries[i].routes, false);
	for (uint32_t i = 0; i < count; i++)
		if (!has_lost(results, count, i) && refine(job, &entries[i]))
			results[i] = measure(job, entries[i].routes, true);

	uint32_t best = find_best(results, count);
	struct lr_routes *routes = entries[best].routes;

	memcpy(routes->compared, results, count * sizeof(*results));
	routes->compared_count = count;
	/* It follows the cabling, and so serves under any tables. */
	if (best && !routes->host_order) {
		routes->host_order = entries[0].routes->host_order;
		routes->host_order_count = entries[0].routes->host_order_count;
		entries[0].routes->host_order = NULL;
	}

	struct lr_contestant winner = entries[best];

	entries[best] = (struct lr_contestant){ 0 };
	lr_contest_clear(contest);
	return winner;
}
