/* Cables that move while the manager is at work, and what others write behind its back. */
#include "tests/fabric/scene.h"

#include <inttypes.h>
#include <stdlib.h>

#define TREE "fat-tree radix=4"

struct swap {
	struct fake_port *one, *other;
	struct fake_waits *waits;
	uint32_t writes_left; /* before it happens */
	bool tenants;
	struct lr_error harm;
};

static void swap_cables(struct fake_port *one, struct fake_port *other)
{
	struct fake_port *one_peer = one->peer, *other_peer = other->peer;

	fake_connect(one, other_peer);
	fake_connect(other, one_peer);
}

static void check_tenant(struct swap *swap, const struct fake_port *host, uint16_t pkey)
{
	if ((host->state == LR_STATE_ACTIVE || host->peer->state == LR_STATE_ACTIVE) &&
	    (host->pkeys[1] + host->pkeys[2] != pkey ||
	     host->peer->pkeys[1] + host->peer->pkeys[2] != pkey))
		lr_error_set(&swap->harm, "%s is Active in the wrong partition",
			     host->node->facts.name);
}

static void after_write(void *context, const struct fake_write *write)
{
	struct swap *swap = context;
	struct lr_error loop = fake_waits_update(swap->waits);

	(void)write;
	if (loop.text[0])
		swap->harm = loop;
	if (swap->tenants) {
		check_tenant(swap, swap->one, 0x8001);
		check_tenant(swap, swap->other, 0x8002);
	}
	if (!swap->writes_left--)
		swap_cables(swap->one, swap->other);
}

/* The links are back in Init before the next SMP, as on ibsim. Returns false if it came too late.
 */
static bool boot_with_swap(struct scene *scene, struct swap *swap, const char *const *pairs)
{
	for (uint32_t port = 0; port < scene->fabric->port_count; port++)
		scene->fabric->ports[port].mtu = scene->fabric->ports[port].mtu_capability;
	scene->fabric->training_us = 1;
	swap->waits = fake_waits_new(scene->fabric);
	scene->fabric->after_set = after_write;
	scene->fabric->after_set_context = swap;
	scene_boot(scene, pairs);
	assert_string_equal(swap->harm.text, "");
	scene->fabric->after_set = NULL;
	fake_waits_free(swap->waits);
	return swap->writes_left > INT32_MAX;
}

static void hosts_swapped_at_any_point_of_a_bring_up_keep_their_partitions(void **state)
{
	char *folder = test_folder_new();
	uint32_t point = 0;

	(void)state;
	for (bool swapped = true; swapped; point++) {
		struct scene scene = scene_new(TREE);
		struct swap swap = { .one = fake_port(scene.fabric, "node00002", 1),
				     .other = fake_port(scene.fabric, "node00007", 1),
				     .writes_left = point,
				     .tenants = true };
		char *text = lr_format("a=1: %#" PRIx64 "=full;\nb=2: %#" PRIx64 "=full;\n",
				       swap.one->guid, swap.other->guid);
		char *path = test_file_write(folder, "partitions.conf", text);

		swapped = boot_with_swap(
			&scene, &swap,
			SETTINGS("sweep_interval", "0", "partition_config_file", path));

		const struct lr_topology *topology = manager_snapshot(scene.sm->manager)->topology;

		assert_int_equal(topology->ends[lr_find_end(topology, swap.one->guid)].lid,
				 swap.one->lid);
		scene_end(&scene);
		free(path);
		free(text);
	}
	assert_true(point > 80);
	test_folder_free(folder);
}

static void trunks_swapped_at_any_point_of_a_bring_up_are_found(void **state)
{
	static const struct {
		const char *shape, *one, *other;
		uint8_t one_port, other_port;
	} cases[] = { { TREE, "leaf1", "leaf2", 3, 3 },
		      { TREE, "leaf0", "leaf3", 3, 4 },
		      { "torus sides=3x3 hosts=1", "sw1", "sw5", 2, 4 } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		uint32_t point = 0;

		for (bool swapped = true; swapped; point++) {
			struct scene scene = scene_new(cases[i].shape);
			struct swap swap = { .one = fake_port(scene.fabric, cases[i].one,
							      cases[i].one_port),
					     .other = fake_port(scene.fabric, cases[i].other,
								cases[i].other_port),
					     .writes_left = point };

			if (getenv("TEST_LOG"))
				fprintf(stderr, "case %zu, after %u writes\n", i, point);
			swapped = boot_with_swap(&scene, &swap, SETTINGS("sweep_interval", "0"));
			scene_end(&scene);
		}
		assert_true(point > 80);
	}
}

