#include "ibsmctl/cables/columns.h"

#include "ibsmctl/cables/headings.h"

#include <stdlib.h>
#include <string.h>

enum { TITLE_ROWS = 50, SAMPLE_ROWS = 400, NO_END = 2 };

/* One that says something about an end of the cable. */
struct column {
	uint32_t index;
	enum column_kind kind;
	struct heading heading;
	bool fits_fabric; /* some of its cells name what is there */
	uint8_t end;
};

struct survey {
	const struct sheet *sheet;
	const struct lr_topology *topology;
	const struct directory *directory;
	struct layout *layout;
	struct column columns[MAX_SHEET_COLUMNS];
	uint32_t count;
	bool is_lenient; /* most devices of the list may be yet to come */
	bool splits;	 /* a cell such as "leaf3:21" counts as its device */
	bool has_numbers[MAX_SHEET_COLUMNS];
	bool has_joined[MAX_SHEET_COLUMNS]; /* most of its cells are such */
};

static bool is_port(const char *cell)
{
	return cell_is_port(cell, &(struct port_label){ 0 });
}

static struct lr_target *devices_in(const struct survey *survey, const char *cell, uint32_t *count)
{
	size_t length = survey->splits ? directory_split(survey->directory, cell).name_length : 0;
	char *name = lr_format("%.*s", (int)(length ? length : strlen(cell)), cell);
	struct lr_target *fits = directory_find(survey->directory, name, count);

	free(name);
	return fits;
}

static bool names_device(const struct survey *survey, const char *cell)
{
	uint32_t count;

	free(devices_in(survey, cell, &count));
	return count;
}

/* As "mlx5_3" ends "gpu07 mlx5_3"; a port may follow. */
static bool names_adapter(const struct survey *survey, const char *cell)
{
	const struct lr_topology *topology = survey->topology;
	size_t length = strcspn(cell, "/:");
	uint32_t step = (topology->node_count - topology->switch_count) / SAMPLE_ROWS + 1;

	/* Adapters of one host have neighbouring GUIDs, so an even step could miss most names. */
	for (uint32_t node = topology->switch_count; node < topology->node_count;
	     node += step | 1) {
		const char *label = strrchr(topology->nodes[node].name, ' ');

		if (label && strlen(label + 1) == length && !strncasecmp(label + 1, cell, length))
			return lr_is_named(&topology->nodes[node]);
	}
	return false;
}

/* How much a row looks like the heading: 0 for a title, and -1 for a cable. */
static int rate_heading(const struct survey *survey, uint32_t row)
{
	uint32_t ports = 0, devices = 0, real = 0, numbered = 0;
	struct port_label port;
	bool has_port = false;
	uint64_t guid;

	for (uint32_t column = 0; column < survey->sheet->rows[row].width; column++) {
		const char *cell = sheet_cell(survey->sheet, row, column);
		struct heading heading = heading_read(cell);

		real += cell_is_guid(cell, &guid) || (!is_port(cell) && names_device(survey, cell));
		/* Of numbers, a heading has at most "Port 1" and then "Port 2". */
		if (cell_is_port(cell, &port))
			has_port |= heading.kind != COLUMN_PORT || port.number != ++numbered;
		ports += heading.kind == COLUMN_PORT;
		devices += heading.kind < COLUMN_ADAPTER && heading.is_plain;
	}
	if (real)
		return -1;
	return !has_port && ports + devices > 1 ? (int)(2 * LR_MIN(ports, 2) + LR_MIN(devices, 2))
						: 0;
}

/* A title may have one cell such as "Revision: 3". */
static bool has_number(const struct survey *survey, uint32_t row)
{
	uint32_t joined = 0;

	for (uint32_t column = 0; column < survey->sheet->rows[row].width; column++) {
		const char *cell = sheet_cell(survey->sheet, row, column);

		if (is_port(cell))
			return true;
		joined += directory_split(survey->directory, cell).name_length > 0;
	}
	return joined > 1;
}

/* One in words that we do not know: a wide row of text right above the first with a number. */
static uint32_t find_foreign_heading(const struct survey *survey)
{
	const struct sheet *sheet = survey->sheet;

	for (uint32_t row = 0; row + 1 < LR_MIN(sheet->row_count, TITLE_ROWS); row++) {
		bool is_wide = sheet->rows[row].width > 2 || sheet->rows[row].width == sheet->width;

		if (is_wide && (has_number(survey, row) || rate_heading(survey, row) < 0))
			break;
		if (is_wide && has_number(survey, row + 1))
			return row;
	}
	return LR_NONE;
}

