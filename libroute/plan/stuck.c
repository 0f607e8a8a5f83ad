/*
 * The verifier judges the stuck tables together with the planned ones. But it cannot follow a
 * packet out of sight, or through a table that was never read. A port is blind if its packets may
 * wait for such a one, however indirectly. Nothing that we write may wait for a blind port, so no
 * loop through the unknown has any part that is ours.
 */
#include "libroute/plan/stuck.h"

#include "libroute/repair/carry.h"
#include "libroute/transition/maps.h"

#include <errno.h>
#include <stdlib.h>

struct fitting {
	struct lr_plan *plan;
	const struct lr_topology *topology;
	const struct lr_installed_lft *lfts;
	const struct lr_routes *shared; /* `written`, while others may have seen it */
	uint32_t *owner;		/* [LID] */
	bool *blind;			/* [switch port] */
	bool has_stuck_lft;
	bool writes_landed; /* suppose so of those that were never answered */
};

static bool is_stuck(const struct fitting *job, uint32_t sw)
{
	return job->lfts[sw].read_only || job->topology->nodes[sw].no_multicast;
}

static uint8_t entry_held(const struct fitting *job, uint32_t sw, uint32_t lid)
{
	const struct lr_installed_lft *lft = &job->lfts[sw];

	if (job->writes_landed && lr_is_in_doubt(lft) &&
	    lid / LR_LFT_BLOCK == lft->unanswered_block)
		return lft->unanswered[lid % LR_LFT_BLOCK];
	if (lft->read_only)
		return lid < lft->blocks * LR_LFT_BLOCK ? lft->entries[lid] : LR_NO_ROUTE;
	return lid < job->plan->written->lid_count ? lr_lft(job->plan->written, sw)[lid]
						   : LR_NO_ROUTE;
}

struct lr_routes *lr_copy_written(const struct lr_routes *written)
{
	struct lr_topology *topology = written->topology;
	struct lr_routes *copy = lr_routes_copy(written, topology, 0);

	if (written->path_sl)
		copy->path_sl =
			lr_copy(written->path_sl, topology->switch_count, topology->end_count);
	return copy;
}

static void set_entry(struct fitting *job, uint32_t sw, uint32_t lid, uint8_t entry)
{
	struct lr_plan *plan = job->plan;
	struct lr_routes *old = plan->written;

	if (lr_lft(old, sw)[lid] == entry)
		return;
	if (old == job->shared) {
		plan->written = lr_copy_written(old);
		job->shared = NULL;
		lr_routes_unref(old);
	}
	lr_lft(plan->written, sw)[lid] = entry;
}

/* Tables keep the entries of LIDs that have left, to save writes, but nothing proves those. */
static void keep_stuck_lfts_and_drop_departed_lids(struct fitting *job)
{
	for (uint32_t sw = 0; sw < job->topology->switch_count; sw++)
		for (uint32_t lid = 0; lid < job->plan->written->lid_count; lid++)
			if (job->lfts[sw].read_only)
				set_entry(job, sw, lid, entry_held(job, sw, lid));
			else if (job->owner[lid] == LR_NONE)
				set_entry(job, sw, lid, LR_NO_ROUTE);
}

/* Whether so many entries in a row seem blank where there are routes, and may only be unread. */
static bool has_unread(const struct fitting *job, uint32_t sw, uint32_t in_a_row)
{
	const struct lr_routes *routes = job->plan->routes;
	bool unread = job->lfts[sw].read_only && job->lfts[sw].partly_unread && !job->writes_landed;

	for (uint32_t first = 0; unread && first < routes->lid_count; first += in_a_row) {
		bool blank = true, routed = false;

		for (uint32_t lid = first; lid < first + in_a_row; lid++) {
			blank &= entry_held(job, sw, lid) == LR_NO_ROUTE;
			routed |= lr_lft(routes, sw)[lid] != LR_NO_ROUTE;
		}
		if (blank && routed)
			return true;
	}
	return false;
}

/* Whether a packet that enters the switch may then wait where the verifier does not look. */
static bool is_lost_to_proof(const struct fitting *job, uint32_t sw, uint32_t lid)
{
	const struct lr_node *node = &job->topology->nodes[sw];
	uint32_t owner = job->owner[lid];
	uint8_t entry = entry_held(job, sw, lid);

	if (entry > node->port_count)
		return job->lfts[sw].read_only &&
		       (owner == LR_NONE || job->topology->ends[owner].sw != sw);
	return job->blind[node->first_port + entry] ||
	       (owner == LR_NONE && lr_next_switch(job->topology, sw, entry) != LR_NONE);
}

