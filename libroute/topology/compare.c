#include "libroute/topology/compare.h"

#include <stdlib.h>
#include <string.h>

struct comparison {
	const struct lr_topology *before, *after;
	struct lr_difference *differences;
	uint32_t count, capacity;
	bool *explained; /* [port of after]: its cable is known from before */
};

static void note(struct comparison *comparison, enum lr_difference_kind kind, uint32_t before,
		 uint32_t after)
{
	comparison->differences = lr_grow(comparison->differences, comparison->count,
					  &comparison->capacity, sizeof(*comparison->differences));
	comparison->differences[comparison->count++] =
		(struct lr_difference){ kind, before, after };
}

/* Some formats have no node GUIDs, and ibsim makes up its own port GUIDs. */
static uint32_t find_adapter_port(const struct lr_topology *other, uint64_t node_guid,
				  const struct lr_port *port)
{
	uint32_t node = lr_find_node(other, node_guid), end = lr_find_end(other, port->guid);

	if (node != LR_NONE && node >= other->switch_count &&
	    port->number <= other->nodes[node].port_count &&
	    lr_node_port(other, node, port->number)->end != LR_NONE)
		return other->nodes[node].first_port + port->number;
	return end == LR_NONE || other->ends[end].kind == LR_DEST_SWITCH ? LR_NONE
									 : other->ends[end].port;
}

static bool is_same_port(const struct lr_topology *own, const struct lr_topology *other,
			 uint32_t index)
{
	const struct lr_port *a = &own->ports[index], *b = &other->ports[index];
	bool on_switch = a->node < own->switch_count;

	return own->nodes[a->node].guid == other->nodes[b->node].guid && a->number == b->number &&
	       on_switch == (b->node < other->switch_count) && (on_switch || b->end != LR_NONE);
}

uint32_t lr_counterpart(const struct lr_topology *own, uint32_t index,
			const struct lr_topology *other)
{
	const struct lr_port *port = &own->ports[index];

	/* Mostly, no node has come or gone. */
	if (index < other->port_count && is_same_port(own, other, index))
		return index;
	if (port->node >= own->switch_count)
		return find_adapter_port(other, own->nodes[port->node].guid, port);
	uint32_t sw = lr_find_switch(other, own->nodes[port->node].guid);

	if (sw == LR_NONE || port->number > other->nodes[sw].port_count)
		return LR_NONE;
	return other->nodes[sw].first_port + port->number;
}

/* Adapters come after switches, so this picks their end of a cable. */
static bool names_cable(const struct lr_topology *topology, uint32_t port)
{
	return topology->ports[port].peer < port;
}

static bool same_name(const char *one, const char *other)
{
	/* Some formats drop the blanks around a description. */
	one += strspn(one, " ");
	other += strspn(other, " ");
	for (; *one && *one == *other; one++)
		other++;
	return !one[strspn(one, " ")] && !other[strspn(other, " ")];
}

static void compare_ends(struct comparison *comparison)
{
	const struct lr_topology *before = comparison->before, *after = comparison->after;

	for (const struct lr_end *end = before->ends; end < before->ends + before->end_count;
	     end++) {
		uint32_t now =
			end->port == LR_NONE ? LR_NONE : lr_counterpart(before, end->port, after);

		if (now == LR_NONE && end->kind == LR_DEST_SWITCH)
			note(comparison, LR_LOST, end->port, LR_NONE);
		if (now == LR_NONE)
			continue;
		uint16_t lid = after->ends[after->ports[now].end].lid;

		if (!same_name(before->nodes[before->ports[end->port].node].name,
			       after->nodes[after->ports[now].node].name))
			note(comparison, LR_RENAMED, end->port, now);
		if (end->lid && lid && end->lid != lid)
			note(comparison, LR_NEW_LID, end->port, now);
	}
	for (uint32_t sw = 0; sw < after->switch_count; sw++)
		if (lr_find_switch(before, after->nodes[sw].guid) == LR_NONE)
			note(comparison, LR_ADDED, LR_NONE, after->nodes[sw].first_port);
}

static void match_cable(struct comparison *comparison, uint32_t before, uint32_t after)
{
	const struct lr_port *then = &comparison->before->ports[before];
	const struct lr_port *now = &comparison->after->ports[after];
	uint32_t was = lr_link_mbps(then->lanes, then->speed),
		 is = lr_link_mbps(now->lanes, now->speed);

	comparison->explained[after] = comparison->explained[now->peer] = true;
	if (then->speed && now->speed && was != is)
		note(comparison, is < was ? LR_SLOWED : LR_FASTER, before, after);
}

/* Returns the port in `after` if the same cable is still in it. */
static uint32_t find_unmoved(const struct comparison *comparison, uint32_t port)
{
	const struct lr_topology *before = comparison->before, *after = comparison->after;
	uint32_t near = lr_counterpart(before, port, after);
	uint32_t far = lr_counterpart(before, before->ports[port].peer, after);

	return near != LR_NONE && far != LR_NONE && after->ports[near].peer == far ? near : LR_NONE;
}

/* A switch port that now holds a host has not kept its trunk. */
static bool try_move(struct comparison *comparison, uint32_t port)
{
	const struct lr_topology *after = comparison->after;
	uint32_t now = lr_counterpart(comparison->before, port, after);

	if (now == LR_NONE || after->ports[now].peer == LR_NONE || comparison->explained[now])
		return false;
	if (after->ports[now].node < after->switch_count &&
	    after->ports[after->ports[now].peer].node >= after->switch_count)
		return false;
	note(comparison, LR_MOVED, port, now);
	match_cable(comparison, port, now);
	return true;
}

struct lr_difference *lr_compare_topologies(const struct lr_topology *before,
					    const struct lr_topology *after, uint32_t *count)
{
	struct comparison comparison = { .before = before,
					 .after = after,
					 .explained = lr_alloc(after->port_count, sizeof(bool)) };

	compare_ends(&comparison);
	for (uint32_t port = 0; port < before->port_count; port++) {
		uint32_t now =
			names_cable(before, port) ? find_unmoved(&comparison, port) : LR_NONE;

		if (now != LR_NONE)
			match_cable(&comparison, port, now);
	}
	for (uint32_t port = 0; port < before->port_count; port++) {
		if (!names_cable(before, port) || find_unmoved(&comparison, port) != LR_NONE)
			continue;
		bool trunk = before->ports[port].node < before->switch_count;

		if (!try_move(&comparison, port) &&
		    !(trunk && try_move(&comparison, before->ports[port].peer)))
			note(&comparison, LR_LOST, port, LR_NONE);
	}
	for (uint32_t port = 0; port < after->port_count; port++)
		if (names_cable(after, port) && !comparison.explained[port])
			note(&comparison, LR_ADDED, LR_NONE, port);
	free(comparison.explained);
	*count = comparison.count;
	return comparison.differences;
}
