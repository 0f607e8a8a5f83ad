#include "libroute/repair/grow.h"

#include "libroute/repair/backbone.h"
#include "libroute/repair/grower.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>

/* A choice looks this many hops ahead, so that long ways cost no more than their length. */
enum { HORIZON = 32 };

/* Changing an entry is worth this many hops when a way down is forced. */
enum { CHANGE_IN_HOPS = 3 };

/* An entry that is installed stays unless another way costs less than this share. */
static const float WORTH_A_WRITE = 0.8F;

static bool is_host(const struct lr_end *end)
{
	return end->kind == LR_DEST_HOST || end->kind == LR_DEST_ABSENT;
}

static void describe_links(struct lr_grower *grower)
{
	const struct lr_topology *topology = grower->topology;
	uint32_t *rank = lr_ranks(grower->routes->switch_order, topology->switch_count);

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			uint32_t port = grower->first_port[sw] + topology->link_port[l];
			uint32_t mbps = lr_link_mbps(topology->ports[port].lanes,
						     topology->ports[port].speed);

			grower->links[l] = (struct link){
				.peer = topology->link_peer[l],
				.slowness = 1e5F / (float)mbps,
				.down = rank[topology->link_peer[l]] > rank[sw],
			};
		}
	}
	free(rank);
}

struct lr_grower *lr_grower_new(struct lr_routes *routes, const uint8_t *const *installed,
				uint32_t installed_lids)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_grower *grower = lr_alloc(1, sizeof(*grower));
	uint32_t count = topology->switch_count;

	*grower = (struct lr_grower){
		.routes = routes,
		.topology = topology,
		.installed = installed,
		.installed_lids = installed_lids,
		.in_cdg = true,
		.first_port = lr_alloc(count + 1, sizeof(uint32_t)),
		.link_of_port = lr_links_by_port(topology),
		.links = lr_alloc(topology->link_count, sizeof(struct link)),
		.senders = lr_alloc(count, sizeof(uint8_t)),
		.steps = lr_alloc(count, sizeof(struct step)),
		.routed = lr_alloc(count, sizeof(uint32_t)),
		.broken = lr_alloc(count, sizeof(uint32_t)),
		.offered = lr_alloc(count / 64 + 1, sizeof(uint64_t)),
		.tree = lr_lid_tree_new(count),
	};
	for (uint32_t sw = 0; sw < count; sw++) {
		grower->first_port[sw + 1] =
			topology->nodes[sw].first_port + topology->nodes[sw].port_count + 1;
		grower->senders[sw] = lr_count_hosts(topology, sw);
	}
	describe_links(grower);
	return grower;
}

void lr_grower_free(struct lr_grower *grower)
{
	free(grower->first_port);
	free(grower->link_of_port);
	free(grower->links);
	free(grower->senders);
	free(grower->steps);
	free(grower->routed);
	free(grower->broken);
	free(grower->offered);
	lr_lid_tree_clear(&grower->tree);
	free(grower);
}

/* The hosts of a switch that send to the LID at hand. */
static float traffic_from(const struct lr_grower *grower, uint32_t sw)
{
	const struct lr_end *end = &grower->topology->ends[grower->end];
	const uint8_t *path_lid = grower->routes->path_lid;

	if (!is_host(end) ||
	    (path_lid && path_lid[(size_t)sw * grower->topology->end_count + grower->end] !=
				 grower->lid - end->lid))
		return 0;
	return grower->senders[sw];
}

static void add_all_traffic(struct lr_grower *grower)
{
	for (uint32_t i = grower->routed_count; --i;) {
		const struct step *step = &grower->steps[grower->routed[i]];
		struct link *link = &grower->links[step->link];
		float flow = step->flow + traffic_from(grower, grower->routed[i]);

		link->load += flow;
		grower->steps[link->peer].flow += flow;
	}
}

void lr_weigh_lid(struct lr_grower *grower, uint32_t end, uint32_t lid)
{
	grower->weighed = true;
	if (!is_host(&grower->topology->ends[end]))
		return;
	lr_grower_survey(grower, end, lid);
	add_all_traffic(grower);
}

static void add_traffic(struct lr_grower *grower, uint32_t link, float traffic)
{
	for (uint32_t hops = 1; link != LR_NONE; hops++) {
		struct step *next = &grower->steps[grower->links[link].peer];

		grower->links[link].load += traffic;
		if (hops == HORIZON) {
			next->late += traffic;
			grower->has_late_traffic = true;
			return;
		}
		link = next->link;
	}
}

static void add_late_traffic(struct lr_grower *grower)
{
	for (uint32_t i = grower->routed_count; --i;) {
		struct step *step = &grower->steps[grower->routed[i]];

		grower->links[step->link].load += step->late;
		grower->steps[grower->links[step->link].peer].late += step->late;
	}
}

