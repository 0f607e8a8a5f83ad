#include "libroute/proof/cdg.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>

bool lr_port_is_live(const struct lr_topology *topology, uint32_t port)
{
	const struct lr_port *near = &topology->ports[port];
	const struct lr_port *far = near->peer == LR_NONE ? near : &topology->ports[near->peer];

	return LR_MIN(near->state, far->state) >= LR_STATE_ARMED &&
	       LR_MAX(near->state, far->state) == LR_STATE_ACTIVE;
}

/* A route that turns back is a loop even if the map would drop it there, and is to show as one. */
static inline uint32_t vls_of_hop(const struct lr_cdg *cdg, uint32_t in, uint32_t port, uint8_t sl)
{
	const struct lr_port *out = &cdg->topology->ports[port];
	uint8_t vl = lr_hop_vl(cdg->map, out->node, in, out->number, sl);

	if (vl != LR_VL_DROP)
		return 1U << vl;
	return cdg->map &&
	       cdg->map->port_class[port - out->number + in] == cdg->map->port_class[port];
}

static void find_vls_from(struct lr_cdg *cdg, uint32_t sw)
{
	const struct lr_node *node = &cdg->topology->nodes[sw];
	struct lr_port_class classes[LR_MAX_PORTS + 1];
	uint32_t count = lr_vl_map_classes(cdg->map, sw, classes);

	for (uint32_t port = node->first_port + 1; port <= node->first_port + node->port_count;
	     port++) {
		for (uint32_t c = 0; c < count && cdg->far[port] != LR_NONE; c++) {
			bool others = classes[c].inputs > (c == cdg->map->port_class[port]);

			for (uint32_t sls = others ? cdg->sls : 0; sls; sls &= sls - 1) {
				uint8_t sl = __builtin_ctz(sls);
				uint32_t vls = vls_of_hop(cdg, classes[c].example, port, sl);

				if (classes[c].inputs > classes[c].trunks)
					cdg->vls_from[port][0][sl] |= vls;
				cdg->vls_from[port][1][sl] |= vls;
			}
		}
	}
}

struct lr_cdg *lr_cdg_new(const struct lr_topology *topology, enum lr_cables cables,
			  const struct lr_vl_map *map, uint16_t sls)
{
	struct lr_cdg *cdg = lr_alloc(1, sizeof(*cdg));
	uint32_t port_count = lr_switch_port_count(topology);
	uint32_t vl_count = lr_vl_map_use(map, sls).vl_count;

	*cdg = (struct lr_cdg){ .topology = topology,
				.map = map,
				.sls = sls,
				.vl_count = vl_count,
				.port_count = port_count,
				.channel_count = port_count * vl_count,
				.far = lr_copy(topology->peer_switch, port_count, sizeof(uint32_t)),
				.first_row = lr_alloc(port_count, sizeof(uint32_t)) };
	for (uint32_t port = 0; cables == LR_CABLES_LIVE && port < port_count; port++)
		if (cdg->far[port] != LR_NONE && topology->ports[port].state != LR_STATE_ACTIVE &&
		    !lr_port_is_live(topology, port))
			cdg->far[port] = cdg->far[topology->ports[port].peer] = LR_NONE;
	for (const struct lr_node *node = topology->nodes;
	     node < topology->nodes + topology->switch_count; node++) {
		for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
		     port++) {
			if (cdg->far[port] == LR_NONE)
				continue;
			cdg->first_row[port] = cdg->row_count;
			cdg->row_count += vl_count;
			cdg->columns = LR_MAX(cdg->columns, (node->port_count + 1) * vl_count);
		}
	}
	cdg->words = (cdg->columns + 63) / 64;
	cdg->next = lr_alloc((size_t)cdg->row_count * cdg->words, sizeof(*cdg->next));
	if (map)
		cdg->vls_from = lr_alloc(port_count, sizeof(*cdg->vls_from));
	for (uint32_t sw = 0; map && sw < topology->switch_count; sw++)
		find_vls_from(cdg, sw);
	return cdg;
}

struct lr_cdg *lr_cdg_least(const struct lr_topology *topology, enum lr_cables cables,
			    const struct lr_vl_map *map, uint16_t sls)
{
	if (lr_vl_map_use(map, sls).separates)
		return lr_cdg_new(topology, cables, map, sls);
	return lr_cdg_new(topology, cables, NULL, 1);
}

void lr_cdg_free(struct lr_cdg *cdg)
{
	if (!cdg)
		return;
	free(cdg->far);
	free(cdg->vls_from);
	free(cdg->first_row);
	free(cdg->next);
	free(cdg->uses);
	free(cdg->refused);
	free(cdg->rank);
	free(cdg->by_rank);
	free(cdg->found);
	free(cdg->seen);
	free(cdg->link_rank);
	free(cdg);
}

