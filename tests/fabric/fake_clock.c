#include "tests/fabric/fake_clock.h"

#include "libroute/base/base.h"

#include <stdlib.h>
#include <utlist.h>

#define START_US (1000 * US_PER_S)
#define START_WALL_MS INT64_C(1700000000000)
#define STOPPED UINT32_MAX

struct timer {
	struct loop_timer handle;
	uint64_t due_us;
	uint64_t turn;	/* orders those that are due together */
	uint32_t place; /* in the heap, or STOPPED */
	void (*fire)(void *context);
	void *context;
};

struct job {
	struct job *prev, *next;
	void (*work)(void *context);
	void (*done)(void *context);
	void *context;
};

struct worker {
	struct job *jobs;
	struct loop_timer *timer;
	uint64_t job_us;
};

struct clock {
	struct loop loop;
	uint64_t now_us;
	int64_t wall_error_ms;
	uint64_t turns;
	struct timer **heap;
	uint32_t count, capacity;
	struct worker workers[WORKER_COUNT];
};

static bool earlier(const struct timer *one, const struct timer *other)
{
	return one->due_us != other->due_us ? one->due_us < other->due_us : one->turn < other->turn;
}

static void put(struct clock *clock, struct timer *timer, uint32_t place)
{
	clock->heap[place] = timer;
	timer->place = place;
}

static void sift(struct clock *clock, struct timer *timer, uint32_t place)
{
	for (; place && earlier(timer, clock->heap[(place - 1) / 2]); place = (place - 1) / 2)
		put(clock, clock->heap[(place - 1) / 2], place);
	for (uint32_t child; (child = 2 * place + 1) < clock->count; place = child) {
		child += child + 1 < clock->count &&
			 earlier(clock->heap[child + 1], clock->heap[child]);
		if (!earlier(clock->heap[child], timer))
			break;
		put(clock, clock->heap[child], place);
	}
	put(clock, timer, place);
}

static uint64_t now_us(struct loop *loop)
{
	return ((struct clock *)loop)->now_us;
}

static int64_t wall_ms(struct loop *loop)
{
	return START_WALL_MS + ((struct clock *)loop)->wall_error_ms +
	       (int64_t)((now_us(loop) - START_US) / US_PER_MS);
}

static struct loop_timer *timer_new(struct loop *loop, void (*fire)(void *context), void *context)
{
	struct timer *timer = lr_resize(NULL, 1, sizeof(*timer));

	*timer = (struct timer){ { loop }, .place = STOPPED, .fire = fire, .context = context };
	return &timer->handle;
}

static bool timer_pending(const struct loop_timer *handle)
{
	return ((const struct timer *)handle)->place != STOPPED;
}

static void timer_stop(struct loop_timer *handle)
{
	struct clock *clock = (struct clock *)handle->loop;
	struct timer *timer = (struct timer *)handle;

	if (!timer_pending(handle))
		return;

	struct timer *last = clock->heap[--clock->count];

	if (last != timer)
		sift(clock, last, timer->place);
	timer->place = STOPPED;
}

static void timer_start(struct loop_timer *handle, uint64_t delay_us)
{
	struct clock *clock = (struct clock *)handle->loop;
	struct timer *timer = (struct timer *)handle;

	timer_stop(handle);
	timer->due_us = clock->now_us + delay_us;
	timer->turn = clock->turns++;
	clock->heap = lr_grow(clock->heap, clock->count, &clock->capacity, sizeof(*clock->heap));
	sift(clock, timer, clock->count++);
}

static void timer_free(struct loop_timer *handle)
{
	timer_stop(handle);
	free(handle);
}

static void run_first_job(void *context)
{
	struct worker *worker = context;
	struct job *job = worker->jobs;

	DL_DELETE(worker->jobs, job);
	if (worker->jobs)
		timer_start(worker->timer, worker->job_us);
	else
		timer_stop(worker->timer);
	job->work(job->context);
	if (job->done)
		job->done(job->context);
	free(job);
}

static void run(struct loop *loop, enum loop_worker number, void (*work)(void *context),
		void (*done)(void *context), void *context)
{
	struct worker *worker = &((struct clock *)loop)->workers[number];
	struct job *job = lr_alloc(1, sizeof(*job));

	*job = (struct job){ .work = work, .done = done, .context = context };
	if (!worker->jobs)
		timer_start(worker->timer, worker->job_us);
	DL_APPEND(worker->jobs, job);
}

static void finish_jobs(struct loop *loop)
{
	struct worker *workers = ((struct clock *)loop)->workers;

	/* A job may start another on any worker. */
	for (int worker = 0; worker < WORKER_COUNT;) {
		if (workers[worker].jobs) {
			run_first_job(&workers[worker]);
			worker = 0;
		} else {
			worker++;
		}
	}
}

struct loop *fake_clock_new(void)
{
	static const struct loop_ops ops = { now_us,	  wall_ms,    timer_new,
					     timer_start, timer_stop, timer_pending,
					     timer_free,  run,	      finish_jobs };
	struct clock *clock = lr_alloc(1, sizeof(*clock));

	clock->loop.ops = &ops;
	clock->now_us = START_US;
	for (struct worker *worker = clock->workers; worker < clock->workers + WORKER_COUNT;
	     worker++) {
		worker->timer = timer_new(&clock->loop, run_first_job, worker);
		worker->job_us = 100;
	}
	return &clock->loop;
}

void fake_clock_free(struct loop *loop)
{
	struct clock *clock = (struct clock *)loop;

	finish_jobs(loop);
	for (int worker = 0; worker < WORKER_COUNT; worker++)
		timer_free(clock->workers[worker].timer);
	free(clock->heap);
	free(clock);
}

void fake_clock_set_job_time(struct loop *loop, enum loop_worker worker, uint64_t duration_us)
{
	((struct clock *)loop)->workers[worker].job_us = duration_us;
}

bool fake_clock_run_until(struct loop *loop, bool (*reached)(void *context), void *context,
			  uint64_t limit_us)
{
	struct clock *clock = (struct clock *)loop;
	uint64_t end_us = clock->now_us + limit_us;

	while (!reached || !reached(context)) {
		if (!clock->count || clock->heap[0]->due_us > end_us) {
			clock->now_us = LR_MAX(clock->now_us, end_us);
			return false;
		}

		struct timer *timer = clock->heap[0];

		clock->now_us = timer->due_us;
		timer_stop(&timer->handle);
		timer->fire(timer->context);
	}
	return true;
}

void fake_clock_skip(struct loop *loop, uint64_t duration_us)
{
	struct clock *clock = (struct clock *)loop;

	clock->now_us += duration_us;
	for (uint32_t i = 0; i < clock->count; i++)
		clock->heap[i]->due_us += duration_us;
}

void fake_clock_step_wall(struct loop *loop, int64_t by_ms)
{
	((struct clock *)loop)->wall_error_ms += by_ms;
}

void fake_clock_run(struct loop *loop, uint64_t duration_us)
{
	fake_clock_run_until(loop, NULL, NULL, duration_us);
}

uint32_t fake_clock_pending(const struct loop *loop)
{
	return ((const struct clock *)loop)->count;
}
