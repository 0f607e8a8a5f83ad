/* The paths to one host form a tree, so a change costs only the trees of the LIDs that it moves. */
#include "diag/job_routes.h"

#include <stdlib.h>

enum { MOST_STEPS = 12000000 }; /* for changes: about a fifth of a second */

enum host_state { NOT_OURS, COUNTED, CHANGING };

/* What a walk needs of a switch, close together. */
struct stop {
	uint64_t visit; /* the last walk and LID that came through it */
	uint32_t first_port, port_count;
};

struct job_routes {
	const struct lr_routes *routes;
	const uint32_t *hosts;
	uint32_t host_count;
	uint32_t *sources; /* the switches of the hosts */
	uint32_t source_count;
	uint32_t *end_by_lid;
	uint8_t *states;    /* by end */
	struct stop *stops; /* by switch */
	uint32_t *trees;    /* by port: how many use it */
	uint8_t *uses;
	uint64_t walks, steps;
	uint64_t drift; /* a digest of the trees, less what it was before this change */
};

static uint64_t digest(uint64_t port, uint64_t host)
{
	uint64_t mixed = (port << 32 | host) * UINT64_C(0x9e3779b97f4a7c15);

	return (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

static void count_tree(struct job_routes *job, uint32_t host, int sign)
{
	const struct lr_routes *routes = job->routes;
	const struct lr_topology *topology = routes->topology;
	uint32_t base_lid = topology->ends[host].lid;

	job->walks++;
	for (uint32_t i = 0; base_lid && i < job->source_count; i++) {
		uint32_t sw = job->sources[i], lid = base_lid;

		if (routes->path_lid)
			lid += routes->path_lid[(size_t)sw * topology->end_count + host];

		uint64_t visit = job->walks << 16 | lid;

		while (sw != LR_NONE && job->stops[sw].visit != visit && lid < routes->lid_count) {
			struct stop *stop = &job->stops[sw];
			uint32_t number = lr_lft(routes, sw)[lid], port = stop->first_port + number;

			stop->visit = visit;
			job->steps++;
			if (number > stop->port_count)
				break;
			job->trees[port] += sign;
			job->drift += sign * digest(port, host);
			sw = topology->peer_switch[port];
		}
	}
}

struct job_routes *job_routes_new(const struct lr_routes *routes, const uint32_t *hosts,
				  uint32_t host_count)
{
	const struct lr_topology *topology = routes->topology;
	struct job_routes *job = lr_alloc(1, sizeof(*job));
	bool *listed = lr_alloc(topology->switch_count, sizeof(*listed));

	*job = (struct job_routes){
		.routes = routes,
		.hosts = hosts,
		.host_count = host_count,
		.sources = lr_alloc(host_count, sizeof(*job->sources)),
		.end_by_lid = lr_ends_by_lid(topology),
		.states = lr_alloc(topology->end_count, sizeof(*job->states)),
		.stops = lr_alloc(topology->switch_count, sizeof(*job->stops)),
		.trees = lr_alloc(topology->port_count, sizeof(*job->trees)),
		.uses = lr_alloc(topology->port_count, sizeof(*job->uses)),
	};
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		job->stops[sw] = (struct stop){ 0, topology->nodes[sw].first_port,
						topology->nodes[sw].port_count };
	for (uint32_t i = 0; i < host_count; i++) {
		const struct lr_end *end = &topology->ends[hosts[i]];

		job->states[hosts[i]] = COUNTED;
		job->trees[end->port]++;
		job->trees[topology->ports[end->port].peer]++;
		if (end->sw == LR_NONE || listed[end->sw])
			continue;
		listed[end->sw] = true;
		job->sources[job->source_count++] = end->sw;
	}
	/* In the order of the LIDs, which the cache likes. */
	for (uint32_t lid = 0; lid < LR_LID_LIMIT; lid++) {
		uint32_t end = job->end_by_lid[lid];

		if (end != LR_NONE && job->states[end] && topology->ends[end].lid == lid)
			count_tree(job, end, 1);
	}
	for (uint32_t port = 0; port < topology->port_count; port++)
		job->uses[port] = job->trees[port] ? USED_ALWAYS : USED_NEVER;
	job->drift = job->steps = 0;
	free(listed);
	return job;
}

void job_routes_free(struct job_routes *job)
{
	if (!job)
		return;
	free(job->sources);
	free(job->end_by_lid);
	free(job->states);
	free(job->stops);
	free(job->trees);
	free(job->uses);
	free(job);
}

void job_routes_changing(struct job_routes *job, uint16_t lid)
{
	uint32_t end = job->end_by_lid[lid];

	if (end == LR_NONE || job->states[end] != COUNTED || job->steps > MOST_STEPS)
		return;
	job->states[end] = CHANGING;
	count_tree(job, end, -1);
}

bool job_routes_changed(struct job_routes *job)
{
	if (job->steps > MOST_STEPS)
		return true;
	for (uint32_t i = 0; i < job->host_count; i++) {
		if (job->states[job->hosts[i]] == CHANGING)
			count_tree(job, job->hosts[i], 1);
		job->states[job->hosts[i]] = COUNTED;
	}
	if (!job->drift)
		return false;
	job->drift = 0;
	for (uint32_t port = 0; port < job->routes->topology->port_count; port++)
		if (job->uses[port] == (job->trees[port] ? USED_NEVER : USED_ALWAYS))
			job->uses[port] = USED_AT_TIMES;
	return true;
}

const uint8_t *job_routes_uses(const struct job_routes *job)
{
	return job->steps > MOST_STEPS ? NULL : job->uses;
}
