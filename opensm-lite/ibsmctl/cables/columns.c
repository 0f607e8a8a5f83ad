#include "ibsmctl/cables/columns.h"

#include "ibsmctl/cables/headings.h"
#include "libroute/topology/scan.h"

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
	struct lr_names *names;
	struct layout *layout;
	struct column columns[MAX_SHEET_COLUMNS];
	uint32_t count;
};

bool cell_is_port(const char *cell, uint32_t *number)
{
	if (!scan_word(&cell, "port") && !scan_word(&cell, "swp"))
		scan_word(&cell, "p");
	cell += strspn(cell, " #:-_");
	if (!scan_decimal(&cell, number))
		return false;
	return !*cell || (strchr(".,", *cell) && !cell[1 + strspn(cell + 1, "0")]);
}

/* A spreadsheet drops leading zeros, but any real GUID has ten digits or more. */
bool cell_is_guid(const char *cell, uint64_t *guid)
{
	if (!lr_parse_guid(cell, guid) || (strlen(cell) < 10 && strncasecmp(cell, "0x", 2) != 0))
		*guid = 0;
	return *guid;
}

bool cell_is_blank(const char *cell)
{
	return !cell[strspn(cell, "-?")] ||
	       is_among(cell, "n/a na nc none empty free spare unused reserved tbd \u2013 \u2014");
}

static bool names_device(const struct survey *survey, const char *cell)
{
	uint32_t count = 0;

	free(lr_names_exactly(survey->names, cell, &count));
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
	uint32_t ports = 0, devices = 0, real = 0, number;
	uint64_t guid;

	for (uint32_t column = 0; column < survey->sheet->rows[row].width; column++) {
		const char *cell = sheet_cell(survey->sheet, row, column);
		struct heading heading = heading_read(cell);

		real += cell_is_guid(cell, &guid) ||
			(!cell_is_port(cell, &number) && names_device(survey, cell));
		ports += heading.kind == COLUMN_PORT;
		devices += heading.kind < COLUMN_ADAPTER && heading.is_plain;
	}
	if (real)
		return -1;
	return ports + devices > 1 ? (int)(2 * LR_MIN(ports, 2) + LR_MIN(devices, 2)) : 0;
}

/* Of those above the first cable, the likeliest. */
static uint32_t find_heading(const struct survey *survey)
{
	uint32_t found = LR_NONE;
	int best = 0;

	for (uint32_t row = 0; row < LR_MIN(survey->sheet->row_count, TITLE_ROWS); row++) {
		int rating = rate_heading(survey, row);

		/* A title may name a switch, but a row that names one and has a port is a cable. */
		if (rating < 0 && (best || survey->sheet->rows[row].width > 2))
			break;
		if (rating > best) {
			best = rating;
			found = row;
		}
	}
	return found;
}

struct tally {
	uint32_t filled, guids, devices, adapters, ports;
};

static struct tally tally_column(const struct survey *survey, uint32_t column)
{
	const struct sheet *sheet = survey->sheet;
	uint32_t first = survey->layout->heading + 1, number;
	struct tally tally = { 0 };
	uint64_t guid;

	for (uint32_t row = first; row < sheet->row_count;
	     row += (sheet->row_count - first) / SAMPLE_ROWS + 1) {
		const char *cell = sheet_cell(sheet, row, column);

		if (cell_is_blank(cell) || sheet->rows[row].width == 1)
			continue;
		tally.filled++;
		tally.guids += cell_is_guid(cell, &guid);
		if (cell_is_port(cell, &number))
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
	if (!tally.filled)
		return;
	if (said == COLUMN_PORT ? 2 * tally.devices <= tally.filled
				: row == LR_NONE && 2 * tally.ports > tally.filled)
		column.kind = COLUMN_PORT;
	else if (2 * tally.guids > tally.filled &&
		 (tally.devices || said <= COLUMN_GUID || row == LR_NONE))
		column.kind = COLUMN_GUID;
	else if (2 * tally.devices > tally.filled)
		column.kind = COLUMN_NAME;
	else if (2 * tally.adapters > tally.filled)
		column.kind = COLUMN_ADAPTER;
	else if (said < COLUMN_PORT && column.heading.is_plain && 2 * tally.ports <= tally.filled)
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
	for (size_t i = 0, used = 0; i < survey->count && used < sizeof(list); i++)
		used += snprintf(list + used, sizeof(list) - used, "%s\"%s\" (column %u)",
				 i ? ", " : "", sheet_cell(sheet, row, survey->columns[i].index),
				 survey->columns[i].index + 1);
	return sheet_fail(sheet, row,
			  "cannot tell a device and a port for each end among the columns %s: call "
			  "them From, From port, To and To port",
			  list);
}

int layout_find(const struct sheet *sheet, const struct lr_topology *topology,
		struct lr_names *names, struct layout *layout)
{
	struct survey *survey = lr_alloc(1, sizeof(*survey));

	survey->sheet = sheet;
	survey->topology = topology;
	survey->names = names;
	survey->layout = layout;
	*layout = (struct layout){ .heading = find_heading(survey), .rate = LR_NONE };
	for (uint32_t column = 0; column < sheet->width; column++)
		add_column(survey, column);

	int result = pair_by_direction(survey) || pair_by_word(survey) ||
				     pair_by_position(survey, true) ||
				     pair_by_position(survey, false)
			     ? 0
			     : explain(survey);

	free(survey);
	return result;
}
