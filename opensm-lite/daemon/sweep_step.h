/* What the files of a sweep share. Each step ends in sweep_next, at once or later. */
#ifndef DAEMON_SWEEP_STEP_H
#define DAEMON_SWEEP_STEP_H

#include "daemon/sweep.h"

struct sweep_step {
	enum phase phase;
	enum sweep_kind kinds; /* any of which needs it */
	enum apply_step apply; /* if there is nothing to run */
	void (*run)(struct sweep *sweep);
};

void sweep_next(struct sweep *sweep, enum sweep_outcome outcome);
/* The same as callbacks, whose context is the sweep. The second heeds its `result`. */
void sweep_step_done(void *context);
void sweep_worker_returned(void *context);
/* Gives the applier the plan as it now is. */
void sweep_start_goal(struct sweep *sweep);

static inline bool write_has_failed(const struct sweep *sweep)
{
	return sweep->applier.setback == SETBACK_WRITE_FAILED;
}

/* sweep_peers.c */

void sweep_survey(struct sweep *sweep);
void sweep_await_copy(struct sweep *sweep);

/* sweep_tenants.c */

void sweep_follow_tenants(struct sweep *sweep);
void sweep_check_own_pkeys(struct sweep *sweep);
/* No step: for one that makes the policy anyway. */
void sweep_take_tenants(struct sweep *sweep);

#endif
