#include "store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

enum {
	MAX_WAITING_EVENTS = 10000,
	MAX_WAITING_SAMPLES = 200000,
	MAX_SET_ASIDE = 9,
	MS_PER_DAY = 86400000,
};

struct lease {
	struct lease_record record;
	bool unsaved, removed;
	UT_hash_handle hh;
};

struct writer {
	struct log *log;
	char *path;
	enum store_mode mode;
	struct store_limits limits;
	struct db db; /* closed after a failure, and opened again for the next attempt */
	struct store_health health;
	int64_t wall_ms;

	uint32_t held; /* PART_*: what was ever loaded or given, and so belongs in a new file */
	uint32_t unsaved;
	struct lease *leases;
	struct rows drains, order, events, samples;
	char engines[STORE_ENGINES_SIZE];
	uint64_t m_keys[STORE_MAX_M_KEYS];
	uint32_t m_key_count;
	struct registry registry;
	struct lr_topology *topology;
	int64_t topology_ms;
	struct topology_rows rows;
};

static void *copy_or_null(const void *items, uint32_t count, size_t size)
{
	return count ? lr_copy(items, count, size) : NULL;
}

struct registry registry_copy(const struct registry *registry)
{
	struct registry copy = *registry;

	copy.groups = copy_or_null(copy.groups, copy.group_count, sizeof(*copy.groups));
	copy.members = copy_or_null(copy.members, copy.member_count, sizeof(*copy.members));
	copy.services = copy_or_null(copy.services, copy.service_count, sizeof(*copy.services));
	copy.subscriptions = copy_or_null(copy.subscriptions, copy.subscription_count,
					  sizeof(*copy.subscriptions));
	copy.aliases = copy_or_null(copy.aliases, copy.alias_count, sizeof(*copy.aliases));
	return copy;
}

static struct lease *lease_of(struct writer *writer, uint64_t guid)
{
	struct lease *lease;

	HASH_FIND(hh, writer->leases, &guid, sizeof(guid), lease);
	if (lease)
		return lease;
	lease = lr_alloc(1, sizeof(*lease));
	lease->record.port_guid = guid;
	HASH_ADD(hh, writer->leases, record.port_guid, sizeof(guid), lease);
	return lease;
}

static const char *const suffixes[] = { "-wal", "-shm", "-journal", "" };

/* Files that were restored from a copy may have any mode. */
static void keep_private(const char *path)
{
	for (size_t i = 0; i < LR_COUNT(suffixes); i++) {
		char *name = lr_format("%s%s", path, suffixes[i]);

		chmod(name, 0600);
		free(name);
	}
}

