#include "config/values.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"
enum { MAX_WARNINGS = 100, LAST_RATE_CODE = 24, GUID_DIGITS = 16 };

static bool is_prompt(const char *text)
{
	bool names_user = memchr(text, '@', strcspn(text, BLANKS "=#"));

	return !strncmp(text, "$ ", 2) ||
	       (names_user && !strchr(text, ';') && (strstr(text, "$ ") || strstr(text, "# ")));
}

static void drop_comment(char *text)
{
	for (char *at = text; (at = strpbrk(at, "\"#")); at++) {
		char *closing = *at == '"' ? strchr(at + 1, '"') : NULL;

		if (*at == '#') {
			*at = '\0';
			return;
		}
		if (closing)
			at = closing;
	}
}

int text_each_line(struct lr_lines *lines,
		   int (*take)(void *context, struct lr_lines *lines, char *text), void *context)
{
	bool started = false;
	int result;

	while ((result = lr_lines_next(lines)) > 0) {
		if (!started && is_prompt(lines->text))
			continue;
		drop_comment(lines->text);
		char *text = text_trim(lines->text);

		if (!*text)
			continue;
		started = true;
		result = lr_lines_pass(lines, take(context, lines, text));
		if (result)
			break;
	}
	return result;
}

int text_read_file(const char *path, struct lr_skipper skipper,
		   int (*take)(void *context, struct lr_lines *lines, char *text), void *context,
		   struct lr_error *error)
{
	struct lr_lines lines;
	int result = lr_lines_open(&lines, path, CONFIG_MAX_FILE, error);

	if (result)
		return result;
	lines.skipper = skipper;
	result = text_each_line(&lines, take, context);
	lr_lines_close(&lines);
	return result;
}

