/* Reads forwarding tables as dump_fts, ibroute and OpenSM (opensm-lfts.dump, .fdbs) print them. */
#ifndef LIBROUTE_LFTS_H
#define LIBROUTE_LFTS_H

#include "libroute/formats/lines.h"
#include "libroute/route/routes.h"

/*
 * Fills lft[switch * lid_count + LID], preset to LR_NO_ROUTE, from a file or a folder of them,
 * for the LIDs that the topology's ends have. Where the dump names the port behind a LID, the
 * entry follows that port to its present LID.
 */
int lr_read_lfts(const char *path, const struct lr_topology *topology, uint8_t *lft,
		 uint32_t lid_count, struct lr_error *error);

#endif
