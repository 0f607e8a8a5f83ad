#include "daemon/notify.h"

#include "daemon/journal.h"

#include <stdio.h>
#include <string.h>
#ifdef HAVE_SYSTEMD
#include <systemd/sd-daemon.h>
#endif

void notifier_send(const char *assignment)
{
#ifdef HAVE_SYSTEMD
	sd_notify(0, assignment);
#else
	(void)assignment;
#endif
}

static void feed_watchdog(void *context)
{
	struct notifier *notifier = context;

	notifier_send("WATCHDOG=1");
	loop_timer_start(notifier->watchdog, notifier->watchdog_us / 3);
}

void notifier_open(struct notifier *notifier, struct loop *loop)
{
	*notifier = (struct notifier){ .watchdog = loop_timer_new(loop, feed_watchdog, notifier) };
#ifdef HAVE_SYSTEMD
	if (sd_watchdog_enabled(0, &notifier->watchdog_us) > 0)
		feed_watchdog(notifier);
#endif
}

void notifier_close(struct notifier *notifier)
{
	loop_timer_free(notifier->watchdog);
}

void notifier_status(struct notifier *notifier, const char *text)
{
	char line[sizeof(notifier->status)] = "STATUS=";

	lr_clean_text(line + strlen(line), sizeof(line) - strlen(line), text, strlen(text));
	if (!strcmp(line, notifier->status))
		return;
	memcpy(notifier->status, line, sizeof(line));
	notifier_send(line);
}

void notifier_describe(struct notifier *notifier, const struct manager *manager)
{
	const struct manager_status *status = manager_status(manager);
	const struct snapshot *snapshot = manager_snapshot(manager);
	char text[sizeof(status->problem.text) + 32];

	if (status->problem.text[0] || !snapshot || !snapshot->routes)
		snprintf(text, sizeof(text), "%s%s%s", sm_state_name(status->state),
			 status->problem.text[0] ? ": " : "", status->problem.text);
	else
		snprintf(text, sizeof(text), "master, subnet %s: %u switches, %u end ports, %s",
			 status->subnet == SUBNET_UP ? "up" : "incomplete",
			 snapshot->topology->switch_count, snapshot->topology->end_port_count,
			 journal_engine(snapshot).text);
	notifier_status(notifier, text);
}
