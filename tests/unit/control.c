/* The control socket, with the test as both the daemon's loop and its clients. */
#include "base/json.h"
#include "control/client.h"
#include "control/http.h"
#include "control/server.h"
#include "libroute/formats/dumps.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PING "{\"version\":1,\"command\":\"ping\"}\n"

struct rig {
	struct log log;
	uint32_t logged;
	struct http_server *http;
	struct event_base *base;
	struct control_server *server;
	const char *folder;
	struct control_client *kept; /* the one that asked "wait" */
};

static void serve(void *context, struct control_client *client, char *text, size_t length)
{
	struct rig *rig = context;
	struct lr_error error;
	json_t *request = NULL;

	if (control_parse_request(text, length, &request, &error))
		control_reply(client, control_format_error(FAULT_REQUEST, error.text));
	else if (!strcmp(json_text_at(request, "command"), "wait"))
		rig->kept = client;
	else if (!strcmp(json_text_at(request, "command"), "large"))
		control_reply(client, control_format_result(json_sprintf("%*s", 4 << 20, "")));
	else
		control_reply(client, control_format_result(json_pack(
					      "{s:O, s:b}", "asked", request, "may_change",
					      control_client_rank(client) == RANK_OWNER)));
	json_decref(request);
	free(text);
}

static void count_line(struct log *log, int priority, const char *line)
{
	assert_int_equal(priority, LOG_WARNING);
	assert_contains(line, strerror(EMFILE));
	((struct rig *)log)->logged++;
}

static void rig_open(struct rig *rig, const char *folder, uint32_t patience_ms)
{
	struct control_options options = { folder, geteuid(), patience_ms, serve, rig, &rig->log };
	struct lr_error error;

	*rig = (struct rig){ .log = { LOG_DEBUG, count_line },
			     .base = event_base_new(),
			     .folder = folder };
	assert_int_equal(lr_make_folder(folder, &error), 0);
	assert_int_equal(control_server_new(rig->base, &options, &rig->server, &error), 0);
}

static void rig_close(struct rig *rig)
{
	http_server_free(rig->http);
	control_server_free(rig->server);
	event_base_free(rig->base);
}

static void turn(struct rig *rig)
{
	event_base_loop(rig->base, EVLOOP_NONBLOCK);
}

static int dial(struct rig *rig, const char *text)
{
	int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct control_address address;

	assert_int_equal(control_address_open(&address, rig->folder), 0);
	assert_int_equal(
		connect(client, (struct sockaddr *)&address.socket, sizeof(address.socket)), 0);
	close(address.folder);
	for (size_t left = strlen(text); left; turn(rig)) {
		ssize_t sent = write(client, text, left);

		if (sent < 0 && errno != EAGAIN)
			break;
		text += LR_MAX(sent, 0);
		left -= LR_MAX(sent, 0);
	}
	turn(rig);
	return client;
}

/* Reads until the server hangs up. Returns the length, and keeps the start. */
static size_t hear(struct rig *rig, int client, struct lr_error *start)
{
	char part[sizeof(start->text)];
	size_t total = 0;

	*start = (struct lr_error){ "" };
	for (;; turn(rig)) {
		ssize_t length = read(client, total ? part : start->text, sizeof(part) - 1);

		if (!length || (length < 0 && errno != EAGAIN))
			break;
		total += LR_MAX(length, 0);
	}
	close(client);
	return total;
}

static void assert_answer(struct rig *rig, const char *request, const char *part)
{
	struct lr_error reply;

	hear(rig, dial(rig, request), &reply);
	assert_contains(reply.text, part);
}

struct question {
	const char *folder;
	json_t *result;
	atomic_bool answered;
};

static void *ask(void *context)
{
	struct question *question = context;
	struct lr_error error;

	control_ask(question->folder, "ping", json_pack("{s:s}", "text", "a\nb"), 60,
		    &question->result, &error);
	question->answered = true;
	return NULL;
}

static void a_folder_too_long_for_a_socket_address_works(void **state)
{
	char *folder = lr_format("%0200d/%0200d", 1, 2),
	     *path = lr_format("%s/control.sock", folder);
	struct question question = { .folder = folder };
	struct rig rig;
	pthread_t thread;

	(void)state;
	rig_open(&rig, folder, 60000);
	assert_int_equal(access(path, F_OK), 0);
	pthread_create(&thread, NULL, ask, &question);
	while (!question.answered)
		turn(&rig);
	pthread_join(thread, NULL);
	assert_true(json_flag_at(question.result, "may_change"));
	assert_string_equal(json_text_at(json_object_get(json_object_get(question.result, "asked"),
							 "arguments"),
					 "text"),
			    "a\nb");
	json_decref(question.result);
	rig_close(&rig);
	assert_int_equal(access(path, F_OK), -1);
	free(path);
	free(folder);
}

