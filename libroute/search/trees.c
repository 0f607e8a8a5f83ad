/* Takes the routes to one LID in hand, and counts them in the loads. */
#include "libroute/search/state.h"

#include <string.h>

void lr_read_tree(struct lr_search *search, const struct lr_tree *tree)
{
	const struct lr_input *input = search->input;
	const uint8_t *entry = search->setup.lft + tree->lid;

	search->root = input->dest_switch[tree->dest];
	for (uint32_t sw = 0; sw < input->switch_count; sw++, entry += input->lid_count)
		search->nodes[sw].next = sw == search->root
						 ? LR_NONE
						 : lr_link_of_entry(&search->fabric, sw, *entry);
	lr_survey_tree(search, tree);
}

static uint32_t senders(const struct lr_search *search, const struct lr_tree *tree, size_t sw)
{
	const struct lr_input *input = search->input;
	const uint8_t *path_lid = search->setup.path_lid;

	if (!tree->loaded || (path_lid && path_lid[sw * input->dest_count + tree->dest] !=
						  tree->lid - input->dest_lid[tree->dest]))
		return 0;
	return search->fabric.hosts[sw];
}

void lr_survey_tree(struct lr_search *search, const struct lr_tree *tree)
{
	struct lr_search_node *nodes = search->nodes;
	uint32_t switches = search->input->switch_count, count = 0;

	memset(search->waiting, 0, switches * sizeof(*search->waiting));
	for (uint32_t sw = 0; sw < switches; sw++) {
		nodes[sw].size = 1;
		nodes[sw].flow = senders(search, tree, sw);
		if (sw != search->root)
			search->waiting[search->links[nodes[sw].next].peer]++;
	}
	for (uint32_t sw = 0; sw < switches; sw++)
		if (!search->waiting[sw])
			search->order[count++] = sw;
	for (uint32_t i = 0; i + 1 < switches; i++) {
		const struct lr_search_node *node = &nodes[search->order[i]];
		uint32_t parent = search->links[node->next].peer;

		nodes[parent].size += node->size;
		nodes[parent].flow += node->flow;
		if (!--search->waiting[parent])
			search->order[count++] = parent;
	}
}

void lr_write_tree(const struct lr_search *search, const struct lr_tree *tree)
{
	const struct lr_input *input = search->input;
	uint8_t *entry = search->setup.lft + tree->lid;

	for (uint32_t sw = 0; sw < input->switch_count; sw++, entry += input->lid_count)
		*entry = sw == search->root ? input->dest_port[tree->dest]
					    : input->link_port[search->nodes[sw].next];
}

void lr_grow_tree(struct lr_search *search, uint32_t root, bool backbone_only)
{
	const struct lr_input *input = search->input;
	uint32_t count = 1;

	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		search->nodes[sw].next = LR_NONE;
	search->order[0] = search->root = root;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t first = input->first_link[search->order[i]];
		uint32_t degree = input->first_link[search->order[i] + 1] - first;
		uint32_t start = (uint32_t)(lr_search_uniform(search) * degree);

		for (uint32_t k = 0; k < degree; k++) {
			uint32_t link = first + (start + k) % degree, sw = search->links[link].peer;

			if (sw == root || search->nodes[sw].next != LR_NONE ||
			    (backbone_only && !search->links[link].in_backbone))
				continue;
			search->nodes[sw].next = input->link_reverse[link];
			search->order[count++] = sw;
		}
	}
}

void lr_book_tree(struct lr_search *search, int32_t sign)
{
	for (uint32_t sw = 0; sw < search->input->switch_count; sw++) {
		uint32_t link = search->nodes[sw].next;
		int32_t flow = sign * (int32_t)search->nodes[sw].flow;

		if (link == LR_NONE || (!flow && !search->turn_need))
			continue;

		uint32_t onward = lr_link_onward(search, link);

		search->links[link].load += flow;
		search->links[link].price = lr_link_price(search, link, 0);
		if (onward == LR_NONE)
			continue;

		uint32_t turn = lr_turn_index(search, link, onward);

		search->turn_load[turn] += flow;
		if (search->turn_need)
			search->turn_need[turn] +=
				sign * (int64_t)lr_bound_routes(search, sw, link);
	}
}

/* They are shuffled only afterwards, because neighbouring LIDs share their cache lines. */
void lr_book_trees(struct lr_search *search)
{
	for (uint32_t i = 0; i < search->tree_count; i++) {
		struct lr_tree tree = search->trees[i];
		uint32_t place = (uint32_t)(lr_search_uniform(search) * (i + 1));

		lr_read_tree(search, &tree);
		lr_book_tree(search, 1);
		search->trees[i] = search->trees[place];
		search->trees[place] = tree;
	}
}

bool lr_tree_is_legal(const struct lr_search *search)
{
	for (uint32_t sw = 0; sw < search->input->switch_count; sw++)
		if (!lr_turn_is_legal(search, sw))
			return false;
	return true;
}
