/* Tenants that are made at run time, as the ports and the SA then show them. */
#include "diag/diag.h"
#include "tests/fabric/sa_scene.h"
#include "tests/unit/store_rig.h"

#include <errno.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>

#define TREE "fat-tree levels=2 radix=8"
#define KEYS "m_key", "0x5ec2e7", "sm_key", "0x5ec2e8"
#define BLUE_BROADCAST "ff12:401b:8010::ffff:ffff"
#define PORTS(...)                                                                                 \
	.guids = (uint64_t[]){ __VA_ARGS__ },                                                      \
	.guid_count = sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t)
#define HOST(number) host_port(&scene, number)->guid
#define EDIT(...) edit(&scene, (struct tenant_edit){ .who = "ann", __VA_ARGS__ })
#define MAKE(...) assert_string_equal(EDIT(__VA_ARGS__), "")

static const char *edit(struct scene *scene, struct tenant_edit wanted)
{
	static struct test_request request;

	manager_edit_tenant(scene->sm->manager, &wanted, test_reply(&request));
	return test_manager_await(scene->sm, &request);
}

/* Its table, up to the last key. */
static const char *keys_of(const struct fake_port *port)
{
	static char text[5 * FAKE_PKEYS + 1];
	size_t used = 0, kept = 0;

	for (uint32_t slot = 0; slot < FAKE_PKEYS; slot++) {
		used += sprintf(text + used, "%x ", port->pkeys[slot]);
		kept = port->pkeys[slot] ? used - 1 : kept;
	}
	text[kept] = '\0';
	return text;
}

#define assert_keys(number, text) assert_string_equal(keys_of(host_port(&scene, number)), text)

static struct sa_answer answer_to(struct fake_port *port, union sa_request request)
{
	const struct fake_message *message = fake_host_ask(kernel_of(port), request.mad);

	assert_non_null(message);
	return answer_read(message->mad, message->length);
}

static void a_member_gets_its_key_and_nothing_else_is_written(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS, "m_key_per_port", "TRUE"));
	scene_run(&scene, 1);
	scene_recount(&scene);

	uint64_t plans = manager_status(scene.sm->manager)->plans;

	MAKE(.name = "blue", .pkey = 0x10, PORTS(HOST(5)));
	assert_keys(5, "7fff 8010");
	assert_string_equal(keys_of(host_port(&scene, 5)->peer), "7fff 8010");
	assert_keys(6, "ffff");
	scene_run(&scene, 1);
	assert_int_equal(scene.fabric->counts.all_sets, 2);
	assert_in_range(scene.fabric->counts.all_gets, 0, 4);
	assert_int_equal(manager_status(scene.sm->manager)->plans, plans);
	MAKE(.name = "blue", PORTS(HOST(5), HOST(5)));
	assert_int_equal(scene.fabric->counts.all_sets, 2);
	assert_int_equal(scene_log_count(&scene, "tenant blue (0x0010): ann added \"node00005"), 1);
	MAKE(.verb = TENANT_REPLACE, .pkey = 0x10, .limited = true, PORTS(HOST(6)));
	assert_keys(5, "ffff");
	assert_keys(6, "7fff 10");
	MAKE(.verb = TENANT_REMOVE, .name = "BLUE");
	assert_keys(6, "ffff");
	scene_end(&scene);
}

static void the_latest_claim_has_index_0(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS));
	MAKE(.pkey = 0x20, .index0 = true, PORTS(HOST(5)));
	assert_keys(5, "8020 7fff");
	MAKE(.pkey = 0x10, .index0 = true, PORTS(HOST(5)));
	MAKE(.pkey = 0x20, .index0 = true, PORTS(HOST(5)));
	assert_keys(5, "8010 7fff 8020");
	MAKE(.verb = TENANT_REMOVE_MEMBERS, .pkey = 0x10, PORTS(HOST(5), HOST(6)));
	assert_keys(5, "8020 7fff");
	scene_end(&scene);
}

