/* The share of wire speed that hosts get in random pairs, and in shifts of their order. */
#include "libroute/base/parallel.h"
#include "libroute/tables/scoring.h"

#include <stdlib.h>

enum { PAIRINGS = 100 };

/* What a flow needs of a host, close together. */
struct host {
	uint32_t end;
	uint32_t sw;
	uint32_t last_port;
	uint32_t lid;
	float slowness;
};

struct flow {
	uint32_t port; /* the last that it left a switch by */
	uint32_t lid;
	float busiest; /* flows on a trunk, times its slowness */
};

/* One flow on one trunk. */
struct crossing {
	uint32_t flow;
	uint32_t port;
};

struct trunk {
	float slowness;
	float load;
};

/* One worker's. A flow has the index of the host that it goes to. */
struct scratch {
	struct flow *flows;
	struct trunk *trunks; /* [switch port] */
	struct crossing *crossings;
	uint32_t capacity;
};

/* Traffic in which every host receives one flow, and all send at once. */
struct patterns {
	const struct scoring *scoring;
	struct host *hosts;
	uint32_t host_count;
	const uint16_t *partners; /* [pairing][host]: itself if it has none; NULL for shifts */
	uint32_t shift_step;
	double *shares; /* [pattern] */
	struct scratch scratch[LR_MAX_WORKERS];
};

static uint32_t sender_to(const struct patterns *patterns, uint32_t index, uint32_t to)
{
	uint32_t count = patterns->host_count, shift = 1 + index * patterns->shift_step;

	if (patterns->partners)
		return patterns->partners[(size_t)index * count + to];
	return to < shift ? to + count - shift : to - shift;
}

static void start_flows(const struct patterns *patterns, uint32_t index, struct flow *flows)
{
	const struct lr_routes *routes = patterns->scoring->routes;

	for (uint32_t i = 0; i < patterns->host_count; i++) {
		const struct host *from = &patterns->hosts[sender_to(patterns, index, i)];
		const struct host *to = &patterns->hosts[i];
		uint32_t lid =
			routes->path_lid ? lr_path_dlid(routes, from->end, to->end) : to->lid;

		flows[i] = (struct flow){ exit_port(patterns->scoring, from->sw, lid), lid, 0 };
	}
}

/* All flows take one hop at a time, so that their cache misses in the tables overlap. */
static uint32_t follow_flows(const struct scoring *scoring, struct scratch *scratch,
			     uint32_t flow_count)
{
	struct flow *flows = scratch->flows;
	struct crossing *crossings = scratch->crossings;
	uint32_t count = 0, done = 0;

	for (uint32_t i = 0; i < flow_count; i++) {
		crossings[count] = (struct crossing){ i, flows[i].port };
		count += scoring->peer_switch[flows[i].port] != LR_NONE;
	}
	for (uint32_t hops = 0; done < count && hops < LR_MAX_HOPS; hops++) {
		uint32_t first = done;

		if (2 * count - done > scratch->capacity) {
			scratch->capacity *= 2;
			crossings = lr_resize(crossings, scratch->capacity, sizeof(*crossings));
		}
		for (; done < count; done++) {
			struct crossing last = crossings[done];
			struct flow *flow = &flows[last.flow];

			flow->port = exit_port(scoring, scoring->peer_switch[last.port], flow->lid);
		}
		for (uint32_t i = first; i < done; i++) {
			uint32_t flow = crossings[i].flow;

			crossings[count] = (struct crossing){ flow, flows[flow].port };
			count += scoring->peer_switch[flows[flow].port] != LR_NONE;
		}
	}
	scratch->crossings = crossings;
	return count;
}

/* A flow gets an even share of its tightest trunk, and at most what its hosts' cables carry. */
static void run_pattern(void *context, uint32_t index, uint32_t worker)
{
	struct patterns *patterns = context;
	struct scratch *scratch = &patterns->scratch[worker];
	const struct host *hosts = patterns->hosts;
	struct flow *flows = scratch->flows;
	struct trunk *trunks = scratch->trunks;
	uint32_t senders = 0;
	double sum = 0;

	start_flows(patterns, index, flows);

	uint32_t count = follow_flows(patterns->scoring, scratch, patterns->host_count);
	const struct crossing *first = scratch->crossings, *end = first + count;

	for (const struct crossing *at = first; at < end; at++)
		if (flows[at->flow].port == hosts[at->flow].last_port)
			trunks[at->port].load += trunks[at->port].slowness;
	for (const struct crossing *at = first; at < end; at++)
		flows[at->flow].busiest = LR_MAX(flows[at->flow].busiest, trunks[at->port].load);
	for (const struct crossing *at = first; at < end; at++)
		trunks[at->port].load = 0;
	for (uint32_t to = 0; to < patterns->host_count; to++) {
		uint32_t from = sender_to(patterns, index, to);
		double wire = LR_MAX(hosts[from].slowness, hosts[to].slowness);

		senders += from != to;
		if (from != to && flows[to].port == hosts[to].last_port)
			sum += wire / LR_MAX(wire, flows[to].busiest);
	}
	patterns->shares[index] = sum / senders;
}

