#include "libroute/verify/score.h"

#include "libroute/base/parallel.h"
#include "libroute/topology/sets.h"
#include "libroute/verify/turns.h"

#include <stdlib.h>
#include <string.h>

enum { PAIRINGS = 100, MOST_SHIFTS = 512 };

/* Values of a depth, besides the trunks from a switch to the destination. */
#define UNSEEN UINT32_MAX
#define LOST (UINT32_MAX - 1)

/* One worker's sums and scratch space. */
struct tally {
	uint64_t *loads;
	uint64_t pairs;
	uint64_t hops;
	uint64_t fewest_hops;
	uint32_t max_hops;
	uint32_t *distance; /* [switch], as all that follow */
	uint32_t *depth;
	uint32_t *exit;
	uint32_t *flow;
	uint32_t *path;
	uint32_t *settled; /* each after the switch that it forwards to */
	uint32_t settled_count;
};

struct scoring {
	const struct lr_routes *routes;
	const struct lr_topology *topology;
	uint32_t workers;
	bool wants_stretch;
	uint32_t *leads_to;   /* [port]: a switch, or LR_NONE */
	uint32_t *first_port; /* [switch_count + 1]: denser than the nodes */
	uint32_t *hosts_on;   /* [switch] */
	uint32_t *hosts;      /* by GUID */
	uint32_t host_count;
	struct tally *tallies;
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
		.leads_to = lr_none_array(topology->port_count),
		.first_port = lr_alloc(topology->switch_count + 1, sizeof(uint32_t)),
		.hosts_on = lr_alloc(topology->switch_count, sizeof(uint32_t)),
		.hosts = lr_alloc(topology->end_count, sizeof(uint32_t)),
	};
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		scoring->first_port[sw + 1] =
			scoring->first_port[sw] + topology->nodes[sw].port_count + 1;
	for (uint32_t p = 0; p < lr_switch_port_count(topology); p++)
		scoring->leads_to[p] = lr_switch_behind(topology, &topology->ports[p]);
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
	free(scoring->leads_to);
	free(scoring->first_port);
	free(scoring->hosts_on);
	free(scoring->hosts);
}

/* The port that a LID leaves a switch by; port 0 if it has no route. */
static inline uint32_t exit_port(const struct scoring *scoring, uint32_t sw, uint32_t lid)
{
	uint8_t number = lid < scoring->routes->lid_count ? lr_lft(scoring->routes, sw)[lid] : 0;
	uint32_t port = scoring->first_port[sw] + number;

	return port < scoring->first_port[sw + 1] ? port : scoring->first_port[sw];
}

static uint32_t last_port(const struct scoring *scoring, uint32_t host)
{
	const struct lr_end *end = &scoring->topology->ends[host];

	return scoring->first_port[end->sw] + end->switch_port;
}

static void measure_distances(const struct scoring *scoring, uint32_t from, struct tally *tally)
{
	const struct lr_topology *topology = scoring->topology;
	uint32_t *queue = tally->path;

	memset(tally->distance, 0xff, topology->switch_count * sizeof(*tally->distance));
	tally->distance[queue[0] = from] = 0;
	for (uint32_t head = 0, tail = 1; head < tail; head++) {
		const struct lr_node *node = &topology->nodes[queue[head]];

		for (uint32_t number = 1; number <= node->port_count; number++) {
			uint32_t next = scoring->leads_to[node->first_port + number];

			if (next != LR_NONE && tally->distance[next] == UNSEEN)
				tally->distance[queue[tail++] = next] =
					tally->distance[queue[head]] + 1;
		}
	}
}

