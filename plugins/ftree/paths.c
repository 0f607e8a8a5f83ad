/*
 * Gives each host LID a path of its own down from the top. First the hosts take turns as they
 * would on the unbroken tree (D-mod-k), so a fault moves no host that it does not touch. Then
 * each switch seats the hosts that come to it on the uplinks it really has. A host that finds no
 * room is spread: its senders use all the uplinks, so that none carries two hosts' traffic.
 *
 * Where a leaf has more hosts than uplinks, those that share an uplink form a party and share
 * the whole path. They slow each other down already, and that way they slow nobody else.
 */
#include "tree.h"

#include <string.h>

/* How far above its fair share an uplink may be filled to make that a whole number of hosts. */
#define ROUNDING_LIMIT 1.6F

struct planner {
	struct tree *tree;
	struct layer *layer;
	uint32_t offset; /* of this layer's LIDs from the base LIDs */
	uint32_t *hosts; /* those with a LID in this layer, as destinations */
	uint32_t *party; /* [host]: how many, from this one on, travel together */
	uint32_t *dealt; /* [column]: turns taken */
	uint32_t *crowd; /* [turn of a column]: hosts that took it */
	uint32_t *first; /* [switch]: a list of the parties that have come to it */
	uint32_t *next;	 /* [host] */
	uint32_t room[MAX_EXITS];
};

static uint32_t lid_of(const struct planner *planner, uint32_t host)
{
	return planner->tree->in->dest_lid[planner->hosts[host]] + planner->offset;
}

static void arrive(const struct planner *planner, uint32_t host, uint32_t sw)
{
	const struct tree *tree = planner->tree;

	for (uint32_t i = 0; i < planner->party[host]; i++)
		tree->crossings[tree->level[sw]].sw[lid_of(planner, host + i)] = sw;
	planner->layer->switch_hosts[sw] += planner->party[host];
	planner->next[host] = planner->first[sw];
	planner->first[sw] = host;
}

/* Gives `count` hosts the next turn at each level. Each layer skips one more than the last. */
static void take_turns(const struct planner *planner, uint32_t host, uint32_t count,
		       uint32_t column)
{
	const struct tree *tree = planner->tree;
	uint32_t skip = planner->offset;

	for (uint32_t level = 0; level < tree->level_count; level++)
		for (uint32_t i = host; i < host + count; i++)
			tree->crossings[level].turn[lid_of(planner, i)] = (i + skip) % MAX_TURNS;
	while (tree->columns[column].turns) {
		const struct column *at = &tree->columns[column];
		uint32_t turn = (planner->dealt[column]++ + skip) % at->turns;

		for (uint32_t i = host; i < host + count; i++)
			tree->crossings[at->level].turn[lid_of(planner, i)] = turn;
		planner->crowd[at->first_turn + turn] += count;
		skip /= at->turns;
		column = tree->turn_column[at->first_turn + turn];
	}
}

/* The hosts that the next turn of a column, and the turns after it, have been given so far. */
static float crowd_ahead(const struct planner *planner, uint32_t column, uint32_t turns_later)
{
	const struct tree *tree = planner->tree;
	uint32_t skip = planner->offset, weight = 1;
	float crowd = 0;

	for (; tree->columns[column].turns; turns_later = 0) {
		const struct column *at = &tree->columns[column];
		uint32_t turn = (planner->dealt[column] + turns_later + skip) % at->turns;

		crowd += (float)planner->crowd[at->first_turn + turn] * (float)weight;
		weight = at->turns / 4 + 1;
		skip /= at->turns;
		column = tree->turn_column[at->first_turn + turn];
	}
	return crowd;
}

/* Splits hosts into parties that differ by one at most, with the larger ones evenly apart. */
static uint32_t party_size(uint32_t hosts, uint32_t parties, uint32_t party)
{
	return (party + 1) * hosts / parties - party * hosts / parties;
}