static double mean_share(struct patterns *patterns, const uint32_t *ends, uint32_t count)
{
	const struct scoring *scoring = patterns->scoring;
	const struct lr_topology *topology = scoring->topology;
	uint32_t ports = lr_switch_port_count(topology), hosts = patterns->host_count;
	uint32_t workers = LR_MIN(scoring->workers, count);
	struct trunk *trunks = lr_alloc(ports, sizeof(*trunks));
	double sum = 0;

	for (uint32_t p = 0; p < ports; p++) {
		uint32_t peer = topology->ports[p].peer;

		trunks[p].slowness = peer < p ? trunks[peer].slowness
					      : (float)lr_slowness(topology, p, scoring->unit_mbps);
	}
	patterns->hosts = lr_alloc(hosts, sizeof(*patterns->hosts));
	for (uint32_t i = 0; i < hosts; i++) {
		const struct lr_end *end = &topology->ends[ends[i]];
		uint32_t port = last_port(scoring, ends[i]);

		patterns->hosts[i] =
			(struct host){ ends[i], end->sw, port, end->lid, trunks[port].slowness };
	}
	for (uint32_t w = 0; w < workers; w++)
		patterns->scratch[w] = (struct scratch){
			.flows = lr_resize(NULL, hosts, sizeof(struct flow)),
			.trunks = w ? lr_copy(trunks, ports, sizeof(*trunks)) : trunks,
			.crossings = lr_resize(NULL, 6 * hosts, sizeof(struct crossing)),
			.capacity = 6 * hosts,
		};
	patterns->shares = lr_alloc(count, sizeof(*patterns->shares));
	lr_parallel_for(workers, count, run_pattern, patterns);
	for (uint32_t i = 0; i < count; i++)
		sum += patterns->shares[i];
	for (uint32_t w = 0; w < workers; w++) {
		free(patterns->scratch[w].flows);
		free(patterns->scratch[w].trunks);
		free(patterns->scratch[w].crossings);
	}
	free(patterns->shares);
	free(patterns->hosts);
	return sum / count;
}

/* The sequence of POSIX's nrand48, at a fraction of the cost of calling it. */
static uint32_t draw(uint64_t *state)
{
	*state = *state * UINT64_C(0x5deece66d) + 0xb;
	return (*state >> 17) & INT32_MAX;
}

double lr_bisection_bandwidth(const struct scoring *scoring, uint32_t pairings, uint32_t seed)
{
	uint64_t state = ((uint64_t)seed + 1) << 16 | 0x330e;
	uint32_t count = scoring->host_count; /* each has a LID, so 16 bits number them */

	if (count < 2)
		return 1;
	pairings = pairings ? pairings : PAIRINGS;

	uint16_t *deck = lr_alloc(count, sizeof(*deck));
	uint16_t *partners = lr_alloc((size_t)pairings * count, sizeof(*partners));
	struct patterns patterns = { scoring, .host_count = count, .partners = partners };

	for (uint32_t i = 0; i < count; i++)
		deck[i] = i;
	for (size_t pairing = 0; pairing < pairings; pairing++) {
		for (uint32_t i = count - 1; i; i--) {
			uint32_t other = draw(&state) % (i + 1);
			uint16_t host = deck[other];

			deck[other] = deck[i];
			deck[i] = host;
		}
		for (uint32_t i = 0; i < count; i++)
			partners[pairing * count + deck[i]] = deck[(i ^ 1) < count ? i ^ 1 : i];
	}

	double share = mean_share(&patterns, scoring->hosts, pairings);

	free(partners);
	free(deck);
	return share;
}

double lr_shift_bandwidth(const struct scoring *scoring, const uint32_t *order, uint32_t count,
			  uint32_t longest, uint32_t most)
{
	struct patterns patterns = { scoring, .host_count = count, .shift_step = 1 + count / most };

	return mean_share(&patterns, order, 1 + (longest - 1) / patterns.shift_step);
}
