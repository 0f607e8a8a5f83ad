/* A device that lacks a feature loses that feature alone, and is named for it. */
#include "tests/fabric/sa_scene.h"

#include <stdlib.h>
#include <string.h>

#define TREE "fat-tree radix=4"
#define QOS "qos", "TRUE", "qos_sl2vl", "0,1,2,3"

enum { HOSTS = 8 };

static void a_slow_device_is_served_and_named(void **state)
{
	static const struct {
		const char *node;
		uint16_t attribute;
		uint32_t delay_ms;
	} cases[] = { { "node00005", 0, 300 },
		      { "node00005", 0, 750 },
		      { "spine1", 0, 700 },
		      { "leaf0", IB_ATTR_LINEARFORWTBL, 300 },
		      { "leaf2", IB_ATTR_PORT_INFO, 700 },
		      { "leaf2", IB_ATTR_LINEARFORWTBL, 700 } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *node = fake_node(scene.fabric, cases[i].node);

		node->delay_ms = cases[i].delay_ms;
		node->delayed_attribute = cases[i].attribute;
		scene_boot(&scene, SETTINGS("audit_rate", "0"));
		scene_assert_names_only(&scene, cases[i].node, "is slow");
		assert_int_equal(scene_log_count(&scene, "does not answer"), 0);
		scene_end(&scene);
	}
}

/* There are more conversations than places in the window, so retries have to queue. */
static void a_slow_fabric_comes_up_without_a_false_alarm(void **state)
{
	(void)state;
	for (uint32_t delay_ms = 210; delay_ms < 800; delay_ms += 90) {
		struct scene scene = scene_new("fat-tree radix=12 pods=4");

		for (uint32_t node = 0; node < scene.fabric->node_count; node++)
			scene.fabric->nodes[node].delay_ms = delay_ms;
		scene_boot(&scene, NULL);
		assert_int_equal(scene_log_count(&scene, "does not answer"), 0);
		scene_end(&scene);
	}
}

static void a_slow_fabric_comes_up_with_an_old_key_and_recovers(void **state)
{
	struct scene scene = scene_new(TREE);
	char *folder = test_folder_new();

	(void)state;
	scene_boot(&scene, SETTINGS("state_dir", folder, "m_key", "0x11"));
	test_manager_stop(scene.sm);
	for (uint32_t node = 0; node < scene.fabric->node_count; node++)
		scene.fabric->nodes[node].delay_ms = 450;
	scene_boot(&scene, SETTINGS("state_dir", folder, "m_key", "0x22"));
	assert_int_equal(fake_port(scene.fabric, "node00007", 1)->m_key, 0x22);
	for (uint32_t node = 0; node < scene.fabric->node_count; node++)
		scene.fabric->nodes[node].delay_ms = 0;
	scene_run(&scene, 120);
	assert_int_equal(scene_findings(&scene), 0);
	scene_end(&scene);
	test_folder_free(folder);
}

static void refused_qos_tables_keep_no_link_down(void **state)
{
	static const char *const nodes[] = { "leaf0", "leaf1", "spine1", "node00003" };
	static const uint16_t attributes[] = { IB_ATTR_SLVL_TABLE, IB_ATTR_VL_ARBITRATION };

	(void)state;
	for (size_t i = 0; i < 4 * LR_COUNT(nodes); i++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *node = fake_node(scene.fabric, nodes[i / 4]);

		*(i & 2 ? &node->ignored_attribute : &node->failing_attribute) = attributes[i % 2];
		scene_boot(&scene, SETTINGS(QOS));
		scene_assert_at_rest(&scene);
		scene_assert_names_only(&scene, nodes[i / 4], i % 2 ? "VLArbitration" : "SLtoVL");
		assert_int_equal(fake_vl(fake_port(scene.fabric, "leaf3", 1), 2, 3), 3);
		node->ignored_attribute = node->failing_attribute = 0;
		scene_run(&scene, 120);
		assert_int_equal(scene_findings(&scene), 0);
		scene_end(&scene);
	}
}

