#include "libroute/proof/turns.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>

void lr_turns_init(struct lr_turns *turns, const struct lr_topology *topology, uint32_t vl_count)
{
	uint32_t widest = 0;

	*turns = (struct lr_turns){ .topology = topology,
				    .port_count = lr_switch_port_count(topology),
				    .vl_count = vl_count };
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		widest = LR_MAX(widest, topology->nodes[sw].port_count + 1U);
	turns->words = (widest * vl_count + 63) / 64;
	turns->next =
		lr_alloc((size_t)turns->port_count * vl_count * turns->words, sizeof(*turns->next));
	turns->leads_to = lr_alloc(turns->port_count, sizeof(*turns->leads_to));
	for (uint32_t p = 0; p < turns->port_count; p++)
		turns->leads_to[p] = lr_switch_behind(topology, &topology->ports[p]);
}

void lr_turns_clear(struct lr_turns *turns)
{
	free(turns->leads_to);
	free(turns->next);
	*turns = (struct lr_turns){ 0 };
}

static uint32_t lane_count(const struct lr_turns *turns)
{
	return turns->port_count * turns->vl_count;
}

void lr_turns_merge(struct lr_turns *turns, const struct lr_turns *more)
{
	for (size_t i = 0; i < (size_t)lane_count(turns) * turns->words; i++)
		atomic_store_explicit(&turns->next[i], turns->next[i] | more->next[i],
				      memory_order_relaxed);
}

/* The first trunk port of the branch above `number`, or 0. */
static uint32_t next_trunk(const struct lr_turns *turns, const struct lr_branch *branch,
			   uint32_t number)
{
	while (++number <= turns->topology->nodes[branch->sw].port_count)
		if (branch->ports[number / 64] >> number % 64 & 1 &&
		    lr_turns_follow(turns, branch->sw, number) != LR_NONE)
			return number;
	return 0;
}

/* A sender need not be on the tree, so its packets may have come in by any other port. */
static uint32_t vls_leaving(const struct lr_routes *routes, const struct lr_port *port, uint8_t sl)
{
	uint32_t vls = 0;

	if (!routes->vl_map)
		return 1U << sl;
	for (uint32_t in = 0; in <= routes->topology->nodes[port->node].port_count; in++)
		if (in != port->number)
			vls |= 1U << lr_hop_vl(routes->vl_map, port->node, in, port->number, sl);
	return vls;
}

static void add_fan_out(struct lr_turns *turns, const struct lr_routes *routes, uint32_t port,
			const struct lr_branch *onward, uint8_t sl)
{
	const struct lr_port *ports = turns->topology->ports;
	uint32_t vls = vls_leaving(routes, &ports[port], sl) & ~(1U << LR_VL_DROP);
	uint32_t in = ports[ports[port].peer].number;

	for (uint32_t out = 0; (out = next_trunk(turns, onward, out));) {
		uint8_t vl = lr_hop_vl(routes->vl_map, onward->sw, in, out, sl);

		for (uint32_t rest = vls; rest && out != in && vl != LR_VL_DROP; rest &= rest - 1)
			lr_turns_add(turns, (struct lr_lane){ port, __builtin_ctz(rest) }, out, vl);
	}
}

void lr_turns_add_multicast(struct lr_turns *turns, const struct lr_routes *routes,
			    const struct lr_multicast *multicast, uint16_t sls)
{
	for (uint32_t b = 0; b < multicast->branch_count; b++) {
		const struct lr_branch *branch = &multicast->branches[b];

		for (uint32_t number = 0; (number = next_trunk(turns, branch, number));) {
			uint32_t port = turns->topology->nodes[branch->sw].first_port + number;
			const struct lr_branch *onward =
				lr_find_branch(multicast, turns->leads_to[port], branch->mlid);

			for (uint32_t rest = sls; onward && rest; rest &= rest - 1)
				add_fan_out(turns, routes, port, onward, __builtin_ctz(rest));
		}
	}
}

/* Lists the lanes that follow one. Lanes are numbered port * vl_count + VL. */
struct successors {
	uint32_t lane;
	uint32_t base; /* the lane that bit 0 stands for */
	uint32_t word;
	uint64_t bits;
};

static struct successors successors_of(const struct lr_turns *turns, uint32_t lane)
{
	uint32_t sw = turns->leads_to[lane / turns->vl_count];

