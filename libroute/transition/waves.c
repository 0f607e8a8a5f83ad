/*
 * While a wave is in flight, an entry may have either of two values. The turns of all those
 * values together are kept free of cycles, so any subset of the wave is safe. Blocks wait until
 * their turns fit. What never fits is withdrawn for one wave.
 */
#include "libroute/proof/acyclic.h"
#include "libroute/topology/sets.h"
#include "libroute/transition/maps.h"
#include "libroute/transition/ordering.h"

#include <stdlib.h>
#include <string.h>

enum {
	MAX_TURNS = (LR_MAX_PORTS + 2) * (LR_MAX_PORTS + 3), /* that list_turns finds */
	MAX_INTERIM_WRITES = 3, /* for each block to write, before withdrawing is the lesser evil */
};

static uint8_t *copy_row(const struct ordering *job, uint8_t **room, const uint8_t *row,
			 uint32_t length)
{
	uint8_t *copy = *room;

	length = LR_MIN(length, job->lid_count);
	if (length)
		memcpy(copy, row, length);
	memset(copy + length, LR_NO_ROUTE, job->lid_count - length);
	*room += job->lid_count;
	return copy;
}

static void make_rows(struct ordering *job)
{
	const struct lr_order_request *request = job->request;
	uint32_t switch_count = job->topology->switch_count;
	bool widen = job->lid_count > request->wanted->lid_count;

	job->turns = lr_resize(NULL, MAX_TURNS, sizeof(*job->turns));
	job->wanted = lr_alloc(switch_count, sizeof(*job->wanted));
	job->sure = lr_alloc(switch_count, sizeof(*job->sure));
	job->maybe = lr_alloc(switch_count, sizeof(*job->maybe));
	job->storage = lr_resize(NULL, (widen ? 3 : 2) * (size_t)switch_count, job->lid_count);

	uint8_t *room = job->storage;

	for (uint32_t sw = 0; sw < switch_count; sw++) {
		uint8_t *row = lr_lft(request->wanted, sw);

		if (widen)
			row = copy_row(job, &room, row, request->wanted->lid_count);
		job->wanted[sw] = job->sure[sw] = job->maybe[sw] = row;
	}
	for (uint32_t i = 0; i < job->pending_count; i++) {
		uint32_t sw = job->pending[i].sw,
			 length = request->installed_blocks[sw] * LR_LFT_BLOCK;

		if (job->sure[sw] != job->wanted[sw])
			continue;
		job->sure[sw] = copy_row(job, &room, request->installed[sw], length);
		job->maybe[sw] = copy_row(job, &room, request->installed[sw], length);
	}
}

static void free_rows(struct ordering *job)
{
	lr_cdg_free(job->cdg);
	free(job->turns);
	free(job->storage);
	free(job->maybe);
	free(job->sure);
	free(job->wanted);
}

static inline void list_turn(struct ordering *job, uint32_t input, uint32_t from, uint32_t to)
{
	job->turns[job->turn_count++] = (struct lr_turn){ from, to, input };
}

/* The trunks by which a LID may leave the switch behind a trunk. */
static inline uint32_t list_onward(const struct ordering *job, uint32_t port, uint32_t lid,
				   uint32_t onward[2])
{
	uint32_t next = job->trunks->far[port], count = 0;

	onward[count] = trunk_of(job, next, job->sure[next][lid]);
	count += onward[count] != LR_NONE;
	onward[count] = trunk_of(job, next, job->maybe[next][lid]);
	return count + (onward[count] != LR_NONE && job->maybe[next][lid] != job->sure[next][lid]);
}

/* The numbers of the trunk ports by which a LID may enter the switch that has `port`. */
static inline uint32_t list_inputs(const struct ordering *job, uint32_t port, uint32_t lid,
				   uint8_t inputs[LR_MAX_PORTS])
{
	const struct lr_port *ports = job->topology->ports;
	const struct lr_node *node = &job->topology->nodes[ports[port].node];
	const uint32_t *far = job->trunks->far;
	uint32_t count = 0;

	for (uint32_t in = node->first_port + 1; in <= node->first_port + node->port_count; in++) {
		if (far[in] == LR_NONE)
			continue;

		uint8_t number = ports[ports[in].peer].number;

		if (job->sure[far[in]][lid] == number || job->maybe[far[in]][lid] == number)
			inputs[count++] = in - node->first_port;
	}
	return count;
}

