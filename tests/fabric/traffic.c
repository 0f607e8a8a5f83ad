/* `traffic`, and `trace` and `links` of the past, on the fake fabric. */
#include "store/traffic.h"
#include "base/json.h"
#include "command/command.h"
#include "daemon/facts.h"
#include "model/findings.h"
#include "tests/fabric/scene.h"

#include <stdlib.h>
#include <string.h>

enum { INTERVAL_S = 10 };

struct rig {
	struct scene scene;
	struct perf *perf;
	char *folder;
	json_t *answer;
};

static int64_t now_ms(const struct rig *rig)
{
	return loop_wall_ms(rig->scene.fabric->clock);
}

static struct recorder *recorder_of(const struct rig *rig)
{
	return store_recorder(manager_store(rig->scene.sm->manager));
}

static void round_ended(void *rig, struct counter_table *table)
{
	recorder_add_round(recorder_of(rig), table);
}

/* Lets the manager come to rest, and ends a second after the next round. Returns that time. */
static int64_t run_round(struct rig *rig)
{
	uint64_t rounds = perf_status(rig->perf).rounds;

	do {
		scene_run(&rig->scene, 1);

		struct snapshot *snapshot = manager_snapshot(rig->scene.sm->manager);

		perf_follow(rig->perf, snapshot);
		recorder_follow_routes(recorder_of(rig), snapshot->routes);
	} while (perf_status(rig->perf).rounds == rounds);
	scene_run(&rig->scene, 1);
	return now_ms(rig);
}

static int64_t rig_boot(struct rig *rig, const char *engine)
{
	scene_boot(&rig->scene, SETTINGS("counter_interval", "10", "state_dir", rig->folder,
					 "rebalance_delay", "0", "routing_engine", engine));
	rig->perf =
		perf_new(rig->scene.fabric->clock, manager_port(rig->scene.sm->manager),
			 &(struct perf_callbacks){ .round_ended = round_ended, .context = rig });
	return run_round(rig);
}

static int64_t rig_open(struct rig *rig, const char *shape, const char *engine)
{
	*rig = (struct rig){ .scene = scene_new(shape), .folder = test_folder_new() };
	return rig_boot(rig, engine);
}

static void rig_close(struct rig *rig)
{
	perf_free(rig->perf);
	scene_end(&rig->scene);
	test_folder_free(rig->folder);
	json_decref(rig->answer);
}

/* The answer lasts until the next. */
static json_t *ask(struct rig *rig, const char *command, json_t *arguments)
{
	struct view view = { 0 };
	struct request request;
	struct change change;
	struct lr_error error;

	json_decref(rig->answer);
	facts_gather(rig->scene.sm->manager, rig->perf, "fake:1", now_ms(rig), &view);
	if (command_parse(command, arguments, RANK_OWNER, &request, &error) ||
	    command_run(&request, &view, &rig->answer, &change, &error))
		fail_msg("%s", error.text);
	view_clear(&view);
	json_decref(arguments);
	return rig->answer;
}

/* `hosts` may be NULL. */
static json_t *traffic(struct rig *rig, const char *hosts, int64_t since_ms, int64_t until_ms)
{
	return ask(rig, "traffic",
		   json_pack("{s:[s*], s:I, s:I, s:i}", "select", hosts, "since_ms",
			     (json_int_t)since_ms, "until_ms", (json_int_t)until_ms, "top", 1000));
}

static json_t *trace(struct rig *rig, const char *from, const char *to, int64_t at_ms)
{
	json_t *arguments = json_pack("{s:s, s:s}", "from", from, "to", to);

	if (at_ms)
		json_object_set_new(arguments, "at_ms", json_integer(at_ms));
	return json_object_get(
		json_object_get(ask(rig, at_ms ? "trace_at" : "trace", arguments), "forward"),
		"hops");
}

static struct fake_port *port_of(const struct rig *rig, const json_t *link)
{
	const json_t *from = json_object_get(link, "from");

	return fake_port(rig->scene.fabric, json_text_at(from, "name"),
			 (uint8_t)json_number_at(from, "port"));
}

static struct fake_port *hop(struct rig *rig, const char *from, const char *to, size_t index)
{
	return port_of(rig, json_array_get(trace(rig, from, to, 0), index));
}

/* In the last answer; or NULL. */
static json_t *find(const struct rig *rig, const char *list, const struct fake_port *port)
{
	json_t *link;
	size_t i;

	json_array_foreach (json_object_get(rig->answer, list), i, link)
		if (port_of(rig, link) == port)
			return link;
	return NULL;
}

static size_t count_of(const struct rig *rig, const char *list)
{
	return json_array_size(json_object_get(rig->answer, list));
}

