/* Up/down routing of every LID, balanced by load: all of updn, and the first step of renamed. */
#ifndef UPDN_ROUTER_H
#define UPDN_ROUTER_H

#include "batching.h"
#include "paths.h"

struct router {
	struct fabric fabric;
	struct ranking ranking;
	struct paths paths;
	uint8_t *lft;
	float hop_cost; /* in multiples of the mean load of a link */
	struct batching batching;

	/* By arc. */
	uint32_t *load; /* host pairs */
	float *weight;	/* turns a load into multiples of the mean, allowing for speed */
	float *cost;
	uint8_t *port;

	/* By rank. */
	uint32_t *hosts;
	uint32_t *funnels;    /* how many have been led through the switch */
	uint32_t *first_port; /* into port_arc */
	uint32_t *port_arc;
	union integer_slots *flow;

	uint32_t *link_arc;
	uint32_t progress, progress_total;
};

static inline uint8_t *router_entry(const struct router *router, uint32_t rank, uint32_t lid)
{
	return &router->lft[(size_t)router->ranking.order[rank] * router->fabric.input->lid_count +
			    lid];
}

/* The arc that the table names. Not for the switch that the LID is on. */
static inline uint32_t router_arc(const struct router *router, uint32_t rank, uint32_t lid)
{
	return router->port_arc[router->first_port[rank] + *router_entry(router, rank, lid)];
}

void router_add_load(struct router *router, uint32_t arc, int32_t pairs);
void router_set_hop_cost(struct router *router, float hop_cost);
/* Takes the traffic of the batch's LIDs off the loads. Overwrites paths.best. */
void router_unload_batch(struct router *router, const struct batch *batch);

/* Aims the paths at a batch and reports one step of progress. False once cancelled. */
bool router_begin_batch(struct router *router, const struct batch *batch);

/*
 * Fills the tables and the switch order, and leaves the loads of the hosts' base LIDs in
 * `router`. The caller will go over the batches `later_passes` more times. False if cancelled.
 */
bool router_run(struct router *router, const struct lr_input *input, struct lr_output *output,
		const struct lr_services *services, uint32_t later_passes);

/* The engine's answer. */
uint32_t router_answer(struct lr_output *output, bool finished);

#endif
