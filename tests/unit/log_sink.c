/* The daemon's log, on pipes that nobody reads and on a disk that fills up. */
#include "daemon/log_sink.h"
#include "tests/unit/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_S = 60, WIDTH = 1000, FLOOD = 3 * LOG_SINK_BACKLOG / WIDTH };

static void say_lines(struct log *log, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		log_say(log, LOG_INFO, "line %u %*s.", i, WIDTH, "");
}

/* Every line must be there in turn, or be counted in its place. Returns how many were lost. */
static uint32_t read_lines(FILE *file, uint32_t count)
{
	char text[2 * WIDTH];
	uint32_t next = 0, lost = 0;

	while (next < count) {
		assert_non_null(fgets(text, sizeof(text), file));

		const char *notice = strstr(text, "warning: ");

		if (notice) {
			uint32_t gap = strtoul(notice + strlen("warning: "), NULL, 10);

			assert_contains(notice, "lost here");
			lost += gap;
			next += gap;
		} else {
			assert_contains(text, "line ");
			assert_int_equal(strtoul(strstr(text, "line ") + 5, NULL, 10), next++);
		}
	}
	assert_int_equal(next, count);
	return lost;
}

/* It is full from the start. */
static FILE *open_stalled_pipe(size_t *filling)
{
	assert_int_equal(mkfifo("pipe", 0600), 0);

	int filler = open("pipe", O_RDWR | O_NONBLOCK);
	FILE *reader = fopen("pipe", "r+");

	for (*filling = 0; write(filler, "", 1) == 1;)
		++*filling;
	close(filler);
	return reader;
}

static void await_size(const char *path, off_t size)
{
	struct stat file;

	while (stat(path, &file) || file.st_size < size)
		usleep(1000);
}

static void no_line_is_lost_at_the_end(void **state)
{
	struct log *log = log_sink_new("log");

	(void)state;
	say_lines(log, 3000);
	log_sink_free(log, PATIENCE_S);

	FILE *file = fopen("log", "r");

	assert_int_equal(read_lines(file, 3000), 0);
	assert_int_equal(getc(file), EOF);
	fclose(file);
}

static void a_stalled_log_keeps_its_backlog_and_counts_the_rest(void **state)
{
	size_t filling;
	FILE *reader = open_stalled_pipe(&filling);
	struct log *log = log_sink_new("pipe");

	(void)state;
	say_lines(log, FLOOD);
	while (filling--)
		getc(reader);
	assert_in_range(FLOOD - read_lines(reader, FLOOD), LOG_SINK_BACKLOG / WIDTH * 9 / 10,
			LOG_SINK_BACKLOG / WIDTH);
	say_lines(log, 5);
	assert_int_equal(read_lines(reader, 5), 0);
	log_sink_free(log, PATIENCE_S);
	fclose(reader);
}

static void a_stalled_log_can_be_moved_with_its_backlog(void **state)
{
	size_t filling;
	FILE *reader = open_stalled_pipe(&filling);
	struct log *log = log_sink_new("pipe");

	(void)state;
	say_lines(log, 100);
	log_sink_switch(log, "log");
	log_sink_free(log, PATIENCE_S);
	fclose(reader);
	reader = fopen("log", "r");
	assert_int_equal(read_lines(reader, 100), 0);
	fclose(reader);
}

static void lines_that_a_full_disk_refused_are_counted(void **state)
{
	struct log *log = log_sink_new("full");
	struct rlimit limit;

	(void)state;
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ WIDTH / 2, limit.rlim_max });
	say_lines(log, 50);
	await_size("full", WIDTH / 2);
	setrlimit(RLIMIT_FSIZE, &limit);
	log_say(log, LOG_INFO, "line 50");
	log_sink_free(log, PATIENCE_S);

	FILE *file = fopen("full", "r");

	fseek(file, WIDTH / 2, SEEK_SET);

	/* The writer may have finished its first line just as there was room again. */
	bool cut = getc(file) == '\n';

	if (!cut)
		rewind(file);
	assert_int_equal(read_lines(file, 51) > 0, cut);
	fclose(file);
}

static void a_file_that_took_the_number_of_stderr_is_left_alone(void **state)
{
	int saved = dup(STDERR_FILENO), other = open("other", O_WRONLY | O_CREAT, 0600);

	(void)state;
	close(STDERR_FILENO);

	struct log *log = log_sink_new(NULL);

	dup2(other, STDERR_FILENO);
	log_sink_switch(log, NULL);
	say_lines(log, 1);
	log_sink_free(log, PATIENCE_S);
	dup2(saved, STDERR_FILENO);
	assert_int_equal(lseek(other, 0, SEEK_END), 0);
	close(other);
	close(saved);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(no_line_is_lost_at_the_end),
		scratch_test(a_stalled_log_keeps_its_backlog_and_counts_the_rest),
		scratch_test(a_stalled_log_can_be_moved_with_its_backlog),
		scratch_test(lines_that_a_full_disk_refused_are_counted),
		scratch_test(a_file_that_took_the_number_of_stderr_is_left_alone),
	};

	signal(SIGXFSZ, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
