#include "store/salvage.h"
#include "tests/unit/store_rig.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void state_survives_a_restart(void **state)
{
	struct group_record groups[] = {
		{ .mgid = { 0xff, 1 }, .member_count = 1, .first_member = 1 },
		{ .mgid = { 0xff, 2 }, .qkey = 0x80010000, .member_count = 1 }
	};
	struct member_record members[] = { { .port_guid = 7 },
					   { .port_guid = 8, .proxy = UINT64_MAX - 1 } };
	struct service_record service = { .wire = { 1, 0, 0xfe } };
	struct rig rig, rival;
	struct stat status;

	(void)state;
	assert_int_equal(start(&rig), 0);
	assert_int_equal(start(&rival), -EBUSY);
	stop(&rival);
	lease(&rig, 9);
	lease(&rig, 4);
	lease(&rig, 6);
	store_apply(rig.store,
		    &(struct intent_change){ INTENT_LEASES,
					     .leases = { .removed = &(uint64_t){ UINT64_MAX - 6 },
							 .removed_count = 1 } });
	assert_true(drain(&rig, 2) && drain(&rig, 3) && drain(&rig, 3));
	assert_true(commit(
		&rig,
		(struct intent_change){
			INTENT_DRAINS,
			.drains = { .removed = &(struct drain_record){ .node_guid = 5, .port = 2 },
				    .removed_count = 1 } }));
	store_apply(rig.store, &(struct intent_change){
				       INTENT_SWITCH_ORDER,
				       .order = { (uint64_t[]){ 3, 1, 2 }, 3, "ftree,updn" } });
	store_save_registry(
		rig.store,
		&(struct registry){ 2, 2, 1, .groups = lr_copy(groups, 2, sizeof(*groups)),
				    .members = lr_copy(members, 2, sizeof(*members)),
				    .services = lr_copy(&service, 1, sizeof(service)) });
	for (uint64_t key = 0; key < 12; key++)
		assert_true(commit(
			&rig, (struct intent_change){
				      INTENT_M_KEY, .m_key = { key % 11 ? key : 9, key == 10 } }));
	restart(&rig);
	const struct intent *intent = store_intent(rig.store);
	const struct registry *registry = &rig.registry;

	assert_int_equal(intent->lease_count, 2);
	assert_int_equal(intent->leases[0].port_guid, UINT64_MAX - 4);
	assert_true(intent->drain_count == 1 && intent->drains[0].port == 3);
	assert_true(intent->drains[0].forced);
	assert_string_equal(intent->drains[0].reason, "new optics");
	assert_memory_equal(intent->switch_order, ((uint64_t[]){ 3, 1, 2 }), 24);
	assert_string_equal(intent->engines, "ftree,updn");
	for (uint32_t i = 0; i < INTENT_MAX_M_KEYS; i++)
		assert_true(m_key_equal(
			intent->m_keys[i],
			(struct m_key){ .secret = i < 2 ? 9 + i : 10 - i, .per_port = i == 1 }));
	assert_int_equal(registry->members[0].proxy, UINT64_MAX - 1);
	assert_int_equal(registry->groups[1].qkey, 0x80010000);
	assert_int_equal(registry->members[registry->groups[0].first_member].port_guid, 8);
	assert_memory_equal(registry->services[0].wire, service.wire, SERVICE_RECORD_SIZE);
	assert_int_equal(stat(FILE_PATH, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	stop(&rig);
}

static void a_kill_loses_no_lease(void **state)
{
	struct rig rig;
	pid_t child = fork();

	(void)state;
	if (!child) {
		if (!start(&rig))
			lease(&rig, 1);
		raise(SIGKILL);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_int_equal(start(&rig), 0);
	assert_int_equal(store_intent(rig.store)->lease_count, 1);
	stop(&rig);
}

static void topologies_are_kept_as_differences(void **state)
{
	struct rig rig;

	(void)state;
	assert_int_equal(start(&rig), 0);
	int64_t whole = record(&rig, "torus"), damaged = record(&rig, "torus failed=1");

	assert_int_equal(cables_at(&rig, whole), 64);
	assert_int_equal(cables_at(&rig, damaged), 63);
	assert_int_equal(cables_at(&rig, whole - 5000), -ENODATA);
	restart(&rig);
	record(&rig, "torus");
	assert_int_equal(query("SELECT count(*) FROM cables"), 65);
	assert_int_equal(query("SELECT count(*) FROM nodes"), 48);
	for (int i = 0; i < 40; i++)
		record(&rig, i % 2 ? "torus" : "torus failed=1");
	assert_in_range(query("SELECT count(*) FROM ports WHERE until_ms"), 1, 20);
	assert_int_equal(cables_at(&rig, whole), -ENODATA);
	assert_int_equal(cables_at(&rig, STORE_NOW), 64);
	query("UPDATE cables SET peer_port = 200");
	assert_int_equal(cables_at(&rig, STORE_NOW), -EINVAL);
	stop(&rig);
}

static void history_is_bounded(void **state)
{
	struct event_record event = { .kind = "test", .text = "'); DROP TABLE events; --" },
			    *events;
	struct counter_sample *samples;
	struct rig rig;
	uint32_t count;

	(void)state;
	assert_int_equal(start(&rig), 0);
	event.wall_ms = loop_wall_ms(rig.clock);
	for (uint8_t i = 0; i < 8; i++) {
		store_add_samples(rig.store,
				  &(struct counter_sample){ 1, event.wall_ms, i, i % 2, "x" }, 1);
		store_add_event(rig.store, &event);
	}
	fake_clock_run(rig.clock, 200 * US_PER_MS);
	assert_int_equal(store_read_events(FILE_PATH, 0, 0, 99, &events, &count, &rig.error), 0);
	assert_true(count == 5 && events[0].id == 4);
	assert_string_equal(events[0].text, event.text);
	free(events);
	assert_int_equal(store_read_samples(FILE_PATH, 1, 1, 0, 99, &samples, &count, &rig.error),
			 0);
	assert_true(count == 2 && samples[0].value == 5 && samples[1].value == 7);
	free(samples);
	restart(&rig);
	fake_clock_skip(rig.clock, 2 * DAY_MS * US_PER_MS);
	event.wall_ms = loop_wall_ms(rig.clock);
	store_add_event(rig.store, &event);
	stop(&rig);
	assert_int_equal(query("SELECT sum(id) FROM events"), 9);
}

static void a_newer_file_is_left_alone(void **state)
{
	struct rig rig;

	(void)state;
	assert_int_equal(start(&rig), 0);
	lease(&rig, 3);
	stop(&rig);
	query("PRAGMA user_version = 99");
	assert_int_equal(start(&rig), -EPROTO);
	assert_int_equal(cables_at(&rig, STORE_NOW), -EPROTO);
	stop(&rig);
	assert_int_equal(query("PRAGMA user_version"), 99);
	assert_int_equal(query("SELECT lid FROM leases"), 3);
}

/* Random changes, held against a plain list, and then against what the file gives back. */
static void the_file_holds_the_intent_as_it_is(void **state)
{
	uint16_t lids[40] = { 0 };
	unsigned seed = 1;
	struct rig rig;

	(void)state;
	assert_int_equal(start(&rig), 0);
	for (int64_t round = 1; round <= 300; round++) {
		struct intent *before = intent_ref(store_intent(rig.store));
		uint32_t count_before = before->lease_count, count = 0;
		uint64_t removed = rand_r(&seed) % LR_COUNT(lids);
		struct lease_record saved[3];

		lids[removed] = 0;
		for (uint32_t i = 0; i < LR_COUNT(saved); i++) {
			saved[i] =
				(struct lease_record){ .port_guid = rand_r(&seed) % LR_COUNT(lids),
						       .seen_ms = 3 * round + i,
						       .lid = 1 + rand_r(&seed) % 99 };
			lids[saved[i].port_guid] = saved[i].lid;
		}
		store_apply(rig.store,
			    &(struct intent_change){ INTENT_LEASES,
						     .leases = { saved, &removed, 3, 1 } });
		assert_int_equal(store_intent(rig.store)->sequence, before->sequence + 1);
		assert_int_equal(before->lease_count, count_before);
		intent_unref(before);
		fake_clock_run(rig.clock, rand_r(&seed) % 200);
		if (round % 20 == 0)
			restart(&rig);
		const struct intent *intent = store_intent(rig.store);

		for (uint32_t i = 0; i < LR_COUNT(lids); i++)
			count += lids[i] != 0;
		assert_int_equal(intent->lease_count, count);
		for (uint32_t i = 0; i < count; i++) {
			assert_int_equal(intent->leases[i].lid, lids[intent->leases[i].port_guid]);
			assert_true(!i ||
				    intent->leases[i - 1].seen_ms < intent->leases[i].seen_ms);
		}
	}
	stop(&rig);
}

static void unpack_released_file(void)
{
	assert_int_equal(system("rm -rf a && mkdir -p a/b && gzip -dc "
				"\"$SOURCE_DIR/tests/unit/released.db.gz\" >" FILE_PATH),
			 0);
}

/* Version 1.0.0 wrote it on ibsim: a fat tree of radix 4, which then lost a host. */
static void a_file_of_the_first_release_is_read_whole(void **state)
{
	static const uint64_t leaf = 0x0002c90300001038, host = 0x0002c90300001045;
	struct counter_sample *samples;
	struct event_record *events;
	struct rig rig;
	uint32_t count;

	(void)state;
	unpack_released_file();
	int64_t began_ms = query("SELECT value FROM meta WHERE key = 'history_start_ms'");

	/* The second time, the file has been through this version. */
	for (int run = 1; run <= 2; run++) {
		assert_int_equal(start_at(&rig, began_ms + run * HOUR_MS,
					  (struct store_limits){ .days = 90 }),
				 0);
		const struct intent *intent = store_intent(rig.store);
		const struct registry *registry = &rig.registry;

		assert_int_equal(intent->lease_count, 14);
		assert_true(intent->leases[13].port_guid == 0x0002c90300001009 &&
			    intent->leases[13].lid == 3 && intent->leases[13].switch_port == 2);
		assert_true(intent->drain_count == 1 && intent->drains[0].node_guid == leaf &&
			    intent->drains[0].port == 3);
		assert_true(intent->m_key_count == 1 && intent->m_keys[0].secret == 0x5ec2e7 &&
			    !intent->m_keys[0].per_port);
		assert_true(intent->order_count == 6 && intent->switch_order[5] == leaf);
		assert_string_equal(intent->engines, "auto");
		assert_true(registry->group_count == 1 && registry->groups[0].mlid == 0xc000 &&
			    registry->groups[0].member_count == 2);
		assert_true(registry->members[0].port_guid == host && !registry->members[0].proxy &&
			    registry->members[1].proxy == 1);
		assert_true(registry->service_count == 1 &&
			    registry->services[0].owner_guid == host);
		assert_string_equal((const char *)registry->services[0].wire + 48, "storage");
		assert_true(registry->subscription_count == 1 &&
			    registry->subscriptions[0].trusted == TRUST_WELL_KNOWN_KEY);
		fake_clock_run(rig.clock, US_PER_S);
		assert_int_equal(cables_at(&rig, began_ms), 16);
		assert_int_equal(cables_at(&rig, loop_wall_ms(rig.clock)), 15);
		assert_int_equal(
			store_read_events(FILE_PATH, 0, 0, 99, &events, &count, &rig.error), 0);
		assert_int_equal(count, 7);
		assert_string_equal(events[5].kind, "host_down");
		assert_int_equal(
			store_read_samples(FILE_PATH, 0, -1, 0, 99, &samples, &count, &rig.error),
			0);
		assert_true(count == 1 && samples[0].value == 7);
		assert_string_equal(rig.notices, "");
		free(events);
		free(samples);
		stop(&rig);
	}
	assert_int_equal(query("PRAGMA user_version"), 3);
}

static void assert_released_intent(const struct rig *rig)
{
	const struct intent *intent = store_intent(rig->store);

	assert_true(intent->lease_count == 14 && intent->drain_count == 1);
	assert_true(intent->m_key_count == 1 && intent->m_keys[0].secret == 0x5ec2e7);
}

static void an_upgrade_waits_for_room_and_outlasts_damage(void **state)
{
	struct rig rig;

	(void)state;
	unpack_released_file();
	int64_t began_ms = query("SELECT value FROM meta WHERE key = 'history_start_ms'");

	limit_files(0);
	int result = start_at(&rig, began_ms + HOUR_MS, (struct store_limits){ 0 });

	limit_files(RLIM_INFINITY);
	assert_int_equal(result, 0);
	assert_released_intent(&rig);
	fake_clock_run(rig.clock, 10 * US_PER_S);
	assert_null(strstr(rig.notices, "damaged"));
	restart(&rig);
	assert_released_intent(&rig);
	stop(&rig);
	assert_int_equal(query("PRAGMA user_version"), 3);

	unpack_released_file();
	assert_int_equal(
		system("dd if=/dev/zero of=" FILE_PATH " count=8 conv=notrunc 2>/dev/null"), 0);
	assert_int_equal(start_at(&rig, began_ms + HOUR_MS, (struct store_limits){ 0 }), 0);
	assert_released_intent(&rig);
	stop(&rig);
}

static void tables_that_an_upgrade_added_outlast_the_first_page(void **state)
{
	struct rig rig;

	(void)state;
	unpack_released_file();
	assert_int_equal(start(&rig), 0);
	stop(&rig);
	assert_int_equal(
		system("dd if=/dev/zero of=" FILE_PATH " count=8 conv=notrunc 2>/dev/null"), 0);
	assert_int_equal(start(&rig), 0);
	fake_clock_run(rig.clock, US_PER_S);
	assert_contains(rig.notices, "nothing was lost");
	assert_released_intent(&rig);
	stop(&rig);
}

static void salvage_knows_every_table(void **state)
{
	struct rig rig;
	char names[1000];

	(void)state;
	assert_int_equal(start(&rig), 0);
	stop(&rig);
	salvage_name_tables(TABLES_ALL, names, sizeof(names));
	char *sql = lr_format("SELECT count(*) FROM sqlite_master WHERE type = 'table' AND NOT "
			      "instr(', %s,', ', ' || name || ',')",
			      names);

	assert_int_equal(query(sql), 0);
	free(sql);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(state_survives_a_restart),
		scratch_test(a_kill_loses_no_lease),
		scratch_test(topologies_are_kept_as_differences),
		scratch_test(history_is_bounded),
		scratch_test(a_newer_file_is_left_alone),
		scratch_test(the_file_holds_the_intent_as_it_is),
		scratch_test(a_file_of_the_first_release_is_read_whole),
		scratch_test(an_upgrade_waits_for_room_and_outlasts_damage),
		scratch_test(tables_that_an_upgrade_added_outlast_the_first_page),
		scratch_test(salvage_knows_every_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
