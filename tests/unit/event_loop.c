#include "base/event_loop.h"

#include <event2/event.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

struct scene {
	struct event_base *base;
	struct loop *loop;
	sem_t gate;
	pthread_t worker;
	uint64_t fired_us;
	int worked, completed;
};

static int setup(void **state)
{
	struct scene *scene = *state = test_calloc(1, sizeof(*scene));

	scene->base = event_base_new();
	scene->loop = event_loop_new(scene->base);
	return sem_init(&scene->gate, 0, 0);
}

static int teardown(void **state)
{
	struct scene *scene = *state;

	event_loop_free(scene->loop);
	event_base_free(scene->base);
	sem_destroy(&scene->gate);
	test_free(scene);
	return 0;
}

static void note_time(void *context)
{
	struct scene *scene = context;

	scene->fired_us = loop_now_us(scene->loop);
	event_base_loopbreak(scene->base);
}

static void a_timer_moves_stops_and_is_never_early(void **state)
{
	struct scene *scene = *state;
	struct loop_timer *timer = loop_timer_new(scene->loop, note_time, scene);
	struct loop_timer *stopped = loop_timer_new(scene->loop, note_time, scene);

	for (uint64_t delay_us = 0; delay_us < 10000; delay_us += 1500) {
		uint64_t start_us = loop_now_us(scene->loop);

		loop_timer_start(stopped, 0);
		loop_timer_stop(stopped);
		loop_timer_start(timer, 3600 * US_PER_S);
		loop_timer_start(timer, delay_us);
		assert_true(loop_timer_pending(timer));
		event_base_dispatch(scene->base);
		assert_false(loop_timer_pending(timer));
		assert_true(scene->fired_us >= start_us + delay_us);
	}
	loop_timer_free(timer);
	loop_timer_free(stopped);
}

static void wait_at_gate(void *context)
{
	struct scene *scene = context;

	sem_wait(&scene->gate);
	scene->worked++;
}

static void note_worker(void *context)
{
	((struct scene *)context)->worker = pthread_self();
}

static void complete_and_continue(void *context)
{
	struct scene *scene = context;

	if (++scene->completed < 5) {
		sem_post(&scene->gate);
		loop_run(scene->loop, WORKER_ROUTING, wait_at_gate, complete_and_continue, scene);
	}
}

static void a_busy_worker_holds_up_no_other_and_finishing_waits_for_all(void **state)
{
	struct scene *scene = *state;

	loop_run(scene->loop, WORKER_ROUTING, wait_at_gate, complete_and_continue, scene);
	loop_run(scene->loop, WORKER_STORE, note_worker, note_time, scene);
	event_base_dispatch(scene->base);
	assert_false(pthread_equal(scene->worker, pthread_self()));
	assert_int_equal(scene->completed, 0);
	sem_post(&scene->gate);
	loop_finish_jobs(scene->loop);
	assert_int_equal(scene->worked, 5);
	assert_int_equal(scene->completed, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_timer_moves_stops_and_is_never_early, setup,
						teardown),
		cmocka_unit_test_setup_teardown(
			a_busy_worker_holds_up_no_other_and_finishing_waits_for_all, setup,
			teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
