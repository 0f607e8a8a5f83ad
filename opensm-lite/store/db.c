#include "store/db.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUSY_TIMEOUT_MS = 2000, SQL_SIZE = 1024 };

#define FORMAT_SQL(sql, format)                                                                    \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		vsnprintf(sql, sizeof(sql), format, arguments);                                    \
		va_end(arguments);                                                                 \
	} while (0)

void db_fail(struct db *db, int code, const char *message)
{
	if (db->code)
		return;
	db->code = code;
	lr_clean_text(db->message, sizeof(db->message), message, sizeof(db->message));
}

/* SQLITE_ERROR is a missing table or column, as our own SQL is right. */
bool db_is_damaged(const struct db *db)
{
	return db->code == SQLITE_CORRUPT || db->code == SQLITE_NOTADB ||
	       db->code == SQLITE_ERROR || db->code == SQLITE_CONSTRAINT;
}

static int check(struct db *db, int code)
{
	if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
		db_fail(db, code, sqlite3_errmsg(db->handle));
	return code;
}

void db_open(struct db *db, const char *path, int flags, const char *vfs)
{
	*db = (struct db){ 0 };
	if (check(db, sqlite3_open_v2(path, &db->handle, flags, vfs)) == SQLITE_OK)
		sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
}

void db_close(struct db *db)
{
	sqlite3_close(db->handle);
	db->handle = NULL;
}

void db_abandon(struct db *db)
{
	if (db->handle)
		sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	db_close(db);
}

void db_execute(struct db *db, const char *format, ...)
{
	char sql[8 * SQL_SIZE];

	FORMAT_SQL(sql, format);
	if (!db->code)
		check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

void db_recover(struct db *db)
{
	if (db->handle && !sqlite3_get_autocommit(db->handle))
		sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
	db->code = 0;
}

sqlite3_stmt *db_prepare(struct db *db, const char *format, ...)
{
	sqlite3_stmt *statement = NULL;
	char sql[2 * SQL_SIZE];

	FORMAT_SQL(sql, format);
	if (!db->code)
		check(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL));
	return statement;
}

bool db_step(struct db *db, sqlite3_stmt *statement)
{
	return !db->code && check(db, sqlite3_step(statement)) == SQLITE_ROW;
}

int64_t db_number(struct db *db, const char *format, ...)
{
	char sql[SQL_SIZE];

	FORMAT_SQL(sql, format);
	sqlite3_stmt *statement = db_prepare(db, "%s", sql);
	int64_t number = db_step(db, statement) ? sqlite3_column_int64(statement, 0) : 0;

	sqlite3_finalize(statement);
	return number;
}

int64_t db_meta(struct db *db, const char *key)
{
	return db_number(db, "SELECT value FROM meta WHERE key = '%s'", key);
}

static void list_columns(const struct table *table, bool as_parameters, char list[SQL_SIZE])
{
	for (size_t i = 0; i < table->column_count; i++)
		list += sprintf(list, "%s%s", i ? "," : "",
				as_parameters ? "?" : table->columns[i].name);
}

sqlite3_stmt *db_prepare_insert(struct db *db, const struct table *table, const int64_t *since_ms)
{
	char names[SQL_SIZE], parameters[SQL_SIZE];

	list_columns(table, false, names);
	list_columns(table, true, parameters);
	if (since_ms)
		return db_prepare(db, "INSERT INTO %s(%s,since_ms) VALUES(%s,%" PRId64 ")",
				  table->name, names, parameters, *since_ms);
	return db_prepare(db, "REPLACE INTO %s(%s) VALUES(%s)", table->name, names, parameters);
}

int64_t column_get(const struct column *column, const void *field)
{
	if (column->size == 1)
		return *(const uint8_t *)field;
	if (column->size == 2)
		return *(const uint16_t *)field;
	if (column->size == 8)
		return *(const int64_t *)field;
	return column->type == AS_SIGNED ? *(const int32_t *)field
					 : (int64_t) * (const uint32_t *)field;
}