static inline void list_uses(struct ordering *job, uint32_t from, uint32_t to, uint32_t lid)
{
	uint8_t inputs[LR_MAX_PORTS];

	list_turn(job, LR_FROM_SOURCES, from, to);
	for (uint32_t left = job->cdg->map ? list_inputs(job, from, lid, inputs) : 0; left--;)
		list_turn(job, inputs[left], from, to);
}

/*
 * The turns that one value of an entry makes with all values of the entries around it. Under a map
 * it also decides on which VLs the next switch sends, and so has a part in the turn after that.
 */
static void list_turns(struct ordering *job, uint32_t port, uint32_t lid)
{
	const struct lr_port *ports = job->topology->ports;
	uint32_t first = port - ports[port].number, onward[2] = { 0 }, beyond[2] = { 0 };
	uint8_t inputs[LR_MAX_PORTS];

	job->turn_count = 0;
	for (uint32_t i = 0, count = list_onward(job, port, lid, onward); i < count; i++) {
		list_uses(job, port, onward[i], lid);
		for (uint32_t left = job->cdg->map ? list_onward(job, onward[i], lid, beyond) : 0;
		     left--;)
			list_turn(job, ports[ports[port].peer].number, onward[i], beyond[left]);
	}
	for (uint32_t i = 0, count = list_inputs(job, port, lid, inputs); i < count; i++)
		list_uses(job, ports[first + inputs[i]].peer, port, lid);
}

/* Lets an entry have a second value, if that closes no cycle. */
static bool admit(struct ordering *job, uint32_t sw, uint32_t lid, uint8_t entry)
{
	uint32_t port = trunk_of(job, sw, entry);

	if (port != LR_NONE && (!job->cdg || job->trunks->far[port] == sw))
		return false;
	job->maybe[sw][lid] = entry;
	if (port == LR_NONE)
		return true;
	list_turns(job, port, lid);
	if (lr_cdg_admit(job->cdg, job->turns, job->turn_count))
		return true;
	job->maybe[sw][lid] = job->sure[sw][lid];
	return false;
}

/* Leaves an entry with one of its two values. */
static void settle(struct ordering *job, uint32_t sw, uint32_t lid, bool written)
{
	uint8_t sure = job->sure[sw][lid], maybe = job->maybe[sw][lid];

	if (sure == maybe)
		return;

	uint32_t port = trunk_of(job, sw, written ? sure : maybe);

	if (port != LR_NONE) {
		list_turns(job, port, lid);
		lr_cdg_release(job->cdg, job->turns, job->turn_count);
	}
	job->sure[sw][lid] = job->maybe[sw][lid] = written ? maybe : sure;
}

static void settle_block(struct ordering *job, const struct block *block, bool written)
{
	for (uint32_t i = 0; i < LR_LFT_BLOCK; i++)
		settle(job, block->sw, block->number * LR_LFT_BLOCK + i, written);
}

static bool is_put_off(const struct ordering *job, uint32_t lid)
{
	return job->owner && (job->owner[lid] == LR_NONE ||
			      job->topology->ends[job->owner[lid]].kind != LR_DEST_HOST);
}

/* Returns whether all entries fit. If not, those that do stay in only if `partly`. */
static bool admit_block(struct ordering *job, const struct block *block, bool partly)
{
	const uint8_t *wanted = entries_of(job->wanted, block);
	const uint8_t *sure = entries_of(job->sure, block);
	bool whole = true;

	for (uint32_t i = 0; i < LR_LFT_BLOCK && (whole || partly); i++)
		if (wanted[i] != sure[i])
			whole &= !is_put_off(job, block->number * LR_LFT_BLOCK + i) &&
				 admit(job, block->sw, block->number * LR_LFT_BLOCK + i, wanted[i]);
	if (!whole && !partly)
		settle_block(job, block, false);
	return whole;
}

