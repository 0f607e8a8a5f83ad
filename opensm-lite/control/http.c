#include "control/http.h"

#include "control/backoff.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { IDLE_TIMEOUT_S = 30, MAX_HEADER_BYTES = 8192 };
/* Handshakes cost the loop time, and a newcomer must be heard before it is the oldest. */
enum { CONNECTIONS_BETWEEN_PAUSES = 8, PAUSE_US = 8000 };
/* So that a burst waits for a moment, and is not refused. */
enum { BUSY_REQUESTS = API_MAX_REQUESTS * 2 / 3, BUSY_PAUSE_US = 64000 };

struct exchange {
	struct http_request request; /* first */
	struct http_server *server;  /* NULL once that is gone */
	struct evhttp_request *live;
	struct bufferevent *stream;
	struct exchange *prev, *next;
};

struct http_server {
	struct http_options options;
	struct evhttp *http;
	struct backoff *backoff;
	struct evhttp_request *waiting[HTTP_MAX_CONNECTIONS];
	uint32_t waiting_count;
	/* evhttp has no limit on connections, so we hold each one's stream: oldest first. */
	struct bufferevent *streams[API_MAX_CONNECTIONS];
	uint32_t stream_count, most_streams, accepted;
	size_t most_input;
	struct exchange *exchanges;
	uint32_t exchange_count;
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

static void send_json(struct evhttp_request *request, int status, const char *json)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", "application/json");
	if (status == 401)
		evhttp_add_header(headers, "WWW-Authenticate", "Basic realm=\"opensm-lite\"");
	if (status == 429 || status == HTTP_SERVUNAVAIL)
		evhttp_add_header(headers, "Retry-After", "1");
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", json);
	evhttp_send_reply(request, status, status == 429 ? "Too Many Requests" : NULL, NULL);
}

static void close_exchange(struct http_server *server, struct exchange *exchange, int status,
			   const char *json)
{
	DL_DELETE(server->exchanges, exchange);
	server->exchange_count--;
	exchange->server = NULL;
	send_json(exchange->live, status, json);
}

void http_answer(struct http_request *request, int status, const char *json)
{
	struct exchange *exchange = (struct exchange *)request;

	if (exchange->server)
		close_exchange(exchange->server, exchange, status, json);
	if (request->authorization)
		explicit_bzero(request->authorization, strlen(request->authorization));
	free(request->authorization);
	free(request->target);
	free(request->body);
	free(exchange);
}

static struct http_request copy_request(struct evhttp_request *live)
{
	enum evhttp_cmd_type method = evhttp_request_get_command(live);
	struct evbuffer *body = evhttp_request_get_input_buffer(live);
	const char *authorization =
		evhttp_find_header(evhttp_request_get_input_headers(live), "Authorization");
	struct http_request request = {
		.method = method == EVHTTP_REQ_GET    ? "GET"
			  : method == EVHTTP_REQ_POST ? "POST"
			  : method == EVHTTP_REQ_PUT  ? "PUT"
						      : "DELETE",
		.target = lr_format("%s", evhttp_request_get_uri(live)),
		.authorization = authorization ? lr_format("%s", authorization) : NULL,
		.body_size = evbuffer_get_length(body),
	};
	char *address;

	request.body = lr_alloc(request.body_size, 1);
	evbuffer_remove(body, request.body, request.body_size);
	evhttp_connection_get_peer(evhttp_request_get_connection(live), &address, &(uint16_t){ 0 });
	snprintf(request.address, sizeof(request.address), "%s", address);
	return request;
}

static void drop_stream(struct http_server *server, uint32_t index)
{
	memmove(server->streams + index, server->streams + index + 1,
		(--server->stream_count - index) * sizeof(struct bufferevent *));
}

static void serve_api(struct evhttp_request *live, void *context)
{
	struct http_server *server = context;
	struct bufferevent *stream =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(live));

	if (server->exchange_count == API_MAX_REQUESTS) {
		send_json(live, 429, "{\"error\":\"too many requests are under way: try again\"}");
		return;
	}
	/* A connection that is in use becomes the newest. */
	for (uint32_t i = 0; i + 1 < server->stream_count; i++) {
		if (server->streams[i] != stream)
			continue;
		drop_stream(server, i);
		server->streams[server->stream_count++] = stream;
	}

	struct exchange *exchange = lr_alloc(1, sizeof(*exchange));

	*exchange = (struct exchange){ copy_request(live), server, live, .stream = stream };
	DL_APPEND(server->exchanges, exchange);
	server->exchange_count++;
	server->options.serve(server->options.context, &exchange->request);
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

