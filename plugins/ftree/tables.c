/*
 * Fills the tables, switch by switch. Nearly all entries need no decision: either one exit leads
 * to the destination's switch, or all uplinks do and the host's turn picks one. balance.c gets
 * the rest.
 */
#include "row.h"

#include <string.h>

enum { BATCHES = 4, SWITCHES_PER_TASK = 8 };

/* It is laid over arrays of bytes alone. With may_alias, gcc 8 refuses it in initializers. */
typedef uint8_t bytes __attribute__((vector_size(16)));

/* Consecutive LIDs on one switch. */
struct run {
	uint32_t sw;
	uint16_t lid;
	uint16_t count;
};

struct worker {
	struct row row;
	/* The entries that the turns gave last time; the next switch often has the same. */
	uint8_t *by_turn;
	uint8_t turn_port[MAX_EXITS];
	uint32_t level;
	uint8_t *has_choice; /* [destination switch]: whether several exits lead there */
};

struct filler {
	const struct tree *tree;
	const uint32_t *switches; /* by column and pod, whose members need the same data */
	uint32_t batch_start;
	uint32_t batch_end;
	struct run *host_runs;
	uint32_t *first_run; /* [home_count + 1] */
	struct run *others;  /* single LIDs of switches and aggregation nodes */
	uint32_t other_count;
	struct worker *workers;
};

static void list_runs(struct filler *filler)
{
	const struct tree *tree = filler->tree;
	const struct lr_input *in = tree->in;
	uint32_t count = 0;

	filler->host_runs = TREE_ARRAY(tree, struct run, tree->host_count);
	filler->first_run = TREE_ARRAY(tree, uint32_t, tree->home_count + 1);
	for (uint32_t home = 0; home < tree->home_count; home++) {
		uint32_t sw = tree->homes[home], end = 0;

		for (uint32_t i = 0; i < tree->hosts[sw]; i++) {
			uint32_t dest = tree->host_dest[tree->first_host[sw] + i];

			if (in->dest_lid[dest] != end)
				filler->host_runs[count++] =
					(struct run){ sw, in->dest_lid[dest], 0 };
			filler->host_runs[count - 1].count += 1U << in->dest_lmc[dest];
			end = in->dest_lid[dest] + (1U << in->dest_lmc[dest]);
		}
		filler->first_run[home + 1] = count;
	}

	filler->others = TREE_ARRAY(tree, struct run, in->lid_count);
	for (uint32_t dest = 0; dest < in->dest_count; dest++) {
		if (is_host(in, dest))
			continue;
		for (uint32_t i = 0; i < 1U << in->dest_lmc[dest]; i++)
			filler->others[filler->other_count++] =
				(struct run){ in->dest_switch[dest], in->dest_lid[dest] + i, 1 };
	}
}

/* Turns a row that knows its tree to a switch. */
static void row_open(struct row *row, uint32_t sw)
{
	const struct tree *tree = row->tree;
	const struct lr_input *in = tree->in;
	uint32_t turns = tree->columns[tree->column[sw]].turns;

	row->sw = sw;
	row->first_link = in->first_link[sw];
	row->exit_count = in->first_link[sw + 1] - row->first_link;
	row->lft = tree->out->lft + (size_t)sw * in->lid_count;
	row->distance = tree->distance + (size_t)sw * tree->stride;
	row->irregular_count = 0;
	for (uint32_t exit = 0; exit < row->exit_count; exit++) {
		uint32_t peer = in->link_peer[row->first_link + exit];

		row->beyond[exit] = tree->distance + (size_t)peer * tree->stride;
		/* A later switch will not do if it climbs. */
		row->mask[exit] = tree->place[peer] < tree->place[sw] ? 0xfe : 0xff;
	}
	memcpy(row->turn_exit, tree->turn_exit + (size_t)sw * MAX_EXITS, MAX_EXITS);
	for (uint32_t turn = turns; turns && turn < MAX_TURNS; turn++)
		row->turn_exit[turn] = row->turn_exit[turn - turns];
}

/* An exit, ready to be tested against many destinations at once. */
struct probe {
	bytes mask;
	bytes port;
	const bytes *beyond;
};

/* What is known about the ways to as many destination switches as a vector holds. */
struct finding {
	bytes wanted;
	bytes ways;
	bytes port;
};

static inline struct finding try_exit(struct finding finding, const struct probe *probe, size_t at)
{
	bytes leads = (bytes)((probe->beyond[at] & probe->mask) == finding.wanted);

	finding.ways += finding.ways - leads;
	finding.port ^= (finding.port ^ probe->port) & leads;
	return finding;
}

