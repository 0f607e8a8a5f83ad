/* Routes that follow a changing fabric. site_settle checks each step and each write. */
#include "libroute/repair/repair.h"

#include "libroute/plan/reorder.h"
#include "libroute/repair/rule.h"
#include "libroute/tables/score.h"
#include "tests/unit/routed.h"
#include "tests/unit/site.h"

#include <stdlib.h>
#include <string.h>

static const char tree[] = "fat-tree levels=3 radix=6 pods=3";

static struct site *boot(const char *shape, uint8_t lmc, const char *engine)
{
	struct site *site = site_open(shape, 1, lmc, engine);

	site_settle(site);
	return site;
}

static void set(struct site *site, bool *flag, bool value)
{
	*flag = value;
	site_settle(site);
}

static uint64_t max_load(const struct lr_routes *routes)
{
	struct lr_score score;

	lr_score(routes, 1, &score);

	uint64_t load = score.max_load;

	lr_score_clear(&score);
	return load;
}

static uint64_t fresh_max_load(const struct site *site)
{
	struct lr_routes *fresh =
		routed_by(lr_topology_ref(site->update.routes->topology), site->engine);
	uint64_t load = max_load(fresh);

	lr_routes_unref(fresh);
	return load;
}

/* Both routes have the plan's ports. */
static void assert_only_crossers_moved(const struct lr_routes *before,
				       const struct lr_routes *after, uint32_t port)
{
	const struct lr_topology *topology = before->topology;

	for (uint32_t pair = 0; pair < topology->end_count * topology->end_count; pair++) {
		uint32_t from = pair / topology->end_count, to = pair % topology->end_count;
		uint32_t old[LR_MAX_HOPS], new[LR_MAX_HOPS], old_count, new_count;
		bool crossed = false;

		if (topology->ends[from].kind != LR_DEST_HOST ||
		    topology->ends[to].kind != LR_DEST_HOST)
			continue;
		assert_true(routed_walk(before, from, to, topology->ends[to].lid, old, &old_count));
		assert_true(routed_walk(after, from, to, topology->ends[to].lid, new, &new_count));
		for (uint32_t i = 0; i < old_count; i++)
			crossed |= old[i] == port || old[i] == topology->ports[port].peer;
		assert_int_equal(new_count, old_count);
		assert_int_equal(memcmp(old, new, old_count * sizeof(*old)) != 0, crossed);
	}
}

static void each_trunk_moves_only_its_own_routes_and_gets_them_back(void **state)
{
	(void)state;
	struct site *site = boot(tree, 0, "ftree");
	struct lr_routes *home = lr_routes_ref(site->update.routes);

	for (uint32_t link = 0; link < site->plan->link_count; link++) {
		uint32_t port = site_trunk(site, link);

		if (link > site->plan->link_reverse[link])
			continue;
		set(site, link % 2 ? &site->cut[port] : &site->drained[port], true);
		assert_int_equal(site->update.kind, LR_UPDATE_REPAIRED);
		assert_only_crossers_moved(home, site->update.routes, port);
		site->cut[port] = false;
		set(site, &site->drained[port], false);
		assert_int_equal(lr_count_changes(site->update.routes, home), 0);
		assert_memory_equal(site->update.routes->host_order, home->host_order,
				    home->host_order_count * sizeof(uint32_t));
	}
	lr_routes_unref(home);
	site_close(site);
}

/* The tables are too large here for all traffic to be weighed. */
static void displaced_traffic_is_spread_in_a_large_tree(void **state)
{
	(void)state;
	struct site *site = site_open("fat-tree levels=3 radix=20", 1, 0, "ftree");

	site->unchecked = true;
	site_settle(site);

	uint64_t intact = max_load(site->update.routes);

	site->gone[site_node(site, "core3")] = true;
	set(site, &site->cut[site_cable(site, "leaf5", "spine7")], true);
	assert_int_equal(site->update.kind, LR_UPDATE_REPAIRED);
	assert_in_range(max_load(site->update.routes), intact, intact * 5 / 4);
	assert_int_equal(site->played.withdrawn, 0);
	site_close(site);
}

