/*
 * Gives each column its cycle of turns: the uplinks that its switches would have if nothing were
 * broken. A share is one usual cable's worth of uplink, named by the column it leads to and by
 * how many shares of the same switch led there before it. A fast cable is several shares.
 */
#include "tree.h"

#include <string.h>

enum { MAX_PARALLEL = 32, MAX_WIDTH = 8 };

struct share {
	uint32_t name; /* parallel * column_count + column: neighbouring turns go different ways */
	uint8_t exit;
};

struct dealer {
	struct tree *tree;
	uint32_t *votes;      /* [share name] */
	uint8_t *turn_of;     /* [share name], or NO_TURN */
	uint32_t *names;      /* those with votes */
	uint32_t *parallel;   /* [column] */
	struct share *shares; /* of one switch */
};

/* The share of what comes up to a switch that it can pass further up. */
static float passes_up(const struct tree *tree, uint32_t sw)
{
	const struct lr_input *in = tree->in;
	float up = 0, down = 0;

	FOR_EACH_LINK (link, in, sw) {
		if (is_uplink(tree, sw, link))
			up += (float)in->link_mbps[link];
		else
			down += (float)in->link_mbps[link];
	}
	return up < down ? up / down : 1;
}

/* The lower quartile of the speeds of a switch's uplinks. */
static uint32_t usual_mbps(const struct tree *tree, uint32_t sw)
{
	const struct lr_input *in = tree->in;
	uint32_t mbps = 0, no_faster, uplinks;

	do {
		uint32_t next = UINT32_MAX;

		FOR_EACH_LINK (link, in, sw)
			if (is_uplink(tree, sw, link) && in->link_mbps[link] > mbps &&
			    in->link_mbps[link] < next)
				next = in->link_mbps[link];
		mbps = next;
		no_faster = uplinks = 0;
		FOR_EACH_LINK (link, in, sw) {
			uplinks += is_uplink(tree, sw, link);
			no_faster += is_uplink(tree, sw, link) && in->link_mbps[link] <= mbps;
		}
	} while (4 * no_faster < uplinks);
	return mbps;
}

/* An uplink is worth its speed, or less if its parent has lost most uplinks of its own. */
static void weigh_uplinks(struct tree *tree, uint32_t sw, const float *passes)
{
	const struct lr_input *in = tree->in;
	float usual = (float)usual_mbps(tree, sw), best = 0;

	FOR_EACH_LINK (link, in, sw)
		if (is_uplink(tree, sw, link) && passes[in->link_peer[link]] > best)
			best = passes[in->link_peer[link]];
	FOR_EACH_LINK (link, in, sw) {
		float width = (float)in->link_mbps[link] / usual;
		float passed = passes[in->link_peer[link]];

		if (!is_uplink(tree, sw, link))
			continue;
		if (passed < 0.45F * best)
			width *= passed > best / 16 ? passed / best : 1.0F / 16;
		tree->width[link] = width < MAX_WIDTH ? width : MAX_WIDTH;
	}
}

static uint32_t list_shares(const struct dealer *dealer, uint32_t sw)
{
	const struct tree *tree = dealer->tree;
	const struct lr_input *in = tree->in;
	uint32_t count = 0;

	FOR_EACH_LINK (link, in, sw)
		dealer->parallel[tree->column[in->link_peer[link]]] = 0;
	FOR_EACH_LINK (link, in, sw) {
		uint32_t column = tree->column[in->link_peer[link]];
		uint32_t *parallel = &dealer->parallel[column];

		for (uint32_t i = shares_of(tree, link); i && *parallel < MAX_PARALLEL; i--)
			dealer->shares[count++] = (struct share){
				.name = (*parallel)++ * tree->column_count + column,
				.exit = link - in->first_link[sw],
			};
	}
	return count;
}

/* The cycle has the shares that are at least half as common as the most common one. */
static uint32_t elect_shares(const struct dealer *dealer, const uint32_t *members, uint32_t count)
{
	uint32_t named = 0, elected = 0, most = 0;

	for (uint32_t i = 0; i < count; i++) {
		for (uint32_t share = list_shares(dealer, members[i]); share--;) {
			uint32_t name = dealer->shares[share].name;

			if (!dealer->votes[name])
				dealer->names[named++] = name;
			dealer->votes[name] += 1 + dealer->tree->hosts[members[i]];
			if (dealer->votes[name] > most)
				most = dealer->votes[name];
		}
	}
	for (uint32_t i = 0; i < named; i++) {
		uint32_t name = dealer->names[i], at = elected;
		bool wins = 2 * dealer->votes[name] >= most && elected < MAX_TURNS;

		dealer->votes[name] = 0;
		if (!wins)
			continue;
		for (elected++; at && dealer->names[at - 1] > name; at--)
			dealer->names[at] = dealer->names[at - 1];
		dealer->names[at] = name;
	}
	return elected;
}