char *text_trim(char *text)
{
	text += strspn(text, BLANKS);
	size_t length = strlen(text);

	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

char *text_cut(char *text, const char *delimiters)
{
	char *rest = text;

	text_trim(strsep(&rest, delimiters));
	return rest ? text_trim(rest) : NULL;
}

char *text_next_item(char **list, const char *delimiters)
{
	while (*list) {
		char *item = text_trim(strsep(list, delimiters));

		if (*item)
			return item;
	}
	return NULL;
}

char *text_unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

static int fold(char letter)
{
	return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool text_same_word(const char *a, const char *b)
{
	for (; *a && fold(*a) == fold(*b); a++)
		b++;
	return !*a && !*b;
}

bool value_bool(const char *text, bool *value)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	for (size_t i = 0; i < LR_COUNT(words); i++) {
		if (text_same_word(text, words[i])) {
			*value = i % 2;
			return true;
		}
	}
	return false;
}

bool value_number(const char *text, uint64_t most, uint64_t *value)
{
	bool hex = !strncasecmp(text, "0x", 2);
	const char *digits = hex ? text + 2 : text;
	char *end;

	if (!*digits || digits[strspn(digits, hex ? HEX_DIGITS : "0123456789")])
		return false;
	errno = 0;
	*value = strtoull(text, &end, 0);
	return !errno && !*end && *value <= most;
}

/* The number is not quoted, because it may be a key. */
void config_check_zeros(struct config *config, const struct lr_lines *lines, const char *text)
{
	for (size_t length; *text; text += length + strspn(text + length, BLANKS ",;=-")) {
		length = strcspn(text, BLANKS ",;=-");

		const char *colon = memchr(text, ':', length);

		/* VL:WEIGHT holds two numbers; a GID or a GUID in groups holds none. */
		if (colon && colon == memrchr(text, ':', length))
			length = LR_MAX(colon - text, 1);
		if (*text == '0' && length < GUID_DIGITS && strspn(text, "01234567") == length &&
		    length - strspn(text, "0") > 1) {
			warn_at(config, lines,
				"a number with a leading zero is octal, as in OpenSM: 010 is 8");
			return;
		}
	}
}

bool value_guid(const char *text, uint64_t *value)
{
	char digits[17] = "";
	size_t count = 0;

	if (value_number(text, UINT64_MAX, value) &&
	    (*text != '0' || strspn(text, HEX_DIGITS) != GUID_DIGITS))
		return true;
	for (; *text && count < 16; text++)
		if (*text != ':')
			digits[count++] = *text;
	*value = strtoull(digits, NULL, 16);
	return !*text && strspn(digits, HEX_DIGITS) == 16;
}

void config_check_guid(struct config *config, const struct lr_lines *lines, const char *text)
{
	uint64_t guid, number;

	if (value_guid(text, &guid) && !(value_number(text, UINT64_MAX, &number) && number == guid))
		note_of(config, lines,
			"a GUID or key without 0x is hexadecimal here, but not in OpenSM");
}

bool value_mtu(const char *text, uint8_t *code)
{
	static const char *const short_forms[] = { "", "256B", "512B", "1K", "2K", "4K" };
	uint64_t number;

	if (!value_number(text, 4096, &number))
		number = 0;
	for (uint8_t candidate = 1; candidate <= 5; candidate++) {
		if (number == candidate || number == 128U << candidate ||
		    text_same_word(text, short_forms[candidate])) {
			*code = candidate;
			return true;
		}
	}
	return false;
}

bool value_rate(const char *text, uint8_t *code)
{
	uint64_t number;

	/* As in OpenSM, a bare number that is a code means that code. */
	if (value_number(text, LAST_RATE_CODE, &number)) {
		*code = number;
		return rate_code_mbps(*code);
	}
	char *unit;
	double mbps = 1000 * strtod(text, &unit);

	unit += strspn(unit, BLANKS);
	if (*unit ? !text_same_word(unit, "G") && !text_same_word(unit, "Gb/s") &&
			    !text_same_word(unit, "Gbps") && !text_same_word(unit, "Gb")
		  : mbps <= 1000 * LAST_RATE_CODE)
		return false;
	for (*code = 2; *code <= LAST_RATE_CODE; ++*code)
		if (rate_code_mbps(*code) == mbps)
			return true;
	return false;
}

void range_set_add(struct range_set *set, uint64_t first, uint64_t last)
{
	set->ranges = lr_grow(set->ranges, set->count, &set->capacity, sizeof(*set->ranges));
	set->ranges[set->count++] = (struct value_range){ first, last };
}

static int compare_ranges(const void *left, const void *right)
{
	const struct value_range *a = left, *b = right;

	return (a->first > b->first) - (a->first < b->first);
}

void range_set_finish(struct range_set *set)
{
	struct value_range *kept = set->ranges;

	if (!set->count)
		return;
	qsort(set->ranges, set->count, sizeof(*set->ranges), compare_ranges);
	for (uint32_t i = 1; i < set->count; i++) {
		if (set->ranges[i].first <= kept->last)
			kept->last = LR_MAX(kept->last, set->ranges[i].last);
		else
			*++kept = set->ranges[i];
	}
	set->count = kept - set->ranges + 1;
}

bool range_set_has(const struct range_set *set, uint64_t value)
{
	for (uint32_t low = 0, high = set->count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if (value < set->ranges[middle].first)
			high = middle;
		else if (value > set->ranges[middle].last)
			low = middle + 1;
		else
			return true;
	}
	return false;
}

void warnings_add(char ***warnings, uint32_t *count, const char *format, ...)
{
	char raw[768] = "further warnings are left out", clean[sizeof(raw)];
	va_list arguments;

	if (*count > MAX_WARNINGS)
		return;
	va_start(arguments, format);
	if (*count < MAX_WARNINGS)
		vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	lr_clean_text(clean, sizeof(clean), raw, sizeof(raw));
	*warnings = lr_resize(*warnings, *count + 1, sizeof(**warnings));
	(*warnings)[(*count)++] = lr_format("%s", clean);
}

void warnings_free(char **warnings, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		free(warnings[i]);
	free(warnings);
}
