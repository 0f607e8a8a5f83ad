/* Up/down routing over a searched switch order. See opensm-lite-routing(7). */
#include "router.h"

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	struct router router;

	return router_answer(output, router_run(&router, input, output, services, 0));
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(lr_engine_v1),
	.name = "updn",
	.summary = "up/down routes for any topology, balanced by load and link speed",
	.route = route,
	.option_names = (const char *const[]){ NULL },
};
