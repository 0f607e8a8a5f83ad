/* Tells systemd about readiness, status and liveness. Without it, all of this does nothing. */
#ifndef DAEMON_NOTIFY_H
#define DAEMON_NOTIFY_H

#include "daemon/manager.h"

struct notifier {
	struct loop_timer *watchdog;
	uint64_t watchdog_us;
	char status[256];
};

/* Feeds the watchdog from the loop, so that a stuck loop is noticed. */
void notifier_open(struct notifier *notifier, struct loop *loop);
void notifier_close(struct notifier *notifier);

/* One of sd_notify(3)'s assignments, such as "READY=1". */
void notifier_send(const char *assignment);
void notifier_status(struct notifier *notifier, const char *text);
void notifier_describe(struct notifier *notifier, const struct manager *manager);

#endif
