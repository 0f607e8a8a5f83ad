/*
 * Gives each switch its level. Having hosts does not make a switch a leaf (storage hangs on
 * spines) and having none does not make it a spine (leaves stand empty). So the tree is grown
 * upwards from the switches that are surely leaves, as far as it joins them; the rest hangs down.
 */
#include "tree.h"

#include <string.h>

/* The result of a breadth-first search. */
struct search {
	uint32_t *depth; /* [switch] */
	uint32_t *queue; /* all switches, by depth; the starting points first */
	uint32_t starts;
};

static struct search search_new(const struct tree *tree)
{
	uint32_t count = tree->in->switch_count;
	struct search search = { TREE_ARRAY(tree, uint32_t, count),
				 TREE_ARRAY(tree, uint32_t, count), 0 };

	memset(search.depth, 0xff, count * sizeof(*search.depth));
	return search;
}

static void search_start_at(struct search *search, uint32_t sw, uint32_t depth)
{
	if (search->depth[sw] == LR_NONE) {
		search->depth[sw] = depth;
		search->queue[search->starts++] = sw;
	}
}

static void search_run(const struct lr_input *in, struct search *search)
{
	for (uint32_t head = 0, tail = search->starts; head < tail; head++) {
		uint32_t sw = search->queue[head];

		FOR_EACH_LINK (link, in, sw) {
			uint32_t peer = in->link_peer[link];

			if (search->depth[peer] == LR_NONE) {
				search->depth[peer] = search->depth[sw] + 1;
				search->queue[tail++] = peer;
			}
		}
	}
}

static void count_hosts(struct tree *tree)
{
	const struct lr_input *in = tree->in;

	tree->hosts = TREE_ARRAY(tree, uint32_t, in->switch_count);
	for (uint32_t dest = 0; dest < in->dest_count; dest++) {
		if (is_host(in, dest)) {
			tree->hosts[in->dest_switch[dest]]++;
			tree->host_count++;
		}
	}
}

/* If every cable joins an even level to an odd one, the leaves are on the side with more hosts. */
static bool mark_leaves_by_parity(const struct tree *tree, bool *leaf)
{
	const struct lr_input *in = tree->in;
	struct search search = search_new(tree);
	uint32_t hosts[2] = { 0, 0 };

	search_start_at(&search, 0, 0);
	search_run(in, &search);
	for (uint32_t sw = 0; sw < in->switch_count; sw++) {
		hosts[search.depth[sw] % 2] += tree->hosts[sw];
		FOR_EACH_LINK (link, in, sw)
			if (search.depth[in->link_peer[link]] == search.depth[sw])
				return false;
	}
	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		leaf[sw] = tree->hosts[sw] && search.depth[sw] % 2 == (hosts[1] > hosts[0]);
	return true;
}

/* Otherwise: a leaf has no more hosts one cable away than its neighbours have on average. */
static void mark_leaves_by_neighbours(const struct tree *tree, bool *leaf)
{
	const struct lr_input *in = tree->in;
	uint64_t *nearby = TREE_ARRAY(tree, uint64_t, in->switch_count);

	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		FOR_EACH_LINK (link, in, sw)
			nearby[sw] += tree->hosts[in->link_peer[link]];
	for (uint32_t sw = 0; sw < in->switch_count; sw++) {
		uint64_t own = 0, theirs = 0;

		FOR_EACH_LINK (link, in, sw) {
			own += nearby[sw];
			theirs += nearby[in->link_peer[link]];
		}
		leaf[sw] = tree->hosts[sw] && own <= theirs;
	}
}

/* How many hosts the switch of the median host has. */
static uint32_t usual_hosts(const struct tree *tree, const bool *leaf)
{
	const uint32_t *by_hosts = tree_switches_by(tree, tree->hosts);
	uint32_t total = 0, sum = 0, usual = 0;

	for (uint32_t sw = 0; sw < tree->in->switch_count; sw++)
		total += leaf[sw] ? tree->hosts[sw] : 0;
	for (uint32_t i = 0; 2 * sum < total; i++) {
		usual = tree->hosts[by_hosts[i]];
		sum += leaf[by_hosts[i]] ? usual : 0;
	}
	return usual;
}

/* Whether some leaf first meets a good part of the leaves in `below` at this switch. */
static bool joins_leaves(const uint64_t *below, const struct sets *met, uint32_t leaf_count)
{
	uint32_t count = set_overlap(below, below, met->words);

	for (uint32_t leaf = 0; leaf < leaf_count; leaf++)
		if (set_has(below, leaf) &&
		    3 * set_overlap(below, set_of(met, leaf), met->words) <= 2 * count)
			return true;
	return false;
}