	if (sw == LR_NONE)
		return (struct successors){ .lane = lane, .word = turns->words };
	return (struct successors){
		.lane = lane, .base = turns->topology->nodes[sw].first_port * turns->vl_count
	};
}

static uint32_t next_successor(const struct lr_turns *turns, struct successors *list)
{
	while (!list->bits) {
		if (list->word == turns->words)
			return LR_NONE;
		list->bits = turns->next[(size_t)list->lane * turns->words + list->word++];
	}

	uint32_t bit = __builtin_ctzll(list->bits);

	list->bits &= list->bits - 1;
	return list->base + (list->word - 1) * 64 + bit;
}

static uint32_t find_lane_on_cycle(const struct lr_turns *turns)
{
	enum { UNSEEN, ON_PATH, CLEARED };
	uint8_t *state = lr_alloc(lane_count(turns), sizeof(*state));
	struct successors *path = lr_resize(NULL, lane_count(turns), sizeof(*path));
	uint32_t found = LR_NONE;

	for (uint32_t start = 0; start < lane_count(turns) && found == LR_NONE; start++) {
		if (state[start] != UNSEEN)
			continue;
		state[start] = ON_PATH;
		path[0] = successors_of(turns, start);
		for (uint32_t depth = 1; depth && found == LR_NONE;) {
			uint32_t lane = next_successor(turns, &path[depth - 1]);

			if (lane == LR_NONE) {
				state[path[--depth].lane] = CLEARED;
			} else if (state[lane] == UNSEEN) {
				state[lane] = ON_PATH;
				path[depth++] = successors_of(turns, lane);
			} else if (state[lane] == ON_PATH) {
				found = lane;
			}
		}
	}
	free(state);
	free(path);
	return found;
}

/* A depth-first search can wander through thousands of lanes; nobody could read that loop. */
static uint32_t shortest_cycle_through(const struct lr_turns *turns, uint32_t start,
				       struct lr_lane **lanes)
{
	uint32_t *before = lr_none_array(lane_count(turns));
	uint32_t *queue = lr_alloc(lane_count(turns) + 1, sizeof(*queue));
	uint32_t length = 1;

	queue[0] = start;
	for (uint32_t head = 0, tail = 1; before[start] == LR_NONE; head++) {
		struct successors list = successors_of(turns, queue[head]);

		for (uint32_t lane; (lane = next_successor(turns, &list)) != LR_NONE;) {
			if (before[lane] == LR_NONE) {
				before[lane] = queue[head];
				queue[tail++] = lane;
			}
		}
	}
	for (uint32_t lane = before[start]; lane != start; lane = before[lane])
		length++;
	*lanes = lr_alloc(length, sizeof(**lanes));
	for (uint32_t i = length, lane = before[start]; i--; lane = before[lane])
		(*lanes)[i] = (struct lr_lane){ lane / turns->vl_count, lane % turns->vl_count };
	free(before);
	free(queue);
	return length;
}

uint32_t lr_turns_find_cycle(const struct lr_turns *turns, struct lr_lane **lanes)
{
	uint32_t start = find_lane_on_cycle(turns);
	struct lr_lane *cycle = NULL;
	uint32_t length = start == LR_NONE ? 0 : shortest_cycle_through(turns, start, &cycle);

	if (lanes)
		*lanes = cycle;
	else
		free(cycle);
	return length;
}

bool lr_turns_obey(const struct lr_turns *turns, const uint32_t *switch_order)
{
	const struct lr_topology *topology = turns->topology;
	uint32_t *rank = lr_alloc(topology->switch_count, sizeof(*rank));
	bool obeyed = true;

	for (uint32_t i = 0; i < topology->switch_count; i++)
		rank[switch_order[i]] = i;
	for (uint32_t lane = 0; lane < lane_count(turns) && obeyed; lane++) {
		uint32_t port = lane / turns->vl_count;
		uint32_t middle = turns->leads_to[port];

		if (middle == LR_NONE || rank[middle] < rank[topology->ports[port].node])
			continue;

		struct successors list = successors_of(turns, lane);

		for (uint32_t next; (next = next_successor(turns, &list)) != LR_NONE;)
			obeyed &= rank[turns->leads_to[next / turns->vl_count]] > rank[middle];
	}
	free(rank);
	return obeyed;
}