static void run_past(struct loop *clock, const uint64_t *gets, uint32_t count)
{
	for (uint64_t waited_us = 0; *gets <= count; waited_us += 5) {
		assert_in_range(waited_us, 0, 5 * US_PER_S);
		fake_clock_run(clock, 5);
	}
}

/* A Get that follows the moved cable brings another switch's table, and no write may build on it.
 */
static void trunks_swapped_while_tables_are_read_add_no_loop(void **state)
{
	(void)state;
	for (uint32_t point = 0; point < 36; point++) {
		struct scene scene = scene_new("torus sides=3x3 hosts=2");
		struct fake_fabric *fabric = scene.fabric;
		struct swap swap = { .writes_left = UINT32_MAX };

		scene_boot(&scene, SETTINGS("lmc", "3", "routing_engine", "updn"));
		test_manager_kill(scene.sm);
		scene_recount(&scene);
		fabric->training_us = 1;
		swap.waits = fake_waits_new(fabric);
		fabric->after_set = after_write;
		fabric->after_set_context = &swap;
		scene.sm = test_manager_start(scene.home,
					      SETTINGS("lmc", "3", "routing_engine", "updn"));
		run_past(fabric->clock, &fabric->counts.gets[IB_ATTR_LINEARFORWTBL],
			 point / 12 * 6);
		swap_cables(&scene.home->peer->node->ports[3 + point % 4],
			    fake_port(fabric, "sw4", 3 + point % 3));
		scene_run(&scene, 3);
		assert_string_equal(swap.harm.text, "");
		assert_string_equal(fake_check_subnet(scene.home).text, "");
		fabric->after_set = NULL;
		fake_waits_free(swap.waits);
		scene_end(&scene);
	}
}

/* A Get that follows the moved cable tells of another switch's port, which has other VLs. */
static void trunks_swapped_during_an_election_take_no_host_down(void **state)
{
	(void)state;
	for (uint32_t point = 120; point < 240; point += 6) {
		struct scene scene = scene_new("torus sides=5x5 hosts=1");
		struct fake_fabric *fabric = scene.fabric;
		struct fake_port *trunks = &scene.home->peer->node->ports[2];

		for (uint32_t sw = 0; sw < fabric->switch_count; sw++) {
			struct fake_port *to_host = &fabric->nodes[sw].ports[1];

			to_host->vls = to_host->vl_capability = 1 + sw % 4;
		}
		scene_boot(&scene, SETTINGS("sweep_interval", "0"));
		test_manager_kill(scene.sm);
		scene_recount(&scene);
		fabric->training_us = 1;
		scene.sm = test_manager_start(scene.home, SETTINGS("sweep_interval", "0"));
		run_past(fabric->clock, &fabric->counts.all_gets, point);
		swap_cables(&trunks[0], &trunks[2]);
		scene_run(&scene, 3);
		assert_string_equal(fabric->violations, "");
		assert_string_equal(fake_check_subnet(scene.home).text, "");
		scene_end(&scene);
	}
}

static void a_sweep_on_request_checks_every_neighbour(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *one = fake_port(scene.fabric, "leaf1", 3);
	struct fake_port *other = fake_port(scene.fabric, "leaf2", 3);
	struct fake_port *ones_peer = one->peer;
	struct test_request request;

	(void)state;
	scene_boot(&scene, SETTINGS("sweep_interval", "0"));

	uint64_t lids = scene_lids(&scene);

	/* As if another manager had seen to the new links. */
	one->peer = other->peer;
	other->peer = ones_peer;
	one->peer->peer = one;
	other->peer->peer = other;
	one->peer->unprobed_by = other->peer->unprobed_by = UINT64_MAX;
	one->unprobed_by = other->unprobed_by = UINT64_MAX;
	manager_sweep(scene.sm->manager, test_reply(&request));
	assert_string_equal(test_manager_await(scene.sm, &request), "");
	scene_assert_works(&scene);
	assert_int_equal(scene_lids(&scene), lids);
	scene_end(&scene);
}

