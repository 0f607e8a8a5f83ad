#include "ibsmctl/ask.h"

static void print_groups(const json_t *result)
{
	struct table *table = table_new("MGID\tMLID\tP_KEY\t>MTU\t>Gb/s\t>SL\t>MEMBERS\tNOTE");
	const json_t *groups = json_object_get(result, "groups"), *group;
	size_t i;

	json_array_foreach (groups, i, group)
		table_row(table, PLAIN, "%s\t%s\t%s\t%.0f\t%g\t%.0f\t%.0f\t%s",
			  json_text_at(group, "mgid"), json_text_at(group, "mlid"),
			  json_text_at(group, "pkey"), json_number_at(group, "mtu"),
			  json_number_at(group, "mbps") / 1000, json_number_at(group, "sl"),
			  json_number_at(group, "member_count"),
			  json_flag_at(group, "permanent") ? "permanent" : "");
	table_print(table);
	if (!i)
		puts("No multicast groups.");
	print_members(groups, "MGID", "mgid");
}

static int run_groups(struct call *call)
{
	return ask_and_print(call, "groups", ask_selection(call), print_groups);
}

static const struct command_option options[] = {
	{ "members", 0, NULL, "list the members too" },
	{ 0 },
};

const struct command groups_command = {
	.name = "groups",
	.usage = "[NAME]...",
	.summary = "List multicast groups, or those that some nodes have joined",
	.details = NAME_HELP,
	.example = "ibsmctl groups --members",
	.options = options,
	.shared = TAKES_SOURCE | TAKES_ROUTING,
	.most_arguments = UINT32_MAX,
	.run = run_groups,
};
