/* The states of a manager, and what moves it from one to the next. Its role is enum sm_state. */
#ifndef MODEL_STATES_H
#define MODEL_STATES_H

#include "base/records.h"
#include "libroute/plan/balance.h"

/* RUNNING to STOPPING on manager_stop, which lets the sweep end; to FREEING on manager_free. */
enum lifecycle { LIFE_RUNNING, LIFE_STOPPING, LIFE_FREEING };

/*
 * The scheduler starts a sweep from IDLE. It goes through these in order, passes over what its kind
 * does not need, and returns to IDLE from any of them with an enum sweep_outcome.
 */
enum phase {
	PHASE_IDLE,
	PHASE_DISCOVER,
	PHASE_ELECT,
	PHASE_READ_TABLES,
	PHASE_ADDRESS,
	PHASE_PLAN,
	PHASE_PROGRAM,
	PHASE_PUBLISH,
	PHASE_ACTIVATE,
};

/* A sweep begins as one of the first two, by the role. The rest is chosen after READ_TABLES. */
enum sweep_kind {
	SWEEP_OBSERVE = 1 << 0,	    /* not master: it reads the fabric and publishes it */
	SWEEP_CHECK = 1 << 1,	    /* master: it reads what is stale */
	SWEEP_PORT_TABLES = 1 << 2, /* P_Keys and QoS tables, which an audit may have doubted */
	SWEEP_MULTICAST = 1 << 3,   /* new trees */
	SWEEP_ROUTE = 1 << 4,	    /* a new topology, LIDs and routes; with the two before */
	SWEEP_CONVERGE = 1 << 5,    /* with ROUTE, on an unchanged fabric: one step of a course */
	SWEEP_TENANTS = 1 << 6, /* without ROUTE: the P_Keys of the ports that an edit concerns */
};

enum sweep_outcome {
	SWEEP_DONE,
	SWEEP_AGAIN,	 /* what it planned on no longer holds; the next one follows at once */
	SWEEP_FAILED,	 /* with a problem; the switches keep what they hold until a retry */
	SWEEP_CANCELLED, /* by a change of role, a stop or many silences; as AGAIN if still master
			  */
};

/* Why a sweep is asked for, besides whatever is marked stale. */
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
	WANT_STEP = 1 << 9,   /* of the course, unless there is anything else to route */
	WANT_PKEYS = 1 << 10, /* read every end port's table again */
};

/*
 * UNKNOWN unless master, and CONFIGURING on becoming it. From then on, it is one of the last three,
 * chosen each time that the sweeps come to rest. Events tell of UP and of INCOMPLETE.
 */
enum subnet_state {
	SUBNET_UNKNOWN,
	SUBNET_CONFIGURING,
	SUBNET_UP,	   /* every cabled port is Active, and nothing is in trouble */
	SUBNET_RETRYING,   /* something is unfinished, and will be tried again soon */
	SUBNET_INCOMPLETE, /* the retries are spent, or there is a problem */
};

/* UNKNOWN from each change of the routes until they have been compared with a fresh routing. */
enum balance_state { BALANCE_UNKNOWN, BALANCE_STEADY, BALANCE_MOVING };

struct balance_status {
	enum balance_state state;
	struct lr_balance before, fresh; /* at the last comparison */
	struct lr_balance now;		 /* `before`, until its course has ended */
	uint32_t blocks_written, blocks_left;
	uint64_t courses; /* that have reached their end */
};

struct manager_status {
	enum sm_state state;
	enum subnet_state subnet;
	enum phase phase;
	uint32_t inactive_ports; /* with a link, but not Active */
	uint32_t troubles;
	struct lr_error problem; /* why the last plan failed, in whole or in part; or "" */
	struct balance_status balance;
	int64_t started_ms;
	uint64_t sweeps;
	uint64_t plans; /* sweeps that found a change */
	uint64_t traps;
	uint64_t last_sweep_us;
	uint64_t last_routing_us;
	uint64_t last_repair_us; /* from the start of a sweep to its last LFT write */
};

#endif
