#include "libroute/transition/ranked.h"

#include "libroute/proof/verify.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

/* Bits: the values that the entries of a block may have. */
enum { OLD = 1, NEW = 2 };

struct ranking {
	const struct lr_order_request *request;
	const struct lr_topology *topology;
	uint32_t *rank;	 /* [switch] */
	uint32_t blocks; /* of each switch */
	uint8_t *values; /* [switch * blocks + block] */
};

static uint8_t entry_of(const struct ranking *job, uint32_t sw, uint32_t lid, uint32_t value)
{
	if (value == NEW)
		return lr_lft(job->request->wanted, sw)[lid];
	return lid / LR_LFT_BLOCK < job->request->installed_blocks[sw]
		       ? job->request->installed[sw][lid]
		       : LR_NO_ROUTE;
}

/* Whether an entry of `sw` descends to `next`, and one of `next` climbs, as far as they may be. */
static bool may_turn_up(const struct ranking *job, uint32_t sw, uint32_t sw_values, uint32_t next,
			uint32_t next_values, uint32_t lid)
{
	bool descends = false, climbs = false;

	for (uint32_t value = OLD; value <= NEW; value++)
		descends |=
			(sw_values & value) &&
			lr_next_switch(job->topology, sw, entry_of(job, sw, lid, value)) == next;
	for (uint32_t value = OLD; descends && value <= NEW; value++) {
		uint32_t beyond =
			lr_next_switch(job->topology, next, entry_of(job, next, lid, value));

		climbs |= (next_values & value) && beyond != LR_NONE &&
			  job->rank[beyond] <= job->rank[next];
	}
	return climbs;
}

/* Whether one value of an entry keeps the rule beside all that its neighbours may hold. */
static bool entry_fits(const struct ranking *job, uint32_t sw, uint32_t lid, uint32_t value)
{
	const uint8_t *values = job->values + lid / LR_LFT_BLOCK;
	uint32_t next = lr_next_switch(job->topology, sw, entry_of(job, sw, lid, value));

	if (next == LR_NONE || next == sw)
		return next == LR_NONE;
	if (job->rank[next] > job->rank[sw])
		return !may_turn_up(job, sw, value, next, values[next * job->blocks], lid);
	for (uint32_t number = 1; number <= job->topology->nodes[sw].port_count; number++) {
		uint32_t above = lr_next_switch(job->topology, sw, number);

		if (above != LR_NONE && job->rank[above] < job->rank[sw] &&
		    may_turn_up(job, above, values[above * job->blocks], sw, value, lid))
			return false;
	}
	return true;
}

static bool block_fits(const struct ranking *job, const struct lr_write *write, uint32_t value)
{
	for (uint32_t i = 0, lid = write->block * LR_LFT_BLOCK; i < LR_LFT_BLOCK; i++, lid++)
		if (entry_of(job, write->sw, lid, OLD) != entry_of(job, write->sw, lid, NEW) &&
		    !entry_fits(job, write->sw, lid, value))
			return false;
	return true;
}

static uint8_t *values_of(const struct ranking *job, const struct lr_write *write)
{
	return &job->values[write->sw * job->blocks + write->block];
}

/* Returns how many blocks go into the wave. */
static uint32_t fill_wave(struct ranking *job, const struct lr_write *writes, uint32_t count,
			  uint32_t wave, uint8_t *wave_of)
{
	uint32_t taken = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (*values_of(job, &writes[i]) == OLD && block_fits(job, &writes[i], NEW)) {
			*values_of(job, &writes[i]) = OLD | NEW;
			wave_of[i] = wave;
			taken++;
		}
	}
	for (uint32_t i = 0; i < count; i++)
		if (*values_of(job, &writes[i]) & NEW)
			*values_of(job, &writes[i]) = NEW;
	return taken;
}

uint32_t lr_waves_by_rank(const struct lr_order_request *request, const struct lr_write *writes,
			  uint32_t count, uint32_t most_waves, uint8_t *wave_of)
{
	const struct lr_routes *wanted = request->wanted;
	uint32_t switch_count = wanted->topology->switch_count;

	/* The entries of a stuck switch, which alone makes ports blind, need not obey the order. */
	if (!wanted->switch_order || request->blind ||
	    (request->multicast && !lr_trees_obey_order(wanted, request->multicast)))
		return 0;

	struct ranking job = { request, wanted->topology,
			       lr_ranks(wanted->switch_order, switch_count),
			       wanted->lid_count / LR_LFT_BLOCK,
			       lr_alloc(switch_count, wanted->lid_count / LR_LFT_BLOCK) };
	uint32_t waves = 0, left = count;
	bool fits = true;

	memset(job.values, NEW, (size_t)switch_count * job.blocks);
	for (uint32_t i = 0; i < count && fits; i++) {
		fits = writes[i].block < job.blocks;
		if (fits)
			*values_of(&job, &writes[i]) = OLD;
	}
	/* A turn between two entries that stay is one of the wanted tables, which are proven. */
	for (uint32_t i = 0; i < count && fits; i++)
		fits = block_fits(&job, &writes[i], OLD);
	while (fits && left && waves < most_waves) {
		uint32_t taken = fill_wave(&job, writes, count, waves++, wave_of);

		left -= taken;
		fits = taken;
	}
	free(job.values);
	free(job.rank);
	return left ? 0 : waves;
}
