#include "ibsmctl/cables/sheet.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLE_BYTES = 64 << 10, CELLS_OF_A_CABLE = 4 };

struct parser {
	struct sheet *sheet;
	struct row row;
	size_t used;
	uint32_t column, filled;
	uint64_t score;
	bool row_ended, too_large;
};

static void take_cell(void *data, size_t length, void *context)
{
	struct parser *parser = context;
	struct sheet *sheet = parser->sheet;
	const char *cell = data;

	for (; length && isspace((unsigned char)*cell); length--)
		cell++;
	while (length && isspace((unsigned char)cell[length - 1]))
		length--;
	if (++parser->column > MAX_SHEET_COLUMNS) {
		parser->too_large |= length > 0;
		return;
	}
	sheet->cells =
		lr_grow(sheet->cells, sheet->cell_count, &sheet->cell_capacity, sizeof(uint32_t));
	sheet->cells[sheet->cell_count++] = parser->used;
	if (length) {
		memcpy(sheet->text + parser->used, cell, length);
		parser->row.width = parser->column;
		parser->filled++;
	}
	parser->used += length + 1;
}

/* "#12" is the number of a cable or a port, and "#" alone heads a column of such. */
static bool is_comment(const char *cell)
{
	return *cell == '#' && cell[1 + strspn(cell + 1, "0123456789")];
}

static void end_row(int terminator, void *context)
{
	struct parser *parser = context;
	struct sheet *sheet = parser->sheet;
	struct row *row = &parser->row;

	(void)terminator;
	if (row->width && is_comment(sheet->text + sheet->cells[row->first_cell]))
		row->width = 0;
	parser->too_large |= sheet->row_count == MAX_SHEET_ROWS;
	if (row->width && !parser->too_large) {
		sheet->rows =
			lr_grow(sheet->rows, sheet->row_count, &sheet->row_capacity, sizeof(*row));
		sheet->rows[sheet->row_count++] = *row;
		sheet->width = LR_MAX(sheet->width, row->width);
		parser->score += LR_MIN(parser->filled, CELLS_OF_A_CABLE) * MAX_SHEET_COLUMNS +
				 parser->column;
	}
	sheet->cell_count = row->first_cell + row->width;
	*row = (struct row){ .line = row->line, .first_cell = sheet->cell_count };
	parser->column = parser->filled = 0;
	parser->row_ended = true;
}

/* Every line of the text ends in LF. Returns how well the delimiter fits, or a negative errno. */
static int64_t split(struct sheet *sheet, const char *text, size_t size, char delimiter,
		     bool is_sample)
{
	struct parser parser = { .sheet = sheet, .row_ended = true };
	struct csv_parser csv;
	uint64_t line = 0;

	free(sheet->text);
	sheet->text = lr_alloc(size + 1, 1);
	sheet->row_count = sheet->cell_count = sheet->width = 0;
	csv_init(&csv, CSV_REPALL_NL);
	csv_set_delim(&csv, delimiter);
	for (const char *at = text, *end;
	     !parser.too_large && (end = memchr(at, '\n', text + size - at)); at = end + 1) {
		line++;
		parser.row.line = parser.row_ended ? line : parser.row.line;
		parser.row_ended = false;
		csv_parse(&csv, at, end + 1 - at, take_cell, end_row, &parser);
	}
	csv_free(&csv);
	if (parser.too_large)
		return lr_lines_fail_at(&sheet->messages, line,
					"beyond the limit of %d rows and %d columns",
					MAX_SHEET_ROWS, MAX_SHEET_COLUMNS);
	if (!parser.row_ended && !is_sample)
		return lr_lines_fail_at(&sheet->messages, parser.row.line,
					"a quotation mark is never closed");
	return (int64_t)parser.score;
}

int sheet_parse(struct sheet *sheet, const char *name, const char *text, size_t size,
		struct lr_error *error)
{
	char best = ',';
	int64_t most = 0;

	*sheet = (struct sheet){ .messages = { .name = name, .error = error } };
	if (size > MAX_SHEET_BYTES)
		return lr_lines_fail_at(&sheet->messages, 0,
					"larger than the limit of 64 MiB for a cable list");
	for (const char *delimiter = ",;\t"; *delimiter; delimiter++) {
		int64_t score = split(sheet, text, LR_MIN(size, SAMPLE_BYTES), *delimiter, true);

		if (score > most) {
			most = score;
			best = *delimiter;
		}
	}
	return split(sheet, text, size, best, false) < 0 ? -EINVAL : 0;
}

void sheet_clear(struct sheet *sheet)
{
	free(sheet->rows);
	free(sheet->cells);
	free(sheet->text);
}
