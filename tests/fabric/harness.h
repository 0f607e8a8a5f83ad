/* A whole manager on a port of the fake fabric, with its log kept for the test to read. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include "daemon/manager.h"
#include "tests/fabric/fake_check.h"

/* For the `pairs` below. */
#define SETTINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct test_manager {
	struct log log;
	struct fake_port *port;
	struct transport *transport;
	struct manager *manager;
	char *log_text; /* every line so far; also printed if TEST_LOG is set */
	size_t log_length;
	char *folder; /* its state folder, unless the test names one */
};

/*
 * `pairs` are as for config_from_pairs, or NULL. Its database is in memory unless they name a
 * state_dir. Aborts if it does not start.
 */
struct test_manager *test_manager_start(struct fake_port *port, const char *const *pairs);
/* As SIGTERM and as kill -9. Both free it. */
void test_manager_stop(struct test_manager *manager);
void test_manager_kill(struct test_manager *manager);

/* Runs the clock until the subnet is up and no sweep is under way; false after `limit_s`. */
bool test_manager_wait_up(struct test_manager *manager, uint32_t limit_s);
uint32_t test_manager_log_count(const struct test_manager *manager, const char *text);

/* Makes a request, such as manager_reload, and runs the clock until it is answered: "" if well. */
struct test_request {
	struct lr_error error;
	bool answered;
};
struct manager_reply test_reply(struct test_request *request);
const char *test_manager_await(struct test_manager *manager, struct test_request *request);

/* Orders of one thing; `port` 0 is a whole switch. */
void manager_drain(struct manager *manager, uint64_t node_guid, uint8_t port,
		   struct manager_reply reply);
void manager_undrain(struct manager *manager, uint64_t node_guid, uint8_t port,
		     struct manager_reply reply);

/* A fresh folder under TMPDIR, and its removal with all that it holds. */
char *test_folder_new(void);
void test_folder_free(char *path);
/* Returns the file's path, which the caller frees. */
char *test_file_write(const char *folder, const char *name, const char *text);

#endif
