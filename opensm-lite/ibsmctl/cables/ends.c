#include "ibsmctl/cables/ends.h"

#include "ibsmctl/cables/columns.h"
#include "ibsmctl/cables/headings.h"
#include "libroute/topology/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FITS = 64, TOPOCONFIG_STATE = 5 };
/* No switch has more cages than an HDR one. Those of an NDR one have two ports each. */
enum { MOST_CAGES = 40, NDR_PORTS = 64, QUANTUM_2 = 0xd2f2 };

#define GIVE_NUMBER "give its number, as ibsmctl links shows it"

struct reader {
	const struct sheet *sheet;
	const struct lr_topology *fabric;
	struct directory directory;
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

/* How an end was written. */
struct spelling {
	const char *port_cell; /* or NULL, if its port is left open */
	enum port_form form;
	size_t device_length; /* of the end's name, without an adapter from another column */
};

static int set_port(const struct reader *reader, struct listed_end *end, struct spelling *spelling,
		    const char *cell, struct port_label port)
{
	if (port.form != PORT_OTHER_LABEL && (!port.number || port.number > LR_MAX_PORTS))
		return sheet_fail(reader->sheet, reader->row,
				  "\"%s\" %s no port from 1 to %d: " GIVE_NUMBER, cell,
				  is_digit(*cell) ? "is" : "ends in", LR_MAX_PORTS);
	if (spelling->port_cell && port.number != end->number)
		return sheet_fail(reader->sheet, reader->row,
				  "\"%s\" and \"%s\" are two ports for one end", cell,
				  spelling->port_cell);
	end->number = port.number;
	spelling->port_cell = cell;
	spelling->form = port.form;
	return 0;
}

/* Off "leaf3:21" or "gpu07 mlx5_0/1". Beside a column of ports, it must be beyond doubt. */
static int take_port_from_name(const struct reader *reader, struct listed_end *end,
			       struct spelling *spelling, const char *cell)
{
	struct joined_cell joined = directory_split(&reader->directory, end->name);

	if (!joined.name_length || (spelling->port_cell && !(joined.is_known && joined.is_marked)))
		return 0;
	end->name[joined.name_length] = '\0';
	return set_port(reader, end, spelling, cell, joined.port);
}

static int read_end(const struct reader *reader, int side, struct listed_end *end,
		    struct spelling *spelling)
{
	const char *name = cell_of(reader, side, COLUMN_NAME);
	const char *guid = cell_of(reader, side, COLUMN_GUID);
	const char *port = cell_of(reader, side, COLUMN_PORT);
	const char *adapter = cell_of(reader, side, COLUMN_ADAPTER);
	struct port_label label;
	int result = 0;

	end->name = lr_format("%s", name);
	if (cell_is_port(port, &label))
		result = set_port(reader, end, spelling, port, label);
	else if (*port && (is_digit(*port) || *adapter))
		result = sheet_fail(reader->sheet, reader->row, "\"%s\" is no port: " GIVE_NUMBER,
				    port);
	else if (*port)
		adapter = port; /* sheets often call an adapter its host's port */
	if (!result)
		result = take_port_from_name(reader, end, spelling, name);
	if (result)
		return result;
	if (!*guid && cell_is_guid(end->name, &end->guid))
		*end->name = '\0';
	if (*guid && !cell_is_guid(guid, &end->guid) && !*end->name)
		return sheet_fail(reader->sheet, reader->row,
				  "\"%s\" is no GUID: if a spreadsheet took it for a number, start "
				  "it with 0x",
				  guid);
	spelling->device_length = strlen(end->name);
	if (!*end->name || !*adapter)
		return 0;

	char *device = end->name;

