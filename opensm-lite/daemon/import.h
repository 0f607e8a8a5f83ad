/* Takes OpenSM's guid2lid into the leases. A port that holds another LID keeps that one. */
#ifndef DAEMON_IMPORT_H
#define DAEMON_IMPORT_H

#include "daemon/subnet.h"

/* Fails only on the first start, for a file that the settings name. */
int import_at_start(struct subnet *subnet, struct config *config, struct lr_error *error);
/* On a worker, because managers often share the file over a network that may just have failed. */
void import_at_takeover(struct subnet *subnet);

#endif
