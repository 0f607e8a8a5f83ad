#include "ibsmctl/times.h"

#include "tests/unit/routed.h"

#include <stdlib.h>
#include <time.h>

/* Returns -1 if the text is refused. */
static int64_t parse(const char *text)
{
	static const struct command_option option = { .name = "at" };
	struct call call = { .given = &(struct given_option){ &option, text }, .given_count = 1 };
	int64_t wall_ms = 0;

	return option_time(&call, "at", &wall_ms) ? -1 : wall_ms;
}

static void dates_are_local_unless_they_have_a_zone(void **state)
{
	(void)state;
	assert_int_equal(parse("2025-03-01T03:00:00Z"), 1740798000000);
	assert_int_equal(parse("2025-03-01 05:00:00.25 +02:00"), 1740798000250);
	assert_int_equal(parse("2025-03-01 04:00"), 1740798000000);
	assert_int_equal(parse("2025-07-01"), 1751320800000);
	assert_int_equal(parse("@1740798000.5"), 1740798000500);
	assert_int_equal(parse("1740798000"), 1740798000000);
}

static void ages_and_times_of_day_lie_in_the_past(void **state)
{
	int64_t before = parse("now"), age = parse("2h"), night = parse("03:00");
	int64_t after = parse("now");
	time_t seconds = night / 1000;
	struct tm local;

	(void)state;
	assert_in_range(age + 7200000, before, after);
	assert_in_range(night, before - 25 * 3600000, after);
	assert_int_equal(localtime_r(&seconds, &local)->tm_hour, 3);
}

static void anything_else_is_refused(void **state)
{
	static const char *const texts[] = {
		"", "3", "2w", "01/02/2025", "2025-04-31", "25:00", "2025-03-01 03:00 pm", "@"
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(texts); i++)
		assert_int_equal(parse(texts[i]), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dates_are_local_unless_they_have_a_zone),
		cmocka_unit_test(ages_and_times_of_day_lie_in_the_past),
		cmocka_unit_test(anything_else_is_refused),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
