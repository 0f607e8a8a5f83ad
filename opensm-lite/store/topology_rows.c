/* The topology with its history: a row holds from since_ms until until_ms. */
#include "libroute/topology/builder.h"
#include "libroute/topology/names.h"
#include "store/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Every row begins with this. Rows are zeroed before they are filled, and compared as bytes. */
struct row_key {
	uint64_t node_guid;
	uint8_t port;
};

struct node_row {
	struct row_key key;
	struct lr_node node;
};

struct port_row {
	struct row_key key;
	struct lr_port port;
};

/* Its key is the lower of the two ends. */
struct cable_row {
	struct row_key key;
	struct row_key peer;
};

#define KEY(row) NAMED_COLUMN("node_guid", row, key.node_guid, GUID)
#define KEY_PORT(row) NAMED_COLUMN("port", row, key.port, UNSIGNED)
#define NODE(field, type) NAMED_COLUMN(#field, node_row, node.field, type)
#define PORT(field) NAMED_COLUMN(#field, port_row, port.field, UNSIGNED)

static const struct column node_columns[] = {
	KEY(node_row),
	NODE(type, UNSIGNED),
	NODE(name, TEXT),
	NODE(port_count, UNSIGNED),
	NODE(system_guid, GUID),
	NODE(vendor_id, UNSIGNED),
	NODE(device_id, UNSIGNED),
	NODE(revision, UNSIGNED),
	NODE(lft_capacity, UNSIGNED),
	NODE(mft_capacity, UNSIGNED),
	NODE(enhanced_port0, BOOL),
};
static const struct column port_columns[] = {
	KEY(port_row),	  KEY_PORT(port_row),  NAMED_COLUMN("port_guid", port_row, port.guid, GUID),
	PORT(lid),	  PORT(lmc),	       PORT(state),
	PORT(lanes),	  PORT(speed),	       PORT(best_lanes),
	PORT(best_speed), PORT(mtu),	       PORT(mtu_capability),
	PORT(vls),	  PORT(vl_capability), PORT(avoid),
};
static const struct column cable_columns[] = {
	KEY(cable_row),
	KEY_PORT(cable_row),
	NAMED_COLUMN("peer_guid", cable_row, peer.node_guid, GUID),
	NAMED_COLUMN("peer_port", cable_row, peer.port, UNSIGNED),
};
static const struct table tables[ROWS_KINDS] = {
	TABLE("nodes", node_row, node_columns),
	TABLE("ports", port_row, port_columns),
	TABLE("cables", cable_row, cable_columns),
};

static int compare_keys(const void *left, const void *right)
{
	const struct row_key *a = left, *b = right;

	if (a->node_guid != b->node_guid)
		return a->node_guid < b->node_guid ? -1 : 1;
	return a->port - b->port;
}

static void *row_at(const struct topology_rows *rows, int kind, uint32_t index)
{
	return (char *)rows->rows[kind] + index * tables[kind].row_size;
}

/* Takes only what has a column, so that the rest of `from` makes no difference. */
static void add_row(struct topology_rows *rows, int kind, const void *from)
{
	char *row = row_at(rows, kind, rows->counts[kind]++);

	for (size_t i = 0; i < tables[kind].column_count; i++) {
		const struct column *column = &tables[kind].columns[i];
		const char *field = (const char *)from + column->offset;

		memcpy(row + column->offset, field,
		       column->type == AS_TEXT ? strnlen(field, column->size) : column->size);
	}
}