/* The switches are more than one thread takes at a time. */
static void gaps_and_strays_are_found_on_any_switch(void **state)
{
	(void)state;
	struct site *site = site_open("fat-tree levels=3 radix=20", 1, 0, "ftree");

	site->unchecked = true;
	site_settle(site);

	struct lr_routes *routes = site->update.routes;
	struct lr_topology *topology = routes->topology;
	uint32_t last = topology->switch_count - 1, unowned = lr_top_lid(topology) + 1;
	uint32_t lid_of_first = topology->ends[0].lid;
	uint32_t lid_of_last = topology->ends[topology->first_end[last]].lid;

	assert_true(unowned < routes->lid_count);
	lr_lft(routes, 0)[lid_of_last] = lr_lft(routes, last)[lid_of_first] = LR_NO_ROUTE;
	lr_lft(routes, last)[unowned] = 0;

	struct lr_routes *mended = lr_repair(&(struct lr_repair){ .topology = topology,
								  .base = routes,
								  .installed = routes,
								  .order = routes->switch_order });

	assert_int_not_equal(lr_lft(mended, 0)[lid_of_last], LR_NO_ROUTE);
	assert_int_not_equal(lr_lft(mended, last)[lid_of_first], LR_NO_ROUTE);
	assert_int_equal(lr_lft(mended, last)[unowned], LR_NO_ROUTE);
	lr_routes_unref(mended);
	site_close(site);
}

static void one_fault_heals_while_another_lasts(void **state)
{
	(void)state;
	struct site *site = boot("torus sides=4x4", 0, "updn");
	uint32_t first = site_cable(site, "sw0", "sw1"), second = site_cable(site, "sw10", "sw11");
	const uint8_t number = site->plan->ports[first].number;

	set(site, &site->cut[first], true);
	set(site, &site->cut[second], true);
	set(site, &site->cut[first], false);
	assert_int_equal(site->update.kind, LR_UPDATE_REPAIRED);
	assert_non_null(memchr(lr_lft(site->update.routes, site_node(site, "sw0")), number,
			       site->lid_count));
	site_settle(site);
	assert_int_equal(site->update.kind, LR_UPDATE_KEPT);
	assert_int_equal(site->played.writes, 0);
	site_close(site);
}

static void hosts_and_leaves_come_and_go_without_a_write(void **state)
{
	(void)state;
	struct site *site = boot(tree, 1, "ftree");
	uint32_t leaf = site_node(site, "leaf4");

	if (leaf == site->update.routes->switch_order[0])
		leaf = site_node(site, "leaf5");

	const uint32_t nodes[] = { site_node(site, "node00004 mlx5_0"), leaf };

	for (size_t i = 0; i < 2 * LR_COUNT(nodes); i++) {
		set(site, &site->gone[nodes[i / 2]], i % 2 == 0);
		assert_int_equal(site->played.writes, 0);
		assert_int_equal(site->update.routes->host_order_count,
				 site->update.routes->topology->host_count);
	}
	site_close(site);
}

static void a_new_host_is_balanced_and_moves_nobody(void **state)
{
	(void)state;
	struct site *site = site_open("fat-tree radix=8", 1, 0, "ftree");
	uint32_t host = site_node(site, "node00009 mlx5_0");
	uint32_t port = site_cable(site, "leaf2", "spine0");

	set(site, &site->gone[host], true);

	struct lr_routes *before = lr_routes_ref(site->update.routes);

	set(site, &site->gone[host], false);
	assert_int_equal(lr_count_changes(site->update.routes, before), site->plan->switch_count);
	assert_int_equal(max_load(site->update.routes), fresh_max_load(site));
	lr_routes_unref(before);

	before = lr_routes_ref(site->update.routes);
	set(site, &site->cut[port], true);
	set(site, &site->cut[port], false);
	assert_int_equal(lr_count_changes(site->update.routes, before), 0);
	lr_routes_unref(before);
	site_close(site);
}

static void what_was_missing_at_the_start_is_put_to_use(void **state)
{
	(void)state;
	static const char *const missing[] = { "core1", "spine4", "leaf2", NULL };

	for (size_t i = 0; i < LR_COUNT(missing); i++) {
		struct site *site = site_open(tree, 1, 0, "auto");
		bool *flag = missing[i] ? &site->gone[site_node(site, missing[i])]
					: &site->cut[site_cable(site, "leaf0", "spine1")];

		set(site, flag, true);
		set(site, flag, false);
		site_converge(site, UINT32_MAX);
		assert_in_range(max_load(site->update.routes), 1, fresh_max_load(site) * 11 / 10);
		site_close(site);
	}
}

