#include "libroute/topology/builder.h"

#include "libroute/topology/sets.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { REMOVED = 0xff }; /* in place of a node's type */

struct absent {
	struct lr_end end;
	uint64_t switch_guid;
};

struct lr_builder {
	struct lr_node *nodes;
	struct lr_port *ports;
	struct absent *absent;
	uint32_t node_count, node_capacity;
	uint32_t port_count, port_capacity;
	uint32_t absent_count, absent_capacity;
};

struct lr_builder *lr_builder_new(void)
{
	return lr_alloc(1, sizeof(struct lr_builder));
}

struct lr_builder *lr_builder_with_room(uint32_t node_count, uint32_t port_count)
{
	struct lr_builder *builder = lr_builder_new();

	builder->nodes = lr_resize(NULL, node_count, sizeof(*builder->nodes));
	builder->ports = lr_resize(NULL, port_count, sizeof(*builder->ports));
	builder->node_capacity = node_count;
	builder->port_capacity = port_count;
	return builder;
}

struct lr_builder *lr_builder_from(const struct lr_topology *topology)
{
	struct lr_builder *builder = lr_builder_new();

	builder->node_count = builder->node_capacity = topology->node_count;
	builder->port_count = builder->port_capacity = topology->port_count;
	builder->nodes = lr_copy(topology->nodes, topology->node_count, sizeof(struct lr_node));
	builder->ports = lr_copy(topology->ports, topology->port_count, sizeof(struct lr_port));
	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];

		if (end->port == LR_NONE) {
			lr_builder_add_absent(builder, end->guid, end->lid, end->lmc,
					      topology->nodes[end->sw].guid, end->switch_port);
		} else {
			builder->ports[end->port].lid = end->lid;
			builder->ports[end->port].lmc = end->lmc;
		}
	}
	return builder;
}

void lr_builder_free(struct lr_builder *builder)
{
	if (!builder)
		return;
	free(builder->nodes);
	free(builder->ports);
	free(builder->absent);
	free(builder);
}

uint32_t lr_builder_add_node(struct lr_builder *builder, const struct lr_node *node)
{
	struct lr_node copy = *node; /* it may lie in the array that is about to move */
	uint32_t index = builder->node_count++;

	assert(copy.port_count <= LR_MAX_PORTS);
	copy.first_port = builder->port_count;
	builder->nodes = lr_grow(builder->nodes, index, &builder->node_capacity, sizeof(copy));
	builder->nodes[index] = copy;
	for (uint32_t number = 0; number <= copy.port_count; number++) {
		builder->ports = lr_grow(builder->ports, builder->port_count,
					 &builder->port_capacity, sizeof(struct lr_port));
		builder->ports[builder->port_count++] = (struct lr_port){
			.node = index, .peer = LR_NONE, .end = LR_NONE, .number = number
		};
	}
	return index;
}

struct lr_node *lr_builder_node(struct lr_builder *builder, uint32_t node)
{
	assert(node < builder->node_count);
	return &builder->nodes[node];
}

struct lr_port *lr_builder_port(struct lr_builder *builder, uint32_t node, uint8_t number)
{
	assert(number <= lr_builder_node(builder, node)->port_count);
	return &builder->ports[builder->nodes[node].first_port + number];
}

void lr_builder_connect(struct lr_builder *builder, uint32_t node, uint8_t number,
			uint32_t peer_node, uint8_t peer_number)
{
	struct lr_port *near = lr_builder_port(builder, node, number);
	struct lr_port *far = lr_builder_port(builder, peer_node, peer_number);

	assert(number && peer_number);
	assert(near->peer == LR_NONE ? far->peer == LR_NONE : near->peer == far - builder->ports);
	near->peer = far - builder->ports;
	far->peer = near - builder->ports;
}

void lr_builder_disconnect(struct lr_builder *builder, uint32_t node, uint8_t number)
{
	struct lr_port *port = lr_builder_port(builder, node, number);

	if (number)
		port->state = LR_MIN(port->state, LR_STATE_DOWN);
	if (port->peer == LR_NONE)
		return;

	struct lr_port *far = &builder->ports[port->peer];

	far->state = LR_MIN(far->state, LR_STATE_DOWN);
	far->peer = port->peer = LR_NONE;
}

void lr_builder_remove_node(struct lr_builder *builder, uint32_t node)
{
	for (uint32_t number = 1; number <= lr_builder_node(builder, node)->port_count; number++)
		lr_builder_disconnect(builder, node, number);
	builder->nodes[node].type = REMOVED;
}

