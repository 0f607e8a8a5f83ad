#include "store/salvage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_GAPS = 1000, PAGE_COUNT_AT = 28, PAGE_KIND = 7 };

/* In the order of their bits. Rows lie in the order of this key, which is a GUID, or else rowid. */
static const struct source {
	const char *name, *key;
} sources[] = {
	{ "leases", .key = "port_guid" },
	{ .name = "drains" },
	{ .name = "m_keys" },
	{ .name = "switch_order" },
	{ .name = "routing" },
	{ .name = "groups" },
	{ .name = "members" },
	{ .name = "services" },
	{ .name = "subscriptions" },
	{ .name = "aliases" },
	{ "nodes", .key = "node_guid" },
	{ "ports", .key = "node_guid" },
	{ "cables", .key = "node_guid" },
	{ "meta", .key = "key" },
	{ .name = "events" },
	{ .name = "counters" },
	/* From here on, all belong to TABLES_INTENT. */
	{ .name = "lineage" },
	{ .name = "holds" },
	{ .name = "wariness" },
	{ .name = "eras" },
	{ .name = "tenants" },
	{ .name = "tenant_members" },
	{ "roster_nodes", .key = "node_guid" },
	{ "roster_cables", .key = "node_guid" },
};

void salvage_check(struct db *db, uint32_t tables)
{
	db_execute(db, "PRAGMA shrink_memory");
	for (uint32_t i = 0; i < LR_COUNT(sources); i++)
		if (tables & 1U << i)
			db_execute(db, "SELECT count(*) FROM %s NOT INDEXED", sources[i].name);
}

/* Steps to the first row from that key on. */
static int seek(const struct source *source, sqlite3_stmt *select, uint64_t key)
{
	sqlite3_reset(select);
	if (source->key)
		sqlite3_bind_text(select, 1, lr_format("0x%016" PRIx64, key), -1, free);
	else
		sqlite3_bind_int64(select, 1, (int64_t)key);
	return sqlite3_step(select);
}

static bool can_seek(const struct source *source, sqlite3_stmt *select, uint64_t key)
{
	int code = seek(source, select, key);

	return code == SQLITE_ROW || code == SQLITE_DONE;
}

/* The first key beyond the damage at `bad`, by doubling the stride and then halving it; or 0. */
static uint64_t skip_damage(const struct source *source, sqlite3_stmt *select, uint64_t bad)
{
	uint64_t stride = 1, last = source->key ? UINT64_MAX : INT64_MAX;

	for (; bad < last && !can_seek(source, select, bad + stride);
	     stride = LR_MIN(2 * stride, last - bad))
		bad += stride;
	while (stride > 1) {
		uint64_t half = stride / 2;
		bool readable = can_seek(source, select, bad + half);

		bad += readable ? 0 : half;
		stride = readable ? half : stride - half;
	}
	return bad < last ? bad + 1 : 0;
}

static int count_columns(struct db *db, const struct source *source)
{
	return (int)db_number(db, "SELECT count(*) FROM pragma_table_info('%s')", source->name);
}

/* `from` has the first `columns` of the table. */
static bool copy_table(struct db *from, struct db *to, const struct source *source, int columns)
{
	const char *order = source->key ? source->key : "rowid";
	sqlite3_stmt *select = db_prepare(from, "SELECT %s, * FROM %s WHERE %s >= ? ORDER BY 1",
					  order, source->name, order);
	sqlite3_stmt *insert =
		db_prepare(to, "INSERT OR IGNORE INTO %s VALUES(%.*s)", source->name,
			   2 * count_columns(to, source) - 1, "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?");
	uint32_t gaps = sqlite3_column_count(select) == columns + 1 ? 0 : MOST_GAPS;

	for (uint64_t key = 0; gaps < MOST_GAPS;) {
		int code = seek(source, select, key);

		for (; code == SQLITE_ROW && !to->code; code = sqlite3_step(select)) {
			const char *text = (const char *)sqlite3_column_text(select, 0);
			uint64_t reached = text ? strtoull(text, NULL, 0) : 0;

			key = LR_MAX(key, reached);
			for (int i = 1; i <= columns; i++)
				sqlite3_bind_value(insert, i, sqlite3_column_value(select, i));
			db_step(to, insert);
			sqlite3_reset(insert);
		}
		if (code == SQLITE_DONE || to->code)
			break;
		gaps++;
		key = skip_damage(source, select, key);
		if (!key)
			break;
	}
	sqlite3_finalize(select);
	sqlite3_finalize(insert);
	return !gaps;
}

