/* The history of traffic and routes: what it keeps, within what room, and what it admits to. */
#include "store/traffic.h"
#include "libroute/formats/generate.h"
#include "tests/unit/store_rig.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define TRAFFIC_PATH "a/b/traffic.db"
#define MINUTE_MS INT64_C(60000)
#define START_MS (20000 * DAY_MS)

/* Of the port that the tests watch, in each round. */
enum { BYTES = 123456789, WAITS = 1001 };

struct site {
	struct rig rig;
	struct lr_topology *topology;
	struct lr_routes *routes;
	struct counter_table *table;
	struct traffic traffic;
	unsigned seed;
};

static struct recorder *recorder_of(const struct site *site)
{
	return store_recorder(site->rig.store);
}

static int64_t now_ms(const struct site *site)
{
	return loop_wall_ms(site->rig.clock);
}

static void settle(struct site *site)
{
	fake_clock_run(site->rig.clock, US_PER_MS);
}

/* Port 1 of the first switch rises steadily, and all others at random. */
static void poll_after(struct site *site, int64_t ms)
{
	struct counter_table *table = counter_table_new(site->topology);

	fake_clock_skip(site->rig.clock, LR_MAX(ms - 1, 0) * US_PER_MS);
	for (uint32_t port = 0; port < site->topology->port_count; port++) {
		struct port_counters *counters = &table->ports[port];

		if (site->table)
			*counters = site->table->ports[port];
		counters->read_ms = now_ms(site);
		counters->known = UINT32_MAX;
		counters->totals[COUNTER_TRANSMIT_BYTES] += port == 1 ? BYTES : rand_r(&site->seed);
		counters->totals[COUNTER_TRANSMIT_WAIT] += port == 1 ? WAITS : rand_r(&site->seed);
		counters->totals[COUNTER_SYMBOL_ERRORS] += port == 1;
	}
	recorder_add_round(recorder_of(site), table);
	counter_table_unref(site->table);
	site->table = table;
	settle(site);
}

static void poll_for(struct site *site, int64_t ms, int64_t interval_ms)
{
	for (; ms > 0; ms -= interval_ms)
		poll_after(site, interval_ms);
}

/* Sets so many entries at random, and with `paths` some path LIDs too. */
static void reroute(struct site *site, uint32_t entries, bool paths)
{
	struct lr_topology *topology = site->topology;
	struct lr_routes *routes = lr_routes_new(topology, 0);
	size_t size = (size_t)topology->switch_count * routes->lid_count;

	if (site->routes)
		memcpy(routes->lft, site->routes->lft, size);
	while (entries--)
		routes->lft[rand_r(&site->seed) % size] = rand_r(&site->seed) % 5;
	size = (size_t)topology->switch_count * topology->end_count;
	routes->path_lid = paths ? lr_alloc(size, 1) : NULL;
	for (int i = 0; paths && i < 5; i++)
		routes->path_lid[rand_r(&site->seed) % size] = 1;
	recorder_follow_routes(recorder_of(site), routes);
	lr_routes_unref(site->routes);
	site->routes = routes;
	settle(site);
}

static void site_open(struct site *site, const char *shape, uint32_t days, uint32_t megabytes)
{
	*site = (struct site){ .seed = 1 };
	assert_int_equal(lr_generate(shape, 1, &site->topology, &site->rig.error), 0);
	for (uint32_t end = 0; end < site->topology->end_count; end++) {
		site->topology->ends[end].lid = 2 + 2 * end;
		site->topology->ends[end].lmc = 1;
	}
	assert_int_equal(start_at(&site->rig, START_MS,
				  (struct store_limits){ .days = days, .megabytes = megabytes }),
			 0);
	reroute(site, 100, false);
	poll_after(site, 0);
}

static void site_close(struct site *site)
{
	stop(&site->rig);
	traffic_clear(&site->traffic);
	counter_table_unref(site->table);
	lr_routes_unref(site->routes);
	lr_topology_unref(site->topology);
}

