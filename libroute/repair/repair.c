#include "libroute/repair/repair.h"

#include "libroute/base/parallel.h"
#include "libroute/repair/backbone.h"
#include "libroute/repair/carry.h"
#include "libroute/repair/grow.h"
#include "libroute/repair/rule.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

/* Up to this size of the tables, weighing all traffic takes a few milliseconds. */
enum { FEW_ENTRIES = 1 << 20 };

/* So many LFTs of a large fabric fill a huge page, which one thread should fault in. */
enum { SWITCHES_PER_TASK = 256 };

enum lid_state { SOUND, DOUBTFUL, NEW };

enum gaps { SOME_EMPTY = 1, SOME_FILLED = 2 };

struct job {
	struct lr_repair *repair;
	const struct lr_topology *topology;
	struct lr_routes *routes;
	struct lr_grower *grower;
	const uint8_t **base, **installed; /* [switch]: its row there, or NULL */
	uint32_t *owner;		   /* [LID] */
	uint8_t *state;			   /* [LID]: enum lid_state */
	bool *only_cut; /* [LID]: doubtful for no reason but the links that `suspects` have lost */
	uint8_t *gaps;	/* [task * lid_count + LID]: enum gaps, over the switches of that task */
	uint32_t task_count;
	struct lr_suspects suspects;
	bool shows_backbone; /* in the entries for switch 0 */
	bool turned;	     /* the order has turned some link round */
	uint32_t doubtful_count, new_host_count;
};

static const uint8_t **rows_for(const struct lr_topology *topology, const struct lr_routes *routes)
{
	const uint8_t **rows = lr_alloc(topology->switch_count, sizeof(*rows));
	uint32_t *old = lr_match_switches(topology, routes->topology);

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		rows[sw] = old[sw] == LR_NONE ? NULL : lr_lft(routes, old[sw]);
	free(old);
	return rows;
}

/* Room for the entries that are installed, as far as every switch has it. */
static uint32_t lids_to_keep(const struct job *job)
{
	uint32_t count = 0, capacity = LR_LID_LIMIT;

	for (uint32_t sw = 0; sw < job->topology->switch_count; sw++) {
		uint32_t bound = job->installed[sw] ? job->repair->installed->lid_count : 0;

		while (bound > count && job->installed[sw][bound - 1] == LR_NO_ROUTE)
			bound--;
		count = LR_MAX(count, bound);
		if (job->topology->nodes[sw].lft_capacity)
			capacity = LR_MIN(capacity, job->topology->nodes[sw].lft_capacity);
	}
	return LR_MIN(count, capacity / LR_LFT_BLOCK * LR_LFT_BLOCK);
}

/* Whether the routes to a LID end on the switch of its present owner. */
static bool ends_there(const struct lr_routes *routes, const struct lr_topology *topology,
		       const struct lr_end *end, uint32_t lid)
{
	const struct lr_topology *old = routes->topology;
	uint64_t guid = topology->nodes[end->sw].guid;
	uint32_t sw = end->sw < old->switch_count && old->nodes[end->sw].guid == guid
			      ? end->sw
			      : lr_find_switch(old, guid);

	if (sw == LR_NONE || lid >= routes->lid_count)
		return false;

	uint8_t entry = lr_lft(routes, sw)[lid];

	return entry != LR_NO_ROUTE && !memchr(&old->link_port[old->first_link[sw]], entry,
					       old->first_link[sw + 1] - old->first_link[sw]);
}

/* A run of LIDs whose entries come from the same tables. */
struct span {
	const uint8_t *const *rows;
	uint32_t first, bound;
};

struct copying {
	const struct job *job;
	struct span *spans;
	uint32_t count;
};

static void add_span(struct copying *copying, const uint8_t *const *rows, uint32_t first,
		     uint32_t bound)
{
	if (first < bound)
		copying->spans[copying->count++] = (struct span){ rows, first, bound };
}

static void note_gaps(const uint8_t *restrict block, uint8_t *restrict gaps)
{
	for (uint32_t i = 0; i < LR_LFT_BLOCK; i++)
		gaps[i] |= block[i] == LR_NO_ROUTE ? SOME_EMPTY : SOME_FILLED;
}