static void add_node_rows(struct topology_rows *rows, const struct lr_topology *topology,
			  const struct lr_node *node)
{
	add_row(rows, ROWS_NODES, &(struct node_row){ { node->guid, 0 }, *node });
	for (uint32_t number = 0; number <= node->port_count; number++) {
		const struct lr_port *port = &topology->ports[node->first_port + number];
		struct port_row row = { { node->guid, number }, *port };

		if (port->end != LR_NONE) {
			row.port.lid = topology->ends[port->end].lid;
			row.port.lmc = topology->ends[port->end].lmc;
		}
		if (port->end != LR_NONE || port->peer != LR_NONE)
			add_row(rows, ROWS_PORTS, &row);
		if (port->peer == LR_NONE)
			continue;
		const struct lr_port *peer = &topology->ports[port->peer];
		struct cable_row cable = { row.key,
					   { topology->nodes[peer->node].guid, peer->number } };

		if (compare_keys(&cable.key, &cable.peer) <= 0)
			add_row(rows, ROWS_CABLES, &cable);
	}
}

static struct topology_rows rows_of(const struct lr_topology *topology)
{
	const struct lr_node *nodes = topology->nodes;
	struct topology_rows rows = {
		.known = true,
		.rows = { lr_alloc(topology->node_count, sizeof(struct node_row)),
			  lr_alloc(2 * topology->cable_count + topology->switch_count,
				   sizeof(struct port_row)),
			  lr_alloc(topology->cable_count, sizeof(struct cable_row)) },
	};

	/* Switches and the other nodes are each in GUID order already. */
	for (uint32_t sw = 0, other = topology->switch_count;
	     rows.counts[ROWS_NODES] < topology->node_count;) {
		bool take_switch =
			sw < topology->switch_count &&
			(other == topology->node_count || nodes[sw].guid < nodes[other].guid);

		add_node_rows(&rows, topology, &nodes[take_switch ? sw++ : other++]);
	}
	return rows;
}

/* Those that hold at any time from since_ms to until_ms, by key and then by age. */
static void select_rows(struct db *db, int64_t since_ms, int64_t until_ms,
			struct topology_rows *rows)
{
	for (int kind = 0; kind < ROWS_KINDS; kind++)
		rows->rows[kind] = db_select(
			db, &tables[kind], &rows->counts[kind],
			"WHERE since_ms <= %" PRId64 " AND (until_ms IS NULL OR until_ms > %" PRId64
			") ORDER BY %s",
			until_ms, since_ms,
			kind == ROWS_NODES			     ? "node_guid, since_ms"
			: kind == ROWS_CABLES && since_ms < until_ms ? "since_ms DESC"
								     : "node_guid, port, since_ms");
}

void topology_rows_clear(struct topology_rows *rows)
{
	for (int kind = 0; kind < ROWS_KINDS; kind++)
		free(rows->rows[kind]);
	*rows = (struct topology_rows){ 0 };
}

static bool write_difference(struct db *db, int kind, const struct topology_rows *before,
			     const struct topology_rows *after, int64_t wall_ms)
{
	const struct table *table = &tables[kind];
	sqlite3_stmt *begin = db_prepare_insert(db, table, &wall_ms);
	sqlite3_stmt *end = db_prepare(
		db,
		"UPDATE %s SET until_ms = %" PRId64 " WHERE node_guid = ?%s AND until_ms IS NULL",
		table->name, wall_ms, kind == ROWS_NODES ? "" : " AND port = ?");
	bool changed = false;

	for (uint32_t b = 0, a = 0; b < before->counts[kind] || a < after->counts[kind];) {
		const void *old = b < before->counts[kind] ? row_at(before, kind, b) : NULL;
		const void *new = a < after->counts[kind] ? row_at(after, kind, a) : NULL;
		int order = old && new ? compare_keys(old, new) : old ? -1 : 1;

		b += order <= 0;
		a += order >= 0;
		if (!order && !memcmp(old, new, table->row_size))
			continue;
		changed = true;
		if (order <= 0)
			db_run(db, end, table, old);
		if (order >= 0)
			db_run(db, begin, table, new);
	}
	sqlite3_finalize(begin);
	sqlite3_finalize(end);
	return changed;
}

