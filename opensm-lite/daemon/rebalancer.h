/*
 * Compares the routes with a fresh routing once the fabric is at rest, and has sweeps take the
 * steps of the course. The engines run on a worker of their own, so no repair waits for them.
 */
#ifndef DAEMON_REBALANCER_H
#define DAEMON_REBALANCER_H

#include "daemon/scheduler.h"

struct rebalancer {
	struct scheduler *scheduler;
	struct loop_timer *timer;      /* the rest before a comparison, or the pause after a step */
	struct comparison *comparison; /* under way, or waiting for the sweep to end; or NULL */
	bool comparison_due;
	double least_gain; /* of the last one */
	uint32_t setbacks; /* since the routes last changed for another reason */

	struct lr_plan *seen;	  /* the last that a sweep adopted, or NULL */
	struct config *config;	  /* that it was made under */
	struct lr_plan *fresh;	  /* or NULL: the engine's, while its tables are still installed */
	uint32_t inherited_links; /* of the routes that this master began with */
	uint64_t wary_until_us;	  /* a lost trunk may be back soon, and the baseline with it */

	struct manager_reply *waiters;
	uint32_t waiter_count;
};

/* It becomes the one that the scheduler tells of each sweep. */
void rebalancer_open(struct rebalancer *rebalancer, struct scheduler *scheduler);
/* Before the loop's jobs are finished: one of them may be an engine that hangs. */
void rebalancer_cancel(struct rebalancer *rebalancer);
void rebalancer_close(struct rebalancer *rebalancer);

/* The course itself goes when the next sweep ends. */
void rebalancer_step_down(struct rebalancer *rebalancer);

/* Now, and for any gain. When it replies, the manager's status tells what was done. */
void rebalancer_request(struct rebalancer *rebalancer, struct manager_reply reply);

#endif
