/* The share of wire speed that hosts get in random pairs, and in shifts of their order. */
#include "libroute/base/parallel.h"
#include "libroute/tables/scoring.h"

#include <stdlib.h>
#include <string.h>

enum { PAIRINGS = 100, MOST_SHIFTS = 512 };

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
		count += scoring->peer_switch[flows[i].port] != LR_NONE;
	}
	for (uint32_t hops = 0; done < count && hops < LR_MAX_HOPS; hops++) {
		uint32_t first = done;

		crossings = lr_resize(crossings, 2 * count - done, sizeof(*crossings));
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
double lr_bisection_bandwidth(struct scoring *scoring)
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

double lr_shift_bandwidth(const struct scoring *scoring)
{
	uint32_t count = scoring->routes->host_order_count;
	struct patterns patterns = { .scoring = scoring,
				     .senders = scoring->routes->host_order,
				     .flows = count,
				     .shift_step = 1 + count / MOST_SHIFTS };

	return count < 2 ? 0 : mean_share(&patterns, 1 + (count - 2) / patterns.shift_step);
}
