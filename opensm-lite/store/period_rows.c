/*
 * Tier 0 has a period for each round of polling. Each further tier sums the one before it as soon
 * as its period is over, so that every tier can drop its oldest by itself, and a long window takes
 * few periods to read. Periods nest by the numbers of their rounds, whatever the clock does.
 */
#include "store/traffic_db.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_PERIODS = 5000 };	      /* of a tier */
enum { QUICK_READ_BYTES = 64 << 20 }; /* beyond this, a reader prefers coarser tiers */

static const struct {
	int64_t length_ms;
	int64_t percent; /* of the file */
} tiers[] = { { 0, 15 }, { MS_PER_HOUR / 6, 22 }, { MS_PER_HOUR, 30 }, { MS_PER_DAY, 4 } };

enum { TIER_COUNT = LR_COUNT(tiers) };

struct period {
	int64_t id, first_round, last_round, since_ms, until_ms, measured_ms;
	uint32_t size;
	uint8_t tier;
};

static const struct column period_columns[] = {
	COLUMN(period, id, SIGNED),	     COLUMN(period, tier, UNSIGNED),
	COLUMN(period, first_round, SIGNED), COLUMN(period, last_round, SIGNED),
	COLUMN(period, since_ms, SIGNED),    COLUMN(period, until_ms, SIGNED),
	COLUMN(period, measured_ms, SIGNED), COLUMN(period, size, UNSIGNED),
};
static const struct table period_table = TABLE("periods", period, period_columns);

/* No sum of the times in such a row overflows. */
#define SOUND                                                                                      \
	"since_ms BETWEEN 0 AND until_ms AND until_ms < 1e14 AND measured_ms BETWEEN 0 AND 1e12"

static bool add_blob(void *sums, const uint8_t *data, size_t size)
{
	return sums_add_encoded(sums, data, size);
}

static void insert(struct db *db, struct period period, const struct sums *sums)
{
	size_t size;
	uint8_t *data = sums_encode(sums, !period.tier, &size);

	period.id = blob_write(db, data, size);
	period.size = blob_cost(size);
	db_insert(db, &period_table, &period, 1);
	free(data);
}

/* The periods of the tier below that `tier` has yet to take. */
static struct period *list_pending(struct db *db, int tier, uint32_t *count)
{
	return db_select(db, &period_table, count,
			 "WHERE tier = %d AND " SOUND
			 " AND first_round > ifnull((SELECT value FROM "
			 "meta WHERE key = 'rounds_in_tier_%d'), 0) ORDER BY id",
			 tier - 1, tier);
}

static void merge(struct db *db, int tier, const struct period *parts, uint32_t count)
{
	struct period whole = { .tier = tier,
				.first_round = parts[0].first_round,
				.last_round = parts[count - 1].last_round,
				.since_ms = parts[0].since_ms };
	struct sums sums = { 0 };

	for (const struct period *part = parts; part < parts + count; part++) {
		whole.until_ms = LR_MAX(whole.until_ms, part->until_ms);
		if (blob_read(db, part->id, add_blob, &sums))
			whole.measured_ms += part->measured_ms;
		else
			gap_write(db, (struct window){ part->since_ms, part->until_ms },
				  GAP_DAMAGED);
	}
	insert(db, whole, &sums);
	db_execute(db, "REPLACE INTO meta VALUES('rounds_in_tier_%d', %" PRId64 ")", tier,
		   whole.last_round);
	sums_clear(&sums);
}

/* Drops the oldest beyond the tier's share, but first has the next tier take them. */
static bool trim(struct db *db, int tier, int64_t budget)
{
	sqlite3_stmt *statement = db_prepare(
		db, "SELECT size, last_round FROM periods WHERE tier = %d ORDER BY id DESC", tier);
	int64_t room = budget / 100 * tiers[tier].percent, last_dropped = 0;

	for (int kept = 0; !last_dropped && db_step(db, statement); kept++) {
		room -= (uint32_t)sqlite3_column_int(statement, 0);
		if (room < 0 || kept == MOST_PERIODS)
			last_dropped = sqlite3_column_int64(statement, 1);
	}
	sqlite3_finalize(statement);
	if (!last_dropped)
		return false;

	uint32_t count = 0;
	struct period *pending = tier + 1 < TIER_COUNT ? list_pending(db, tier + 1, &count) : NULL;

	if (count && pending->first_round <= last_dropped)
		merge(db, tier + 1, pending, count);
	free(pending);
	db_execute(db, "DELETE FROM periods WHERE tier = %d AND last_round <= %" PRId64, tier,
		   last_dropped);
	return room < 0;
}

bool periods_prune(struct db *db, int64_t oldest_ms, int64_t budget)
{
	bool lacks_room = false;

	db_execute(db, "DELETE FROM periods WHERE until_ms < %" PRId64, oldest_ms);
	for (int tier = 0; tier < TIER_COUNT; tier++)
		lacks_room |= trim(db, tier, budget);
	return lacks_room;
}