static void bad_requests_get_a_reason(void **state)
{
	char *endless = lr_format("%*s", CONTROL_MAX_REQUEST + 2, "");
	struct rig rig;

	(void)state;
	rig_open(&rig, "state", 60000);
	assert_answer(&rig, "\xff\033[2J\n", "malformed request");
	assert_answer(&rig, "\n", "malformed request");
	assert_answer(&rig, "{\"version\":1}\n", "command");
	assert_answer(&rig, "{\"version\":1,\"command\":\"a\",\"arguments\":3}\n",
		      "must be an object");
	assert_answer(&rig, "{\"version\":1,\"command\":\"a\",\"argumnts\":{}}\n", "argumnts");
	assert_answer(&rig, "{\"version\":2}\n", "speaks version 1");
	assert_answer(&rig, endless, "over 4 MiB");
	assert_answer(&rig, "{\"version\":1,\"command\":\"ping\"}\r\n", "\"result\"");
	rig_close(&rig);
	free(endless);
}

static int parse_repeated(const char *start, const char *item, uint32_t count, const char *end)
{
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);
	json_t *request = NULL;
	struct lr_error error;

	fprintf(out, "{\"version\":1,\"command\":\"ping\",\"arguments\":{\"a\":%s", start);
	for (uint32_t i = 0; i < count; i++)
		fputs(item, out);
	fprintf(out, "%s}}", end);
	fclose(out);

	int result = control_parse_request(text, length, &request, &error);

	json_decref(request);
	free(text);
	return result;
}

static void a_request_of_too_many_values_is_not_parsed(void **state)
{
	(void)state;
	assert_int_equal(parse_repeated("[", "{},", 1000, "0]"), -E2BIG);
	assert_int_equal(parse_repeated("[", "[],", 1000, "0]"), -E2BIG);
	assert_int_equal(parse_repeated("[", "0,", CONTROL_MAX_VALUES, "0]"), -E2BIG);
	assert_int_equal(parse_repeated("[", "\"\\\\\",", CONTROL_MAX_VALUES, "0]"), -E2BIG);
	assert_int_equal(parse_repeated("[", "\"node[1,2]\",", LR_LID_LIMIT, "0]"), 0);
	assert_int_equal(parse_repeated("\"", "\\\"{[,", 2 * CONTROL_MAX_VALUES, "\""), 0);
}

static void long_requests_take_turns(void **state)
{
	char *unfinished = lr_format("%*s", CONTROL_MAX_REQUEST - 100, "");
	char *whole = lr_format("%*s", 1 << 20, PING);
	struct lr_error reply;
	struct rig rig;

	(void)state;
	rig_open(&rig, "state", 60000);

	int first = dial(&rig, unfinished), second = dial(&rig, unfinished);

	assert_answer(&rig, whole, "try again");
	assert_answer(&rig, PING, "\"result\"");
	shutdown(first, SHUT_WR);
	hear(&rig, first, &reply);
	assert_answer(&rig, whole, "\"result\"");
	close(second);
	rig_close(&rig);
	free(whole);
	free(unfinished);
}

static void deliver_metrics(void *context)
{
	http_deliver(((struct rig *)context)->http, lr_format("up 1\n"), 5);
}

static int dial_metrics(struct rig *rig)
{
	static const char request[] = "GET /metrics HTTP/1.0\r\n\r\n";
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int finder = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	struct lr_error error;

	assert_int_equal(bind(finder, (struct sockaddr *)&address, size), 0);
	assert_int_equal(getsockname(finder, (struct sockaddr *)&address, &size), 0);
	close(finder);

	struct http_options options = { "127.0.0.1", ntohs(address.sin_port), deliver_metrics, rig,
					.log = &rig->log };

	assert_int_equal(http_server_new(rig->base, &options, &rig->http, &error), 0);
	assert_int_equal(connect(client, (struct sockaddr *)&address, size), 0);
	assert_int_equal(write(client, request, strlen(request)), strlen(request));
	evutil_make_socket_nonblocking(client);
	return client;
}

static int count_reader(const struct event_base *base, const struct event *event, void *context)
{
	(void)base;
	*(uint32_t *)context += (event_get_events(event) & EV_READ) != 0;
	return 0;
}

