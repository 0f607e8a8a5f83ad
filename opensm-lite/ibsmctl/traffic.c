#include "ibsmctl/past.h"
#include "ibsmctl/times.h"

#include <string.h>

enum { TOP_AS_TEXT = 10, TOP_AS_JSON = 1000, EVENTS_SHOWN = 20, REROUTES_SHOWN = 5 };
enum { USUAL_WINDOW_MS = 3600000 };

/* Ports wait a little in any fabric. */
#define NOTABLE_WAITING 0.01

static struct lr_label share_label(const json_t *link, const char *key)
{
	double percent = 100 * json_number_at(link, key);
	struct lr_label label = { "<0.1%" };

	if (!percent || percent >= 0.1)
		snprintf(label.text, sizeof(label.text), "%.1f%%", percent);
	return label;
}

static void list_notes(const json_t *link, char *text, size_t size)
{
	const char *congestion = json_text_at(link, "congestion");
	const char *notes[] = {
		!strcmp(congestion, "starts") ? ", starts here" : "",
		!strcmp(congestion, "spreads") ? ", spreads here" : "",
		json_flag_at(link, "slow") ? ", slow" : "",
		!strcmp(json_text_at(link, "on_routes"), "at_times") ? ", rerouted" : "",
		json_lists_at(link, "doubts", "unread") ? ", not always read" : "",
		json_lists_at(link, "doubts", "saturated") ? ", counter was full" : "",
		json_lists_at(link, "doubts", "reset") ? ", counter was reset" : "",
		json_lists_at(link, "doubts", "no_waits") ? ", counts no waits" : "",
	};
	size_t used = 0;

	for (size_t i = 0; i < LR_COUNT(notes); i++)
		used += snprintf(text + used, size - used, "%s",
				 notes[i] + (!used && *notes[i] ? strlen(", ") : 0));
}

static void print_links(const char *title, const json_t *links)
{
	struct table *table = table_new("FROM\tTO\tRATE\t>SENT\t>BUSY\t>WAITING\t>ERRORS\tNOTE");
	const json_t *link;
	size_t i;

	json_array_foreach (links, i, link) {
		char notes[256];

		list_notes(link, notes, sizeof(notes));
		table_row(table,
			  json_number_at(link, "errors") || json_flag_at(link, "slow") ? RED
			  : json_number_at(link, "waiting") >= NOTABLE_WAITING	       ? YELLOW
										       : PLAIN,
			  "%s\t%s\t%s\t%s\t%s\t%s\t%.0f\t%s",
			  place_label(json_object_get(link, "from")).text,
			  place_label(json_object_get(link, "to")).text, json_text_at(link, "rate"),
			  bytes_label(json_number_at(link, "transmit_bytes")).text,
			  share_label(link, "busy").text, share_label(link, "waiting").text,
			  json_number_at(link, "errors"), notes);
	}
	if (i)
		print_coloured(BOLD, "\n%s\n", title);
	table_print(table);
}

static void print_start(const json_t *start)
{
	const json_t *to = json_object_get(start, "to");
	double spread = json_number_at(start, "spreads_to");

	printf("Congestion starts at %s -> %s", place_label(json_object_get(start, "from")).text,
	       place_label(to).text);
	if (!strcmp(json_text_at(start, "on_routes"), "never"))
		printf(", off these hosts' routes");
	if (!strcmp(json_text_at(start, "cause"), "full"))
		printf(": the link is %s (%s busy)", json_flag_at(start, "slow") ? "slow" : "full",
		       share_label(start, "busy").text);
	else
		printf(": the %s at its end takes packets too slowly (%s waiting)",
		       json_text_at(to, "type"), share_label(start, "waiting").text);
	if (spread)
		printf("; it spreads to %.0f link%s", spread, plural((uint64_t)spread));
	puts(".");
}

static void print_starts(const json_t *result)
{
	const json_t *starts = json_object_get(result, "starts"), *start;
	double worst = json_number_at(json_array_get(starts, 0), "worst_waiting");
	size_t i;

	putchar('\n');
	if (worst < NOTABLE_WAITING)
		puts(worst ? "No link waited for as much as 1% of the time." : "No link waited.");
	json_array_foreach (starts, i, start)
		if (!i || json_number_at(start, "worst_waiting") >= NOTABLE_WAITING)
			print_start(start);
}

