#include "libroute/tables/reload.h"

#include "libroute/tables/lid_tree.h"
#include "libroute/tables/score.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

struct descent {
	const struct lr_routes *routes;
	uint32_t lid;
};

static inline uint32_t next_switch(const void *context, uint32_t sw)
{
	const struct descent *descent = context;
	const struct lr_routes *routes = descent->routes;
	uint32_t next = lr_next_switch(routes->topology, sw, lr_lft(routes, sw)[descent->lid]);

	return next == LR_NONE ? LR_TREE_ARRIVES : next;
}

static uint16_t *flow_at(const struct lr_flows *flows, uint32_t sw, uint32_t lid)
{
	return &flows->hosts[(size_t)sw * flows->routes->lid_count + lid];
}

static void add_flows(struct lr_flows *flows, struct lr_lid_tree *tree, const uint32_t *hosts_on,
		      uint32_t to, uint32_t lid)
{
	const struct lr_topology *topology = flows->routes->topology;
	struct descent descent = { flows->routes, lid };

	lr_lid_tree_begin(tree);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		if (!hosts_on[sw] ||
		    lr_path_dlid(flows->routes, topology->first_end[sw], to) != lid)
			continue;
		lr_lid_tree_reach(tree, sw, next_switch, &descent);
		*flow_at(flows, sw, lid) = hosts_on[sw];
	}
	for (uint32_t left = tree->count; left--;) {
		uint32_t sw = tree->order[left];

		if (tree->depth[sw])
			*flow_at(flows, next_switch(&descent, sw), lid) += *flow_at(flows, sw, lid);
	}
}

struct lr_flows lr_flows_of(const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	const struct lr_end *ends = topology->ends;
	struct lr_flows flows = { routes, lr_alloc(topology->switch_count,
						   routes->lid_count * sizeof(*flows.hosts)) };
	struct lr_lid_tree tree = lr_lid_tree_new(topology->switch_count);
	uint32_t *hosts_on = lr_alloc(topology->switch_count, sizeof(*hosts_on));

	for (uint32_t e = 0; e < topology->end_count; e++)
		if (lr_is_addressed_host(&ends[e]))
			hosts_on[ends[e].sw]++;
	for (uint32_t e = 0; e < topology->end_count; e++)
		for (uint32_t i = 0; lr_is_addressed_host(&ends[e]) && i < 1U << ends[e].lmc; i++)
			add_flows(&flows, &tree, hosts_on, e, ends[e].lid + i);
	free(hosts_on);
	lr_lid_tree_clear(&tree);
	return flows;
}

void lr_flows_clear(struct lr_flows *flows)
{
	free(flows->hosts);
	*flows = (struct lr_flows){ 0 };
}

/* Every index means the same in both, and so does every DLID. */
static bool differ_in_trunks_only(const struct lr_routes *a, const struct lr_routes *b)
{
	const struct lr_topology *topology = a->topology, *rest = b->topology;

	return topology->port_count == rest->port_count && topology->end_count == rest->end_count &&
	       topology->host_count == rest->host_count && a->lid_count == b->lid_count &&
	       (a->path_lid && b->path_lid
			? !memcmp(a->path_lid, b->path_lid,
				  (size_t)topology->switch_count * topology->end_count)
			: a->path_lid == b->path_lid);
}

/* The switches whose entry changes under traffic, keyed by LID. */
static struct lr_keyed *list_changes(const struct lr_flows *before, const struct lr_routes *after,
				     uint32_t *count)
{
	struct lr_keyed *changes = lr_alloc(1, sizeof(*changes));
	uint32_t capacity = 1;

	*count = 0;
	for (uint32_t sw = 0; sw < after->topology->switch_count; sw++) {
		const uint8_t *old = lr_lft(before->routes, sw), *new = lr_lft(after, sw);
		uint32_t bound = memcmp(old, new, after->lid_count) ? after->lid_count : 0;

		for (uint32_t lid = 0; lid < bound; lid++) {
			if (lid % LR_LFT_BLOCK == 0 &&
			    !memcmp(old + lid, new + lid, LR_LFT_BLOCK)) {
				lid += LR_LFT_BLOCK - 1;
			} else if (old[lid] != new[lid] && *flow_at(before, sw, lid)) {
				changes = lr_grow(changes, *count, &capacity, sizeof(*changes));
				changes[(*count)++] = (struct lr_keyed){ lid, sw };
			}
		}
	}
	lr_sort_keyed(changes, *count);
	return changes;
}

static void load_way(uint64_t *loads, const struct lr_routes *routes, uint32_t sw, uint32_t lid,
		     int64_t pairs)
{
	const struct lr_topology *topology = routes->topology;

	for (uint32_t next;
	     (next = lr_next_switch(topology, sw, lr_lft(routes, sw)[lid])) != LR_NONE; sw = next)
		loads[topology->nodes[sw].first_port + lr_lft(routes, sw)[lid]] += pairs;
}

/* Traffic takes a new way from the first changed entry that it meets. `first` is scratch. */
static void move_lid(uint64_t *loads, const struct lr_flows *before, const struct lr_routes *after,
		     const struct lr_keyed *changes, uint32_t count, int64_t *first)
{
	struct descent descent = { before->routes, changes->key };

	for (uint32_t i = 0; i < count; i++)
		first[changes[i].index] = *flow_at(before, changes[i].index, descent.lid);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = next_switch(&descent, changes[i].index);

		while (sw != LR_TREE_ARRIVES &&
		       lr_lft(before->routes, sw)[descent.lid] == lr_lft(after, sw)[descent.lid])
			sw = next_switch(&descent, sw);
		if (sw != LR_TREE_ARRIVES)
			first[sw] -= *flow_at(before, changes[i].index, descent.lid);
	}
	for (uint32_t i = 0; i < count; i++) {
		load_way(loads, before->routes, changes[i].index, descent.lid,
			 -first[changes[i].index]);
		load_way(loads, after, changes[i].index, descent.lid, first[changes[i].index]);
	}
}

uint64_t *lr_loads_after(const struct lr_flows *before, const struct lr_routes *after)
{
	if (!differ_in_trunks_only(before->routes, after))
		return lr_port_loads(after, 1);

	const struct lr_topology *topology = after->topology;
	uint64_t *loads =
		lr_copy(lr_routes_loads(before->routes), topology->port_count, sizeof(*loads));
	int64_t *first = lr_alloc(topology->switch_count, sizeof(*first));
	uint32_t count;
	struct lr_keyed *changes = list_changes(before, after, &count);

	for (uint32_t i = 0, bound = 0; i < count; i = bound) {
		while (bound < count && changes[bound].key == changes[i].key)
			bound++;
		move_lid(loads, before, after, changes + i, bound - i, first);
	}
	free(changes);
	free(first);
	return loads;
}
