/*
 * A tree is a choice of one link up for each of its switches but the top. The links of the
 * previous tree that still lead up stay, dead wood is cut, and the pieces, a new member's switch
 * among them, are joined by the shortest ways. So a first tree, a join and a fault are one case.
 */
#include "libroute/multicast/trees.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

struct twig {
	uint64_t ports[4];
	uint32_t up; /* a link, or LR_NONE */
	uint32_t children;
	uint32_t receivers; /* here, and in the end below too */
	bool listed;
	bool in_tree;
	bool has_member;
};

/* A breadth-first search upwards. */
struct climb {
	uint32_t *via; /* [switch]: the link it was reached by, or LR_NONE */
	uint32_t *hops;
	uint32_t *reached;
	uint32_t count;
};

struct nursery {
	const struct lr_topology *topology;
	uint32_t *link_of_port;
	struct lr_branch *branches;
	uint32_t branch_count, branch_capacity;

	const struct lr_multicast *previous;
	struct lr_keyed *previous_by_mlid;
	uint32_t *now_at; /* [switch of `previous`] */

	/* The group at hand. */
	const struct lr_tree_order *tree_order;
	uint16_t mlid;
	struct twig *twigs;	 /* [switch] */
	struct lr_keyed *listed; /* the switches whose twigs are in use, keyed by rank */
	uint32_t listed_count;
	struct climb climbs[2];
};

const struct lr_end *lr_member_end(const struct lr_topology *topology,
				   const struct lr_member *member)
{
	uint32_t e = lr_find_end(topology, member->guid);

	if (e == LR_NONE || topology->ends[e].kind == LR_DEST_ABSENT ||
	    topology->ends[e].sw == LR_NONE)
		return NULL;
	return &topology->ends[e];
}

static bool has_room(const struct nursery *job, uint32_t sw)
{
	const struct lr_node *node = &job->topology->nodes[sw];

	return !node->no_multicast &&
	       (!node->mft_capacity || job->mlid - LR_FIRST_MLID < node->mft_capacity);
}

static struct twig *add_switch(struct nursery *job, uint32_t sw)
{
	struct twig *twig = &job->twigs[sw];

	if (!twig->listed)
		job->listed[job->listed_count++] =
			(struct lr_keyed){ job->tree_order->rank[sw], sw };
	if (!twig->in_tree)
		*twig = (struct twig){ .up = LR_NONE, .listed = true, .in_tree = true };
	return twig;
}

static void set_port(struct twig *twig, uint8_t number)
{
	twig->ports[number / 64] |= UINT64_C(1) << number % 64;
}

static uint32_t link_origin(const struct lr_topology *topology, uint32_t link)
{
	return topology->link_peer[topology->link_reverse[link]];
}

static void add_link_up(struct nursery *job, uint32_t link)
{
	struct twig *child = add_switch(job, link_origin(job->topology, link));

	if (child->up != LR_NONE)
		return;
	child->up = link;
	add_switch(job, job->topology->link_peer[link])->children++;
}

/* Returns whether every member's switch has room for the MLID. */
static bool add_members(struct nursery *job, const struct lr_group *group)
{
	bool all = true;

	for (uint32_t i = 0; i < group->member_count; i++) {
		const struct lr_end *end = lr_member_end(job->topology, &group->members[i]);

		if (!end)
			continue;
		if (!has_room(job, end->sw)) {
			all = false;
			continue;
		}

		struct twig *twig = add_switch(job, end->sw);

		twig->has_member = true;
		twig->receivers += group->members[i].receives;
		if (group->members[i].receives)
			set_port(twig, end->switch_port);
	}
	return all;
}

static void keep_branch(struct nursery *job, const struct lr_branch *branch)
{
	const struct lr_topology *topology = job->topology;
	uint32_t sw = job->now_at[branch->sw];

	if (sw == LR_NONE || !has_room(job, sw))
		return;
	for (uint32_t number = lr_branch_next(branch, 1); number <= topology->nodes[sw].port_count;
	     number = lr_branch_next(branch, number + 1)) {
		uint32_t link = job->link_of_port[topology->nodes[sw].first_port + number];

		if (link == LR_NONE || !has_room(job, topology->link_peer[link]))
			continue;
		if (job->tree_order->leads_up[link])
			add_link_up(job, link);
		else if (job->tree_order->leads_up[topology->link_reverse[link]])
			add_link_up(job, topology->link_reverse[link]);
	}
}

