/* Reads the end ports' P_Key tables, beside the sweeps, to see whether the tenants are apart. */
#ifndef DAEMON_READ_BACK_H
#define DAEMON_READ_BACK_H

#include "daemon/scheduler.h"

struct read_back;

/* `list` holds it until the reply. Has the tables in which it finds a stray key written again. */
void read_back_start(struct read_back **list, struct scheduler *scheduler, struct stray_keys *found,
		     struct manager_reply reply);
/* Without a reply. The MAD port is gone. */
void read_back_free_all(struct read_back **list);

#endif
