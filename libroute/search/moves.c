/* A move: one switch changes its entry, and its subtree goes with it. */
#include "libroute/search/state.h"

#include <math.h>

/* What a switch without hosts weighs, so that its own routes stay short too. */
static const double IDLE_WEIGHT = 0.001;

struct subtree {
	uint32_t top, child_count;
	double weight;
	uint32_t children[UINT8_MAX];
};

void lr_scale_prices(struct lr_search *search)
{
	uint32_t links = search->input->link_count;
	double pairs = 0, capacity = 0, max = 1;

	for (uint32_t link = 0; link < links; link++) {
		pairs += search->links[link].load;
		capacity += 1 / search->links[link].slowness;
		max = fmax(max, lr_link_strain(search, link));
	}
	search->per_mean = 1 / fmax(1, pairs / capacity);
	search->per_max = 1 / max;
	search->at_max = search->prices.peak * (max * search->per_mean - 1);
	for (uint32_t link = 0; link < links; link++)
		search->links[link].price = lr_link_price(search, link, 0);
}

static inline double weight_of(const struct lr_search *search, uint32_t sw)
{
	return search->nodes[sw].flow * search->per_host + search->nodes[sw].size * IDLE_WEIGHT;
}

/* Counts each flow that a route meets once: on the link after which the two part. */
static inline double parting_price(const struct lr_search *search, uint32_t from, uint32_t to)
{
	int32_t together = to == LR_NONE ? 0 : search->turn_load[lr_turn_index(search, from, to)];

	return (search->links[from].load - together) * search->per_mean *
	       search->links[from].slowness;
}

/* What a route that has crossed a trunk already pays for `link` and the turn after it. */
static inline double step_price(const struct lr_search *search, uint32_t link, double added)
{
	uint32_t onward = lr_link_onward(search, link);

	return lr_link_price(search, link, added) + parting_price(search, link, onward) +
	       search->prices.toll * lr_rank_falls(search, link, onward);
}

/* What the whole subtree of `sw` pays for the turn after its first link. */
static inline double turn_cost(const struct lr_search *search, uint32_t sw, uint32_t from,
			       uint32_t to)
{
	return weight_of(search, sw) * parting_price(search, from, to) +
	       search->prices.toll * lr_bound_routes(search, sw, from) *
		       lr_rank_falls(search, from, to);
}

/* Adds the subtree of `top` to the sizes and flows along its route, or takes it out. */
static void carry(struct lr_search *search, uint32_t top, int32_t sign)
{
	const struct lr_search_node *own = &search->nodes[top];

	for (uint32_t link = own->next; link != LR_NONE; link = lr_link_onward(search, link)) {
		struct lr_search_node *node = &search->nodes[search->links[link].peer];

		node->size += sign * own->size;
		node->flow += sign * own->flow;
	}
}

/* The cost of the turns into `link` and out of it. */
static inline double near_cost(const struct lr_search *search, const struct subtree *sub,
			       uint32_t link)
{
	double cost = turn_cost(search, sub->top, link, lr_link_onward(search, link));

	for (uint32_t i = 0; i < sub->child_count; i++)
		cost += turn_cost(search, sub->children[i], search->nodes[sub->children[i]].next,
				  link);
	return cost;
}

/* The rest of the cost, while the subtree is taken out. */
static double far_cost(const struct lr_search *search, const struct subtree *sub, uint32_t link)
{
	const struct lr_search_node *nodes = search->nodes;
	double half = nodes[sub->top].flow / 2.0, cost = lr_link_price(search, link, half);

	for (uint32_t sw = search->links[link].peer; sw != search->root;
	     sw = search->links[nodes[sw].next].peer) {
		if (sw == sub->top)
			return INFINITY;
		cost += step_price(search, nodes[sw].next, nodes[sw].flow + half);
	}
	return sub->weight * cost;
}

static inline void update_cost(struct lr_search *search, uint32_t sw)
{
	struct lr_search_node *node = &search->nodes[sw];

	node->cost = step_price(search, node->next, node->flow) +
		     search->nodes[search->links[node->next].peer].cost;
}

static void find_subtree(const struct lr_search *search, uint32_t top, struct subtree *sub)
{
	sub->top = top;
	sub->weight = weight_of(search, top);
	sub->child_count = 0;
	if (search->nodes[top].size == 1)
		return;
	LR_EACH_LINK(search, link, top)
	if (lr_link_onward(search, link) == search->input->link_reverse[link])
		sub->children[sub->child_count++] = search->links[link].peer;
}

/* Hangs `top` where it costs least. The nodes' costs rule most links out without a walk. */
static bool move(struct lr_search *search, uint32_t top)
{
	const struct lr_search_link *links = search->links;
	struct lr_search_node *nodes = search->nodes;
	uint32_t old = nodes[top].next, choice = old;
	struct subtree sub;
	bool lifted = false;

	find_subtree(search, top, &sub);

	double best = near_cost(search, &sub, old) - search->prices.least_gain * sub.weight;
	double limit = best + sub.weight * (lr_link_price(search, old, nodes[top].flow) +
					    nodes[links[old].peer].cost);

	LR_EACH_LINK(search, link, top)
	{
		double least = sub.weight * (links[link].price + nodes[links[link].peer].cost);

		if (least >= limit || link == old)
			continue;

		double cost = near_cost(search, &sub, link);

		if (least + cost >= limit)
			continue;
		if (!lifted) {
			carry(search, top, -1);
			best += far_cost(search, &sub, old);
			lifted = true;
		}
		cost += far_cost(search, &sub, link);
		if (cost < best) {
			best = cost;
			choice = link;
		}
	}
	if (lifted) {
		nodes[top].next = choice;
		carry(search, top, 1);
		update_cost(search, top);
	}
	return choice != old;
}

/* Children go first, so that a switch which loses them all is free to take any first link. */
bool lr_move_tree(struct lr_search *search)
{
	uint32_t count = search->input->switch_count - 1;
	bool moved = false;

	search->nodes[search->root].cost = 0;
	for (uint32_t i = count; i--;)
		update_cost(search, search->order[i]);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = search->order[i];

		if (!search->nodes[sw].fixed)
			moved |= move(search, sw);
	}
	return moved;
}
