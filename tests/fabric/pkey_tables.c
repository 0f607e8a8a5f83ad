/* Ports whose P_Key tables are small, stuck or silent. */
#include "tests/fabric/scene.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TREE "fat-tree radix=4"

enum { HOSTS = 8 };

/* Returns the path of a file that makes the port a full member of that many partitions. */
static char *write_partitions(const char *folder, const struct fake_port *member, uint32_t count,
			      const char *everyone)
{
	char text[4096];
	int used = sprintf(text, "Default=0x7fff, ipoib: ALL=%s;\n", everyone);

	for (uint32_t key = 1; key <= count; key++)
		used += sprintf(text + used, "p%u=%u: %#" PRIx64 "=full;\n", key, key,
				member->guid);
	return test_file_write(folder, "partitions.conf", text);
}

static bool enforces(struct fake_port *port)
{
	return fake_port_field(port, IB_PORT_PART_EN_INB_F) ||
	       fake_port_field(port, IB_PORT_PART_EN_OUTB_F);
}

static void a_small_switch_table_ends_enforcement_there_alone(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *host = fake_port(scene.fabric, "node00004", 1);
	char *folder = test_folder_new();
	char *path = write_partitions(folder, host, 40, "full");

	(void)state;
	scene_boot(&scene, SETTINGS("partition_config_file", path));
	assert_false(enforces(host->peer));
	assert_true(enforces(fake_port(scene.fabric, "node00005", 1)->peer));
	assert_true(host->pkeys[40] > 0x8000);
	scene_assert_names_only(&scene, host->peer->node->facts.name, "enforcement is off");
	for (uint32_t count = 31; count <= 32; count++) {
		free(write_partitions(folder, host, count, "full"));
		assert_string_equal(scene_reload(&scene), "");
		assert_int_equal(enforces(host->peer), count == 31);
		assert_int_equal(scene_findings(&scene), count == 32);
	}
	scene_end(&scene);
	free(path);
	test_folder_free(folder);
}

static void a_pkey_table_that_is_not_taken_is_named(void **state)
{
	static const struct {
		bool of_switch, refused;
		const char *everyone, *part_enforce;
		uint32_t hosts_up;
	} cases[] = {
		{ false, false, "full", "both", HOSTS },
		{ false, true, "full", "off", HOSTS },
		{ true, false, "full", "both", HOSTS },
		{ true, true, "full", "both", HOSTS },
		{ false, false, "limited", "both", HOSTS },
		/* It would be a full member, and nothing would stop it. */
		{ false, false, "limited", "off", HOSTS - 1 },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct scene scene = scene_new(TREE);
		struct fake_port *host = fake_port(scene.fabric, "node00004", 1);
		struct fake_node *node = cases[i].of_switch ? host->peer->node : host->node;
		char *folder = test_folder_new();
		char *path = write_partitions(folder, host, 2, cases[i].everyone);

		*(cases[i].refused ? &node->failing_attribute : &node->frozen_attribute) =
			IB_ATTR_PKEY_TBL;
		scene_start_and_run(&scene, SETTINGS("partition_config_file", path, "part_enforce",
						     cases[i].part_enforce));
		scene_assert_hosts_talk(&scene, cases[i].hosts_up);
		assert_int_not_equal(manager_status(scene.sm->manager)->subnet, SUBNET_UP);
		assert_false(cases[i].of_switch && enforces(host->peer));
		scene_assert_at_rest(&scene);
		scene_assert_names_only(&scene, node->facts.name, "does not take its P_KeyTable");
		node->failing_attribute = node->frozen_attribute = 0;
		scene_assert_works(&scene);
		assert_int_equal(host->pkeys[1] + host->pkeys[2], 0x8001 + 0x8002);
		assert_int_equal(enforces(host->peer), !strcmp(cases[i].part_enforce, "both"));
		scene_end(&scene);
		free(path);
		test_folder_free(folder);
	}
}