static void keep_previous(struct nursery *job)
{
	uint32_t count = job->previous ? job->previous->branch_count : 0;

	for (uint32_t i = lr_first_keyed(job->previous_by_mlid, count, job->mlid);
	     i < count && job->previous_by_mlid[i].key == job->mlid; i++)
		keep_branch(job, &job->previous->branches[job->previous_by_mlid[i].index]);
}

static struct twig *parent_of(const struct nursery *job, const struct twig *twig)
{
	return twig->up == LR_NONE ? NULL : &job->twigs[job->topology->link_peer[twig->up]];
}

/* Cuts what lies between no two members: first from below, then from the top. */
static void cut_dead_wood(struct nursery *job)
{
	lr_sort_keyed(job->listed, job->listed_count);
	for (uint32_t i = job->listed_count; i--;) {
		struct twig *twig = &job->twigs[job->listed[i].index];

		twig->in_tree = twig->has_member || twig->children;
		if (!twig->in_tree && twig->up != LR_NONE)
			parent_of(job, twig)->children--;
	}
	for (uint32_t i = 0; i < job->listed_count; i++) {
		struct twig *twig = &job->twigs[job->listed[i].index];

		if (twig->up != LR_NONE && !parent_of(job, twig)->in_tree)
			twig->up = LR_NONE;
		if (twig->up == LR_NONE && !twig->has_member && twig->children == 1)
			twig->in_tree = false;
	}
}