void lr_builder_add_absent(struct lr_builder *builder, uint64_t port_guid, uint16_t lid,
			   uint8_t lmc, uint64_t switch_guid, uint8_t switch_port)
{
	builder->absent = lr_grow(builder->absent, builder->absent_count, &builder->absent_capacity,
				  sizeof(struct absent));
	builder->absent[builder->absent_count++] = (struct absent){
		.end = { .guid = port_guid,
			 .port = LR_NONE,
			 .lid = lid,
			 .lmc = lmc,
			 .switch_port = switch_port,
			 .kind = LR_DEST_ABSENT },
		.switch_guid = switch_guid,
	};
}

/* strcasestr would analyse the words afresh for each host. */
static bool names_aggregation_node(const char *name)
{
	static const char words[] = "aggregation node";

	for (; *name; name++)
		if ((*name | 0x20) == *words && !strncasecmp(name, words, sizeof(words) - 1))
			return true;
	return false;
}

static void copy_node(const struct lr_builder *builder, uint32_t origin,
		      struct lr_topology *topology, uint32_t *moved_port)
{
	const struct lr_node *from = &builder->nodes[origin];
	struct lr_node *node = &topology->nodes[topology->node_count];

	*node = *from;
	node->origin = origin;
	node->first_port = topology->port_count;
	node->aggregation |= node->type != LR_NODE_SWITCH && names_aggregation_node(node->name);
	for (uint32_t number = 0; number <= node->port_count; number++) {
		struct lr_port *port = &topology->ports[topology->port_count];

		*port = builder->ports[from->first_port + number];
		port->node = topology->node_count;
		port->number = number;
		port->end = LR_NONE;
		moved_port[from->first_port + number] = topology->port_count++;
	}
	if (node->type == LR_NODE_SWITCH && !topology->ports[node->first_port].guid)
		topology->ports[node->first_port].guid = node->guid;
	topology->node_count++;
}

static void copy_nodes(const struct lr_builder *builder, const struct lr_keyed *by_guid,
		       uint32_t count, struct lr_topology *topology)
{
	uint32_t *moved_port = lr_alloc(builder->port_count, sizeof(*moved_port));

	topology->nodes = lr_resize(NULL, count, sizeof(struct lr_node));
	topology->ports = lr_resize(NULL, builder->port_count, sizeof(struct lr_port));
	for (uint32_t i = 0; i < count; i++)
		if (builder->nodes[by_guid[i].index].type == LR_NODE_SWITCH)
			copy_node(builder, by_guid[i].index, topology, moved_port);
	topology->switch_count = topology->node_count;
	for (uint32_t i = 0; i < count; i++)
		if (builder->nodes[by_guid[i].index].type != LR_NODE_SWITCH)
			copy_node(builder, by_guid[i].index, topology, moved_port);
	for (uint32_t p = 0; p < topology->port_count; p++) {
		struct lr_port *port = &topology->ports[p];

		if (port->peer == LR_NONE)
			continue;
		port->peer = moved_port[port->peer];
		topology->cable_count += port->peer >= p;
	}
	free(moved_port);
}

static int freeze_nodes(const struct lr_builder *builder, struct lr_topology *topology,
			struct lr_error *error)
{
	struct lr_keyed *by_guid = lr_alloc(builder->node_count, sizeof(*by_guid));
	uint32_t count = 0;
	int status = 0;

	for (uint32_t n = 0; n < builder->node_count; n++)
		if (builder->nodes[n].type != REMOVED)
			by_guid[count++] = (struct lr_keyed){ builder->nodes[n].guid, n };
	lr_sort_keyed(by_guid, count);
	copy_nodes(builder, by_guid, count, topology);
	for (uint32_t i = 1; i < count && !status; i++)
		if (by_guid[i].key == by_guid[i - 1].key)
			status = lr_fail(error, -EEXIST,
					 "\"%s\" and \"%s\" share the node GUID 0x%016" PRIx64
					 ": give one of them another",
					 builder->nodes[by_guid[i - 1].index].name,
					 builder->nodes[by_guid[i].index].name, by_guid[i].key);
	free(by_guid);
	if (!status && topology->switch_count > LR_MAX_SWITCHES)
		status = lr_fail(error, -E2BIG,
				 "the fabric has %u switches and the limit is %u: split it",
				 topology->switch_count, LR_MAX_SWITCHES);
	return status;
}

