#include "libroute/repair/grow.h"

#include "libroute/repair/backbone.h"
#include "libroute/tables/lid_tree.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

/* The `hops` of a switch without a route, and its `offer` if it has none. */
enum { BROKEN = UINT16_MAX - 1, UNSEEN = UINT16_MAX };

/* A choice looks this many hops ahead, so that long ways cost no more than their length. */
enum { HORIZON = 32 };

/* Changing an entry is worth this many hops when a way down is forced. */
enum { CHANGE_IN_HOPS = 3 };

/* An entry that is installed stays unless another way costs less than this share. */
static const float WORTH_A_WRITE = 0.8F;

struct link {
	uint32_t peer;
	float load;
	float slowness;
	bool down; /* to a later switch of the order */
};

struct step {
	uint32_t link; /* LR_NONE at the destination, and where the entry names none */
	uint16_t hops;
	uint16_t offer; /* without a route: the fewest hops on offer, or UNSEEN */
	uint16_t place; /* without a route: its index in `broken` */
	bool down;	/* all the way, so that any packet may follow */
	float cost;	/* of the whole way, for a new LID */
	float flow;	/* that leaves by `link`, or is likely to */
	float late;	/* traffic from beyond the horizon that its way is yet to be loaded with */
};

struct lr_grower {
	struct lr_routes *routes;
	const struct lr_topology *topology;
	const uint8_t *const *installed;
	uint32_t installed_lids;
	uint32_t *first_port; /* [switch_count + 1] */
	uint32_t *link_of_port;
	struct link *links;
	uint8_t *senders; /* [switch]: its hosts, with those that are away */
	bool weighed;

	/* The LID at hand. */
	uint32_t end, lid;
	bool is_new, has_late_traffic;
	bool in_cdg; /* the turns of the entries that are there need not be admitted */
	struct lr_cdg *cdg;
	struct step *steps; /* [switch] */
	uint32_t *routed;   /* each after the switch that it forwards to */
	uint32_t *broken;
	uint64_t *offered; /* a bit for each of `broken` that may have an offer */
	struct lr_lid_tree tree;
	uint32_t routed_count, broken_count;
};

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

static uint8_t *entry_at(const struct lr_grower *grower, uint32_t sw)
{
	return lr_lft(grower->routes, sw) + grower->lid;
}

static inline uint32_t read_entry(const struct lr_grower *grower, uint32_t sw)
{
	uint32_t port = grower->first_port[sw] + *entry_at(grower, sw);
	uint32_t link = port < grower->first_port[sw + 1] ? grower->link_of_port[port] : LR_NONE;

	grower->steps[sw] = (struct step){ .link = link, .hops = BROKEN };
	return link;
}

static bool may_take(const struct lr_grower *grower, uint32_t link)
{
	const struct step *next = &grower->steps[grower->links[link].peer];

	return next->hops < BROKEN && (next->down || !grower->links[link].down);
}

static void take(struct lr_grower *grower, uint32_t sw, uint32_t link)
{
	struct step *step = &grower->steps[sw];

	step->link = link;
	step->hops = grower->steps[grower->links[link].peer].hops + 1;
	step->down = grower->links[link].down;
	grower->routed[grower->routed_count++] = sw;
}

static uint32_t exit_port(const struct lr_grower *grower, uint32_t sw, uint32_t link)
{
	return grower->first_port[sw] + grower->topology->link_port[link];
}

/* Nobody sends through `sw` yet. Its packets may leave the next switch on a VL that is new there.
 */
static bool admit_turn(const struct lr_grower *grower, uint32_t sw, uint32_t link, bool to_keep)
{
	uint32_t next = grower->links[link].peer, onward = grower->steps[next].link;

	if (!grower->cdg || onward == LR_NONE)
		return true;

	const struct lr_topology *topology = grower->topology;
	uint32_t third = grower->links[onward].peer, count = 1;
	struct lr_turn turns[2] = { { exit_port(grower, sw, link), exit_port(grower, next, onward),
				      LR_FROM_SOURCES } };

	if (grower->cdg->map && grower->steps[third].link != LR_NONE)
		turns[count++] =
			(struct lr_turn){ turns[0].to,
					  exit_port(grower, third, grower->steps[third].link),
					  topology->link_port[topology->link_reverse[link]] };
	if (!lr_cdg_admit(grower->cdg, turns, count))
		return false;
	if (!to_keep)
		lr_cdg_release(grower->cdg, turns, count);
	return true;
}

static inline uint32_t take_link(const void *context, uint32_t sw)
{
	const struct lr_grower *grower = context;
	uint32_t link = read_entry(grower, sw);

	return link == LR_NONE ? LR_TREE_LOST : grower->links[link].peer;
}

