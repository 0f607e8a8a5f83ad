/* One pass from what is stale to a fabric that holds the plan. states.h names its phases. */
#ifndef DAEMON_SWEEP_H
#define DAEMON_SWEEP_H

#include "apply/apply.h"
#include "daemon/copy.h"
#include "daemon/keys.h"
#include "daemon/publish.h"
#include "daemon/stale.h"
#include "discover/discover.h"

struct sweep {
	struct subnet *subnet;
	struct traps *traps;
	struct copy *copy;
	struct keys *keys;
	/* Its one report. `sequel` is what the next sweep must do at once, as WANT_ bits, or 0. */
	void (*ended)(void *context, uint32_t sequel);
	void *context;

	/* Kept from one sweep to the next. */
	struct discovery discovery;
	struct plan plan;
	struct applier applier;
	struct audit audit;
	struct m_key m_key;    /* the last that all ports were to get */
	uint32_t restarts;     /* sweeps in a row that ended as AGAIN or CANCELLED */
	uint32_t due;	       /* WANT_ bits for the next one; WANT_TREES may be met by this one */
	bool plan_holds;       /* the plan is pushed, and fits the fabric as it was mapped */
	bool reroute;	       /* a reload has changed the engines or their input */
	struct lr_plan *trial; /* what that made of the fabric, or NULL */

	/* Of the one at hand. */
	uint32_t wanted;
	enum sm_state role; /* when it began */
	enum sweep_kind kind;
	const struct sweep_step *step, *end; /* those still to come */
	uint32_t cuts;			     /* the fabric's, when discovery ended */
	uint32_t last_wave;
	uint64_t tree_changes; /* the SA's, when the plan took its groups */
	int result;	       /* of the worker, with these three */
	struct lr_error error;
	struct lr_plan *made;
	struct policy *policy;
	uint64_t started_us;
	uint64_t job_started_us;
	struct attendance relief; /* taken before routing, while something drained is away */
	struct publication publication;
};

/* Takes what is due. */
void sweep_start(struct sweep *sweep);
/* Has it end as soon as its SMPs and its worker have. */
void sweep_interrupt(struct sweep *sweep);
void sweep_clear(struct sweep *sweep);

#endif
