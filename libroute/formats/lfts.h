/* Reads forwarding tables as dump_fts, ibroute and OpenSM (opensm-lfts.dump, .fdbs) print them. */
#ifndef LIBROUTE_LFTS_H
#define LIBROUTE_LFTS_H

#include "libroute/formats/lines.h"
#include "libroute/tables/gaps.h"
#include "libroute/tables/multicast.h"

/*
 * Fills lft[switch * lid_count + LID], preset to LR_NO_ROUTE, from a file or a folder of them,
 * for the LIDs that the topology's ends have. Entries follow a port from its LIDs in the dump
 * to its present ones.
 */
int lr_read_lfts(const char *path, const struct lr_topology *topology, uint8_t *lft,
		 uint32_t lid_count, struct lr_error *error);

enum { LR_MAX_REMARKS = 8 };

/* What a reader of the verdict should know about how dump and topology were matched. */
struct lr_remarks {
	uint32_t count;
	struct lr_error remarks[LR_MAX_REMARKS];
	struct lr_gaps gaps;
};

/*
 * Reads tables as they are, onto a copy of the topology that has the LIDs they were made for. A
 * port has the LIDs that the dump names it for; or else those in the topology; or else those
 * that its switch delivers to it. One that is left gets a LID with no route. The SLs and VLs
 * come from the files beside them, and so does multicast, unless `multicast` is NULL.
 */
int lr_read_routes(const char *path, const struct lr_topology *topology, struct lr_routes **routes,
		   struct lr_multicast **multicast, struct lr_remarks *remarks,
		   struct lr_error *error);

#endif
