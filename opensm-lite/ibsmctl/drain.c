#include "ibsmctl/ask.h"

static void print_drains(const json_t *result)
{
	struct table *table = table_new("DRAINED\tGUID\tSINCE\tSTATE\tREASON");
	const json_t *drain;
	size_t i;

	json_array_foreach (json_object_get(result, "drains"), i, drain) {
		bool gave_way = json_flag_at(drain, "gave_way");

		table_row(table, gave_way ? RED : PLAIN, "%s\t%s\t%s\t%s\t%s",
			  place_label(drain).text, json_text_at(drain, "guid"),
			  json_flag_at(drain, "configured")
				  ? "by the configuration"
				  : time_label(json_number_at(drain, "since_ms")).text,
			  gave_way			    ? "carries traffic"
			  : json_flag_at(drain, "in_force") ? "in force"
							    : "not in force",
			  json_text_at(drain, "reason"));
	}
	table_sort(table);
	table_print(table);
	if (!i)
		puts("Nothing is drained.");
}

static void print_cost(const json_t *result, bool dry_run)
{
	const json_t *before = json_object_get(result, "before");
	const json_t *after = json_object_get(result, "after");
	double hosts = json_number_at(result, "hosts_cut_off");

	if (hosts > 0)
		print_coloured(YELLOW, "Taking that out cuts off %.0f host port%s: %s\n", hosts,
			       plural((uint64_t)hosts), json_text_at(result, "host_list"));
	if (json_flag_at(result, "manager_cut_off"))
		print_coloured(YELLOW,
			       "This manager is among them: hand over to a standby first.\n");
	if (before && after)
		printf("The busiest link %s %.0f host pairs, against %.0f %s.\n",
		       dry_run ? "would carry" : "carries", json_number_at(after, "max_load"),
		       json_number_at(before, "max_load"), dry_run ? "now" : "before");
	if (dry_run)
		printf("%.0f LFT blocks would be written.\n", json_number_at(result, "blocks"));
}

static void print_outcome(const json_t *result, bool dry_run)
{
	const char *verb = dry_run ? "would be" : "is";
	const json_t *drain;
	size_t i;

	json_array_foreach (json_object_get(result, "drains"), i, drain) {
		if (json_flag_at(drain, "in_force"))
			printf("%s %s drained.\n", place_label(drain).text, verb);
		else if (json_flag_at(drain, "gave_way"))
			print_coloured(RED, "%s %s drained, but still carrying traffic.\n",
				       place_label(drain).text, verb);
		else
			print_coloured(YELLOW,
				       "%s will be drained once this daemon is master; no route "
				       "has moved.\n",
				       place_label(drain).text);
	}
	if (i)
		print_cost(result, dry_run);
}

static void print_drained(const json_t *result)
{
	print_outcome(result, false);
}

static void print_forecast(const json_t *result)
{
	print_outcome(result, true);
}

static void print_undrained(const json_t *result)
{
	const json_t *entry;
	size_t i;

	json_array_foreach (json_object_get(result, "undrained"), i, entry)
		printf("%s is no longer drained.\n", place_label(entry).text);
	json_array_foreach (json_object_get(result, "away"), i, entry)
		print_coloured(YELLOW, "Not back: %s\n", json_text_at(entry, "text"));
}

static json_t *name_argument(const struct call *call)
{
	return json_pack("{s:o}", "name", json_texts(call->arguments, call->argument_count));
}

/* A script goes on to switch it off, so only what is safe succeeds. */
static int judge(struct call *call, const json_t *result)
{
	const json_t *drain;
	size_t i;

	if (json_object_get(result, "error"))
		return lr_fail(&call->error, EXIT_PROBLEM, "%s", json_text_at(result, "error"));
	json_array_foreach (json_object_get(result, "drains"), i, drain)
		if (json_flag_at(drain, "gave_way"))
			return EXIT_PROBLEM;
	return EXIT_FINE;
}

static int run_drain(struct call *call)
{
	bool dry_run = option_value(call, "dry-run"), force = option_value(call, "force");
	const char *reason = option_value(call, "reason");

	if (!call->argument_count && (dry_run || force || reason))
		return lr_fail(&call->error, EXIT_USAGE, "name what is to be drained");
	if (!call->argument_count)
		return ask_and_print(call, "drains", NULL, print_drains);

	json_t *arguments = name_argument(call), *result;

	json_merge(arguments, json_pack("{s:b, s:b, s:o}", "dry_run", dry_run, "force", force,
					"reason", json_text(reason ? reason : "")));

	int status = ask(call, "drain", arguments, &result);

	if (status)
		return status;
	status = judge(call, result);
	print_answer(call, result, dry_run ? print_forecast : print_drained);
	return status;
}

static int run_undrain(struct call *call)
{
	return ask_and_print(call, "undrain", name_argument(call), print_undrained);
}

const struct command drain_command = {
	.name = "drain",
	.usage = "[NAME]...",
	.summary = "Move traffic off cables and switches, or list what is drained",
	.details = "All are one change. It returns once the routes have moved, and fails if any\n"
		   "still carries traffic. Name a cable as NODE:PORT or NODE--NODE.\n",
	.example = "ibsmctl drain 'spine[1-4]' leaf3:17 --reason firmware",
	.options =
		(const struct command_option[]){
			{ "dry-run", 0, NULL, "only show the cost" },
			{ "force", 0, NULL, "also take what hosts hang on, such as a leaf" },
			{ "reason", 0, "TEXT", "a note to show with the drain" },
			{ 0 } },
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.most_arguments = UINT32_MAX,
	.changes = true,
	.run = run_drain,
};

const struct command undrain_command = {
	.name = "undrain",
	.usage = "NAME...",
	.summary = "Let traffic return to cables and switches that are drained or on hold",
	.example = "ibsmctl undrain 'spine[1-4]' leaf3:17",
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.least_arguments = 1,
	.most_arguments = UINT32_MAX,
	.changes = true,
	.run = run_undrain,
};