uint32_t lr_cdg_vls(const struct lr_cdg *cdg, uint32_t input, uint32_t port, uint8_t sl)
{
	if (cdg->map && input >= LR_FROM_SOURCES)
		return cdg->vls_from[port][input - LR_FROM_SOURCES][sl];
	return vls_of_hop(cdg, input, port, sl);
}

static void add_columns(struct lr_cdg *cdg, size_t row, uint32_t word, uint64_t bits)
{
	_Atomic uint64_t *held = &cdg->next[row * cdg->words + word];

	atomic_store_explicit(held, *held | bits, memory_order_relaxed);
}

/* The turns from one channel to the ports of one word of a set, which begins at number `base`. */
static void add_turns_of_channel(struct lr_cdg *cdg, struct lr_channel from, uint8_t sl,
				 uint32_t base, uint64_t onto, const uint32_t *uses)
{
	uint32_t first = cdg->topology->nodes[cdg->far[from.port]].first_port;
	const uint8_t *classes = cdg->map ? cdg->map->port_class + first : NULL;
	size_t row = cdg->first_row[from.port] + from.vl;
	uint32_t onward = 1U << from.vl, port_class = LR_NONE, word = 0;
	uint64_t bits = 0;

	for (; onto; onto &= onto - 1) {
		uint32_t number = base + __builtin_ctzll(onto);

		if (classes && classes[number] != port_class) {
			port_class = classes[number];
			onward = vls_of_hop(cdg, cdg->topology->ports[from.port].peer - first,
					    first + number, sl);
		}
		if (!onward)
			continue;

		uint32_t column = number * cdg->vl_count + __builtin_ctz(onward);

		if (column / 64 != word) {
			add_columns(cdg, row, word, bits);
			word = column / 64;
			bits = 0;
		}
		bits |= UINT64_C(1) << column % 64;
		if (cdg->uses)
			cdg->uses[row * cdg->columns + column] += uses[number];
	}
	add_columns(cdg, row, word, bits);
}

static void add_turns(struct lr_cdg *cdg, uint32_t input, uint32_t from, const uint32_t *uses,
		      uint16_t sls)
{
	const struct lr_node *next = &cdg->topology->nodes[cdg->far[from]];
	const uint32_t *far = &cdg->far[next->first_port];

	for (uint32_t base = 0; sls && base <= next->port_count; base += 64) {
		uint64_t onto = 0;

#pragma GCC unroll 4
		for (size_t number = LR_MIN(base + 64, next->port_count + 1U); number-- > base;)
			onto = 2 * onto + ((uses[number] != 0) & (far[number] != LR_NONE));
		/* On one VL, the columns are the port numbers. */
		if (!cdg->map && cdg->sls == 1 && !cdg->uses) {
			add_columns(cdg, cdg->first_row[from], base / 64, onto);
			continue;
		}
		for (uint32_t rest = onto ? sls : 0; rest; rest &= rest - 1) {
			uint8_t sl = __builtin_ctz(rest);

			for (uint32_t vls = lr_cdg_vls(cdg, input, from, sl); vls; vls &= vls - 1)
				add_turns_of_channel(
					cdg, (struct lr_channel){ from, __builtin_ctz(vls) }, sl,
					base, onto, uses);
		}
	}
}

void lr_cdg_add_turns(struct lr_cdg *cdg, uint32_t input, uint32_t from, const uint32_t *uses)
{
	add_turns(cdg, input, from, uses, cdg->sls);
}

/* A sender need not be on the tree, so its packets may have come in by any other port. */
static void add_fan_out(struct lr_cdg *cdg, uint32_t from, const struct lr_branch *onward,
			uint16_t sls)
{
	const struct lr_port *ports = cdg->topology->ports;
	uint32_t uses[LR_MAX_PORTS + 1];

	for (uint32_t number = 0; number <= cdg->topology->nodes[onward->sw].port_count; number++)
		uses[number] = onward->ports[number / 64] >> number % 64 & 1;
	uses[ports[ports[from].peer].number] = 0;
	add_turns(cdg, LR_FROM_ANY, from, uses, sls);
}

void lr_cdg_add_multicast(struct lr_cdg *cdg, const struct lr_multicast *multicast, uint16_t sls)
{
	for (uint32_t b = 0; b < multicast->branch_count; b++) {
		const struct lr_branch *branch = &multicast->branches[b];

		for (uint32_t number = lr_branch_next(branch, 1); number != LR_NONE;
		     number = lr_branch_next(branch, number + 1)) {
			uint32_t from = lr_cdg_trunk(cdg, branch->sw, number);
			const struct lr_branch *onward =
				from == LR_NONE
					? NULL
					: lr_find_branch(multicast, cdg->far[from], branch->mlid);

			if (onward)
				add_fan_out(cdg, from, onward, sls & cdg->sls);
		}
	}
}

