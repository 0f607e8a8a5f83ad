/*
 * Lowers the busiest links of a damaged tree. The switches have balanced their own exits, but
 * not seen what adds up further on. This counts the host pairs on every link, and moves routes
 * off the worst ones where they start. It follows every route several times, so it is left out
 * on very large trees, whose many senders even things out by themselves.
 */
#include "row.h"

#include <string.h>

enum { MAX_ROUTES = 1 << 20, MAX_ROUNDS = 6 };

/* Each round aims at this share of the worst load. */
#define STEP 0.88F
/* Getting closer than this to a perfectly even load would break up too many paths. */
#define ABOVE_EVEN 1.1F

struct relief {
	const struct tree *tree;
	uint32_t *link_at; /* [switch * MAX_EXITS + port] */
	int32_t *pairs;	   /* [link] */
	float *per_pair;   /* [link]: the load of one pair, given its speed */
	bool *transit;	   /* [switch]: its entries also steer other switches' hosts */
	float aim;
};

struct route {
	uint32_t count;
	uint32_t links[MAX_HOPS];
};

static uint8_t *entry_of(const struct tree *tree, uint32_t sw, uint32_t dest)
{
	return tree->out->lft + (size_t)sw * tree->in->lid_count + tree->in->dest_lid[dest];
}

static uint32_t link_for(const struct relief *relief, uint32_t sw, uint32_t dest)
{
	return relief->link_at[sw * MAX_EXITS + *entry_of(relief->tree, sw, dest)];
}

static void follow(const struct relief *relief, uint32_t link, uint32_t dest, struct route *route)
{
	const struct lr_input *in = relief->tree->in;

	route->count = 0;
	route->links[route->count++] = link;
	while (in->link_peer[link] != in->dest_switch[dest])
		route->links[route->count++] = link = link_for(relief, in->link_peer[link], dest);
}

static void add_pairs(const struct relief *relief, const struct route *route, int32_t pairs)
{
	for (uint32_t i = 0; i < route->count; i++)
		relief->pairs[route->links[i]] += pairs;
}

static float bottleneck(const struct relief *relief, const struct route *route, int32_t more_pairs)
{
	float worst = 0;

	for (uint32_t i = 0; i < route->count; i++) {
		uint32_t link = route->links[i];
		float load = (float)(relief->pairs[link] + more_pairs) * relief->per_pair[link];

		worst = load > worst ? load : worst;
	}
	return worst;
}

static void count_pairs(const struct relief *relief, uint32_t sw)
{
	const struct tree *tree = relief->tree;

	for (uint32_t host = 0; host < tree->host_count; host++) {
		uint32_t dest = tree->host_dest[host];
		struct route route;

		if (tree->in->dest_switch[dest] == sw)
			continue;
		follow(relief, link_for(relief, sw, dest), dest, &route);
		add_pairs(relief, &route, (int32_t)tree->hosts[sw]);
		for (uint32_t i = 0; i + 1 < route.count; i++)
			relief->transit[tree->in->link_peer[route.links[i]]] = true;
	}
}

/* The load of a switch's own hosts that is not worth lowering: nearly even, or as designed. */
static float floor_at(const struct relief *relief, uint32_t sw)
{
	const struct tree *tree = relief->tree;
	uint32_t hosts = tree->hosts[sw], turns = tree->columns[tree->column[sw]].turns;
	uint32_t party = turns ? (hosts + turns - 1) / turns : 0;
	float mbps = 0, share = 0;

	FOR_EACH_LINK (link, tree->in, sw) {
		uint32_t seated = tree->layers[0].uplink_hosts[link];
		float load = (float)(seated < party ? seated : party) * relief->per_pair[link];

		mbps += (float)tree->in->link_mbps[link];
		share = load > share ? load : share;
	}
	if (ABOVE_EVEN * (float)hosts > share * mbps)
		share = ABOVE_EVEN * (float)hosts / mbps;
	return share * (float)(tree->host_count - hosts);
}

static float worst_load(const struct relief *relief)
{
	float worst = 0;

	for (uint32_t link = 0; link < relief->tree->in->link_count; link++)
		if ((float)relief->pairs[link] * relief->per_pair[link] > worst)
			worst = (float)relief->pairs[link] * relief->per_pair[link];
	return worst;
}

