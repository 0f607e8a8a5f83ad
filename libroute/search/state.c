/* Sets a search up, and takes its result. */
#include "libroute/search/state.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>

static uint32_t degree(const struct lr_input *input, uint32_t sw)
{
	return input->first_link[sw + 1] - input->first_link[sw];
}

static uint64_t count_turns(const struct lr_input *input)
{
	uint64_t count = 0;

	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		count += (uint64_t)degree(input, sw) * degree(input, sw);
	return count;
}

bool lr_search_fits(const struct lr_input *input)
{
	return input->link_count && count_turns(input) <= LR_SEARCH_MAX_TURNS;
}

bool lr_search_uses_two_vls(const struct lr_search_setup *setup)
{
	for (uint32_t link = 0; setup->two_vls && link < setup->input->link_count; link++)
		if (setup->input->link_vls[link] > 1)
			return true;
	return false;
}

static double median_mbps(const struct lr_input *input)
{
	struct lr_keyed *speeds = lr_alloc(input->link_count, sizeof(*speeds));

	for (uint32_t link = 0; link < input->link_count; link++)
		speeds[link].key = input->link_mbps[link];
	lr_sort_keyed(speeds, input->link_count);

	uint64_t median = speeds[input->link_count / 2].key;

	free(speeds);
	return (double)median;
}

static void describe_links(struct lr_search *search)
{
	const struct lr_input *input = search->input;
	double usual_mbps = median_mbps(input);
	uint32_t turns = 0;

	for (uint32_t link = 0; link < input->link_count; link++) {
		uint32_t peer = input->link_peer[link];

		search->links[link] = (struct lr_search_link){
			.slowness = (float)(usual_mbps / input->link_mbps[link]),
			.peer = peer,
			.turns = turns - input->first_link[peer],
			.two_vls = search->setup.two_vls && input->link_vls[link] > 1,
		};
		turns += degree(input, peer);
	}
}

static void count_hosts(struct lr_search *search)
{
	const struct lr_input *input = search->input;
	uint32_t hosts = 0, leaves = 0;

	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		leaves += search->fabric.hosts[sw] > 0;
		hosts += search->fabric.hosts[sw];
	}
	search->per_host = hosts ? (double)leaves / hosts : 1;
}

struct lr_search *lr_search_new(const struct lr_search_setup *setup, bool sifting)
{
	const struct lr_input *input = setup->input;
	struct lr_search *search = lr_alloc(1, sizeof(*search));
	uint64_t turns = count_turns(input);

	*search = (struct lr_search){
		.setup = *setup,
		.input = input,
		.fabric = lr_search_fabric_new(input),
		.links = lr_alloc(input->link_count, sizeof(*search->links)),
		.random = setup->seed,
		.trees = lr_alloc(input->lid_count, sizeof(*search->trees)),
		.leader = lr_alloc(input->lid_count, sizeof(*search->leader)),
		.turn_load = lr_alloc(turns, sizeof(*search->turn_load)),
		.turn_need = sifting ? lr_alloc(turns, sizeof(*search->turn_need)) : NULL,
		.nodes = lr_alloc(input->switch_count, sizeof(*search->nodes)),
		.order = lr_alloc(input->switch_count, sizeof(*search->order)),
		.waiting = lr_alloc(input->switch_count, sizeof(*search->waiting)),
	};
	describe_links(search);
	count_hosts(search);
	return search;
}

void lr_search_free(struct lr_search *search)
{
	if (!search)
		return;
	lr_search_fabric_clear(&search->fabric);
	free(search->links);
	free(search->trees);
	free(search->leader);
	free(search->turn_load);
	free(search->turn_need);
	free(search->nodes);
	free(search->order);
	free(search->waiting);
	free(search);
}

