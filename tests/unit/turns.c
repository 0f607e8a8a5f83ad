/* The turn search: its routes, their repair and refinement, and how auto chooses. */
#include "libroute/plan/outage.h"
#include "libroute/plan/plan.h"
#include "libroute/plan/refine.h"
#include "libroute/repair/backbone.h"
#include "libroute/repair/carry.h"
#include "libroute/repair/repair.h"
#include "libroute/tables/score.h"
#include "libroute/transition/maps.h"
#include "tests/unit/site.h"

#include <stdlib.h>
#include <string.h>

static const char sparse[] = "random switches=40 degree=4 hosts=2";

static struct lr_score score_of(const struct lr_routes *routes)
{
	struct lr_score score;

	lr_score_with(routes, &(struct lr_score_options){ .pairings = 1000 }, &score);
	free(score.loads);
	score.loads = NULL;
	return score;
}

static struct lr_score score_shape(const char *shape, uint64_t seed, const char *engine)
{
	struct lr_routes *routes = routed_by(routed_fabric(shape, seed, 0), engine);
	struct lr_score score = score_of(routes);

	lr_routes_unref(routes);
	return score;
}

static void assert_flawless(const struct lr_routes *routes)
{
	struct lr_verdict verdict;

	lr_verify(routes, &(struct lr_proof_options){ .policy_sls = 0xfffe }, &verdict);
	assert_true(verdict.verified);
	assert_int_equal(verdict.violation_count, 0);
	assert_false(verdict.breaks_order);
	lr_verdict_clear(&verdict);
}

static void paths_of_two_trunks_are_all_shortest(void **state)
{
	struct lr_score score = score_shape("slimfly q=5 hosts=2", 1, "turns");

	(void)state;
	assert_true(score.stretch == 1);
	/* A trunk joins its two switches, and each of them to the other's 6 further neighbours. */
	assert_int_equal(score.max_load, 2 * 2 * (1 + 6 + 6));
}

static void it_beats_updn_outside_trees(void **state)
{
	static const char *const shapes[] = { sparse, "torus sides=6x5", "dragonfly failed=2" };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(shapes); i++) {
		struct lr_score ours = score_shape(shapes[i], i, "turns");
		struct lr_score theirs = score_shape(shapes[i], i, "updn");

		assert_true(ours.ebb > 1.03 * theirs.ebb);
		assert_true(ours.max_load < 0.9 * theirs.max_load);
	}
}

static void slow_trunks_carry_less(void **state)
{
	struct lr_topology *even = routed_fabric("hyperx sides=4x4 hosts=4 speed=NDR", 1, 0);
	struct lr_builder *builder = lr_builder_from(even);
	uint32_t slow = even->nodes[0].first_port + even->link_port[0];

	(void)state;
	for (uint32_t end = 0, port = slow; end < 2; end++, port = even->ports[port].peer)
		lr_builder_port(builder, even->ports[port].node, even->ports[port].number)->speed =
			LR_EDR;

	struct lr_routes *routes = routed_by(routed_finish(builder), "turns");
	struct lr_routes *fast = routed_by(even, "turns");

	assert_true(lr_routes_loads(routes)[slow] < lr_routes_loads(fast)[slow] / 3);
	assert_true(score_of(routes).max_load < 1.3 * score_of(fast).max_load);
	lr_routes_unref(routes);
	lr_routes_unref(fast);
}

static void the_lids_of_a_port_take_different_paths(void **state)
{
	struct lr_routes *routes = routed_by(routed_fabric("hyperx sides=4x4", 1, 1), "turns");
	uint32_t differing = 0;

	(void)state;
	for (uint32_t sw = 0; sw < 16; sw++)
		for (uint32_t to = 0; to < 16; to++) {
			uint16_t lid =
				routes->topology->ends[routed_host(routes->topology, to, 0)].lid;

			differing += lr_lft(routes, sw)[lid] != lr_lft(routes, sw)[lid + 1];
		}
	/* Nine of the fifteen others have two shortest ways. */
	assert_in_range(differing, 16 * 9 / 2, 16 * 9);
	lr_routes_unref(routes);
}

