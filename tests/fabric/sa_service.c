/* The SA within a whole manager: multicast in the switches, and service through faults. */
#include "tests/fabric/sa_scene.h"

#define GROUP "ff12:401b:ffff::1"

enum { MFT = UMAD_SM_ATTR_MCAST_FT };

static uint16_t join(const struct scene *scene, unsigned host, const char *mgid, uint8_t state)
{
	struct fake_port *port = host_port(scene, host);

	return be16toh(
		ask(kernel_of(port), request_member(SET, MASK_CREATE, mgid, port->guid, state))
			.member->mlid);
}

/* Hosts are bits. Whichever of `senders` sends, each other receiver gets one copy, and nobody else.
 */
static void assert_delivery(const struct scene *scene, uint16_t mlid, uint32_t senders,
			    uint32_t receivers)
{
	const struct fake_fabric *fabric = scene->fabric;

	for (unsigned sender = 0; sender < 32; sender++) {
		if (!(senders >> sender & 1))
			continue;

		uint32_t *copies = lr_alloc(fabric->port_count, sizeof(*copies));

		assert_true(fake_walk_multicast(host_port(scene, sender), mlid, copies));
		for (unsigned host = 0; host < 32; host++)
			if (host != sender && (receivers >> host & 1))
				assert_int_equal(copies[host_port(scene, host) - fabric->ports]--,
						 1);
		for (uint32_t port = 0; port < fabric->port_count; port++)
			assert_int_equal(copies[port], 0);
		free(copies);
	}
}

/* A trunk of that host's switch which is on the MLID's tree. */
static struct fake_port *branch_above(const struct scene *scene, unsigned host, uint16_t mlid)
{
	struct fake_node *leaf = host_port(scene, host)->peer->node;

	for (uint8_t number = 1; number <= leaf->facts.port_count; number++) {
		struct fake_port *port = &leaf->ports[number];

		if ((*fake_mft(leaf, mlid, number / 16) >> number % 16 & 1) &&
		    fake_is_switch(port->peer->node))
			return port;
	}
	abort();
}

static void deliver_through_faults(const char *shape)
{
	enum { ALL = 0xffff, RECEIVERS = 0x8422, SENDER = 0x0100 };
	struct scene scene = scene_new(shape);
	uint16_t mlid = 0;

	scene_boot(&scene, NULL);
	for (unsigned host = 0; host < 16; host++) {
		join(&scene, host, BROADCAST_MGID, JOIN_FULL);
		if ((RECEIVERS | SENDER) >> host & 1)
			mlid = join(&scene, host, GROUP,
				    SENDER >> host & 1 ? JOIN_SEND_ONLY_FULL : JOIN_FULL);
	}
	scene_run(&scene, 1);

	struct fake_port *cable = branch_above(&scene, 15, mlid);
	struct fake_node *spine = branch_above(&scene, 1, 0xc000)->peer->node;
	bool carries_hosts = !strncmp(spine->facts.name, "sw", 2);

	for (int step = 0; step < (carries_hosts ? 3 : 5); step++) {
		if (step == 1)
			fake_unplug(cable);
		else if (step == 2)
			fake_plug(cable);
		else if (step == 3)
			fake_power_off(spine);
		else if (step == 4)
			fake_power_on(spine);
		scene_run(&scene, 15);
		scene_assert_works(&scene);
		assert_delivery(&scene, 0xc000, ALL, ALL);
		assert_delivery(&scene, mlid, RECEIVERS | SENDER, RECEIVERS);
	}
	fake_unplug(host_port(&scene, 5));
	scene_run(&scene, 3);
	fake_plug(host_port(&scene, 5));
	scene_run(&scene, 3);
	assert_delivery(&scene, mlid, SENDER, RECEIVERS & ~(1 << 5));
	scene_end(&scene);
}

static void packets_reach_each_member_once_through_faults(void **state)
{
	(void)state;
	deliver_through_faults("fat-tree levels=3 radix=4");
	deliver_through_faults("torus sides=4x4 hosts=1");
	deliver_through_faults("random switches=8 degree=3 hosts=2");
}

static void a_burst_of_joins_is_one_write_and_no_sweep(void **state)
{
	struct scene scene = scene_new("fat-tree");
	struct fake_counts *counts = &scene.fabric->counts;

	(void)state;
	scene_boot(&scene, SETTINGS("sweep_interval", "0"));
	scene_run(&scene, 5);
	scene_recount(&scene);
	for (unsigned host = 0; host < 32; host++) {
		struct fake_port *port = host_port(&scene, host);

		fake_host_send(kernel_of(port),
			       request_member(SET, MASK_JOIN, BROADCAST_MGID, port->guid, 1).mad);
	}
	scene_run(&scene, 1);
	assert_delivery(&scene, 0xc000, UINT32_MAX, UINT32_MAX);
	assert_int_equal(counts->sets[MFT], 8 + 1); /* the leaves and one spine */
	assert_int_equal(counts->gets[UMAD_SM_ATTR_PORT_INFO], 0);

	struct fake_port *port = host_port(&scene, 9);

	scene_recount(&scene);
	ask(kernel_of(port), request_member(DELETE, MASK_JOIN, BROADCAST_MGID, port->guid, 1));
	scene_run(&scene, 1);
	assert_delivery(&scene, 0xc000, 1, ~(UINT32_C(1) << 9));
	assert_int_equal(counts->all_sets + counts->all_gets, 1);
	scene_end(&scene);
}

