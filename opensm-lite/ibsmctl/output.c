#include "ibsmctl/output.h"

#include "ibsmctl/drafts.h"
#include "ibsmctl/inputs.h"
#include "ibsmctl/times.h"
#include "libroute/topology/names.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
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
	if (!total)
		return;

	static const char bar[] = "####################";
	int width = sizeof(bar) - 1;

	fprintf(stderr, " [%-*.*s] %.0f%%", width, (int)((double)width * done / total), bar,
		100.0 * done / total);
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

bool list_host_of(struct lr_host_list *list, const json_t *place)
{
	const char *name = json_text_at(place, "name");

	if (strcmp(json_text_at(place, "type"), "adapter") != 0 ||
	    strcasestr(name, "Aggregation Node"))
		return false;
	lr_list_host(list, name, json_guid_at(place, "guid"));
	return true;
}

void print_hosts(const char *before, struct lr_host_list *list, const char *after)
{
	char *hosts = lr_host_list_finish(list);

	if (*hosts)
		printf("%s%s%s\n", before, hosts, after);
	free(hosts);
}

void print_counts(const json_t *object)
{
	uint32_t switches = json_number_at(object, "switches");
	uint32_t end_ports = json_number_at(object, "end_ports");
	uint32_t hosts = json_number_at(object, "hosts"), cables = json_number_at(object, "cables");

	printf("Fabric   %u switch%s, %u end port%s (%u host%s), %u cable%s\n", switches,
	       switches == 1 ? "" : "es", end_ports, plural(end_ports), hosts, plural(hosts),
	       cables, plural(cables));
}

int write_output(struct call *call, void (*write_text)(FILE *file, const void *context),
		 const void *context)
{
	const char *path = option_value(call, "out");

	if (path && strcmp(path, "-") != 0) {
		struct drafts *drafts = drafts_new(call);

		return drafts_finish(drafts, drafts_write(drafts, path, write_text, context));
	}
	if (inputs_spare(call, NULL))
		return EXIT_USAGE;
	write_text(stdout, context);
	return EXIT_FINE;
}

struct fabric_text {
	const struct lr_topology *topology;
	void (*write_text)(FILE *file, const struct lr_topology *topology);
};

static void write_fabric_text(FILE *file, const void *context)
{
	const struct fabric_text *text = context;

	text->write_text(file, text->topology);
}

int write_fabric(struct call *call, const struct lr_topology *topology,
		 void (*write_text)(FILE *file, const struct lr_topology *topology))
{
	return write_output(call, write_fabric_text, &(struct fabric_text){ topology, write_text });
}

struct lr_label bytes_label(double bytes)
{
	const char *prefix = " kMGTPE";
	struct lr_label label;

	for (; bytes >= 999.5 && prefix[1]; prefix++)
		bytes /= 1000;
	snprintf(label.text, sizeof(label.text), "%.3g %.*sB", bytes, *prefix != ' ', prefix);
	return label;
}
