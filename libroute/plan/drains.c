#include "libroute/plan/drains.h"

#include "libroute/topology/builder.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>

/* For each port, whether a drain names it or its node. The caller frees the result. */
static bool *mark_named(const struct lr_topology *topology, struct lr_drains drains)
{
	bool *named = lr_alloc(topology->port_count, sizeof(*named));

	for (uint32_t i = 0; i < drains.count; i++) {
		uint32_t node = lr_find_node(topology, drains.items[i].node_guid);

		for (uint32_t number = 0;
		     node != LR_NONE && number <= topology->nodes[node].port_count; number++)
			named[topology->nodes[node].first_port + number] |=
				!drains.items[i].port || drains.items[i].port == number;
	}
	return named;
}

static uint32_t count_present_hosts(const struct lr_topology *topology, uint32_t sw)
{
	uint32_t count = 0;

	for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++)
		count += topology->ends[e].kind == LR_DEST_HOST;
	return count;
}

static uint32_t manager_switch(const struct lr_topology *topology, struct lr_drains drains)
{
	uint32_t end = lr_find_end(topology, drains.manager_guid);

	return end == LR_NONE ? LR_NONE : topology->ends[end].sw;
}

/* Marks the switches inside any shortest path from `source` to one that is `wanted`. */
static void mark_passed(const struct lr_topology *topology, uint32_t source, const bool *wanted,
			bool *passed)
{
	uint32_t *hops = lr_none_array(topology->switch_count);
	uint32_t *queue = lr_alloc(topology->switch_count, sizeof(*queue));
	bool *leads_on = lr_alloc(topology->switch_count, sizeof(*leads_on));
	const uint32_t *first = topology->first_link, *peer = topology->link_peer;
	uint32_t count = 1;

	hops[queue[0] = source] = 0;
	for (uint32_t head = 0; head < count; head++)
		for (uint32_t l = first[queue[head]]; l < first[queue[head] + 1]; l++)
			if (hops[peer[l]] == LR_NONE)
				hops[queue[count++] = peer[l]] = hops[queue[head]] + 1;
	while (--count) {
		uint32_t sw = queue[count];

		for (uint32_t l = first[sw]; l < first[sw + 1] && !leads_on[sw]; l++)
			leads_on[sw] =
				hops[peer[l]] > hops[sw] && (wanted[peer[l]] || leads_on[peer[l]]);
		passed[sw] |= leads_on[sw];
	}
	free(leads_on);
	free(queue);
	free(hops);
}

/* The switches between hosts, or between the manager and a switch that is in service. */
static bool *find_in_the_way(const struct lr_topology *topology, uint32_t manager)
{
	bool *passed = lr_alloc(topology->switch_count, sizeof(*passed));
	bool *wanted = lr_alloc(topology->switch_count, sizeof(*wanted));

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		wanted[sw] = count_present_hosts(topology, sw);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (wanted[sw])
			mark_passed(topology, sw, wanted, passed);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		wanted[sw] = !lr_node_is_drained(topology, sw);
	if (manager != LR_NONE)
		mark_passed(topology, manager, wanted, passed);
	free(wanted);
	return passed;
}

/* Takes over the reference. */
static struct lr_topology *flag_ports(struct lr_topology *topology, const bool *ports)
{
	struct lr_topology *copy = NULL;

	for (uint32_t p = 0; p < topology->port_count; p++) {
		if (!ports[p] || (topology->ports[p].avoid & LR_PORT_DRAINED))
			continue;
		if (!copy)
			copy = lr_topology_copy(topology);
		copy->ports[p].avoid |= LR_PORT_DRAINED;
	}
	if (!copy)
		return topology;
	lr_choose_links(copy);
	lr_topology_unref(topology);
	return copy;
}

static void name_trunks(const struct lr_topology *topology, uint32_t sw, bool *named, bool value)
{
	for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++)
		if (lr_next_switch(topology, sw, number) != LR_NONE)
			named[topology->nodes[sw].first_port + number] = value;
}