static void a_fabric_that_powers_up_after_its_manager_is_balanced(void **state)
{
	(void)state;
	struct site *site = site_open("fat-tree levels=3 radix=8", 1, 0, "auto");
	uint32_t first = site->plan->switch_count + 1, count = site->plan->node_count - first;

	site->unchecked = true;
	memset(&site->gone[first], true, count);
	site_settle(site);
	memset(&site->gone[first], false, count);
	site_settle(site);
	site_converge(site, UINT32_MAX);
	assert_int_equal(max_load(site->update.routes), fresh_max_load(site));
	site_close(site);
}

static void a_restart_writes_nothing_even_under_repair(void **state)
{
	(void)state;
	static const struct {
		const char *shape, *engine;
		uint8_t lmc;
	} cases[] = { { tree, "ftree", 0 },
		      { "torus sides=4x4", "updn", 0 },
		      { "random", "renamed", 2 } };

	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct site *site = boot(cases[i].shape, cases[i].lmc, cases[i].engine);

		for (uint32_t round = 0; round < 4; round++) {
			if (round == 2) {
				site->gone[site->plan->switch_count - 1] = true;
				set(site, &site->cut[site_trunk(site, 5)], true);
			}
			site_restart(site, round % 2 == 0);

			const struct lr_routes *routes = site->update.routes;

			assert_int_equal(site->played.writes, 0);
			assert_int_equal(site->update.kind, LR_UPDATE_KEPT);
			assert_string_equal(routes->engine, cases[i].engine);
			assert_true(routes->switch_order || routes->backbone);
			assert_int_equal(routes->path_lid != NULL, cases[i].lmc != 0);
			assert_int_equal(routes->host_order != NULL, cases[i].shape == tree);
		}
		site_close(site);
	}
}

static void a_loop_among_switch_routes_does_not_stop_repairs(void **state)
{
	(void)state;
	struct site *site = site_open("fat-tree radix=16", 1, 0, "minhop");
	uint32_t port = site_cable(site, "leaf2", "spine1");

	site->unchecked = true;
	site_settle(site);
	assert_true(site->update.verdict.credit_loop_switch);
	set(site, &site->cut[port], true);
	assert_int_equal(site->update.kind, LR_UPDATE_REPAIRED);
	assert_only_crossers_moved(site->update.baseline, site->update.routes, port);
	site_close(site);
}

static void a_repair_is_no_error_when_the_engine_is_gone(void **state)
{
	struct site *site = site_open("fat-tree radix=8", 1, 0, "ftree");
	char *engines = lr_format("%s", getenv("OPENSM_LITE_ENGINE_DIR"));

	(void)state;
	site_settle(site);
	setenv("OPENSM_LITE_ENGINE_DIR", "/dev/null", 1);
	site->gone[site_node(site, "spine1")] = site->gone[site_node(site, "spine2")] = true;
	site_settle(site);
	setenv("OPENSM_LITE_ENGINE_DIR", engines, 1);
	assert_int_equal(site->update.kind, LR_UPDATE_REPAIRED);
	free(engines);
	site_close(site);
}

static void another_engine_routes_afresh(void **state)
{
	(void)state;
	struct site *site = boot(tree, 0, "ftree");

	site->engine = "updn";
	site_settle(site);
	assert_string_equal(site->update.routes->engine, "updn");
	site->engine = "ftree";
	site_restart(site, true);
	assert_int_equal(site->update.kind, LR_UPDATE_FRESH);
	site_close(site);
}

