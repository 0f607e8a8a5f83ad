/*
 * Where the daemon's log goes: stderr, which may be the journal, or a file. A thread of its own
 * opens and writes it, so a log that stalls holds up nobody else.
 */
#ifndef DAEMON_LOG_SINK_H
#define DAEMON_LOG_SINK_H

#include "base/log.h"

/* Beyond this, lines are lost, and the log says how many once it flows again. */
enum { LOG_SINK_BACKLOG = 4 << 20 };

/* To that file, or to stderr for NULL. */
struct log *log_sink_new(const char *path);
/* Also to reopen a file. One that cannot be opened is logged, and the log stays where it is. */
void log_sink_switch(struct log *log, const char *path);
/* Waits up to `patience_s` for the lines that are left. */
void log_sink_free(struct log *log, uint32_t patience_s);

#endif
