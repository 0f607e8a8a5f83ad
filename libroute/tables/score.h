/* How good routes are for traffic between hosts. All links count as equally fast. */
#ifndef LIBROUTE_SCORE_H
#define LIBROUTE_SCORE_H

#include "libroute/tables/routes.h"

/* Pairs are ordered and use the DLID of their path. One that does not arrive loads nothing. */
struct lr_score {
	uint64_t pairs;	  /* that arrive */
	double mean_hops; /* trunks crossed */
	uint32_t max_hops;
	double stretch;	   /* trunks crossed, over the fewest possible */
	uint64_t max_load; /* pairs over the busiest trunk, one way */
	double mean_load;  /* over all links */
	double ebb;	   /* mean share of wire speed over 100 random pairings of the hosts */
	double shift_bw;   /* the same for shifts of the engine's host order; 0 without one */
	uint64_t *loads;   /* as from lr_port_loads */
};

/* `threads` 0 is one for each CPU; the result does not depend on it. */
void lr_score(const struct lr_routes *routes, uint32_t threads, struct lr_score *score);
void lr_score_clear(struct lr_score *score);

/*
 * The pairs that leave by each of topology->ports, for the caller to free. The ports of trunks
 * and of host cables are all counted. Linear in the size of the tables.
 */
uint64_t *lr_port_loads(const struct lr_routes *routes, uint32_t threads);
/* The same, found at the first call and kept with the routes. Any thread. */
const uint64_t *lr_routes_loads(const struct lr_routes *routes);

#endif
