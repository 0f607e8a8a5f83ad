#include "tests/fabric/harness.h"

#include <err.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>

static void keep_line(struct log *log, int priority, const char *line)
{
	struct test_manager *manager = (struct test_manager *)log;
	size_t size = strlen(line) + 2;

	if (getenv("TEST_LOG"))
		fprintf(stderr, "%10.6f %s <%d> %s\n",
			(double)loop_now_us(manager->port->node->fabric->clock) / US_PER_S,
			manager->port->node->facts.name, priority, line);
	if (priority == LOG_DEBUG)
		return;
	manager->log_text = lr_resize(manager->log_text, manager->log_length + size, 1);
	manager->log_length +=
		snprintf(manager->log_text + manager->log_length, size, "%s\n", line);
}

struct test_manager *test_manager_start(struct fake_port *port, const char *const *pairs)
{
	struct test_manager *manager = lr_alloc(1, sizeof(*manager));
	struct manager_options options = { .loop = port->node->fabric->clock,
					   .log = &manager->log,
					   .store_mode = STORE_IN_MEMORY };
	struct lr_error error;

	manager->log.threshold = LOG_DEBUG;
	manager->log.write = keep_line;
	manager->log_text = lr_alloc(1, 1);
	manager->port = port;
	manager->transport = options.transport = fake_transport_open(port, true);

	size_t count = 0;

	for (; pairs && pairs[count]; count += 2)
		if (!strcmp(pairs[count], "state_dir"))
			options.store_mode = STORE_NO_SYNC;

	const char **settings = lr_alloc(count + 3, sizeof(*settings));

	for (size_t i = 0; i < count; i++)
		settings[i] = pairs[i];
	/* The input of an engine that fails must not land in the machine's own state folder. */
	if (options.store_mode == STORE_IN_MEMORY) {
		settings[count] = "state_dir";
		settings[count + 1] = manager->folder = test_folder_new();
	}
	if (config_from_pairs(settings, &options.config, &error) ||
	    manager_new(&options, &manager->manager, &error))
		errx(EXIT_FAILURE, "the manager does not start: %s", error.text);
	config_unref(options.config);
	free(settings);
	return manager;
}

static void note_reply(void *context, const struct lr_error *error)
{
	struct test_request *request = context;

	request->answered = true;
	if (error)
		request->error = *error;
}

struct manager_reply test_reply(struct test_request *request)
{
	*request = (struct test_request){ 0 };
	return (struct manager_reply){ note_reply, request };
}

void manager_drain(struct manager *manager, uint64_t node_guid, uint8_t port,
		   struct manager_reply reply)
{
	struct drain_record drain = { .node_guid = node_guid, .port = port };

	manager_change_drains(manager, &(struct drain_order){ &drain, .count = 1 }, reply);
}

void manager_undrain(struct manager *manager, uint64_t node_guid, uint8_t port,
		     struct manager_reply reply)
{
	struct drain_record drain = { .node_guid = node_guid, .port = port };

	manager_change_drains(manager, &(struct drain_order){ &drain, 1, .undo = true }, reply);
}

static bool is_answered(void *context)
{
	return ((const struct test_request *)context)->answered;
}

const char *test_manager_await(struct test_manager *manager, struct test_request *request)
{
	if (!fake_clock_run_until(manager->port->node->fabric->clock, is_answered, request,
				  600 * US_PER_S))
		errx(EXIT_FAILURE, "the manager does not answer a request");
	return request->error.text;
}

void test_manager_stop(struct test_manager *manager)
{
	struct test_request request;

	manager_stop(manager->manager, test_reply(&request));
	test_manager_await(manager, &request);
	test_manager_kill(manager);
}

void test_manager_kill(struct test_manager *manager)
{
	manager_free(manager->manager);
	manager->transport->ops->close(manager->transport);
	if (manager->folder)
		test_folder_free(manager->folder);
	free(manager->log_text);
	free(manager);
}

static bool is_up(void *context)
{
	const struct manager_status *status = manager_status(context);

	return status->subnet == SUBNET_UP && status->phase == PHASE_IDLE;
}

bool test_manager_wait_up(struct test_manager *manager, uint32_t limit_s)
{
	return fake_clock_run_until(manager->port->node->fabric->clock, is_up, manager->manager,
				    limit_s * US_PER_S);
}

uint32_t test_manager_log_count(const struct test_manager *manager, const char *text)
{
	uint32_t count = 0;

	for (const char *at = manager->log_text; (at = strstr(at, text)); at++)
		count++;
	return count;
}

char *test_folder_new(void)
{
	const char *parent = getenv("TMPDIR");
	char *path = lr_format("%s/opensm-lite-test-XXXXXX", parent ? parent : "/tmp");

	if (!mkdtemp(path))
		err(EXIT_FAILURE, "%s", path);
	return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	(void)status;
	(void)type;
	(void)where;
	return remove(path);
}

void test_folder_free(char *path)
{
	if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS))
		err(EXIT_FAILURE, "%s", path);
	free(path);
}

char *test_file_write(const char *folder, const char *name, const char *text)
{
	char *path = lr_format("%s/%s", folder, name);
	FILE *file = fopen(path, "w");

	if (!file || fputs(text, file) < 0 || fclose(file))
		err(EXIT_FAILURE, "%s", path);
	return path;
}
