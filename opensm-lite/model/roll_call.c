#include "model/roll_call.h"

#include "libroute/topology/names.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

/* Where one end of a remembered cable is now. Each may be LR_NONE. */
struct spot {
	uint32_t node, port;
};

/* A remembered cable that is not in the topology. */
struct loss {
	const struct roster_cable *was;
	struct roster_cable is;
	struct spot ends[2];
	bool settled; /* it has moved, or is forgotten */
};

enum use { UNKNOWN_CABLE, SAME_CABLE, MOVED_CABLE };

struct call {
	const struct roster *roster;
	const struct lr_topology *topology;
	int64_t now_ms;
	struct roster_change change;
	struct loss *losses;
	uint32_t loss_count, loss_capacity;
	uint8_t *uses;	      /* [port]: enum use */
	bool *placed;	      /* [node]: it has a cable as before, or has replaced another */
	uint64_t *successors; /* [node of the roster]: found by this call */
};

static struct spot find_spot(const struct lr_topology *topology, uint64_t guid, uint8_t number)
{
	uint32_t node = lr_find_node(topology, guid);
	bool exists = node != LR_NONE && number <= topology->nodes[node].port_count;

	return (struct spot){ node, exists ? topology->nodes[node].first_port + number : LR_NONE };
}

static void locate(const struct call *call, struct loss *loss)
{
	loss->ends[0] = find_spot(call->topology, loss->is.node_guid, loss->is.port);
	loss->ends[1] = find_spot(call->topology, loss->is.peer_guid, loss->is.peer_port);
}

static uint32_t peer_of(const struct call *call, uint32_t port)
{
	return port == LR_NONE ? LR_NONE : call->topology->ports[port].peer;
}

static bool is_switch(const struct call *call, uint32_t node)
{
	return node < call->topology->switch_count;
}

static bool is_aggregation(const struct call *call, uint32_t node)
{
	return node != LR_NONE && call->topology->nodes[node].aggregation;
}

static void use(struct call *call, uint32_t port, enum use use)
{
	if (!call->uses[port])
		call->uses[port] = call->uses[peer_of(call, port)] = use;
}

static void turn(struct roster_cable *cable)
{
	struct roster_cable was = *cable;

	cable->node_guid = was.peer_guid;
	cable->port = was.peer_port;
	cable->peer_guid = was.node_guid;
	cable->peer_port = was.port;
}

static bool is_backwards(const struct roster_cable *cable)
{
	return cable->node_guid != cable->peer_guid ? cable->node_guid > cable->peer_guid
						    : cable->port > cable->peer_port;
}

/* Saves the cable in that port, if the port is its first end. */
static void save_cable(struct call *call, uint32_t index)
{
	const struct lr_topology *topology = call->topology;
	const struct lr_port *port = &topology->ports[index], *peer = &topology->ports[port->peer];
	struct roster_cable cable = { .node_guid = topology->nodes[port->node].guid,
				      .peer_guid = topology->nodes[peer->node].guid,
				      .port = port->number,
				      .peer_port = peer->number,
				      .port_guid = is_switch(call, port->node) ? 0 : port->guid };
	bool alike = is_switch(call, port->node) == is_switch(call, peer->node);

	if (!is_aggregation(call, port->node) &&
	    (alike ? !is_backwards(&cable) : is_switch(call, peer->node)))
		roster_add_cable(&call->change.saved, &cable);
}

static void find_losses(struct call *call)
{
	for (uint32_t i = 0; i < call->roster->cable_count; i++) {
		struct loss loss = { .was = &call->roster->cables[i],
				     .is = call->roster->cables[i] };
		const struct spot *ends = loss.ends;

		locate(call, &loss);
		loss.settled = is_aggregation(call, ends[0].node);
		if (!loss.settled && ends[1].port != LR_NONE &&
		    peer_of(call, ends[0].port) == ends[1].port) {
			use(call, ends[0].port, SAME_CABLE);
			call->placed[ends[0].node] = call->placed[ends[1].node] = true;
			if (loss.was->gone_ms)
				save_cable(call, ends[0].port);
			continue;
		}
		if (!loss.is.gone_ms)
			loss.is.gone_ms = call->now_ms;
		call->losses =
			lr_grow(call->losses, call->loss_count, &call->loss_capacity, sizeof(loss));
		call->losses[call->loss_count++] = loss;
	}
}

