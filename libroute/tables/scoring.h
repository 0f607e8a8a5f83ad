/* What the link loads of score.c and the traffic patterns of patterns.c share. */
#ifndef LIBROUTE_SCORING_H
#define LIBROUTE_SCORING_H

#include "libroute/tables/score.h"

struct scoring {
	const struct lr_routes *routes;
	const struct lr_topology *topology;
	uint32_t workers;
	bool wants_stretch;
	const uint32_t *peer_switch; /* the topology's */
	uint32_t *first_port;	     /* [switch_count + 1]: denser than the nodes */
	uint32_t *hosts_on;	     /* [switch] */
	uint32_t *hosts;	     /* those that take part, by GUID */
	uint32_t host_count;
	bool *takes_part;   /* [end] */
	uint32_t *sender;   /* [end]: in a ring, the one host that sends to it; or NULL */
	uint32_t unit_mbps; /* or 0: no cable is slower than another */
	struct tally *tallies;
};

/* The port that a LID leaves a switch by; port 0 if it has no route. */
static inline uint32_t exit_port(const struct scoring *scoring, uint32_t sw, uint32_t lid)
{
	uint8_t number = lid < scoring->routes->lid_count ? lr_lft(scoring->routes, sw)[lid] : 0;
	uint32_t port = scoring->first_port[sw] + number;

	return port < scoring->first_port[sw + 1] ? port : scoring->first_port[sw];
}

static inline uint32_t last_port(const struct scoring *scoring, uint32_t host)
{
	const struct lr_end *end = &scoring->topology->ends[host];

	return scoring->first_port[end->sw] + end->switch_port;
}

double lr_bisection_bandwidth(const struct scoring *scoring, uint32_t pairings, uint32_t seed);
/* Over shifts of the ends in `order` by 1 to `longest` places, or a sample of at `most` so many. */
double lr_shift_bandwidth(const struct scoring *scoring, const uint32_t *order, uint32_t count,
			  uint32_t longest, uint32_t most);

#endif
