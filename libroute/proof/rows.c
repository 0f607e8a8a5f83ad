#include "libroute/proof/rows.h"

#include "libroute/base/parallel.h"

#include <stdlib.h>
#include <string.h>

enum { ENTRY_VALUES = 256, SWITCHES_PER_TASK = 16 };

struct scanner {
	uint8_t seen[ENTRY_VALUES][ENTRY_VALUES]; /* [this switch's entry][the next one's] */
	/* Stands in for the next switch's row where a port leads to none, which shows the holes. */
	uint8_t *owners;
};

struct scan {
	const struct lr_routes *routes;
	struct lr_turns *turns;
	uint8_t *unused; /* [LID]: 0xff, which turns any entry into LR_NO_ROUTE, or 0 */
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
	const uint8_t *unused = scan->unused;
	size_t lid_count = scan->routes->lid_count;

	for (size_t first = 0; first < lid_count; first += LR_LFT_BLOCK) {
		uint8_t block[LR_LFT_BLOCK];

		for (size_t i = 0; i < LR_LFT_BLOCK; i++)
			block[i] = row[first + i] | unused[first + i];
#pragma GCC unroll 64
		for (size_t i = 0; i < LR_LFT_BLOCK; i++)
			scanner->seen[block[i]][next_row[block[i]][first + i]] = 1;
	}
}

static void take_turns(struct lr_turns *turns, uint32_t port, const uint8_t *seen)
{
	uint32_t next = turns->leads_to[port];
	const struct lr_node *node = &turns->topology->nodes[next];

	for (uint32_t number = 1; number <= node->port_count; number++)
		if (seen[number] && turns->leads_to[node->first_port + number] != LR_NONE)
			lr_turns_add(turns, (struct lr_lane){ port, 0 }, number, 0);
}

static bool scan_switch(const struct scan *scan, uint32_t sw, struct scanner *scanner)
{
	const struct lr_routes *routes = scan->routes;
	const uint8_t *next_row[ENTRY_VALUES];
	bool sound = true;

	for (uint32_t number = 0; number < ENTRY_VALUES; number++) {
		uint32_t next = lr_turns_follow(scan->turns, sw, number);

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
			take_turns(scan->turns, routes->topology->nodes[sw].first_port + number,
				   scanner->seen[number]);
	}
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

bool lr_scan_rows(const struct lr_routes *routes, uint32_t workers, struct lr_turns *turns)
{
	uint32_t tasks =
		(routes->topology->switch_count + SWITCHES_PER_TASK - 1) / SWITCHES_PER_TASK;
	uint8_t *owners = lr_alloc(routes->lid_count, 1);
	struct scan scan = {
		.routes = routes,
		.turns = turns,
		.unused = lr_alloc(routes->lid_count, 1),
		.scanners = lr_alloc(workers, sizeof(*scan.scanners)),
	};

	scan.broken = !lr_check_owners(routes, owners);
	for (uint32_t lid = 0; lid < routes->lid_count; lid++)
		scan.unused[lid] = owners[lid] ? 0 : LR_NO_ROUTE;
	for (uint32_t w = 0; w < workers; w++)
		scan.scanners[w].owners = lr_copy(owners, routes->lid_count, 1);
	lr_parallel_for(workers, tasks, scan_switches, &scan);
	for (uint32_t w = 0; w < workers; w++)
		free(scan.scanners[w].owners);
	free(scan.scanners);
	free(scan.unused);
	free(owners);
	return !scan.broken;
}
