#include "control/client.h"
#include "ibsmctl/ask.h"
#include "ibsmctl/daemons.h"
#include "ibsmctl/source.h"
#include "ibsmctl/times.h"
#include "libroute/formats/guid_files.h"
#include "store/store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LATEST_SHOWN = 100, FOLLOW_PAUSE_US = 200000 };

struct reader {
	struct call *call;
	const char *folder; /* NULL with --topology */
	char *database;
	struct lr_name_map *names;
	int64_t after, since_ms, until_ms;
	json_t *collected; /* for the one object of --json; NULL if each is printed at once */
};

/* The database outlives the daemon, and serves while that is stopped or restarting. */
static int read_page(struct reader *reader, json_t **page)
{
	json_t *arguments = json_pack("{s:I, s:I}", "after", (json_int_t)reader->after, "since_ms",
				      (json_int_t)reader->since_ms);
	int status = EXIT_USAGE;

	if (reader->folder && !control_ask(reader->folder, "events", json_incref(arguments),
					   QUERY_TIMEOUT_S, page, &reader->call->error))
		status = EXIT_FINE;
	else if (!reader->folder || !access(reader->database, R_OK))
		status = ask_view(reader->call, "events", json_incref(arguments),
				  &(struct view){ .database = reader->database }, page);
	json_decref(arguments);
	return status;
}

static void show_event(const struct reader *reader, json_t *event)
{
	const char *severity = json_text_at(event, "severity");
	json_t *place = json_object_get(event, "at");
	const char *mapped = lr_name_map_find(reader->names, json_guid_at(place, "guid"));

	if (mapped)
		json_object_set_new(place, "name", json_text(mapped));
	if (reader->collected) {
		json_array_append(reader->collected, event);
	} else if (reader->call->json) {
		json_dumpf(event, stdout, 0);
		putchar('\n');
	} else {
		print_coloured(!strcmp(severity, "error")     ? RED
			       : !strcmp(severity, "warning") ? YELLOW
							      : PLAIN,
			       "%s  %-14s  %s%s%s\n",
			       time_label(json_number_at(event, "time_ms")).text,
			       json_text_at(event, "kind"), mapped ? place_label(place).text : "",
			       mapped ? ": " : "", json_text_at(event, "text"));
	}
}

static int show_new_events(struct reader *reader)
{
	for (bool more = true; more;) {
		json_t *page, *event;
		size_t i;
		int status = read_page(reader, &page);

		if (status)
			return status;
		json_array_foreach (json_object_get(page, "events"), i, event) {
			reader->after = json_integer_value(json_object_get(event, "id"));
			if (json_integer_value(json_object_get(event, "time_ms")) <=
			    reader->until_ms)
				show_event(reader, event);
		}
		more = i && json_flag_at(page, "more");
		json_decref(page);
	}
	return EXIT_FINE;
}

static int open_reader(struct call *call, struct reader *reader)
{
	const char *file = option_value(call, "topology"),
		   *map = option_value(call, "node-name-map");

	if (option_value(call, "follow") && option_value(call, "until"))
		return lr_fail(&call->error, EXIT_USAGE, "give --follow or --until, not both");
	if (option_window(call, &reader->since_ms, &reader->until_ms) ||
	    source_read_names(call, map, &reader->names) ||
	    (!file && daemons_choose(call, &reader->folder)))
		return EXIT_USAGE;
	if (!option_value(call, "since") && !option_value(call, "until"))
		reader->after = -LATEST_SHOWN;
	reader->database =
		file ? lr_format("%s", file) : lr_format("%s/" STORE_FILE_NAME, reader->folder);
	return EXIT_FINE;
}

static int run_events(struct call *call)
{
	bool follow = option_value(call, "follow");
	struct reader reader = { .call = call,
				 .until_ms = INT64_MAX,
				 .collected = call->json && !follow ? json_array() : NULL };
	int status = open_reader(call, &reader);

	if (!status)
		status = show_new_events(&reader);
	while (!status && follow && !fflush(stdout)) {
		usleep(FOLLOW_PAUSE_US);
		show_new_events(&reader); /* a daemon that is away may return */
	}
	if (!status && reader.collected)
		print_json(call, json_pack("{s:O}", "events", reader.collected));
	json_decref(reader.collected);
	lr_name_map_free(reader.names);
	free(reader.database);
	return status;
}

static const struct command_option options[] = {
	{ "since", 0, "TIME", "all from then on, such as 03:00, 2h or '2025-03-01 03:00'" },
	{ "until", 0, "TIME", "none after then" },
	{ "follow", 'f', NULL, "keep printing new ones; with --json, an object a line" },
	{ 0 },
};

const struct command events_command = {
	.name = "events",
	.usage = "",
	.summary = "Show what has happened to the fabric",
	.details = "Without a time, the last 100 events. --topology takes a fabric.db.\n",
	.example = "ibsmctl events --since 02:55 --until 03:05",
	.options = options,
	.shared = TAKES_SOURCE,
	.run = run_events,
};