/* Whether a route goes up by the host's turn, and so joins the path that is the host's own. */
static bool is_planned(const struct row *row, uint32_t dest, uint32_t link)
{
	const struct crossing *crossing = &row->tree->crossings[row->tree->level[row->sw]];
	uint32_t lid = row->tree->in->dest_lid[dest];

	return !crossing->spread[lid] &&
	       row->turn_exit[crossing->turn[lid]] == link - row->first_link;
}

static void move_route(const struct relief *relief, const struct row *row, uint32_t dest,
		       struct route *route)
{
	const struct lr_input *in = relief->tree->in;
	int32_t pairs = (int32_t)relief->tree->hosts[row->sw];
	uint8_t *entries = entry_of(relief->tree, row->sw, dest);
	float least = bottleneck(relief, route, 0);

	add_pairs(relief, route, -pairs);
	for (uint32_t exit = 0; exit < row->exit_count; exit++) {
		uint32_t link = row->first_link + exit;
		struct route other;
		float load;

		/* The LIDs of one port keep their different ways. */
		if (!leads_to(row, exit, in->dest_switch[dest]) ||
		    memchr(entries, in->link_port[link], 1U << in->dest_lmc[dest]))
			continue;
		follow(relief, link, dest, &other);
		load = bottleneck(relief, &other, pairs);
		if (load < least) {
			least = load;
			*route = other;
		}
	}
	add_pairs(relief, route, pairs);
	*entries = in->link_port[route->links[0]];
}

static void relieve_from(const struct relief *relief, uint32_t sw, bool planned_too)
{
	const struct tree *tree = relief->tree;
	struct row row = { .tree = tree };

	row_open(&row, sw);
	for (uint32_t i = 1; i <= tree->host_count; i++) {
		uint32_t dest = tree->host_dest[(tree->first_host[sw] + i) % tree->host_count],
			 link;
		struct route route;

		if (tree->in->dest_switch[dest] == sw)
			continue;
		link = link_for(relief, sw, dest);
		if (!planned_too && is_planned(&row, dest, link))
			continue;
		follow(relief, link, dest, &route);
		if (bottleneck(relief, &route, 0) > relief->aim)
			move_route(relief, &row, dest, &route);
	}
}

/* Routes that are off their host's path already cost nothing to move, so they go first. */
static void run_round(const struct relief *relief)
{
	const struct tree *tree = relief->tree;

	for (int pass = 0; pass < 3 && worst_load(relief) > relief->aim; pass++)
		for (uint32_t i = 0; i < tree->home_count && !tree_cancelled(tree); i++)
			if (!relief->transit[tree->homes[i]])
				relieve_from(relief, tree->homes[i], pass == 2);
}

void tree_relieve_links(const struct tree *tree)
{
	const struct lr_input *in = tree->in;
	struct relief relief = { .tree = tree };
	uint64_t routes = (uint64_t)tree->home_count * tree->host_count;
	float lowest = 0;

	if (!tree->any_displaced || routes > MAX_ROUTES || tree_cancelled(tree))
		return;
	relief.link_at = TREE_ARRAY(tree, uint32_t, in->switch_count * MAX_EXITS);
	relief.pairs = TREE_ARRAY(tree, int32_t, in->link_count);
	relief.per_pair = TREE_ARRAY(tree, float, in->link_count);
	relief.transit = TREE_ARRAY(tree, bool, in->switch_count);
	for (uint32_t sw = 0; sw < in->switch_count; sw++) {
		FOR_EACH_LINK (link, in, sw) {
			relief.link_at[sw * MAX_EXITS + in->link_port[link]] = link;
			relief.per_pair[link] = 1 / (float)in->link_mbps[link];
		}
	}
	for (uint32_t i = 0; i < tree->home_count; i++) {
		float load = floor_at(&relief, tree->homes[i]);

		lowest = load > lowest ? load : lowest;
		count_pairs(&relief, tree->homes[i]);
	}
	for (uint32_t round = 0; round < MAX_ROUNDS && round * routes <= MAX_ROUTES; round++) {
		float worst = worst_load(&relief);

		relief.aim = STEP * worst > lowest ? STEP * worst : lowest;
		run_round(&relief);
		if (worst_load(&relief) >= worst)
			break;
	}
}