static void site_restart(struct site *site, int64_t down_ms)
{
	struct store_limits limits = site->rig.limits;
	int64_t wall_ms = now_ms(site);

	stop(&site->rig);
	assert_int_equal(start_at(&site->rig, wall_ms + down_ms, limits), 0);
	reroute(site, 0, site->routes->path_lid);
	poll_after(site, 0);
}

/* How many rounds the watched port shows in that time, by its errors, which are always exact. */
static uint64_t rounds_in(struct site *site, int64_t since_ms, int64_t until_ms)
{
	traffic_clear(&site->traffic);
	assert_int_equal(traffic_read(FILE_PATH, (struct window){ since_ms, until_ms },
				      recorder_open_gap(recorder_of(site)), &site->traffic,
				      &site->rig.error),
			 0);

	const struct port_sums *sums =
		sums_find(&site->traffic.sums, site->topology->nodes[0].guid, 1);

	if (!sums)
		return 0;

	uint64_t bytes = sums->errors * BYTES, waits = sums->errors * WAITS;
	uint64_t parts = site->traffic.rounded ? 500 : UINT64_MAX;

	assert_in_range(sums->bytes, bytes - bytes / parts, bytes + bytes / parts);
	assert_in_range(sums->waits, waits - waits / parts, waits + waits / parts);
	return sums->errors;
}

/* In the last that was read. */
static int64_t gap_ms(const struct site *site, enum gap_reason reason)
{
	int64_t sum = 0;

	for (uint32_t i = 0; i < site->traffic.gap_count; i++)
		if (site->traffic.gaps[i].reason == reason)
			sum += site->traffic.gaps[i].when.until_ms -
			       site->traffic.gaps[i].when.since_ms;
	return sum;
}

#define assert_about(value, ms) assert_in_range(value, (ms)-100, (ms) + 100)

static int64_t file_size(void)
{
	struct stat status;

	assert_int_equal(stat(TRAFFIC_PATH, &status), 0);
	return status.st_size;
}

/* Returns false if the history has none. */
static bool routes_were(struct site *site, int64_t wall_ms, const struct lr_routes *expected)
{
	const struct lr_topology *topology = site->topology;
	struct lr_routes *routes;

	assert_int_equal(traffic_read_routes(FILE_PATH, site->topology,
					     (struct window){ wall_ms, wall_ms }, NULL, &routes,
					     &site->rig.error),
			 0);
	if (!routes)
		return false;
	assert_memory_equal(routes->lft, expected->lft,
			    (size_t)topology->switch_count * routes->lid_count);
	for (uint32_t from = 0; from < topology->switch_count; from++)
		for (uint32_t to = 0; to < topology->end_count; to++)
			assert_int_equal(lr_path_dlid(routes, topology->first_end[from], to),
					 lr_path_dlid(expected, topology->first_end[from], to));
	lr_routes_unref(routes);
	return true;
}

