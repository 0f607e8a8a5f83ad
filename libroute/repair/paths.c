#include "libroute/repair/paths.h"

#include "libroute/proof/dag.h"

#include <stdlib.h>

/* The second round chooses against the whole load. */
enum { ROUNDS = 2 };

struct choosing {
	struct lr_routes *routes;
	uint32_t *far;
	double *load; /* [port] */
};

/* Adds traffic to a way, and returns the cost that the way had. */
static double load_way(const struct choosing *job, uint32_t sw, uint32_t lid, double traffic)
{
	double cost = 0;

	for (uint32_t hops = 0; hops < LR_MAX_HOPS; hops++) {
		uint32_t port = lr_trunk_of_entry(job->routes->topology, job->far, sw,
						  lr_lft(job->routes, sw)[lid]);

		if (port == LR_NONE)
			break;
		cost += (job->load[port] + 1) * (job->load[port] + 1);
		job->load[port] += traffic;
		sw = job->far[port];
	}
	return cost;
}

static uint8_t cheapest_lid(const struct choosing *job, uint32_t sw, const struct lr_end *end)
{
	double least = load_way(job, sw, end->lid, 0);
	uint8_t best = 0;

	for (uint32_t offset = 1; offset < 1U << end->lmc; offset++) {
		double cost = load_way(job, sw, end->lid + offset, 0);

		if (cost < least) {
			least = cost;
			best = offset;
		}
	}
	return best;
}

void lr_choose_path_lids(struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	struct choosing job = {
		.routes = routes,
		.far = lr_far_switches(topology, LR_CABLES_ALL),
		.load = lr_alloc(topology->port_count, sizeof(double)),
	};
	uint32_t *hosts = lr_alloc(topology->switch_count, sizeof(*hosts));

	for (uint32_t e = 0; e < topology->end_count; e++)
		hosts[topology->ends[e].sw] += topology->ends[e].kind == LR_DEST_HOST;
	routes->path_lid = lr_alloc(topology->switch_count, topology->end_count);
	for (uint32_t i = 0; i < ROUNDS * topology->end_count; i++) {
		uint32_t e = i % topology->end_count;
		const struct lr_end *end = &topology->ends[e];

		if (end->kind != LR_DEST_HOST || !end->lid)
			continue;
		for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
			uint8_t *choice = &routes->path_lid[(size_t)sw * topology->end_count + e];

			if (!hosts[sw])
				continue;
			if (i >= topology->end_count)
				load_way(&job, sw, end->lid + *choice, -(double)hosts[sw]);
			*choice = cheapest_lid(&job, sw, end);
			load_way(&job, sw, end->lid + *choice, hosts[sw]);
		}
	}
	free(hosts);
	free(job.load);
	free(job.far);
}
