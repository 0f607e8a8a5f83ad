/*
 * While a wave is in flight, an entry may have either of two values. The turns of all those
 * values together are kept free of cycles, so any subset of the wave is safe. Blocks wait until
 * their turns fit. What never fits is withdrawn for one wave.
 *
 * SL-to-VL tables change only while the LFTs have no cycle on one VL, and so none under any map.
 */
#include "libroute/transition/order.h"

#include "libroute/proof/acyclic.h"
#include "libroute/transition/maps.h"
#include "libroute/transition/ranked.h"
#include "libroute/transition/withdraw.h"

#include <stdlib.h>
#include <string.h>

enum {
	MAX_WAVES = 64,
	MAX_TURNS = (LR_MAX_PORTS + 2) * (LR_MAX_PORTS + 3), /* that list_turns finds */
	SMALL_SHARE =
		16, /* up to one block in so many, the graph would cost more than the change */
	MAX_INTERIM_WRITES = 3, /* for each block to write, before withdrawing is the lesser evil */
};

struct block {
	uint32_t sw;
	uint32_t number;
	bool whole; /* in this wave, it goes out as wanted */
};

struct ordering {
	const struct lr_order_request *request;
	const struct lr_topology *topology;
	struct lr_transition *transition;
	uint32_t write_count, write_capacity, interim_count, interim_capacity;

	struct block *pending;
	uint32_t pending_count;

	/* By switch. Where nothing changes, all three are the same row. */
	uint32_t lid_count;
	uint8_t **wanted;
	uint8_t **sure;	 /* the values whose turns always count */
	uint8_t **maybe; /* the other value of an entry, or the same */
	uint8_t *storage;

	enum lr_cables cables;
	struct lr_cdg *trunks; /* an empty graph of those cables */
	struct lr_cdg *cdg;
	const struct lr_vl_map *map; /* in force while the LFTs change; NULL if any may be */
	uint16_t sls;
	bool maps_last;

	struct lr_turn *turns; /* of the entry at hand */
	uint32_t turn_count;
};

static uint8_t *entries_of(uint8_t *const *rows, const struct block *block)
{
	return rows[block->sw] + (size_t)block->number * LR_LFT_BLOCK;
}

/* Interim entries are copied, and found by lr_order_writes once they have stopped moving. */
static void emit(struct ordering *job, const struct block *block, const uint8_t *interim)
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

static void close_wave(struct ordering *job)
{
	struct lr_transition *transition = job->transition;

	if (job->write_count > transition->first_write[transition->wave_count])
		transition->first_write[++transition->wave_count] = job->write_count;
}

static void write_the_rest(struct ordering *job)
{
	for (uint32_t i = 0; i < job->pending_count; i++)
		emit(job, &job->pending[i], NULL);
	job->pending_count = 0;
	close_wave(job);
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
	return memcmp(request->installed[block->sw] + at, lr_lft(request->wanted, block->sw) + at,
		      LR_LFT_BLOCK) != 0;
}

/* A switch without a live trunk is out of everybody's way, and is written at once. */
static void list_pending(struct ordering *job)
{
	const struct lr_order_request *request = job->request;
	uint32_t wanted_blocks = request->wanted->lid_count / LR_LFT_BLOCK;
	uint32_t capacity = 0;

	job->lid_count = request->wanted->lid_count;
	for (uint32_t sw = 0; sw < job->topology->switch_count; sw++) {
		uint32_t count = LR_MAX(wanted_blocks, request->installed_blocks[sw]);
		bool isolated = !has_trunk(job, sw);

		for (struct block block = { .sw = sw }; block.number < count; block.number++) {
			if (!must_write(request, &block))
				continue;
			if (isolated) {
				emit(job, &block, NULL);
				continue;
			}
			job->pending =
				lr_grow(job->pending, job->pending_count, &capacity, sizeof(block));
			job->pending[job->pending_count++] = block;
			job->lid_count = LR_MAX(job->lid_count, (block.number + 1) * LR_LFT_BLOCK);
		}
	}
}