	end->name = lr_format("%s %s", device, adapter);
	free(device);
	return take_port_from_name(reader, end, spelling, adapter);
}

/* The one node that the start of a name fits, or LR_NONE. */
static uint32_t find_start(const struct reader *reader, const char *name, size_t length)
{
	char *start = lr_format("%.*s", (int)length, name);
	uint32_t count;
	struct lr_target *fits = directory_find(&reader->directory, start, &count);
	uint32_t node = count == 1 ? fits->node : LR_NONE;

	free(fits);
	free(start);
	return node;
}

/* The whole description; or else the host, if that has no adapter that is described so. */
static int look_up_name(const struct reader *reader, int side, struct listed_end *end,
			const struct spelling *spelling)
{
	const char *port = cell_of(reader, side, COLUMN_PORT);
	uint32_t switches = reader->fabric->switch_count;

	end->fits = directory_find(&reader->directory, end->name, &end->fit_count);
	if (end->fit_count || end->guid)
		return 0;

	uint32_t node = find_start(reader, end->name, spelling->device_length);

	/* With one adapter, it hardly matters what the sheet calls it; but a switch has none. */
	if (node != LR_NONE && node >= switches) {
		end->fits = lr_copy(&(struct lr_target){ node, LR_NONE }, 1, sizeof(*end->fits));
		end->fit_count = 1;
		return 0;
	}
	if (node == LR_NONE)
		node = find_start(reader, end->name, strcspn(end->name, " :/[(#"));
	if (node < switches && spelling->port_cell != port)
		return sheet_fail(reader->sheet, reader->row,
				  "\"%s\" is no port of a switch: " GIVE_NUMBER,
				  *port ? port : cell_of(reader, side, COLUMN_NAME));
	return 0;
}

static int look_up(const struct reader *reader, int side, struct listed_end *end,
		   const struct spelling *spelling)
{
	const struct lr_topology *fabric = reader->fabric;
	char guid[sizeof("0x0123456789abcdef")];

	snprintf(guid, sizeof(guid), "0x%016" PRIx64, end->guid);
	if (end->guid)
		end->fits = lr_names_exactly(reader->directory.names, guid, &end->fit_count);
	if (end->fit_count) {
		if (end->fits->port != LR_NONE)
			end->number = fabric->ports[end->fits->port].number;
		return 0;
	}

	int result = *end->name ? look_up_name(reader, side, end, spelling) : 0;

	/* A device that has replaced it has its name, but so may many others. */
	if (end->guid && end->fit_count > 1)
		end->fit_count = 0;
	return result;
}

static bool is_in_chassis(const struct lr_topology *fabric, const struct lr_node *node)
{
	for (const struct lr_node *other = fabric->nodes;
	     node->system_guid && other < fabric->nodes + fabric->switch_count; other++)
		if (other != node && other->system_guid == node->system_guid)
			return true;
	return false;
}

/* Why a label of that form tells no port of the node; or NULL. An aggregation node adds a port. */
static const char *doubt_about(const struct lr_topology *fabric, const struct lr_node *node,
			       enum port_form form)
{
	bool is_ndr = node->port_count == NDR_PORTS || node->port_count == NDR_PORTS + 1;

	if (node->type != LR_NODE_SWITCH)
		return "it is a label of a switch, and this is an adapter";
	if (is_in_chassis(fabric, node))
		return "a chassis labels its ports otherwise than its chips number them";
	if (is_ndr)
		return form == PORT_HALF_OF_CAGE ? NULL
						 : "this switch has two ports to a cage, which are "
						   "IB1/CAGE/1 and IB1/CAGE/2";
	if (node->port_count > MOST_CAGES + 1 || node->device_id == QUANTUM_2)
		return "this switch has several ports to a cage";
	return form == PORT_CAGE ? NULL : "the labels of this switch are IB1/PORT";
}

/* The cable to an absent device is missing whichever port is meant. */
static int check_label(const struct reader *reader, const struct listed_end *end,
		       const struct spelling *spelling)
{
	const char *doubt =
		spelling->form == PORT_NUMBER || !end->fit_count
			? NULL
			: doubt_about(reader->fabric, &reader->fabric->nodes[end->fits->node],
				      spelling->form);

	return doubt ? sheet_fail(reader->sheet, reader->row,
				  "\"%s\" is no certain port of \"%s\": %s; or else " GIVE_NUMBER,
				  spelling->port_cell, reader->fabric->nodes[end->fits->node].name,
				  doubt)
		     : 0;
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
		struct spelling spelling = { 0 };

		result = read_end(reader, side, &cable->ends[side], &spelling);
		if (!result)
			result = look_up(reader, side, &cable->ends[side], &spelling);
		if (!result)
			result = check_label(reader, &cable->ends[side], &spelling);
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
	struct reader reader = { .sheet = sheet,
				 .fabric = fabric,
				 .directory = directory_open(fabric) };
	int result = layout_find(sheet, &reader.directory, &reader.layout);

	*cables = (struct listed_cables){ 0 };
	for (reader.row = reader.layout.heading + 1; !result && reader.row < sheet->row_count;
	     reader.row++)
		result = read_row(&reader, cables);
	directory_close(&reader.directory);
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
