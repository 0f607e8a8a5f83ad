/* The tables of fabric.db, and the steps that bring an older file up to date. */
#include "store/db.h"

#include <inttypes.h>

enum { APPLICATION_ID = 0x4942534d }; /* "IBSM" */
enum { FIRST_VACUUMED = 3 };

#define HISTORY "since_ms INTEGER NOT NULL, until_ms INTEGER"
#define HISTORY_INDEX(table)                                                                       \
	"CREATE INDEX " table "_past ON " table "(until_ms) WHERE until_ms IS NOT NULL;"

/* Step n turns version n into n + 1. A released step never changes: append another. */
static const char *const steps[] = {
	"CREATE TABLE meta(key TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID;"
	"CREATE TABLE leases(port_guid TEXT PRIMARY KEY, lid INTEGER, lmc INTEGER, switch_guid "
	"TEXT, switch_port INTEGER, seen_ms INTEGER) WITHOUT ROWID;"
	"CREATE TABLE drains(node_guid TEXT, port INTEGER, since_ms INTEGER);"
	"CREATE TABLE switch_order(position INTEGER PRIMARY KEY, node_guid TEXT);"
	"CREATE TABLE routing(engines TEXT);"
	"CREATE TABLE m_keys(position INTEGER PRIMARY KEY, m_key TEXT);"
	"CREATE TABLE nodes(node_guid TEXT, type INTEGER, name TEXT, port_count INTEGER, "
	"system_guid TEXT, vendor_id INTEGER, device_id INTEGER, revision INTEGER, lft_capacity "
	"INTEGER, mft_capacity INTEGER, enhanced_port0 INTEGER, " HISTORY
	", PRIMARY KEY(node_guid, since_ms)) WITHOUT ROWID;"
	"CREATE TABLE ports(node_guid TEXT, port INTEGER, port_guid TEXT, lid INTEGER, lmc "
	"INTEGER, state INTEGER, lanes INTEGER, speed INTEGER, best_lanes INTEGER, best_speed "
	"INTEGER, mtu INTEGER, mtu_capability INTEGER, vls INTEGER, vl_capability INTEGER, avoid "
	"INTEGER, " HISTORY ", PRIMARY KEY(node_guid, port, since_ms)) WITHOUT ROWID;"
	"CREATE TABLE cables(node_guid TEXT, port INTEGER, peer_guid TEXT, peer_port "
	"INTEGER, " HISTORY
	", PRIMARY KEY(node_guid, port, since_ms)) WITHOUT ROWID;" HISTORY_INDEX("nodes")
		HISTORY_INDEX("ports") HISTORY_INDEX(
			"cables") "CREATE TABLE groups(mgid TEXT, mlid INTEGER, pkey INTEGER, qkey "
				  "INTEGER, mtu INTEGER, rate INTEGER, lifetime INTEGER, sl "
				  "INTEGER, traffic_class INTEGER, flow_label INTEGER, hop_limit "
				  "INTEGER, scope INTEGER, permanent INTEGER);"
				  "CREATE TABLE members(mgid TEXT, port_guid TEXT, guid TEXT, "
				  "join_state INTEGER, proxy INTEGER);"
				  "CREATE TABLE services(port_guid TEXT, owner_guid TEXT, "
				  "expires_ms INTEGER, wire BLOB);"
				  "CREATE TABLE subscriptions(port_guid TEXT, qp INTEGER, qkey "
				  "INTEGER, pkey_index INTEGER, sl INTEGER, trusted INTEGER, wire "
				  "BLOB);"
				  "CREATE TABLE aliases(port_guid TEXT, position INTEGER, guid "
				  "TEXT);"
				  "CREATE TABLE events(id INTEGER PRIMARY KEY, wall_ms INTEGER, "
				  "priority INTEGER, kind TEXT, node_guid TEXT, port INTEGER, text "
				  "TEXT);"
				  "CREATE TABLE counters(id INTEGER PRIMARY KEY, wall_ms INTEGER, "
				  "node_guid TEXT, port INTEGER, counter TEXT, value INTEGER);"
				  "CREATE INDEX counters_by_port ON counters(node_guid, port);",

	"ALTER TABLE m_keys ADD COLUMN per_port INTEGER;"
	"ALTER TABLE m_keys ADD COLUMN port_guid TEXT;"
	"ALTER TABLE m_keys ADD COLUMN port INTEGER;",

	/* Each new table also needs a line in salvage.c. */
	"INSERT INTO meta VALUES('schema', 3);"
	"ALTER TABLE drains ADD COLUMN reason TEXT;"
	"ALTER TABLE drains ADD COLUMN forced INTEGER;"
	"CREATE TABLE tenants(pkey INTEGER, name TEXT, ipoib INTEGER);"
	"CREATE TABLE tenant_members(pkey INTEGER, port_guid TEXT, limited INTEGER, index0 "
	"INTEGER);"
	"CREATE INDEX tenant_members_by_port ON tenant_members(port_guid, pkey);"
	"CREATE TABLE roster_nodes(node_guid TEXT PRIMARY KEY, type INTEGER, port_count INTEGER, "
	"name TEXT, gone_ms INTEGER, successor TEXT) WITHOUT ROWID;"
	"CREATE TABLE roster_cables(node_guid TEXT, port INTEGER, peer_guid TEXT, peer_port "
	"INTEGER, port_guid TEXT, gone_ms INTEGER, PRIMARY KEY(node_guid, port, peer_guid, "
	"peer_port)) WITHOUT ROWID;"
	"CREATE TABLE lineage(epoch INTEGER, revision INTEGER, promise_epoch INTEGER, promises "
	"INTEGER, reach INTEGER);"
	"INSERT INTO lineage SELECT 0, 0, 0, 1, 0 FROM drains LIMIT 1;"
	"CREATE TABLE eras(epoch INTEGER, promises INTEGER);"
	"CREATE TABLE wariness(until_ms INTEGER);"
	"CREATE TABLE holds(node_guid TEXT, port INTEGER, flaps INTEGER, for_errors INTEGER, "
	"until_ms INTEGER);",
};