static void bad_options_are_named(void **state)
{
	static const char *const options[][3] = { { "vls", "3" },
						  { "rounds", "0" },
						  { "seed", "-1" },
						  { "seed", "" },
						  { "rule", "dfs" } };
	struct lr_topology *topology = routed_fabric("ring", 1, 0);

	(void)state;
	for (size_t i = 0; i < LR_COUNT(options); i++) {
		struct lr_route_request request = { topology, "renamed", .options = options[i] };
		struct lr_verdict verdict;
		struct lr_routes *routes;
		struct lr_error error;

		assert_int_not_equal(lr_route(&request, &routes, &verdict, &error), 0);
		assert_mentions(error.text, options[i][0]);
	}
	lr_topology_unref(topology);
}

static struct lr_plan *plan_for(struct lr_topology *topology, const struct lr_policy *policy,
				const struct lr_plan *before)
{
	struct lr_plan *plan;
	struct lr_error error;

	if (lr_plan_make(topology, policy, before ? &before->installed : NULL, NULL, &plan, &error))
		fail_msg("%s", error.text);
	lr_topology_unref(topology);
	return plan;
}

/* Cables go one after the other until a tree is left, and with them much of the backbone. */
static void every_loss_is_repaired(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 6; seed++) {
		struct lr_topology *topology = routed_fabric(sparse, seed, seed % 3 == 0);
		struct lr_group group = { LR_FIRST_MLID, topology->end_count,
					  lr_alloc(topology->end_count, sizeof(struct lr_member)) };
		struct lr_policy policy = { .engines = seed % 3 ? "turns" : "renamed",
					    .engine_options =
						    (const char *const[]){ "rounds", "20", NULL },
					    .groups = &group,
					    .group_count = 1 };
		unsigned short random[3] = { (unsigned short)seed };

		for (uint32_t e = 0; e < topology->end_count; e++)
			group.members[e] = (struct lr_member){ topology->ends[e].guid, true };
		for (uint32_t port = 0; port < topology->port_count; port++)
			topology->ports[port].vls = seed % 2 && port % 7 == 0 ? 1 : 4;

		struct lr_plan *plan = plan_for(topology, &policy, NULL);

		while (plan->topology->link_count > 2 * plan->topology->switch_count) {
			const struct lr_topology *now = plan->topology;
			uint32_t link = routed_random(random, now->link_count);
			uint32_t sw = now->link_peer[now->link_reverse[link]];
			struct lr_target victim = { sw, now->nodes[sw].first_port +
								now->link_port[link] };
			struct lr_plan *next =
				plan_for(lr_topology_after(now, &victim, 1, 0), &policy, plan);
			uint8_t *shown = lr_read_backbone(next->routes);

			assert_int_not_equal(next->kind, LR_UPDATE_FRESH);
			assert_flawless(next->routes);
			assert_int_equal(next->shortfall + next->multicast->split_count, 0);
			assert_memory_equal(shown, next->routes->backbone,
					    next->topology->link_count);
			free(shown);
			lr_plan_unref(plan);
			plan = next;
		}
		lr_plan_unref(plan);
		free(group.members);
	}
}

/* A read-only switch sends over a trunk that the routes avoid, and so on the later VL. */
static void new_trees_are_proven_with_the_tables_that_are_stuck(void **state)
{
	struct lr_topology *topology = routed_fabric("random switches=14 degree=3 hosts=1", 1, 0);
	struct lr_group group = { LR_FIRST_MLID, topology->end_count,
				  lr_alloc(topology->end_count, sizeof(struct lr_member)) };
	struct lr_policy policy = { .engines = "turns", .groups = &group };
	struct lr_plan *before = plan_for(topology, &policy, NULL), *plan;
	struct lr_installed installed = before->installed;
	uint32_t refused = 0;
	struct lr_error error;

	(void)state;
	topology = before->topology;
	for (uint32_t e = 0; e < topology->end_count; e++)
		group.members[e] = (struct lr_member){ topology->ends[e].guid, true };
	policy.group_count = 1;
	for (uint32_t link = 0; link < topology->link_count; link++) {
		uint32_t sw = topology->link_peer[topology->link_reverse[link]];
		uint32_t peer = topology->link_peer[link];
		struct lr_verdict verdict;

		installed.written = lr_routes_copy(before->routes, topology, 0);
		for (uint32_t lid = 1; lid < before->routes->lid_count; lid++)
			if (lr_next_switch(topology, sw, lr_lft(before->routes, sw)[lid]) !=
				    LR_NONE &&
			    lr_next_switch(topology, peer, lr_lft(before->routes, peer)[lid]) != sw)
				lr_lft(installed.written, sw)[lid] = topology->link_port[link];
		if (lr_plan_make(topology, &policy, &installed,
				 &(struct lr_plan_options){ .mode = LR_MULTICAST_ONLY }, &plan,
				 &error)) {
			refused++;
		} else {
			lr_verify(installed.written,
				  &(struct lr_proof_options){ .multicast = plan->multicast },
				  &verdict);
			assert_false(verdict.credit_loop || verdict.credit_loop_switch);
			lr_verdict_clear(&verdict);
			lr_plan_unref(plan);
		}
		lr_routes_unref(installed.written);
	}
	assert_in_range(refused, 1, topology->link_count - 1);
	lr_plan_unref(before);
	free(group.members);
}