/* Returns the version that the file had, and changes nothing in one that is too new. */
static int64_t open_file(struct writer *writer)
{
	struct db *db = &writer->db;

	/* It holds keys. SQLite gives its other files the mode of this one. */
	if (writer->path) {
		int file = open(writer->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if (file >= 0)
			close(file);
	}
	db_open(db, writer->path ? writer->path : ":memory:", SQLITE_OPEN_READWRITE);
	int64_t version = schema_version(db);

	if (version > schema_latest())
		db_fail(db, SQLITE_MISMATCH, "its schema is too new");
	db_execute(db, "PRAGMA synchronous = %s", writer->mode == STORE_DURABLE ? "FULL" : "OFF");
	schema_upgrade(db, version);
	return version;
}

/* Leaves the log of a file that failed as it is, for whoever examines it or opens it next. */
static void abandon_file(struct writer *writer)
{
	if (writer->db.handle)
		sqlite3_db_config(writer->db.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	db_close(&writer->db);
	topology_rows_clear(&writer->rows);
}

/* SQLITE_ERROR is a missing table or column, as our own SQL is right. */
static bool is_damaged(const struct writer *writer)
{
	int code = writer->db.code;

	return writer->path && (code == SQLITE_CORRUPT || code == SQLITE_NOTADB ||
				code == SQLITE_ERROR || code == SQLITE_CONSTRAINT);
}

static void set_aside(struct writer *writer)
{
	char *aside = lr_format("%s.damaged", writer->path);

	abandon_file(writer);
	for (int number = 2; number <= MAX_SET_ASIDE && !access(aside, F_OK); number++) {
		free(aside);
		aside = lr_format("%s.damaged%d", writer->path, number);
	}
	int failure = 0;

	for (size_t i = 0; i < LR_COUNT(suffixes); i++) {
		char *from = lr_format("%s%s", writer->path, suffixes[i]);
		char *to = lr_format("%s%s", aside, suffixes[i]);

		failure = rename(from, to);
		free(from);
		free(to);
	}
	if (!failure) {
		log_say(writer->log, LOG_ERR,
			"%s is damaged (%s): it is now %s, and a new file starts without its "
			"history",
			writer->path, writer->db.message, aside);
		writer->health.set_aside++;
	}
	free(aside);
	writer->unsaved |= writer->held;
	for (struct lease *lease = writer->leases; lease; lease = lease->hh.next)
		lease->unsaved = true;
}

static void write_leases(struct writer *writer)
{
	sqlite3_stmt *insert = db_prepare_insert(&writer->db, &lease_table, NULL);
	sqlite3_stmt *remove = db_prepare(&writer->db, "DELETE FROM leases WHERE port_guid = ?");

	for (const struct lease *lease = writer->leases; lease; lease = lease->hh.next)
		if (lease->unsaved)
			db_run(&writer->db, lease->removed ? remove : insert, &lease_table,
			       &lease->record);
	sqlite3_finalize(insert);
	sqlite3_finalize(remove);
}

static int64_t oldest_kept_ms(const struct writer *writer)
{
	return writer->limits.days ? writer->wall_ms - (int64_t)writer->limits.days * MS_PER_DAY
				   : 0;
}

/* Ids rise with time, so both limits cut off a beginning. */
static void write_history(struct writer *writer, const struct table *table, const struct rows *rows,
			  uint32_t most)
{
	struct db *db = &writer->db;

	if (!rows->count && !(writer->unsaved & PART_LIMITS))
		return;
	db_insert(db, table, rows->items, rows->count);
	int64_t last = db_number(db, "SELECT max(id) FROM %s", table->name);
	int64_t first =
		db_number(db, "SELECT id FROM %s WHERE wall_ms >= %" PRId64 " ORDER BY id LIMIT 1",
			  table->name, oldest_kept_ms(writer));

	/* The last row always stays, so that no id is used twice. */
	first = first ? first : last;
	db_execute(db, "DELETE FROM %s WHERE id < %" PRId64, table->name,
		   most ? LR_MAX(first, last - most + 1) : first);
}

static void write_all(struct writer *writer)
{
	struct db *db = &writer->db;

	if (!db->handle)
		open_file(writer);
	/* With a write-ahead log, readers never hold us up. */
	db_execute(
		db,
		"PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8388608; BEGIN IMMEDIATE");
	if (db->code)
		return;
	if (writer->unsaved & PART_LEASES)
		write_leases(writer);
	if (writer->unsaved & PART_DRAINS)
		db_replace_all(db, &drain_table, writer->drains.items, writer->drains.count);
	if (writer->unsaved & PART_ORDER) {
		db_replace_all(db, &order_table, writer->order.items, writer->order.count);
		db_replace_all(db, &routing_table, writer->engines, 1);
	}
	if (writer->unsaved & PART_M_KEYS)
		db_replace_all(db, &m_key_table, writer->m_keys, writer->m_key_count);
	if (writer->unsaved & PART_REGISTRY)
		registry_write(db, &writer->registry);
	if (writer->unsaved & PART_TOPOLOGY)
		topology_write(db, &writer->rows, writer->topology, writer->topology_ms);
	if (writer->unsaved & (PART_TOPOLOGY | PART_LIMITS))
		topology_prune(db, oldest_kept_ms(writer), writer->limits.changes);
	write_history(writer, &event_table, &writer->events, writer->limits.events);
	write_history(writer, &sample_table, &writer->samples, writer->limits.samples);
	db_execute(db, "COMMIT");
}

static void replace_rows(struct rows *rows, struct rows fresh)
{
	free(rows->items);
	*rows = fresh;
}

static void mark_saved(struct writer *writer)
{
	struct lease *lease = writer->unsaved & PART_LEASES ? writer->leases : NULL;

	for (struct lease *next; lease; lease = next) {
		next = lease->hh.next;
		lease->unsaved = false;
		if (lease->removed) {
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): uthash moves its head */
			HASH_DEL(writer->leases, lease);
			free(lease);
		}
	}
	writer->unsaved = 0;
	replace_rows(&writer->events, (struct rows){ 0 });
	replace_rows(&writer->samples, (struct rows){ 0 });
}

static int report_failure(struct writer *writer)
{
	struct store_health *health = &writer->health;

	snprintf(health->problem, sizeof(health->problem), "%s", writer->db.message);
	if (!health->failing)
		log_say(writer->log, LOG_ERR,
			"cannot write %s (%s): the fabric is still managed, and changes wait in "
			"memory until there is room",
			writer->path ? writer->path : "the database", health->problem);
	health->failing = true;
	abandon_file(writer);
	return writer->db.code == SQLITE_FULL ? -ENOSPC : -EIO;
}

int writer_flush(struct writer *writer)
{
	if (!writer->unsaved && !writer->events.count && !writer->samples.count &&
	    !writer->health.failing)
		return 0;
	write_all(writer);
	if (is_damaged(writer)) {
		set_aside(writer);
		write_all(writer);
	}
	if (writer->db.code)
		return report_failure(writer);
	mark_saved(writer);
	if (writer->health.failing)
		log_say(writer->log, LOG_NOTICE, "%s is up to date again",
			writer->path ? writer->path : "the database");
	writer->health.failing = false;
	writer->health.problem[0] = '\0';
	return 0;
}

/* While the file cannot be written, what is beyond `most` is dropped. */
static void append_rows(struct writer *writer, struct rows *rows, struct rows more, size_t size,
			uint32_t most)
{
	uint32_t room = most - LR_MIN(most, rows->count);
	uint32_t kept = writer->health.failing ? LR_MIN(more.count, room) : more.count;

	writer->health.dropped += more.count - kept;
	if (kept) {
		rows->items = lr_resize(rows->items, rows->count + kept, size);
		memcpy((char *)rows->items + rows->count * size, more.items, kept * size);
		rows->count += kept;
	}
	free(more.items);
}

static void take_leases(struct writer *writer, const struct change *change)
{
	const struct lease_record *records = change->leases.items;
	const uint64_t *removed = change->removed_leases.items;

	for (uint32_t i = 0; i < change->removed_leases.count; i++) {
		struct lease *lease = lease_of(writer, removed[i]);

		lease->unsaved = lease->removed = true;
	}
	for (uint32_t i = 0; i < change->leases.count; i++) {
		struct lease *lease = lease_of(writer, records[i].port_guid);

		lease->record = records[i];
		lease->unsaved = true;
		lease->removed = false;
	}
	free(change->leases.items);
	free(change->removed_leases.items);
}

static void take_m_key(struct writer *writer, uint64_t m_key)
{
	uint32_t place = 0;

	while (place < writer->m_key_count && place < STORE_MAX_M_KEYS - 1 &&
	       writer->m_keys[place] != m_key)
		place++;
	writer->m_key_count = LR_MAX(writer->m_key_count, place + 1);
	memmove(writer->m_keys + 1, writer->m_keys, place * sizeof(m_key));
	writer->m_keys[0] = m_key;
}

void writer_take(struct writer *writer, struct change *change)
{
	writer->wall_ms = change->wall_ms;
	writer->unsaved |= change->parts;
	writer->held |= change->parts;
	take_leases(writer, change);
	if (change->parts & PART_DRAINS)
		replace_rows(&writer->drains, change->drains);
	if (change->parts & PART_ORDER) {
		replace_rows(&writer->order, change->order);
		memcpy(writer->engines, change->engines, sizeof(writer->engines));
	}
	if (change->parts & PART_M_KEYS)
		take_m_key(writer, change->m_key);
	if (change->parts & PART_REGISTRY) {
		registry_free(&writer->registry);
		writer->registry = change->registry;
	}
	if (change->parts & PART_TOPOLOGY) {
		lr_topology_unref(writer->topology);
		writer->topology = change->topology;
		writer->topology_ms = change->wall_ms;
	}
	if (change->parts & PART_LIMITS)
		writer->limits = change->limits;
	append_rows(writer, &writer->events, change->events, sizeof(struct event_record),
		    MAX_WAITING_EVENTS);
	append_rows(writer, &writer->samples, change->samples, sizeof(struct counter_sample),
		    MAX_WAITING_SAMPLES);
}

static void load_engines(struct writer *writer, struct store_state *state)
{
	uint32_t count;
	char *engines = db_select(&writer->db, &routing_table, &count, "LIMIT 1");

	if (count)
		memcpy(state->engines, engines, sizeof(state->engines));
	memcpy(writer->engines, state->engines, sizeof(writer->engines));
	free(engines);
}

/* Leases come first, so that they survive damage to any other table. */
static int64_t load(struct writer *writer, struct store_state *state)
{
	struct db *db = &writer->db;

	state->leases = db_select(db, &lease_table, &state->lease_count,
				  "WHERE lid > 0 AND lmc BETWEEN 0 AND 7 AND lid + (1 << lmc) <= "
				  "%d ORDER BY seen_ms, port_guid",
				  LR_LID_LIMIT);
	uint64_t *keys = db_select(db, &m_key_table, &state->m_key_count,
				   "ORDER BY position LIMIT %d", STORE_MAX_M_KEYS);

	state->drains = db_select(db, &drain_table, &state->drain_count, "ORDER BY rowid");
	state->switch_order = db_select(db, &order_table, &state->order_count, "ORDER BY position");
	load_engines(writer, state);
	registry_load(db, &state->registry);
	for (uint32_t i = 0; i < state->m_key_count; i++)
		writer->m_keys[i] = state->m_keys[i] = keys[i];
	free(keys);
	writer->m_key_count = state->m_key_count;
	for (uint32_t i = 0; i < state->lease_count; i++)
		lease_of(writer, state->leases[i].port_guid)->record = state->leases[i];
	writer->drains =
		(struct rows){ lr_copy(state->drains, state->drain_count, sizeof(*state->drains)),
			       state->drain_count };
	writer->order =
		(struct rows){ lr_copy(state->switch_order, state->order_count, sizeof(uint64_t)),
			       state->order_count };
	writer->registry = registry_copy(&state->registry);
	writer->held = PART_LEASES | PART_DRAINS | PART_ORDER | PART_M_KEYS | PART_REGISTRY;
	return db_number(db, "SELECT max(id) FROM events");
}

int writer_open(const char *path, const struct store_options *options, struct log *log,
		struct writer **opened, struct store_state *state, int64_t *last_event_id,
		struct lr_error *error)
{
	if (path && access(path, R_OK | W_OK) && errno == EACCES)
		return lr_fail(error, -EACCES,
			       "%s belongs to another user: run as its owner, or choose another "
			       "--state-dir",
			       path);
	struct writer *writer = lr_alloc(1, sizeof(*writer));

	*writer = (struct writer){ .log = log,
				   .path = path ? lr_format("%s", path) : NULL,
				   .mode = options->mode,
				   .limits = options->limits };
	int64_t version = open_file(writer);

	if (version > schema_latest()) {
		abandon_file(writer);
		writer_close(writer);
		return lr_fail(error, -EPROTO,
			       "%s has schema version %" PRId64 ", and this program knows %" PRId64
			       ": upgrade it, or choose another --state-dir",
			       path, version, schema_latest());
	}
	if (path)
		keep_private(path);
	*last_event_id = load(writer, state);
	if (is_damaged(writer)) {
		set_aside(writer);
		writer_flush(writer);
	} else if (writer->db.code) {
		report_failure(writer);
	}
	*opened = writer;
	return 0;
}

void writer_close(struct writer *writer)
{
	struct lease *lease = writer->leases;

	/* One plain file is left, which can be copied and read without write access. */
	if (writer->db.handle) {
		sqlite3_busy_timeout(writer->db.handle, 0);
		db_execute(&writer->db, "PRAGMA journal_mode = DELETE");
	}
	db_close(&writer->db);
	HASH_CLEAR(hh, writer->leases);
	for (struct lease *next; lease; lease = next) {
		next = lease->hh.next;
		free(lease);
	}
	free(writer->drains.items);
	free(writer->order.items);
	free(writer->events.items);
	free(writer->samples.items);
	registry_free(&writer->registry);
	lr_topology_unref(writer->topology);
	topology_rows_clear(&writer->rows);
	free(writer->path);
	free(writer);
}

const struct store_health *writer_health(const struct writer *writer)
{
	return &writer->health;
}
