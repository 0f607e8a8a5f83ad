#include "libroute/formats/lines.h"

#include <iconv.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { BUFFER_SIZE = 2 * LR_MAX_LINE, RECODED_SIZE = 3 * LR_MAX_LINE, MAX_SKIPPED = 100 };

void lr_lines_error(const struct lr_lines *lines, uint64_t number, const char *format, ...)
{
	struct lr_error cause, raw;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause.text, sizeof(cause.text), format, arguments);
	va_end(arguments);
	if (number)
		lr_error_set(&raw, "%s:%" PRIu64 ": %s", lines->name, number, cause.text);
	else
		lr_error_set(&raw, "%s: %s", lines->name, cause.text);
	lr_clean_text(lines->error->text, sizeof(lines->error->text), raw.text, sizeof(raw.text));
}

int lr_lines_pass(struct lr_lines *lines, int result)
{
	if (result != -EINVAL || !lines->skipper.skip || lines->skipped == MAX_SKIPPED)
		return result;
	lines->skipped++;
	lines->skipper.skip(lines->skipper.context, lines->error);
	return 0;
}

static int fail_with_errno(const struct lr_lines *lines)
{
	int code = errno > 0 ? errno : EIO;

	lr_lines_error(lines, 0, "%s", strerror(code));
	return -code;
}

static int fail_too_large(const struct lr_lines *lines)
{
	bool mebibytes = lines->size_limit >= 1 << 20;

	lr_lines_error(lines, 0, "larger than the limit of %" PRIu64 " %s for this kind of file",
		       lines->size_limit >> (mebibytes ? 20 : 0), mebibytes ? "MiB" : "bytes");
	return -EFBIG;
}

static int start(struct lr_lines *lines, FILE *file)
{
	if (!file)
		return fail_with_errno(lines);
	lines->file = file;
	lines->buffer = lr_resize(NULL, BUFFER_SIZE + 1, 1);
	lines->text = lines->next = lines->end = lines->buffer + BUFFER_SIZE;
	*lines->end = '\0';
	return 0;
}

int lr_lines_limit(struct lr_lines *lines, uint64_t size_limit)
{
	struct stat status;

	lines->size_limit = size_limit;
	if (fileno(lines->file) >= 0 && !fstat(fileno(lines->file), &status) &&
	    (uint64_t)status.st_size > size_limit)
		return fail_too_large(lines);
	return 0;
}

int lr_lines_open(struct lr_lines *lines, const char *path, uint64_t size_limit,
		  struct lr_error *error)
{
	bool named = strcmp(path, "-");

	*lines = (struct lr_lines){ .name = named ? path : "standard input", .error = error };

	int result = start(lines, named ? fopen(path, "re") : stdin);

	if (!result && (result = lr_lines_limit(lines, size_limit)))
		lr_lines_close(lines);
	return result;
}

int lr_lines_open_memory(struct lr_lines *lines, const char *name, const void *data, size_t size,
			 struct lr_error *error)
{
	*lines = (struct lr_lines){ .name = name, .error = error, .size_limit = LR_ANY_SIZE };
	return start(lines, fmemopen((void *)data, size, "r"));
}

void lr_lines_close(struct lr_lines *lines)
{
	if (lines->file && lines->file != stdin)
		fclose(lines->file);
	free(lines->buffer);
	free(lines->undecoded);
	free(lines->recoded);
	lines->file = NULL;
	lines->buffer = lines->undecoded = lines->recoded = NULL;
}

bool lr_lines_start_with(struct lr_lines *lines, const void *magic, size_t length)
{
	lines->peeked = fread(lines->buffer, 1, length, lines->file);
	return lines->peeked == length && !memcmp(lines->buffer, magic, length);
}

int lr_lines_copy(struct lr_lines *lines, FILE *to)
{
	size_t length = lines->peeked;

	do
		fwrite(lines->buffer, 1, length, to);
	while (!ferror(to) && (length = fread(lines->buffer, 1, BUFFER_SIZE, lines->file)));
	return fflush(to) || ferror(to) || ferror(lines->file) ? fail_with_errno(lines) : 0;
}

/* Turns CRLF and CR into LF, and returns the new length. */
static size_t unify_line_ends(struct lr_lines *lines, char *chunk, size_t length)
{
	size_t kept = 0;

	if (!lines->after_return && !memchr(chunk, '\r', length))
		return length;
	lines->has_returns = true;
	for (size_t i = 0; i < length; i++) {
		char byte = chunk[i];

		if (byte != '\n' || !lines->after_return)
			chunk[kept++] = byte == '\r' ? '\n' : byte;
		lines->after_return = byte == '\r';
	}
	return kept;
}

/* Into UTF-8, as far as it is valid and fits. Returns the length, and lowers `left`. */
static size_t decode(const char *charset, char *from, size_t *left, char *to, size_t room)
{
	iconv_t converter = iconv_open("UTF-8", charset);
	char *end = to;

	if ((intptr_t)converter == -1)
		return 0;
	iconv(converter, &from, left, &end, &room);
	iconv_close(converter);
	return end - to;
}

