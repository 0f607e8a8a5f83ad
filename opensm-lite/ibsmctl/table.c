#include "ibsmctl/output.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { MAX_COLUMNS = 40, MAX_ROW = 4096 };

struct row {
	char *text;
	enum colour colour;
};

struct table {
	struct row *rows; /* the headings first */
	uint32_t row_count, row_capacity;
	int widths[MAX_COLUMNS];
	bool to_the_right[MAX_COLUMNS];
};

/* In columns of a terminal. */
static int cell_width(const char *cell, size_t length)
{
	wchar_t wide[MAX_ROW];
	mbstate_t state = { 0 };
	size_t count = mbsnrtowcs(wide, &cell, length, LR_COUNT(wide), &state);
	int width = count == (size_t)-1 ? -1 : wcswidth(wide, count);

	return width < 0 ? (int)length : width;
}

void table_row(struct table *table, enum colour colour, const char *format, ...)
{
	char text[MAX_ROW];
	const char *cell = text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	table->rows =
		lr_grow(table->rows, table->row_count, &table->row_capacity, sizeof(*table->rows));
	table->rows[table->row_count++] = (struct row){ lr_format("%s", text), colour };
	for (int column = 0; *cell && column < MAX_COLUMNS; column++) {
		size_t length = strcspn(cell, "\t");
		int width = cell_width(cell, length);

		table->widths[column] = LR_MAX(table->widths[column], width);
		cell += length + (cell[length] == '\t');
	}
}

struct table *table_new(const char *headings)
{
	struct table *table = lr_alloc(1, sizeof(*table));
	char *text = lr_alloc(strlen(headings) + 1, 1), *end = text;
	int column = 0;

	for (const char *at = headings; *at && column < MAX_COLUMNS; at++) {
		if (*at == '>' && (at == headings || at[-1] == '\t'))
			table->to_the_right[column] = true;
		else
			*end++ = *at;
		column += *at == '\t';
	}
	table_row(table, BOLD, "%s", text);
	free(text);
	return table;
}

static int compare_rows(const void *one, const void *other)
{
	return strverscmp(((const struct row *)one)->text, ((const struct row *)other)->text);
}

void table_sort(struct table *table)
{
	qsort(table->rows + 1, table->row_count - 1, sizeof(*table->rows), compare_rows);
}

static void print_row(const struct table *table, const struct row *row)
{
	const char *cell = row->text;
	int owed = 0; /* blanks are printed only once something follows them */

	for (int column = 0; *cell && column < MAX_COLUMNS; column++) {
		int length = strcspn(cell, "\t");
		int padding = table->widths[column] - cell_width(cell, length);

		owed += table->to_the_right[column] ? padding : 0;
		if (length) {
			print_coloured(row->colour, "%*s%.*s", owed, "", length, cell);
			owed = 0;
		}
		owed += 2 + (table->to_the_right[column] ? 0 : padding);
		cell += length + (cell[length] == '\t');
	}
	putchar('\n');
}

void table_print(struct table *table)
{
	for (uint32_t i = 0; i < table->row_count; i++) {
		if (table->row_count > 1)
			print_row(table, &table->rows[i]);
		free(table->rows[i].text);
	}
	free(table->rows);
	free(table);
}
