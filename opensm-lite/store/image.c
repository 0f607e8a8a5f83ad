/*
 * The bytes are a flag, and a section for each table that differs from the base:
 *
 *   section  text (its name), number of columns, each as a text and whether it is a number, runs, 0
 *   run      2 x count + 1, and the first row's index in the base; or 2 x count, and the rows
 *   number   in a row, its distance from the row above
 *   bytes    in a row, how many begin as in the row above, and a text with the rest
 *
 * Numbers have seven bits to a byte, lowest first. A text is its length and its bytes.
 */
#include "store/image.h"

#include "libroute/topology/sets.h"
#include "store/db.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COLUMNS = 64, MOST_ROW_BYTES = 128 << 20, SERVICE_KEY_AT = 32, SERVICE_KEY_SIZE = 16 };

/* One list of an image. */
struct part {
	const struct table *table;
	const char *rows;
	uint32_t count;
};

struct image image_new(struct intent *intent, const struct registry *registry, bool confidential)
{
	struct image image = { intent_ref(intent), registry_copy(registry), confidential, false };

	for (uint32_t i = 0; !confidential && i < registry->service_count; i++)
		memset(image.registry.services[i].wire + SERVICE_KEY_AT, 0, SERVICE_KEY_SIZE);
	return image;
}

void image_clear(struct image *image)
{
	intent_unref(image->intent);
	registry_free(&image->registry);
	*image = (struct image){ 0 };
}

/* Those of the intent, then those of the registry. NULL is before the first and after the last. */
static const struct intent_list *next_list(const struct intent_list *list)
{
	if (!list)
		return intent_lists;
	if (list[1].table)
		return list + 1;
	return list->traits & LIST_OF_REGISTRY ? NULL : registry_lists;
}

static void *owner_of(const struct intent_list *list, const struct image *image)
{
	return list->traits & LIST_OF_REGISTRY ? (void *)&image->registry : image->intent;
}

static struct part part_of(const struct intent_list *list, const struct image *image)
{
	if (!image->intent || ((list->traits & LIST_CONFIDENTIAL) && !image->confidential))
		return (struct part){ list->table, NULL, 0 };
	return (struct part){ list->table, intent_list_rows(list, owner_of(list, image)),
			      intent_list_count(list, owner_of(list, image)) };
}

static const char *row_at(const struct part *part, uint32_t index)
{
	return part->rows + index * part->table->row_size;
}

static bool is_number(const struct column *column)
{
	return column->type != AS_GID && column->type != AS_TEXT && column->type != AS_BLOB;
}

static size_t length_of(const struct column *column, const char *row)
{
	return column->type == AS_TEXT ? strnlen(row + column->offset, column->size) : column->size;
}

static const struct column *end_of(const struct table *table)
{
	return table->columns + table->column_count;
}

static bool same_row(const struct table *table, const char *a, const char *b)
{
	for (const struct column *column = table->columns; column < end_of(table); column++)
		if (memcmp(a + column->offset, b + column->offset, column->size) != 0)
			return false;
	return true;
}

/* FNV-1a. */
static uint64_t hash_row(const struct table *table, const char *row)
{
	uint32_t hash = 2166136261U;

	for (const struct column *column = table->columns; column < end_of(table); column++)
		for (size_t i = 0; i < column->size; i++)
			hash = (hash ^ (uint8_t)row[column->offset + i]) * 16777619U;
	return hash;
}

static void put_number(FILE *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		putc_unlocked((uint8_t)number | 0x80, out);
	putc_unlocked((uint8_t)number, out);
}

static void put_text(FILE *out, const char *text, size_t length)
{
	put_number(out, length);
	fwrite(text, 1, length, out);
}

static uint64_t number_in(const struct column *column, const char *row)
{
	return row ? column_get(column, row + column->offset) : 0;
}

static void put_row(FILE *out, const struct table *table, const char *row, const char *above)
{
	for (const struct column *column = table->columns; column < end_of(table); column++) {
		if (is_number(column)) {
			uint64_t distance = number_in(column, row) - number_in(column, above);

			put_number(out, distance >> 63 ? ~(distance << 1) : distance << 1);
			continue;
		}

		const char *field = row + column->offset;
		size_t length = length_of(column, row), shared = 0;

		while (length && !field[length - 1])
			length--;
		while (above && shared < length && field[shared] == above[column->offset + shared])
			shared++;
		put_number(out, shared);
		put_text(out, field + shared, length - shared);
	}
}

static uint32_t find_row(const struct part *base, const struct lr_keyed *sorted, uint32_t count,
			 const char *row)
{
	uint64_t key = count ? hash_row(base->table, row) : 0;
	uint32_t index = lr_last_keyed(sorted, count, key);

	return index != LR_NONE && same_row(base->table, row, row_at(base, index)) ? index
										   : LR_NONE;
}

