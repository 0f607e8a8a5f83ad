/* The parts of a manager, for the files behind manager.h. Each knows only those above it. */
#ifndef DAEMON_WIRING_H
#define DAEMON_WIRING_H

#include "daemon/handover.h"
#include "daemon/promises.h"
#include "daemon/read_back.h"
#include "daemon/rebalancer.h"

/* A reload does this too: operators send OpenSM a SIGHUP for just that. */
enum { LOOK_AT_EVERYTHING = WANT_SWITCHES | WANT_ALL_PORTS | WANT_RETRY };

struct manager {
	struct subnet subnet;
	struct keys keys;
	struct copy copy;
	struct traps traps;
	struct sweep sweep;
	struct scheduler scheduler;
	struct promises promises;
	struct rebalancer rebalancer;
	struct read_back *read_backs;
	struct handover handover;

	struct manager_reply stop_reply;
	atomic_bool stopping; /* for a reload's trial, which may run an engine for minutes */
};

#endif
