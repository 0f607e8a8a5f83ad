#include "libroute/engine/child.h"

#include "libroute/engine/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUTE_TIMEOUT_MS = 60000, INSPECT_TIMEOUT_MS = 10000, CHECK_EVERY_MS = 20 };

struct child {
	const struct lr_job *job; /* NULL while a plugin is only inspected */
	uint32_t timeout_ms;
	pid_t pid;
	FILE *input;
	FILE *answer;
	int notes[2];
};

/* Keeps a descriptor clear of the numbers that the child's are copied to. */
static int move_up(int fd)
{
	if (fd < 0 || fd > LR_CHILD_NOTES_FD)
		return fd;

	int moved = fcntl(fd, F_DUPFD_CLOEXEC, LR_CHILD_NOTES_FD + 1);

	close(fd);
	return moved;
}

static FILE *open_memory_file(const char *name)
{
	int fd = move_up(memfd_create(name, MFD_CLOEXEC));
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");

	if (fd >= 0 && !file)
		close(fd);
	return file;
}

static int open_channels(struct child *child)
{
	child->notes[0] = child->notes[1] = -1;
	child->input = open_memory_file("engine input");
	child->answer = open_memory_file("engine answer");
	if (!child->input || !child->answer || pipe2(child->notes, O_CLOEXEC))
		return -errno;
	child->notes[1] = move_up(child->notes[1]);

	int status = child->job ? lr_replay_write(child->input, child->job) : 0;

	rewind(child->input);
	return status;
}

static void close_pipe_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static void close_channels(struct child *child)
{
	if (child->input)
		fclose(child->input);
	if (child->answer)
		fclose(child->answer);
	close_pipe_end(&child->notes[0]);
	close_pipe_end(&child->notes[1]);
}

/* A preloaded library, such as ibsim's, would take the child for another manager. */
static char **environment_without_preload(void)
{
	size_t count = 0, kept = 0;

	while (environ[count])
		count++;

	char **environment = lr_alloc(count + 1, sizeof(*environment));

	for (size_t i = 0; i < count; i++)
		if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
			environment[kept++] = environ[i];
	return environment;
}

static int spawn(struct child *child, char *const arguments[])
{
	char **environment = environment_without_preload();
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, fileno(child->input), STDIN_FILENO);
	/* What an engine prints must not end up in the caller's JSON. */
	posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, fileno(child->answer), LR_CHILD_ANSWER_FD);
	posix_spawn_file_actions_adddup2(&files, child->notes[1], LR_CHILD_NOTES_FD);
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);

	int status = -posix_spawn(&child->pid, arguments[0], &files, &attributes, arguments,
				  environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	free(environment);
	close_pipe_end(&child->notes[1]);
	return status;
}

/* Returns whether there was a note. */
static bool relay_note(struct child *child, int wait_ms)
{
	struct pollfd readable = { .fd = child->notes[0], .events = POLLIN };
	struct lr_child_note note;
	char text[sizeof(note.text)];

	if (poll(&readable, 1, wait_ms) <= 0)
		return false;
	if (read(child->notes[0], &note, sizeof(note)) != sizeof(note)) {
		close_pipe_end(&child->notes[0]);
		return false;
	}
	lr_clean_text(text, sizeof(text), note.text, sizeof(note.text));
	if (child->job && note.level)
		lr_job_log(child->job, lr_log_level(note.level), "%s", text);
	else if (child->job)
		lr_job_progress(child->job, "routing", note.done, note.total);
	return true;
}

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

