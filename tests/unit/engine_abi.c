/* What the engine ABI has gained since its release takes effect in the planner. */
#include "libroute/engine/call.h"
#include "libroute/engine/replay.h"
#include "libroute/plan/outage.h"
#include "libroute/plan/plan.h"
#include "tests/unit/routed.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPANNING TEST_ENGINE_DIR "/spanning.so"
#define OPTIONS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define TORUS "torus sides=4x4 hosts=1"

struct trial {
	struct lr_policy policy;
	struct lr_plan *before, *after;
	struct lr_error error;
	char log[8192];
};

static void keep_log(void *context, uint32_t level, const char *text)
{
	struct trial *trial = context;
	size_t used = strlen(trial->log);

	snprintf(trial->log + used, sizeof(trial->log) - used, "<%u>%s\n", level, text);
}

/* Takes over the topology. */
static int plan(struct trial *trial, struct lr_topology *topology,
		const struct lr_installed *installed, struct lr_plan **made)
{
	struct lr_plan_options options = { .replay_dir = ".", .log = keep_log, .context = trial };

	lr_plan_unref(*made);
	if (!trial->policy.engines)
		trial->policy.engines = SPANNING;

	int status =
		lr_plan_make(topology, &trial->policy, installed, &options, made, &trial->error);

	lr_topology_unref(topology);
	return status;
}

static int try_start(struct trial *trial, const char *const *options)
{
	trial->policy.engine_options = options;
	return plan(trial, routed_fabric(TORUS, 1, trial->policy.lmc), NULL, &trial->before);
}

static const struct lr_routes *start(struct trial *trial, const char *const *options)
{
	if (try_start(trial, options))
		fail_msg("%s", trial->error.text);
	return trial->before->routes;
}

/* Without a port, the whole switch fails. */
static const struct lr_routes *lose(struct trial *trial, uint32_t sw, uint32_t port)
{
	struct lr_topology *rest =
		lr_topology_after(trial->before->topology, &(struct lr_target){ sw, port }, 1, 0);

	if (plan(trial, rest, &trial->before->installed, &trial->after))
		fail_msg("%s", trial->error.text);
	return trial->after->routes;
}

static const struct lr_routes *lose_link(struct trial *trial, uint32_t link)
{
	const struct lr_topology *topology = trial->before->topology;
	uint32_t sw = topology->link_peer[topology->link_reverse[link]];

	return lose(trial, sw, topology->nodes[sw].first_port + topology->link_port[link]);
}

static void finish(struct trial *trial)
{
	lr_plan_unref(trial->before);
	lr_plan_unref(trial->after);
}

/* -1 if the engine gave none. */
static int64_t figure(const struct lr_routes *routes, const char *name)
{
	for (uint32_t i = 0; i < routes->figure_count; i++)
		if (!strcmp(routes->figures[i].name, name))
			return routes->figures[i].value;
	return -1;
}

static void an_engine_repairs_its_own_tables(void **state)
{
	struct trial trial = { .policy.engines = "ftree," SPANNING };

	(void)state;
	assert_int_equal(figure(start(&trial, OPTIONS("repair", "own")), "began as installed"), -1);
	assert_int_equal(figure(lose_link(&trial, 0), "began as installed"), 1);
	assert_int_equal(trial.after->kind, LR_UPDATE_REPAIRED);
	assert_true(trial.after->verdict.verified);
	assert_mentions(trial.after->routes->why, "ftree: declined");

	/* And again, from its own repair. */
	lr_plan_unref(trial.before);
	trial.before = lr_plan_ref(trial.after);
	assert_int_equal(figure(lose_link(&trial, 0), "began as installed"), 1);
	finish(&trial);
}

static void a_repair_starts_from_every_installed_table(void **state)
{
	struct trial trial = { .policy = { .lmc = 1, .lmc_set = true } };
	const struct lr_routes *before =
		start(&trial, OPTIONS("repair", "idle", "with", "paths", "with", "two-vls"));
	const struct lr_topology *topology = before->topology;
	uint32_t idle =
		(uint8_t *)memchr(before->backbone, 0, topology->link_count) - before->backbone;
	const struct lr_routes *after = lose_link(&trial, idle);
	size_t paths = (size_t)topology->switch_count * topology->end_count;

	(void)state;
	assert_int_equal(trial.after->kind, LR_UPDATE_KEPT);
	assert_int_equal(figure(after, "began as installed"), 1);
	assert_memory_equal(after->path_sl, before->path_sl, paths);
	assert_memory_equal(after->path_lid, before->path_lid, paths);
	assert_memory_equal(after->vl_by_port_kind, before->vl_by_port_kind, 4 * sizeof(uint64_t));
	assert_int_equal(after->link_rank[idle], before->link_rank[idle + 1]);
	assert_int_equal(after->backbone[idle], before->backbone[idle + 1]);
	finish(&trial);
}

