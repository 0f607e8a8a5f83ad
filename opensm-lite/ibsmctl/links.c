#include "ibsmctl/past.h"

#include <string.h>

static void print_links(const json_t *result)
{
	struct table *table = table_new("FROM\tTO\tRATE\tSTATE\t>LOAD\t>BACK\tNOTE");
	const json_t *link;
	size_t i;

	json_array_foreach (json_object_get(result, "links"), i, link) {
		const char *state = json_text_at(link, "state");
		const char *note = json_flag_at(link, "drained") ? "drained"
				   : json_flag_at(link, "held")	 ? "held"
								 : "";
		bool unknown = !strcmp(state, "unknown");
		char loads[64] = "-\t-";

		if (json_object_get(link, "load"))
			snprintf(loads, sizeof(loads), "%.0f\t%.0f", json_number_at(link, "load"),
				 json_number_at(link, "load_back"));
		table_row(table,
			  !unknown && strcmp(state, "active") != 0 ? RED
			  : *note				   ? YELLOW
								   : PLAIN,
			  "%s\t%s\t%s\t%s\t%s\t%s", place_label(json_object_get(link, "from")).text,
			  place_label(json_object_get(link, "to")).text, json_text_at(link, "rate"),
			  unknown ? "-" : state, loads, note);
	}
	table_print(table);
	print_history_gaps(result);
}

static int run_links(struct call *call)
{
	json_t *result;
	int status = ask_at(call, "links", ask_selection(call), &result);

	if (!status)
		print_answer(call, result, print_links);
	return status;
}

const struct command links_command = {
	.name = "links",
	.usage = "[NAME]...",
	.summary = "List cables with their rate, state and load",
	.details = "A load is the number of host pairs whose route uses the cable, one "
		   "way.\n" NAME_HELP,
	.example = "ibsmctl links spine0",
	.options = at_options,
	.shared = TAKES_SOURCE | TAKES_ROUTING,
	.most_arguments = UINT32_MAX,
	.run = run_links,
};
