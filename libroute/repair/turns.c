#include "libroute/repair/turns.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

/* Turns looked at between two calls of lr_turns_reconsider: a few tenths of a second. */
enum { SEARCH_EFFORT = 100000000 };

uint32_t *lr_far_switches(const struct lr_topology *topology, enum lr_cables cables)
{
	uint32_t port_count = lr_switch_port_count(topology);
	uint32_t *far = lr_none_array(port_count);

	for (uint32_t p = 0; p < port_count; p++) {
		const struct lr_port *port = &topology->ports[p];

		if (port->peer >= port_count)
			continue;

		const struct lr_port *peer = &topology->ports[port->peer];

		if (cables == LR_CABLES_ALL || LR_MIN(port->state, peer->state) >= LR_STATE_ARMED)
			far[p] = peer->node;
	}
	return far;
}

static uint32_t turn_between(const struct lr_turns *turns, uint32_t from, uint32_t to)
{
	return turns->first_turn[from] + to - turns->topology->nodes[turns->far[from]].first_port;
}

static void add_branch(struct lr_turns *turns, const struct lr_multicast *multicast,
		       const struct lr_branch *branch, const uint32_t *now_at,
		       const uint32_t *was_at)
{
	const struct lr_topology *topology = turns->topology;

	for (uint32_t exit = lr_branch_next(branch, 0); exit != LR_NONE;
	     exit = lr_branch_next(branch, exit + 1)) {
		uint32_t from = lr_trunk_of_entry(topology, turns->far, now_at[branch->sw], exit);

		if (from == LR_NONE || was_at[turns->far[from]] == LR_NONE)
			continue;

		const struct lr_branch *next =
			lr_find_branch(multicast, was_at[turns->far[from]], branch->mlid);

		for (uint32_t onward = next ? lr_branch_next(next, 0) : LR_NONE; onward != LR_NONE;
		     onward = lr_branch_next(next, onward + 1)) {
			uint32_t to =
				lr_trunk_of_entry(topology, turns->far, turns->far[from], onward);

			if (to != LR_NONE && to != topology->ports[from].peer)
				turns->uses[turn_between(turns, from, to)] = 1;
		}
	}
}

static void add_multicast(struct lr_turns *turns, const struct lr_multicast *multicast)
{
	uint32_t *now_at = lr_match_switches(multicast->topology, turns->topology);
	uint32_t *was_at = lr_match_switches(turns->topology, multicast->topology);

	for (uint32_t i = 0; i < multicast->branch_count; i++)
		if (now_at[multicast->branches[i].sw] != LR_NONE)
			add_branch(turns, multicast, &multicast->branches[i], now_at, was_at);
	free(was_at);
	free(now_at);
}

/* Counts into `tally` by pairs of raw entries, so that the loop over LIDs has no branch. */
static void add_row(struct lr_turns *turns, uint32_t sw, const uint8_t *const *rows,
		    uint32_t lid_count, uint16_t (*tally)[256])
{
	const struct lr_node *nodes = turns->topology->nodes;
	const uint32_t *far = &turns->far[nodes[sw].first_port];
	const uint8_t *row = rows[sw];
	const uint8_t *next_row[256];

	for (uint32_t exit = 0; exit < 256; exit++) {
		bool trunk = exit <= nodes[sw].port_count && far[exit] != LR_NONE;

		next_row[exit] = trunk ? rows[far[exit]] : row;
		if (trunk)
			memset(tally[exit], 0, (nodes[far[exit]].port_count + 1) * sizeof(**tally));
	}
	for (uint32_t lid = 0; lid < lid_count; lid += 2) {
		size_t even = row[lid], odd = row[lid + 1];

		tally[even][next_row[even][lid]]++;
		tally[odd][next_row[odd][lid + 1]]++;
	}
	for (uint32_t exit = 1; exit <= nodes[sw].port_count; exit++) {
		if (far[exit] == LR_NONE)
			continue;

		const struct lr_node *next = &nodes[far[exit]];
		uint16_t *uses = &turns->uses[turns->first_turn[nodes[sw].first_port + exit]];

		for (uint32_t onward = 1; onward <= next->port_count; onward++)
			if (turns->far[next->first_port + onward] != LR_NONE)
				uses[onward] += tally[exit][onward];
	}
}

/* The turns that begin at one port: uses[i] leads to port first + i. */
struct fan {
	const uint16_t *uses;
	uint32_t first, count;
};

static struct fan fan_of(const struct lr_turns *turns, uint32_t port)
{
	if (turns->far[port] == LR_NONE)
		return (struct fan){ 0 };

	const struct lr_node *next = &turns->topology->nodes[turns->far[port]];

	return (struct fan){ &turns->uses[turns->first_turn[port]], next->first_port,
			     next->port_count + 1 };
}

static bool rank_ports(struct lr_turns *turns)
{
	uint32_t *waiting = turns->found;
	uint32_t count = 0;

	for (uint32_t port = 0; port < turns->port_count; port++) {
		struct fan fan = fan_of(turns, port);

		for (uint32_t i = 0; i < fan.count; i++)
			waiting[fan.first + i] += fan.uses[i] != 0;
	}
	for (uint32_t port = 0; port < turns->port_count; port++)
		if (!waiting[port])
			turns->by_rank[count++] = port;
	for (uint32_t rank = 0; rank < count; rank++) {
		struct fan fan = fan_of(turns, turns->by_rank[rank]);

		turns->rank[turns->by_rank[rank]] = rank;
		for (uint32_t i = 0; i < fan.count; i++)
			if (fan.uses[i] && !--waiting[fan.first + i])
				turns->by_rank[count++] = fan.first + i;
	}
	return count == turns->port_count;
}

