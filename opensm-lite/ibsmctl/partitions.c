#include "ibsmctl/ask.h"

static void print_partitions(const json_t *result)
{
	struct table *table = table_new("P_KEY\tNAME\t>FULL\t>LIMITED\t>SL\tIPOIB");
	const json_t *partitions = json_object_get(result, "partitions"), *partition;
	size_t i;

	json_array_foreach (partitions, i, partition)
		table_row(table, PLAIN, "%s\t%s\t%.0f\t%.0f\t%.0f\t%s",
			  json_text_at(partition, "pkey"), json_text_at(partition, "name"),
			  json_number_at(partition, "full"), json_number_at(partition, "limited"),
			  json_number_at(partition, "sl"),
			  json_flag_at(partition, "ipoib") ? "yes" : "no");
	table_print(table);
	print_members(partitions, "P_KEY", "pkey");
}

static int run_partitions(struct call *call)
{
	return ask_and_print(call, "partitions", ask_selection(call), print_partitions);
}

static const struct command_option options[] = {
	{ "members", 0, NULL, "list the members too" },
	{ 0 },
};

const struct command partitions_command = {
	.name = "partitions",
	.usage = "[NAME]...",
	.summary = "List partitions, or those that some nodes are in",
	.details = NAME_HELP,
	.example = "ibsmctl partitions node017",
	.options = options,
	.shared = TAKES_SOURCE | TAKES_ROUTING,
	.most_arguments = UINT32_MAX,
	.run = run_partitions,
};
