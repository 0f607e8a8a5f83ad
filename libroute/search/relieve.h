/* Takes load off the busiest links, and leaves all other routes as they are. */
#ifndef LIBROUTE_RELIEVE_H
#define LIBROUTE_RELIEVE_H

#include "libroute/search/search.h"

/*
 * Works on the hosts' base LIDs in complete tables that obey the switch order, and keeps to it.
 * Unless `at_any_price`, no route gets longer or takes the link of another LID of its port. It ends
 * at lr_least_peak, or when it gains no more. Returns whether any entry changed.
 */
bool lr_relieve(const struct lr_search_setup *setup, const uint32_t *order, bool at_any_price);

/*
 * No tables have fewer host pairs for each Mb/s on their busiest link, if hosts send to one LID:
 * all those of a switch then leave by one link for each destination.
 */
double lr_least_peak(const struct lr_input *input);
/* Within this factor of it, no more is worth much time. */
#define LR_NEAR_LEAST_PEAK 1.02

#endif
