#include "daemon/log_sink.h"

#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

/* A writer that waits for room looks up this often, in case the log is to go elsewhere. */
enum { STALL_CHECK_MS = 200 };

struct line {
	struct line *prev, *next;
	struct timespec time;
	uint64_t lost_before;
	size_t size;
	int priority;
	char text[];
};

struct log_sink {
	struct log log;
	pthread_t writer;

	/* The writer's own. */
	int fd;
	int stderr_fd;	 /* -1 if it was closed at the start: its number is then someone else's */
	bool journal;	 /* which adds the time itself, and reads a priority from each line */
	bool mid_line;	 /* a write was cut short, as by a full disk */
	uint64_t untold; /* lost lines that the log has yet to mention */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t woken;
	struct line *lines;
	size_t backlog;
	uint64_t lost; /* since the last of `lines` */
	char *next_path;
	uint32_t last_checks; /* once it is closing: how often it may yet find no room */
	bool switching, closing;
};

static void queue_line(struct log *log, int priority, const char *text)
{
	struct log_sink *sink = (struct log_sink *)log;
	size_t length = strlen(text), size = sizeof(struct line) + length + 1;

	pthread_mutex_lock(&sink->lock);
	if (sink->backlog + size > LOG_SINK_BACKLOG) {
		sink->lost++;
	} else {
		struct line *line = lr_alloc(1, size);

		clock_gettime(CLOCK_REALTIME, &line->time);
		line->lost_before = sink->lost;
		line->size = size;
		line->priority = priority;
		memcpy(line->text, text, length + 1);
		DL_APPEND(sink->lines, line);
		sink->backlog += size;
		sink->lost = 0;
	}
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_signal(&sink->woken);
}

/* Also true of a descriptor that is broken, whose write then fails at once. */
static bool has_room(int fd, int timeout_ms)
{
	return fd < 0 || poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, timeout_ms);
}

static char *format_line(const struct log_sink *sink, struct timespec time, int priority,
			 const char *text)
{
	const char *start = sink->mid_line ? "\n" : "";
	const char *level = priority <= LOG_ERR	      ? "error: "
			    : priority == LOG_WARNING ? "warning: "
						      : "";
	struct tm local;
	char stamp[32];

	if (sink->journal)
		return lr_format("%s<%d>%s\n", start, priority, text);
	strftime(stamp, sizeof(stamp), "%F %T", localtime_r(&time.tv_sec, &local));
	return lr_format("%s%s.%03ld %s%s\n", start, stamp, time.tv_nsec / 1000000, level, text);
}

static bool write_line(struct log_sink *sink, struct timespec time, int priority, const char *text)
{
	char *line = format_line(sink, time, priority, text);
	size_t length = strlen(line), done = 0;

	while (done < length) {
		ssize_t written = write(sink->fd, line + done, length - done);

		if (written > 0)
			done += written;
		else if (written < 0 && errno == EAGAIN)
			has_room(sink->fd, -1);
		else
			break;
	}
	if (done)
		sink->mid_line = line[done - 1] != '\n';
	free(line);
	return done == length;
}

static void tell_losses(struct log_sink *sink, struct timespec time)
{
	char text[96];

	if (!sink->untold)
		return;
	snprintf(text, sizeof(text), "%" PRIu64 " line%s lost here: the log was stalled or full",
		 sink->untold, sink->untold == 1 ? " was" : "s were");
	if (write_line(sink, time, LOG_WARNING, text))
		sink->untold = 0;
}

static void write_next(struct log_sink *sink)
{
	pthread_mutex_lock(&sink->lock);

	struct line *line = sink->lines;
	struct timespec time;

	if (line) {
		DL_DELETE(sink->lines, line);
		sink->backlog -= line->size;
		sink->untold += line->lost_before;
		time = line->time;
	} else {
		sink->untold += sink->lost;
		sink->lost = 0;
		clock_gettime(CLOCK_REALTIME, &time);
	}
	pthread_mutex_unlock(&sink->lock);
	tell_losses(sink, time);
	/* Room may have come just after the notice failed, but no line is to overtake that. */
	if (line && (sink->untold || !write_line(sink, time, line->priority, line->text)))
		sink->untold++;
	free(line);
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

static void use_descriptor(struct log_sink *sink, int fd)
{
	if (sink->fd != sink->stderr_fd)
		close(sink->fd);
	sink->fd = fd;
	sink->journal = is_journal(fd);
}

static void open_log(struct log_sink *sink, const char *path)
{
	int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640)
		      : sink->stderr_fd;

	if (fd < 0 && path)
		log_say(&sink->log, LOG_WARNING,
			"cannot open the log file %s: %s; the log stays where it is", path,
			strerror(errno));
	else
		use_descriptor(sink, fd);
}

static void *run_writer(void *context)
{
	struct log_sink *sink = context;

	for (uint32_t stalls = 0;;) {
		pthread_mutex_lock(&sink->lock);
		while (!sink->lines && !sink->lost && !sink->switching && !sink->closing)
			pthread_cond_wait(&sink->woken, &sink->lock);

		bool switching = sink->switching, waiting = sink->lines || sink->lost;
		bool out_of_time = sink->closing && stalls >= sink->last_checks;
		bool closing = sink->closing;
		char *path = sink->next_path;

		sink->switching = false;
		sink->next_path = NULL;
		pthread_mutex_unlock(&sink->lock);
		if (switching)
			open_log(sink, path);
		free(path);
		if (out_of_time || (!switching && !waiting))
			return NULL;
		if (has_room(sink->fd, STALL_CHECK_MS))
			write_next(sink);
		else
			stalls += closing;
	}
}

struct log *log_sink_new(const char *path)
{
	struct log_sink *sink = lr_alloc(1, sizeof(*sink));

	sink->log.threshold = LOG_INFO;
	sink->log.write = queue_line;
	sink->fd = sink->stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	pthread_mutex_init(&sink->lock, NULL);
	pthread_cond_init(&sink->woken, NULL);
	open_log(sink, NULL);
	if (path)
		log_sink_switch(&sink->log, path);
	sink->writer = thread_start("log", run_writer, sink);
	return &sink->log;
}

void log_sink_switch(struct log *log, const char *path)
{
	struct log_sink *sink = (struct log_sink *)log;

	pthread_mutex_lock(&sink->lock);
	free(sink->next_path);
	sink->next_path = path ? lr_format("%s", path) : NULL;
	sink->switching = true;
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_signal(&sink->woken);
}

void log_sink_free(struct log *log, uint32_t patience_s)
{
	struct log_sink *sink = (struct log_sink *)log;
	struct timespec deadline;

	pthread_mutex_lock(&sink->lock);
	sink->closing = true;
	/* It ends by itself if it can: a thread that outlives main meets destroyed libraries. */
	sink->last_checks = patience_s * 1000 / STALL_CHECK_MS * 2 / 3 + 1;
	pthread_mutex_unlock(&sink->lock);
	pthread_cond_signal(&sink->woken);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += patience_s;
	/* A writer that is stuck keeps the sink, until the process ends. */
	if (pthread_timedjoin_np(sink->writer, NULL, &deadline)) {
		pthread_detach(sink->writer);
		return;
	}
	for (struct line *next; sink->lines; sink->lines = next) {
		next = sink->lines->next;
		free(sink->lines);
	}
	open_log(sink, NULL);
	if (sink->stderr_fd >= 0)
		close(sink->stderr_fd);
	pthread_cond_destroy(&sink->woken);
	pthread_mutex_destroy(&sink->lock);
	free(sink);
}
