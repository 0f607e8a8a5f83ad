/* Lines the hosts up pod by pod and leaf by leaf, with those on other levels at the end. */
#include "tree.h"

static uint32_t find_group(uint32_t *group, uint32_t sw)
{
	while (group[sw] != sw)
		sw = group[sw] = group[group[sw]];
	return sw;
}

/* Merges the groups that the switches of one level join. A group is named by its first switch. */
static void join_groups(const struct tree *tree, uint32_t *group, uint32_t level)
{
	const struct lr_input *in = tree->in;

	for (uint32_t sw = 0; sw < in->switch_count; sw++) {
		if (tree->level[sw] != level)
			continue;
		FOR_EACH_LINK (link, in, sw) {
			uint32_t own, other;

			if (tree->level[in->link_peer[link]] >= level)
				continue;
			own = find_group(group, sw);
			other = find_group(group, in->link_peer[link]);
			if (own < other)
				group[other] = own;
			else
				group[own] = other;
		}
	}
	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		group[sw] = find_group(group, sw);
}

/*
 * Names a switch's pod by the first child that most of its parents have. No single missing
 * cable changes that, and no stray one to another pod.
 */
static uint32_t name_pod(const struct tree *tree, uint32_t sw, const uint32_t *first_child)
{
	const struct lr_input *in = tree->in;
	uint32_t name = sw, most = 0;

	FOR_EACH_LINK (link, in, sw) {
		uint32_t child = first_child[in->link_peer[link]], votes = 0;

		if (!is_uplink(tree, sw, link) || (most && child == name))
			continue;
		FOR_EACH_LINK (other, in, sw)
			votes += is_uplink(tree, sw, other) &&
				 first_child[in->link_peer[other]] == child;
		if (votes > most) {
			most = votes;
			name = child;
		}
	}
	return name;
}

static void order_homes(struct tree *tree)
{
	const struct lr_input *in = tree->in;
	uint32_t *key = TREE_ARRAY(tree, uint32_t, in->switch_count);
	uint32_t *first_child = TREE_ARRAY(tree, uint32_t, in->switch_count);

	for (uint32_t sw = in->switch_count; sw--;)
		FOR_EACH_LINK (link, in, sw)
			if (is_uplink(tree, sw, link))
				first_child[in->link_peer[link]] = sw;
	tree->homes = TREE_ARRAY(tree, uint32_t, in->switch_count);
	for (uint32_t sw = 0; sw < in->switch_count; sw++) {
		if (tree->hosts[sw]) {
			tree->homes[tree->home_count++] = sw;
			key[sw] = name_pod(tree, sw, first_child);
		}
	}
	tree_sort(tree, tree->homes, tree->home_count, key);

	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		key[sw] = sw;
	for (uint32_t level = tree->leaf_level + 1; level < tree->level_count; level++) {
		join_groups(tree, key, level);
		tree_sort(tree, tree->homes, tree->home_count, key);
	}

	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		key[sw] = tree->level[sw] != tree->leaf_level;
	tree_sort(tree, tree->homes, tree->home_count, key);
}

/*
 * Hosts that have to share an uplink are neighbours in the order. They are taken from distant
 * ports, so that a small job on neighbouring ports has an uplink for each host.
 */
static void list_hosts(const struct tree *tree, uint32_t sw, uint32_t *by_port)
{
	const struct lr_input *in = tree->in;
	uint32_t turns = tree->columns[tree->column[sw]].turns, count = 0, step;
	uint32_t *listed = tree->host_dest + tree->first_host[sw];

	for (uint32_t dest = in->first_dest[sw]; dest < in->first_dest[sw + 1]; dest++)
		if (is_host(in, dest))
			by_port[count++] = dest;
	step = turns && turns < count ? (count - 1) / ((count - 1) / turns + 1) + 1 : count;
	for (uint32_t first = 0; first < step; first++)
		for (uint32_t i = first; i < count; i += step)
			*listed++ = by_port[i];
}

void tree_order_hosts(struct tree *tree)
{
	uint32_t *order = tree->services->table(tree->services->host, LR_TABLE_HOST_ORDER);
	uint32_t *by_port = TREE_ARRAY(tree, uint32_t, tree->host_count);

	order_homes(tree);
	tree->host_dest = TREE_ARRAY(tree, uint32_t, tree->host_count);
	tree->first_host = TREE_ARRAY(tree, uint32_t, tree->in->switch_count);
	for (uint32_t i = 0, count = 0; i < tree->home_count; i++) {
		tree->first_host[tree->homes[i]] = count;
		list_hosts(tree, tree->homes[i], by_port);
		count += tree->hosts[tree->homes[i]];
	}
	tree->host_lid = TREE_ARRAY(tree, uint16_t, tree->host_count);
	for (uint32_t host = 0; host < tree->host_count; host++) {
		uint32_t dest = tree->host_dest[host];

		tree->host_lid[host] = tree->in->dest_lid[dest];
		if (order && tree->in->dest_kind[dest] == LR_DEST_HOST)
			order[tree->out->host_order_count++] = dest;
	}
}
