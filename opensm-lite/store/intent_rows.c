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
	COLUMN(drain_record, node_guid, GUID),	COLUMN(drain_record, port, UNSIGNED),
	COLUMN(drain_record, since_ms, SIGNED), COLUMN(drain_record, forced, BOOL),
	COLUMN(drain_record, reason, TEXT),
};
static const struct column tenant_columns[] = {
	COLUMN(tenant_record, pkey, UNSIGNED),
	COLUMN(tenant_record, name, TEXT),
	COLUMN(tenant_record, ipoib, BOOL),
};
static const struct column tenant_member_columns[] = {
	COLUMN(tenant_member, pkey, UNSIGNED),
	COLUMN(tenant_member, port_guid, GUID),
	COLUMN(tenant_member, limited, BOOL),
	COLUMN(tenant_member, index0, UNSIGNED),
};
static const struct column hold_columns[] = {
	COLUMN(hold_record, node_guid, GUID),  COLUMN(hold_record, port, UNSIGNED),
	COLUMN(hold_record, flaps, UNSIGNED),  COLUMN(hold_record, for_errors, BOOL),
	COLUMN(hold_record, until_ms, SIGNED),
};
static const struct column lineage_columns[] = {
	COLUMN(lineage, epoch, UNSIGNED),	  COLUMN(lineage, revision, UNSIGNED),
	COLUMN(lineage, promise_epoch, UNSIGNED), COLUMN(lineage, promises, UNSIGNED),
	COLUMN(lineage, reach, UNSIGNED),
};
static const struct column era_columns[] = { COLUMN(era, epoch, UNSIGNED),
					     COLUMN(era, promises, UNSIGNED) };
static const struct column order_column = { "node_guid", 0, sizeof(uint64_t), AS_GUID };
static const struct column routing_column = { "engines", 0, INTENT_ENGINES_SIZE, AS_TEXT };
static const struct column wary_column = { "until_ms", 0, sizeof(int64_t), AS_SIGNED };
static const struct column m_key_columns[] = {
	NAMED_COLUMN("m_key", m_key, secret, GUID),
	COLUMN(m_key, per_port, BOOL),
};
static const struct column former_key_columns[] = {
	COLUMN(former_key, port_guid, GUID),
	COLUMN(former_key, port, UNSIGNED),
	COLUMN(former_key, m_key, GUID),
};
static const struct column roster_node_columns[] = {
	NAMED_COLUMN("node_guid", roster_node, guid, GUID),
	COLUMN(roster_node, type, UNSIGNED),
	COLUMN(roster_node, port_count, UNSIGNED),
	COLUMN(roster_node, name, TEXT),
	COLUMN(roster_node, gone_ms, SIGNED),
	COLUMN(roster_node, successor, GUID),
};
static const struct column roster_cable_columns[] = {
	COLUMN(roster_cable, node_guid, GUID), COLUMN(roster_cable, port, UNSIGNED),
	COLUMN(roster_cable, peer_guid, GUID), COLUMN(roster_cable, peer_port, UNSIGNED),
	COLUMN(roster_cable, port_guid, GUID), COLUMN(roster_cable, gone_ms, SIGNED),
};

static const struct table leases = TABLE("leases", lease_record, lease_columns);
static const struct table drains = TABLE("drains", drain_record, drain_columns);
static const struct table tenants = TABLE("tenants", tenant_record, tenant_columns);
static const struct table tenant_members =
	TABLE("tenant_members", tenant_member, tenant_member_columns);
static const struct table switch_order = { "switch_order", sizeof(uint64_t), &order_column, 1 };
static const struct table routing = { "routing", INTENT_ENGINES_SIZE, &routing_column, 1 };
static const struct table wariness = { "wariness", sizeof(int64_t), &wary_column, 1 };
static const struct table holds = TABLE("holds", hold_record, hold_columns);
static const struct table eras = TABLE("eras", era, era_columns);
static const struct table lineage = TABLE("lineage", lineage, lineage_columns);
static const struct table m_keys = TABLE("m_keys", m_key, m_key_columns);
static const struct table former_keys = TABLE("m_keys", former_key, former_key_columns);
static const struct table roster_nodes = TABLE("roster_nodes", roster_node, roster_node_columns);
static const struct table roster_cables =
	TABLE("roster_cables", roster_cable, roster_cable_columns);

