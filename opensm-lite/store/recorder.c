/*
 * Writes traffic.db, one job at a time. Totals never fall, so a round that finds the file busy or
 * failing is not lost: the next period covers it too.
 *
 * The file has a rollback journal and no log, since new pages bypass a journal. So each byte is
 * written once, and the limit on pages bounds the room on the disk.
 */
#include "store/traffic_db.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <syslog.h>
#include <unistd.h>

enum {
	RESERVE = 64 << 20,   /* of the disk, for fabric.db */
	PERCENT_IN_FILE = 97, /* the rest is for the journal */
	PAGES_AT_A_TIME = 64,
	RETRY_MS = 60000,
};

/* Its times are by the monotonic clock. */
struct job {
	struct lr_routes *routes;    /* or NULL */
	struct counter_table *table; /* or NULL */
	int64_t routes_ms, table_ms, now_ms, wall_ms;
	struct store_limits limits;
	bool counts_anew, was_deposed;
	bool due;
};

/* The worker's. */
struct file {
	char *path;
	struct db db;
	ino_t inode;
	struct history_clock clock;
	int64_t clock_at_ms;
	enum gap_reason gap; /* since the last write as master */
	struct lr_routes *routes;
	struct counter_table *table;
	int64_t table_ms;
	int64_t cramped_at; /* or 0: the budget with which the disk began to shorten the history */
	char problem[200], damage[200]; /* or "" */
};

struct recorder {
	struct loop *loop;
	const struct store_options *options;
	struct job running, next;
	struct file file;
	struct lr_routes *routes; /* those in force */
	int64_t routes_ms;
	bool failing, cramped;
};

static void close_file(struct file *file)
{
	db_close(&file->db);
	file->db.code = 0;
	lr_routes_unref(file->routes);
	file->routes = NULL;
}