static bool has_event(const struct rig *rig, const char *kind)
{
	json_t *event;
	size_t i;

	json_array_foreach (json_object_get(rig->answer, "events"), i, event)
		if (!strcmp(json_text_at(event, "kind"), kind))
			return true;
	return false;
}

/* For so many hundredths of a round it sends, and for so many it waits. */
static void load(struct fake_port *port, uint64_t busy, uint64_t waiting)
{
	uint64_t bytes = lr_link_mbps(port->lanes, port->speed) * UINT64_C(1250) * INTERVAL_S;

	port->node->extended_counters = true;
	*fake_counter(port, IB_PC_XMT_BYTES_F) += bytes * busy / 4;
	*fake_counter(port, IB_PC_XMT_WAIT_F) += bytes * waiting / (32 * port->lanes);
}

/* Notes in `seen` the ports on the paths among so many hosts from `first` on. */
static void note_paths(struct rig *rig, int first, int count, json_t *seen)
{
	for (int pair = 0; pair < count * count; pair++) {
		char from[32], to[32], key[32];
		const json_t *step;
		size_t i;

		snprintf(from, sizeof(from), "node%05d", first + pair / count);
		snprintf(to, sizeof(to), "node%05d", first + pair % count);

		json_t *hops = strcmp(from, to) ? trace(rig, from, to, 0) : NULL;

		json_array_foreach (hops, i, step) {
			snprintf(key, sizeof(key), "%p", (void *)port_of(rig, step));
			json_object_set_new(seen, key, json_true());
		}
	}
}

static void the_links_are_those_of_the_paths_then(void **state)
{
	static const char *const fabrics[][2] = { { "fat-tree levels=3 radix=4", "auto" },
						  { "random switches=12 degree=3", "renamed" } };

	(void)state;
	for (size_t n = 0; n < LR_COUNT(fabrics); n++) {
		json_t *before = json_object(), *after = json_object(), *link;
		struct rig rig;
		int64_t began_ms = rig_open(&rig, fabrics[n][0], fabrics[n][1]);
		size_t i, in_both = 0;

		note_paths(&rig, 3, 7, before);

		json_t *old_hops = json_deep_copy(trace(&rig, "node00003", "node00009", 0));
		struct fake_port *lost = port_of(&rig, json_array_get(old_hops, 1));
		int64_t cut_ms = run_round(&rig);

		scene_run(&rig.scene, 1);
		fake_unplug(lost);

		int64_t mended_ms = run_round(&rig), ended_ms = run_round(&rig);

		note_paths(&rig, 3, 7, after);
		json_array_foreach (old_hops, i, link)
			json_object_del(link, "vl");
		assert_true(json_equal(trace(&rig, "node00003", "node00009", cut_ms), old_hops));
		assert_false(json_equal(trace(&rig, "node00003", "node00009", ended_ms), old_hops));

		traffic(&rig, "node[00003-00009]", began_ms, cut_ms);
		assert_int_equal(count_of(&rig, "links"), json_object_size(before));
		assert_int_equal(count_of(&rig, "reroutes") + count_of(&rig, "events"), 0);
		traffic(&rig, "node[00003-00009]", mended_ms, ended_ms);
		assert_int_equal(count_of(&rig, "links"), json_object_size(after));
		assert_null(find(&rig, "links", lost));

		traffic(&rig, "node[00003-00009]", began_ms, ended_ms);
		json_array_foreach (json_object_get(rig.answer, "links"), i, link) {
			char key[32];

			snprintf(key, sizeof(key), "%p", (void *)port_of(&rig, link));

			int times = !!json_object_get(before, key) + !!json_object_get(after, key);

			assert_int_not_equal(times, 0);
			assert_string_equal(json_text_at(link, "on_routes"),
					    times == 2 ? "always" : "at_times");
			in_both += times == 2;
		}
		assert_int_equal(i, json_object_size(before) + json_object_size(after) - in_both);
		assert_int_equal(count_of(&rig, "reroutes"), 1);
		assert_true(has_event(&rig, "link_down"));

		/* Neighbours on one switch have noticed nothing. */
		traffic(&rig, "node[00000-00001]", began_ms, ended_ms);
		assert_int_equal(count_of(&rig, "links"), 4);
		assert_int_equal(count_of(&rig, "reroutes"), 0);
		assert_false(has_event(&rig, "link_down"));
		json_decref(old_hops);
		json_decref(before);
		json_decref(after);
		rig_close(&rig);
	}
}

static void assert_start(const struct rig *rig, const struct fake_port *port, const char *cause,
			 int spread)
{
	const json_t *start = find(rig, "starts", port);

	assert_non_null(start);
	assert_string_equal(json_text_at(start, "cause"), cause);
	assert_int_equal(json_number_at(start, "spreads_to"), spread);
}

