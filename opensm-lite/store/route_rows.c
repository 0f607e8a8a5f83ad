/*
 * A change of the routes is the blocks that differ, in rows of a bounded size. Now and then all
 * blocks are written: that is a base, which the changes after it need, and with which they go.
 *
 * Blocks beyond those of the LFT say, for each base LID, which of its LIDs the paths from that
 * switch use.
 */
#include "store/traffic_db.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PERCENT_OF_FILE = 22, BLOCKS_IN_A_ROW = 8192 };
enum { FIRST_PATH_BLOCK = LR_LID_LIMIT / LR_LFT_BLOCK };
/* The next base is due when a base and its changes have grown to so many times its size. */
enum { GROWTH = 3 };

/* Big-endian. */
struct __attribute__((packed)) block {
	uint64_t switch_guid;
	uint16_t number;
	uint8_t entries[LR_LFT_BLOCK];
};

struct route_row {
	int64_t id, change, base, wall_ms, size;
};

static const struct column route_columns[] = {
	COLUMN(route_row, id, SIGNED),	 COLUMN(route_row, change, SIGNED),
	COLUMN(route_row, base, SIGNED), COLUMN(route_row, wall_ms, SIGNED),
	COLUMN(route_row, size, SIGNED),
};
static const struct table route_table = TABLE("routes", route_row, route_columns);

struct change_writer {
	struct db *db; /* NULL to count only */
	struct route_row row;
	bool whole;
	int64_t total;
	uint32_t count;
	struct block *blocks;
};

static void end_row(struct change_writer *writer)
{
	size_t size = writer->count * sizeof(*writer->blocks);

	writer->count = 0;
	writer->row.size = size ? blob_cost(size) : 0;
	writer->total += writer->row.size;
	if (!size || !writer->db)
		return;
	writer->row.id = blob_write(writer->db, (const uint8_t *)writer->blocks, size);
	db_insert(writer->db, &route_table, &writer->row, 1);
}

/* `old` has `old_count` entries, and what the file holds beyond them is unknown. */
static void put_table(struct change_writer *writer, uint64_t guid, uint32_t first_block,
		      const uint8_t *old, uint32_t old_count, const uint8_t *table, uint32_t count)
{
	for (uint32_t lid = 0; lid < count; lid += LR_LFT_BLOCK) {
		struct block *block = &writer->blocks[writer->count];

		if (!writer->whole && lid < old_count &&
		    !memcmp(old + lid, table + lid, LR_LFT_BLOCK))
			continue;
		block->switch_guid = htobe64(guid);
		block->number = htobe16(first_block + lid / LR_LFT_BLOCK);
		memcpy(block->entries, table + lid, LR_LFT_BLOCK);
		if (++writer->count == BLOCKS_IN_A_ROW)
			end_row(writer);
	}
}

static uint8_t *path_table(const struct lr_routes *routes, uint32_t sw)
{
	const struct lr_topology *topology = routes->topology;
	uint8_t *table = lr_alloc(routes->lid_count, 1);

	for (uint32_t end = 0; routes->path_lid && end < topology->end_count; end++)
		table[topology->ends[end].lid] =
			routes->path_lid[(size_t)sw * topology->end_count + end];
	return table;
}

/* Returns the size of the rows. */
static int64_t put_routes(struct change_writer writer, const struct lr_routes *held,
			  const struct lr_routes *routes)
{
	writer.blocks = lr_resize(NULL, BLOCKS_IN_A_ROW, sizeof(*writer.blocks));
	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++) {
		uint64_t guid = routes->topology->nodes[sw].guid;
		uint32_t was = held ? lr_find_switch(held->topology, guid) : LR_NONE;
		uint32_t old_count = was == LR_NONE ? 0 : held->lid_count;

		put_table(&writer, guid, 0, old_count ? lr_lft(held, was) : NULL, old_count,
			  lr_lft(routes, sw), routes->lid_count);
		if (!routes->path_lid && !(held && held->path_lid))
			continue;

		uint8_t *old = old_count ? path_table(held, was) : NULL;
		uint8_t *table = path_table(routes, sw);

		put_table(&writer, guid, FIRST_PATH_BLOCK, old, old_count, table,
			  routes->lid_count);
		free(old);
		free(table);
	}
	end_row(&writer);
	free(writer.blocks);
	return writer.total;
}

static void drop_bases(struct db *db, int64_t room)
{
	while (db_number(db, "SELECT total(size) > %" PRId64 " FROM routes", LR_MAX(room, 0)))
		db_execute(db, "DELETE FROM routes WHERE base IS "
			       "(SELECT base FROM routes ORDER BY id LIMIT 1)");
}

void routes_prune(struct db *db, int64_t oldest_ms, int64_t budget)
{
	db_execute(db,
		   "DELETE FROM routes WHERE base < (SELECT max(base) FROM routes WHERE wall_ms < "
		   "%" PRId64 ")",
		   oldest_ms);
	drop_bases(db, budget / 100 * PERCENT_OF_FILE);
}

