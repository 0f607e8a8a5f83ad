/* The intent, as rows. */
#include "store/db.h"

#include <stdlib.h>
#include <string.h>

static const struct column lease_columns[] = {
	COLUMN(lease_record, port_guid, GUID),	     COLUMN(lease_record, lid, UNSIGNED),
	COLUMN(lease_record, lmc, UNSIGNED),	     COLUMN(lease_record, switch_guid, GUID),
	COLUMN(lease_record, switch_port, UNSIGNED), COLUMN(lease_record, seen_ms, SIGNED),
};
static const struct column drain_columns[] = {
	COLUMN(drain_record, node_guid, GUID),
	COLUMN(drain_record, port, UNSIGNED),
	COLUMN(drain_record, since_ms, SIGNED),
};
static const struct column order_column = { "node_guid", 0, sizeof(uint64_t), AS_GUID };
static const struct column routing_column = { "engines", 0, INTENT_ENGINES_SIZE, AS_TEXT };
static const struct column m_key_columns[] = {
	NAMED_COLUMN("m_key", m_key, secret, GUID),
	COLUMN(m_key, per_port, BOOL),
};
static const struct column former_key_columns[] = {
	COLUMN(former_key, port_guid, GUID),
	COLUMN(former_key, port, UNSIGNED),
	COLUMN(former_key, m_key, GUID),
};

static const struct table leases = TABLE("leases", lease_record, lease_columns);
static const struct table drains = TABLE("drains", drain_record, drain_columns);
static const struct table switch_order = { "switch_order", sizeof(uint64_t), &order_column, 1 };
static const struct table routing = { "routing", INTENT_ENGINES_SIZE, &routing_column, 1 };
static const struct table m_keys = TABLE("m_keys", m_key, m_key_columns);
static const struct table former_keys = TABLE("m_keys", former_key, former_key_columns);

#define OUR_KEYS "WHERE port_guid IS NULL"
#define FORMER_KEYS "WHERE port_guid IS NOT NULL"

struct intent *intent_load(struct db *db)
{
	struct intent *intent = intent_new();
	uint32_t count;
	struct m_key *keys = db_select(db, &m_keys, &intent->m_key_count,
				       OUR_KEYS " ORDER BY position LIMIT %d", INTENT_MAX_M_KEYS);
	char *engines = db_select(db, &routing, &count, "LIMIT 1");

	if (keys)
		memcpy(intent->m_keys, keys, intent->m_key_count * sizeof(*keys));
	if (engines)
		memcpy(intent->engines, engines, sizeof(intent->engines));
	intent->leases = db_select(db, &leases, &intent->lease_count,
				   "WHERE lid > 0 AND lmc BETWEEN 0 AND 7 AND lid + (1 << lmc) <= "
				   "%d ORDER BY seen_ms, port_guid",
				   LR_LID_LIMIT);
	intent->drains = db_select(db, &drains, &intent->drain_count, "ORDER BY rowid");
	intent->switch_order =
		db_select(db, &switch_order, &intent->order_count, "ORDER BY position");
	intent->former_keys = db_select(db, &former_keys, &intent->former_key_count, FORMER_KEYS);
	former_keys_sort(intent->former_keys, intent->former_key_count);
	free(keys);
	free(engines);
	return intent;
}

/* A lease that changes moves to the end, so the rest of the two lists is in step. */
static void write_leases(struct db *db, const struct intent *held, const struct intent *intent)
{
	sqlite3_stmt *remove = db_prepare(db, "DELETE FROM leases WHERE port_guid = ?");
	size_t size = offsetof(struct lease_record, switch_port) + sizeof(uint8_t); /* no padding */
	uint32_t kept = 0;

	for (uint32_t i = 0; i < held->lease_count; i++) {
		if (kept < intent->lease_count &&
		    !memcmp(&held->leases[i], &intent->leases[kept], size))
			kept++;
		else
			db_run(db, remove, &leases, &held->leases[i]);
	}
	sqlite3_finalize(remove);
	if (kept < intent->lease_count)
		db_insert(db, &leases, &intent->leases[kept], intent->lease_count - kept);
}

static void write_rows(struct db *db, const struct table *table, const char *which,
		       const void *held, uint32_t held_count, const void *rows, uint32_t count)
{
	if (count == held_count && (!count || !memcmp(held, rows, count * table->row_size)))
		return;
	db_execute(db, "DELETE FROM %s %s", table->name, which);
	db_insert(db, table, rows, count);
}

void intent_write(struct db *db, const struct intent *held, const struct intent *intent)
{
	static const struct intent nothing;

	if (!held) {
		db_execute(db, "DELETE FROM leases; DELETE FROM drains; DELETE FROM m_keys;"
			       "DELETE FROM switch_order; DELETE FROM routing");
		held = &nothing;
	}
	write_leases(db, held, intent);
	write_rows(db, &drains, "", held->drains, held->drain_count, intent->drains,
		   intent->drain_count);
	write_rows(db, &m_keys, OUR_KEYS, held->m_keys, held->m_key_count, intent->m_keys,
		   intent->m_key_count);
	write_rows(db, &former_keys, FORMER_KEYS, held->former_keys, held->former_key_count,
		   intent->former_keys, intent->former_key_count);
	write_rows(db, &switch_order, "", held->switch_order, held->order_count,
		   intent->switch_order, intent->order_count);
	write_rows(db, &routing, "", held->engines, 1, intent->engines, 1);
}