static uint32_t trunk_of(const struct ordering *job, uint32_t sw, uint8_t entry)
{
	return lr_cdg_trunk(job->trunks, sw, entry);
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
	uint32_t first = port - ports[port].number, onward[2], beyond[2];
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

/* Returns whether all entries fit. If not, those that do stay in only if `partly`. */
static bool admit_block(struct ordering *job, const struct block *block, bool partly)
{
	const uint8_t *wanted = entries_of(job->wanted, block);
	const uint8_t *sure = entries_of(job->sure, block);
	bool whole = true;

	for (uint32_t i = 0; i < LR_LFT_BLOCK && (whole || partly); i++)
		if (wanted[i] != sure[i])
			whole &= admit(job, block->sw, block->number * LR_LFT_BLOCK + i, wanted[i]);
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
			emit(job, &block, block.whole ? NULL : maybe);
		settle_block(job, &block, true);
		if (!block.whole)
			job->pending[left++] = block;
	}
	job->pending_count = left;
	close_wave(job);
	lr_cdg_reconsider(job->cdg);
	return job->write_count > first_write;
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
			emit(job, &block, installed[i]);
		if (!withdrawn || memcmp(installed[i], wanted, LR_LFT_BLOCK) != 0)
			job->pending[left++] = block;
	}
	job->pending_count = left;
	close_wave(job);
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
				emit(job, &job->pending[i], NULL);
		close_wave(job);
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

static void plan_waves(struct ordering *job)
{
	struct lr_vl_map *old_map = NULL;

	job->turns = lr_resize(NULL, MAX_TURNS, sizeof(*job->turns));
	make_rows(job);
	try_trunks_early(job);
	/* The old tables may need the old maps, and the new ones are safe under any. */
	job->maps_last = !job->cdg && !job->map;
	if (job->maps_last)
		job->map = old_map = lr_installed_map(job->request);
	if (old_map)
		collect_turns(job, job->sure, LR_CABLES_LIVE);

	uint64_t interim_limit = (uint64_t)MAX_INTERIM_WRITES * job->pending_count;

	while (job->cdg && job->pending_count && job->transition->wave_count < MAX_WAVES - 2 &&
	       job->interim_count <= interim_limit && plan_wave(job))
		;
	if (job->pending_count)
		withdraw_conflicts(job);
	lr_cdg_free(job->cdg);
	lr_vl_map_unref(old_map);
	free(job->turns);
	free(job->storage);
	free(job->maybe);
	free(job->sure);
	free(job->wanted);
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
				emit(job, &block, entries_of(lfts, &block));
		installed[sw] = lfts[sw];
	}
	close_wave(job);
	return lfts;
}

static void free_lfts(uint8_t **lfts, uint32_t switch_count)
{
	for (uint32_t sw = 0; lfts && sw < switch_count; sw++)
		free(lfts[sw]);
	free(lfts);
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

	uint8_t **in_sight = withdraw_first(&job, installed, lr_withdraw_out_of_sight);
	uint8_t **on_one_vl = job.map && transition->maps_may_change
				      ? withdraw_first(&job, installed, lr_withdraw_to_one_vl)
				      : NULL;

	transition->waves_before_maps = transition->wave_count;
	list_pending(&job);
	close_wave(&job);
	if (moves_live_route(&job) && !plan_small_change(&job))
		plan_waves(&job);
	write_the_rest(&job);
	if (job.cables == LR_CABLES_LIVE)
		transition->waves_before_trunks = transition->wave_count;
	if (job.maps_last)
		transition->waves_before_maps = transition->wave_count;
	for (size_t i = 0, used = 0; i < job.write_count; i++)
		if (!transition->writes[i].entries)
			transition->writes[i].entries = transition->interim + used++ * LR_LFT_BLOCK;
	free_lfts(on_one_vl, switch_count);
	free_lfts(in_sight, switch_count);
	free(installed);
	free(job.pending);
	lr_cdg_free(job.trunks);
}

void lr_transition_clear(struct lr_transition *transition)
{
	free(transition->first_write);
	free(transition->writes);
	free(transition->interim);
	*transition = (struct lr_transition){ 0 };
}