/* Finds the depth of a switch, and of those on its way. A loop runs into its own LOST marks. */
static uint32_t settle(const struct scoring *scoring, struct tally *tally, uint32_t from,
		       uint32_t lid, uint32_t goal)
{
	uint32_t length = 0;
	uint32_t sw = from;

	for (; sw != LR_NONE && tally->depth[sw] == UNSEEN;
	     sw = scoring->leads_to[tally->exit[sw]]) {
		tally->depth[sw] = LOST;
		tally->exit[sw] = exit_port(scoring, sw, lid);
		tally->path[length++] = sw;
	}
	if (sw == LR_NONE ? tally->exit[tally->path[length - 1]] != goal : tally->depth[sw] == LOST)
		return LOST;
	for (uint32_t depth = sw == LR_NONE ? 0 : tally->depth[sw] + 1; length; depth++) {
		sw = tally->path[--length];
		tally->depth[sw] = depth;
		tally->flow[sw] = 0;
		tally->settled[tally->settled_count++] = sw;
	}
	return tally->depth[from];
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

	memset(tally->depth, 0xff, topology->switch_count * sizeof(*tally->depth));
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint64_t pairs = scoring->hosts_on[sw] - (sw == target->sw);

		if (!pairs ||
		    (path_lid && path_lid[(size_t)sw * topology->end_count + to] != offset))
			continue;

		uint32_t hops =
			settle(scoring, tally, sw, target->lid + offset, last_port(scoring, to));

		if (hops == LOST) {
			take_back(scoring, tally, sw, to);
			continue;
		}
		tally->flow[sw] += pairs;
		tally->pairs += pairs;
		tally->hops += pairs * hops;
		tally->fewest_hops += pairs * tally->distance[sw];
		tally->max_hops = LR_MAX(tally->max_hops, hops);
	}
	while (tally->settled_count) {
		uint32_t sw = tally->settled[--tally->settled_count];

		tally->loads[tally->exit[sw]] += tally->flow[sw];
		if (tally->depth[sw])
			tally->flow[scoring->leads_to[tally->exit[sw]]] += tally->flow[sw];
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
		uint32_t *block = lr_alloc(6 * switches, sizeof(*block));

		tallies[w] = (struct tally){ .loads = lr_alloc(ports, sizeof(*sum.loads)),
					     .distance = block,
					     .depth = block + switches,
					     .exit = block + 2 * switches,
					     .flow = block + 3 * switches,
					     .path = block + 4 * switches,
					     .settled = block + 5 * switches };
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

/* Traffic in which every sender has one flow, and all send at once. */
struct patterns {
	const struct scoring *scoring;
	const uint32_t *senders; /* pairings have `flows` of their own each */
	uint32_t flows;
	uint32_t shift_step; /* 0 for pairings */
	double *shares;	     /* [pattern] */
};

struct flow {
	uint32_t port; /* the last that it left a switch by */
	uint32_t goal;
	uint32_t lid;
	uint32_t busiest;
};

/* One flow on one trunk. */
struct crossing {
	uint32_t flow;
	uint32_t port;
};

static struct flow *start_flows(const struct patterns *patterns, uint32_t index)
{
	const struct scoring *scoring = patterns->scoring;
	uint32_t count = patterns->flows, shift = 1 + index * patterns->shift_step;
	const uint32_t *senders = patterns->senders + (patterns->shift_step ? 0 : index * count);
	struct flow *flows = lr_resize(NULL, count, sizeof(*flows));

	for (uint32_t i = 0; i < count; i++) {
		uint32_t from = senders[i];
		uint32_t to = senders[patterns->shift_step ? (i + shift) % count : i ^ 1];
		uint16_t lid = lr_path_dlid(scoring->routes, from, to);

		flows[i] = (struct flow){ exit_port(scoring, scoring->topology->ends[from].sw, lid),
					  last_port(scoring, to), lid, 1 };
	}
	return flows;
}

/* All flows take one hop at a time, so that their cache misses in the tables overlap. */
static struct crossing *follow_flows(const struct scoring *scoring, struct flow *flows,
				     uint32_t flow_count, uint32_t *crossing_count)
{
	struct crossing *crossings = lr_resize(NULL, flow_count, sizeof(*crossings));
	uint32_t count = 0, done = 0;

	for (uint32_t i = 0; i < flow_count; i++) {
		crossings[count] = (struct crossing){ i, flows[i].port };
		count += scoring->leads_to[flows[i].port] != LR_NONE;
	}
	for (uint32_t hops = 0; done < count && hops < LR_MAX_HOPS; hops++) {
		uint32_t first = done;

		crossings = lr_resize(crossings, 2 * count - done, sizeof(*crossings));
		for (; done < count; done++) {
			struct crossing last = crossings[done];
			struct flow *flow = &flows[last.flow];

			flow->port = exit_port(scoring, scoring->leads_to[last.port], flow->lid);
		}
		for (uint32_t i = first; i < done; i++) {
			uint32_t flow = crossings[i].flow;

			crossings[count] = (struct crossing){ flow, flows[flow].port };
			count += scoring->leads_to[flows[flow].port] != LR_NONE;
		}
	}
	*crossing_count = count;
	return crossings;
}

/* A flow gets the wire's speed divided by the flows on its busiest trunk. */
static void run_pattern(void *context, uint32_t index, uint32_t worker)
{
	const struct patterns *patterns = context;
	const struct scoring *scoring = patterns->scoring;
	uint32_t *load = lr_alloc(lr_switch_port_count(scoring->topology), sizeof(*load));
	uint32_t count;
	struct flow *flows = start_flows(patterns, index);
	struct crossing *crossings = follow_flows(scoring, flows, patterns->flows, &count);
	double sum = 0;

	(void)worker;
	for (uint32_t i = 0; i < count; i++) {
		const struct flow *flow = &flows[crossings[i].flow];

		load[crossings[i].port] += flow->port == flow->goal;
	}
	for (uint32_t i = 0; i < count; i++) {
		struct flow *flow = &flows[crossings[i].flow];

		flow->busiest = LR_MAX(flow->busiest, load[crossings[i].port]);
	}
	for (uint32_t i = 0; i < patterns->flows; i++)
		if (flows[i].port == flows[i].goal)
			sum += 1.0 / flows[i].busiest;
	patterns->shares[index] = sum / patterns->flows;
	free(crossings);
	free(flows);
	free(load);
}

static double mean_share(struct patterns *patterns, uint32_t count)
{
	double sum = 0;

	patterns->shares = lr_alloc(count, sizeof(*patterns->shares));
	lr_parallel_for(patterns->scoring->workers, count, run_pattern, patterns);
	for (uint32_t i = 0; i < count; i++)
		sum += patterns->shares[i];
	free(patterns->shares);
	return sum / count;
}

/* POSIX fixes the sequence of nrand48, so the figure is the same on every machine. */
static double bisection_bandwidth(struct scoring *scoring)
{
	unsigned short seed[3] = { 0x330e, 1, 0 };
	uint32_t flows = scoring->host_count & ~1U;
	uint32_t *hosts = scoring->hosts;

	if (!flows)
		return 1;

	uint32_t *senders = lr_alloc(PAIRINGS * flows, sizeof(*senders));
	struct patterns patterns = { .scoring = scoring, .senders = senders, .flows = flows };

	for (uint32_t pairing = 0; pairing < PAIRINGS; pairing++) {
		for (uint32_t i = scoring->host_count - 1; i; i--) {
			uint32_t other = nrand48(seed) % (i + 1);
			uint32_t host = hosts[other];

			hosts[other] = hosts[i];
			hosts[i] = host;
		}
		memcpy(senders + pairing * flows, hosts, flows * sizeof(*hosts));
	}

	double share = mean_share(&patterns, PAIRINGS);

	free(senders);
	return share;
}

static double shift_bandwidth(const struct scoring *scoring)
{
	uint32_t count = scoring->routes->host_order_count;
	struct patterns patterns = { .scoring = scoring,
				     .senders = scoring->routes->host_order,
				     .flows = count,
				     .shift_step = 1 + count / MOST_SHIFTS };

	return count < 2 ? 0 : mean_share(&patterns, 1 + (count - 2) / patterns.shift_step);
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
		.ebb = bisection_bandwidth(&scoring),
		.shift_bw = shift_bandwidth(&scoring),
		.loads = sum.loads,
	};
	for (uint32_t p = 0; p < topology->port_count; p++)
		if (scoring.leads_to[p] != LR_NONE)
			score->max_load = LR_MAX(score->max_load, sum.loads[p]);
	scoring_clear(&scoring);
}

void lr_score_clear(struct lr_score *score)
{
	free(score->loads);
	*score = (struct lr_score){ 0 };
}
