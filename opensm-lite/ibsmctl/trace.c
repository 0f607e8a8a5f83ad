#include "ibsmctl/past.h"

/* The daemon keeps from other users what would show the partitions. */
static struct lr_label number_label(const json_t *object, const char *key)
{
	struct lr_label label = { "-" };

	if (json_object_get(object, key))
		snprintf(label.text, sizeof(label.text), "%.0f", json_number_at(object, key));
	return label;
}

static void print_path(const json_t *from, const json_t *to, const json_t *path)
{
	struct table *table = table_new(">HOP\tLEAVES\tENTERS\t>VL\tRATE\t>LOAD");
	const json_t *hop;
	size_t i;

	print_coloured(BOLD, "%s -> %s", place_label(from).text, place_label(to).text);
	printf("  DLID %.0f, SL %s\n", json_number_at(path, "dlid"), number_label(path, "sl").text);
	json_array_foreach (json_object_get(path, "hops"), i, hop)
		table_row(table, PLAIN, "%zu\t%s\t%s\t%s\t%s\t%.0f", i + 1,
			  place_label(json_object_get(hop, "from")).text,
			  place_label(json_object_get(hop, "to")).text,
			  number_label(hop, "vl").text, json_text_at(hop, "rate"),
			  json_number_at(hop, "load"));
	table_print(table);
	if (json_is_null(json_object_get(path, "pkey")))
		print_coloured(RED, "The two share no partition in which they may talk: the packet "
				    "does not arrive.\n");
	else if (!json_flag_at(path, "arrives"))
		print_coloured(RED, "The packet goes no further: it does not arrive.\n");
}

static void print_trace(const json_t *result)
{
	const json_t *near = json_object_get(result, "from"), *far = json_object_get(result, "to");

	print_path(near, far, json_object_get(result, "forward"));
	putchar('\n');
	print_path(far, near, json_object_get(result, "back"));
	print_history_gaps(result);
}

static int run_trace(struct call *call)
{
	json_t *arguments = json_pack("{s:o, s:o}", "from", json_text(call->arguments[0]), "to",
				      json_text(call->arguments[1]));
	json_t *result;
	int status = ask_at(call, "trace", arguments, &result);

	if (status)
		return status;

	bool arrives = json_flag_at(json_object_get(result, "forward"), "arrives") &&
		       json_flag_at(json_object_get(result, "back"), "arrives");

	print_answer(call, result, print_trace);
	return arrives ? EXIT_FINE : EXIT_PROBLEM;
}

const struct command trace_command = {
	.name = "trace",
	.usage = "FROM TO",
	.summary = "Follow the route between two ports hop by hop, in both directions",
	.details = NAME_HELP,
	.example = "ibsmctl trace node017 storage02",
	.options = at_options,
	.shared = TAKES_SOURCE | TAKES_ROUTING,
	.least_arguments = 2,
	.most_arguments = 2,
	.run = run_trace,
};
