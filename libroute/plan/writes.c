#include "libroute/plan/writes.h"

#include "libroute/plan/stuck.h"
#include "libroute/repair/carry.h"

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

/* Whether the same waves result if every write that was never answered has been carried out. */
static bool holds_if_landed(const struct lr_transition *transition, struct lr_order_request request,
			    const struct lr_installed_lft *lfts)
{
	uint32_t switch_count = request.wanted->topology->switch_count;
	struct lr_routes *wanted = lr_copy_written(request.wanted);
	const uint8_t **installed = lr_copy(request.installed, switch_count, sizeof(*installed));
	uint8_t **landed = lr_alloc(switch_count, sizeof(*landed));
	struct lr_transition other;

	for (uint32_t sw = 0; sw < switch_count; sw++) {
		size_t first = (size_t)lfts[sw].unanswered_block * LR_LFT_BLOCK;

		if (!lr_is_in_doubt(&lfts[sw]))
			continue;
		installed[sw] = landed[sw] = lr_copy(installed[sw], lfts[sw].blocks, LR_LFT_BLOCK);
		memcpy(landed[sw] + first, lfts[sw].unanswered, LR_LFT_BLOCK);
		if (first < wanted->lid_count)
			memcpy(lr_lft(wanted, sw) + first, lfts[sw].unanswered, LR_LFT_BLOCK);
	}
	request.wanted = wanted;
	request.installed = installed;
	lr_order_writes(&request, &other);

	bool same = lr_transitions_equal(transition, &other);

	lr_transition_clear(&other);
	for (uint32_t sw = 0; sw < switch_count; sw++)
		free(landed[sw]);
	free(landed);
	free(installed);
	lr_routes_unref(wanted);
	return same;
}

static void order_writes(struct lr_plan *plan, const struct lr_installed *installed,
			 const struct lr_installed_lft *lfts, const bool *blind)
{
	uint32_t switch_count = plan->topology->switch_count;
	const uint8_t **entries = lr_alloc(switch_count, sizeof(*entries));
	uint32_t *installed_blocks = lr_alloc(switch_count, sizeof(*installed_blocks));
	struct lr_multicast *trees = shared_trees(
		installed->lfts ? installed->mfts : installed->multicast, plan->multicast);
	struct lr_order_request request = { .wanted = plan->written,
					    .installed = entries,
					    .installed_blocks = installed_blocks,
					    .blind = blind,
					    .multicast = trees,
					    .previous = installed->written,
					    .maps_unknown = installed->maps_unknown };
	bool in_doubt = false;

	for (uint32_t sw = 0; sw < switch_count; sw++) {
		entries[sw] = lfts[sw].entries;
		installed_blocks[sw] = lfts[sw].blocks;
		in_doubt |= lr_is_in_doubt(&lfts[sw]);
	}
	lr_order_writes(&request, &plan->transition);
	if (in_doubt && !holds_if_landed(&plan->transition, request, lfts)) {
		lr_transition_clear(&plan->transition);
		request.in_doubt = true;
		lr_order_writes(&request, &plan->transition);
	}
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
	bool *blind;
	int status = 0;

	plan->written = lr_routes_ref(plan->routes);
	if (lr_fit_to_stuck(plan, lfts, installed->mfts, &blind))
		order_writes(plan, installed, lfts, blind);
	else
		status = leave_out_read_only(plan, policy, lfts, error);
	free(blind);
	free(lfts);
	return status;
}

bool lr_trees_need_no_writes(struct lr_plan *plan, const struct lr_installed *installed)
{
	const struct lr_routes *written = plan->written;

	if (!installed->lfts && written == plan->routes)
		return true;

	struct lr_installed_lft *lfts = list_lfts(plan->topology, installed);
	bool *blind, fits = lr_fit_to_stuck(plan, lfts, installed->mfts, &blind);

	free(blind);
	free(lfts);
	return fits && (plan->written == written ||
			!memcmp(plan->written->lft, written->lft,
				(size_t)plan->topology->switch_count * written->lid_count));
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

	order_writes(&trial, &installed, lfts, NULL);
	*blocks = trial.transition.first_write[trial.transition.wave_count];

	bool lossless = !lr_plan_drops_packets(&trial, &installed);

	lr_transition_clear(&trial.transition);
	free(lfts);
	return lossless;
}