static void execute(const char *sql)
{
	sqlite3 *db;

	assert_int_equal(sqlite3_open(TRAFFIC_PATH, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
}

static void recent_rounds_are_exact_and_none_counts_twice(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=4", 90, 900);
	poll_for(&site, 3 * HOUR_MS, MINUTE_MS);
	for (int64_t first = 0; first < 180; first += 17)
		for (int64_t last = first + 1; last <= 180; last += 23) {
			assert_int_equal(rounds_in(&site, START_MS + first * MINUTE_MS + 1000,
						   START_MS + last * MINUTE_MS - 1000),
					 last - first);
			assert_about(site.traffic.measured_ms, (last - first) * MINUTE_MS);
			assert_false(site.traffic.rounded || site.traffic.gap_count);
		}
	assert_int_equal(rounds_in(&site, START_MS - HOUR_MS, now_ms(&site)), 180);
	assert_about(gap_ms(&site, GAP_BEFORE_HISTORY), HOUR_MS);
	site_close(&site);
}

static void age_thins_it_within_the_limit_and_loses_no_round(void **state)
{
	const int64_t interval_ms = 5 * MINUTE_MS;
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=20", 90, 1);
	poll_after(&site, 20000); /* so that no round ends on the hour */
	for (int hour = 0; hour < 5 * 24; hour++) {
		poll_for(&site, HOUR_MS, interval_ms);
		reroute(&site, 50, false);
		assert_in_range(file_size(), 0, 970000);
	}
	assert_string_equal(site.rig.notices, "");
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 5 * 24 * 12 + 1);

	int64_t hour_ms = START_MS + 4 * DAY_MS + 2 * HOUR_MS;

	assert_int_equal(rounds_in(&site, hour_ms, hour_ms + HOUR_MS), 12);
	assert_about(site.traffic.longest_period_ms, HOUR_MS);
	assert_int_equal(rounds_in(&site, hour_ms - 3 * DAY_MS, hour_ms - 3 * DAY_MS + HOUR_MS),
			 24 * 12);
	assert_about(site.traffic.measured_ms, DAY_MS);
	assert_true(site.traffic.rounded);
	site_close(&site);
}

static void lower_limits_give_the_room_back(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=20", 90, 900);
	poll_for(&site, 3 * DAY_MS, 30 * MINUTE_MS);
	assert_true(file_size() > 1500000);
	store_set_limits(site.rig.store, &(struct store_limits){ .days = 90, .megabytes = 1 });
	recorder_follow_routes(recorder_of(&site), site.routes);
	settle(&site);
	assert_in_range(file_size(), 0, 970000);
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 3 * 48);
	store_set_limits(site.rig.store, &(struct store_limits){ .days = 1, .megabytes = 1 });
	poll_after(&site, HOUR_MS);
	assert_int_equal(rounds_in(&site, START_MS, START_MS + DAY_MS), 0);
	assert_about(gap_ms(&site, GAP_BEFORE_HISTORY), DAY_MS);
	assert_string_equal(site.rig.notices, "");
	site_close(&site);
}

static void routes_come_back_as_they_were_or_not_at_all(void **state)
{
	enum { CHANGES = 120 };
	struct lr_routes *past[CHANGES];
	int64_t times[CHANGES];
	struct site site;
	int kept = 0;

	(void)state;
	site_open(&site, "fat-tree radix=12", 90, 1);
	for (int i = 0; i < CHANGES; i++) {
		fake_clock_skip(site.rig.clock, US_PER_S);
		reroute(&site, 1 + i % 40, i / 10 % 3 == 1);
		if (i % 7 == 0)
			site_restart(&site, 5000);
		past[i] = lr_routes_ref(site.routes);
		times[i] = now_ms(&site) + 500;
	}
	for (int i = 0; i < CHANGES; i++) {
		bool known = routes_were(&site, times[i], past[i]);

		assert_true(known || !kept);
		kept += known;
		lr_routes_unref(past[i]);
	}
	assert_in_range(kept, 20, CHANGES - 1);
	site_close(&site);
}

static void a_restart_costs_no_routes_and_leaves_a_gap(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=20", 90, 900);
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);

	int64_t size = file_size();

	site_restart(&site, HOUR_MS);
	assert_int_equal(file_size(), size);
	poll_for(&site, 2 * MINUTE_MS, MINUTE_MS);
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 7);
	assert_about(site.traffic.measured_ms, 7 * MINUTE_MS);
	assert_about(gap_ms(&site, GAP_NOT_MASTER), HOUR_MS);
	assert_about(gap_ms(&site, GAP_NO_COUNTERS), HOUR_MS);
	assert_int_equal(gap_ms(&site, GAP_CLOCK), 0);

	recorder_follow_routes(recorder_of(&site), NULL);
	recorder_add_round(recorder_of(&site), NULL);
	settle(&site);
	fake_clock_skip(site.rig.clock, 10 * MINUTE_MS * US_PER_MS);
	rounds_in(&site, now_ms(&site) - MINUTE_MS, now_ms(&site));
	assert_about(gap_ms(&site, GAP_NOT_MASTER), 10 * MINUTE_MS);
	reroute(&site, 1, false);
	poll_for(&site, 2 * MINUTE_MS, MINUTE_MS);
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 8);
	assert_about(gap_ms(&site, GAP_NOT_MASTER), 70 * MINUTE_MS);
	site_close(&site);
}

