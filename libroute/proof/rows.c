#include "libroute/proof/rows.h"

#include "libroute/base/parallel.h"

#include <stdlib.h>
#include <string.h>

enum { ENTRY_VALUES = 256, SWITCHES_PER_TASK = 16 };

/* LIDs by a switch's entry and the next one's. */
struct tally {
	uint32_t uses[ENTRY_VALUES][ENTRY_VALUES + 16]; /* so that rows share no cache sets */
	uint8_t arrivals[];				/* [LID]: by how many trunks of one class */
};

struct scanner {
	/* Stands in for the next switch's row where a port leads to none, which shows the holes. */
	uint8_t *owners;
	struct tally *tally;
};

struct scan {
	const struct lr_routes *routes;
	struct lr_cdg *cdg;
	const struct lr_columns *columns;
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

static void mark_own_lids(const struct scan *scan, uint32_t sw, uint8_t *owners, uint8_t mark)
{
	const struct lr_topology *topology = scan->routes->topology;

	for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++) {
		const struct lr_end *end = &topology->ends[e];
		uint32_t bound = LR_MIN(end->lid + (1U << end->lmc), scan->routes->lid_count);

		for (uint32_t lid = end->lid; lid && end->kind != LR_DEST_ABSENT && lid < bound;
		     lid++)
			owners[scan->columns->of_lid[lid]] = mark;
	}
}

/* The hot loop, without a branch. It reads more rows at once than the CPU would fetch ahead. */
static void note_entry_pairs(const struct lr_lid_runs *lids, const uint8_t *row,
			     const uint8_t *const *next_row, struct tally *tally)
{
	for (uint32_t i = 0; i < lids->count; i++) {
		struct lr_lid_run run = lids->run[i];

#pragma GCC unroll 16
		for (size_t lid = run.first; lid < run.bound; lid++) {
			const uint8_t *onward = next_row[row[lid]] + lid;

			__builtin_prefetch(onward + 2 * LR_LFT_BLOCK);
			tally->uses[row[lid]][*onward] = 1;
		}
	}
}

/* An entry that names no trunk is tallied too, with a `stand_in` row, so that no loop has to
 * branch. */
static void begin_tally(const struct lr_cdg *cdg, uint32_t sw, const uint8_t *const *lfts,
			const uint8_t *stand_in, const uint8_t **next_row, struct tally *tally)
{
	size_t size = cdg->columns / cdg->vl_count * sizeof(**tally->uses);

	for (uint32_t number = 0; number < ENTRY_VALUES; number++) {
		uint32_t port = lr_cdg_trunk(cdg, sw, number);

		next_row[number] = port == LR_NONE ? stand_in : lfts[cdg->far[port]];
		if (port != LR_NONE)
			memset(tally->uses[number], 0, size);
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
			       const uint8_t *const *lfts, const struct lr_lid_runs *lids,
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
			 const struct lr_lid_runs *lids, struct tally *tally)
{
	const uint8_t *row = lfts[sw], *next_row[ENTRY_VALUES];

	for (uint32_t c = 0; c < cdg->map->switches[sw].class_count; c++) {
		uint32_t input = count_arrivals(cdg, sw, c, lfts, lids, tally->arrivals);

		if (!input)
			continue;
		begin_tally(cdg, sw, lfts, row, next_row, tally);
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
	const struct lr_columns *columns = scan->columns;
	struct tally *tally = scanner->tally;
	const uint8_t *next_row[ENTRY_VALUES];
	bool sound = true;

	begin_tally(scan->cdg, sw, columns->lfts, scanner->owners, next_row, tally);
	for (uint32_t number = 0; number < ENTRY_VALUES; number++)
		tally->uses[number][LR_OWNER_PRESENT] = 0;
	/* These LIDs may end here. */
	mark_own_lids(scan, sw, scanner->owners, LR_OWNER_NONE);
	note_entry_pairs(&columns->lids, columns->lfts[sw], next_row, tally);
	mark_own_lids(scan, sw, scanner->owners, LR_OWNER_PRESENT);
	for (uint32_t number = 0; number < ENTRY_VALUES; number++)
		sound &= next_row[number] != scanner->owners ||
			 !tally->uses[number][LR_OWNER_PRESENT];
	end_tally(scan->cdg, sw, LR_FROM_SOURCES, tally);
	if (scan->cdg->map && columns->lids.count)
		add_arrivals(scan->cdg, sw, columns->lfts, &columns->lids, tally);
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

bool lr_scan_rows(const struct lr_columns *columns, uint32_t workers, struct lr_cdg *cdg)
{
	const struct lr_routes *routes = columns->routes;
	uint32_t tasks =
		(routes->topology->switch_count + SWITCHES_PER_TASK - 1) / SWITCHES_PER_TASK;
	uint8_t *owners = lr_alloc(routes->lid_count, 1);
	struct scan scan = {
		.routes = routes,
		.cdg = cdg,
		.columns = columns,
		.scanners = lr_alloc(workers, sizeof(*scan.scanners)),
	};

	scan.broken = !lr_check_owners(routes, owners);
	for (uint32_t w = 0; w < workers; w++) {
		scan.scanners[w].owners = lr_alloc(routes->lid_count, 1);
		for (uint32_t lid = 0; lid < routes->lid_count; lid++)
			scan.scanners[w].owners[columns->of_lid[lid]] = owners[lid];
		scan.scanners[w].tally = lr_alloc(1, sizeof(struct tally) + routes->lid_count);
	}
	lr_parallel_for(workers, tasks, scan_switches, &scan);
	for (uint32_t w = 0; w < workers; w++) {
		free(scan.scanners[w].owners);
		free(scan.scanners[w].tally);
	}
	free(scan.scanners);
	free(owners);
	return !scan.broken;
}

void lr_count_rows(struct lr_cdg *cdg, const uint8_t *const *lfts, uint32_t lid_count)
{
	struct tally *tally = lr_alloc(1, sizeof(*tally) + lid_count);
	const uint8_t *next_row[ENTRY_VALUES];

	for (uint32_t sw = 0; sw < cdg->topology->switch_count; sw++) {
		const uint8_t *row = lfts[sw];

		begin_tally(cdg, sw, lfts, row, next_row, tally);
		for (uint32_t lid = 0; lid < lid_count; lid += 2) {
			size_t even = row[lid], odd = row[lid + 1];

			tally->uses[even][next_row[even][lid]]++;
			tally->uses[odd][next_row[odd][lid + 1]]++;
		}
		end_tally(cdg, sw, LR_FROM_SOURCES, tally);
		if (cdg->map)
			add_arrivals(
				cdg, sw, lfts,
				&(struct lr_lid_runs){ 1, &(struct lr_lid_run){ 0, lid_count } },
				tally);
	}
	free(tally);
}