static void a_host_that_keeps_a_revoked_key_is_stopped(void **state)
{
	(void)state;
	for (int i = 0; i < 12; i++) {
		struct scene scene = scene_new(TREE);
		struct fake_port *host = fake_port(scene.fabric, "node00004", 1);
		struct fake_node *node = host->node;
		uint16_t *ways[] = { &node->failing_attribute, &node->frozen_attribute,
				     &node->ignored_attribute };
		bool enforced = i % 2;
		char *folder = test_folder_new();
		char *path = write_partitions(folder, host, 2, "full");

		scene_boot(&scene, SETTINGS("partition_config_file", path, "part_enforce",
					    enforced ? "both" : "off", "audit_rate", "0"));
		*ways[i / 4] = IB_ATTR_PKEY_TBL;
		/* A key that it gains has to wait for the SA, and so has the whole Set. */
		free(test_file_write(folder, "partitions.conf",
				     i & 2 ? "Default: ALL=full;\nother=9: ALL=full;\n"
					   : "Default: ALL=full;\n"));
		scene_reload(&scene);
		scene_run(&scene, 30);
		assert_int_equal(host->state, enforced ? LR_STATE_ACTIVE : LR_STATE_INIT);
		scene_assert_hosts_talk(&scene, HOSTS - !enforced);
		*ways[i / 4] = 0;
		scene_assert_works(&scene);
		assert_int_equal(host->pkeys[1] + host->pkeys[2] + host->pkeys[3],
				 i & 2 ? 0x8009 : 0);
		scene_end(&scene);
		free(path);
		test_folder_free(folder);
	}
}

static void enforcement_outlasts_a_table_that_no_longer_shows(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *guard = fake_port(scene.fabric, "node00004", 1)->peer;

	(void)state;
	scene_boot(&scene, NULL);
	guard->node->ignored_attribute = IB_ATTR_PKEY_TBL;
	scene_run(&scene, 100);
	assert_true(enforces(guard));
	assert_int_equal(manager_status(scene.sm->manager)->subnet, SUBNET_UP);
	scene_assert_at_rest(&scene);
	scene_assert_names_only(&scene, guard->node->facts.name, "no longer shows its P_KeyTable");
	guard->node->ignored_attribute = 0;
	scene_run(&scene, 100);
	assert_int_equal(scene_findings(&scene), 0);
	scene_end(&scene);
}

struct witness {
	struct scene *scene;
	struct fake_port *host;
	uint32_t groups_when_written;
};

static void count_groups(void *context, const struct fake_write *write)
{
	struct witness *witness = context;

	if (write->node == witness->host->node && write->attribute == IB_ATTR_PKEY_TBL)
		witness->groups_when_written =
			sa_counters(manager_sa(witness->scene->sm->manager)).groups;
}

static void the_sa_has_a_partitions_group_before_a_host_has_its_key(void **state)
{
	struct scene scene = scene_new(TREE);
	struct witness witness = { &scene, fake_port(scene.fabric, "node00004", 1), 0 };
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "p.conf", "Default, ipoib: ALL=full;\n");

	(void)state;
	scene_boot(&scene, SETTINGS("partition_config_file", path));

	uint32_t before = sa_counters(manager_sa(scene.sm->manager)).groups;

	scene.fabric->after_set = count_groups;
	scene.fabric->after_set_context = &witness;
	free(test_file_write(folder, "p.conf",
			     "Default, ipoib: ALL=full;\nred=5, ipoib: ALL=full;\n"));
	assert_string_equal(scene_reload(&scene), "");
	assert_int_equal(witness.host->pkeys[1], 0x8005);
	assert_true(witness.groups_when_written > before);

	const struct snapshot *snapshot = manager_snapshot(scene.sm->manager);
	uint32_t end = lr_find_end(snapshot->topology, witness.host->guid);

	assert_int_equal(snapshot->details->ports[snapshot->topology->ends[end].port].pkey_count,
			 2);
	scene_end(&scene);
	free(path);
	test_folder_free(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_switch_table_ends_enforcement_there_alone),
		cmocka_unit_test(a_pkey_table_that_is_not_taken_is_named),
		cmocka_unit_test(a_host_that_keeps_a_revoked_key_is_stopped),
		cmocka_unit_test(enforcement_outlasts_a_table_that_no_longer_shows),
		cmocka_unit_test(the_sa_has_a_partitions_group_before_a_host_has_its_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
