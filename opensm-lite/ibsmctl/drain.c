#include "ibsmctl/ask.h"

static void print_drains(const json_t *result)
{
	struct table *table = table_new("DRAINED\tGUID\tSINCE");
	const json_t *drain;
	size_t i;

	json_array_foreach (json_object_get(result, "drains"), i, drain)
		table_row(table, PLAIN, "%s\t%s\t%s", place_label(drain).text,
			  json_text_at(drain, "guid"),
			  json_flag_at(drain, "configured")
				  ? "by the configuration"
				  : time_label(json_number_at(drain, "since_ms")).text);
	table_sort(table);
	table_print(table);
	if (!i)
		puts("Nothing is drained.");
}

static void print_drained(const json_t *place)
{
	if (json_flag_at(place, "in_force"))
		printf("%s is drained.\n", place_label(place).text);
	else
		print_coloured(
			YELLOW,
			"%s will be drained once this daemon is master; no route has moved.\n",
			place_label(place).text);
}

static void print_undrained(const json_t *place)
{
	printf("%s is no longer drained.\n", place_label(place).text);
}

static json_t *name_argument(const struct call *call)
{
	return json_pack("{s:o}", "name", json_text(call->arguments[0]));
}

static int run_drain(struct call *call)
{
	return call->argument_count
		       ? ask_and_print(call, "drain", name_argument(call), print_drained)
		       : ask_and_print(call, "drains", NULL, print_drains);
}

static int run_undrain(struct call *call)
{
	return ask_and_print(call, "undrain", name_argument(call), print_undrained);
}

const struct command drain_command = {
	.name = "drain",
	.usage = "[CABLE|SWITCH]",
	.summary = "Move traffic off a cable or switch, or list what is drained",
	.details = "It returns once the routes have moved, and refuses to cut a host off.\n"
		   "Name a cable as NODE:PORT or NODE--NODE.\n",
	.example = "ibsmctl drain leaf3:17",
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.most_arguments = 1,
	.changes = true,
	.run = run_drain,
};

const struct command undrain_command = {
	.name = "undrain",
	.usage = "CABLE|SWITCH",
	.summary = "Let traffic return to a drained cable or switch",
	.example = "ibsmctl undrain leaf3:17",
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.least_arguments = 1,
	.most_arguments = 1,
	.changes = true,
	.run = run_undrain,
};
