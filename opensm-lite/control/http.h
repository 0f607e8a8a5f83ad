/* GET /metrics, on the loop's thread. */
#ifndef CONTROL_HTTP_H
#define CONTROL_HTTP_H

#include "base/log.h"

struct event_base;

/* One more connection closes the oldest. */
enum { HTTP_MAX_CONNECTIONS = 8 };

struct http_options {
	const char *address; /* numeric */
	uint16_t port;
	/* Owes one http_deliver, which serves every request that waits by then. */
	void (*wanted)(void *context);
	void *context;
	struct log *log;
};

struct http_server;

int http_server_new(struct event_base *base, const struct http_options *options,
		    struct http_server **server, struct lr_error *error);
void http_server_free(struct http_server *server); /* takes NULL */

/* Takes over the text. */
void http_deliver(struct http_server *server, char *text, size_t length);

#endif
