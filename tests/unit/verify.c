/* Plants one fault at a time, and checks what the verifier makes of it. */
#include "libroute/proof/trace.h"
#include "tests/unit/routed.h"

#include <stdlib.h>
#include <string.h>

enum { RING = 7 };

struct bench {
	struct lr_routes *routes;
	const struct lr_topology *topology;
	struct lr_proof_options options;
	struct lr_verdict verdict;
};

static struct bench *use(void **state, struct lr_routes *routes)
{
	struct bench *bench = lr_alloc(1, sizeof(*bench));

	bench->routes = routes;
	bench->topology = routes->topology;
	return *state = bench;
}

static struct bench *safe_ring(void **state, uint8_t lmc)
{
	return use(state, routed_by(routed_fabric("ring switches=7", 1, lmc), "updn"));
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	lr_verdict_clear(&bench->verdict);
	lr_routes_unref(bench->routes);
	free(bench);
	return 0;
}

static const struct lr_verdict *verify(struct bench *bench)
{
	lr_verdict_clear(&bench->verdict);
	lr_verify(bench->routes, &bench->options, &bench->verdict);
	return &bench->verdict;
}

static const struct lr_violation *expect(struct bench *bench, enum lr_violation_kind kind,
					 bool refusal)
{
	const struct lr_verdict *verdict = verify(bench);

	assert_int_equal(verdict->verified, !refusal);
	assert_true(verdict->violation_count > 0);
	assert_int_equal(verdict->violations[0].kind, kind);
	assert_int_equal(verdict->violations[0].refusal, refusal);
	return &verdict->violations[0];
}

/* Makes switch 0 and a neighbour send a LID to each other. */
static void plant_ping_pong(struct bench *bench, uint16_t lid)
{
	const struct lr_topology *topology = bench->topology;

	lr_lft(bench->routes, 0)[lid] = topology->link_port[0];
	lr_lft(bench->routes, topology->link_peer[0])[lid] =
		topology->link_port[topology->link_reverse[0]];
}

static void hole_in_the_last_lid_of_a_host_is_refused(void **state)
{
	struct bench *bench = safe_ring(state, 2);
	uint32_t host = routed_host(bench->topology, 3, 0);

	assert_int_equal(verify(bench)->violation_count, 0);
	lr_lft(bench->routes, 3)[bench->topology->ends[host].lid + 3] = LR_NO_ROUTE;

	const struct lr_violation *fault = expect(bench, LR_BLACK_HOLE, true);

	assert_mentions(fault->text, lr_end_label(bench->topology, host).text);
	assert_mentions(fault->text, lr_node_label(bench->topology, 3).text);
	assert_int_equal(bench->verdict.unreachable, 2 * RING - 1);
	assert_int_equal(bench->verdict.unreachable_switch, RING);
}

static void delivery_to_the_wrong_host_is_refused(void **state)
{
	struct bench *bench = safe_ring(state, 0);
	const struct lr_end *host = &bench->topology->ends[routed_host(bench->topology, 3, 0)];

	lr_lft(bench->routes, 3)[host->lid] = host[1].switch_port;
	assert_mentions(expect(bench, LR_BLACK_HOLE, true)->text, "delivers it to");
}

static void shared_lid_is_refused(void **state)
{
	struct bench *bench = safe_ring(state, 0);
	struct lr_end *ends = bench->routes->topology->ends;
	struct lr_end *thief = &ends[routed_host(bench->topology, 3, 0)];

	thief->lid = ends[routed_host(bench->topology, 4, 0)].lid;
	lr_lft(bench->routes, 3)[thief->lid] = thief->switch_port;
	expect(bench, LR_BLACK_HOLE, true);
}

static void lid_beyond_the_tables_is_refused(void **state)
{
	struct bench *bench = safe_ring(state, 0);

	bench->routes->topology->ends[routed_host(bench->topology, 3, 0)].lid = 5000;
	assert_mentions(expect(bench, LR_BLACK_HOLE, true)->text, "LID 5000");
}

