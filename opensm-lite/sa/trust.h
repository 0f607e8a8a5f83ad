/* Which requests and subscriptions are trusted. */
#ifndef SA_TRUST_H
#define SA_TRUST_H

#include "sa/state.h"

/* Whether some two hosts share no partition in which they may talk. */
bool trust_hosts_apart(const struct snapshot *snapshot);

/* Fills in `end` and `trusted` for the present snapshot. False if no port has the sender's LID. */
bool trust_identify(struct request *request);

/* What a subscription keeps of its request's trust, and whether that still counts. */
enum trust trust_of(const struct request *request);
bool trust_holds(const struct sa *sa, enum trust trust, uint32_t end);

#endif
