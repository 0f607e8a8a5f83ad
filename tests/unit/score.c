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

static void set_speeds(struct lr_topology *topology, uint8_t of_hosts, uint8_t of_trunks)
{
	for (uint32_t p = 0; p < topology->port_count; p++) {
		bool trunk =
			p < lr_switch_port_count(topology) && topology->peer_switch[p] != LR_NONE;

		topology->ports[p].speed = trunk ? of_trunks : of_hosts;
	}
}

static struct lr_score score_of(const struct lr_routes *routes, struct lr_score_options options)
{
	struct lr_score score;

	lr_score_with(routes, &options, &score);
	free(score.loads);
	score.loads = NULL;
	return score;
}

/* As above, the middle shift puts two flows on the trunk, and the others one each way. */
static void bandwidth_follows_link_speeds(void **state)
{
	struct lr_routes *routes = routed_shortest(routed_fabric("hyperx sides=2 hosts=2", 1, 0));
	struct lr_score_options shift = { .pattern = LR_SHIFT };

	(void)state;
	set_speeds(routes->topology, LR_EDR, LR_HDR);
	assert_near(lr_ebb(routes, &(struct lr_score_options){ 0 }), 1);
	assert_int_equal(score_of(routes, shift).max_load, 4);
	set_speeds(routes->topology, LR_HDR, LR_EDR);
	assert_near(score_of(routes, shift).ebb, (0.75 + 0.25 + 0.75) / 3);
	set_speeds(routes->topology, LR_HDR, LR_SPEED_UNKNOWN);
	assert_near(score_of(routes, shift).ebb, 2.5 / 3);
	lr_routes_unref(routes);
}

static void a_slow_trunk_counts_for_more(void **state)
{
	struct lr_routes *routes = routed_shortest(routed_fabric("ring switches=5 hosts=1", 1, 0));
	struct lr_topology *topology = routes->topology;
	struct lr_port *port = &topology->ports[topology->link_port[0]];

	(void)state;
	set_speeds(topology, LR_HDR, LR_HDR);
	port->lanes = topology->ports[port->peer].lanes = 1;
	assert_int_equal(score_of(routes, (struct lr_score_options){ 0 }).max_load, 4 * 3);
	assert_int_equal(lr_max_load(topology, lr_routes_loads(routes), 100000), 2 * 3);
	lr_routes_unref(routes);
}

static void pairings_depend_on_the_seed_alone(void **state)
{
	struct lr_routes *routes =
		routed_shortest(routed_fabric("random switches=11 hosts=3", 1, 0));
	struct lr_score_options options = { .threads = 1, .pairings = 5, .seed = 7 };
	double ebb = lr_ebb(routes, &options);

	(void)state;
	options.threads = 3;
	assert_true(lr_ebb(routes, &options) == ebb && score_of(routes, options).ebb == ebb);
	options.seed++;
	assert_true(lr_ebb(routes, &options) != ebb);
	lr_routes_unref(routes);
}

/* Three hosts on each side of one trunk, of which the job has two. */
static void a_job_under_each_pattern(void **state)
{
	struct lr_routes *routes = routed_shortest(routed_fabric("hyperx sides=2 hosts=3", 1, 0));
	uint32_t ranks[4];
	struct lr_score_options job = { .hosts = ranks, .host_count = 4, .pattern = LR_RING };

	(void)state;
	for (uint32_t i = 0; i < 4; i++)
		ranks[i] = routed_host(routes->topology, i / 2, i % 2);

	struct lr_score score = score_of(routes, job);

	assert_true(score.pairs == 4 && score.max_load == 1 && score.ebb == 1);
	assert_near(score.mean_hops, 0.5);
	for (uint32_t i = 0; i < 4; i++)
		ranks[i] = routed_host(routes->topology, i % 2, i / 2);
	score = score_of(routes, job);
	assert_true(score.pairs == 4 && score.max_load == 2 && score.ebb == 0.5);
	job.pattern = LR_SHIFT;
	assert_near(score_of(routes, job).ebb, 2.0 / 3);
	job.pattern = LR_ALL_TO_ALL;
	score = score_of(routes, job);
	assert_true(score.pairs == 12 && score.max_load == 4 && score.ebb == 0.75);
	job.host_count = 1;
	for (job.pattern = LR_RANDOM; job.pattern <= LR_ALL_TO_ALL; job.pattern++) {
		score = score_of(routes, job);
		assert_true(!score.pairs && !score.max_load && score.ebb == 1);
	}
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
		cmocka_unit_test(bandwidth_follows_link_speeds),
		cmocka_unit_test(a_slow_trunk_counts_for_more),
		cmocka_unit_test(pairings_depend_on_the_seed_alone),
		cmocka_unit_test(a_job_under_each_pattern),
		cmocka_unit_test(loads_equal_those_of_walking_each_pair),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
