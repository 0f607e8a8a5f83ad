#include "daemon/detach.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* An empty text says that all is well. */
static int await_manager(int socket)
{
	struct lr_error outcome = { "the manager ended while it started: see its log" };

	TEMP_FAILURE_RETRY(recv(socket, &outcome, sizeof(outcome), 0));
	if (outcome.text[0])
		fprintf(stderr, "opensm-lite: %s\n", outcome.text);
	return outcome.text[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}

int detach_begin(struct detached *detached, struct lr_error *error)
{
	int ends[2], null = open("/dev/null", O_RDWR);
	pid_t child = -1;

	/* A script may have closed its standard streams, whose numbers the sockets must not get. */
	while (null >= 0 && null <= STDERR_FILENO)
		null = dup(null);
	if (null >= 0 && !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		child = fork();
	if (child < 0)
		return lr_fail(error, -ECHILD, "cannot go into the background: %s",
			       strerror(errno));
	close(ends[!!child]);
	if (child)
		_exit(await_manager(ends[0]));
	detached->starter = ends[1];
	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
	return 0;
}

int detach_write_pid(struct detached *detached, const char *pid_file, struct lr_error *error)
{
	if (detached->starter < 0 || !pid_file)
		return 0;

	int fd = open(pid_file, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
	int result = 0;

	if (fd < 0 || dprintf(fd, "%d\n", getpid()) < 0)
		result = lr_fail(error, -EIO, "cannot write %s: %s", pid_file, strerror(errno));
	else
		detached->pid_file = lr_format("%s", pid_file);
	if (fd >= 0)
		close(fd);
	return result;
}

void detach_finish(struct detached *detached, const struct lr_error *failure)
{
	struct lr_error outcome = { "" };

	if (detached->starter < 0)
		return;
	if (failure)
		lr_error_set(&outcome, "%s", failure->text);
	send(detached->starter, &outcome, sizeof(outcome), MSG_NOSIGNAL);
	close(detached->starter);
	detached->starter = -1;
}

void detach_close(struct detached *detached)
{
	if (detached->pid_file)
		unlink(detached->pid_file);
	free(detached->pid_file);
}
