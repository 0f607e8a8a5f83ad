#include "starts.h"

#include "../updn/router.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Effort is counted in links visited, never in time: results must repeat. */
static const double ANNEALING_WORK = 4e7, IMPROVING_WORK = 3e7, MOST_WORK_A_ROUND = 1e8;

enum { MOST_ROUNDS = 200, MOST_ASKED_ROUNDS = 100000, LEAST_ANNEALING = 4, LEAST_IMPROVING = 2 };

/* Annealing finds shorter paths where cables abound; legal moves do better where they are few. */
enum { FROM_UPDN, ANNEALED, START_COUNT };

struct start {
	struct lr_search_setup setup;
	struct lr_search *search; /* NULL if it would take too long */
	uint8_t *backbone;
	struct lr_search_result result;
	double ebb;
};

struct race {
	const uint32_t *order;
	uint32_t rounds;
	struct start starts[START_COUNT];
};

static bool read_number(const char *const *option, uint32_t least, uint32_t most, uint32_t *number,
			struct lr_output *output)
{
	char *end;

	errno = 0;

	long long value = strtoll(option[1], &end, 10);

	if (!errno && end != option[1] && !*end && value >= least && value <= most) {
		*number = (uint32_t)value;
		return true;
	}
	snprintf(output->reason, sizeof(output->reason),
		 "the option %s takes a number from %u to %u, not \"%.64s\"", option[0], least,
		 most, option[1]);
	return false;
}

bool turns_read_options(const struct lr_input *input, struct lr_output *output,
			struct turns_settings *settings)
{
	bool valid = true;

	for (const char *const *option = input->options; *option && valid; option += 2) {
		if (!strcmp(*option, "vls"))
			valid = read_number(option, 1, 2, &settings->vls, output);
		else if (!strcmp(*option, "rounds"))
			valid = read_number(option, 1, MOST_ASKED_ROUNDS, &settings->rounds,
					    output);
		else if (!strcmp(*option, "seed"))
			valid = read_number(option, 0, UINT32_MAX, &settings->seed, output);
	}
	return valid;
}

static bool is_cancelled(const void *context)
{
	const struct lr_services *services = context;

	return services->cancelled(services->host);
}

struct lr_search_setup turns_setup(const struct lr_input *input, uint8_t *lft,
				   const struct lr_services *services,
				   const struct turns_settings *settings)
{
	return (struct lr_search_setup){ .input = input,
					 .lft = lft,
					 .two_vls = settings->vls > 1,
					 .seed = settings->seed,
					 .cancelled = is_cancelled,
					 .context = services };
}

static void run_start(void *context, uint32_t index, uint32_t worker)
{
	struct race *race = context;
	struct start *start = &race->starts[index];
	const struct lr_input *input = start->setup.input;
	uint32_t rounds = race->rounds;

	(void)worker;
	if (index == FROM_UPDN) {
		if (!rounds)
			rounds = clamp(lr_search_rounds(input, IMPROVING_WORK), LEAST_IMPROVING,
				       MOST_ROUNDS / 2);
		start->search = lr_search_from_order(&start->setup, race->order);
		lr_search_improve(start->search, rounds, false);
	} else if (rounds || lr_search_rounds(input, MOST_WORK_A_ROUND)) {
		if (!rounds)
			rounds = clamp(lr_search_rounds(input, ANNEALING_WORK), LEAST_ANNEALING,
				       MOST_ROUNDS);
		start->search = lr_search_scattered(&start->setup);
		lr_search_anneal(start->search, rounds);
	}
	if (start->search)
		start->result = lr_search_finish(start->search, start->backbone);
}

static bool is_better(const struct start *one, const struct start *other)
{
	double load = one->result.peak / other->result.peak, ebb = one->ebb / other->ebb;
	bool loads_alike = load <= LR_PEAK_MARGIN && load * LR_PEAK_MARGIN >= 1;
	bool ebbs_alike = ebb <= LR_EBB_MARGIN && ebb * LR_EBB_MARGIN >= 1;

	return load == 1 || (loads_alike && !ebbs_alike) ? ebb > 1 : load < 1;
}

/* Leaves the best tables in the output, and frees the other search. */
static struct start *keep_best(struct race *race, struct lr_output *output,
			       const struct lr_services *services, size_t lft_bytes)
{
	struct start *best = NULL;

	for (struct start *start = race->starts; start < race->starts + START_COUNT; start++) {
		if (!start->search)
			continue;
		memcpy(output->lft, start->setup.lft, lft_bytes);
		start->ebb = services->ebb(services->host);
		if (!best || is_better(start, best))
			best = start;
	}
	for (struct start *start = race->starts; start < race->starts + START_COUNT; start++)
		if (start != best)
			lr_search_free(start->search);
	if (best)
		memcpy(output->lft, best->setup.lft, lft_bytes);
	return best;
}

static void publish(const struct start *best, const struct lr_services *services)
{
	const struct lr_input *input = best->setup.input;

	memcpy(services->table(services->host, LR_TABLE_BACKBONE), best->backbone,
	       input->link_count);
	if (lr_search_uses_two_vls(&best->setup)) {
		uint64_t *maps = services->table(services->host, LR_TABLE_VL_BY_PORT_KIND);

		maps[3] = LR_ALL_ON_VL1;
	}
	services->figure(services->host, "vls", 1 + lr_search_uses_two_vls(&best->setup));
	services->figure(services->host, "escapes", best->result.escapes);
}

uint32_t turns_route(const struct lr_input *input, struct lr_output *output,
		     const struct lr_services *services, const struct turns_settings *settings,
		     struct lr_search **search)
{
	size_t lft_bytes = (size_t)input->switch_count * input->lid_count;
	uint32_t *order = services->scratch(services->host, input->switch_count * sizeof(*order));
	struct race race = { .order = order, .rounds = settings->rounds };

	*search = NULL;
	if (input->link_count && !lr_search_fits(input)) {
		snprintf(output->reason, sizeof(output->reason),
			 "the switches have more than %d pairs of trunks: choose updn",
			 LR_SEARCH_MAX_TURNS);
		return LR_UNSUITABLE;
	}
	if (!router_run(input, output, services, ORDER_SEARCHED, order))
		return router_answer(output, false);
	/* Even an empty backbone gives later repairs their rule. */
	services->table(services->host, LR_TABLE_BACKBONE);
	if (!input->link_count)
		return LR_DONE;
	for (struct start *start = race.starts; start < race.starts + START_COUNT; start++) {
		uint8_t *lft = memcpy(services->scratch(services->host, lft_bytes), output->lft,
				      lft_bytes);

		start->setup = turns_setup(input, lft, services, settings);
		start->backbone = services->scratch(services->host, input->link_count);
	}
	services->parallel_for(services->host, START_COUNT, run_start, &race);

	struct start *best = keep_best(&race, output, services, lft_bytes);

	if (!best || is_cancelled(services)) {
		lr_search_free(best ? best->search : NULL);
		return router_answer(output, false);
	}
	publish(best, services);
	lr_search_move_to(best->search, output->lft);
	*search = best->search;
	return LR_DONE;
}
