/*
 * Brings devices to a goal, one step at a time. Each step compares the goal with what a device
 * has acknowledged and sends only the difference, so it costs nothing to run it again.
 */
#ifndef APPLY_APPLY_H
#define APPLY_APPLY_H

#include "base/log.h"
#include "config/policy.h"
#include "libroute/transition/order.h"
#include "model/device_map.h"
#include "model/tasks.h"

/* The caller keeps all of it alive while a step runs. */
struct goal {
	const struct device_map *device_map;
	const struct policy *policy;
	struct m_key m_key;
	bool m_key_is_stopgap; /* and only for ports that have none */
	/* Not needed before APPLY_PRUNE_MULTICAST. */
	const struct lr_routes *routes;
	const struct lr_multicast *multicast;
	const struct lr_transition *transition;
	uint32_t mft_blocks;  /* of 32 MLIDs; enough for every group, and at least one */
	bool for_tenants;     /* it ends with APPLY_NEW_PKEYS, and is then published again */
	bool maps_are_pinned; /* set by the applier: those that packets use on trunks must not
				 change */
};

/* In the order in which they are run. */
enum apply_step {
	APPLY_RETEST,	    /* whether switches that refused a table take it again; needs no goal */
	APPLY_SWITCH_PORTS, /* the part of the next that needs no LID and no M_Key */
	APPLY_ADDRESSES,    /* LIDs, MTU, VLs, and P_Keys but for those of APPLY_NEW_PKEYS */
	APPLY_RETRAIN,	    /* restarts the links on which new VLs or a new MTU need that */
	APPLY_RETRAIN_OWN,  /* the manager's comes last: all the others are reached through it */
	APPLY_PRUNE_MULTICAST, /* leaves what the old and the new trees share */
	APPLY_VL_TABLES,       /* under the installed routes */
	APPLY_VL_WAVE,	       /* the same, at its place among the waves */
	APPLY_WAVE,	       /* the transition's next */
	APPLY_SWITCHES,	       /* SwitchInfo, where no wave has set it */
	APPLY_ARM_TRUNKS,
	APPLY_CONFIRM_TRUNKS, /* that what is armed is still the cable that was probed */
	APPLY_ACTIVATE_TRUNKS,
	APPLY_MULTICAST,
	APPLY_NEW_PKEYS, /* an Active host joins a partition the moment that it has the key */
	APPLY_ARM_HOSTS,
	APPLY_CONFIRM_HOSTS,
	/* Switch ports and the manager's own: a host asks the SA the moment that it is Active. */
	APPLY_ACTIVATE_EDGE,
	APPLY_ACTIVATE_HOSTS, /* also ClientReregister, and what is left on ports that were Active
			       */
};

/* The worst that has happened to the goal. */
enum setback {
	SETBACK_NONE,
	SETBACK_TRUNK_DOWN,	/* one that routes are to use has not come up */
	SETBACK_TRUNK_IN_DOUBT, /* one that is armed may have been moved, and with it our SMPs */
	SETBACK_WRITE_FAILED,	/* the later waves rely on it */
};

struct applier {
	struct tasks *tasks;
	struct log *log;
	struct goal goal;
	enum apply_step step;
	uint32_t waves_done;
	uint32_t *next_write; /* [switch], into the transition */
	bool pkeys_deferred;  /* some wait for APPLY_NEW_PKEYS */
	enum setback setback;
};

void applier_start(struct applier *applier, const struct goal *goal);
void applier_clear(struct applier *applier);
void apply_step(struct applier *applier, enum apply_step step, void (*done)(void *context),
		void *context);

#endif
