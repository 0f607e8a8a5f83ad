/*
 * From one switch order to another, in stages. Two orders of a stage have so many links in the same
 * direction that complete tables obey both. Routes can move to those under the first, and from
 * them under the second, so none is ever withdrawn.
 */
#ifndef LIBROUTE_REORDER_H
#define LIBROUTE_REORDER_H

#include "libroute/tables/routes.h"

/* The order after the next stage, which the caller frees; NULL if both give the same rule. */
uint32_t *lr_next_order(const struct lr_topology *topology, const uint32_t *order,
			const uint32_t *wanted);

/* A copy that obeys that order too. LIDs that already do so stay. NULL if there is none. */
struct lr_routes *lr_obey_also(const struct lr_routes *routes, const uint32_t *next_order);

#endif
