/* Time, timers and workers. The daemon runs on libevent; tests run on a fake clock. */
#ifndef BASE_LOOP_H
#define BASE_LOOP_H

#include <stdbool.h>
#include <stdint.h>

#define US_PER_MS UINT64_C(1000)
#define US_PER_S UINT64_C(1000000)

struct loop;
struct loop_timer;

/* Each worker is one thread that runs its jobs in order, so slow work holds up only its own kind.
 */
enum loop_worker {
	WORKER_ROUTING,
	WORKER_STORE,
	WORKER_QUERY,
	WORKER_REPORT,
	WORKER_WHAT_IF,
	WORKER_RELOAD,
	WORKER_REBALANCE,
	WORKER_HISTORY,
	WORKER_API,
	WORKER_PASSWORD,
	WORKER_COUNT
};

struct loop_ops {
	uint64_t (*now_us)(struct loop *loop); /* monotonic */
	int64_t (*wall_ms)(struct loop *loop); /* since 1970 */
	struct loop_timer *(*timer_new)(struct loop *loop, void (*fire)(void *context),
					void *context);
	/* Fires once, never from inside this call; starting it again moves it. */
	void (*timer_start)(struct loop_timer *timer, uint64_t delay_us);
	void (*timer_stop)(struct loop_timer *timer);
	bool (*timer_pending)(const struct loop_timer *timer);
	void (*timer_free)(struct loop_timer *timer);
	/* Runs `work` on the worker's thread, then `done` on the loop's, never inside this call. */
	void (*run)(struct loop *loop, enum loop_worker worker, void (*work)(void *context),
		    void (*done)(void *context), void *context);
	/* Blocks until every job and its `done` have run: for shutting down. */
	void (*finish_jobs)(struct loop *loop);
};

/* Implementations embed these first. */
struct loop {
	const struct loop_ops *ops;
};

struct loop_timer {
	struct loop *loop;
};

static inline uint64_t loop_now_us(struct loop *loop)
{
	return loop->ops->now_us(loop);
}

static inline int64_t loop_wall_ms(struct loop *loop)
{
	return loop->ops->wall_ms(loop);
}

static inline struct loop_timer *loop_timer_new(struct loop *loop, void (*fire)(void *context),
						void *context)
{
	return loop->ops->timer_new(loop, fire, context);
}

static inline void loop_timer_start(struct loop_timer *timer, uint64_t delay_us)
{
	timer->loop->ops->timer_start(timer, delay_us);
}

static inline void loop_timer_stop(struct loop_timer *timer)
{
	timer->loop->ops->timer_stop(timer);
}

static inline bool loop_timer_pending(const struct loop_timer *timer)
{
	return timer->loop->ops->timer_pending(timer);
}

static inline void loop_timer_free(struct loop_timer *timer)
{
	if (timer)
		timer->loop->ops->timer_free(timer);
}

static inline void loop_run(struct loop *loop, enum loop_worker worker, void (*work)(void *context),
			    void (*done)(void *context), void *context)
{
	loop->ops->run(loop, worker, work, done, context);
}

static inline void loop_finish_jobs(struct loop *loop)
{
	loop->ops->finish_jobs(loop);
}

#endif
