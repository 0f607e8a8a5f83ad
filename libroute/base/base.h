/* Errors, memory and outside text, for all code but the engines. */
#ifndef LIBROUTE_BASE_H
#define LIBROUTE_BASE_H

#include <libroute/route.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define LR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define LR_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

void lr_error_set(struct lr_error *error, const char *format, ...) LR_PRINTF(2, 3);

/* Fills `error` and yields `code`, a negative errno. A macro, so that analysers see the code. */
#define lr_fail(error, code, ...) (lr_error_set((error), __VA_ARGS__), (code))

/* These abort when memory runs out; callers bound the sizes that come from outside. */
void *lr_alloc(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *lr_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *lr_copy(const void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *lr_format(const char *format, ...) LR_PRINTF(1, 2) __attribute__((returns_nonnull));
/* `name` in the folder of the file `path`. */
char *lr_path_beside(const char *path, const char *name) __attribute__((returns_nonnull));
/* As open_memstream. */
FILE *lr_open_text(char **text, size_t *size) __attribute__((returns_nonnull));

/* Returns `array` with room for element number `count`, doubling `*capacity` as needed. */
void *lr_grow(void *array, uint32_t count, uint32_t *capacity, size_t size)
	__attribute__((returns_nonnull));

/*
 * Copies up to `length` bytes of outside text, stopping at a NUL, as valid UTF-8 that is safe on
 * a terminal and in a log line: control characters and stray bytes become '?'.
 */
void lr_clean_text(char *to, size_t size, const char *from, size_t length);

#endif
