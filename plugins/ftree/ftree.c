/* The fat-tree engine. See opensm-lite-routing(7), and tree.h for its stages. */
#include "tree.h"

#include <libroute/search/relieve.h>
#include <stdio.h>

static void report(const struct tree *tree)
{
	const struct lr_services *services = tree->services;
	const struct lr_input *in = tree->in;
	uint32_t leaves = 0, spread = 0;

	for (uint32_t sw = 0; sw < in->switch_count; sw++)
		leaves += tree->level[sw] == tree->leaf_level;
	for (uint32_t host = 0; host < tree->host_count; host++) {
		uint32_t lid = in->dest_lid[tree->host_dest[host]], level = tree->level_count - 1;

		while (tree->crossings[level].sw[lid] == LR_NONE)
			level--;
		spread += tree->columns[tree->column[tree->crossings[level].sw[lid]]].turns > 0;
	}
	services->figure(services->host, "levels", tree->level_count - tree->leaf_level);
	services->figure(services->host, "leaves", leaves);
	services->figure(services->host, "spread_hosts", spread);
}

static bool is_cancelled(const void *tree)
{
	return tree_cancelled(tree);
}

/* The switches have balanced their own exits, but not seen what adds up further on. */
static void relieve_links(const struct tree *tree)
{
	struct lr_search_setup setup = {
		.input = tree->in, .lft = tree->out->lft, .cancelled = is_cancelled, .context = tree
	};

	lr_relieve(&setup, tree->services->table(tree->services->host, LR_TABLE_SWITCH_ORDER),
		   false);
}

static bool route_tree(struct tree *tree)
{
	if (!tree_rank(tree) || !tree_check_shape(tree))
		return false;
	tree_order_switches(tree);
	if (!tree_measure_distances(tree))
		return false;
	tree_find_columns(tree);
	tree_deal_shares(tree);
	tree_order_hosts(tree);
	tree_plan_paths(tree);
	tree_fill_tables(tree);
	if (tree->any_displaced && !tree_cancelled(tree))
		relieve_links(tree);
	report(tree);
	return true;
}

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	struct tree tree = { .in = input, .out = output, .services = services };
	bool suitable = route_tree(&tree);

	if (tree_cancelled(&tree)) {
		snprintf(output->reason, sizeof(output->reason), "cancelled");
		return LR_FAILED;
	}
	return suitable ? LR_DONE : LR_UNSUITABLE;
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(struct lr_engine),
	.name = "ftree",
	.summary = "fat trees, whole or damaged: each host has its own path down",
	.route = route,
	.option_names = (const char *const[]){ NULL },
};
