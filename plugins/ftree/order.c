/*
 * The turn rule: an order of the switches in which no route goes to a later switch and then to
 * an earlier one. It starts with one leaf and that leaf's ancestors, and goes on from the top
 * down. A switch then has either one earlier child or only earlier parents, so the rule forbids
 * no route that goes up the tree and then down. It confines the turns from down to up, which
 * routes between spines need, to the first leaf and the switches above it.
 */
#include "tree.h"

#include <stdlib.h>
#include <string.h>

static uint32_t count_parents(const struct tree *tree, uint32_t sw, uint32_t *seen_by)
{
	uint32_t count = 0;

	FOR_EACH_LINK (link, tree->in, sw) {
		uint32_t peer = tree->in->link_peer[link];

		count += is_uplink(tree, sw, link) && seen_by[peer] != sw + 1;
		seen_by[peer] = sw + 1;
	}
	return count;
}

/*
 * The leaves, fittest for the first place first, then the rest. The fittest is below the most
 * tops, is cabled like most leaves, and has few hosts to be disturbed by the turning traffic.
 */
static uint32_t *sort_by_fitness(const struct tree *tree)
{
	uint32_t count = tree->in->switch_count, leaves_with[MAX_EXITS] = { 0 }, usual = 0;
	uint32_t *parents = TREE_ARRAY(tree, uint32_t, count);
	uint32_t *seen_by = TREE_ARRAY(tree, uint32_t, count);
	uint32_t *key = TREE_ARRAY(tree, uint32_t, count);
	uint32_t *switches = tree_switches_by(tree, tree->hosts);

	for (uint32_t sw = 0; sw < count; sw++) {
		parents[sw] = count_parents(tree, sw, seen_by);
		if (tree->level[sw] == tree->leaf_level &&
		    ++leaves_with[parents[sw]] > leaves_with[usual])
			usual = parents[sw];
	}
	for (uint32_t sw = 0; sw < count; sw++) {
		const uint64_t *tops = set_of(&tree->tops, sw);

		key[sw] = (count - set_overlap(tops, tops, tree->tops.words)) * MAX_EXITS +
			  abs((int)parents[sw] - (int)usual);
		if (tree->level[sw] != tree->leaf_level)
			key[sw] = UINT32_MAX;
	}
	tree_sort(tree, switches, count, key);
	return switches;
}

/* Returns each switch's place. Of equal choices, it takes the first in `preferred`. */
static uint32_t *grow_order(const struct tree *tree, const uint32_t *preferred)
{
	const struct lr_input *in = tree->in;
	uint32_t count = in->switch_count, placed = 0, cursor = 0;
	uint32_t *waiting = TREE_ARRAY(tree, uint32_t, count);
	uint32_t *ticket = TREE_ARRAY(tree, uint32_t, count);
	uint32_t *order = TREE_ARRAY(tree, uint32_t, count);
	uint32_t *place = TREE_ARRAY(tree, uint32_t, count);
	bool *reached = TREE_ARRAY(tree, bool, count);

	memcpy(waiting, preferred, count * sizeof(*waiting));
	for (uint32_t sw = 0; sw < count; sw++)
		ticket[sw] = tree->level_count - tree->level[sw];
	tree_sort(tree, waiting, count, ticket);
	for (uint32_t i = 0; i < count; i++)
		ticket[waiting[i]] = i;
	memset(place, 0xff, count * sizeof(*place));

	reached[preferred[0]] = true;
	for (uint32_t head = 0; head < count; head++) {
		/* Once all ancestors are placed, go on with the highest switch in reach. */
		if (head == placed) {
			while (!reached[waiting[cursor]] || place[waiting[cursor]] != LR_NONE)
				cursor++;
			place[waiting[cursor]] = placed;
			order[placed++] = waiting[cursor];
		}
		FOR_EACH_LINK (link, in, order[head]) {
			uint32_t peer = in->link_peer[link];

			if (place[peer] != LR_NONE)
				continue;
			reached[peer] = true;
			if (is_uplink(tree, order[head], link)) {
				place[peer] = placed;
				order[placed++] = peer;
			} else if (ticket[peer] < cursor) {
				cursor = ticket[peer];
			}
		}
	}
	return place;
}

/* How many turns of ordinary tree routes an order forbids; UINT64_MAX if it is not valid. */
static uint64_t count_lost_turns(const struct tree *tree, const uint32_t *place)
{
	const struct lr_input *in = tree->in;
	uint32_t *seen_by = TREE_ARRAY(tree, uint32_t, in->switch_count);
	uint64_t lost = 0;

	for (uint32_t sw = 0; sw < in->switch_count; sw++) {
		uint64_t children = 0, others = 0;

		FOR_EACH_LINK (link, in, sw) {
			uint32_t peer = in->link_peer[link];

			if (place[peer] > place[sw] || seen_by[peer] == sw + 1)
				continue;
			seen_by[peer] = sw + 1;
			if (tree->level[peer] < tree->level[sw])
				children++;
			else
				others++;
		}
		if (place[sw] && !children && !others)
			return UINT64_MAX;
		lost += children * (children + 2 * others - 1) / 2;
	}
	return lost;
}

/* The installed order, or else one regrown from it, unless it forbids more than `fresh` does. */
static uint32_t *keep_installed(const struct tree *tree, uint32_t *fresh)
{
	const struct lr_input *in = tree->in;
	uint32_t *place = TREE_ARRAY(tree, uint32_t, in->switch_count);
	uint64_t least = count_lost_turns(tree, fresh);

	for (uint32_t i = 0; i < in->switch_count; i++)
		place[in->installed_order[i]] = i;
	if (count_lost_turns(tree, place) <= least)
		return place;
	place = grow_order(tree, in->installed_order);
	return count_lost_turns(tree, place) <= least ? place : fresh;
}

void tree_order_switches(struct tree *tree)
{
	uint32_t *order = tree->services->table(tree->services->host, LR_TABLE_SWITCH_ORDER);

	tree->place = grow_order(tree, sort_by_fitness(tree));
	if (tree->in->installed_order)
		tree->place = keep_installed(tree, tree->place);
	for (uint32_t sw = 0; order && sw < tree->in->switch_count; sw++)
		order[tree->place[sw]] = sw;
}