static void a_stuck_switch_that_was_never_read_is_left_out_of_two_vls(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 4; i++) {
		struct lr_topology *topology = routed_fabric("torus sides=3x3 hosts=1", 1, 0);
		bool two_vls = i & 1, unread = i & 2;
		struct lr_installed_lft lfts[9] = { { .read_only = true,
						      .partly_unread = unread } };
		struct lr_policy policy = { .engines = two_vls ? "turns" : "updn" };
		struct lr_error error;
		struct lr_plan *plan;

		assert_int_equal(lr_plan_make(topology, &policy,
					      &(struct lr_installed){ .lfts = lfts }, NULL, &plan,
					      &error),
				 0);
		assert_int_equal(plan->left_out_count, two_vls && unread);
		lr_plan_unref(plan);
		lr_topology_unref(topology);
	}
}

/* No trunk is marked as faulty, so routes cross the switch, as they must where it is the only way.
 */
static void new_trees_close_no_loop_with_those_that_are_stuck(void **state)
{
	uint32_t dropped = 0, kept = 0;

	(void)state;
	for (uint32_t stuck = 0; stuck < 14; stuck++) {
		struct lr_topology *topology =
			routed_fabric("random switches=14 degree=3 hosts=1", 1, 0);
		struct lr_member members[28];
		struct lr_group group = { LR_FIRST_MLID, topology->end_count, members };
		struct lr_policy policy = { .engines = "updn", .groups = &group, .group_count = 1 };
		struct lr_branch *old = lr_alloc(1, sizeof(*old));
		struct lr_verdict verdict;
		struct lr_error error;
		struct lr_plan *plan;

		for (uint32_t e = 0; e < topology->end_count; e++)
			members[e] = (struct lr_member){ topology->ends[e].guid, true };
		*old = (struct lr_branch){ { 0x1e }, stuck, LR_FIRST_MLID };
		topology->nodes[stuck].no_multicast = true;

		struct lr_multicast *mfts = lr_multicast_new(topology, old, 1);

		assert_int_equal(lr_plan_make(topology, &policy,
					      &(struct lr_installed){ .mfts = mfts }, NULL, &plan,
					      &error),
				 0);

		uint32_t count = plan->multicast->branch_count;
		struct lr_branch *all =
			lr_resize(lr_copy(plan->multicast->branches, count, sizeof(*all)),
				  count + 1, sizeof(*all));

		all[count] = mfts->branches[0];

		struct lr_multicast *held = lr_multicast_new(plan->topology, all, count + 1);

		lr_verify(plan->written, &(struct lr_proof_options){ .multicast = held }, &verdict);
		assert_false(verdict.credit_loop || verdict.credit_loop_switch);
		dropped += !count;
		kept += count > 0;
		lr_verdict_clear(&verdict);
		lr_multicast_unref(held);
		lr_multicast_unref(mfts);
		lr_plan_unref(plan);
		lr_topology_unref(topology);
	}
	assert_true(dropped && kept);
}

/* On one VL, where the site can check each write. */
static void each_cable_and_switch_may_go_and_return(void **state)
{
	struct site *site = site_open("random switches=16 degree=4", 2, 0, "turns");

	(void)state;
	for (uint32_t port = 0; port < site->plan->port_count; port++)
		site->plan->ports[port].vls = 1;
	site_settle(site);

	struct lr_routes *home = lr_routes_ref(site->update.routes);
	uint64_t changes = 0, entries = (uint64_t)16 * site->plan->end_count;

	assert_null(home->vl_map);
	for (uint32_t i = 0; i < site->plan->link_count + 15; i++) {
		bool *fault = i < 15 ? &site->gone[i + 1] : &site->cut[site_trunk(site, i - 15)];

		*fault = true;
		site_settle(site);
		assert_int_not_equal(site->update.kind, LR_UPDATE_FRESH);
		changes += i < 15 ? 0 : lr_count_changes(site->update.routes, home);
		*fault = false;
		site_settle(site);
		assert_false(lr_has_changes(site->update.routes, home));
	}
	assert_in_range(changes / site->plan->link_count, 1, entries / 10);
	lr_routes_unref(home);
	site_close(site);
}

