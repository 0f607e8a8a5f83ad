#include "libroute/topology/topology.h"

#include "libroute/topology/sets.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct lr_topology *lr_topology_ref(struct lr_topology *topology)
{
	atomic_fetch_add(&topology->references, 1);
	return topology;
}

static void free_arrays(struct lr_topology *topology)
{
	free(topology->nodes);
	free(topology->ports);
	free(topology->first_end);
	free(topology->ends_by_guid);
	free(topology->peer_switch);
	free(topology->first_link);
	free(topology->link_peer);
	free(topology->link_reverse);
	free(topology->link_port);
}

void lr_topology_unref(struct lr_topology *topology)
{
	while (topology && atomic_fetch_sub(&topology->references, 1) == 1) {
		struct lr_topology *lender = topology->lender;

		if (!lender)
			free_arrays(topology);
		free(topology->ends);
		free(topology);
		topology = lender;
	}
}

struct lr_topology lr_topology_alias(const struct lr_topology *topology)
{
	size_t first = offsetof(struct lr_topology, switch_count);
	struct lr_topology alias = { .references = 1 };

	/* All but the reference count, which another thread may be changing. */
	memcpy((char *)&alias + first, (const char *)topology + first, sizeof(alias) - first);
	return alias;
}

struct lr_topology *lr_topology_with_ends(struct lr_topology *topology, struct lr_end *ends)
{
	struct lr_topology alias = lr_topology_alias(topology);

	alias.ends = ends;
	alias.lender = lr_topology_ref(topology->lender ? topology->lender : topology);
	return lr_copy(&alias, 1, sizeof(alias));
}

struct lr_topology *lr_topology_copy(const struct lr_topology *topology)
{
	struct lr_topology alias = lr_topology_alias(topology);
	struct lr_topology *copy = lr_copy(&alias, 1, sizeof(alias));
	uint32_t firsts = topology->switch_count + 1;

	copy->lender = NULL;
	copy->nodes = lr_copy(topology->nodes, copy->node_count, sizeof(*copy->nodes));
	copy->ports = lr_copy(topology->ports, copy->port_count, sizeof(*copy->ports));
	copy->ends = lr_copy(topology->ends, copy->end_count, sizeof(*copy->ends));
	copy->first_end = lr_copy(topology->first_end, firsts, sizeof(uint32_t));
	copy->ends_by_guid = lr_copy(topology->ends_by_guid, copy->end_count, sizeof(uint32_t));
	copy->peer_switch = lr_copy(topology->peer_switch, copy->port_count, sizeof(uint32_t));
	copy->first_link = lr_copy(topology->first_link, firsts, sizeof(uint32_t));
	copy->link_peer = lr_copy(topology->link_peer, copy->link_count, sizeof(uint32_t));
	copy->link_reverse = lr_copy(topology->link_reverse, copy->link_count, sizeof(uint32_t));
	copy->link_port = lr_copy(topology->link_port, copy->link_count, sizeof(uint8_t));
	return copy;
}

/* `used` leaves out the padding at the end of each. */
static bool items_equal(const void *a, const void *b, size_t count, size_t size, size_t used)
{
	for (size_t at = 0; at < count * size; at += size)
		if (memcmp((const uint8_t *)a + at, (const uint8_t *)b + at, used) != 0)
			return false;
	return true;
}

bool lr_topology_equal(const struct lr_topology *a, const struct lr_topology *b)
{
	return a->node_count == b->node_count && a->port_count == b->port_count &&
	       a->end_count == b->end_count &&
	       items_equal(a->nodes, b->nodes, a->node_count, sizeof(*a->nodes),
			   offsetof(struct lr_node, no_multicast) + 1) &&
	       items_equal(a->ports, b->ports, a->port_count, sizeof(*a->ports),
			   offsetof(struct lr_port, unmapped) + 1) &&
	       items_equal(a->ends, b->ends, a->end_count, sizeof(*a->ends),
			   offsetof(struct lr_end, kind) + 1);
}

static uint32_t find_node_between(const struct lr_topology *topology, uint64_t guid, uint32_t low,
				  uint32_t high)
{
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (topology->nodes[middle].guid == guid)
			return middle;
		if (topology->nodes[middle].guid < guid)
			low = middle + 1;
		else
			high = middle;
	}
	return LR_NONE;
}

uint32_t lr_find_switch(const struct lr_topology *topology, uint64_t node_guid)
{
	return find_node_between(topology, node_guid, 0, topology->switch_count);
}

