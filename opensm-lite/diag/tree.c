/*
 * Missing and miswired cables, from a tree's own regularity: the switches of a family vote on how
 * many cables lead to each parent.
 */
#include "diag/checks.h"
#include "libroute/topology/sets.h"
#include "libroute/topology/shape.h"
#include "model/absences.h"

#include <stdio.h>
#include <stdlib.h>

static const struct check missing = {
	"missing_cable", SEVERITY_WARNING, "Cables are missing from the tree",
	"Hosts below them have less bandwidth. Reseat or replace each cable; "
	"if the tree is meant to be so, give the plan with --expect."
};
static const struct check miswired = {
	"miswired_cable", SEVERITY_WARNING, "Cables do not fit the tree",
	"Move each to where its neighbours lead, which a missing cable often shows; "
	"if the tree is meant to be so, give the plan with --expect."
};

enum { SLIPS = 2 }; /* so many wrong cables on one switch are never taken for a design */

struct family {
	struct diagnosis *diagnosis;
	const struct lr_shape *shape;
	struct roster gone; /* the trunks that the check `missing` reports */
	const struct lr_keyed *members;
	uint32_t member_count;
	uint32_t *column; /* [switch]: its place in `parents`, or LR_NONE */
	uint32_t *parents;
	uint32_t parent_count;
	uint8_t *cables; /* [member * parent_count + parent] */
	uint8_t *usual;	 /* [parent] */
};

/* How one member compares with the vote. */
struct standing {
	uint32_t total, lacking, extra;
	bool even; /* the same number of cables to each usual parent, and none elsewhere */
};

static uint8_t *cables_of(const struct family *family, uint32_t member)
{
	return family->cables + (size_t)member * family->parent_count;
}

/* The larger in a tie. */
static uint8_t commonest(const uint32_t votes[LR_MAX_PORTS + 1])
{
	uint8_t best = 0;

	for (uint32_t value = 1; value <= LR_MAX_PORTS; value++)
		if (votes[value] >= votes[best])
			best = value;
	return best;
}

static void take_vote(struct family *family)
{
	const struct lr_shape *shape = family->shape;

	family->parent_count = 0;
	for (uint32_t i = 0; i < family->member_count; i++)
		LR_FOR_EACH_TRUNK (shape->topology, family->members[i].index, port, peer)
			if (lr_is_parent(shape, family->members[i].index, peer) &&
			    family->column[peer] == LR_NONE) {
				family->column[peer] = family->parent_count;
				family->parents[family->parent_count++] = peer;
			}
	family->cables = lr_alloc(family->member_count, family->parent_count);
	for (uint32_t i = 0; i < family->member_count; i++)
		LR_FOR_EACH_TRUNK (shape->topology, family->members[i].index, port, peer)
			if (family->column[peer] != LR_NONE)
				cables_of(family, i)[family->column[peer]]++;
	for (uint32_t parent = 0; parent < family->parent_count; parent++) {
		uint32_t votes[LR_MAX_PORTS + 1] = { 0 };

		for (uint32_t i = 0; i < family->member_count; i++)
			votes[cables_of(family, i)[parent]]++;
		family->usual[parent] = commonest(votes);
		/* One with hosts may be a side branch that only a few leaves are meant to reach. */
		if (shape->hosts[family->parents[parent]] && 3 * votes[0] > family->member_count)
			family->usual[parent] = 0;
	}
}

static struct standing standing_of(const struct family *family, uint32_t member)
{
	const uint8_t *cables = cables_of(family, member);
	struct standing standing = { .even = family->parent_count > 1 };
	uint8_t each = 0;

	for (uint32_t parent = 0; parent < family->parent_count; parent++) {
		uint8_t usual = family->usual[parent];

		standing.total += cables[parent];
		standing.lacking += usual - LR_MIN(usual, cables[parent]);
		standing.extra += cables[parent] - LR_MIN(usual, cables[parent]);
		each = each ? each : cables[parent];
		standing.even &= usual ? each && cables[parent] == each : !cables[parent];
	}
	return standing;
}