/* Of those above the first cable, the likeliest. */
static uint32_t find_heading(const struct survey *survey)
{
	uint32_t found = LR_NONE;
	bool below_number = false;
	int best = 0;

	for (uint32_t row = 0; row < LR_MIN(survey->sheet->row_count, TITLE_ROWS); row++) {
		int rating = rate_heading(survey, row);
		bool is_numbered = has_number(survey, row);

		/* A title may name a switch, but a row that names one and has a port is a cable. */
		if (rating < 0 && (best || survey->sheet->rows[row].width > 2))
			break;
		if (rating > best && !(is_numbered && below_number)) {
			best = rating;
			found = row;
		}
		below_number |= is_numbered && survey->sheet->rows[row].width > 2;
	}
	return found == LR_NONE ? find_foreign_heading(survey) : found;
}

static uint32_t sample_step(const struct survey *survey)
{
	return (survey->sheet->row_count - (survey->layout->heading + 1)) / SAMPLE_ROWS + 1;
}

struct tally {
	uint32_t filled, guids, devices, adapters, ports, joined;
};

static struct tally tally_column(const struct survey *survey, uint32_t column)
{
	const struct sheet *sheet = survey->sheet;
	uint32_t first = survey->layout->heading + 1;
	struct tally tally = { 0 };
	uint64_t guid;

	for (uint32_t row = first; row < sheet->row_count; row += sample_step(survey)) {
		const char *cell = sheet_cell(sheet, row, column);

		if (cell_is_blank(cell) || sheet->rows[row].width == 1)
			continue;
		tally.filled++;
		tally.guids += cell_is_guid(cell, &guid);
		tally.joined += directory_split(survey->directory, cell).name_length > 0;
		if (is_port(cell))
			tally.ports++;
		else if (names_device(survey, cell))
			tally.devices++;
		else
			tally.adapters += names_adapter(survey, cell);
	}
	return tally;
}

/* The cells decide, but a number is a port only if the heading says so: it may be a rack. */
static void add_column(struct survey *survey, uint32_t index)
{
	uint32_t row = survey->layout->heading;
	struct tally tally = tally_column(survey, index);
	struct column column = {
		.index = index,
		.heading =
			heading_read(row == LR_NONE ? "" : sheet_cell(survey->sheet, row, index)),
		.fits_fabric = tally.devices || tally.adapters,
	};
	enum column_kind said = column.heading.kind;

	if (column.heading.is_rate && survey->layout->rate == LR_NONE && tally.filled)
		survey->layout->rate = index;
	survey->has_numbers[index] = 2 * tally.ports > tally.filled;
	survey->has_joined[index] = 2 * tally.joined > tally.filled;
	if (!tally.filled)
		return;
	if (said == COLUMN_PORT ? 2 * tally.devices <= tally.filled
				: row == LR_NONE && survey->has_numbers[index])
		column.kind = COLUMN_PORT;
	else if (2 * tally.guids > tally.filled &&
		 (tally.devices || said <= COLUMN_GUID || row == LR_NONE))
		column.kind = COLUMN_GUID;
	else if (2 * tally.devices > (survey->is_lenient ? 0 : tally.filled))
		column.kind = COLUMN_NAME;
	else if (2 * tally.adapters > tally.filled)
		column.kind = COLUMN_ADAPTER;
	else if (said < COLUMN_PORT && column.heading.is_plain && !survey->has_numbers[index])
		column.kind = said;
	else
		return;
	survey->columns[survey->count++] = column;
}

/* Of two that could say the same, one that fits the fabric wins, and then a plain heading. */
static uint32_t merit(const struct column *column)
{
	return 2 * (column->fits_fabric && column->kind != COLUMN_PORT) + column->heading.is_plain;
}

/* Fills the layout from the ends that the columns were given. Fails if that leaves a doubt. */
static bool settle(const struct survey *survey)
{
	const struct column *chosen[NO_END + 1][COLUMN_KINDS] = { 0 };
	bool tied[NO_END + 1][COLUMN_KINDS] = { 0 }, clear = true;

	for (const struct column *next = survey->columns; next < survey->columns + survey->count;
	     next++) {
		const struct column **rival = &chosen[next->end][next->kind];

		if (*rival && merit(*rival) > merit(next))
			continue;
		tied[next->end][next->kind] = *rival && merit(*rival) == merit(next);
		*rival = next;
	}
	for (int end = 0; end < NO_END; end++) {
		for (int kind = 0; kind < COLUMN_KINDS; kind++) {
			survey->layout->ends[end][kind] =
				chosen[end][kind] ? chosen[end][kind]->index : LR_NONE;
			clear &= !tied[end][kind];
		}
		clear &= chosen[end][COLUMN_NAME] || chosen[end][COLUMN_GUID];
		clear &= chosen[end][COLUMN_PORT] || !chosen[NO_END][COLUMN_PORT];
	}
	return clear;
}