static void tenants_outlive_a_reload_and_a_kill_and_await_their_ports(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_unplug(host_port(&scene, 9));
	scene.sm = test_manager_start(scene.home, SETTINGS(KEYS, "state_dir", "a"));
	assert_true(test_manager_wait_up(scene.sm, 60));
	MAKE(.name = "blue", .pkey = 0x10, PORTS(HOST(4), HOST(5), HOST(9)));
	MAKE(.name = "red", .pkey = 0x11, .index0 = true, .limited = true, PORTS(HOST(6)));
	MAKE(.verb = TENANT_REMOVE_MEMBERS, .name = "blue", PORTS(HOST(4)));
	assert_string_equal(scene_reload(&scene), "");
	limit_files(0);
	assert_contains(EDIT(.name = "blue", PORTS(HOST(7))), "nothing was changed");
	test_manager_kill(scene.sm);
	limit_files(RLIM_INFINITY);
	fake_plug(host_port(&scene, 9));
	fake_reboot(host_port(&scene, 6)->node);
	fake_clock_run(scene.fabric->clock, 2 * US_PER_S);
	scene_boot(&scene, SETTINGS(KEYS, "state_dir", "a"));
	assert_keys(4, "ffff");
	assert_keys(5, "7fff 8010");
	assert_keys(6, "11 7fff");
	assert_keys(7, "ffff");
	assert_keys(9, "7fff 8010");
	scene_end(&scene);
}

static void keys_that_hosts_know_allow_no_tenant(void **state)
{
	static const char *const cases[][2] = {
		{ "", "\"m_key 0xSECRET\" and \"sm_key 0xSECRET\"" },
		{ "m_key 77\n", ": \"sm_key 0xSECRET\"" },
		{ "m_key 0xffffffffffffffff\nsm_key 78\n", ": \"m_key 0xSECRET\"" },
		{ "m_key 77\nsm_key 78\nm_key_protection_level 0\n", "m_key_protection_level 1" },
	};
	struct scene scene = scene_new(TREE);

	(void)state;
	scratch_write("conf", "");
	scene_boot(&scene, SETTINGS("config_file", "conf"));
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		scratch_write("conf", cases[i][0]);
		assert_string_equal(scene_reload(&scene), "");
		assert_contains(EDIT(.pkey = 0x10), cases[i][1]);
	}
	scratch_write("conf", "m_key 77\nsm_key 78\n");
	assert_string_equal(scene_reload(&scene), "");
	MAKE(.pkey = 0x10);
	scratch_write("conf", "m_key 77\n");
	assert_contains(scene_reload(&scene), "tenants need private keys");
	scene_end(&scene);
}

static void a_tenant_and_the_file_never_share_a_partition(void **state)
{
	struct scene scene = scene_new(TREE);
	char *file = lr_format("Default=0x7fff, ipoib: ALL=limited;\n"
			       "Storage=0x20, indx0: %#" PRIx64 "=full;\n",
			       HOST(3));

	(void)state;
	scratch_write("parts", file);
	scene_boot(&scene, SETTINGS(KEYS, "partition_config_file", "parts", "state_dir", "a"));
	assert_contains(EDIT(.pkey = 0x20), "\"Storage\" (0x0020), and a tenant cannot");
	assert_contains(EDIT(.name = "storage", .pkey = 0x21), "the same name");
	assert_contains(EDIT(.pkey = 0x7fff), "the default partition");
	assert_contains(EDIT(.verb = TENANT_REMOVE, .pkey = 0x20), "parts defines");
	assert_contains(EDIT(.pkey = 0x10, .index0 = true, PORTS(HOST(3))), "gives index 0");
	assert_contains(EDIT(.name = "a b", .pkey = 0x10), "only letters");
	assert_contains(EDIT(.name = "blue"), "give it a P_Key");
	assert_contains(EDIT(.verb = TENANT_REMOVE, .name = "blue"), "no tenant \"blue\"");
	MAKE(.name = "blue", .pkey = 0x10, PORTS(HOST(3), HOST(5)));
	assert_keys(3, "8020 7fff 8010");
	assert_contains(EDIT(.name = "red", .pkey = 0x10), "\"blue\" has the P_Key 0x0010");
	assert_contains(EDIT(.name = "blue", .pkey = 0x11), "\"blue\" has the P_Key 0x0010");
	scratch_write("parts", "Default=0x7fff, ipoib: ALL=limited;\nLate=0x10: SELF=full;\n");
	assert_contains(scene_reload(&scene), "\"Late\" (0x0010), and a tenant cannot");
	test_manager_stop(scene.sm);
	scene_boot(&scene, SETTINGS(KEYS, "partition_config_file", "parts", "state_dir", "a"));
	assert_keys(5, "7fff");
	assert_int_equal(scene_log_count(&scene, "\"blue\" (0x0010) is not in force"), 1);
	MAKE(.verb = TENANT_REMOVE, .name = "blue");
	free(file);
	scene_end(&scene);
}