/* By its middle, so that the hours of the history are those of the wall clock. */
static int64_t slot_of(const struct period *period, int tier, int64_t skew_ms)
{
	return ((period->since_ms + period->until_ms) / 2 - skew_ms) / tiers[tier].length_ms;
}

void periods_write(struct db *db, const struct sums *sums, struct window when, int64_t skew_ms)
{
	int64_t number = (db_meta(db, "rounds") & INT64_MAX >> 1) + 1;
	struct period round = { .first_round = number,
				.last_round = number,
				.since_ms = when.since_ms,
				.until_ms = when.until_ms,
				.measured_ms = when.until_ms - when.since_ms };

	for (int tier = 1; tier < TIER_COUNT; tier++) {
		uint32_t count;
		struct period *pending = list_pending(db, tier, &count);

		if (count && slot_of(pending, tier, skew_ms) != slot_of(&round, tier, skew_ms))
			merge(db, tier, pending, count);
		free(pending);
	}
	gap_write(db,
		  (struct window){ db_number(db, "SELECT max(until_ms) FROM periods"),
				   when.since_ms },
		  GAP_NO_COUNTERS);
	insert(db, round, sums);
	db_execute(db, "REPLACE INTO meta VALUES('rounds', %" PRId64 ")", number);
}

/* The coarsest tier that is worth reading wherever finer ones still exist. */
static int choose_tier(const struct period *periods, uint32_t count)
{
	int64_t sizes[TIER_COUNT] = { 0 }, total = 0;
	int tier = TIER_COUNT - 1;

	for (uint32_t i = 0; i < count; i++)
		sizes[periods[i].tier] += periods[i].size;
	while (tier && (total += sizes[tier - 1]) <= QUICK_READ_BYTES)
		tier--;
	return tier;
}

static bool lies_in_any(const struct period *period, const struct period *others, uint32_t count)
{
	for (const struct period *other = others; other < others + count; other++)
		if (other->tier <= period->tier)
			break;
		else if (other->first_round <= period->first_round &&
			 period->first_round <= other->last_round)
			return true;
	return false;
}

/* A thinned period ends with a round, and so a little way into the next hour. */
static bool only_grazes(const struct period *period, struct window window)
{
	int64_t shared_ms = LR_MIN(period->until_ms, window.until_ms) -
			    LR_MAX(period->since_ms, window.since_ms);

	return period->tier && 5 * shared_ms < LR_MIN(period->until_ms - period->since_ms,
						      window.until_ms - window.since_ms);
}

static void take_period(struct db *db, const struct period *period, struct traffic *traffic)
{
	struct window *measured = &traffic->measured;

	if (!blob_read(db, period->id, add_blob, &traffic->sums)) {
		gap_add(traffic, (struct window){ period->since_ms, period->until_ms },
			GAP_DAMAGED);
		return;
	}
	if (!measured->until_ms || period->since_ms < measured->since_ms)
		measured->since_ms = period->since_ms;
	measured->until_ms = LR_MAX(measured->until_ms, period->until_ms);
	traffic->measured_ms += period->measured_ms;
	traffic->longest_period_ms =
		LR_MAX(traffic->longest_period_ms, period->until_ms - period->since_ms);
	traffic->rounded |= period->tier != 0;
}

void periods_read(struct db *db, struct window window, struct traffic *traffic)
{
	int64_t finer_from[TIER_COUNT]; /* the first round that a finer tier still has */
	uint32_t count, settled = 0;
	struct period *periods = db_select(
		db, &period_table, &count,
		"WHERE until_ms > %" PRId64 " AND since_ms < %" PRId64 " AND tier BETWEEN 0 AND %d "
		"AND " SOUND " ORDER BY tier DESC, id LIMIT %d",
		window.since_ms, window.until_ms, TIER_COUNT - 1, TIER_COUNT * MOST_PERIODS);
	int coarsest = choose_tier(periods, count);

	for (int tier = 0; tier < TIER_COUNT; tier++)
		finer_from[tier] = db_number(db,
					     "SELECT ifnull(min(first_round), %" PRId64
					     ") FROM periods WHERE tier < %d",
					     INT64_MAX, tier);
	for (uint32_t i = 0; i < count; i++) {
		struct period period = periods[i];
		bool fits = period.tier <= coarsest && period.since_ms >= window.since_ms &&
			    period.until_ms <= window.until_ms;

		if ((!fits && finer_from[period.tier] <= period.first_round) ||
		    lies_in_any(&period, periods, settled) || only_grazes(&period, window))
			continue;
		periods[settled++] = period;
		take_period(db, &period, traffic);
	}
	free(periods);
}
