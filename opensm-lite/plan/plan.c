#include "plan/plan.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void log_engine(void *log, uint32_t level, const char *text)
{
	log_say(log, (int)level, "%s", text);
}

static uint64_t manager_guid(const struct plan *plan)
{
	return device_end_port(plan->fabric->local, plan->fabric->local_port)->guid;
}

/* The daemon's own policy: it falls back to updn, and must reach every port. */
static struct lr_policy request_of(const struct plan *plan)
{
	struct lr_policy policy =
		plan_request(plan->config, plan->intent->drains, plan->intent->drain_count);

	policy.fall_back = policy.lmc_set = true;
	policy.lmc = plan->lmc;
	policy.reassign_lids = plan_reassigns_lids(plan);
	policy.manager_guid = manager_guid(plan);
	return policy;
}

static struct lr_plan_options options_for(const struct config *config, enum lr_mode mode,
					  const atomic_bool *cancel, struct log *log)
{
	return (struct lr_plan_options){ .mode = mode,
					 .flags = LR_PORTS_AS_FOUND,
					 .threads = config->engine_threads,
					 .replay_dir = config->state_dir,
					 .cancel = cancel,
					 .log = log_engine,
					 .context = log };
}

static struct lr_plan_options options_of(const struct plan *plan, enum lr_mode mode)
{
	return options_for(plan->config, mode, &plan->cancel, plan->log);
}

static void head_start_clear(struct head_start *head_start)
{
	lr_plan_unref(head_start->made);
	plan_request_clear(&head_start->policy);
	config_unref(head_start->config);
	lr_topology_unref(head_start->topology);
	*head_start = (struct head_start){ 0 };
}

void plan_head_start(void *head_start)
{
	struct head_start *job = head_start;
	struct lr_error repeated_by_plan_tables;

	job->options.flags |= LR_WITHOUT_WRITES;
	lr_plan_make(job->topology, &job->policy, NULL, &job->options, &job->made,
		     &repeated_by_plan_tables);
}

static int check_link(const struct plan *plan, struct lr_error *error)
{
	const struct device_port *local = &plan->fabric->local->ports[plan->fabric->local_port];

	if (!local->known)
		return lr_fail(error, -EIO,
			       "the local port cannot be read: check its adapter or switch");
	if (plan->device_map.local_end != LR_NONE)
		return 0;

	struct trouble trouble = local->peer ? device_first_trouble(local->peer, plan->config)
					     : (struct trouble){ 0 };

	if (trouble.text[0])
		return lr_fail(error, -ENETDOWN, "the local port leads to nothing usable: %s",
			       trouble.text);
	return lr_fail(error, -ENETDOWN,
		       "the local port has no usable link: check its cable and what it leads to");
}

/* Replaces the map's topology by one with drains and, unless `flags` say otherwise, LIDs. */
static int address(struct plan *plan, uint32_t flags, struct lr_error *error)
{
	struct lr_policy policy = request_of(plan);
	struct lr_lease *leases = leases_list(plan->intent, &plan->lease_uses);
	struct lr_plan *made;

	policy.leases = leases;
	policy.lease_count = plan->intent->lease_count;

	int result = lr_plan_make(plan->device_map.topology, &policy, NULL,
				  &(struct lr_plan_options){ .mode = LR_LIDS_ONLY, .flags = flags },
				  &made, error);

	if (!result) {
		plan->device_map.as_found = made->topology == plan->device_map.topology;
		lr_topology_unref(plan->device_map.topology);
		plan->device_map.topology = lr_topology_ref(made->topology);
		plan->lid_shortfall = made->shortfall;
		plan->lid_shortfall_reason = made->shortfall_reason;
	}
	lr_plan_unref(made);
	free(leases);
	plan_request_clear(&policy);
	return result;
}

/* While the fabric is as a reload tried it, the engine need not run again. */
static bool take_trial(struct plan *plan)
{
	if (!plan->trial || !lr_topology_equal(plan->trial->topology, plan->device_map.topology))
		return false;
	lr_topology_unref(plan->device_map.topology);
	plan->device_map.topology = lr_topology_ref(plan->trial->topology);
	plan->head_start.made = plan->trial;
	plan->trial = NULL;
	return true;
}

struct policy *plan_policy(const struct plan *plan)
{
	return policy_with_tenants(plan->config, plan->tenants, plan->device_map.topology,
				   manager_guid(plan));
}