static void foreign_tables_are_completed_where_they_are_balanced(void **state)
{
	(void)state;
	struct site *site = boot("fat-tree radix=8", 0, "updn");
	const struct lr_topology *plan = site->plan;
	struct lr_routes *theirs = lr_routes_ref(site->update.routes);
	uint32_t gaps = 0;

	/* Some managers leave no routes between spines. */
	for (uint32_t sw = 0; sw < plan->switch_count; sw++) {
		for (uint32_t to = 0; to < plan->switch_count; to++) {
			if (to == sw || lr_count_hosts(plan, sw) || lr_count_hosts(plan, to))
				continue;
			site->tables[sw * site->lid_count + plan->ends[plan->first_end[to]].lid] =
				LR_NO_ROUTE;
			gaps++;
		}
	}
	site->engine = "ftree";
	site_restart(site, false);
	assert_int_equal(site->update.kind, LR_UPDATE_REPAIRED);
	assert_in_range(lr_count_changes(site->update.routes, theirs), 0, gaps);
	lr_routes_unref(theirs);
	site_close(site);
}

static void foreign_tables_are_replaced_where_lopsided_or_unsafe(void **state)
{
	(void)state;
	static const char *const shapes[] = { "fat-tree radix=8", "torus sides=5x5 hosts=1" };

	for (size_t i = 0; i < LR_COUNT(shapes); i++) {
		struct site *site = boot(shapes[i], 0, "ftree,updn");
		struct lr_routes *theirs = routed_shortest(lr_topology_ref(site->plan));

		memcpy(site->tables, theirs->lft,
		       (size_t)site->plan->switch_count * site->lid_count);
		site_restart(site, false);
		assert_true(!i || site->played.looped);
		site_converge(site, UINT32_MAX);
		assert_in_range(max_load(site->update.routes), 1, fresh_max_load(site) * 11 / 10);
		lr_routes_unref(theirs);
		site_close(site);
	}
}

static void an_order_is_inferred_only_from_tables_that_obey_one(void **state)
{
	(void)state;
	struct lr_routes *routes = routed_by(routed_fabric("random", 3, 0), "updn");
	struct lr_verdict verdict;

	free(routes->switch_order);
	routes->switch_order = lr_infer_order(routes);
	assert_non_null(routes->switch_order);
	lr_verify(routes, NULL, &verdict);
	assert_false(verdict.breaks_order);
	lr_verdict_clear(&verdict);
	lr_routes_unref(routes);

	routes = routed_shortest(routed_fabric("ring", 1, 0));
	assert_null(lr_infer_order(routes));
	lr_routes_unref(routes);
}

static void assert_obeys(const struct lr_routes *routes)
{
	struct lr_verdict verdict;

	lr_verify(routes, NULL, &verdict);
	assert_true(verdict.verified);
	assert_false(verdict.breaks_order);
	assert_int_equal(verdict.unreachable_switch, 0);
	lr_verdict_clear(&verdict);
}

/* No order of writes leads straight from one root's tables to another's. */
static void any_switch_order_is_reached_in_stages(void **state)
{
	(void)state;
	static const char *const shapes[] = { tree, "torus sides=4x4 hosts=1",
					      "random switches=14 degree=3 hosts=1" };

	for (uint32_t seed = 0; seed < 10 * LR_COUNT(shapes); seed++) {
		struct lr_topology *topology =
			routed_fabric(shapes[seed % LR_COUNT(shapes)], seed, 0);
		struct lr_routes *routes = routed_by(topology, "updn");
		uint32_t *shuffled = lr_alloc(topology->switch_count, sizeof(*shuffled));
		unsigned short random[3] = { (unsigned short)seed };
		uint32_t stages = 0, *next;

		for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
			uint32_t place = routed_random(random, sw + 1);

			shuffled[sw] = shuffled[place];
			shuffled[place] = sw;
		}

		uint32_t *wanted = lr_mend_order(shuffled, topology, topology);

		while ((next = lr_next_order(topology, routes->switch_order, wanted))) {
			struct lr_routes *both = lr_obey_also(routes, next);

			assert_obeys(both);
			free(both->switch_order);
			both->switch_order = next;
			assert_obeys(both);
			lr_routes_unref(routes);
			routes = both;
			assert_in_range(++stages, 1, 2 * topology->switch_count);
		}
		assert_int_not_equal(stages, 0);
		free(routes->switch_order);
		routes->switch_order = wanted;
		assert_obeys(routes);
		lr_routes_unref(routes);
		free(shuffled);
	}
}

