#include "libroute/tables/score.h"

#include "libroute/base/parallel.h"
#include "libroute/tables/lid_tree.h"
#include "libroute/tables/scoring.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

/* One worker's sums and scratch space. */
struct tally {
	uint64_t *loads;
	uint64_t pairs;
	uint64_t hops;
	uint64_t fewest_hops;
	uint32_t max_hops;
	uint32_t *distance; /* [switch], as all that follow */
	uint32_t *exit;
	uint32_t *flow;
	uint32_t *queue;
	struct lr_lid_tree tree;
};

/* One LID on its way to a host. */
struct descent {
	const struct scoring *scoring;
	uint32_t *exit;
	uint32_t lid, last_port;
};

static bool is_host(const struct lr_end *end)
{
	return end->kind == LR_DEST_HOST && end->lid && end->sw != LR_NONE;
}

static void scoring_init(struct scoring *scoring, const struct lr_routes *routes, uint32_t threads)
{
	const struct lr_topology *topology = routes->topology;

	*scoring = (struct scoring){
		.routes = routes,
		.topology = topology,
		.workers = lr_workers(threads),
		.peer_switch = topology->peer_switch,
		.first_port = lr_alloc(topology->switch_count + 1, sizeof(uint32_t)),
		.hosts_on = lr_alloc(topology->switch_count, sizeof(uint32_t)),
		.hosts = lr_alloc(topology->end_count, sizeof(uint32_t)),
	};
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		scoring->first_port[sw + 1] =
			scoring->first_port[sw] + topology->nodes[sw].port_count + 1;
	for (uint32_t i = 0; i < topology->end_count; i++) {
		uint32_t e = topology->ends_by_guid[i];

		if (is_host(&topology->ends[e])) {
			scoring->hosts_on[topology->ends[e].sw]++;
			scoring->hosts[scoring->host_count++] = e;
		}
	}
}

static void scoring_clear(struct scoring *scoring)
{
	free(scoring->first_port);
	free(scoring->hosts_on);
	free(scoring->hosts);
}

static void measure_distances(const struct scoring *scoring, uint32_t from, struct tally *tally)
{
	const struct lr_topology *topology = scoring->topology;
	uint32_t *queue = tally->queue;

	memset(tally->distance, 0xff, topology->switch_count * sizeof(*tally->distance));
	tally->distance[queue[0] = from] = 0;
	for (uint32_t head = 0, tail = 1; head < tail; head++) {
		const struct lr_node *node = &topology->nodes[queue[head]];

		for (uint32_t number = 1; number <= node->port_count; number++) {
			uint32_t next = scoring->peer_switch[node->first_port + number];

			if (next != LR_NONE && tally->distance[next] == LR_NONE)
				tally->distance[queue[tail++] = next] =
					tally->distance[queue[head]] + 1;
		}
	}
}

static inline uint32_t take_exit(const void *context, uint32_t sw)
{
	const struct descent *descent = context;
	uint32_t port = descent->exit[sw] = exit_port(descent->scoring, sw, descent->lid);
	uint32_t next = descent->scoring->peer_switch[port];

	if (next != LR_NONE)
		return next;
	return port == descent->last_port ? LR_TREE_ARRIVES : LR_TREE_LOST;
}

/* Each host sends to all others, but for those that this takes back. */
static void take_back(const struct scoring *scoring, struct tally *tally, uint32_t sw, uint32_t to)
{
	const struct lr_topology *topology = scoring->topology;

	for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++)
		if (e != to && is_host(&topology->ends[e]))
			tally->loads[topology->ends[e].port]--;
}

/* The routes to one LID form a tree, so their loads add up from its leaves to its root. */
static void load_lid(const struct scoring *scoring, struct tally *tally, uint32_t to,
		     uint32_t offset)
{
	const struct lr_topology *topology = scoring->topology;
	const struct lr_end *target = &topology->ends[to];
	const uint8_t *path_lid = scoring->routes->path_lid;
	struct descent descent = { scoring, tally->exit, target->lid + offset,
				   last_port(scoring, to) };
	struct lr_lid_tree *tree = &tally->tree;

	lr_lid_tree_begin(tree);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint64_t pairs = scoring->hosts_on[sw] - (sw == target->sw);

		if (!pairs ||
		    (path_lid && path_lid[(size_t)sw * topology->end_count + to] != offset))
			continue;

		uint32_t hops = lr_lid_tree_reach(tree, sw, take_exit, &descent);

		if (hops >= LR_TREE_LOST) {
			take_back(scoring, tally, sw, to);
			continue;
		}
		tally->flow[sw] += pairs;
		tally->pairs += pairs;
		tally->hops += pairs * hops;
		tally->fewest_hops += pairs * tally->distance[sw];
		tally->max_hops = LR_MAX(tally->max_hops, hops);
	}
	for (uint32_t left = tree->count; left--;) {
		uint32_t sw = tree->order[left], flow = tally->flow[sw];

		tally->flow[sw] = 0;
		tally->loads[tally->exit[sw]] += flow;
		if (flow && tree->depth[sw])
			tally->flow[scoring->peer_switch[tally->exit[sw]]] += flow;
	}
}

