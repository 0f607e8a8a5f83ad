#include "ibsmctl/policy_tables.h"

enum { LINE_SIZE = 1024 };

struct line {
	char text[LINE_SIZE];
};

static struct line join(const json_t *row, const char *key)
{
	struct line line = { "-" };
	const json_t *item;
	size_t i, used = 0;

	json_array_foreach (json_object_get(row, key), i, item) {
		if (used > LINE_SIZE - 32) {
			sprintf(line.text + used, " ...");
			break;
		}
		used += json_is_string(item) ? sprintf(line.text + used, i ? " %s" : "%s",
						       json_string_value(item))
					     : sprintf(line.text + used, i ? " %.0f" : "%.0f",
						       json_number_value(item));
	}
	return line;
}

static void add_partition_row(struct table *table, const json_t *row)
{
	table_row(table, PLAIN, "%s\t%s\t%.0f\t%s\t%.0f\t%.0f", json_text_at(row, "name"),
		  json_text_at(row, "pkey"), json_number_at(row, "sl"),
		  json_is_true(json_object_get(row, "ipoib")) ? "yes" : "no",
		  json_number_at(row, "full"), json_number_at(row, "limited"));
}

static void add_pkey_row(struct table *table, const json_t *row)
{
	table_row(table, PLAIN, "%.0f\t%s\t%s", json_number_at(row, "ports"),
		  json_text_at(json_object_get(row, "example"), "name"), join(row, "pkeys").text);
}

static void add_map_row(struct table *table, const json_t *row)
{
	table_row(table, PLAIN, "%s%s\t%.0f\t%.0f\t%s", json_text_at(row, "kind"),
		  json_object_get(row, "from") ? ", from a trunk" : "", json_number_at(row, "vls"),
		  json_number_at(row, "ports"), join(row, "map").text);
}

static void add_arbitration_row(struct table *table, const json_t *row)
{
	table_row(table, PLAIN, "%s\t%.0f\t%.0f\t%.0f\t%s\t%s", json_text_at(row, "kind"),
		  json_number_at(row, "vls"), json_number_at(row, "ports"),
		  json_number_at(row, "high_limit"), join(row, "high").text, join(row, "low").text);
}

void print_policy_tables(const json_t *object)
{
	static const struct {
		const char *key, *headings;
		void (*add_row)(struct table *table, const json_t *row);
	} sections[] = {
		{ "partitions", "PARTITION\tP_KEY\t>SL\tIPOIB\t>FULL\t>LIMITED",
		  add_partition_row },
		{ "pkey_tables", ">PORTS\tSUCH AS\tP_KEY TABLE", add_pkey_row },
		{ "sl2vl", "KIND\t>VLS\t>PORTS\tSL2VL, FROM SL 0", add_map_row },
		{ "vlarb", "KIND\t>VLS\t>PORTS\t>LIMIT\tVLARB HIGH\tVLARB LOW",
		  add_arbitration_row },
	};

	for (size_t section = 0; section < LR_COUNT(sections); section++) {
		const json_t *rows = json_object_get(object, sections[section].key), *row;
		size_t i;

		if (!rows)
			continue;
		struct table *table = table_new(sections[section].headings);

		json_array_foreach (rows, i, row)
			sections[section].add_row(table, row);
		table_sort(table);
		putchar('\n');
		table_print(table);
	}
}
