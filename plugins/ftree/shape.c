/* Decides whether the ranked fabric is enough of a tree for this engine to route it well. */
#include "tree.h"

static bool check_hosts(struct tree *tree)
{
	uint32_t hosts[MAX_LEVELS] = { 0 };

	for (uint32_t sw = 0; sw < tree->in->switch_count; sw++)
		hosts[tree->level[sw]] += tree->hosts[sw];
	for (uint32_t level = 1; level < tree->level_count; level++)
		if (hosts[level] > hosts[tree->leaf_level])
			tree->leaf_level = level;
	if (tree->host_count && 2 * hosts[tree->leaf_level] <= tree->host_count)
		return tree_decline(
			tree, "there is no level of leaves: the fullest has %u of the %u hosts",
			hosts[tree->leaf_level], tree->host_count);
	return true;
}

static bool check_cables(const struct tree *tree)
{
	const struct lr_input *in = tree->in;
	uint32_t sideways = 0, from = 0, to = 0;

	for (uint32_t sw = 0; sw < in->switch_count; sw++) {
		FOR_EACH_LINK (link, in, sw) {
			uint32_t peer = in->link_peer[link];

			if (peer < sw || tree->level[peer] != tree->level[sw] || !tree->hosts[sw] ||
			    !tree->hosts[peer])
				continue;
			if (!sideways++) {
				from = sw;
				to = peer;
			}
		}
	}
	if (4 * sideways > in->link_count / 2)
		return tree_decline(tree,
				    "%u of the %u cables between switches join two with hosts on "
				    "the same level, such as \"%s\" and \"%s\"",
				    sideways, in->link_count / 2, in->switch_name[from],
				    in->switch_name[to]);
	return true;
}

/* Numbers the switches that have no parent; the rest get LR_NONE. */
static uint32_t number_tops(const struct tree *tree, uint32_t *number)
{
	uint32_t count = 0;

	for (uint32_t sw = 0; sw < tree->in->switch_count; sw++)
		number[sw] = count_uplinks(tree, sw) ? LR_NONE : count++;
	return count;
}

static struct sets find_tops(const struct tree *tree, bool with_peers)
{
	const struct lr_input *in = tree->in;
	uint32_t *number = TREE_ARRAY(tree, uint32_t, in->switch_count);
	struct sets tops = sets_new(tree, in->switch_count, number_tops(tree, number));

	for (uint32_t i = 0; i < in->switch_count; i++) {
		uint32_t sw = tree->top_down[i];

		if (number[sw] != LR_NONE)
			set_add(set_of(&tops, sw), number[sw]);
		FOR_EACH_LINK (link, in, sw) {
			uint32_t peer = in->link_peer[link];

			if (is_uplink(tree, sw, link))
				set_merge(set_of(&tops, sw), set_of(&tops, peer), tops.words);
			else if (with_peers && number[sw] != LR_NONE && number[peer] != LR_NONE)
				set_add(set_of(&tops, sw), number[peer]);
		}
	}
	return tops;
}

static bool sets_meet(const uint64_t *one, const uint64_t *other, uint32_t words)
{
	for (uint32_t i = 0; i < words; i++)
		if (one[i] & other[i])
			return true;
	return false;
}

/* Most leaves must reach each other by going up, at most once across the top, and down. */
static bool check_ancestors(const struct tree *tree)
{
	const struct lr_input *in = tree->in;
	struct sets own = find_tops(tree, false);
	uint32_t *leaves = TREE_ARRAY(tree, uint32_t, in->switch_count);
	uint32_t count = 0, pairs = 0, apart = 0, from = 0, to = 0;

	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		if (tree->hosts[sw] && tree->level[sw] == tree->leaf_level)
			leaves[count++] = sw;
	for (uint32_t i = 0; i < count; i++) {
		for (uint32_t j = 0; j < i; j++, pairs++) {
			if (!sets_meet(set_of(&own, leaves[i]), set_of(&tree->tops, leaves[j]),
				       own.words) &&
			    !apart++) {
				from = leaves[j];
				to = leaves[i];
			}
		}
	}
	if (3 * apart > pairs)
		return tree_decline(tree,
				    "%u of the %u pairs of leaves have no switch above both, such "
				    "as \"%s\" and \"%s\"",
				    apart, pairs, in->switch_name[from], in->switch_name[to]);
	return true;
}

bool tree_check_shape(struct tree *tree)
{
	uint32_t *depth = TREE_ARRAY(tree, uint32_t, tree->in->switch_count);

	if (!check_cables(tree) || !check_hosts(tree))
		return false;
	for (uint32_t sw = 0; sw < tree->in->switch_count; sw++)
		depth[sw] = tree->level_count - tree->level[sw];
	tree->top_down = tree_switches_by(tree, depth);
	tree->tops = find_tops(tree, true);
	return check_ancestors(tree);
}
