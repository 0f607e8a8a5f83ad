/* Orders a small change by the switch order alone, without a look at the entries that stay. */
#ifndef LIBROUTE_RANKED_H
#define LIBROUTE_RANKED_H

#include "libroute/transition/order.h"

/*
 * Sorts `writes`, the blocks that are still to go out, into waves in which no route descends and
 * then climbs, on any trunk, live or not. That rules out a cycle on one VL, and so under any map.
 * Returns the number of waves and each write's, from 0; or 0 if the old tables or the blocks do not
 * allow it.
 */
uint32_t lr_waves_by_rank(const struct lr_order_request *request, const struct lr_write *writes,
			  uint32_t count, uint32_t most_waves, uint8_t *wave_of);

#endif
