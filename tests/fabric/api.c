/* The limits of the tenant API, over real sockets and on a clock that stands still. */
#include "daemon/api.h"
#include "config/guards.h"
#include "control/http.h"
#include "control/logins.h"
#include "tests/fabric/scene.h"
#include "tests/unit/scratch.h"

#include <arpa/inet.h>
#include <crypt.h>
#include <event2/event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define GOOD "YW5uOnNlY3JldA==" /* ann:secret */

struct rig {
	struct scene scene;
	struct event_base *base;
	struct api *api;
	struct sockaddr_in address;
	int clients[API_MAX_CONNECTIONS + 1];
	uint32_t client_count;
};

static void rig_open(struct rig *rig)
{
	int probe = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(rig->address);
	struct lr_error error;

	*rig = (struct rig){ scene_new("ring switches=3 hosts=1"), event_base_new(),
			     .address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } } };
	assert_int_equal(bind(probe, (struct sockaddr *)&rig->address, size), 0);
	getsockname(probe, (struct sockaddr *)&rig->address, &size);
	close(probe);

	char *port = lr_format("%u", ntohs(rig->address.sin_port));
	char *user = lr_format("ann:%s\n", crypt("secret", "$5$rounds=1000$salt$"));

	scratch_write("users", user);
	scene_boot(&rig->scene, SETTINGS("m_key", "77", "sm_key", "78", "api_listen", port,
					 "api_users_file", "users"));
	config_read_file(manager_config(rig->scene.sm->manager), "users", api_read_users);
	fake_clock_set_job_time(rig->scene.fabric->clock, WORKER_API, 0);
	assert_int_equal(api_new(rig->base, rig->scene.fabric->clock, &rig->scene.sm->log,
				 rig->scene.sm->manager, &rig->api, &error),
			 0);
	free(port);
	free(user);
}

static void rig_close(struct rig *rig)
{
	api_stop(rig->api);
	scene_end(&rig->scene);
	api_free(rig->api);
	while (rig->client_count)
		close(rig->clients[--rig->client_count]);
	event_base_loop(rig->base, EVLOOP_NONBLOCK);
	event_base_free(rig->base);
}

static int dial(struct rig *rig)
{
	int client = rig->clients[rig->client_count++] = socket(AF_INET, SOCK_STREAM, 0);

	assert_int_equal(connect(client, (struct sockaddr *)&rig->address, sizeof(rig->address)),
			 0);
	event_base_loop(rig->base, EVLOOP_NONBLOCK);
	return client;
}

static int send_request(int client, const char *credentials)
{
	char *text = lr_format("GET /ufmRest/app/ufm_version HTTP/1.1\r\nHost: sm\r\n"
			       "Authorization: Basic %s\r\n\r\n",
			       credentials);

	assert_int_equal(write(client, text, strlen(text)), strlen(text));
	free(text);
	return client;
}

/* Its next status, or 0 if it is closed. Without `working`, no worker finishes anything. */
static long status_of(struct rig *rig, int client, bool working)
{
	char text[1024] = "";

	while (!poll(&(struct pollfd){ .fd = client, .events = POLLIN }, 1, !working)) {
		event_base_loop(rig->base, EVLOOP_NONBLOCK);
		if (working)
			loop_finish_jobs(rig->scene.fabric->clock);
	}
	return read(client, text, sizeof(text) - 1) > 0
		       ? strtol(text + strlen("HTTP/1.1 "), NULL, 10)
		       : 0;
}

/* One without credentials is answered at once, and so shows that those before it were read. */
static long status_of_latecomer(struct rig *rig)
{
	return status_of(rig, send_request(dial(rig), ""), false);
}

static void wrong_passwords_hold_up_neither_the_loop_nor_a_known_user(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig);
	assert_int_equal(status_of(&rig, send_request(dial(&rig), GOOD), true), 200);
	for (uint32_t i = 0; i < LOGINS_MOST_CHECKS_OF_ONE_ADDRESS; i++)
		send_request(dial(&rig), (char[]){ 'Y', 'T', 'p', (char)('a' + i), '\0' });
	assert_int_equal(status_of_latecomer(&rig), 401);
	assert_int_equal(status_of(&rig, send_request(dial(&rig), "YTp6"), false), 429);
	assert_int_equal(status_of(&rig, send_request(rig.clients[0], GOOD), true), 200);
	assert_int_equal(status_of(&rig, rig.clients[1], true), 401);
	assert_int_equal(scene_log_count(&rig.scene, "wrong user or password from 127.0.0.1"), 1);
	rig_close(&rig);
}

static void excess_is_refused_and_costs_no_waiting_request_its_answer(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig);
	while (rig.client_count < API_MAX_REQUESTS - 1)
		send_request(dial(&rig), GOOD);
	assert_int_equal(status_of_latecomer(&rig), 401);
	send_request(rig.clients[API_MAX_REQUESTS - 1], GOOD);
	while (rig.client_count < API_MAX_CONNECTIONS)
		dial(&rig);
	assert_int_equal(status_of_latecomer(&rig), 429);
	assert_int_equal(status_of(&rig, rig.clients[API_MAX_REQUESTS], false), 0);
	/* One that leaves before its answer. */
	shutdown(rig.clients[0], SHUT_RDWR);
	event_base_loop(rig.base, EVLOOP_NONBLOCK);
	for (uint32_t i = 1; i < API_MAX_REQUESTS; i++)
		assert_int_equal(status_of(&rig, rig.clients[i], true), 200);
	/* And one that the stop finds waiting. */
	send_request(rig.clients[1], GOOD);
	assert_int_equal(status_of(&rig, send_request(rig.clients[2], ""), false), 401);
	rig_close(&rig);
}

static void requests_have_a_rate(void **state)
{
	struct rig rig;

	(void)state;
	rig_open(&rig);

	int client = dial(&rig);

	fake_clock_run(rig.scene.fabric->clock,
		       US_PER_S - loop_now_us(rig.scene.fabric->clock) % US_PER_S);
	for (uint32_t i = 0; i < API_REQUESTS_A_SECOND; i++)
		assert_int_equal(status_of(&rig, send_request(client, GOOD), true), 200);
	assert_int_equal(status_of(&rig, send_request(client, GOOD), true), 429);
	scene_run(&rig.scene, 1);
	assert_int_equal(status_of(&rig, send_request(client, GOOD), true), 200);
	rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(wrong_passwords_hold_up_neither_the_loop_nor_a_known_user),
		scratch_test(excess_is_refused_and_costs_no_waiting_request_its_answer),
		scratch_test(requests_have_a_rate),
	};
	struct rlimit files;

	/* It holds both ends of each connection. */
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
