#include "libroute/tables/score.h"

#include "libroute/base/parallel.h"
#include "libroute/tables/lid_tree.h"
#include "libroute/tables/scoring.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

enum {
	MOST_SHIFTS = 512,
	QUICK_FLOWS = 100000,
	LEAST_QUICK_PAIRINGS = 8,
	MOST_QUICK_PAIRINGS = 2000,
};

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

/* A file may give the speed at one end only. */
static uint32_t known_mbps(const struct lr_topology *topology, uint32_t port)
{
	const struct lr_port *near = &topology->ports[port];
	const struct lr_port *far = near->peer == LR_NONE ? near : &topology->ports[near->peer];
	uint8_t speed = LR_MAX(near->speed, far->speed);

	return speed ? lr_link_mbps(LR_MAX(near->lanes, far->lanes), speed) : 0;
}

uint32_t lr_fastest_trunk(const struct lr_topology *topology)
{
	uint32_t fastest = 0;

	for (uint32_t p = 0; p < lr_switch_port_count(topology); p++) {
		uint32_t mbps = topology->ports[p].peer < p ? known_mbps(topology, p) : 0;

		fastest = LR_MAX(fastest, mbps);
	}
	return fastest;
}

double lr_slowness(const struct lr_topology *topology, uint32_t port, uint32_t unit_mbps)
{
	uint32_t mbps = unit_mbps ? known_mbps(topology, port) : 0;

	return mbps ? (double)unit_mbps / mbps : 1;
}

uint64_t lr_max_load(const struct lr_topology *topology, const uint64_t *loads, uint32_t unit_mbps)
{
	double most = 0;

	unit_mbps = unit_mbps ? unit_mbps : lr_fastest_trunk(topology);
	for (uint32_t p = 0; p < lr_switch_port_count(topology); p++) {
		if (topology->peer_switch[p] == LR_NONE)
			continue;

		double load = (double)loads[p] * lr_slowness(topology, p, unit_mbps);

		most = LR_MAX(most, load);
	}
	return (uint64_t)(most + 0.5);
}

/* 0 if all cables are alike, which is quick to see and spares a look at the far end of each. */
static uint32_t unit_of(const struct lr_topology *topology)
{
	const struct lr_port *first = NULL;

	for (const struct lr_port *port = topology->ports;
	     port < topology->ports + topology->port_count; port++) {
		if (port->peer == LR_NONE)
			continue;
		first = first ? first : port;
		if (port->speed != first->speed || port->lanes != first->lanes)
			return lr_fastest_trunk(topology);
	}
	return 0;
}

