/* Reads the files that say which LID, SL and VL a packet takes: see dumps.h for their writer. */
#ifndef LIBROUTE_LANE_DUMPS_H
#define LIBROUTE_LANE_DUMPS_H

#include "libroute/formats/lfts.h"

/*
 * Adds to routes from lr_read_routes what opensm-sl2vl.dump and paths.dump say, if they lie in the
 * folder `tables`, or beside it where that is a file with one of OpenSM's names.
 */
int lr_read_lane_dumps(const char *tables, struct lr_routes *routes, struct lr_remarks *remarks,
		       struct lr_error *error);

#endif
