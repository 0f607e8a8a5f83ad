/* A struct loop of discrete events: time jumps to whatever is due next, and nothing sleeps. */
#ifndef TESTS_FAKE_CLOCK_H
#define TESTS_FAKE_CLOCK_H

#include "base/loop.h"

struct loop *fake_clock_new(void);
void fake_clock_free(struct loop *loop);

/* A job's `work` and `done` run inline, this long after the one before it. At first 100 us. */
void fake_clock_set_job_time(struct loop *loop, enum loop_worker worker, uint64_t duration_us);

/* Lets time pass without any event: every timer fires that much later. */
void fake_clock_skip(struct loop *loop, uint64_t duration_us);
/* Sets the wall clock forward or back; timers take no notice. */
void fake_clock_step_wall(struct loop *loop, int64_t by_ms);

void fake_clock_run(struct loop *loop, uint64_t duration_us);

/* Asks `reached` at first and after every event. Returns false if the time ran out instead. */
bool fake_clock_run_until(struct loop *loop, bool (*reached)(void *context), void *context,
			  uint64_t limit_us);

/* Timers that are running, and jobs that have yet to. */
uint32_t fake_clock_pending(const struct loop *loop);

#endif
