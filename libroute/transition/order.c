/* SL-to-VL tables change only while the LFTs have no cycle on one VL, and so none under any map. */
#include "libroute/transition/order.h"

#include "libroute/base/parallel.h"
#include "libroute/topology/sets.h"
#include "libroute/transition/maps.h"
#include "libroute/transition/ordering.h"
#include "libroute/transition/ranked.h"
#include "libroute/transition/withdraw.h"

#include <stdlib.h>
#include <string.h>

enum {
	SMALL_SHARE =
		16, /* up to one block in so many, the graph would cost more than the change */
	SWITCHES_PER_TASK = 128,
};

struct comparison {
	const struct lr_order_request *request;
	uint32_t *first, *bound; /* [switch]: no block outside these must be written */
};

/* Interim entries are copied, and found by `finish` once they have stopped moving. */
void lr_ordering_emit(struct ordering *job, const struct block *block, const uint8_t *interim)
{
	const struct lr_routes *wanted = job->request->wanted;
	struct lr_transition *transition = job->transition;
	struct lr_write write = { block->sw, block->number, NULL };
	size_t at = (size_t)block->number * LR_LFT_BLOCK;

	if (!interim && at < wanted->lid_count) {
		write.entries = lr_lft(wanted, block->sw) + at;
	} else {
		transition->interim = lr_grow(transition->interim, job->interim_count,
					      &job->interim_capacity, LR_LFT_BLOCK);

		uint8_t *copy = transition->interim + (size_t)job->interim_count++ * LR_LFT_BLOCK;

		if (interim)
			memcpy(copy, interim, LR_LFT_BLOCK);
		else
			memset(copy, LR_NO_ROUTE, LR_LFT_BLOCK);
	}
	transition->writes =
		lr_grow(transition->writes, job->write_count, &job->write_capacity, sizeof(write));
	transition->writes[job->write_count++] = write;
}

void lr_ordering_close_wave(struct ordering *job)
{
	struct lr_transition *transition = job->transition;

	if (job->write_count > transition->first_write[transition->wave_count])
		transition->first_write[++transition->wave_count] = job->write_count;
}

static void write_the_rest(struct ordering *job)
{
	for (uint32_t i = 0; i < job->pending_count; i++)
		lr_ordering_emit(job, &job->pending[i], NULL);
	job->pending_count = 0;
	lr_ordering_close_wave(job);
}

static bool has_trunk(const struct ordering *job, uint32_t sw)
{
	const struct lr_node *node = &job->topology->nodes[sw];

	for (uint32_t number = 1; number <= node->port_count; number++)
		if (job->trunks->far[node->first_port + number] != LR_NONE)
			return true;
	return false;
}

static bool is_empty(const uint8_t *entries)
{
	return entries[0] == LR_NO_ROUTE && !memcmp(entries, entries + 1, LR_LFT_BLOCK - 1);
}

static bool must_write(const struct lr_order_request *request, const struct block *block)
{
	size_t at = (size_t)block->number * LR_LFT_BLOCK;

	if (block->number >= request->installed_blocks[block->sw])
		return true;
	if (at >= request->wanted->lid_count)
		return !is_empty(request->installed[block->sw] + at);

	const uint8_t *installed = request->installed[block->sw] + at;
	const uint8_t *wanted = lr_lft(request->wanted, block->sw) + at;

	lr_prefetch_lft(installed);
	lr_prefetch_lft(wanted);
	return memcmp(installed, wanted, LR_LFT_BLOCK) != 0;
}

static void compare_tables(void *context, uint32_t task, uint32_t worker)
{
	const struct comparison *comparison = context;
	const struct lr_order_request *request = comparison->request;
	const struct lr_routes *wanted = request->wanted;
	uint32_t bound = LR_MIN((task + 1) * SWITCHES_PER_TASK, wanted->topology->switch_count);

	(void)worker;
	for (uint32_t sw = task * SWITCHES_PER_TASK; sw < bound; sw++) {
		uint32_t count =
			LR_MAX(wanted->lid_count / LR_LFT_BLOCK, request->installed_blocks[sw]);

		for (struct block block = { .sw = sw }; block.number < count; block.number++) {
			if (!must_write(request, &block))
				continue;
			comparison->first[sw] = LR_MIN(comparison->first[sw], block.number);
			comparison->bound[sw] = block.number + 1;
		}
	}
}

