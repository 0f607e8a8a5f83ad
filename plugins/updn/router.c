#include "router.h"

#include "batching.h"
#include "paths.h"

#include <stdio.h>
#include <string.h>

/* Arcs visited for a batch of slots. Large fabrics get one pass, small ones the most. */
enum { BALANCE_EFFORT = 1 << 25, MOST_PASSES = 4, LONGEST_FUNNEL = 4 };

/* In multiples of the mean load of a link. */
#define HOP_COST 1.0f
#define HEAVIEST 1e4f	 /* keeps every path far cheaper than UNREACHED */
#define FUNNEL_LURE 0.9f /* less than a hop, so that it draws no route onto a detour */

struct router {
	struct fabric fabric;
	struct ranking ranking;
	struct paths paths;
	uint8_t *lft;
	float hop_cost; /* in multiples of the mean load of a link */
	struct batching batching;

	/* By arc. */
	uint32_t *load; /* host pairs */
	float *weight;	/* turns a load into multiples of the mean, allowing for speed */
	float *cost;
	uint8_t *port;

	/* By rank. */
	uint32_t *hosts;
	uint32_t *funnels;    /* how many have been led through the switch */
	uint32_t *first_port; /* into port_arc */
	uint32_t *port_arc;
	union integer_slots *flow;

	uint32_t *link_arc;
	uint32_t progress, progress_total;
};

static uint8_t *router_entry(const struct router *router, uint32_t rank, uint32_t lid)
{
	return &router->lft[(size_t)router->ranking.order[rank] * router->fabric.input->lid_count +
			    lid];
}

/* The arc that the table names. Not for the switch that the LID is on. */
static uint32_t router_arc(const struct router *router, uint32_t rank, uint32_t lid)
{
	return router->port_arc[router->first_port[rank] + *router_entry(router, rank, lid)];
}

static inline void add_load(struct router *router, uint32_t arc, int32_t pairs)
{
	float load;

	router->load[arc] += pairs;
	load = (float)router->load[arc] * router->weight[arc];
	load = load < HEAVIEST ? load : HEAVIEST;
	/* The linear term counts flows that would meet; the cubic one shuns the hottest links. */
	router->cost[arc] = router->hop_cost + load + 0.02f * load * load * load;
}

static void router_set_hop_cost(struct router *router, float hop_cost)
{
	router->hop_cost = hop_cost;
	for (uint32_t arc = 0; arc < router->fabric.input->link_count; arc++)
		add_load(router, arc, 0);
}

static void index_arcs(struct router *router, double mean_hops)
{
	const struct fabric *fabric = &router->fabric;
	const struct lr_input *input = fabric->input;
	const struct ranking *ranking = &router->ranking;
	double total_load = 1 + mean_hops * fabric->host_count * fabric->host_count;
	uint32_t ports = 0;

	router->hosts = fabric_array(fabric, ranking->count, sizeof(uint32_t));
	router->funnels = fabric_array(fabric, ranking->count, sizeof(uint32_t));
	router->first_port = fabric_array(fabric, ranking->count, sizeof(uint32_t));
	router->flow = fabric_array(fabric, ranking->count, sizeof(*router->flow));
	for (uint32_t rank = 0; rank < ranking->count; rank++) {
		router->hosts[rank] = fabric->hosts[ranking->order[rank]];
		router->first_port[rank] = ports;
		ports += input->switch_ports[ranking->order[rank]] + 1;
	}
	router->port_arc = fabric_array(fabric, ports, sizeof(uint32_t));
	router->link_arc = fabric_array(fabric, input->link_count, sizeof(uint32_t));
	router->load = fabric_array(fabric, input->link_count, sizeof(uint32_t));
	router->weight = fabric_array(fabric, input->link_count, sizeof(float));
	router->cost = fabric_array(fabric, input->link_count, sizeof(float));
	router->port = fabric_array(fabric, input->link_count, sizeof(uint8_t));
	for (uint32_t arc = 0; arc < input->link_count; arc++) {
		uint32_t link = ranking->link[arc];

		router->link_arc[link] = arc;
		router->port[arc] = input->link_port[link];
		router->port_arc[router->first_port[ranking->head[arc ^ 1]] + router->port[arc]] =
			arc;
		router->weight[arc] =
			(float)(fabric->slowness[link] * input->link_count / total_load);
	}
	router_set_hop_cost(router, HOP_COST);
}