/* Returns whether any of the switches that still have their trunks lost them. */
static bool clear_the_way(const struct lr_topology *topology, struct lr_drains drains, bool *spared,
			  bool *named)
{
	bool *in_the_way = NULL, any = false;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		if (spared[sw] && !in_the_way)
			in_the_way = find_in_the_way(topology, manager_switch(topology, drains));
		if (spared[sw] && in_the_way[sw]) {
			name_trunks(topology, sw, named, true);
			spared[sw] = false;
			any = true;
		}
	}
	free(in_the_way);
	return any;
}

struct lr_topology *lr_topology_drained(struct lr_topology *topology, struct lr_drains drains)
{
	lr_topology_ref(topology);
	if (!drains.count)
		return topology;

	bool *named = mark_named(topology, drains);
	bool *spared = lr_alloc(topology->switch_count, sizeof(*spared));

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		spared[sw] = named[topology->nodes[sw].first_port] && lr_count_hosts(topology, sw);
		if (spared[sw])
			name_trunks(topology, sw, named, false);
	}
	/* A cable that has a drain of its own is not spared with its switch. */
	for (const struct lr_drain *drain = drains.items; drain < drains.items + drains.count;
	     drain++) {
		uint32_t sw = lr_find_switch(topology, drain->node_guid);

		if (sw != LR_NONE && drain->port <= topology->nodes[sw].port_count)
			named[topology->nodes[sw].first_port + drain->port] = true;
	}
	do
		topology = flag_ports(topology, named);
	while (clear_the_way(topology, drains, spared, named));
	free(spared);
	free(named);
	return topology;
}

/* The switches that drains part from the piece with the most hosts, or else the manager's. */
static bool *find_parted(const struct lr_topology *topology, const bool *named, uint32_t manager)
{
	uint32_t *sets = lr_sets_new(topology->switch_count);
	uint32_t *hosts = lr_alloc(topology->switch_count, sizeof(*hosts));
	bool *parted = lr_alloc(topology->switch_count, sizeof(*parted));

	for (uint32_t p = 0; p < lr_switch_port_count(topology); p++)
		if (topology->peer_switch[p] != LR_NONE && !named[p] &&
		    !named[topology->ports[p].peer])
			lr_sets_join(sets, topology->ports[p].node, topology->peer_switch[p]);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (!named[topology->nodes[sw].first_port])
			hosts[lr_sets_find(sets, sw)] += count_present_hosts(topology, sw);

	uint32_t bulk = manager == LR_NONE ? 0 : lr_sets_find(sets, manager);

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		bulk = hosts[sw] > hosts[bulk] ? sw : bulk;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		parted[sw] = lr_sets_find(sets, sw) != bulk;
	free(hosts);
	free(sets);
	return parted;
}

/* In rising order. */
enum fate { STAYS, BEHIND_A_DRAIN, ON_A_DRAIN };

/* For each end; the caller frees them. */
static uint8_t *list_fates(const struct lr_topology *topology, struct lr_drains drains)
{
	bool *named = mark_named(topology, drains);
	bool *parted = find_parted(topology, named, manager_switch(topology, drains));
	uint8_t *fates = lr_alloc(topology->end_count, sizeof(*fates));

	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];

		if (end->kind != LR_DEST_HOST)
			continue;
		if (named[end->port] || named[topology->ports[end->port].peer])
			fates[e] = ON_A_DRAIN;
		else if (end->sw != LR_NONE && parted[end->sw])
			fates[e] = BEHIND_A_DRAIN;
	}
	free(parted);
	free(named);
	return fates;
}

struct lr_cut_off lr_find_cut_off(const struct lr_topology *topology, struct lr_drains drains,
				  uint32_t earlier)
{
	struct lr_cut_off cut_off = { .ends = lr_alloc(topology->end_count, sizeof(uint32_t)) };
	uint8_t *after = list_fates(topology, drains);

	drains.count = earlier;

	uint8_t *before = list_fates(topology, drains);

	for (uint32_t e = 0; e < topology->end_count; e++) {
		if (after[e] <= before[e])
			continue;
		cut_off.ends[cut_off.count++] = e;
		cut_off.behind |= after[e] == BEHIND_A_DRAIN;
	}
	free(before);
	free(after);
	return cut_off;
}

