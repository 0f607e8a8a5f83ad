/* The turn search, with further LIDs for the paths that one LID cannot hold. */
#include "../turns/starts.h"
#include "../updn/router.h"

#include <libroute/search/rename.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { DEFAULT_LMC = 2 };

static void report(const struct lr_conflicts *tally, const struct lr_input *input,
		   const struct lr_services *services)
{
	int64_t assigned = 0, lmc_needed = 0;

	for (uint32_t dest = 0; dest < input->dest_count; dest++)
		assigned += 1 << input->dest_lmc[dest];
	while (1u << lmc_needed < tally->most_lids_needed)
		lmc_needed++;
	services->figure(services->host, "lft_entries", input->lid_count);
	services->figure(services->host, "lids_assigned", assigned);
	services->figure(services->host, "lids_used", input->dest_count + tally->further_lids);
	services->figure(services->host, "lmc_needed", lmc_needed);
	services->figure(services->host, "conflicts_found",
			 tally->avoided + tally->renamed + tally->unresolved);
	services->figure(services->host, "conflicts_avoided", tally->avoided);
	services->figure(services->host, "conflicts_renamed", tally->renamed);
	services->figure(services->host, "conflicts_unresolved", tally->unresolved);
}

/* The paper's turn rule, for comparison. */
static uint32_t route_breadth_first(const struct lr_input *input, struct lr_output *output,
				    const struct lr_services *services, struct lr_search **search)
{
	uint32_t *order = services->table(services->host, LR_TABLE_SWITCH_ORDER);
	struct lr_search_setup setup =
		turns_setup(input, output->lft, services, &(struct turns_settings){ .vls = 1 });
	bool finished = router_run(input, output, services, ORDER_BREADTH_FIRST, order);

	*search = finished && lr_search_fits(input) ? lr_search_under_order(&setup, order) : NULL;
	return router_answer(output, finished);
}

static const char *rule_option(const struct lr_input *input)
{
	const char *rule = "search";

	for (const char *const *option = input->options; *option; option += 2)
		if (!strcmp(*option, "rule"))
			rule = option[1];
	return rule;
}

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	struct turns_settings settings = { .vls = 1, .seed = 1 };
	const char *rule = rule_option(input);
	struct lr_conflicts tally = { 0 };
	struct lr_search *search;
	uint32_t answer = LR_FAILED;

	if (!turns_read_options(input, output, &settings))
		return LR_FAILED;
	if (!strcasecmp(rule, "search"))
		answer = turns_route(input, output, services, &settings, &search);
	else if (!strcasecmp(rule, "bfs"))
		answer = route_breadth_first(input, output, services, &search);
	else
		snprintf(output->reason, sizeof(output->reason),
			 "the option rule takes search or bfs, not \"%.64s\"", rule);
	if (answer != LR_DONE)
		return answer;

	uint8_t *path_lid = services->table(services->host, LR_TABLE_PATH_LID);

	if (search)
		tally = lr_search_rename(search, path_lid);
	lr_search_free(search);
	report(&tally, input, services);
	return router_answer(output, !services->cancelled(services->host));
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(lr_engine_v1),
	.default_lmc = DEFAULT_LMC,
	.name = "renamed",
	.summary = "the routes of turns on one VL, with more LIDs for the paths that they give up",
	.route = route,
	.option_names = (const char *const[]){ "rule", "vls", "rounds", "seed", NULL },
	.option_help = (const char *const[]){ "search, or bfs for breadth-first up/down",
					      "1 or 2 VLs on trunks; the default is 1",
					      "as for turns", "as for turns" },
};