static bool router_begin_batch(struct router *router, const struct batch *batch)
{
	const struct lr_services *services = router->fabric.services;
	const uint32_t *dest_switch = router->fabric.input->dest_switch;

	FOR_SLOTS(slot)
	{
		uint32_t dest = batch->dest[slot < batch->count ? slot : 0];

		router->paths.target[slot] = router->ranking.rank[dest_switch[dest]];
	}
	services->progress(services->host, ++router->progress, router->progress_total);
	return !fabric_cancelled(&router->fabric);
}

/* Adds (sign 1) or removes (-1) the traffic from all hosts over the trees in paths.best. */
static void load_trees(struct router *router, uint32_t slots, int32_t sign)
{
	const struct way *best = router->paths.best;
	const uint32_t *head = router->ranking.head;
	union integer_slots *flow = router->flow;
	uint32_t count = router->ranking.count;

	for (uint32_t rank = 0; rank < count; rank++)
		FOR_SLOTS(slot)
	flow[rank].at[slot] = router->hosts[rank];
	/* Up from the last rank, then down from the first: each flow is whole when it moves on. */
	for (uint32_t step = 0; step < 2 * count; step++) {
		bool descending = step >= count;
		uint32_t rank = descending ? step - count : count - 1 - step;

		for (uint32_t slot = 0; slot < slots; slot++) {
			uint32_t arc = best[rank].arc.at[slot], pairs = flow[rank].at[slot];

			if (!pairs || arc_descends(arc) != descending || arc == LR_NONE)
				continue;
			flow[head[arc]].at[slot] += pairs;
			add_load(router, arc, sign * (int32_t)pairs);
		}
	}
}

static void router_unload_batch(struct router *router, const struct batch *batch)
{
	for (uint32_t rank = 0; rank < router->ranking.count; rank++)
		for (uint32_t slot = 0; slot < batch->count; slot++)
			router->paths.best[rank].arc.at[slot] =
				rank == router->paths.target[slot]
					? LR_NONE
					: router_arc(router, rank, batch->lid[slot]);
	load_trees(router, batch->count, -1);
}

static void write_trees(struct router *router, const struct batch *batch)
{
	const uint8_t *dest_port = router->fabric.input->dest_port;

	for (uint32_t rank = 0; rank < router->ranking.count; rank++) {
		uint8_t *row = router_entry(router, rank, 0);

		for (uint32_t slot = 0; slot < batch->count; slot++) {
			uint32_t arc = router->paths.best[rank].arc.at[slot];

			row[batch->lid[slot]] =
				arc == LR_NONE ? dest_port[batch->dest[slot]] : router->port[arc];
		}
	}
}

/* The idlest arc that comes into a switch from a higher tier, or LR_NONE. */
static uint32_t funnel_arc(const struct router *router, uint32_t rank)
{
	const struct fabric *fabric = &router->fabric;
	const struct lr_input *input = fabric->input;
	uint32_t sw = router->ranking.order[rank], idlest = LR_NONE, fewest = 0;
	float least = UNREACHED;

	for (uint32_t link = input->first_link[sw]; link < input->first_link[sw + 1]; link++) {
		uint32_t arc = router->link_arc[link] ^ 1;
		float load = ((float)router->load[arc] + fabric->host_count) * router->weight[arc];
		uint32_t funnels = router->funnels[router->ranking.head[arc ^ 1]];

		if (fabric->tier[input->link_peer[link]] <= fabric->tier[sw])
			continue;
		/* The tie rule keeps the top switches, and so the links up to them, evenly used. */
		if (load < least || (load == least && funnels < fewest)) {
			fewest = funnels;
			least = load;
			idlest = arc;
		}
	}
	return idlest;
}

