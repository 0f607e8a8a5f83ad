/* Streams text line by line, for every parser, and words its errors as FILE:LINE: cause. */
#ifndef LIBROUTE_LINES_H
#define LIBROUTE_LINES_H

#include "libroute/base/base.h"

#include <errno.h>
#include <stdio.h>

enum { LR_MAX_LINE = 64 * 1024 };
#define LR_ANY_SIZE UINT64_MAX

/* Hears of each mistake that a parser passes over. Without `skip`, the first one ends the file. */
struct lr_skipper {
	void (*skip)(void *context, const struct lr_error *mistake);
	void *context;
};

struct lr_lines {
	/* Without blanks at either end. The parser may write to it; it lasts until the next line.
	 */
	char *text;
	size_t length;
	size_t indent;	  /* the blanks before `text` */
	uint64_t number;  /* counted from 1 */
	const char *name; /* borrowed from the caller */
	struct lr_error *error;
	bool unterminated; /* the file ends within this line */
	bool has_returns;
	struct lr_skipper skipper; /* the caller's to set */
	uint32_t skipped;
	bool may_be_1252; /* the caller's to set: a line that is not UTF-8 is then Windows-1252 */

	FILE *file;
	char *buffer, *next, *end;
	size_t peeked;	   /* raw bytes at the start of the buffer */
	const char *utf16; /* iconv's name for the file's byte order, or NULL */
	char *undecoded;   /* UTF-16 that has been read */
	size_t undecoded_size;
	char *recoded; /* a line that was Windows-1252 */
	uint64_t size, size_limit;
	bool after_return, decorated, exhausted;
};

/* "-" is standard input. Nothing is left to close after a failure. */
int lr_lines_open(struct lr_lines *lines, const char *path, uint64_t size_limit,
		  struct lr_error *error);
/* `data` must last until the reader is closed. */
int lr_lines_open_memory(struct lr_lines *lines, const char *name, const void *data, size_t size,
			 struct lr_error *error);
void lr_lines_close(struct lr_lines *lines);

/*
 * Returns 1 with the next line, blank ones too, 0 at the end, or a negative errno. Lines end in
 * LF, CRLF or CR. The text is UTF-8, or UTF-16 with a byte order mark. Such marks and colour codes
 * are dropped, and a no-break space counts as a blank.
 */
int lr_lines_next(struct lr_lines *lines);

/* Gives -EINVAL to the skipper and returns 0, up to a hundred times; otherwise returns `result`. */
int lr_lines_pass(struct lr_lines *lines, int result);

/* Lowers the limit. A file that is known to be larger fails at once. */
int lr_lines_limit(struct lr_lines *lines, uint64_t size_limit);

/* Before the first line, for input that may not be text and cannot be opened twice. */
bool lr_lines_start_with(struct lr_lines *lines, const void *magic, size_t length);
int lr_lines_copy(struct lr_lines *lines, FILE *to);

/* The cause may quote the file: it is cleaned for the terminal. Line 0 names the file alone. */
void lr_lines_error(const struct lr_lines *lines, uint64_t number, const char *format, ...)
	LR_PRINTF(3, 4);

/* Each sets the error and yields -EINVAL. */
#define lr_lines_fail_at(lines, number, ...) (lr_lines_error(lines, number, __VA_ARGS__), -EINVAL)
#define lr_lines_fail(lines, ...) lr_lines_fail_at(lines, (lines)->number, __VA_ARGS__)
/* For a limit, after which there is no reading on. */
#define lr_lines_give_up(lines, ...) (lr_lines_error(lines, (lines)->number, __VA_ARGS__), -E2BIG)

#endif
