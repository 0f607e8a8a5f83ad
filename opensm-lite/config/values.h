/* Lines, lists and values, as all configuration files spell them. */
#ifndef CONFIG_VALUES_H
#define CONFIG_VALUES_H

#include "config/policy.h"
#include "libroute/formats/lines.h"

enum { CONFIG_MAX_FILE = 64 << 20 };

#define BLANKS " \t"
#define MTU_HINT "256, 512, 1024, 2048 or 4096 bytes, or a code from 1 to 5"
#define RATE_HINT "a rate with its unit, such as 100Gb/s, or a code from 2 to 24"

/*
 * Calls `take` with each line that is not blank once its comment is gone, until lr_lines_pass lets
 * a failure stand. A shell prompt above the first is passed over.
 */
int text_each_line(struct lr_lines *lines,
		   int (*take)(void *context, struct lr_lines *lines, char *text), void *context);
int text_read_file(const char *path, struct lr_skipper skipper,
		   int (*take)(void *context, struct lr_lines *lines, char *text), void *context,
		   struct lr_error *error);

char *text_trim(char *text);
/* Ends `text` at the first of `delimiters` and returns the trimmed rest, or NULL. */
char *text_cut(char *text, const char *delimiters);
/* Takes the next item that is not empty off `*list`, trimmed; NULL at the end. */
char *text_next_item(char **list, const char *delimiters);
/* Removes a pair of quotes around all of it. */
char *text_unquote(char *text);
/* Ignores letter case, and takes '-' for '_'. */
bool text_same_word(const char *a, const char *b);

bool value_bool(const char *text, bool *value);
/* As in OpenSM: decimal, hexadecimal after 0x, or octal after 0, of which config_check_zeros warns.
 */
bool value_number(const char *text, uint64_t most, uint64_t *value);
/* A number, or 16 hexadecimal digits, which may be in groups as sysfs prints them. */
bool value_guid(const char *text, uint64_t *value);
bool value_mtu(const char *text, uint8_t *code);
bool value_rate(const char *text, uint8_t *code);

void range_set_add(struct range_set *set, uint64_t first, uint64_t last);
/* Sorts and merges what was added; range_set_has needs that. */
void range_set_finish(struct range_set *set);
bool range_set_has(const struct range_set *set, uint64_t value);

/* Appends a line of clean text. Beyond a hundred, one last line says that there are more. */
void warnings_add(char ***warnings, uint32_t *count, const char *format, ...) LR_PRINTF(3, 4);
void warnings_free(char **warnings, uint32_t count);
#define warn_of(owner, ...) warnings_add(&(owner)->warnings, &(owner)->warning_count, __VA_ARGS__)

enum remark {
	REMARK_NOTE, /* OpenSM reads the spelling otherwise; only --check-config tells */
	REMARK_WARNING,
	REMARK_DOUBT, /* a warning of what OpenSM runs with; a reload must not bring it in */
};

/* At the line just read, or at none if `lines` is NULL. */
void config_remark(struct config *config, enum remark remark, const struct lr_lines *lines,
		   const char *format, ...) LR_PRINTF(4, 5);
#define note_of(config, lines, ...) config_remark(config, REMARK_NOTE, lines, __VA_ARGS__)
#define warn_at(config, lines, ...) config_remark(config, REMARK_WARNING, lines, __VA_ARGS__)
#define doubt_of(config, lines, ...) config_remark(config, REMARK_DOUBT, lines, __VA_ARGS__)
void config_check_zeros(struct config *config, const struct lr_lines *lines, const char *text);
/* Notes a spelling that value_guid takes, and OpenSM reads otherwise or not at all. */
void config_check_guid(struct config *config, const struct lr_lines *lines, const char *text);

#endif