static void begin_reading(struct db *from)
{
	/* With this, SQLite also reads a file that has been cut short. */
	from->code = 0;
	db_execute(from, "PRAGMA writable_schema = ON; PRAGMA trusted_schema = OFF");
}

uint32_t salvage_tables(struct db *from, struct db *to, uint32_t tables)
{
	uint32_t lost = 0;
	struct db model;

	begin_reading(from);
	int64_t version = db_number(from, "PRAGMA user_version");
	/* Its first page is that of an older file if there was no room to vacuum it. */
	bool had_more = db_meta(from, "schema") > version;

	db_open(&model, ":memory:", SQLITE_OPEN_READWRITE, NULL);
	schema_migrate(&model, 0, version > 0 ? LR_MIN(version, schema_latest()) : schema_latest());
	for (uint32_t i = 0; i < LR_COUNT(sources); i++) {
		if (!(tables & 1U << i))
			continue;
		int columns = count_columns(&model, &sources[i]);

		begin_reading(from);
		db_execute(to, "BEGIN");
		bool whole = columns ? copy_table(from, to, &sources[i], columns) : !had_more;

		db_execute(to, "COMMIT");
		lost |= whole && !to->code ? 0 : 1U << i;
		db_recover(to);
	}
	db_close(&model);
	/* The topology knows the LIDs of the ports that are here. */
	if (lost & TABLES_LEASES)
		db_execute(
			to,
			"INSERT OR IGNORE INTO leases SELECT port_guid, lid, lmc, 0, 0, since_ms "
			"FROM ports WHERE lid > 0 AND until_ms IS NULL");
	/* A past with holes would tell of cables that were never lost. */
	if (lost & TABLES_TOPOLOGY)
		db_execute(to, "DELETE FROM meta WHERE key = 'history_start_ms'");
	else if (lost & TABLES_META)
		db_execute(to, "INSERT OR IGNORE INTO meta SELECT 'history_start_ms', start FROM "
			       "(SELECT coalesce(min(until_ms) - 1, max(since_ms)) AS start "
			       "FROM ports) WHERE start");
	return lost;
}

static bool is_root(struct db *model, int64_t page)
{
	return db_number(model, "SELECT count(*) FROM sqlite_master WHERE rootpage = %" PRId64,
			 page);
}

/* Each table and index has its root where a new file has it. The other pages are the schema. */
static bool copy_schema(struct db *model, int model_file, int file)
{
	int64_t size = db_number(model, "PRAGMA page_size");
	int64_t count = db_number(model, "PRAGMA page_count");
	uint8_t *pages = lr_alloc(count, size), kind;
	bool alike = count && pread(model_file, pages, count * size, 0) == count * size &&
		     pread(file, &kind, 1, size) == 1;

	for (int64_t i = 1; alike && i < count && pread(file, &kind, 1, i * size) == 1; i++)
		alike = !is_root(model, i + 1) || !((kind ^ pages[i * size]) & PAGE_KIND);
	if (alike)
		memset(pages + PAGE_COUNT_AT, 0, sizeof(uint32_t));
	for (int64_t i = 0; alike && i < count; i++)
		if (!is_root(model, i + 1) &&
		    pwrite(file, pages + i * size, size, i * size) == size)
			fsync(file);
	free(pages);
	return alike;
}

void salvage_schema(const char *path)
{
	char *model_path = lr_format("%s.new", path);
	int file = open(path, O_RDWR | O_CLOEXEC);
	bool done = file < 0;

	for (int64_t version = schema_latest(); !done && version; version--) {
		struct db model;

		unlink(model_path);
		db_open(&model, model_path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
		schema_migrate(&model, 0, version);
		int model_file = open(model_path, O_RDONLY | O_CLOEXEC);

		done = model.code || model_file < 0 || copy_schema(&model, model_file, file);
		db_close(&model);
		if (model_file >= 0)
			close(model_file);
	}
	if (file >= 0)
		close(file);
	unlink(model_path);
	free(model_path);
}

void salvage_name_tables(uint32_t tables, char *text, size_t size)
{
	*text = '\0';
	for (uint32_t i = 0; i < LR_COUNT(sources); i++)
		if (tables & 1U << i)
			snprintf(text + strlen(text), size - strlen(text), "%s%s",
				 *text ? ", " : "", sources[i].name);
}
