#include "ibsmctl/output.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void print_message(const char *format, ...)
{
	struct lr_error raw, clean;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw.text, sizeof(raw.text), format, arguments);
	va_end(arguments);
	lr_clean_text(clean.text, sizeof(clean.text), raw.text, sizeof(raw.text));
	fflush(stdout);
	fprintf(stderr, "ibsmctl: %s\n", clean.text);
}

static bool is_terminal(int descriptor)
{
	const char *kind = getenv("TERM");

	return isatty(descriptor) && !(kind && !strcmp(kind, "dumb"));
}

void print_coloured(enum colour colour, const char *format, ...)
{
	static const int codes[] = { [BOLD] = 1, [GREEN] = 32, [YELLOW] = 33, [RED] = 31 };
	const char *unwanted = getenv("NO_COLOR");
	bool coloured = colour != PLAIN && !(unwanted && *unwanted) && is_terminal(STDOUT_FILENO);
	va_list arguments;

	if (coloured)
		printf("\033[%dm", codes[colour]);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	if (coloured)
		fputs("\033[0m", stdout);
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void progress_start(struct progress *progress)
{
	*progress =
		(struct progress){ .next_update = is_terminal(STDERR_FILENO) ? seconds_now() + 0.25
									     : INFINITY };
}

void progress_show(void *progress, const char *stage, uint32_t done, uint32_t total)
{
	struct progress *state = progress;
	double now = seconds_now();

	if (now < state->next_update)
		return;
	state->next_update = now + 0.1;
	state->shown = true;
	fprintf(stderr, "\r\033[K%s", stage);
	if (total)
		fprintf(stderr, " %.0f%%", 100.0 * done / total);
}

void progress_erase(struct progress *progress)
{
	if (progress->shown)
		fputs("\r\033[K", stderr);
	progress->shown = false;
}

void print_json(struct call *call, json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
	putchar('\n');
	json_decref(value);
	call->json_printed = true;
}

struct lr_label counts_label(const struct lr_topology *topology)
{
	struct lr_label label;

	snprintf(label.text, sizeof(label.text),
		 "%u switch%s, %u end port%s (%u host%s), %u cable%s", topology->switch_count,
		 topology->switch_count == 1 ? "" : "es", topology->end_port_count,
		 plural(topology->end_port_count), topology->host_count,
		 plural(topology->host_count), topology->cable_count,
		 plural(topology->cable_count));
	return label;
}

int write_output(struct call *call, const struct lr_topology *topology,
		 void (*write_text)(FILE *file, const struct lr_topology *topology))
{
	const char *path = option_value(call, "out");

	if (!path || !strcmp(path, "-")) {
		write_text(stdout, topology);
		return EXIT_FINE;
	}
	FILE *file = fopen(path, "we");

	if (file) {
		write_text(file, topology);
		bool failed = ferror(file);

		if (!fclose(file) && !failed)
			return EXIT_FINE;
	}
	return lr_fail(&call->error, EXIT_USAGE, "cannot write %s: %s", path, strerror(errno));
}
