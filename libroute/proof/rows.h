/* Finds dependencies quickly: reads the tables row by row, and follows each entry one hop. */
#ifndef LIBROUTE_ROWS_H
#define LIBROUTE_ROWS_H

#include "libroute/proof/cdg.h"
#include "libroute/proof/columns.h"

enum { LR_OWNER_NONE, LR_OWNER_ABSENT, LR_OWNER_PRESENT };

/*
 * Fills owners[lid_count], zeroed, with LR_OWNER_*. Returns whether every LID lies within the
 * tables, has one owner, and is delivered by that owner's switch unless the owner is away.
 */
bool lr_check_owners(const struct lr_routes *routes, uint8_t *owners);

/*
 * Adds to a graph the turns that any LID of the columns makes from any switch. Returns whether
 * every entry leads to a switch or to the owner of the LID. If so, and the graph has no cycle, no
 * packet can go on for ever, so all arrive: the tables are free of every kind of fault.
 */
bool lr_scan_rows(const struct lr_columns *columns, uint32_t workers, struct lr_cdg *cdg);

/* Counts the uses of each turn by all entries of `lfts[switch][lid_count]`. */
void lr_count_rows(struct lr_cdg *cdg, const uint8_t *const *lfts, uint32_t lid_count);

#endif
