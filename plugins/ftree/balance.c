/*
 * Routes the hosts that a switch cannot simply send by their turn. Each switch decides alone,
 * from its own loads and the planned paths, so the result is the same for any number of threads.
 *
 * A switch "carries" a host whose path passes its column. Other hosts' packets only come to it
 * when displaced further down; they need a route, but weigh little.
 */
#include "row.h"

#include <float.h>
#include <string.h>

/* What a host counts for on a way down, by how much of its traffic passes. */
enum { WEIGHT_CARRIED = 64, WEIGHT_SPREAD = 4, WEIGHT_STRAY = 1 };

struct balance {
	struct row *row;
	const struct tree *tree;
	const struct layer *layer;
	const struct crossing *crossing;
	const uint8_t *host_turn; /* at this level */
	uint32_t offset;
	uint32_t displaced_count;

	/* [exit] */
	int32_t load[MAX_EXITS];    /* carried hosts that go up by it */
	float shed[MAX_EXITS];	    /* the share of them that is too much */
	float owed[MAX_EXITS];	    /* how far the shedding is behind */
	uint32_t weight[MAX_EXITS]; /* of the hosts that go down by it, off their paths */
	float flows_per_host;

	bool shedding;

	/* The exits towards one switch, as a set and, on demand, as a list. */
	uint64_t way_set[MAX_EXITS / 64];
	bool is_way[MAX_EXITS];
	uint32_t way_count; /* 0 until they are listed */
	bool upwards;
	uint8_t ways[MAX_EXITS];

	/* For the displaced. */
	float up_price[MAX_EXITS];   /* [exit]: the flows that one more would make on it */
	float down_price[MAX_EXITS]; /* [first turn]: as layer.price, for the host at hand */
};

static uint32_t scramble(uint32_t sw, uint32_t lid)
{
	uint32_t mixed = (sw * 0x9e3779b1U ^ lid) * 0x85ebca6bU;

	return (mixed ^ mixed >> 15) * 0xc2b2ae35U >> 16;
}

/* Starts as if every carried host went by its turn. Returns whether an uplink has too many. */
static bool count_loads(const struct row *row, const struct layer *layer, int32_t *load,
			float *shed, float *flows_per_host)
{
	const struct tree *tree = row->tree;
	const struct column *column = &tree->columns[tree->column[row->sw]];
	const float *width = tree->width + row->first_link;
	float hosts = 0, total_width = 0;
	bool overloaded = false;

	for (uint32_t exit = 0; exit < row->exit_count; exit++) {
		load[exit] = 0;
		total_width += width[exit];
	}
	load[NO_EXIT] = 0;
	for (uint32_t turn = 0; turn < column->turns; turn++) {
		load[row->turn_exit[turn]] += (int32_t)layer->turn_hosts[column->first_turn + turn];
		hosts += (float)layer->turn_hosts[column->first_turn + turn];
	}
	for (uint32_t exit = 0; exit < row->exit_count; exit++) {
		float fair = width[exit] > 0 ? hosts * width[exit] / total_width : 0;

		shed[exit] = (float)load[exit] > 1.2F * fair + 1 ? 1 - fair / (float)load[exit] : 0;
		overloaded |= shed[exit] > 0;
	}
	*flows_per_host = (float)(layer->switch_hosts[row->sw] + 1) / (hosts + 1);
	return overloaded;
}

bool row_is_lopsided(const struct row *row)
{
	const struct tree *tree = row->tree;
	int32_t load[MAX_EXITS];
	float shed[MAX_EXITS], flows_per_host;

	for (uint32_t turn = 0; turn < tree->columns[tree->column[row->sw]].turns; turn++)
		if (row->turn_exit[turn] == NO_EXIT)
			return true;
	for (uint32_t i = 0; i < tree->layer_count; i++)
		if (count_loads(row, &tree->layers[i], load, shed, &flows_per_host))
			return true;
	return false;
}

static void aim_at(struct balance *balance, uint32_t target)
{
	for (uint32_t word = 0; 64 * word < balance->row->exit_count; word++) {
		uint64_t ways = ways_to(balance->row, target, word);

		for (uint64_t rest = ways ^ balance->way_set[word]; rest; rest &= rest - 1) {
			balance->is_way[64 * word + __builtin_ctzll(rest)] ^= true;
			balance->way_count = 0;
		}
		balance->way_set[word] = ways;
	}
}