/*
 * Flows to one host never compete, so on a tree they should share one path down. Left alone,
 * each source would pick its own and spoil them all for the hosts that are routed later.
 */
static void find_funnelled_trees(struct router *router, uint32_t slots, bool considerate)
{
	int32_t pairs = (int32_t)router->fabric.host_count;
	const uint32_t *head = router->ranking.head;
	uint32_t arcs[SLOTS * LONGEST_FUNNEL], count = 0;

	for (uint32_t slot = 0; slot < slots; slot++) {
		uint32_t rank = router->paths.target[slot];

		for (uint32_t step = 0; step < LONGEST_FUNNEL; step++) {
			uint32_t arc = funnel_arc(router, rank);

			if (arc == LR_NONE)
				break;
			rank = head[arc ^ 1];
			router->paths.lure[rank].at[slot] = FUNNEL_LURE;
			router->funnels[rank]++;
			router->load[arc] += pairs; /* the other slots go elsewhere */
			arcs[count++] = arc;
		}
	}
	paths_find_trees(&router->paths, router->cost, considerate);
	while (count--) {
		router->load[arcs[count]] -= pairs;
		slots_fill(&router->paths.lure[head[arcs[count] ^ 1]], 0);
	}
}

enum pass { PASS_FIRST, PASS_AGAIN, PASS_WEIGHTLESS };

static bool route_batches(struct router *router, const struct batches *batches, enum pass pass,
			  bool considerate)
{
	for (const struct batch *batch = batches->at; batch < batches->at + batches->count;
	     batch++) {
		if (!router_begin_batch(router, batch))
			return false;
		if (pass == PASS_AGAIN)
			router_unload_batch(router, batch);
		if (pass == PASS_WEIGHTLESS) {
			paths_find_trees(&router->paths, router->cost, considerate);
		} else {
			find_funnelled_trees(router, batch->count, considerate);
			load_trees(router, batch->count, 1);
		}
		write_trees(router, batch);
	}
	return true;
}

/* Spare LIDs fill the gaps that the hosts leave, but carry no traffic yet. */
static bool route_spares(struct router *router)
{
	uint32_t arcs = router->fabric.input->link_count;
	uint32_t *real_load = fabric_array(&router->fabric, arcs, sizeof(*real_load));

	memcpy(real_load, router->load, arcs * sizeof(*real_load));
	if (!route_batches(router, &router->batching.spares, PASS_FIRST, true))
		return false;
	router->load = real_load;
	router_set_hop_cost(router, HOP_COST);
	return true;
}

bool router_run(const struct lr_input *input, struct lr_output *output,
		const struct lr_services *services, enum order_choice choice, uint32_t *order)
{
	struct router *router = services->scratch(services->host, sizeof(*router));
	struct estimate estimate;
	struct batching *batching = &router->batching;
	uint32_t passes;

	router->lft = output->lft;
	fabric_init(&router->fabric, input, services);
	estimate = search_order(&router->fabric, choice, order);
	ranking_init(&router->ranking, &router->fabric);
	ranking_set(&router->ranking, &router->fabric, order);
	paths_init(&router->paths, &router->fabric, &router->ranking);
	index_arcs(router, estimate.hops);
	batching_init(batching, &router->fabric);

	passes = clamp(BALANCE_EFFORT / (1 + (uint64_t)batching->hosts.count * input->link_count),
		       1, MOST_PASSES);
	router->progress_total =
		passes * batching->hosts.count + batching->spares.count + batching->switches.count;
	if (!route_batches(router, &batching->switches, PASS_WEIGHTLESS, passes > 1))
		return false;
	for (uint32_t pass = 0; pass < passes; pass++)
		if (!route_batches(router, &batching->hosts, pass ? PASS_AGAIN : PASS_FIRST,
				   passes > 1))
			return false;
	if (!route_spares(router))
		return false;
	batching_copy(batching, output->lft);
	return true;
}

uint32_t router_answer(struct lr_output *output, bool finished)
{
	if (finished)
		return LR_DONE;
	snprintf(output->reason, sizeof(output->reason), "cancelled");
	return LR_FAILED;
}
