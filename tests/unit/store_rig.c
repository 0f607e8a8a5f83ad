#include "tests/unit/store_rig.h"

#include "libroute/formats/generate.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

static void note(void *context, int priority, const char *kind, const char *text)
{
	struct rig *rig = context;
	size_t length = strlen(rig->notices);

	(void)priority;
	snprintf(rig->notices + length, sizeof(rig->notices) - length, "%s: %s\n", kind, text);
}

int start_at(struct rig *rig, int64_t wall_ms, struct store_limits limits)
{
	*rig = (struct rig){ .clock = fake_clock_new(), .limits = limits };
	fake_clock_step_wall(rig->clock, wall_ms - loop_wall_ms(rig->clock));
	return store_open(rig->clock,
			  &(struct store_options){ "a/b", STORE_NO_SYNC, limits, note, rig, NULL },
			  &rig->store, &rig->registry, &rig->error);
}

int start(struct rig *rig)
{
	return start_at(rig, 20000 * DAY_MS, (struct store_limits){ 1, 5, 20, 3, 0 });
}

void stop(struct rig *rig)
{
	store_close(rig->store);
	registry_free(&rig->registry);
	fake_clock_free(rig->clock);
}

void restart(struct rig *rig)
{
	int64_t wall_ms = loop_wall_ms(rig->clock);

	stop(rig);
	assert_int_equal(start_at(rig, wall_ms + 1, rig->limits), 0);
}

void lease(struct rig *rig, uint16_t lid)
{
	struct lease_record record = { .port_guid = UINT64_MAX - lid, .seen_ms = lid, .lid = lid };

	store_apply(rig->store,
		    &(struct intent_change){ INTENT_LEASES,
					     .leases = { .saved = &record, .saved_count = 1 } });
	fake_clock_run(rig->clock, US_PER_MS);
}

static void answered(void *context, const struct lr_error *error)
{
	struct rig *rig = context;

	rig->answers++;
	rig->error = error ? *error : (struct lr_error){ 0 };
}

bool commit(struct rig *rig, struct intent_change change)
{
	rig->answers = 0;
	store_commit(rig->store, &change, answered, rig);
	fake_clock_run(rig->clock, US_PER_MS);
	assert_int_equal(rig->answers, 1);
	return !rig->error.text[0];
}

bool drain(struct rig *rig, uint8_t port)
{
	struct drain_record record = { 5, 1, port, true, "new optics" };

	return commit(rig, (struct intent_change){ INTENT_DRAINS,
						   .drains = { &record, .saved_count = 1 } });
}

int64_t record(struct rig *rig, const char *shape)
{
	struct event_record event = { .kind = "test", .wall_ms = loop_wall_ms(rig->clock) };
	struct lr_topology *topology;

	assert_int_equal(lr_generate(shape, 1, &topology, &rig->error), 0);
	store_record_topology(rig->store, topology);
	store_add_event(rig->store, &event);
	lr_topology_unref(topology);
	fake_clock_run(rig->clock, US_PER_S);
	return loop_wall_ms(rig->clock) - 500;
}

int cables_at(struct rig *rig, int64_t wall_ms)
{
	struct lr_topology *topology;
	int result = store_read_topology(FILE_PATH, wall_ms, &topology, &rig->error);

	if (result)
		return result;
	result = topology->cable_count;
	lr_topology_unref(topology);
	return result;
}

int64_t query(const char *sql)
{
	sqlite3 *db;
	sqlite3_stmt *statement;

	sqlite3_open(FILE_PATH, &db);
	assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
	int64_t number =
		sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : -1;

	sqlite3_finalize(statement);
	sqlite3_close(db);
	return number;
}

void limit_files(rlim_t size)
{
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	limit.rlim_cur = LR_MIN(size, limit.rlim_max);
	setrlimit(RLIMIT_FSIZE, &limit);
}

int store_test_leave(void **state)
{
	limit_files(RLIM_INFINITY);
	return scratch_leave(state);
}