/* The free port of `sw` that other members use for that parent, or LR_NONE. */
static uint32_t likely_port(const struct family *family, uint32_t sw, uint32_t parent)
{
	const struct lr_topology *topology = family->shape->topology;
	uint32_t votes[LR_MAX_PORTS + 1] = { 0 };

	for (uint32_t i = 0; i < family->member_count; i++)
		LR_FOR_EACH_TRUNK (topology, family->members[i].index, port, peer) {
			uint8_t number = topology->ports[port].number;

			votes[number] += peer == parent &&
					 number <= topology->nodes[sw].port_count &&
					 lr_node_port(topology, sw, number)->peer == LR_NONE;
		}

	uint8_t number = commonest(votes);

	return 2 * votes[number] >= family->member_count ? topology->nodes[sw].first_port + number
							 : LR_NONE;
}

/* How many of those led to that parent; or with LR_NONE, to anything but a child. */
static uint32_t count_gone(const struct family *family, uint32_t member, uint32_t parent)
{
	const struct lr_topology *topology = family->shape->topology;
	uint32_t sw = family->members[member].index, count = 0;
	uint64_t guid = topology->nodes[sw].guid;

	for (uint32_t i = 0; i < family->gone.cable_count; i++) {
		const struct roster_cable *cable = &family->gone.cables[i];

		if (cable->node_guid != guid && cable->peer_guid != guid)
			continue;

		uint32_t far = lr_find_switch(
			topology, cable->node_guid == guid ? cable->peer_guid : cable->node_guid);

		count += parent != LR_NONE
				 ? far == parent
				 : far == LR_NONE || !lr_is_parent(family->shape, far, sw);
	}
	return count;
}

static void report_missing(const struct family *family, uint32_t member, uint32_t column)
{
	const struct lr_topology *topology = family->shape->topology;
	uint32_t sw = family->members[member].index, parent = family->parents[column];
	uint32_t port = likely_port(family, sw, parent), have = cables_of(family, member)[column];
	char hint[48] = "";

	if (have + count_gone(family, member, parent) >= family->usual[column])
		return;
	if (port != LR_NONE)
		snprintf(hint, sizeof(hint), "; its port %u is down", topology->ports[port].number);

	struct finding_case *found = findings_add(
		family->diagnosis, &missing, "%s has %u cable%s to %s, where its peers have %u%s",
		lr_node_label(topology, sw).text, have, have == 1 ? "" : "s",
		lr_node_label(topology, parent).text, family->usual[column], hint);

	places_add(found, topology, port == LR_NONE ? topology->nodes[sw].first_port : port);
	places_add(found, topology, topology->nodes[parent].first_port);
}

/* Of parallel cables, the one on a port that most members use for another parent. */
static void report_extra(const struct family *family, uint32_t member, uint32_t column)
{
	const struct lr_topology *topology = family->shape->topology;
	uint32_t sw = family->members[member].index, odd = 0, fewest = UINT32_MAX;

	LR_FOR_EACH_TRUNK (topology, sw, port, peer) {
		uint32_t alike = 0, number = topology->ports[port].number;

		if (peer != family->parents[column])
			continue;
		for (uint32_t i = 0; i < family->member_count; i++) {
			uint32_t other = family->members[i].index;

			alike += lr_next_switch(topology, other, number) == peer;
		}
		if (alike < fewest) {
			fewest = alike;
			odd = port;
		}
	}
	places_add_cable(findings_add(family->diagnosis, &miswired,
				      "%s: cables between these two: %u, where peers have %u",
				      cable_phrase(topology, odd).text,
				      cables_of(family, member)[column], family->usual[column]),
			 topology, odd);
}

/* Whether most of a parent's other children are of another family. */
static bool is_foreign(const struct family *family, uint32_t parent)
{
	const struct lr_shape *shape = family->shape;
	uint32_t own = 0, others = 0;

	LR_FOR_EACH_TRUNK (shape->topology, parent, port, peer)
		if (lr_is_parent(shape, peer, parent))
			*(shape->family[peer] == family->members->key ? &own : &others) += 1;
	return others > own;
}

/* Storage leaves often get half as many uplinks, and a management branch goes its own way. */
static bool is_of_another_design(struct standing standing)
{
	return standing.even || standing.extra == standing.total ||
	       (standing.extra > SLIPS && 2 * standing.extra >= standing.total);
}

static void hold_against_vote(const struct family *family, uint32_t member)
{
	struct standing standing = standing_of(family, member);
	const uint8_t *cables = cables_of(family, member);

	if (is_of_another_design(standing))
		return;
	for (uint32_t column = 0; column < family->parent_count; column++) {
		uint8_t usual = family->usual[column];

		if (cables[column] < usual)
			report_missing(family, member, column);
		else if (cables[column] > usual &&
			 (usual ? standing.lacking : is_foreign(family, family->parents[column])))
			report_extra(family, member, column);
	}
}