static void a_manager_that_never_was_master_says_so(void **state)
{
	struct site site = { 0 };

	(void)state;
	assert_int_equal(start(&site.rig), 0);
	recorder_follow_routes(recorder_of(&site), NULL);
	settle(&site);
	assert_int_equal(access(TRAFFIC_PATH, F_OK), -1);
	assert_int_equal(traffic_read(FILE_PATH, (struct window){ START_MS - HOUR_MS, START_MS },
				      recorder_open_gap(recorder_of(&site)), &site.traffic,
				      &site.rig.error),
			 0);
	assert_int_equal(gap_ms(&site, GAP_NOT_MASTER), HOUR_MS);
	site_close(&site);
}

static void a_step_of_the_clock_neither_stretches_nor_deletes(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=4", 2, 900);
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
	fake_clock_step_wall(site.rig.clock, 400 * DAY_MS);
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 10);
	assert_about(site.traffic.measured_ms, 10 * MINUTE_MS);
	assert_about(gap_ms(&site, GAP_CLOCK), 400 * DAY_MS);

	fake_clock_step_wall(site.rig.clock, -400 * DAY_MS);
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
	assert_int_equal(rounds_in(&site, START_MS + 1000, START_MS + 8 * MINUTE_MS - 1000), 8);
	assert_int_equal(site.traffic.gap_count, 0);

	fake_clock_step_wall(site.rig.clock, -DAY_MS);
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
	assert_int_equal(rounds_in(&site, now_ms(&site) - 7 * MINUTE_MS + 1000, now_ms(&site)), 7);
	assert_about(site.traffic.measured.until_ms, now_ms(&site));
	assert_true(routes_were(&site, now_ms(&site), site.routes));
	site_close(&site);
}

static void a_full_disk_costs_only_resolution(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=20", 90, 900);
	poll_for(&site, 2 * HOUR_MS, MINUTE_MS);
	/* Enough for fabric.db. */
	limit_files(file_size());
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
	reroute(&site, 1000, false);
	assert_non_null(strstr(site.rig.notices, "history_failing"));
	assert_true(drain(&site.rig, 3));
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 120);
	assert_true(gap_ms(&site, GAP_NOT_WRITTEN) >= 5 * MINUTE_MS);
	limit_files(RLIM_INFINITY);
	poll_after(&site, MINUTE_MS);
	assert_non_null(strstr(site.rig.notices, "history_recovered"));
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 126);
	assert_true(routes_were(&site, now_ms(&site), site.routes));
	site_close(&site);
}

static uint64_t free_mebibytes = 1 << 20;

/* Takes the place of the C library's, since no test can fill a disk. */
int statvfs(const char *restrict file, struct statvfs *restrict buf)
{
	(void)file;
	*buf = (struct statvfs){ .f_frsize = 1 << 20,
				 .f_blocks = 1 << 20,
				 .f_bavail = free_mebibytes };
	return 0;
}

static void a_disk_that_shortens_the_history_is_reported_once(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=16", 90, 900);
	/* With 129 MiB it goes on growing, until its rounds have had their share of that. */
	for (uint64_t left = 100; left <= 129; left += 29) {
		free_mebibytes = 500;
		poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
		assert_null(strstr(site.rig.notices, "history_cramped"));
		free_mebibytes = left;
		poll_for(&site, (left == 100 ? 2 : 300) * MINUTE_MS, MINUTE_MS);
		assert_ptr_equal(strstr(site.rig.notices, "history_cramped"), site.rig.notices);
		assert_string_equal(strchr(site.rig.notices, '\n'), "\n");
		free_mebibytes = 1 << 20;
		poll_after(&site, MINUTE_MS);
		assert_non_null(strstr(site.rig.notices, "history_recovered"));
		site.rig.notices[0] = '\0';
	}
	site_close(&site);
}