static void list_ways(struct balance *balance)
{
	const struct row *row = balance->row;
	uint32_t count = 0;

	if (balance->way_count)
		return;
	for (uint32_t word = 0; 64 * word < row->exit_count; word++)
		for (uint64_t rest = balance->way_set[word]; rest; rest &= rest - 1)
			balance->ways[count++] = 64 * word + __builtin_ctzll(rest);
	balance->way_count = count;
	balance->upwards = is_uplink(balance->tree, row->sw, row->first_link + balance->ways[0]);
}

static bool is_carried(const struct balance *balance, uint32_t lid)
{
	const uint32_t *column = balance->tree->column, sw = balance->crossing->sw[lid];

	return sw != LR_NONE && column[sw] == column[balance->row->sw];
}

static uint8_t port_of(const struct balance *balance, uint32_t exit)
{
	return balance->tree->in->link_port[balance->row->first_link + exit];
}

/* Down or across: by the host's own path if it starts here, else so as to join it. */
static uint32_t choose_down(struct balance *balance, uint32_t lid)
{
	const struct tree *tree = balance->tree;
	const struct lr_input *in = tree->in;
	const struct row *row = balance->row;
	uint32_t start = scramble(row->sw, lid) * balance->way_count >> 16;
	uint32_t best = 0, weight = WEIGHT_STRAY;
	bool best_joins = false;
	float least = 0;

	for (uint32_t i = 0, way = start; i < balance->way_count; i++, way++) {
		uint32_t exit =
			balance->ways[way < balance->way_count ? way : way - balance->way_count];
		uint32_t link = row->first_link + exit, peer = in->link_peer[link];
		const struct crossing *below = &tree->crossings[tree->level[peer]];
		uint32_t planned = balance->layer->uplink_hosts[in->link_reverse[link]];
		bool joins = below->sw[lid] == peer;
		float load = (float)(planned * WEIGHT_CARRIED + balance->weight[exit] + 1) /
			     (float)in->link_mbps[link];

		if (below->uplink[lid] == in->link_reverse[link])
			return exit;
		if (below->spread[lid])
			weight = WEIGHT_SPREAD;
		if (!i || joins > best_joins || (joins == best_joins && load < least)) {
			best = exit;
			best_joins = joins;
			least = load;
		}
	}
	balance->weight[best] += is_carried(balance, lid) ? WEIGHT_CARRIED : weight;
	return best;
}

/* Whether a carried host has to leave an uplink that could take it. */
static bool must_move(struct balance *balance, uint32_t lid, uint32_t exit)
{
	if (balance->crossing->spread[lid])
		return true;
	balance->owed[exit] += balance->shed[exit];
	if (balance->owed[exit] < 1)
		return false;
	balance->owed[exit]--;
	return true;
}

/* Keeps or makes an entry if that needs no knowledge of the final loads; else lists the host. */
static void sift_host(struct balance *balance, uint32_t host, uint32_t target, bool above)
{
	struct row *row = balance->row;
	uint32_t lid = balance->tree->host_lid[host] + balance->offset;
	uint32_t exit = row->turn_exit[balance->crossing->turn[lid]];
	bool carried = is_carried(balance, lid);

	if (!above && balance->is_way[exit] && !(carried && must_move(balance, lid, exit)))
		return;
	balance->load[exit] -= carried;
	if (target == row->sw)
		return;
	list_ways(balance);
	if (balance->upwards && (carried || above)) {
		row->displaced[balance->displaced_count++] = host;
		row->lft[lid] = LR_NO_ROUTE;
		return;
	}
	if (balance->way_count > 1 && !balance->upwards)
		exit = choose_down(balance, lid);
	else
		exit = balance->ways[scramble(row->sw, lid) * balance->way_count >> 16];
	row->lft[lid] = port_of(balance, exit);
}

/* The first host from `host` on, or `end`, that cannot simply go by its turn. */
static uint32_t next_misfit(const struct balance *balance, uint32_t host, uint32_t end)
{
	const uint8_t *turn_exit = balance->row->turn_exit, *turn = balance->host_turn;

	while (host < end && balance->is_way[turn_exit[turn[host]]])
		host++;
	return host;
}

static void sift_hosts(struct balance *balance, uint32_t target)
{
	const struct tree *tree = balance->tree;
	uint32_t first = tree->first_host[target], end = first + tree->hosts[target];
	bool above = tree->level[target] > tree->level[balance->row->sw];

	aim_at(balance, target);
	for (uint32_t host = first; host < end; host++) {
		if (!above && !balance->shedding)
			host = next_misfit(balance, host, end);
		if (host < end && in_layer(tree, host, balance->offset))
			sift_host(balance, host, target, above);
	}
}