static void the_host_steps_in_where_the_engines_repair_fails(void **state)
{
	static const char *const cases[][2] = {
		{ "none", "<6>repair by engine " SPANNING ": declined: not today" },
		{ "exit", "<4>repair by engine " SPANNING ": exited with status 3" },
		{ "idle", "<4>repair by engine " SPANNING ": refused by the verifier: black hole" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct trial trial = { 0 };

		start(&trial, OPTIONS("repair", cases[i][0]));
		assert_int_equal(figure(lose_link(&trial, 0), "began as installed"), -1);
		assert_true(trial.after->verdict.verified);
		assert_true(trial.after->routes->repairer);
		assert_mentions(trial.log, cases[i][1]);
		finish(&trial);
	}
}

static void replay_here(const char *path, const char *engine, struct lr_routes **routes)
{
	FILE *file = fopen(path, "r");
	struct lr_replay replay;
	struct lr_error error;

	assert_non_null(file);
	if (lr_replay_read(file, &replay, &error))
		fail_msg("%s", error.text);
	*routes = lr_routes_new(replay.request.topology, 0);
	assert_int_equal(lr_plugin_call(engine, &replay.job, *routes, &error), 0);
	lr_replay_clear(&replay);
	fclose(file);
}

static void a_failed_repair_is_replayed_as_a_repair(void **state)
{
	struct trial trial = { 0 };
	struct lr_routes *routes;

	(void)state;
	start(&trial, OPTIONS("repair", "idle"));
	lose_link(&trial, 0);
	assert_mentions(trial.log, "spanning.so.replay");
	replay_here("spanning.so.replay", SPANNING, &routes);
	assert_int_equal(figure(routes, "began as installed"), 1);
	assert_non_null(routes->link_rank);
	lr_routes_unref(routes);
	finish(&trial);
}

/* Saved by release 1.0.0 for a ring of three, with updn's tables and order installed. */
static void an_input_that_the_release_saved_still_loads(void **state)
{
	char *path = lr_format("%s/tests/abi/1.0.0/ring.replay", getenv("SOURCE_DIR"));
	struct lr_routes *routes;

	(void)state;
	if (sizeof(void *) != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		skip();
	replay_here(path, TEST_ENGINE_DIR "/dateline.so", &routes);
	assert_int_equal(routes->topology->switch_count, 3);
	assert_in_range(figure(routes, "installed port"), 2, 3);
	assert_in_range(figure(routes, "installed root"), 0, 2);
	lr_routes_unref(routes);
	free(path);
}

static void installed_paths_and_maps_follow_the_switches(void **state)
{
	struct trial trial = { .policy = { .lmc = 1, .lmc_set = true, .sls = 0x28 } };
	const struct lr_routes *routes =
		start(&trial, OPTIONS("repair", "own", "with", "paths", "with", "two-vls"));

	(void)state;
	assert_int_equal(figure(routes, "policy SLs"), 0x28);
	assert_int_equal(figure(routes, "strange SLs"), -1);
	assert_int_equal(figure(routes, "installed on VL1"), -1);
	routes = lose(&trial, 2, LR_NONE);
	assert_int_equal(figure(routes, "strange SLs"), 0);
	assert_int_equal(figure(routes, "strange LIDs"), 0);
	assert_int_equal(figure(routes, "installed on VL1"), 15 * 4 * 4);
	finish(&trial);
}

static void maps_by_kind_take_a_drained_cable_for_a_trunk(void **state)
{
	struct lr_topology *topology = routed_fabric(TORUS, 1, 0);
	struct lr_drain drain = { topology->nodes[0].guid, topology->link_port[0], false };
	uint8_t trunk = topology->link_port[1];
	uint8_t host = topology->ends[routed_host(topology, 0, 0)].switch_port;
	struct trial trial = { .policy = { .drains = &drain, .drain_count = 1 } };
	const struct lr_vl_map *map = start(&trial, OPTIONS("with", "two-vls"))->vl_map;

	(void)state;
	assert_int_equal(lr_hop_vl(map, 0, drain.port, trunk, 0), 1);
	assert_int_equal(lr_hop_vl(map, 0, host, trunk, 0), 0);
	assert_int_equal(lr_hop_vl(map, 0, trunk, host, 0), 0);
	assert_int_equal(lr_hop_vl(map, 0, 0, trunk, 0), 0);
	lr_topology_unref(topology);
	finish(&trial);
}

static void an_engine_is_passed_over_where_a_trunk_lacks_its_vls(void **state)
{
	struct trial trial = { .policy = { .engines = SPANNING ",updn", .max_vls = 2 } };

	(void)state;
	assert_string_equal(start(&trial, NULL)->engine, "spanning");
	trial.policy.max_vls = 1;
	assert_string_equal(start(&trial, NULL)->engine, "updn");
	assert_mentions(trial.before->routes->why, "needs 2 data VLs on every trunk, and \"sw");
	finish(&trial);
}

static uint32_t link_by_entry(const struct lr_routes *routes, uint32_t sw, uint32_t lid)
{
	const struct lr_topology *topology = routes->topology;

	for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
		if (topology->link_port[l] == lr_lft(routes, sw)[lid])
			return l;
	return LR_NONE;
}

/* Counts the turns of all routes whose rank does not rise, by the ranks of `ranked`. */
static uint32_t count_falls(const struct lr_routes *routes, const struct lr_routes *ranked)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t *rank =
		lr_carry_by_link(ranked->topology, topology, ranked->link_rank, sizeof(*rank));
	uint32_t falls = 0;

	for (uint32_t lid = 1; lid < routes->lid_count; lid++)
		for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
			uint32_t one = link_by_entry(routes, sw, lid);
			uint32_t next =
				one == LR_NONE
					? LR_NONE
					: link_by_entry(routes, topology->link_peer[one], lid);

			falls += next != LR_NONE && rank[next] <= rank[one];
		}
	free(rank);
	return falls;
}

