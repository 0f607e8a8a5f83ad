/* Reads the files that say which LID, SL and VL a packet takes: see dumps.h for their writer. */
#ifndef LIBROUTE_VL_DUMPS_H
#define LIBROUTE_VL_DUMPS_H

#include "libroute/formats/lfts.h"

enum lr_side_file { LR_SIDE_SL2VL, LR_SIDE_PATHS, LR_SIDE_MULTICAST, LR_SIDE_FILES };

/*
 * The path of that file, for the caller to free, if it lies in the folder `tables`, or beside it
 * where that is a file with one of OpenSM's names; or NULL.
 */
char *lr_find_side_file(const char *tables, enum lr_side_file side);

/* Adds to the routes what the first two say, and to the remarks what they lack. */
int lr_read_vl_dumps(const char *tables, struct lr_routes *routes, struct lr_remarks *remarks,
		     struct lr_error *error);

#endif