/* A switch that was built with fewer parallel cables than most gives each several turns. */
static void double_up(const struct tree *tree, uint32_t sw, uint8_t *exits)
{
	const struct column *column = &tree->columns[tree->column[sw]];
	const uint32_t *leads_to = tree->turn_column + column->first_turn;

	for (uint32_t turn = 0; turn < column->turns; turn++) {
		uint32_t parallel = 0;
		uint8_t choices[MAX_TURNS];

		if (exits[turn] != NO_EXIT)
			continue;
		for (uint32_t other = 0; other < turn; other++)
			if (leads_to[other] == leads_to[turn] && exits[other] != NO_EXIT)
				choices[parallel++] = exits[other];
		for (uint32_t i = 1; i <= parallel; i++) {
			/* The cables repeat with the period at which the first comes again. */
			if (i == parallel || choices[i] == choices[0]) {
				exits[turn] = choices[parallel % i];
				break;
			}
		}
	}
}

static void match_turns(const struct dealer *dealer, uint32_t sw)
{
	struct tree *tree = dealer->tree;
	const struct lr_input *in = tree->in;
	uint8_t *exits = tree->turn_exit + (size_t)sw * MAX_EXITS;
	uint32_t matched = 0;

	/* A cable without a turn of its own shares that of the first cable to the same column. */
	FOR_EACH_LINK (link, in, sw) {
		tree->first_turn[link] = dealer->turn_of[tree->column[in->link_peer[link]]];
		tree->uplink_turn[link] = tree->first_turn[link];
	}
	for (uint32_t i = list_shares(dealer, sw); i--;) {
		const struct share *share = &dealer->shares[i];
		uint8_t turn = dealer->turn_of[share->name];

		if (turn != NO_TURN) {
			exits[turn] = share->exit;
			tree->uplink_turn[in->first_link[sw] + share->exit] = turn;
			matched++;
		}
	}
	if (3 * matched <= 2 * tree->columns[tree->column[sw]].turns)
		double_up(tree, sw, exits);
}

static void deal_column(const struct dealer *dealer, const uint32_t *members, uint32_t count)
{
	struct tree *tree = dealer->tree;
	struct column *column = &tree->columns[tree->column[members[0]]];

	column->first_turn = tree->turn_count;
	column->turns = elect_shares(dealer, members, count);
	if (column->turns > tree->most_turns)
		tree->most_turns = column->turns;
	for (uint32_t turn = 0; turn < column->turns; turn++) {
		dealer->turn_of[dealer->names[turn]] = turn;
		tree->turn_column[tree->turn_count++] = dealer->names[turn] % tree->column_count;
	}
	for (uint32_t i = 0; i < count; i++)
		match_turns(dealer, members[i]);
	for (uint32_t turn = 0; turn < column->turns; turn++)
		dealer->turn_of[dealer->names[turn]] = NO_TURN;
}

void tree_deal_shares(struct tree *tree)
{
	const struct lr_input *in = tree->in;
	uint32_t count = in->switch_count, names = tree->column_count * MAX_PARALLEL;
	const uint32_t *members = tree_switches_by(tree, tree->column);
	float *passes = TREE_ARRAY(tree, float, count);
	struct dealer dealer = {
		.tree = tree,
		.votes = TREE_ARRAY(tree, uint32_t, names),
		.turn_of = memset(TREE_ARRAY(tree, uint8_t, names), NO_TURN, names),
		.names = TREE_ARRAY(tree, uint32_t, names),
		.parallel = TREE_ARRAY(tree, uint32_t, tree->column_count),
		.shares = TREE_ARRAY(tree, struct share, MAX_EXITS * MAX_WIDTH),
	};

	tree->width = TREE_ARRAY(tree, float, in->link_count);
	tree->uplink_turn = TREE_ARRAY(tree, uint8_t, in->link_count);
	tree->first_turn = TREE_ARRAY(tree, uint8_t, in->link_count);
	tree->turn_column = TREE_ARRAY(tree, uint32_t, tree->column_count * MAX_TURNS);
	tree->turn_exit = TREE_ARRAY(tree, uint8_t, count * MAX_EXITS);
	memset(tree->turn_exit, NO_EXIT, (size_t)count * MAX_EXITS);
	for (uint32_t sw = 0; sw < count; sw++)
		passes[sw] = passes_up(tree, sw);
	for (uint32_t sw = 0; sw < count; sw++)
		weigh_uplinks(tree, sw, passes);
	for (uint32_t first = 0, end = 0; first < count; first = end) {
		while (end < count && tree->column[members[end]] == tree->column[members[first]])
			end++;
		deal_column(&dealer, members + first, end - first);
	}
}