/* A manager forgets that a switch refused its maps once that has been out of its reach. */
static void the_order_of_writes_counts_on_no_map_that_was_never_set(void **state)
{
	(void)state;
	for (int refused = 0; refused < 2; refused++) {
		struct lr_topology *then = routed_fabric("ring", 1, 0);

		for (uint32_t port = 0; port < then->port_count; port++)
			then->ports[port].state = LR_STATE_ACTIVE;

		struct lr_routes *wanted = routed_by(lr_topology_copy(then), "updn");

		then->ports[then->link_port[0]].unmapped = refused;

		struct lr_routes *previous = routed_by(then, "turns");
		struct lr_vl_map *map = lr_installed_map(
			&(struct lr_order_request){ .wanted = wanted, .previous = previous });

		assert_int_equal(map == NULL, refused);
		lr_vl_map_unref(map);
		lr_routes_unref(previous);
		lr_routes_unref(wanted);
	}
}

static void refining_leads_from_one_vl_to_the_quality_of_two(void **state)
{
	atomic_bool cancelled = true;
	struct lr_routes *old = routed_by(routed_fabric(sparse, 3, 0), "updn");
	struct lr_routes *fresh = routed_by(lr_topology_ref(old->topology), "turns");
	struct lr_routes *same_rule = lr_refine(old, &(struct lr_refine_options){ 0 });
	struct lr_routes *paired =
		lr_refine(old, &(struct lr_refine_options){ fresh, .thorough = true });
	struct lr_routes *again = lr_refine(paired, &(struct lr_refine_options){ 0 });

	(void)state;
	assert_flawless(same_rule);
	assert_true(same_rule->switch_order && !same_rule->vl_map);
	assert_true(score_of(same_rule).max_load < score_of(old).max_load);
	assert_flawless(paired);
	assert_string_equal(paired->engine, "turns");
	assert_true(score_of(paired).ebb > 0.98 * score_of(fresh).ebb);
	assert_true(score_of(paired).max_load < 1.1 * score_of(fresh).max_load);
	assert_flawless(again);
	assert_in_range(lr_count_changes(again, paired), 0, lr_count_changes(paired, old) / 10);
	assert_null(lr_refine(old, &(struct lr_refine_options){ .cancel = &cancelled }));
	lr_routes_unref(again);
	lr_routes_unref(paired);
	lr_routes_unref(same_rule);
	lr_routes_unref(fresh);
	lr_routes_unref(old);
}

/* Entries that were safe on two VLs must not outlast them, even if no port has their LIDs now. */
static void a_course_to_one_vl_leaves_no_cycle_among_departed_lids(void **state)
{
	struct lr_topology *topology = routed_fabric("ring switches=7 hosts=2", 1, 0);
	struct lr_course_request request = { .route = { .topology = topology, .engines = "turns" },
					     .least_gain = 0.01 };
	struct lr_routes *two_vls = routed_by(lr_topology_ref(topology), "turns");
	struct lr_routes *routes = lr_routes_copy(two_vls, topology, 0);
	uint32_t top = lr_top_lid(topology), order[7], towards[7];
	struct lr_course *course;
	struct lr_error error;

	(void)state;
	for (const struct lr_end *end = topology->ends; end < topology->ends + top; end++) {
		for (uint32_t i = lr_walk_backbone(routes, end->sw, order, towards); --i;) {
			uint8_t *lft = lr_lft(routes, order[i]);

			lft[top + end->lid] = lft[end->lid];
			lft[end->lid] = topology->link_port[towards[order[i]]];
		}
	}
	assert_true(switches_loop(routes, NULL));
	request.route.installed = routes;
	request.route.options = (const char *const[]){ "vls", "1", NULL };
	assert_int_equal(lr_course_plot(&request, &course, &error), 0);
	for (uint32_t step = 0; step < course->step_count; step++) {
		struct lr_routes *next = lr_course_tables(course, step, routes, course->topology);

		lr_routes_unref(routes);
		routes = next;
	}
	assert_null(routes->vl_map);
	assert_false(switches_loop(routes, NULL));
	lr_course_free(course);
	lr_routes_unref(routes);
	lr_routes_unref(two_vls);
	lr_topology_unref(topology);
}

