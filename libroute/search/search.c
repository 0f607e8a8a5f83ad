/* The starts of a search, and its rounds. */
#include "libroute/search/state.h"

#include <math.h>

static const struct lr_prices FIRST = { .peak = 0.3, .toll = 0.5 };
static const struct lr_prices LAST = { .peak = 80, .toll = 40 };
static const double FIRST_HEAT = 0.4, COLD = 1e-3;
static const double CLEAR_GAIN = 0.5;

enum { BATCHES = 4, STRICT_ROUNDS = 5, ESCAPE_ROUND = 2, ESCAPE_PASSES = 20 };

struct lr_search *lr_search_scattered(const struct lr_search_setup *setup)
{
	struct lr_search *search = lr_search_new(setup, true);

	lr_rank_at_random(search);
	lr_pin_backbone(search);
	lr_list_trees(search, true);
	for (uint32_t i = 0; i < search->tree_count; i++) {
		lr_grow_tree(search, setup->input->dest_switch[search->trees[i].dest], false);
		lr_write_tree(search, &search->trees[i]);
	}
	lr_book_trees(search);
	return search;
}

struct lr_search *lr_search_under_order(const struct lr_search_setup *setup, const uint32_t *order)
{
	struct lr_search *search = lr_search_new(setup, false);

	lr_rank_by_order(search, order);
	lr_list_trees(search, false);
	lr_book_trees(search);
	return search;
}

struct lr_search *lr_search_from_order(const struct lr_search_setup *setup, const uint32_t *order)
{
	struct lr_search *search = lr_search_new(setup, true);

	lr_rank_by_order(search, order);
	lr_pin_backbone(search);
	lr_list_trees(search, true);
	lr_book_trees(search);
	return search;
}

static bool backbone_spans(struct lr_search *search)
{
	lr_grow_tree(search, 0, true);
	for (uint32_t sw = 1; sw < search->input->switch_count; sw++)
		if (search->nodes[sw].next == LR_NONE)
			return false;
	return true;
}

struct lr_search *lr_search_on_backbone(const struct lr_search_setup *setup,
					const uint8_t *backbone)
{
	struct lr_search *search = lr_search_new(setup, true);

	for (uint32_t link = 0; link < setup->input->link_count; link++)
		search->links[link].in_backbone = backbone[link];
	lr_pin_backbone(search);
	lr_list_trees(search, false);
	lr_book_trees(search);
	if (backbone_spans(search) && lr_rank_by_turns(search))
		return search;
	lr_search_free(search);
	return NULL;
}

uint32_t lr_search_rounds(const struct lr_input *input, double work)
{
	/* The sifting of a round costs as much as 256 trees. */
	return (uint32_t)(work /
			  ((input->dest_count - input->switch_count + 256.0) * input->link_count));
}

/* The backbone is always legal, and no move under a forbidding toll makes a tree illegal. */
static void escape(struct lr_search *search, const struct lr_tree *tree)
{
	search->escapes++;
	lr_grow_tree(search, search->root, true);
	for (uint32_t pass = 0; pass < ESCAPE_PASSES; pass++) {
		lr_survey_tree(search, tree);
		if (!lr_move_tree(search))
			break;
	}
}

static bool reroute(struct lr_search *search, const struct lr_tree *tree, bool may_escape)
{
	lr_read_tree(search, tree);
	lr_book_tree(search, -1);

	bool moved = lr_move_tree(search);

	if (may_escape && !lr_tree_is_legal(search)) {
		escape(search, tree);
		moved = true;
	}
	if (moved)
		lr_write_tree(search, tree);
	lr_book_tree(search, 1);
	return moved;
}

static void run_round(struct lr_search *search, double heat, bool may_escape)
{
	for (uint32_t batch = 0; batch < BATCHES; batch++) {
		lr_sift_ranks(search, heat);
		lr_scale_prices(search);
		for (uint32_t i = batch; i < search->tree_count; i += BATCHES) {
			if (lr_search_cancelled(search))
				return;
			reroute(search, &search->trees[i], may_escape);
		}
	}
}

static double between(double first, double last, double done)
{
	return first * pow(last / first, done);
}

void lr_search_anneal(struct lr_search *search, uint32_t rounds)
{
	const struct lr_input *input = search->input;
	double routes_per_link =
		(double)search->tree_count * input->switch_count / input->link_count;

	search->prices = FIRST;
	for (uint32_t round = 1; round <= rounds && !lr_search_cancelled(search); round++) {
		double done = (double)round / rounds;

		search->prices.toll = between(FIRST.toll, LAST.toll, done);
		search->prices.peak = between(FIRST.peak, LAST.peak, done);
		run_round(search, COLD + FIRST_HEAT * routes_per_link * (1 - done), false);
	}
	search->prices.toll = LR_FORBIDDEN;
	for (uint32_t round = 0; round < STRICT_ROUNDS; round++)
		run_round(search, COLD, round >= ESCAPE_ROUND);
}

void lr_search_improve(struct lr_search *search, uint32_t rounds, bool sparing)
{
	search->prices = LAST;
	search->prices.toll = LR_FORBIDDEN;
	search->prices.least_gain = sparing ? CLEAR_GAIN : 0;
	for (uint32_t round = 1; round <= rounds && !lr_search_cancelled(search); round++) {
		if (!sparing)
			search->prices.peak =
				between(FIRST.peak, LAST.peak, (double)round / rounds);
		run_round(search, COLD, false);
	}
}
