/* The updn, turns and renamed engines, loaded as plugins. */
#include "libroute/engine/route.h"
#include "libroute/formats/generate.h"
#include "libroute/tables/score.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/lids.h"
#include "tests/unit/routed.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { PORTS = 40, SWITCH_GUID = 0x1000, HOST_GUID = 0x100000, ABSENT_LID = 0x100 };

static const char *const engines[] = { "updn", "turns", "renamed" };

static struct lr_topology *with_lids(struct lr_topology *topology, uint8_t lmc)
{
	struct lr_error error;

	assert_int_equal(lr_assign_lids(topology, &(struct lr_lid_request){ .lmc = lmc }, &error),
			 0);
	return topology;
}

static struct lr_topology *generate(const char *shape, uint64_t seed, uint8_t lmc)
{
	struct lr_topology *topology;
	struct lr_error error;

	assert_int_equal(lr_generate(shape, seed, &topology, &error), 0);
	return with_lids(topology, lmc);
}

static struct lr_topology *finish(struct lr_builder *builder, uint8_t lmc)
{
	struct lr_topology *topology;
	struct lr_error error;

	assert_int_equal(lr_builder_finish(builder, &topology, &error), 0);
	return with_lids(topology, lmc);
}

/* Routes, and demands a proof with no warning at all. */
static struct lr_routes *route(struct lr_route_request request)
{
	struct lr_verdict verdict = { 0 };
	struct lr_routes *routes;
	struct lr_error error;

	if (lr_route(&request, &routes, &verdict, &error))
		fail_msg("%s", error.text);
	assert_true(verdict.verified);
	assert_int_equal(verdict.violation_count, 0);
	assert_false(verdict.breaks_order);
	assert_true(routes->switch_order || routes->backbone);
	lr_verdict_clear(&verdict);
	return routes;
}

static struct lr_routes *route_with(const char *engine, struct lr_topology *topology)
{
	return route((struct lr_route_request){ .topology = topology, .engines = engine });
}

static struct lr_score score_of(const struct lr_routes *routes)
{
	struct lr_score score, figures;

	lr_score(routes, 1, &score);
	figures = score;
	lr_score_clear(&score);
	return figures;
}

static int64_t figure(const struct lr_routes *routes, const char *name)
{
	for (uint32_t i = 0; i < routes->figure_count; i++)
		if (!strcmp(routes->figures[i].name, name))
			return routes->figures[i].value;
	fail_msg("no figure named %s", name);
	return 0;
}

static uint32_t draw(uint64_t *seed, uint32_t below)
{
	*seed = *seed * 6364136223846793005u + 1442695040888963407u;
	return (uint32_t)((*seed >> 32) * below >> 32);
}

/* Switch s is node s, and hands out its ports from 1 upwards. */
struct workshop {
	struct lr_builder *builder;
	uint8_t ports_used[64];
	uint32_t hosts;
};

static struct workshop add_switches(uint32_t count)
{
	struct workshop shop = { .builder = lr_builder_new() };

	for (uint32_t sw = 0; sw < count; sw++)
		lr_builder_add_node(shop.builder,
				    &(struct lr_node){ .guid = SWITCH_GUID + sw * 37 % 64,
						       .type = LR_NODE_SWITCH,
						       .port_count = PORTS });
	return shop;
}

static void add_trunk(struct workshop *shop, uint32_t from, uint32_t to, uint8_t speed)
{
	uint8_t port = ++shop->ports_used[from], peer_port = ++shop->ports_used[to];

	lr_builder_connect(shop->builder, from, port, to, peer_port);
	lr_builder_port(shop->builder, from, port)->speed = speed;
	lr_builder_port(shop->builder, to, peer_port)->speed = speed;
}