static bool may_keep(const struct lr_grower *grower, uint32_t sw)
{
	uint32_t link = grower->steps[sw].link;

	return may_take(grower, link) && (grower->in_cdg || admit_turn(grower, sw, link, true));
}

/* The way from a switch is sound from its end up to the first turn that is not legal. */
static void follow(struct lr_grower *grower, uint32_t sw)
{
	struct lr_lid_tree *tree = &grower->tree;
	uint32_t sound = tree->count;

	if (lr_lid_tree_reach(tree, sw, take_link, grower) < LR_TREE_LOST)
		for (; sound < tree->count && may_keep(grower, tree->order[sound]); sound++)
			take(grower, tree->order[sound], grower->steps[tree->order[sound]].link);
	for (uint32_t i = tree->count; i > sound; i--)
		grower->broken[grower->broken_count++] = tree->order[i - 1];
}

static void begin_survey(struct lr_grower *grower, uint32_t end, uint32_t lid)
{
	uint32_t target = grower->topology->ends[end].sw;

	grower->lid = lid;
	grower->end = end;
	grower->has_late_traffic = false;
	grower->steps[target] = (struct step){ .link = LR_NONE, .down = true };
	grower->routed[0] = target;
	grower->routed_count = 1;
	grower->broken_count = 0;
	lr_lid_tree_begin(&grower->tree);
	grower->tree.depth[target] = 0;
}

/* Sorts the switches into those whose route arrives legally and the others. */
static void survey(struct lr_grower *grower, uint32_t end, uint32_t lid)
{
	begin_survey(grower, end, lid);
	for (uint32_t sw = 0, count = grower->topology->switch_count; sw < count; sw++)
		follow(grower, sw);
}

/*
 * The same result for what matters, from the suspects and their neighbours alone. Returns false if
 * some neighbour sends through a broken one, for then the damage reaches further.
 */
static bool survey_suspects(struct lr_grower *grower, uint32_t end, uint32_t lid,
			    const struct lr_suspects *suspects)
{
	const uint32_t *first_link = grower->topology->first_link;

	begin_survey(grower, end, lid);
	for (uint32_t i = 0; i < suspects->count; i++)
		follow(grower, suspects->switches[i]);

	uint32_t count = grower->broken_count;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = grower->broken[i];

		if (grower->steps[sw].link != LR_NONE)
			return false;
		for (uint32_t l = first_link[sw]; l < first_link[sw + 1]; l++)
			follow(grower, grower->links[l].peer);
	}
	return grower->broken_count == count;
}

bool lr_prune_lid(struct lr_grower *grower, uint32_t end, uint32_t lid, struct lr_cdg *cdg)
{
	grower->cdg = cdg;
	grower->in_cdg = !cdg;
	survey(grower, end, lid);
	grower->in_cdg = true;
	for (uint32_t i = 0; i < grower->broken_count; i++)
		*entry_at(grower, grower->broken[i]) = LR_NO_ROUTE;
	return grower->broken_count;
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
	survey(grower, end, lid);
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
		if ((best == LR_NONE || cost < least) && admit_turn(grower, sw, link, false)) {
			best = link;
			least = cost;
		}
	}
	return best != LR_NONE && admit_turn(grower, sw, best, true) ? best : LR_NONE;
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
	if (!suspects || !survey_suspects(grower, end, lid, suspects))
		survey(grower, end, lid);
	for (uint32_t i = 0; !is_new && i < grower->broken_count; i++)
		expect_traffic(grower, grower->broken[i], traffic_from(grower, grower->broken[i]));

	bool complete = attach_all(grower);

	if (!complete && grower->routes->switch_order) {
		if (suspects)
			survey(grower, end, lid);
		force_way_down(grower);
		survey(grower, end, lid);
		complete = attach_all(grower);
	}
	if (!complete && cdg && grower->routes->backbone)
		complete = escape(grower);
	if (is_new)
		add_all_traffic(grower);
	return complete;
}

void lr_tidy_lid(struct lr_grower *grower, uint32_t lid)
{
	const struct lr_topology *topology = grower->topology;

	grower->lid = lid;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		read_entry(grower, sw);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint32_t link = grower->steps[sw].link, port = grower->first_port[sw];

		if (link == LR_NONE) {
			/* An entry that leads to no cable does no harm, and may be right again
			 * soon. */
			port += *entry_at(grower, sw);
			if (port == grower->first_port[sw] ||
			    (port < grower->first_port[sw + 1] &&
			     topology->ports[port].peer <
				     grower->first_port[topology->switch_count]))
				*entry_at(grower, sw) = LR_NO_ROUTE;
			continue;
		}

		uint32_t next = grower->links[link].peer, onward = grower->steps[next].link;

		if (grower->links[link].down && onward != LR_NONE && !grower->links[onward].down)
			*entry_at(grower, next) = LR_NO_ROUTE;
	}
}
