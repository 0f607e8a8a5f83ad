/* The schema of traffic.db, its blobs and its gaps. */
#include "store/traffic_db.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum { APPLICATION_ID = 0x49425452 /* "IBTR" */, SCHEMA = 1, MOST_GAPS = 1000 };

#define WITH_BLOB(table)                                                                           \
	"CREATE TRIGGER " table "_blob AFTER DELETE ON " table                                     \
	" BEGIN DELETE FROM blobs WHERE id = old.id; END;"

bool traffic_check_schema(struct db *db)
{
	int64_t version = db_number(db, "PRAGMA user_version");

	if (version ? db_number(db, "PRAGMA application_id") != APPLICATION_ID
		    : db_number(db, "SELECT count(*) FROM sqlite_master") != 0)
		db_fail(db, SQLITE_NOTADB, "it is a database of another program");
	if (version > SCHEMA)
		db_fail(db, SQLITE_MISMATCH, "its schema is too new");
	return version;
}

/* Blobs have a table of their own, so that a row can be listed or dated anew without them. */
void traffic_create_schema(struct db *db)
{
	db_execute(db,
		   "PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE;"
		   "CREATE TABLE meta(key TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID;"
		   "CREATE TABLE blobs(id INTEGER PRIMARY KEY, checksum INTEGER, data BLOB);"
		   "CREATE TABLE periods(id INTEGER PRIMARY KEY, tier INTEGER, first_round INTEGER,"
		   " last_round INTEGER, since_ms INTEGER, until_ms INTEGER, measured_ms INTEGER,"
		   " size INTEGER);"
		   "CREATE TABLE routes(id INTEGER PRIMARY KEY, change INTEGER, base INTEGER,"
		   " wall_ms INTEGER, size INTEGER);"
		   "CREATE TABLE gaps(id INTEGER PRIMARY KEY, since_ms INTEGER, until_ms INTEGER,"
		   " reason INTEGER);"
		   "%s%s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
		   WITH_BLOB("periods"), WITH_BLOB("routes"), APPLICATION_ID, SCHEMA);
}

/* SQLite does not notice damage inside a blob, and any bytes would pass for figures. */
static int64_t checksum(const uint8_t *data, size_t size)
{
	uint64_t sum = size, word = 0;
	size_t at = 0;

	for (; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, data + at, sizeof(word));
		sum = (sum << 29 | sum >> 35) * 3 + le64toh(word);
	}
	for (; at < size; at++)
		sum = sum * 257 + data[at];
	return (int64_t)sum;
}

int64_t blob_write(struct db *db, const uint8_t *data, size_t size)
{
	sqlite3_stmt *statement = db_prepare(db, "INSERT INTO blobs VALUES(NULL, %" PRId64 ", ?)",
					     checksum(data, size));

	if (statement)
		sqlite3_bind_blob64(statement, 1, data, size, SQLITE_STATIC);
	db_step(db, statement);
	sqlite3_finalize(statement);
	return db->code ? 0 : sqlite3_last_insert_rowid(db->handle);
}

bool blob_read(struct db *db, int64_t id,
	       bool (*take)(void *context, const uint8_t *data, size_t size), void *context)
{
	sqlite3_stmt *statement =
		db_prepare(db, "SELECT checksum, data FROM blobs WHERE id = %" PRId64, id);
	const uint8_t *data = db_step(db, statement) ? sqlite3_column_blob(statement, 1) : NULL;
	size_t size = data ? sqlite3_column_bytes(statement, 1) : 0;
	bool sound = data && checksum(data, size) == sqlite3_column_int64(statement, 0) &&
		     take(context, data, size);

	sqlite3_finalize(statement);
	/* One broken chain of pages need not cost the rest. */
	if (statement && db->code == SQLITE_CORRUPT)
		db->code = 0;
	return sound;
}

void gap_write(struct db *db, struct window when, enum gap_reason reason)
{
	if (when.since_ms && when.until_ms - when.since_ms > CLOCK_SLACK_MS)
		db_execute(db,
			   "INSERT INTO gaps VALUES(NULL, %" PRId64 ", %" PRId64 ", %d);"
			   "DELETE FROM gaps WHERE id <= last_insert_rowid() - %d",
			   when.since_ms, when.until_ms, reason, MOST_GAPS);
}

void gap_add(struct traffic *traffic, struct window when, enum gap_reason reason)
{
	traffic->gaps = lr_resize(traffic->gaps, traffic->gap_count + 1, sizeof(*traffic->gaps));
	traffic->gaps[traffic->gap_count++] = (struct gap){ when, reason };
}
