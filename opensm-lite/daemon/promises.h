/*
 * Drains, tenants and M_Keys, which count only once the store has them. They are taken one at a
 * time, so that each is judged by what the one before has left.
 */
#ifndef DAEMON_PROMISES_H
#define DAEMON_PROMISES_H

#include "daemon/scheduler.h"
#include "daemon/tenancy.h"

struct promises {
	struct scheduler *scheduler;
	struct promise *queue;	      /* the first is with the store */
	struct tenant_batch *batches; /* also those that wait for their sweep */
	struct loop_timer *m_key_timer;
};

/* Begins with the M_Key of the subnet's configuration. */
void promises_open(struct promises *promises, struct scheduler *scheduler);
void promises_close(struct promises *promises);
/* An M_Key is always that of the configuration, and is tried until it is stored. */
void promises_make(struct promises *promises, struct intent_change change,
		   struct manager_reply reply);
void promises_change_drains(struct promises *promises, struct drain_order order,
			    struct manager_reply reply);
/* Those that come while the store is busy are one promise. */
void promises_edit_tenant(struct promises *promises, struct tenant_edit *edit,
			  struct manager_reply reply);

#endif
