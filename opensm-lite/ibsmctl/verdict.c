#include "ibsmctl/verdict.h"

#include <string.h>

void print_unjudged(const json_t *object)
{
	const json_t *gap;
	size_t i;

	json_array_foreach (json_object_get(object, "unjudged"), i, gap)
		print_coloured(YELLOW, "%s%s",
			       i ? ", " : "; not judged: ", json_text_at(gap, "text"));
	putchar('\n');
}

static bool lacks_lids(const json_t *object)
{
	const json_t *gap;
	size_t i;

	json_array_foreach (json_object_get(object, "unjudged"), i, gap)
		if (!strcmp(json_text_at(gap, "kind"), "lids"))
			return true;
	return false;
}

void print_verdict(const json_t *object)
{
	const json_t *violations = json_object_get(object, "faults"), *violation;
	double hosts = json_number_at(object, "unreachable");
	double others = json_number_at(object, "unreachable_switch");
	size_t i;

	fputs("Proof    ", stdout);
	if (!json_is_true(json_object_get(object, "verified")))
		print_coloured(RED, "refused");
	else if (json_array_size(violations))
		print_coloured(YELLOW, "verified between hosts, with warnings");
	else if (lacks_lids(object))
		print_coloured(YELLOW, "partial: no fault in what was judged");
	else
		print_coloured(GREEN, "verified%s: every LID is reachable, no credit loop",
			       json_array_size(json_object_get(object, "unjudged")) ? " in part"
										    : "");
	print_unjudged(object);
	if (hosts > 0)
		printf("         unreachable host pairs: %.0f\n", hosts);
	if (others > 0)
		printf("         unreachable pairs with a switch or aggregation node: %.0f\n",
		       others);
	json_array_foreach (violations, i, violation) {
		const char *severity = json_text_at(violation, "severity");

		print_coloured(strcmp(severity, "error") ? YELLOW : RED, "%s:", severity);
		printf(" %s\n", json_text_at(violation, "text"));
	}
}

void print_scores(const json_t *columns)
{
	static const struct {
		const char *key, *label;
		int decimals;
	} rows[] = {
		{ "mean_hops", "hops, mean", 2 },     { "max_hops", "hops, most", 0 },
		{ "stretch", "stretch", 3 },	      { "mean_load", "link load, mean", 1 },
		{ "max_load", "link load, most", 0 }, { "ebb", "effective bisection bandwidth", 3 },
		{ "shift_bw", "shift bandwidth", 3 },
	};
	char line[2048] = "";
	const json_t *column;
	size_t i;

	json_array_foreach (columns, i, column)
		snprintf(strchr(line, '\0'), sizeof(line) - strlen(line), "\t>%s",
			 json_text_at(column, "engine"));

	struct table *table = table_new(line);

	for (size_t row = 0; row < LR_COUNT(rows); row++) {
		bool any = false;

		*line = '\0';
		json_array_foreach (columns, i, column) {
			const json_t *value =
				json_object_get(json_object_get(column, "score"), rows[row].key);

			snprintf(strchr(line, '\0'), sizeof(line) - strlen(line),
				 value ? "\t%.*f" : "\t-", rows[row].decimals,
				 json_number_value(value));
			any = any || value;
		}
		if (any)
			table_row(table, PLAIN, "%s%s", rows[row].label, line);
	}
	putchar('\n');
	table_print(table);
}

void print_compared(const json_t *object, int indent)
{
	const json_t *list = json_object_get(object, "compared"), *one;
	size_t index;

	json_array_foreach (list, index, one)
		printf("%*s%s %s%s: bandwidth %.3f, busiest link %.0f\n", indent, "",
		       index ? "         " : "compared:", json_text_at(one, "engine"),
		       json_is_true(json_object_get(one, "refined")) ? ", refined" : "",
		       json_number_at(one, "ebb"), json_number_at(one, "max_load"));
}
