#include "control/server.h"

#include "control/backoff.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#define BUSY_TEXT "the daemon has too many clients: try again in a moment"

enum { WRITE_AT_ONCE = 256 << 10, MOST_UNREAD = 128 << 20 };
enum { SHORT_REQUEST = 16 << 10, MOST_UNANSWERED = 2 * CONTROL_MAX_REQUEST };

struct control_client {
	struct control_server *server;
	struct control_client *prev, *next;
	struct bufferevent *stream;
	struct event *deadline;
	size_t searched; /* bytes of input that hold no newline */
	size_t reply_length;
	enum control_rank rank;
	uid_t user;
	bool may_change;
};

struct control_server {
	struct control_options options;
	struct control_address address;
	struct evconnlistener *listener;
	struct backoff *backoff;
	struct control_client *clients;
	uint32_t client_counts[2]; /* by may_change */
};

static void drop(struct control_client *client)
{
	struct control_server *server = client->server;

	DL_DELETE(server->clients, client);
	server->client_counts[client->may_change]--;
	event_free(client->deadline);
	bufferevent_free(client->stream);
	free(client);
}

static void start_deadline(struct control_client *client)
{
	uint32_t ms = client->server->options.patience_ms;
	struct timeval patience = { ms / 1000, ms % 1000 * 1000L };

	evtimer_add(client->deadline, &patience);
}

static void deadline_passed(evutil_socket_t unused, short what, void *context)
{
	(void)unused;
	(void)what;
	drop(context);
}

static void reply_sent(struct bufferevent *stream, void *context)
{
	(void)stream;
	drop(context);
}

static void stream_ended(struct bufferevent *stream, short what, void *context)
{
	(void)stream;
	(void)what;
	drop(context);
}

static void free_line(const void *line, size_t length, void *context)
{
	(void)length;
	(void)context;
	free((void *)line);
}

/* A reply stays in memory until it has all been read. */
static bool has_room(const struct control_client *client)
{
	const struct control_client *other;
	size_t unread = 0;

	DL_FOREACH (client->server->clients, other)
		if (other->may_change == client->may_change)
			unread += other->reply_length;
	return unread < MOST_UNREAD;
}

bool control_client_hung_up(const struct control_client *client)
{
	struct pollfd watched = { .fd = bufferevent_getfd(client->stream) };

	return poll(&watched, 1, 0) > 0;
}

void control_reply(struct control_client *client, char *line)
{
	size_t length = strlen(line);

	if (length > WRITE_AT_ONCE && !has_room(client)) {
		free(line);
		line = control_format_error(FAULT_REQUEST, BUSY_TEXT);
		length = strlen(line);
	}
	client->reply_length = length;
	line[length++] = '\n';
	bufferevent_setcb(client->stream, NULL, reply_sent, stream_ended, client);
	evbuffer_add_reference(bufferevent_get_output(client->stream), line, length, free_line,
			       NULL);
	start_deadline(client);
}

/* A request stays in memory, parsed, until it is answered. */
static bool may_go_on(const struct control_client *client)
{
	const struct control_client *other;
	size_t unanswered = 0;

	DL_FOREACH (client->server->clients, other)
		if (other->may_change == client->may_change && !other->reply_length)
			unanswered += other->searched;
	return client->searched <= SHORT_REQUEST || unanswered <= MOST_UNANSWERED;
}

static void read_request(struct bufferevent *stream, void *context)
{
	struct control_client *client = context;
	const struct control_options *options = &client->server->options;
	struct evbuffer *input = bufferevent_get_input(stream);
	struct evbuffer_ptr from;

	evbuffer_ptr_set(input, &from, client->searched, EVBUFFER_PTR_SET);

	ssize_t length = evbuffer_search_eol(input, &from, NULL, EVBUFFER_EOL_LF).pos;

	client->searched = evbuffer_get_length(input);

	const char *refusal = (length < 0 ? client->searched : (size_t)length) > CONTROL_MAX_REQUEST
				      ? "the request is over 4 MiB"
			      : may_go_on(client) ? NULL
						  : BUSY_TEXT;

	if (length < 0 && !refusal)
		return;
	/* With neither reading nor a deadline, nothing drops the client until it has its reply. */
	bufferevent_disable(stream, EV_READ);
	evtimer_del(client->deadline);
	if (refusal) {
		evbuffer_drain(input, client->searched);
		control_reply(client, control_format_error(FAULT_REQUEST, refusal));
		return;
	}

	char *request = lr_alloc(length + 1, 1);

	evbuffer_remove(input, request, length);
	options->serve(options->context, client, request, length);
}