static void congestion_is_followed_to_where_it_starts(void **state)
{
	struct fake_port *path[4];
	struct rig rig;

	(void)state;
	rig_open(&rig, "fat-tree radix=6", "auto");
	for (size_t i = 0; i < LR_COUNT(path); i++)
		path[i] = hop(&rig, "node00003", "node00009", i);

	/* It leaves the same spine, but no packet that comes by path[1] goes there. */
	struct fake_port *bystander = path[1]->peer;
	struct fake_port *other_host = hop(&rig, "node00004", "node00009", 0);
	struct fake_port *neighbour = hop(&rig, "node00003", "node00010", 3);
	int64_t times[4] = { run_round(&rig) };

	/* A host's cable is full, and does not wait at all. */
	load(path[3], 98, 0);
	load(path[2], 40, 50);
	load(path[1], 30, 60);
	load(path[0], 15, 80);
	load(other_host, 15, 70);
	load(bystander, 5, 90);
	times[1] = run_round(&rig);
	/* Another job's host is slow to take its packets. */
	load(neighbour, 10, 85);
	load(path[2], 10, 80);
	load(path[1], 10, 80);
	times[2] = run_round(&rig);
	/* Nothing beyond the spine explains it. */
	load(path[1], 10, 40);
	load(path[2], 10, 1);
	times[3] = run_round(&rig);

	traffic(&rig, "node[00003-00004,00009]", times[0], times[1] - 3000);
	assert_start(&rig, path[3], "full", 4);
	assert_string_equal(json_text_at(find(&rig, "links", path[0]), "congestion"), "spreads");
	assert_ptr_equal(port_of(&rig, json_object_get(find(&rig, "links", path[0]), "starts_at")),
			 path[3]);
	assert_float_equal(json_number_at(find(&rig, "links", path[0]), "waiting"), 0.8, 0.01);
	assert_float_equal(json_number_at(find(&rig, "links", path[3]), "busy"), 0.98, 0.01);
	traffic(&rig, NULL, times[0], times[1] - 3000);
	assert_ptr_equal(port_of(&rig, json_array_get(json_object_get(rig.answer, "links"), 0)),
			 bystander);
	assert_start(&rig, bystander, "receiver", 0);

	traffic(&rig, "node[00003,00009]", times[1], times[2] - 3000);
	assert_int_equal(count_of(&rig, "starts"), 1);
	assert_start(&rig, neighbour, "receiver", 2);
	assert_string_equal(json_text_at(find(&rig, "starts", neighbour), "on_routes"), "never");
	traffic(&rig, "node[00003,00009]", times[2], times[3] - 3000);
	assert_start(&rig, path[1], "receiver", 0);
	rig_close(&rig);
}

static void errors_slow_links_and_doubts_are_of_their_time(void **state)
{
	struct rig rig;
	int64_t times[4] = { rig_open(&rig, "fat-tree radix=6", "auto") };
	struct fake_port *host = fake_port(rig.scene.fabric, "node00004", 1);
	struct fake_port *far_end = host->peer;
	struct fake_port *up = hop(&rig, "node00004", "node00009", 1);
	struct fake_port *down = hop(&rig, "node00004", "node00009", 2);

	(void)state;
	*fake_counter(up->peer, IB_PC_ERR_SYM_F) += 33;
	*fake_counter(fake_port(rig.scene.fabric, "node00012", 1), IB_PC_ERR_SYM_F) += 5;
	*fake_counter(up, IB_PC_XMT_WAIT_F) += 1234567;
	*fake_counter(down, IB_PC_XMT_WAIT_F) += 5000000000;
	fake_unplug(host);
	host->lanes = far_end->lanes = 1;
	fake_plug(host);
	times[1] = run_round(&rig);
	*fake_counter(up, IB_PC_XMT_WAIT_F) = 77;
	fake_unplug(host);
	host->lanes = far_end->lanes = 4;
	fake_plug(host);
	times[2] = run_round(&rig);
	times[3] = run_round(&rig);

	traffic(&rig, "node[00004,00009]", times[0], times[1] - 3000);
	assert_int_equal(json_number_at(find(&rig, "links", up), "transmit_wait"), 1234567);
	assert_int_equal(json_number_at(find(&rig, "links", up), "errors"), 33);
	assert_int_equal(json_array_size(json_object_get(find(&rig, "links", up), "doubts")), 0);
	assert_true(json_lists_at(find(&rig, "links", down), "doubts", "saturated"));
	assert_false(json_lists_at(find(&rig, "links", down), "doubts", "reset"));
	assert_int_equal(count_of(&rig, "error_links"), 2); /* the host's link has been down */

	traffic(&rig, "node[00004,00009]", times[1], times[3]);
	assert_int_equal(json_number_at(find(&rig, "links", up), "transmit_wait"), 77);
	assert_true(json_lists_at(find(&rig, "links", up), "doubts", "reset"));
	assert_int_equal(count_of(&rig, "slow_links"), 1);
	assert_true(json_flag_at(find(&rig, "links", host), "slow"));

	traffic(&rig, "node[00004,00009]", times[2], times[3]);
	assert_int_equal(count_of(&rig, "slow_links") + count_of(&rig, "error_links"), 0);
	assert_int_equal(json_number_at(rig.answer, "doubtful_count"), 0);
	rig_close(&rig);
}