static void add_adapter(struct workshop *shop, uint32_t sw, const char *name)
{
	struct lr_node node = { .guid = HOST_GUID + 2 * shop->hosts++,
				.type = LR_NODE_CA,
				.port_count = 1 };
	uint32_t adapter;

	lr_clean_text(node.name, sizeof(node.name), name, strlen(name));
	adapter = lr_builder_add_node(shop->builder, &node);
	lr_builder_port(shop->builder, adapter, 1)->guid = node.guid + 1;
	lr_builder_connect(shop->builder, sw, ++shop->ports_used[sw], adapter, 1);
}

/* Hostless switches, parallel and looped cables, mixed speeds, aggregation nodes, absent hosts. */
static struct lr_topology *untidy_fabric(uint64_t seed)
{
	uint32_t count = 1 + draw(&seed, 30), most_hosts = draw(&seed, 5);
	uint8_t lmc = draw(&seed, 4);
	struct workshop shop = add_switches(count);

	for (uint32_t sw = 1; sw < count; sw++)
		add_trunk(&shop, sw, draw(&seed, sw), LR_SDR + draw(&seed, LR_XDR));
	for (uint32_t extra = draw(&seed, 3 * count); extra; extra--)
		add_trunk(&shop, draw(&seed, count), draw(&seed, count),
			  LR_SDR + draw(&seed, LR_XDR));
	for (uint32_t sw = 0; sw < count; sw++) {
		for (uint32_t hosts = draw(&seed, most_hosts + 1); hosts; hosts--)
			add_adapter(&shop, sw, "host");
		if (!draw(&seed, 3))
			add_adapter(&shop, sw, "Mellanox Technologies Aggregation Node");
		if (!draw(&seed, 4))
			lr_builder_add_absent(shop.builder, 2 * HOST_GUID + sw, ABSENT_LID + 8 * sw,
					      lmc, lr_builder_node(shop.builder, sw)->guid, PORTS);
	}
	return finish(shop.builder, lmc);
}

static void assert_same(const struct lr_routes *one, const struct lr_routes *other)
{
	const struct lr_topology *topology = one->topology;

	assert_memory_equal(one->lft, other->lft, (size_t)topology->switch_count * one->lid_count);
	if (one->path_lid)
		assert_memory_equal(one->path_lid, other->path_lid,
				    (size_t)topology->switch_count * topology->end_count);
}

static void any_fabric_is_proven_and_repeatable(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 360; seed++) {
		const uint64_t roots[] = { SWITCH_GUID, SWITCH_GUID + 37, SWITCH_GUID + 10 };
		struct lr_topology *topology = untidy_fabric(seed / 3);
		struct lr_route_request request = {
			.topology = topology,
			.engines = engines[seed % 3],
			.options = (const char *const[]){ "rounds", "6", "vls",
							  seed % 2 ? "1" : "2", NULL },
			.root_guids = roots,
			.root_count = LR_MIN(seed / 3 % LR_COUNT(roots), topology->switch_count),
			.proof.threads = 1,
		};
		struct lr_routes *alone = route(request), *threaded;

		request.proof.threads = 2 + seed % 5;
		threaded = route(request);
		assert_same(alone, threaded);
		lr_routes_unref(threaded);
		lr_routes_unref(alone);
		lr_topology_unref(topology);
	}
}

static struct lr_score score_shape(const char *shape, uint64_t seed)
{
	struct lr_topology *topology = generate(shape, seed, 0);
	struct lr_routes *routes = route_with("updn", topology);
	struct lr_score score = score_of(routes);

	lr_routes_unref(routes);
	lr_topology_unref(topology);
	return score;
}

static void intact_trees_are_balanced_exactly(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 3; seed++) {
		/* The least possible: a leaf's hosts send to all others over as many uplinks. */
		assert_int_equal(score_shape("fat-tree levels=2 radix=12", seed).max_load, 72 - 6);
		assert_int_equal(score_shape("fat-tree levels=3 radix=8", seed).max_load, 128 - 4);
	}
}

static void paths_are_shortest_where_an_order_allows(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 3; seed++) {
		assert_true(score_shape("hyperx sides=5x4", seed).stretch < 1.001);
		assert_true(score_shape("fat-tree levels=3 radix=12 failed=2%", seed).stretch <
			    1.001);
	}
}

