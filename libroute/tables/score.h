/* How good routes are for traffic between hosts. */
#ifndef LIBROUTE_SCORE_H
#define LIBROUTE_SCORE_H

#include "libroute/tables/routes.h"

/* Pairs are ordered and use the DLID of their path. One that does not arrive loads nothing. */
struct lr_score {
	uint64_t pairs;	  /* that arrive */
	double mean_hops; /* trunks crossed */
	uint32_t max_hops;
	double stretch;	   /* trunks crossed, over the fewest possible */
	uint64_t max_load; /* as from lr_max_load */
	double mean_load;  /* pairs, over all links */
	double ebb;	   /* mean share of a pair's own wire speed under the pattern */
	double shift_bw;   /* the same for shifts of the hosts' order; 0 if they have none */
	uint64_t *loads;   /* as from lr_port_loads */
};

/* In a ring each host sends to the next only. Under the others, every pair has its turn. */
enum lr_pattern { LR_RANDOM, LR_SHIFT, LR_RING, LR_ALL_TO_ALL };

/* All zero is the default. */
struct lr_score_options {
	uint32_t threads;  /* 0: one for each CPU; no result depends on it */
	uint32_t pairings; /* 0: 100. The error of `ebb` is about 0.3 / sqrt(pairings * hosts) */
	uint32_t seed;	   /* the same hosts and seed give the same pairings, whatever the routes */
	uint32_t unit_mbps; /* of `max_load`; 0: lr_fastest_trunk */
	enum lr_pattern pattern;
	const uint32_t *hosts; /* distinct ends, by rank; NULL: all, in the engine's order */
	uint32_t host_count;
};

void lr_score_with(const struct lr_routes *routes, const struct lr_score_options *options,
		   struct lr_score *score);
/* The same with the default options. */
void lr_score(const struct lr_routes *routes, uint32_t threads, struct lr_score *score);
void lr_score_clear(struct lr_score *score);

/* Only the `ebb` of LR_RANDOM, in time proportional to pairings * hosts. */
double lr_ebb(const struct lr_routes *routes, const struct lr_score_options *options);
/* The same to within about 0.001, in some milliseconds. */
double lr_quick_ebb(const struct lr_routes *routes, uint32_t threads);
/* Only `shift_bw`, over about so many shifts. */
double lr_sample_shifts(const struct lr_routes *routes, uint32_t shifts, uint32_t threads);

/*
 * The pairs that leave by each of topology->ports, for the caller to free. The ports of trunks
 * and of host cables are all counted. Linear in the size of the tables.
 */
uint64_t *lr_port_loads(const struct lr_routes *routes, uint32_t threads);
/* The same, found at the first call and kept with the routes. Any thread. */
const uint64_t *lr_routes_loads(const struct lr_routes *routes);

/* In Mb/s, drained trunks included; 0 if no trunk's speed is known. */
uint32_t lr_fastest_trunk(const struct lr_topology *topology);
/* What a pair on a port's cable counts: 2 at half of `unit_mbps`; 1 if a speed is unknown. */
double lr_slowness(const struct lr_topology *topology, uint32_t port, uint32_t unit_mbps);
/* The pairs on the busiest trunk, one way, times its slowness. `unit_mbps` as in the options. */
uint64_t lr_max_load(const struct lr_topology *topology, const uint64_t *loads, uint32_t unit_mbps);

#endif