/* For each row, its index in the base or LR_NONE. NULL if the two are the same. */
static uint32_t *match_rows(const struct part *part, const struct part *base)
{
	const struct table *table = part->table;
	uint32_t *sources = lr_none_array(part->count);
	uint32_t first = 0, end = part->count, base_end = base->count;

	for (; first < LR_MIN(end, base_end) &&
	       same_row(table, row_at(part, first), row_at(base, first));
	     first++)
		sources[first] = first;
	while (first < LR_MIN(end, base_end) &&
	       same_row(table, row_at(part, end - 1), row_at(base, base_end - 1)))
		sources[--end] = --base_end;
	if (first == part->count && first == base->count) {
		free(sources);
		return NULL;
	}

	uint32_t count = base_end - first;
	struct lr_keyed *sorted = lr_alloc(count, sizeof(*sorted));

	for (uint32_t i = 0; i < count; i++)
		sorted[i] =
			(struct lr_keyed){ hash_row(table, row_at(base, first + i)), first + i };
	lr_sort_keyed(sorted, count);
	for (uint32_t i = first, next = first; i < end; i++) {
		bool follows =
			next < base_end && same_row(table, row_at(part, i), row_at(base, next));

		sources[i] = follows ? next : find_row(base, sorted, count, row_at(part, i));
		if (sources[i] != LR_NONE)
			next = sources[i] + 1;
	}
	free(sorted);
	return sources;
}

static void put_section(FILE *out, const struct part *part, const uint32_t *sources)
{
	const struct table *table = part->table;

	put_text(out, table->name, strlen(table->name));
	put_number(out, table->column_count);
	for (const struct column *column = table->columns; column < end_of(table); column++) {
		put_text(out, column->name, strlen(column->name));
		put_number(out, is_number(column));
	}
	for (uint32_t first = 0, end; first < part->count; first = end) {
		bool known = sources[first] != LR_NONE;

		for (end = first + 1; end < part->count; end++)
			if (sources[end] != (known ? sources[end - 1] + 1 : LR_NONE))
				break;
		put_number(out, UINT64_C(2) * (end - first) + known);
		if (known)
			put_number(out, sources[first]);
		for (uint32_t i = first; !known && i < end; i++)
			put_row(out, table, row_at(part, i), i ? row_at(part, i - 1) : NULL);
	}
	put_number(out, 0);
}

uint8_t *image_encode(const struct image *image, const struct image *base, size_t *size)
{
	char *bytes = NULL;
	FILE *out = lr_open_text(&bytes, size);

	put_number(out, image->confidential);
	for (const struct intent_list *list = NULL; (list = next_list(list));) {
		struct part part = part_of(list, image), base_part = part_of(list, base);
		uint32_t *sources = match_rows(&part, &base_part);

		if (sources)
			put_section(out, &part, sources);
		free(sources);
	}
	if (fclose(out))
		abort();
	return (uint8_t *)bytes;
}

/* After the first mistake it gives zeros, which end every loop. */
struct reader {
	const uint8_t *at, *end;
	size_t room; /* for rows */
	bool failed;
};

static bool require(struct reader *in, bool condition)
{
	in->failed |= !condition;
	return !in->failed;
}

static uint64_t get_number(struct reader *in)
{
	uint64_t number = 0;

	for (int shift = 0; require(in, in->at < in->end && shift < 64); shift += 7) {
		number |= (uint64_t)(*in->at & 0x7f) << shift;
		if (*in->at++ < 0x80)
			return number;
	}
	return 0;
}

struct text {
	const char *bytes;
	size_t length;
};

static struct text get_text(struct reader *in)
{
	uint64_t length = get_number(in);
	struct text text = { (const char *)in->at, 0 };

	if (require(in, length <= (size_t)(in->end - in->at)))
		text.length = length;
	in->at += text.length;
	return text;
}

static bool is_named(struct text text, const char *name)
{
	return strlen(name) == text.length && !memcmp(text.bytes, name, text.length);
}

/* The sender's columns, and ours of the same name and kind. */
struct layout {
	uint32_t count;
	bool numbers[MOST_COLUMNS];
	const struct column *columns[MOST_COLUMNS]; /* or NULL */
};

static void get_layout(struct reader *in, const struct table *table, struct layout *layout)
{
	uint64_t count = get_number(in);

	*layout =
		(struct layout){ .count = require(in, count && count <= MOST_COLUMNS) ? count : 0 };
	for (uint32_t i = 0; i < layout->count; i++) {
		struct text name = get_text(in);

		layout->numbers[i] = get_number(in);
		for (size_t c = 0; c < table->column_count; c++)
			if (is_named(name, table->columns[c].name) &&
			    is_number(&table->columns[c]) == layout->numbers[i])
				layout->columns[i] = &table->columns[c];
	}
}

static void put_bytes(const struct column *column, char *row, const char *above, uint64_t shared,
		      struct text rest)
{
	char *field = memset(row + column->offset, 0, column->size);

