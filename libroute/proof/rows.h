/* Finds dependencies quickly: reads the tables row by row, and follows each entry one hop. */
#ifndef LIBROUTE_ROWS_H
#define LIBROUTE_ROWS_H

#include "libroute/proof/cdg.h"

enum { LR_OWNER_NONE, LR_OWNER_ABSENT, LR_OWNER_PRESENT };

/*
 * Fills owners[lid_count], zeroed, with LR_OWNER_*. Returns whether every LID lies within the
 * tables, has one owner, and is delivered by that owner's switch unless the owner is away.
 */
bool lr_check_owners(const struct lr_routes *routes, uint8_t *owners);

/* Whose LIDs: those of hosts, be they away, or those of switches and aggregation nodes. */
enum lr_lid_kinds { LR_HOST_LIDS = 1, LR_OTHER_LIDS = 2 };

/*
 * Adds to a graph the turns that any such LID makes from any switch. Returns whether every
 * entry leads to a switch or to the owner of the LID. If so, and the graph has no cycle, no packet
 * can go on for ever, so all arrive: the tables are free of every kind of fault.
 */
bool lr_scan_rows(const struct lr_routes *routes, enum lr_lid_kinds kinds, uint32_t workers,
		  struct lr_cdg *cdg);

/* Whether every switch has a LID, and reaches all LR_OTHER_LIDS, if the scan found no hole. */
bool lr_other_lids_arrive(const struct lr_routes *routes);

/* Counts the uses of each turn by all entries of `lfts[switch][lid_count]`. */
void lr_count_rows(struct lr_cdg *cdg, const uint8_t *const *lfts, uint32_t lid_count);

#endif
