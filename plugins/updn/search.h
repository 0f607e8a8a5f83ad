/* Chooses the switch order, which decides how good the routes can be. */
#ifndef UPDN_SEARCH_H
#define UPDN_SEARCH_H

#include "estimate.h"

/* Breadth first is from the first root, or else from the lowest GUID. */
enum order_choice { ORDER_SEARCHED, ORDER_BREADTH_FIRST };

/* Fills `order`, which is valid even if the work was cancelled, and returns its estimate. */
struct estimate search_order(const struct fabric *fabric, enum order_choice choice,
			     uint32_t *order);

#endif