static bool leases_are_sound(const void *rows, uint32_t count)
{
	for (const struct lease_record *lease = rows; count--; lease++)
		if (!lease->lid || lease->lmc > 7 || lease->lid + (1U << lease->lmc) > LR_LID_LIMIT)
			return false;
	return true;
}

#define LIST(table, rows, count, ...)                                                              \
	{                                                                                          \
		&(table), offsetof(struct intent, rows), offsetof(struct intent, count),           \
			.clause = __VA_ARGS__                                                      \
	}
#define SINGLE(table, row)                                                                         \
	{                                                                                          \
		&(table), offsetof(struct intent, row), .clause = "LIMIT 1", .traits = LIST_SINGLE \
	}

/* Whatever is listed here is loaded, written, and copied to the standbys. */
const struct intent_list intent_lists[] = {
	LIST(leases, leases, lease_count,
	     "WHERE lid > 0 AND lmc BETWEEN 0 AND 7 AND lid + (1 << lmc) <= 0xc000 "
	     "ORDER BY seen_ms, port_guid",
	     .is_sound = leases_are_sound),
	LIST(drains, drains, drain_count, "ORDER BY rowid", LIST_PROMISED),
	LIST(switch_order, switch_order, order_count, "ORDER BY position"),
	LIST(tenants, tenants, tenant_count, "ORDER BY pkey", LIST_PROMISED | LIST_CONFIDENTIAL),
	LIST(tenant_members, tenant_members, tenant_member_count, "ORDER BY pkey, port_guid",
	     LIST_PROMISED | LIST_CONFIDENTIAL),
	LIST(roster_nodes, roster.nodes, roster.node_count, "ORDER BY node_guid"),
	LIST(roster_cables, roster.cables, roster.cable_count,
	     "ORDER BY node_guid, port, peer_guid, peer_port"),
	LIST(holds, holds, hold_count, "ORDER BY rowid"),
	LIST(eras, eras, era_count, "ORDER BY rowid", LIST_PROMISED),
	SINGLE(routing, engines),
	SINGLE(wariness, wary_until_ms),
	SINGLE(lineage, lineage),
	{ 0 },
};

#define OUR_KEYS "WHERE port_guid IS NULL"
#define FORMER_KEYS "WHERE port_guid IS NOT NULL"

void *intent_list_rows(const struct intent_list *list, const void *owner)
{
	void *rows = (char *)owner + list->rows_offset;

	if (!(list->traits & LIST_SINGLE))
		memcpy(&rows, (const char *)owner + list->rows_offset, sizeof(rows));
	return rows;
}

uint32_t intent_list_count(const struct intent_list *list, const void *owner)
{
	return list->traits & LIST_SINGLE
		       ? 1
		       : *(const uint32_t *)((const char *)owner + list->count_offset);
}

void intent_list_set(const struct intent_list *list, void *owner, void *rows, uint32_t count)
{
	if (list->traits & LIST_SINGLE) {
		if (count)
			memcpy(intent_list_rows(list, owner), rows, list->table->row_size);
		free(rows);
		return;
	}
	free(intent_list_rows(list, owner));
	memcpy((char *)owner + list->rows_offset, &rows, sizeof(rows));
	memcpy((char *)owner + list->count_offset, &count, sizeof(count));
}

struct intent *intent_load(struct db *db)
{
	struct intent *intent = intent_new();
	uint32_t count;
	struct m_key *keys = db_select(db, &m_keys, &intent->m_key_count,
				       OUR_KEYS " ORDER BY position LIMIT %d", INTENT_MAX_M_KEYS);

