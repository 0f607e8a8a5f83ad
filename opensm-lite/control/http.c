#include "control/http.h"

#include "control/backoff.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

enum { IDLE_TIMEOUT_S = 30, MAX_HEADER_BYTES = 8192 };

struct http_server {
	struct http_options options;
	struct evhttp *http;
	struct backoff *backoff;
	struct evhttp_request *waiting[HTTP_MAX_CONNECTIONS];
	uint32_t waiting_count;
	/* evhttp has no limit on connections, so we hold each one's stream: oldest first. */
	struct bufferevent *streams[HTTP_MAX_CONNECTIONS];
	uint32_t stream_count;
};

struct page {
	char *text;
	uint32_t references;
};

static void release_page(const void *text, size_t length, void *context)
{
	struct page *page = context;

	(void)text;
	(void)length;
	if (--page->references)
		return;
	free(page->text);
	free(page);
}

void http_deliver(struct http_server *server, char *text, size_t length)
{
	struct page *page = lr_alloc(1, sizeof(*page));

	page->text = text;
	page->references = 1 + server->waiting_count;
	while (server->waiting_count) {
		struct evhttp_request *request = server->waiting[--server->waiting_count];

		evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
				  "text/plain; version=0.0.4; charset=utf-8");
		evbuffer_add_reference(evhttp_request_get_output_buffer(request), text, length,
				       release_page, page);
		evhttp_send_reply(request, HTTP_OK, "OK", NULL);
	}
	release_page(text, length, page);
}

static void serve_metrics(struct evhttp_request *request, void *context)
{
	struct http_server *server = context;

	if (server->waiting_count == HTTP_MAX_CONNECTIONS) {
		evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
		return;
	}
	server->waiting[server->waiting_count++] = request;
	if (server->waiting_count == 1)
		server->options.wanted(server->options.context);
}

/* Freeing a stream takes its callbacks away, also while we hold it. */
static void release_finished_streams(struct http_server *server)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < server->stream_count; i++) {
		bufferevent_event_cb on_event;

		bufferevent_getcb(server->streams[i], NULL, NULL, &on_event, NULL);
		if (on_event)
			server->streams[kept++] = server->streams[i];
		else
			bufferevent_decref(server->streams[i]);
	}
	server->stream_count = kept;
}

static struct bufferevent *open_stream(struct event_base *base, void *context)
{
	struct http_server *server = context;
	struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

	release_finished_streams(server);
	if (server->stream_count == HTTP_MAX_CONNECTIONS) {
		shutdown(bufferevent_getfd(server->streams[0]), SHUT_RDWR);
		bufferevent_decref(server->streams[0]);
		server->stream_count--;
		for (uint32_t i = 0; i < server->stream_count; i++)
			server->streams[i] = server->streams[i + 1];
	}
	/* What a client sends while it waits for its answer must not pile up. */
	bufferevent_setwatermark(stream, EV_READ, 0, (size_t)2 * MAX_HEADER_BYTES);
	bufferevent_incref(stream);
	server->streams[server->stream_count++] = stream;
	return stream;
}

int http_server_new(struct event_base *base, const struct http_options *options,
		    struct http_server **server, struct lr_error *error)
{
	struct http_server *made = lr_alloc(1, sizeof(*made));

	made->options = *options;
	made->http = evhttp_new(base);
	evhttp_set_timeout(made->http, IDLE_TIMEOUT_S);
	evhttp_set_max_headers_size(made->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(made->http, 0);
	evhttp_set_allowed_methods(made->http, EVHTTP_REQ_GET);
	evhttp_set_bevcb(made->http, open_stream, made);
	evhttp_set_cb(made->http, "/metrics", serve_metrics, made);

	struct evhttp_bound_socket *bound =
		evhttp_bind_socket_with_handle(made->http, options->address, options->port);

	if (!bound) {
		int cause = errno ? errno : EADDRNOTAVAIL;

		http_server_free(made);
		return lr_fail(error, -cause, "cannot serve metrics on %s port %u: %s",
			       options->address, options->port, strerror(cause));
	}
	made->backoff = backoff_new(evhttp_bound_socket_get_listener(bound), options->log,
				    "the metrics endpoint");
	*server = made;
	return 0;
}

void http_server_free(struct http_server *server)
{
	if (!server)
		return;
	while (server->waiting_count)
		evhttp_send_error(server->waiting[--server->waiting_count], HTTP_SERVUNAVAIL, NULL);
	backoff_free(server->backoff);
	evhttp_free(server->http);
	release_finished_streams(server);
	free(server);
}