static bool is_loaded(const struct lr_search *search, uint32_t dest, uint32_t offset)
{
	const struct lr_input *input = search->input;
	const uint8_t *path_lid = search->setup.path_lid;

	if (!lr_is_host(input, dest))
		return false;
	for (size_t sw = 0; offset && path_lid && sw < input->switch_count; sw++)
		if (search->fabric.hosts[sw] && path_lid[sw * input->dest_count + dest] == offset)
			return true;
	return !offset;
}

static bool have_same_routes(const struct lr_search *search, uint32_t root, uint16_t a, uint16_t b)
{
	const uint8_t *row = search->setup.lft;

	for (uint32_t sw = 0; sw < search->input->switch_count; sw++) {
		if (sw != root && row[a] != row[b])
			return false;
		row += search->input->lid_count;
	}
	return true;
}

/*
 * Of the trees of one switch, from `first` on. The LIDs of a port begin their search in different
 * places, so that they take different paths.
 */
static uint16_t find_leader(const struct lr_search *search, uint32_t first, struct lr_tree tree,
			    bool sharing)
{
	const struct lr_input *input = search->input;
	uint32_t count = search->tree_count - first, start = 0;

	while (start < count && search->trees[first + start].dest != tree.dest)
		start++;
	start += tree.lid - input->dest_lid[tree.dest];
	for (uint32_t i = 0; i < count; i++) {
		uint16_t other = search->trees[first + (start + i) % count].lid;

		if (sharing ||
		    have_same_routes(search, input->dest_switch[tree.dest], other, tree.lid))
			return other;
	}
	return 0;
}

static void list_trees_of(struct lr_search *search, uint32_t sw, bool sharing)
{
	const struct lr_input *input = search->input;
	uint32_t first = search->tree_count;

	/* Under frozen ranks, a tree without load is of no concern to the others. */
	for (int loaded = 1; loaded >= !search->turn_need; loaded--) {
		for (uint32_t dest = input->first_dest[sw]; dest < input->first_dest[sw + 1];
		     dest++) {
			for (uint32_t offset = 0; offset < 1U << input->dest_lmc[dest]; offset++) {
				struct lr_tree tree = { dest, input->dest_lid[dest] + offset,
							is_loaded(search, dest, offset) };

				if (tree.loaded != loaded ||
				    (search->turn_need && !dest && !offset))
					continue;
				if (!loaded)
					search->leader[tree.lid] =
						find_leader(search, first, tree, sharing);
				if (!search->leader[tree.lid])
					search->trees[search->tree_count++] = tree;
			}
		}
	}
}

void lr_list_trees(struct lr_search *search, bool sharing)
{
	for (uint32_t sw = 0; sw < search->input->switch_count; sw++)
		list_trees_of(search, sw, sharing);
}

static void follow_leaders(const struct lr_search *search)
{
	const struct lr_input *input = search->input;

	for (uint32_t dest = 0; dest < input->dest_count; dest++) {
		for (uint32_t offset = 0; offset < 1U << input->dest_lmc[dest]; offset++) {
			uint32_t lid = input->dest_lid[dest] + offset, leader = search->leader[lid];
			uint8_t *row = search->setup.lft;

			for (uint32_t sw = 0; leader && sw < input->switch_count; sw++) {
				row[lid] = sw == input->dest_switch[dest] ? input->dest_port[dest]
									  : row[leader];
				row += input->lid_count;
			}
		}
	}
}

void lr_search_move_to(struct lr_search *search, uint8_t *lft)
{
	search->setup.lft = lft;
}

struct lr_search_result lr_search_finish(struct lr_search *search, uint8_t *backbone)
{
	struct lr_search_result result = { .escapes = search->escapes };

	follow_leaders(search);
	if (search->turn_need) {
		lr_grow_tree(search, 0, true);
		lr_write_tree(search, &(struct lr_tree){ .lid = search->input->dest_lid[0] });
	}
	for (uint32_t link = 0; link < search->input->link_count; link++) {
		result.peak = LR_MAX(result.peak, lr_link_strain(search, link));
		if (backbone)
			backbone[link] = search->links[link].in_backbone;
	}
	return result;
}
