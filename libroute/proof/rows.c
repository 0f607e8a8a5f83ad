#include "libroute/proof/rows.h"

#include "libroute/base/parallel.h"
#include "libroute/tables/lid_tree.h"

#include <stdlib.h>
#include <string.h>

enum { ENTRY_VALUES = 256, SWITCHES_PER_TASK = 16 };

/* LIDs by a switch's entry and the next one's. */
struct tally {
	uint32_t uses[ENTRY_VALUES][ENTRY_VALUES];
	uint8_t arrivals[]; /* [LID]: by how many trunks of one class */
};

/* Runs of consecutive LIDs, in rising order. */
struct lid_runs {
	uint32_t count;
	struct lid_run {
		uint32_t first, bound;
	} * run;
};

struct scanner {
	uint8_t seen[ENTRY_VALUES][ENTRY_VALUES]; /* [this switch's entry][the next one's] */
	/* Stands in for the next switch's row where a port leads to none, which shows the holes. */
	uint8_t *owners;
	struct tally *tally;
};

struct scan {
	const struct lr_routes *routes;
	const uint8_t **lfts;
	struct lr_cdg *cdg;
	struct lid_runs lids;
	struct scanner *scanners;
	atomic_bool broken;
};

bool lr_check_owners(const struct lr_routes *routes, uint8_t *owners)
{
	const struct lr_topology *topology = routes->topology;
	bool sound = true;

	for (uint32_t e = 0; e < topology->first_end[topology->switch_count]; e++) {
		const struct lr_end *end = &topology->ends[e];
		bool absent = end->kind == LR_DEST_ABSENT;

		for (uint32_t lid = end->lid; end->lid && lid < end->lid + (1U << end->lmc);
		     lid++) {
			if (lid >= routes->lid_count || owners[lid]) {
				sound = false;
				continue;
			}
			owners[lid] = absent ? LR_OWNER_ABSENT : LR_OWNER_PRESENT;
			sound &= absent || lr_lft(routes, end->sw)[lid] == end->switch_port;
		}
	}
	return sound;
}

static void mark_own_lids(const struct lr_routes *routes, uint32_t sw, uint8_t *owners,
			  uint8_t mark)
{
	const struct lr_topology *topology = routes->topology;

	for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++) {
		const struct lr_end *end = &topology->ends[e];

		if (end->lid && end->lid < routes->lid_count && end->kind != LR_DEST_ABSENT)
			memset(owners + end->lid, mark,
			       LR_MIN(1U << end->lmc, routes->lid_count - end->lid));
	}
}

/* The hot loop: three loads and a store for each entry, and no branch. */
static void note_entry_pairs(const struct scan *scan, const uint8_t *row,
			     const uint8_t *const *next_row, struct scanner *scanner)
{
	for (uint32_t i = 0; i < scan->lids.count; i++) {
		struct lid_run run = scan->lids.run[i];

#pragma GCC unroll 16
		for (size_t lid = run.first; lid < run.bound; lid++)
			scanner->seen[row[lid]][next_row[row[lid]][lid]] = 1;
	}
}

static void take_turns(struct lr_cdg *cdg, uint32_t port, const uint8_t *seen)
{
	uint32_t uses[ENTRY_VALUES];

	for (uint32_t number = 0; number <= cdg->topology->nodes[cdg->far[port]].port_count;
	     number++)
		uses[number] = seen[number];
	lr_cdg_add_turns(cdg, LR_FROM_SOURCES, port, uses);
}

/* An entry that names no trunk is tallied too, with its own row, so that no loop has to branch. */
static void begin_tally(const struct lr_cdg *cdg, uint32_t sw, const uint8_t *const *lfts,
			const uint8_t **next_row, struct tally *tally)
{
	for (uint32_t number = 0; number < ENTRY_VALUES; number++) {
		uint32_t port = lr_cdg_trunk(cdg, sw, number);

		next_row[number] = lfts[port == LR_NONE ? sw : cdg->far[port]];
		if (port != LR_NONE)
			memset(tally->uses[number], 0,
			       (cdg->topology->nodes[cdg->far[port]].port_count + 1) *
				       sizeof(**tally->uses));
	}
}

static void end_tally(struct lr_cdg *cdg, uint32_t sw, uint32_t input, const struct tally *tally)
{
	for (uint32_t number = 1; number <= cdg->topology->nodes[sw].port_count; number++)
		if (lr_cdg_trunk(cdg, sw, number) != LR_NONE)
			lr_cdg_add_turns(cdg, input, lr_cdg_trunk(cdg, sw, number),
					 tally->uses[number]);
}

