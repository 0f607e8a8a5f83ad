/*
 * Subscriptions and their Reports. Notices go into one ring, and each subscription reads it at
 * its own pace with one Report in flight: the cost in memory is not subscribers times events.
 */
#ifndef SA_REPORTS_H
#define SA_REPORTS_H

#include "sa/state.h"

enum trap_number {
	TRAP_PORT_CAME = 64,
	TRAP_PORT_WENT = 65,
	TRAP_GROUP_CREATED = 66,
	TRAP_GROUP_DELETED = 67,
	TRAP_FIRST_WITH_KEY = 256, /* the security traps quote keys */
	TRAP_LAST_WITH_KEY = 259,
};

/* In InformInfo. */
enum {
	INFORM_LID_BEGIN_AT = 16,
	INFORM_LID_END_AT = 18,
	INFORM_GENERIC_AT = 22,
	INFORM_SUBSCRIBE_AT = 23,
	INFORM_TYPE_AT = 24,
	INFORM_TRAP_AT = 26,
	INFORM_QP_AT = 28,
	INFORM_PRODUCER_AT = 32,
};

struct subscription {
	struct subscription_record record;
	struct sa *sa;
	struct host *host;
	uint64_t next_notice;
	uint32_t losses; /* Reports in a row that were not acknowledged */
	bool doubtful;	 /* no sign of life since its port left, or the manager started */
	struct subscription **queue; /* the list that it waits in; NULL while a Report is out */
	struct subscription *prev, *next; /* of the host */
	struct subscription *prev_queued, *next_queued;
};

struct subscription *reports_subscribe(struct sa *sa, struct host *host,
				       const struct subscription_record *record);
void reports_unsubscribe(struct subscription *subscription);

/* `end` belongs to `snapshot`, which may be the one before; `guid` is its own or an alias. */
void reports_post_port(struct sa *sa, enum trap_number trap, const struct snapshot *snapshot,
		       uint32_t end, uint64_t guid);
void reports_post_group(struct sa *sa, enum trap_number trap, const struct group_record *group);

void reports_send_some(void *context);
void reports_drop_notices(struct sa *sa);

#endif
