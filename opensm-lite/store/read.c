/* Reads a fabric.db without changing it, beside the daemon or far from it. */
#include "store/db.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Within one transaction, so that all tables are of the same moment. */
static int begin_reading(struct db *db, const char *path, struct lr_error *cause)
{
	*db = (struct db){ 0 };
	if (access(path, R_OK)) {
		int code = errno == ENOENT ? ENOENT : EACCES;

		return lr_fail(cause, -code, "%s", strerror(errno));
	}
	db_open(db, path, SQLITE_OPEN_READONLY, NULL);
	db_execute(db, "PRAGMA trusted_schema = OFF; BEGIN");
	int64_t version = schema_version(db);

	if (version > schema_latest())
		return lr_fail(cause, -EPROTO,
			       "its schema version is %" PRId64 ": use a later ibsmctl", version);
	return version ? 0 : lr_fail(cause, -ENODATA, "it is empty");
}

static int end_reading(struct db *db, const char *path, int result, const struct lr_error *cause,
		       struct lr_error *error)
{
	db_close(db);
	if (db->code)
		return lr_fail(error, -EIO, "%s: %s", path, db->message);
	return result ? lr_fail(error, result, "%s: %s", path, cause->text) : 0;
}

int store_read_topology(const char *path, int64_t wall_ms, struct lr_topology **topology,
			struct lr_error *error)
{
	struct lr_error cause;
	struct db db;
	int result = begin_reading(&db, path, &cause);

	if (!result)
		result = topology_load(&db, wall_ms, topology, &cause);
	return end_reading(&db, path, result, &cause, error);
}

int store_read_topology_during(const char *path, int64_t since_ms, int64_t until_ms,
			       struct lr_topology **topology, struct lr_error *error)
{
	struct lr_error cause;
	struct db db;
	int result = begin_reading(&db, path, &cause);

	if (!result)
		result = topology_load_during(&db, since_ms, until_ms, topology, &cause);
	return end_reading(&db, path, result, &cause, error);
}

static int read_rows(const char *path, const struct table *table, const char *clause, void **rows,
		     uint32_t *count, struct lr_error *error)
{
	struct lr_error cause;
	struct db db;
	int result = begin_reading(&db, path, &cause);

	*rows = result ? NULL : db_select(&db, table, count, "%s", clause);
	result = end_reading(&db, path, result, &cause, error);
	if (result) {
		free(*rows);
		*rows = NULL;
		*count = 0;
	}
	return result;
}

int store_read_events(const char *path, int64_t after_id, int64_t since_ms, uint32_t limit,
		      struct event_record **events, uint32_t *count, struct lr_error *error)
{
	char *clause = lr_format(
		"WHERE id > %s%" PRId64 " AND wall_ms >= %" PRId64 " ORDER BY id LIMIT %u",
		after_id < 0 ? "(SELECT max(id) FROM events) " : "", after_id, since_ms, limit);
	void *rows;
	int result = read_rows(path, &event_table, clause, &rows, count, error);

	free(clause);
	*events = rows;
	return result;
}

int store_read_samples(const char *path, uint64_t node_guid, int port, int64_t since_ms,
		       uint32_t limit, struct counter_sample **samples, uint32_t *count,
		       struct lr_error *error)
{
	char of_node[48] = "", of_port[32] = "";
	void *rows;

	if (node_guid)
		sprintf(of_node, " AND node_guid = '0x%016" PRIx64 "'", node_guid);
	if (port >= 0)
		sprintf(of_port, " AND port = %d", port);
	char *clause = lr_format("WHERE id IN (SELECT id FROM counters WHERE wall_ms >= %" PRId64
				 "%s%s ORDER BY id DESC LIMIT %u) ORDER BY id",
				 since_ms, of_node, of_port, limit);
	int result = read_rows(path, &sample_table, clause, &rows, count, error);

	free(clause);
	*samples = rows;
	return result;
}