static void disturb(struct site *site)
{
	const struct lr_topology *plan = site->plan;
	uint32_t port = site_trunk(site, routed_random(site->seed, plan->link_count));
	uint32_t sw = 1 + routed_random(site->seed, plan->switch_count - 1);
	uint32_t host = plan->switch_count +
			routed_random(site->seed, plan->node_count - plan->switch_count);
	bool *flags[] = { &site->cut[port], &site->cut[port], &site->drained[port], &site->gone[sw],
			  &site->gone[host] };
	uint32_t choice = routed_random(site->seed, LR_COUNT(flags) + 2);

	if (choice < LR_COUNT(flags)) {
		*flags[choice] = !*flags[choice];
		return;
	}
	for (uint32_t p = 0; p < plan->port_count; p++) {
		site->cut[p] &= routed_random(site->seed, 2);
		site->drained[p] &= routed_random(site->seed, 2);
	}
	for (uint32_t node = 0; node < plan->node_count; node++)
		site->gone[node] &= routed_random(site->seed, 2);
}

/* REPAIR_SEEDS asks for a longer run. */
static void any_sequence_of_faults_is_safe(void **state)
{
	(void)state;
	static const struct {
		const char *shape, *engine;
		uint8_t lmc;
		bool orderless;
	} cases[] = {
		{ "fat-tree levels=3 radix=4 aggregation=1", "auto", 0, false },
		{ "fat-tree radix=8 pods=4 parallel=2", "auto", 1, false },
		{ "torus sides=4x4 hosts=1", "updn", 0, false },
		{ "random switches=12 degree=3", "renamed", 2, false },
		{ "ring", "updn", 0, false },
		{ "hyperx sides=3x3", "updn", 0, true },
		{ "fat-tree radix=6", "auto", 0, true },
	};
	const char *asked = getenv("REPAIR_SEEDS");
	uint64_t seeds = asked ? strtoul(asked, NULL, 10) : 2 * LR_COUNT(cases);
	uint32_t kinds[3] = { 0 }, courses = 0;

	for (uint64_t seed = 0; seed < seeds; seed++) {
		size_t i = seed % LR_COUNT(cases);
		struct site *site = site_open(cases[i].shape, seed, cases[i].lmc, cases[i].engine);

		site->orderless = cases[i].orderless;
		for (uint32_t step = 0; step < 20; step++) {
			for (uint32_t count = 1 + routed_random(site->seed, 2);
			     count && (step || seed % 2); count--)
				disturb(site);
			if (step % 8 == 7 && seed % 4 > 1)
				site_restart(site, false);
			else
				site_settle(site);
			kinds[site->update.kind]++;
			if (step % 3 == 2 && !site->orderless)
				courses += site_converge(site, routed_random(site->seed, 20));
		}
		site_close(site);
	}
	assert_true(kinds[LR_UPDATE_REPAIRED] > 2 * kinds[LR_UPDATE_FRESH]);
	assert_true(courses >= seeds);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_trunk_moves_only_its_own_routes_and_gets_them_back),
		cmocka_unit_test(displaced_traffic_is_spread_in_a_large_tree),
		cmocka_unit_test(gaps_and_strays_are_found_on_any_switch),
		cmocka_unit_test(one_fault_heals_while_another_lasts),
		cmocka_unit_test(hosts_and_leaves_come_and_go_without_a_write),
		cmocka_unit_test(a_new_host_is_balanced_and_moves_nobody),
		cmocka_unit_test(what_was_missing_at_the_start_is_put_to_use),
		cmocka_unit_test(a_fabric_that_powers_up_after_its_manager_is_balanced),
		cmocka_unit_test(a_restart_writes_nothing_even_under_repair),
		cmocka_unit_test(a_loop_among_switch_routes_does_not_stop_repairs),
		cmocka_unit_test(another_engine_routes_afresh),
		cmocka_unit_test(a_repair_is_no_error_when_the_engine_is_gone),
		cmocka_unit_test(foreign_tables_are_completed_where_they_are_balanced),
		cmocka_unit_test(foreign_tables_are_replaced_where_lopsided_or_unsafe),
		cmocka_unit_test(an_order_is_inferred_only_from_tables_that_obey_one),
		cmocka_unit_test(any_switch_order_is_reached_in_stages),
		cmocka_unit_test(any_sequence_of_faults_is_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
