/* The order of table writes. switches_play checks the fabric after each one. */
#include "tests/unit/site.h"

#include <stdlib.h>
#include <string.h>

enum { STALE_LIDS = 2 * LR_LFT_BLOCK };

/* Tables in switches, with room for LIDs that nobody owns. */
struct held {
	struct lr_routes *routes;
	uint8_t **rows;
};

static struct held hold(const struct lr_routes *routes)
{
	struct lr_topology *topology = routes->topology;
	struct held held = { lr_routes_new(topology, routes->lid_count + STALE_LIDS),
			     lr_alloc(topology->switch_count, sizeof(uint8_t *)) };

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		held.rows[sw] =
			memcpy(lr_lft(held.routes, sw), lr_lft(routes, sw), routes->lid_count);
	return held;
}

static struct played play(struct held held, struct lr_routes *wanted, unsigned short seed[3])
{
	struct played played =
		switches_play(wanted, held.rows, held.routes->lid_count, NULL, true, seed);

	lr_routes_unref(held.routes);
	lr_routes_unref(wanted);
	free(held.rows);
	return played;
}

/* All but one cable in `init_share`, if that is not 0, are Active. */
static struct lr_topology *live_fabric(const char *shape, unsigned short seed[3],
				       uint32_t init_share)
{
	struct lr_topology *topology = routed_fabric(shape, seed[0], 0);

	for (uint32_t p = 0; p < topology->port_count; p++)
		if (topology->ports[p].peer < p)
			topology->ports[p].state = topology->ports[topology->ports[p].peer].state =
				init_share && !routed_random(seed, init_share) ? LR_STATE_INIT
									       : LR_STATE_ACTIVE;
	return topology;
}

static struct lr_routes *rooted_at(struct lr_topology *topology, uint32_t sw)
{
	struct lr_route_request request = { .topology = topology,
					    .engines = "updn",
					    .root_guids = &topology->nodes[sw].guid,
					    .root_count = 1 };
	struct lr_routes *routes;
	struct lr_verdict verdict;
	struct lr_error error;

	assert_int_equal(lr_route(&request, &routes, &verdict, &error), 0);
	lr_verdict_clear(&verdict);
	return routes;
}

static const char *const shapes[] = { "ring switches=9 hosts=7", "torus sides=3x4 hosts=5",
				      "random switches=12 degree=3 hosts=6" };

static void any_safe_tables_replace_any_others(void **state)
{
	(void)state;
	uint32_t lossless = 0, naive_loops = 0, rounds = 36;

	for (uint32_t round = 0; round < rounds; round++) {
		unsigned short seed[3] = { round };
		struct lr_topology *topology = live_fabric(shapes[round % 3], seed, round % 2 * 6);
		struct lr_routes *old = rooted_at(topology, 0),
				 *new = rooted_at(topology, 1 + round % 8);
		struct held mixed = hold(old);

		for (uint32_t sw = 0; sw < topology->switch_count; sw += 2)
			memcpy(mixed.rows[sw], lr_lft(new, sw), new->lid_count);
		naive_loops += switches_loop(mixed.routes, NULL);
		play(mixed, lr_routes_ref(new), seed);
		lossless += !play(hold(old), new, seed).withdrawn;
		lr_routes_unref(old);
		lr_topology_unref(topology);
	}
	/* Most of these mixes loop. With the root moved, often no order exists without withdrawing.
	 */
	assert_true(naive_loops > rounds / 2);
	assert_true(lossless >= rounds / 4);
}

static void garbage_gains_no_loop_on_its_way_out(void **state)
{
	(void)state;
	for (uint32_t round = 0; round < 24; round++) {
		unsigned short seed[3] = { round };
		struct lr_routes *wanted =
			routed_by(live_fabric(shapes[round % 3], seed, round % 2 * 4), "updn");
		struct held held = hold(wanted);
		uint32_t size = wanted->topology->switch_count * held.routes->lid_count;

		for (uint32_t count = 4U << round / 2; count; count--)
			held.routes->lft[routed_random(seed, size)] = routed_random(seed, 12);

		struct played played = play(held, wanted, seed);

		assert_true(!played.looped || played.waves <= 3);
	}
}