static void load_follows_link_speed(void **state)
{
	struct workshop shop = add_switches(2);
	struct lr_topology *topology;
	struct lr_routes *routes;
	uint64_t *loads;

	(void)state;
	add_trunk(&shop, 0, 1, LR_EDR);
	add_trunk(&shop, 0, 1, LR_NDR);
	for (uint32_t host = 0; host < 40; host++)
		add_adapter(&shop, host % 2, "host");
	topology = finish(shop.builder, 0);
	routes = route_with("updn", topology);
	loads = lr_port_loads(routes, 1);
	for (uint32_t sw = 0; sw < 2; sw++) {
		assert_int_equal(loads[topology->nodes[sw].first_port + 1], 20 * 4);
		assert_int_equal(loads[topology->nodes[sw].first_port + 2], 20 * 16);
	}
	free(loads);
	lr_routes_unref(routes);
	lr_topology_unref(topology);
}

static void a_ports_lids_take_different_paths(void **state)
{
	const char *const shapes[] = { "fat-tree radix=8", "fat-tree radix=8 hosts=2" };

	(void)state;
	for (uint32_t shape = 0; shape < LR_COUNT(shapes); shape++) {
		struct lr_topology *topology = generate(shapes[shape], 1, 2);
		struct lr_routes *routes = route_with("updn", topology);

		for (const struct lr_end *to = topology->ends;
		     to < topology->ends + topology->end_count; to++)
			for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
				uint64_t ports = 0;

				if (to->kind != LR_DEST_HOST || sw == to->sw ||
				    strncmp(topology->nodes[sw].name, "leaf", 4) != 0)
					continue;
				for (uint32_t offset = 0; offset < 4; offset++)
					ports |= 1ull << lr_lft(routes, sw)[to->lid + offset];
				assert_int_equal(__builtin_popcountll(ports), 4);
			}
		lr_routes_unref(routes);
		lr_topology_unref(topology);
	}
}

static struct lr_routes *route_from_root(struct lr_topology *topology, uint32_t root)
{
	return route((struct lr_route_request){ .topology = topology,
						.engines = "updn",
						.root_guids = &topology->nodes[root].guid,
						.root_count = 1 });
}

static void a_root_comes_first(void **state)
{
	struct lr_topology *topology = generate("random switches=12", 1, 0);

	(void)state;
	for (uint32_t root = 0; root < topology->switch_count; root++) {
		struct lr_routes *routes = route_from_root(topology, root);

		assert_int_equal(routes->switch_order[0], root);
		lr_routes_unref(routes);
	}
	lr_topology_unref(topology);
}

static void spines_as_roots_come_before_all_leaves_but_one(void **state)
{
	struct lr_topology *topology = generate("fat-tree radix=8", 1, 0);
	struct lr_route_request request = { .topology = topology, .engines = "updn" };
	struct lr_routes *routes;
	uint64_t spines[4];

	(void)state;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (!strncmp(topology->nodes[sw].name, "spine", 5))
			spines[request.root_count++] = topology->nodes[sw].guid;
	request.root_guids = spines;
	routes = route(request);
	for (uint32_t rank = 0; rank <= LR_COUNT(spines); rank++)
		assert_int_equal(topology->nodes[routes->switch_order[rank]].name[0],
				 rank == 1 ? 'l' : 's');
	assert_int_equal(score_of(routes).max_load, 32 - 4);
	lr_routes_unref(routes);
	lr_topology_unref(topology);
}

static struct lr_routes *reroute(struct lr_topology *topology, const struct lr_routes *installed)
{
	return route((struct lr_route_request){
		.topology = topology, .engines = "updn", .installed = installed });
}

