/*
 * Works out what the fabric should hold. The calls take long and run on a worker; the loop thread
 * leaves the plan and the fabric alone meanwhile.
 */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "base/log.h"
#include "config/policy.h"
#include "libroute/plan/update.h"
#include "libroute/transition/order.h"
#include "model/freeze.h"
#include "plan/leases.h"

struct plan {
	/* Given. */
	struct fabric *fabric;
	struct log *log;
	struct config *config;
	uint8_t lmc;
	bool reassign_lids;
	bool reroute; /* start from the engine, not from any tables */
	int64_t wall_ms;
	struct drain_record *drains;
	uint32_t drain_count;
	struct lr_group *groups; /* borrowed */
	uint32_t group_count;
	struct lr_routes *in_force; /* the last that were pushed whole, or NULL */
	atomic_bool cancel;

	/* Kept from one sweep to the next. */
	struct leases leases;
	struct lr_update update;
	struct lr_multicast *multicast;
	uint64_t *switch_order; /* node GUIDs */
	uint32_t switch_order_count;
	char stored_engines[256]; /* the list that made that order */
	uint32_t mft_blocks;

	/* Made. */
	struct frozen frozen;
	struct policy *policy;
	struct lease_changes lease_changes;
	struct lr_schedule schedule;
	struct lr_routes *feasible; /* what the schedule leads to, if a sick switch is in the way */
	bool order_changed;
	struct lr_error error; /* "" if all went well; a call may succeed in part */
};

/* Freezes the fabric; for a manager that is not master, this is all. */
int plan_topology(struct plan *plan);
int plan_lids(struct plan *plan);
/*
 * Routes, multicast trees and the order of the writes, once the ports have their LIDs. -EAGAIN:
 * a switch was set aside, and the fabric must be frozen again.
 */
int plan_routes(struct plan *plan);
/* Only the trees, for the same topology and routes. */
void plan_multicast(struct plan *plan);

/* Whether the engines of a policy's configuration give its topology tables that can be used. */
int plan_try_engines(const struct policy *policy, uint32_t local_end, struct lr_error *error);

/* Forgets the tables: the next plan starts from what the switches hold. */
void plan_forget(struct plan *plan);
void plan_clear(struct plan *plan);

/* Refuses drains that together would part a host from the manager. */
int plan_check_drain(const struct lr_topology *topology, uint32_t local_end,
		     const struct drain_record *drains, uint32_t count, struct lr_error *error);

#endif
