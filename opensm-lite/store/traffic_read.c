/* Reads a traffic.db, beside the daemon or far from it. */
#include "store/traffic_db.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct reading {
	struct db db;
	char *path;
	int64_t skew_ms;
	struct window window; /* by the history's clock */
};

static const struct column gap_columns[] = {
	NAMED_COLUMN("since_ms", gap, when.since_ms, SIGNED),
	NAMED_COLUMN("until_ms", gap, when.until_ms, SIGNED),
	COLUMN(gap, reason, UNSIGNED),
};
static const struct table gap_table = TABLE("gaps", gap, gap_columns);

static struct window shifted(struct window window, int64_t by_ms)
{
	return (struct window){ window.since_ms + by_ms, window.until_ms + by_ms };
}

/* Returns whether there is anything to read. */
static bool begin_reading(struct reading *reading, const char *database, struct window window)
{
	struct db *db = &reading->db;

	*reading = (struct reading){ .window = window };
	reading->path = lr_path_beside(database, TRAFFIC_FILE_NAME);
	if (access(reading->path, F_OK) && errno == ENOENT)
		return false;
	/* With write access, where there is any, SQLite can undo what a crash left half done. */
	db_open(db, reading->path, SQLITE_OPEN_READWRITE, NULL);
	db_execute(db, "PRAGMA query_only = ON; PRAGMA trusted_schema = OFF; BEGIN");
	if (!traffic_check_schema(db))
		return false;
	reading->skew_ms = clock_skew_ms(db);
	reading->window = shifted(window, reading->skew_ms);
	return true;
}

static int end_reading(struct reading *reading, struct lr_error *error)
{
	struct db *db = &reading->db;

	db_close(db);
	if (db->code)
		lr_error_set(error, "%s: %s%s", reading->path, db->message,
			     db_is_damaged(db) ? "; remove it, and the history begins anew" : "");
	free(reading->path);
	return db->code ? -EIO : 0;
}

/* A step of the clock that was taken back leaves a gap of no length. */
static void read_gaps(struct reading *reading, enum gap_reason least, enum gap_reason open_gap,
		      struct traffic *traffic)
{
	struct window window = reading->window;
	int64_t written_ms = db_meta(&reading->db, "master_ms");

	traffic->gaps = db_select(&reading->db, &gap_table, &traffic->gap_count,
				  "WHERE until_ms > %" PRId64 " AND since_ms < %" PRId64
				  " AND until_ms - since_ms > %d AND reason BETWEEN %d AND %d "
				  "ORDER BY since_ms",
				  window.since_ms, window.until_ms, CLOCK_SLACK_MS, least,
				  least == GAP_NO_COUNTERS ? GAP_DAMAGED : GAP_CLOCK);
	if (open_gap && written_ms < window.until_ms)
		gap_add(traffic, (struct window){ written_ms, window.until_ms }, open_gap);
}

static void date_gaps(const struct reading *reading, struct traffic *traffic)
{
	for (struct gap *gap = traffic->gaps; gap && gap < traffic->gaps + traffic->gap_count;
	     gap++)
		gap->when = shifted((struct window){ LR_MAX(gap->when.since_ms, 0),
						     LR_MAX(gap->when.until_ms, 0) },
				    -reading->skew_ms);
}

int traffic_read(const char *database, struct window window, enum gap_reason open_gap,
		 struct traffic *traffic, struct lr_error *error)
{
	struct reading reading;
	int64_t first_ms = 0;

	*traffic = (struct traffic){ 0 };
	if (begin_reading(&reading, database, window)) {
		read_gaps(&reading, GAP_NO_COUNTERS, open_gap, traffic);
		periods_read(&reading.db, reading.window, traffic);
		first_ms = db_number(&reading.db, "SELECT min(since_ms) FROM periods");
	} else if (open_gap) {
		gap_add(traffic, window, open_gap);
	}
	window = reading.window;
	if (first_ms && first_ms < window.until_ms)
		window.until_ms = first_ms;
	if (window.since_ms < window.until_ms)
		gap_add(traffic, window, GAP_BEFORE_HISTORY);
	if (traffic->measured.until_ms)
		traffic->measured = shifted(traffic->measured, -reading.skew_ms);
	date_gaps(&reading, traffic);
	return end_reading(&reading, error);
}

int traffic_read_gaps(const char *database, struct window window, enum gap_reason open_gap,
		      struct traffic *traffic, struct lr_error *error)
{
	struct reading reading;

	*traffic = (struct traffic){ 0 };
	if (begin_reading(&reading, database, window))
		read_gaps(&reading, GAP_NOT_MASTER, open_gap, traffic);
	date_gaps(&reading, traffic);
	return end_reading(&reading, error);
}

void traffic_clear(struct traffic *traffic)
{
	sums_clear(&traffic->sums);
	free(traffic->gaps);
	*traffic = (struct traffic){ 0 };
}

int traffic_read_routes(const char *database, struct lr_topology *topology, struct window window,
			const struct route_watcher *watcher, struct lr_routes **routes,
			struct lr_error *error)
{
	struct reading reading;

	*routes = begin_reading(&reading, database, window)
			  ? routes_read(&reading.db, topology, reading.window, watcher)
			  : NULL;
	if (reading.db.code) {
		lr_routes_unref(*routes);
		*routes = NULL;
	}
	return end_reading(&reading, error);
}
