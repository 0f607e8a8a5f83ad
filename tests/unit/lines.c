#include "libroute/formats/lines.h"

#include "tests/unit/routed.h"

#include <stdlib.h>
#include <string.h>

static void assert_lines(const char *text, const char *expected)
{
	struct lr_lines lines;
	struct lr_error error;
	char joined[256] = "";

	assert_int_equal(lr_lines_open_memory(&lines, "text", text, strlen(text), &error), 0);
	while (lr_lines_next(&lines) > 0)
		snprintf(strchr(joined, '\0'), sizeof(joined) - strlen(joined), "%s%c", lines.text,
			 lines.unterminated ? '$' : '|');
	assert_string_equal(joined, expected);
	lr_lines_close(&lines);
}

static void lines_come_without_what_editors_and_terminals_add(void **state)
{
	(void)state;
	assert_lines("", "");
	assert_lines("a\nb\r\n\r\nc\rd", "a|b||c|d$");
	assert_lines("\xef\xbb\xbf \ta b\t \n", "a b|");
	assert_lines("\033[1;31ma\033[0m\xc2\xa0z\033[\n", "a z\033[|");
}

/* Sooner or later a CR is the last byte of one read, and its LF the first of the next. */
static void numbers_stay_right_across_reads(void **state)
{
	enum { COUNT = 200000 };
	char *text = lr_alloc(COUNT, 3);
	struct lr_lines lines;
	struct lr_error error;

	(void)state;
	for (size_t i = 0; i < 3 * COUNT; i++)
		text[i] = "x\r\n"[i % 3];
	assert_int_equal(lr_lines_open_memory(&lines, "text", text, 3 * COUNT, &error), 0);
	assert_false(lr_lines_start_with(&lines, "y", 1));
	while (lr_lines_next(&lines) > 0)
		assert_string_equal(lines.text, "x");
	assert_int_equal(lines.number, COUNT);
	lr_lines_close(&lines);
	free(text);
}

/* Lines of 7 units put every read's end at another place, also between two surrogates. */
static void utf16_is_read_up_to_any_damage(void **state)
{
	enum { COUNT = 100000 };
	static const uint16_t line[] = { 'a', 0xe4, 0x20ac, 0xd83d, 0xde00, '\r', '\n' };
	size_t size = 2 + COUNT * sizeof(line);
	uint8_t *text = lr_alloc(size + 1, 1);
	struct lr_lines lines;
	struct lr_error error;
	int result;

	(void)state;
	for (int big = 0; big < 2; big++) {
		for (size_t i = 0; i < size / 2; i++) {
			uint16_t unit = i ? line[(i - 1) % LR_COUNT(line)] : 0xfeff;

			text[2 * i + big] = unit & 0xff;
			text[2 * i + !big] = unit >> 8;
		}
		assert_int_equal(lr_lines_open_memory(&lines, "text", text, size + big, &error), 0);
		assert_false(lr_lines_start_with(&lines, "SQL", 3));
		while ((result = lr_lines_next(&lines)) > 0)
			assert_string_equal(lines.text, "a\u00e4\u20ac\U0001f600");
		assert_int_equal(lines.number, COUNT);
		assert_int_equal(result, big ? -EINVAL : 0);
		lr_lines_close(&lines);
	}
	assert_non_null(strstr(error.text, "text:100001: the file starts as UTF-16"));
	free(text);
}

static int read_one_line(size_t length, uint64_t size_limit)
{
	char *text = memset(lr_alloc(length, 1), 'x', length);
	struct lr_lines lines;
	struct lr_error error;

	assert_int_equal(lr_lines_open_memory(&lines, "text", text, length, &error), 0);
	assert_int_equal(lr_lines_limit(&lines, size_limit), 0);

	int result = lr_lines_next(&lines);

	lr_lines_close(&lines);
	free(text);
	return result;
}

static void limits_are_exact(void **state)
{
	(void)state;
	assert_int_equal(read_one_line(LR_MAX_LINE, LR_ANY_SIZE), 1);
	assert_int_equal(read_one_line(LR_MAX_LINE + 1, LR_ANY_SIZE), -EINVAL);
	assert_int_equal(read_one_line(100, 100), 1);
	assert_int_equal(read_one_line(101, 100), -EFBIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_come_without_what_editors_and_terminals_add),
		cmocka_unit_test(numbers_stay_right_across_reads),
		cmocka_unit_test(utf16_is_read_up_to_any_damage),
		cmocka_unit_test(limits_are_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
