/* How well routes are balanced, and whether others are worth the writes. */
#ifndef LIBROUTE_BALANCE_H
#define LIBROUTE_BALANCE_H

#include "libroute/tables/routes.h"

/* The first three are as in struct lr_score. */
struct lr_balance {
	uint64_t max_load;
	double ebb;
	double shift_bw;
	uint32_t idle_links; /* that no pair of hosts uses */
};

/* Shifts follow the host order of `fresh`, which belongs to the same topology. */
struct lr_balance lr_balance_of(const struct lr_routes *routes, const struct lr_routes *fresh,
				uint32_t threads);

/*
 * Whether `to` is better by `least_gain` on the busiest link or under shifts, or by a fifth of that
 * in `ebb`, and is better on the whole. To put idle links to use counts as a gain of a tenth.
 */
bool lr_is_gain(struct lr_balance from, struct lr_balance to, double least_gain,
		uint32_t host_count);

/*
 * The fabric that routes are balanced for: with every cable up, and a stand-in for each host that
 * is away. Switches, their ports, links and ends keep their indexes. Unref it.
 */
struct lr_topology *lr_topology_populated(const struct lr_topology *topology);

/* Whether the two differ in nothing that the balance depends on. Hosts may have left or returned.
 */
bool lr_same_layout(const struct lr_topology *a, const struct lr_topology *b);

#endif