static void without_descriptors_clients_wait_and_it_is_said_once(void **state)
{
	struct sockaddr_un address = { AF_UNIX, "state/" CONTROL_SOCKET_NAME };
	int asker = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	uint32_t listening = 0;
	struct lr_error reply;
	struct rlimit limit;
	struct rig rig;

	(void)state;
	rig_open(&rig, "state", 60000);

	int scraper = dial_metrics(&rig);

	assert_int_equal(connect(asker, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(write(asker, PING, strlen(PING)), strlen(PING));
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max });
	event_base_loop(rig.base, EVLOOP_ONCE);
	event_base_foreach_event(rig.base, count_reader, &listening);
	for (int i = 0; i < 6; i++)
		event_base_loop(rig.base, EVLOOP_ONCE);
	setrlimit(RLIMIT_NOFILE, &limit);
	assert_int_equal(listening, 0);
	hear(&rig, asker, &reply);
	assert_contains(reply.text, "\"result\"");
	hear(&rig, scraper, &reply);
	assert_contains(reply.text, "200 OK");
	assert_int_equal(rig.logged, 2);
	rig_close(&rig);
}

static void slow_clients_hold_up_nobody(void **state)
{
	struct lr_error reply;
	struct rig rig;

	(void)state;
	rig_open(&rig, "state", 60000);

	int halting = dial(&rig, "{\"version\":1,");
	int deaf = dial(&rig, "{\"version\":1,\"command\":\"large\"}\n");

	assert_answer(&rig, PING, "\"result\"");
	assert_int_equal(write(halting, "\"command\":\"late\"}\n", 18), 18);
	hear(&rig, halting, &reply);
	assert_contains(reply.text, "late");
	assert_true(hear(&rig, deaf, &reply) > 4 << 20);
	rig_close(&rig);
}

static void only_the_daemon_may_take_its_time(void **state)
{
	struct lr_error reply;
	struct rig rig;

	(void)state;
	rig_open(&rig, "state", 300);

	int waiting = dial(&rig, "{\"version\":1,\"command\":\"wait\"}\n");
	int deaf = dial(&rig, "{\"version\":1,\"command\":\"large\"}\n");

	assert_int_equal(hear(&rig, dial(&rig, "{"), &reply), 0);
	assert_in_range(hear(&rig, deaf, &reply), 1, 4 << 20);
	control_reply(rig.kept, control_format_result(json_string("at last")));
	hear(&rig, waiting, &reply);
	assert_contains(reply.text, "at last");
	rig_close(&rig);
}

static void clients_are_limited_and_may_leave_at_any_time(void **state)
{
	int idle[CONTROL_MAX_CLIENTS];
	struct rig rig;

	(void)state;
	rig_open(&rig, "state", 60000);
	close(dial(&rig, "{\"version\":1,\"command\":\"wait\"}\n"));
	turn(&rig);
	control_reply(rig.kept, control_format_result(json_object()));
	turn(&rig);
	for (int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		idle[i] = dial(&rig, "");
	assert_answer(&rig, PING, "too many clients");
	close(idle[0]);
	turn(&rig);
	assert_answer(&rig, PING, "\"result\"");
	rig_close(&rig);
	for (int i = 1; i < CONTROL_MAX_CLIENTS; i++)
		close(idle[i]);
}

static void assert_daemons(const char *expected)
{
	json_t *folders = control_list_daemons("top");
	char *text = json_dumps(folders, JSON_COMPACT);

	assert_string_equal(text, expected);
	free(text);
	json_decref(folders);
}

static void daemons_are_found_among_stale_sockets(void **state)
{
	struct rig first, second;
	struct lr_error error;

	(void)state;
	assert_daemons("[]");
	assert_int_equal(lr_make_folder("top/mlx5_1:1", &error), 0);
	assert_int_equal(mknod("top/mlx5_1:1/control.sock", S_IFSOCK | 0666, 0), 0);
	rig_open(&first, "top/mlx5_0:1", 60000);
	assert_daemons("[\"top/mlx5_0:1\"]");
	rig_open(&second, "top/mlx5_1:1", 60000);
	assert_daemons("[\"top/mlx5_0:1\",\"top/mlx5_1:1\"]");
	rig_close(&first);
	rig_close(&second);
	rig_open(&first, "top", 60000);
	assert_daemons("[\"top\"]");
	rig_close(&first);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_folder_too_long_for_a_socket_address_works),
		scratch_test(bad_requests_get_a_reason),
		cmocka_unit_test(a_request_of_too_many_values_is_not_parsed),
		scratch_test(long_requests_take_turns),
		scratch_test(without_descriptors_clients_wait_and_it_is_said_once),
		scratch_test(slow_clients_hold_up_nobody),
		scratch_test(only_the_daemon_may_take_its_time),
		scratch_test(clients_are_limited_and_may_leave_at_any_time),
		scratch_test(daemons_are_found_among_stale_sockets),
	};

	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