static void open_file(struct file *file, const struct job *job, enum store_mode mode)
{
	static const struct dated_column times[] = {
		{ "periods", "since_ms" },
		{ "periods", "until_ms" },
		{ "routes", "wall_ms" },
		{ "gaps", "since_ms" },
		{ "gaps", "until_ms" },
		{ "meta", "value" },
		{ 0 },
	};
	struct db *db = &file->db;
	struct stat status = { 0 };

	if (db->handle && !stat(file->path, &status) && status.st_ino == file->inode &&
	    status.st_size)
		return;
	close_file(file);
	close(open(file->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
	file->inode = stat(file->path, &status) ? 0 : status.st_ino;
	db_open(db, file->path, SQLITE_OPEN_READWRITE, NULL);
	db_execute(db, "PRAGMA synchronous = %s; PRAGMA secure_delete = OFF",
		   mode == STORE_DURABLE ? "FULL" : "OFF");
	if (!traffic_check_schema(db))
		traffic_create_schema(db);
	file->clock = clock_resume(db, times, job->wall_ms);
	file->clock_at_ms = job->now_ms;
}

static int64_t free_bytes(const char *directory)
{
	struct statvfs disk;

	/* Some file systems do not tell. */
	return statvfs(directory, &disk) || !disk.f_blocks
		       ? INT64_MAX / 2
		       : (int64_t)(disk.f_bavail * disk.f_frsize);
}

static void write_clock(struct file *file, const struct job *job)
{
	struct history_clock *clock = &file->clock;
	int64_t passed_ms = job->now_ms - file->clock_at_ms;
	int64_t expected_ms = clock->now_ms + passed_ms;

	clock_write(&file->db, clock, passed_ms, job->wall_ms, job->limits.days);
	file->clock_at_ms = job->now_ms;
	if (!file->gap)
		gap_write(&file->db, (struct window){ expected_ms, clock->now_ms }, GAP_CLOCK);
}

static void write_rows(struct file *file, const struct job *job, int64_t budget)
{
	struct db *db = &file->db;
	int64_t offset_ms = file->clock.now_ms - job->now_ms;
	int64_t master_ms = db_meta(db, "master_ms");

	if (job->routes && file->gap)
		gap_write(db, (struct window){ master_ms, file->clock.now_ms }, file->gap);
	if (job->routes &&
	    (job->routes != file->routes || !db_number(db, "SELECT max(id) FROM routes")))
		routes_write(db, file->routes, job->routes,
			     LR_MAX(job->routes_ms + offset_ms, master_ms), budget);
	if (job->routes || !file->gap)
		db_execute(db, "REPLACE INTO meta VALUES('master_ms', %" PRId64 ")",
			   file->clock.now_ms);
	if (job->table && file->table) {
		struct sums sums = { 0 };

		sums_add_rise(&sums, file->table, job->table);
		periods_write(
			db, &sums,
			(struct window){ file->table_ms + offset_ms, job->table_ms + offset_ms },
			file->clock.skew_ms);
		sums_clear(&sums);
	}
}

static bool prune(struct file *file, const struct job *job, int64_t budget)
{
	int64_t oldest_ms = clock_oldest_ms(&file->clock, job->limits.days);
	bool lacks_room = periods_prune(&file->db, oldest_ms, budget);

	routes_prune(&file->db, oldest_ms, budget);
	db_execute(&file->db, "DELETE FROM gaps WHERE until_ms < %" PRId64, oldest_ms);
	return lacks_room;
}

static void write_job(struct file *file, const struct job *job, int64_t spare)
{
	struct db *db = &file->db;
	int64_t limit =
		job->limits.megabytes ? job->limits.megabytes * INT64_C(1000000) : INT64_MAX;
	int64_t page = LR_MAX(db_number(db, "PRAGMA page_size"), 1);
	int64_t pages = db_number(db, "PRAGMA page_count");
	int64_t most_pages = LR_MIN(limit / 100 * PERCENT_IN_FILE / page, INT32_MAX);
	/* Near the reserve it stops growing, and makes do with the room that it has. */
	int64_t budget = LR_MIN(limit, pages * page + LR_MAX(spare - RESERVE, 0));

	/* After the limit was lowered, or reached. */
	if (pages >= most_pages) {
		db_execute(db, "BEGIN IMMEDIATE");
		prune(file, job, budget);
		db_execute(db, "COMMIT");
	}
	while (db_number(db, "PRAGMA page_count") > most_pages &&
	       db_number(db, "PRAGMA freelist_count"))
		db_execute(db, "PRAGMA incremental_vacuum(%d)", PAGES_AT_A_TIME);
	db_execute(db, "PRAGMA max_page_count = %" PRId64 "; BEGIN IMMEDIATE", most_pages);
	write_clock(file, job);
	write_rows(file, job, budget);

	bool lacks_room = prune(file, job, budget) || spare <= RESERVE;

	db_execute(db, "COMMIT");
	/* Free space wavers, so the two thresholds lie apart. */
	if (budget == limit || budget - RESERVE > file->cramped_at)
		file->cramped_at = 0;
	if (lacks_room && !file->cramped_at && budget < limit / 10 * 9)
		file->cramped_at = LR_MAX(budget, 1);
}

static void attempt(struct recorder *recorder)
{
	int64_t spare = free_bytes(recorder->options->directory) - RESERVE;
	struct file *file = &recorder->file;

	if (spare < 0) {
		db_fail(&file->db, SQLITE_FULL,
			"the disk's last 64 MiB are left to " STORE_FILE_NAME);
		return;
	}
	open_file(file, &recorder->running, recorder->options->mode);
	write_job(file, &recorder->running, spare);
}

/* A damaged file is not kept, as fabric.db is: there would be no room for both. */
static void discard_file(struct file *file)
{
	char *journal = lr_format("%s-journal", file->path);

	snprintf(file->damage, sizeof(file->damage), "%s", file->db.message);
	close_file(file);
	unlink(journal);
	unlink(file->path);
	free(journal);
}

static void hold_table(struct file *file, struct counter_table *table, int64_t table_ms)
{
	counter_table_unref(file->table);
	file->table = table ? counter_table_ref(table) : NULL;
	file->table_ms = table_ms;
}

static void work(void *context)
{
	struct recorder *recorder = context;
	struct job *job = &recorder->running;
	struct file *file = &recorder->file;

	if (job->counts_anew)
		hold_table(file, NULL, 0);
	if (job->was_deposed && job->routes)
		file->gap = GAP_NOT_MASTER;
	attempt(recorder);
	if (db_is_damaged(&file->db)) {
		discard_file(file);
		attempt(recorder);
	}
	snprintf(file->problem, sizeof(file->problem), "%s", file->db.code ? file->db.message : "");
	if (job->table && (!file->table || !file->db.code))
		hold_table(file, job->table, job->table_ms);
	if (file->db.code) {
		close_file(file);
		file->gap = file->gap ? file->gap : GAP_NOT_WRITTEN;
	} else {
		lr_routes_unref(file->routes);
		file->routes = job->routes ? lr_routes_ref(job->routes) : NULL;
		file->gap = GAP_NONE;
	}
	if (!job->routes)
		file->gap = GAP_NOT_MASTER;
	lr_routes_unref(job->routes);
	counter_table_unref(job->table);
}

static void notice(const struct recorder *recorder, int priority, const char *kind, char *text)
{
	if (recorder->options->notice)
		recorder->options->notice(recorder->options->context, priority, kind, text);
	free(text);
}

static void tell_of_room(struct recorder *recorder)
{
	recorder->cramped = recorder->file.cramped_at > 0;
	if (recorder->cramped)
		notice(recorder, LOG_WARNING, "history_cramped",
		       lr_format("the disk leaves " TRAFFIC_FILE_NAME " only %" PRId64
				 " MB, so less is kept of traffic and routes: free space in %s",
				 recorder->file.cramped_at / 1000000,
				 recorder->options->directory));
	else
		notice(recorder, LOG_NOTICE, "history_recovered",
		       lr_format(TRAFFIC_FILE_NAME " has room to grow again"));
}

static int64_t monotonic_ms(const struct recorder *recorder)
{
	return (int64_t)(loop_now_us(recorder->loop) / US_PER_MS);
}

static void write_soon(struct recorder *recorder);

static void finish(void *context)
{
	struct recorder *recorder = context;
	struct file *file = &recorder->file;

	if (file->damage[0])
		notice(recorder, LOG_WARNING, "history_damaged",
		       lr_format(TRAFFIC_FILE_NAME " was damaged (%s): the history of traffic and "
						   "routes begins anew",
				 file->damage));
	if (file->problem[0] && !recorder->failing)
		notice(recorder, LOG_WARNING, "history_failing",
		       lr_format("cannot write " TRAFFIC_FILE_NAME
				 " (%s): traffic and routes are not being recorded",
				 file->problem));
	if (!file->problem[0] && recorder->failing)
		notice(recorder, LOG_NOTICE, "history_recovered",
		       lr_format("traffic and routes are being recorded again"));
	if (!file->problem[0] && recorder->cramped != (file->cramped_at > 0))
		tell_of_room(recorder);
	file->damage[0] = '\0';
	recorder->failing = file->problem[0];
	recorder->running.due = false;
	if (recorder->next.due)
		write_soon(recorder);
}

static void write_soon(struct recorder *recorder)
{
	struct job *job = &recorder->running;

	recorder->next.due = true;
	if (job->due || recorder->options->mode == STORE_IN_MEMORY)
		return;
	*job = recorder->next;
	recorder->next = (struct job){ 0 };
	job->routes = recorder->routes ? lr_routes_ref(recorder->routes) : NULL;
	job->routes_ms = recorder->routes_ms;
	job->now_ms = monotonic_ms(recorder);
	job->wall_ms = loop_wall_ms(recorder->loop);
	job->limits = recorder->options->limits;
	loop_run(recorder->loop, WORKER_HISTORY, work, finish, recorder);
}

struct recorder *recorder_new(struct loop *loop, const struct store_options *options)
{
	struct recorder *recorder = lr_alloc(1, sizeof(*recorder));

	recorder->loop = loop;
	recorder->options = options;
	recorder->file.gap = GAP_NOT_MASTER;
	if (options->mode != STORE_IN_MEMORY)
		recorder->file.path = lr_format("%s/" TRAFFIC_FILE_NAME, options->directory);
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	if (recorder->routes)
		write_soon(recorder);
	loop_finish_jobs(recorder->loop);
	close_file(&recorder->file);
	hold_table(&recorder->file, NULL, 0);
	counter_table_unref(recorder->next.table);
	lr_routes_unref(recorder->routes);
	free(recorder->file.path);
	free(recorder);
}

void recorder_follow_routes(struct recorder *recorder, struct lr_routes *routes)
{
	const struct store_limits *limits = &recorder->running.limits;
	bool due = routes != recorder->routes;

	if (due) {
		lr_routes_unref(recorder->routes);
		recorder->routes = routes ? lr_routes_ref(routes) : NULL;
		recorder->routes_ms = monotonic_ms(recorder);
		recorder->next.was_deposed |= !routes;
	} else if (routes) {
		due = memcmp(limits, &recorder->options->limits, sizeof(*limits)) != 0 ||
		      (recorder->failing &&
		       monotonic_ms(recorder) - recorder->running.now_ms >= RETRY_MS);
	}
	if (due)
		write_soon(recorder);
}

void recorder_add_round(struct recorder *recorder, struct counter_table *table)
{
	counter_table_unref(recorder->next.table);
	recorder->next.table = table ? counter_table_ref(table) : NULL;
	recorder->next.table_ms = monotonic_ms(recorder);
	recorder->next.counts_anew |= !table;
	if (table)
		write_soon(recorder);
}

enum gap_reason recorder_open_gap(const struct recorder *recorder)
{
	return !recorder->routes ? GAP_NOT_MASTER : recorder->failing ? GAP_NOT_WRITTEN : GAP_NONE;
}
