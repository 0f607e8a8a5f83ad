#include "libroute/plan/writes.h"

#include "libroute/repair/carry.h"
#include "libroute/transition/maps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What stays of the old trees, which may be of an earlier topology, while the LFTs change. */
static struct lr_multicast *shared_trees(const struct lr_multicast *old,
					 const struct lr_multicast *wanted)
{
	if (!old)
		return NULL;

	struct lr_branch *branches = lr_alloc(old->branch_count, sizeof(*branches));
	uint32_t *now = lr_match_switches(old->topology, wanted->topology);
	uint32_t count = 0;

	for (uint32_t i = 0; i < old->branch_count; i++) {
		struct lr_branch branch = old->branches[i];

		branch.sw = now[branch.sw];
		if (branch.sw == LR_NONE)
			continue;

		const struct lr_branch *next = lr_find_branch(wanted, branch.sw, branch.mlid);
		/* A switch that does not take its table cannot be pruned either. */
		uint64_t any = wanted->topology->nodes[branch.sw].no_multicast;

		for (size_t word = 0; next && word < LR_COUNT(branch.ports); word++)
			any |= branch.ports[word] &= next->ports[word];
		if (any)
			branches[count++] = branch;
	}
	free(now);
	return lr_multicast_new(wanted->topology, branches, count);
}

/* Gives the plan tables to change, if `written` is still its routes. */
static void part_from_routes(struct lr_plan *plan)
{
	const struct lr_routes *routes = plan->routes;
	const struct lr_topology *topology = plan->topology;

	if (plan->written != routes)
		return;

	struct lr_routes *copy = lr_routes_copy(routes, plan->topology, 0);

	if (routes->path_sl)
		copy->path_sl =
			lr_copy(routes->path_sl, topology->switch_count, topology->end_count);
	lr_routes_unref(plan->written);
	plan->written = copy;
}

/* An entry that it seems to lack may only be unread, and lead anywhere: nothing is sent there. */
static void avoid_blanks(struct lr_plan *plan, const struct lr_installed_lft *lfts, uint32_t sw)
{
	const struct lr_topology *topology = plan->topology;
	uint32_t *owner = lr_ends_by_lid(topology);

	for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
		uint8_t *lft = lr_lft(plan->written, topology->link_peer[l]);

		for (uint32_t lid = 0;
		     !lfts[topology->link_peer[l]].read_only && lid < plan->written->lid_count;
		     lid++)
			if (lft[lid] == topology->link_port[topology->link_reverse[l]] &&
			    lr_lft(plan->written, sw)[lid] == LR_NO_ROUTE &&
			    (owner[lid] == LR_NONE || topology->ends[owner[lid]].sw != sw))
				lft[lid] = LR_NO_ROUTE;
	}
	free(owner);
}

static void keep_read_only_lfts(struct lr_plan *plan, const struct lr_installed_lft *lfts)
{
	uint32_t lid_count = plan->routes->lid_count;

	for (uint32_t sw = 0; sw < plan->topology->switch_count; sw++) {
		if (!lfts[sw].read_only)
			continue;
		part_from_routes(plan);
		memset(lr_lft(plan->written, sw), LR_NO_ROUTE, lid_count);
		if (lfts[sw].blocks)
			memcpy(lr_lft(plan->written, sw), lfts[sw].entries,
			       LR_MIN(lfts[sw].blocks * LR_LFT_BLOCK, lid_count));
		avoid_blanks(plan, lfts, sw);
	}
}

static bool loops(const struct lr_routes *routes, const struct lr_multicast *trees)
{
	struct lr_verdict verdict = { 0 };

	lr_verify(routes, &(struct lr_proof_options){ .multicast = trees }, &verdict);

	bool any = verdict.forwarding_loop || verdict.credit_loop || verdict.credit_loop_switch;

	lr_verdict_clear(&verdict);
	return any;
}

bool lr_written_loops(const struct lr_plan *plan)
{
	return plan->written != plan->routes && loops(plan->written, plan->multicast);
}