/* A host sends at once, and Linux repeats an ARP request only after a second. */
static void a_join_is_answered_when_its_tree_is_written(void **state)
{
	struct scene scene = scene_new("fat-tree");

	(void)state;
	scene_boot(&scene, NULL);
	join(&scene, 1, GROUP, JOIN_FULL);
	assert_delivery(&scene, join(&scene, 20, GROUP, JOIN_FULL), 1 << 1 | 1 << 20,
			1 << 1 | 1 << 20);
	assert_delivery(&scene, join(&scene, 9, GROUP, JOIN_SEND_ONLY), 1 << 9, 1 << 1 | 1 << 20);
	scene_end(&scene);
}

static void joins_one_after_another_do_not_each_wait_for_a_tree(void **state)
{
	struct scene scene = scene_new("fat-tree");

	(void)state;
	scene_boot(&scene, NULL);

	uint64_t started_us = loop_now_us(scene.fabric->clock);

	for (int i = 0; i < 200; i++)
		join(&scene, 1, "::", JOIN_FULL);
	assert_in_range(loop_now_us(scene.fabric->clock) - started_us, 0, US_PER_S / 4);
	scene_end(&scene);
}

static void groups_survive_a_restart_and_strays_do_not(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	char *folder = test_folder_new();
	struct fake_node *leaf = fake_node(scene.fabric, "leaf1");

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", folder));
	join(&scene, 1, GROUP, JOIN_FULL);

	uint16_t mlid = join(&scene, 6, GROUP, JOIN_FULL);

	scene_run(&scene, 10);
	test_manager_kill(scene.sm);
	*fake_mft(leaf, 0xc045, 0) = 0x6;
	leaf->mft_top = leaf->mft_top ? 0xc045 : 0;
	scene_boot(&scene, SETTINGS("state_dir", folder));
	assert_delivery(&scene, mlid, 0x42, 0x42);
	scene_run(&scene, 5);
	assert_delivery(&scene, mlid, 0x42, 0x42);
	assert_delivery(&scene, 0xc045, 0x0c, 0);
	assert_int_equal(join(&scene, 3, GROUP, JOIN_NON_MEMBER), mlid);
	scene_end(&scene);
	test_folder_free(folder);
}

static void services_and_proxies_survive_a_restart_with_a_link_down(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	char *folder = test_folder_new();
	struct fake_port *server = host_port(&scene, 6);
	struct fake_host *client = kernel_of(host_port(&scene, 1));
	uint64_t other = host_port(&scene, 2)->guid;

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", folder));
	ask(kernel_of(server), request_service(SET, 5, server->guid, "nfs", UINT32_MAX));
	ask(client, request_member(SET, MASK_JOIN, BROADCAST_MGID, other, JOIN_FULL));
	fake_unplug(server);
	scene_run(&scene, 10);
	test_manager_kill(scene.sm);
	scene_boot(&scene, SETTINGS("state_dir", folder));
	fake_plug(server);
	scene_run(&scene, 5);
	ask(client, request_service(GET, 5, server->guid, "nfs", UINT32_MAX));
	ask(client, request_member(DELETE, MASK_JOIN, BROADCAST_MGID, other, JOIN_FULL));
	scene_end(&scene);
	test_folder_free(folder);
}

/* As IPoIB does: a port that is told to reregister joins at once. */
static bool rejoin_at_once(void *context)
{
	struct scene *scene = context;
	unsigned answered = 0;

	for (unsigned host = 0; host < 8; host++) {
		struct fake_port *port = host_port(scene, host);

		if (port->reregistrations)
			fake_host_send(
				kernel_of(port),
				request_member(SET, MASK_JOIN, BROADCAST_MGID, port->guid, 1).mad);
		port->reregistrations = 0;
		answered += kernel_of(port)->answer_count;
	}
	return answered == 8;
}

static void the_sa_is_ready_before_hosts_are_told_to_rejoin(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, NULL);
	test_manager_kill(scene.sm);
	for (unsigned host = 0; host < 8; host++)
		host_port(&scene, host)->reregistrations = 0;
	scene.sm = test_manager_start(host_port(&scene, 5), NULL);
	assert_true(
		fake_clock_run_until(scene.fabric->clock, rejoin_at_once, &scene, 10 * US_PER_S));
	scene_run(&scene, 1);
	assert_delivery(&scene, 0xc000, 0xff, 0xff);
	scene_end(&scene);
}

