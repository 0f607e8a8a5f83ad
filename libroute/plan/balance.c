#include "libroute/plan/balance.h"

#include "libroute/tables/score.h"
#include "libroute/topology/builder.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Random traffic feels about a fifth of what the busiest link does. */
static const double EBB_WEIGHT = 5;
/* Over the root of the hosts: two standard deviations between equally good tables. */
static const double EBB_NOISE = 0.15;
/* Another leaf may be the bottleneck, and one new cable is lost in the noise of `ebb`. */
static const double IDLE_GAIN = 0.1;

enum { SHIFTS = 64 };

struct lr_balance lr_balance_of(const struct lr_routes *routes, const struct lr_routes *fresh,
				uint32_t threads)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_routes ordered = { .topology = routes->topology,
				     .lid_count = routes->lid_count,
				     .lft = routes->lft,
				     .path_lid = routes->path_lid,
				     .host_order = fresh->host_order,
				     .host_order_count = fresh->host_order_count };
	uint64_t *loads = lr_port_loads(&ordered, threads);
	struct lr_balance balance = {
		.max_load = lr_max_load(topology, loads, 0),
		.ebb = lr_ebb(&ordered, &(struct lr_score_options){ .threads = threads }),
		.shift_bw =
			ordered.host_order_count ? lr_sample_shifts(&ordered, SHIFTS, threads) : 0,
	};

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			balance.idle_links +=
				!loads[topology->nodes[sw].first_port + topology->link_port[l]];
	free(loads);
	return balance;
}

static double growth(double from, double to)
{
	return from > 0 && to > 0 ? log(to / from) : 0;
}

bool lr_is_gain(struct lr_balance from, struct lr_balance to, double least_gain,
		uint32_t host_count)
{
	double least = log1p(least_gain), noise = EBB_NOISE / sqrt(LR_MAX(host_count, 1));
	double load = growth((double)to.max_load, (double)from.max_load);
	double shift = growth(from.shift_bw, to.shift_bw), ebb = growth(from.ebb, to.ebb);
	double use = to.idle_links < from.idle_links ? IDLE_GAIN : 0;

	return (LR_MAX(LR_MAX(load, shift), use) > least ||
		ebb > LR_MAX(least / EBB_WEIGHT, noise)) &&
	       load + shift + use + ebb * EBB_WEIGHT > 0;
}

/* A host that is away is taken to be as fast as the first on its switch, or else as a trunk. */
static const struct lr_port *model_port(const struct lr_topology *topology, uint32_t sw)
{
	for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++)
		if (topology->ends[e].kind == LR_DEST_HOST)
			return &topology->ports[topology->ends[e].port];
	if (!topology->link_count)
		return lr_node_port(topology, sw, 0);
	return lr_node_port(topology, sw, topology->link_port[topology->first_link[sw]]);
}

static void add_stand_in(struct lr_builder *builder, const struct lr_topology *topology,
			 const struct lr_end *end, uint64_t node_guid)
{
	const struct lr_port *model = model_port(topology, end->sw);
	uint32_t node = lr_builder_add_node(
		builder,
		&(struct lr_node){ .guid = node_guid, .type = LR_NODE_CA, .port_count = 1 });
	struct lr_port *own = lr_builder_port(builder, node, 1);
	struct lr_port *far = lr_builder_port(builder, end->sw, end->switch_port);

	own->guid = end->guid;
	own->lid = end->lid;
	own->lmc = end->lmc;
	own->lanes = far->lanes = model->lanes;
	own->speed = far->speed = model->speed;
	own->vls = far->vls = model->vls;
	own->state = far->state = LR_STATE_ACTIVE;
	lr_builder_connect(builder, node, 1, end->sw, end->switch_port);
}

struct lr_topology *lr_topology_populated(const struct lr_topology *topology)
{
	struct lr_builder *builder = lr_builder_from(topology);
	struct lr_topology *populated;
	struct lr_error error;
	uint64_t node_guid = 0;

	for (const struct lr_port *port = topology->ports;
	     port < topology->ports + topology->port_count; port++)
		if (port->peer != LR_NONE)
			lr_builder_port(builder, port->node, port->number)->state = LR_STATE_ACTIVE;
	for (uint32_t e = 0; e < topology->end_count; e++) {
		if (topology->ends[e].kind != LR_DEST_ABSENT)
			continue;
		while (lr_find_node(topology, ++node_guid) != LR_NONE)
			;
		add_stand_in(builder, topology, &topology->ends[e], node_guid);
	}
	lr_builder_finish(builder, &populated, &error);
	assert(populated);
	return populated;
}

static bool same_links(const struct lr_topology *a, const struct lr_topology *b, uint32_t sw)
{
	if (a->nodes[sw].guid != b->nodes[sw].guid ||
	    a->nodes[sw].port_count != b->nodes[sw].port_count ||
	    a->first_link[sw + 1] != b->first_link[sw + 1])
		return false;
	for (uint32_t l = a->first_link[sw]; l < a->first_link[sw + 1]; l++) {
		const struct lr_port *one = lr_node_port(a, sw, a->link_port[l]);
		const struct lr_port *other = lr_node_port(b, sw, b->link_port[l]);

		if (one->number != other->number || one->peer != other->peer ||
		    one->lanes != other->lanes || one->speed != other->speed ||
		    one->vls != other->vls)
			return false;
	}
	return true;
}

bool lr_same_layout(const struct lr_topology *a, const struct lr_topology *b)
{
	bool same = a->switch_count == b->switch_count && a->end_count == b->end_count;

	for (uint32_t sw = 0; same && sw < a->switch_count; sw++)
		same = same_links(a, b, sw);
	for (uint32_t e = 0; same && e < a->end_count; e++) {
		const struct lr_end *one = &a->ends[e], *other = &b->ends[e];

		same = one->sw == other->sw && one->switch_port == other->switch_port &&
		       one->lid == other->lid && one->lmc == other->lmc;
	}
	return same;
}
