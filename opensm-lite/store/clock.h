/* The time of the history, which follows the wall clock without trusting it. Private to store/. */
#ifndef STORE_CLOCK_H
#define STORE_CLOCK_H

#include "store/db.h"

enum { CLOCK_SLACK_MS = 1000, MS_PER_HOUR = 3600000, MS_PER_DAY = 86400000 };

struct dated_column {
	const char *table, *name;
};

/* A jump is a step of the wall clock forward, or a time for which the daemon did not run. */
struct history_clock {
	int64_t now_ms;	 /* when it was last written */
	int64_t skew_ms; /* by how much it is ahead of the wall clock, since it cannot go back */
	int64_t jump_from_ms; /* the last jump, which may yet prove false */
	int64_t jump_ms;
	int64_t unproven_ms; /* the sum of the jumps, which may not have passed at all */
	const struct dated_column *columns; /* the file's times, up to one without a table */
};

/* `wall_ms` serves for a file without any history. clock_load is for fabric.db. */
struct history_clock clock_resume(struct db *db, const struct dated_column *columns,
				  int64_t wall_ms);
struct history_clock clock_load(struct db *db, int64_t wall_ms);
/* Records that so much time has really passed. If a jump is taken back, it mends the rows since. */
void clock_write(struct db *db, struct history_clock *clock, int64_t passed_ms, int64_t wall_ms,
		 uint32_t days);
/* What a reader adds to a time of the wall clock. */
int64_t clock_skew_ms(struct db *db);

/* What is older than this has really had its days; 0 days keep everything. */
static inline int64_t clock_oldest_ms(const struct history_clock *clock, uint32_t days)
{
	return days ? clock->now_ms - clock->skew_ms - clock->unproven_ms -
			       (int64_t)days * MS_PER_DAY
		    : 0;
}

#endif
