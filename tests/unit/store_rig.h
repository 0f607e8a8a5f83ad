/* A store on a fake clock, in a scratch folder. */
#ifndef TESTS_STORE_RIG_H
#define TESTS_STORE_RIG_H

#include "store/store.h"
#include "tests/fabric/fake_clock.h"
#include "tests/unit/scratch.h"

#include <sys/resource.h>

#define FILE_PATH "a/b/fabric.db"
#define HOUR_MS INT64_C(3600000)
#define DAY_MS (24 * HOUR_MS)

struct rig {
	struct loop *clock;
	struct store_limits limits;
	struct store *store;
	struct registry registry;
	struct lr_error error;
	char notices[2000]; /* a line for each: its kind, and its text */
	uint32_t answers;
};

/* With a day's history of a few rows, or with these limits and that wall clock. */
int start(struct rig *rig);
int start_at(struct rig *rig, int64_t wall_ms, struct store_limits limits);
void stop(struct rig *rig);
void restart(struct rig *rig);

/* Each runs the clock until the store has tried. */
void lease(struct rig *rig, uint16_t lid);
/* These return whether the change was acknowledged. */
bool commit(struct rig *rig, struct intent_change change);
bool drain(struct rig *rig, uint8_t port);
/* Records that fabric and an event, lets a second pass, and returns a time within it. */
int64_t record(struct rig *rig, const char *shape);

/* How many cables the history shows then, or a negative errno. */
int cables_at(struct rig *rig, int64_t wall_ms);
/* Through a connection of its own: the first column of the first row, or -1. */
int64_t query(const char *sql);

/* No file can be written beyond that size, so 0 is a full disk. A store_test ends with room again.
 */
void limit_files(rlim_t size);
int store_test_leave(void **state);
#define store_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, store_test_leave)

#endif
