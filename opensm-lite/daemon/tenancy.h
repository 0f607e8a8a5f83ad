/* Edits of tenants that came together: each is judged alone, and all are stored as one change. */
#ifndef DAEMON_TENANCY_H
#define DAEMON_TENANCY_H

#include "daemon/subnet.h"

enum { TENANT_BATCH_SIZE = 256 };

struct tenant_batch {
	struct tenant_batch **list, *prev, *next; /* of those that are owed an answer */
	struct subnet *subnet;
	struct tenants *result; /* NULL until it is judged */
	uint32_t count;
	struct tenant_wish {
		struct tenant_edit *edit;
		struct manager_reply reply;
		bool changes;
	} wishes[TENANT_BATCH_SIZE];
	/* Each is NULL, or holds only if the edits before it are stored. */
	char *refusals[TENANT_BATCH_SIZE];
};

struct tenant_batch *tenant_batch_new(struct subnet *subnet, struct tenant_batch **list);
/* Without an answer. */
void tenant_batch_free(struct tenant_batch *batch);

/*
 * Returns 0 with the change that the edits come to, or -EALREADY if there is none; or a failure if
 * all are refused, and have been told.
 */
int tenant_batch_judge(struct tenant_batch *batch, struct intent_change *change,
		       struct lr_error *error);
/* Once it is stored: an event for each edit that changed anything. */
void tenant_batch_journal(const struct tenant_batch *batch);
/* A manager_reply whose context is the batch. It answers the edits, and frees that. */
void tenant_batch_answer(void *context, const struct lr_error *error);

#endif
