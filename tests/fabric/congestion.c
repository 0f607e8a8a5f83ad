/* Congestion control, as the bytes that devices end up with. */
#include "tests/fabric/scene.h"
#include "tests/unit/scratch.h"

#include <stdlib.h>
#include <string.h>

#define TREE "fat-tree radix=4"
#define KEYS                                                                                       \
	"cc_key 0x5ec2e7\n"                                                                        \
	"cc_sw_cong_setting_control_map 0x1f\n"                                                    \
	"cc_sw_cong_setting_victim_mask 0x10000001E\n"                                             \
	"cc_sw_cong_setting_credit_mask 0x40000000000000000000000000000000"                        \
	"00000000000000000000000000000002\n"                                                       \
	"cc_sw_cong_setting_threshold 0x0f\n"                                                      \
	"cc_sw_cong_setting_packet_size 8\n"                                                       \
	"cc_sw_cong_setting_credit_starvation_threshold 0x03\n"                                    \
	"cc_sw_cong_setting_credit_starvation_return_delay 2:258\n"                                \
	"cc_sw_cong_setting_marking_rate 522\n"                                                    \
	"cc_ca_cong_setting_port_control 0x0001\n"                                                 \
	"cc_ca_cong_setting_control_map 0x8001\n"                                                  \
	"cc_ca_cong_setting_ccti_timer 0 150\n"                                                    \
	"cc_ca_cong_setting_ccti_timer 15 0x1234\n"                                                \
	"cc_ca_cong_setting_ccti_increase 15 1\n"                                                  \
	"cc_ca_cong_setting_trigger_threshold 15 2\n"                                              \
	"cc_ca_cong_setting_ccti_min 15 9\n"                                                       \
	"cc_ca_cong_setting_ccti_min 15 3\n"

enum { ENTRIES = 70 };

static const uint8_t switch_setting[FAKE_CC_SETTING_SIZE] = {
	[31] = 0x01, [35] = 0x1e, [36] = 0x40, [67] = 0x02, [68] = 0xf0, [69] = 8,
	[70] = 0x30, [72] = 0x81, [73] = 0x02, [74] = 0x02, [75] = 0x0a,
};
static const uint8_t adapter_setting[FAKE_CC_SETTING_SIZE] = {
	0, 1, 0x80, 0x01, 0, 150, [124] = 0x12, 0x34, 1, 2, 3,
};

static void configure(const char *more)
{
	FILE *file = fopen("conf", "we");

	fputs("congestion_control TRUE\n" KEYS "cc_cct 0:0", file);
	for (int i = 1; i < ENTRIES; i++)
		fprintf(file, ",%d:%d", i % 4, i);
	fprintf(file, "\n%s", more);
	fclose(file);
}

static struct scene scene_with_keys(void)
{
	struct scene scene = scene_new(TREE);

	for (uint32_t i = 0; i < scene.fabric->node_count; i++)
		scene.fabric->nodes[i].cc_key = 0x5ec2e7;
	configure("");
	return scene;
}

static void assert_programmed(const struct fake_node *node)
{
	const struct fake_congestion *held = &node->ports[!fake_is_switch(node)].congestion;
	uint32_t entries = LR_MIN(ENTRIES, node->congestion_blocks * 64U);

	assert_memory_equal(held->setting, fake_is_switch(node) ? switch_setting : adapter_setting,
			    FAKE_CC_SETTING_SIZE);
	if (fake_is_switch(node))
		return;
	assert_int_equal(held->last_index, entries - 1);
	for (uint32_t i = 0; i < entries; i++)
		assert_int_equal(held->table[i], i % 4 << 14 | i);
}

static void assert_all_programmed(const struct scene *scene)
{
	for (uint32_t i = 0; i < scene->fabric->node_count; i++)
		if (scene->fabric->nodes[i].congestion == FAKE_CC_OBEYS)
			assert_programmed(&scene->fabric->nodes[i]);
}

static void it_is_off_by_default(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scratch_write("conf", KEYS);
	scene_boot(&scene, SETTINGS("config_file", "conf"));
	assert_int_equal(scene.fabric->counts.congestion, 0);
	configure("");
	assert_string_equal(scene_reload(&scene), "");
	scene_run(&scene, 1);
	assert_all_programmed(&scene);
	scene_end(&scene);
}