/*
 * Traffic is expected to go on following the entries of broken switches. So a switch knows what it
 * must carry when it chooses, although those that send through it choose later.
 */
static void expect_traffic(struct lr_grower *grower, uint32_t sw, float traffic)
{
	for (uint32_t hops = 0; traffic != 0 && hops < LR_MAX_HOPS; hops++) {
		struct step *step = &grower->steps[sw];

		if (step->hops != BROKEN) {
			add_traffic(grower, step->link, traffic);
			return;
		}
		step->flow += traffic;
		if (step->link == LR_NONE)
			return;
		sw = grower->links[step->link].peer;
	}
}

/* Squares, so that the busiest link of a way counts most. */
static float cost_of_way(const struct lr_grower *grower, uint32_t link)
{
	float cost = 0;

	for (uint32_t hops = 0; link != LR_NONE && hops < HORIZON; hops++) {
		const struct link *hop = &grower->links[link];
		float strain = (hop->load + 1) * hop->slowness;

		cost += strain * strain;
		if (grower->is_new)
			return cost + grower->steps[hop->peer].cost;
		link = grower->steps[hop->peer].link;
	}
	return cost;
}

/* The cheapest link that makes a way of the hops on offer, or LR_NONE. */
static uint32_t choose_link(const struct lr_grower *grower, uint32_t sw)
{
	const struct lr_topology *topology = grower->topology;
	uint32_t first = topology->first_link[sw], count = topology->first_link[sw + 1] - first;
	uint8_t installed =
		!grower->is_new && grower->installed[sw] && grower->lid < grower->installed_lids
			? grower->installed[sw][grower->lid]
			: LR_NO_ROUTE;
	uint32_t best = LR_NONE;
	float least = 0;

	/* Ties fall differently for each LID, and for displaced traffic on each switch too. */
	for (uint32_t i = 0, at = (grower->lid + (grower->is_new ? 0 : sw)) % count; i < count;
	     i++, at = at + 1 < count ? at + 1 : 0) {
		uint32_t link = first + at;

		if (grower->steps[grower->links[link].peer].hops + 1 != grower->steps[sw].offer ||
		    !may_take(grower, link))
			continue;

		float cost = cost_of_way(grower, link);

		if (topology->link_port[link] == installed)
			cost *= grower->weighed ? WORTH_A_WRITE : 0;
		if ((best == LR_NONE || cost < least) &&
		    lr_grower_admit_turn(grower, sw, link, false)) {
			best = link;
			least = cost;
		}
	}
	return best != LR_NONE && lr_grower_admit_turn(grower, sw, best, true) ? best : LR_NONE;
}

static void make_offer(struct lr_grower *grower, uint32_t sw, uint32_t hops)
{
	struct step *step = &grower->steps[sw];

	step->offer = LR_MIN(step->offer, hops);
	grower->offered[step->place / 64] |= UINT64_C(1) << step->place % 64;
}

static void find_offer(struct lr_grower *grower, uint32_t sw, uint32_t least_hops)
{
	const uint32_t *first_link = grower->topology->first_link;
	uint32_t offer = UNSEEN;

	for (uint32_t l = first_link[sw]; l < first_link[sw + 1]; l++) {
		uint32_t hops = grower->steps[grower->links[l].peer].hops + 1U;

		if (hops >= least_hops && hops < offer && may_take(grower, l))
			offer = hops;
	}
	grower->steps[sw].offer = UNSEEN;
	make_offer(grower, sw, offer);
}

static bool attach(struct lr_grower *grower, uint32_t sw)
{
	const struct lr_topology *topology = grower->topology;
	struct step *step = &grower->steps[sw];
	float flow = step->flow;

	if (step->link != LR_NONE)
		expect_traffic(grower, grower->links[step->link].peer, -flow);
	step->link = LR_NONE;

	uint32_t link = choose_link(grower, sw);

	if (link == LR_NONE) {
		find_offer(grower, sw, step->offer + 1U);
		return false;
	}
	take(grower, sw, link);
	*entry_at(grower, sw) = topology->link_port[link];
	if (grower->is_new)
		step->cost = cost_of_way(grower, link);
	else
		add_traffic(grower, link, flow);
	for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
		uint32_t peer = grower->links[l].peer;

		if (grower->steps[peer].hops == BROKEN &&
		    may_take(grower, topology->link_reverse[l]))
			make_offer(grower, peer, step->hops + 1);
	}
	return true;
}

