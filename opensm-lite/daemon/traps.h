/* Represses traps, and notes which devices the next sweep must look at. */
#ifndef DAEMON_TRAPS_H
#define DAEMON_TRAPS_H

#include "daemon/error_traps.h"

/* Serving a trap changes no device, since a worker may be reading them. */
struct traps {
	struct subnet *subnet;
	void (*sweep_wanted)(void *context);
	void *context;

	uint32_t alert_count;
	uint8_t alerts[LR_LID_LIMIT];
	uint8_t complaints[LR_LID_LIMIT]; /* a bit for each kind of trap that has been reported */
	uint32_t complaint_count;
	uint64_t complaints_until_us;
	struct error_run *error_runs;
};

/* A struct mad_server, with the traps as its context. */
void traps_serve(void *context, const struct mad_address *from, const uint8_t *mad, size_t length);
void traps_mark_stale(struct traps *traps);

#endif
