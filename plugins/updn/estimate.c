#include "estimate.h"

#include <string.h>

/* A switch counts as this much of a host, so that no order wins by making its routes long. */
#define SWITCH_TRAFFIC 0.01f

/* A packet is free while it may still go up, and falling once it has gone down. */
struct estimate_switch {
	union slots fall_hops, fall_exits, fall_flow;
	union slots free_hops, free_exits, free_flow;
};

void estimator_init(struct estimator *estimator, const struct fabric *fabric, uint32_t samples)
{
	estimator->fabric = fabric;
	estimator->samples = samples;
	ranking_init(&estimator->ranking, fabric);
	estimator->switches =
		fabric_array(fabric, fabric->input->switch_count, sizeof(*estimator->switches));
	estimator->load = fabric_array(fabric, fabric->input->link_count, sizeof(union slots));
}

/* Counts one more exit, to a switch `beyond` hops from the target, unless nearer ones are known. */
static inline void offer(union slots *hops, union slots *exits, const union slots *beyond)
{
	const float QUAD one = { 1, 1, 1, 1 };

	FOR_QUADS (part) {
		float QUAD known = hops->quad[part];
		float QUAD offered = beyond->quad[part] + 1;

		exits->quad[part] = quad_where(known <= offered, exits->quad[part]) +
				    quad_where(offered <= known, one);
		hops->quad[part] = quad_choose(offered < known, offered, known);
	}
}

/* Moves a share across an arc, if that arc is on a shortest path. */
static inline void carry(const union slots *hops, const union slots *share,
			 const union slots *beyond, union slots *flow, union slots *load)
{
	FOR_QUADS (part) {
		float QUAD moved =
			quad_where(beyond->quad[part] + 1 == hops->quad[part], share->quad[part]);

		flow->quad[part] += moved;
		load->quad[part] += moved;
	}
}

static void count_exits(struct estimator *estimator)
{
	const struct ranking *ranking = &estimator->ranking;
	const uint32_t *first = ranking->first_cable;

	for (uint32_t rank = ranking->count; rank--;) {
		const struct estimate_switch *own = &estimator->switches[rank];

		for (uint32_t cable = first[rank]; cable < first[rank + 1]; cable++) {
			struct estimate_switch *upper =
				&estimator->switches[ranking->head[2 * cable]];

			offer(&upper->fall_hops, &upper->fall_exits, &own->fall_hops);
		}
	}
	for (uint32_t rank = 0; rank < ranking->count; rank++) {
		struct estimate_switch *own = &estimator->switches[rank];

		own->free_hops = own->fall_hops;
		own->free_exits = own->fall_exits;
		for (uint32_t cable = first[rank]; cable < first[rank + 1]; cable++) {
			struct estimate_switch *upper =
				&estimator->switches[ranking->head[2 * cable]];

			offer(&own->free_hops, &own->free_exits, &upper->free_hops);
		}
	}
}

/* Each flow ends up as the share of one exit. */
static void spread_flows(struct estimator *estimator)
{
	const struct ranking *ranking = &estimator->ranking;
	const uint32_t *first = ranking->first_cable;

	for (uint32_t rank = ranking->count; rank--;) {
		struct estimate_switch *own = &estimator->switches[rank];

		FOR_QUADS (part)
			own->free_flow.quad[part] /= own->free_exits.quad[part];
		for (uint32_t cable = first[rank]; cable < first[rank + 1]; cable++) {
			struct estimate_switch *upper =
				&estimator->switches[ranking->head[2 * cable]];

			carry(&own->free_hops, &own->free_flow, &upper->free_hops,
			      &upper->free_flow, &estimator->load[2 * cable]);
		}
	}
	for (uint32_t rank = 0; rank < ranking->count; rank++) {
		struct estimate_switch *own = &estimator->switches[rank];

		for (uint32_t cable = first[rank]; cable < first[rank + 1]; cable++) {
			struct estimate_switch *upper =
				&estimator->switches[ranking->head[2 * cable]];

			carry(&upper->fall_hops, &upper->fall_flow, &own->fall_hops,
			      &own->fall_flow, &estimator->load[2 * cable + 1]);
		}
		FOR_QUADS (part) {
			int32_t QUAD turns = own->fall_hops.quad[part] == own->free_hops.quad[part];

			own->fall_flow.quad[part] /= own->fall_exits.quad[part];
			own->fall_flow.quad[part] += quad_where(turns, own->free_flow.quad[part]);
		}
	}
}

/* Returns the number of host pairs in the batch. */
static double start_batch(struct estimator *estimator, uint32_t first_sample)
{
	const struct fabric *fabric = estimator->fabric;
	const struct ranking *ranking = &estimator->ranking;
	uint32_t target[SLOTS];
	union slots weight;
	double pairs = 0;

	FOR_SLOTS(slot)
	{
		uint64_t sample = (first_sample + slot) % estimator->samples;

		target[slot] = fabric->edges[sample * fabric->edge_count / estimator->samples];
		weight.at[slot] = sample == first_sample + slot ? fabric->hosts[target[slot]] : 0;
		pairs += (double)weight.at[slot] * fabric->host_count;
	}
	for (uint32_t rank = 0; rank < ranking->count; rank++) {
		struct estimate_switch *own = &estimator->switches[rank];
		float hosts = (float)fabric->hosts[ranking->order[rank]] + SWITCH_TRAFFIC;

		/* Far, yet exact, so that a switch with no way down never passes for one that has.
		 */
		slots_fill(&own->fall_hops, 1 << 20);
		slots_fill(&own->fall_exits, 1);
		slots_fill(&own->fall_flow, 0);
		FOR_SLOTS(slot)
		own->free_flow.at[slot] = hosts * weight.at[slot];
	}
	FOR_SLOTS(slot)
	estimator->switches[ranking->rank[target[slot]]].fall_hops.at[slot] = 0;
	return pairs;
}

struct estimate estimator_run(struct estimator *estimator, const uint32_t *order)
{
	const struct fabric *fabric = estimator->fabric;
	struct estimate estimate = { 0 };
	double pairs = 0;

	ranking_set(&estimator->ranking, fabric, order);
	memset(estimator->load, 0, fabric->input->link_count * sizeof(*estimator->load));
	for (uint32_t sample = 0; sample < estimator->samples; sample += SLOTS) {
		pairs += start_batch(estimator, sample);
		count_exits(estimator);
		spread_flows(estimator);
	}
	for (uint32_t arc = 0; pairs > 0 && arc < fabric->input->link_count; arc++) {
		float load = 0;

		FOR_SLOTS(slot)
		load += estimator->load[arc].at[slot];
		estimate.hops += load / pairs;
		estimate.strain +=
			(double)load * load * fabric->slowness[estimator->ranking.link[arc]];
	}
	return estimate;
}