static void the_hosts_repairs_obey_link_ranks(void **state)
{
	struct trial ranked = { 0 }, unranked = { 0 };
	const struct lr_routes *before = start(&ranked, OPTIONS("without", "backbone"));
	uint32_t repairs = 0, free_falls = 0;

	(void)state;
	start(&unranked, OPTIONS("without", "backbone", "without", "ranks"));
	for (uint32_t link = 0; link < before->topology->link_count; link += 3) {
		const struct lr_routes *after = lose_link(&ranked, link);

		if (ranked.after->kind != LR_UPDATE_REPAIRED)
			continue;
		repairs++;
		assert_non_null(after->link_rank);
		assert_int_equal(count_falls(after, before), 0);
		free_falls += count_falls(lose_link(&unranked, link), before);
	}
	assert_true(repairs && free_falls);
	finish(&ranked);
	finish(&unranked);
}

static void ranks_that_the_routes_break_are_dropped(void **state)
{
	struct trial trial = { 0 };

	(void)state;
	assert_null(start(&trial, OPTIONS("fault", "ranks-fall"))->link_rank);
	assert_mentions(trial.log, "<4>spanning: its routes break its own link ranks");
	finish(&trial);
}

/* The caller frees the members. */
static struct lr_group group_of_all_hosts(void)
{
	struct lr_topology *topology = routed_fabric(TORUS, 1, 0);
	struct lr_group group = { .mlid = LR_FIRST_MLID,
				  .members = lr_alloc(topology->switch_count,
						      sizeof(*group.members)) };

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		group.members[group.member_count++] =
			(struct lr_member){ topology->ends[routed_host(topology, sw, 0)].guid,
					    true };
	lr_topology_unref(topology);
	return group;
}

static bool is_in_tree(const struct lr_plan *plan, uint32_t link)
{
	const struct lr_topology *topology = plan->topology;
	const struct lr_branch *branch = lr_find_branch(
		plan->multicast, topology->link_peer[topology->link_reverse[link]], LR_FIRST_MLID);

	assert_non_null(branch);
	return lr_branch_next(branch, topology->link_port[link]) == topology->link_port[link];
}

static void multicast_follows_the_backbone_and_bridges_a_gap_in_it(void **state)
{
	struct lr_group group = group_of_all_hosts();
	struct trial trial = { .policy = { .groups = &group, .group_count = 1 } };
	const struct lr_routes *before = start(&trial, OPTIONS("without", "ranks", "root", "last"));
	uint32_t bridged = 0;

	(void)state;
	for (uint32_t link = 0; link < before->topology->link_count; link++)
		assert_int_equal(is_in_tree(trial.before, link), before->backbone[link]);
	for (uint32_t lost = 0; lost < before->topology->link_count; lost += 3) {
		const struct lr_routes *after = lose_link(&trial, lost);

		assert_int_equal(trial.after->shortfall, 0);
		for (uint32_t link = 0; link < after->topology->link_count; link++)
			assert_int_equal(is_in_tree(trial.after, link), after->backbone[link]);
		bridged += before->backbone[lost];
	}
	assert_true(bridged);
	free(group.members);
	finish(&trial);
}

