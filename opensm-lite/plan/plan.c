#include "plan/schedule.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* One newcomer must not move LIDs that are in service, nor let in traffic that it cannot route. */
static void set_aside_switches(struct plan *plan)
{
	uint16_t top_lid = leases_top_lid(&plan->leases);

	FOR_EACH_DEVICE (plan->fabric, device) {
		if (!device_is_switch(device) || !device->sw.lft_capacity ||
		    device == plan->fabric->local)
			continue;
		if (device_is_stuck(device) && !device_has_live_trunk(device))
			device->excluded = true;
		if (device->sw.lft_capacity <= top_lid && !device_has_live_trunk(device)) {
			device->excluded = true;
			fabric_trouble(
				plan->fabric, device, 0, TROUBLE_UNUSABLE,
				"holds %u LIDs, but LID %u is in service: the switch is left out",
				device->sw.lft_capacity, top_lid);
		}
	}
}

static int fail_without_link(struct plan *plan)
{
	const struct device *peer = plan->fabric->local->ports[plan->fabric->local_port].peer;
	struct trouble trouble =
		peer ? device_first_trouble(peer, plan->config) : (struct trouble){ 0 };

	if (trouble.text[0])
		return lr_fail(&plan->error, -ENETDOWN,
			       "the local port leads to nothing usable: %s", trouble.text);
	return lr_fail(&plan->error, -ENETDOWN,
		       "the local port has no usable link: check its cable and what it leads to");
}

int plan_topology(struct plan *plan)
{
	struct lr_builder *builder = lr_builder_new();

	plan->error.text[0] = '\0';
	lr_schedule_clear(&plan->schedule);
	frozen_clear(&plan->frozen);
	policy_unref(plan->policy);
	plan->policy = NULL;
	set_aside_switches(plan);
	leases_add_absent(&plan->leases, builder);
	plan->fabric->changed = false;

	int result = fabric_freeze(plan->fabric, plan->config, plan->drains, plan->drain_count,
				   builder, &plan->frozen, &plan->error);

	if (result)
		return result;
	if (!plan->fabric->local->ports[plan->fabric->local_port].known)
		return lr_fail(&plan->error, -EIO,
			       "the local port cannot be read: check its adapter or switch");
	if (plan->frozen.local_end == LR_NONE)
		return fail_without_link(plan);
	plan->policy = policy_new(plan->config, plan->frozen.topology,
				  plan->frozen.topology->ends[plan->frozen.local_end].guid);
	return 0;
}

int plan_lids(struct plan *plan)
{
	int result =
		leases_assign(&plan->leases, plan->frozen.topology, plan->lmc, plan->reassign_lids,
			      plan->wall_ms, &plan->lease_changes, &plan->error);

	plan->reassign_lids &= result != 0;
	/* The manager's own may be among them, and every port holds that. */
	if (plan->lease_changes.moved_lids)
		fabric_unsettle(plan->fabric);
	return plan->frozen.topology->ends[plan->frozen.local_end].lid ? 0 : result;
}

static void log_engine(void *context, uint32_t level, const char *text)
{
	const struct plan *plan = context;

	log_say(plan->log, (int)level, "%s", text);
}

static struct lr_routes *inherit_routes(const struct plan *plan)
{
	const struct lr_topology *topology = plan->frozen.topology;
	uint32_t count = 0;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (device_needs_whole_lft(plan->frozen.devices[sw]))
			return NULL;

	struct lr_routes *routes = frozen_routes(&plan->frozen);

	if (!routes)
		return NULL;

	uint32_t *order = lr_alloc(topology->switch_count, sizeof(*order));
	bool *listed = lr_alloc(topology->switch_count, sizeof(*listed));

	for (uint32_t i = 0; i < plan->switch_order_count; i++) {
		uint32_t sw = lr_find_node(topology, plan->switch_order[i]);

		if (sw < topology->switch_count && !listed[sw]) {
			listed[sw] = true;
			order[count++] = sw;
		}
	}
	for (uint32_t sw = 0, stored = count; stored && sw < topology->switch_count; sw++)
		if (!listed[sw])
			order[count++] = sw;
	free(listed);
	memcpy(routes->asked, plan->stored_engines, sizeof(routes->asked));
	if (count)
		routes->switch_order = order;
	else
		free(order);
	return routes;
}