static bool is_owed_answer(const struct http_server *server, const struct bufferevent *stream)
{
	struct exchange *exchange;

	DL_SEARCH_SCALAR(server->exchanges, exchange, stream, stream);
	return exchange;
}

static struct bufferevent *make_stream(struct event_base *base, const struct http_options *options)
{
	SSL_CTX *tls = options->tls ? options->tls(options->context) : NULL;

	if (!tls)
		return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

	SSL *session = SSL_new(tls);

	return session ? bufferevent_openssl_socket_new(base, -1, session,
							BUFFEREVENT_SSL_ACCEPTING,
							BEV_OPT_CLOSE_ON_FREE)
		       : NULL;
}

static struct bufferevent *open_stream(struct event_base *base, void *context)
{
	struct http_server *server = context;
	struct bufferevent *stream = make_stream(base, &server->options);

	if (!stream)
		abort(); /* out of memory; evhttp would go on without TLS */
	release_finished_streams(server);
	if (server->stream_count == server->most_streams) {
		uint32_t oldest = 0;

		while (is_owed_answer(server, server->streams[oldest]))
			oldest++;
		shutdown(bufferevent_getfd(server->streams[oldest]), SHUT_RDWR);
		bufferevent_decref(server->streams[oldest]);
		drop_stream(server, oldest);
	}
	if (server->options.serve && !(++server->accepted % CONNECTIONS_BETWEEN_PAUSES))
		backoff_pause(server->backoff,
			      server->exchange_count < BUSY_REQUESTS ? PAUSE_US : BUSY_PAUSE_US);
	/* What a client sends while it waits for its answer must not pile up. */
	bufferevent_setwatermark(stream, EV_READ, 0, server->most_input);
	bufferevent_incref(stream);
	server->streams[server->stream_count++] = stream;
	return stream;
}

static void set_up(struct http_server *server)
{
	bool api = server->options.serve;
	ssize_t most_header = api ? API_MAX_HEADER_BYTES : MAX_HEADER_BYTES;
	ssize_t most_body = api ? API_MAX_BODY_BYTES : 0;

	server->most_streams = api ? API_MAX_CONNECTIONS : HTTP_MAX_CONNECTIONS;
	server->most_input = 2 * most_header + most_body;
	evhttp_set_timeout(server->http, IDLE_TIMEOUT_S);
	evhttp_set_max_headers_size(server->http, most_header);
	evhttp_set_max_body_size(server->http, most_body);
	evhttp_set_bevcb(server->http, open_stream, server);
	if (!api) {
		evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET);
		evhttp_set_cb(server->http, "/metrics", serve_metrics, server);
		return;
	}
	evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT |
							 EVHTTP_REQ_DELETE);
	/* So that a client which is still sending gets to read the 413. */
	evhttp_set_flags(server->http, EVHTTP_SERVER_LINGERING_CLOSE);
	evhttp_set_gencb(server->http, serve_api, server);
}

int http_server_new(struct event_base *base, const struct http_options *options,
		    struct http_server **server, struct lr_error *error)
{
	struct http_server *made = lr_alloc(1, sizeof(*made));

	made->options = *options;
	made->http = evhttp_new(base);
	set_up(made);

	struct evhttp_bound_socket *bound =
		evhttp_bind_socket_with_handle(made->http, options->address, options->port);

	if (!bound) {
		int cause = errno ? errno : EADDRNOTAVAIL;

		http_server_free(made);
		return lr_fail(error, -cause, "cannot serve %s on %s port %u: %s",
			       options->serve ? "the tenant API" : "metrics", options->address,
			       options->port, strerror(cause));
	}
	listen(evhttp_bound_socket_get_fd(bound), 2 * API_MAX_CONNECTIONS);
	setsockopt(evhttp_bound_socket_get_fd(bound), IPPROTO_TCP, TCP_NODELAY, &(int){ 1 },
		   sizeof(int));
	made->backoff = backoff_new(evhttp_bound_socket_get_listener(bound), options->log,
				    options->serve ? "the tenant API" : "the metrics endpoint");
	*server = made;
	return 0;
}

void http_server_free(struct http_server *server)
{
	if (!server)
		return;
	while (server->waiting_count)
		evhttp_send_error(server->waiting[--server->waiting_count], HTTP_SERVUNAVAIL, NULL);
	while (server->exchanges)
		close_exchange(server, server->exchanges, HTTP_SERVUNAVAIL,
			       "{\"error\":\"the daemon is stopping\"}");
	backoff_free(server->backoff);
	evhttp_free(server->http);
	release_finished_streams(server);
	free(server);
}
