#include "ibsmctl/verdict.h"

#include "libroute/tables/score.h"

#include <stdlib.h>
#include <string.h>

static json_t *json_fault(const struct lr_topology *topology, const struct lr_fault *fault)
{
	static const char *const kinds[] = { [LR_BLACK_HOLE] = "black_hole",
					     [LR_FORWARDING_LOOP] = "forwarding_loop",
					     [LR_CREDIT_LOOP] = "credit_loop" };
	json_t *path = json_array();

	for (uint32_t i = 0; i < fault->lane_count; i++) {
		json_t *hop = json_port(topology, fault->lanes[i].port);

		json_object_set_new(hop, "vl", json_integer(fault->lanes[i].vl));
		json_array_append_new(path, hop);
	}
	return json_pack("{s:s, s:s, s:o, s:o}", "kind", kinds[fault->kind], "severity",
			 fault->refusal ? "error" : "warning", "text", json_text(fault->text),
			 "path", path);
}

void json_add_verdict(json_t *object, const struct lr_topology *topology,
		      const struct lr_verdict *verdict)
{
	json_t *faults = json_array();

	for (uint32_t i = 0; i < verdict->fault_count; i++)
		json_array_append_new(faults, json_fault(topology, &verdict->faults[i]));
	json_object_update_new(
		object,
		json_pack("{s:b, s:I, s:I, s:b, s:b, s:b, s:o}", "verified", verdict->verified,
			  "unreachable", (json_int_t)verdict->unreachable, "unreachable_switch",
			  (json_int_t)verdict->unreachable_switch, "forwarding_loop",
			  verdict->forwarding_loop, "credit_loop", verdict->credit_loop,
			  "credit_loop_switch", verdict->credit_loop_switch, "faults", faults));
}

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
	const json_t *faults = json_object_get(object, "faults"), *fault;
	double hosts = json_number_at(object, "unreachable");
	double others = json_number_at(object, "unreachable_switch");
	size_t i;

	fputs("Proof    ", stdout);
	if (!json_is_true(json_object_get(object, "verified")))
		print_coloured(RED, "refused");
	else if (json_array_size(faults))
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
	json_array_foreach (faults, i, fault) {
		const char *severity = json_text_at(fault, "severity");

		print_coloured(strcmp(severity, "error") ? YELLOW : RED, "%s:", severity);
		printf(" %s\n", json_text_at(fault, "text"));
	}
}

json_t *json_score(const struct lr_routes *routes)
{
	struct lr_score score;

	lr_score(routes, 0, &score);

	json_t *object = json_pack("{s:f, s:i, s:f, s:f, s:I, s:f}", "mean_hops", score.mean_hops,
				   "max_hops", score.max_hops, "stretch", score.stretch,
				   "mean_load", score.mean_load, "max_load",
				   (json_int_t)score.max_load, "ebb", score.ebb);

	if (routes->host_order_count)
		json_object_set_new(object, "shift_bw", json_real(score.shift_bw));
	lr_score_clear(&score);
	return object;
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