/* The roster's record of the node at that end, if that is absent; or LR_NONE. */
static uint32_t absentee(const struct call *call, const struct loss *loss, int end)
{
	const struct roster_node *node =
		loss->ends[end].node != LR_NONE
			? NULL
			: roster_find(call->roster, end ? loss->is.peer_guid : loss->is.node_guid);

	return node ? (uint32_t)(node - call->roster->nodes) : LR_NONE;
}

/* A spare switch may have been tried out elsewhere. A host that changes ports is still itself. */
static bool may_replace(const struct call *call, uint32_t index, const struct roster_node *old)
{
	const struct lr_node *node = &call->topology->nodes[index];
	const struct roster_node *known = roster_find(call->roster, node->guid);

	return node->type == old->type && !node->aggregation && !call->placed[index] &&
	       (is_switch(call, index) || !known || known->successor ||
		(lr_is_named(node) && !strcmp(node->name, old->name)));
}

static uint32_t count_cables(const struct call *call, uint32_t node)
{
	const struct lr_topology *topology = call->topology;
	uint32_t count = 0;

	for (uint32_t number = 1; number <= topology->nodes[node].port_count; number++) {
		uint32_t peer = lr_node_port(topology, node, number)->peer;

		count += peer != LR_NONE && !is_aggregation(call, topology->ports[peer].node);
	}
	return count;
}

/* For each cable of an absent node: its record, then who is at the far port now, or LR_NONE. */
static struct lr_keyed *cast_votes(const struct call *call, uint32_t *count)
{
	struct lr_keyed *votes = lr_alloc(2 * (size_t)call->loss_count, sizeof(*votes));

	for (uint32_t i = 0; i < 2 * call->loss_count; i++) {
		const struct loss *loss = &call->losses[i / 2];
		uint32_t old = absentee(call, loss, i % 2);
		uint32_t port = peer_of(call, loss->ends[!(i % 2)].port);
		uint32_t node = port == LR_NONE ? LR_NONE : call->topology->ports[port].node;

		if (old != LR_NONE)
			votes[(*count)++].key = (uint64_t)old << 32 | node;
	}
	lr_sort_keyed(votes, *count);
	return votes;
}

static bool is_trunk_between_present(const struct call *call, const struct loss *loss)
{
	return is_switch(call, loss->ends[0].node) && is_switch(call, loss->ends[1].node);
}

/* A switch that takes another's place is not expected in its old one. */
static void leave_old_place(struct call *call, uint32_t node)
{
	for (uint32_t i = 0; i < call->loss_count; i++) {
		struct loss *loss = &call->losses[i];

		loss->settled |= is_trunk_between_present(call, loss) &&
				 (loss->ends[0].node == node || loss->ends[1].node == node);
	}
}

/* Cables are plugged in one by one, so half of those that the newcomer has so far will do. */
static bool elect(struct call *call, const struct lr_keyed *votes, uint32_t count)
{
	uint32_t old = votes->key >> 32, best = LR_NONE, most = 0;

	for (uint32_t i = 0, run = 1; i < count; i++, run++) {
		uint32_t node = (uint32_t)votes[i].key;

		if (i + 1 < count && votes[i + 1].key == votes[i].key)
			continue;
		if (node != LR_NONE && run > most &&
		    may_replace(call, node, &call->roster->nodes[old])) {
			best = node;
			most = run;
		}
		run = 0;
	}
	if (!most || 2 * most < LR_MIN(count, count_cables(call, best)))
		return false;
	if (is_switch(call, best))
		leave_old_place(call, best);
	call->placed[best] = true;
	call->successors[old] = call->topology->nodes[best].guid;
	return true;
}

/* Returns whether any were found. Their neighbours may then be recognised in turn. */
static bool find_successors(struct call *call)
{
	uint32_t count = 0;
	struct lr_keyed *votes = cast_votes(call, &count);
	bool any = false;

	for (uint32_t first = 0, next = 0; first < count; first = next) {
		while (next < count && votes[next].key >> 32 == votes[first].key >> 32)
			next++;
		any |= elect(call, votes + first, next - first);
	}
	free(votes);
	for (uint32_t i = 0; any && i < 2 * call->loss_count; i++) {
		struct loss *loss = &call->losses[i / 2];
		uint32_t old = absentee(call, loss, i % 2);

		if (old == LR_NONE || !call->successors[old])
			continue;
		*(i % 2 ? &loss->is.peer_guid : &loss->is.node_guid) = call->successors[old];
		locate(call, loss);
	}
	return any;
}

