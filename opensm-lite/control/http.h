/* An HTTP server, for GET /metrics or for the tenant API. All on the loop's thread. */
#ifndef CONTROL_HTTP_H
#define CONTROL_HTTP_H

#include "base/log.h"

#include <netinet/in.h>

struct event_base;
struct ssl_ctx_st;

/* One more connection closes the oldest that is owed no answer by the API. */
enum { HTTP_MAX_CONNECTIONS = 8, API_MAX_CONNECTIONS = 512 };
enum { API_MAX_REQUESTS = 480, API_MAX_HEADER_BYTES = 32 << 10, API_MAX_BODY_BYTES = 256 << 10 };

/* A copy, which any thread may read until it is answered. */
struct http_request {
	const char *method;
	char *target;	     /* the path and the query, as sent */
	char *authorization; /* or NULL */
	char *body;
	size_t body_size;
	char address[INET6_ADDRSTRLEN];
};

struct http_options {
	const char *address; /* numeric */
	uint16_t port;
	/* Owes one http_deliver, which serves every request that waits by then. */
	void (*wanted)(void *context);
	void *context;
	struct log *log;
	/* For the API, in place of `wanted`. The first owes one http_answer. */
	void (*serve)(void *context, struct http_request *request);
	struct ssl_ctx_st *(*tls)(void *context); /* for a new connection; NULL is none */
};

struct http_server;

int http_server_new(struct event_base *base, const struct http_options *options,
		    struct http_server **server, struct lr_error *error);
void http_server_free(struct http_server *server); /* takes NULL */

/* Takes over the text. */
void http_deliver(struct http_server *server, char *text, size_t length);
/* Frees the request; also once its client, or the server, is gone. */
void http_answer(struct http_request *request, int status, const char *json);

#endif