static void load_hosts_of(void *context, uint32_t sw, uint32_t worker)
{
	const struct scoring *scoring = context;
	const struct lr_topology *topology = scoring->topology;
	struct tally tally = scoring->tallies[worker]; /* off the cache lines of the others */

	if (scoring->wants_stretch && scoring->hosts_on[sw])
		measure_distances(scoring, sw, &tally);
	for (uint32_t to = topology->first_end[sw]; to < topology->first_end[sw + 1]; to++) {
		const struct lr_end *end = &topology->ends[to];

		if (!is_host(end))
			continue;
		tally.loads[end->port] += scoring->host_count - 1;
		for (uint32_t offset = 0; offset < (scoring->routes->path_lid ? 1U << end->lmc : 1);
		     offset++)
			load_lid(scoring, &tally, to, offset);
	}
	scoring->tallies[worker] = tally;
}

/* Of the arrays in the result, only `loads` is left. */
static struct tally tally_pairs(struct scoring *scoring)
{
	size_t switches = scoring->topology->switch_count;
	uint32_t ports = scoring->topology->port_count;
	struct tally tallies[LR_MAX_WORKERS];
	struct tally sum = { .loads = lr_alloc(ports, sizeof(*sum.loads)) };

	for (uint32_t w = 0; w < scoring->workers; w++) {
		uint32_t *block = lr_alloc(4 * switches, sizeof(*block));

		tallies[w] = (struct tally){ .loads = lr_alloc(ports, sizeof(*sum.loads)),
					     .distance = block,
					     .exit = block + switches,
					     .flow = block + 2 * switches,
					     .queue = block + 3 * switches,
					     .tree = lr_lid_tree_new(switches) };
	}
	scoring->tallies = tallies;
	lr_parallel_for(scoring->workers, switches, load_hosts_of, scoring);
	scoring->tallies = NULL;
	for (uint32_t w = 0; w < scoring->workers; w++) {
		for (uint32_t p = 0; p < ports; p++)
			sum.loads[p] += tallies[w].loads[p];
		sum.pairs += tallies[w].pairs;
		sum.hops += tallies[w].hops;
		sum.fewest_hops += tallies[w].fewest_hops;
		sum.max_hops = LR_MAX(sum.max_hops, tallies[w].max_hops);
		free(tallies[w].loads);
		free(tallies[w].distance);
		lr_lid_tree_clear(&tallies[w].tree);
	}
	return sum;
}

uint64_t *lr_port_loads(const struct lr_routes *routes, uint32_t threads)
{
	struct scoring scoring;

	scoring_init(&scoring, routes, threads);

	uint64_t *loads = tally_pairs(&scoring).loads;

	scoring_clear(&scoring);
	return loads;
}

const uint64_t *lr_routes_loads(const struct lr_routes *routes)
{
	uint64_t *kept = routes->loads;

	if (kept)
		return kept;

	/* One thread, so that a repair under way keeps the other CPUs. */
	uint64_t *loads = lr_port_loads(routes, 1);

	if (atomic_compare_exchange_strong(&((struct lr_routes *)routes)->loads, &kept, loads))
		return loads;
	free(loads);
	return kept;
}

void lr_score(const struct lr_routes *routes, uint32_t threads, struct lr_score *score)
{
	const struct lr_topology *topology = routes->topology;
	struct scoring scoring;

	scoring_init(&scoring, routes, threads);
	scoring.wants_stretch = true;

	struct tally sum = tally_pairs(&scoring);

	*score = (struct lr_score){
		.pairs = sum.pairs,
		.mean_hops = sum.pairs ? (double)sum.hops / sum.pairs : 0,
		.max_hops = sum.max_hops,
		.stretch = sum.fewest_hops ? (double)sum.hops / sum.fewest_hops : 1,
		.mean_load = topology->link_count ? (double)sum.hops / topology->link_count : 0,
		.ebb = lr_bisection_bandwidth(&scoring),
		.shift_bw = lr_shift_bandwidth(&scoring),
		.loads = sum.loads,
	};
	for (uint32_t p = 0; p < lr_switch_port_count(topology); p++)
		if (scoring.peer_switch[p] != LR_NONE)
			score->max_load = LR_MAX(score->max_load, sum.loads[p]);
	scoring_clear(&scoring);
}

void lr_score_clear(struct lr_score *score)
{
	free(score->loads);
	*score = (struct lr_score){ 0 };
}