/* Gaps are noted here, while the row is in the cache. */
static void copy_spans(void *context, uint32_t task, uint32_t worker)
{
	const struct copying *copying = context;
	const struct job *job = copying->job;
	uint32_t bound = LR_MIN((task + 1) * SWITCHES_PER_TASK, job->topology->switch_count);
	uint32_t lid_count = job->routes->lid_count;

	(void)worker;
	for (uint32_t sw = task * SWITCHES_PER_TASK; sw < bound; sw++) {
		uint8_t *lft = lr_lft(job->routes, sw);
		uint32_t filled = 0;

		for (const struct span *span = copying->spans;
		     span < copying->spans + copying->count; span++) {
			if (!span->rows[sw])
				continue;
			memset(lft + filled, LR_NO_ROUTE, span->first - filled);
			memcpy(lft + span->first, span->rows[sw] + span->first,
			       span->bound - span->first);
			filled = span->bound;
		}
		memset(lft + filled, LR_NO_ROUTE, lid_count - filled);
		for (uint32_t lid = 0; !job->repair->matters && lid < lid_count;
		     lid += LR_LFT_BLOCK)
			note_gaps(lft + lid, job->gaps + task * lid_count + lid);
	}
}

static void copy_tables(struct job *job)
{
	const struct lr_repair *repair = job->repair;
	uint32_t lid_count = job->routes->lid_count;
	struct copying copying = { job, lr_alloc(lid_count, sizeof(struct span)), 0 };

	for (uint32_t lid = 0; lid < lid_count; lid++) {
		if (job->owner[lid] == LR_NONE)
			continue;

		const struct lr_end *end = &job->topology->ends[job->owner[lid]];

		if (!ends_there(repair->base, job->topology, end, lid))
			job->state[lid] = NEW;
	}
	for (uint32_t first = 0, bound = 0; first < lid_count; first = bound) {
		bool owned = job->owner[first] != LR_NONE;

		while (bound < lid_count && (job->owner[bound] != LR_NONE) == owned &&
		       job->state[bound] == job->state[first])
			bound++;
		if (!owned)
			add_span(&copying, job->installed, first,
				 LR_MIN(bound, repair->installed->lid_count));
		else if (job->state[first] != NEW)
			add_span(&copying, job->base, first,
				 LR_MIN(bound, repair->base->lid_count));
	}
	job->task_count = (job->topology->switch_count + SWITCHES_PER_TASK - 1) / SWITCHES_PER_TASK;
	job->gaps = lr_alloc(job->task_count, lid_count);
	lr_parallel_for(lr_workers(0), job->task_count, copy_spans, &copying);
	free(copying.spans);
	for (uint32_t lid = 0; lid < lid_count; lid++) {
		if (job->owner[lid] != LR_NONE) {
			const struct lr_end *end = &job->topology->ends[job->owner[lid]];

			lr_lft(job->routes, end->sw)[lid] = end->switch_port;
		}
	}
}

static void doubt(struct job *job, uint32_t lid)
{
	if (job->state[lid] == SOUND)
		job->state[lid] = DOUBTFUL;
}

/* Doubts the LIDs that take a link which is gone, or which the order has turned round. */
static void doubt_changed_links(struct job *job)
{
	const struct lr_routes *base = job->repair->base;
	const struct lr_topology *old = base->topology;
	bool *kept = lr_match_links(old, job->topology);
	uint32_t *now_at = lr_match_switches(old, job->topology);
	uint32_t *old_rank = lr_ranks(base->switch_order, old->switch_count);
	uint32_t *rank = lr_ranks(job->routes->switch_order, job->topology->switch_count);

	for (uint32_t sw = 0; sw < old->switch_count; sw++) {
		bool changed[256] = { false }, any = false;

		if (now_at[sw] == LR_NONE)
			continue;
		for (uint32_t l = old->first_link[sw]; l < old->first_link[sw + 1]; l++) {
			uint32_t peer = old->link_peer[l];
			bool turned = kept[l] && (old_rank[peer] > old_rank[sw]) !=
							 (rank[now_at[peer]] > rank[now_at[sw]]);

			any |= changed[old->link_port[l]] = turned || !kept[l];
			job->turned |= turned;
		}
		if (any)
			job->suspects.switches[job->suspects.count++] = now_at[sw];
		for (uint32_t lid = 0; any && lid < job->routes->lid_count; lid++)
			if (changed[lr_lft(job->routes, now_at[sw])[lid]] &&
			    (!job->repair->matters ||
			     job->repair->matters(job->repair->context, sw, lid)))
				doubt(job, lid);
	}
	free(rank);
	free(old_rank);
	free(now_at);
	free(kept);
}