static void a_host_that_has_gone_or_just_come_has_only_its_own_traffic(void **state)
{
	struct rig rig;
	int64_t began_ms = rig_open(&rig, "fat-tree radix=4", "auto");
	struct fake_port *gone = fake_port(rig.scene.fabric, "node00005", 1);
	struct fake_port *new = fake_port(rig.scene.fabric, "node00006", 1);

	(void)state;
	*fake_counter(gone, IB_PC_XMT_WAIT_F) += 500;
	run_round(&rig);
	fake_unplug(gone);
	fake_unplug(new);
	run_round(&rig);
	new->node->facts.guid += 0x1000000;
	*fake_counter(new, IB_PC_XMT_WAIT_F) += 900;
	fake_plug(new);
	run_round(&rig);
	*fake_counter(new, IB_PC_XMT_WAIT_F) += 4;
	traffic(&rig, "node[00005-00006]", began_ms, run_round(&rig));
	assert_int_equal(json_number_at(find(&rig, "links", gone), "transmit_wait"), 500);
	assert_int_equal(json_number_at(find(&rig, "links", new), "transmit_wait"), 4);
	assert_true(json_lists_at(find(&rig, "links", new), "doubts", "unread"));
	ask(&rig, "links_at",
	    json_pack("{s:[s], s:I}", "select", "node00005", "at_ms", (json_int_t)began_ms));
	assert_int_equal(json_number_at(find(&rig, "links", gone), "load"), 7);
	rig_close(&rig);
}

static void a_host_that_is_booting_in_the_end_keeps_its_name(void **state)
{
	struct rig rig;
	int64_t began_ms = rig_open(&rig, "fat-tree radix=4", "auto");
	struct fake_node *host = fake_node(rig.scene.fabric, "node00005");

	(void)state;
	fake_power_off(host);
	run_round(&rig);
	fake_rename(host, "MT4123 ConnectX6 Mellanox Technologies");
	fake_power_on(host);
	traffic(&rig, "node[00004-00005]", began_ms, run_round(&rig));
	assert_int_equal(json_number_at(rig.answer, "hosts"), 2);
	rig_close(&rig);
}

static void slow_links_are_found_beyond_those_that_diag_lists(void **state)
{
	struct rig rig = { .scene = scene_new("fat-tree radix=34"), .folder = test_folder_new() };

	(void)state;
	for (int i = 0; i <= MAX_CASES; i++) {
		char name[32];

		snprintf(name, sizeof(name), "node%05d", i + 1);

		struct fake_port *host = fake_port(rig.scene.fabric, name, 1);

		host->lanes = host->peer->lanes = 1;
	}

	int64_t began_ms = rig_boot(&rig, "ftree");

	traffic(&rig, NULL, began_ms, began_ms);
	assert_int_equal(count_of(&rig, "slow_links"), MAX_CASES + 1);
	rig_close(&rig);
}

static void hosts_that_were_absent_are_named_and_the_rest_answered_for(void **state)
{
	static const char *const cases[][2] = {
		{ "node[00002-00005]", "node00004" },
		{ "node0000[2-5]", "node00004" }, /* it would pass as a glob too */
		{ "node00004,node[00002,00003,00005]:1,gpu[1-3]", "gpu[1-3],node00004" },
		{ "node0000[235]*", "" },
	};
	struct rig rig;

	(void)state;
	rig_open(&rig, "fat-tree radix=4", "ftree");
	fake_power_off(fake_node(rig.scene.fabric, "node00004"));

	int64_t since_ms = run_round(&rig), until_ms = run_round(&rig);

	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		traffic(&rig, cases[i][0], since_ms, until_ms);
		assert_int_equal(json_number_at(rig.answer, "hosts"), 3);
		assert_string_equal(json_text_at(rig.answer, "absent"), cases[i][1]);
	}
	rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_links_are_those_of_the_paths_then),
		cmocka_unit_test(congestion_is_followed_to_where_it_starts),
		cmocka_unit_test(errors_slow_links_and_doubts_are_of_their_time),
		cmocka_unit_test(a_host_that_has_gone_or_just_come_has_only_its_own_traffic),
		cmocka_unit_test(a_host_that_is_booting_in_the_end_keeps_its_name),
		cmocka_unit_test(slow_links_are_found_beyond_those_that_diag_lists),
		cmocka_unit_test(hosts_that_were_absent_are_named_and_the_rest_answered_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
