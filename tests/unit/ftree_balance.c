/* How well the ftree engine spreads traffic, on whole trees and on real-life ones. */
#include "tests/unit/ftree_fabric.h"

#include <stdio.h>
#include <stdlib.h>

static void whole_trees_carry_every_shift_at_full_speed(void **state)
{
	static const struct {
		const char *shape;
		uint32_t levels, hosts_per_leaf;
	} trees[] = {
		{ "fat-tree radix=12", 2, 6 },
		{ "fat-tree radix=12 pods=5", 2, 6 },
		{ "fat-tree radix=12 parallel=2", 2, 6 },
		{ "fat-tree levels=3 radix=8", 3, 4 },
		{ "fat-tree levels=3 radix=8 pods=2", 3, 4 },
		{ "fat-tree levels=3 radix=8 parallel=2", 3, 4 },
		{ "fat-tree levels=3 radix=8 aggregation=1", 3, 4 },
		{ "fat-tree levels=4 radix=6", 4, 3 },
		{ "fat-tree levels=5 radix=4", 5, 2 },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(trees); i++) {
		struct lr_routes *routes = route_fabric(plain_fabric(trees[i].shape, i));
		uint32_t hosts = routes->topology->host_count;

		assert_int_equal(figure_of(routes, "levels"), trees[i].levels);
		assert_int_equal(figure_of(routes, "spread_hosts"), 0);

		struct lr_score score = score_routes(routes);

		assert_true(score.shift_bw == 1);
		assert_true(score.stretch == 1);
		assert_int_equal(score.max_load, hosts - trees[i].hosts_per_leaf);
	}
}

static void a_tapered_tree_fills_its_uplinks_with_shift_traffic(void **state)
{
	/* Nine hosts share six uplinks. */
	struct lr_score score =
		score_routes(route_fabric(plain_fabric("fat-tree radix=15 hosts=9 pods=12", 1)));

	(void)state;
	assert_true(score.shift_bw > 0.95 * 6 / 9);
	assert_in_range(score.max_load, 1, 2 * 99);
}

static void the_host_of_a_lost_cable_is_spread_over_the_others(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct lr_routes *routes =
			route_fabric(plain_fabric("fat-tree radix=24 failed=1", seed));

		assert_int_equal(figure_of(routes, "spread_hosts"), 1);

		struct lr_score score = score_routes(routes);

		/* Moving it to one other cable would put 2 * 276 pairs there. */
		assert_in_range(score.max_load, 276, 276 * 3 / 2);
		assert_true(score.shift_bw > 0.98);
	}
}

static void damage_costs_little_more_than_the_cables_lost(void **state)
{
	struct lr_score whole =
		score_routes(route_fabric(plain_fabric("fat-tree levels=3 radix=12", 1)));

	(void)state;
	for (uint64_t seed = 1; seed <= 4; seed++) {
		struct lr_score score = score_routes(
			route_fabric(plain_fabric("fat-tree levels=3 radix=12 failed=2%", seed)));

		assert_true(score.ebb > 0.95 * whole.ebb);
		assert_true(score.shift_bw > 0.88);
		assert_true(score.stretch < 1.001);
	}
}

/* The pairs that cross the first cable between two switches, from the first to the second. */
static uint64_t load_between(const struct lr_routes *routes, const char *from, const char *to)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t sw = switch_named(topology, from), other = switch_named(topology, to);
	uint64_t *loads = lr_port_loads(routes, 1), load = 0;

	for (uint32_t link = topology->first_link[sw + 1]; link-- > topology->first_link[sw];)
		if (topology->link_peer[link] == other)
			load = loads[topology->nodes[sw].first_port + topology->link_port[link]];
	free(loads);
	return load;
}

static void a_spine_twice_as_fast_takes_twice_the_traffic(void **state)
{
	struct site site = site_open("fat-tree radix=9 hosts=5 speed=EDR", 1);
	uint32_t fast = site_switch(&site, "spine2");

	(void)state;
	for (uint8_t port = 1; port <= 9; port++)
		site_set_speed(&site, fast, port, LR_HDR);

	struct lr_routes *routes = route_fabric(site_close(&site, 0));

	assert_int_equal(load_between(routes, "leaf3", "spine1"), 40);
	assert_int_equal(load_between(routes, "leaf3", "spine2"), 80);
	assert_int_equal(load_between(routes, "spine2", "leaf3"), 80);
	lr_routes_unref(routes);
}

static void a_slow_cable_takes_no_more_than_its_share(void **state)
{
	struct site site = site_open("fat-tree radix=16 speed=EDR", 1);
	uint32_t leaf = site_switch(&site, "leaf3");

	(void)state;
	site_set_speed(&site, leaf, site_port(&site, leaf, site_switch(&site, "spine2")), LR_SDR);

	struct lr_routes *routes = route_fabric(site_close(&site, 0));

	/* A healthy cable carries 120. */
	assert_in_range(load_between(routes, "leaf3", "spine2"), 0, 120 / 4);
	assert_in_range(load_between(routes, "spine2", "leaf3"), 0, 120 / 4);
	lr_routes_unref(routes);
}

