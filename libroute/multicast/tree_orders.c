#include "libroute/multicast/tree_orders.h"

#include "libroute/proof/acyclic.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>

static void follow_order(struct lr_tree_order *tree_order, const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;

	tree_order->rank = lr_ranks(routes->switch_order, topology->switch_count);
	tree_order->leads_up = lr_alloc(topology->link_count, 1);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			tree_order->leads_up[l] =
				tree_order->rank[topology->link_peer[l]] < tree_order->rank[sw];
}

/* The switches farthest from any host come first: in a tree, that is the top level. */
static struct lr_keyed *list_roots(const struct lr_topology *topology)
{
	struct lr_keyed *roots = lr_alloc(topology->switch_count, sizeof(*roots));
	uint32_t *queue = lr_alloc(topology->switch_count, sizeof(*queue));
	uint32_t count = 0;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		roots[sw].index = sw;
		if (lr_count_hosts(topology, sw)) {
			roots[sw].key = topology->switch_count;
			queue[count++] = sw;
		}
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = queue[i];

		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			if (roots[topology->link_peer[l]].key)
				continue;
			roots[topology->link_peer[l]].key = roots[sw].key - 1;
			queue[count++] = topology->link_peer[l];
		}
	}
	lr_sort_keyed(roots, topology->switch_count);
	free(queue);
	return roots;
}

static bool admit_link(struct lr_cdg *cdg, const struct lr_tree_order *tree_order, uint32_t link)
{
	struct lr_turn turns[2 * LR_MAX_PORTS];

	return lr_cdg_admit(cdg, turns,
			    lr_list_tree_turns(cdg->topology, tree_order->leads_up, link, turns));
}

struct spanning {
	struct lr_tree_order *tree_order;
	const struct lr_topology *topology;
	struct lr_cdg *cdg;
	const bool *needed;
	uint32_t *queue;
	uint32_t count, missing;
};

static void reach_over(struct spanning *job, uint32_t link)
{
	struct lr_tree_order *tree_order = job->tree_order;
	uint32_t peer = job->topology->link_peer[link];

	if (tree_order->rank[peer] != LR_NONE ||
	    (job->cdg && !admit_link(job->cdg, tree_order, link)))
		return;
	tree_order->leads_up[job->topology->link_reverse[link]] = true;
	tree_order->rank[peer] = job->count;
	job->queue[job->count++] = peer;
	job->missing -= job->needed[peer];
}

/* Another link is taken only when the backbone, if there is one, leads no further. */
static bool span(struct lr_tree_order *tree_order, const struct lr_routes *routes,
		 struct lr_cdg *cdg, const bool *needed, uint32_t root)
{
	const struct lr_topology *topology = routes->topology;
	const uint32_t *first_link = topology->first_link;
	uint32_t *queue = lr_alloc(topology->switch_count, sizeof(*queue));
	struct spanning job = { tree_order, topology, cdg, needed, queue, .count = 1 };

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		job.missing += needed[sw] && sw != root;
	tree_order->rank = lr_none_array(topology->switch_count);
	tree_order->leads_up = lr_alloc(topology->link_count, 1);
	tree_order->rank[queue[0] = root] = 0;
	for (uint32_t i = 0, along = 0; i < job.count && job.missing; i++) {
		for (uint32_t l = first_link[queue[i]]; l < first_link[queue[i] + 1]; l++) {
			for (; routes->backbone && along < job.count; along++)
				for (uint32_t b = first_link[queue[along]];
				     b < first_link[queue[along] + 1]; b++)
					if (routes->backbone[b])
						reach_over(&job, b);
			reach_over(&job, l);
		}
	}
	free(queue);
	return !job.missing;
}

static void drop_last(struct lr_tree_orders *tree_orders)
{
	tree_orders->count--;
	free(tree_orders->tree_order[tree_orders->count].rank);
	free(tree_orders->tree_order[tree_orders->count].leads_up);
}

bool lr_tree_orders_init(struct lr_tree_orders *tree_orders, const struct lr_routes *routes,
			 const bool *needed, uint32_t attempt)
{
	const struct lr_topology *topology = routes->topology;

	tree_orders->count = 1;
	if (routes->switch_order || !topology->switch_count) {
		follow_order(tree_orders->tree_order, routes);
		return true;
	}

	/* Where the routes have a cycle, only the verifier can judge a tree. */
	struct lr_cdg *cdg = lr_cdg_acyclic_of(routes);
	struct lr_keyed *roots = list_roots(topology);
	bool complete = span(tree_orders->tree_order, routes, cdg, needed, roots[attempt].index);

	for (uint32_t i = attempt + 1;
	     cdg && complete && i < LR_MIN(attempt + LR_MAX_TREE_ORDERS, topology->switch_count);
	     i++)
		if (!span(&tree_orders->tree_order[tree_orders->count++], routes, cdg, needed,
			  roots[i].index))
			drop_last(tree_orders);
	free(roots);
	lr_cdg_free(cdg);
	return complete;
}

void lr_tree_orders_clear(struct lr_tree_orders *tree_orders)
{
	while (tree_orders->count)
		drop_last(tree_orders);
}
