#include "libroute/base/parallel.h"

#include "libroute/base/base.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct loop {
	void (*task)(void *context, uint32_t index, uint32_t worker);
	void *context;
	uint32_t count;
	atomic_uint next_worker;
	atomic_uint_least64_t next_index;
};

uint32_t lr_workers(uint32_t threads)
{
	cpu_set_t cpus;

	/* The call fails only where there are more CPUs than the set holds. */
	if (!threads)
		threads = sched_getaffinity(0, sizeof(cpus), &cpus) ? LR_MAX_WORKERS
								    : CPU_COUNT(&cpus);
	return LR_MIN(threads, LR_MAX_WORKERS);
}

static void take_tasks(struct loop *loop, uint32_t worker)
{
	for (uint64_t index; (index = atomic_fetch_add(&loop->next_index, 1)) < loop->count;)
		loop->task(loop->context, index, worker);
}

static void *work(void *argument)
{
	struct loop *loop = argument;

	take_tasks(loop, atomic_fetch_add(&loop->next_worker, 1));
	return NULL;
}

void lr_parallel_for(uint32_t workers, uint32_t count,
		     void (*task)(void *context, uint32_t index, uint32_t worker), void *context)
{
	struct loop loop = { .task = task, .context = context, .count = count, .next_worker = 1 };
	pthread_t threads[LR_MAX_WORKERS];
	uint32_t started = 0;

	workers = LR_MIN(LR_MIN(workers, count), LR_MAX_WORKERS);
	/* The share of a thread that does not start falls to the others. */
	while (started + 1 < workers && !pthread_create(&threads[started], NULL, work, &loop))
		started++;
	take_tasks(&loop, 0);
	while (started)
		pthread_join(threads[--started], NULL);
}