static void requests_that_come_together_are_judged_alone_and_written_together(void **state)
{
	enum { COUNT = 1000 };
	struct scene scene = scene_new(TREE);
	struct tenant_edit *edits = lr_alloc(COUNT, sizeof(*edits));
	struct test_request *requests = lr_alloc(COUNT, sizeof(*requests));
	uint64_t(*guids)[2] = lr_alloc(COUNT, sizeof(*guids));

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS));

	uint64_t sweeps = manager_status(scene.sm->manager)->sweeps;

	for (uint32_t i = 0; i < COUNT; i++) {
		guids[i][0] = i + 1;
		guids[i][1] = HOST(5);
		edits[i] = (struct tenant_edit){ .pkey = i + 1,
						 .guids = guids[i],
						 .guid_count = i % 2 ? 2 : 1 };
		manager_edit_tenant(scene.sm->manager, &edits[i], test_reply(&requests[i]));
	}
	scene_run(&scene, 2);
	for (uint32_t i = 0; i < COUNT; i++) {
		bool fits = !(i % 2) || i / 2 < FAKE_SWITCH_PKEYS - 1;

		assert_true(requests[i].answered);
		assert_int_equal(edits[i].failure, fits ? 0 : -ENOSPC);
		assert_int_equal(!!tenants_member(manager_tenants(scene.sm->manager), i + 1, i + 1),
				 fits);
	}
	assert_contains(requests[COUNT - 1].error.text, "table of its switch port holds 32");
	assert_in_range(manager_status(scene.sm->manager)->sweeps - sweeps, 1, 6);
	assert_int_equal(manager_snapshot(scene.sm->manager)->details->trouble_count, 0);
	free(edits);
	free(requests);
	free(guids);
	scene_end(&scene);
}

static void a_refusal_does_not_rest_on_an_edit_that_is_not_stored(void **state)
{
	struct scene scene = scene_new(TREE);
	struct tenant_edit edits[] = { { .pkey = 0x11 },
				       { TENANT_REMOVE, .pkey = 0x10 },
				       { TENANT_REMOVE, .pkey = 0x10 } };
	struct test_request requests[LR_COUNT(edits)];

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS, "state_dir", "a"));
	MAKE(.pkey = 0x10);
	limit_files(0);
	for (size_t i = 0; i < LR_COUNT(edits); i++)
		manager_edit_tenant(scene.sm->manager, &edits[i], test_reply(&requests[i]));
	assert_contains(test_manager_await(scene.sm, &requests[2]), "nothing was changed");
	scene_end(&scene);
}