	if (keys)
		memcpy(intent->m_keys, keys, intent->m_key_count * sizeof(*keys));
	for (const struct intent_list *list = intent_lists; list->table; list++) {
		void *rows = db_select(db, list->table, &count, "%s", list->clause);

		intent_list_set(list, intent, rows, count);
	}
	intent->former_keys = db_select(db, &former_keys, &intent->former_key_count, FORMER_KEYS);
	former_keys_sort(intent->former_keys, intent->former_key_count);
	free(keys);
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

/* Both lists are sorted, and an edit changes one stretch of them. */
static void write_tenant_members(struct db *db, const struct intent *held,
				 const struct intent *intent)
{
	const struct tenant_member *old = held->tenant_members, *now = intent->tenant_members;
	uint32_t first = 0, old_end = held->tenant_member_count, end = intent->tenant_member_count;

	while (first < LR_MIN(old_end, end) && !memcmp(&old[first], &now[first], sizeof(*now)))
		first++;
	for (; first < LR_MIN(old_end, end) &&
	       !memcmp(&old[old_end - 1], &now[end - 1], sizeof(*now));
	     end--)
		old_end--;

	sqlite3_stmt *remove =
		db_prepare(db, "DELETE FROM tenant_members WHERE pkey = ? AND port_guid = ?");

	for (uint32_t i = first; i < old_end; i++)
		db_run(db, remove, &tenant_members, &old[i]);
	sqlite3_finalize(remove);
	if (first < end)
		db_insert(db, &tenant_members, &now[first], end - first);
}

/* For a list in the order of `compare`, whose table has `key` as its primary key. */
static void write_sorted(struct db *db, const struct intent_list *list, const struct intent *held,
			 const struct intent *intent, int (*compare)(const void *, const void *),
			 const char *key)
{
	const struct table *table = list->table;
	const char *old = intent_list_rows(list, held), *now = intent_list_rows(list, intent);
	uint32_t old_count = intent_list_count(list, held), count = intent_list_count(list, intent);

	if (old == now)
		return;

	sqlite3_stmt *save = db_prepare_insert(db, table, NULL);
	sqlite3_stmt *remove = db_prepare(db, "DELETE FROM %s WHERE %s", table->name, key);

	while (old_count || count) {
		int order = old_count && count ? compare(old, now) : old_count ? -1 : 1;

		if (order < 0)
			db_run(db, remove, table, old);
		else if (order || memcmp(old, now, table->row_size) != 0)
			db_run(db, save, table, now);
		if (order <= 0) {
			old += table->row_size;
			old_count--;
		}
		if (order >= 0) {
			now += table->row_size;
			count--;
		}
	}
	sqlite3_finalize(save);
	sqlite3_finalize(remove);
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
		db_execute(db, "DELETE FROM m_keys");
		for (const struct intent_list *list = intent_lists; list->table; list++)
			db_execute(db, "DELETE FROM %s", list->table->name);
		held = &nothing;
	}
	for (const struct intent_list *list = intent_lists; list->table; list++)
		if (list->table == &leases)
			write_leases(db, held, intent);
		else if (list->table == &tenant_members)
			write_tenant_members(db, held, intent);
		else if (list->table == &roster_nodes)
			write_sorted(db, list, held, intent, roster_compare_nodes, "node_guid = ?");
		else if (list->table == &roster_cables)
			write_sorted(db, list, held, intent, roster_compare_cables,
				     "(node_guid, port, peer_guid, peer_port) = (?, ?, ?, ?)");
		else
			write_rows(db, list->table, "", intent_list_rows(list, held),
				   intent_list_count(list, held), intent_list_rows(list, intent),
				   intent_list_count(list, intent));
	write_rows(db, &m_keys, OUR_KEYS, held->m_keys, held->m_key_count, intent->m_keys,
		   intent->m_key_count);
	write_rows(db, &former_keys, FORMER_KEYS, held->former_keys, held->former_key_count,
		   intent->former_keys, intent->former_key_count);
}