uint32_t lr_find_node(const struct lr_topology *topology, uint64_t node_guid)
{
	uint32_t sw = lr_find_switch(topology, node_guid);

	if (sw != LR_NONE)
		return sw;
	return find_node_between(topology, node_guid, topology->switch_count, topology->node_count);
}

uint32_t lr_find_end(const struct lr_topology *topology, uint64_t port_guid)
{
	for (uint32_t low = 0, high = topology->end_count; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		uint32_t end = topology->ends_by_guid[middle];

		if (topology->ends[end].guid == port_guid)
			return end;
		if (topology->ends[end].guid < port_guid)
			low = middle + 1;
		else
			high = middle;
	}
	return LR_NONE;
}

uint32_t lr_find_present_end(const struct lr_topology *topology, uint64_t port_guid)
{
	uint32_t end = lr_find_end(topology, port_guid);

	return end == LR_NONE || topology->ends[end].port == LR_NONE ? LR_NONE : end;
}

uint32_t lr_find_port(const struct lr_topology *topology, uint64_t node_guid, uint8_t number)
{
	uint32_t node = lr_find_node(topology, node_guid);

	if (node == LR_NONE || number > topology->nodes[node].port_count)
		return LR_NONE;
	return topology->nodes[node].first_port + number;
}

uint32_t *lr_match_switches(const struct lr_topology *from, const struct lr_topology *to)
{
	uint32_t *match = lr_alloc(from->switch_count, sizeof(*match));

	for (uint32_t sw = 0; sw < from->switch_count; sw++)
		match[sw] = sw < to->switch_count && to->nodes[sw].guid == from->nodes[sw].guid
				    ? sw
				    : lr_find_switch(to, from->nodes[sw].guid);
	return match;
}

uint32_t *lr_carry_order(const uint32_t *order, const struct lr_topology *old,
			 const struct lr_topology *topology)
{
	uint32_t *queue = lr_alloc(topology->switch_count, sizeof(*queue));
	bool *queued = lr_alloc(topology->switch_count, sizeof(*queued));
	uint32_t count = 0;

	for (uint32_t i = 0; i < old->switch_count; i++) {
		uint32_t was = order[i];
		uint32_t sw = was < old->switch_count
				      ? lr_find_switch(topology, old->nodes[was].guid)
				      : LR_NONE;

		if (sw != LR_NONE && !queued[sw]) {
			queued[sw] = true;
			queue[count++] = sw;
		}
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (!queued[sw])
			queue[count++] = sw;
	free(queued);
	return queue;
}

void *lr_carry_by_link(const struct lr_topology *from, const struct lr_topology *to,
		       const void *values, size_t size)
{
	uint8_t *carried = lr_alloc(to->link_count, size);
	uint32_t *match = lr_match_switches(from, to);

	for (uint32_t sw = 0; sw < from->switch_count; sw++) {
		if (match[sw] == LR_NONE)
			continue;

		uint32_t other = to->first_link[match[sw]], beyond = to->first_link[match[sw] + 1];

		for (uint32_t l = from->first_link[sw]; l < from->first_link[sw + 1]; l++) {
			while (other < beyond && to->link_port[other] < from->link_port[l])
				other++;
			if (other < beyond && to->link_port[other] == from->link_port[l] &&
			    to->link_peer[other] == match[from->link_peer[l]])
				memcpy(carried + other * size, (const uint8_t *)values + l * size,
				       size);
		}
	}
	free(match);
	return carried;
}

uint32_t lr_count_hosts(const struct lr_topology *topology, uint32_t sw)
{
	uint32_t count = 0;

	for (uint32_t e = topology->first_end[sw] + 1; e < topology->first_end[sw + 1]; e++)
		count += topology->ends[e].kind != LR_DEST_AGGREGATION;
	return count;
}

uint32_t *lr_links_by_port(const struct lr_topology *topology)
{
	uint32_t *links = lr_none_array(lr_switch_port_count(topology));

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			links[topology->nodes[sw].first_port + topology->link_port[l]] = l;
	return links;
}

/* One past an end's last unicast LID; 0 if it has none. */
static uint32_t lid_bound(const struct lr_end *end)
{
	if (!end->lid || end->lid >= LR_LID_LIMIT)
		return 0;
	return LR_MIN(end->lid + (1 << end->lmc), LR_LID_LIMIT);
}

uint32_t *lr_ends_by_lid(const struct lr_topology *topology)
{
	uint32_t *owner = lr_none_array(LR_LID_LIMIT);

	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];

		for (uint32_t lid = end->lid; lid < lid_bound(end); lid++)
			owner[lid] = e;
	}
	return owner;
}

