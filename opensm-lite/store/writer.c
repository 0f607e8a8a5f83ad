#include "store/writer.h"

#include "model/roll_call.h"
#include "store/clock.h"
#include "store/folder.h"
#include "store/salvage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_WAITING_EVENTS = 10000, MAX_WAITING_SAMPLES = 200000, CHECK_MS = 60000 };

struct writer {
	struct folder folder; /* without a path for a database in memory */
	enum store_mode mode;
	struct db db;
	ino_t inode, log_inode; /* of the files that we write, or 0 */
	struct store_health health;
	char cause[200]; /* why a new file is due, or "" */
	uint32_t lost;	 /* TABLES_*: what the old one no longer gave */
	int64_t checked_ms, thorough_ms;

	/* What the file holds. */
	struct intent *intent; /* NULL if unknown */
	struct topology_rows rows;
	struct history_clock clock;
	int64_t clock_at_ms;

	/* What it has yet to get. The last registry and topology stay, for a new file. */
	struct rows topologies, events, samples;
	struct registry *registry;
	struct lr_topology *topology;
	bool registry_due;
};

/* Changes nothing in a file that is too new. */
static void open_file(struct writer *writer, struct db *db, const char *path)
{
	db_open(db, path ? path : ":memory:", SQLITE_OPEN_READWRITE, NULL);
	int64_t version = schema_version(db);

	if (version > schema_latest())
		db_fail(db, SQLITE_MISMATCH, "its schema is too new");
	db_execute(db, "PRAGMA synchronous = %s", writer->mode == STORE_DURABLE ? "FULL" : "OFF");
	schema_upgrade(db, version);
}

static void describe_damage(struct writer *writer, const char *aside)
{
	char names[350];

	salvage_name_tables(writer->lost, names, sizeof(names));
	snprintf(writer->health.damage, sizeof(writer->health.damage),
		 STORE_FILE_NAME " was damaged (%s): %s%s%s%s", writer->cause,
		 *names ? "these tables could not be read, in whole or in part: "
			: "nothing was lost",
		 names, aside ? "; the old file is now " : "", aside ? aside : "");
}

