/* What the ftree engine promises on any fabric: safety, stability, and a reason to decline. */
#include "tests/unit/ftree_fabric.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t draw(uint64_t *seed, uint32_t below)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*seed >> 33) % below;
}

static void alter_switch(struct site *site, uint32_t sw, uint64_t *seed)
{
	const struct lr_topology *plan = site->plan;
	uint32_t links = plan->first_link[sw + 1] - plan->first_link[sw];
	uint32_t link = plan->first_link[sw] + draw(seed, links);

	switch (draw(seed, 24)) {
	case 0:
	case 1:
		site_keep_hosts(site, sw, draw(seed, 3));
		break;
	case 2:
		site_add_hosts(site, sw, 1);
		break;
	case 3:
		site_set_speed(site, sw, plan->link_port[link], LR_SDR + draw(seed, LR_XDR));
		break;
	case 4:
		site_add_cable(site, sw, plan->link_peer[link]);
		break;
	case 5:
		if (!draw(seed, 4))
			site_add_cable(site, sw, draw(seed, plan->switch_count));
		break;
	default:
		break;
	}
}

/* A tree with lost and stray cables, mixed speeds, uneven leaves and storage at any level. */
static struct lr_topology *battered_tree(uint64_t seed)
{
	uint32_t levels = 2 + draw(&seed, 3), radix = levels == 4 ? 6 : 8 + 4 * (levels == 2);
	uint32_t hosts = radix / 2 - 1 + draw(&seed, levels == 4 ? 2 : 3);
	uint32_t parallel = levels == 2 ? 1 + draw(&seed, 2) : 1, pods = 3 + draw(&seed, 3);
	char shape[128];

	snprintf(shape, sizeof(shape),
		 "fat-tree levels=%u radix=%u hosts=%u parallel=%u pods=%u aggregation=%u "
		 "failed=%u%%",
		 levels, radix, hosts, parallel, pods, (uint32_t)seed >> 8 & 1, draw(&seed, 12));

	struct site site = site_open(shape, seed);

	for (uint32_t sw = 0; sw < site.plan->switch_count; sw++)
		alter_switch(&site, sw, &seed);
	return site_close(&site, draw(&seed, 3));
}

static void battered_trees_are_routed_without_a_flaw(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 200; seed++)
		lr_routes_unref(route_fabric(battered_tree(seed)));
}

static void any_one_switch_may_fail(void **state)
{
	(void)state;
	for (uint32_t sw = 0; sw < 45; sw++) {
		struct site site = site_open("fat-tree levels=3 radix=6", 1);

		site_keep_hosts(&site, sw, 0);
		lr_builder_remove_node(site.builder, sw);

		struct lr_routes *routes = route_fabric(site_close(&site, 0));

		assert_int_equal(figure_of(routes, "levels"), 3);
		assert_true(score_routes(routes).stretch == 1);
	}
}

static void the_smallest_trees_are_routed(void **state)
{
	struct site site = site_open("fat-tree radix=2 pods=1", 1);

	(void)state;
	lr_builder_remove_node(site.builder, site_switch(&site, "spine0"));
	lr_routes_unref(route_fabric(site_close(&site, 0)));
	lr_routes_unref(route_fabric(plain_fabric("fat-tree radix=2", 1)));
	lr_routes_unref(route_fabric(plain_fabric("fat-tree pods=1", 1)));
	lr_routes_unref(route_fabric(plain_fabric("fat-tree hosts=0", 1)));
}

/* Takes over `other`. */
static void assert_same_tables(const struct lr_routes *routes, struct lr_routes *other)
{
	uint32_t switches = routes->topology->switch_count;

	assert_int_equal(routes->lid_count, other->lid_count);
	assert_memory_equal(routes->lft, other->lft, (size_t)switches * routes->lid_count);
	assert_memory_equal(routes->switch_order, other->switch_order, switches * sizeof(uint32_t));
	lr_routes_unref(other);
}

