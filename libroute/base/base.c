#include "libroute/base/base.h"

#include <err.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

void lr_error_set(struct lr_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
}

static void *or_abort(void *block)
{
	if (!block) {
		warnx("out of memory");
		abort();
	}
	return block;
}

void *lr_alloc(size_t count, size_t size)
{
	return or_abort(calloc(count ? count : 1, size));
}

void *lr_resize(void *block, size_t count, size_t size)
{
	return or_abort(reallocarray(block, count ? count : 1, size));
}

void *lr_copy(const void *block, size_t count, size_t size)
{
	void *copy = lr_resize(NULL, count, size);

	return count ? memcpy(copy, block, count * size) : copy;
}

char *lr_format(const char *format, ...)
{
	va_list arguments;
	char *text = NULL;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return or_abort(length < 0 ? NULL : text);
}

char *lr_path_beside(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');

	return lr_format("%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

FILE *lr_open_text(char **text, size_t *size)
{
	FILE *out = open_memstream(text, size);

	if (!out)
		abort();
	return out;
}

void *lr_grow(void *array, uint32_t count, uint32_t *capacity, size_t size)
{
	if (array && count < *capacity)
		return array;
	*capacity = LR_MAX(16, 2 * count);
	return lr_resize(array, *capacity, size);
}

/* Unicode's embeddings, overrides and isolates would reverse what is written after the text. */
static bool sets_direction(wchar_t wide)
{
	return (wide >= 0x202a && wide <= 0x202e) || (wide >= 0x2066 && wide <= 0x2069);
}

static void clean_utf8(char *to, size_t size, const char *from, size_t length)
{
	locale_t utf8 = or_abort(newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0));
	locale_t previous = uselocale(utf8);
	size_t used = 0;

	for (size_t at = 0; at < length;) {
		mbstate_t state = { 0 };
		wchar_t wide = 0;
		size_t bytes = mbrtowc(&wide, from + at, length - at, &state);
		bool decoded = bytes <= 4 && wide <= 0x10ffff;
		bool shown = decoded && !iswcntrl(wide) && !sets_direction(wide);
		size_t kept = shown ? bytes : 1;

		if (used + kept >= size)
			break;
		memcpy(to + used, shown ? from + at : "?", kept);
		used += kept;
		at += decoded ? bytes : 1;
	}
	to[used] = '\0';
	uselocale(previous);
	freelocale(utf8);
}

void lr_clean_text(char *to, size_t size, const char *from, size_t length)
{
	size_t plain = 0;

	length = strnlen(from, length);
	/* Nearly all descriptions are ASCII, and loading a locale costs microseconds. */
	for (; plain < length && plain + 1 < size && from[plain] >= ' ' && from[plain] < 0x7f;
	     plain++)
		to[plain] = from[plain];
	to[plain] = '\0';
	if (plain < length && plain + 1 < size)
		clean_utf8(to + plain, size - plain, from + plain, length - plain);
}
