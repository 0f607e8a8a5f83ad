/*
 * Gives each host LID a path of its own down from the top. First the hosts take turns as they
 * would on the unbroken tree (D-mod-k), so a fault moves no host that it does not touch. Then
 * each switch seats the hosts that come to it on the uplinks it really has. A host that finds no
 * room is spread: its senders use all the uplinks, so that none carries two hosts' traffic.
 */
#include "tree.h"

#include <string.h>

struct planner {
	struct tree *tree;
	struct layer *layer;
	uint32_t offset; /* of this layer's LIDs from the base LIDs */
	uint32_t *dealt; /* [column] */
	uint32_t *first; /* [switch]: a list of the hosts that have come to it */
	uint32_t *next;	 /* [host] */
	uint32_t room[MAX_EXITS];
};

static uint32_t lid_of(const struct planner *planner, uint32_t host)
{
	return planner->tree->in->dest_lid[planner->tree->host_dest[host]] + planner->offset;
}

static void arrive(const struct planner *planner, uint32_t host, uint32_t sw)
{
	planner->tree->crossings[planner->tree->level[sw]].sw[lid_of(planner, host)] = sw;
	planner->layer->switch_hosts[sw]++;
	planner->next[host] = planner->first[sw];
	planner->first[sw] = host;
}

static void take_turns(const struct planner *planner, uint32_t host, uint32_t home)
{
	struct tree *tree = planner->tree;
	uint32_t lid = lid_of(planner, host), column = tree->column[home], skip = planner->offset;

	for (uint32_t level = 0; level < tree->level_count; level++)
		tree->crossings[level].turn[lid] = (host + skip) % MAX_TURNS;
	while (tree->columns[column].turns) {
		const struct column *at = &tree->columns[column];
		uint32_t turn = (planner->dealt[column]++ + skip) % at->turns;

		tree->crossings[at->level].turn[lid] = turn;
		skip /= at->turns;
		column = tree->turn_column[at->first_turn + turn];
	}
}

/* An uplink takes its fair share in whole hosts, rounded up only if that adds at most a third. */
static void measure_room(struct planner *planner, uint32_t sw)
{
	const struct tree *tree = planner->tree;
	float total = 0;

	FOR_EACH_LINK (link, tree->in, sw)
		total += tree->width[link];
	FOR_EACH_LINK (link, tree->in, sw) {
		float fair = (float)planner->layer->switch_hosts[sw] * tree->width[link] / total;
		uint32_t room = (uint32_t)(fair + 0.001F);

		if (fair > (float)room + 0.001F && (float)(room + 1) <= 1.34F * fair)
			room++;
		planner->room[link - tree->in->first_link[sw]] =
			room > lanes_of(tree, link) ? room : lanes_of(tree, link);
	}
}

static void seat(struct planner *planner, uint32_t host, uint32_t sw, uint32_t link)
{
	struct tree *tree = planner->tree;

	tree->crossings[tree->level[sw]].uplink[lid_of(planner, host)] = link;
	planner->layer->uplink_hosts[link]++;
	planner->room[link - tree->in->first_link[sw]]--;
}

/* Whether another LID of the host has been given this turn, or is going to be. */
static bool taken_by_sibling(const struct planner *planner, uint32_t host, uint32_t sw,
			     uint32_t turn)
{
	const struct tree *tree = planner->tree;
	uint32_t dest = tree->host_dest[host], lids = 1U << tree->in->dest_lmc[dest];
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

static void seat_hosts(struct planner *planner, uint32_t sw)
{
	struct tree *tree = planner->tree;
	const struct lr_input *in = tree->in;
	const struct column *column = &tree->columns[tree->column[sw]];
	const struct crossing *crossing = &tree->crossings[tree->level[sw]];

	measure_room(planner, sw);
	for (uint32_t host = planner->first[sw]; host != LR_NONE; host = planner->next[host]) {
		uint8_t *turn = &crossing->turn[lid_of(planner, host)], exit;

		*turn %= column->turns;
		exit = tree->turn_exit[(size_t)sw * MAX_EXITS + *turn];
		if (exit != NO_EXIT && planner->room[exit])
			seat(planner, host, sw, in->first_link[sw] + exit);
	}
	for (uint32_t host = planner->first[sw], next; host != LR_NONE; host = next) {
		uint32_t lid = lid_of(planner, host), link = crossing->uplink[lid];

		next = planner->next[host];
		if (link == LR_NONE && (link = emptiest_uplink(planner, host, sw)) != LR_NONE) {
			seat(planner, host, sw, link);
			crossing->turn[lid] = tree->uplink_turn[link];
		}
		planner->layer->turn_hosts[column->first_turn + crossing->turn[lid]]++;
		if (link == LR_NONE)
			crossing->spreads[in->dest_switch[tree->host_dest[host]]] = true;
		else
			arrive(planner, host, in->link_peer[link]);
	}
}

static bool has_uplink(const struct tree *tree, uint32_t sw)
{
	FOR_EACH_LINK (link, tree->in, sw)
		if (is_uplink(tree, sw, link))
			return true;
	return false;
}

static void plan_layer(struct planner *planner)
{
	struct tree *tree = planner->tree;
	const struct lr_input *in = tree->in;

	*planner->layer = (struct layer){
		.switch_hosts = TREE_ARRAY(tree, uint32_t, in->switch_count),
		.uplink_hosts = TREE_ARRAY(tree, uint32_t, in->link_count),
		.turn_hosts = TREE_ARRAY(tree, uint32_t, tree->turn_count),
	};
	memset(planner->dealt, 0, tree->column_count * sizeof(*planner->dealt));
	memset(planner->first, 0xff, in->switch_count * sizeof(*planner->first));
	for (uint32_t host = 0; host < tree->host_count; host++) {
		uint32_t dest = tree->host_dest[host];

		if (planner->offset >> in->dest_lmc[dest])
			continue;
		take_turns(planner, host, in->dest_switch[dest]);
		arrive(planner, host, in->dest_switch[dest]);
	}
	for (uint32_t i = in->switch_count; i--;) {
		uint32_t sw = tree->top_down[i];

		if (tree->columns[tree->column[sw]].turns && has_uplink(tree, sw))
			seat_hosts(planner, sw);
	}
}

void tree_plan_paths(struct tree *tree)
{
	const struct lr_input *in = tree->in;
	size_t bytes = in->lid_count * sizeof(uint32_t);
	struct planner planner = {
		.tree = tree,
		.dealt = TREE_ARRAY(tree, uint32_t, tree->column_count),
		.first = TREE_ARRAY(tree, uint32_t, in->switch_count),
		.next = TREE_ARRAY(tree, uint32_t, tree->host_count),
	};

	for (uint32_t level = 0; level < tree->level_count; level++)
		tree->crossings[level] = (struct crossing){
			.sw = memset(TREE_ARRAY(tree, uint32_t, in->lid_count), 0xff, bytes),
			.uplink = memset(TREE_ARRAY(tree, uint32_t, in->lid_count), 0xff, bytes),
			.turn = memset(TREE_ARRAY(tree, uint8_t, in->lid_count), NO_TURN,
				       in->lid_count),
			.spreads = TREE_ARRAY(tree, bool, in->switch_count),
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
