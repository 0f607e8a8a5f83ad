#include "ibsmctl/cables/ends.h"

#include "ibsmctl/cables/headings.h"
#include "libroute/topology/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FITS = 64, TOPOCONFIG_STATE = 5 };

struct reader {
	const struct sheet *sheet;
	const struct lr_topology *fabric;
	struct lr_names *names;
	struct layout layout;
	uint32_t row;
};

static const char *cell_of(const struct reader *reader, int end, enum column_kind kind)
{
	const char *cell = sheet_cell(reader->sheet, reader->row, reader->layout.ends[end][kind]);

	/* A leading apostrophe keeps a spreadsheet from taking a cell for a formula or a number. */
	return cell_is_blank(cell) ? "" : cell + (*cell == '\'');
}

static bool has_device(const struct reader *reader, int end)
{
	return *cell_of(reader, end, COLUMN_NAME) || *cell_of(reader, end, COLUMN_GUID);
}

/* Long lists repeat their heading on each page. */
static bool repeats_heading(const struct reader *reader)
{
	bool same = reader->layout.heading != LR_NONE;

	for (int kind = 0; same && kind < COLUMN_KINDS; kind++) {
		uint32_t column = reader->layout.ends[0][kind];

		same = !strcasecmp(sheet_cell(reader->sheet, reader->row, column),
				   sheet_cell(reader->sheet, reader->layout.heading, column));
	}
	return same;
}

/* Takes the port off "leaf3:21", "leaf3/P21" and "mlx5_0/1". */
static void take_port_from_name(struct listed_end *end)
{
	char *mark = strchr(end->name, '\0');
	uint32_t number;

	while (mark > end->name && *mark != ':' && *mark != '/')
		mark--;
	if (!end->number && mark > end->name && cell_is_port(mark + 1, &number)) {
		end->number = number;
		*mark = '\0';
	}
}

static int read_end(const struct reader *reader, int side, struct listed_end *end)
{
	const char *name = cell_of(reader, side, COLUMN_NAME),
		   *guid = cell_of(reader, side, COLUMN_GUID);
	const char *port = cell_of(reader, side, COLUMN_PORT);
	const char *adapter = cell_of(reader, side, COLUMN_ADAPTER);
	bool numbered = cell_is_port(port, &end->number);

	/* Sheets often call an adapter its host's port. */
	if (!numbered && *port && !is_digit(*port) && !*adapter) {
		adapter = port;
		port = "";
	}
	if (!*guid && cell_is_guid(name, &end->guid))
		name = "";
	end->name = lr_format("%s%s%s", name, *name && *adapter ? " " : "", *name ? adapter : "");
	if (!numbered)
		end->number = 0;
	if (*port && (!end->number || end->number > LR_MAX_PORTS))
		return sheet_fail(
			reader->sheet, reader->row,
			"\"%s\" is no port: give its number, from 1 to %d, as ibsmctl links "
			"shows it",
			port, LR_MAX_PORTS);
	if (*guid && !cell_is_guid(guid, &end->guid) && !*name)
		return sheet_fail(reader->sheet, reader->row,
				  "\"%s\" is no GUID: if a spreadsheet took it for a number, start "
				  "it with 0x",
				  guid);
	return 0;
}

/* The whole description; or else the host, if that has no adapter that is described so. */
static int look_up_name(const struct reader *reader, int side, struct listed_end *end)
{
	end->fits = lr_names_exactly(reader->names, end->name, &end->fit_count);
	if (!end->fit_count && !end->guid) {
		take_port_from_name(end);
		if (end->number > LR_MAX_PORTS)
			return sheet_fail(reader->sheet, reader->row,
					  "\"%s:%u\" ends in no port: the highest is %d", end->name,
					  end->number, LR_MAX_PORTS);
		end->fits = lr_names_exactly(reader->names, end->name, &end->fit_count);
	}

	const char *device = cell_of(reader, side, COLUMN_NAME);
	uint32_t count = 0;
	struct lr_target *whole = end->fit_count || end->guid || !strcmp(device, end->name)
					  ? NULL
					  : lr_names_exactly(reader->names, device, &count);

	/* With one adapter, it hardly matters what the sheet calls it; but a switch has none. */
	if (count == 1 && whole->node >= reader->fabric->switch_count) {
		end->fits = whole;
		end->fit_count = count;
		return 0;
	}

	bool is_switch = count && whole->node < reader->fabric->switch_count;

	free(whole);
	if (is_switch && !cell_is_port(cell_of(reader, side, COLUMN_PORT), &(uint32_t){ 0 }))
		return sheet_fail(
			reader->sheet, reader->row,
			"\"%s\" is no port of a switch: give its number, as ibsmctl links "
			"shows it",
			cell_of(reader, side, COLUMN_PORT));
	return 0;
}

static int look_up(const struct reader *reader, int side, struct listed_end *end)
{
	const struct lr_topology *fabric = reader->fabric;
	char guid[sizeof("0x0123456789abcdef")];

	snprintf(guid, sizeof(guid), "0x%016" PRIx64, end->guid);
	if (end->guid)
		end->fits = lr_names_exactly(reader->names, guid, &end->fit_count);
	if (end->fit_count) {
		if (end->fits->port != LR_NONE)
			end->number = fabric->ports[end->fits->port].number;
		return 0;
	}

	int result = *end->name ? look_up_name(reader, side, end) : 0;

	/* A device that has replaced it has its name, but so may many others. */
	if (end->guid && end->fit_count > 1)
		end->fit_count = 0;
	return result;
}

