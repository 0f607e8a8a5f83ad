/* The part of all tables that belongs to one kind of LID. */
#ifndef LIBROUTE_COLUMNS_H
#define LIBROUTE_COLUMNS_H

#include "libroute/tables/routes.h"

/* Whose LIDs: those of hosts, be they away, or those of switches and aggregation nodes. */
enum lr_lid_kinds { LR_HOST_LIDS = 1, LR_OTHER_LIDS = 2 };

/* Runs of consecutive LIDs, in rising order. */
struct lr_lid_runs {
	uint32_t count;
	struct lr_lid_run {
		uint32_t first, bound;
	} * run;
};

/*
 * LR_OTHER_LIDS lie scattered among the hosts', a cache line each, so their entries are copied side
 * by side. `lfts` and `lids` then count in the columns of that copy.
 */
struct lr_columns {
	const struct lr_routes *routes;
	const uint8_t **lfts; /* [switch]: whole blocks */
	struct lr_lid_runs lids;
	uint32_t *of_lid; /* [LID]: its column, or a spare one that is not among `lids` */
	uint8_t *copy;
};

struct lr_columns lr_columns_of(const struct lr_routes *routes, enum lr_lid_kinds kinds);
void lr_columns_clear(struct lr_columns *columns);

/* Of LR_OTHER_LIDS without a hole: whether every switch has a LID, and reaches them all. */
bool lr_other_lids_arrive(const struct lr_columns *columns);

#endif