/* The plan's trees, with those of the switches that take no MFT; NULL if these hold none. */
static struct lr_multicast *with_stuck_trees(const struct lr_plan *plan,
					     const struct lr_multicast *mfts)
{
	uint32_t planned = plan->multicast->branch_count, count = planned;
	struct lr_branch *branches = lr_alloc(planned + mfts->branch_count, sizeof(*branches));
	uint32_t *now = lr_match_switches(mfts->topology, plan->topology);

	for (uint32_t i = 0; i < mfts->branch_count; i++) {
		uint32_t sw = now[mfts->branches[i].sw];

		if (sw == LR_NONE || !plan->topology->nodes[sw].no_multicast)
			continue;
		branches[count] = mfts->branches[i];
		branches[count++].sw = sw;
	}
	free(now);
	if (count == planned) {
		free(branches);
		return NULL;
	}
	memcpy(branches, plan->multicast->branches, planned * sizeof(*branches));
	return lr_multicast_new(plan->topology, branches, count);
}

void lr_yield_to_stuck_trees(struct lr_plan *plan, const struct lr_installed *installed)
{
	struct lr_multicast *all = installed->mfts && plan->multicast->branch_count
					   ? with_stuck_trees(plan, installed->mfts)
					   : NULL;

	if (all && loops(plan->written, all) && !loops(plan->written, NULL)) {
		lr_multicast_unref(plan->multicast);
		plan->multicast = lr_multicast_new(plan->topology, NULL, 0);
		plan->shortfall =
			lr_fail(&plan->shortfall_reason, -EDEADLK,
				"multicast is off: a switch that routes must cross does not "
				"take its multicast table, and its old trees would close a "
				"credit loop: reboot it");
	}
	lr_multicast_unref(all);
}

/* What it sends over a trunk goes on by the later VL, where the proof has room only for routes. */
static bool may_send_unproven(const struct lr_plan *plan, const struct lr_installed_lft *lfts)
{
	for (uint32_t sw = 0; sw < plan->topology->switch_count; sw++)
		for (uint32_t lid = 0;
		     lfts[sw].read_only && lfts[sw].partly_unread && lid < plan->routes->lid_count;
		     lid++)
			if (lr_lft(plan->written, sw)[lid] == LR_NO_ROUTE &&
			    lr_lft(plan->routes, sw)[lid] != LR_NO_ROUTE)
				return lr_relies_on_maps(plan->routes);
	return false;
}

/* With nothing routed to it, no loop passes through a switch, whatever it holds. */
static int leave_out_read_only(struct lr_plan *plan, const struct lr_policy *policy,
			       const struct lr_installed_lft *lfts, struct lr_error *error)
{
	const struct lr_topology *topology = plan->topology;

	plan->left_out = lr_alloc(topology->switch_count, sizeof(*plan->left_out));
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (lfts[sw].read_only &&
		    topology->ends[topology->first_end[sw]].guid != policy->manager_guid)
			plan->left_out[plan->left_out_count++] = sw;
	if (plan->left_out_count)
		return 0;
	return lr_fail(error, -EIO,
		       "the switch that this manager runs on refuses its forwarding table, and the "
		       "new routes would loop with its old ones: reboot it");
}

/*
 * Tables keep the entries of LIDs that have left, to save writes. Beside a switch that is read-only
 * or left out, nothing proves those free of loops.
 */
static void drop_departed_lids(struct lr_plan *plan, const struct lr_installed_lft *lfts)
{
	const struct lr_topology *topology = plan->topology;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (lr_has_port_out_of_sight(topology, sw))
			part_from_routes(plan);
	if (plan->written == plan->routes)
		return;

	uint32_t *end_by_lid = lr_ends_by_lid(topology);

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint8_t *lft = lr_lft(plan->written, sw);

		for (uint32_t lid = 0; !lfts[sw].read_only && lid < plan->written->lid_count; lid++)
			if (end_by_lid[lid] == LR_NONE)
				lft[lid] = LR_NO_ROUTE;
	}
	free(end_by_lid);
}