static void the_thread_count_changes_nothing(void **state)
{
	struct lr_route_request request = {
		.topology = plain_fabric("fat-tree levels=3 radix=14 hosts=8 failed=5%", 1),
		.proof.threads = 1,
	};
	struct lr_routes *routes = route_request(request);

	(void)state;
	for (request.proof.threads = 2; request.proof.threads <= 5; request.proof.threads++)
		assert_same_tables(routes, route_request(request));
	lr_routes_unref(routes);
	lr_topology_unref(request.topology);
}

static void hosts_that_are_away_keep_their_places(void **state)
{
	struct lr_routes *routes =
		route_fabric(plain_fabric("fat-tree levels=3 radix=8 failed=4", 1));
	const struct lr_topology *before = routes->topology;
	struct lr_builder *builder = lr_builder_from(before);
	struct lr_topology *after = NULL;
	struct lr_error error;

	(void)state;
	for (uint32_t i = 0; i < routes->host_order_count; i += i < 8 ? 1 : 7) {
		const struct lr_end *end = &before->ends[routes->host_order[i]];

		lr_builder_remove_node(builder, before->ports[end->port].node);
		lr_builder_add_absent(builder, end->guid, end->lid, end->lmc,
				      before->nodes[end->sw].guid, end->switch_port);
	}
	assert_int_equal(lr_builder_finish(builder, &after, &error), 0);
	assert_same_tables(routes, route_fabric(after));
	lr_routes_unref(routes);
}

static struct lr_routes *reroute_without(const struct lr_routes *installed, uint32_t sw)
{
	const struct lr_topology *before = installed->topology;
	struct lr_builder *builder = lr_builder_from(before);
	struct lr_route_request request = { .installed = installed, .proof.threads = 1 };
	struct lr_routes *routes;
	struct lr_error error;

	lr_builder_disconnect(builder, sw, before->link_port[before->first_link[sw]]);
	assert_int_equal(lr_builder_finish(builder, &request.topology, &error), 0);
	routes = route_request(request);
	lr_topology_unref(request.topology);
	return routes;
}

static void the_installed_order_is_kept_while_it_is_valid(void **state)
{
	struct lr_routes *whole = route_fabric(plain_fabric("fat-tree levels=3 radix=8", 1));
	uint32_t count = whole->topology->switch_count, *order = whole->switch_order;
	uint32_t last = order[count - 1];
	struct lr_routes *routes;

	(void)state;
	/* Not an order that the engine would come to by itself. */
	order[count - 1] = order[count - 2];
	order[count - 2] = last;
	routes = reroute_without(whole, last);
	assert_memory_equal(routes->switch_order, order, count * sizeof(*order));
	lr_routes_unref(routes);

	/* Without this cable a spine has no earlier neighbour; the first leaf stays the first. */
	routes = reroute_without(whole, order[0]);
	assert_int_equal(routes->switch_order[0], order[0]);
	assert_true(score_routes(routes).stretch == 1);
	lr_routes_unref(whole);
}

static void a_lost_cable_leaves_the_host_order_and_most_routes(void **state)
{
	struct lr_routes *whole = route_fabric(plain_fabric("fat-tree levels=3 radix=8", 1));
	const struct lr_topology *topology = whole->topology;

	(void)state;
	for (uint32_t lost = 0; lost < topology->switch_count; lost++) {
		struct lr_routes *routes = reroute_without(whole, lost);
		uint32_t moved = 0;

		assert_memory_equal(routes->host_order, whole->host_order,
				    topology->host_count * sizeof(uint32_t));
		for (uint32_t i = 0; i < topology->host_count; i++) {
			uint16_t lid = topology->ends[whole->host_order[i]].lid;

			for (uint32_t sw = 0; sw < topology->switch_count; sw++)
				moved += lr_lft(routes, sw)[lid] != lr_lft(whole, sw)[lid];
		}
		assert_in_range(moved, 1, topology->host_count * topology->switch_count / 20);
		lr_routes_unref(routes);
	}
	lr_routes_unref(whole);
}