/* Fills `to`, of which `held` bytes are there already, and returns how many it then has. */
static size_t read_bytes(struct lr_lines *lines, char *to, size_t held, size_t room)
{
	size_t length = fread(to + held, 1, room - held, lines->file);

	lines->size += length;
	lines->exhausted = held + length < room;
	return held + length;
}

static size_t read_utf16(struct lr_lines *lines, char *chunk, size_t room)
{
	size_t size = read_bytes(lines, lines->undecoded, lines->undecoded_size, BUFFER_SIZE);
	size_t left = size, length = decode(lines->utf16, lines->undecoded, &left, chunk, room);

	memmove(lines->undecoded, lines->undecoded + size - left, left);
	lines->undecoded_size = left;
	lines->exhausted &= !left;
	return length;
}

static size_t read_start(struct lr_lines *lines, char *chunk)
{
	lines->size = lines->peeked;

	size_t length = read_bytes(lines, chunk, lines->peeked, BUFFER_SIZE);

	if (length < 2 || (memcmp(chunk, "\xff\xfe", 2) != 0 && memcmp(chunk, "\xfe\xff", 2) != 0))
		return length;
	lines->utf16 = *chunk == '\xff' ? "UTF-16LE" : "UTF-16BE";
	lines->undecoded = memcpy(lr_resize(NULL, BUFFER_SIZE, 1), chunk, length);
	lines->undecoded_size = length;
	return read_utf16(lines, chunk, BUFFER_SIZE);
}

static int refill(struct lr_lines *lines)
{
	size_t kept = lines->end - lines->next, room = BUFFER_SIZE - kept;
	char *chunk = lines->buffer + kept;

	memmove(lines->buffer, lines->next, kept);
	size_t length = !lines->size   ? read_start(lines, chunk)
			: lines->utf16 ? read_utf16(lines, chunk, room)
				       : read_bytes(lines, chunk, 0, room);

	lines->next = lines->buffer;
	lines->end = chunk + unify_line_ends(lines, chunk, length);
	*lines->end = '\0';
	lines->decorated = lines->decorated || strchr(chunk, '\033') || strchr(chunk, '\xa0');
	if (ferror(lines->file))
		return fail_with_errno(lines);
	if (!length && lines->undecoded_size)
		return lr_lines_fail_at(
			lines, lines->number + 1,
			"the file starts as UTF-16, but is cut short or damaged here");
	return lines->size > lines->size_limit ? fail_too_large(lines) : 0;
}

/* Drops a terminal's colour codes and makes no-break spaces plain. Returns the new end. */
static char *undecorate(char *text, const char *stop)
{
	for (const char *at = text; at < stop; at++) {
		size_t code =
			at[0] == '\033' && at[1] == '[' ? 2 + strspn(at + 2, "0123456789;?") : 0;

		if (code && at[code] && strchr("mKhl", at[code])) {
			at += code;
		} else if (at[0] == '\xc2' && at[1] == '\xa0') {
			*text++ = ' ';
			at++;
		} else {
			*text++ = *at;
		}
	}
	return text;
}

static void recode(struct lr_lines *lines, char **text, char **stop)
{
	static const char *const charsets[] = { "UTF-8", "WINDOWS-1252" };
	const char *at = *text;

	while (at < *stop && !(*at & 0x80))
		at++;
	if (at == *stop)
		return;
	lines->recoded = lr_resize(lines->recoded, RECODED_SIZE + 1, 1);
	for (size_t i = 0; i < LR_COUNT(charsets); i++) {
		size_t left = *stop - *text;
		size_t length = decode(charsets[i], *text, &left, lines->recoded, RECODED_SIZE);

		if (!left) {
			*text = lines->recoded;
			*stop = *text + length;
			**stop = '\0';
			return;
		}
	}
}

static void take_line(struct lr_lines *lines, char *stop)
{
	char *text = lines->next;

	lines->number++;
	lines->unterminated = stop == lines->end;
	lines->next = stop + !lines->unterminated;
	if (lines->may_be_1252)
		recode(lines, &text, &stop);
	if (lines->decorated)
		stop = undecorate(text, stop);
	*stop = '\0';
	/* On any line, because files get concatenated. */
	if (text[0] == '\xef' && text[1] == '\xbb' && text[2] == '\xbf')
		text += 3;
	for (lines->indent = 0; *text == ' ' || *text == '\t'; text++)
		lines->indent++;
	while (stop > text && (stop[-1] == ' ' || stop[-1] == '\t'))
		stop--;
	*stop = '\0';
	lines->text = text;
	lines->length = stop - text;
}

int lr_lines_next(struct lr_lines *lines)
{
	for (;;) {
		char *stop = strchrnul(lines->next, '\n');

		if (stop - lines->next > LR_MAX_LINE)
			return lr_lines_fail_at(lines, lines->number + 1,
						"the line is longer than the limit of 64 KiB");
		if (!*stop && stop != lines->end)
			return lr_lines_fail_at(lines, lines->number + 1,
						"a NUL byte, so this is not text: unpack a "
						"compressed file, and save a spreadsheet as CSV");
		if (*stop || (lines->exhausted && stop > lines->next)) {
			take_line(lines, stop);
			return 1;
		}
		if (lines->exhausted)
			return 0;
		int result = refill(lines);

		if (result)
			return result;
	}
}