static void a_damaged_or_missing_file_begins_anew(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=4", 90, 900);
	assert_true(drain(&site.rig, 3));
	for (int harm = 0; harm < 4; harm++) {
		int file = open(TRAFFIC_PATH, O_WRONLY);

		if (harm == 0)
			assert_int_equal(write(file, "this is no database at all, but text", 36),
					 36);
		else if (harm == 1)
			assert_int_equal(unlink(TRAFFIC_PATH), 0);
		else if (harm == 2)
			assert_int_equal(ftruncate(file, 0), 0);
		else
			execute("DROP TABLE periods");
		close(file);
		site.rig.notices[0] = '\0';
		poll_for(&site, 2 * MINUTE_MS, MINUTE_MS);
		assert_int_equal(strstr(site.rig.notices, "history_damaged") != NULL,
				 harm % 3 == 0);
		assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 2);
		assert_true(routes_were(&site, now_ms(&site), site.routes));
	}
	assert_int_equal(query("SELECT count(*) FROM drains"), 1);
	site_close(&site);
}

static void damaged_figures_are_a_gap_and_never_an_answer(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=4", 90, 900);
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
	execute("UPDATE blobs SET data = CAST(substr(data, 1, 12) || 'x' || substr(data, 14) AS "
		"BLOB)"
		"WHERE id IN (SELECT min(id) FROM periods UNION SELECT id FROM routes)");
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 4);
	assert_about(gap_ms(&site, GAP_DAMAGED), MINUTE_MS);
	assert_false(routes_were(&site, now_ms(&site), site.routes));
	site_restart(&site, 0);
	assert_true(routes_were(&site, now_ms(&site), site.routes));
	site_close(&site);
}

static void copy_file(const char *from, const char *to)
{
	int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT, 0600);
	char buffer[4096];

	for (ssize_t size; (size = read(in, buffer, sizeof(buffer))) > 0;)
		assert_int_equal(write(out, buffer, size), size);
	assert_int_equal(close(in) | close(out), 0);
}

/* One that comes back as a standby never writes the file again. */
static void a_master_that_died_while_writing_can_still_be_asked(void **state)
{
	struct site site;
	sqlite3 *db;

	(void)state;
	site_open(&site, "fat-tree radix=4", 90, 900);
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
	assert_int_equal(sqlite3_open(TRAFFIC_PATH, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, "BEGIN; DELETE FROM periods", NULL, NULL, NULL),
			 SQLITE_OK);
	assert_int_equal(sqlite3_db_cacheflush(db), SQLITE_OK);
	copy_file(TRAFFIC_PATH, "torn");
	copy_file(TRAFFIC_PATH "-journal", "journal");
	sqlite3_close(db);
	assert_int_equal(rename("torn", TRAFFIC_PATH), 0);
	assert_int_equal(rename("journal", TRAFFIC_PATH "-journal"), 0);
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 5);
	site_close(&site);
}

/* As those of a host do that was away for a week, in which the disk was full. */
static void totals_that_begin_anew_are_no_rise(void **state)
{
	struct site site;

	(void)state;
	site_open(&site, "fat-tree radix=4", 90, 900);
	poll_for(&site, 5 * MINUTE_MS, MINUTE_MS);
	counter_table_unref(site.table);
	site.table = NULL;
	poll_for(&site, 2 * MINUTE_MS, MINUTE_MS);
	assert_int_equal(rounds_in(&site, START_MS, now_ms(&site)), 6);
	assert_int_equal(sums_find(&site.traffic.sums, site.topology->nodes[0].guid, 1)->doubts,
			 DOUBT_RESET);
	site_close(&site);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		store_test(recent_rounds_are_exact_and_none_counts_twice),
		store_test(age_thins_it_within_the_limit_and_loses_no_round),
		store_test(lower_limits_give_the_room_back),
		store_test(routes_come_back_as_they_were_or_not_at_all),
		store_test(a_restart_costs_no_routes_and_leaves_a_gap),
		store_test(a_manager_that_never_was_master_says_so),
		store_test(a_step_of_the_clock_neither_stretches_nor_deletes),
		store_test(a_full_disk_costs_only_resolution),
		store_test(a_damaged_or_missing_file_begins_anew),
		store_test(damaged_figures_are_a_gap_and_never_an_answer),
		store_test(a_master_that_died_while_writing_can_still_be_asked),
		store_test(totals_that_begin_anew_are_no_rise),
		cmocka_unit_test(a_disk_that_shortens_the_history_is_reported_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