/* Rotates that pattern so that the larger parties get the emptier turns. */
static uint32_t choose_rotation(const struct planner *planner, uint32_t column, uint32_t hosts)
{
	uint32_t turns = planner->tree->columns[column].turns, best = 0;
	float crowd[MAX_TURNS], least = 0;

	for (uint32_t i = 0; i < turns; i++)
		crowd[i] = crowd_ahead(planner, column, i);
	for (uint32_t rotation = 0; rotation < turns; rotation++) {
		float sum = 0;

		for (uint32_t i = 0; i < turns; i++)
			sum += crowd[i] * (float)party_size(hosts, turns, i + rotation);
		if (!rotation || sum < least) {
			best = rotation;
			least = sum;
		}
	}
	return best;
}

static void deal_home(const struct planner *planner, uint32_t home, uint32_t first, uint32_t end)
{
	uint32_t column = planner->tree->column[home], hosts = end - first;
	uint32_t turns = planner->tree->columns[column].turns;
	uint32_t parties = turns && turns < hosts ? turns : hosts;
	uint32_t party = hosts && hosts % parties ? choose_rotation(planner, column, hosts) : 0;

	for (uint32_t host = first, size; host < end; host += size) {
		size = party_size(hosts, parties, party++);
		take_turns(planner, host, size, column);
	}
	/* At home each is seated by itself: there may be room to part them. */
	for (uint32_t host = first; host < end; host++) {
		planner->party[host] = 1;
		arrive(planner, host, home);
	}
}

static void measure_room(struct planner *planner, uint32_t sw)
{
	const struct tree *tree = planner->tree;
	float width = 0, parties = 0;

	for (uint32_t host = planner->first[sw]; host != LR_NONE; host = planner->next[host])
		parties++;
	FOR_EACH_LINK (link, tree->in, sw)
		width += tree->width[link];
	FOR_EACH_LINK (link, tree->in, sw) {
		float fair = parties * tree->width[link] / width;
		uint32_t room = (uint32_t)(fair + 0.001F);

		if (fair > (float)room + 0.001F && (float)(room + 1) <= ROUNDING_LIMIT * fair)
			room++;
		planner->room[link - tree->in->first_link[sw]] =
			room > shares_of(tree, link) ? room : shares_of(tree, link);
	}
}

static void seat(struct planner *planner, uint32_t host, uint32_t sw, uint32_t link, uint8_t turn)
{
	const struct crossing *crossing = &planner->tree->crossings[planner->tree->level[sw]];

	for (uint32_t i = 0; i < planner->party[host]; i++) {
		crossing->uplink[lid_of(planner, host + i)] = link;
		crossing->turn[lid_of(planner, host + i)] = turn;
	}
	if (link != LR_NONE) {
		planner->layer->uplink_hosts[link] += planner->party[host];
		planner->room[link - planner->tree->in->first_link[sw]]--;
	}
}

/* Whether another LID of the host has been given this turn, or is going to be. */
static bool taken_by_sibling(const struct planner *planner, uint32_t host, uint32_t sw,
			     uint32_t turn)
{
	const struct tree *tree = planner->tree;
	uint32_t dest = planner->hosts[host], lids = 1U << tree->in->dest_lmc[dest];
	uint32_t turns = tree->columns[tree->column[sw]].turns;
	const uint8_t *given = tree->crossings[tree->level[sw]].turn + tree->in->dest_lid[dest];

	if (tree->in->dest_switch[dest] != sw || lids > turns)
		return false;
	for (uint32_t i = 0; i < planner->offset; i++)
		if (given[i] == turn)
			return true;
	for (uint32_t i = 1; planner->offset + i < lids; i++)
		if ((given[planner->offset] + i) % turns == turn)
			return true;
	return false;
}