struct lr_turns *lr_turns_new(const struct lr_topology *topology, enum lr_cables cables,
			      const uint8_t *const *rows, uint32_t lid_count,
			      const struct lr_multicast *multicast)
{
	struct lr_turns *turns = lr_alloc(1, sizeof(*turns));
	uint32_t count = lr_switch_port_count(topology);
	uint16_t(*tally)[256] = lr_alloc(256, sizeof(*tally));

	turns->topology = topology;
	turns->port_count = count;
	turns->effort = SEARCH_EFFORT;
	turns->far = lr_far_switches(topology, cables);
	turns->first_turn = lr_alloc(count + 1, sizeof(uint32_t));
	for (uint32_t port = 0; port < count; port++) {
		uint32_t far = turns->far[port];

		turns->first_turn[port + 1] =
			turns->first_turn[port] +
			(far == LR_NONE ? 0 : topology->nodes[far].port_count + 1);
	}
	turns->uses = lr_alloc(turns->first_turn[count], sizeof(*turns->uses));
	turns->rank = lr_alloc(count, sizeof(uint32_t));
	turns->by_rank = lr_alloc(count, sizeof(uint32_t));
	turns->found = lr_alloc(count, sizeof(uint32_t));
	turns->seen = lr_alloc(count, sizeof(bool));
	if (multicast)
		add_multicast(turns, multicast);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		add_row(turns, sw, rows, lid_count, tally);
	free(tally);
	if (rank_ports(turns))
		return turns;
	lr_turns_free(turns);
	return NULL;
}

struct lr_turns *lr_turns_of_routes(const struct lr_routes *routes)
{
	const uint8_t **rows = lr_alloc(routes->topology->switch_count, sizeof(*rows));

	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++)
		rows[sw] = lr_lft(routes, sw);

	struct lr_turns *turns =
		lr_turns_new(routes->topology, LR_CABLES_ALL, rows, routes->lid_count, NULL);

	free(rows);
	return turns;
}

void lr_turns_free(struct lr_turns *turns)
{
	if (!turns)
		return;
	free(turns->far);
	free(turns->first_turn);
	free(turns->uses);
	free(turns->refused);
	free(turns->rank);
	free(turns->by_rank);
	free(turns->found);
	free(turns->seen);
	free(turns);
}

/* Lists and marks what `start` leads to, up to the rank of `goal`; stops once that is marked. */
static uint32_t search(struct lr_turns *turns, uint32_t start, uint32_t goal)
{
	uint32_t count = 0;
	uint64_t effort = 0;

	turns->found[count++] = start;
	turns->seen[start] = true;
	for (uint32_t done = 0; done < count && !turns->seen[goal]; done++) {
		struct fan fan = fan_of(turns, turns->found[done]);

		effort += fan.count;
		for (uint32_t i = 0; i < fan.count; i++) {
			uint32_t next = fan.first + i;

			if (fan.uses[i] && !turns->seen[next] &&
			    turns->rank[next] <= turns->rank[goal]) {
				turns->seen[next] = true;
				turns->found[count++] = next;
			}
		}
	}
	turns->effort -= LR_MIN(effort, turns->effort);
	return count;
}

/* Moves the marked ports behind all others of these ranks (Marchetti-Spaccamela et al., 1996). */
static void move_behind(struct lr_turns *turns, uint32_t low, uint32_t high)
{
	uint32_t moved = 0;

	for (uint32_t rank = low; rank <= high; rank++) {
		uint32_t port = turns->by_rank[rank];

		if (turns->seen[port])
			turns->found[moved++] = port;
		else
			turns->by_rank[rank - moved] = port;
	}
	memcpy(&turns->by_rank[high + 1 - moved], turns->found, moved * sizeof(uint32_t));
	for (uint32_t rank = low; rank <= high; rank++)
		turns->rank[turns->by_rank[rank]] = rank;
	turns->effort -= LR_MIN(high - low, turns->effort);
}

static bool make_room(struct lr_turns *turns, uint32_t from, uint32_t to)
{
	uint32_t count = search(turns, to, from);
	bool cycle = turns->seen[from];

	if (!cycle)
		move_behind(turns, turns->rank[to], turns->rank[from]);
	for (uint32_t i = 0; i < count; i++)
		turns->seen[turns->found[i]] = false;
	return !cycle;
}

bool lr_turns_admit(struct lr_turns *turns, uint32_t from, uint32_t to)
{
	uint32_t turn = turn_between(turns, from, to);

	if (turns->rank[from] >= turns->rank[to]) {
		if (!turns->refused)
			turns->refused =
				lr_alloc(turns->first_turn[turns->port_count], sizeof(bool));
		if (turns->refused[turn] || !turns->effort || !make_room(turns, from, to)) {
			turns->refused[turn] = true;
			return false;
		}
	}
	turns->uses[turn]++;
	return true;
}

void lr_turns_release(struct lr_turns *turns, uint32_t from, uint32_t to)
{
	turns->uses[turn_between(turns, from, to)]--;
}

void lr_turns_reconsider(struct lr_turns *turns)
{
	free(turns->refused);
	turns->refused = NULL;
	turns->effort = SEARCH_EFFORT;
}
