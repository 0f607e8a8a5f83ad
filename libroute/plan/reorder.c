#include "libroute/plan/reorder.h"

#include "libroute/repair/carry.h"
#include "libroute/repair/repair.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

static bool turns_round(const struct lr_topology *topology, const uint32_t *rank,
			const uint32_t *other_rank, uint32_t link)
{
	uint32_t to = topology->link_peer[link];
	uint32_t from = topology->link_peer[topology->link_reverse[link]];

	return (rank[from] < rank[to]) != (other_rank[from] < other_rank[to]);
}

/* The neighbour of `from` on a shortest way to `goal`. */
static uint32_t first_hop(const struct lr_topology *topology, uint32_t from, uint32_t goal)
{
	uint32_t *onward = lr_none_array(topology->switch_count);
	uint32_t *queue = lr_alloc(topology->switch_count, sizeof(*queue));

	onward[goal] = queue[0] = goal;
	for (uint32_t head = 0, tail = 1; onward[from] == LR_NONE; head++) {
		uint32_t sw = queue[head];

		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			if (onward[topology->link_peer[l]] == LR_NONE)
				onward[queue[tail++] = topology->link_peer[l]] = sw;
	}

	uint32_t hop = onward[from];

	free(queue);
	free(onward);
	return hop;
}

/* The first `count` of `front`, and then the others as in `order`. */
static uint32_t *bring_forward(const uint32_t *order, uint32_t switch_count, const uint32_t *front,
			       uint32_t count)
{
	uint32_t *next = lr_alloc(switch_count, sizeof(*next));
	bool *placed = lr_alloc(switch_count, sizeof(*placed));

	for (uint32_t i = 0; i < count; i++)
		placed[next[i] = front[i]] = true;
	for (uint32_t i = 0; i < switch_count; i++)
		if (!placed[order[i]])
			next[count++] = order[i];
	free(placed);
	return next;
}

static bool keeps_a_way_up(const struct lr_topology *topology, const uint32_t *rank,
			   const uint32_t *wanted_rank, uint32_t sw)
{
	for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
		if (rank[topology->link_peer[l]] < rank[sw] &&
		    wanted_rank[topology->link_peer[l]] < wanted_rank[sw])
			return true;
	return false;
}

uint32_t *lr_next_order(const struct lr_topology *topology, const uint32_t *order,
			const uint32_t *wanted)
{
	uint32_t count = topology->switch_count;

	/* The root walks there: the first two can change places without making any turn illegal. */
	if (order[0] != wanted[0]) {
		uint32_t hop = first_hop(topology, order[0], wanted[0]);
		const uint32_t front[] = { order[0], hop };

		return hop == order[1] ? bring_forward(order, count, &hop, 1)
				       : bring_forward(order, count, front, LR_COUNT(front));
	}

	uint32_t *rank = lr_ranks(order, count), *wanted_rank = lr_ranks(wanted, count);
	uint32_t ready = 1;
	bool differs = false;

	for (uint32_t link = 0; link < topology->link_count; link++)
		differs |= turns_round(topology, rank, wanted_rank, link);
	while (ready < count && keeps_a_way_up(topology, rank, wanted_rank, wanted[ready]))
		ready++;
	free(wanted_rank);
	free(rank);
	return differs ? bring_forward(order, count, wanted, ready) : NULL;
}

/* [LID]: whether some route to it descends and then climbs. NULL if none does. */
static bool *find_illegal_lids(const struct lr_routes *routes, const uint32_t *rank)
{
	const struct lr_topology *topology = routes->topology;
	bool *illegal = lr_alloc(routes->lid_count, sizeof(*illegal));

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		for (uint32_t lid = 0; lid < routes->lid_count; lid++) {
			uint32_t next = lr_next_switch(topology, sw, lr_lft(routes, sw)[lid]);

			if (next == LR_NONE || rank[next] < rank[sw])
				continue;

			uint32_t beyond = lr_next_switch(topology, next, lr_lft(routes, next)[lid]);

			illegal[lid] |= beyond != LR_NONE && rank[beyond] < rank[next];
		}
	}
	if (memchr(illegal, true, routes->lid_count))
		return illegal;
	free(illegal);
	return NULL;
}

static struct lr_routes *avoid_turning_links(const struct lr_routes *routes,
					     const uint32_t *next_rank)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_topology *rest = lr_topology_copy(topology);
	uint32_t *rank = lr_ranks(routes->switch_order, topology->switch_count);
	uint32_t *link_of_port = lr_links_by_port(topology);

	for (uint32_t port = 0; port < lr_switch_port_count(topology); port++) {
		uint32_t link = link_of_port[port];

		rest->ports[port].avoid =
			link == LR_NONE || turns_round(topology, rank, next_rank, link)
				? LR_PORT_DRAINED
				: 0;
	}
	lr_choose_links(rest);

	struct lr_routes *avoiding =
		lr_repair(&(struct lr_repair){ .topology = rest,
					       .base = routes,
					       .installed = routes,
					       .order = routes->switch_order });

	free(link_of_port);
	free(rank);
	lr_topology_unref(rest);
	return avoiding;
}

struct lr_routes *lr_obey_also(const struct lr_routes *routes, const uint32_t *next_order)
{
	uint32_t switch_count = routes->topology->switch_count;
	uint32_t *next_rank = lr_ranks(next_order, switch_count);
	bool *illegal = find_illegal_lids(routes, next_rank);
	struct lr_routes *avoiding = illegal ? avoid_turning_links(routes, next_rank) : NULL;
	struct lr_routes *both =
		illegal && !avoiding ? NULL : lr_routes_copy(routes, routes->topology, 0);

	for (uint32_t sw = 0; avoiding && sw < switch_count; sw++)
		for (uint32_t lid = 0; lid < routes->lid_count; lid++)
			if (illegal[lid])
				lr_lft(both, sw)[lid] = lid < avoiding->lid_count
								? lr_lft(avoiding, sw)[lid]
								: LR_NO_ROUTE;
	lr_routes_unref(avoiding);
	free(illegal);
	free(next_rank);
	return both;
}