void topology_write(struct db *db, struct topology_rows *rows, const struct lr_topology *topology,
		    int64_t wall_ms)
{
	struct topology_rows fresh = rows_of(topology);
	bool changed = false;

	/* No two topologies share a time. */
	int64_t earliest_ms = db_meta(db, "topology_ms") + 1;

	wall_ms = LR_MAX(wall_ms, earliest_ms);
	if (!rows->known)
		select_rows(db, STORE_NOW, STORE_NOW, rows);
	for (int kind = 0; kind < ROWS_KINDS; kind++)
		changed |= write_difference(db, kind, rows, &fresh, wall_ms);
	if (changed)
		db_execute(db, "REPLACE INTO meta VALUES('topology_ms', %" PRId64 ")", wall_ms);
	db_execute(db, "INSERT OR IGNORE INTO meta VALUES('history_start_ms', %" PRId64 ")",
		   wall_ms);
	topology_rows_clear(rows);
	*rows = fresh;
}

void topology_prune(struct db *db, int64_t before_ms, uint32_t most_rows)
{
	int64_t horizon = 0;

	for (int kind = 0; kind < ROWS_KINDS; kind++) {
		const char *name = tables[kind].name;
		int64_t by_age =
			db_number(db, "SELECT max(until_ms) FROM %s WHERE until_ms < %" PRId64,
				  name, before_ms);
		int64_t by_count =
			!most_rows ? 0
				   : db_number(db,
					       "SELECT until_ms FROM %s WHERE until_ms IS NOT NULL "
					       "ORDER BY until_ms DESC LIMIT 1 OFFSET %u",
					       name, most_rows);

		horizon = LR_MAX(horizon, LR_MAX(by_age, by_count));
	}
	if (!horizon)
		return;
	for (int kind = 0; kind < ROWS_KINDS; kind++)
		db_execute(db, "DELETE FROM %s WHERE until_ms <= %" PRId64, tables[kind].name,
			   horizon);
	db_execute(db, "REPLACE INTO meta VALUES('history_start_ms', %" PRId64 ")", horizon);
}

/* The builder's number of the node that has this port, or LR_NONE. */
static uint32_t find_node(const struct topology_rows *rows, const struct row_key *key)
{
	const struct node_row *nodes = rows->rows[ROWS_NODES];
	const struct node_row *found =
		bsearch(&(struct row_key){ key->node_guid, 0 }, nodes, rows->counts[ROWS_NODES],
			sizeof(*nodes), compare_keys);

	return found && key->port <= found->node.port_count ? (uint32_t)(found - nodes) : LR_NONE;
}

/* The file may come from anywhere, so nothing in it is trusted. */
static bool build(const struct topology_rows *rows, bool of_an_instant, struct lr_builder *builder)
{
	for (uint32_t i = 0; i < rows->counts[ROWS_NODES]; i++) {
		struct node_row *row = row_at(rows, ROWS_NODES, i);

		row->node.guid = row->key.node_guid;
		if (row->node.port_count > LR_MAX_PORTS || !row->node.type ||
		    row->node.type > LR_NODE_ROUTER)
			return false;
		lr_builder_add_node(builder, &row->node);
	}
	for (uint32_t i = 0; i < rows->counts[ROWS_PORTS]; i++) {
		struct port_row *row = row_at(rows, ROWS_PORTS, i);
		uint32_t node = find_node(rows, &row->key);

		if (node == LR_NONE || row->port.lmc > 7 || row->port.speed > LR_XDR ||
		    row->port.best_speed > LR_XDR || row->port.state > LR_STATE_ACTIVE)
			return false;
		row->port.peer = LR_NONE;
		*lr_builder_port(builder, node, row->key.port) = row->port;
	}
	for (uint32_t i = 0; i < rows->counts[ROWS_CABLES]; i++) {
		const struct cable_row *row = row_at(rows, ROWS_CABLES, i);
		uint32_t node = find_node(rows, &row->key), peer = find_node(rows, &row->peer);

		if (node == LR_NONE || peer == LR_NONE || !row->key.port || !row->peer.port)
			return false;
		if (lr_builder_port(builder, node, row->key.port)->peer == LR_NONE &&
		    lr_builder_port(builder, peer, row->peer.port)->peer == LR_NONE)
			lr_builder_connect(builder, node, row->key.port, peer, row->peer.port);
		else if (of_an_instant)
			return false;
	}
	return true;
}