static void inherited_loops_are_gone_after_one_wave(void **state)
{
	(void)state;
	unsigned short seed[3] = { 1 };
	struct lr_routes *held = routed_shortest(live_fabric("ring hosts=1", seed, 0));
	struct lr_routes *wanted = routed_by(lr_topology_ref(held->topology), "updn");
	const uint8_t *rows[7];
	const uint32_t blocks[7] = { 1, 1, 1, 1, 1, 1, 1 };
	struct lr_transition transition;

	for (uint32_t sw = 0; sw < LR_COUNT(rows); sw++)
		rows[sw] = lr_lft(held, sw);
	assert_true(switches_loop(held, NULL));
	lr_order_writes(&(struct lr_order_request){ .wanted = wanted,
						    .installed = rows,
						    .installed_blocks = blocks },
			&transition);
	for (uint32_t i = 0; i < transition.first_write[1]; i++)
		memcpy(lr_lft(held, transition.writes[i].sw), transition.writes[i].entries,
		       LR_LFT_BLOCK);
	assert_false(switches_loop(held, NULL));
	lr_transition_clear(&transition);
	lr_routes_unref(wanted);
	lr_routes_unref(held);
}

static void a_cold_fabric_takes_one_wave_of_every_block(void **state)
{
	(void)state;
	struct lr_routes *wanted = routed_by(routed_fabric("ring hosts=20", 1, 0), "updn");
	const uint8_t *rows[7] = { NULL };
	const uint32_t blocks[7] = { 0 };
	struct lr_transition transition;

	lr_order_writes(&(struct lr_order_request){ .wanted = wanted,
						    .installed = rows,
						    .installed_blocks = blocks },
			&transition);
	assert_int_equal(transition.wave_count, 1);
	assert_int_equal(transition.waves_before_trunks, 1);
	assert_int_equal(transition.first_write[1], 7 * 3);
	assert_null(transition.interim);
	lr_transition_clear(&transition);
	lr_routes_unref(wanted);
}

static void a_returning_switch_is_written_before_routes_move_onto_it(void **state)
{
	(void)state;
	struct site *site = site_open("fat-tree radix=8", 1, 0, "ftree");
	uint32_t spine = site_node(site, "spine2");

	site_settle(site);
	site->gone[spine] = true;
	site_settle(site);
	memset(site->tables + (size_t)spine * site->lid_count, 1, site->lid_count);
	site->gone[spine] = false;
	site_settle(site);
	assert_int_equal(site->played.waves_before_trunks, 1);
	assert_true(site->played.waves > 1);
	assert_int_equal(site->played.writes, site->played.blocks);
	site_close(site);
}

/* Shortest paths on a ring of five, which have no cycle if VL1 goes from trunk to trunk. */
static struct lr_routes *on_two_vls(struct lr_topology *topology)
{
	struct lr_routes *routes = routed_shortest(lr_topology_ref(topology));

	routes->vl_map = lr_vl_map_by_kind(topology, (uint64_t[]){ 0, 0, 0, 1 });
	return routes;
}

static struct lr_transition order_from(const struct lr_routes *old, const struct lr_routes *new,
				       bool maps_unknown)
{
	const uint8_t **lfts = lr_list_lfts(old);
	struct lr_transition transition;

	lr_order_writes(
		&(struct lr_order_request){ .wanted = new,
					    .installed = lfts,
					    .installed_blocks = (uint32_t[]){ 1, 1, 1, 1, 1 },
					    .previous = old,
					    .maps_unknown = maps_unknown },
		&transition);
	free(lfts);
	return transition;
}

static void write_until_maps(struct held held, const struct lr_transition *transition)
{
	for (uint32_t i = 0; i < transition->first_write[transition->waves_before_maps]; i++)
		memcpy(held.rows[transition->writes[i].sw], transition->writes[i].entries,
		       LR_LFT_BLOCK);
}

static bool has_credit_loop(const struct lr_routes *routes)
{
	struct lr_verdict verdict;

	lr_verify(routes, &(struct lr_proof_options){ 0 }, &verdict);

	bool found = verdict.credit_loop || verdict.credit_loop_switch;

	lr_verdict_clear(&verdict);
	return found;
}