static void maps_go_only_where_and_as_they_are_taken(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_node *unable = &scene.fabric->nodes[1], *plain = &scene.fabric->nodes[2];

	(void)state;
	unable->ports[0].capabilities &= ~FAKE_SL_MAPPING;
	plain->refuses_optimized_sl2vl = true;
	scene_boot(&scene, SETTINGS(QOS));
	scene_assert_names_only(&scene, unable->facts.name, "SLtoVL");
	assert_int_equal(fake_vl(&plain->ports[1], 4, 3), 3);
	test_manager_stop(scene.sm);
	scene_boot(&scene, SETTINGS(QOS, "suppress_sl2vl_mad_status_errors", "TRUE"));
	assert_int_equal(scene_findings(&scene), 0);
	scene_end(&scene);
}

static void count_optimized_maps(void *count, const struct fake_write *write)
{
	*(uint32_t *)count += write->attribute == IB_ATTR_SLVL_TABLE && write->modifier >> 16;
}

static void the_optimized_form_of_maps_can_be_forbidden(void **state)
{
	(void)state;
	for (int allowed = 0; allowed < 2; allowed++) {
		struct scene scene = scene_new(TREE);
		uint32_t count = 0;

		scene.fabric->after_set = count_optimized_maps;
		scene.fabric->after_set_context = &count;
		scene_boot(&scene, SETTINGS(QOS, "use_optimized_slvl", allowed ? "TRUE" : "FALSE"));
		assert_int_equal(count > 0, allowed);
		for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++)
			assert_int_equal(fake_vl(&scene.fabric->nodes[sw].ports[1], 4, 3), 3);
		scene_end(&scene);
	}
}

/* The ports support 1x and 4x, SDR to QDR, and FDR and EDR; someone has left them the least. */
static void links_may_train_to_what_the_keys_say(void **state)
{
	static const enum MAD_FIELDS fields[] = { IB_PORT_LINK_WIDTH_ENABLED_F,
						  IB_PORT_LINK_SPEED_ENABLED_F,
						  IB_PORT_LINK_SPEED_EXT_ENABLED_F };
	static const struct {
		const char *width, *speed, *extended;
		uint32_t enabled[3];
	} cases[] = { { "", "", "", { 3, 7, 3 } },
		      { "0", "0", "0", { 1, 1, 1 } },
		      { "10", "3", "30", { 2, 3, 0 } },
		      { "8", "5", "7", { 1, 5, 3 } } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct scene scene = scene_new(TREE);
		struct fake_port *host = fake_port(scene.fabric, "node00004", 1);
		struct fake_port *ports[] = { host, host->peer };

		for (size_t n = 0; n < 2 * LR_COUNT(fields); n++) {
			fake_end_port(ports[n % 2])->capabilities |= FAKE_MASK2;
			mad_set_field(ports[n % 2]->info, 0, fields[n / 2], 0xe);
			mad_set_field(ports[n % 2]->info, 0, IB_PORT_LINK_DOWN_DEF_F, 1);
		}
		scene_boot(&scene,
			   SETTINGS("force_link_width", cases[i].width, "force_link_speed",
				    cases[i].speed, "force_link_speed_ext", cases[i].extended));
		for (size_t n = 0; n < 2 * LR_COUNT(fields); n++) {
			assert_int_equal(fake_port_field(ports[n % 2], fields[n / 2]),
					 cases[i].enabled[n / 2]);
			assert_int_equal(fake_port_field(ports[n % 2], IB_PORT_LINK_DOWN_DEF_F), 2);
		}
		scene_recount(&scene);
		scene_run(&scene, 100);
		assert_int_equal(scene.fabric->counts.all_sets, 0);
		scene_end(&scene);
	}
}

static void a_trunk_stays_down_without_maps_that_the_proof_needs(void **state)
{
	struct scene scene = scene_new("ring switches=7");
	struct fake_node *node = fake_node(scene.fabric, "sw3");
	char *engines = lr_format("%s/../../tests/abi/dateline.so,no_fallback",
				  getenv("OPENSM_LITE_ENGINE_DIR"));

	(void)state;
	node->failing_attribute = IB_ATTR_SLVL_TABLE;
	scene_start_and_run(&scene, SETTINGS("routing_engine", engines));
	assert_int_not_equal(manager_status(scene.sm->manager)->subnet, SUBNET_UP);
	assert_int_equal(fake_port_to(node, fake_node(scene.fabric, "sw4"))->state, LR_STATE_INIT);
	scene_end(&scene);
	free(engines);
}

