#include "daemon/log_sink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void write_line(struct log *log, int priority, const char *line)
{
	const struct log_sink *sink = (struct log_sink *)log;
	const char *level = priority <= LOG_ERR	      ? "error: "
			    : priority == LOG_WARNING ? "warning: "
						      : "";
	struct timespec now;
	struct tm local;
	char stamp[32];

	/* One write for each line keeps those of several threads apart. A full disk loses it. */
	if (atomic_load(&sink->journal)) {
		dprintf(sink->fd, "<%d>%s\n", priority, line);
		return;
	}
	clock_gettime(CLOCK_REALTIME, &now);
	strftime(stamp, sizeof(stamp), "%F %T", localtime_r(&now.tv_sec, &local));
	dprintf(sink->fd, "%s.%03ld %s%s\n", stamp, now.tv_nsec / 1000000, level, line);
}

static bool is_journal(int fd)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char own[48];

	if (!stream || fstat(fd, &status))
		return false;
	snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return !strcmp(stream, own);
}

void log_sink_init(struct log_sink *sink)
{
	sink->log.threshold = LOG_INFO;
	sink->log.write = write_line;
	sink->fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	atomic_init(&sink->journal, is_journal(sink->fd));
}

int log_sink_open(struct log_sink *sink, const char *path, struct lr_error *error)
{
	int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640) : STDERR_FILENO;

	if (fd < 0)
		return lr_fail(error, -EIO, "cannot open the log file %s: %s", path,
			       strerror(errno));
	/* The number stays the same, so a worker that is logging never finds it closed. */
	dup3(fd, sink->fd, O_CLOEXEC);
	atomic_store(&sink->journal, is_journal(fd));
	if (path)
		close(fd);
	return 0;
}

void log_sink_close(struct log_sink *sink)
{
	close(sink->fd);
}