static void hole_to_a_switch_is_a_warning_unless_the_manager_needs_it(void **state)
{
	struct bench *bench = safe_ring(state, 0);
	const struct lr_topology *topology = bench->topology;

	lr_lft(bench->routes, 3)[topology->ends[0].lid] = LR_NO_ROUTE;
	expect(bench, LR_BLACK_HOLE, false);
	bench->options.manager_guid = topology->ends[routed_host(topology, 0, 1)].guid;
	expect(bench, LR_BLACK_HOLE, false);
	bench->options.manager_guid = topology->ends[routed_host(topology, 3, 1)].guid;
	expect(bench, LR_BLACK_HOLE, true);
	bench->options.manager_guid = topology->ends[0].guid;
	expect(bench, LR_BLACK_HOLE, true);
}

static void forwarding_loop_is_refused(void **state)
{
	struct bench *bench = safe_ring(state, 0);

	plant_ping_pong(bench, bench->topology->ends[routed_host(bench->topology, 3, 0)].lid);
	assert_int_equal(expect(bench, LR_FORWARDING_LOOP, true)->channel_count, 2);
	assert_true(bench->verdict.forwarding_loop);
}

static void absent_host_may_be_unreachable_but_may_not_loop(void **state)
{
	struct lr_topology *whole = routed_fabric("ring switches=7", 1, 0);
	struct lr_builder *builder = lr_builder_from(whole);
	uint8_t number = whole->ends[routed_host(whole, 3, 0)].switch_port;

	lr_builder_disconnect(builder, 3, number);
	lr_builder_add_absent(builder, 0xab5e, 40, 0, whole->nodes[3].guid, number);
	lr_topology_unref(whole);

	struct bench *bench = use(state, routed_by(routed_finish(builder), "updn"));

	lr_lft(bench->routes, 0)[40] = LR_NO_ROUTE;
	assert_int_equal(verify(bench)->violation_count, 0);
	plant_ping_pong(bench, 40);
	expect(bench, LR_FORWARDING_LOOP, true);
}

static void credit_loop_names_every_switch_and_port(void **state)
{
	struct bench *bench = use(state, routed_shortest(routed_fabric("ring switches=7", 1, 0)));
	const struct lr_violation *fault = expect(bench, LR_CREDIT_LOOP, true);

	assert_int_equal(fault->channel_count, RING);
	for (uint32_t i = 0; i < RING; i++)
		assert_mentions(fault->text,
				lr_port_label(bench->topology, fault->channels[i].port).text);
}

/* One group that spans the ring, but for the cable of one link. */
static struct lr_multicast *open_ring(struct lr_topology *topology, uint32_t gap)
{
	struct lr_branch *branches = lr_alloc(RING, sizeof(*branches));

	for (uint32_t sw = 0; sw < RING; sw++) {
		branches[sw] = (struct lr_branch){ .sw = sw, .mlid = LR_FIRST_MLID };
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			if (l != gap && topology->link_reverse[l] != gap)
				branches[sw].ports[0] |= UINT64_C(1) << topology->link_port[l];
	}
	return lr_multicast_new(topology, branches, RING);
}

/* Up and down on a ring forbids only the turns through the last switch of the order. */
static void multicast_that_makes_the_forbidden_turn_is_refused(void **state)
{
	struct bench *bench = safe_ring(state, 0);
	struct lr_topology *topology = bench->routes->topology;
	uint32_t last = bench->routes->switch_order[RING - 1];

	for (uint32_t gap = 0; gap < topology->link_count; gap++) {
		struct lr_multicast *multicast = open_ring(topology, gap);
		bool safe = topology->link_peer[gap] == last ||
			    topology->link_peer[topology->link_reverse[gap]] == last;
		struct lr_error error;

		bench->options.multicast = multicast;
		assert_int_equal(verify(bench)->verified, safe);
		assert_int_equal(!lr_verify_multicast(bench->routes, multicast, &error), safe);
		if (!safe)
			assert_mentions(error.text, "credit loop with multicast");
		lr_multicast_unref(multicast);
	}
}