/* A switch port that now holds a host has not kept its trunk. */
static bool is_refilled(const struct call *call, const struct loss *loss, int end)
{
	uint32_t port = loss->ends[end].port;

	if (peer_of(call, port) == LR_NONE)
		return false;
	if (!is_switch(call, loss->ends[end].node))
		return true;
	return is_trunk_between_present(call, loss) && call->topology->peer_switch[port] != LR_NONE;
}

/*
 * A trunk with one end refilled has moved, unless the cable in that end came out of another lost
 * trunk. Follows that chain, and returns the end (2 * loss + end) that was left empty, or LR_NONE.
 */
static uint32_t find_empty_end(const struct call *call, const uint32_t *lost_at, uint32_t empty)
{
	for (uint32_t at = empty, steps = 0; at != LR_NONE && steps < call->loss_count; steps++) {
		const struct loss *loss = &call->losses[at / 2];

		if (!is_refilled(call, loss, !(at % 2)))
			return at ^ 1;
		at = lost_at[peer_of(call, loss->ends[!(at % 2)].port)];
	}
	return LR_NONE;
}

/* Turns the loss into that of a cable between its own empty end and another's. */
static void splice(struct call *call, struct loss *loss, int end, uint32_t other_end)
{
	const struct roster_cable *other = &call->losses[other_end / 2].is;

	if (end)
		turn(&loss->is);
	loss->is.peer_guid = other_end % 2 ? other->peer_guid : other->node_guid;
	loss->is.peer_port = other_end % 2 ? other->peer_port : other->port;
	loss->is.gone_ms = LR_MIN(loss->is.gone_ms, other->gone_ms);
	loss->settled = false;
	locate(call, loss);
}

static void settle_moves_of_one_end(struct call *call)
{
	uint32_t *lost_at = lr_none_array(call->topology->port_count);
	uint32_t *partners = lr_none_array(2 * (size_t)call->loss_count);

	for (uint32_t i = 0; i < 2 * call->loss_count; i++) {
		struct loss *loss = &call->losses[i / 2];

		if (loss->settled || !is_refilled(call, loss, i % 2))
			continue;
		lost_at[loss->ends[i % 2].port] = i;
		use(call, loss->ends[i % 2].port, MOVED_CABLE);
	}
	for (uint32_t i = 0; i < 2 * call->loss_count; i++) {
		const struct loss *loss = &call->losses[i / 2];

		if (!loss->settled && is_trunk_between_present(call, loss) &&
		    !is_refilled(call, loss, i % 2) && is_refilled(call, loss, !(i % 2)))
			partners[i] = find_empty_end(call, lost_at, i);
	}
	for (uint32_t i = 0; i < 2 * call->loss_count; i++)
		call->losses[i / 2].settled |= is_refilled(call, &call->losses[i / 2], i % 2);
	for (uint32_t i = 0; i < 2 * call->loss_count; i++)
		if (partners[i] != LR_NONE && partners[i] > i && partners[partners[i]] == i)
			splice(call, &call->losses[i / 2], i % 2, partners[i]);
	free(partners);
	free(lost_at);
}

/* A new cable of the same adapter, or between the same switches, stands for a lost one. */
static void settle_move_of_both_ends(struct call *call, struct loss *loss)
{
	const struct lr_topology *topology = call->topology;
	uint32_t node = loss->ends[0].node;

	if (node == LR_NONE || (is_switch(call, node) && !is_trunk_between_present(call, loss)))
		return;
	for (uint32_t n = 1; !loss->settled && n <= topology->nodes[node].port_count; n++) {
		uint32_t port = topology->nodes[node].first_port + n;

		if (peer_of(call, port) == LR_NONE || call->uses[port] ||
		    (is_switch(call, node) && topology->peer_switch[port] != loss->ends[1].node))
			continue;
		use(call, port, MOVED_CABLE);
		loss->settled = true;
	}
}