static void an_lft_that_is_not_taken_is_named(void **state)
{
	(void)state;
	for (int way = 0; way < 4; way++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *spine = fake_node(scene.fabric, "spine1");

		if (way & 1) {
			scene_boot(&scene, NULL);
			fake_unplug(fake_port_to(spine, fake_node(scene.fabric, "leaf2")));
		} else {
			scene.sm = test_manager_start(scene.home, NULL);
		}
		*(way & 2 ? &spine->echoed_attribute : &spine->frozen_attribute) =
			IB_ATTR_LINEARFORWTBL;
		scene_run(&scene, 100);
		scene_assert_hosts_talk(&scene, HOSTS);
		assert_int_not_equal(manager_status(scene.sm->manager)->subnet, SUBNET_UP);
		scene_assert_at_rest(&scene);
		scene_assert_names_only(&scene, "spine1", "does not take it");
		spine->frozen_attribute = spine->echoed_attribute = 0;
		scene_assert_works(&scene);
		scene_end(&scene);
	}
}

static void the_managers_own_leaf_is_named_and_not_its_cable(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene.home->peer->node->frozen_attribute = IB_ATTR_LINEARFORWTBL;
	scene_start_and_run(&scene, NULL);
	assert_non_null(strstr(manager_status(scene.sm->manager)->problem.text, "\"leaf0\""));
	assert_int_equal(scene_log_count(&scene, "SUBNET UP") + scene_log_count(&scene, "cable"),
			 0);
	scene_end(&scene);
}

static void the_top_grows_whatever_a_switch_does_above_it(void **state)
{
	(void)state;
	for (enum fake_above_top fate = FAKE_KEEPS; fate <= FAKE_ECHOES_AND_DROPS; fate++) {
		struct scene scene = scene_new(TREE);
		struct fake_port *late = fake_port(scene.fabric, "node00006", 1);

		fake_unplug(late);
		late->lid = 200;
		for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++)
			scene.fabric->nodes[sw].above_top = fate;
		scene_boot(&scene, SETTINGS("sweep_interval", "0"));
		fake_plug(late);
		scene_run(&scene, 5);
		scene_assert_works(&scene);
		assert_int_equal(late->lid, 200);
		assert_int_equal(scene_findings(&scene), 0);
		scene_end(&scene);
	}
}

static void a_switch_that_refuses_every_set_holds_up_no_growth(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *late = fake_port(scene.fabric, "node00006", 1);

	(void)state;
	fake_unplug(late);
	late->lid = 200;
	scene_boot(&scene, SETTINGS("sweep_interval", "0"));
	fake_node(scene.fabric, "spine1")->failing_attribute = UINT16_MAX;
	fake_plug(late);
	scene_run(&scene, 20);
	scene_assert_hosts_talk(&scene, HOSTS);
	scene_recount(&scene);
	scene_run(&scene, 5);
	assert_int_equal(scene.fabric->counts.all_sets, 0);
	scene_end(&scene);
}

static void a_sweep_on_request_tries_again_what_was_refused(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_node *leaf = scene.home->peer->node;

	(void)state;
	leaf->failing_attribute = IB_ATTR_SLVL_TABLE;
	leaf->ports[0].capabilities |= FAKE_MULTICAST_TOP;
	leaf->refuses_mft_top = true;
	scene_boot(&scene, SETTINGS(QOS, "sweep_interval", "0"));
	scene_run(&scene, 10);
	assert_int_not_equal(scene_findings(&scene), 0);
	leaf->failing_attribute = 0;
	leaf->refuses_mft_top = false;
	assert_string_equal(scene_reload(&scene), "");
	assert_int_equal(scene_findings(&scene), 0);
	assert_int_equal(fake_vl(&leaf->ports[1], 2, 3), 3);
	scene_end(&scene);
}

static void a_vendors_attribute_that_is_ignored_is_asked_for_once(void **state)
{
	static const uint16_t attributes[] = { 0xff10, 0xff20, UMAD_SM_ATTR_MLNX_EXT_PORT_INFO };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(attributes); i++) {
		struct scene scene = scene_new(TREE " speed=FDR10");
		uint64_t asked[2];

		scene_boot(&scene, NULL);
		/* Attributes beyond the standard's are counted at 0. */
		for (int ignoring = 0; ignoring < 2; ignoring++) {
			test_manager_stop(scene.sm);
			fake_node(scene.fabric, "leaf1")->ignored_attribute =
				ignoring ? attributes[i] : 0;
			scene_boot(&scene, NULL);
			scene_recount(&scene);
			scene_run(&scene, 95);
			asked[ignoring] = scene.fabric->counts.gets[0];
		}
		assert_true(asked[1] < asked[0]);
		scene_end(&scene);
	}
}