/* Returns whether that is news. */
static bool make_blind(struct fitting *job, uint32_t sw, uint32_t number)
{
	bool *blind = &job->blind[job->topology->nodes[sw].first_port + number], was = *blind;

	*blind = true;
	return !was;
}

static bool spread_by_lfts(struct fitting *job)
{
	bool spread = false;

	for (uint32_t sw = 0; sw < job->topology->switch_count; sw++) {
		const struct lr_installed_lft *lft = &job->lfts[sw];

		for (uint32_t lid = 1; lft->read_only && lid < lft->blocks * LR_LFT_BLOCK; lid++) {
			uint8_t entry = entry_held(job, sw, lid);
			uint32_t next = lr_next_switch(job->topology, sw, entry);

			if (next != LR_NONE && is_lost_to_proof(job, next, lid) &&
			    (job->lfts[next].partly_unread ||
			     entry_held(job, next, lid) != LR_NO_ROUTE))
				spread |= make_blind(job, sw, entry);
		}
	}
	return spread;
}

/* Whether what a branch sends by that port goes on by a blind one. */
static bool feeds_blind_port(const struct fitting *job, const struct lr_multicast *trees,
			     const struct lr_branch *branch, uint32_t number)
{
	const struct lr_topology *topology = job->topology;
	uint32_t next = lr_next_switch(topology, branch->sw, number);
	const struct lr_branch *onward =
		next == LR_NONE ? NULL : lr_find_branch(trees, next, branch->mlid);

	for (uint32_t out = onward ? lr_branch_next(onward, 1) : LR_NONE;
	     out != LR_NONE && out <= topology->nodes[next].port_count;
	     out = lr_branch_next(onward, out + 1)) {
		uint32_t port = topology->nodes[next].first_port + out;

		if (job->blind[port] && port != lr_node_port(topology, branch->sw, number)->peer)
			return true;
	}
	return false;
}

/* `ours` is set if a planned branch waits for a blind port. */
static bool spread_by_trees(struct fitting *job, const struct lr_multicast *trees, bool *ours)
{
	bool spread = false;

	for (const struct lr_branch *branch = trees->branches;
	     branch < trees->branches + trees->branch_count; branch++) {
		for (uint32_t number = lr_branch_next(branch, 1); number != LR_NONE;
		     number = lr_branch_next(branch, number + 1)) {
			if (!feeds_blind_port(job, trees, branch, number))
				continue;
			if (job->topology->nodes[branch->sw].no_multicast)
				spread |= make_blind(job, branch->sw, number);
			else
				*ours = true;
		}
	}
	return spread;
}

static void avoid_blind_ports(struct fitting *job)
{
	for (uint32_t sw = 0; sw < job->topology->switch_count; sw++) {
		for (uint32_t lid = 0;
		     !job->lfts[sw].read_only && lid < job->plan->written->lid_count; lid++) {
			uint32_t next = lr_next_switch(job->topology, sw, entry_held(job, sw, lid));

			if (next != LR_NONE && is_stuck(job, next) &&
			    is_lost_to_proof(job, next, lid))
				set_entry(job, sw, lid, LR_NO_ROUTE);
		}
	}
}

static bool loops(struct fitting *job, const struct lr_multicast *trees)
{
	struct lr_verdict verdict;

	job->shared = job->plan->written;
	lr_verify(job->shared, &(struct lr_proof_options){ .multicast = trees }, &verdict);

	bool any = verdict.forwarding_loop || verdict.credit_loop || verdict.credit_loop_switch;

	lr_verdict_clear(&verdict);
	return any;
}

static bool prove(struct fitting *job, const struct lr_multicast *trees)
{
	bool exposed = false;

	while (spread_by_lfts(job) || spread_by_trees(job, trees, &exposed))
		;
	avoid_blind_ports(job);
	return !exposed && !loops(job, trees);
}

/* Those of `mfts` that cannot be changed, and `planned` ones unless that is NULL. */
static struct lr_multicast *trees_held(const struct fitting *job, const struct lr_multicast *mfts,
				       const struct lr_multicast *planned)
{
	uint32_t count = planned ? planned->branch_count : 0, old = mfts ? mfts->branch_count : 0;
	struct lr_branch *branches = lr_alloc(count + old, sizeof(*branches));

	for (uint32_t i = 0; i < count; i++)
		branches[i] = planned->branches[i];
	for (uint32_t i = 0; i < old; i++)
		if (job->topology->nodes[mfts->branches[i].sw].no_multicast)
			branches[count++] = mfts->branches[i];
	return lr_multicast_new(job->plan->topology, branches, count);
}

