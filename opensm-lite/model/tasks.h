/*
 * Runs many conversations with devices side by side, each one SMP at a time. The runner finds
 * the route and the M_Key, retries, and records every answer in the fabric, so a task only has
 * to look at the fabric and say what it needs next.
 */
#ifndef MODEL_TASKS_H
#define MODEL_TASKS_H

#include "model/fabric.h"

enum { MAX_M_KEYS = 8 };

struct task;

struct task_kind {
	/* Calls task_get or task_set and returns true, or returns false when it is finished. */
	bool (*next)(struct task *task);
	/* Optional. After a good answer is recorded. */
	void (*answered)(struct task *task, const uint8_t *data);
	/* Optional. At the first timeout of an SMP, before it is retried. */
	void (*late)(struct task *task);
	/* Optional. `status` is 0 for silence. Without it, task_give_up names the failure. */
	void (*failed)(struct task *task, uint16_t status);
};

struct task {
	const struct task_kind *kind;
	void *owner;
	struct device *device; /* NULL: the local node, before it is known */
	uint32_t port;	       /* the port that its SMP is about */
	uint32_t step;	       /* these three are the task's own */
	uint32_t cursor;
	uint64_t memo;
	bool beyond; /* its SMPs are for whatever lies behind the port */
	struct smp_request request;

	struct tasks *tasks;
	struct task *next_idle;
	uint32_t attempts;
	bool rerouted; /* the last attempt took another route than the one before */
};

struct task_settings {
	uint32_t window;
	uint32_t retries;
	uint32_t key_count;
	uint64_t keys[MAX_M_KEYS]; /* M_Keys that ports may still hold, the present one first */
};

struct tasks *tasks_new(struct fabric *fabric, struct mad_port *port);
void tasks_free(struct tasks *tasks);
void tasks_configure(struct tasks *tasks, const struct task_settings *settings);
struct fabric *tasks_fabric(const struct tasks *tasks);

/* May be called from a task. */
void tasks_add(struct tasks *tasks, const struct task_kind *kind, void *owner,
	       struct device *device, uint8_t port);
/* Calls `done` when no task is left, never from inside this call. */
void tasks_run(struct tasks *tasks, void (*done)(void *context), void *context);
/* Sends nothing more: `done` comes when the SMPs in flight have ended. Lasts until tasks_resume. */
void tasks_halt(struct tasks *tasks);
/*
 * Halts once so many more devices have fallen silent: the way to them has probably broken, and
 * waiting for each would take minutes.
 */
void tasks_halt_after(struct tasks *tasks, uint32_t silences);
bool tasks_halted(const struct tasks *tasks);
/* Undoes both. */
void tasks_resume(struct tasks *tasks);

/* Both return true. */
bool task_get(struct task *task, uint16_t attribute, uint32_t modifier);
bool task_set(struct task *task, uint16_t attribute, uint32_t modifier, const uint8_t *data);
/* A Get of task->port's PortInfo, and the modifier for a Set. */
bool task_get_port_info(struct task *task);
uint32_t task_port_modifier(const struct task *task);

/* Names the failure and marks the device mute, or the port failed. */
void task_give_up(struct task *task, uint16_t status);

#endif
