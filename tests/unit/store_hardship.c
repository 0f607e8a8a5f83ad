/* Full disks, locks, removed and damaged files, and wrong clocks. */
#include "tests/unit/store_rig.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOW_MS (20000 * DAY_MS)
#define USUAL ((struct store_limits){ .days = 90 })

enum { PAGE_SIZE = 4096, LEASES = 400, EVENTS = 300 };

static void shell(const char *command)
{
	assert_int_equal(system(command), 0);
}

static void zero_page(int64_t number)
{
	static const char zeros[PAGE_SIZE];
	int file = open(FILE_PATH, O_WRONLY | O_CLOEXEC);

	assert_int_equal(pwrite(file, zeros, PAGE_SIZE, (number - 1) * PAGE_SIZE), PAGE_SIZE);
	close(file);
}

/* Leases and events take several pages each. Returns a time at which all 64 cables were there. */
static int64_t fill(struct rig *rig)
{
	struct event_record event = { .kind = "test", .wall_ms = NOW_MS };
	struct former_key former = { .port_guid = 5, .m_key = 6 };

	assert_int_equal(start_at(rig, NOW_MS, USUAL), 0);
	for (uint32_t lid = 1; lid <= LEASES; lid++)
		lease(rig, lid);
	for (int i = 2; i < EVENTS; i++)
		store_add_event(rig->store, &event);
	store_apply(rig->store,
		    &(struct intent_change){ INTENT_FORMER_KEYS, .former = { &former, 1 } });
	assert_true(drain(rig, 1) &&
		    commit(rig, (struct intent_change){ INTENT_M_KEY, .m_key.secret = 7 }));
	int64_t whole_ms = record(rig, "torus");

	record(rig, "torus failed=1");
	return whole_ms;
}

static void assert_filled(const struct rig *rig, uint32_t drains)
{
	const struct intent *intent = store_intent(rig->store);

	assert_int_equal(intent->lease_count, LEASES);
	assert_int_equal(intent->drain_count, drains);
	assert_true(intent->m_key_count == 1 && intent->m_keys[0].secret == 7);
	assert_int_equal(former_key_find(intent->former_keys, intent->former_key_count, 5, 0), 6);
}

/* Goes on with the files as they are now, as after kill -9. */
static void crash(struct rig *rig)
{
	shell("cp -R a crashed");
	stop(rig);
	shell("rm -r a && mv crashed a");
	assert_int_equal(start_at(rig, NOW_MS + HOUR_MS, USUAL), 0);
}

static void a_full_disk_refuses_promises_and_catches_up_on_the_rest(void **state)
{
	struct rig rig;

	(void)state;
	assert_int_equal(start(&rig), 0);
	lease(&rig, 1);
	limit_files(0);
	lease(&rig, 2);
	bool acknowledged = drain(&rig, 1);

	record(&rig, "torus");
	fake_clock_run(rig.clock, 60 * US_PER_S);
	limit_files(RLIM_INFINITY);
	assert_true(!acknowledged && store_health(rig.store)->failing);
	fake_clock_run(rig.clock, 10 * US_PER_S);
	assert_false(store_health(rig.store)->failing);
	assert_contains(rig.notices, "are refused\nstore_recovered");
	assert_null(strstr(rig.notices + 1, "store_failing"));
	assert_int_equal(query("SELECT count(*) FROM leases"), 2);
	assert_int_equal(
		query("SELECT count(*) FROM drains") + store_intent(rig.store)->drain_count, 0);
	assert_int_equal(cables_at(&rig, STORE_NOW), 64);
	assert_true(drain(&rig, 1));
	stop(&rig);
}

static void history_that_does_not_fit_leaves_room_for_a_drain(void **state)
{
	struct rig rig;

	(void)state;
	fill(&rig);
	restart(&rig);
	limit_files(64 << 10);
	record(&rig, "fat-tree radix=36");
	bool failing = store_health(rig.store)->failing, acknowledged = drain(&rig, 2);

	limit_files(RLIM_INFINITY);
	assert_true(failing && acknowledged);
	crash(&rig);
	assert_filled(&rig, 2);
	stop(&rig);
}