static int map_devices(struct plan *plan, struct lr_error *error)
{
	const struct lr_topology *last = plan->routed ? plan->routed->topology : NULL;
	struct lr_builder *builder =
		last ? lr_builder_with_room(last->node_count, last->port_count) : lr_builder_new();

	leases_add_absent(plan->intent, builder);
	return fabric_map(plan->fabric, plan->config, builder, &plan->device_map, error);
}

void plan_make_room(void *context)
{
	struct plan *plan = context;

	lr_make_room(&plan->room, plan->room_wanted);
}

int plan_topology(struct plan *plan, bool assign_lids, struct lr_error *error)
{
	atomic_store(&plan->cancel, false);
	head_start_clear(&plan->head_start);
	device_map_clear(&plan->device_map);
	policy_unref(plan->policy);
	plan->policy = NULL;

	int result = map_devices(plan, error);

	if (result)
		return result;
	result = check_link(plan, error);
	if (!result && assign_lids)
		leases_drop_strays(plan->intent, &plan->lease_uses, &plan->device_map);
	if (!result)
		result = address(plan, assign_lids ? 0 : LR_PORTS_AS_FOUND, error);
	if (!result && assign_lids) {
		plan->lease_changes = leases_note(plan->intent, &plan->lease_uses,
						  plan->device_map.topology, plan->wall_ms);
		plan->assignments += !plan->lid_shortfall;
		if (!take_trial(plan) && !plan->routed)
			plan->head_start =
				(struct head_start){ lr_topology_ref(plan->device_map.topology),
						     config_ref(plan->config), request_of(plan),
						     options_of(plan, LR_FRESH), NULL };
	}
	plan->policy = plan_policy(plan);
	return result;
}

static struct lr_routes *inherit_routes(const struct plan *plan)
{
	const struct lr_topology *topology = plan->device_map.topology;
	uint32_t count = 0;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (device_needs_whole_lft(plan->device_map.devices[sw]))
			return NULL;

	struct lr_routes *routes = device_map_routes(&plan->device_map);

	if (!routes)
		return NULL;

	uint32_t *order = lr_alloc(topology->switch_count, sizeof(*order));
	bool *listed = lr_alloc(topology->switch_count, sizeof(*listed));

	for (uint32_t i = 0; i < plan->intent->order_count; i++) {
		uint32_t sw = lr_find_node(topology, plan->intent->switch_order[i]);

		if (sw < topology->switch_count && !listed[sw]) {
			listed[sw] = true;
			order[count++] = sw;
		}
	}
	for (uint32_t sw = 0, stored = count; stored && sw < topology->switch_count; sw++)
		if (!listed[sw])
			order[count++] = sw;
	free(listed);
	memcpy(routes->asked, plan->intent->engines, sizeof(routes->asked));
	if (plan->fabric->trunk_maps_were_set)
		snprintf(routes->engine, sizeof(routes->engine), "turns");
	if (count)
		routes->switch_order = order;
	else
		free(order);
	return routes;
}

static struct lr_installed_lft *read_lfts(const struct device_map *device_map)
{
	struct lr_installed_lft *lfts = lr_alloc(device_map->topology->switch_count, sizeof(*lfts));

	for (uint32_t sw = 0; sw < device_map->topology->switch_count; sw++) {
		const struct device *device = device_map->devices[sw];

		lfts[sw].entries = device->lft.data;
		lfts[sw].read_only = device_is_read_only(device);
		lfts[sw].unanswered = device->unanswered;
		lfts[sw].unanswered_block = device->unanswered_block;
		lfts[sw].partly_unread =
			device_has_live_trunk(device) &&
			blocks_next_unknown(&device->lft, 0) < device_lft_blocks(device);
		if (lfts[sw].read_only || !device_needs_whole_lft(device))
			lfts[sw].blocks = device_held_blocks(device);
	}
	return lfts;
}

static int make_tables(struct plan *plan, enum lr_mode mode, const struct lr_installed *installed,
		       struct lr_plan **made, struct lr_error *error)
{
	struct lr_policy policy = request_of(plan);
	struct lr_plan_options options = options_of(plan, mode);

	options.fresh = plan->head_start.made;
	options.room = &plan->room;
	options.course = plan->course;
	options.steps_done = plan->steps_done;
	policy.groups = plan->groups;
	policy.group_count = plan->group_count;

	int result =
		lr_plan_make(plan->device_map.topology, &policy, installed, &options, made, error);

	plan_request_clear(&policy);
	return result;
}

static bool has_stuck_switch(const struct device_map *device_map)
{
	for (uint32_t sw = 0; sw < device_map->topology->switch_count; sw++)
		if (device_map->topology->nodes[sw].no_multicast ||
		    device_is_read_only(device_map->devices[sw]))
			return true;
	return false;
}

