/* Turns the reasons for a sweep into marks on the fabric. */
#ifndef DAEMON_STALE_H
#define DAEMON_STALE_H

#include "daemon/traps.h"

/* Where the audit has got to. */
struct audit {
	uint64_t cursor;
	int64_t credit;
};

/* `wanted` is of WANT_ bits. */
void stale_mark(struct subnet *subnet, struct traps *traps, uint32_t wanted);
void stale_mark_for_audit(struct subnet *subnet, struct audit *audit);

#endif