static void remember_order(struct plan *plan)
{
	const struct lr_routes *routes = plan->update.routes;
	uint32_t count = routes->switch_order ? routes->topology->switch_count : 0;
	uint64_t *guids = lr_alloc(count, sizeof(*guids));

	for (uint32_t i = 0; i < count; i++)
		guids[i] = routes->topology->nodes[routes->switch_order[i]].guid;
	plan->order_changed |=
		count != plan->switch_order_count ||
		(count && memcmp(guids, plan->switch_order, count * sizeof(*guids)) != 0);
	plan->order_changed |= strcmp(plan->stored_engines, routes->asked) != 0;
	memcpy(plan->stored_engines, routes->asked, sizeof(plan->stored_engines));
	free(plan->switch_order);
	plan->switch_order = guids;
	plan->switch_order_count = count;
}

static struct lr_route_request request_for(const struct policy *policy, uint32_t local_end)
{
	const struct config *config = policy->config;

	return (struct lr_route_request){
		.topology = policy->topology,
		.engines = config->routing_engine,
		.fall_back = true,
		.root_guids = config->root_guids,
		.root_count = config->root_count,
		.options = (const char *const *)config->engine_option_list,
		.proof = { .manager_guid = policy->topology->ends[local_end].guid,
			   .policy_sls = policy->sls,
			   .threads = config->engine_threads },
		.timeout_ms = config->engine_timeout,
		.replay_dir = config->state_dir,
	};
}

int plan_try_engines(const struct policy *policy, uint32_t local_end, struct lr_error *error)
{
	struct lr_route_request request = request_for(policy, local_end);
	struct lr_verdict verdict = { 0 };
	struct lr_routes *routes = NULL;
	int result = lr_route(&request, &routes, &verdict, error);

	if (!result) {
		result = policy_check_routes(policy, routes, error);
		lr_routes_unref(routes);
	}
	lr_verdict_clear(&verdict);
	return result;
}

static int update_routes(struct plan *plan)
{
	struct lr_routes *inherited =
		plan->update.routes || plan->reroute ? NULL : inherit_routes(plan);
	struct lr_update update = { 0 };
	struct lr_update_request request = {
		.route = request_for(plan->policy, plan->frozen.local_end),
		.home = plan->reroute ? NULL : plan->update.home,
		.inherited = inherited,
	};

	request.route.installed = plan->reroute ? NULL : plan->update.routes;
	request.route.cancel = &plan->cancel;
	request.route.log = log_engine;
	request.route.context = plan;

	int result = lr_update_routes(&request, &update, &plan->error);

	lr_routes_unref(inherited);
	if (!result)
		result = policy_check_routes(plan->policy, update.routes, &plan->error);
	if (result) {
		lr_update_clear(&update);
		return result;
	}
	lr_update_clear(&plan->update);
	plan->update = update;
	plan->reroute = false;
	remember_order(plan);
	return 0;
}

void plan_multicast(struct plan *plan)
{
	struct lr_multicast *previous =
		plan->multicast ? plan->multicast : frozen_multicast(&plan->frozen);

	plan->multicast = NULL;
	if (lr_route_multicast(plan->update.routes, plan->groups, plan->group_count, previous,
			       &plan->multicast, &plan->error))
		plan->multicast = lr_multicast_new(plan->frozen.topology, NULL, 0);
	lr_multicast_unref(previous);
	/* It never shrinks: each change costs a Set on every switch. */
	plan->mft_blocks = LR_MAX(plan->mft_blocks, 1);
	for (uint32_t i = 0; i < plan->group_count; i++)
		plan->mft_blocks =
			LR_MAX(plan->mft_blocks,
			       (plan->groups[i].mlid - LR_FIRST_MLID) / MLIDS_PER_BLOCK + 1U);
}

int plan_routes(struct plan *plan)
{
	if (!frozen_refresh(&plan->frozen))
		return -EAGAIN;
	if (!plan->frozen.topology->ends[plan->frozen.local_end].lid)
		return lr_fail(&plan->error, -EIO, "the local port did not take its LID");

	int result = update_routes(plan);

	if (result)
		return result;
	plan_multicast(plan);
	return plan_schedule(plan);
}

void plan_forget(struct plan *plan)
{
	lr_schedule_clear(&plan->schedule);
	lr_update_clear(&plan->update);
	lr_multicast_unref(plan->multicast);
	plan->multicast = NULL;
	frozen_clear(&plan->frozen);
	policy_unref(plan->policy);
	plan->policy = NULL;
	leases_suspend(&plan->leases);
}

void plan_clear(struct plan *plan)
{
	plan_forget(plan);
	leases_clear(&plan->leases);
	lease_changes_clear(&plan->lease_changes);
	config_unref(plan->config);
	lr_routes_unref(plan->in_force);
	free(plan->drains);
	lr_routes_unref(plan->feasible);
	free(plan->switch_order);
}