/* All hosts of a leaf send to one destination by one uplink. */
static uint64_t least_max_load(const struct lr_topology *topology)
{
	uint64_t least = 0;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint64_t hosts = lr_count_hosts(topology, sw);
		uint32_t uplinks = topology->first_link[sw + 1] - topology->first_link[sw];

		least = LR_MAX(least,
			       hosts * ((topology->host_count - hosts + uplinks - 1) / uplinks));
	}
	return least;
}

static void damaged_trees_reach_the_bound(void **state)
{
	static const char *const shapes[] = { "fat-tree radix=24 failed=3%",
					      "fat-tree levels=3 radix=16 failed=1%",
					      "fat-tree radix=20 hosts=13 failed=2" };

	(void)state;
	for (uint64_t seed = 0; seed < 9; seed++) {
		struct lr_routes *routes =
			routed_by(routed_fabric(shapes[seed % 3], seed, 0), "auto");

		assert_flawless(routes);
		assert_true(score_of(routes).max_load <= 1.03 * least_max_load(routes->topology));
		assert_int_equal(routes->compared_count, 2);
		assert_int_equal(routes->host_order_count, routes->topology->host_count);
		lr_routes_unref(routes);
	}
}

static void auto_takes_the_best_that_it_measured(void **state)
{
	static const struct {
		const char *shape, *engine;
		uint32_t compared;
	} cases[] = { { "fat-tree levels=3 radix=8", "ftree", 0 },
		      { "ring switches=3", "updn", 2 },
		      { sparse, "turns", 2 } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct lr_routes *routes = routed_by(routed_fabric(cases[i].shape, 1, 0), "auto");
		struct lr_score score = score_of(routes);

		assert_string_equal(routes->engine, cases[i].engine);
		assert_int_equal(routes->compared_count, cases[i].compared);
		for (const struct lr_comparison *one = routes->compared;
		     one < routes->compared + routes->compared_count; one++) {
			assert_true(one->ebb < 1.02 * score.ebb);
			assert_true(strcmp(one->engine, routes->engine) != 0 ||
				    one->max_load == score.max_load);
		}
		lr_routes_unref(routes);
	}
}

static void a_mesh_that_passes_for_a_tree_is_still_searched(void **state)
{
	struct lr_topology *torus = routed_fabric("torus sides=6x6", 1, 0);
	struct lr_builder *builder = lr_builder_from(torus);

	(void)state;
	for (uint32_t sw = 0; sw < torus->switch_count; sw += 3)
		for (uint32_t rank = 0; rank < 2; rank++)
			lr_builder_remove_node(
				builder,
				torus->ports[torus->ends[routed_host(torus, sw, rank)].port].node);

	struct lr_routes *routes = routed_by(routed_finish(builder), "auto");

	assert_string_equal(routes->compared[0].engine, "ftree");
	assert_string_equal(routes->engine, "turns");
	lr_routes_unref(routes);
	lr_topology_unref(torus);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_of_two_trunks_are_all_shortest),
		cmocka_unit_test(it_beats_updn_outside_trees),
		cmocka_unit_test(slow_trunks_carry_less),
		cmocka_unit_test(the_lids_of_a_port_take_different_paths),
		cmocka_unit_test(bad_options_are_named),
		cmocka_unit_test(every_loss_is_repaired),
		cmocka_unit_test(new_trees_close_no_loop_with_those_that_are_stuck),
		cmocka_unit_test(a_stuck_switch_that_was_never_read_is_left_out_of_two_vls),
		cmocka_unit_test(new_trees_are_proven_with_the_tables_that_are_stuck),
		cmocka_unit_test(each_cable_and_switch_may_go_and_return),
		cmocka_unit_test(the_order_of_writes_counts_on_no_map_that_was_never_set),
		cmocka_unit_test(refining_leads_from_one_vl_to_the_quality_of_two),
		cmocka_unit_test(a_course_to_one_vl_leaves_no_cycle_among_departed_lids),
		cmocka_unit_test(damaged_trees_reach_the_bound),
		cmocka_unit_test(auto_takes_the_best_that_it_measured),
		cmocka_unit_test(a_mesh_that_passes_for_a_tree_is_still_searched),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