static void price_uplink(struct balance *balance, uint32_t exit)
{
	float width = balance->tree->width[balance->row->first_link + exit];

	balance->up_price[exit] = (1 + (float)balance->load[exit] * balance->flows_per_host) /
				  (width > 0 ? width : 1);
}

/*
 * Picks the uplink on which a flow meets the fewest others. Left to themselves, all switches
 * would pick the same one for a spread host, so each chooses among its own third of them.
 */
static uint32_t choose_up(struct balance *balance, uint32_t dest, uint32_t lid)
{
	const uint8_t *first_turn = balance->tree->first_turn + balance->row->first_link;
	uint32_t count = balance->way_count, best = NO_EXIT;
	uint32_t window = balance->crossing->spread[lid] ? (count + 2) / 3 : count;
	uint32_t way = scramble(balance->row->sw, lid) * count >> 16;
	uint32_t lids = 1U << balance->tree->in->dest_lmc[dest];
	const uint8_t *siblings = balance->row->lft + lid - balance->offset;
	float least = FLT_MAX;

	for (uint32_t i = 0; i < window || best == NO_EXIT; i++) {
		uint32_t exit = balance->ways[way];
		float price = balance->up_price[exit] + balance->down_price[first_turn[exit]];

		way = way + 1 < count ? way + 1 : 0;
		/* The LIDs of one port take different ways while there are enough. */
		if (lids > 1 && lids <= count && memchr(siblings, port_of(balance, exit), lids))
			continue;
		best = price < least ? exit : best;
		least = price < least ? price : least;
	}
	balance->load[best]++;
	price_uplink(balance, best);
	balance->down_price[first_turn[best]] += first_turn[best] != NO_TURN;
	return best;
}

/* `mirror` is this switch's counterpart on the host's path, or LR_NONE. */
static void price_ways_down(struct balance *balance, uint32_t mirror)
{
	uint32_t turns = balance->tree->most_turns;

	balance->down_price[NO_TURN] = USUAL_PRICE;
	if (mirror != LR_NONE)
		memcpy(balance->down_price, balance->layer->price + (size_t)mirror * turns,
		       turns * sizeof(float));
	for (uint32_t turn = 0; mirror == LR_NONE && turn < turns; turn++)
		balance->down_price[turn] = USUAL_PRICE;
}

static void place_displaced(struct balance *balance)
{
	const struct tree *tree = balance->tree;
	struct row *row = balance->row;
	uint32_t count = balance->displaced_count, priced = LR_NONE;
	uint32_t at = (uint64_t)scramble(row->sw, 0) * count >> 16;

	for (uint32_t exit = 0; exit < row->exit_count; exit++)
		price_uplink(balance, exit);
	for (uint32_t i = 0; i < count; i++, at = at + 1 < count ? at + 1 : 0) {
		uint32_t dest = tree->host_dest[row->displaced[at]];
		uint32_t lid = tree->in->dest_lid[dest] + balance->offset;
		uint32_t mirror = balance->crossing->sw[lid];

		if (mirror != priced || mirror == LR_NONE)
			price_ways_down(balance, mirror);
		priced = mirror;
		aim_at(balance, tree->in->dest_switch[dest]);
		list_ways(balance);
		row->lft[lid] = port_of(balance, choose_up(balance, dest, lid));
	}
}

void row_balance(struct row *row)
{
	const struct tree *tree = row->tree;

	for (uint32_t offset = 0; row->irregular_count && offset < tree->layer_count; offset++) {
		struct balance balance = {
			.row = row,
			.tree = tree,
			.layer = &tree->layers[offset],
			.crossing = &tree->crossings[tree->level[row->sw]],
			.host_turn = tree->layers[offset].host_turn +
				     (size_t)tree->level[row->sw] * tree->host_count,
			.offset = offset,
		};

		balance.shedding = count_loads(row, balance.layer, balance.load, balance.shed,
					       &balance.flows_per_host);
		/* Different switches shed different hosts. */
		for (uint32_t exit = 0; exit < row->exit_count; exit++)
			balance.owed[exit] = (float)scramble(row->sw, exit) / 65536;
		for (uint32_t i = 0; i < row->irregular_count; i++)
			sift_hosts(&balance, row->irregular[i]);
		row->any_displaced |= balance.displaced_count > 0;
		place_displaced(&balance);
	}
}
