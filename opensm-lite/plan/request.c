#include "plan/request.h"

#include "config/policy.h"

#include <stdlib.h>

static int check_qos(void *config, const struct lr_routes *routes, struct lr_error *error)
{
	struct policy *policy = policy_new(config, routes->topology, 0);
	int result = policy_check_routes(policy, routes, error);

	policy_unref(policy);
	return result;
}

struct lr_policy plan_request(struct config *config, const struct drain_record *drains,
			      uint32_t drain_count)
{
	uint32_t count = drain_count + config->drain_count;
	struct lr_drain *all = lr_alloc(count, sizeof(*all));

	for (uint32_t i = 0; i < count; i++) {
		const struct drain_record *drain =
			i < drain_count ? &drains[i] : &config->drains[i - drain_count];

		all[i] = (struct lr_drain){ drain->node_guid, drain->port, drain->forced };
	}
	return (struct lr_policy){
		.engines = config->routing_engine,
		.engine_options = (const char *const *)config->engine_option_list,
		.engine_timeout_ms = config->engine_timeout,
		.root_guids = config->root_guids,
		.root_count = config->root_count,
		.lmc = config->lmc,
		.lmc_set = config->lmc_set,
		.reassign_lids = config->reassign_lids,
		.drains = all,
		.drain_count = count,
		.max_vls = LR_MIN(1U << (config->max_op_vls - 1), 15),
		.sls = policy_sls(config),
		.qos = { config->qos ? check_qos : NULL, config },
	};
}

void plan_request_clear(struct lr_policy *policy)
{
	free((struct lr_drain *)policy->drains);
	*policy = (struct lr_policy){ 0 };
}
