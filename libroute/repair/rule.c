#include "libroute/repair/rule.h"

#include "libroute/proof/verify.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

enum { WAITING, READY, PLACED };

struct mending {
	const struct lr_topology *topology;
	uint32_t *queue;
	uint32_t *place; /* [switch]: in the queue */
	uint8_t *state;	 /* [place] */
};

/* The links that turn round if the switch in this place of the queue comes next. */
static uint32_t count_overtaken(const struct mending *job, uint32_t place)
{
	const struct lr_topology *topology = job->topology;
	uint32_t sw = job->queue[place], count = 0;

	for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
		uint32_t other = job->place[topology->link_peer[l]];

		count += other < place && job->state[other] != PLACED;
	}
	return count;
}

/*
 * A switch that has lost its earlier neighbours waits, and so do those that hang on it. Once
 * some link has to turn round, one of its own is best: then they all follow in their old order.
 */
static uint32_t choose_next(const struct mending *job)
{
	const struct lr_topology *topology = job->topology;
	uint32_t best = (uint8_t *)memchr(job->state, READY, topology->switch_count) - job->state;
	uint32_t bar = count_overtaken(job, best) + 1;

	if (bar == 1)
		return best;

	uint32_t sw = job->queue[(uint8_t *)memchr(job->state, WAITING, best) - job->state];

	for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
		uint32_t place = job->place[topology->link_peer[l]];

		if (job->state[place] == READY && count_overtaken(job, place) < bar) {
			best = place;
			bar = count_overtaken(job, place);
		}
	}
	return best;
}

uint32_t *lr_mend_order(const uint32_t *order, const struct lr_topology *old,
			const struct lr_topology *topology)
{
	uint32_t count = topology->switch_count;
	uint32_t *mended = lr_alloc(count, sizeof(*mended));
	struct mending job = { .topology = topology,
			       .queue = lr_carry_order(order, old, topology),
			       .state = lr_alloc(count, sizeof(uint8_t)) };

	job.place = lr_ranks(job.queue, count);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t next = i ? choose_next(&job) : 0;
		uint32_t sw = mended[i] = job.queue[next];

		job.state[next] = PLACED;
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			if (job.state[job.place[topology->link_peer[l]]] == WAITING)
				job.state[job.place[topology->link_peer[l]]] = READY;
	}
	free(job.state);
	free(job.place);
	free(job.queue);
	return mended;
}

/* Whether a route comes in against one link of a switch and leaves by another. */
static bool is_used(const struct lr_cdg *cdg, uint32_t in, uint32_t out)
{
	const struct lr_topology *topology = cdg->topology;
	uint32_t port = topology->nodes[topology->link_peer[in]].first_port +
			topology->link_port[topology->link_reverse[in]];

	return lr_cdg_has_turn(cdg, port, topology->link_port[out]);
}

/* The turns at a switch between one of its links and itself or the others that are open. */
static uint32_t count_turns(const struct lr_cdg *cdg, const bool *open, uint32_t sw, uint32_t link)
{
	const uint32_t *first_link = cdg->topology->first_link;
	uint32_t count = is_used(cdg, link, link);

	for (uint32_t l = first_link[sw]; l < first_link[sw + 1]; l++)
		if (open[l])
			count += is_used(cdg, link, l) + is_used(cdg, l, link);
	return count;
}

/*
 * The last switch is one that no route crosses. Taking it away only frees others, so the order is
 * found from its end, whichever is taken first.
 */
uint32_t *lr_infer_order(const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_cdg *cdg = lr_cdg_of_routes(routes);
	uint32_t *order = lr_alloc(topology->switch_count, sizeof(*order));
	uint32_t *crossings = lr_alloc(topology->switch_count, sizeof(*crossings));
	bool *open = lr_alloc(topology->link_count, sizeof(*open));
	uint32_t first = topology->switch_count;

	for (uint32_t sw = topology->switch_count; sw--;) {
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			crossings[sw] += count_turns(cdg, open, sw, l);
			open[l] = true;
		}
		if (!crossings[sw])
			order[--first] = sw;
	}
	for (uint32_t i = topology->switch_count; i-- > first;) {
		uint32_t sw = order[i];

		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			uint32_t peer = topology->link_peer[l], back = topology->link_reverse[l];

			open[back] = false;
			if (!crossings[peer])
				continue;
			crossings[peer] -= count_turns(cdg, open, peer, back);
			if (!crossings[peer])
				order[--first] = peer;
		}
	}
	lr_cdg_free(cdg);
	free(open);
	free(crossings);
	if (!first)
		return order;
	free(order);
	return NULL;
}
