/* The daemon's end of the control socket. All on the loop's thread, which no client can hold up. */
#ifndef CONTROL_SERVER_H
#define CONTROL_SERVER_H

#include "base/log.h"
#include "control/protocol.h"

#include <sys/types.h>

struct event_base;

/* Those who may change nothing have places of their own, so they cannot lock the owner out. */
enum { CONTROL_MAX_CLIENTS = 32, CONTROL_PATIENCE_MS = 10000 };

enum control_rank {
	RANK_GUEST,
	RANK_GROUP, /* in the socket's group: may also see partitions and multicast groups */
	RANK_OWNER, /* or root: may also change things */
};

struct control_client;

struct control_options {
	const char *state_dir; /* locked by the caller: a socket that lies there is stale */
	uid_t owner;
	uint32_t patience_ms; /* for a whole request, and again for a whole reply */
	/* Takes over `request`, which has no newline. Owes the client one control_reply. */
	void (*serve)(void *context, struct control_client *client, char *request, size_t length);
	void *context;
	struct log *log;
};

struct control_server;

int control_server_new(struct event_base *base, const struct control_options *options,
		       struct control_server **server, struct lr_error *error);
/* Removes the socket and drops every client, also those that are owed a reply. Takes NULL. */
void control_server_free(struct control_server *server);

enum control_rank control_client_rank(const struct control_client *client);
uid_t control_client_user(const struct control_client *client);
/* Whether it has closed its socket, not merely its sending half. */
bool control_client_hung_up(const struct control_client *client);
/* Takes over the line. The client is gone afterwards. */
void control_reply(struct control_client *client, char *line);

#endif