/* Attaches the switches whose offer is `hops`, and returns the least offer that may be left. */
static uint32_t attach_nearest(struct lr_grower *grower, uint32_t hops)
{
	uint32_t least = UNSEEN;

	for (uint32_t word = 0; word <= grower->broken_count / 64; word++) {
		for (uint64_t rest = grower->offered[word]; rest; rest &= rest - 1) {
			uint32_t sw = grower->broken[word * 64 + __builtin_ctzll(rest)];
			const struct step *step = &grower->steps[sw];
			bool attached = step->offer == hops && attach(grower, sw);

			least = LR_MIN(least, attached ? hops + 1 : step->offer);
			if (attached || step->offer == UNSEEN)
				grower->offered[word] &= ~(rest & -rest);
		}
	}
	return least;
}

/* Attaches the broken switches, the nearest first; returns whether none is left. */
static bool attach_all(struct lr_grower *grower)
{
	uint32_t all = grower->routed_count + grower->broken_count;

	for (uint32_t i = 0; i < grower->broken_count; i++) {
		grower->steps[grower->broken[i]].place = i;
		find_offer(grower, grower->broken[i], 0);
	}
	for (uint32_t hops = 1; hops != UNSEEN;)
		hops = attach_nearest(grower, hops);
	if (grower->has_late_traffic)
		add_late_traffic(grower);
	return grower->routed_count == all;
}

/*
 * The root can only go down, and its neighbours may all go up. Turns the fewest entries downward,
 * which is legal for whoever follows them. Once the root has a route, every switch can have one.
 */
static void force_way_down(struct lr_grower *grower)
{
	const struct lr_topology *topology = grower->topology;
	const uint32_t *order = grower->routes->switch_order;
	uint32_t *cost = lr_none_array(topology->switch_count);
	uint32_t *way = lr_none_array(topology->switch_count);

	cost[topology->ends[grower->end].sw] = 0;
	for (uint32_t rank = topology->switch_count; rank--;) {
		uint32_t sw = order[rank];

		for (uint32_t l = topology->first_link[sw];
		     cost[sw] != LR_NONE && l < topology->first_link[sw + 1]; l++) {
			uint32_t above = grower->links[l].peer, link = topology->link_reverse[l];
			const struct step *step = &grower->steps[above];
			uint32_t total =
				cost[sw] + 1 +
				(step->hops < BROKEN && step->link != link) * CHANGE_IN_HOPS;

			if (grower->links[link].down && total < cost[above]) {
				cost[above] = total;
				way[above] = link;
			}
		}
	}
	for (uint32_t sw = order[0]; way[sw] != LR_NONE; sw = grower->links[way[sw]].peer)
		*entry_at(grower, sw) = topology->link_port[way[sw]];
	free(way);
	free(cost);
}

/*
 * Leads a switch that found no way along the backbone, and routes again what that displaces. Such
 * entries are never displaced themselves, so at worst the whole backbone is taken.
 */
static bool escape(struct lr_grower *grower)
{
	const struct lr_topology *topology = grower->topology;
	uint32_t *order = lr_alloc(topology->switch_count, sizeof(*order));
	uint32_t *towards = lr_alloc(topology->switch_count, sizeof(*towards));
	uint32_t count =
		lr_walk_backbone(grower->routes, topology->ends[grower->end].sw, order, towards);
	bool complete = false;

	for (uint32_t tries = 0; count == topology->switch_count && tries < count && !complete;
	     tries++) {
		const uint32_t *stuck = order;

		while (grower->steps[*stuck].hops < BROKEN)
			stuck++;
		for (uint32_t sw = *stuck; sw != *order; sw = grower->links[towards[sw]].peer)
			*entry_at(grower, sw) = topology->link_port[towards[sw]];
		lr_prune_lid(grower, grower->end, grower->lid, grower->cdg);
		complete = attach_all(grower);
	}
	free(towards);
	free(order);
	return complete;
}

bool lr_grow_lid(struct lr_grower *grower, uint32_t end, uint32_t lid, bool is_new,
		 const struct lr_suspects *suspects, struct lr_cdg *cdg)
{
	grower->is_new = is_new;
	grower->cdg = cdg;
	if (!suspects || !lr_grower_survey_suspects(grower, end, lid, suspects))
		lr_grower_survey(grower, end, lid);
	for (uint32_t i = 0; !is_new && i < grower->broken_count; i++)
		expect_traffic(grower, grower->broken[i], traffic_from(grower, grower->broken[i]));

	bool complete = attach_all(grower);

	if (!complete && grower->routes->switch_order) {
		if (suspects)
			lr_grower_survey(grower, end, lid);
		force_way_down(grower);
		lr_grower_survey(grower, end, lid);
		complete = attach_all(grower);
	}
	if (!complete && cdg && grower->routes->backbone)
		complete = escape(grower);
	if (is_new)
		add_all_traffic(grower);
	return complete;
}