static void it_returns_after_a_reboot_and_costs_nothing_at_rest(void **state)
{
	struct scene scene = scene_with_keys();

	(void)state;
	scene_boot(&scene, SETTINGS("config_file", "conf"));
	assert_all_programmed(&scene);
	scene_recount(&scene);
	fake_unplug(fake_port(scene.fabric, "leaf1", 4));
	assert_string_equal(scene_reload(&scene), "");
	scene_run(&scene, 100);
	assert_int_equal(scene.fabric->counts.congestion, 0);
	fake_reboot(fake_node(scene.fabric, "node00005"));
	scene_run(&scene, 5);
	assert_int_equal(scene.fabric->counts.congestion, 4);
	assert_all_programmed(&scene);
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++) {
		/* Also so quickly that its neighbours never show the links Down. */
		scene.fabric->training_us = sw % 2 ? US_PER_S : 1;
		fake_reboot(&scene.fabric->nodes[sw]);
		scene_run(&scene, 30);
		assert_all_programmed(&scene);
	}
	configure("cc_sw_cong_setting_packet_size 9\n");
	assert_string_equal(scene_reload(&scene), "");
	scene_run(&scene, 1);
	assert_int_equal(fake_port(scene.fabric, "spine1", 0)->congestion.setting[69], 9);
	scene_end(&scene);
}

static void devices_without_it_are_left_alone(void **state)
{
	struct scene scene = scene_with_keys();

	(void)state;
	fake_node(scene.fabric, "leaf1")->congestion = FAKE_CC_UNSUPPORTED;
	fake_node(scene.fabric, "node00003")->congestion = FAKE_CC_SILENT;
	scene_boot(&scene, SETTINGS("config_file", "conf"));
	assert_all_programmed(&scene);
	scene_run(&scene, 60);
	scene_recount(&scene);
	scene_run(&scene, 600);
	assert_int_equal(scene.fabric->counts.congestion, 0);
	assert_int_equal(scene_log_count(&scene, "on 12 ports; 1 lack it, 0 refuse it, and 1 "), 1);
	assert_int_equal(manager_snapshot(scene.sm->manager)->details->trouble_count, 0);
	scene_end(&scene);
}

static void a_refusal_and_a_short_table_are_named(void **state)
{
	struct scene scene = scene_with_keys();
	struct fake_node *refuser = fake_node(scene.fabric, "spine0");

	(void)state;
	refuser->congestion = FAKE_CC_REFUSES;
	scene_boot(&scene, SETTINGS("config_file", "conf"));
	scene_run(&scene, 30);
	scene_assert_names_only(&scene, "spine0", "does not take its congestion control");
	refuser->congestion = FAKE_CC_OBEYS;
	fake_node(scene.fabric, "node00003")->congestion_blocks = 1;
	fake_reboot(fake_node(scene.fabric, "node00003"));
	scene_run(&scene, 60);
	scene_assert_names_only(&scene, "node00003", "no room for all of cc_cct");
	assert_all_programmed(&scene);
	configure("congestion_control FALSE\n");
	assert_string_equal(scene_reload(&scene), "");
	scene_run(&scene, 1);
	assert_int_equal(manager_snapshot(scene.sm->manager)->details->trouble_count, 0);
	scene_end(&scene);
}

static void a_single_run_waits_for_it(void **state)
{
	struct scene scene = scene_with_keys();

	(void)state;
	fake_node(scene.fabric, "node00003")->delay_ms = 100;
	fake_node(scene.fabric, "node00003")->delayed_attribute =
		IB_CC_ATTR_CONGESTION_CONTROL_TABLE;
	scene.sm = test_manager_start(scene.home, SETTINGS("config_file", "conf", "once", "TRUE"));
	scene_assert_works(&scene);
	assert_all_programmed(&scene);
	scene_end(&scene);
}

static void a_standby_programs_it_only_once_it_is_master(void **state)
{
	struct scene scene = scene_with_keys();

	(void)state;
	scene_boot(&scene, SETTINGS("sm_priority", "9"));

	struct test_manager *standby = test_manager_start(fake_port(scene.fabric, "node00007", 1),
							  SETTINGS("config_file", "conf"));

	scene_run(&scene, 30);
	assert_int_equal(scene.fabric->counts.congestion, 0);
	test_manager_kill(scene.sm);
	scene.sm = standby;
	scene.fabric->faults.loss_percent = 20;
	scene_run(&scene, 120);
	scene.fabric->faults.loss_percent = 0;
	assert_all_programmed(&scene);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(it_is_off_by_default),
		scratch_test(it_returns_after_a_reboot_and_costs_nothing_at_rest),
		scratch_test(devices_without_it_are_left_alone),
		scratch_test(a_refusal_and_a_short_table_are_named),
		scratch_test(a_single_run_waits_for_it),
		scratch_test(a_standby_programs_it_only_once_it_is_master),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