static void a_removed_member_loses_its_groups_paths_and_services(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *leaver = host_port(&scene, 5), *stayer = host_port(&scene, 9);
	union sa_request join = request_member(SET, MASK_JOIN, BLUE_BROADCAST, leaver->guid, 1);
	union sa_request path = request_path(MASK_IPOIB_PATH, stayer->guid, leaver->guid);
	union sa_request service = request_service(SET, 7, leaver->guid, "blue", UINT32_MAX);

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS));
	MAKE(.name = "blue", .pkey = 0x10, .ipoib = true, PORTS(leaver->guid, stayer->guid));
	join.member.pkey = path.path.pkey = htobe16(0x8010);
	number_put(service.data, 24, 2, 0x8010);
	ask(kernel_of(leaver), join);
	ask(kernel_of(leaver), service);
	ask(kernel_of(stayer), path);
	MAKE(.verb = TENANT_REMOVE_MEMBERS, .name = "blue", PORTS(leaver->guid));
	assert_int_equal(sa_counters(manager_sa(scene.sm->manager)).members, 0);
	assert_int_equal(sa_counters(manager_sa(scene.sm->manager)).services, 0);
	assert_int_equal(answer_to(stayer, path).status, NO_RECORDS);
	assert_int_not_equal(answer_to(leaver, join).status, 0);
	MAKE(.verb = TENANT_REMOVE, .name = "blue");
	assert_int_equal(sa_counters(manager_sa(scene.sm->manager)).groups, 1);
	scene_end(&scene);
}

static uint32_t mentions(struct sa_answer answer, uint64_t guid)
{
	uint64_t wire = htobe64(guid);
	uint32_t count = 0;

	/* An IPv6 address ends in the GUID, and its group in the last three bytes of that. */
	for (size_t at = 0; at + 3 <= answer.count * answer.stride; at++)
		count += !memcmp(answer.data + at, (uint8_t *)&wire + 5, 3);
	return count;
}

static void the_sa_tells_a_tenant_nothing_about_another(void **state)
{
	static const uint16_t tables[] = { UMAD_SA_ATTR_NODE_REC, UMAD_SA_ATTR_MCMEMBER_REC,
					   UMAD_SA_ATTR_SERVICE_REC };
	struct scene scene = scene_new(TREE);
	struct fake_port *blue = host_port(&scene, 5), *red = host_port(&scene, 6);
	char *mgid = lr_format("ff12:601b:ffff::1:ff%02x:%04x", (uint8_t)(blue->guid >> 16),
			       (uint16_t)blue->guid);

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS));
	MAKE(.name = "blue", .pkey = 0x10, .ipoib = true, PORTS(blue->guid));
	MAKE(.name = "red", .pkey = 0x11, .ipoib = true, PORTS(red->guid));
	ask(kernel_of(red), request_inform(66, true));
	ask(kernel_of(scene.home), request_inform(66, true));
	ask(kernel_of(blue), request_member(SET, MASK_CREATE, mgid, blue->guid, 1));
	ask(kernel_of(blue), request_service(SET, 7, blue->guid, "blue", UINT32_MAX));
	scene_run(&scene, 1);
	assert_int_equal(kernel_of(red)->report_count, 0);
	assert_int_equal(kernel_of(scene.home)->report_count, 1);
	for (size_t i = 0; i < LR_COUNT(tables); i++) {
		union sa_request all = request_trusted(request_new(GET_TABLE, tables[i], 0));

		assert_int_not_equal(mentions(answer_to(blue, all), blue->guid), 0);
		assert_int_equal(mentions(answer_to(red, all), blue->guid), 0);
	}
	assert_int_equal(answer_to(red, request_path(MASK_IPOIB_PATH, red->guid, blue->guid)).count,
			 0);
	free(mgid);
	scene_end(&scene);
}

/* The cases that diag finds under "isolation", a line each. */
static const char *breaches(struct scene *scene)
{
	static char text[8192];
	struct manager *manager = scene->sm->manager;
	struct test_request request;
	struct view view = { 0 };
	size_t used = 0;

	*text = 0;
	assert_true(manager_read_back(manager, &view.strays, test_reply(&request)));
	test_manager_await(scene->sm, &request);
	view_set_snapshot(&view, manager_snapshot(manager));

	struct diagnosis diagnosis = diag_examine(&view);

	for (struct finding *each = diagnosis.findings;
	     each < diagnosis.findings + diagnosis.finding_count; each++)
		for (uint32_t i = 0; !strcmp(each->check.name, "isolation") && i < each->count; i++)
			used += snprintf(text + used, sizeof(text) - used, "%s\n",
					 each->cases[i].text);
	diagnosis_clear(&diagnosis);
	view_clear(&view);
	return text;
}

