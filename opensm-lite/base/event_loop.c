#include "base/event_loop.h"

#include "base/thread.h"
#include "libroute/base/base.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdlib.h>
#include <time.h>
#include <utlist.h>

struct job {
	struct job *prev, *next;
	void (*work)(void *context);
	void (*done)(void *context);
	void *context;
};

struct worker {
	struct event_loop *owner;
	pthread_t thread;
	pthread_cond_t woken;
	struct job *jobs;
	bool started;
};

struct event_loop {
	struct loop loop;
	struct event_base *base;
	struct doorbell *doorbell;
	uint32_t open_jobs; /* whose `done` has yet to run */

	pthread_mutex_t lock; /* guards the rest, and each worker's jobs */
	pthread_cond_t job_finished;
	struct job *finished;
	bool stopping;
	struct worker workers[WORKER_COUNT];
};

struct event_timer {
	struct loop_timer timer;
	struct event event;
	uint64_t due_us;
	void (*fire)(void *context);
	void *context;
};

static uint64_t clock_us(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * US_PER_S + (uint64_t)time.tv_nsec / 1000;
}

static uint64_t now_us(struct loop *loop)
{
	(void)loop;
	return clock_us(CLOCK_MONOTONIC);
}

static int64_t wall_ms(struct loop *loop)
{
	(void)loop;
	return (int64_t)(clock_us(CLOCK_REALTIME) / US_PER_MS);
}

static void transition(struct event_timer *timer, uint64_t delay_us)
{
	struct timeval delay = { (time_t)(delay_us / US_PER_S),
				 (suseconds_t)(delay_us % US_PER_S) };

	evtimer_add(&timer->event, &delay);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
	struct event_timer *timer = context;
	uint64_t now = clock_us(CLOCK_MONOTONIC);

	(void)fd;
	(void)events;
	/* libevent counts from a coarse, cached time, and so can be early by our clock. */
	if (now < timer->due_us)
		transition(timer, timer->due_us - now);
	else
		timer->fire(timer->context);
}

static struct loop_timer *timer_new(struct loop *loop, void (*fire)(void *context), void *context)
{
	struct event_timer *timer = lr_alloc(1, sizeof(*timer));

	timer->timer.loop = loop;
	timer->fire = fire;
	timer->context = context;
	evtimer_assign(&timer->event, ((struct event_loop *)loop)->base, on_timer, timer);
	return &timer->timer;
}

static void timer_start(struct loop_timer *handle, uint64_t delay_us)
{
	struct event_timer *timer = (struct event_timer *)handle;

	timer->due_us = clock_us(CLOCK_MONOTONIC) + delay_us;
	transition(timer, delay_us);
}

static void timer_stop(struct loop_timer *handle)
{
	evtimer_del(&((struct event_timer *)handle)->event);
}

static bool timer_pending(const struct loop_timer *handle)
{
	return evtimer_pending(&((const struct event_timer *)handle)->event, NULL);
}

static void timer_free(struct loop_timer *handle)
{
	timer_stop(handle);
	free(handle);
}

static struct job *take_first(struct job **jobs)
{
	struct job *job = *jobs;

	DL_DELETE(*jobs, job);
	return job;
}

static void *run_worker(void *context)
{
	struct worker *worker = context;
	struct event_loop *loop = worker->owner;

	pthread_mutex_lock(&loop->lock);
	while (!loop->stopping) {
		if (!worker->jobs) {
			pthread_cond_wait(&worker->woken, &loop->lock);
			continue;
		}

		struct job *job = take_first(&worker->jobs);

		pthread_mutex_unlock(&loop->lock);
		job->work(job->context);
		pthread_mutex_lock(&loop->lock);
		DL_APPEND(loop->finished, job);
		pthread_cond_signal(&loop->job_finished);
		doorbell_ring(loop->doorbell);
	}
	pthread_mutex_unlock(&loop->lock);
	return NULL;
}