void column_put(const struct column *column, void *field, int64_t value)
{
	if (column->type == AS_BOOL)
		value = value != 0;
	if (column->size == 1)
		*(uint8_t *)field = value;
	else if (column->size == 2)
		*(uint16_t *)field = value;
	else if (column->size == 4)
		*(uint32_t *)field = value;
	else
		*(int64_t *)field = value;
}

static int bind_column(sqlite3_stmt *statement, int place, const struct column *column,
		       const void *field)
{
	char text[INET6_ADDRSTRLEN];

	switch (column->type) {
	case AS_GUID:
		sprintf(text, "0x%016" PRIx64, *(const uint64_t *)field);
		break;
	case AS_GID:
		inet_ntop(AF_INET6, field, text, sizeof(text));
		break;
	case AS_TEXT:
		return sqlite3_bind_text(statement, place, field, strnlen(field, column->size),
					 SQLITE_STATIC);
	case AS_BLOB:
		return sqlite3_bind_blob(statement, place, field, column->size, SQLITE_STATIC);
	default:
		return sqlite3_bind_int64(statement, place, column_get(column, field));
	}
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
	return sqlite3_bind_text(statement, place, text, -1, SQLITE_TRANSIENT);
}

static void read_column(sqlite3_stmt *statement, int place, const struct column *column,
			void *field)
{
	if (column->type == AS_UNSIGNED || column->type == AS_SIGNED || column->type == AS_BOOL) {
		column_put(column, field, sqlite3_column_int64(statement, place));
		return;
	}
	const char *text = (const char *)sqlite3_column_text(statement, place);
	size_t length = sqlite3_column_bytes(statement, place);

	if (!text)
		return;
	if (column->type == AS_GUID)
		*(uint64_t *)field = strtoull(text, NULL, 16);
	else if (column->type == AS_GID)
		inet_pton(AF_INET6, text, field);
	else if (column->type == AS_TEXT)
		lr_clean_text(field, column->size, text, length);
	else
		memcpy(field, text, LR_MIN(length, column->size));
}

void db_run(struct db *db, sqlite3_stmt *statement, const struct table *table, const void *row)
{
	for (int i = 0; !db->code && i < sqlite3_bind_parameter_count(statement); i++)
		check(db, bind_column(statement, i + 1, &table->columns[i],
				      (const char *)row + table->columns[i].offset));
	db_step(db, statement);
	sqlite3_reset(statement);
}

void db_insert(struct db *db, const struct table *table, const void *rows, uint32_t count)
{
	sqlite3_stmt *statement = count ? db_prepare_insert(db, table, NULL) : NULL;

	for (uint32_t i = 0; i < count; i++)
		db_run(db, statement, table, (const char *)rows + i * table->row_size);
	sqlite3_finalize(statement);
}

void db_replace_all(struct db *db, const struct table *table, const void *rows, uint32_t count)
{
	db_execute(db, "DELETE FROM %s", table->name);
	db_insert(db, table, rows, count);
}

void *db_select(struct db *db, const struct table *table, uint32_t *count, const char *format, ...)
{
	char names[SQL_SIZE], clause[SQL_SIZE];
	uint32_t capacity = 0;
	char *rows = NULL;

	FORMAT_SQL(clause, format);
	list_columns(table, false, names);
	sqlite3_stmt *statement =
		db_prepare(db, "SELECT %s FROM %s %s", names, table->name, clause);

	for (*count = 0; db_step(db, statement); ++*count) {
		rows = lr_grow(rows, *count, &capacity, table->row_size);
		char *row = memset(rows + *count * table->row_size, 0, table->row_size);

		for (size_t i = 0; i < table->column_count; i++)
			read_column(statement, i, &table->columns[i],
				    row + table->columns[i].offset);
	}
	sqlite3_finalize(statement);
	return rows;
}