static uint32_t emptiest_uplink(const struct planner *planner, uint32_t host, uint32_t sw)
{
	const struct tree *tree = planner->tree;
	uint32_t first = tree->in->first_link[sw], count = tree->in->first_link[sw + 1] - first;
	uint32_t best = LR_NONE;
	float least = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t exit = (i + host) % count, link = first + exit;
		float load;

		if (!planner->room[exit] || tree->uplink_turn[link] == NO_TURN ||
		    taken_by_sibling(planner, host, sw, tree->uplink_turn[link]))
			continue;
		load = (float)(planner->layer->uplink_hosts[link] + 1) / tree->width[link];
		if (best == LR_NONE || load < least) {
			best = link;
			least = load;
		}
	}
	return best;
}

static void seat_parties(struct planner *planner, uint32_t sw)
{
	const struct tree *tree = planner->tree;
	const struct crossing *crossing = &tree->crossings[tree->level[sw]];

	measure_room(planner, sw);
	for (uint32_t host = planner->first[sw]; host != LR_NONE; host = planner->next[host]) {
		uint8_t turn = crossing->turn[lid_of(planner, host)] %
			       tree->columns[tree->column[sw]].turns;
		uint8_t exit = tree->turn_exit[(size_t)sw * MAX_EXITS + turn];
		bool fits = exit != NO_EXIT && planner->room[exit];

		seat(planner, host, sw, fits ? tree->in->first_link[sw] + exit : LR_NONE, turn);
	}
	for (uint32_t host = planner->first[sw]; host != LR_NONE; host = planner->next[host]) {
		uint32_t link;

		if (crossing->uplink[lid_of(planner, host)] != LR_NONE)
			continue;
		link = emptiest_uplink(planner, host, sw);
		if (link != LR_NONE)
			seat(planner, host, sw, link, tree->uplink_turn[link]);
	}
}

static void send_parties_up(const struct planner *planner, uint32_t sw)
{
	const struct tree *tree = planner->tree;
	const struct lr_input *in = tree->in;
	const struct crossing *crossing = &tree->crossings[tree->level[sw]];
	uint32_t *turn_hosts =
		planner->layer->turn_hosts + tree->columns[tree->column[sw]].first_turn;

	for (uint32_t host = planner->first[sw], next; host != LR_NONE; host = next) {
		uint32_t lid = lid_of(planner, host), link = crossing->uplink[lid];
		uint32_t home = in->dest_switch[planner->hosts[host]];

		/* A switch's own hosts are last in its list, in falling order. */
		next = planner->next[host];
		if (home == sw && next != LR_NONE && link != LR_NONE &&
		    crossing->uplink[lid_of(planner, next)] == link) {
			planner->party[next] += planner->party[host];
			continue;
		}
		turn_hosts[crossing->turn[lid]] += planner->party[host];
		if (link != LR_NONE) {
			arrive(planner, host, in->link_peer[link]);
			continue;
		}
		crossing->spreads[home] |= column_bit(tree, sw);
		for (uint32_t i = 0; i < planner->party[host]; i++)
			crossing->spread[lid_of(planner, host + i)] = true;
	}
}

static void set_prices(const struct planner *planner, uint32_t sw)
{
	const struct tree *tree = planner->tree;
	float *price = planner->layer->price + (size_t)sw * tree->most_turns;

	FOR_EACH_LINK (link, tree->in, sw) {
		uint8_t turn = tree->first_turn[link];
		float own;

		if (turn == NO_TURN)
			continue;
		own = (float)(planner->layer->uplink_hosts[link] + 1) / tree->width[link];
		if (price[turn] == 0 || own < price[turn])
			price[turn] = own;
	}
	for (uint32_t turn = 0; turn < tree->most_turns; turn++)
		if (price[turn] == 0)
			price[turn] = USUAL_PRICE;
}

