/* Judges a switch order without routing: each switch splits traffic evenly over its best exits. */
#ifndef UPDN_ESTIMATE_H
#define UPDN_ESTIMATE_H

#include "fabric.h"
#include "slots.h"

struct estimate {
	double strain; /* the sum of squared link loads */
	double hops;   /* the mean over host pairs */
};

struct estimator {
	const struct fabric *fabric;
	uint32_t samples; /* how many edge switches stand for the destinations */
	struct ranking ranking;
	struct estimate_switch *switches;
	union slots *load; /* of each arc */
};

void estimator_init(struct estimator *estimator, const struct fabric *fabric, uint32_t samples);
struct estimate estimator_run(struct estimator *estimator, const uint32_t *order);

#endif
