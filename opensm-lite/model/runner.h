/* What the files of the task runner share. */
#ifndef MODEL_RUNNER_H
#define MODEL_RUNNER_H

#include "model/tasks.h"

struct waiting_task;

struct tasks {
	struct fabric *fabric;
	struct mad_port *port;
	struct task_settings settings;
	struct loop_timer *turn;
	struct waiting_task *queue;
	uint32_t head;
	uint32_t tail;
	uint32_t capacity;
	struct task **all;
	uint32_t made;
	uint32_t made_capacity;
	struct task *idle;
	uint32_t active;
	uint32_t silences_left; /* 0 is no limit */
	uint64_t lossy_until_us;
	uint64_t first_silence_us; /* of this sweep, or 0 */
	uint32_t spare_searches;   /* of keyring.c */
	bool halted;
	void (*done)(void *context);
	void *context;

	/* Of route_check.c. */
	struct loop_timer *watch;
	uint64_t link_change_us; /* the latest that was reported, or 0 */
	uint64_t *reported_us;	 /* [LID]: the same for a switch, while tasks ran; or NULL */
	uint32_t cuts_seen;
	bool review_due;
};

static inline uint64_t tasks_now_us(const struct tasks *tasks)
{
	return loop_now_us(tasks->fabric->loop);
}

static inline bool task_is_over(const struct task *task)
{
	return task->tasks->halted || (task->device && task->device->gone);
}

/* tasks.c */
/* Starts a task ahead of those that wait, however many are running. */
void tasks_start(struct tasks *tasks, const struct task_kind *kind, struct device *device,
		 uint8_t port);
void tasks_take_turn(void *context);
/* Goes on to the task's next SMP, or ends it. */
void task_advance(struct task *task);
void task_end(struct task *task);
/* Tells the task of its device's first silence in a sweep. */
void task_suspect_device(struct task *task);

/* exchange.c: one SMP, from its first try to its answer or the verdict on its silence. */
/* Returns false if there is no way to the device. */
bool exchange_start(struct task *task);
/* Goes on with a task that was held for a check of its route. */
void exchange_resume(struct task *task);
/* Takes the try in flight as lost, through no fault of the device. The next review goes on. */
void exchange_abandon(struct task *task);

/* route_check.c */
/* Whether a cable on the task's route is in doubt. If so, a check of it is under way. */
bool route_check_pending(struct task *task);
/* Whether the route leads through a switch that answers nothing. */
bool route_is_blocked(const struct task *task);
bool route_has_changed(const struct task *task);
/* Lets each task act on what checks and cut cables have shown. */
void route_check_review(struct tasks *tasks);
/* While a link change is fresh, watches for SMPs that it may have swallowed. */
void route_check_watch(struct tasks *tasks);
void route_check_overdue(void *context);

#endif
