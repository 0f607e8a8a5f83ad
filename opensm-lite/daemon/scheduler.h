/* When to sweep, and what to say once the sweeps have come to rest. */
#ifndef DAEMON_SCHEDULER_H
#define DAEMON_SCHEDULER_H

#include "daemon/sweep.h"

struct waiter;

struct scheduler {
	struct subnet *subnet;
	struct sweep *sweep;
	void (*stopped)(void *context); /* the last sweep has ended, after LIFE_STOPPING */
	void *context;
	void (*swept)(void *context); /* after any other sweep */
	void *swept_context;

	uint64_t start_due_us;
	uint32_t sweeps_in_a_row;
	uint32_t wanted_since_rest;
	struct waiter *waiters;
	uint32_t waiter_count;
	struct lr_topology *recorded; /* the last that the history was given */

	/* Retries of what is unfinished: ports that are not Active, and troubles. */
	uint32_t fruitless_retries;
	uint32_t last_unfinished;
	uint32_t least_unfinished;
	uint32_t announced_inactive;

	struct loop_timer *start_timer;
	struct loop_timer *periodic_timer;
	struct loop_timer *retry_timer;
	struct loop_timer *hold_timer;
	struct loop_timer *lease_timer;
};

/* With the first four members filled in. It becomes the one that the sweep reports to. */
void scheduler_open(struct scheduler *scheduler);
void scheduler_close(struct scheduler *scheduler);
/* After each change of the configuration. */
void scheduler_start_periodic(struct scheduler *scheduler);

void scheduler_want(struct scheduler *scheduler, uint32_t wanted);
/* The same, and replies once the sweeps are at rest again. With 0, the sweep at hand will do. */
void scheduler_await(struct scheduler *scheduler, uint32_t wanted, struct manager_reply reply);
/* The same, and the reply is a failure if another manager's drains and tenants are taken first. */
void scheduler_await_promise(struct scheduler *scheduler, uint32_t wanted,
			     struct manager_reply reply);
/* For struct traps: a look, and a new series of retries. */
void scheduler_note_trap(void *context);
/* The history gets only fabrics at rest, not the ports' way up. */
void scheduler_record_topology(struct scheduler *scheduler);

#endif