/* Whether the tables have a cycle on one VL at the moment when the maps are written. */
static bool loops_under_maps(const struct lr_routes *old, const struct lr_transition *transition)
{
	struct held held = hold(old);

	write_until_maps(held, transition);

	bool loops = switches_loop(held.routes, NULL);

	lr_routes_unref(held.routes);
	free(held.rows);
	return loops;
}

static uint32_t count_withdrawn(const struct lr_routes *routes,
				const struct lr_transition *transition)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < transition->first_write[transition->wave_count]; i++)
		for (uint32_t e = 0; e < routes->topology->end_count; e++)
			count += transition->writes[i].entries[routes->topology->ends[e].lid] ==
				 LR_NO_ROUTE;
	return count;
}

static void maps_change_only_under_tables_that_need_none(void **state)
{
	(void)state;
	unsigned short seed[3] = { 1 };
	struct lr_topology *topology = live_fabric("ring switches=5 hosts=1", seed, 0);
	struct lr_routes *tables[] = { rooted_at(topology, 0), on_two_vls(topology) };

	assert_true(switches_loop(tables[1], NULL));
	for (uint32_t i = 0; i < 8; i++) {
		bool from_two = i & 1, to_two = i & 2, unknown = i & 4;
		struct lr_transition transition =
			order_from(tables[from_two], tables[to_two], unknown);

		assert_int_equal(transition.maps_may_change, !from_two || !to_two || unknown);
		assert_true(transition.waves_before_maps <= transition.waves_before_trunks);
		if (transition.maps_may_change)
			assert_false(loops_under_maps(tables[from_two], &transition));
		if (!unknown)
			assert_int_equal(count_withdrawn(tables[0], &transition), 0);
		lr_transition_clear(&transition);
	}
	lr_routes_unref(tables[0]);
	lr_routes_unref(tables[1]);
	lr_topology_unref(topology);
}

/* A new manager finds that a switch refuses its maps, and gives up the second VL there. */
static void a_cable_loses_a_vl_only_once_no_cycle_needs_it(void **state)
{
	(void)state;
	uint32_t at_risk = 0;

	for (unsigned short round = 1; round <= 12; round++) {
		unsigned short seed[3] = { round };
		struct lr_topology *then =
			live_fabric("random switches=14 degree=3 hosts=1", seed, 0);
		struct lr_topology *now = lr_topology_copy(then);
		const struct lr_node *refuser = &now->nodes[round];

		for (uint32_t number = 1; number <= refuser->port_count; number++)
			now->ports[refuser->first_port + number].unmapped = true;

		struct lr_routes *old = routed_by(then, "turns"), *new = routed_by(now, "turns");
		struct held held = hold(old);
		struct lr_transition transition;
		uint32_t blocks[14];

		for (size_t sw = 0; sw < LR_COUNT(blocks); sw++)
			blocks[sw] = 1;
		held.routes->vl_map = lr_vl_map_ref(new->vl_map);
		at_risk += has_credit_loop(held.routes);
		lr_order_writes(
			&(struct lr_order_request){ .wanted = new,
						    .installed = (const uint8_t *const *)held.rows,
						    .installed_blocks = blocks },
			&transition);
		write_until_maps(held, &transition);
		assert_false(has_credit_loop(held.routes));
		lr_transition_clear(&transition);
		lr_routes_unref(held.routes);
		free(held.rows);
		lr_routes_unref(old);
		lr_routes_unref(new);
	}
	assert_true(at_risk > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_safe_tables_replace_any_others),
		cmocka_unit_test(garbage_gains_no_loop_on_its_way_out),
		cmocka_unit_test(inherited_loops_are_gone_after_one_wave),
		cmocka_unit_test(a_cold_fabric_takes_one_wave_of_every_block),
		cmocka_unit_test(a_returning_switch_is_written_before_routes_move_onto_it),
		cmocka_unit_test(maps_change_only_under_tables_that_need_none),
		cmocka_unit_test(a_cable_loses_a_vl_only_once_no_cycle_needs_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
