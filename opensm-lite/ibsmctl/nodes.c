#include "ibsmctl/ask.h"

#define COLUMNS "NAME\tTYPE\tGUID\t>LID\t>PORT\tRATE\tCABLED TO"

/* The last column is there only if some device has told its version. */
static struct table *start_table(const json_t *nodes)
{
	const json_t *node;
	size_t i;

	json_array_foreach (nodes, i, node)
		if (json_object_get(node, "firmware"))
			return table_new(COLUMNS "\tFIRMWARE");
	return table_new(COLUMNS);
}

static void print_nodes(const json_t *result)
{
	struct table *table = start_table(json_object_get(result, "nodes"));
	const json_t *node, *address;
	size_t i, j;

	json_array_foreach (json_object_get(result, "nodes"), i, node) {
		const char *name = json_text_at(node, "name"), *type = json_text_at(node, "type");
		const char *guid = json_text_at(node, "guid");
		const char *firmware = json_text_at(node, "firmware"), *tab = *firmware ? "\t" : "";

		json_array_foreach (json_object_get(node, "addresses"), j, address) {
			const json_t *peer = json_object_get(address, "peer");
			double lid = json_number_at(address, "lid");

			if (peer)
				table_row(table, PLAIN, "%s\t%s\t%s\t%.0f\t%.0f\t%s\t%s%s%s", name,
					  type, guid, lid, json_number_at(address, "port"),
					  json_text_at(address, "rate"), place_label(peer).text,
					  tab, firmware);
			else
				table_row(table, PLAIN,
					  "%s\t%s\t%s\t%.0f\t\t\t%.0f of %.0f ports%s%s", name,
					  type, guid, lid, json_number_at(node, "cabled_ports"),
					  json_number_at(node, "ports"), tab, firmware);
		}
		if (!j)
			table_row(table, PLAIN, "%s\t%s\t%s", name, type, guid);
	}
	table_print(table);
}

static int run_nodes(struct call *call)
{
	return ask_and_print(call, "nodes", ask_selection(call), print_nodes);
}

const struct command nodes_command = {
	.name = "nodes",
	.usage = "[NAME]...",
	.summary = "List switches, adapters and routers with their addresses",
	.details = NAME_HELP,
	.example = "ibsmctl nodes 'leaf*'",
	.shared = TAKES_SOURCE | TAKES_ROUTING,
	.most_arguments = UINT32_MAX,
	.run = run_nodes,
};
