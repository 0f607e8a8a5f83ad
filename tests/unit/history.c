/* ibsmctl reads a fabric.db that the store wrote, as it is now and as it was. */
#include "store/store.h"
#include "tests/fabric/fake_clock.h"
#include "tests/unit/routed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

struct history {
	char folder[32];
	int64_t intact_s; /* a time before the cables failed */
};

/* In the state folder. Returns the exit status, and leaves what was printed in `output`. */
static int shell(const struct history *history, const char *command, char output[256])
{
	char *line =
		lr_format("PATH=\"$BUILD_DIR/bin:$PATH\" INTACT=%" PRId64 "; cd %s && { %s; } 2>&1",
			  history->intact_s, history->folder, command);
	FILE *pipe = popen(line, "r");

	assert_non_null(pipe);
	output[fread(output, 1, 255, pipe)] = '\0';
	free(line);

	int status = pclose(pipe);

	return WEXITSTATUS(status);
}

static void fail_on_notice(void *context, int priority, const char *kind, const char *text)
{
	(void)context, (void)priority, (void)kind;
	fail_msg("%s", text);
}

static void record(struct store *store, struct loop *clock, const char *shape)
{
	struct lr_topology *topology = routed_fabric(shape, 1, 0);

	store_record_topology(store, topology);
	lr_topology_unref(topology);
	fake_clock_run(clock, 60000000);
}

static int set_up(void **state)
{
	struct history *history =
		lr_copy(&(struct history){ .folder = "/tmp/history-XXXXXX" }, 1, sizeof(*history));
	struct store_options options = { .directory = mkdtemp(history->folder),
					 .mode = STORE_NO_SYNC,
					 .notice = fail_on_notice };
	struct loop *clock = fake_clock_new();
	struct registry saved;
	struct lr_error error;
	struct store *store;

	*state = history;
	assert_int_equal(store_open(clock, &options, &store, &saved, &error), 0);
	record(store, clock, "fat-tree");
	history->intact_s = loop_wall_ms(clock) / 1000 - 30;
	record(store, clock, "fat-tree failed=2");
	store_close(store);
	registry_free(&saved);
	fake_clock_free(clock);
	return 0;
}

static int tear_down(void **state)
{
	char output[256];
	int status = shell(*state, "rm ./*; rmdir \"$PWD\"", output);

	free(*state);
	return status;
}

static void each_way_to_read_it(void **state)
{
	static const struct {
		const char *command;
		int status;
		const char *output;
	} cases[] = {
		{ "ibsmctl route fabric.db", 0, "62 cables" },
		{ "cat fabric.db | ibsmctl route -", 0, "62 cables" },
		{ "ibsmctl save --state-dir . | ibsmctl diff fabric.db -", 0, "No differences" },
		{ "ibsmctl save --state-dir . --at @$INTACT | ibsmctl route -", 0, "64 cables" },
		{ "ibsmctl save --topology fabric.db --at 1999-01-01", 2, "history" },
		{ "ibsmctl gen ring | ibsmctl save --topology - --at 1h", 2, "is text" },
		{ "head -c 5000 fabric.db | ibsmctl route -", 2, "malformed" },
	};
	char output[256];

	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		int status = shell(*state, cases[i].command, output);

		assert_mentions(output, cases[i].output);
		assert_int_equal(status, cases[i].status);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_way_to_read_it) };

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
