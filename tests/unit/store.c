#include "store/store.h"
#include "libroute/formats/generate.h"
#include "tests/fabric/fake_clock.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILE_PATH "a/b/fabric.db"

struct rig {
	struct log log;
	uint32_t errors;
	int status;
	struct loop *clock;
	struct store_options options;
	struct store *store;
	struct store_state state;
	struct lr_error error;
};

static void count_errors(struct log *log, int priority, const char *line)
{
	(void)line;
	((struct rig *)log)->errors += priority <= LOG_ERR;
}

static int start(struct rig *rig)
{
	*rig = (struct rig){ .log = { LOG_INFO, count_errors },
			     .clock = fake_clock_new(),
			     .options = { "a/b", STORE_NO_SYNC, { 1, 5, 20, 3 } } };
	return store_open(rig->clock, &rig->log, &rig->options, &rig->store, &rig->state,
			  &rig->error);
}

static void stop(struct rig *rig)
{
	store_close(rig->store);
	store_state_clear(&rig->state);
	fake_clock_free(rig->clock);
}

static void restart(struct rig *rig)
{
	stop(rig);
	assert_int_equal(start(rig), 0);
}

static void note_status(void *context, int status)
{
	((struct rig *)context)->status = status;
}

static int lease(struct rig *rig, uint16_t lid)
{
	struct lease_record record = { .port_guid = UINT64_MAX - lid, .seen_ms = lid, .lid = lid };

	rig->status = 1;
	store_save_leases(rig->store, &record, 1, NULL, 0, note_status, rig);
	fake_clock_run(rig->clock, US_PER_MS);
	return rig->status;
}

static int query(const char *sql)
{
	sqlite3 *db;
	sqlite3_stmt *statement;

	sqlite3_open(FILE_PATH, &db);
	assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
	int number = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int(statement, 0) : -1;

	sqlite3_finalize(statement);
	sqlite3_close(db);
	return number;
}

static void state_survives_a_restart(void **state)
{
	struct group_record groups[] = {
		{ .mgid = { 0xff, 1 }, .member_count = 1, .first_member = 1 },
		{ .mgid = { 0xff, 2 }, .qkey = 0x80010000, .member_count = 1 }
	};
	struct member_record members[] = { { .port_guid = 7 }, { .port_guid = 8, .proxy = true } };
	struct service_record service = { .wire = { 1, 0, 0xfe } };
	struct rig rig, rival;
	struct stat status;

	(void)state;
	assert_int_equal(start(&rig), 0);
	assert_int_equal(start(&rival), -EBUSY);
	stop(&rival);
	assert_int_equal(lease(&rig, 9) | lease(&rig, 4) | lease(&rig, 6), 0);
	store_save_leases(rig.store, NULL, 0, &(uint64_t){ UINT64_MAX - 6 }, 1, NULL, NULL);
	store_save_drains(rig.store, &(struct drain_record){ 5, 1, 3 }, 1);
	store_save_switch_order(rig.store, (uint64_t[]){ 3, 1, 2 }, 3, "ftree,updn");
	store_save_registry(rig.store,
			    &(struct registry){ 2, 2, 1, .groups = groups, .members = members,
						.services = &service });
	for (uint64_t key = 0; key < 12; key++)
		store_save_m_key(rig.store, key % 11 ? key : 9, NULL, NULL);
	restart(&rig);
	const struct registry *registry = &rig.state.registry;

	assert_int_equal(rig.state.lease_count, 2);
	assert_int_equal(rig.state.leases[0].port_guid, UINT64_MAX - 4);
	assert_int_equal(rig.state.drains[0].port, 3);
	assert_memory_equal(rig.state.switch_order, ((uint64_t[]){ 3, 1, 2 }), 24);
	assert_string_equal(rig.state.engines, "ftree,updn");
	assert_memory_equal(rig.state.m_keys, ((uint64_t[]){ 9, 10, 8, 7, 6, 5, 4, 3 }), 64);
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
	assert_int_equal(rig.state.lease_count, 1);
	stop(&rig);
}

static int64_t record(struct rig *rig, const char *shape)
{
	struct lr_topology *topology;

	assert_int_equal(lr_generate(shape, 1, &topology, &rig->error), 0);
	store_record_topology(rig->store, topology);
	lr_topology_unref(topology);
	fake_clock_run(rig->clock, US_PER_S);
	return loop_wall_ms(rig->clock) - 1;
}

static int cables_at(struct rig *rig, int64_t wall_ms)
{
	struct lr_topology *topology;
	int result = store_read_topology(FILE_PATH, wall_ms, &topology, &rig->error);

	if (result)
		return result;
	result = topology->cable_count;
	lr_topology_unref(topology);
	return result;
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
	fake_clock_run(rig.clock, US_PER_S * 86400 * 2);
	event.wall_ms = loop_wall_ms(rig.clock);
	store_add_event(rig.store, &event);
	stop(&rig);
	assert_int_equal(query("SELECT sum(id) FROM events"), 9);
}

static void damaged_and_newer_files(void **state)
{
	struct rig rig;

	(void)state;
	assert_int_equal(start(&rig), 0);
	assert_int_equal(lease(&rig, 1), 0);
	query("DROP TABLE leases");
	assert_int_equal(lease(&rig, 2), 0);
	assert_int_equal(store_health(rig.store)->set_aside, 1);
	restart(&rig);
	assert_int_equal(rig.state.lease_count, 2);
	stop(&rig);

	scratch_write(FILE_PATH, "not a database, though long enough to be taken for one");
	assert_int_equal(start(&rig), 0);
	assert_int_equal(rig.errors, 1);
	assert_int_equal(access(FILE_PATH ".damaged2", F_OK), 0);
	assert_int_equal(lease(&rig, 3), 0);
	stop(&rig);

	query("PRAGMA user_version = 99");
	assert_int_equal(start(&rig), -EPROTO);
	assert_int_equal(cables_at(&rig, STORE_NOW), -EPROTO);
	stop(&rig);
	assert_int_equal(query("PRAGMA user_version"), 99);
	assert_int_equal(query("SELECT lid FROM leases"), 3);
}

static void a_full_disk_is_said_once_and_caught_up(void **state)
{
	struct rlimit usual;
	struct rig rig;

	(void)state;
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(start(&rig), 0);
	assert_int_equal(lease(&rig, 1), 0);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, usual.rlim_max });
	bool refused = lease(&rig, 2) < 0 && lease(&rig, 3) < 0;

	record(&rig, "torus");
	fake_clock_run(rig.clock, 60 * US_PER_S);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_true(refused && store_health(rig.store)->failing);
	fake_clock_run(rig.clock, 10 * US_PER_S);
	assert_false(store_health(rig.store)->failing);
	assert_int_equal(rig.errors, 1);
	assert_int_equal(query("SELECT count(*) FROM leases"), 3);
	assert_int_equal(cables_at(&rig, STORE_NOW), 64);
	assert_int_equal(fake_clock_pending(rig.clock), 0);
	stop(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(state_survives_a_restart),
		scratch_test(a_kill_loses_no_lease),
		scratch_test(topologies_are_kept_as_differences),
		scratch_test(history_is_bounded),
		scratch_test(damaged_and_newer_files),
		scratch_test(a_full_disk_is_said_once_and_caught_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