/* Doubts the LIDs with an owner and a gap, and those with no owner and some entry. */
static void doubt_odd_lids(struct job *job)
{
	uint32_t lid_count = job->routes->lid_count;

	for (uint32_t lid = 0; lid < lid_count; lid++) {
		uint32_t owner = job->owner[lid], gaps = 0;

		for (uint32_t task = 0; task < job->task_count; task++)
			gaps |= job->gaps[task * lid_count + lid];
		if (owner == LR_NONE) {
			job->state[lid] = gaps & SOME_FILLED ? DOUBTFUL : SOUND;
			continue;
		}
		if ((gaps & SOME_EMPTY) || job->repair->distrust)
			doubt(job, lid);
		else
			job->only_cut[lid] = job->state[lid] == DOUBTFUL && !job->turned;
		job->doubtful_count += job->state[lid] == DOUBTFUL;
		job->new_host_count +=
			job->state[lid] == NEW && job->topology->ends[owner].kind == LR_DEST_HOST;
	}
}

/* Any tree fits an empty graph. Then the routes that do not fit beside it are mended too. */
static struct lr_cdg *put_backbone_first(struct job *job, struct lr_cdg *cdg)
{
	struct lr_routes *routes = job->routes;

	if (cdg)
		lr_cdg_empty(cdg);
	else
		cdg = lr_cdg_keep_acyclic(lr_cdg_least(job->topology, LR_CABLES_ALL, routes->vl_map,
						       lr_routes_sls(routes)),
					  NULL, 0, NULL);
	lr_mend_backbone(cdg, routes->backbone);
	lr_empty_unowned(job->routes);
	for (uint32_t lid = 0; lid < routes->lid_count; lid++) {
		if (job->owner[lid] == LR_NONE || job->state[lid] == NEW ||
		    !lr_prune_lid(job->grower, job->owner[lid], lid, cdg))
			continue;
		job->doubtful_count += job->state[lid] == SOUND;
		job->state[lid] = DOUBTFUL;
	}
	return cdg;
}

/* Without a switch order, the turns that remain are the rule. NULL if they have a cycle. */
static struct lr_cdg *collect_turns(struct job *job)
{
	for (uint32_t lid = 0; lid < job->routes->lid_count; lid++)
		if (job->state[lid] == DOUBTFUL && job->owner[lid] != LR_NONE)
			lr_prune_lid(job->grower, job->owner[lid], lid, NULL);

	struct lr_cdg *cdg = lr_cdg_acyclic_of(job->routes);

	if (!cdg) {
		lr_empty_unowned(job->routes);
		cdg = lr_cdg_acyclic_of(job->routes);
	}
	if (job->routes->backbone && !(cdg && lr_mend_backbone(cdg, job->routes->backbone)))
		cdg = put_backbone_first(job, cdg);
	return cdg;
}

/* In a large tree, loads are even enough to spread what was displaced without knowing them. */
static void weigh_if_needed(struct job *job)
{
	uint32_t lid_count = job->routes->lid_count;
	bool small = (uint64_t)lid_count * job->topology->switch_count <= FEW_ENTRIES;
	uint32_t leaves = 0;

	for (uint32_t sw = 0; sw < job->topology->switch_count; sw++)
		leaves += lr_count_hosts(job->topology, sw) != 0;

	bool uneven =
		job->doubtful_count && (small || leaves * 4 > job->topology->switch_count * 3);

	for (uint32_t lid = 0; (uneven || job->new_host_count) && lid < lid_count; lid++)
		if (job->owner[lid] != LR_NONE && job->state[lid] != NEW)
			lr_weigh_lid(job->grower, job->owner[lid], lid);
}

static bool mend_lids(struct job *job)
{
	uint32_t lid_count = job->routes->lid_count;
	bool complete = true;

	for (uint32_t lid = 0; lid < lid_count; lid++)
		if (job->owner[lid] == LR_NONE && job->state[lid] == DOUBTFUL)
			lr_tidy_lid(job->grower, lid);

	struct lr_cdg *cdg = job->routes->switch_order ? NULL : collect_turns(job);

	weigh_if_needed(job);
	for (uint32_t state = DOUBTFUL; state <= NEW; state++)
		for (uint32_t lid = 0; lid < lid_count && complete; lid++)
			if (job->owner[lid] != LR_NONE && job->state[lid] == state)
				complete = lr_grow_lid(
					job->grower, job->owner[lid], lid, state == NEW,
					job->only_cut[lid] && !cdg ? &job->suspects : NULL, cdg);
	if (complete && cdg && job->shows_backbone)
		lr_write_backbone(job->routes);
	lr_cdg_free(cdg);
	return complete;
}

