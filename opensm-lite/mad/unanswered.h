/*
 * Sets of a table's block that are no longer awaited, but may still be on their way. One that
 * landed after a newer Set of that block would undo it unseen.
 *
 * A try that has timed out counts as lost, unless an earlier one is then answered and so shows
 * that the device is only slow. Waiting for every such try would stall a repair after each loss.
 */
#ifndef MAD_UNANSWERED_H
#define MAD_UNANSWERED_H

#include "mad/port.h"

struct unanswered {
	struct unanswered_set *sets;
	uint32_t count, capacity;
};

/* Takes any request. By `until_us` it counts as lost. */
void unanswered_add(struct unanswered *list, const struct smp_request *smp, uint32_t tid,
		    uint64_t until_us);
/* Returns whether it was listed. */
bool unanswered_remove(struct unanswered *list, uint32_t tid);
/* When `smp` may leave: `now_us`, or later. */
uint64_t unanswered_wait_until(struct unanswered *list, const struct smp_request *smp,
			       uint64_t now_us);
void unanswered_clear(struct unanswered *list);

#endif
