/*
 * The planner: what a fabric should hold, and how it gets there safely. It reads no clock, device
 * or setting, and changes none of its arguments.
 */
#ifndef LIBROUTE_PLAN_H
#define LIBROUTE_PLAN_H

#include "libroute/plan/course.h"
#include "libroute/plan/drains.h"
#include "libroute/plan/update.h"
#include "libroute/topology/lids.h"
#include "libroute/transition/order.h"

/* What the site asks for. All zero is the default, and every array is borrowed. */
struct lr_policy {
	const char *engines; /* names and paths, separated by commas; NULL is "auto" */
	bool fall_back;	     /* try updn past the list, unless it ends in no_fallback */
	const char *const *engine_options; /* key, value, ..., NULL; or NULL */
	uint32_t engine_timeout_ms;	   /* for an engine from outside; 0 is the default */
	bool in_process;		   /* run even that here, where a debugger finds it */
	const uint64_t *root_guids;
	uint32_t root_count;

	uint8_t lmc;
	bool lmc_set; /* otherwise the first engine chooses */
	bool reassign_lids;
	const struct lr_lease *leases; /* oldest first */
	uint32_t lease_count;

	const struct lr_drain *drains;
	uint32_t drain_count;

	uint8_t max_vls; /* data VLs on any link; 0 is no limit */
	uint16_t sls;	 /* a bit for each SL above 0 that the site hands out */
	struct lr_qos_check qos;

	const struct lr_group *groups;
	uint32_t group_count;
	uint64_t manager_guid; /* a port that must reach, and be reached by, every other; or 0 */
};

static inline struct lr_drains lr_policy_drains(const struct lr_policy *policy)
{
	return (struct lr_drains){ policy->drains, policy->drain_count, policy->manager_guid };
}

/* What one switch forwards by. */
struct lr_installed_lft {
	const uint8_t *entries;
	uint32_t blocks;    /* it drops the LIDs beyond them */
	bool read_only;	    /* it refuses writes */
	bool partly_unread; /* so an entry that it seems to lack may lead anywhere */
	/* Or NULL: a block that it was sent and may hold, although it never answered. */
	const uint8_t *unanswered;
	uint32_t unanswered_block;
};

/* What the fabric holds. Any member may be NULL, and all are for a cold fabric. */
struct lr_installed {
	/* From an earlier plan, of this or an earlier topology. */
	struct lr_routes *routes;
	struct lr_routes *baseline; /* where routes return to when faults heal */
	struct lr_routes *stopgap;  /* see struct lr_update */
	struct lr_routes *written;  /* whose SLs and SL-to-VL tables are in force */
	struct lr_multicast *multicast;

	/* Read from the switches of this topology. Without `lfts`, they hold the earlier plan. */
	const struct lr_installed_lft *lfts; /* [switch] */
	const struct lr_multicast *mfts;
	bool maps_unknown;		   /* the SL-to-VL tables may not be those of `written` */
	const struct lr_routes *inherited; /* counts only without `routes`: see lr_update_request */
};

enum lr_mode {
	LR_REPAIR,	   /* keep what is installed where that is safe */
	LR_FRESH,	   /* start from the engine */
	LR_CONVERGE,	   /* one step of a course; -EAGAIN if that no longer fits the fabric */
	LR_MULTICAST_ONLY, /* trees for the installed routes, which belong to this topology */
	LR_LIDS_ONLY,
	LR_VERIFY_ONLY, /* a verdict on the installed routes and trees; a refusal is no failure */
};

enum {
	LR_PORTS_AS_FOUND = 1 << 0, /* LIDs and VLs have been set: take them from the topology */
	LR_WITHOUT_WRITES = 1 << 1, /* only the tables are of interest */
};

struct lr_plan_options {
	enum lr_mode mode;
	uint32_t flags;
	uint32_t threads;	/* 0: one for each CPU */
	const char *replay_dir; /* where the input of an engine that failed is saved; or NULL */
	const struct lr_job *replayed; /* or NULL: such an input, for this topology */
	const atomic_bool *cancel;
	/* Or NULL: an LR_FRESH plan of the same topology and policy, whose engine need not run
	 * again. */
	const struct lr_plan *fresh;
	struct lr_room *room; /* or NULL: memory that a repair may take for its tables */
	/* For LR_CONVERGE: from lr_plan_course, and how many of its steps are installed. */
	const struct lr_course *course;
	uint32_t steps_done;
	/* For lr_plan_course: see struct lr_course_request. */
	double least_gain;
	uint32_t max_writes;
	/* Optional. After a failure, the verdict on the last tables refused; the caller clears it.
	 */
	struct lr_verdict *refused;

	/* Optional; called on the calling thread. */
	void (*log)(void *context, uint32_t level, const char *text);
	void (*progress)(void *context, const char *stage, uint32_t done, uint32_t total);
	void *context;
};

/* Immutable and counted. What the mode does not ask for is NULL or empty. */
struct lr_plan {
	atomic_uint references;
	struct lr_topology
		*topology; /* with LIDs, drains and VLs; its indexes are the given one's */
	enum lr_update_kind kind;
	struct lr_routes *routes;
	struct lr_routes *baseline, *stopgap;
	struct lr_verdict verdict; /* on `routes` */
	struct lr_multicast *multicast;
	struct lr_transition transition;
	struct lr_routes *written; /* where the writes lead: `routes`, but for read-only switches */
	struct lr_installed installed; /* once they are done: the start of the next plan */

	/* The policy's drains that `written` or the trees use all the same. */
	struct lr_drain *given_way;
	uint32_t given_way_count;

	/* Read-only switches that the routes would loop with. If any, plan again without them. */
	uint32_t *left_out;
	uint32_t left_out_count;

	/* A negative errno if the plan serves only in part: newcomers lack LIDs, or groups trees.
	 */
	int shortfall;
	struct lr_error shortfall_reason;
};

/*
 * lr_plan_make, lr_plan_ref and lr_plan_unref are in <libroute/route.h>. This is the first with
 * LR_VERIFY_ONLY and the default policy, which cannot fail. `multicast` may be NULL.
 */
struct lr_plan *lr_plan_judge(struct lr_routes *routes, struct lr_multicast *multicast);

/*
 * Compares the installed routes, which must be there, with a fresh routing of their topology, and
 * plots the way for LR_CONVERGE. It takes as long as the engines do, and longer.
 */
int lr_plan_course(const struct lr_policy *policy, const struct lr_installed *installed,
		   const struct lr_plan_options *options, struct lr_course **course,
		   struct lr_error *error);

#endif
