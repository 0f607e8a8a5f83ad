/* Nearly shortest paths with no credit loop, on two VLs and any one SL. */
#include "starts.h"

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	struct turns_settings settings = { .vls = 2, .seed = 1 };
	struct lr_search *search;

	if (!turns_read_options(input, output, &settings))
		return LR_FAILED;

	uint32_t answer = turns_route(input, output, services, &settings, &search);

	lr_search_free(search);
	return answer;
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(lr_engine_v1),
	.name = "turns",
	.summary = "nearly shortest paths for any topology, on two VLs and any one SL",
	.route = route,
	.option_names = (const char *const[]){ "vls", "rounds", "seed", NULL },
	.option_help = (const char *const[]){ "1 or 2 VLs on trunks; the default is 2",
					      "of the search; the default goes by size",
					      "picks another search; the default is 1" },
};
