#include "libroute/repair/paths.h"

#include "libroute/tables/walk.h"

#include <stdlib.h>

/* The second round chooses against the whole load. */
enum { ROUNDS = 2 };

struct choosing {
	struct lr_walker walker;
	double *load; /* [port] */
};

/* Adds traffic to the trunks of a path, and returns the cost that it had. */
static double load_path(const struct choosing *job, uint32_t sw, uint32_t end, uint8_t offset,
			double traffic)
{
	const struct lr_topology *topology = job->walker.topology;
	struct lr_hop hops[LR_MAX_HOPS];
	struct lr_path path = { topology->first_end[sw], end, topology->ends[end].lid + offset,
				.room = LR_MAX_HOPS, .hops = hops };
	double cost = 0;

	lr_walk(&job->walker, &path);
	for (const struct lr_hop *hop = hops; hop < hops + path.hop_count; hop++) {
		if (topology->peer_switch[hop->port] == LR_NONE)
			break;
		cost += (job->load[hop->port] + 1) * (job->load[hop->port] + 1);
		job->load[hop->port] += traffic;
	}
	return cost;
}

static uint8_t cheapest_lid(const struct choosing *job, uint32_t sw, uint32_t end)
{
	double least = load_path(job, sw, end, 0, 0);
	uint8_t best = 0;

	for (uint32_t offset = 1; offset < 1U << job->walker.topology->ends[end].lmc; offset++) {
		double cost = load_path(job, sw, end, offset, 0);

		if (cost < least) {
			least = cost;
			best = offset;
		}
	}
	return best;
}

static void choose_towards(struct choosing *job, struct lr_routes *routes, const uint32_t *hosts,
			   uint32_t e, bool again)
{
	const struct lr_topology *topology = routes->topology;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint8_t *choice = &routes->path_lid[(size_t)sw * topology->end_count + e];

		if (!hosts[sw])
			continue;
		if (again)
			load_path(job, sw, e, *choice, -(double)hosts[sw]);
		*choice = cheapest_lid(job, sw, e);
		load_path(job, sw, e, *choice, hosts[sw]);
	}
}

void lr_choose_path_lids(struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_walk_index *index = lr_walk_index_new(topology);
	struct choosing job = {
		.walker = { .topology = topology, .routes = routes, .index = index },
		.load = lr_alloc(topology->port_count, sizeof(double)),
	};
	uint32_t *hosts = lr_alloc(topology->switch_count, sizeof(*hosts));

	for (uint32_t e = 0; e < topology->end_count; e++)
		hosts[topology->ends[e].sw] += topology->ends[e].kind == LR_DEST_HOST;
	routes->path_lid = lr_alloc(topology->switch_count, topology->end_count);
	for (uint32_t round = 0; round < ROUNDS; round++)
		for (uint32_t e = 0; e < topology->end_count; e++)
			if (topology->ends[e].kind == LR_DEST_HOST && topology->ends[e].lid)
				choose_towards(&job, routes, hosts, e, round > 0);
	free(hosts);
	free(job.load);
	lr_walk_index_free(index);
}
