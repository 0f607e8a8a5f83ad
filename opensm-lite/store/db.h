/* A connection, and tables as arrays of structs. Private to store/. */
#ifndef STORE_DB_H
#define STORE_DB_H

#include "store/store.h"

#include <sqlite3.h>

/* After the first error, every call does nothing, so callers check once, at the end. */
struct db {
	sqlite3 *handle;
	int code; /* SQLite's */
	char message[200];
};

enum column_type { AS_BOOL, AS_UNSIGNED, AS_SIGNED, AS_GUID, AS_GID, AS_TEXT, AS_BLOB };

struct column {
	const char *name;
	size_t offset, size;
	enum column_type type;
};

struct table {
	const char *name;
	size_t row_size;
	const struct column *columns;
	size_t column_count;
};

#define NAMED_COLUMN(name, record, field, type)                                                    \
	{                                                                                          \
		name, offsetof(struct record, field), sizeof(((struct record *)NULL)->field),      \
			AS_##type                                                                  \
	}
#define COLUMN(record, field, type) NAMED_COLUMN(#field, record, field, type)
#define TABLE(name, record, columns)                                                               \
	{                                                                                          \
		name, sizeof(struct record), columns, LR_COUNT(columns)                            \
	}

/* For a column that holds a number or a GUID. */
int64_t column_get(const struct column *column, const void *field);
void column_put(const struct column *column, void *field, int64_t value);

void db_open(struct db *db, const char *path, int flags, const char *vfs);
void db_close(struct db *db);
/* Closes it, and leaves its log as it is for whoever examines or opens it next. */
void db_abandon(struct db *db);
/* Forgets the error, and the transaction in which it came. */
void db_recover(struct db *db);
void db_fail(struct db *db, int code, const char *message);
/* Whether its error says that the content is unsound, and not that the machine is. */
bool db_is_damaged(const struct db *db);

/* Only numbers and our own text are formatted into SQL; outside text is always bound. */
void db_execute(struct db *db, const char *format, ...) LR_PRINTF(2, 3);
/* The first column of the first row; 0 if there is none. */
int64_t db_number(struct db *db, const char *format, ...) LR_PRINTF(2, 3);
int64_t db_meta(struct db *db, const char *key);

/* Statements whose parameters are the first columns of a row. The caller finalizes them. */
sqlite3_stmt *db_prepare(struct db *db, const char *format, ...) LR_PRINTF(2, 3);
/* With since_ms, the table has such a column as well. */
sqlite3_stmt *db_prepare_insert(struct db *db, const struct table *table, const int64_t *since_ms);
bool db_step(struct db *db, sqlite3_stmt *statement);
void db_run(struct db *db, sqlite3_stmt *statement, const struct table *table, const void *row);

void db_insert(struct db *db, const struct table *table, const void *rows, uint32_t count);
void db_replace_all(struct db *db, const struct table *table, const void *rows, uint32_t count);
/* The format is what follows FROM TABLE. Returns NULL for no rows; padding is zeroed. */
void *db_select(struct db *db, const struct table *table, uint32_t *count, const char *format, ...)
	LR_PRINTF(4, 5);

/* Returns the file's schema version, 0 for an empty file; fails `db` if the file is not ours. */
int64_t schema_version(struct db *db);
int64_t schema_latest(void);
void schema_migrate(struct db *db, int64_t from, int64_t to);
void schema_upgrade(struct db *db, int64_t from);

extern const struct table event_table, sample_table;

enum {
	LIST_PROMISED = 1 << 0,	    /* operators change it, and are told when that is safe */
	LIST_CONFIDENTIAL = 1 << 1, /* it is copied only under private keys */
	LIST_SINGLE = 1 << 2,	    /* one row that is a member itself, with no count */
	LIST_OF_REGISTRY = 1 << 3,  /* its owner is a struct registry */
};

/* An array of struct intent, with its uint32_t count, that is one table. */
struct intent_list {
	const struct table *table;
	size_t rows_offset, count_offset;
	const char *clause;				    /* selects its rows, in their order */
	uint32_t traits;				    /* LIST_* */
	bool (*is_sound)(const void *rows, uint32_t count); /* for a copy; NULL if all are */
};

extern const struct intent_list intent_lists[], registry_lists[]; /* end without a table */

void *intent_list_rows(const struct intent_list *list, const void *owner);
uint32_t intent_list_count(const struct intent_list *list, const void *owner);
/* Takes the rows, and frees those that were there. */
void intent_list_set(const struct intent_list *list, void *owner, void *rows, uint32_t count);

struct intent *intent_load(struct db *db);
/* Writes the difference from what the file holds; `held` is NULL if that is unknown. */
void intent_write(struct db *db, const struct intent *held, const struct intent *intent);

void registry_load(struct db *db, struct registry *registry);
void registry_write(struct db *db, const struct registry *registry);

/* The rows of nodes, ports and cables that hold now, each in the order of its key. */
enum { ROWS_NODES, ROWS_PORTS, ROWS_CABLES, ROWS_KINDS };
struct topology_rows {
	bool known;
	uint32_t counts[ROWS_KINDS];
	void *rows[ROWS_KINDS];
};

/* Writes the difference from `rows`, which it reads first if they are not known, and updates them.
 */
void topology_write(struct db *db, struct topology_rows *rows, const struct lr_topology *topology,
		    int64_t wall_ms);
void topology_prune(struct db *db, int64_t before_ms, uint32_t most_rows);
void topology_rows_clear(struct topology_rows *rows);
int topology_load(struct db *db, int64_t wall_ms, struct lr_topology **topology,
		  struct lr_error *error);
int topology_load_during(struct db *db, int64_t since_ms, int64_t until_ms,
			 struct lr_topology **topology, struct lr_error *error);

#endif
