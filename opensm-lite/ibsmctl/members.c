/* Multicast groups and partitions, with their members. */
#include "ibsmctl/ask.h"

#include <stdlib.h>
#include <string.h>

enum { MEMBERS_FOR_A_LIST = 8 };

static void print_host_lists(const json_t *entry, const char *key)
{
	const json_t *members = json_object_get(entry, "members"), *member;
	json_t *kinds = json_object();
	size_t i;

	json_array_foreach (members, i, member)
		json_object_set_new(kinds, json_text_at(member, "membership"), json_null());
	for (void *at = json_object_iter(kinds); at; at = json_object_iter_next(kinds, at)) {
		const char *kind = json_object_iter_key(at);
		char *heading = lr_format("Hosts of %s, %s: ", json_text_at(entry, key), kind);
		struct lr_host_list hosts = { 0 };

		json_array_foreach (members, i, member)
			if (!strcmp(json_text_at(member, "membership"), kind))
				list_host_of(&hosts, member);
		print_hosts(heading, &hosts, "");
		free(heading);
	}
	json_decref(kinds);
}

/* Of each in the list, which its `key` names. */
static void print_members(const json_t *list, const char *heading, const char *key)
{
	char *headings = lr_format("%s\tMEMBER\tPORT GUID\tMEMBERSHIP", heading);
	struct table *table = table_new(headings);
	const json_t *entry, *member;
	size_t i, j, count = 0;

	json_array_foreach (list, i, entry) {
		json_array_foreach (json_object_get(entry, "members"), j, member)
			table_row(table, PLAIN, "%s\t%s\t%s\t%s", json_text_at(entry, key),
				  place_label(member).text, json_text_at(member, "port_guid"),
				  json_text_at(member, "membership"));
		count += j;
		json_array_foreach (json_object_get(entry, "away"), j, member)
			table_row(table, PLAIN, "%s\t-\t%s\taway", json_text_at(entry, key),
				  json_string_value(member));
		count += j;
	}
	if (count)
		putchar('\n');
	table_print(table);
	json_array_foreach (list, i, entry)
		if (json_array_size(json_object_get(entry, "members")) > MEMBERS_FOR_A_LIST)
			print_host_lists(entry, key);
	free(headings);
}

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
	if (json_flag_at(result, "standby"))
		puts("This daemon is standby: the multicast groups are the master's.");
	else if (!i)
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

static void print_partitions(const json_t *result)
{
	struct table *table = table_new("P_KEY\tNAME\t>FULL\t>LIMITED\t>SL\tIPOIB\tSOURCE");
	const json_t *partitions = json_object_get(result, "partitions"), *partition;
	size_t i;

	json_array_foreach (partitions, i, partition)
		table_row(table, PLAIN, "%s\t%s\t%.0f\t%.0f\t%.0f\t%s\t%s",
			  json_text_at(partition, "pkey"), json_text_at(partition, "name"),
			  json_number_at(partition, "full"), json_number_at(partition, "limited"),
			  json_number_at(partition, "sl"),
			  json_flag_at(partition, "ipoib") ? "yes" : "no",
			  json_text_at(partition, "source"));
	table_print(table);
	print_members(partitions, "P_KEY", "pkey");
}

static int run_partitions(struct call *call)
{
	return ask_and_print(call, "partitions", ask_selection(call), print_partitions);
}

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