static void leaves_avoid_a_spine_that_has_lost_most_uplinks(void **state)
{
	struct site site = site_open("fat-tree levels=3 radix=12", 1);
	uint32_t spine = site_switch(&site, "spine0");

	(void)state;
	for (int i = 1; i < 6; i++) {
		char core[16];

		snprintf(core, sizeof(core), "core%d", i);
		lr_builder_disconnect(site.builder, spine,
				      site_port(&site, spine, site_switch(&site, core)));
	}
	/* Its last uplink would otherwise carry six hosts' worth, of 426 pairs each. */
	assert_in_range(score_routes(route_fabric(site_close(&site, 0))).max_load, 426, 2 * 426);
}

static void storage_on_spines_and_cores_changes_no_level(void **state)
{
	struct site site = site_open("fat-tree levels=3 radix=12", 1);

	(void)state;
	for (uint32_t sw = 0; sw < site.plan->switch_count; sw++)
		if (site.plan->nodes[sw].name[0] != 'l')
			site_add_hosts(&site, sw, 1);

	struct lr_routes *routes = route_fabric(site_close(&site, 0));

	assert_int_equal(figure_of(routes, "levels"), 3);
	assert_int_equal(figure_of(routes, "leaves"), 72);
	for (uint32_t i = 0; i < routes->host_order_count; i++) {
		const struct lr_topology *topology = routes->topology;
		char kind = topology->nodes[topology->ends[routes->host_order[i]].sw].name[0];

		assert_int_equal(kind == 'l', i < 432);
	}
	lr_routes_unref(routes);
}

static void empty_leaves_and_pods_stay_leaves_and_pods(void **state)
{
	static const char *const empty[] = {
		"leaf0", "leaf1", "leaf2", "leaf3", "leaf9", "leaf14"
	};
	struct site site = site_open("fat-tree levels=3 radix=8", 1);

	(void)state;
	for (size_t i = 0; i < LR_COUNT(empty); i++)
		site_keep_hosts(&site, site_switch(&site, empty[i]), 0);
	site_keep_hosts(&site, site_switch(&site, "leaf20"), 1);

	struct lr_routes *routes = route_fabric(site_close(&site, 0));

	assert_int_equal(figure_of(routes, "levels"), 3);
	assert_int_equal(figure_of(routes, "leaves"), 32);
	assert_true(score_routes(routes).shift_bw > 0.95);
}

static void a_stray_cable_does_not_merge_two_pods(void **state)
{
	struct site site = site_open("fat-tree levels=3 radix=12 pods=2", 1);

	(void)state;
	site_add_cable(&site, site_switch(&site, "leaf0"), site_switch(&site, "spine8"));

	struct lr_routes *routes = route_fabric(site_close(&site, 0));

	assert_int_equal(figure_of(routes, "levels"), 3);
	/* It carries one leaf's 6 * 36 pairs; the other leaves still use the cores. */
	assert_in_range(score_routes(routes).max_load, 66, 6 * 36);
}

static void assert_lids_part_ways(const struct lr_routes *routes, uint32_t from, uint32_t to)
{
	const struct lr_end *end = &routes->topology->ends[to];
	const uint8_t *entries = lr_lft(routes, routes->topology->ends[from].sw) + end->lid;

	for (uint32_t i = 0; i < 1U << end->lmc; i++)
		for (uint32_t j = 0; j < i; j++)
			assert_int_not_equal(entries[i], entries[j]);
}

static void the_lids_of_a_port_take_different_paths(void **state)
{
	static const char *const shapes[] = {
		"fat-tree levels=3 radix=8",
		"fat-tree radix=16 failed=3",
		"fat-tree radix=16 hosts=6 failed=3",
		"fat-tree radix=16 hosts=10",
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(shapes); i++) {
		struct site site = site_open(shapes[i], i);
		struct lr_routes *routes = route_fabric(site_close(&site, 2));
		const struct lr_end *ends = routes->topology->ends;
		const uint32_t *hosts = routes->host_order;

		for (uint32_t a = 0; a < routes->host_order_count; a++)
			for (uint32_t b = 0; b < routes->host_order_count; b++)
				if (ends[hosts[a]].sw != ends[hosts[b]].sw)
					assert_lids_part_ways(routes, hosts[a], hosts[b]);
		assert_true(score_routes(routes).shift_bw == 1 || i);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whole_trees_carry_every_shift_at_full_speed),
		cmocka_unit_test(a_tapered_tree_fills_its_uplinks_with_shift_traffic),
		cmocka_unit_test(the_host_of_a_lost_cable_is_spread_over_the_others),
		cmocka_unit_test(damage_costs_little_more_than_the_cables_lost),
		cmocka_unit_test(a_spine_twice_as_fast_takes_twice_the_traffic),
		cmocka_unit_test(a_slow_cable_takes_no_more_than_its_share),
		cmocka_unit_test(leaves_avoid_a_spine_that_has_lost_most_uplinks),
		cmocka_unit_test(storage_on_spines_and_cores_changes_no_level),
		cmocka_unit_test(empty_leaves_and_pods_stay_leaves_and_pods),
		cmocka_unit_test(a_stray_cable_does_not_merge_two_pods),
		cmocka_unit_test(the_lids_of_a_port_take_different_paths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
