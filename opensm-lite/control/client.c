#include "control/client.h"

#include "base/json.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

/* Returns a descriptor or a negative errno. */
static int connect_to(const char *state_dir, uint32_t timeout_s)
{
	struct timeval timeout = { timeout_s, 0 };
	struct control_address address;
	int result = control_address_open(&address, state_dir);

	if (result)
		return result;

	int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (descriptor < 0) {
		result = -errno;
	} else if (setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
		   setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
		   connect(descriptor, (struct sockaddr *)&address.socket,
			   sizeof(address.socket))) {
		result = -errno;
		close(descriptor);
	}
	close(address.folder);
	return result ? result : descriptor;
}

bool control_may_have_daemon(const char *folder)
{
	int descriptor = connect_to(folder, 1);

	if (descriptor >= 0)
		close(descriptor);
	return descriptor >= 0 || descriptor == -EACCES || descriptor == -EAGAIN;
}

json_t *control_list_daemons(const char *top)
{
	struct dirent **entries = NULL;
	int entry_count = scandir(top, &entries, NULL, versionsort);
	json_t *folders = json_array();

	if (control_may_have_daemon(top))
		json_array_append_new(folders, json_text(top));
	for (int i = 0; i < entry_count; i++) {
		const char *name = entries[i]->d_name;
		char *folder = lr_format("%s/%s", top, name);

		if (*name != '.' && strcmp(name, "lost+found") != 0 &&
		    control_may_have_daemon(folder))
			json_array_append_new(folders, json_text(folder));
		free(folder);
		free(entries[i]);
	}
	free(entries);
	return folders;
}

/* A daemon that refuses a request may close before it is all sent: its reply tells why. */
static void send_line(int descriptor, char *line)
{
	size_t length = strlen(line);
	ssize_t sent = 0;

	line[length++] = '\n';
	for (size_t done = 0; done < length && sent >= 0; done += sent)
		sent = send(descriptor, line + done, length - done, MSG_NOSIGNAL);
	free(line);
}

static int receive_reply(int descriptor, json_t **reply)
{
	FILE *stream = fdopen(descriptor, "r");
	char *line = NULL;
	size_t room = 0;

	if (!stream) {
		close(descriptor);
		return -ENOMEM;
	}

	ssize_t length = getline(&line, &room, stream);
	bool whole = length > 0 && line[length - 1] == '\n';
	int result = whole ? 0 : ferror(stream) && errno == EAGAIN ? -ETIMEDOUT : -ECONNRESET;

	if (whole)
		*reply = json_loadb(line, length, 0, NULL);
	free(line);
	fclose(stream);
	return result;
}

static int unwrap(const json_t *reply, const char *state_dir, json_t **result,
		  struct lr_error *error)
{
	if (*json_text_at(reply, "error"))
		return lr_fail(error,
			       strcmp(json_text_at(reply, "fault"), "fabric") ? -EINVAL
									      : -EREMOTEIO,
			       "%s", json_text_at(reply, "error"));
	if (json_number_at(reply, "version") != CONTROL_VERSION ||
	    !json_object_get(reply, "result"))
		return lr_fail(error, -EPROTO,
			       "the daemon in %s speaks another protocol: use the ibsmctl that "
			       "came with it",
			       state_dir);
	*result = json_incref(json_object_get(reply, "result"));
	return 0;
}

int control_ask(const char *state_dir, const char *command, json_t *arguments, uint32_t timeout_s,
		json_t **result, struct lr_error *error)
{
	int descriptor = connect_to(state_dir, timeout_s);
	json_t *reply = NULL;
	int status = descriptor;

	if (descriptor < 0) {
		json_decref(arguments);
	} else {
		send_line(descriptor, control_format_request(command, arguments));
		status = receive_reply(descriptor, &reply);
	}
	if (status == -ENOENT || status == -ECONNREFUSED || status == -ENOTDIR)
		return lr_fail(error, status,
			       "no daemon runs in %s: start opensm-lite, or give its --state-dir",
			       state_dir);
	if (status)
		return lr_fail(error, status, "no answer from the daemon in %s: %s", state_dir,
			       strerror(-status));
	status = unwrap(reply, state_dir, result, error);
	json_decref(reply);
	return status;
}