/* Breaks ties differently for each group, which spreads the groups over roots and cables. */
static uint32_t lot_of(const struct nursery *job, uint32_t sw)
{
	uint64_t mixed = (job->topology->nodes[sw].guid + job->mlid * UINT64_C(0x9e3779b97f4a7c15));

	mixed = (mixed ^ mixed >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
	return (mixed ^ mixed >> 29) * UINT64_C(0x94d049bb133111eb) >> 32;
}

/* Returns the nearest switch of the tree above `start`; if none, all above it were reached. */
static uint32_t climb_from(const struct nursery *job, struct climb *climb, uint32_t start)
{
	const struct lr_topology *topology = job->topology;

	while (climb->count)
		climb->hops[climb->reached[--climb->count]] = LR_NONE;
	climb->reached[climb->count++] = start;
	climb->via[start] = LR_NONE;
	climb->hops[start] = 0;
	for (uint32_t done = 0; done < climb->count; done++) {
		uint32_t sw = climb->reached[done], first = topology->first_link[sw];
		uint32_t count = topology->first_link[sw + 1] - first;

		for (uint32_t i = 0, at = count ? lot_of(job, sw) % count : 0; i < count;
		     i++, at = at + 1 < count ? at + 1 : 0) {
			uint32_t above = topology->link_peer[first + at];

			if (!job->tree_order->leads_up[first + at] ||
			    climb->hops[above] != LR_NONE || !has_room(job, above))
				continue;
			climb->reached[climb->count++] = above;
			climb->via[above] = first + at;
			climb->hops[above] = climb->hops[sw] + 1;
			if (job->twigs[above].in_tree)
				return above;
		}
	}
	return LR_NONE;
}

static void add_way(struct nursery *job, const struct climb *climb, uint32_t sw)
{
	for (; climb->via[sw] != LR_NONE; sw = link_origin(job->topology, climb->via[sw]))
		add_link_up(job, climb->via[sw]);
}

/* The nearest switch that both climbs reached, or LR_NONE. */
static uint32_t find_meeting(const struct nursery *job)
{
	const struct climb *a = &job->climbs[0], *b = &job->climbs[1];
	uint64_t least = UINT64_MAX;
	uint32_t best = LR_NONE;

	for (uint32_t i = 0; i < a->count; i++) {
		uint32_t sw = a->reached[i];

		if (b->hops[sw] == LR_NONE)
			continue;

		uint64_t cost = (uint64_t)(a->hops[sw] + b->hops[sw]) << 32 | lot_of(job, sw);

		if (cost < least) {
			least = cost;
			best = sw;
		}
	}
	return best;
}

/* Takes the pieces by rank, so that whatever a climb meets is joined already. */
static bool join_pieces(struct nursery *job)
{
	uint32_t top = LR_NONE;
	bool whole = true;

	for (uint32_t i = 0, count = job->listed_count; i < count; i++) {
		uint32_t sw = job->listed[i].index;

		if (!job->twigs[sw].in_tree || job->twigs[sw].up != LR_NONE)
			continue;
		if (top == LR_NONE) {
			top = sw;
			continue;
		}

		uint32_t meeting = climb_from(job, &job->climbs[0], sw);

		if (meeting == LR_NONE) {
			climb_from(job, &job->climbs[1], top);
			meeting = find_meeting(job);
			if (meeting == LR_NONE) {
				whole = false;
				continue;
			}
			add_way(job, &job->climbs[1], meeting);
			top = meeting;
		}
		add_way(job, &job->climbs[0], meeting);
	}
	return whole;
}

/* A link forwards only towards receivers. Leaves the twigs clean for the next group. */
static void emit_branches(struct nursery *job)
{
	const struct lr_topology *topology = job->topology;
	uint32_t receivers = 0;

	lr_sort_keyed(job->listed, job->listed_count);
	for (uint32_t i = 0; i < job->listed_count; i++)
		receivers += job->twigs[job->listed[i].index].receivers;
	while (job->listed_count) {
		uint32_t sw = job->listed[--job->listed_count].index;
		struct twig *twig = &job->twigs[sw];
		struct twig *parent = parent_of(job, twig);

		twig->listed = false;
		if (!twig->in_tree)
			continue;
		twig->in_tree = false;
		if (parent && twig->receivers < receivers)
			set_port(twig, topology->link_port[twig->up]);
		if (parent && twig->receivers) {
			set_port(parent, topology->link_port[topology->link_reverse[twig->up]]);
			parent->receivers += twig->receivers;
		}
		job->branches = lr_grow(job->branches, job->branch_count, &job->branch_capacity,
					sizeof(*job->branches));

		struct lr_branch *branch = &job->branches[job->branch_count++];

		*branch = (struct lr_branch){ .sw = sw, .mlid = job->mlid };
		memcpy(branch->ports, twig->ports, sizeof(branch->ports));
	}
}

static void nursery_init(struct nursery *job, const struct lr_topology *topology,
			 const struct lr_multicast *previous)
{
	uint32_t count = topology->switch_count;

	*job = (struct nursery){
		.topology = topology,
		.link_of_port = lr_links_by_port(topology),
		.previous = previous,
		.twigs = lr_alloc(count, sizeof(struct twig)),
		.listed = lr_alloc(count, sizeof(struct lr_keyed)),
	};
	for (size_t i = 0; i < LR_COUNT(job->climbs); i++)
		job->climbs[i] = (struct climb){ .via = lr_none_array(count),
						 .hops = lr_none_array(count),
						 .reached = lr_none_array(count) };
	if (!previous)
		return;
	job->now_at = lr_match_switches(previous->topology, topology);
	job->previous_by_mlid = lr_alloc(previous->branch_count, sizeof(struct lr_keyed));
	for (uint32_t i = 0; i < previous->branch_count; i++)
		job->previous_by_mlid[i] = (struct lr_keyed){ previous->branches[i].mlid, i };
	lr_sort_keyed(job->previous_by_mlid, previous->branch_count);
}

static void nursery_clear(struct nursery *job)
{
	for (size_t i = 0; i < LR_COUNT(job->climbs); i++) {
		free(job->climbs[i].via);
		free(job->climbs[i].hops);
		free(job->climbs[i].reached);
	}
	free(job->link_of_port);
	free(job->twigs);
	free(job->listed);
	free(job->now_at);
	free(job->previous_by_mlid);
}

struct lr_multicast *lr_build_trees(struct lr_topology *topology,
				    const struct lr_tree_orders *tree_orders,
				    const struct lr_group *groups, uint32_t group_count,
				    const struct lr_multicast *previous)
{
	uint16_t *split = lr_alloc(group_count, sizeof(*split));
	uint32_t split_count = 0;
	struct nursery job;

	nursery_init(&job, topology, previous);
	for (uint32_t g = 0; g < group_count; g++) {
		job.mlid = groups[g].mlid;
		job.tree_order = &tree_orders->tree_order[job.mlid % tree_orders->count];

		bool whole = add_members(&job, &groups[g]);

		keep_previous(&job);
		cut_dead_wood(&job);
		if (!join_pieces(&job) || !whole)
			split[split_count++] = job.mlid;
		emit_branches(&job);
	}
	nursery_clear(&job);

	struct lr_multicast *multicast = lr_multicast_new(topology, job.branches, job.branch_count);

	multicast->split = split;
	multicast->split_count = split_count;
	return multicast;
}
