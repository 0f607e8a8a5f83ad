/* Where the daemon's log goes: stderr, which may be the journal, or a file. */
#ifndef DAEMON_LOG_SINK_H
#define DAEMON_LOG_SINK_H

#include "base/log.h"

#include <stdatomic.h>

struct log_sink {
	struct log log;
	int fd;
	atomic_bool journal; /* which adds the time itself, and reads a priority from each line */
};

void log_sink_init(struct log_sink *sink);
/* Switches to that file, or to stderr for NULL; also to reopen one. On failure nothing changes. */
int log_sink_open(struct log_sink *sink, const char *path, struct lr_error *error);
void log_sink_close(struct log_sink *sink);

#endif
