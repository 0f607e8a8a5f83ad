/* What the files of the SA share. */
#ifndef SA_STATE_H
#define SA_STATE_H

#include "config/policy.h"
#include "sa/message.h"
#include "sa/sa.h"

#include <string.h>
#include <uthash.h>

enum { MLID_COUNT = 0xffff - LR_FIRST_MLID };

/* Some ends, ports or MLIDs. */
struct span {
	uint32_t first;
	uint32_t count;
};

/* A further GUID of a port. */
struct alias {
	uint64_t guid;
	struct host *host;
	uint8_t index;
	bool acknowledged;	   /* by the port */
	struct alias *prev, *next; /* of the host */
	UT_hash_handle hh;
};

/* What is registered for one port. It follows the port from one snapshot to the next. */
struct host {
	uint64_t guid;
	uint32_t end;	       /* in the published snapshot; LR_NONE while the port is away */
	uint32_t member_count; /* without those that a proxy made */
	uint32_t proxied_count;
	uint32_t subscription_count;
	struct member *members;
	struct service *services;
	struct subscription *subscriptions;
	struct alias *aliases;
	struct guid_write *guid_writes;
	uint32_t unwritten_blocks; /* of its GUID table, a bit each */
	uint64_t left_us;	   /* these two while it is away */
	UT_hash_handle hh;
};

/* What a base LID has been asking for. */
struct client {
	uint64_t paid_until_ns; /* its work so far, as time at the allowed rate */
	uint32_t held_second;	/* of the clock, in which so many of its joins have waited: */
	uint8_t held_joins;
	uint8_t scans;
	bool scan_running;
	uint8_t complaints; /* those that were logged, a bit each */
};

struct sa {
	struct loop *loop;
	struct log *log;
	struct mad_port *port;
	const struct fabric *fabric; /* for the M_Keys alone */
	struct sa_callbacks callbacks;
	struct sa_counters counters;
	struct snapshot *snapshot; /* NULL unless master */
	struct host **hosts;	   /* by end; NULL where nothing was ever registered */
	bool hosts_apart;	   /* the partitions keep some two hosts from talking */
	struct lr_walk_index *walk_index;
	struct client *clients; /* by LID */
	uint64_t complaints_since_us;
	uint32_t complaints;
	struct registry imported; /* waits for the next snapshot */
	struct manager_record *managers;
	uint32_t manager_count;

	/* hosts.c */
	struct host *away; /* by GUID */
	struct loop_timer *away_timer;

	/* port_reads.c */
	struct port_read *port_reads;

	/* scan.c */
	struct scan *running;
	struct scan *waiting;
	uint32_t running_count;
	uint32_t waiting_count;
	struct loop_timer *scan_timer;

	/* groups.c */
	struct group *groups;		       /* by MGID */
	struct group *mlid_groups[MLID_COUNT]; /* those that use each MLID */
	uint32_t mlid_limit;		       /* how many every switch holds */
	uint32_t mlids_used;
	uint32_t mgids_assigned;
	uint32_t groups_left_out;
	uint8_t common_mtu; /* codes that every host can use */
	uint8_t common_rate;
	uint64_t tree_changes;

	/* held_joins.c */
	struct held_join *held_joins; /* oldest first */
	uint32_t held_join_count;
	bool joins_may_not_wait;
	struct loop_timer *held_join_timer;

	/* services.c */
	struct service *leased;
	struct loop_timer *lease_timer;
	uint64_t next_expiry_us;

	/* reports.c */
	struct notice **notices; /* a ring */
	uint64_t posted_count;
	uint64_t released_count;   /* those that subscribers may read */
	struct subscription *idle; /* those that have seen every notice */
	struct subscription *behind;
	uint32_t reports_in_flight;
	struct loop_timer *report_timer;
	struct loop_timer *release_timer;

	/* aliases.c */
	struct alias *aliases; /* by GUID */
};

/* A request that passed the checks which apply to all. */
struct request {
	struct sa *sa;
	const uint8_t *mad;
	const uint8_t *data;
	const struct mad_address *from;
	const uint8_t *read; /* what a port has answered for it, or NULL */
	size_t length;
	uint64_t mask;
	uint32_t end; /* the requester */
	bool trusted;
};

static inline bool request_has(const struct request *request, uint64_t components)
{
	return (request->mask & components) == components;
}

/* For a request that outlives its call: the copy points into `from` and `mad`. */
static inline struct request request_copy(const struct request *request, struct mad_address *from,
					  uint8_t *mad, size_t length)
{
	struct request copy = *request;

	*from = *request->from;
	copy.from = from;
	copy.mad = memcpy(mad, request->mad, length);
	copy.data = mad + SA_HEADER_SIZE;
	copy.length = length;
	return copy;
}

/* Whether there are tenants that the requester must not learn of. */
static inline bool request_is_confined(const struct request *request)
{
	return request->sa->hosts_apart && !request->trusted;
}

static inline const struct lr_end *sa_end(const struct sa *sa, uint32_t end)
{
	return &sa->snapshot->topology->ends[end];
}

static inline struct client *sa_client(const struct request *request)
{
	return &request->sa->clients[sa_end(request->sa, request->end)->lid];
}

static inline void sa_registry_changed(struct sa *sa)
{
	if (sa->snapshot)
		sa->callbacks.registry_changed(sa->callbacks.context);
}

/* In the default partition, which all tenants share. An IPv6 group is named after its host. */
static inline bool group_may_be_a_tenants(const struct sa *sa, const struct group_record *group)
{
	return sa->hosts_apart && !group->permanent && (group->pkey & PKEY_BASE) == PKEY_DEFAULT;
}

#endif