static void hold_against_total(const struct family *family, uint32_t member, uint32_t usual)
{
	const struct lr_topology *topology = family->shape->topology;
	struct standing standing = standing_of(family, member);
	uint32_t sw = family->members[member].index;

	if (!standing.even && standing.total + count_gone(family, member, LR_NONE) < usual)
		places_add(findings_add(family->diagnosis, &missing,
					"%s has %u uplinks, where its peers have %u",
					lr_node_label(topology, sw).text, standing.total, usual),
			   topology, topology->nodes[sw].first_port);
}

/* Where uplinks do not divide evenly among the parents, only their number is regular. */
static void check_family(struct family *family)
{
	uint32_t totals[LR_MAX_PORTS + 1] = { 0 }, exact = 0, rewired = 0;
	uint32_t count = family->member_count;

	take_vote(family);
	for (uint32_t i = 0; i < count; i++) {
		struct standing standing = standing_of(family, i);

		totals[standing.total]++;
		exact += !standing.lacking && !standing.extra;
		rewired += standing.lacking && standing.extra;
	}

	uint8_t total = commonest(totals);
	bool patterned = rewired <= LR_MAX(count / 3, count < 4 ? 1U : 2U) &&
			 (exact || 3 * totals[total] < 2 * count);

	for (uint32_t i = 0; i < count; i++) {
		if (patterned)
			hold_against_vote(family, i);
		else if (2 * totals[total] > count)
			hold_against_total(family, i, total);
	}
	for (uint32_t parent = 0; parent < family->parent_count; parent++)
		family->column[family->parents[parent]] = LR_NONE;
	free(family->cables);
}

static struct roster list_gone_trunks(const struct view *view)
{
	struct roster gone = { 0 };

	for (uint32_t i = 0; view->intent && i < view->intent->roster.cable_count; i++) {
		const struct roster_cable *cable = &view->intent->roster.cables[i];

		if (!cable->port_guid && cable_is_missing(view, cable))
			roster_add_cable(&gone, cable);
	}
	return gone;
}

static void check_families(struct diagnosis *diagnosis, const struct view *view,
			   const struct lr_shape *shape)
{
	uint32_t count = shape->topology->switch_count;
	struct lr_keyed *order = lr_alloc(count, sizeof(*order));
	struct family family = { .diagnosis = diagnosis,
				 .shape = shape,
				 .gone = list_gone_trunks(view),
				 .column = lr_none_array(count),
				 .parents = lr_alloc(count, sizeof(uint32_t)),
				 .usual = lr_alloc(count, 1) };

	for (uint32_t sw = 0; sw < count; sw++)
		order[sw] = (struct lr_keyed){ shape->family[sw], sw };
	lr_sort_keyed(order, count);
	for (uint32_t first = 0, next = 0; first < count; first = next) {
		while (next < count && order[next].key == order[first].key)
			next++;
		family.members = order + first;
		family.member_count = next - first;
		check_family(&family);
	}
	roster_clear(&family.gone);
	free(family.usual);
	free(family.parents);
	free(family.column);
	free(order);
}

static void check_strays(struct diagnosis *diagnosis, const struct lr_shape *shape)
{
	const struct lr_topology *topology = shape->topology;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		LR_FOR_EACH_TRUNK (topology, sw, port, peer) {
			const char *how = shape->level[sw] != shape->level[peer] ? "skips a level"
					  : shape->level[sw] ? "joins two switches of one level"
							     : "joins two leaves";

			if (peer > sw && !lr_is_parent(shape, sw, peer) &&
			    !lr_is_parent(shape, peer, sw))
				places_add_cable(findings_add(diagnosis, &miswired, "%s %s",
							      cable_phrase(topology, port).text,
							      how),
						 topology, port);
		}
}

void check_tree(struct diagnosis *diagnosis, const struct view *view)
{
	struct lr_shape shape = lr_shape_find(view->topology);

	if (shape.tree) {
		findings_checked(diagnosis, missing.name);
		findings_checked(diagnosis, miswired.name);
		check_strays(diagnosis, &shape);
		check_families(diagnosis, view, &shape);
	}
	lr_shape_clear(&shape);
}
