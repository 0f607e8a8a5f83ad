#include "search.h"

#include "grow.h"

#include <math.h>
#include <string.h>

/* Effort is counted in arcs visited for a batch of slots, never in time: results must repeat. */
enum { ESTIMATE_EFFORT = 1 << 20, GROWTH_EFFORT = 1 << 23, LEAST_ROOTS = 2, MOST_ROOTS = 32 };

/* Another order rewrites most tables, so it has to be this much better than the installed one. */
#define WORTH_A_CHANGE 1.03
/* Of equally good orders, as a symmetric fabric has, the first wins. */
#define MORE_THAN_ROUNDING 1.00001

struct searcher {
	struct growth growth;
	struct estimator estimator;
	uint32_t *order;
};

struct search {
	const struct fabric *fabric;
	struct searcher *searchers; /* one for each worker */
	uint32_t roots[MOST_ROOTS];
	uint32_t root_count;
	uint32_t rule_count;
	double strain[MOST_ROOTS * GROWTH_RULES];
};

static uint32_t cables_of(const struct lr_input *input, uint32_t sw)
{
	return input->first_link[sw + 1] - input->first_link[sw];
}

/* The best-cabled switch of each slice of the operator's roots or else of the edge switches. */
static void choose_roots(struct search *search, uint32_t wanted)
{
	const struct fabric *fabric = search->fabric;
	const struct lr_input *input = fabric->input;
	const uint32_t *pool = input->root_count ? input->roots : fabric->edges;
	uint32_t size = input->root_count ? input->root_count : fabric->edge_count;

	search->root_count = clamp(size, 1, wanted);
	for (uint32_t i = 0; i < size; i++) {
		uint32_t slice = i * search->root_count / size;

		if (!i || slice != (i - 1) * search->root_count / size ||
		    cables_of(input, pool[i]) > cables_of(input, search->roots[slice]))
			search->roots[slice] = pool[i];
	}
}

static void grow_candidate(struct search *search, uint32_t index, uint32_t worker, uint32_t *order)
{
	growth_run(&search->searchers[worker].growth, index % search->rule_count,
		   search->roots[index / search->rule_count], order);
}

static void judge_candidate(void *context, uint32_t index, uint32_t worker)
{
	struct search *search = context;
	struct searcher *searcher = &search->searchers[worker];

	search->strain[index] = INFINITY;
	if (fabric_cancelled(search->fabric))
		return;
	grow_candidate(search, index, worker, searcher->order);
	search->strain[index] = estimator_run(&searcher->estimator, searcher->order).strain;
}

static bool may_keep_installed(const struct lr_input *input)
{
	if (!input->installed_order)
		return false;
	for (uint32_t i = 0; i < input->root_count; i++)
		if (input->roots[i] == input->installed_order[0])
			return true;
	return !input->root_count;
}

struct estimate search_order(const struct fabric *fabric, enum order_choice choice, uint32_t *order)
{
	const struct lr_services *services = fabric->services;
	const struct lr_input *input = fabric->input;
	uint32_t arcs = input->link_count + input->switch_count;
	uint32_t samples =
		clamp(SLOTS * clamp(ESTIMATE_EFFORT / arcs, 1, 64), 0, fabric->edge_count);
	uint32_t effort = arcs * (samples / SLOTS + 1);
	struct search search = { .fabric = fabric };
	struct estimate estimate;
	uint32_t best = 0;

	search.searchers = fabric_array(fabric, services->workers, sizeof(*search.searchers));
	for (uint32_t worker = 0; worker < services->workers; worker++) {
		growth_init(&search.searchers[worker].growth, fabric);
		estimator_init(&search.searchers[worker].estimator, fabric, samples);
		search.searchers[worker].order =
			fabric_array(fabric, input->switch_count, sizeof(*order));
	}
	if (choice == ORDER_BREADTH_FIRST) {
		growth_run(&search.searchers->growth, GROW_BREADTH,
			   input->root_count ? input->roots[0] : 0, order);
		return estimator_run(&search.searchers->estimator, order);
	}
	/* Several roots name the top tier, and only one rule respects tiers. */
	search.rule_count = input->root_count > 1 ? 1 : GROWTH_RULES;
	choose_roots(&search,
		     clamp(GROWTH_EFFORT / effort / search.rule_count, LEAST_ROOTS, MOST_ROOTS));
	services->parallel_for(services->host, search.root_count * search.rule_count,
			       judge_candidate, &search);
	for (uint32_t i = 1; i < search.root_count * search.rule_count; i++)
		if (search.strain[i] * MORE_THAN_ROUNDING < search.strain[best])
			best = i;
	grow_candidate(&search, best, 0, order);
	estimate = estimator_run(&search.searchers->estimator, order);
	if (may_keep_installed(input)) {
		struct searcher *searcher = search.searchers;
		struct estimate installed;

		growth_run(&searcher->growth, GROW_AS_INSTALLED, input->installed_order[0],
			   searcher->order);
		installed = estimator_run(&searcher->estimator, searcher->order);
		if (installed.strain <= estimate.strain * WORTH_A_CHANGE) {
			memcpy(order, searcher->order, input->switch_count * sizeof(*order));
			return installed;
		}
	}
	return estimate;
}