	shared = above ? LR_MIN(shared, column->size) : 0;
	if (shared)
		memcpy(field, above + column->offset, shared);
	memcpy(field + shared, rest.bytes, LR_MIN(rest.length, column->size - shared));
	if (column->type != AS_TEXT)
		return;

	char *raw = lr_copy(field, column->size, 1);

	lr_clean_text(memset(field, 0, column->size), column->size, raw, column->size);
	free(raw);
}

static void get_row(struct reader *in, const struct layout *layout, char *row, const char *above)
{
	for (uint32_t i = 0; i < layout->count; i++) {
		const struct column *column = row ? layout->columns[i] : NULL;
		uint64_t number = get_number(in);

		if (!layout->numbers[i]) {
			struct text rest = get_text(in);

			if (column)
				put_bytes(column, row, above, number, rest);
		} else if (column) {
			number = number_in(column, above) +
				 (number & 1 ? ~(number >> 1) : number >> 1);
			column_put(column, row + column->offset, (int64_t)number);
		}
	}
}

static char *get_rows(struct reader *in, const struct part *base, uint32_t *count)
{
	size_t size = base->table->row_size;
	uint32_t capacity = 0;
	struct layout layout;
	char *rows = NULL;

	get_layout(in, base->table, &layout);
	for (uint64_t run; (run = get_number(in));) {
		uint64_t length = run / 2, source = run % 2 ? get_number(in) : 0;

		if (!require(in, length <= in->room / size))
			break;
		in->room -= length * size;
		require(in,
			!(run % 2) || (source <= base->count && length <= base->count - source));
		for (; length-- && !in->failed; ++*count) {
			rows = lr_grow(rows, *count, &capacity, size);

			char *row = rows + *count * size;

			if (run % 2)
				memcpy(row, row_at(base, source++), size);
			else
				get_row(in, &layout, memset(row, 0, size),
					*count ? row - size : NULL);
		}
	}
	return rows;
}

/* A later version has it. Its runs may name any row of the base. */
static void skip_section(struct reader *in)
{
	struct layout layout;

	get_layout(in, &(struct table){ 0 }, &layout);
	for (uint64_t run; (run = get_number(in));) {
		if (run % 2)
			get_number(in);
		for (uint64_t left = run % 2 ? 0 : run / 2; left && !in->failed; left--)
			get_row(in, &layout, NULL, NULL);
	}
}

static void set_part(const struct intent_list *list, struct image *image, struct part part)
{
	intent_list_set(list, owner_of(list, image),
			lr_copy(part.rows, part.count, list->table->row_size), part.count);
}

static void get_section(struct reader *in, const struct image *base, struct image *image)
{
	struct text name = get_text(in);
	const struct intent_list *list = NULL;
	uint32_t count = 0;

	while ((list = next_list(list)) && !is_named(name, list->table->name))
		continue;
	if (!list) {
		skip_section(in);
		return;
	}

	struct part base_part = part_of(list, base);
	char *rows = get_rows(in, &base_part, &count);

	require(in, !list->is_sound || list->is_sound(rows, count));
	intent_list_set(list, owner_of(list, image), rows, count);
	image->same_registry &= !(list->traits & LIST_OF_REGISTRY);
}

int image_decode(const uint8_t *bytes, size_t size, const struct image *base, struct image *image)
{
	struct reader in = { bytes, bytes + size, MOST_ROW_BYTES, false };
	uint64_t members = 0;

	*image = (struct image){ .intent = intent_new(),
				 .confidential = get_number(&in),
				 .same_registry = base->intent };
	for (const struct intent_list *list = NULL; (list = next_list(list));)
		set_part(list, image, part_of(list, base));
	while (in.at < in.end && !in.failed)
		get_section(&in, base, image);
	for (uint32_t i = 0; i < image->registry.group_count; i++) {
		image->registry.groups[i].first_member = members;
		members += image->registry.groups[i].member_count;
	}
	if (require(&in, members == image->registry.member_count))
		return 0;
	image_clear(image);
	return -EBADMSG;
}

struct intent *image_merge(const struct image *image, const struct intent *own, uint32_t take)
{
	struct image merged = { .intent = intent_new() };
	const struct intent *theirs = image->intent;

	for (const struct intent_list *list = intent_lists; list->table; list++) {
		bool taken =
			take & (list->traits & LIST_PROMISED ? TAKE_PROMISES : TAKE_THE_REST) &&
			(image->confidential || !(list->traits & LIST_CONFIDENTIAL));
		const struct intent *source = taken ? theirs : own;

		set_part(list, &merged,
			 (struct part){ list->table, intent_list_rows(list, source),
					intent_list_count(list, source) });
	}

	const struct lineage *promised = take & TAKE_PROMISES ? &theirs->lineage : &own->lineage;

	merged.intent->lineage.promise_epoch = promised->promise_epoch;
	merged.intent->lineage.promises = promised->promises;
	intent_add_spare_leases(merged.intent, take & TAKE_THE_REST ? own : theirs);
	return merged.intent;
}