static void a_host_can_join_the_moment_that_it_is_active(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene.sm = test_manager_start(host_port(&scene, 5), NULL);
	assert_true(
		fake_clock_run_until(scene.fabric->clock, rejoin_at_once, &scene, 10 * US_PER_S));
	scene_run(&scene, 1);
	assert_delivery(&scene, 0xc000, 0xff, 0xff);
	scene_end(&scene);
}

static void paths_are_answered_while_an_engine_runs(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct fake_port *port = host_port(&scene, 1);

	(void)state;
	scene_boot(&scene, NULL);
	fake_clock_set_job_time(scene.fabric->clock, WORKER_ROUTING, 5 * US_PER_S);
	fake_unplug(
		fake_port_to(fake_node(scene.fabric, "leaf2"), fake_node(scene.fabric, "spine0")));
	for (int second = 0; second < 8; second++) {
		scene_run(&scene, 1);

		uint64_t asked = loop_now_us(scene.fabric->clock);

		ask(kernel_of(port),
		    request_path(MASK_IPOIB_PATH, port->guid, host_port(&scene, 7)->guid));
		assert_true(loop_now_us(scene.fabric->clock) - asked < US_PER_MS);
		assert_int_not_equal(manager_status(scene.sm->manager)->phase, PHASE_IDLE);
	}
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void a_flood_of_junk_holds_up_neither_a_repair_nor_a_neighbour(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct fake_host *noisy = kernel_of(host_port(&scene, 2));
	struct fake_port *cable =
		fake_port_to(fake_node(scene.fabric, "leaf3"), fake_node(scene.fabric, "spine0"));

	(void)state;
	scene_boot(&scene, SETTINGS("sa_rate_limit", "1000"));
	join(&scene, 1, BROADCAST_MGID, JOIN_FULL);
	fake_unplug(cable);
	for (uint32_t i = 0; i < 20000; i++) {
		union sa_request junk =
			request_new(i % 3 ? GET_TABLE : SET, 0x11 + i % 40, i % 2 ? i : 0);

		junk.packet.mad_hdr.tid = htobe64(i);
		for (size_t at = 0; at < sizeof(junk.data); at++)
			junk.data[at] = fake_random(scene.fabric, 256);
		fake_host_send(noisy, junk.mad);
		fake_clock_run(scene.fabric->clock, 50);
	}
	assert_int_equal(scene_routes_over(cable), 0);
	join(&scene, 3, BROADCAST_MGID, JOIN_FULL);
	assert_true(noisy->answer_count < 4000);
	assert_int_equal(scene_log_count(&scene, "sa_rate_limit"), 1);
	scene_run(&scene, 1);
	assert_delivery(&scene, 0xc000, 0x0a, 0x0a);
	scene_end(&scene);
}

static void a_lid_that_was_refused_is_in_no_path(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct fake_port *port = host_port(&scene, 1);
	struct fake_port *sick = host_port(&scene, 6);
	union sa_request request = request_path(MASK_IPOIB_PATH, port->guid, sick->guid);

	(void)state;
	sick->node->failing_attribute = UMAD_SM_ATTR_PORT_INFO;
	scene.sm = test_manager_start(scene.home, NULL);
	scene_run(&scene, 5);

	const struct fake_message *message = fake_host_ask(kernel_of(port), request.mad);

	assert_non_null(message);
	assert_int_equal(answer_read(message->mad, message->length).status, INVALID_GID);
	sick->node->failing_attribute = 0;
	scene_assert_works(&scene);
	assert_int_equal(be16toh(ask(kernel_of(port), request).path->dlid), sick->lid);
	scene_end(&scene);
}

static void without_multicast_hosts_join_and_nothing_is_forwarded(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SETTINGS("disable_multicast", "TRUE"));

	uint16_t mlid = join(&scene, 1, BROADCAST_MGID, JOIN_FULL);

	assert_int_equal(join(&scene, 6, BROADCAST_MGID, JOIN_FULL), mlid);
	scene_run(&scene, 20);
	assert_delivery(&scene, mlid, 1 << 1 | 1 << 6, 0);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_multicast_hosts_join_and_nothing_is_forwarded),
		cmocka_unit_test(packets_reach_each_member_once_through_faults),
		cmocka_unit_test(a_burst_of_joins_is_one_write_and_no_sweep),
		cmocka_unit_test(a_join_is_answered_when_its_tree_is_written),
		cmocka_unit_test(joins_one_after_another_do_not_each_wait_for_a_tree),
		cmocka_unit_test(groups_survive_a_restart_and_strays_do_not),
		cmocka_unit_test(services_and_proxies_survive_a_restart_with_a_link_down),
		cmocka_unit_test(the_sa_is_ready_before_hosts_are_told_to_rejoin),
		cmocka_unit_test(a_host_can_join_the_moment_that_it_is_active),
		cmocka_unit_test(paths_are_answered_while_an_engine_runs),
		cmocka_unit_test(a_flood_of_junk_holds_up_neither_a_repair_nor_a_neighbour),
		cmocka_unit_test(a_lid_that_was_refused_is_in_no_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