static void scoring_init(struct scoring *scoring, const struct lr_routes *routes,
			 const struct lr_score_options *options)
{
	const struct lr_topology *topology = routes->topology;

	*scoring = (struct scoring){
		.routes = routes,
		.topology = topology,
		.workers = lr_workers(options->threads),
		.peer_switch = topology->peer_switch,
		.first_port = lr_alloc(topology->switch_count + 1, sizeof(uint32_t)),
		.hosts_on = lr_alloc(topology->switch_count, sizeof(uint32_t)),
		.hosts = lr_alloc(topology->end_count, sizeof(uint32_t)),
		.takes_part = lr_alloc(topology->end_count, sizeof(bool)),
		.unit_mbps = options->unit_mbps ? options->unit_mbps : unit_of(topology),
	};
	for (uint32_t i = 0; options->hosts && i < options->host_count; i++)
		scoring->takes_part[options->hosts[i]] = true;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		scoring->first_port[sw + 1] =
			scoring->first_port[sw] + topology->nodes[sw].port_count + 1;
	for (uint32_t i = 0; i < topology->end_count; i++) {
		uint32_t e = topology->ends_by_guid[i];

		scoring->takes_part[e] = lr_is_addressed_host(&topology->ends[e]) &&
					 (!options->hosts || scoring->takes_part[e]);
		if (scoring->takes_part[e]) {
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
	free(scoring->takes_part);
	free(scoring->sender);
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
		if (scoring->sender ? e == scoring->sender[to] : e != to && scoring->takes_part[e])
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
	bool ring = scoring->sender;
	uint32_t first = ring ? topology->ends[scoring->sender[to]].sw : 0;
	uint32_t limit = ring ? first + 1 : topology->switch_count;

	lr_lid_tree_begin(tree);
	for (uint32_t sw = first; sw < limit; sw++) {
		uint64_t pairs = ring ? 1 : scoring->hosts_on[sw] - (sw == target->sw);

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

		if (!scoring->takes_part[to])
			continue;
		tally.loads[end->port] += scoring->sender ? 1 : scoring->host_count - 1;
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

	scoring_init(&scoring, routes, &(struct lr_score_options){ .threads = threads });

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

double lr_ebb(const struct lr_routes *routes, const struct lr_score_options *options)
{
	struct scoring scoring;

	scoring_init(&scoring, routes, options);

	double ebb = lr_bisection_bandwidth(&scoring, options->pairings, options->seed);

	scoring_clear(&scoring);
	return ebb;
}

double lr_quick_ebb(const struct lr_routes *routes, uint32_t threads)
{
	uint32_t pairings = QUICK_FLOWS / (routes->topology->host_count + 1);

	pairings = LR_MIN(LR_MAX(pairings, LEAST_QUICK_PAIRINGS), MOST_QUICK_PAIRINGS);
	return lr_ebb(routes,
		      &(struct lr_score_options){ .threads = threads, .pairings = pairings });
}

/* The hosts that take part, by the job's ranks, or the engine's, or else as they are cabled. */
static uint32_t list_ranks(const struct scoring *scoring, const struct lr_score_options *options,
			   uint32_t *ranks)
{
	const struct lr_routes *routes = scoring->routes;
	const uint32_t *order = options->hosts ? options->hosts : routes->host_order;
	uint32_t length = options->hosts ? options->host_count : routes->host_order_count;
	uint32_t count = 0;

	for (uint32_t i = 0; i < (length ? length : scoring->topology->end_count); i++) {
		ranks[count] = length ? order[i] : i;
		count += scoring->takes_part[ranks[count]];
	}
	return count;
}

double lr_sample_shifts(const struct lr_routes *routes, uint32_t shifts, uint32_t threads)
{
	struct lr_score_options options = { .threads = threads };
	uint32_t *ranks = lr_alloc(routes->topology->end_count + 1, sizeof(*ranks));
	struct scoring scoring;

	scoring_init(&scoring, routes, &options);

	uint32_t count = list_ranks(&scoring, &options, ranks);
	double share =
		count > 1 ? lr_shift_bandwidth(&scoring, ranks, count, count - 1, shifts) : 1;

	scoring_clear(&scoring);
	free(ranks);
	return share;
}

/* An engine's order may leave hosts out, and then they are not in the ring. */
static void close_ring(struct scoring *scoring, const uint32_t *ranks, uint32_t count)
{
	scoring->sender = lr_alloc(scoring->topology->end_count, sizeof(*scoring->sender));
	memset(scoring->takes_part, 0, scoring->topology->end_count * sizeof(bool));
	for (uint32_t i = 0; i < count; i++) {
		scoring->sender[ranks[(i + 1) % count]] = ranks[i];
		scoring->takes_part[ranks[i]] = count > 1;
	}
}

/* The exchange ends when its busiest cable is done, which at best is a host's own. */
static double all_to_all_bandwidth(const struct scoring *scoring, const struct lr_score *score)
{
	uint64_t all_pairs = (uint64_t)scoring->host_count * (scoring->host_count - 1);
	double at_best = 0;

	if (!all_pairs)
		return 1;
	for (uint32_t i = 0; i < scoring->host_count; i++) {
		double load = (scoring->host_count - 1) *
			      lr_slowness(scoring->topology, last_port(scoring, scoring->hosts[i]),
					  scoring->unit_mbps);

		at_best = LR_MAX(at_best, load);
	}
	return at_best / LR_MAX(at_best, (double)score->max_load) * (double)score->pairs /
	       (double)all_pairs;
}

void lr_score_with(const struct lr_routes *routes, const struct lr_score_options *options,
		   struct lr_score *score)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t *ranks = lr_alloc(topology->end_count + 1, sizeof(*ranks));
	struct scoring scoring;

	scoring_init(&scoring, routes, options);
	scoring.wants_stretch = true;

	uint32_t count = list_ranks(&scoring, options, ranks);

	if (options->pattern == LR_RING)
		close_ring(&scoring, ranks, count);

	struct tally sum = tally_pairs(&scoring);

	*score = (struct lr_score){
		.pairs = sum.pairs,
		.mean_hops = sum.pairs ? (double)sum.hops / sum.pairs : 0,
		.max_hops = sum.max_hops,
		.stretch = sum.fewest_hops ? (double)sum.hops / sum.fewest_hops : 1,
		.max_load = lr_max_load(topology, sum.loads, scoring.unit_mbps),
		.mean_load = topology->link_count ? (double)sum.hops / topology->link_count : 0,
		.loads = sum.loads,
	};
	if (count > 1 &&
	    (options->hosts || routes->host_order_count || options->pattern == LR_SHIFT))
		score->shift_bw =
			lr_shift_bandwidth(&scoring, ranks, count, count - 1, MOST_SHIFTS);
	if (options->pattern == LR_RANDOM)
		score->ebb = lr_bisection_bandwidth(&scoring, options->pairings, options->seed);
	else if (options->pattern == LR_ALL_TO_ALL)
		score->ebb = all_to_all_bandwidth(&scoring, score);
	else if (count < 2)
		score->ebb = 1;
	else if (options->pattern == LR_RING)
		score->ebb = lr_shift_bandwidth(&scoring, ranks, count, 1, 1);
	else
		score->ebb = score->shift_bw;
	scoring_clear(&scoring);
	free(ranks);
}

void lr_score(const struct lr_routes *routes, uint32_t threads, struct lr_score *score)
{
	lr_score_with(routes, &(struct lr_score_options){ .threads = threads }, score);
}

void lr_score_clear(struct lr_score *score)
{
	free(score->loads);
	*score = (struct lr_score){ 0 };
}
