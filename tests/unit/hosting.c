/* Engine lists, and engines from outside that work or go wrong. */
#include "libroute/engine/replay.h"
#include "libroute/formats/dumps.h"
#include "tests/unit/routed.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define DATELINE TEST_ENGINE_DIR "/dateline.so"

struct run {
	struct lr_route_request request;
	struct lr_routes *routes;
	struct lr_verdict verdict;
	struct lr_error error;
	const char *options[3];
	atomic_bool cancel;
	bool cancel_at_first_log;
	char log[8192];
	char folder[64];
};

static void keep_log(void *context, uint32_t level, const char *text)
{
	struct run *run = context;
	size_t used = strlen(run->log);

	snprintf(run->log + used, sizeof(run->log) - used, "<%u>%s\n", level, text);
	run->cancel = run->cancel_at_first_log;
}

static void use_fabric(struct run *run, struct lr_topology *topology)
{
	lr_topology_unref(run->request.topology);
	run->request.topology = topology;
}

static int set_up(void **state)
{
	struct run *run = lr_alloc(1, sizeof(*run));

	snprintf(run->folder, sizeof(run->folder), "/tmp/hosting.XXXXXX");
	run->request = (struct lr_route_request){ .replay_dir = mkdtemp(run->folder),
						  .options = run->options,
						  .cancel = &run->cancel,
						  .log = keep_log,
						  .context = run };
	use_fabric(run, routed_fabric("ring switches=7", 1, 0));
	*state = run;
	return !run->request.replay_dir;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int tear_down(void **state)
{
	struct run *run = *state;

	nftw(run->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	lr_verdict_clear(&run->verdict);
	lr_routes_unref(run->routes);
	use_fabric(run, NULL);
	free(run);
	/* No child is left, running or not. */
	return waitpid(-1, NULL, WNOHANG) != -1;
}

static int route(struct run *run, const char *engines)
{
	lr_verdict_clear(&run->verdict);
	lr_routes_unref(run->routes);
	run->request.engines = engines;
	return lr_route(&run->request, &run->routes, &run->verdict, &run->error);
}

static void expect_engine(struct run *run, const char *engines, const char *used)
{
	if (route(run, engines))
		fail_msg("%s", run->error.text);
	assert_true(run->verdict.verified);
	assert_string_equal(run->routes->engine, used);
}

static void set_option(struct run *run, const char *key, const char *value)
{
	run->options[0] = key;
	run->options[1] = value;
}

static void auto_picks_by_fabric(void **state)
{
	struct run *run = *state;

	expect_engine(run, NULL, "turns");
	assert_string_equal(run->routes->asked, "auto");
	assert_mentions(run->routes->why, "ftree: declined: ");
	assert_mentions(run->log, "<7>engine ftree");
	use_fabric(run, routed_fabric("ring switches=7", 1, 2));
	expect_engine(run, "auto", "turns");
	assert_string_equal(run->routes->compared[2].engine, "renamed");
	use_fabric(run, routed_fabric("fat-tree", 1, 2));
	expect_engine(run, "auto", "ftree");
	assert_string_equal(run->routes->why, "");
}

static void list_is_tried_in_order(void **state)
{
	struct run *run = *state;

	expect_engine(run, "nonesuch, MinHop ,updn", "updn");
	assert_mentions(run->routes->why, "nonesuch: cannot read");
	assert_mentions(run->routes->why, "minhop: refused by the verifier: credit loop");
	assert_int_equal(run->verdict.violation_count, 0);
	assert_int_equal(route(run, " , "), -EINVAL);
}

static void fallback_is_only_on_request(void **state)
{
	struct run *run = *state;

	assert_int_not_equal(route(run, "minhop"), 0);
	assert_true(run->verdict.credit_loop);
	run->request.fall_back = true;
	expect_engine(run, "minhop", "updn");
	assert_mentions(run->log, "<7>engine minhop");
	assert_int_not_equal(route(run, "minhop,no_fallback"), 0);
	assert_null(run->routes);
}

static void two_subnets_are_an_error(void **state)
{
	struct run *run = *state;
	const struct lr_topology *ring = run->request.topology;
	struct lr_builder *builder = lr_builder_from(ring);

	lr_builder_disconnect(builder, 0, ring->link_port[0]);
	lr_builder_disconnect(builder, 0, ring->link_port[1]);
	use_fabric(run, routed_finish(builder));
	assert_int_equal(route(run, NULL), -EINVAL);
	assert_mentions(run->error.text, "2 separate subnets");
}

static void adapters_back_to_back_need_no_engine(void **state)
{
	struct run *run = *state;
	struct lr_builder *builder = lr_builder_new();
	uint32_t exits[LR_MAX_HOPS], count;

	for (uint32_t i = 0; i < 2; i++) {
		struct lr_node node = { .guid = 10 + i, .type = LR_NODE_CA, .port_count = 1 };
		struct lr_port *port =
			lr_builder_port(builder, lr_builder_add_node(builder, &node), 1);

		port->guid = 20 + i;
		port->lid = 1 + i;
	}
	lr_builder_connect(builder, 0, 1, 1, 1);
	use_fabric(run, routed_finish(builder));
	expect_engine(run, NULL, "none");
	assert_true(routed_walk(run->routes, 0, 1, 2, exits, &count));
	assert_int_equal(count, 1);
}

static void two_vls_make_shortest_paths_safe_on_a_ring(void **state)
{
	struct run *run = *state;

	expect_engine(run, DATELINE, "dateline");
	assert_int_equal(lr_hop_vl(run->routes->vl_map, 2, 1, 2, 4), 1);
	assert_mentions(run->log, "<6>dateline: going?round\n");
	assert_int_equal(run->verdict.violation_count, 1);
	assert_mentions(run->verdict.violations[0].text, "if applications use SL 0");

	run->request.proof.policy_sls = 1 << 2;
	assert_int_not_equal(route(run, DATELINE), 0);
	assert_true(run->verdict.credit_loop);
}

static void sls_that_differ_by_direction_get_a_warning(void **state)
{
	struct run *run = *state;

	set_option(run, "fault", "lopsided");
	expect_engine(run, DATELINE, "dateline");
	assert_int_equal(run->verdict.violation_count, 2);
	assert_mentions(run->verdict.violations[1].text, "if replies use the SL of their request");
}

static void preloaded_library_is_kept_from_the_child(void **state)
{
	struct run *run = *state;

	setenv("LD_PRELOAD", "libm.so.6", 1);
	expect_engine(run, DATELINE, "dateline");
	unsetenv("LD_PRELOAD");
	assert_null(strstr(run->log, "preloaded"));
}

/* Without tables of the engine's, SL 4 is VL 4 where links have eight, and VL 0 if they have four.
 */
static void path_sls_alone_get_tables(void **state)
{
	struct run *run = *state;
	struct lr_topology *topology = run->request.topology;

	set_option(run, "fault", "no-maps");
	for (uint32_t p = 0; p < topology->port_count; p++)
		topology->ports[p].vls = 8;
	expect_engine(run, DATELINE, "dateline");
	assert_non_null(run->routes->vl_map);
	assert_int_equal(lr_hop_vl(run->routes->vl_map, 2, 1, 2, 4), 4);
	for (uint32_t p = 0; p < topology->port_count; p++)
		topology->ports[p].vls = 4;
	assert_int_not_equal(route(run, DATELINE), 0);
}

static void end_without_a_lid_is_left_out(void **state)
{
	struct run *run = *state;
	struct lr_topology *topology = run->request.topology;

	expect_engine(run, DATELINE, "dateline");

	struct lr_routes *whole = lr_routes_ref(run->routes);

	topology->ends[1].lid = 0;
	expect_engine(run, DATELINE, "dateline");
	assert_int_equal(run->routes->figures[0].value, topology->end_count - 1);
	assert_int_equal(run->routes->host_order_count, whole->host_order_count - 1);
	assert_memory_equal(run->routes->host_order, whole->host_order + 1,
			    run->routes->host_order_count * sizeof(uint32_t));
	for (uint32_t to = 2; to < topology->end_count; to++)
		assert_int_equal(lr_path_sl(run->routes, 0, to), lr_path_sl(whole, 0, to));
	lr_routes_unref(whole);
}

/* The installed tables are those of a fabric with one more switch, which came first. */
static void roots_and_installed_tables_reach_the_engine(void **state)
{
	struct run *run = *state;
	const struct lr_topology *ring = run->request.topology;
	struct lr_builder *builder = lr_builder_from(ring);
	uint64_t roots[] = { 0xdead, ring->nodes[5].guid };

	lr_builder_add_node(builder, &(struct lr_node){ .guid = 1, .type = LR_NODE_SWITCH });

	struct lr_topology *larger = routed_finish(builder);
	struct lr_routes *installed = lr_routes_new(larger, 128);

	lr_lft(installed, 2)[ring->ends[0].lid] = 42;
	installed->switch_order =
		lr_copy((uint32_t[]){ 0, 4, 1, 2, 3, 5, 6, 7 }, 8, sizeof(uint32_t));
	run->request.installed = installed;
	run->request.root_guids = roots;
	run->request.root_count = LR_COUNT(roots);
	expect_engine(run, DATELINE, "dateline");
	assert_int_equal(run->routes->figure_count, 4);
	assert_int_equal(run->routes->figures[1].value, 5);
	assert_int_equal(run->routes->figures[2].value, 42);
	assert_int_equal(run->routes->figures[3].value, 3);
	lr_routes_unref(installed);
	lr_topology_unref(larger);
}

static void assert_saved(const struct run *run, const char *fault)
{
	char *path = lr_format("%s/dateline.so.replay", run->folder);
	FILE *file = fopen(path, "r");
	struct lr_replay replay;
	struct lr_error error;

	assert_mentions(run->routes->why, path);
	assert_non_null(file);
	assert_int_equal(lr_replay_read(file, &replay, &error), 0);
	assert_string_equal(replay.request.options[1], fault);
	assert_int_equal(replay.request.topology->link_count, run->request.topology->link_count);
	lr_replay_clear(&replay);
	fclose(file);
	free(path);
}

static void each_fault_is_named_and_the_next_engine_runs(void **state)
{
	static const char *const faults[][2] = {
		{ "crash", "crashed: Segmentation fault" },
		{ "exit", "exited with status 0" },
		{ "hole", "black hole" },
		{ "one-vl", "credit loop" },
		{ "missing-vl", "data VLs" },
		{ "path-sl", "SL 16" },
		{ "path-lid", "LID offset 1" },
		{ "host-order", "entry 0 of its host order" },
		{ "host-count", "4294967295 entries" },
		{ "order-repeats", "a repeat" },
		{ "order-jumps", "no earlier neighbour" },
		{ "hang", "hung" },
	};
	struct run *run = *state;

	for (size_t i = 0; i < LR_COUNT(faults); i++) {
		set_option(run, "fault", faults[i][0]);
		run->request.timeout_ms = strcmp(faults[i][0], "hang") ? 0 : 200;
		expect_engine(run, DATELINE ",updn", "updn");
		assert_mentions(run->routes->why, DATELINE ": ");
		assert_mentions(run->routes->why, faults[i][1]);
		assert_saved(run, faults[i][0]);
	}
}

static void what_is_unproven_is_dropped(void **state)
{
	struct run *run = *state;

	set_option(run, "fault", "order-broken");
	expect_engine(run, DATELINE, "dateline");
	assert_null(run->routes->switch_order);
	assert_mentions(run->log, "break its own switch order");
	set_option(run, "fault", "unused-lid");
	expect_engine(run, DATELINE, "dateline");
	assert_int_equal(run->routes->lft[run->routes->lid_count - 1], LR_NO_ROUTE);
}

static void cancelling_stops_an_engine_that_hangs(void **state)
{
	struct run *run = *state;

	set_option(run, "fault", "hang");
	run->cancel_at_first_log = true;
	assert_int_equal(route(run, DATELINE ",updn"), -ECANCELED);
}

static int inspect(struct run *run, const char *engines, uint8_t *lmc)
{
	return lr_inspect_engines(&(struct lr_route_request){ .engines = engines }, NULL, lmc,
				  &run->error);
}

static void engines_are_checked_without_running_them_here(void **state)
{
	struct run *run = *state;
	uint8_t lmc;

	assert_int_equal(inspect(run, DATELINE ",renamed", &lmc), 0);
	assert_int_equal(lmc, 1);
	assert_int_equal(inspect(run, NULL, &lmc), 0);
	assert_int_equal(lmc, 0);
	assert_int_not_equal(inspect(run, "updn," TEST_ENGINE_DIR "/future.so", &lmc), 0);
	assert_mentions(run->error.text, "future.so: built for engine ABI version 2");
	assert_int_not_equal(inspect(run, TEST_ENGINE_DIR "/stillborn.so", &lmc), 0);
	assert_mentions(run->error.text, "stillborn.so: exited with status 7");
	expect_engine(run, TEST_ENGINE_DIR "/future.so,updn", "updn");
	assert_mentions(run->routes->why, "ABI version 2");
}

/* Returns the exit status of engine-runner, and leaves what it printed in the log. */
static int replay(struct run *run, const char *engine)
{
	char *command =
		lr_format("\"$OPENSM_LITE_ENGINE_DIR\"/engine-runner %s %s/minhop.replay 2>&1",
			  engine, run->folder);
	FILE *output = popen(command, "r");

	free(command);
	assert_non_null(output);
	run->log[fread(run->log, 1, sizeof(run->log) - 1, output)] = '\0';
	return WEXITSTATUS(pclose(output));
}

static void saved_input_is_replayed_unless_it_is_damaged(void **state)
{
	struct run *run = *state;
	char *path = lr_format("%s/minhop.replay", run->folder);

	assert_int_not_equal(route(run, "minhop"), 0);
	assert_int_equal(replay(run, "minhop"), 1);
	assert_mentions(run->log, run->verdict.violations[0].text);
	assert_int_equal(replay(run, "updn"), 0);
	assert_int_equal(truncate(path, 1000), 0);
	assert_int_equal(replay(run, "updn"), 2);
	assert_mentions(run->log, "damaged");
	assert_int_equal(truncate(path, 10), 0);
	assert_int_equal(replay(run, "updn"), 2);
	assert_mentions(run->log, "is no engine input");
	free(path);
}

/* Saves the input after filling the bytes that belong to no member. The caller frees it. */
static char *save_over(struct run *run, uint8_t filler, size_t *size)
{
	const struct lr_topology *topology = run->request.topology;
	struct lr_job job;
	char *bytes;
	FILE *file = open_memstream(&bytes, size);

	for (struct lr_node *node = topology->nodes; node < topology->nodes + topology->node_count;
	     node++) {
		char *unused = strchr(node->name, '\0') + 1;

		memset(unused, filler, (char *)(node + 1) - unused);
	}
	for (uint32_t p = 0; p < topology->port_count; p++)
		((uint8_t *)&topology->ports[p + 1])[-1] = filler;
	for (uint32_t e = 0; e < topology->end_count; e++)
		((uint8_t *)&topology->ends[e + 1])[-1] = filler;
	assert_int_equal(lr_job_init(&job, &run->request, &run->error), 0);
	assert_int_equal(lr_replay_write(file, &job), 0);
	fclose(file);
	lr_job_clear(&job);
	return bytes;
}

static void saved_input_holds_no_stray_bytes(void **state)
{
	size_t size, other_size;
	char *one = save_over(*state, 1, &size), *other = save_over(*state, 2, &other_size);

	assert_int_equal(size, other_size);
	assert_memory_equal(one, other, size);
	free(other);
	free(one);
}

static void load_dump_of(struct run *run, struct lr_routes *routes, bool safe)
{
	char *path = lr_format("%s/opensm-lfts.dump", run->folder);
	FILE *file = fopen(path, "w");

	lr_dump_formats[LR_DUMP_LFTS].write_text(file, &(struct lr_dump){ .routes = routes });
	assert_int_equal(fclose(file), 0);
	set_option(run, "lfts_file", path);
	assert_int_equal(!route(run, "file"), safe);
	if (safe)
		assert_memory_equal(run->routes->lft, routes->lft, 7 * routes->lid_count);
	lr_routes_unref(routes);
	free(path);
}

static void file_engine_loads_a_dump_and_is_verified(void **state)
{
	struct run *run = *state;

	assert_int_equal(route(run, "file"), -ENOTSUP);
	assert_mentions(run->error.text, "-U");
	load_dump_of(run, routed_by(lr_topology_ref(run->request.topology), "updn"), true);
	load_dump_of(run, routed_shortest(lr_topology_ref(run->request.topology)), false);
	assert_mentions(run->error.text, "credit loop");
	set_option(run, "lfts_file", "no-such.dump");
	assert_int_not_equal(route(run, "file"), 0);
	assert_mentions(run->error.text, "no-such.dump");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(auto_picks_by_fabric),
		TEST(list_is_tried_in_order),
		TEST(fallback_is_only_on_request),
		TEST(two_subnets_are_an_error),
		TEST(adapters_back_to_back_need_no_engine),
		TEST(two_vls_make_shortest_paths_safe_on_a_ring),
		TEST(sls_that_differ_by_direction_get_a_warning),
		TEST(preloaded_library_is_kept_from_the_child),
		TEST(path_sls_alone_get_tables),
		TEST(end_without_a_lid_is_left_out),
		TEST(roots_and_installed_tables_reach_the_engine),
		TEST(each_fault_is_named_and_the_next_engine_runs),
		TEST(what_is_unproven_is_dropped),
		TEST(cancelling_stops_an_engine_that_hangs),
		TEST(engines_are_checked_without_running_them_here),
		TEST(saved_input_is_replayed_unless_it_is_damaged),
		TEST(saved_input_holds_no_stray_bytes),
		TEST(file_engine_loads_a_dump_and_is_verified),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