/* Goes on to the end of the last block. */
static void count_matches(uint8_t *restrict counts, const uint8_t *restrict row, size_t lid_count,
			  uint8_t number)
{
	for (size_t first = 0; first < lid_count; first += LR_LFT_BLOCK) {
#pragma GCC unroll 4
		for (size_t i = 0; i < LR_LFT_BLOCK; i++)
			counts[first + i] += row[first + i] == number;
	}
}

/* Returns the number of a trunk port of that class, or 0 if there is none. */
static uint32_t count_arrivals(const struct lr_cdg *cdg, uint32_t sw, uint32_t port_class,
			       const uint8_t *const *lfts, const struct lid_runs *lids,
			       uint8_t *arrivals)
{
	const struct lr_port *ports = cdg->topology->ports;
	uint32_t first = lids->run[0].first / LR_LFT_BLOCK * LR_LFT_BLOCK, input = 0;
	uint32_t lid_count = lids->run[lids->count - 1].bound - first;

	for (uint32_t number = 1; number <= cdg->topology->nodes[sw].port_count; number++) {
		uint32_t port = lr_cdg_trunk(cdg, sw, number);

		if (port == LR_NONE || cdg->map->port_class[port] != port_class)
			continue;
		if (!input)
			memset(arrivals + first, 0, lid_count);
		input = number;
		count_matches(arrivals + first, lfts[cdg->far[port]] + first, lid_count,
			      ports[ports[port].peer].number);
	}
	return input;
}

/*
 * The VL on which a switch sends a packet can depend on the trunk that brought it, and a trunk
 * brings only the LIDs that the neighbour sends there.
 */
static void add_arrivals(struct lr_cdg *cdg, uint32_t sw, const uint8_t *const *lfts,
			 const struct lid_runs *lids, struct tally *tally)
{
	const uint8_t *row = lfts[sw], *next_row[ENTRY_VALUES];

	for (uint32_t c = 0; c < cdg->map->switches[sw].class_count; c++) {
		uint32_t input = count_arrivals(cdg, sw, c, lfts, lids, tally->arrivals);

		if (!input)
			continue;
		begin_tally(cdg, sw, lfts, next_row, tally);
		for (uint32_t i = 0; i < lids->count; i++)
			for (size_t lid = lids->run[i].first, bound = lids->run[i].bound;
			     lid < bound; lid++)
				tally->uses[row[lid]][next_row[row[lid]][lid]] +=
					tally->arrivals[lid];
		end_tally(cdg, sw, input, tally);
	}
}

static bool scan_switch(const struct scan *scan, uint32_t sw, struct scanner *scanner)
{
	const struct lr_routes *routes = scan->routes;
	const uint8_t *next_row[ENTRY_VALUES];
	bool sound = true;

	for (uint32_t number = 0; number < ENTRY_VALUES; number++) {
		uint32_t next = lr_next_switch(routes->topology, sw, number);

		next_row[number] = next == LR_NONE ? scanner->owners : lr_lft(routes, next);
		if (next == LR_NONE)
			scanner->seen[number][LR_OWNER_PRESENT] = 0;
		else
			memset(scanner->seen[number], 0, ENTRY_VALUES);
	}

	/* These LIDs may end here. */
	mark_own_lids(routes, sw, scanner->owners, LR_OWNER_NONE);
	note_entry_pairs(scan, lr_lft(routes, sw), next_row, scanner);
	mark_own_lids(routes, sw, scanner->owners, LR_OWNER_PRESENT);
	for (uint32_t number = 0; number < ENTRY_VALUES; number++) {
		if (next_row[number] == scanner->owners)
			sound &= !scanner->seen[number][LR_OWNER_PRESENT];
		else
			take_turns(scan->cdg, routes->topology->nodes[sw].first_port + number,
				   scanner->seen[number]);
	}
	if (scan->cdg->map && scan->lids.count)
		add_arrivals(scan->cdg, sw, scan->lfts, &scan->lids, scanner->tally);
	return sound;
}

/* Switches with adjacent GUIDs tend to share neighbours, whose rows then stay in the cache. */
static void scan_switches(void *context, uint32_t task, uint32_t worker)
{
	struct scan *scan = context;
	uint32_t first = task * SWITCHES_PER_TASK;
	uint32_t beyond = LR_MIN(first + SWITCHES_PER_TASK, scan->routes->topology->switch_count);

	for (uint32_t sw = first; sw < beyond; sw++)
		if (!scan_switch(scan, sw, &scan->scanners[worker]))
			scan->broken = true;
}