/* Fills in `ways`, and the rest as far as they concern it, for one group of 8 exits. */
static void survey_group(const struct row *row, uint32_t group, uint8_t with_turn)
{
	uint32_t first = 8 * group, length = row->tree->stride / sizeof(bytes);
	uint32_t count = row->exit_count - first < 8 ? row->exit_count - first : 8;
	bytes *all_ways = (bytes *)row->ways + (size_t)group * length;
	bytes *some_port = (bytes *)row->some_port, *all_turns = (bytes *)row->all_turns;
	const bytes *distance = (const bytes *)row->distance;
	struct probe probes[8];

	for (uint32_t i = 0; i < count; i++)
		probes[i] = (struct probe){
			.mask = (bytes){ 0 } + row->mask[first + i],
			.port = (bytes){ 0 } +
				row->tree->in->link_port[row->first_link + first + i],
			.beyond = (const bytes *)row->beyond[first + i],
		};
	for (size_t at = 0; at < length; at += 2) {
		struct finding low = { .wanted = (distance[at] & 0xfe) - 2, .port = some_port[at] };
		struct finding high = { .wanted = (distance[at + 1] & 0xfe) - 2,
					.port = some_port[at + 1] };

		for (uint32_t i = count; i--;) {
			low = try_exit(low, &probes[i], at);
			high = try_exit(high, &probes[i], at + 1);
		}
		all_ways[at] = low.ways;
		all_ways[at + 1] = high.ways;
		some_port[at] = low.port;
		some_port[at + 1] = high.port;
		all_turns[at] &= (bytes)((low.ways & with_turn) == with_turn);
		all_turns[at + 1] &= (bytes)((high.ways & with_turn) == with_turn);
	}
}

/* Returns whether any exit has a turn. */
static bool survey_ways(const struct row *row)
{
	uint8_t with_turn[MAX_EXITS / 8] = { 0 };
	bool any = false;

	for (uint32_t turn = 0; turn < row->tree->most_turns; turn++) {
		uint8_t exit = row->turn_exit[turn];

		if (exit != NO_EXIT) {
			with_turn[exit / 8] |= 1U << exit % 8;
			any = true;
		}
	}
	memset(row->all_turns, 0xff, row->tree->stride);
	for (uint32_t group = 0; 8 * group < row->exit_count; group++)
		survey_group(row, group, with_turn[group]);
	return any;
}

static void find_choices(struct worker *worker)
{
	const struct row *row = &worker->row;
	size_t length = row->tree->stride / sizeof(bytes), groups = (row->exit_count + 7) / 8;

	for (size_t at = 0; at < length; at++) {
		bytes found = { 0 }, several = { 0 };

		for (size_t group = 0; group < groups; group++) {
			bytes ways = ((const bytes *)row->ways)[group * length + at];

			several |= ways & ((ways - 1) | found);
			found |= (bytes)(ways != 0);
		}
		((bytes *)worker->has_choice)[at] = several;
	}
}

static void route_by_only_way(const struct filler *filler, const struct row *row, uint32_t home)
{
	for (uint32_t i = filler->first_run[home]; i < filler->first_run[home + 1]; i++) {
		const struct run *run = &filler->host_runs[i];

		memset(row->lft + run->lid, row->some_port[run->sw], run->count);
	}
}

/* Its hosts are reached by one way, straight down, which leaves nothing to balance. */
static bool is_straight_below(const struct worker *worker, uint32_t target)
{
	const struct row *row = &worker->row;
	const uint32_t *level = row->tree->level;

	return !worker->has_choice[target] &&
	       level[target] + row->distance[target] / 2 == level[row->sw];
}

static void route_by_turns(struct worker *worker)
{
	const struct row *row = &worker->row;
	const struct lr_input *in = row->tree->in;
	uint32_t level = row->tree->level[row->sw], lid_count = in->lid_count;
	const uint8_t *turn = row->tree->crossings[level].turn;
	uint8_t port[MAX_EXITS], *by_turn = worker->by_turn;

	for (uint32_t i = 0; i < MAX_EXITS; i++)
		port[i] = row->turn_exit[i] == NO_EXIT
				  ? LR_NO_ROUTE
				  : in->link_port[row->first_link + row->turn_exit[i]];
	if (level != worker->level || memcmp(port, worker->turn_port, sizeof(port)) != 0) {
		worker->level = level;
		memcpy(worker->turn_port, port, sizeof(port));
#pragma GCC unroll 8
		for (size_t lid = 0; lid < lid_count; lid++)
			by_turn[lid] = port[turn[lid]];
	}
	memcpy(row->lft, by_turn, lid_count);
}

