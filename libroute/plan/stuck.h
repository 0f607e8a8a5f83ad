/* A stuck switch takes no LFT, or no MFT, and goes on forwarding by the one that it has. */
#ifndef LIBROUTE_STUCK_H
#define LIBROUTE_STUCK_H

#include "libroute/plan/plan.h"

/* Whether it forwards by one of two tables, and cannot be asked which. */
static inline bool lr_is_in_doubt(const struct lr_installed_lft *lft)
{
	return lft->read_only && lft->unanswered && lft->unanswered_block < lft->blocks;
}

/* With the SLs of its paths. */
struct lr_routes *lr_copy_written(const struct lr_routes *written);

/*
 * Turns `written` into what the switches will really hold, and proves that with the trees. Entries
 * and trees that do not fit give way; `written` is then replaced, never changed in place. Returns
 * false if that is not enough while the read-only switches are routed to.
 *
 * `blind` is for struct lr_order_request, and NULL if no switch is stuck. The caller frees it.
 */
bool lr_fit_to_stuck(struct lr_plan *plan, const struct lr_installed_lft *lfts,
		     const struct lr_multicast *mfts, bool **blind);

#endif
