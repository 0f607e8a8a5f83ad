/* What a site's files do to a running manager. */
#include "config/policy.h"
#include "tests/fabric/sa_scene.h"

#include <inttypes.h>

enum { PATH_BY_GIDS_AND_PKEY = 0x200c };

/* Every host is in the partitions from `first` to `last`. */
static char *write_partitions(const char *folder, uint32_t first, uint32_t last)
{
	char text[8192] = "Default=0x7fff, ipoib : ALL=full ;\n";

	for (uint32_t key = last; key >= first; key--)
		sprintf(strchr(text, '\0'), "p%u=%u : ALL_CAS=full ;\n", key, key);
	return test_file_write(folder, "partitions.conf", text);
}

static bool has_path(struct scene *scene, uint16_t pkey)
{
	struct fake_port *from = host_port(scene, 1);
	union sa_request request =
		request_path(PATH_BY_GIDS_AND_PKEY, from->guid, host_port(scene, 6)->guid);

	request.path.pkey = htobe16(pkey | PKEY_FULL);

	const struct fake_message *message = fake_host_ask(kernel_of(from), request.mad);

	assert_non_null(message);
	return answer_read(message->mad, message->length).count;
}

static uint32_t members_of(const struct scene *scene, uint16_t pkey)
{
	return policy_partition(manager_snapshot(scene->sm->manager)->policy, pkey)->full_count;
}

static void a_key_that_does_not_fit_is_named_and_makes_no_member(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	char *folder = test_folder_new(), *path = write_partitions(folder, 2, FAKE_PKEYS + 2);
	char *named = lr_format("partitions are left out: 0x%04x 0x%04x", 0x8001 + FAKE_PKEYS,
				0x8002 + FAKE_PKEYS);

	(void)state;
	scene_boot(&scene, SETTINGS("partition_config_file", path));
	assert_int_equal(host_port(&scene, 1)->pkeys[1], 0x8002);
	assert_int_equal(scene_log_count(&scene, named), 8);
	assert_true(has_path(&scene, 2) && has_path(&scene, FAKE_PKEYS));
	assert_false(has_path(&scene, FAKE_PKEYS + 1));
	assert_int_equal(members_of(&scene, FAKE_PKEYS + 1), 0);
	assert_int_equal(members_of(&scene, FAKE_PKEYS), 8);

	/* A key that is in use does not give way to a lower one. */
	free(write_partitions(folder, 1, FAKE_PKEYS));
	assert_string_equal(scene_reload(&scene), "");
	assert_false(has_path(&scene, 1));
	assert_true(has_path(&scene, FAKE_PKEYS));
	free(write_partitions(folder, 1, FAKE_PKEYS - 1));
	assert_string_equal(scene_reload(&scene), "");
	assert_true(has_path(&scene, 1));
	assert_int_equal(host_port(&scene, 1)->pkeys[FAKE_PKEYS - 1], 0x8001);
	scene_end(&scene);
	free(named);
	free(path);
	test_folder_free(folder);
}

static void a_standby_that_honours_guid2lid_reads_it_when_it_takes_over(void **state)
{
	(void)state;
	for (int honoured = 0; honoured < 2; honoured++) {
		struct scene scene = scene_new("fat-tree radix=4");
		struct fake_port *absent = host_port(&scene, 5);
		char *folder = test_folder_new(), *path = test_file_write(folder, "guid2lid", "");
		char *line = lr_format("%#" PRIx64 " 0x0077 0x0077\n", absent->guid);

		fake_unplug(absent);
		scene.sm = test_manager_start(scene.home, SETTINGS("sm_priority", "9"));
		scene_run(&scene, 5);

		struct test_manager *standby = test_manager_start(
			host_port(&scene, 7), SETTINGS("guid2lid_file", path, "honor_guid2lid_file",
						       honoured ? "TRUE" : "FALSE"));

		scene_run(&scene, 5);
		free(test_file_write(folder, "guid2lid", line));
		test_manager_kill(scene.sm);
		scene.sm = standby;
		scene_run(&scene, 30);
		fake_plug(absent);
		scene_run(&scene, 30);
		assert_int_equal(absent->state, LR_STATE_ACTIVE);
		assert_int_equal(absent->lid == 0x77, honoured);
		scene_end(&scene);
		free(line);
		free(path);
		test_folder_free(folder);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_key_that_does_not_fit_is_named_and_makes_no_member),
		cmocka_unit_test(a_standby_that_honours_guid2lid_reads_it_when_it_takes_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