static void order_writes(struct lr_plan *plan, const struct lr_installed *installed,
			 const struct lr_installed_lft *lfts)
{
	uint32_t switch_count = plan->topology->switch_count;
	const uint8_t **entries = lr_alloc(switch_count, sizeof(*entries));
	uint32_t *installed_blocks = lr_alloc(switch_count, sizeof(*installed_blocks));
	struct lr_multicast *trees = shared_trees(
		installed->lfts ? installed->mfts : installed->multicast, plan->multicast);
	struct lr_order_request request = { .wanted = plan->written,
					    .installed = entries,
					    .installed_blocks = installed_blocks,
					    .multicast = trees,
					    .previous = installed->written,
					    .maps_unknown = installed->maps_unknown };

	for (uint32_t sw = 0; sw < switch_count; sw++) {
		entries[sw] = lfts[sw].entries;
		installed_blocks[sw] = lfts[sw].blocks;
	}
	lr_order_writes(&request, &plan->transition);
	lr_multicast_unref(trees);
	free(installed_blocks);
	free(entries);
}

/* The caller frees the result. */
static struct lr_installed_lft *list_lfts(const struct lr_topology *topology,
					  const struct lr_installed *installed)
{
	if (installed->lfts)
		return lr_copy(installed->lfts, topology->switch_count, sizeof(*installed->lfts));

	struct lr_installed_lft *lfts = lr_alloc(topology->switch_count, sizeof(*lfts));
	const struct lr_routes *written = installed->written;

	for (uint32_t sw = 0; written && sw < topology->switch_count; sw++) {
		uint32_t was = lr_find_switch(written->topology, topology->nodes[sw].guid);

		if (was != LR_NONE)
			lfts[sw] = (struct lr_installed_lft){
				.entries = lr_lft(written, was),
				.blocks = written->lid_count / LR_LFT_BLOCK,
			};
	}
	return lfts;
}

int lr_plan_writes(struct lr_plan *plan, const struct lr_policy *policy,
		   const struct lr_installed *installed, struct lr_error *error)
{
	struct lr_installed_lft *lfts = list_lfts(plan->topology, installed);
	int status = 0;

	plan->written = lr_routes_ref(plan->routes);
	keep_read_only_lfts(plan, lfts);
	lr_yield_to_stuck_trees(plan, installed);
	if (may_send_unproven(plan, lfts) || lr_written_loops(plan)) {
		status = leave_out_read_only(plan, policy, lfts, error);
	} else {
		drop_departed_lids(plan, lfts);
		order_writes(plan, installed, lfts);
	}
	free(lfts);
	return status;
}

bool lr_plan_drops_packets(const struct lr_plan *plan, const struct lr_installed *installed)
{
	const struct lr_transition *transition = &plan->transition;
	struct lr_installed_lft *lfts = list_lfts(plan->topology, installed);
	uint32_t *owner = lr_ends_by_lid(plan->topology);
	bool drops = plan->left_out_count;

	for (uint32_t w = 0; !drops && w < transition->first_write[transition->wave_count]; w++) {
		const struct lr_write *write = &transition->writes[w];
		const struct lr_installed_lft *held = &lfts[write->sw];

		for (uint32_t i = 0, lid = write->block * LR_LFT_BLOCK;
		     i < LR_LFT_BLOCK && write->block < held->blocks; i++, lid++)
			drops |= write->entries[i] == LR_NO_ROUTE && owner[lid] != LR_NONE &&
				 held->entries[lid] != LR_NO_ROUTE;
	}
	free(owner);
	free(lfts);
	return drops;
}

bool lr_is_lossless(struct lr_routes *from, struct lr_multicast *old_trees, struct lr_routes *to,
		    struct lr_multicast *new_trees, uint32_t *blocks)
{
	struct lr_installed installed = { .written = from,
					  .multicast = new_trees ? old_trees : NULL };
	struct lr_plan trial = { .topology = to->topology, .written = to, .multicast = new_trees };
	struct lr_installed_lft *lfts = list_lfts(to->topology, &installed);

	order_writes(&trial, &installed, lfts);
	*blocks = trial.transition.first_write[trial.transition.wave_count];

	bool lossless = !lr_plan_drops_packets(&trial, &installed);

	lr_transition_clear(&trial.transition);
	free(lfts);
	return lossless;
}
