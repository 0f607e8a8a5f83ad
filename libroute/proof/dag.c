#include "libroute/proof/dag.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

/* Turns looked at between two calls of lr_dag_reconsider: a few tenths of a second. */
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

		if (cables == LR_CABLES_ALL ||
		    (LR_MIN(port->state, peer->state) >= LR_STATE_ARMED &&
		     LR_MAX(port->state, peer->state) == LR_STATE_ACTIVE))
			far[p] = peer->node;
	}
	return far;
}

static uint32_t turn_between(const struct lr_dag *dag, uint32_t from, uint32_t to)
{
	return dag->first_turn[from] + to - dag->topology->nodes[dag->far[from]].first_port;
}

static void add_branch(struct lr_dag *dag, const struct lr_multicast *multicast,
		       const struct lr_branch *branch, const uint32_t *now_at,
		       const uint32_t *was_at)
{
	const struct lr_topology *topology = dag->topology;

	for (uint32_t exit = lr_branch_next(branch, 0); exit != LR_NONE;
	     exit = lr_branch_next(branch, exit + 1)) {
		uint32_t from = lr_trunk_of_entry(topology, dag->far, now_at[branch->sw], exit);

		if (from == LR_NONE || was_at[dag->far[from]] == LR_NONE)
			continue;

		const struct lr_branch *next =
			lr_find_branch(multicast, was_at[dag->far[from]], branch->mlid);

		for (uint32_t onward = next ? lr_branch_next(next, 0) : LR_NONE; onward != LR_NONE;
		     onward = lr_branch_next(next, onward + 1)) {
			uint32_t to = lr_trunk_of_entry(topology, dag->far, dag->far[from], onward);

			if (to != LR_NONE && to != topology->ports[from].peer)
				dag->uses[turn_between(dag, from, to)] = 1;
		}
	}
}

static void add_multicast(struct lr_dag *dag, const struct lr_multicast *multicast)
{
	uint32_t *now_at = lr_match_switches(multicast->topology, dag->topology);
	uint32_t *was_at = lr_match_switches(dag->topology, multicast->topology);

	for (uint32_t i = 0; i < multicast->branch_count; i++)
		if (now_at[multicast->branches[i].sw] != LR_NONE)
			add_branch(dag, multicast, &multicast->branches[i], now_at, was_at);
	free(was_at);
	free(now_at);
}

/* Counts into `tally` by pairs of raw entries, so that the loop over LIDs has no branch. */
static void add_row(struct lr_dag *dag, uint32_t sw, const uint8_t *const *rows, uint32_t lid_count,
		    uint16_t (*tally)[256])
{
	const struct lr_node *nodes = dag->topology->nodes;
	const uint32_t *far = &dag->far[nodes[sw].first_port];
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
		uint16_t *uses = &dag->uses[dag->first_turn[nodes[sw].first_port + exit]];

		for (uint32_t onward = 1; onward <= next->port_count; onward++)
			if (dag->far[next->first_port + onward] != LR_NONE)
				uses[onward] += tally[exit][onward];
	}
}

/* The turns that begin at one port: uses[i] leads to port first + i. */
struct fan {
	const uint16_t *uses;
	uint32_t first, count;
};

static struct fan fan_of(const struct lr_dag *dag, uint32_t port)
{
	if (dag->far[port] == LR_NONE)
		return (struct fan){ 0 };

	const struct lr_node *next = &dag->topology->nodes[dag->far[port]];

	return (struct fan){ &dag->uses[dag->first_turn[port]], next->first_port,
			     next->port_count + 1 };
}

static bool rank_ports(struct lr_dag *dag)
{
	uint32_t *waiting = dag->found;
	uint32_t count = 0;

	for (uint32_t port = 0; port < dag->port_count; port++) {
		struct fan fan = fan_of(dag, port);

		for (uint32_t i = 0; i < fan.count; i++)
			waiting[fan.first + i] += fan.uses[i] != 0;
	}
	for (uint32_t port = 0; port < dag->port_count; port++)
		if (!waiting[port])
			dag->by_rank[count++] = port;
	for (uint32_t rank = 0; rank < count; rank++) {
		struct fan fan = fan_of(dag, dag->by_rank[rank]);

		dag->rank[dag->by_rank[rank]] = rank;
		for (uint32_t i = 0; i < fan.count; i++)
			if (fan.uses[i] && !--waiting[fan.first + i])
				dag->by_rank[count++] = fan.first + i;
	}
	return count == dag->port_count;
}