/* Has every host join the broadcast group, and counts those that one's packet then reaches. */
static uint32_t broadcast_reach(struct scene *scene)
{
	struct fake_fabric *fabric = scene->fabric;
	uint32_t *copies = lr_alloc(fabric->port_count, sizeof(*copies));
	uint32_t reached = 0;

	for (uint32_t node = fabric->switch_count; node < fabric->node_count; node++) {
		struct fake_port *port = &fabric->nodes[node].ports[1];

		ask(kernel_of(port), request_member(SET, MASK_JOIN, BROADCAST_MGID, port->guid, 1));
	}
	scene_run(scene, 60);
	assert_true(fake_walk_multicast(scene->home, LR_FIRST_MLID, copies));
	for (uint32_t port = 0; port < fabric->port_count; port++)
		reached += copies[port];
	free(copies);
	return reached;
}

static void multicast_goes_round_a_switch_that_takes_no_mft(void **state)
{
	static const char *const spines[] = { "spine0", "spine1" };

	(void)state;
	for (size_t i = 0; i < 6; i++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *spine = fake_node(scene.fabric, spines[i % 2]);
		uint16_t *ways[] = { &spine->failing_attribute, &spine->frozen_attribute,
				     &spine->ignored_attribute };

		/* So that it has something to be written, whichever spine the tree takes. */
		spine->lft_top = 63;
		spine->mft_top = spine->ports[0].capabilities & FAKE_MULTICAST_TOP ? 0xc01f : 0;
		*fake_mft(spine, LR_FIRST_MLID + 5, 0) = 6;
		*ways[i / 2] = IB_ATTR_MULTICASTFORWTBL;
		scene_start_and_run(&scene, NULL);
		scene_assert_hosts_talk(&scene, HOSTS);
		assert_int_equal(broadcast_reach(&scene), HOSTS - 1);
		scene_assert_at_rest(&scene);
		assert_int_equal(scene_log_count(&scene, "does not take its MulticastForwarding"),
				 1);
		*ways[i / 2] = 0;
		scene_assert_works(&scene);
		assert_int_equal(*fake_mft(spine, LR_FIRST_MLID + 5, 0), 0);
		scene_end(&scene);
	}
}

static void a_multicast_top_is_optional(void **state)
{
	(void)state;
	for (int tried = 0; tried < 2; tried++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *leaf = scene.home->peer->node;

		leaf->ports[0].capabilities |= FAKE_MULTICAST_TOP;
		leaf->refuses_mft_top = true;
		scene_boot(&scene, SETTINGS("use_mfttop", tried ? "TRUE" : "FALSE"));
		assert_int_equal(broadcast_reach(&scene), HOSTS - 1);
		if (tried)
			scene_assert_names_only(&scene, "leaf0", "MulticastFDBTop");
		else
			assert_int_equal(scene_findings(&scene), 0);
		scene_end(&scene);
	}
}

static void tables_under_adaptive_routing_are_never_kept(void **state)
{
	(void)state;
	for (int way = 0; way < 5; way++) {
		struct scene scene = scene_new(TREE);
		struct fake_node *spine = fake_node(scene.fabric, "spine1");

		scene_boot(&scene, SETTINGS("lmc", "4"));
		test_manager_stop(scene.sm);
		spine->private_lfts = way == 0 || way == 3;
		spine->adaptive_routing = !spine->private_lfts;
		spine->ignored_attribute = way == 3 ? 0xff20 : way == 4 ? 0xff10 : 0;
		spine->lft_ends_adaptive_routing = way == 2;
		scene_recount(&scene);
		scene_boot(&scene, SETTINGS("lmc", "4"));
		scene_run(&scene, 100);
		assert_int_equal(scene.fabric->counts.sets[IB_ATTR_LINEARFORWTBL],
				 spine->lft_top / LR_LFT_BLOCK + 1);
		if (way != 2)
			scene_assert_names_only(&scene, "spine1", "adaptive routing");
		spine->private_lfts = spine->adaptive_routing = false;
		scene_run(&scene, 15);
		assert_int_equal(scene_findings(&scene), 0);
		scene_end(&scene);
	}
}