/* Returns whether the entries are to show it. */
static bool carry_backbone(const struct lr_repair *repair, struct lr_routes *routes)
{
	const struct lr_routes *base = repair->base;

	if (!base->backbone && !repair->find_backbone)
		return false;

	uint8_t *shown = lr_read_backbone(base);
	bool shows = !base->backbone || !memcmp(shown, base->backbone, base->topology->link_count);

	if (!base->backbone)
		routes->backbone = lr_carry_by_link(base->topology, routes->topology, shown, 1);
	free(shown);
	return shows;
}

struct lr_routes *lr_repair(struct lr_repair *repair)
{
	struct lr_vl_map *vl_map =
		repair->vl_map ? lr_vl_map_carry(repair->vl_map, repair->topology) : NULL;

	if (repair->vl_map && !vl_map)
		return NULL;

	struct job job = {
		.repair = repair,
		.topology = repair->topology,
		.base = rows_for(repair->topology, repair->base),
		.installed = rows_for(repair->topology, repair->installed),
		.owner = lr_ends_by_lid(repair->topology),
	};

	job.routes = lr_routes_unfilled(repair->topology, lids_to_keep(&job), repair->room);
	job.routes->vl_map = vl_map;
	job.routes->policy_sls = repair->policy_sls;
	job.state = lr_alloc(job.routes->lid_count, sizeof(*job.state));
	job.only_cut = lr_alloc(job.routes->lid_count, sizeof(*job.only_cut));
	job.suspects.switches = lr_alloc(repair->topology->switch_count, sizeof(uint32_t));
	if (repair->order)
		job.routes->switch_order =
			lr_mend_order(repair->order, repair->base->topology, repair->topology);
	if (repair->installed != repair->base && repair->base->path_lid)
		lr_carry_path_lids(job.routes, repair->installed);
	lr_carry_path_lids(job.routes, repair->base);
	lr_carry_link_tables(job.routes, repair->base);
	job.shows_backbone = carry_backbone(repair, job.routes);
	copy_tables(&job);
	doubt_changed_links(&job);
	doubt_odd_lids(&job);
	job.grower = lr_grower_new(job.routes, job.installed, repair->installed->lid_count);
	if (!mend_lids(&job)) {
		lr_routes_unref(job.routes);
		job.routes = NULL;
	}
	lr_grower_free(job.grower);
	free(job.suspects.switches);
	free(job.gaps);
	free(job.only_cut);
	free(job.state);
	free(job.owner);
	free(job.installed);
	free(job.base);
	return job.routes;
}

struct lr_routes *lr_extend_baseline(struct lr_routes *baseline, const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	const uint8_t **rows = rows_for(baseline->topology, routes);
	struct lr_routes *extended = NULL;

	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];

		for (uint32_t lid = end->lid; end->lid && lid < end->lid + (1U << end->lmc);
		     lid++) {
			if (ends_there(baseline, topology, end, lid))
				continue;
			if (!extended)
				extended = lr_routes_copy(baseline, baseline->topology,
							  routes->lid_count);
			for (uint32_t sw = 0; sw < baseline->topology->switch_count; sw++)
				lr_lft(extended, sw)[lid] = rows[sw] ? rows[sw][lid] : LR_NO_ROUTE;
		}
	}
	free(rows);
	return extended ? extended : lr_routes_ref(baseline);
}

static uint64_t count_changes(const struct lr_routes *routes, const struct lr_routes *installed,
			      uint64_t enough)
{
	const uint8_t **rows = rows_for(routes->topology, installed);
	uint64_t count = 0;

	for (uint32_t sw = 0; sw < routes->topology->switch_count && count < enough; sw++) {
		const uint8_t *row = lr_lft(routes, sw);
		uint32_t known = rows[sw] ? LR_MIN(installed->lid_count, routes->lid_count) : 0;
		uint32_t lid = known && !memcmp(row, rows[sw], known) ? known : 0;

		for (; lid < routes->lid_count; lid++)
			count += row[lid] != (lid < known ? rows[sw][lid] : LR_NO_ROUTE);
	}
	free(rows);
	return count;
}

uint64_t lr_count_changes(const struct lr_routes *routes, const struct lr_routes *installed)
{
	return count_changes(routes, installed, UINT64_MAX);
}

bool lr_has_changes(const struct lr_routes *routes, const struct lr_routes *installed)
{
	return count_changes(routes, installed, 1);
}
