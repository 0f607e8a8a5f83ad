/* A handover that an operator has asked for, until another is master and has our state. */
#ifndef DAEMON_HANDOVER_H
#define DAEMON_HANDOVER_H

#include "daemon/copy.h"

struct handover {
	struct subnet *subnet;
	const struct copy *copy;
	struct manager_reply reply;
	bool given_way;
	struct loop_timer *timer; /* pending while the reply is owed */
};

/* With the subnet and the copy filled in. */
void handover_open(struct handover *handover);
void handover_close(struct handover *handover);
void handover_request(struct handover *handover, struct manager_reply reply);
/* With the managers that answer, whenever they may have changed. */
void handover_watch(struct handover *handover, const struct manager_record *records,
		    uint32_t count);

#endif
