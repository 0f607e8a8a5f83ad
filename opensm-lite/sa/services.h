/* ServiceRecord: what ports offer, with leases. IBA 15.2.5.14. */
#ifndef SA_SERVICES_H
#define SA_SERVICES_H

#include "sa/state.h"

/* Drops what the host offers under one GUID, or under any if `guid` is 0. */
void services_drop_host(struct sa *sa, struct host *host, uint64_t guid);
/* Drops what it offers in partitions that it has lost. */
void services_review_host(struct sa *sa, struct host *host);
/* Its programs may have ended unseen, so at the cap what it offers now gives way. */
void services_doubt_host(struct host *host);
void services_expire(void *context);

void services_export_host(const struct sa *sa, const struct host *host, struct registry *registry);
void services_import(struct sa *sa, struct host *host, const struct service_record *saved);

#endif