int plan_tables(struct plan *plan, enum lr_mode mode, struct lr_plan **made, struct lr_error *error)
{
	const struct device_map *device_map = &plan->device_map;
	struct lr_installed installed =
		plan->routed ? plan->routed->installed : (struct lr_installed){ 0 };

	if (mode == LR_MULTICAST_ONLY && !has_stuck_switch(device_map))
		return make_tables(plan, mode, &installed, made, error);
	if (mode != LR_MULTICAST_ONLY && !device_map_refresh(device_map))
		head_start_clear(&plan->head_start);
	if (!device_map->topology->ends[device_map->local_end].lid)
		return lr_fail(error, -EIO, "the local port did not take its LID");

	struct lr_routes *inherited =
		plan->routed || mode == LR_FRESH ? NULL : inherit_routes(plan);
	struct lr_installed_lft *lfts = read_lfts(device_map);
	struct lr_multicast *mfts = device_map_multicast(device_map);

	if (mode != LR_MULTICAST_ONLY)
		installed.written = plan->fabric->maps == MAPS_UNREAD ? NULL : plan->in_force;
	installed.maps_unknown = plan->fabric->maps == MAPS_UNKNOWN;
	installed.inherited = inherited;
	installed.lfts = lfts;
	installed.mfts = mfts;

	int result = make_tables(plan, mode, &installed, made, error);

	head_start_clear(&plan->head_start);
	lr_multicast_unref(mfts);
	free(lfts);
	lr_routes_unref(inherited);
	return result;
}

void plan_adopt(struct plan *plan, struct lr_plan *made)
{
	lr_plan_unref(plan->routed);
	plan->routed = made;
	plan->mode = LR_REPAIR;
	/* It never shrinks: each change costs a Set on every switch. */
	plan->mft_blocks = LR_MAX(plan->mft_blocks, 1);
	for (uint32_t i = 0; i < plan->group_count; i++)
		plan->mft_blocks =
			LR_MAX(plan->mft_blocks,
			       (plan->groups[i].mlid - LR_FIRST_MLID) / MLIDS_PER_BLOCK + 1U);
}

const struct lr_error *plan_shortfall(const struct plan *plan)
{
	if (plan->lid_shortfall)
		return &plan->lid_shortfall_reason;
	return plan->routed && plan->routed->shortfall ? &plan->routed->shortfall_reason : NULL;
}

int plan_try_engines(struct config *config, const struct snapshot *snapshot, struct trial *trial,
		     struct lr_error *error)
{
	struct lr_topology *topology = lr_topology_copy(snapshot->topology);
	struct lr_policy policy =
		plan_request(config, trial->intent->drains, trial->intent->drain_count);
	struct lr_plan_options options = options_for(config, LR_FRESH, trial->cancel, trial->log);

	options.flags |= LR_WITHOUT_WRITES;
	policy.fall_back = true;
	policy.manager_guid = topology->ends[snapshot->local_end].guid;

	int result = lr_plan_make(topology, &policy, NULL, &options, &trial->made, error);

	plan_request_clear(&policy);
	lr_topology_unref(topology);
	return result;
}

int plan_course(const struct snapshot *snapshot, const struct course_order *order,
		struct lr_course **course, struct lr_error *error)
{
	struct lr_policy policy = plan_request(snapshot->config, NULL, 0);
	struct lr_plan_options options = { .threads = snapshot->config->engine_threads,
					   .cancel = order->cancel,
					   .fresh = order->fresh,
					   .least_gain = order->least_gain };

	policy.fall_back = true;
	policy.groups = order->groups;
	policy.group_count = order->group_count;
	policy.manager_guid = snapshot->topology->ends[snapshot->local_end].guid;

	int result = lr_plan_course(&policy, &snapshot->plan->installed, &options, course, error);

	plan_request_clear(&policy);
	return result;
}

void plan_forget(struct plan *plan)
{
	lr_plan_unref(plan->routed);
	plan->routed = NULL;
	device_map_clear(&plan->device_map);
	policy_unref(plan->policy);
	plan->policy = NULL;
	/* The LIDs on the ports now count for more than ours. */
	memset(&plan->lease_uses, 0, sizeof(plan->lease_uses));
}

void plan_clear(struct plan *plan)
{
	plan_forget(plan);
	head_start_clear(&plan->head_start);
	free(plan->room.lft);
	lr_plan_unref(plan->trial);
	intent_unref(plan->intent);
	tenants_unref(plan->tenants);
	config_unref(plan->config);
	lr_routes_unref(plan->in_force);
}
