#include "ibsmctl/output.h"
#include "ibsmctl/source.h"
#include "libroute/topology/compare.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct {
	const char *name;
	bool problem;
} kinds[] = {
	[LR_LOST] = { "lost", true },	     [LR_MOVED] = { "moved", true },
	[LR_SLOWED] = { "slowed", true },    [LR_ADDED] = { "added", false },
	[LR_FASTER] = { "faster", false },   [LR_RENAMED] = { "renamed", false },
	[LR_NEW_LID] = { "new_lid", false },
};

static json_t *json_side(const struct lr_topology *topology, uint32_t index)
{
	if (index == LR_NONE)
		return json_null();
	const struct lr_port *port = &topology->ports[index];
	json_t *side = json_port(topology, index);

	if (port->end != LR_NONE)
		json_object_set_new(side, "lid", json_integer(topology->ends[port->end].lid));
	if (port->peer != LR_NONE) {
		json_object_set_new(side, "peer", json_port(topology, port->peer));
		json_object_set_new(side, "rate", json_string(rate_label(port).text));
	}
	return side;
}

static const char *subject_kind(const struct lr_topology *topology, uint32_t port)
{
	if (topology->ports[port].node >= topology->switch_count)
		return "end_port";
	return topology->ports[port].number ? "cable" : "switch";
}

/* What one side has to say about a difference of this kind. */
static struct lr_label describe(enum lr_difference_kind kind, const struct lr_topology *topology,
				uint32_t index)
{
	struct lr_label label = { "-" };

	if (index == LR_NONE)
		return label;
	const struct lr_port *port = &topology->ports[index];

	if (kind == LR_SLOWED || kind == LR_FASTER)
		return rate_label(port);
	if (kind == LR_RENAMED)
		snprintf(label.text, sizeof(label.text), "%s", topology->nodes[port->node].name);
	else if (kind == LR_NEW_LID)
		snprintf(label.text, sizeof(label.text), "LID %u", topology->ends[port->end].lid);
	else if (port->peer == LR_NONE)
		snprintf(label.text, sizeof(label.text), "present");
	else
		snprintf(label.text, sizeof(label.text), "to %s:%u",
			 topology->nodes[topology->ports[port->peer].node].name,
			 topology->ports[port->peer].number);
	return label;
}

static void add_row(struct table *table, const struct lr_difference *difference,
		    const struct lr_topology *before, const struct lr_topology *after)
{
	const struct lr_topology *side = difference->before == LR_NONE ? after : before;
	uint32_t index = difference->before == LR_NONE ? difference->after : difference->before;
	const struct lr_port *port = &side->ports[index];
	enum lr_difference_kind kind = difference->kind;
	char number[8] = "";

	if (port->number)
		snprintf(number, sizeof(number), ":%u", port->number);
	table_row(table, kinds[kind].problem ? RED : GREEN,
		  "%s\t%s\t%s%s\t0x%016" PRIx64 "\t%s\t%s", kinds[kind].name,
		  subject_kind(side, index), side->nodes[port->node].name, number,
		  side->nodes[port->node].guid, describe(kind, before, difference->before).text,
		  describe(kind, after, difference->after).text);
}

static json_t *json_difference(const struct lr_difference *difference,
			       const struct lr_topology *before, const struct lr_topology *after)
{
	return json_pack("{s:s, s:s, s:o, s:o}", "change", kinds[difference->kind].name, "what",
			 difference->before == LR_NONE ? subject_kind(after, difference->after)
						       : subject_kind(before, difference->before),
			 "before", json_side(before, difference->before), "after",
			 json_side(after, difference->after));
}

static int report(struct call *call, const struct lr_topology *before,
		  const struct lr_topology *after)
{
	struct table *table = table_new("CHANGE\tWHAT\tNAME\tGUID\tBEFORE\tAFTER");
	json_t *changes = json_array();
	uint32_t count;
	struct lr_difference *differences = lr_compare_topologies(before, after, &count);
	bool problem = false;

	for (uint32_t i = 0; i < count; i++) {
		problem = problem || kinds[differences[i].kind].problem;
		if (call->json)
			json_array_append_new(changes,
					      json_difference(&differences[i], before, after));
		else
			add_row(table, &differences[i], before, after);
	}
	table_sort(table);
	table_print(table);
	if (call->json)
		print_json(call, json_pack("{s:b, s:O}", "same", !count, "changes", changes));
	else if (!count)
		puts("No differences.");
	json_decref(changes);
	free(differences);
	return problem ? EXIT_PROBLEM : EXIT_FINE;
}

static int run_diff(struct call *call)
{
	struct lr_topology *before, *after = NULL;
	int status = source_load(call, call->arguments[0], &before);

	if (!status)
		status = source_load(call, call->arguments[1], &after);
	if (!status)
		status = report(call, before, after);
	lr_topology_unref(after);
	lr_topology_unref(before);
	return status;
}

const struct command diff_command = {
	.name = "diff",
	.usage = "BEFORE [AFTER]",
	.summary = "Show what was added, lost, moved or slowed between two topologies",
	.details =
		"The two may be in different formats. Without AFTER, it is the daemon's fabric.\n"
		"The exit status is 1 if anything was lost, moved or slowed.\n",
	.example = "ibnetdiscover | ibsmctl diff last-week.topo -",
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.least_arguments = 1,
	.most_arguments = 2,
	.run = run_diff,
};