/* Of many adapters with their maker's description, it is the one on the other end's port. */
static int narrow_down(const struct reader *reader, struct listed_end *end,
		       const struct listed_end *other)
{
	const struct lr_topology *fabric = reader->fabric;
	bool is_switch = end->fit_count && end->fits->node < fabric->switch_count;
	uint32_t peer = LR_NONE;

	if (end->fit_count <= (is_switch ? 1 : MOST_FITS))
		return 0;
	if (is_switch || other->fit_count > 1 || !other->number)
		return sheet_fail(reader->sheet, reader->row,
				  "\"%s\" fits %u devices: give its whole description, or its GUID",
				  end->name, end->fit_count);
	if (other->fit_count && other->number <= fabric->nodes[other->fits->node].port_count)
		peer = lr_node_port(fabric, other->fits->node, other->number)->peer;

	struct lr_target *all = end->fits;
	uint32_t count = end->fit_count;

	end->fits = lr_alloc(1, sizeof(*end->fits));
	end->fit_count = 0;
	for (uint32_t i = 0; peer != LR_NONE && !end->fit_count && i < count; i++)
		if (all[i].node == fabric->ports[peer].node)
			end->fits[end->fit_count++] = all[i];
	free(all);
	return 0;
}

/* "4xHDR", or "HDR". Anything else, such as "200G", could be either of two. */
static void read_rate(const struct reader *reader, struct listed_cable *cable)
{
	const char *at = sheet_cell(reader->sheet, reader->row, reader->layout.rate);

	if (!lr_scan_rate(&at, &cable->lanes, &cable->speed) && !is_digit(*at))
		cable->speed = lr_scan_speed(&at);
	if (*at)
		cable->lanes = cable->speed = 0;
}

static int read_row(const struct reader *reader, struct listed_cables *cables)
{
	if (repeats_heading(reader) ||
	    (reader->layout.heading == LR_NONE &&
	     is_among(sheet_cell(reader->sheet, reader->row, TOPOCONFIG_STATE),
		      "disabled no-discover")))
		return 0;
	/* With one end, it is a free port, a subtitle or a total. */
	for (int side = 0; side < 2; side++) {
		if (has_device(reader, side))
			continue;
		if (has_device(reader, !side) && *cell_of(reader, side, COLUMN_PORT) &&
		    !*sheet_cell(reader->sheet, reader->row,
				 reader->layout.ends[side][COLUMN_NAME]))
			return sheet_fail(reader->sheet, reader->row,
					  "port \"%s\" has no device: if cells are merged, repeat "
					  "the name in each row",
					  cell_of(reader, side, COLUMN_PORT));
		return 0;
	}
	cables->items =
		lr_grow(cables->items, cables->count, &cables->capacity, sizeof(*cables->items));

	struct listed_cable *cable = &cables->items[cables->count++];
	int result = 0;

	*cable = (struct listed_cable){ .row = reader->row };
	read_rate(reader, cable);
	for (int side = 0; !result && side < 2; side++) {
		result = read_end(reader, side, &cable->ends[side]);
		if (!result)
			result = look_up(reader, side, &cable->ends[side]);
	}
	for (int side = 0; !result && side < 2; side++)
		result = narrow_down(reader, &cable->ends[side], &cable->ends[!side]);
	return result;
}

/* A name does not make a device the successor of another while the list has its own GUID too. */
static void drop_namesakes(struct listed_cables *cables, const struct lr_topology *fabric)
{
	bool *by_guid = lr_alloc(fabric->node_count, sizeof(*by_guid));

	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t i = 0; i < 2 * cables->count; i++) {
			struct listed_end *end = &cables->items[i / 2].ends[i % 2];

			if (!end->guid || !end->fit_count)
				continue;
			if (lr_find_node(fabric, end->guid) != LR_NONE ||
			    lr_find_end(fabric, end->guid) != LR_NONE)
				by_guid[end->fits->node] = true;
			else if (by_guid[end->fits->node])
				end->fit_count = 0;
		}
	}
	free(by_guid);
}

int listed_cables_read(struct listed_cables *cables, const struct sheet *sheet,
		       const struct lr_topology *fabric)
{
	struct reader reader = { .sheet = sheet, .fabric = fabric, .names = lr_names_new(fabric) };
	int result = layout_find(sheet, fabric, reader.names, &reader.layout);

	*cables = (struct listed_cables){ 0 };
	for (reader.row = reader.layout.heading + 1; !result && reader.row < sheet->row_count;
	     reader.row++)
		result = read_row(&reader, cables);
	lr_names_free(reader.names);
	if (!result && !cables->count)
		return lr_lines_fail_at(&sheet->messages, 0, "no row has both ends of a cable");
	if (!result)
		drop_namesakes(cables, fabric);
	return result;
}

void listed_cables_clear(struct listed_cables *cables)
{
	for (uint32_t i = 0; i < 2 * cables->count; i++) {
		free(cables->items[i / 2].ends[i % 2].name);
		free(cables->items[i / 2].ends[i % 2].fits);
	}
	free(cables->items);
}