/* "From" and "To". If only one end is marked, as by "Peer", the unmarked columns are the other. */
static bool pair_by_direction(struct survey *survey)
{
	bool marked[NO_END + 1] = { 0 };

	for (uint32_t i = 0; i < survey->count; i++)
		marked[survey->columns[i].heading.end] = true;
	for (struct column *column = survey->columns; column < survey->columns + survey->count;
	     column++)
		column->end = column->heading.end == NO_END && marked[0] != marked[1]
				      ? marked[0]
				      : column->heading.end;
	return settle(survey);
}

/* "Spine" and "Spine port". */
static bool pair_by_word(struct survey *survey)
{
	for (const struct column *port = survey->columns; port < survey->columns + survey->count;
	     port++) {
		for (uint32_t i = 0; i < survey->count; i++)
			survey->columns[i].end =
				!headings_share_word(&port->heading, &survey->columns[i].heading);
		if (port->kind == COLUMN_PORT && settle(survey))
			return true;
	}
	return false;
}

/* The second end starts where a kind comes again; or else at a device after a port. */
static bool pair_by_position(struct survey *survey, bool at_repeat)
{
	uint32_t seen = 0;
	uint8_t end = 0;

	for (struct column *column = survey->columns; column < survey->columns + survey->count;
	     column++) {
		if (!column->heading.is_plain && !column->fits_fabric &&
		    survey->layout->heading != LR_NONE && survey->count > 4) {
			column->end = NO_END;
			continue;
		}
		end |= at_repeat ? seen >> column->kind & 1
				 : seen >> COLUMN_PORT && column->kind <= COLUMN_GUID;
		seen |= 1U << column->kind;
		column->end = end;
	}
	return settle(survey);
}

static struct lr_target *devices_of(const struct survey *survey, uint32_t row, int end,
				    uint32_t *count)
{
	const uint32_t *columns = survey->layout->ends[end];
	uint32_t column = columns[columns[COLUMN_GUID] == LR_NONE ? COLUMN_NAME : COLUMN_GUID];

	return devices_in(survey, sheet_cell(survey->sheet, row, column), count);
}

struct evidence {
	uint32_t cables;		   /* rows whose two devices the fabric joins */
	uint32_t on_switches;		   /* those with a switch at the end in question */
	uint32_t right[MAX_SHEET_COLUMNS]; /* those in which a column has the port of that end */
};

static void weigh_row(const struct survey *survey, uint32_t row, int end, struct evidence *evidence)
{
	const struct lr_topology *topology = survey->topology;
	uint32_t near_count, far_count;
	struct port_label port;
	struct lr_target *near = devices_of(survey, row, end, &near_count);
	struct lr_target *far = devices_of(survey, row, !end, &far_count);
	bool joins[LR_MAX_PORTS + 1] = { 0 }, any = false;

	for (uint32_t i = 0; near_count == 1 && i < far_count; i++) {
		for (uint32_t number = 1; number <= topology->nodes[near->node].port_count;
		     number++) {
			uint32_t peer = lr_node_port(topology, near->node, number)->peer;

			if (peer != LR_NONE && topology->ports[peer].node == far[i].node)
				any = joins[number] = true;
		}
	}
	evidence->cables += any;
	evidence->on_switches += any && near->node < topology->switch_count;
	for (uint32_t column = 0; column < survey->sheet->rows[row].width; column++)
		evidence->right[column] +=
			cell_is_port(sheet_cell(survey->sheet, row, column), &port) &&
			port.number <= LR_MAX_PORTS && joins[port.number];
	free(near);
	free(far);
}

static bool has_ports(const struct survey *survey, int end)
{
	const uint32_t *own = survey->layout->ends[end];

	return own[COLUMN_PORT] != LR_NONE ||
	       (own[COLUMN_NAME] != LR_NONE && survey->has_joined[own[COLUMN_NAME]]);
}

/*
 * Ports under a heading that does not say so are the numbers that most cables bear out. Returns
 * whether the end has switches, and numbers are left that might be their ports.
 */