void routes_write(struct db *db, const struct lr_routes *held, const struct lr_routes *routes,
		  int64_t wall_ms, int64_t budget)
{
	const struct window latest = { INT64_MAX, INT64_MAX };
	/* Otherwise each restart would cost a base. */
	struct lr_routes *found =
		held || routes->path_lid ? NULL : routes_read(db, routes->topology, latest, NULL);
	struct change_writer writer = { .row.wall_ms = wall_ms };
	int64_t share = budget / 100 * PERCENT_OF_FILE;
	int64_t base = db_number(db, "SELECT max(base) FROM routes");

	held = held ? held : found;

	int64_t size = put_routes(writer, held, routes);
	bool due = size && db_number(db,
				     "SELECT total(size) + %" PRId64 " > min(%" PRId64
				     ", %d * total(size * (change = base))) FROM routes WHERE base "
				     "= %" PRId64,
				     size, share, GROWTH, base);

	writer.whole = due || !base || !held || !held->path_lid != !routes->path_lid;
	if (writer.whole)
		size = put_routes(writer, held, routes);
	writer.db = db;
	writer.row.change = db_number(db, "SELECT ifnull(max(change), 0) + 1 FROM routes");
	writer.row.base = writer.whole ? writer.row.change : base;
	drop_bases(db, share - size);
	/* Pages that are freed and filled in one transaction would all go through the journal. */
	if (writer.whole)
		db_execute(db, "COMMIT; BEGIN IMMEDIATE");
	if (size && size <= share)
		put_routes(writer, held, routes);
	lr_routes_unref(found);
}

struct change_reader {
	struct lr_routes *routes;
	uint32_t *end_by_lid;
	const struct route_watcher *watcher; /* NULL until the window has begun */
};

static void set_entry(const struct change_reader *reader, uint8_t *entry, uint16_t lid,
		      uint8_t value)
{
	if (reader->watcher && *entry != value)
		reader->watcher->changing(reader->watcher->context, lid);
	*entry = value;
}

static void take_path_block(const struct change_reader *reader, uint32_t sw, uint32_t first,
			    const uint8_t *entries)
{
	struct lr_routes *routes = reader->routes;
	const struct lr_topology *topology = routes->topology;

	if (!routes->path_lid)
		routes->path_lid = lr_alloc(topology->switch_count, topology->end_count);
	for (uint32_t lid = first; lid < first + LR_LFT_BLOCK; lid++) {
		uint32_t end = reader->end_by_lid[lid];

		if (end != LR_NONE && topology->ends[end].lid == lid)
			set_entry(reader, &routes->path_lid[(size_t)sw * topology->end_count + end],
				  lid, entries[lid - first] % (1U << topology->ends[end].lmc));
	}
}

static void take_block(const struct change_reader *reader, uint32_t sw, const struct block *block)
{
	uint32_t number = be16toh(block->number), first = number % FIRST_PATH_BLOCK * LR_LFT_BLOCK;

	if (first >= reader->routes->lid_count)
		return;

	uint8_t *entries = lr_lft(reader->routes, sw) + first;

	if (number >= FIRST_PATH_BLOCK)
		take_path_block(reader, sw, first, block->entries);
	else if (!reader->watcher)
		memcpy(entries, block->entries, LR_LFT_BLOCK);
	else if (memcmp(entries, block->entries, LR_LFT_BLOCK) != 0)
		for (uint32_t i = 0; i < LR_LFT_BLOCK; i++)
			set_entry(reader, &entries[i], first + i, block->entries[i]);
}

static bool take_blocks(void *context, const uint8_t *data, size_t size)
{
	const struct change_reader *reader = context;
	const struct block *blocks = (const struct block *)data;
	uint32_t sw = LR_NONE;

	for (size_t i = 0; i < size / sizeof(*blocks); i++) {
		if (!i || blocks[i].switch_guid != blocks[i - 1].switch_guid)
			sw = lr_find_switch(reader->routes->topology,
					    be64toh(blocks[i].switch_guid));
		if (sw != LR_NONE)
			take_block(reader, sw, &blocks[i]);
	}
	return size % sizeof(*blocks) == 0;
}

struct lr_routes *routes_read(struct db *db, struct lr_topology *topology, struct window window,
			      const struct route_watcher *watcher)
{
	int64_t skew_ms = clock_skew_ms(db);
	uint32_t count;
	struct route_row *rows = db_select(db, &route_table, &count,
					   "WHERE wall_ms BETWEEN 0 AND %" PRId64
					   " AND base >= (SELECT ifnull(max(base), 0) "
					   "FROM routes WHERE wall_ms <= %" PRId64 ") ORDER BY id",
					   window.until_ms, window.since_ms);

	if (!count)
		return NULL;

	struct change_reader reader = { lr_routes_new(topology, 0), lr_ends_by_lid(topology),
					NULL };
	bool sound = rows[0].change == rows[0].base;

	for (const struct route_row *row = rows; sound && row < rows + count; row++) {
		const struct route_row *next = row + 1 < rows + count ? row + 1 : NULL;

		sound = blob_read(db, row->id, take_blocks, &reader);
		if (!sound || !watcher || (next && next->change == row->change))
			continue;
		if (reader.watcher) {
			watcher->changed(watcher->context, row->wall_ms - skew_ms);
		} else if (!next || next->wall_ms > window.since_ms) {
			reader.watcher = watcher;
			watcher->begun(watcher->context, reader.routes, row->wall_ms - skew_ms);
		}
	}
	free(reader.end_by_lid);
	free(rows);
	if (sound)
		return reader.routes;
	lr_routes_unref(reader.routes);
	return NULL;
}
