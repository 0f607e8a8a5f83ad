/*
 * Puts the live fabric to the planner. The calls take long and run on a worker; the loop thread
 * leaves the plan and the fabric alone meanwhile.
 */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "base/log.h"
#include "config/policy.h"
#include "model/device_map.h"
#include "plan/leases.h"
#include "plan/request.h"

/* With no tables of its own yet, the manager runs the engine while the ports get their LIDs. */
struct head_start {
	struct lr_topology *topology; /* NULL if there is nothing to do */
	struct config *config;
	struct lr_policy policy;
	struct lr_plan_options options;
	struct lr_plan *made;
};

struct plan {
	/* Given. */
	const struct fabric *fabric;
	struct log *log;
	struct config *config;
	uint8_t lmc;
	enum lr_mode mode; /* LR_FRESH until new engines have routed; otherwise LR_REPAIR */
	int64_t wall_ms;
	struct intent *intent;
	struct tenants *tenants;
	struct m_key m_key;	 /* that the ports get */
	bool m_key_is_stopgap;	 /* the present one is not stored yet */
	struct lr_group *groups; /* borrowed */
	uint32_t group_count;
	struct lr_routes *in_force; /* the last that were pushed whole, or NULL */
	struct lr_plan *trial;	    /* of `config`, or NULL; plan_topology may take it */
	struct lr_course *course;   /* the rebalancer's, or NULL */
	uint32_t steps_done;
	atomic_bool cancel; /* the next plan_topology lifts it */

	/* Kept from one sweep to the next. */
	struct lease_uses lease_uses;
	struct lr_plan *routed; /* the latest that has tables, or NULL */
	uint32_t mft_blocks;
	uint64_t assignments; /* of LIDs to every port */

	/* Made. */
	struct device_map device_map;
	struct policy *policy;
	struct head_start head_start;
	struct lr_room room; /* for the next repair; only workers touch it */
	size_t room_wanted;
	struct lease_changes lease_changes; /* for the caller to apply, and free */
	int lid_shortfall;		    /* a negative errno if some ports get no LID */
	struct lr_error lid_shortfall_reason;
};

/* Maps the fabric, and with `assign_lids` gives it LIDs. device_map_adopt must follow either way.
 */
int plan_topology(struct plan *plan, bool assign_lids, struct lr_error *error);

/* The partitions and QoS of the mapped topology. A new reference. */
struct policy *plan_policy(const struct plan *plan);

/* Between plan_topology and plan_tables, on the same worker. It looks at neither the fabric nor
 * the plan. */
void plan_head_start(void *head_start);
/* On that worker, after a sweep: makes the plan's `room` as large as `room_wanted`. */
void plan_make_room(void *context);

static inline bool plan_reassigns_lids(const struct plan *plan)
{
	return plan->config->reassign_lids && !plan->assignments;
}

/* Routes, trees and the order of the writes, once the ports have their LIDs; or only new trees. */
int plan_tables(struct plan *plan, enum lr_mode mode, struct lr_plan **made,
		struct lr_error *error);
/* On the loop's thread; takes the reference. */
void plan_adopt(struct plan *plan, struct lr_plan *made);

/* Why the plan serves only a part of the fabric, or NULL. */
const struct lr_error *plan_shortfall(const struct plan *plan);

struct trial {
	struct intent *intent;
	struct log *log;
	const atomic_bool *cancel;
	struct lr_plan *made; /* on a topology of its own */
};

/* Whether the engines of `config` give the snapshot's topology tables that can be used. */
int plan_try_engines(struct config *config, const struct snapshot *snapshot, struct trial *trial,
		     struct lr_error *error);

/* An operator who asks gets the smallest gain that is more than rounding. */
#define GAIN_ON_REQUEST 0.005

struct course_order {
	const struct lr_plan *fresh; /* or NULL: the engine's, for the snapshot's layout */
	const struct lr_group *groups;
	uint32_t group_count;
	double least_gain;
	const atomic_bool *cancel;
};

/* From the snapshot's routes, which must be there, towards a fresh routing. Any thread. */
int plan_course(const struct snapshot *snapshot, const struct course_order *order,
		struct lr_course **course, struct lr_error *error);

/* Forgets the tables: the next plan starts from what the switches hold. */
void plan_forget(struct plan *plan);
void plan_clear(struct plan *plan);

#endif