/* The old file stays in place until the new one holds all that it can be given. */
static void replace_file(struct writer *writer, struct intent *intent)
{
	char *path = lr_format("%s.new", writer->folder.path);
	uint32_t wanted = TABLES_ALL & ~TABLES_INTENT & ~(writer->registry ? TABLES_REGISTRY : 0);
	struct db fresh = { 0 };
	struct lr_error error;

	if (folder_lock(&writer->folder, &error)) {
		db_fail(&fresh, SQLITE_CANTOPEN, error.text);
	} else {
		/* It holds keys. SQLite gives its other files the mode of this one. */
		unlink(path);
		close(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
		open_file(writer, &fresh, path);
	}
	db_execute(&fresh, "BEGIN");
	intent_write(&fresh, NULL, intent);
	db_execute(&fresh, "COMMIT");
	if (!fresh.code && writer->inode) {
		if (!writer->db.handle)
			db_open(&writer->db, writer->folder.path, SQLITE_OPEN_READWRITE, NULL);
		writer->lost |= salvage_tables(&writer->db, &fresh, wanted);
	}
	db_close(&fresh);
	if (!fresh.code) {
		db_abandon(&writer->db);
		if (folder_install(&writer->folder, path))
			db_fail(&fresh, SQLITE_IOERR, strerror(errno));
	}
	if (fresh.code && fresh.code != SQLITE_CANTOPEN)
		unlink(path);
	free(path);
	writer->db.code = 0;
	if (fresh.code) {
		db_fail(&writer->db, SQLITE_IOERR, fresh.message);
		return;
	}
	if (writer->inode || writer->lost)
		describe_damage(writer, writer->folder.aside);
	writer->health.set_aside += writer->folder.aside != NULL;
	writer->inode = folder_inode(&writer->folder, "");
	writer->log_inode = writer->lost = 0;
	writer->cause[0] = '\0';
	writer->intent = intent_ref(intent);
	writer->registry_due = writer->registry;
}

/* SQLite goes on writing to a file that nobody will find again. */
static void check_place(struct writer *writer)
{
	if (!writer->folder.path || writer->db.code)
		return;

	ino_t log_inode = folder_inode(&writer->folder, "-wal");

	if (folder_inode(&writer->folder, "") != writer->inode ||
	    (writer->log_inode && log_inode != writer->log_inode))
		db_fail(&writer->db, SQLITE_NOTADB, "it was removed, emptied or replaced");
	else if (writer->db.handle)
		writer->log_inode = log_inode;
}

/* Ids rise with time, so both limits cut off a beginning. */
static void prune(struct db *db, const char *table, int64_t oldest_ms, uint32_t most)
{
	int64_t last = db_number(db, "SELECT max(id) FROM %s", table);
	int64_t first =
		db_number(db, "SELECT id FROM %s WHERE wall_ms >= %" PRId64 " ORDER BY id LIMIT 1",
			  table, oldest_ms);

	/* The last row always stays, so that no id is used twice. */
	first = first ? first : last;
	db_execute(db, "DELETE FROM %s WHERE id < %" PRId64, table,
		   most ? LR_MAX(first, last - most + 1) : first);
}

static void shift_times(struct writer *writer, int64_t by_ms)
{
	for (uint32_t i = 0; i < writer->events.count; i++)
		((struct event_record *)writer->events.items)[i].wall_ms += by_ms;
	for (uint32_t i = 0; i < writer->samples.count; i++)
		((struct counter_sample *)writer->samples.items)[i].wall_ms += by_ms;
}

static void clear_rows(struct rows *rows)
{
	free(rows->items);
	*rows = (struct rows){ 0 };
}

static void clear_topologies(struct rows *rows)
{
	for (uint32_t i = 0; i < rows->count; i++)
		lr_topology_unref(((struct dated_topology *)rows->items)[i].topology);
	clear_rows(rows);
}

static void write_history(struct writer *writer, const struct batch *batch)
{
	const struct store_limits *limits = &batch->limits;
	const struct dated_topology *dated = writer->topologies.items;
	struct history_clock clock = writer->clock;
	struct db *db = &writer->db;

	db_execute(db, "BEGIN IMMEDIATE");
	clock_write(db, &clock, batch->now_ms - writer->clock_at_ms,
		    batch->now_ms + batch->wall_offset_ms, limits->days);
	int64_t oldest_ms = clock_oldest_ms(&clock, limits->days);

	if (writer->registry_due)
		registry_write(db, writer->registry);
	for (uint32_t i = 0; i < writer->topologies.count; i++)
		topology_write(db, &writer->rows, dated[i].topology,
			       dated[i].ms - batch->now_ms + clock.now_ms);
	if (!writer->rows.known && writer->topology)
		topology_write(db, &writer->rows, writer->topology, clock.now_ms);
	if (writer->topologies.count || batch->thorough)
		topology_prune(db, oldest_ms, limits->changes);
	shift_times(writer, batch->wall_offset_ms);
	db_insert(db, &event_table, writer->events.items, writer->events.count);
	db_insert(db, &sample_table, writer->samples.items, writer->samples.count);
	shift_times(writer, -batch->wall_offset_ms);
	prune(db, event_table.name, oldest_ms, limits->events);
	prune(db, sample_table.name, oldest_ms, limits->samples);
	db_execute(db, "COMMIT");
	if (db->code)
		return;
	writer->clock = clock;
	writer->clock_at_ms = batch->now_ms;
	writer->registry_due = false;
	clear_topologies(&writer->topologies);
	clear_rows(&writer->events);
	clear_rows(&writer->samples);
}

static bool is_history_due(const struct writer *writer, const struct batch *batch)
{
	int64_t offset_ms = writer->clock.now_ms - writer->clock.skew_ms - writer->clock_at_ms;

	return writer->registry_due || writer->topologies.count || writer->events.count ||
	       writer->samples.count || (writer->topology && !writer->rows.known) ||
	       writer->health.failing || batch->thorough || batch->wall_offset_ms != offset_ms;
}

static void attempt(struct writer *writer, const struct batch *batch)
{
	struct db *db = &writer->db;

	if (writer->cause[0])
		replace_file(writer, batch->intent);
	check_place(writer);
	/* With a write-ahead log, readers never hold us up. */
	if (!db->code && !db->handle) {
		open_file(writer, db, writer->folder.path);
		db_execute(db, "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8388608");
		if (db->code)
			db_abandon(db);
	}
	/* By itself, so that a disk with little room takes it even if the history does not fit. */
	if (!writer->intent || writer->intent->sequence != batch->intent->sequence) {
		db_execute(db, "BEGIN IMMEDIATE");
		intent_write(db, writer->intent, batch->intent);
		db_execute(db, "COMMIT");
		if (db->code)
			return;
		intent_unref(writer->intent);
		writer->intent = intent_ref(batch->intent);
	}
	if (!db->code && is_history_due(writer, batch))
		write_history(writer, batch);
	/* Damage to the intent's pages must be found while the memory can still make it good. */
	if (batch->thorough || batch->now_ms - writer->checked_ms >= CHECK_MS) {
		writer->checked_ms = batch->now_ms;
		salvage_check(db, batch->thorough ? TABLES_ALL : TABLES_INTENT);
	}
	check_place(writer);
}

/* While the file cannot be written, what is beyond `most` is dropped. */
static void take_rows(struct writer *writer, struct rows *rows, struct rows *more, size_t size,
		      uint32_t most)
{
	for (uint32_t i = 0; i < more->count; i++)
		if (writer->health.failing && rows->count >= most)
			writer->health.dropped++;
		else
			rows_add(rows, (char *)more->items + i * size, size);
	clear_rows(more);
}

static void set_registry(struct writer *writer, struct registry *registry)
{
	if (writer->registry)
		registry_free(writer->registry);
	free(writer->registry);
	writer->registry = registry;
	writer->registry_due = true;
}

static void take(struct writer *writer, struct batch *batch)
{
	const struct dated_topology *dated = batch->topologies.items;

	if (batch->registry)
		set_registry(writer, batch->registry);
	if (batch->topologies.count) {
		lr_topology_unref(writer->topology);
		writer->topology = lr_topology_ref(dated[batch->topologies.count - 1].topology);
		clear_topologies(&writer->topologies);
		writer->topologies = batch->topologies;
	}
	take_rows(writer, &writer->events, &batch->events, sizeof(struct event_record),
		  MAX_WAITING_EVENTS);
	take_rows(writer, &writer->samples, &batch->samples, sizeof(struct counter_sample),
		  MAX_WAITING_SAMPLES);
	batch->thorough |= batch->now_ms - writer->thorough_ms >= MS_PER_HOUR;
	if (batch->thorough)
		writer->thorough_ms = batch->now_ms;
}

static void condemn(struct writer *writer, const char *cause)
{
	snprintf(writer->cause, sizeof(writer->cause), "%s", cause);
	intent_unref(writer->intent);
	writer->intent = NULL;
}

bool writer_write(struct writer *writer, struct batch *batch)
{
	struct store_health *health = &writer->health;
	struct db *db = &writer->db;
	bool again = true;

	if (!writer->cause[0] && (!writer->folder.aside || access(writer->folder.aside, F_OK)))
		health->damage[0] = '\0';
	take(writer, batch);
	for (int attempts = 0; again && attempts < 2; attempts++) {
		attempt(writer, batch);
		health->failing = db->code;
		snprintf(health->problem, sizeof(health->problem), "%s",
			 db->code ? db->message : "");
		again = writer->folder.path && db_is_damaged(db);
		if (again)
			condemn(writer, db->message);
		if (db->code)
			topology_rows_clear(&writer->rows);
		db_recover(db);
	}
	bool durable = writer->intent && writer->intent->sequence == batch->intent->sequence;

	intent_unref(batch->intent);
	return durable;
}

struct start {
	struct batch *batch;
	struct registry *registry;
	int64_t last_event_id;
	struct lr_topology *last_seen; /* if the file has no roster */
};

/* Damage to the history is no reason not to start: the first write looks for it. */
static void load_last_seen(struct db *db, struct start *start)
{
	struct lr_error none;

	lr_topology_unref(start->last_seen);
	start->last_seen = NULL;
	if (db->code || start->batch->intent->roster.cable_count)
		return;
	topology_load(db, STORE_NOW, &start->last_seen, &none);
	db_recover(db);
}

/* Earlier versions kept no roster. What they saw last is what should be there. */
static void begin_roster(struct start *start)
{
	struct batch *batch = start->batch;
	struct intent_change change = { .kind = INTENT_ROSTER };

	change.roster = roll_call(&batch->intent->roster, start->last_seen,
				  batch->now_ms + batch->wall_offset_ms, ROSTER_MOST_MISSING);
	batch->intent = intent_apply(batch->intent, &change);
	roster_change_clear(&change.roster);
}

static void load(struct writer *writer, struct db *db, struct start *start)
{
	struct batch *batch = start->batch;

	intent_unref(batch->intent);
	registry_free(start->registry);
	batch->intent = intent_load(db);
	registry_load(db, start->registry);
	writer->clock = clock_load(db, batch->now_ms + batch->wall_offset_ms);
	writer->clock_at_ms = batch->now_ms;
	start->last_event_id = db_number(db, "SELECT max(id) FROM events");
	load_last_seen(db, start);
}

/* Through a copy in memory, since the disk may have no room for a new file yet. */
static void load_remains(struct writer *writer, struct start *start, const char *cause)
{
	struct db copy;

	condemn(writer, cause);
	open_file(writer, &copy, NULL);
	if (writer->inode)
		writer->lost = salvage_tables(&writer->db, &copy, TABLES_ALL & ~TABLES_COUNTERS);
	else if (!access(writer->folder.path, F_OK))
		writer->lost = TABLES_ALL;
	if (writer->inode || writer->lost)
		describe_damage(writer, NULL);
	load(writer, &copy, start);
	db_close(&copy);
}

/* Without locks it needs no room on the disk either, but it cannot undo an interrupted write. */
static int64_t open_to_read(struct writer *writer, bool without_locks)
{
	struct db *db = &writer->db;

	db_abandon(db);
	db_open(db, writer->folder.path,
		without_locks ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE,
		without_locks ? "unix-none" : NULL);
	db_execute(db, "PRAGMA locking_mode = %s", without_locks ? "EXCLUSIVE" : "NORMAL");
	return schema_version(db);
}

/* There is no room to upgrade it, or no right. The first write that succeeds will. */
static void load_outdated(struct writer *writer, struct start *start)
{
	struct db copy;

	db_recover(&writer->db);
	open_file(writer, &copy, NULL);
	if (salvage_tables(&writer->db, &copy, TABLES_ALL & ~TABLES_COUNTERS) && !writer->db.code)
		db_fail(&writer->db, SQLITE_CORRUPT, "some of its rows cannot be read");
	load(writer, &copy, start);
	db_close(&copy);
}

static int load_file(struct writer *writer, struct start *start, struct lr_error *error)
{
	const char *path = writer->folder.path;
	struct db *db = &writer->db;

	writer->inode = folder_inode(&writer->folder, "");
	if (!writer->inode) {
		load_remains(writer, start, "it is empty");
		return 0;
	}
	int64_t version = open_to_read(writer, false);
	bool barred = db->code && !db_is_damaged(db);

	if (barred)
		version = open_to_read(writer, true);
	if (version > schema_latest())
		return lr_fail(error, -EPROTO,
			       "%s has schema version %" PRId64 ", and this program knows %" PRId64
			       ": upgrade it, or choose another --state-dir",
			       path, version, schema_latest());
	folder_keep_private(&writer->folder);
	if (version)
		schema_upgrade(db, version);
	if (version && version < schema_latest() && db->code && !db_is_damaged(db)) {
		barred = true;
		load_outdated(writer, start);
	} else {
		load(writer, db, start);
	}
	if (db_is_damaged(db)) {
		struct db failed = *db;

		db_recover(db);
		db_execute(db, "SELECT count(*) FROM sqlite_master");
		if (db_is_damaged(db)) {
			db_abandon(db);
			salvage_schema(path);
			open_to_read(writer, barred);
		}
		load_remains(writer, start, failed.message);
	} else if (db->code) {
		return lr_fail(error, -EIO, "cannot read %s (%s): start again when that is over",
			       path, db->message);
	} else if (!barred) {
		writer->intent = intent_ref(start->batch->intent);
	}
	db_abandon(db);
	db->code = 0;
	return 0;
}

int writer_open(const struct store_options *options, struct batch *batch, struct writer **opened,
		struct registry *registry, int64_t *last_event_id, struct lr_error *error)
{
	struct writer *writer = lr_alloc(1, sizeof(*writer));
	struct start start = { .batch = batch, .registry = registry };
	int result = 0;

	*opened = writer;
	*registry = (struct registry){ 0 };
	writer->mode = options->mode;
	writer->folder.lock = -1;
	if (options->mode == STORE_IN_MEMORY) {
		open_file(writer, &writer->db, NULL);
		load(writer, &writer->db, &start);
		return 0;
	}
	writer->folder.directory = lr_format("%s", options->directory);
	writer->folder.path = lr_format("%s/" STORE_FILE_NAME, options->directory);
	result = folder_lock(&writer->folder, error);
	if (!result)
		result = load_file(writer, &start, error);
	if (result) {
		db_abandon(&writer->db);
		registry_free(registry);
	} else if (start.last_seen) {
		begin_roster(&start);
	}
	lr_topology_unref(start.last_seen);
	*last_event_id = start.last_event_id;
	return result;
}

void writer_close(struct writer *writer)
{
	/* One plain file is left, which can be copied and read without write access. */
	if (writer->db.handle && !writer->health.failing) {
		sqlite3_busy_timeout(writer->db.handle, 0);
		db_execute(&writer->db, "PRAGMA journal_mode = DELETE");
	}
	db_abandon(&writer->db);
	folder_close(&writer->folder);
	intent_unref(writer->intent);
	topology_rows_clear(&writer->rows);
	clear_topologies(&writer->topologies);
	clear_rows(&writer->events);
	clear_rows(&writer->samples);
	set_registry(writer, NULL);
	lr_topology_unref(writer->topology);
	free(writer);
}

const struct store_health *writer_health(const struct writer *writer)
{
	return &writer->health;
}