static void multicast_obeys_link_ranks(void **state)
{
	struct lr_group group = group_of_all_hosts();
	struct trial trial = { .policy = { .groups = &group, .group_count = 1 } };
	const struct lr_routes *routes =
		start(&trial, OPTIONS("without", "backbone", "root", "last"));
	const struct lr_topology *topology = routes->topology;

	(void)state;
	assert_int_equal(trial.before->shortfall, 0);
	for (uint32_t in = 0; in < topology->link_count; in++)
		for (uint32_t out = topology->first_link[topology->link_peer[in]];
		     out < topology->first_link[topology->link_peer[in] + 1]; out++)
			if (out != topology->link_reverse[in] && is_in_tree(trial.before, in) &&
			    is_in_tree(trial.before, out))
				assert_true(routes->link_rank[out] > routes->link_rank[in]);
	free(group.members);
	finish(&trial);
}

static void the_host_repairs_on_maps_by_kind(void **state)
{
	struct trial trial = { 0 };

	(void)state;
	start(&trial, OPTIONS("with", "two-vls", "without", "ranks"));

	const struct lr_routes *after = lose_link(&trial, 0);
	const uint8_t *trunk = after->topology->link_port;

	assert_int_equal(trial.after->kind, LR_UPDATE_REPAIRED);
	assert_int_equal(lr_hop_vl(after->vl_map, 0, trunk[0], trunk[1], 0), 1);
	assert_non_null(after->vl_by_port_kind);
	finish(&trial);
}

static void malformed_new_tables_are_refused(void **state)
{
	static const char *const faults[][2] = {
		{ "both-maps", "both by port and by kind" },
		{ "backbone-ring", "its backbone closes a ring" },
		{ "backbone-one-way", "its backbone leads only one way" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(faults); i++) {
		struct trial trial = { 0 };

		assert_int_equal(
			try_start(&trial, OPTIONS("with", "two-vls", "fault", faults[i][0])),
			-EINVAL);
		assert_mentions(trial.error.text, faults[i][1]);
	}
}

static void an_option_gets_a_warning_if_no_engine_can_take_it(void **state)
{
	static const struct {
		const char *engines, *key;
		bool warned;
	} cases[] = {
		{ SPANNING, "with", false },
		{ SPANNING, "whit", true },
		{ "auto", "with", true },
		{ "updn," SPANNING, "with", false },
		{ "updn," TEST_ENGINE_DIR "/dateline.so", "anything", false },
		{ "updn,file", "lfts_file", false },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct trial trial = { .policy.engines = cases[i].engines };

		start(&trial, OPTIONS(cases[i].key, "1"));
		assert_int_equal(strstr(trial.log, "<4>no engine of the list") != NULL,
				 cases[i].warned);
		finish(&trial);
	}
}

static void an_outside_engine_runs_here_only_on_request(void **state)
{
	struct trial trial = { 0 };

	(void)state;
	assert_int_not_equal(figure(start(&trial, NULL), "process"), getpid());
	trial.policy.in_process = true;
	assert_int_equal(figure(start(&trial, NULL), "process"), getpid());
	finish(&trial);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_engine_repairs_its_own_tables),
		scratch_test(a_repair_starts_from_every_installed_table),
		scratch_test(the_host_steps_in_where_the_engines_repair_fails),
		scratch_test(a_failed_repair_is_replayed_as_a_repair),
		scratch_test(an_input_that_the_release_saved_still_loads),
		scratch_test(installed_paths_and_maps_follow_the_switches),
		scratch_test(maps_by_kind_take_a_drained_cable_for_a_trunk),
		scratch_test(an_engine_is_passed_over_where_a_trunk_lacks_its_vls),
		scratch_test(the_hosts_repairs_obey_link_ranks),
		scratch_test(ranks_that_the_routes_break_are_dropped),
		scratch_test(multicast_follows_the_backbone_and_bridges_a_gap_in_it),
		scratch_test(multicast_obeys_link_ranks),
		scratch_test(the_host_repairs_on_maps_by_kind),
		scratch_test(malformed_new_tables_are_refused),
		scratch_test(an_option_gets_a_warning_if_no_engine_can_take_it),
		scratch_test(an_outside_engine_runs_here_only_on_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