/* Returns whether anything could be written. */
static bool plan_wave(struct ordering *job)
{
	uint32_t first_write = job->write_count;
	uint32_t whole = 0, left = 0;

	for (uint32_t i = 0; i < job->pending_count; i++)
		whole += job->pending[i].whole = admit_block(job, &job->pending[i], false);

	/* Blocks can wait for each other over different LIDs: then some must be written twice. */
	bool partly = whole * 16 < job->pending_count;

	for (uint32_t i = 0; i < job->pending_count && partly; i++)
		if (!job->pending[i].whole)
			job->pending[i].whole = admit_block(job, &job->pending[i], true);
	for (uint32_t i = 0; i < job->pending_count; i++) {
		struct block block = job->pending[i];
		const uint8_t *maybe = entries_of(job->maybe, &block);

		if (block.whole || memcmp(maybe, entries_of(job->sure, &block), LR_LFT_BLOCK) != 0)
			lr_ordering_emit(job, &block, block.whole ? NULL : maybe);
		settle_block(job, &block, true);
		if (!block.whole)
			job->pending[left++] = block;
	}
	job->pending_count = left;
	lr_ordering_close_wave(job);
	lr_cdg_reconsider(job->cdg);
	return job->write_count > first_write;
}

static void plan_while_possible(struct ordering *job)
{
	uint64_t interim_limit =
		job->interim_count + (uint64_t)MAX_INTERIM_WRITES * job->pending_count;

	while (job->cdg && job->pending_count && job->transition->wave_count < MAX_WAVES - 2 &&
	       job->interim_count <= interim_limit && !(job->cancel && atomic_load(job->cancel)) &&
	       plan_wave(job))
		;
}

/* Withdraws the entries of a block that are put off, and have yet to change. */
static void withdraw_put_off(struct ordering *job, const struct block *block)
{
	uint8_t *sure = entries_of(job->sure, block), *maybe = entries_of(job->maybe, block);
	bool any = false;

	for (uint32_t i = 0; i < LR_LFT_BLOCK; i++) {
		if (is_put_off(job, block->number * LR_LFT_BLOCK + i) &&
		    sure[i] != entries_of(job->wanted, block)[i] &&
		    trunk_of(job, block->sw, sure[i]) != LR_NONE) {
			maybe[i] = LR_NO_ROUTE;
			any = true;
		}
	}
	if (any)
		lr_ordering_emit(job, block, maybe);
	settle_block(job, block, true);
}

/*
 * In a tree it is the routes between switches that turn against the others. If they step aside, the
 * hosts' routes can usually move without a gap.
 */
static void let_hosts_go_first(struct ordering *job)
{
	job->owner = lr_ends_by_lid(job->topology);
	for (uint32_t i = 0; i < job->pending_count; i++)
		withdraw_put_off(job, &job->pending[i]);
	lr_ordering_close_wave(job);
	lr_cdg_reconsider(job->cdg);
	plan_while_possible(job);
	free(job->owner);
	job->owner = NULL;
	plan_while_possible(job);
}

/*
 * Tables with a cycle get no graph: one that the verifier only warns of, or that only the SLs of
 * the paths break. Then all that changes is withdrawn, which leaves a part of old and new tables.
 */
static void collect_turns(struct ordering *job, uint8_t *const *rows, enum lr_cables cables)
{
	lr_cdg_free(job->cdg);
	job->cdg = lr_cdg_keep_acyclic(lr_cdg_least(job->topology, cables, job->map, job->sls),
				       (const uint8_t *const *)rows, job->lid_count,
				       job->request->multicast);
}