/* One drain under scrutiny. */
struct watch {
	const struct lr_routes *routes;
	uint32_t sw;	    /* that it names whole, or LR_NONE */
	const bool *parted; /* or NULL, if it is not forced */
};

static bool hangs_on(const struct watch *watch, uint32_t sw)
{
	return sw == watch->sw || (watch->parted && watch->parted[sw]);
}

/* Whether a host that does not hang on the drain sends that LID out of a switch's port. */
static bool is_fed(const struct watch *watch, uint32_t port, uint32_t lid, uint32_t hops_left)
{
	const struct lr_topology *topology = watch->routes->topology;
	uint32_t sw = topology->ports[port].node;

	if (lr_lft(watch->routes, sw)[lid] != topology->ports[port].number || !hops_left)
		return false;
	if (!hangs_on(watch, sw) && count_present_hosts(topology, sw))
		return true;
	for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++)
		if (lr_next_switch(topology, sw, number) != LR_NONE &&
		    is_fed(watch, lr_node_port(topology, sw, number)->peer, lid, hops_left - 1))
			return true;
	return false;
}

static bool sends_for_others(const struct watch *watch, uint32_t port)
{
	const struct lr_topology *topology = watch->routes->topology;

	for (const struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++) {
		if (end->kind != LR_DEST_HOST || !end->lid || end->sw == LR_NONE ||
		    hangs_on(watch, end->sw))
			continue;
		for (uint32_t lid = end->lid; lid < end->lid + (1U << end->lmc); lid++)
			if (is_fed(watch, port, lid, topology->switch_count))
				return true;
	}
	return false;
}

/* A tree has no dead wood, so two trunks have members behind them. */
static bool joins_a_tree(const struct watch *watch, const struct lr_multicast *multicast)
{
	for (uint32_t b = multicast->first_branch[watch->sw];
	     b < multicast->first_branch[watch->sw + 1]; b++) {
		uint32_t trunks = 0;

		for (uint32_t number = 0;
		     (number = lr_branch_next(&multicast->branches[b], number + 1)) != LR_NONE;) {
			uint32_t next = lr_next_switch(multicast->topology, watch->sw, number);

			trunks += next != LR_NONE && !hangs_on(watch, next);
		}
		if (trunks > 1)
			return true;
	}
	return false;
}

static bool has_given_way(const struct lr_routes *routes, const struct lr_multicast *multicast,
			  const struct lr_drain *drain, const bool *parted)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t sw = lr_find_switch(topology, drain->node_guid);
	struct watch watch = { routes, drain->port ? LR_NONE : sw, drain->forced ? parted : NULL };

	for (uint32_t number = 1; sw != LR_NONE && number <= topology->nodes[sw].port_count;
	     number++) {
		uint32_t port = topology->nodes[sw].first_port + number;

		if ((drain->port && drain->port != number) ||
		    topology->peer_switch[port] == LR_NONE)
			continue;
		if (sends_for_others(&watch, topology->ports[port].peer) ||
		    (drain->port && sends_for_others(&watch, port)))
			return true;
	}
	return watch.sw != LR_NONE && joins_a_tree(&watch, multicast);
}

struct lr_drain *lr_find_given_way(const struct lr_routes *routes,
				   const struct lr_multicast *multicast, struct lr_drains drains,
				   uint32_t *count)
{
	const struct lr_topology *topology = routes->topology;

	*count = 0;
	if (!drains.count)
		return NULL;

	struct lr_drain *found = lr_alloc(drains.count, sizeof(*found));
	bool *named = mark_named(topology, drains);
	bool *parted = find_parted(topology, named, manager_switch(topology, drains));

	for (uint32_t i = 0; i < drains.count; i++)
		if (has_given_way(routes, multicast, &drains.items[i], parted))
			found[(*count)++] = drains.items[i];
	free(parted);
	free(named);
	return found;
}