static void a_reload_looks_at_every_port_even_if_it_is_refused(void **state)
{
	struct scene scene = scene_new(TREE);
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "opensm.conf", "sweep_interval 300\n");

	(void)state;
	scene_boot(&scene, SETTINGS("config_file", path));

	uint64_t lids = scene_lids(&scene);

	for (int refused = 0; refused < 2; refused++) {
		fake_port(scene.fabric, "node00003", 1)->lid =
			fake_port(scene.fabric, "node00006", 1)->lid;
		assert_int_equal(*scene_reload(&scene) != '\0', refused);
		scene_run(&scene, 1);
		assert_int_equal(scene_lids(&scene), lids);
		free(test_file_write(folder, "opensm.conf", "sm_priority 99\n"));
	}
	scene_end(&scene);
	free(path);
	test_folder_free(folder);
}

/* It was never seen with IsSM, and has left its mark everywhere but behind the silent leaf. */
static void a_manager_that_came_and_went_is_undone(void **state)
{
	(void)state;
	for (int cut_off = 0; cut_off < 2; cut_off++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *leaf = scene.home->peer->node;

		scene_boot(&scene, SETTINGS("audit_rate", "0"));

		uint64_t tables = scene_tables(&scene);

		for (uint32_t number = 1; number <= leaf->facts.port_count; number++)
			leaf->ports[number].drops_all = cut_off;
		scene_run(&scene, 14);
		for (struct fake_port *port = scene.fabric->ports;
		     port < scene.fabric->ports + scene.fabric->port_count; port++) {
			if (port->sm_lid &&
			    !(cut_off && (port->node == leaf || port == scene.home)))
				port->sm_lid = 77;
			port->drops_all = false;
		}
		*fake_lft(fake_node(scene.fabric, "leaf3"), scene.home->lid) = LR_NO_ROUTE;
		scene_run(&scene, 12);
		assert_string_equal(fake_check_subnet(scene.home).text, "");
		assert_int_equal(scene_tables(&scene), tables);
		scene_end(&scene);
	}
}

static void a_ring_that_was_too_long_is_whole_when_its_cable_is_back(void **state)
{
	static const char *const neighbours[] = { "sw1", "sw63" };

	(void)state;
	for (size_t i = 0; i < 2 * LR_COUNT(neighbours); i++) {
		struct scene scene =
			scene_new(i < 2 ? "ring switches=64 hosts=1" : "ring switches=70 hosts=1");
		struct fake_node *next =
			fake_node(scene.fabric, i == 3 ? "sw69" : neighbours[i % 2]);
		struct fake_port *cable = fake_port_to(scene.home->peer->node, next);

		scene_boot(&scene, SETTINGS("sweep_interval", "0", "routing_engine", "updn"));
		fake_unplug(cable);
		scene_run(&scene, 30);
		assert_int_not_equal(scene_log_count(&scene, "63 hops"), 0);
		fake_plug(cable);
		scene_run(&scene, 3);
		scene_assert_works(&scene);
		scene_end(&scene);
	}
}

/* The Set was meant for a port that has booted, and its sender died before it could find out. */
static void a_lid_that_went_astray_goes_back_after_a_restart(void **state)
{
	static const struct {
		const char *booted, *hit;
		uint8_t number;
		bool swapped;
	} cases[] = { { "leaf1", "leaf2", 0, false },
		      { "node00003", "node00005", 1, false },
		      { "node00003", "node00005", 1, true } };

	(void)state;
	for (size_t i = 0; i < 2 * LR_COUNT(cases); i++) {
		struct scene scene = scene_new(TREE);
		struct fake_port *booted =
			fake_port(scene.fabric, cases[i / 2].booted, cases[i / 2].number);
		struct fake_port *hit =
			fake_port(scene.fabric, cases[i / 2].hit, cases[i / 2].number);
		char *folder = test_folder_new();
		bool by_another_manager = i % 2;

		scene_boot(&scene, SETTINGS("state_dir", folder));
		test_manager_kill(scene.sm);

		uint64_t lids = scene_lids(&scene);
		uint16_t lid = booted->lid;

		/* That one would have routed it too, and then it is in service. */
		for (struct fake_node *node = scene.fabric->nodes;
		     by_another_manager && fake_is_switch(node); node++)
			*fake_lft(node, lid) = *fake_lft(node, hit->lid);
		hit->lid = lid;
		if (cases[i / 2].swapped && by_another_manager)
			fake_connect(hit, hit->peer);
		else if (cases[i / 2].swapped)
			swap_cables(booted, hit);
		fake_reboot(booted->node);
		scene_run(&scene, 2);
		scene_boot(&scene, SETTINGS("state_dir", folder));
		if (by_another_manager)
			assert_int_equal(hit->lid, lid);
		else
			assert_int_equal(scene_lids(&scene), lids);
		scene_end(&scene);
		test_folder_free(folder);
	}
}