/* One at a time, so that a `done` may itself wait for the remaining jobs. */
static bool complete_job(struct event_loop *loop, bool wait)
{
	pthread_mutex_lock(&loop->lock);
	while (wait && !loop->finished)
		pthread_cond_wait(&loop->job_finished, &loop->lock);

	struct job *job = loop->finished ? take_first(&loop->finished) : NULL;

	pthread_mutex_unlock(&loop->lock);
	if (!job)
		return false;
	loop->open_jobs--;
	if (job->done)
		job->done(job->context);
	free(job);
	return true;
}

static void on_jobs_finished(void *context)
{
	struct event_loop *loop = context;

	/* Jobs that these callbacks start ring again, and so cannot keep the loop here. */
	for (uint32_t left = loop->open_jobs; left && complete_job(loop, false);)
		left--;
}

static void run(struct loop *handle, enum loop_worker number, void (*work)(void *context),
		void (*done)(void *context), void *context)
{
	static const char *const names[WORKER_COUNT] = {
		[WORKER_ROUTING] = "routing",	  [WORKER_STORE] = "store",
		[WORKER_QUERY] = "query",	  [WORKER_REPORT] = "report",
		[WORKER_WHAT_IF] = "what-if",	  [WORKER_RELOAD] = "reload",
		[WORKER_REBALANCE] = "rebalance", [WORKER_API] = "api",
		[WORKER_PASSWORD] = "password",	  [WORKER_HISTORY] = "history",
	};
	struct event_loop *loop = (struct event_loop *)handle;
	struct worker *worker = &loop->workers[number];
	struct job *job = lr_alloc(1, sizeof(*job));

	*job = (struct job){ .work = work, .done = done, .context = context };
	loop->open_jobs++;
	if (!worker->started) {
		worker->thread = thread_start(names[number], run_worker, worker);
		worker->started = true;
	}
	pthread_mutex_lock(&loop->lock);
	DL_APPEND(worker->jobs, job);
	pthread_mutex_unlock(&loop->lock);
	pthread_cond_signal(&worker->woken);
}

static void finish_jobs(struct loop *handle)
{
	struct event_loop *loop = (struct event_loop *)handle;

	while (loop->open_jobs)
		complete_job(loop, true);
}

struct loop *event_loop_new(struct event_base *base)
{
	static const struct loop_ops ops = {
		.now_us = now_us,
		.wall_ms = wall_ms,
		.timer_new = timer_new,
		.timer_start = timer_start,
		.timer_stop = timer_stop,
		.timer_pending = timer_pending,
		.timer_free = timer_free,
		.run = run,
		.finish_jobs = finish_jobs,
	};
	struct event_loop *loop = lr_alloc(1, sizeof(*loop));

	loop->loop.ops = &ops;
	loop->base = base;
	loop->doorbell = doorbell_new(base, on_jobs_finished, loop);
	pthread_mutex_init(&loop->lock, NULL);
	pthread_cond_init(&loop->job_finished, NULL);
	for (int i = 0; i < WORKER_COUNT; i++) {
		loop->workers[i].owner = loop;
		pthread_cond_init(&loop->workers[i].woken, NULL);
	}
	return &loop->loop;
}

void event_loop_free(struct loop *handle)
{
	struct event_loop *loop = (struct event_loop *)handle;

	if (!loop)
		return;
	finish_jobs(handle);
	pthread_mutex_lock(&loop->lock);
	loop->stopping = true;
	pthread_mutex_unlock(&loop->lock);
	for (int i = 0; i < WORKER_COUNT; i++) {
		struct worker *worker = &loop->workers[i];

		pthread_cond_signal(&worker->woken);
		if (worker->started)
			pthread_join(worker->thread, NULL);
		pthread_cond_destroy(&worker->woken);
	}
	pthread_cond_destroy(&loop->job_finished);
	pthread_mutex_destroy(&loop->lock);
	doorbell_free(loop->doorbell);
	free(loop);
}