uint16_t lr_top_lid(const struct lr_topology *topology)
{
	uint32_t bound = 1;

	for (uint32_t e = 0; e < topology->end_count; e++)
		bound = LR_MAX(bound, lid_bound(&topology->ends[e]));
	return bound - 1;
}

/* Sets of ends: each is named by its first end. */
static uint32_t *join_subnets(const struct lr_topology *topology)
{
	uint32_t *sets = lr_sets_new(topology->end_count);

	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];

		if (end->sw != LR_NONE)
			lr_sets_join(sets, e, topology->first_end[end->sw]);
		else
			lr_sets_join(sets, e, topology->ports[topology->ports[end->port].peer].end);
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			lr_sets_join(sets, topology->first_end[sw],
				     topology->first_end[topology->link_peer[l]]);
	return sets;
}

uint32_t lr_find_subnets(const struct lr_topology *topology, uint32_t *subnet_of_end)
{
	uint32_t *sets = join_subnets(topology);
	uint32_t *size = lr_alloc(topology->end_count, sizeof(*size));
	struct lr_keyed *subnets = lr_alloc(topology->end_count, sizeof(*subnets));
	uint32_t count = 0;

	for (uint32_t e = 0; e < topology->end_count; e++)
		size[lr_sets_find(sets, e)] += topology->ends[e].kind != LR_DEST_ABSENT;
	for (uint32_t e = 0; e < topology->end_count; e++)
		if (size[e])
			subnets[count++] = (struct lr_keyed){ UINT32_MAX - size[e], e };
	lr_sort_keyed(subnets, count);
	for (uint32_t i = 0; i < count; i++)
		subnet_of_end[subnets[i].index] = i;
	for (uint32_t e = 0; e < topology->end_count; e++)
		subnet_of_end[e] = subnet_of_end[lr_sets_find(sets, e)];
	free(subnets);
	free(size);
	free(sets);
	return count;
}

uint32_t lr_count_subnets(const struct lr_topology *topology)
{
	uint32_t *subnet_of_end = lr_alloc(topology->end_count, sizeof(*subnet_of_end));
	uint32_t count = lr_find_subnets(topology, subnet_of_end);

	free(subnet_of_end);
	return count;
}

static const struct {
	const char *name;
	uint32_t lane_mbps;
} speeds[] = {
	[LR_SPEED_UNKNOWN] = { "unknown", 2000 },
	[LR_SDR] = { "SDR", 2000 },
	[LR_DDR] = { "DDR", 4000 },
	[LR_QDR] = { "QDR", 8000 },
	[LR_FDR10] = { "FDR10", 10000 },
	[LR_FDR] = { "FDR", 14000 },
	[LR_EDR] = { "EDR", 25000 },
	[LR_HDR] = { "HDR", 50000 },
	[LR_NDR] = { "NDR", 100000 },
	[LR_XDR] = { "XDR", 200000 },
};

uint32_t lr_link_mbps(uint8_t lanes, uint8_t speed)
{
	return (lanes ? lanes : 4) * speeds[speed < LR_COUNT(speeds) ? speed : 0].lane_mbps;
}

const char *lr_speed_name(uint8_t speed)
{
	return speeds[speed < LR_COUNT(speeds) ? speed : 0].name;
}

struct lr_label lr_node_label(const struct lr_topology *topology, uint32_t node)
{
	struct lr_label label;

	if (topology->nodes[node].guid >= LR_NO_GUID)
		snprintf(label.text, sizeof(label.text), "\"%s\"", topology->nodes[node].name);
	else
		snprintf(label.text, sizeof(label.text), "\"%s\" (0x%016" PRIx64 ")",
			 topology->nodes[node].name, topology->nodes[node].guid);
	return label;
}

struct lr_label lr_port_label(const struct lr_topology *topology, uint32_t port)
{
	struct lr_label label = lr_node_label(topology, topology->ports[port].node);
	size_t used = strlen(label.text);

	snprintf(label.text + used, sizeof(label.text) - used, " port %u",
		 topology->ports[port].number);
	return label;
}

struct lr_label lr_end_label(const struct lr_topology *topology, uint32_t end)
{
	const struct lr_end *subject = &topology->ends[end];
	struct lr_label label;

	if (subject->kind == LR_DEST_SWITCH)
		return lr_node_label(topology, subject->sw);
	if (subject->port != LR_NONE)
		return lr_port_label(topology, subject->port);
	snprintf(label.text, sizeof(label.text), "absent port 0x%016" PRIx64, subject->guid);
	return label;
}