static void diag_reads_the_tables_back_and_has_them_mended(void **state)
{
	struct scene scene = scene_new(TREE);
	struct tenant_edit move = { .verb = TENANT_REPLACE, .pkey = 0x11, PORTS(HOST(30)) };
	struct test_request request;

	(void)state;
	scratch_write("parts", "Default=0x7fff, ipoib: ALL=limited, SELF=full;\n");
	scene_boot(&scene, SETTINGS(KEYS, "sweep_interval", "0", "partition_config_file", "parts"));
	MAKE(.name = "blue", .pkey = 0x10, PORTS(HOST(4), HOST(5)));
	MAKE(.name = "red", .pkey = 0x11, PORTS(HOST(6), HOST(31)));
	assert_string_equal(breaches(&scene), "");
	host_port(&scene, 6)->pkeys[FAKE_PKEYS - 1] = 0x10;
	assert_contains(breaches(&scene), "holds 0x0010, a limited key of blue");
	scene_run(&scene, 1);
	assert_keys(6, "7fff 8011");
	host_port(&scene, 5)->pkeys[0] = 0xffff;
	assert_contains(breaches(&scene), "holds 0xffff, a full key of Default");
	scene_run(&scene, 1);
	manager_edit_tenant(scene.sm->manager, &move, test_reply(&request));
	while (!request.answered)
		assert_string_equal(breaches(&scene), "");
	host_port(&scene, 4)->node->ignored_attribute = IB_ATTR_PKEY_TBL;
	assert_contains(breaches(&scene), "node00004");
	scene_end(&scene);
}

static void diag_finds_tenants_that_meet_in_a_partition_of_the_file(void **state)
{
	struct scene scene = scene_new(TREE);
	char *file = lr_format("Default=0x7fff, ipoib: ALL=limited;\n"
			       "Shared=0x20, defmember=full: %#" PRIx64 ", %#" PRIx64 ";\n",
			       HOST(4), HOST(6));

	(void)state;
	scratch_write("parts", file);
	scene_boot(&scene, SETTINGS(KEYS, "partition_config_file", "parts"));
	MAKE(.name = "blue", .pkey = 0x10, PORTS(HOST(4), HOST(6)));
	assert_string_equal(breaches(&scene), "");
	MAKE(.verb = TENANT_REMOVE_MEMBERS, .name = "blue", PORTS(HOST(6)));
	MAKE(.name = "red", .pkey = 0x11, PORTS(HOST(6)));
	assert_contains(breaches(&scene), "reaches tenant blue as a full member of Shared");
	scratch_write("parts", "Default=0x7fff, ipoib: ALL=limited;\n");
	assert_string_equal(scene_reload(&scene), "");
	assert_string_equal(breaches(&scene), "");
	free(file);
	scene_end(&scene);
}

