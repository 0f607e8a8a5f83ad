/* The quickest proof, for routes with a switch order: 64 table entries at a time. */
#ifndef LIBROUTE_RANKS_H
#define LIBROUTE_RANKS_H

#include "libroute/tables/routes.h"

/*
 * Whether every entry leads to a switch or to the owner of the LID, and none leads to a later
 * switch that sends the LID on to an earlier one. Such routes only climb and then only descend, so
 * they have no cycle and all arrive: the tables are free of every kind of fault.
 */
bool lr_prove_by_order(const struct lr_routes *routes, uint32_t workers);

#endif