static void a_good_installed_order_is_kept(void **state)
{
	struct lr_topology *topology = generate("torus sides=4x4", 1, 0);

	(void)state;
	for (uint32_t root = 0; root < topology->switch_count; root++) {
		struct lr_routes *installed = route_from_root(topology, root);
		struct lr_routes *routes = reroute(topology, installed);

		assert_memory_equal(routes->switch_order, installed->switch_order,
				    topology->switch_count * sizeof(uint32_t));
		lr_routes_unref(routes);
		lr_routes_unref(installed);
	}
	lr_topology_unref(topology);
}

static void a_poor_or_broken_installed_order_does_no_harm(void **state)
{
	struct lr_topology *topology = generate("fat-tree levels=3 radix=8", 1, 0);
	struct lr_routes *installed = route_with("updn", topology), *routes;

	(void)state;
	for (uint32_t rank = 0; rank < topology->switch_count; rank++)
		installed->switch_order[rank] = rank;
	routes = reroute(topology, installed);
	assert_int_equal(score_of(routes).max_load, 128 - 4);
	lr_routes_unref(routes);
	lr_routes_unref(installed);
	lr_topology_unref(topology);
}

static void cancel_in_mid_route(void *context, const char *stage, uint32_t done, uint32_t total)
{
	(void)stage;
	assert_in_range(done, 0, total);
	if (done > total / 2)
		atomic_store((atomic_bool *)context, true);
}

static void work_reports_progress_and_stops_when_cancelled(void **state)
{
	struct lr_topology *topology = generate("random switches=32", 1, 2);

	(void)state;
	for (uint32_t engine = 0; engine < LR_COUNT(engines); engine++) {
		atomic_bool cancel = false;
		struct lr_route_request request = { .topology = topology,
						    .engines = engines[engine],
						    .cancel = &cancel,
						    .progress = cancel_in_mid_route,
						    .context = &cancel };
		struct lr_verdict verdict = { 0 };
		struct lr_routes *routes;
		struct lr_error error;

		assert_true(lr_route(&request, &routes, &verdict, &error) < 0);
		assert_true(cancel);
		lr_verdict_clear(&verdict);
	}
	lr_topology_unref(topology);
}

/* By breadth-first search over states: 2 * switch, plus 1 once the packet has gone down. */
static uint32_t shortest_legal_hops(const struct lr_routes *routes, uint32_t from, uint32_t to)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t rank[64] = { 0 }, hops[128] = { 0 }, queue[128] = { 2 * from }, tail = 1, next = 0;

	for (uint32_t place = 0; place < topology->switch_count; place++)
		rank[routes->switch_order[place]] = place;
	for (; queue[next] / 2 != to; next++) {
		uint32_t sw = queue[next] / 2;

		for (uint32_t link = topology->first_link[sw]; link < topology->first_link[sw + 1];
		     link++) {
			uint32_t peer = topology->link_peer[link];
			uint32_t reached = 2 * peer + (rank[peer] > rank[sw]);

			if (reached % 2 >= queue[next] % 2 && peer != from && !hops[reached]) {
				hops[reached] = hops[queue[next]] + 1;
				queue[tail++] = reached;
			}
		}
	}
	return hops[queue[next]];
}

/* Counts host pairs whose path is longer than the order demands, and those that are renamed. */
static void count_paths(const struct lr_routes *routes, int64_t *longer, int64_t *renamed)
{
	const struct lr_topology *topology = routes->topology;
	const struct lr_end *ends = topology->ends;

	*longer = *renamed = 0;
	for (uint32_t from = 0; from < topology->end_count; from++)
		for (uint32_t to = 0; to < topology->end_count; to++) {
			uint32_t exits[LR_MAX_HOPS], count;
			uint16_t dlid = lr_path_dlid(routes, from, to);

			if (from == to || ends[from].kind != LR_DEST_HOST ||
			    ends[to].kind != LR_DEST_HOST)
				continue;
			assert_true(routed_walk(routes, from, to, dlid, exits, &count));
			*longer +=
				count - 2 > shortest_legal_hops(routes, ends[from].sw, ends[to].sw);
			*renamed += dlid != ends[to].lid;
		}
}

