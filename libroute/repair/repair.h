/* Fits existing tables to a changed fabric with the fewest changes. The result is not verified. */
#ifndef LIBROUTE_REPAIR_H
#define LIBROUTE_REPAIR_H

#include "libroute/tables/routes.h"

struct lr_repair {
	struct lr_topology *topology; /* connected, with at least one switch */
	/* Routes of these tables stay if they arrive legally. Their path LIDs stay too. */
	const struct lr_routes *base;
	/* Other routes keep the entries of these where they can; so do LIDs that nobody owns. */
	const struct lr_routes *installed;
	const uint32_t *order;		/* of the switches of `base`, to mend and obey; or NULL */
	const struct lr_vl_map *vl_map; /* of any topology, to carry over and obey; or NULL */
	struct lr_room *room;		/* for the result; or NULL */
	uint16_t policy_sls;
	bool find_backbone; /* in the entries of `base`, which has none: see backbone.h */
	bool distrust;	    /* look at every route, not only at those that the change touches */

	/*
	 * Optional, for a what-if on flawless tables: a LID is mended only if this holds of one of
	 * its entries whose link is lost or turned round. The others stay broken.
	 */
	bool (*matters)(const void *context, uint32_t sw, uint32_t lid);
	const void *context;
};

/* Returns NULL if some route cannot be had without closing a cycle, or the map does not fit. */
struct lr_routes *lr_repair(struct lr_repair *repair);

/* Returns `baseline`, or a copy with the routes of `routes` for the LIDs that it does not deliver.
 */
struct lr_routes *lr_extend_baseline(struct lr_routes *baseline, const struct lr_routes *routes);

/* The entries of `routes` that the switches do not hold, if they hold `installed`. */
uint64_t lr_count_changes(const struct lr_routes *routes, const struct lr_routes *installed);
bool lr_has_changes(const struct lr_routes *routes, const struct lr_routes *installed);

#endif
