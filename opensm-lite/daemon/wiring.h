/* The parts of a manager, for the two files behind manager.h. Each knows only those above it. */
#ifndef DAEMON_WIRING_H
#define DAEMON_WIRING_H

#include "daemon/promises.h"

struct manager {
	struct subnet subnet;
	struct traps traps;
	struct sweep sweep;
	struct scheduler scheduler;
	struct promises promises;

	struct registry stored_registry; /* until the first election */
	struct loop_timer *registry_timer;
	struct manager_reply stop_reply;
};

#endif