static void meet_leaves(const uint64_t *below, const struct sets *met)
{
	for (uint32_t word = 0; word < met->words; word++)
		for (uint64_t rest = below[word]; rest; rest &= rest - 1)
			set_merge(set_of(met, 64 * word + __builtin_ctzll(rest)), below,
				  met->words);
}

/* Marks the leaves that the search started at, the switches that join them, and all between. */
static bool *find_frame(const struct tree *tree, const struct search *search)
{
	const struct lr_input *in = tree->in;
	struct sets below = sets_new(tree, in->switch_count, search->starts);
	struct sets met = sets_new(tree, search->starts, search->starts);
	bool *frame = TREE_ARRAY(tree, bool, in->switch_count);
	uint32_t recorded = 0;

	for (uint32_t i = 0; i < in->switch_count; i++) {
		uint32_t sw = search->queue[i];

		for (; search->depth[search->queue[recorded]] < search->depth[sw]; recorded++)
			meet_leaves(set_of(&below, search->queue[recorded]), &met);
		if (i < search->starts)
			set_add(set_of(&below, sw), i);
		FOR_EACH_LINK (link, in, sw)
			if (search->depth[in->link_peer[link]] < search->depth[sw])
				set_merge(set_of(&below, sw), set_of(&below, in->link_peer[link]),
					  below.words);
		frame[sw] = i < search->starts ||
			    joins_leaves(set_of(&below, sw), &met, search->starts);
	}
	for (uint32_t i = in->switch_count; i--;) {
		uint32_t sw = search->queue[i];

		FOR_EACH_LINK (link, in, sw)
			if (frame[sw] && search->depth[in->link_peer[link]] < search->depth[sw])
				frame[in->link_peer[link]] = true;
	}
	return frame;
}

/* Spines that only join groups through cables among themselves belong to the frame too. */
static void add_peers_to_frame(const struct tree *tree, const struct search *search, bool *frame)
{
	const struct lr_input *in = tree->in;

	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		FOR_EACH_LINK (link, in, sw)
			if (search->depth[sw] == 1 && search->depth[in->link_peer[link]] == 1)
				frame[sw] = true;
}

/* Starts `from_top` at the frame of the tree, with depths counted down from its top. */
static void start_at_frame(const struct tree *tree, struct search *from_top)
{
	const struct lr_input *in = tree->in;
	bool *leaf = TREE_ARRAY(tree, bool, in->switch_count), *frame;
	struct search full = search_new(tree), all = search_new(tree);
	uint32_t usual;

	if (!mark_leaves_by_parity(tree, leaf))
		mark_leaves_by_neighbours(tree, leaf);
	usual = usual_hosts(tree, leaf);
	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		if (leaf[sw] && 2 * tree->hosts[sw] >= usual)
			search_start_at(&full, sw, 0);
	if (!full.starts)
		search_start_at(&full, 0, 0);
	search_run(in, &full);
	frame = find_frame(tree, &full);

	/* A switch with a few hosts is a leaf as well, unless the full leaves need it as a core. */
	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		if (!full.depth[sw] || (leaf[sw] && !frame[sw] && full.depth[sw] % 2 == 0))
			search_start_at(&all, sw, 0);
	search_run(in, &all);
	if (all.starts > full.starts)
		frame = find_frame(tree, &all);
	add_peers_to_frame(tree, &all, frame);

	for (uint32_t i = in->switch_count; i--;)
		if (frame[all.queue[i]])
			search_start_at(from_top, all.queue[i],
					in->switch_count - all.depth[all.queue[i]]);
}

bool tree_rank(struct tree *tree)
{
	const struct lr_input *in = tree->in;
	struct search from_top = search_new(tree);
	uint32_t lowest = 0;

	count_hosts(tree);
	for (uint32_t i = 0; i < in->root_count; i++)
		search_start_at(&from_top, in->roots[i], 0);
	if (!in->root_count)
		start_at_frame(tree, &from_top);
	search_run(in, &from_top);

	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		if (from_top.depth[sw] > lowest)
			lowest = from_top.depth[sw];
	tree->level = TREE_ARRAY(tree, uint32_t, in->switch_count);
	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		tree->level[sw] = lowest - from_top.depth[sw];
	tree->level_count = tree->level[from_top.queue[0]] + 1;
	if (tree->level_count > MAX_LEVELS)
		return tree_decline(tree, "it would have %u levels, and the limit is %u",
				    tree->level_count, MAX_LEVELS);
	return true;
}