static bool infer_ports(const struct survey *survey, int end)
{
	uint32_t *own = survey->layout->ends[end], most = 0;
	struct evidence evidence = { 0 };
	bool has_spare = false;

	if (has_ports(survey, end))
		return false;
	for (uint32_t row = survey->layout->heading + 1; row < survey->sheet->row_count;
	     row += sample_step(survey))
		weigh_row(survey, row, end, &evidence);
	for (uint32_t column = 0; column < survey->sheet->width; column++) {
		bool follows = column &&
			       (own[COLUMN_NAME] == column - 1 || own[COLUMN_GUID] == column - 1);

		/* Any column of ones would fit the ports of adapters. */
		if (!survey->has_numbers[column] || (!evidence.on_switches && !follows) ||
		    column == survey->layout->ends[!end][COLUMN_PORT])
			continue;
		has_spare = true;
		if (evidence.right[column] > LR_MAX(most, evidence.cables / 2)) {
			most = evidence.right[column];
			own[COLUMN_PORT] = column;
		}
	}
	return evidence.on_switches && has_spare && !most;
}

static uint32_t count_hosts(const struct survey *survey, int end)
{
	uint32_t hosts = 0, count;

	for (uint32_t row = survey->layout->heading + 1; row < survey->sheet->row_count;
	     row += sample_step(survey)) {
		struct lr_target *fits = devices_of(survey, row, end, &count);

		hosts += count && fits->node >= survey->topology->switch_count;
		free(fits);
	}
	return hosts;
}

/* The only column of adapters is about the end that has the hosts, wherever it stands. */
static void place_adapters(const struct survey *survey)
{
	uint32_t hosts[] = { count_hosts(survey, 0), count_hosts(survey, 1) };
	uint32_t found = 0, column = LR_NONE;

	for (uint32_t i = 0; i < survey->count; i++) {
		if (survey->columns[i].kind == COLUMN_ADAPTER) {
			column = survey->columns[i].index;
			found++;
		}
	}
	for (int end = 0; found == 1 && hosts[0] != hosts[1] && end < NO_END; end++)
		survey->layout->ends[end][COLUMN_ADAPTER] =
			hosts[end] > hosts[!end] ? column : LR_NONE;
}

static bool pair_columns(struct survey *survey)
{
	survey->count = 0;
	for (uint32_t column = 0; column < survey->sheet->width; column++)
		add_column(survey, column);
	if (!pair_by_direction(survey) && !pair_by_word(survey) &&
	    !pair_by_position(survey, true) && !pair_by_position(survey, false))
		return false;
	place_adapters(survey);

	bool in_doubt = infer_ports(survey, 0);

	in_doubt |= infer_ports(survey, 1);
	/* Read without any port, a list would pass however the cables of a switch are mixed up. */
	return !in_doubt || has_ports(survey, 0) || has_ports(survey, 1);
}

static int explain(const struct survey *survey)
{
	const struct sheet *sheet = survey->sheet;
	uint32_t row = survey->layout->heading;
	char list[sizeof(struct lr_error) / 2] = "none";

	if (row == LR_NONE)
		return lr_lines_fail_at(&sheet->messages, 1,
					"expected a saved topology, or a cable list with a heading "
					"such as From,From port,To,To port");
	if (row + 1 == sheet->row_count)
		return sheet_fail(sheet, row, "no cable follows the heading");
	for (uint32_t column = 0, next = 0, used = 0; column < sheet->width && used < sizeof(list);
	     column++) {
		bool is_candidate = next < survey->count && survey->columns[next].index == column;

		next += is_candidate;
		if (is_candidate || survey->has_numbers[column])
			used += snprintf(list + used, sizeof(list) - used, "%s\"%s\" (column %u)",
					 used ? ", " : "", sheet_cell(sheet, row, column),
					 column + 1);
	}
	return sheet_fail(sheet, row,
			  "cannot tell a device and a port for each end among the columns %s: call "
			  "them From, From port, To and To port",
			  list);
}

int layout_find(const struct sheet *sheet, const struct directory *directory, struct layout *layout)
{
	struct survey *survey = lr_alloc(1, sizeof(*survey));
	bool paired = false;

	survey->sheet = sheet;
	survey->topology = directory->fabric;
	survey->directory = directory;
	survey->layout = layout;
	survey->splits = true;
	*layout = (struct layout){ .heading = find_heading(survey), .rate = LR_NONE };
	/* Whole names come first, since a column of the cables' labels may have "leaf3:21" too. */
	for (int attempt = 0; !paired && attempt < 4; attempt++) {
		survey->splits = attempt % 2;
		survey->is_lenient = attempt / 2;
		paired = pair_columns(survey);
	}

	int result = paired ? 0 : explain(survey);

	free(survey);
	return result;
}
