/* Puts a cable on hold when one of its ports keeps sending traps 129 to 131. */
#ifndef DAEMON_ERROR_TRAPS_H
#define DAEMON_ERROR_TRAPS_H

#include "daemon/subnet.h"

struct error_run;

/* Returns whether a sweep should act on it. */
bool error_traps_note(struct error_run **runs, uint64_t node_guid, uint8_t port, uint64_t now_us);
void error_traps_hold_links(struct error_run **runs, struct subnet *subnet);
void error_traps_clear(struct error_run **runs);

#endif