static void route_hosts(const struct filler *filler, struct worker *worker, bool has_turns)
{
	const struct tree *tree = filler->tree;
	struct row *row = &worker->row;
	const uint64_t *spreads = tree->crossings[tree->level[row->sw]].spreads;
	const uint32_t *homes = tree->homes, home_count = tree->home_count;
	const uint8_t *all_turns = row->all_turns;
	uint64_t column = column_bit(tree, row->sw);
	bool by_turns = has_turns && !row_is_lopsided(row), balanced = true;

	if (has_turns)
		route_by_turns(worker);
	find_choices(worker);
	for (uint32_t home = 0; home < home_count; home++) {
		uint32_t target = homes[home];

		if (by_turns && all_turns[target] && !(spreads[target] & column))
			continue;
		if (has_turns || worker->has_choice[target]) {
			row->irregular[row->irregular_count++] = target;
			balanced = balanced && is_straight_below(worker, target);
			if (!balanced)
				continue;
		}
		route_by_only_way(filler, row, home);
	}
	if (!balanced)
		row_balance(row);
}

static void fill_row(const struct filler *filler, struct worker *worker, uint32_t sw)
{
	const struct lr_input *in = filler->tree->in;
	const struct run *other = filler->others, *end = other + filler->other_count;
	const uint8_t *some_port = worker->row.some_port;
	uint8_t *lft;

	row_open(&worker->row, sw);
	route_hosts(filler, worker, survey_ways(&worker->row));
#pragma GCC unroll 8
	for (lft = worker->row.lft; other < end; other++)
		lft[other->lid] = some_port[other->sw];
	for (uint32_t dest = in->first_dest[sw]; dest < in->first_dest[sw + 1]; dest++)
		memset(lft + in->dest_lid[dest], in->dest_port[dest], 1U << in->dest_lmc[dest]);
}

static void fill_rows(void *context, uint32_t task, uint32_t worker)
{
	const struct filler *filler = context;
	uint32_t first = filler->batch_start + task * SWITCHES_PER_TASK;

	if (tree_cancelled(filler->tree))
		return;
	for (uint32_t i = first; i < first + SWITCHES_PER_TASK && i < filler->batch_end; i++)
		fill_row(filler, &filler->workers[worker], filler->switches[i]);
}

static void equip_worker(const struct tree *tree, struct worker *worker)
{
	worker->level = LR_NONE;
	worker->by_turn = TREE_ARRAY(tree, uint8_t, tree->in->lid_count);
	worker->has_choice = TREE_ARRAY(tree, uint8_t, tree->stride);
	worker->row = (struct row){
		.tree = tree,
		.ways = TREE_ARRAY(tree, uint8_t, tree->stride * MAX_EXITS / 8),
		.some_port = TREE_ARRAY(tree, uint8_t, tree->stride),
		.all_turns = TREE_ARRAY(tree, uint8_t, tree->stride),
		.irregular = TREE_ARRAY(tree, uint32_t, tree->home_count),
		.displaced = TREE_ARRAY(tree, uint32_t, tree->host_count),
	};
}

void tree_fill_tables(struct tree *tree)
{
	const struct lr_services *services = tree->services;
	uint32_t count = tree->in->switch_count;
	uint32_t *switches = tree_switches_by(tree, tree->first_host);
	struct filler filler = {
		.tree = tree,
		.switches = switches,
		.workers = TREE_ARRAY(tree, struct worker, services->workers),
	};

	tree_sort(tree, switches, count, tree->column);
	list_runs(&filler);
	for (uint32_t i = 0; i < services->workers; i++)
		equip_worker(tree, &filler.workers[i]);
	/* Progress can only be reported between the parallel parts. */
	for (uint32_t batch = 1; batch <= BATCHES; batch++) {
		filler.batch_start = filler.batch_end;
		filler.batch_end = count * batch / BATCHES;
		services->parallel_for(services->host,
				       (filler.batch_end - filler.batch_start + SWITCHES_PER_TASK -
					1) / SWITCHES_PER_TASK,
				       fill_rows, &filler);
		services->progress(services->host, filler.batch_end, count);
	}
	for (uint32_t i = 0; i < services->workers; i++)
		tree->any_displaced |= filler.workers[i].row.any_displaced;
}