/* With one host on a switch, a pair of hosts is one of the paths that the engine counts. */
static struct lr_routes *route_with_conflicts(const char *engine, const char *rule, uint64_t seed,
					      uint8_t lmc)
{
	struct lr_topology *topology = generate("random switches=48 degree=4 hosts=1", seed, lmc);
	struct lr_routes *routes = route((struct lr_route_request){
		.topology = topology,
		.engines = engine,
		.options =
			(const char *const[]){ "rule", rule, "vls", "1", "rounds", "20", NULL } });

	lr_topology_unref(topology);
	return routes;
}

static void renaming_restores_the_paths_that_one_lid_gives_up(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 4; seed++) {
		struct lr_routes *routes = route_with_conflicts("renamed", "bfs", seed, 0);
		int64_t lmc = figure(routes, "lmc_needed"), longer, renamed;
		int64_t unresolved = figure(routes, "conflicts_unresolved");
		uint64_t max_load = score_of(routes).max_load;

		count_paths(routes, &longer, &renamed);
		assert_true(longer > 0 && unresolved > 0 && lmc > 0);
		assert_int_equal(renamed, 0);
		lr_routes_unref(routes);

		routes = route_with_conflicts("renamed", "bfs", seed, lmc);
		count_paths(routes, &longer, &renamed);
		assert_true(score_of(routes).max_load < max_load);
		assert_in_range(figure(routes, "conflicts_unresolved"), 0, unresolved / 10);
		assert_int_equal(figure(routes, "conflicts_renamed"), renamed);
		assert_int_equal(figure(routes, "conflicts_found"),
				 figure(routes, "conflicts_avoided") + renamed +
					 figure(routes, "conflicts_unresolved"));
		assert_int_equal(figure(routes, "lids_assigned"), 48 + (48 << lmc));
		assert_in_range(figure(routes, "lids_used"), 48 + 48 + 1, 48 + 48 + renamed);
		assert_int_equal(figure(routes, "lft_entries"), routes->lid_count);
		lr_routes_unref(routes);
	}
}

static void base_lids_keep_the_routes_of_turns(void **state)
{
	struct lr_routes *plain = route_with_conflicts("turns", "search", 1, 2);
	struct lr_routes *renamed = route_with_conflicts("renamed", "search", 1, 2);
	const struct lr_topology *topology = plain->topology;

	(void)state;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		for (uint32_t end = 0; end < topology->end_count; end++)
			assert_int_equal(lr_lft(plain, sw)[topology->ends[end].lid],
					 lr_lft(renamed, sw)[topology->ends[end].lid]);
	assert_null(renamed->vl_map);
	assert_true(score_of(renamed).mean_hops < score_of(plain).mean_hops);
	lr_routes_unref(renamed);
	lr_routes_unref(plain);
}

static void renamed_asks_for_four_lids(void **state)
{
	struct lr_error error;
	uint8_t lmc;

	(void)state;
	assert_int_equal(lr_inspect_engines(&(struct lr_route_request){ .engines = "renamed" },
					    NULL, &lmc, &error),
			 0);
	assert_int_equal(lmc, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_fabric_is_proven_and_repeatable),
		cmocka_unit_test(intact_trees_are_balanced_exactly),
		cmocka_unit_test(paths_are_shortest_where_an_order_allows),
		cmocka_unit_test(load_follows_link_speed),
		cmocka_unit_test(a_ports_lids_take_different_paths),
		cmocka_unit_test(a_root_comes_first),
		cmocka_unit_test(spines_as_roots_come_before_all_leaves_but_one),
		cmocka_unit_test(a_good_installed_order_is_kept),
		cmocka_unit_test(a_poor_or_broken_installed_order_does_no_harm),
		cmocka_unit_test(work_reports_progress_and_stops_when_cancelled),
		cmocka_unit_test(renaming_restores_the_paths_that_one_lid_gives_up),
		cmocka_unit_test(base_lids_keep_the_routes_of_turns),
		cmocka_unit_test(renamed_asks_for_four_lids),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
