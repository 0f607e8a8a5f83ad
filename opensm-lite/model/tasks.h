/*
 * Runs many conversations with devices side by side, each one SMP at a time. The runner finds
 * the route and the M_Key, retries, and records every answer in the fabric, so a task only has
 * to look at the fabric and say what it needs next.
 */
#ifndef MODEL_TASKS_H
#define MODEL_TASKS_H

#include "model/fabric.h"
#include "model/intent.h"

enum {
	MAX_M_KEYS = 8,
	MAX_SPARE_KEYS = 4,
	/* In place of a refusal: the device is there, but says nothing to this attribute. */
	STATUS_IGNORED = UINT16_MAX,
};

/* Non-zero for what a device can serve without. A task that asks for it needs a `failed`. */
static inline uint16_t dispensable_bit(uint16_t attribute)
{
	bool dispensable = attribute == IB_ATTR_NODE_DESC || attribute == IB_ATTR_PKEY_TBL ||
			   attribute == IB_ATTR_SLVL_TABLE || attribute == IB_ATTR_VL_ARBITRATION ||
			   attribute == IB_ATTR_MULTICASTFORWTBL;

	return dispensable ? 1U << (attribute - IB_ATTR_NODE_DESC) : 0;
}

struct task;

struct task_kind {
	/* Calls task_get or task_set and returns true, or returns false when it is finished. */
	bool (*next)(struct task *task);
	/* Optional. After a good answer is recorded. */
	void (*answered)(struct task *task, const uint8_t *data);
	/* Optional. At a device's first timeout in a sweep, before the SMP is retried. */
	void (*late)(struct task *task);
	/* Optional. `status` is 0 for silence. Without it, task_give_up names the failure. */
	void (*failed)(struct task *task, uint16_t status);
	/* Optional. However it ended. */
	void (*ended)(struct task *task);
	bool only_looks; /* its answers are not recorded in the fabric */
};

/* The keys that a port may hold, if it is not the one that was expected. */
struct tried_keys {
	uint64_t items[MAX_M_KEYS + 3 + MAX_SPARE_KEYS]; /* the present one first */
	uint8_t count;
	uint8_t spares; /* the last so many are those of missing ports */
	uint8_t shown;	/* so many have been put to a port that hides its own */
};

/* The runner's record of the SMP at hand. */
struct exchange {
	enum { EXCHANGE_NONE, EXCHANGE_SENT, EXCHANGE_HELD } stage;
	uint64_t started_us;
	uint64_t sent_us;    /* of the last try */
	uint64_t doubted_us; /* each cable of its route is to be read after this time; or 0 */
	uint32_t attempts;
	uint32_t excused;     /* those of them that were lost on the way */
	uint16_t refusal;     /* the status of a Set, while its route is checked */
	uint8_t shunned_port; /* by which the earlier tries came in, after a detour */
	bool waits;	      /* for the check of its route, before the next try */
	bool heard;	      /* since its first loss, the device has answered something else */
	bool identified;      /* it has shown its GUID */
	struct tried_keys keys;
};

struct task {
	const struct task_kind *kind;
	void *owner;
	struct device *device; /* NULL: the local node, before it is known */
	uint32_t port;	       /* the port that its SMP is about */
	uint32_t step;	       /* these three are the task's own */
	uint32_t cursor;
	uint64_t memo;
	bool beyond;		       /* its SMPs are for whatever lies behind the port */
	struct smp_request request;    /* after an answer, its M_Key is the one that got it */
	uint8_t answer[SMP_DATA_SIZE]; /* the last good one */
	bool differs;		       /* it is a block, and not the one that was sent or known */

	struct tasks *tasks;
	struct task *next_idle;
	struct exchange exchange;
};

struct task_settings {
	uint32_t window;
	uint32_t retries;
	uint32_t key_count;
	struct m_key keys[MAX_M_KEYS]; /* those that ports may still hold, the present one first */
	struct m_key twins_key; /* or 0: the other that a manager with our settings may give */
	bool members_only;	/* they have the present key, and other ports the one before */
	uint32_t may_stay_shut; /* then so many new members are left shut rather than shown that */
	uint64_t local_guid;
	/* Optional. At the first reading of each end port; the key is 0 if it shows none. */
	void (*key_shown)(void *context, uint64_t port_guid, uint64_t m_key);
	void *context;
	struct intent *intent; /* for its former keys; the runner takes a reference */
};

struct tasks *tasks_new(struct fabric *fabric, struct mad_port *port);
void tasks_free(struct tasks *tasks);
void tasks_configure(struct tasks *tasks, const struct task_settings *settings);
struct fabric *tasks_fabric(const struct tasks *tasks);
/* Whether a port that answers Gets may yet want another M_Key than the one that they carry. */
bool tasks_have_several_keys(const struct tasks *tasks);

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

/*
 * A link has gone down or come up, so an SMP that is slow to return may have met a dead cable. With
 * a switch's LID, its cables are also read before the next SMP crosses them. Touches no device.
 */
void tasks_note_link_change(struct tasks *tasks, uint16_t lid);

/* Both return true. */
bool task_get(struct task *task, uint16_t attribute, uint32_t modifier);
bool task_set(struct task *task, uint16_t attribute, uint32_t modifier, const uint8_t *data);
/* A Get of task->port's PortInfo, and the modifier for a Set. */
bool task_get_port_info(struct task *task);
uint32_t task_port_modifier(const struct task *task);

/* Names the failure and marks the device unresponsive, or the port failed. */
void task_give_up(struct task *task, uint16_t status);

#endif
