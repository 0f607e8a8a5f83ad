/* The named figures of routes. */
#ifndef LIBROUTE_FIGURES_H
#define LIBROUTE_FIGURES_H

#include "libroute/tables/routes.h"

/* 0 if there is no such. */
int64_t lr_figure(const struct lr_routes *routes, const char *name);
/* Beyond LR_MAX_FIGURES, a new one is dropped. */
void lr_set_figure(struct lr_routes *routes, const char *name, int64_t value);

/*
 * The base LIDs, and the others that the paths from hosts use. `in_ranges` rounds those
 * of each end up to a power of two, as an LMC of its own would.
 */
uint32_t lr_count_lids_used(const struct lr_routes *routes, bool in_ranges);

#endif
