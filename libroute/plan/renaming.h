/*
 * Destination renaming of a given path table (Lopez, Flich and Duato, ICPP 2001): paths to one port
 * that leave some switch by different exits reach it by different LIDs.
 */
#ifndef LIBROUTE_RENAMING_H
#define LIBROUTE_RENAMING_H

#include "libroute/formats/path_table.h"
#include "libroute/tables/routes.h"

struct lr_renaming {
	struct lr_routes *routes; /* for one VL, and not verified; NULL if the table is refused */
	bool deadlocks;
	uint32_t *at_fault; /* indexes of the table's paths */
	uint32_t fault_count;
};

/*
 * Other pairs keep the routes of `usual`, as far as those close no cycle with the table. Unless
 * `safe`, cycles are no concern. The caller clears the result either way.
 */
int lr_rename_paths(const struct lr_routes *usual, const struct lr_path_table *table, bool safe,
		    struct lr_renaming *result, struct lr_error *error);
void lr_renaming_clear(struct lr_renaming *result);

#endif