/* A switch without a live trunk is out of everybody's way, and is written at once. */
static void list_pending(struct ordering *job)
{
	const struct lr_order_request *request = job->request;
	uint32_t switch_count = job->topology->switch_count, capacity = 0;
	struct comparison comparison = { request, lr_none_array(switch_count),
					 lr_alloc(switch_count, sizeof(uint32_t)) };

	lr_parallel_for(lr_workers(0), (switch_count + SWITCHES_PER_TASK - 1) / SWITCHES_PER_TASK,
			compare_tables, &comparison);
	job->lid_count = request->wanted->lid_count;
	for (uint32_t sw = 0; sw < switch_count; sw++) {
		bool isolated = !has_trunk(job, sw);

		for (struct block block = { .sw = sw, .number = comparison.first[sw] };
		     block.number < comparison.bound[sw]; block.number++) {
			if (!must_write(request, &block))
				continue;
			if (isolated) {
				lr_ordering_emit(job, &block, NULL);
				continue;
			}
			job->pending =
				lr_grow(job->pending, job->pending_count, &capacity, sizeof(block));
			job->pending[job->pending_count++] = block;
			job->lid_count = LR_MAX(job->lid_count, (block.number + 1) * LR_LFT_BLOCK);
		}
	}
	free(comparison.bound);
	free(comparison.first);
}

/* If not, every mix is a part of the wanted tables. */
static bool moves_live_route(const struct ordering *job)
{
	const struct lr_order_request *request = job->request;

	for (uint32_t i = 0; i < job->pending_count; i++) {
		uint32_t sw = job->pending[i].sw, first = job->pending[i].number * LR_LFT_BLOCK;

		if (job->pending[i].number >= request->installed_blocks[sw])
			continue;
		for (uint32_t lid = first; lid < first + LR_LFT_BLOCK; lid++)
			if (trunk_of(job, sw, request->installed[sw][lid]) != LR_NONE &&
			    (lid >= request->wanted->lid_count ||
			     request->installed[sw][lid] != lr_lft(request->wanted, sw)[lid]))
				return true;
	}
	return false;
}

static bool plan_small_change(struct ordering *job)
{
	uint32_t count = job->pending_count, waves_before = job->transition->wave_count;

	if ((uint64_t)count * SMALL_SHARE * LR_LFT_BLOCK >
	    (uint64_t)job->topology->switch_count * job->lid_count)
		return false;

	struct lr_write *writes = lr_alloc(count, sizeof(*writes));
	uint8_t *wave_of = lr_alloc(count, sizeof(*wave_of));

	for (uint32_t i = 0; i < count; i++)
		writes[i] = (struct lr_write){ job->pending[i].sw, job->pending[i].number, NULL };

	uint32_t waves =
		lr_waves_by_rank(job->request, writes, count, MAX_WAVES - waves_before, wave_of);

	for (uint32_t wave = 0; wave < waves; wave++) {
		for (uint32_t i = 0; i < count; i++)
			if (wave_of[i] == wave)
				lr_ordering_emit(job, &job->pending[i], NULL);
		lr_ordering_close_wave(job);
	}
	if (waves) {
		job->pending_count = 0;
		job->cables = LR_CABLES_ALL;
		job->transition->waves_before_trunks = waves_before;
	}
	free(wave_of);
	free(writes);
	return waves;
}

/* Makes a wave of what `withdraw` empties. Returns the copies that `installed` then points to. */
static uint8_t **withdraw_first(struct ordering *job, const uint8_t **installed,
				void (*withdraw)(const struct lr_order_request *, uint8_t **))
{
	uint8_t **lfts = lr_alloc(job->topology->switch_count, sizeof(*lfts));

	withdraw(job->request, lfts);
	for (uint32_t sw = 0; sw < job->topology->switch_count; sw++) {
		if (!lfts[sw])
			continue;
		for (struct block block = { .sw = sw };
		     block.number < job->request->installed_blocks[sw]; block.number++)
			if (memcmp(entries_of(lfts, &block),
				   installed[sw] + block.number * LR_LFT_BLOCK, LR_LFT_BLOCK) != 0)
				lr_ordering_emit(job, &block, entries_of(lfts, &block));
		installed[sw] = lfts[sw];
	}
	lr_ordering_close_wave(job);
	return lfts;
}

static void free_lfts(uint8_t **lfts, uint32_t switch_count)
{
	for (uint32_t sw = 0; lfts && sw < switch_count; sw++)
		free(lfts[sw]);
	free(lfts);
}

