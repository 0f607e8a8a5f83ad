#include "store/clock.h"

#include <inttypes.h>

enum { RESTART_MS = 60000 };

int64_t clock_skew_ms(struct db *db)
{
	int64_t skew_ms = db_meta(db, "clock_skew_ms");

	return skew_ms > 0 && skew_ms < INT64_MAX / 4 ? skew_ms : 0;
}

struct history_clock clock_resume(struct db *db, const struct dated_column *columns,
				  int64_t wall_ms)
{
	int64_t now_ms = db_meta(db, "clock_ms");

	return (struct history_clock){
		now_ms ? now_ms : wall_ms,	   clock_skew_ms(db),
		db_meta(db, "clock_jump_from_ms"), db_meta(db, "clock_jump_ms"),
		db_meta(db, "clock_unproven_ms"),  columns
	};
}

struct history_clock clock_load(struct db *db, int64_t wall_ms)
{
	static const struct dated_column columns[] = {
		{ "nodes", "since_ms" },  { "nodes", "until_ms" },
		{ "ports", "since_ms" },  { "ports", "until_ms" },
		{ "cables", "since_ms" }, { "cables", "until_ms" },
		{ "events", "wall_ms" },  { "counters", "wall_ms" },
		{ "meta", "value" },	  { 0 },
	};
	int64_t event_ms = db_number(db, "SELECT wall_ms FROM events ORDER BY id DESC LIMIT 1");
	int64_t topology_ms = db_meta(db, "topology_ms"), last_ms = LR_MAX(event_ms, topology_ms);

	return clock_resume(db, columns, last_ms ? last_ms : wall_ms);
}

static void take_jump_back(struct db *db, struct history_clock *clock, int64_t back_ms)
{
	for (const struct dated_column *column = clock->columns; column->table; column++)
		db_execute(db, "UPDATE OR REPLACE %s SET %s = %s - %" PRId64 " WHERE %s > %" PRId64,
			   column->table, column->name, column->name, back_ms, column->name,
			   clock->jump_from_ms + CLOCK_SLACK_MS / 2);
	clock->jump_ms -= back_ms;
	clock->unproven_ms -= LR_MIN(back_ms, clock->unproven_ms);
}

/* A step back answers a jump of about its size, or a recent one. Otherwise the clock is behind. */
static void step_back(struct db *db, struct history_clock *clock, int64_t back_ms)
{
	bool recent = clock->now_ms - clock->jump_from_ms - clock->jump_ms < MS_PER_HOUR;

	if (back_ms < 2 * clock->jump_ms && (recent || 2 * back_ms > clock->jump_ms)) {
		int64_t taken_ms = LR_MIN(back_ms, clock->jump_ms);

		take_jump_back(db, clock, taken_ms);
		back_ms -= taken_ms;
	}
	clock->skew_ms += back_ms > CLOCK_SLACK_MS ? back_ms : 0;
}

static void step_forward(struct history_clock *clock, int64_t step_ms)
{
	int64_t jump_ms = step_ms - clock->skew_ms;

	clock->skew_ms = jump_ms < -CLOCK_SLACK_MS ? -jump_ms : 0;
	if (jump_ms <= CLOCK_SLACK_MS)
		return;
	clock->unproven_ms += jump_ms;
	/* A quick restart must not hide a larger jump before it. */
	if (jump_ms > LR_MIN(clock->jump_ms, RESTART_MS)) {
		clock->jump_from_ms = clock->now_ms;
		clock->jump_ms = jump_ms;
	}
}

void clock_write(struct db *db, struct history_clock *clock, int64_t passed_ms, int64_t wall_ms,
		 uint32_t days)
{
	clock->now_ms += passed_ms;
	int64_t step_ms = wall_ms + clock->skew_ms - clock->now_ms;

	if (step_ms < -CLOCK_SLACK_MS)
		step_back(db, clock, -step_ms);
	else if (step_ms > CLOCK_SLACK_MS)
		step_forward(clock, step_ms);
	clock->now_ms = wall_ms + clock->skew_ms;
	/* By now, all from before the last jump is too old, whatever the truth of it. */
	if (days &&
	    clock->now_ms - clock->jump_from_ms - clock->jump_ms >= (int64_t)days * MS_PER_DAY)
		clock->unproven_ms = 0;
	db_execute(db,
		   "REPLACE INTO meta VALUES('clock_ms', %" PRId64 "), ('clock_skew_ms', %" PRId64
		   "), ('clock_jump_from_ms', %" PRId64 "), ('clock_jump_ms', %" PRId64
		   "), ('clock_unproven_ms', %" PRId64 ")",
		   clock->now_ms, clock->skew_ms, clock->jump_from_ms, clock->jump_ms,
		   clock->unproven_ms);
}