static void print_coverage(const json_t *result)
{
	const json_t *measured = json_object_get(result, "measured");
	const char *routes = json_text_at(result, "routes");
	double hosts = json_number_at(result, "hosts");
	double doubtful = json_number_at(result, "doubtful_count");

	if (hosts && !strcmp(routes, "known"))
		printf("%.0f links on the routes among %.0f host port%s",
		       json_number_at(result, "link_count"), hosts, plural((uint64_t)hosts));
	else
		printf("All %.0f links", json_number_at(result, "link_count"));
	if (json_number_at(measured, "duration_ms"))
		printf(", measured from %s to %s.\n",
		       time_label(json_number_at(measured, "since_ms")).text,
		       time_label(json_number_at(measured, "until_ms")).text);
	else
		puts(". No traffic was recorded in that time.");
	if (*json_text_at(result, "absent"))
		print_coloured(YELLOW, "Not in the fabric in that time: %s\n",
			       json_text_at(result, "absent"));
	if (json_flag_at(measured, "thinned"))
		printf("The history is thinned to periods of up to %.0f minutes.\n",
		       json_number_at(measured, "longest_period_ms") / 60000);
	if (hosts && strcmp(routes, "known") != 0)
		print_coloured(YELLOW, "The routes %s.\n",
			       strcmp(routes, "unknown")
				       ? "changed too often to follow: name a shorter time"
				       : "of that time are not in the history");
	else if (hosts && json_number_at(result, "routes_since_ms") >
				  LR_MAX(json_number_at(result, "since_ms"),
					 json_number_at(measured, "since_ms")))
		print_coloured(YELLOW, "The routes are known only from %s.\n",
			       time_label(json_number_at(result, "routes_since_ms")).text);
	print_history_gaps(result);
	if (doubtful && json_number_at(measured, "duration_ms"))
		print_coloured(YELLOW, "The figures of %.0f link%s may be too low.\n", doubtful,
			       plural((uint64_t)doubtful));
}

static void print_happenings(const json_t *result)
{
	const json_t *reroutes = json_object_get(result, "reroutes");
	const json_t *events = json_object_get(result, "events");
	size_t count = json_array_size(reroutes);

	if (count)
		printf("\nThese routes changed %zu time%s:", count, plural(count));
	for (size_t i = 0; i < LR_MIN(count, REROUTES_SHOWN); i++)
		printf("%s %s", i ? "," : "",
		       time_label(json_number_at(json_array_get(reroutes, i), "time_ms")).text);
	if (count)
		puts(count > REROUTES_SHOWN ? " and later." : ".");
	count = json_array_size(events);
	if (count)
		print_coloured(BOLD, "\nEvents\n");
	for (size_t i = 0; i < LR_MIN(count, EVENTS_SHOWN); i++)
		printf("%s  %s\n",
		       time_label(json_number_at(json_array_get(events, i), "time_ms")).text,
		       json_text_at(json_array_get(events, i), "text"));
	if (count > EVENTS_SHOWN || json_flag_at(result, "more_events"))
		puts("There are more: see ibsmctl events.");
}

static void print_traffic(const json_t *result)
{
	print_coverage(result);
	if (json_number_at(json_object_get(result, "measured"), "duration_ms")) {
		print_starts(result);
		print_links("Most congested", json_object_get(result, "links"));
	}
	print_links("With errors", json_object_get(result, "error_links"));
	print_links("Slower than they should be", json_object_get(result, "slow_links"));
	print_happenings(result);
}

static int run_traffic(struct call *call)
{
	int64_t now_ms = wall_clock_ms(), since_ms = 0, until_ms = now_ms;
	uint64_t top = call->json ? TOP_AS_JSON : TOP_AS_TEXT;

	if (option_window(call, &since_ms, &until_ms) ||
	    option_number(call, "top", UINT32_MAX, &top))
		return EXIT_USAGE;
	until_ms = LR_MIN(until_ms, now_ms);
	if (!option_value(call, "since"))
		since_ms = LR_MAX(until_ms - USUAL_WINDOW_MS, 0);
	if (since_ms > until_ms)
		return lr_fail(&call->error, EXIT_USAGE, "--since is %s, which is after %s",
			       time_label((double)since_ms).text,
			       time_label((double)until_ms).text);

	json_t *arguments = ask_selection(call), *result;

	json_merge(arguments, json_pack("{s:I, s:I, s:I}", "since_ms", (json_int_t)since_ms,
					"until_ms", (json_int_t)until_ms, "top", (json_int_t)top));

	int status = ask_history(call, "traffic", arguments, &result);

	if (!status)
		print_answer(call, result, print_traffic);
	return status;
}

static const struct command_option options[] = {
	{ "since", 0, "TIME", "from then: \"2025-03-01 02:00\", 02:00, or 2h ago; default 1h" },
	{ "until", 0, "TIME", "up to then; default now" },
	{ "top", 0, "N", "list so many links; default 10, and 1000 in JSON" },
	{ 0 },
};

const struct command traffic_command = {
	.name = "traffic",
	.usage = "[HOST]...",
	.summary = "Show congestion, errors and reroutes on the routes that hosts had in some time",
	.details =
		"Without hosts, all links count. Name hosts by a host list, glob, GUID or LID.\n",
	.example = "ibsmctl traffic 'node[001-064]' --since 02:00 --until 03:00",
	.options = options,
	.shared = TAKES_SOURCE,
	.most_arguments = UINT32_MAX,
	.run = run_traffic,
};