static void a_start_on_a_full_disk_reads_the_log_of_a_crash(void **state)
{
	struct rig rig;

	(void)state;
	fill(&rig);
	crash(&rig);
	shell("cp -R a crashed");
	stop(&rig);
	shell("rm -r a && mv crashed a && rm -f " FILE_PATH "-shm && test -s " FILE_PATH "-wal");
	limit_files(0);
	int result = start_at(&rig, NOW_MS + HOUR_MS, USUAL);

	fake_clock_run(rig.clock, US_PER_S);
	limit_files(RLIM_INFINITY);
	assert_int_equal(result, 0);
	assert_filled(&rig, 1);
	restart(&rig);
	assert_filled(&rig, 1);
	stop(&rig);
}

static void a_lock_at_the_start_hides_nothing(void **state)
{
	struct rig rig;
	sqlite3 *other;

	(void)state;
	fill(&rig);
	stop(&rig);
	sqlite3_open(FILE_PATH, &other);
	assert_int_equal(sqlite3_exec(other, "BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
	assert_int_equal(start_at(&rig, NOW_MS + HOUR_MS, USUAL), 0);
	assert_filled(&rig, 1);
	fake_clock_run(rig.clock, US_PER_MS);
	assert_contains(store_health(rig.store)->problem, "locked");
	sqlite3_close(other);
	assert_true(drain(&rig, 2));
	crash(&rig);
	assert_filled(&rig, 2);
	stop(&rig);
}

static void a_file_that_is_taken_away_is_written_again(void **state)
{
	static const char *const mishaps[] = {
		"rm " FILE_PATH "*",	      "rm " FILE_PATH,
		"rm " FILE_PATH "-wal",	      "rm -r a",
		"mv " FILE_PATH " elsewhere", "echo other >other && mv other " FILE_PATH,
	};
	struct rig rig, rival;

	(void)state;
	for (uint32_t i = 0; i < 2 * LR_COUNT(mishaps); i++) {
		int64_t whole_ms = fill(&rig);

		shell(mishaps[i / 2]);
		if (i % 2)
			assert_true(drain(&rig, 2));
		else
			fake_clock_run(rig.clock, 2 * US_PER_S);
		assert_contains(rig.notices, "removed, emptied or replaced): nothing was lost");
		assert_int_equal(start(&rival), -EBUSY);
		stop(&rival);
		crash(&rig);
		assert_filled(&rig, 1 + i % 2);
		assert_int_equal(cables_at(&rig, whole_ms), 64);
		assert_int_equal(query("SELECT count(*) FROM events"), EVENTS);
		stop(&rig);
		shell("rm -r a");
	}
}

static void damage_under_a_running_store_loses_no_intent(void **state)
{
	static const char *const mishaps[] = {
		": >" FILE_PATH,
		"dd if=/dev/zero of=" FILE_PATH " bs=4096 seek=2 count=2 conv=notrunc 2>/dev/null",
	};
	struct rig rig;

	(void)state;
	for (uint32_t i = 0; i < LR_COUNT(mishaps); i++) {
		fill(&rig);
		restart(&rig);
		fake_clock_run(rig.clock, US_PER_S);
		shell(mishaps[i]);
		fake_clock_run(rig.clock, 61 * US_PER_S);
		assert_int_equal(store_health(rig.store)->set_aside, 1);
		crash(&rig);
		assert_filled(&rig, 1);
		stop(&rig);
		shell("rm -r a");
	}
}

/* SQLite's dbstat tells whose a page is, and how many rows it holds. */
static int64_t rows_on_page(const char *table, int64_t page)
{
	char *sql = lr_format("SELECT CASE pagetype WHEN 'leaf' THEN ncell ELSE 1000 END "
			      "FROM dbstat WHERE name = '%s' AND pageno = %d",
			      table, (int)page);
	int64_t rows = query(sql);

	free(sql);
	return LR_MAX(rows, 0);
}

static void a_damaged_page_costs_only_its_own_rows(void **state)
{
	struct rig rig;
	int64_t whole_ms = fill(&rig);

	(void)state;
	stop(&rig);
	shell("cp -R a sound");
	for (int64_t page = query("PRAGMA page_count"); page; page--) {
		int64_t leases = rows_on_page("leases", page),
			drains = rows_on_page("drains", page);
		int64_t keys = rows_on_page("m_keys", page), events = rows_on_page("events", page);
		bool topology = rows_on_page("nodes", page) || rows_on_page("ports", page) ||
				rows_on_page("cables", page);
		bool meta = rows_on_page("meta", page);

		zero_page(page);
		assert_int_equal(start_at(&rig, NOW_MS + HOUR_MS, USUAL), 0);
		record(&rig, "torus failed=1");
		if (leases || drains || keys) {
			assert_contains(rig.notices, leases   ? "part: leases;"
						     : drains ? "part: drains;"
							      : "part: m_keys;");
			assert_contains(store_health(rig.store)->damage, "fabric.db.damaged");
		}
		restart(&rig);
		const struct intent *intent = store_intent(rig.store);

		/* A lease's neighbours on the page above it cannot be reached across the gap. */
		assert_in_range(intent->lease_count, LR_MAX(LEASES - leases - (leases ? 2 : 0), 0),
				LEASES);
		assert_int_equal(intent->drain_count, !drains);
		assert_int_equal(intent->m_key_count, !keys);
		assert_int_equal(cables_at(&rig, STORE_NOW), 63);
		if (!meta)
			assert_int_equal(cables_at(&rig, whole_ms), topology ? -ENODATA : 64);
		stop(&rig);
		if (events)
			assert_in_range(query("SELECT count(*) FROM events"),
					LR_MAX(EVENTS - events, 0), EVENTS + 1);
		shell("rm -r a && cp -R sound a");
	}
}

static void a_garbled_schema_loses_nothing(void **state)
{
	struct rig rig;

	(void)state;
	fill(&rig);
	stop(&rig);
	shell("yes | head -c 512 | dd of=" FILE_PATH " seek=7 conv=notrunc 2>/dev/null");
	assert_int_equal(start_at(&rig, NOW_MS + HOUR_MS, USUAL), 0);
	assert_filled(&rig, 1);
	fake_clock_run(rig.clock, US_PER_S);
	assert_contains(rig.notices, "nothing was lost");
	stop(&rig);
}

static void damage_and_a_full_disk_at_once(void **state)
{
	struct rig rig;

	(void)state;
	fill(&rig);
	stop(&rig);
	zero_page(query("SELECT rootpage FROM sqlite_master WHERE name = 'm_keys'"));
	limit_files(0);
	int result = start_at(&rig, NOW_MS + HOUR_MS, USUAL);

	fake_clock_run(rig.clock, US_PER_S);
	limit_files(RLIM_INFINITY);
	assert_int_equal(result, 0);
	assert_contains(rig.notices, "part: m_keys\n");
	crash(&rig);
	assert_int_equal(store_intent(rig.store)->lease_count, LEASES);
	assert_int_equal(store_intent(rig.store)->drain_count, 1);
	stop(&rig);
}

static void lost_leases_come_back_from_the_topology(void **state)
{
	struct rig rig;

	(void)state;
	fill(&rig);
	stop(&rig);
	query("UPDATE ports SET lid = 77 WHERE port = 0 AND node_guid = (SELECT min(node_guid) "
	      "FROM ports WHERE port = 0)");
	zero_page(query("SELECT rootpage FROM sqlite_master WHERE name = 'leases'"));
	assert_int_equal(start_at(&rig, NOW_MS + HOUR_MS, USUAL), 0);
	assert_int_equal(store_intent(rig.store)->lease_count, 1);
	assert_int_equal(store_intent(rig.store)->leases[0].lid, 77);
	stop(&rig);
}

static void files_that_hold_little_or_nothing_are_damage_too(void **state)
{
	static const struct {
		const char *mishap;
		uint32_t drains;
	} cases[] = {
		{ ": >" FILE_PATH, 0 },
		{ "echo not a database, though long enough to be taken for one >" FILE_PATH, 0 },
		{ "truncate -s 20000 " FILE_PATH, 1 },
	};
	struct rig rig;

	(void)state;
	for (uint32_t i = 0; i < LR_COUNT(cases); i++) {
		fill(&rig);
		stop(&rig);
		shell(cases[i].mishap);
		assert_int_equal(start(&rig), 0);
		assert_int_equal(store_intent(rig.store)->drain_count, cases[i].drains);
		fake_clock_run(rig.clock, 5 * US_PER_S);
		assert_contains(rig.notices, "could not be read, in whole or in part: leases");
		assert_contains(store_health(rig.store)->damage, "leases");
		assert_int_equal(unlink(FILE_PATH ".damaged"), 0);
		assert_true(drain(&rig, 2));
		assert_string_equal(store_health(rig.store)->damage, "");
		stop(&rig);
		shell("rm -r a");
	}
}

static void step_wall(struct rig *rig, int64_t by_ms, bool while_stopped)
{
	int64_t wall_ms = loop_wall_ms(rig->clock);

	if (while_stopped) {
		stop(rig);
		assert_int_equal(start_at(rig, wall_ms + by_ms + 1, USUAL), 0);
	} else {
		fake_clock_step_wall(rig->clock, by_ms);
	}
}

static void assert_wrong_clock_is_harmless(int64_t error_ms, bool from_start, bool until_stop)
{
	struct rig rig;

	assert_int_equal(start_at(&rig, NOW_MS, USUAL), 0);
	int64_t first_ms = record(&rig, "torus"), second_ms = record(&rig, "torus failed=1");

	step_wall(&rig, error_ms, from_start);
	int64_t third_ms = record(&rig, "torus failed=2") - error_ms;

	step_wall(&rig, -error_ms, until_stop);
	int64_t fourth_ms = record(&rig, "torus failed=3");

	assert_int_equal(cables_at(&rig, first_ms), 64);
	assert_int_equal(cables_at(&rig, second_ms), 63);
	assert_int_equal(cables_at(&rig, third_ms), 62);
	assert_int_equal(cables_at(&rig, fourth_ms), 61);
	assert_int_equal(query("SELECT count(*) FROM events"), 4);
	assert_in_range(query("SELECT max(wall_ms) FROM events"), third_ms, fourth_ms);
	stop(&rig);
	shell("rm -r a");
}

static void a_wrong_clock_harms_no_history(void **state)
{
	static const int64_t errors_ms[] = { 365 * DAY_MS, DAY_MS,  5000,
					     -5000,	   -DAY_MS, -NOW_MS + 9999 };

	(void)state;
	for (uint32_t i = 0; i < 4 * LR_COUNT(errors_ms); i++)
		assert_wrong_clock_is_harmless(errors_ms[i / 4], i & 1, i & 2);
}

static void a_file_begun_under_a_wrong_clock_reads_rightly(void **state)
{
	struct rig rig;

	(void)state;
	assert_int_equal(start_at(&rig, NOW_MS + DAY_MS, USUAL), 0);
	int64_t first_ms = record(&rig, "torus") - DAY_MS;

	fake_clock_step_wall(rig.clock, -DAY_MS);
	int64_t second_ms = record(&rig, "torus failed=1");

	assert_int_equal(cables_at(&rig, first_ms), 64);
	assert_int_equal(cables_at(&rig, second_ms), 63);
	stop(&rig);
}

static void history_ends_by_the_time_that_has_passed(void **state)
{
	struct rig rig;
	int64_t whole_ms = fill(&rig);

	(void)state;
	step_wall(&rig, 365 * DAY_MS, true);
	fake_clock_skip(rig.clock, 89 * DAY_MS * US_PER_MS);
	fake_clock_run(rig.clock, 2 * US_PER_S);
	assert_int_equal(cables_at(&rig, whole_ms), 64);
	assert_int_equal(query("SELECT count(*) FROM events"), EVENTS);
	restart(&rig);
	fake_clock_skip(rig.clock, 2 * DAY_MS * US_PER_MS);
	record(&rig, "torus failed=1");
	assert_int_equal(cables_at(&rig, whole_ms), -ENODATA);
	assert_int_equal(query("SELECT count(*) FROM events"), 1);
	stop(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(a_full_disk_refuses_promises_and_catches_up_on_the_rest),
		store_test(history_that_does_not_fit_leaves_room_for_a_drain),
		store_test(a_start_on_a_full_disk_reads_the_log_of_a_crash),
		store_test(a_lock_at_the_start_hides_nothing),
		store_test(a_file_that_is_taken_away_is_written_again),
		store_test(damage_under_a_running_store_loses_no_intent),
		store_test(a_damaged_page_costs_only_its_own_rows),
		store_test(a_garbled_schema_loses_nothing),
		store_test(damage_and_a_full_disk_at_once),
		store_test(lost_leases_come_back_from_the_topology),
		store_test(files_that_hold_little_or_nothing_are_damage_too),
		store_test(a_wrong_clock_harms_no_history),
		store_test(a_file_begun_under_a_wrong_clock_reads_rightly),
		store_test(history_ends_by_the_time_that_has_passed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