static void find_peer_switches(struct lr_topology *topology)
{
	uint32_t switch_ports = lr_switch_port_count(topology);

	topology->peer_switch = lr_none_array(topology->port_count);
	for (uint32_t p = 0; p < switch_ports; p++)
		if (topology->ports[p].peer != LR_NONE)
			topology->peer_switch[topology->ports[p].peer] = topology->ports[p].node;
}

static uint32_t list_present_ends(const struct lr_topology *topology, struct lr_end *ends)
{
	uint32_t count = 0;

	for (uint32_t p = 0; p < topology->port_count; p++) {
		const struct lr_port *port = &topology->ports[p];
		struct lr_end end = {
			.guid = port->guid, .port = p, .lid = port->lid, .lmc = port->lmc
		};
		bool on_switch = port->node < topology->switch_count;

		if (on_switch ? port->number != 0 : port->peer == LR_NONE)
			continue;
		if (on_switch) {
			end.sw = port->node;
			end.kind = LR_DEST_SWITCH;
		} else {
			end.sw = topology->peer_switch[p];
			end.switch_port = topology->ports[port->peer].number;
			end.kind = topology->nodes[port->node].aggregation ? LR_DEST_AGGREGATION
									   : LR_DEST_HOST;
		}
		ends[count++] = end;
	}
	return count;
}

/* A switch port is one place in the balance: it goes to what is cabled there, or was so last. */
static uint32_t list_absent_ends(const struct lr_builder *builder,
				 const struct lr_topology *topology, struct lr_end *ends)
{
	bool *taken = lr_alloc(lr_switch_port_count(topology), sizeof(*taken));
	uint32_t count = 0;

	for (uint32_t i = builder->absent_count; i--;) {
		struct lr_end end = builder->absent[i].end;

		end.sw = lr_find_switch(topology, builder->absent[i].switch_guid);
		if (end.sw == LR_NONE || !end.switch_port ||
		    end.switch_port > topology->nodes[end.sw].port_count)
			continue;

		uint32_t port = topology->nodes[end.sw].first_port + end.switch_port;

		if (topology->ports[port].peer == LR_NONE && !taken[port])
			ends[count++] = end;
		taken[port] = true;
	}
	free(taken);
	return count;
}

/* Takes ends in GUID order and puts them in the canonical one. */
static void place_ends(struct lr_topology *topology, const struct lr_end *ends,
		       const struct lr_keyed *by_guid, uint32_t count)
{
	struct lr_keyed *by_place = lr_alloc(count, sizeof(*by_place));

	for (uint32_t i = 0; i < count; i++) {
		const struct lr_end *end = &ends[by_guid[i].index];

		by_place[i].key =
			(uint64_t)LR_MIN(end->sw, topology->switch_count) << 8 | end->switch_port;
		by_place[i].index = i;
	}
	lr_sort_keyed(by_place, count);
	topology->end_count = count;
	topology->ends = lr_alloc(count, sizeof(*ends));
	topology->ends_by_guid = lr_alloc(count, sizeof(uint32_t));
	topology->first_end = lr_alloc(topology->switch_count + 1, sizeof(uint32_t));
	for (uint32_t e = 0; e < count; e++) {
		const struct lr_end *end = &ends[by_guid[by_place[e].index].index];

		topology->ends[e] = *end;
		topology->ends_by_guid[by_place[e].index] = e;
		if (end->sw != LR_NONE)
			topology->first_end[end->sw + 1] = e + 1;
		if (end->port != LR_NONE)
			topology->ports[end->port].end = e;
		topology->host_count += end->kind == LR_DEST_HOST;
		topology->end_port_count +=
			end->kind == LR_DEST_HOST || end->kind == LR_DEST_AGGREGATION;
	}
	free(by_place);
}

static int freeze_ends(const struct lr_builder *builder, struct lr_topology *topology,
		       struct lr_error *error)
{
	struct lr_end *ends =
		lr_resize(NULL, topology->port_count + builder->absent_count, sizeof(*ends));
	uint32_t count = list_present_ends(topology, ends);
	uint32_t unique = 0;
	int status = 0;

	count += list_absent_ends(builder, topology, ends + count);

	struct lr_keyed *by_guid = lr_alloc(count, sizeof(*by_guid));

