/* What becomes of a port's registrations when it leaves the fabric, returns or stays away. */
#ifndef SA_HOSTS_H
#define SA_HOSTS_H

#include "sa/state.h"

/* Moves the hosts over from the snapshot before, and reports the ports that came or went. */
void hosts_follow(struct sa *sa, const struct snapshot *before);
/* The host of that port, present or away; made on first use. */
struct host *hosts_by_guid(struct sa *sa, uint64_t guid);
/* The first host for NULL, and NULL after the last; those that are away included. */
struct host *hosts_next(const struct sa *sa, const struct host *host);

/* Forgets those that have been away too long, or are too many. */
void hosts_expire(void *context);
/* `snapshot` is the last one, or NULL. */
void hosts_drop_all(struct sa *sa, const struct snapshot *snapshot);

#endif