static const struct column event_columns[] = {
	COLUMN(event_record, id, SIGNED),	COLUMN(event_record, wall_ms, SIGNED),
	COLUMN(event_record, priority, SIGNED), COLUMN(event_record, kind, TEXT),
	COLUMN(event_record, node_guid, GUID),	COLUMN(event_record, port, UNSIGNED),
	COLUMN(event_record, text, TEXT),
};
static const struct column sample_columns[] = {
	COLUMN(counter_sample, wall_ms, SIGNED), COLUMN(counter_sample, node_guid, GUID),
	COLUMN(counter_sample, port, UNSIGNED),	 COLUMN(counter_sample, counter, TEXT),
	COLUMN(counter_sample, value, UNSIGNED),
};

const struct table event_table = TABLE("events", event_record, event_columns);
const struct table sample_table = TABLE("counters", counter_sample, sample_columns);

int64_t schema_latest(void)
{
	return LR_COUNT(steps);
}

int64_t schema_version(struct db *db)
{
	int64_t version = db_number(db, "PRAGMA user_version");

	/* A later version may use SQL that this SQLite cannot parse, so look no further. */
	if (version > schema_latest())
		return version;
	if (version ? version < 0 || db_number(db, "PRAGMA application_id") != APPLICATION_ID
		    : db_number(db, "SELECT count(*) FROM sqlite_master") != 0)
		db_fail(db, SQLITE_NOTADB, "it is a database of another program");
	return version;
}

void schema_migrate(struct db *db, int64_t from, int64_t to)
{
	for (int64_t version = from; !db->code && version < to; version++)
		db_execute(
			db,
			"BEGIN IMMEDIATE; %s PRAGMA application_id=%d; PRAGMA user_version=%" PRId64
			"; COMMIT",
			steps[version], APPLICATION_ID, version + 1);
	/* New tables begin wherever there was room. This moves them to where salvage looks. */
	if (!db->code && from < to && to >= FIRST_VACUUMED)
		sqlite3_exec(db->handle, "VACUUM", NULL, NULL, NULL);
}

void schema_upgrade(struct db *db, int64_t from)
{
	schema_migrate(db, from, schema_latest());
}