	for (uint32_t i = 0; i < count; i++)
		by_guid[i] = (struct lr_keyed){ ends[i].guid, i };
	lr_sort_keyed(by_guid, count);
	for (uint32_t i = 0; i < count && !status; i++) {
		const struct lr_end *end = &ends[by_guid[i].index];

		if (!unique || by_guid[unique - 1].key != end->guid)
			by_guid[unique++] = by_guid[i];
		else if (end->kind != LR_DEST_ABSENT)
			status = lr_fail(
				error, -EEXIST,
				"%s and %s share the port GUID 0x%016" PRIx64
				": give one of them another",
				lr_port_label(topology, ends[by_guid[unique - 1].index].port).text,
				lr_port_label(topology, end->port).text, end->guid);
	}
	place_ends(topology, ends, by_guid, unique);
	free(by_guid);
	free(ends);
	return status;
}

/*
 * 0 for a cable in service. Of equal ones, that with fewer drained or faulty ends wins: two
 * switches that keep their old trees would close a loop if one carried the other's routes.
 */
static uint64_t reluctance(const struct lr_topology *topology, const struct lr_port *port)
{
	const struct lr_port *far = &topology->ports[port->peer];
	uint32_t avoid = port->avoid | far->avoid;
	bool both_faulty = port->avoid & far->avoid & LR_PORT_FAULTY;

	return avoid ? (avoid * 2 + both_faulty) * 4 + lr_node_is_drained(topology, port->node) +
			       lr_node_is_drained(topology, far->node)
		     : 0;
}

/*
 * Marks both ports of each usable cable. Of the cables to avoid, the fewest join what would be
 * apart, so that a drained switch stays reachable and carries nothing else.
 */
static bool *choose_cables(const struct lr_topology *topology, uint32_t switch_ports)
{
	bool *usable = lr_alloc(switch_ports, sizeof(*usable));
	struct lr_keyed *cables = lr_alloc(switch_ports, sizeof(*cables));
	uint32_t *sets = lr_sets_new(topology->switch_count);
	uint32_t count = 0;

	for (uint32_t p = 0; p < switch_ports; p++) {
		const struct lr_port *port = &topology->ports[p];
		uint32_t peer = topology->peer_switch[p];

		if (peer != LR_NONE && peer > port->node)
			cables[count++] = (struct lr_keyed){ reluctance(topology, port), p };
	}
	lr_sort_keyed(cables, count);
	for (uint32_t i = 0; i < count; i++) {
		const struct lr_port *port = &topology->ports[cables[i].index];

		if (lr_sets_join(sets, port->node, topology->peer_switch[cables[i].index]) ||
		    !cables[i].key)
			usable[cables[i].index] = usable[port->peer] = true;
	}
	free(sets);
	free(cables);
	return usable;
}

void lr_choose_links(struct lr_topology *topology)
{
	uint32_t switch_ports = lr_switch_port_count(topology);
	bool *usable = choose_cables(topology, switch_ports);
	uint32_t *link_of_port = lr_alloc(switch_ports, sizeof(*link_of_port));

	free(topology->first_link);
	free(topology->link_peer);
	free(topology->link_reverse);
	free(topology->link_port);
	topology->link_count = 0;
	topology->first_link = lr_alloc(topology->switch_count + 1, sizeof(uint32_t));
	for (uint32_t p = 0; p < switch_ports; p++) {
		link_of_port[p] = topology->link_count;
		topology->link_count += usable[p];
		topology->first_link[topology->ports[p].node + 1] = topology->link_count;
	}
	topology->link_peer = lr_alloc(topology->link_count, sizeof(uint32_t));
	topology->link_reverse = lr_alloc(topology->link_count, sizeof(uint32_t));
	topology->link_port = lr_alloc(topology->link_count, sizeof(uint8_t));
	for (uint32_t p = 0; p < switch_ports; p++) {
		const struct lr_port *port = &topology->ports[p];

		if (!usable[p])
			continue;
		topology->link_peer[link_of_port[p]] = topology->peer_switch[p];
		topology->link_reverse[link_of_port[p]] = link_of_port[port->peer];
		topology->link_port[link_of_port[p]] = port->number;
	}
	free(link_of_port);
	free(usable);
}

int lr_builder_finish(struct lr_builder *builder, struct lr_topology **topology,
		      struct lr_error *error)
{
	struct lr_topology *frozen = lr_alloc(1, sizeof(*frozen));
	int status;

	atomic_init(&frozen->references, 1);
	status = freeze_nodes(builder, frozen, error);
	if (!status) {
		find_peer_switches(frozen);
		status = freeze_ends(builder, frozen, error);
	}
	lr_builder_free(builder);
	if (status) {
		lr_topology_unref(frozen);
		*topology = NULL;
		return status;
	}
	lr_choose_links(frozen);
	*topology = frozen;
	return 0;
}
