/*
 * Firmware versions, and a rolling upgrade. With a topology file as its argument, this upgrades
 * every switch of that fabric instead.
 */
#include "libroute/formats/topology_file.h"
#include "tests/fabric/asking.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TREE "fat-tree levels=2 radix=8"

enum { MELLANOX = 0x2c9, QUANTUM_2 = 0xd2f2, CONNECTX_3 = 0x1003, GENERAL_INFO = 0xff17 };

static void give_firmware(struct fake_node *node, uint16_t device_id, uint32_t minor)
{
	node->facts.vendor_id = MELLANOX;
	node->facts.device_id = device_id;
	memcpy(node->firmware, (uint32_t[]){ 31, minor, 68 }, sizeof(node->firmware));
}

static void a_model_that_ignores_the_question_of_firmware_is_left_alone(void **state)
{
	struct scene scene = scene_new("fat-tree levels=2 radix=16");

	(void)state;
	for (uint32_t i = scene.fabric->switch_count; i < scene.fabric->node_count; i++) {
		give_firmware(&scene.fabric->nodes[i], CONNECTX_3, 42);
		scene.fabric->nodes[i].ignored_attribute = GENERAL_INFO;
	}
	give_firmware(fake_node(scene.fabric, "node00007"), CONNECTX_3 + 1, 42);
	fake_node(scene.fabric, "node00007")->ignored_attribute = 0;
	/* The fake objects if these are asked. */
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++)
		scene.fabric->nodes[sw].facts.vendor_id = scene.fabric->nodes[sw].facts.device_id =
			0;
	scene_boot(&scene, NULL);
	test_manager_stop(scene.sm);
	scene_recount(&scene);
	scene.sm = test_manager_start(scene.home, NULL);
	fake_clock_run(scene.fabric->clock, US_PER_S / 4);
	assert_int_equal(scene_log_count(&scene, "SUBNET UP"), 1);
	scene_run(&scene, 3);
	assert_int_equal(mad_port_counters(manager_port(scene.sm->manager))->timeouts, 0);
	assert_in_range(scene.fabric->counts.gets[0], 1, 2 * 4 + 1);
	assert_holds(ask(&scene, "nodes", "{'select':['node00007']}"), "'firmware':'31.42.0068'");
	assert_false(holds(ask(&scene, "nodes", "{'select':['node00008','leaf1']}"), "firmware"));
	assert_holds(ask(&scene, "diag", "{}"), "'findings':[]");
	scene_end(&scene);
}

struct upgrade {
	struct scene scene;
	struct fake_node *out; /* drained */
	struct fake_port **host_by_lid;
	uint64_t writes, black_holes;
};

static bool arrives(struct fake_node *at, const struct fake_port *host)
{
	for (uint32_t hops = 0; hops < 16; hops++) {
		uint8_t number = *fake_lft(at, host->lid);

		if (!number || number > at->facts.port_count ||
		    at->ports[number].state != LR_STATE_ACTIVE)
			return false;
		if (!fake_is_switch(at->ports[number].peer->node))
			return at->ports[number].peer == host;
		at = at->ports[number].peer->node;
	}
	return false;
}

static bool is_host(const struct fake_port *port)
{
	return port && !fake_is_switch(port->node) && port->lid &&
	       !strstr(port->node->facts.name, "Aggregation");
}

static bool has_host(const struct fake_node *node)
{
	for (uint32_t number = 1; number <= node->facts.port_count; number++)
		if (is_host(node->ports[number].peer))
			return true;
	return false;
}

/* After each block, all hosts in service must reach those whose LIDs it holds. */
static void look_for_black_holes(void *context, const struct fake_write *write)
{
	struct upgrade *upgrade = context;
	struct fake_fabric *fabric = upgrade->scene.fabric;
	bool found = false;

	if (write->attribute != UMAD_SM_ATTR_LINEAR_FT)
		return;
	for (struct fake_node *sw = fabric->nodes; sw < fabric->nodes + fabric->switch_count;
	     sw++) {
		for (uint32_t i = sw != upgrade->out && has_host(sw) ? LR_LFT_BLOCK : 0; i--;) {
			struct fake_port *host =
				upgrade->host_by_lid[write->modifier * LR_LFT_BLOCK + i];

			found |= host && host->peer->node != upgrade->out && !arrives(sw, host);
		}
	}
	upgrade->writes++;
	upgrade->black_holes += found;
}

/* It boots twice. Its links come before its agent, some bounce, and it may die while it is set. */
static void reboot_roughly(struct scene *scene, struct fake_node *node)
{
	struct fake_fabric *fabric = scene->fabric;

	fake_reboot(node);
	fake_clock_run(fabric->clock, fabric->training_us + fake_random(fabric, 20000));
	fake_power_off(node);
	scene_run(scene, 1 + fake_random(fabric, 20));
	assert_no_fault_is_seen(scene);
	node->firmware[1]++;
	node->mute = true;
	fake_power_on(node);
	scene_run(scene, 2 + fake_random(fabric, 12));
	node->mute = false;
	for (uint32_t i = 0; i < 8; i++) {
		struct fake_port *port = &node->ports[node->facts.port_count - i % 2];

		if (port->peer) {
			fake_unplug(port);
			fake_plug(port);
		}
		fake_clock_run(fabric->clock, fake_random(fabric, 2 * fabric->training_us));
	}
}