static void list_turns(const struct planner *planner)
{
	const struct tree *tree = planner->tree;
	uint8_t *turn = TREE_ARRAY(tree, uint8_t, tree->level_count * tree->host_count);

	planner->layer->host_turn = turn;
	for (uint32_t level = 0; level < tree->level_count; level++) {
		const struct crossing *crossing = &tree->crossings[level];

		for (uint32_t host = 0; host < tree->host_count; host++) {
			uint32_t lid = tree->host_lid[host] + planner->offset;

			*turn++ = in_layer(tree, host, planner->offset) && !crossing->spread[lid]
					  ? crossing->turn[lid]
					  : NO_TURN;
		}
	}
}

static void plan_layer(struct planner *planner)
{
	const struct tree *tree = planner->tree;
	const struct lr_input *in = tree->in;
	uint32_t count = 0;

	*planner->layer = (struct layer){
		.switch_hosts = TREE_ARRAY(tree, uint32_t, in->switch_count),
		.uplink_hosts = TREE_ARRAY(tree, uint32_t, in->link_count),
		.turn_hosts = TREE_ARRAY(tree, uint32_t, tree->turn_count),
		.price = TREE_ARRAY(tree, float, in->switch_count * tree->most_turns),
	};
	memset(planner->dealt, 0, tree->column_count * sizeof(*planner->dealt));
	memset(planner->crowd, 0, tree->turn_count * sizeof(*planner->crowd));
	memset(planner->first, 0xff, in->switch_count * sizeof(*planner->first));
	for (uint32_t i = 0; i < tree->home_count; i++) {
		uint32_t home = tree->homes[i], first = count;
		uint32_t end = tree->first_host[home] + tree->hosts[home];

		for (uint32_t host = tree->first_host[home]; host < end; host++)
			if (in_layer(tree, host, planner->offset))
				planner->hosts[count++] = tree->host_dest[host];
		deal_home(planner, home, first, count);
	}
	for (uint32_t i = in->switch_count; i--;) {
		uint32_t sw = tree->top_down[i];

		if (tree->columns[tree->column[sw]].turns && count_uplinks(tree, sw)) {
			seat_parties(planner, sw);
			send_parties_up(planner, sw);
		}
		set_prices(planner, sw);
	}
	list_turns(planner);
}

void tree_plan_paths(struct tree *tree)
{
	const struct lr_input *in = tree->in;
	size_t bytes = in->lid_count * sizeof(uint32_t);
	struct planner planner = {
		.tree = tree,
		.hosts = TREE_ARRAY(tree, uint32_t, tree->host_count),
		.party = TREE_ARRAY(tree, uint32_t, tree->host_count),
		.dealt = TREE_ARRAY(tree, uint32_t, tree->column_count),
		.crowd = TREE_ARRAY(tree, uint32_t, tree->turn_count),
		.first = TREE_ARRAY(tree, uint32_t, in->switch_count),
		.next = TREE_ARRAY(tree, uint32_t, tree->host_count),
	};

	for (uint32_t level = 0; level < tree->level_count; level++)
		tree->crossings[level] = (struct crossing){
			.sw = memset(TREE_ARRAY(tree, uint32_t, in->lid_count), 0xff, bytes),
			.uplink = memset(TREE_ARRAY(tree, uint32_t, in->lid_count), 0xff, bytes),
			.turn = memset(TREE_ARRAY(tree, uint8_t, in->lid_count), NO_TURN,
				       in->lid_count),
			.spread = TREE_ARRAY(tree, bool, in->lid_count),
			.spreads = TREE_ARRAY(tree, uint64_t, in->switch_count),
		};
	for (uint32_t host = 0; host < tree->host_count; host++)
		if (1U << in->dest_lmc[tree->host_dest[host]] > tree->layer_count)
			tree->layer_count = 1U << in->dest_lmc[tree->host_dest[host]];
	tree->layers = TREE_ARRAY(tree, struct layer, tree->layer_count);
	for (; planner.offset < tree->layer_count; planner.offset++) {
		planner.layer = &tree->layers[planner.offset];
		plan_layer(&planner);
	}
}