void lr_cdg_merge(struct lr_cdg *cdg, const _Atomic uint64_t *next)
{
	for (size_t i = 0; i < (size_t)cdg->row_count * cdg->words; i++)
		atomic_store_explicit(&cdg->next[i], cdg->next[i] | next[i], memory_order_relaxed);
}

bool lr_cdg_has_turn(const struct lr_cdg *cdg, uint32_t from, uint32_t number)
{
	for (size_t row = cdg->first_row[from]; row < cdg->first_row[from] + cdg->vl_count; row++)
		for (uint32_t column = number * cdg->vl_count;
		     column < (number + 1) * cdg->vl_count; column++)
			if (cdg->next[row * cdg->words + column / 64] >> column % 64 & 1)
				return true;
	return false;
}

static uint32_t find_channel_on_cycle(const struct lr_cdg *cdg)
{
	enum { UNSEEN, ON_PATH, CLEARED };
	uint8_t *state = lr_alloc(cdg->channel_count, sizeof(*state));
	struct step {
		uint32_t channel;
		struct lr_successors rest;
	} *path = lr_resize(NULL, cdg->row_count + 1, sizeof(*path));
	uint32_t found = LR_NONE;

	for (uint32_t start = 0; start < cdg->channel_count && found == LR_NONE; start++) {
		if (state[start] != UNSEEN)
			continue;
		state[start] = ON_PATH;
		path[0] = (struct step){ start, lr_cdg_successors(cdg, start) };
		for (uint32_t depth = 1; depth && found == LR_NONE;) {
			uint32_t next = lr_next_successor(&path[depth - 1].rest);

			if (next == LR_NONE) {
				state[path[--depth].channel] = CLEARED;
			} else if (state[next] == UNSEEN) {
				state[next] = ON_PATH;
				path[depth++] = (struct step){ next, lr_cdg_successors(cdg, next) };
			} else if (state[next] == ON_PATH) {
				found = next;
			}
		}
	}
	free(state);
	free(path);
	return found;
}

/* A depth-first search can wander through thousands of channels; nobody could read that loop. */
static uint32_t shortest_cycle_through(const struct lr_cdg *cdg, uint32_t start,
				       struct lr_channel **channels)
{
	uint32_t *before = lr_none_array(cdg->channel_count);
	uint32_t *queue = lr_alloc(cdg->channel_count + 1, sizeof(*queue));
	uint32_t length = 1;

	queue[0] = start;
	for (uint32_t head = 0, tail = 1; before[start] == LR_NONE; head++) {
		struct lr_successors list = lr_cdg_successors(cdg, queue[head]);

		for (uint32_t next; (next = lr_next_successor(&list)) != LR_NONE;) {
			if (before[next] == LR_NONE) {
				before[next] = queue[head];
				queue[tail++] = next;
			}
		}
	}
	for (uint32_t at = before[start]; at != start; at = before[at])
		length++;
	*channels = lr_alloc(length, sizeof(**channels));
	for (uint32_t i = length, at = before[start]; i--; at = before[at])
		(*channels)[i] = (struct lr_channel){ at / cdg->vl_count, at % cdg->vl_count };
	free(before);
	free(queue);
	return length;
}

bool lr_cdg_has_cycle(const struct lr_cdg *cdg)
{
	return find_channel_on_cycle(cdg) != LR_NONE;
}

uint32_t lr_cdg_find_cycle(const struct lr_cdg *cdg, struct lr_channel **channels)
{
	uint32_t start = find_channel_on_cycle(cdg);

	*channels = NULL;
	return start == LR_NONE ? 0 : shortest_cycle_through(cdg, start, channels);
}

bool lr_cdg_obeys(const struct lr_cdg *cdg, const uint32_t *switch_order)
{
	uint32_t *rank = lr_ranks(switch_order, cdg->topology->switch_count);
	bool obeyed = true;

	for (uint32_t channel = 0; channel < cdg->channel_count && obeyed; channel++) {
		uint32_t port = channel / cdg->vl_count, middle = cdg->far[port];

		if (middle == LR_NONE || rank[middle] < rank[cdg->topology->ports[port].node])
			continue;

		struct lr_successors list = lr_cdg_successors(cdg, channel);

		for (uint32_t next; (next = lr_next_successor(&list)) != LR_NONE;)
			obeyed &= rank[cdg->far[next / cdg->vl_count]] > rank[middle];
	}
	free(rank);
	return obeyed;
}

void lr_cdg_rank_links(struct lr_cdg *cdg, const uint32_t *link_rank)
{
	cdg->link_rank = lr_links_by_port(cdg->topology);
	for (uint32_t *rank = cdg->link_rank; rank < cdg->link_rank + cdg->port_count; rank++)
		*rank = *rank == LR_NONE ? 0 : link_rank[*rank];
}