static void refuse_stray_lids_and_tables(void *context, const struct fake_write *write)
{
	(void)context;
	if (write->attribute == IB_ATTR_LINEARFORWTBL ||
	    (write->attribute == IB_ATTR_PORT_INFO && !(uint8_t)write->modifier))
		assert_false(write->node->fabric->serving_stray);
}

static void swap_uplinks_unheard(struct scene *scene)
{
	struct fake_node *leaf = scene->home->peer->node;
	struct fake_port *first = fake_port_to(leaf, fake_node(scene->fabric, "spine0"));

	scene->fabric->training_us = 1;
	scene->fabric->faults.lose_traps = true;
	scene->fabric->after_set = refuse_stray_lids_and_tables;
	swap_cables(first, first + 1);
}

/* The renewal of M_Key leases reads only end ports, and each spine answers for the other. */
static void no_lid_is_put_back_on_the_word_of_another_switch(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	for (struct fake_node *node = scene.fabric->nodes; fake_is_switch(node); node++)
		node->ports[0].capabilities |= FAKE_MULTICAST_TOP;
	scene_boot(&scene, SETTINGS("sweep_interval", "0", "m_key", "7", "m_key_protection_level",
				    "2", "m_key_lease_period", "20"));

	uint64_t lids = scene_lids(&scene);

	swap_uplinks_unheard(&scene);
	scene_run(&scene, 20);
	assert_string_equal(fake_check_subnet(scene.home).text, "");
	assert_int_equal(scene_lids(&scene), lids);
	scene_end(&scene);
}

static void rebalancing_does_not_count_on_traps(void **state)
{
	struct scene scene = scene_new("fat-tree radix=12");
	struct fake_fabric *fabric = scene.fabric;
	struct test_request request;

	(void)state;
	for (uint32_t sw = 2; sw < 6; sw++)
		fake_power_off(fake_port(fabric, "leaf0", 7 + sw)->peer->node);
	scene_boot(&scene, SETTINGS("sweep_interval", "0", "rebalance_delay", "0"));
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		fake_power_on(&fabric->nodes[sw]);
	scene_run(&scene, 5);
	swap_uplinks_unheard(&scene);
	manager_rebalance(scene.sm->manager, test_reply(&request));
	test_manager_await(scene.sm, &request);
	assert_int_equal(scene_log_count(&scene, "rebalancing, with"), 1);
	scene_run(&scene, 5);
	assert_string_equal(fake_check_subnet(scene.home).text, "");
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hosts_swapped_at_any_point_of_a_bring_up_keep_their_partitions),
		cmocka_unit_test(trunks_swapped_at_any_point_of_a_bring_up_are_found),
		cmocka_unit_test(trunks_swapped_while_tables_are_read_add_no_loop),
		cmocka_unit_test(trunks_swapped_during_an_election_take_no_host_down),
		cmocka_unit_test(a_sweep_on_request_checks_every_neighbour),
		cmocka_unit_test(a_reload_looks_at_every_port_even_if_it_is_refused),
		cmocka_unit_test(a_manager_that_came_and_went_is_undone),
		cmocka_unit_test(a_ring_that_was_too_long_is_whole_when_its_cable_is_back),
		cmocka_unit_test(a_lid_that_went_astray_goes_back_after_a_restart),
		cmocka_unit_test(no_lid_is_put_back_on_the_word_of_another_switch),
		cmocka_unit_test(rebalancing_does_not_count_on_traps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
