#include "ibsmctl/times.h"

#include "libroute/topology/scan.h"

#include <string.h>
#include <time.h>

static bool parse_age(const char *at, int64_t *age_ms)
{
	static const struct {
		const char *name;
		int64_t seconds;
	} units[] = { { "s", 1 }, { "min", 60 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 } };
	uint32_t count;

	scan_char(&at, '-');
	if (!scan_decimal(&at, &count))
		return false;
	for (size_t i = 0; i < LR_COUNT(units); i++) {
		if (scan_word(&at, units[i].name)) {
			scan_word(&at, "ago");
			*age_ms = count * units[i].seconds * 1000;
			return !*at;
		}
	}
	return false;
}

/* The digits after a decimal point, if there is one. */
static int64_t scan_milliseconds(const char **at)
{
	int64_t ms = 0;

	if (scan_char(at, '.'))
		for (int weight = 100; is_digit(**at); weight /= 10)
			ms += (*(*at)++ - '0') * weight;
	return ms;
}

static bool scan_time(const char **at, const char *format, struct tm *time)
{
	struct tm parsed = *time;
	const char *rest = strptime(*at, format, &parsed);

	if (rest) {
		*time = parsed;
		*at = rest;
	}
	return rest;
}

static bool parse_calendar(const char *at, time_t now, int64_t *wall_ms)
{
	struct tm time;

	localtime_r(&now, &time);
	time.tm_hour = time.tm_min = time.tm_sec = 0;
	time.tm_isdst = -1;

	bool dated = scan_time(&at, "%Y-%m-%d", &time);

	if (dated)
		scan_word(&at, "t");
	if (scan_time(&at, " %H:%M", &time))
		scan_time(&at, ":%S", &time);
	else if (!dated)
		return false;

	int64_t ms = scan_milliseconds(&at);
	bool zoned = scan_time(&at, " %z", &time);
	struct tm fields = time;
	time_t seconds = zoned ? timegm(&fields) - time.tm_gmtoff : mktime(&fields);

	/* Conversion turns 31 April into 1 May. */
	if (*at || fields.tm_mday != time.tm_mday)
		return false;
	if (!dated && seconds > now) {
		time.tm_mday--;
		seconds = zoned ? seconds - 86400 : mktime(&time);
	}
	*wall_ms = seconds * INT64_C(1000) + ms;
	return true;
}

int64_t wall_clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

int option_time(struct call *call, const char *name, int64_t *wall_ms)
{
	const char *text = option_value(call, name), *at = text;
	int64_t now_ms = wall_clock_ms(), age_ms = 0;
	uint32_t seconds;

	if (!text)
		return EXIT_FINE;
	if (!strcasecmp(text, "now") || parse_age(text, &age_ms)) {
		*wall_ms = now_ms - age_ms;
		return EXIT_FINE;
	}
	/* A short number alone could be an hour, an age or a year. */
	if ((scan_char(&at, '@') || strspn(at, "0123456789") == 10) &&
	    scan_decimal(&at, &seconds)) {
		*wall_ms = seconds * INT64_C(1000) + scan_milliseconds(&at);
		if (!*at)
			return EXIT_FINE;
	}
	if (parse_calendar(text, now_ms / 1000, wall_ms))
		return EXIT_FINE;
	return lr_fail(&call->error, EXIT_USAGE,
		       "--%s %s: expected a time such as \"2025-03-01 03:00\", 03:00, 2h or "
		       "@1740798000",
		       name, text);
}

int option_window(struct call *call, int64_t *since_ms, int64_t *until_ms)
{
	enum { HALF_A_DAY_S = 12 * 3600 };
	const char *until = option_value(call, "until");

	if (option_time(call, "since", since_ms) || option_time(call, "until", until_ms))
		return EXIT_USAGE;

	int64_t later_ms;

	if (until && *since_ms > *until_ms &&
	    parse_calendar(until, *since_ms / 1000 + HALF_A_DAY_S, &later_ms))
		*until_ms = LR_MAX(*until_ms, later_ms);
	return EXIT_FINE;
}