static void diag_finds_ports_of_no_tenant_that_reach_one(void **state)
{
	struct scene scene = scene_new(TREE);
	uint64_t hosts[31];
	char *file = lr_format("Default=0x7fff, ipoib: ALL=limited;\n"
			       "Shared=0x20: %#" PRIx64 "=full, %#" PRIx64 "=limited;\n",
			       HOST(4), HOST(5));

	(void)state;
	for (uint32_t i = 0; i < LR_COUNT(hosts); i++)
		hosts[i] = HOST(i + 1);
	scene_boot(&scene, SETTINGS(KEYS, "state_dir", "a"));
	MAKE(.name = "blue", .pkey = 0x10, .guids = hosts, .guid_count = LR_COUNT(hosts));
	assert_string_equal(breaches(&scene), "");
	MAKE(.name = "red", .pkey = 0x11, PORTS(scene.home->guid));
	assert_contains(breaches(&scene), "reaches tenant blue as a full member of Default");
	MAKE(.verb = TENANT_REMOVE, .name = "red");
	MAKE(.verb = TENANT_REMOVE_MEMBERS, .name = "blue", PORTS(HOST(5)));
	assert_contains(breaches(&scene), "node00005");
	assert_contains(breaches(&scene), "reaches tenant blue as a full member of Default");
	test_manager_stop(scene.sm);
	scratch_write("parts", file);
	scene_boot(&scene, SETTINGS(KEYS, "state_dir", "a", "partition_config_file", "parts"));
	assert_contains(breaches(&scene), "reaches tenant blue as a limited member of Shared");
	assert_null(strstr(breaches(&scene), "Default"));
	free(file);
	scene_end(&scene);
}

static void a_standby_names_the_master(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS, "sm_priority", "9"));

	struct test_manager *master = scene.sm;

	scene.sm = test_manager_start(host_port(&scene, 20), SETTINGS(KEYS));
	scene_run(&scene, 5);
	assert_contains(EDIT(.pkey = 0x10), "standby: change tenants on the master, \"node00000");
	test_manager_stop(scene.sm);
	scene.sm = master;
	scene_end(&scene);
}

/* A request is known by the index of its key in the manager's table, and that key may move. */
static void a_join_is_answered_in_its_partition_while_our_own_keys_move(void **state)
{
	(void)state;
	for (uint64_t delay_us = 0; delay_us < 3000; delay_us += 250) {
		struct scene scene = scene_new("fat-tree radix=4");
		struct fake_host *host = kernel_of(host_port(&scene, 5));
		struct test_request request;

		scene_boot(&scene, SETTINGS(KEYS));
		scene_run(&scene, 1);
		scene.fabric->faults.jitter_us = 500;
		manager_edit_tenant(
			scene.sm->manager,
			&(struct tenant_edit){ .pkey = 0x10, .index0 = true, PORTS(HOST(0)) },
			test_reply(&request));
		fake_clock_run(scene.fabric->clock, delay_us);
		fake_host_send(
			host,
			request_member(SET, MASK_CREATE, "ff12:401b:ffff::7", HOST(5), 1).mad);
		scene_run(&scene, 1);
		assert_keys(0, "8010 ffff");
		assert_int_equal(host->answer_count, 1);
		scene_end(&scene);
	}
}

static void reports_still_arrive_when_our_own_keys_have_moved(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_host *host = kernel_of(host_port(&scene, 5));

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS));
	ask(host, request_inform(UMAD_SM_GID_OUT_OF_SERVICE_TRAP, true));
	MAKE(.pkey = 0x10, .index0 = true, PORTS(HOST(0)));
	fake_unplug(host_port(&scene, 9));
	scene_run(&scene, 3);
	assert_int_equal(host->report_count, 1);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(a_member_gets_its_key_and_nothing_else_is_written),
		store_test(the_latest_claim_has_index_0),
		store_test(tenants_outlive_a_reload_and_a_kill_and_await_their_ports),
		store_test(keys_that_hosts_know_allow_no_tenant),
		store_test(a_tenant_and_the_file_never_share_a_partition),
		store_test(requests_that_come_together_are_judged_alone_and_written_together),
		store_test(a_refusal_does_not_rest_on_an_edit_that_is_not_stored),
		store_test(a_removed_member_loses_its_groups_paths_and_services),
		store_test(the_sa_tells_a_tenant_nothing_about_another),
		store_test(diag_reads_the_tables_back_and_has_them_mended),
		store_test(diag_finds_tenants_that_meet_in_a_partition_of_the_file),
		store_test(diag_finds_ports_of_no_tenant_that_reach_one),
		store_test(a_standby_names_the_master),
		store_test(a_join_is_answered_in_its_partition_while_our_own_keys_move),
		store_test(reports_still_arrive_when_our_own_keys_have_moved),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