static void forget_oldest(struct call *call, uint32_t most)
{
	struct lr_keyed *by_age = lr_alloc(call->loss_count, sizeof(*by_age));
	uint32_t count = 0;

	for (uint32_t i = 0; i < call->loss_count; i++)
		if (!call->losses[i].settled)
			by_age[count++] = (struct lr_keyed){ call->losses[i].is.gone_ms, i };
	lr_sort_keyed(by_age, count);
	for (uint32_t i = 0; i + most < count; i++)
		call->losses[by_age[i].index].settled = true;
	free(by_age);
}

static void record_cables(struct call *call)
{
	for (uint32_t i = 0; i < call->loss_count; i++) {
		const struct loss *loss = &call->losses[i];
		struct roster_cable is = loss->is;

		if (!is.port_guid && is_backwards(&is))
			turn(&is);
		if (loss->settled || roster_compare_cables(loss->was, &is))
			roster_add_cable(&call->change.removed, loss->was);
		if (!loss->settled && memcmp(loss->was, &is, sizeof(is)) != 0)
			roster_add_cable(&call->change.saved, &is);
	}
	for (uint32_t port = 0; port < call->topology->port_count; port++)
		if (peer_of(call, port) != LR_NONE && call->uses[port] != SAME_CABLE)
			save_cable(call, port);
}

/* While a host boots, its adapter has its maker's description. That does not replace a name. */
static void record_present_node(struct call *call, const struct lr_node *node)
{
	const struct roster_node *known = roster_find(call->roster, node->guid);
	struct roster_node record = { .guid = node->guid,
				      .type = node->type,
				      .port_count = node->port_count };

	memcpy(record.name, node->name, strlen(node->name));
	if (known && strcmp(known->name, node->name) != 0 && !lr_is_named(node)) {
		struct lr_node then = roster_describe(known);

		if (lr_is_named(&then))
			memcpy(record.name, known->name, sizeof(record.name));
	}
	if (node->aggregation && known)
		roster_add_node(&call->change.removed, known);
	else if (!node->aggregation && (!known || memcmp(known, &record, sizeof(record)) != 0))
		roster_add_node(&call->change.saved, &record);
}

/* An absent node is kept while it has a cable, and a replaced one for as long as its successor. */
static void record_absent_nodes(struct call *call)
{
	const struct roster *roster = call->roster;
	bool *cabled = lr_alloc(roster->node_count, sizeof(*cabled));

	for (uint32_t i = 0; i < 2 * call->loss_count; i++) {
		uint32_t old = absentee(call, &call->losses[i / 2], i % 2);

		if (old != LR_NONE && !call->losses[i / 2].settled)
			cabled[old] = true;
	}
	for (uint32_t i = 0; i < roster->node_count; i++) {
		struct roster_node node = roster->nodes[i];

		if (lr_find_node(call->topology, node.guid) != LR_NONE)
			continue;

		const struct roster_node *heir = roster_find(roster, node.successor);
		bool kept = heir ? cabled[heir - roster->nodes] ||
					    lr_find_node(call->topology, heir->guid) != LR_NONE
				 : cabled[i];

		if (call->successors[i]) {
			node.successor = call->successors[i];
			node.gone_ms = 0;
			roster_add_node(&call->change.saved, &node);
		} else if (!kept) {
			roster_add_node(&call->change.removed, &node);
		} else if (!node.gone_ms && !heir) {
			node.gone_ms = call->now_ms;
			roster_add_node(&call->change.saved, &node);
		}
	}
	free(cabled);
}

struct roster_change roll_call(const struct roster *roster, const struct lr_topology *topology,
			       int64_t now_ms, uint32_t most_missing)
{
	struct call call = { .roster = roster,
			     .topology = topology,
			     .now_ms = LR_MAX(now_ms, 1),
			     .uses = lr_alloc(topology->port_count, sizeof(*call.uses)),
			     .placed = lr_alloc(topology->node_count, sizeof(*call.placed)),
			     .successors = lr_alloc(roster->node_count, sizeof(*call.successors)) };

	find_losses(&call);
	while (find_successors(&call))
		continue;
	settle_moves_of_one_end(&call);
	for (uint32_t i = 0; i < call.loss_count; i++)
		settle_move_of_both_ends(&call, &call.losses[i]);
	forget_oldest(&call, most_missing);
	record_cables(&call);
	for (uint32_t node = 0; node < topology->node_count; node++)
		record_present_node(&call, &topology->nodes[node]);
	record_absent_nodes(&call);
	free(call.successors);
	free(call.placed);
	free(call.uses);
	free(call.losses);
	return call.change;
}