static struct lid_runs list_lids(const struct lr_routes *routes, enum lr_lid_kinds kinds)
{
	const struct lr_topology *topology = routes->topology;
	struct lid_runs lids = { .run = lr_resize(NULL, routes->lid_count, sizeof(*lids.run)) };
	uint32_t *owner = lr_ends_by_lid(topology);

	for (uint32_t lid = 0; lid < routes->lid_count; lid++) {
		const struct lr_end *end =
			owner[lid] == LR_NONE ? NULL : &topology->ends[owner[lid]];

		if (!end || end->sw == LR_NONE ||
		    !(kinds &
		      (end->kind == LR_DEST_HOST || end->kind == LR_DEST_ABSENT ? LR_HOST_LIDS
										: LR_OTHER_LIDS)))
			continue;
		if (!lids.count || lids.run[lids.count - 1].bound != lid)
			lids.run[lids.count++].first = lid;
		lids.run[lids.count - 1].bound = lid + 1;
	}
	free(owner);
	return lids;
}

bool lr_scan_rows(const struct lr_routes *routes, enum lr_lid_kinds kinds, uint32_t workers,
		  struct lr_cdg *cdg)
{
	uint32_t tasks =
		(routes->topology->switch_count + SWITCHES_PER_TASK - 1) / SWITCHES_PER_TASK;
	uint8_t *owners = lr_alloc(routes->lid_count, 1);
	struct scan scan = {
		.routes = routes,
		.lfts = lr_list_lfts(routes),
		.cdg = cdg,
		.lids = list_lids(routes, kinds),
		.scanners = lr_alloc(workers, sizeof(*scan.scanners)),
	};

	scan.broken = !lr_check_owners(routes, owners);
	for (uint32_t w = 0; w < workers; w++) {
		scan.scanners[w].owners = lr_copy(owners, routes->lid_count, 1);
		if (cdg->map)
			scan.scanners[w].tally =
				lr_alloc(1, sizeof(struct tally) + routes->lid_count);
	}
	lr_parallel_for(workers, tasks, scan_switches, &scan);
	for (uint32_t w = 0; w < workers; w++) {
		free(scan.scanners[w].owners);
		free(scan.scanners[w].tally);
	}
	free(scan.lfts);
	free(scan.scanners);
	free(scan.lids.run);
	free(owners);
	return !scan.broken;
}

struct column {
	const struct lr_routes *routes;
	uint32_t lid;
};

static inline uint32_t take_entry(const void *context, uint32_t sw)
{
	const struct column *column = context;
	uint32_t next = lr_next_switch(column->routes->topology, sw,
				       lr_lft(column->routes, sw)[column->lid]);

	return next == LR_NONE ? LR_TREE_ARRIVES : next;
}

bool lr_other_lids_arrive(const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	struct lid_runs lids = list_lids(routes, LR_OTHER_LIDS);
	struct lr_lid_tree tree = lr_lid_tree_new(topology->switch_count);
	bool arrive = true;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		arrive &= topology->ends[topology->first_end[sw]].lid != 0;
	for (const struct lid_run *run = lids.run; run < lids.run + lids.count; run++) {
		for (struct column column = { routes, run->first }; column.lid < run->bound;
		     column.lid++) {
			lr_lid_tree_begin(&tree);
			for (uint32_t sw = 0; sw < topology->switch_count; sw++)
				arrive &= lr_lid_tree_reach(&tree, sw, take_entry, &column) <
					  LR_TREE_LOST;
		}
	}
	lr_lid_tree_clear(&tree);
	free(lids.run);
	return arrive;
}

void lr_count_rows(struct lr_cdg *cdg, const uint8_t *const *lfts, uint32_t lid_count)
{
	struct tally *tally = lr_alloc(1, sizeof(*tally) + lid_count);
	const uint8_t *next_row[ENTRY_VALUES];

	for (uint32_t sw = 0; sw < cdg->topology->switch_count; sw++) {
		const uint8_t *row = lfts[sw];

		begin_tally(cdg, sw, lfts, next_row, tally);
		for (uint32_t lid = 0; lid < lid_count; lid += 2) {
			size_t even = row[lid], odd = row[lid + 1];

			tally->uses[even][next_row[even][lid]]++;
			tally->uses[odd][next_row[odd][lid + 1]]++;
		}
		end_tally(cdg, sw, LR_FROM_SOURCES, tally);
		if (cdg->map)
			add_arrivals(cdg, sw, lfts,
				     &(struct lid_runs){ 1, &(struct lid_run){ 0, lid_count } },
				     tally);
	}
	free(tally);
}