/* Leaves the child unreaped, so that no other process can get its number. */
static bool has_ended(const struct child *child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

static int watch(struct child *child, struct lr_error *error)
{
	uint64_t deadline = now_ms() + child->timeout_ms;

	for (bool ended = false;; ended = ended || has_ended(child)) {
		/* Once the pipe is closed, the end is a moment away. */
		int wait_ms = child->notes[0] < 0 ? 1 : CHECK_EVERY_MS;

		if (!relay_note(child, ended ? 0 : wait_ms) && ended)
			return 0;
		if (child->job && lr_job_cancelled(child->job))
			return lr_fail(error, -ECANCELED, "was cancelled");
		if (now_ms() > deadline)
			return lr_fail(error, -ETIMEDOUT,
				       "hung: it gave no answer within %g s, and was stopped",
				       child->timeout_ms / 1000.0);
	}
}

/* Ends the child and whatever it started, and returns its wait status. */
static int reap(const struct child *child)
{
	int ending = 0;

	kill(-child->pid, SIGKILL);
	while (waitpid(child->pid, &ending, 0) < 0 && errno == EINTR)
		continue;
	return ending;
}

static int read_answer(const struct child *child, int ending, struct lr_child_answer *answer,
		       struct lr_error *error)
{
	if (WIFSIGNALED(ending))
		return lr_fail(error, -EIO, "crashed: %s (signal %d)", strsignal(WTERMSIG(ending)),
			       WTERMSIG(ending));
	rewind(child->answer);
	if (WEXITSTATUS(ending) || fread(answer, sizeof(*answer), 1, child->answer) != 1)
		return lr_fail(error, -EIO, "exited with status %d instead of answering",
			       WEXITSTATUS(ending));
	if (!answer->status)
		return 0;
	lr_clean_text(error->text, sizeof(error->text), answer->error.text,
		      sizeof(answer->error.text));
	return answer->status < 0 ? answer->status : -EIO;
}

static int run(struct child *child, const char *directory, const char *plugin,
	       struct lr_child_answer *answer, struct lr_error *error)
{
	char *runner = lr_format("%sengine-runner", directory);
	const char *mode = child->job ? LR_CHILD_ROUTE : LR_CHILD_INSPECT;
	int status = open_channels(child);

	if (!status)
		status =
			spawn(child, (char *const[]){ runner, (char *)mode, (char *)plugin, NULL });
	if (status)
		lr_error_set(error, "cannot start %s: %s", runner, strerror(-status));
	free(runner);
	if (status)
		return status;
	status = watch(child, error);

	int ending = reap(child);

	return status ? status : read_answer(child, ending, answer, error);
}

/* The engine may have overwritten anything in its process, so nothing is taken on trust. */
static bool read_routes(const struct child *child, const struct lr_child_answer *answer,
			struct lr_routes *routes)
{
	size_t bytes = (size_t)child->job->input.switch_count * routes->lid_count;
	bool whole = fread(routes->lft, 1, bytes, child->answer) == bytes;

	for (uint32_t which = 0; which < LR_TABLE_COUNT && whole; which++) {
		void *table =
			lr_output_table(child->job, routes, which, answer->tables >> which & 1);

		bytes = lr_table_bytes(child->job, which);
		whole = !table || fread(table, 1, bytes, child->answer) == bytes;
	}
	lr_clean_text(routes->engine, sizeof(routes->engine), answer->engine,
		      sizeof(answer->engine));
	routes->repairer = answer->can_repair != 0;
	routes->host_order_count = answer->host_order_count;
	routes->figure_count = LR_MIN(answer->figure_count, LR_MAX_FIGURES);
	for (uint32_t i = 0; i < routes->figure_count; i++) {
		struct lr_figure *figure = &routes->figures[i];

		lr_clean_text(figure->name, sizeof(figure->name), answer->figures[i].name,
			      sizeof(figure->name));
		figure->value = answer->figures[i].value;
	}
	return whole;
}

int lr_child_call(const char *directory, const char *plugin, const struct lr_job *job,
		  struct lr_routes *routes, struct lr_error *error)
{
	uint32_t timeout_ms = job->request->timeout_ms;
	struct child child = { .job = job,
			       .timeout_ms = timeout_ms ? timeout_ms : ROUTE_TIMEOUT_MS };
	struct lr_child_answer answer = { 0 };
	int status = run(&child, directory, plugin, &answer, error);

	if (!status && !read_routes(&child, &answer, routes))
		status = lr_fail(error, -EIO, "its answer is cut short");
	close_channels(&child);
	return status;
}

int lr_child_inspect(const char *directory, const char *plugin, struct lr_engine_info *info,
		     struct lr_error *error)
{
	struct child child = { .timeout_ms = INSPECT_TIMEOUT_MS };
	struct lr_child_answer answer = { 0 };
	int status = run(&child, directory, plugin, &answer, error);

	if (!status &&
	    (fread(info, sizeof(*info), 1, child.answer) != 1 || info->default_lmc > LR_MAX_LMC ||
	     (info->option_count != LR_NONE && info->option_count > LR_MAX_ENGINE_OPTIONS)))
		status = lr_fail(error, -EIO, "its answer is damaged");
	close_channels(&child);
	return status;
}