/* Works back from the wanted tables: an old entry that does not fit beside them is withdrawn. */
static void withdraw_conflicts(struct ordering *job)
{
	uint8_t(*installed)[LR_LFT_BLOCK] = lr_alloc(job->pending_count, sizeof(*installed));
	uint32_t left = 0;

	collect_turns(job, job->wanted, job->cables);
	for (uint32_t i = 0; i < job->pending_count; i++) {
		const struct block *block = &job->pending[i];

		memcpy(installed[i], entries_of(job->sure, block), LR_LFT_BLOCK);
		memcpy(entries_of(job->sure, block), entries_of(job->wanted, block), LR_LFT_BLOCK);
		memcpy(entries_of(job->maybe, block), entries_of(job->wanted, block), LR_LFT_BLOCK);
	}
	for (uint32_t i = 0; i < job->pending_count; i++) {
		struct block block = job->pending[i];
		const uint8_t *wanted = entries_of(job->wanted, &block);
		bool withdrawn = false;

		for (uint32_t j = 0; j < LR_LFT_BLOCK; j++) {
			if (installed[i][j] == wanted[j] ||
			    admit(job, block.sw, block.number * LR_LFT_BLOCK + j, installed[i][j]))
				continue;
			installed[i][j] = LR_NO_ROUTE;
			withdrawn = true;
		}
		if (withdrawn)
			lr_ordering_emit(job, &block, installed[i]);
		if (!withdrawn || memcmp(installed[i], wanted, LR_LFT_BLOCK) != 0)
			job->pending[left++] = block;
	}
	job->pending_count = left;
	lr_ordering_close_wave(job);
	free(installed);
}

/* Collects the turns in force, with the trunks that are not up yet if that is safe. */
static void try_trunks_early(struct ordering *job)
{
	struct lr_cdg *all = lr_cdg_new(job->topology, LR_CABLES_ALL, NULL, 1);

	collect_turns(job, job->sure, LR_CABLES_ALL);
	if (job->cdg) {
		lr_cdg_free(job->trunks);
		job->trunks = all;
		job->cables = LR_CABLES_ALL;
		job->transition->waves_before_trunks = job->transition->wave_count;
		return;
	}
	if (all->row_count > job->trunks->row_count)
		collect_turns(job, job->sure, LR_CABLES_LIVE);
	lr_cdg_free(all);
}

void lr_ordering_plan_waves(struct ordering *job)
{
	struct lr_vl_map *old_map = NULL;

	make_rows(job);
	try_trunks_early(job);

	/*
	 * With a cycle under the wanted maps, the old tables may owe their safety to a map that is
	 * about to be mended: on a cable that now counts as one VL, for one.
	 */
	bool maps_wait = !job->cdg && job->map;

	/* The old tables may need the old maps, and the new ones are safe under any. */
	job->maps_last = !job->cdg && !job->map;
	if (job->maps_last)
		job->map = old_map = lr_installed_map(job->request);
	if (old_map)
		collect_turns(job, job->sure, LR_CABLES_LIVE);
	plan_while_possible(job);
	if (job->pending_count && job->cdg && job->transition->wave_count < MAX_WAVES / 2)
		let_hosts_go_first(job);
	if (job->pending_count)
		withdraw_conflicts(job);
	if (maps_wait)
		job->transition->waves_before_maps = job->transition->wave_count;
	free_rows(job);
	lr_vl_map_unref(old_map);
}

/* Ranks rise while a route climbs, and go on rising while it descends. */
static void impose_order(struct ordering *job, const uint32_t *switch_order)
{
	const struct lr_topology *topology = job->topology;
	uint32_t count = topology->switch_count, *rank = lr_ranks(switch_order, count);
	uint32_t *link_rank = lr_alloc(topology->link_count, sizeof(*link_rank));

	for (uint32_t sw = 0; sw < count; sw++)
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			link_rank[l] = rank[topology->link_peer[l]] < rank[sw] ? count - rank[sw]
									       : count + rank[sw];
	lr_cdg_rank_links(job->cdg, link_rank);
	free(link_rank);
	free(rank);
}

void lr_ordering_plan_legal_waves(struct ordering *job, const struct lr_routes *from)
{
	make_rows(job);
	collect_turns(job, job->sure, job->cables);
	if (job->cdg && from->switch_order)
		impose_order(job, from->switch_order);
	else if (job->cdg && from->link_rank)
		lr_cdg_rank_links(job->cdg, from->link_rank);
	if (job->cdg && from->backbone)
		lr_cdg_reserve_backbone(job->cdg, from->backbone);
	plan_while_possible(job);
	free_rows(job);
}
