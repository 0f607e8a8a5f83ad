/* Up/down routing over a searched switch order. See opensm-lite-routing(7). */
#include "router.h"

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	uint32_t *order = services->table(services->host, LR_TABLE_SWITCH_ORDER);

	return router_answer(output, router_run(input, output, services, ORDER_SEARCHED, order));
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(lr_engine_v1),
	.name = "updn",
	.summary = "up/down routes for any topology, balanced by load and link speed",
	.route = route,
	.option_names = (const char *const[]){ NULL },
};