static void given_roots_are_the_top(void **state)
{
	struct lr_topology *topology = plain_fabric("fat-tree radix=8", 1);
	uint32_t spare = switch_named(topology, "spine3");
	const uint64_t roots[] = { topology->nodes[switch_named(topology, "spine0")].guid,
				   topology->nodes[switch_named(topology, "spine1")].guid };
	struct lr_routes *routes = route_request((struct lr_route_request){
		.topology = topology, .root_guids = roots, .root_count = LR_COUNT(roots) });
	uint64_t *loads = lr_port_loads(routes, 1);

	(void)state;
	for (uint32_t port = 1; port <= 8; port++)
		assert_int_equal(loads[topology->nodes[spare].first_port + port], 0);
	assert_int_equal(score_routes(routes).max_load, 2 * 28);
	free(loads);
	lr_topology_unref(topology);
}

static void other_shapes_are_declined_with_the_reason(void **state)
{
	static const struct {
		const char *shape, *reason;
	} fabrics[] = {
		{ "ring switches=7", "7 of the 7 cables between switches join two with hosts" },
		{ "ring switches=8", "there is no level of leaves" },
		{ "torus sides=4x4", "there is no level of leaves" },
		{ "torus sides=5x5 failed=4", "not a fat tree" },
		{ "hyperx sides=4x3", "on the same level" },
		{ "dragonfly", "on the same level" },
		{ "random switches=40", "not a fat tree" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(fabrics); i++) {
		struct lr_route_request request = { .topology = plain_fabric(fabrics[i].shape, i) };
		struct lr_verdict verdict = { 0 };
		struct lr_routes *routes = NULL;
		struct lr_error error;

		assert_int_equal(lr_route(&request, &routes, &verdict, &error), 0);
		assert_string_not_equal(routes->engine, "ftree");
		if (!strstr(routes->why, fabrics[i].reason))
			fail_msg("%s: %s", fabrics[i].shape, routes->why);
		lr_verdict_clear(&verdict);
		lr_routes_unref(routes);
		lr_topology_unref(request.topology);
	}
}

struct watcher {
	atomic_bool cancel;
	uint32_t first_done, total;
};

static void cancel_at_first_progress(void *context, const char *stage, uint32_t done,
				     uint32_t total)
{
	struct watcher *watcher = context;

	if (!strcmp(stage, "routing") && done && !atomic_exchange(&watcher->cancel, true)) {
		watcher->first_done = done;
		watcher->total = total;
	}
}

static void work_shows_progress_and_can_be_cancelled(void **state)
{
	struct watcher watcher = { 0 };
	struct lr_route_request request = {
		.topology = plain_fabric("fat-tree levels=3 radix=8", 1),
		.engines = "ftree",
		.cancel = &watcher.cancel,
		.progress = cancel_at_first_progress,
		.context = &watcher,
	};
	struct lr_verdict verdict = { 0 };
	struct lr_routes *routes = NULL;
	struct lr_error error;

	(void)state;
	assert_int_not_equal(lr_route(&request, &routes, &verdict, &error), 0);
	assert_non_null(strstr(error.text, "cancelled"));
	assert_int_equal(watcher.total, 80);
	assert_in_range(watcher.first_done, 1, 79);
	lr_verdict_clear(&verdict);
	lr_topology_unref(request.topology);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(battered_trees_are_routed_without_a_flaw),
		cmocka_unit_test(any_one_switch_may_fail),
		cmocka_unit_test(the_smallest_trees_are_routed),
		cmocka_unit_test(the_thread_count_changes_nothing),
		cmocka_unit_test(hosts_that_are_away_keep_their_places),
		cmocka_unit_test(the_installed_order_is_kept_while_it_is_valid),
		cmocka_unit_test(a_lost_cable_leaves_the_host_order_and_most_routes),
		cmocka_unit_test(given_roots_are_the_top),
		cmocka_unit_test(other_shapes_are_declined_with_the_reason),
		cmocka_unit_test(work_shows_progress_and_can_be_cancelled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
