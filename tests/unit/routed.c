#include "tests/unit/routed.h"

#include "libroute/formats/generate.h"
#include "libroute/topology/lids.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

struct lr_topology *routed_fabric(const char *shape, uint64_t seed, uint8_t lmc)
{
	struct lr_topology *topology = NULL;
	struct lr_error error;

	if (lr_generate(shape, seed, &topology, &error) ||
	    lr_assign_lids(topology, &(struct lr_lid_request){ .lmc = lmc }, &error))
		fail_msg("%s", error.text);
	return topology;
}

struct lr_topology *routed_finish(struct lr_builder *builder)
{
	struct lr_topology *topology = NULL;
	struct lr_error error;

	if (lr_builder_finish(builder, &topology, &error))
		fail_msg("%s", error.text);
	return topology;
}

struct lr_routes *routed_by(struct lr_topology *topology, const char *engine)
{
	struct lr_route_request request = { .topology = topology, .engines = engine };
	struct lr_routes *routes = NULL;
	struct lr_verdict verdict;
	struct lr_error error;

	if (lr_route(&request, &routes, &verdict, &error))
		fail_msg("%s", error.text);
	assert_true(verdict.verified);
	lr_verdict_clear(&verdict);
	lr_topology_unref(topology);
	return routes;
}

/* For each switch, the link that leads towards `target`. */
static uint32_t *links_towards(const struct lr_topology *topology, uint32_t target)
{
	uint32_t *link = lr_none_array(topology->switch_count);
	uint32_t *queue = lr_alloc(topology->switch_count, sizeof(*queue));
	uint32_t count = 0;

	queue[count++] = target;
	for (uint32_t i = 0; i < count; i++) {
		for (uint32_t l = topology->first_link[queue[i]];
		     l < topology->first_link[queue[i] + 1]; l++) {
			uint32_t peer = topology->link_peer[l];

			if (peer != target && link[peer] == LR_NONE)
				link[queue[count++] = peer] = topology->link_reverse[l];
		}
	}
	free(queue);
	return link;
}

struct lr_routes *routed_shortest(struct lr_topology *topology)
{
	struct lr_routes *routes = lr_routes_new(topology, 0);

	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];
		uint32_t *link = links_towards(topology, end->sw);

		for (uint32_t sw = 0; sw < topology->switch_count; sw++)
			memset(lr_lft(routes, sw) + end->lid,
			       sw == end->sw ? end->switch_port : topology->link_port[link[sw]],
			       1U << end->lmc);
		free(link);
	}
	lr_topology_unref(topology);
	return routes;
}

uint32_t routed_host(const struct lr_topology *topology, uint32_t sw, uint32_t rank)
{
	for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++)
		if (topology->ends[e].kind == LR_DEST_HOST && !rank--)
			return e;
	return LR_NONE;
}

uint32_t routed_random(unsigned short seed[3], uint32_t below)
{
	return nrand48(seed) % below;
}

void assert_mentions(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" is not in: %s", part, text);
}

bool routed_walk(const struct lr_routes *routes, uint32_t from, uint32_t to, uint16_t dlid,
		 uint32_t exits[LR_MAX_HOPS], uint32_t *exit_count)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t at = topology->ends[from].port, goal = topology->ends[to].port;

	*exit_count = 0;
	if (at == LR_NONE || goal == LR_NONE || at == goal)
		return at == goal && at != LR_NONE;
	if (topology->ports[at].number) {
		exits[(*exit_count)++] = at;
		at = topology->ports[at].peer;
	}
	while (at < lr_switch_port_count(topology)) {
		const struct lr_node *node = &topology->nodes[topology->ports[at].node];
		uint8_t number = dlid < routes->lid_count
					 ? lr_lft(routes, node - topology->nodes)[dlid]
					 : LR_NO_ROUTE;

		if (!number || number > node->port_count || *exit_count == LR_MAX_HOPS)
			return !number && node->first_port == goal;
		exits[(*exit_count)++] = node->first_port + number;
		at = topology->ports[node->first_port + number].peer;
	}
	return at == goal;
}
