/* Chooses the switch order, which decides how good the routes can be. */
#ifndef UPDN_SEARCH_H
#define UPDN_SEARCH_H

#include "estimate.h"

/* Fills `order`, which is valid even if the work was cancelled, and returns its estimate. */
struct estimate search_order(const struct fabric *fabric, uint32_t *order);

#endif
