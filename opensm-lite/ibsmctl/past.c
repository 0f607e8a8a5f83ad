#include "ibsmctl/past.h"

#include "control/client.h"
#include "ibsmctl/daemons.h"
#include "ibsmctl/source.h"
#include "ibsmctl/times.h"
#include "libroute/formats/guid_files.h"
#include "store/store.h"

#include <stdlib.h>
#include <string.h>

enum { GAPS_SHOWN = 10 };

const struct command_option at_options[] = {
	{ "at", 0, "TIME", "as it was then: \"2025-03-01 03:00\", 03:00, or 2h ago" },
	{ 0 },
};

static int ask_files(struct call *call, const char *command, json_t *arguments, char *database,
		     json_t **result)
{
	const char *path = option_value(call, "node-name-map");
	struct view view = { .database = database };
	struct lr_topology *nodes = NULL;
	struct lr_name_map *map = NULL;
	int status =
		refuse_routing_options(call, "does not go with --at: the past had its own routes");

	if (!status)
		status = source_read_names(call, path, &map);
	if (!status && map && store_read_topology(database, STORE_EVER, &nodes, &call->error))
		status = EXIT_USAGE;
	if (nodes)
		json_object_set_new(arguments, "names", names_that_differ(map, nodes));
	if (!status)
		status = ask_view(call, command, json_incref(arguments), &view, result);
	json_decref(arguments);
	lr_topology_unref(nodes);
	lr_name_map_free(map);
	view_clear(&view);
	return status;
}

int ask_history(struct call *call, const char *command, json_t *arguments, json_t **result)
{
	const char *file = option_value(call, "topology"), *folder;

	if (file)
		return ask_files(call, command, arguments, lr_format("%s", file), result);
	if (daemons_choose(call, &folder)) {
		json_decref(arguments);
		return EXIT_USAGE;
	}
	if (control_may_have_daemon(folder))
		return ask(call, command, arguments, result);
	return ask_files(call, command, arguments, lr_format("%s/" STORE_FILE_NAME, folder),
			 result);
}

int ask_at(struct call *call, const char *command, json_t *arguments, json_t **result)
{
	int64_t at_ms = 0, now_ms;
	char twin[32];

	if (!option_value(call, "at"))
		return ask(call, command, arguments, result);

	int status = option_time(call, "at", &at_ms);

	now_ms = wall_clock_ms();
	if (!status && at_ms > now_ms)
		status = lr_fail(&call->error, EXIT_USAGE, "--at %s is yet to come",
				 time_label((double)at_ms).text);
	if (status) {
		json_decref(arguments);
		return status;
	}
	json_object_set_new(arguments, "at_ms", json_integer(at_ms));
	snprintf(twin, sizeof(twin), "%s_at", command);
	return ask_history(call, twin, arguments, result);
}

static const char *explain_gap(const char *reason)
{
	static const char *const texts[][2] = {
		{ "no_counters", "no counters were recorded" },
		{ "not_master",
		  "this manager did not run as master, so the routes may have differed" },
		{ "not_written",
		  "the history could not be written, so the routes may have differed" },
		{ "clock", "the clock was set forward, and earlier times are the old clock's" },
		{ "damaged", "the record is damaged" },
		{ "before_history", "the history of traffic does not reach back so far" },
	};

	for (size_t i = 0; i < LR_COUNT(texts); i++)
		if (!strcmp(reason, texts[i][0]))
			return texts[i][1];
	return reason;
}

void print_history_gaps(const json_t *result)
{
	const json_t *gaps = json_object_get(result, "gaps");
	size_t count = json_array_size(gaps);

	for (size_t i = 0; i < LR_MIN(count, GAPS_SHOWN); i++) {
		const json_t *gap = json_array_get(gaps, i);

		print_coloured(YELLOW, "From %s to %s, %s.\n",
			       time_label(json_number_at(gap, "since_ms")).text,
			       time_label(json_number_at(gap, "until_ms")).text,
			       explain_gap(json_text_at(gap, "reason")));
	}
	if (count > GAPS_SHOWN)
		print_coloured(YELLOW, "There are %zu more gaps: see --json.\n",
			       count - GAPS_SHOWN);
}