static const struct lr_port *published(const struct scene *scene, const struct fake_port *port)
{
	const struct lr_topology *topology = manager_snapshot(scene->sm->manager)->topology;

	return lr_node_port(topology, lr_find_node(topology, port->node->facts.guid), port->number);
}

static void fdr10_is_told_from_qdr_and_enabled(void **state)
{
	static const struct {
		const char *fdr10;
		uint8_t runs, shown, repaired;
	} cases[] = { { "1", LR_FDR10, LR_FDR10, LR_FDR10 },
		      { "0", LR_FDR10, LR_QDR, LR_QDR },
		      { "2", LR_QDR, LR_QDR, LR_QDR } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct scene scene = scene_new(TREE " speed=FDR10");
		struct fake_port *trunk = fake_port(scene.fabric, "leaf1", 3);
		struct fake_port *limited = fake_port(scene.fabric, "leaf2", 3);

		limited->fdr10_disabled = true;
		limited->speed = limited->peer->speed = LR_QDR;
		scene_boot(&scene, SETTINGS("fdr10", cases[i].fdr10));
		assert_int_equal(trunk->speed, cases[i].runs);
		assert_int_equal(published(&scene, trunk)->speed, cases[i].shown);
		assert_int_equal(limited->speed, cases[i].repaired);
		assert_int_equal(published(&scene, limited)->speed, cases[i].repaired);
		assert_int_equal(published(&scene, trunk)->best_speed, cases[i].shown);
		scene_end(&scene);
	}
}

static void a_link_that_fell_back_to_qdr_shows_it(void **state)
{
	struct scene scene = scene_new(TREE " speed=FDR10");
	struct fake_port *trunk = fake_port(scene.fabric, "leaf1", 3);

	(void)state;
	trunk->speed = trunk->peer->speed = LR_QDR;
	scene_boot(&scene, NULL);
	assert_int_equal(published(&scene, trunk)->speed, LR_QDR);
	assert_int_equal(published(&scene, trunk)->best_speed, LR_FDR10);
	scene_end(&scene);
}

static void a_name_is_only_a_label(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00004", 1);

	(void)state;
	scene_boot(&scene, NULL);
	host->peer->node->ignored_attribute = IB_ATTR_NODE_DESC;
	scene_run(&scene, 100);
	fake_reboot(host->node);
	scene_run(&scene, 5);
	scene_assert_works(&scene);
	scene_assert_names_only(&scene, "leaf2", "NodeDescription");
	host->peer->node->ignored_attribute = 0;
	scene_run(&scene, 15);
	assert_int_equal(scene_findings(&scene), 0);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_device_is_served_and_named),
		cmocka_unit_test(a_slow_fabric_comes_up_without_a_false_alarm),
		cmocka_unit_test(a_slow_fabric_comes_up_with_an_old_key_and_recovers),
		cmocka_unit_test(refused_qos_tables_keep_no_link_down),
		cmocka_unit_test(maps_go_only_where_and_as_they_are_taken),
		cmocka_unit_test(the_optimized_form_of_maps_can_be_forbidden),
		cmocka_unit_test(links_may_train_to_what_the_keys_say),
		cmocka_unit_test(a_trunk_stays_down_without_maps_that_the_proof_needs),
		cmocka_unit_test(an_lft_that_is_not_taken_is_named),
		cmocka_unit_test(the_managers_own_leaf_is_named_and_not_its_cable),
		cmocka_unit_test(the_top_grows_whatever_a_switch_does_above_it),
		cmocka_unit_test(a_switch_that_refuses_every_set_holds_up_no_growth),
		cmocka_unit_test(a_sweep_on_request_tries_again_what_was_refused),
		cmocka_unit_test(a_vendors_attribute_that_is_ignored_is_asked_for_once),
		cmocka_unit_test(multicast_goes_round_a_switch_that_takes_no_mft),
		cmocka_unit_test(a_multicast_top_is_optional),
		cmocka_unit_test(tables_under_adaptive_routing_are_never_kept),
		cmocka_unit_test(fdr10_is_told_from_qdr_and_enabled),
		cmocka_unit_test(a_link_that_fell_back_to_qdr_shows_it),
		cmocka_unit_test(a_name_is_only_a_label),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
