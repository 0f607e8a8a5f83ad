/*
 * Routes the hosts that a switch cannot simply send by their turn. Each switch decides alone,
 * from its own loads and the planned paths, so the result is the same for any number of threads.
 *
 * A switch "carries" a host whose path passes its column. Other hosts' packets only come to it
 * when displaced further down; they need a route, but weigh little.
 */
#include "row.h"

/* What a host counts for on a way down, by how much of its traffic passes. */
enum { WEIGHT_CARRIED = 64, WEIGHT_SPREAD = 4, WEIGHT_STRAY = 1 };

struct balance {
	struct row *row;
	const struct tree *tree;
	const struct layer *layer;
	const struct crossing *crossing;
	uint32_t offset;
	uint32_t displaced_count;

	/* [exit] */
	int32_t load[MAX_EXITS];    /* carried hosts that go up by it */
	float shed[MAX_EXITS];	    /* the share of them that is too much */
	float owed[MAX_EXITS];	    /* how far the shedding is behind */
	uint32_t weight[MAX_EXITS]; /* of the hosts that go down by it, off their paths */
	float flows_per_host;

	/* The exits towards one switch. */
	uint32_t target;
	uint32_t way_count;
	bool upwards;
	uint8_t ways[MAX_EXITS];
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

static void find_ways(struct balance *balance, uint32_t target)
{
	const struct row *row = balance->row;
	uint32_t count = 0;

	if (balance->target == target)
		return;
	for (uint32_t exit = 0; exit < row->exit_count; exit++) {
		balance->ways[count] = exit;
		count += leads_to(row, exit, target);
	}
	balance->target = target;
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
		if (below->uplink[lid] == LR_NONE)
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
	if (balance->crossing->uplink[lid] == LR_NONE)
		return true;
	balance->owed[exit] += balance->shed[exit];
	if (balance->owed[exit] < 1)
		return false;
	balance->owed[exit]--;
	return true;
}

/* Keeps or makes the entries that need no knowledge of the final loads, and lists the others. */
static void sift_hosts(struct balance *balance, uint32_t target)
{
	const struct tree *tree = balance->tree;
	const struct lr_input *in = tree->in;
	struct row *row = balance->row;
	uint32_t first = tree->first_host[target], end = first + tree->hosts[target];
	bool above = tree->level[target] > tree->level[row->sw];

	for (uint32_t host = first; host < end; host++) {
		uint32_t dest = tree->host_dest[host], lid = in->dest_lid[dest] + balance->offset;
		uint32_t exit;
		bool carried;

		if (balance->offset >> in->dest_lmc[dest])
			continue;
		exit = row->turn_exit[balance->crossing->turn[lid]];
		carried = is_carried(balance, lid);
		if (exit != NO_EXIT && !above && leads_to(row, exit, target) &&
		    !(carried && must_move(balance, lid, exit)))
			continue;
		balance->load[exit] -= carried;
		if (target == row->sw)
			continue;
		find_ways(balance, target);
		if (!balance->upwards)
			exit = balance->way_count > 1 ? choose_down(balance, lid)
						      : balance->ways[0];
		else if (carried || above)
			row->displaced[balance->displaced_count++] = host;
		else
			exit = balance->ways[scramble(row->sw, lid) * balance->way_count >> 16];
		row->lft[lid] = balance->upwards && (carried || above) ? LR_NO_ROUTE
								       : port_of(balance, exit);
	}
}

/*
 * What a flow meets on its way down if it goes up to each column: the hosts planned on the
 * emptiest cable from there to `mirror`, this switch's counterpart on the host's side.
 */
static void price_columns(const struct balance *balance, uint32_t mirror, bool clear)
{
	const struct tree *tree = balance->tree;

	FOR_EACH_LINK (link, tree->in, mirror) {
		float *cost = &balance->row->column_cost[tree->column[tree->in->link_peer[link]]];
		float own;

		if (clear || tree->width[link] == 0) {
			*cost = 0;
			continue;
		}
		own = (float)(balance->layer->uplink_hosts[link] + 1) / tree->width[link];
		if (*cost == 0 || own < *cost)
			*cost = own;
	}
}

static bool used_by_sibling(const struct balance *balance, uint32_t dest, uint32_t exit)
{
	const struct lr_input *in = balance->tree->in;
	const uint8_t *entries = balance->row->lft + in->dest_lid[dest];

	if (!in->dest_lmc[dest] || 1U << in->dest_lmc[dest] > balance->way_count)
		return false;
	for (uint32_t i = 0; i < 1U << in->dest_lmc[dest]; i++)
		if (entries[i] == port_of(balance, exit))
			return true;
	return false;
}

/*
 * Picks the uplink on which a flow meets the fewest others. Left to themselves, all switches
 * would pick the same one for a spread host, so each chooses among its own third of them.
 */
static uint32_t choose_up(struct balance *balance, uint32_t dest, bool spread)
{
	const struct tree *tree = balance->tree;
	const struct row *row = balance->row;
	uint32_t count = balance->way_count, window = spread ? (count + 2) / 3 : count;
	uint32_t way = scramble(row->sw, tree->in->dest_lid[dest] + balance->offset) * count >> 16;
	uint32_t best = LR_NONE;
	float least = 0, *best_down = NULL;

	for (uint32_t i = 0; i < window || best == LR_NONE;
	     i++, way = way + 1 < count ? way + 1 : 0) {
		uint32_t exit = balance->ways[way], link = row->first_link + exit;
		float *down = &row->column_cost[tree->column[tree->in->link_peer[link]]];
		float width = tree->width[link] > 0 ? tree->width[link] : 1;
		float cost = (1 + (float)balance->load[exit] * balance->flows_per_host) / width +
			     (*down > 0 ? *down : 2);

		if ((best == LR_NONE || cost < least) && !used_by_sibling(balance, dest, exit)) {
			best = exit;
			best_down = down;
			least = cost;
		}
	}
	balance->load[best]++;
	if (*best_down > 0)
		*best_down += 1;
	return best;
}

static void place_displaced(struct balance *balance)
{
	const struct tree *tree = balance->tree;
	struct row *row = balance->row;
	uint32_t count = balance->displaced_count, priced = LR_NONE;
	uint32_t start = (uint64_t)scramble(row->sw, 0) * count >> 16;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t dest = tree->host_dest[row->displaced[(start + i) % count]];
		uint32_t lid = tree->in->dest_lid[dest] + balance->offset;
		uint32_t mirror = balance->crossing->sw[lid];
		bool spread = mirror != LR_NONE && balance->crossing->uplink[lid] == LR_NONE;

		if (mirror != priced && priced != LR_NONE)
			price_columns(balance, priced, true);
		if (mirror != priced && mirror != LR_NONE)
			price_columns(balance, mirror, false);
		priced = mirror;
		find_ways(balance, tree->in->dest_switch[dest]);
		row->lft[lid] = port_of(balance, choose_up(balance, dest, spread));
	}
	if (priced != LR_NONE)
		price_columns(balance, priced, true);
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
			.offset = offset,
			.target = LR_NONE,
		};

		count_loads(row, balance.layer, balance.load, balance.shed,
			    &balance.flows_per_host);
		/* Different switches shed different hosts. */
		for (uint32_t exit = 0; exit < row->exit_count; exit++)
			balance.owed[exit] = (float)scramble(row->sw, exit) / 65536;
		for (uint32_t i = 0; i < row->irregular_count; i++)
			sift_hosts(&balance, row->irregular[i]);
		place_displaced(&balance);
	}
}