static void drop_trees(struct lr_plan *plan)
{
	lr_multicast_unref(plan->multicast);
	plan->multicast = lr_multicast_new(plan->topology, NULL, 0);
	plan->shortfall = lr_fail(&plan->shortfall_reason, -EDEADLK,
				  "multicast is off: a switch that routes must cross does not take "
				  "its multicast table, and its old trees would close a credit "
				  "loop: reboot it");
}

/* Where they loop with the routes alone, no route may wait for a cable between two of them. */
static void shun_stuck_trees(struct fitting *job, const struct lr_multicast *stuck)
{
	for (const struct lr_branch *branch = stuck->branches;
	     branch < stuck->branches + stuck->branch_count; branch++) {
		for (uint32_t number = lr_branch_next(branch, 1); number != LR_NONE;
		     number = lr_branch_next(branch, number + 1)) {
			uint32_t next = lr_next_switch(job->topology, branch->sw, number);

			if (next != LR_NONE && lr_find_branch(stuck, next, branch->mlid))
				make_blind(job, branch->sw, number);
		}
	}
	avoid_blind_ports(job);
}

/* After a proof has failed. Returns false if stuck LFTs may be at fault. */
static bool yield_to_stuck_trees(struct fitting *job, const struct lr_multicast *stuck)
{
	if (!stuck->branch_count || !prove(job, stuck)) {
		if (job->has_stuck_lft)
			return false;
		/* A loop among routes between switches, which an engine is only warned of. */
		if (loops(job, NULL))
			return true;
		shun_stuck_trees(job, stuck);
	}
	drop_trees(job->plan);
	return true;
}

static bool fit(struct fitting *job, const struct lr_multicast *mfts)
{
	const struct lr_topology *topology = job->topology;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		bool lacks_block = has_unread(job, sw, LR_LFT_BLOCK);

		/* What it sends goes on by the later VL, which has room only for routes. */
		if (has_unread(job, sw, 1) && lr_relies_on_maps(job->plan->routes))
			return false;
		for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++) {
			uint32_t port = topology->nodes[sw].first_port + number;
			enum lr_port_role role = lr_port_role(topology, port);

			job->blind[port] |= role == LR_ROLE_OUT_OF_SIGHT ||
					    (role == LR_ROLE_TRUNK && lacks_block);
		}
	}

	struct lr_multicast *all = trees_held(job, mfts, job->plan->multicast);
	struct lr_multicast *stuck = trees_held(job, mfts, NULL);
	bool fits = (!job->has_stuck_lft && !stuck->branch_count) || prove(job, all) ||
		    yield_to_stuck_trees(job, stuck);

	lr_multicast_unref(stuck);
	lr_multicast_unref(all);
	return fits;
}

/* What gives way to one outcome, or is blind in it, stays so for the other: the plan fits both. */
static bool fit_as_if_landed(struct fitting *job, const struct lr_multicast *mfts)
{
	job->writes_landed = true;
	keep_stuck_lfts_and_drop_departed_lids(job);

	bool fits = fit(job, mfts);

	job->writes_landed = false;
	return fits;
}

bool lr_fit_to_stuck(struct lr_plan *plan, const struct lr_installed_lft *lfts,
		     const struct lr_multicast *mfts, bool **blind)
{
	struct fitting job = { plan, plan->topology, lfts, .shared = plan->written,
			       .has_stuck_lft = plan->written != plan->routes };
	bool any_stuck = job.has_stuck_lft, any_unproven = false, any_in_doubt = false;

	for (uint32_t sw = 0; sw < job.topology->switch_count; sw++) {
		job.has_stuck_lft |= lfts[sw].read_only;
		any_in_doubt |= lr_is_in_doubt(&lfts[sw]);
		any_stuck |= is_stuck(&job, sw);
		any_unproven |= lfts[sw].read_only || lr_has_port_out_of_sight(job.topology, sw);
	}
	job.owner = any_stuck || any_unproven ? lr_ends_by_lid(job.topology) : NULL;
	job.blind = *blind =
		any_stuck ? lr_alloc(lr_switch_port_count(job.topology), sizeof(bool)) : NULL;

	bool fits = !any_in_doubt || fit_as_if_landed(&job, mfts);

	if (any_unproven)
		keep_stuck_lfts_and_drop_departed_lids(&job);
	fits = fits && (!any_stuck || fit(&job, mfts));
	free(job.owner);
	return fits;
}
