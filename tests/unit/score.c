#include "libroute/tables/score.h"

#include "tests/unit/routed.h"

#include <stdlib.h>

static void assert_near(double value, double expected)
{
	assert_float_equal(value, expected, 1e-6);
}

/* On a ring of five, each switch has two others one trunk away and two that are two away. */
static void shortest_paths_on_a_ring(void **state)
{
	struct lr_routes *routes = routed_shortest(routed_fabric("ring switches=5 hosts=1", 1, 0));
	struct lr_score score;

	(void)state;
	lr_score(routes, 0, &score);
	assert_int_equal(score.pairs, 20);
	assert_near(score.mean_hops, 1.5);
	assert_int_equal(score.max_hops, 2);
	assert_near(score.stretch, 1);
	assert_int_equal(score.max_load, 3);
	assert_near(score.mean_load, 3);
	assert_near(score.shift_bw, 0);
	lr_score_clear(&score);
	lr_routes_unref(routes);
}

/* One pair each way may not turn at the last switch, and crosses three trunks instead of two. */
static void detours_stretch_paths(void **state)
{
	struct lr_routes *routes =
		routed_by(routed_fabric("ring switches=5 hosts=1", 1, 0), "updn");
	struct lr_score score;

	(void)state;
	lr_score(routes, 0, &score);
	assert_near(score.stretch, 32.0 / 30);
	assert_int_equal(score.max_hops, 3);
	lr_score_clear(&score);
	lr_routes_unref(routes);
}

/*
 * Two switches with two hosts each share one trunk. Of the three pairings one stays local and two
 * put two flows on it; of the three shifts only the middle one does.
 */
static void bandwidth_over_one_trunk(void **state)
{
	struct lr_routes *routes = routed_shortest(routed_fabric("hyperx sides=2 hosts=2", 1, 0));
	struct lr_score score;

	(void)state;
	routes->host_order = lr_alloc(4, sizeof(*routes->host_order));
	for (uint32_t i = 0; i < 4; i++)
		routes->host_order[routes->host_order_count++] =
			routed_host(routes->topology, i / 2, i % 2);
	lr_score(routes, 0, &score);
	assert_float_equal(score.ebb, 2.0 / 3, 0.06);
	assert_near(score.shift_bw, 2.5 / 3);
	lr_score_clear(&score);
	lr_routes_unref(routes);
}

static uint64_t *loads_by_walking(const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	uint64_t *loads = lr_alloc(topology->port_count, sizeof(*loads));

	for (uint32_t pair = 0; pair < topology->end_count * topology->end_count; pair++) {
		uint32_t from = pair / topology->end_count, to = pair % topology->end_count;
		uint32_t exits[LR_MAX_HOPS], count;

		if (topology->ends[from].kind == LR_DEST_HOST &&
		    topology->ends[to].kind == LR_DEST_HOST &&
		    routed_walk(routes, from, to, lr_path_dlid(routes, from, to), exits, &count))
			while (count)
				loads[exits[--count]]++;
	}
	return loads;
}

static void loads_equal_those_of_walking_each_pair(void **state)
{
	unsigned short seed[3] = { 0 };

	(void)state;
	for (uint32_t round = 0; round < 20; round++) {
		struct lr_routes *routes = routed_shortest(
			routed_fabric("random switches=12 aggregation=1", round, 1));
		const struct lr_topology *topology = routes->topology;

		routes->path_lid = lr_alloc(topology->switch_count, topology->end_count);
		for (uint32_t i = 0; i < topology->switch_count * topology->end_count; i++)
			routes->path_lid[i] = routed_random(seed, 2);
		for (uint32_t i = 0; i < 4 * round; i++)
			routes->lft[routed_random(seed, 12 * routes->lid_count)] = i % 10;

		uint64_t *loads = lr_port_loads(routes, 1 + round % 3);
		uint64_t *expected = loads_by_walking(routes);

		assert_memory_equal(loads, expected, topology->port_count * sizeof(*loads));
		free(loads);
		free(expected);
		lr_routes_unref(routes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shortest_paths_on_a_ring),
		cmocka_unit_test(detours_stretch_paths),
		cmocka_unit_test(bandwidth_over_one_trunk),
		cmocka_unit_test(loads_equal_those_of_walking_each_pair),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