/* The tables forbid the turn that closes the ring on SL 0, but not on SL 1. */
static void multicast_is_proven_on_the_sls_of_the_policy(void **state)
{
	struct lr_routes *routes = safe_ring(state, 0)->routes;
	struct lr_topology *topology = routes->topology;
	uint32_t last = routes->switch_order[RING - 1], link = topology->first_link[last];
	uint8_t left = topology->link_port[link], right = topology->link_port[link + 1];
	struct lr_multicast *multicast =
		open_ring(topology, topology->first_link[routes->switch_order[0]]);
	struct lr_error error;

	uint32_t side = topology->nodes[last].port_count + 1;
	uint64_t *pairs = lr_alloc(lr_port_pairs(topology, last), sizeof(*pairs));

	pairs[left * side + right] = pairs[right * side + left] = LR_VL_DROP;
	routes->vl_map = lr_vl_map_new(topology);
	lr_vl_map_set(routes->vl_map, last, pairs);
	free(pairs);
	assert_int_equal(lr_verify_multicast(routes, multicast, &error), 0);
	routes->policy_sls = 1 << 1;
	assert_int_not_equal(lr_verify_multicast(routes, multicast, &error), 0);
	assert_mentions(error.text, "credit loop with multicast");
	lr_multicast_unref(multicast);
}

static void policy_sl_that_the_tables_drop_is_refused(void **state)
{
	struct bench *bench = safe_ring(state, 0);
	struct lr_routes *routes = bench->routes;
	uint64_t map = LR_VL_DROP << 4 * 3;

	routes->vl_map = lr_vl_map_by_kind(routes->topology, (uint64_t[]){ map, map, map, map });
	bench->options.policy_sls = 1 << 2;
	assert_int_equal(verify(bench)->violation_count, 0);
	bench->options.policy_sls = 1 << 3;
	assert_mentions(expect(bench, LR_BLACK_HOLE, true)->text, "SL 3 to VL 15");
}

/* A map for each pair of 254 ports would take half a megabyte a switch. */
static void ports_that_map_alike_share_their_maps(void **state)
{
	struct lr_topology *topology = safe_ring(state, 0)->routes->topology;
	struct lr_vl_map *map = lr_vl_map_new(topology);
	struct lr_vl_map *by_kind = lr_vl_map_by_kind(topology, (uint64_t[]){ 1, 2, 3, 4 });
	size_t count = lr_port_pairs(topology, 0);
	uint64_t *pairs = lr_alloc(2 * count, sizeof(*pairs));

	assert_int_equal(map->switches[0].class_count, 1);
	lr_vl_map_get(by_kind, 0, pairs);
	lr_vl_map_set(map, 0, pairs);
	assert_int_equal(map->switches[0].class_count, 2);
	pairs[count - 2] = 5;
	lr_vl_map_set(map, 0, pairs);
	lr_vl_map_get(map, 0, pairs + count);
	assert_memory_equal(pairs, pairs + count, count * sizeof(*pairs));
	free(pairs);
	lr_vl_map_unref(by_kind);
	lr_vl_map_unref(map);
}

/* The tables span several blocks, and every third entry in turn is sent out of every port. */
static void wrong_entry_is_judged_alike_with_and_without_the_order(void **state)
{
	struct bench *bench =
		use(state,
		    routed_by(routed_fabric("random switches=6 degree=3 hosts=1", 1, 4), "updn"));
	struct lr_routes *routes = bench->routes;
	uint32_t *order = routes->switch_order;
	uint32_t faulty = 0;

	assert_true(routes->lid_count > LR_LFT_BLOCK);
	bench->options.threads = 1;
	for (uint32_t i = 0; i < 6 * routes->lid_count; i += 3) {
		uint8_t right = routes->lft[i];

		for (uint8_t port = 0; port <= 5; port++) {
			routes->lft[i] = port;
			routes->switch_order = NULL;

			uint32_t faults = verify(bench)->violation_count;

			routes->switch_order = order;
			assert_int_equal(verify(bench)->violation_count, faults);
			faulty += faults > 0;
		}
		routes->lft[i] = right;
	}
	assert_true(faulty > 0);
}