static void finish(struct ordering *job)
{
	struct lr_transition *transition = job->transition;

	for (size_t i = 0, used = 0; i < job->write_count; i++)
		if (!transition->writes[i].entries)
			transition->writes[i].entries = transition->interim + used++ * LR_LFT_BLOCK;
	free(job->pending);
	lr_cdg_free(job->trunks);
}

void lr_order_writes(const struct lr_order_request *request, struct lr_transition *transition)
{
	const struct lr_routes *wanted = request->wanted;
	uint32_t switch_count = wanted->topology->switch_count;
	const uint8_t **installed = lr_copy(request->installed, switch_count, sizeof(*installed));
	struct lr_order_request rest = *request;
	struct ordering job = {
		.request = &rest,
		.topology = wanted->topology,
		.transition = transition,
		.cables = LR_CABLES_LIVE,
		.trunks = lr_cdg_new(wanted->topology, LR_CABLES_LIVE, NULL, 1),
		.sls = lr_routes_sls(wanted) |
		       (request->previous ? lr_routes_sls(request->previous) : 0),
		.map = lr_relies_on_maps(wanted) ? wanted->vl_map : NULL,
	};

	rest.installed = installed;
	*transition = (struct lr_transition){
		.first_write = lr_alloc(MAX_WAVES + 1, sizeof(uint32_t)),
		.maps_may_change = !job.map || !lr_maps_stay(request),
	};

	uint8_t **in_sight =
		withdraw_first(&job, installed,
			       request->in_doubt ? lr_withdraw_changes : lr_withdraw_out_of_sight);
	uint8_t **on_one_vl = job.map && transition->maps_may_change
				      ? withdraw_first(&job, installed, lr_withdraw_to_one_vl)
				      : NULL;

	transition->waves_before_maps = transition->wave_count;
	list_pending(&job);
	lr_ordering_close_wave(&job);
	if (moves_live_route(&job) && !plan_small_change(&job))
		lr_ordering_plan_waves(&job);
	write_the_rest(&job);
	if (job.cables == LR_CABLES_LIVE)
		transition->waves_before_trunks = transition->wave_count;
	if (job.maps_last)
		transition->waves_before_maps = transition->wave_count;
	free_lfts(on_one_vl, switch_count);
	free_lfts(in_sight, switch_count);
	free(installed);
	finish(&job);
}

void lr_order_legal_moves(const struct lr_routes *from, const struct lr_routes *to,
			  const struct lr_multicast *multicast, const atomic_bool *cancel,
			  struct lr_transition *transition)
{
	const struct lr_topology *topology = from->topology;
	const uint8_t **installed = lr_list_lfts(from);
	uint32_t *blocks = lr_alloc(topology->switch_count, sizeof(*blocks));
	struct lr_order_request request = { .wanted = to,
					    .installed = installed,
					    .installed_blocks = blocks,
					    .multicast = multicast };
	struct ordering job = { .request = &request,
				.topology = topology,
				.transition = transition,
				.cables = LR_CABLES_ALL,
				.trunks = lr_cdg_new(topology, LR_CABLES_ALL, NULL, 1),
				.sls = lr_routes_sls(from),
				.map = !from->switch_order && lr_relies_on_maps(from) ? from->vl_map
										      : NULL,
				.cancel = cancel };

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		blocks[sw] = from->lid_count / LR_LFT_BLOCK;
	*transition =
		(struct lr_transition){ .first_write = lr_alloc(MAX_WAVES + 1, sizeof(uint32_t)) };
	list_pending(&job);
	lr_ordering_plan_legal_waves(&job, from);
	finish(&job);
	free(blocks);
	free(installed);
}

bool lr_transitions_equal(const struct lr_transition *a, const struct lr_transition *b)
{
	bool equal = a->wave_count == b->wave_count &&
		     a->waves_before_trunks == b->waves_before_trunks &&
		     a->waves_before_maps == b->waves_before_maps &&
		     a->maps_may_change == b->maps_may_change &&
		     !memcmp(a->first_write, b->first_write,
			     (a->wave_count + 1) * sizeof(*a->first_write));

	for (uint32_t w = 0; equal && w < a->first_write[a->wave_count]; w++)
		equal = a->writes[w].sw == b->writes[w].sw &&
			a->writes[w].block == b->writes[w].block &&
			!memcmp(a->writes[w].entries, b->writes[w].entries, LR_LFT_BLOCK);
	return equal;
}

void lr_transition_clear(struct lr_transition *transition)
{
	free(transition->first_write);
	free(transition->writes);
	free(transition->interim);
	*transition = (struct lr_transition){ 0 };
}
