/* What the files of the manager share. */
#ifndef DAEMON_STATE_H
#define DAEMON_STATE_H

#include "apply/apply.h"
#include "daemon/manager.h"
#include "discover/discover.h"
#include "libroute/topology/compare.h"
#include "plan/plan.h"

/* What the next sweep is for, besides whatever is marked stale. */
enum {
	WANT_LOOK = 1 << 0,
	WANT_SWITCHES = 1 << 1, /* one SMP to each, to find changes whose traps were lost */
	WANT_END_PORTS = 1 << 2,
	WANT_ALL_PORTS = 1 << 3,
	WANT_RETRY = 1 << 4, /* give what has failed another try */
	WANT_AUDIT = 1 << 5,
	WANT_PLAN = 1 << 6,
	WANT_TREES = 1 << 7,
	WANT_FORGET = 1 << 8, /* another manager may have written: trust nothing */
};

/* What traps said about a LID. */
enum { ALERT_LINKS = 1, ALERT_IDENTITY = 2 };

struct waiter {
	struct manager_reply reply;
	uint64_t after_sweep;
};

struct sweep {
	uint32_t wanted;
	uint32_t phase;
	uint64_t started_us;
	bool was_master; /* when it began */
	bool as_master;	 /* when it froze the fabric */
	bool trunks_up;
	bool planning;	/* a new topology, routes and schedule */
	bool trees;	/* new multicast trees */
	bool touch_up;	/* P_Keys and QoS tables, which an audit may have doubted */
	bool programs;	/* it has got as far as writing tables */
	bool abandoned; /* it stopped short, and the next one carries on */
	int result;	/* of the worker */
	uint64_t job_started_us;
	struct snapshot *before;
	struct snapshot *snapshot;
	struct lr_difference *differences;
	uint32_t difference_count;
};

struct manager {
	struct loop *loop;
	struct log *log;
	struct transport *transport;
	struct manager_hooks hooks;
	struct config *config;
	uint8_t lmc;
	struct mad_port *port;
	struct store *store;
	struct ha *ha;
	struct sa *sa;
	struct tasks *tasks;

	struct fabric fabric;
	struct discovery discovery;
	struct plan plan;
	struct applier applier;
	struct sweep sweep;
	struct snapshot *snapshot;
	struct manager_status status;

	bool plan_holds; /* the plan is pushed, and fits the fabric as it was frozen */
	bool reroute;	 /* a reload has changed the engines or their input */
	bool unrecorded; /* the snapshot's topology is not in the store yet */
	bool surveying;
	bool stopping;
	bool freeing;
	struct task_settings task_settings;
	uint64_t saved_m_key;
	struct registry stored_registry; /* until the first election */

	/* Sweeps to come. */
	uint32_t wanted;
	uint64_t start_due_us;
	uint32_t sweeps_in_a_row;
	uint32_t abandoned_in_a_row;
	uint64_t audit_cursor;
	int64_t audit_credit;

	/* Retries of what is unfinished: ports that are not Active, and troubles. */
	bool retried; /* since the sweeps were last at rest */
	uint32_t fruitless_retries;
	uint32_t last_unfinished;
	uint32_t least_unfinished;
	bool announced_up;
	uint32_t announced_inactive; /* plus one; 0 if nothing stands announced */

	/* Traps, by LID. */
	bool alerted;
	uint8_t alerts[LR_LID_LIMIT];
	uint8_t complaints[LR_LID_LIMIT]; /* a bit for each kind of trap that has been reported */
	struct error_run *error_runs;
	uint32_t complaint_count;
	uint64_t complaints_until_us;

	/* Operators' requests. */
	struct drain_record *drains;
	uint32_t drain_count;
	struct waiter *waiters;
	uint32_t waiter_count;
	struct manager_reply stop_reply;

	struct loop_timer *start_timer;
	struct loop_timer *periodic_timer;
	struct loop_timer *retry_timer;
	struct loop_timer *hold_timer;
	struct loop_timer *registry_timer;
};

static inline bool is_master(const struct manager *manager)
{
	return manager->status.state == SM_MASTER;
}

/* manager.c */
void manager_configure(struct manager *manager, struct config *config, uint8_t lmc);
void manager_resign(struct manager *manager);

/* requests.c */
int manager_check_engines(const struct config *config, uint8_t *lmc, struct lr_error *error);
void manager_answer_waiters(struct manager *manager);

/* schedule.c: when to sweep, and what for. */
void schedule_open(struct manager *manager);
void schedule_close(struct manager *manager);
void schedule_want(struct manager *manager, uint32_t wanted);
void schedule_periodic(struct manager *manager);
void schedule_sweep_ended(struct manager *manager);

/* sweep.c */
void sweep_start(struct manager *manager, uint32_t wanted);
/* Has it end as soon as its SMPs and its worker have. */
void sweep_interrupt(struct manager *manager);
void sweep_clear(struct manager *manager);

/* stale.c */
void stale_mark(struct manager *manager, uint32_t wanted);

/* publish.c. The first runs on a worker, with the manager as its context. */
void publish_prepare(void *context);
void publish_finish(struct manager *manager);
/* The history gets only fabrics at rest, not the ports' way up. */
void publish_record(struct manager *manager);
void publish_unrouted(struct manager *manager);
void publish_without_routes(struct manager *manager);

/* traps.c */
void traps_serve(void *context, const struct mad_address *from, const uint8_t *mad, size_t length);
void traps_mark_stale(struct manager *manager);

/* error_traps.c: traps 129 to 131. The first touches no device, since a worker may have them. */
void error_traps_note(struct manager *manager, uint64_t node_guid, uint8_t port);
void error_traps_hold_links(struct manager *manager);
void error_traps_clear(struct manager *manager);

/* journal.c: says what a new snapshot changes, each thing once. */
void journal_snapshot(struct manager *manager, const struct snapshot *before,
		      const struct snapshot *after);
struct lr_label journal_label(const struct manager *manager, uint64_t node_guid, uint8_t port);
void journal_routing(struct manager *manager);
void journal_problem(struct manager *manager, const struct lr_error *problem);

#endif