static void turn_away(int descriptor)
{
	char *line = control_format_error(FAULT_REQUEST, BUSY_TEXT);
	size_t length = strlen(line);

	line[length++] = '\n';
	send(descriptor, line, length, MSG_DONTWAIT | MSG_NOSIGNAL);
	free(line);
	close(descriptor);
}

static bool has_supplementary_group(int descriptor, gid_t group)
{
	socklen_t size = 0;
	bool found = false;

	getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);

	gid_t *groups = lr_alloc(size, 1);

	if (!getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
		for (size_t i = 0; i < size / sizeof(*groups); i++)
			found |= groups[i] == group;
	free(groups);
	return found;
}

/* The socket's group is looked up each time, so that chgrp takes effect at once. */
static enum control_rank rank_of(const struct control_server *server, int descriptor, uid_t *user)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct stat file;

	if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return RANK_GUEST;
	*user = peer.uid;
	if (!peer.uid || peer.uid == server->options.owner)
		return RANK_OWNER;
	if (fstatat(server->address.folder, CONTROL_SOCKET_NAME, &file, AT_SYMLINK_NOFOLLOW))
		return RANK_GUEST;
	return peer.gid == file.st_gid || has_supplementary_group(descriptor, file.st_gid)
		       ? RANK_GROUP
		       : RANK_GUEST;
}

static void accept_client(struct evconnlistener *listener, evutil_socket_t descriptor,
			  struct sockaddr *address, int address_length, void *context)
{
	struct control_server *server = context;
	struct event_base *base = evconnlistener_get_base(listener);
	uid_t user = (uid_t)-1;
	enum control_rank rank = rank_of(server, descriptor, &user);
	bool may_change = rank == RANK_OWNER;

	(void)address;
	(void)address_length;
	if (server->client_counts[may_change] == CONTROL_MAX_CLIENTS) {
		turn_away(descriptor);
		return;
	}

	struct control_client *client = lr_alloc(1, sizeof(*client));

	client->server = server;
	client->rank = rank;
	client->user = user;
	client->may_change = may_change;
	client->stream = bufferevent_socket_new(base, descriptor, BEV_OPT_CLOSE_ON_FREE);
	client->deadline = evtimer_new(base, deadline_passed, client);
	DL_PREPEND(server->clients, client);
	server->client_counts[may_change]++;
	bufferevent_set_max_single_write(client->stream, WRITE_AT_ONCE);
	bufferevent_setcb(client->stream, read_request, NULL, stream_ended, client);
	bufferevent_enable(client->stream, EV_READ);
	start_deadline(client);
}

static int start_listening(struct control_server *server, struct event_base *base)
{
	const struct control_address *address = &server->address;

	unlinkat(address->folder, CONTROL_SOCKET_NAME, 0);
	server->listener = evconnlistener_new_bind(
		base, accept_client, server, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1,
		(const struct sockaddr *)&address->socket, sizeof(address->socket));
	/* Anyone who can enter the folder may ask. */
	if (!server->listener || fchmodat(address->folder, CONTROL_SOCKET_NAME, 0666, 0))
		return -errno;
	server->backoff = backoff_new(server->listener, server->options.log, "the control socket");
	return 0;
}

int control_server_new(struct event_base *base, const struct control_options *options,
		       struct control_server **server, struct lr_error *error)
{
	struct control_server *made = lr_alloc(1, sizeof(*made));
	int result = control_address_open(&made->address, options->state_dir);

	made->options = *options;
	if (!result)
		result = start_listening(made, base);
	if (result) {
		control_server_free(made);
		return lr_fail(error, result, "cannot listen on %s/" CONTROL_SOCKET_NAME ": %s",
			       options->state_dir, strerror(-result));
	}
	*server = made;
	return 0;
}

void control_server_free(struct control_server *server)
{
	struct control_client *client, *next;

	if (!server)
		return;
	DL_FOREACH_SAFE (server->clients, client, next)
		drop(client);
	backoff_free(server->backoff);
	if (server->listener) {
		unlinkat(server->address.folder, CONTROL_SOCKET_NAME, 0);
		evconnlistener_free(server->listener);
	}
	if (server->address.folder >= 0)
		close(server->address.folder);
	free(server);
}

enum control_rank control_client_rank(const struct control_client *client)
{
	return client->rank;
}

uid_t control_client_user(const struct control_client *client)
{
	return client->user;
}
