/* Entries that must be emptied before anything else is written. */
#ifndef LIBROUTE_WITHDRAW_H
#define LIBROUTE_WITHDRAW_H

#include "libroute/transition/order.h"

/*
 * Each works on `lfts[switch]`, at first all NULL: where it changes what a switch holds, it leaves
 * a copy there, which the caller frees.
 */

/*
 * A switch that the topology leaves out still forwards, and may close any loop while routes lead
 * into it. So may a faulty cable, which can lack its maps, if the routes rely on those.
 */
void lr_withdraw_out_of_sight(const struct lr_order_request *request, uint8_t **lfts);

/* Leaves only what is both installed and wanted. */
void lr_withdraw_changes(const struct lr_order_request *request, uint8_t **lfts);

/* Leaves no cycle on one VL, and so none under any mix of SL-to-VL tables. */
void lr_withdraw_to_one_vl(const struct lr_order_request *request, uint8_t **lfts);

#endif