/* Clears the rows. */
static int make_topology(const struct db *db, struct topology_rows *rows, bool of_an_instant,
			 struct lr_topology **topology, struct lr_error *error)
{
	struct lr_builder *builder = lr_builder_new();
	int result = 0;

	if (db->code || !rows->counts[ROWS_NODES])
		result = lr_fail(error, -ENODATA, "no topology has been recorded yet");
	else if (!build(rows, of_an_instant, builder))
		result = lr_fail(error, -EINVAL,
				 "its nodes, ports and cables contradict each other");
	topology_rows_clear(rows);
	if (!result)
		return lr_builder_finish(builder, topology, error);
	lr_builder_free(builder);
	return result;
}

int topology_load(struct db *db, int64_t wall_ms, struct lr_topology **topology,
		  struct lr_error *error)
{
	struct topology_rows rows = { 0 };
	int64_t start_ms = db_meta(db, "history_start_ms");

	if (wall_ms != STORE_NOW && wall_ms != STORE_EVER)
		wall_ms += clock_skew_ms(db);
	if (wall_ms == STORE_EVER)
		rows.rows[ROWS_NODES] =
			db_select(db, &tables[ROWS_NODES], &rows.counts[ROWS_NODES],
				  "GROUP BY node_guid HAVING max(since_ms) NOT NULL");
	else if (wall_ms >= start_ms)
		select_rows(db, wall_ms, wall_ms, &rows);
	else
		return lr_fail(error, -ENODATA, "the history begins %" PRId64 " s after that time",
			       (start_ms - wall_ms + 999) / 1000);
	return make_topology(db, &rows, true, topology, error);
}

static uint32_t active_mbps(const struct lr_port *port)
{
	return port->state == LR_STATE_ACTIVE ? lr_link_mbps(port->lanes, port->speed) : UINT32_MAX;
}

static void inherit_port(struct lr_port *port, const struct lr_port *earlier)
{
	if (active_mbps(earlier) < active_mbps(port)) {
		port->state = earlier->state;
		port->lanes = earlier->lanes;
		port->speed = earlier->speed;
	}
	if (!port->lid) {
		port->lid = earlier->lid;
		port->lmc = earlier->lmc;
	}
}

/* While a host boots, its adapter has its maker's description. */
static void inherit_node(struct lr_node *node, const struct lr_node *earlier)
{
	node->port_count = LR_MAX(node->port_count, earlier->port_count);
	if (!lr_is_named(node))
		memcpy(node->name, earlier->name, sizeof(node->name));
}

/* Leaves the last row of each key. */
static void fold_rows(struct topology_rows *rows, int kind)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < rows->counts[kind]; i++) {
		void *row = row_at(rows, kind, i),
		     *last = kept ? row_at(rows, kind, kept - 1) : NULL;

		if (!last || compare_keys(last, row))
			kept++;
		else if (kind == ROWS_PORTS)
			inherit_port(&((struct port_row *)row)->port,
				     &((struct port_row *)last)->port);
		else
			inherit_node(&((struct node_row *)row)->node,
				     &((struct node_row *)last)->node);
		memmove(row_at(rows, kind, kept - 1), row, tables[kind].row_size);
	}
	rows->counts[kind] = kept;
}

int topology_load_during(struct db *db, int64_t since_ms, int64_t until_ms,
			 struct lr_topology **topology, struct lr_error *error)
{
	int64_t start_ms = db_meta(db, "history_start_ms"), skew_ms = clock_skew_ms(db);
	struct topology_rows rows = { 0 };

	select_rows(db, LR_MAX(since_ms + skew_ms, start_ms), LR_MAX(until_ms + skew_ms, start_ms),
		    &rows);
	fold_rows(&rows, ROWS_NODES);
	fold_rows(&rows, ROWS_PORTS);
	return make_topology(db, &rows, false, topology, error);
}
