/* Plain records that features hand to each other through the daemon. */
#ifndef BASE_RECORDS_H
#define BASE_RECORDS_H

#include <stdbool.h>
#include <stdint.h>

/* As in SMInfo. */
enum sm_state { SM_NOT_ACTIVE, SM_DISCOVERING, SM_STANDBY, SM_MASTER };

static inline const char *sm_state_name(enum sm_state state)
{
	static const char *const names[] = { "not active", "discovering", "standby", "master" };

	return names[state & SM_MASTER];
}

/* Says which of two copies of the stored state is the newer. */
struct lineage {
	uint64_t epoch;		/* of the master that last changed it; each reign has a later one */
	uint64_t promise_epoch; /* in which drains or tenants last changed */
	uint32_t revision;	/* counts all changes */
	uint32_t promises;	/* counts those of drains and tenants */
	uint32_t reach;		/* the switches and end ports that its master had */
	uint32_t unused;
};

static inline int lineage_compare(const struct lineage *a, const struct lineage *b)
{
	if (a->epoch != b->epoch)
		return a->epoch > b->epoch ? 1 : -1;
	return (a->revision > b->revision) - (a->revision < b->revision);
}

static inline int lineage_compare_promises(const struct lineage *a, const struct lineage *b)
{
	return lineage_compare(
		&(struct lineage){ .epoch = a->promise_epoch, .revision = a->promises },
		&(struct lineage){ .epoch = b->promise_epoch, .revision = b->promises });
}

/* A standby's copy of what the master has stored. In step, it has every acknowledged promise. */
struct copy_record {
	enum { COPY_NONE, COPY_IN_STEP, COPY_CATCHING_UP, COPY_OUT_OF_STEP } state;
	uint32_t changes_behind;
	uint64_t lag_us;
};

struct manager_record {
	uint64_t guid;
	uint32_t activity;
	uint16_t lid;
	uint8_t priority;
	uint8_t state; /* enum sm_state */
	bool answers;
	bool key_matches;
	bool local;
	bool barred;		 /* by allowed_sm_guids */
	struct copy_record copy; /* known to the master, and to the standby itself */
	char drift[256];	 /* its settings that differ from ours, with ", " between them */
};

static inline bool manager_is_allowed(const uint64_t *allowed, uint32_t count, uint64_t port_guid)
{
	for (uint32_t i = 0; i < count; i++)
		if (allowed[i] && allowed[i] == port_guid)
			return true;
	return !count;
}

/* A list of just 0 allows its owner, whoever that is. */
static inline bool manager_is_left_out(const uint64_t *allowed, uint32_t count, uint64_t port_guid)
{
	return !manager_is_allowed(allowed, count, port_guid) && (count > 1 || allowed[0]);
}

/* A port's LIDs, and where it was last seen. */
struct lease_record {
	uint64_t port_guid;
	uint64_t switch_guid; /* 0 if unknown */
	int64_t seen_ms;
	uint16_t lid;
	uint8_t lmc;
	uint8_t switch_port;
};

enum { DRAIN_REASON_SIZE = 126 }; /* which leaves no padding */

/* A cable, by either of its ends; with port 0, a whole switch. */
struct drain_record {
	uint64_t node_guid;
	int64_t since_ms;
	uint8_t port;
	bool forced;			/* the hosts of switches behind it were given up */
	char reason[DRAIN_REASON_SIZE]; /* zeros to the end: the store compares records as bytes */
};

/* One end of a link that routes stay off. */
struct hold_record {
	uint64_t node_guid;
	int64_t until_ms;
	uint32_t flaps;
	uint8_t port;
	bool for_errors;
	uint8_t unused[2];
};

struct event_record {
	int64_t id; /* rising */
	int64_t wall_ms;
	uint64_t node_guid; /* or 0 */
	int32_t priority;   /* syslog's */
	uint8_t port;
	char kind[24]; /* such as "link_down"; stable, for scripts */
	char text[512];
};

struct sa_counters {
	uint64_t requests;
	uint64_t path_requests;
	uint64_t joins;
	uint64_t leaves;
	uint64_t errors;    /* answered with a status other than "no records" */
	uint64_t throttled; /* dropped or refused because the requester asked too much */
	uint64_t dropped;   /* malformed, from an unknown LID, or with a wrong key */
	uint64_t reports;
	uint64_t reports_lost;

	/* What is registered now. */
	uint32_t groups;
	uint32_t members;
	uint32_t services;
	uint32_t subscriptions;
	uint32_t aliases;
};

struct store_health {
	bool failing;	    /* changes are waiting in memory */
	uint32_t set_aside; /* damaged files, in this run */
	uint64_t dropped;   /* events and samples that were lost while it was failing */
	char problem[400];  /* why it is failing, or "" */
	char damage[700];   /* what became of a damaged file, while that is still there; or "" */
};

struct perf_status {
	bool polling;
	uint64_t rounds;
	uint64_t queries;
	uint64_t failures;
	uint64_t resets;
	uint64_t last_round_us;
};

#endif
