/* The cabling against a plan. */
#include "diag/checks.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/compare.h"
#include "libroute/topology/names.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

static const struct check lost = { "plan_missing", SEVERITY_ERROR, "Parts of the plan are missing",
				   "Power the device, and reseat or replace the cable. If the "
				   "change is meant, save a new plan." };
static const struct check moved = {
	"plan_miswired", SEVERITY_ERROR, "Cables lead elsewhere than planned",
	"Move each cable back. If the change is meant, save a new plan."
};
static const struct check swapped = {
	"plan_miswired", SEVERITY_ERROR, "Cables are swapped",
	"Unplug the two ends that are named first, and exchange them."
};
static const struct check slowed = {
	"plan_slower", SEVERITY_ERROR, "Links are slower than planned",
	"Reseat or replace the cable, then reset the port so that it trains again."
};
static const struct check added = { "plan_extra", SEVERITY_WARNING,
				    "The fabric has parts that the plan lacks",
				    "Remove them, or save a new plan." };

struct named {
	const struct lr_node *node; /* NULL if several have the name */
	UT_hash_handle hh;
};

/* Indexes the nodes that `other` lacks, by name. `entries` has room for all. */
static struct named *index_unmatched(const struct lr_topology *topology,
				     const struct lr_topology *other, struct named *entries)
{
	struct named *table = NULL, *entry;

	for (uint32_t i = 0; i < topology->node_count; i++) {
		const struct lr_node *node = &topology->nodes[i];

		if (lr_find_node(other, node->guid) != LR_NONE)
			continue;
		HASH_FIND_STR(table, node->name, entry);
		if (entry) {
			entry->node = NULL;
			continue;
		}
		entry = &entries[i];
		entry->node = node;
		HASH_ADD_KEYPTR(hh, table, node->name, strlen(node->name), entry);
	}
	return table;
}

static void take_guids(struct lr_builder *builder, uint32_t planned,
		       const struct lr_topology *topology, const struct lr_node *real)
{
	struct lr_node *node = lr_builder_node(builder, planned);

	node->guid = real->guid;
	for (uint32_t number = 0; number <= LR_MIN(node->port_count, real->port_count); number++)
		if (topology->ports[real->first_port + number].guid)
			lr_builder_port(builder, planned, number)->guid =
				topology->ports[real->first_port + number].guid;
}

/*
 * A plan made before delivery, or before a repair, has other GUIDs: where a GUID has no match but
 * the description has exactly one, that is the same node. NULL if that makes GUIDs clash.
 */
static struct lr_topology *match_by_name(const struct lr_topology *expected,
					 const struct lr_topology *topology)
{
	struct named *entries =
		lr_alloc(expected->node_count + topology->node_count, sizeof(*entries));
	struct named *planned = index_unmatched(expected, topology, entries), *twin;
	struct named *real = index_unmatched(topology, expected, entries + expected->node_count);
	struct lr_builder *builder = lr_builder_from(expected);
	struct lr_topology *matched = NULL;
	struct lr_error error;

	for (const struct named *entry = planned; entry; entry = entry->hh.next) {
		if (!entry->node)
			continue;
		HASH_FIND_STR(real, entry->node->name, twin);
		if (twin && twin->node && twin->node->type == entry->node->type)
			take_guids(builder, entry->node - expected->nodes, topology, twin->node);
	}
	HASH_CLEAR(hh, planned);
	HASH_CLEAR(hh, real);
	free(entries);
	return lr_builder_finish(builder, &matched, &error) ? NULL : matched;
}

static void report_part(struct diagnosis *diagnosis, const struct check *check,
			const struct lr_topology *topology, uint32_t index)
{
	const struct lr_port *port = &topology->ports[index];
	struct finding_case *found =
		port->number ? findings_add(diagnosis, check, "the cable %s",
					    cable_phrase(topology, index).text)
			     : findings_add(diagnosis, check, "the switch %s",
					    lr_node_label(topology, port->node).text);

	places_add_cable(found, topology, index);
}