struct lr_dag *lr_dag_new(const struct lr_topology *topology, enum lr_cables cables,
			  const uint8_t *const *rows, uint32_t lid_count,
			  const struct lr_multicast *multicast)
{
	struct lr_dag *dag = lr_alloc(1, sizeof(*dag));
	uint32_t count = lr_switch_port_count(topology);
	uint16_t(*tally)[256] = lr_alloc(256, sizeof(*tally));

	dag->topology = topology;
	dag->port_count = count;
	dag->effort = SEARCH_EFFORT;
	dag->far = lr_far_switches(topology, cables);
	dag->first_turn = lr_alloc(count + 1, sizeof(uint32_t));
	for (uint32_t port = 0; port < count; port++) {
		uint32_t far = dag->far[port];

		dag->first_turn[port + 1] =
			dag->first_turn[port] +
			(far == LR_NONE ? 0 : topology->nodes[far].port_count + 1);
	}
	dag->uses = lr_alloc(dag->first_turn[count], sizeof(*dag->uses));
	dag->rank = lr_alloc(count, sizeof(uint32_t));
	dag->by_rank = lr_alloc(count, sizeof(uint32_t));
	dag->found = lr_alloc(count, sizeof(uint32_t));
	dag->seen = lr_alloc(count, sizeof(bool));
	if (multicast)
		add_multicast(dag, multicast);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		add_row(dag, sw, rows, lid_count, tally);
	free(tally);
	if (rank_ports(dag))
		return dag;
	lr_dag_free(dag);
	return NULL;
}

struct lr_dag *lr_dag_of_routes(const struct lr_routes *routes)
{
	const uint8_t **rows = lr_alloc(routes->topology->switch_count, sizeof(*rows));

	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++)
		rows[sw] = lr_lft(routes, sw);

	struct lr_dag *dag =
		lr_dag_new(routes->topology, LR_CABLES_ALL, rows, routes->lid_count, NULL);

	free(rows);
	return dag;
}

void lr_dag_free(struct lr_dag *dag)
{
	if (!dag)
		return;
	free(dag->far);
	free(dag->first_turn);
	free(dag->uses);
	free(dag->refused);
	free(dag->rank);
	free(dag->by_rank);
	free(dag->found);
	free(dag->seen);
	free(dag);
}

/* Lists and marks what `start` leads to, up to the rank of `goal`; stops once that is marked. */
static uint32_t search(struct lr_dag *dag, uint32_t start, uint32_t goal)
{
	uint32_t count = 0;
	uint64_t effort = 0;

	dag->found[count++] = start;
	dag->seen[start] = true;
	for (uint32_t done = 0; done < count && !dag->seen[goal]; done++) {
		struct fan fan = fan_of(dag, dag->found[done]);

		effort += fan.count;
		for (uint32_t i = 0; i < fan.count; i++) {
			uint32_t next = fan.first + i;

			if (fan.uses[i] && !dag->seen[next] && dag->rank[next] <= dag->rank[goal]) {
				dag->seen[next] = true;
				dag->found[count++] = next;
			}
		}
	}
	dag->effort -= LR_MIN(effort, dag->effort);
	return count;
}

/* Moves the marked ports behind all others of these ranks (Marchetti-Spaccamela et al., 1996). */
static void move_behind(struct lr_dag *dag, uint32_t low, uint32_t high)
{
	uint32_t moved = 0;

	for (uint32_t rank = low; rank <= high; rank++) {
		uint32_t port = dag->by_rank[rank];

		if (dag->seen[port])
			dag->found[moved++] = port;
		else
			dag->by_rank[rank - moved] = port;
	}
	memcpy(&dag->by_rank[high + 1 - moved], dag->found, moved * sizeof(uint32_t));
	for (uint32_t rank = low; rank <= high; rank++)
		dag->rank[dag->by_rank[rank]] = rank;
	dag->effort -= LR_MIN(high - low, dag->effort);
}

static bool make_room(struct lr_dag *dag, uint32_t from, uint32_t to)
{
	uint32_t count = search(dag, to, from);
	bool cycle = dag->seen[from];

	if (!cycle)
		move_behind(dag, dag->rank[to], dag->rank[from]);
	for (uint32_t i = 0; i < count; i++)
		dag->seen[dag->found[i]] = false;
	return !cycle;
}

bool lr_dag_admit(struct lr_dag *dag, uint32_t from, uint32_t to)
{
	uint32_t turn = turn_between(dag, from, to);

	if (dag->rank[from] >= dag->rank[to]) {
		if (!dag->refused)
			dag->refused = lr_alloc(dag->first_turn[dag->port_count], sizeof(bool));
		if (dag->refused[turn] || !dag->effort || !make_room(dag, from, to)) {
			dag->refused[turn] = true;
			return false;
		}
	}
	dag->uses[turn]++;
	return true;
}

void lr_dag_release(struct lr_dag *dag, uint32_t from, uint32_t to)
{
	dag->uses[turn_between(dag, from, to)]--;
}

bool lr_dag_admit_all(struct lr_dag *dag, const struct lr_turn *turns, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (lr_dag_admit(dag, turns[i].from, turns[i].to))
			continue;
		while (i--)
			lr_dag_release(dag, turns[i].from, turns[i].to);
		return false;
	}
	return true;
}

void lr_dag_reconsider(struct lr_dag *dag)
{
	free(dag->refused);
	dag->refused = NULL;
	dag->effort = SEARCH_EFFORT;
}
