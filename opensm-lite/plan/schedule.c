#include "plan/schedule.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What stays of the old trees while the LFTs change. */
static struct lr_multicast *shared_trees(const struct plan *plan)
{
	const struct lr_multicast *wanted = plan->multicast;
	struct lr_multicast *held = frozen_multicast(&plan->frozen);
	uint32_t count = 0;

	if (!held)
		return NULL;

	struct lr_branch *branches = lr_alloc(held->branch_count, sizeof(*branches));

	for (uint32_t i = 0, j = 0; i < held->branch_count && j < wanted->branch_count;) {
		struct lr_branch old = held->branches[i];
		const struct lr_branch *new = &wanted->branches[j];
		int64_t order =
			old.sw != new->sw ? (int64_t)old.sw - new->sw : old.mlid - new->mlid;
		uint64_t any = 0;

		i += order <= 0;
		j += order >= 0;
		for (size_t word = 0; !order && word < LR_COUNT(old.ports); word++)
			any |= old.ports[word] &= new->ports[word];
		if (any)
			branches[count++] = old;
	}
	lr_multicast_unref(held);
	return lr_multicast_new(plan->frozen.topology, branches, count);
}

/* No order of writes is safe beside a table that could not be read. */
static bool strike_unread(const struct plan *plan)
{
	bool struck = false;

	for (uint32_t sw = 0; sw < plan->frozen.topology->switch_count; sw++) {
		struct device *device = plan->frozen.devices[sw];
		uint32_t unknown = blocks_next_unknown(&device->lft, 0);

		if (device_is_live(device) && !device_is_stuck(device) &&
		    unknown < device_lft_blocks(device)) {
			device->strikes++;
			device->settled = false;
			device->stuck_block = unknown;
			device->stuck_entry = LR_NONE;
			struck = true;
		}
	}
	return struck;
}

static struct lr_routes *copy_tables(const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_routes *copy = lr_routes_new(routes->topology, routes->lid_count);

	memcpy(copy->lft, routes->lft, (size_t)topology->switch_count * routes->lid_count);
	if (routes->path_sl)
		copy->path_sl =
			lr_copy(routes->path_sl, topology->switch_count, topology->end_count);
	copy->vl_map = lr_vl_map_ref(routes->vl_map);
	return copy;
}

/* The plan's tables, but with each stuck switch as it is. NULL if no switch is stuck. */
static struct lr_routes *feasible_tables(const struct plan *plan)
{
	const struct lr_routes *routes = plan->update.routes;
	struct lr_routes *feasible = NULL;

	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++) {
		const struct device *device = plan->frozen.devices[sw];

		if (!device_is_stuck(device))
			continue;
		if (!feasible)
			feasible = copy_tables(routes);

		uint32_t held =
			LR_MIN(device_held_blocks(device) * LR_LFT_BLOCK, routes->lid_count);

		memset(lr_lft(feasible, sw), LR_NO_ROUTE, routes->lid_count);
		if (held)
			memcpy(lr_lft(feasible, sw), device->lft.data, held);
	}
	return feasible;
}

/*
 * Tables keep the entries of LIDs that have left, to save writes. Beside a switch that is stuck or
 * left out, nothing proves those free of loops.
 */
static void drop_departed_lids(struct plan *plan)
{
	const struct lr_topology *topology = plan->frozen.topology;

	for (uint32_t sw = 0; sw < topology->switch_count && !plan->feasible; sw++)
		if (lr_has_port_out_of_sight(topology, sw))
			plan->feasible = copy_tables(plan->update.routes);
	if (!plan->feasible)
		return;

	uint32_t *end_by_lid = lr_ends_by_lid(topology);

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint8_t *row = lr_lft(plan->feasible, sw);

		if (device_is_stuck(plan->frozen.devices[sw]))
			continue;
		for (uint32_t lid = 0; lid < plan->feasible->lid_count; lid++)
			if (end_by_lid[lid] == LR_NONE)
				row[lid] = LR_NO_ROUTE;
	}
	free(end_by_lid);
}

/* With nothing routed to it, no loop passes through a switch, whatever it holds. */
static int exclude_if_looping(struct plan *plan)
{
	struct lr_proof_options proof = { .multicast = plan->multicast };
	struct lr_verdict verdict = { 0 };
	bool excluded = false;

	lr_verify(plan->feasible, &proof, &verdict);

	bool loops = verdict.forwarding_loop || verdict.credit_loop || verdict.credit_loop_switch;

	lr_verdict_clear(&verdict);
	if (!loops)
		return 0;
	for (uint32_t sw = 0; sw < plan->frozen.topology->switch_count; sw++) {
		struct device *device = plan->frozen.devices[sw];

		if (device_is_stuck(device) && device != plan->fabric->local)
			excluded = device->excluded = true;
	}
	if (excluded)
		return -EAGAIN;
	return lr_fail(&plan->error, -EIO,
		       "the switch that this manager runs on refuses its forwarding table, and the "
		       "new routes would loop with its old ones: reboot it");
}

static void order_writes(struct plan *plan, const struct lr_routes *wanted)
{
	uint32_t switch_count = wanted->topology->switch_count;
	const uint8_t **held = lr_alloc(switch_count, sizeof(*held));
	uint32_t *held_blocks = lr_alloc(switch_count, sizeof(*held_blocks));
	struct lr_multicast *trees = shared_trees(plan);
	struct lr_order_request request = { .wanted = wanted,
					    .held = held,
					    .held_blocks = held_blocks,
					    .multicast = trees,
					    .previous = plan->in_force };

	for (uint32_t sw = 0; sw < switch_count; sw++) {
		const struct device *device = plan->frozen.devices[sw];

		held[sw] = device->lft.data;
		held_blocks[sw] = device_needs_whole_lft(device) && !device_is_stuck(device)
					  ? 0
					  : device_held_blocks(device);
	}
	lr_order_writes(&request, &plan->schedule);
	lr_multicast_unref(trees);
	free(held_blocks);
	free(held);
}

int plan_schedule(struct plan *plan)
{
	if (strike_unread(plan))
		return -EAGAIN;
	lr_routes_unref(plan->feasible);
	plan->feasible = feasible_tables(plan);

	int result = plan->feasible ? exclude_if_looping(plan) : 0;

	if (result)
		return result;
	drop_departed_lids(plan);
	order_writes(plan, plan->feasible ? plan->feasible : plan->update.routes);
	return 0;
}