static void verdict_is_the_same_for_any_thread_count(void **state)
{
	struct bench *bench =
		use(state, routed_shortest(routed_fabric("random switches=100 hosts=4", 1, 0)));
	unsigned short seed[3] = { 0 };
	struct lr_verdict alone;

	for (int i = 0; i < 200; i++)
		bench->routes->lft[routed_random(seed, 100 * bench->routes->lid_count)] = i % 9;
	lr_verify(bench->routes, &(struct lr_proof_options){ .threads = 1 }, &alone);
	bench->options.threads = 4;
	assert_int_equal(verify(bench)->unreachable, alone.unreachable);
	assert_int_equal(bench->verdict.violation_count, alone.violation_count);
	assert_true(alone.unreachable && alone.forwarding_loop && alone.credit_loop);
	for (uint32_t i = 0; i < alone.violation_count; i++)
		assert_string_equal(bench->verdict.violations[i].text, alone.violations[i].text);
	lr_verdict_clear(&alone);
}

static void assert_rows_agree_with_trace(struct lr_routes *routes)
{
	struct lr_trace trace = {
		.routes = routes, .workers = 1, .manager = LR_NONE, .fixed_sls = 1
	};
	struct lr_cdg *cdg = lr_cdg_of_routes(routes);

	lr_trace_run(&trace);
	lr_cdg_merge(trace.other_cdg, trace.host_cdg->next);
	assert_true(cdg->words > 1);
	assert_int_equal(cdg->words, trace.other_cdg->words);
	assert_memory_equal(cdg->next, trace.other_cdg->next,
			    (size_t)cdg->row_count * cdg->words * sizeof(*cdg->next));
	lr_trace_clear(&trace);
	lr_cdg_free(cdg);
	lr_routes_forget(routes);
}

static void wide_switches_have_the_same_turns_by_rows_as_by_trace(void **state)
{
	struct bench *bench =
		use(state, routed_shortest(routed_fabric("fat-tree levels=2 radix=70", 1, 0)));

	assert_rows_agree_with_trace(bench->routes);
	bench->routes->vl_map = lr_vl_map_paired(bench->routes->topology);
	assert_rows_agree_with_trace(bench->routes);
}

/* The ring has more switches than a block has LIDs, and ways of many hops. */
static void loop_to_any_switch_is_found(void **state)
{
	struct bench *bench =
		use(state, routed_by(routed_fabric("ring switches=70 hosts=1", 1, 0), "updn"));
	const struct lr_topology *topology = bench->topology;
	uint32_t count = topology->switch_count;
	size_t size = (size_t)count * bench->routes->lid_count;
	uint8_t *right = lr_copy(bench->routes->lft, size, 1);

	for (uint32_t sw = 1; sw < count; sw++) {
		if (sw == topology->link_peer[0])
			continue;
		plant_ping_pong(bench, topology->ends[topology->first_end[sw]].lid);
		assert_true(verify(bench)->forwarding_loop);
		assert_true(bench->verdict.unreachable_switch > 0);
		memcpy(bench->routes->lft, right, size);
	}
	free(right);
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(hole_in_the_last_lid_of_a_host_is_refused),
		TEST(delivery_to_the_wrong_host_is_refused),
		TEST(shared_lid_is_refused),
		TEST(lid_beyond_the_tables_is_refused),
		TEST(hole_to_a_switch_is_a_warning_unless_the_manager_needs_it),
		TEST(forwarding_loop_is_refused),
		TEST(absent_host_may_be_unreachable_but_may_not_loop),
		TEST(credit_loop_names_every_switch_and_port),
		TEST(multicast_that_makes_the_forbidden_turn_is_refused),
		TEST(multicast_is_proven_on_the_sls_of_the_policy),
		TEST(policy_sl_that_the_tables_drop_is_refused),
		TEST(ports_that_map_alike_share_their_maps),
		TEST(wrong_entry_is_judged_alike_with_and_without_the_order),
		TEST(verdict_is_the_same_for_any_thread_count),
		TEST(wide_switches_have_the_same_turns_by_rows_as_by_trace),
		TEST(loop_to_any_switch_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
