#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "libroute/base/base.h"

#include <stdatomic.h>
#include <syslog.h>

/* Where one manager's messages go. Safe from any thread. Priorities are syslog's. */
struct log {
	atomic_int threshold;
	void (*write)(struct log *log, int priority, const char *line); /* clean text, no newline */
};

void log_say(struct log *log, int priority, const char *format, ...) LR_PRINTF(3, 4);

#endif
