#ifndef LIBROUTE_PATHS_H
#define LIBROUTE_PATHS_H

#include "libroute/tables/routes.h"

/*
 * Switches do not hold path LIDs, so inherited tables come without. Gives each pair of a switch
 * and a host the LID whose way is least loaded. The tables must be verified.
 */
void lr_choose_path_lids(struct lr_routes *routes);

#endif