/* As `ibsmctl wait`, it looks before it believes: a trap may still be on its way. */
static bool is_back(struct scene *scene, uint64_t guid)
{
	for (int looked = 0; looked < 2; looked++)
		if ((looked && holds(ask(scene, "sweep", "{}"), "'error'")) ||
		    !holds(ask(scene, "wait", "{'select':['%#" PRIx64 "']}", guid), "'ready':true"))
			return false;
	return true;
}

static void upgrade_switch(struct upgrade *upgrade, struct fake_node *node)
{
	struct scene *scene = &upgrade->scene;
	uint64_t guid = node->facts.guid;

	assert_in_force(ask(scene, "drain", "{'name':'%#" PRIx64 "','force':%s}", guid,
			    has_host(node) ? "true" : "false"),
			true);
	upgrade->out = node;
	reboot_roughly(scene, node);
	for (uint32_t seconds = 0; !is_back(scene, guid); seconds++) {
		assert_in_range(seconds, 0, 60);
		scene_run(scene, 1);
	}
	assert_holds(ask(scene, "nodes", "{'select':['%#" PRIx64 "']}", guid),
		     "'firmware':'31.2013.0068'");
	upgrade->out = NULL;
	assert_holds(assert_done(ask(scene, "undrain", "{'name':'%#" PRIx64 "'}", guid)),
		     "'away':[]");
	scene_run(scene, fake_random(scene->fabric, 15));
}

static void upgrade_all(struct scene scene)
{
	struct fake_fabric *fabric = scene.fabric;
	struct upgrade upgrade = { scene, .host_by_lid = lr_alloc(LR_LID_LIMIT, sizeof(void *)) };

	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		give_firmware(&fabric->nodes[sw], QUANTUM_2, 2012);
	scene_boot(&upgrade.scene, NULL);
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		assert_int_equal(manager_snapshot(upgrade.scene.sm->manager)
					 ->details->nodes[sw]
					 .firmware.minor,
				 2012);
	for (struct fake_port *port = fabric->ports; port < fabric->ports + fabric->port_count;
	     port++)
		if (is_host(port) && port->state == LR_STATE_ACTIVE)
			upgrade.host_by_lid[port->lid] = port;
	forbid_lines(upgrade.scene.sm, LOG_ERR);
	fabric->after_set = look_for_black_holes;
	fabric->after_set_context = &upgrade;

	uint64_t lids = scene_lids(&scene);

	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		if (&fabric->nodes[sw] != scene.home->peer->node)
			upgrade_switch(&upgrade, &fabric->nodes[sw]);
	print_message("%u switches upgraded with %" PRIu64 " LFT blocks\n",
		      fabric->switch_count - 1, upgrade.writes);
	scene_assert_works(&upgrade.scene);
	assert_no_fault_is_seen(&upgrade.scene);
	assert_int_equal(scene_log_count(&upgrade.scene, "keeps going down"), 0);
	assert_int_equal(scene_lids(&scene), lids);
	assert_int_equal(upgrade.black_holes, 0);
	fabric->after_set = NULL;
	free(upgrade.host_by_lid);
	scene_end(&upgrade.scene);
}

static void a_rolling_upgrade_raises_no_error_and_drops_no_packet(void **state)
{
	(void)state;
	upgrade_all(scene_new(TREE " aggregation=1"));
	upgrade_all(scene_new("fat-tree levels=3 radix=4"));
}

static void a_saved_fabric_is_upgraded(void **path)
{
	struct lr_topology *topology = NULL;
	struct lr_error error = { 0 };

	lr_topology_read(*path, &topology, &error);
	assert_string_equal(error.text, "");

	struct scene scene = { .fabric = fake_fabric_new(topology, 1) };
	const struct lr_end *end = topology->ends;

	while (end->kind != LR_DEST_HOST)
		end++;
	scene.home = &scene.fabric->ports[end->port];
	lr_topology_unref(topology);
	upgrade_all(scene);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest saved[] = {
		cmocka_unit_test_prestate(a_saved_fabric_is_upgraded, argv[argc - 1]),
	};
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_model_that_ignores_the_question_of_firmware_is_left_alone),
		cmocka_unit_test(a_rolling_upgrade_raises_no_error_and_drops_no_packet),
	};

	return argc > 1 ? cmocka_run_group_tests(saved, NULL, NULL)
			: cmocka_run_group_tests(tests, NULL, NULL);
}