static void report_difference(struct diagnosis *diagnosis, const struct lr_topology *expected,
			      const struct lr_topology *topology,
			      const struct lr_difference *difference)
{
	if (difference->kind == LR_LOST) {
		report_part(diagnosis, &lost, expected, difference->before);
		return;
	}
	if (difference->kind == LR_ADDED) {
		report_part(diagnosis, &added, topology, difference->after);
		return;
	}

	const struct lr_port *then = &expected->ports[difference->before];
	const struct lr_port *now = &topology->ports[difference->after];
	struct finding_case *found = NULL;

	if (difference->kind == LR_MOVED)
		found = findings_add(diagnosis, &moved, "%s leads to %s instead of %s",
				     lr_port_label(topology, difference->after).text,
				     lr_port_label(topology, now->peer).text,
				     lr_port_label(expected, then->peer).text);
	if (difference->kind == LR_SLOWED)
		found = findings_add(diagnosis, &slowed, "%s runs at %s instead of %s",
				     cable_phrase(topology, difference->after).text,
				     rate_label(now).text, rate_label(then).text);
	places_add_cable(found, topology, difference->after);
}

static uint32_t planned_peer(const struct lr_topology *expected, const struct lr_topology *topology,
			     uint32_t port)
{
	uint32_t planned = lr_counterpart(topology, port, expected);
	uint32_t peer = planned == LR_NONE ? LR_NONE : expected->ports[planned].peer;

	return peer == LR_NONE ? LR_NONE : lr_counterpart(expected, peer, topology);
}

/* Two ends are easiest to exchange on one device, then on one host, and then on switches. */
static int nearness(const struct lr_topology *topology, uint32_t one, uint32_t other)
{
	const struct lr_node *a = &topology->nodes[topology->ports[one].node];
	const struct lr_node *b = &topology->nodes[topology->ports[other].node];
	char a_host[LR_NAME_SIZE], b_host[LR_NAME_SIZE];

	lr_host_name(a, a_host);
	lr_host_name(b, b_host);
	if (a == b)
		return 4;
	if (a->type != LR_NODE_SWITCH && lr_is_named(a) && !strcmp(a_host, b_host))
		return 3;
	return (a->type == LR_NODE_SWITCH) + (b->type == LR_NODE_SWITCH);
}

/* Marks the four ports of each pair of cables that one exchange of ends would put right. */
static void report_swaps(struct diagnosis *diagnosis, const struct lr_topology *expected,
			 const struct lr_topology *topology, bool *in_swap)
{
	const struct lr_port *ports = topology->ports;

	for (uint32_t a = 0; a < topology->port_count; a++) {
		uint32_t x = ports[a].peer;
		uint32_t y =
			x == LR_NONE || in_swap[a] ? LR_NONE : planned_peer(expected, topology, a);
		uint32_t b = y == LR_NONE || y == x ? LR_NONE : ports[y].peer;

		if (b == LR_NONE || planned_peer(expected, topology, b) != x)
			continue;

		bool near = nearness(topology, a, b) >= nearness(topology, x, y);
		uint32_t first = near ? a : x, second = near ? b : y;
		struct finding_case *found = findings_add(
			diagnosis, &swapped,
			"swap the cables in %s and %s: the first leads to %s instead of %s",
			lr_port_label(topology, first).text, lr_port_label(topology, second).text,
			lr_port_label(topology, ports[first].peer).text,
			lr_port_label(topology, ports[second].peer).text);

		places_add(found, topology, first);
		places_add(found, topology, second);
		places_add(found, topology, ports[first].peer);
		places_add(found, topology, ports[second].peer);
		in_swap[a] = in_swap[b] = in_swap[x] = in_swap[y] = true;
	}
}

void diag_expect(struct diagnosis *diagnosis, const struct lr_topology *expected,
		 const struct lr_topology *topology)
{
	const struct check *const checks[] = { &lost, &moved, &slowed, &added };
	struct lr_topology *matched = match_by_name(expected, topology);
	uint32_t count;

	expected = matched ? matched : expected;

	struct lr_difference *differences = lr_compare_topologies(expected, topology, &count);
	bool *in_swap = lr_alloc(topology->port_count, sizeof(*in_swap));

	findings_drop(diagnosis, "missing_cable");
	findings_drop(diagnosis, "miswired_cable");
	for (size_t i = 0; i < LR_COUNT(checks); i++)
		findings_checked(diagnosis, checks[i]->name);
	report_swaps(diagnosis, expected, topology, in_swap);
	for (const struct lr_difference *next = differences; next < differences + count; next++) {
		uint32_t port = next->after != LR_NONE
					? next->after
					: lr_counterpart(expected, next->before, topology);

		if (port == LR_NONE || !in_swap[port])
			report_difference(diagnosis, expected, topology, next);
	}
	free(in_swap);
	free(differences);
	lr_topology_unref(matched);
}
