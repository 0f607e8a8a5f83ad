#include "ibsmctl/ask.h"
#include "ibsmctl/times.h"

/* Such as "symbol_errors 70 (+3), link_downs >=255". */
static void list_errors(const json_t *port, char *text, size_t size)
{
	size_t used = snprintf(text, size, "%s", json_flag_at(port, "failing") ? "no answer" : "");

	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++) {
		const char *name = counter_name(counter);
		double total = json_number_at(json_object_get(port, "totals"), name);
		double rise = json_number_at(json_object_get(port, "recent"), name);

		if (total && used < size)
			used += snprintf(text + used, size - used, "%s%s %s%.0f", used ? ", " : "",
					 name, json_lists_at(port, "saturated", name) ? ">=" : "",
					 total);
		if (rise && used < size)
			used += snprintf(text + used, size - used, " (+%.0f)", rise);
	}
}

static void print_counters(const json_t *result)
{
	struct table *table =
		table_new("PORT\tCABLED TO\t>SENT\t>RECEIVED\t>SENDING\t>RECEIVING\tERRORS");
	const json_t *port;
	size_t i;

	json_array_foreach (json_object_get(result, "ports"), i, port) {
		const json_t *totals = json_object_get(port, "totals");
		char errors[1024];

		list_errors(port, errors, sizeof(errors));
		table_row(table, json_object_size(json_object_get(port, "recent")) ? RED : PLAIN,
			  "%s\t%s\t%s\t%s\t%s/s\t%s/s\t%s", place_label(port).text,
			  place_label(json_object_get(port, "peer")).text,
			  bytes_label(json_number_at(totals, "transmit_bytes")).text,
			  bytes_label(json_number_at(totals, "receive_bytes")).text,
			  bytes_label(json_number_at(port, "transmit_rate")).text,
			  bytes_label(json_number_at(port, "receive_rate")).text, errors);
	}
	table_print(table);
	if (!json_flag_at(result, "polling"))
		puts("This daemon polls no counters: only a master does, and not with -s 0 or "
		     "counter_interval 0.");
	else if (!json_number_at(result, "read_ms"))
		puts("The first round of polling has not ended yet.");
	else if (!i)
		printf("No errors to show; %.0f ports were read at %s.\n",
		       json_number_at(result, "polled_ports"),
		       time_label(json_number_at(result, "read_ms")).text);
	else
		printf("Read at %s; (+N) is the rise since %s.\n",
		       time_label(json_number_at(result, "read_ms")).text,
		       time_label(json_number_at(result, "recent_since_ms")).text);
}

static void print_samples(const json_t *result)
{
	struct table *table = table_new("TIME\tPORT\tCOUNTER\t>TOTAL");
	const json_t *sample;
	size_t i;

	json_array_foreach (json_object_get(result, "samples"), i, sample)
		table_row(table, PLAIN, "%s\t%s\t%s\t%.0f",
			  time_label(json_number_at(sample, "time_ms")).text,
			  place_label(json_object_get(sample, "at")).text,
			  json_text_at(sample, "counter"), json_number_at(sample, "total"));
	table_print(table);
	if (!i)
		puts("No error counter has changed since then.");
	if (json_flag_at(result, "more"))
		printf("These are only the last %zu: name a node, or a later time.\n", i);
}

static int show_history(struct call *call)
{
	int64_t since_ms = 0;

	if (option_time(call, "since", &since_ms))
		return EXIT_USAGE;
	if (call->argument_count > 1)
		return lr_fail(&call->error, EXIT_USAGE, "--since takes one name at most");
	return ask_and_print(call, "samples",
			     json_pack("{s:I, s:o}", "since_ms", (json_int_t)since_ms, "name",
				       json_text(call->argument_count ? call->arguments[0] : "")),
			     print_samples);
}

static int run_counters(struct call *call)
{
	if (option_value(call, "since"))
		return show_history(call);

	json_t *arguments = ask_selection(call);

	json_object_set_new(arguments, "all", json_boolean(option_value(call, "all")));
	return ask_and_print(call, "counters", arguments, print_counters);
}

static const struct command_option options[] = {
	{ "all", 0, NULL, "show ports without errors too" },
	{ "since", 0, "TIME", "show how the error counters have changed since then" },
	{ 0 },
};

const struct command counters_command = {
	.name = "counters",
	.usage = "[NAME]...",
	.summary = "Show the traffic and errors of ports that have errors, or of those named",
	.details = NAME_HELP,
	.example = "ibsmctl counters leaf3:17 --since 2h",
	.options = options,
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.most_arguments = UINT32_MAX,
	.run = run_counters,
};
