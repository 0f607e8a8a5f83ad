/* A spreadsheet's export as rows of cells. */
#ifndef IBSMCTL_SHEET_H
#define IBSMCTL_SHEET_H

#include "libroute/formats/lines.h"

enum { MAX_SHEET_COLUMNS = 256, MAX_SHEET_ROWS = 1 << 19, MAX_SHEET_BYTES = 64 << 20 };

struct row {
	uint64_t line; /* where it starts */
	uint32_t first_cell;
	uint32_t width; /* up to its last cell that is not empty */
};

/* Without the empty rows, and without comments, which start with #. */
struct sheet {
	struct row *rows;
	uint32_t row_count, row_capacity;
	uint32_t *cells; /* places in `text` */
	uint32_t cell_count, cell_capacity;
	uint32_t width;
	char *text;
	struct lr_lines messages; /* only for its name and its error */
};

/*
 * Splits at commas, semicolons or tabs, whichever most rows have most of. `name` and `error` are
 * borrowed for as long as the sheet lasts. Clear it after a failure too.
 */
int sheet_parse(struct sheet *sheet, const char *name, const char *text, size_t size,
		struct lr_error *error);
void sheet_clear(struct sheet *sheet);

/* Without blanks at either end; "" beyond the row, and for the column LR_NONE. */
static inline const char *sheet_cell(const struct sheet *sheet, uint32_t row, uint32_t column)
{
	return column < sheet->rows[row].width
		       ? sheet->text + sheet->cells[sheet->rows[row].first_cell + column]
		       : "";
}

#define sheet_fail(sheet, row, ...)                                                                \
	lr_lines_fail_at(&(sheet)->messages, (sheet)->rows[row].line, __VA_ARGS__)

#endif
