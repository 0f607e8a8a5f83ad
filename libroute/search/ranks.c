/* The order of the links, which says what turns are legal. */
#include "libroute/search/state.h"
#include "libroute/topology/sets.h"

#include <math.h>
#include <stdlib.h>

/* More than all routes together. */
static const int64_t PINNED = INT64_C(1) << 40;

enum { SWEEPS = 2 };

struct ranked {
	double rank;
	uint32_t link;
	int64_t step; /* routes that become illegal once the link at hand is above this one */
};

static int by_rank(const void *one, const void *other)
{
	const struct ranked *a = one, *b = other;

	if (a->rank != b->rank)
		return a->rank > b->rank ? 1 : -1;
	return (a->link > b->link) - (a->link < b->link);
}

uint32_t *lr_links_by_rank(const struct lr_search *search)
{
	uint32_t count = search->input->link_count;
	struct ranked *all = lr_alloc(count, sizeof(*all));
	uint32_t *links = lr_alloc(count, sizeof(*links));

	for (uint32_t link = 0; link < count; link++)
		all[link] = (struct ranked){ search->links[link].rank, link, 0 };
	qsort(all, count, sizeof(*all), by_rank);
	for (uint32_t i = 0; i < count; i++)
		links[i] = all[i].link;
	free(all);
	return links;
}

static void renumber(struct lr_search *search)
{
	uint32_t *links = lr_links_by_rank(search);

	for (uint32_t i = 0; i < search->input->link_count; i++)
		search->links[links[i]].rank = i;
	free(links);
}

static void add_to_backbone(struct lr_search *search, uint32_t link)
{
	search->links[link].in_backbone = true;
	search->links[search->input->link_reverse[link]].in_backbone = true;
}

/* Along the backbone, ranks rise towards switch 0 and then away from it. */
void lr_rank_at_random(struct lr_search *search)
{
	const struct lr_input *input = search->input;

	lr_grow_tree(search, 0, false);
	for (uint32_t link = 0; link < input->link_count; link++)
		search->links[link].rank =
			(2 * lr_search_uniform(search) - 1) * input->switch_count;
	for (uint32_t i = 1; i < input->switch_count; i++) {
		uint32_t up = search->nodes[search->order[i]].next;

		add_to_backbone(search, up);
		search->links[up].rank = -(double)i;
		search->links[input->link_reverse[up]].rank = i;
	}
	renumber(search);
}

/* These ranks allow just the turns of the switch order. Each switch's highest way up is kept. */
void lr_rank_by_order(struct lr_search *search, const uint32_t *order)
{
	const struct lr_input *input = search->input;
	uint32_t *place = lr_ranks(order, input->switch_count);

	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		uint32_t up = input->first_link[sw];

		LR_EACH_LINK(search, link, sw)
		{
			double to = place[search->links[link].peer];

			search->links[link].rank = to < place[sw] ? -to : to;
			if (to < place[search->links[up].peer])
				up = link;
		}
		if (place[sw])
			add_to_backbone(search, up);
	}
	free(place);
	renumber(search);
}

void lr_pin_backbone(struct lr_search *search)
{
	for (uint32_t from = 0; from < search->input->link_count; from++)
		LR_EACH_LINK(search, to, search->links[from].peer)
	if (search->links[from].in_backbone && search->links[to].in_backbone &&
	    to != search->input->link_reverse[from])
		search->turn_need[lr_turn_index(search, from, to)] += PINNED;
}

bool lr_rank_by_turns(struct lr_search *search)
{
	uint32_t links = search->input->link_count, count = 0;
	uint32_t *waiting = lr_alloc(links, sizeof(*waiting));
	uint32_t *queue = lr_alloc(links, sizeof(*queue));

	for (uint32_t from = 0; from < links; from++)
		LR_EACH_LINK(search, to, search->links[from].peer)
	waiting[to] += search->turn_need[lr_turn_index(search, from, to)] > 0;
	for (uint32_t link = 0; link < links; link++)
		if (!waiting[link])
			queue[count++] = link;
	for (uint32_t i = 0; i < count; i++) {
		search->links[queue[i]].rank = i;
		LR_EACH_LINK(search, to, search->links[queue[i]].peer)
		if (search->turn_need[lr_turn_index(search, queue[i], to)] && !--waiting[to])
			queue[count++] = to;
	}
	free(queue);
	free(waiting);
	return count == links;
}

static void insert(struct ranked *list, uint32_t count, struct ranked item)
{
	for (; count && list[count - 1].rank > item.rank; count--)
		list[count] = list[count - 1];
	list[count] = item;
}

/* Draws a gap among the links that share a turn with this one, with odds exp(-illegal / heat). */
static void sift(struct lr_search *search, uint32_t link, double heat)
{
	struct lr_search_link *links = search->links;
	struct ranked near[2 * UINT8_MAX];
	uint32_t count = 0;
	int64_t need, illegal = 0; /* relative to the lowest gap */
	double best = INFINITY;

	LR_EACH_LINK(search, after, links[link].peer)
	if ((need = search->turn_need[lr_turn_index(search, link, after)]))
		insert(near, count++, (struct ranked){ links[after].rank, after, need });
	LR_EACH_LINK(search, back, lr_link_tail(search, link))
	{
		uint32_t before = search->input->link_reverse[back];

		if ((need = search->turn_need[lr_turn_index(search, before, link)]))
			insert(near, count++, (struct ranked){ links[before].rank, before, -need });
	}
	for (uint32_t i = 0; i <= count; i++) {
		double low = i ? near[i - 1].rank : -1;
		double high = i < count ? near[i].rank : search->input->link_count;
		double rank = low + (high - low) * (0.01 + 0.98 * lr_search_uniform(search));
		double noise = heat > 0 ? heat * log(-log(lr_search_uniform(search))) : 0;

		if ((double)illegal + noise < best && low < rank && rank < high) {
			best = (double)illegal + noise;
			links[link].rank = rank;
		}
		illegal += i < count ? near[i].step : 0;
	}
}

void lr_sift_ranks(struct lr_search *search, double heat)
{
	for (uint32_t sweep = 0; search->turn_need && sweep < SWEEPS; sweep++) {
		for (uint32_t link = 0; link < search->input->link_count; link++)
			sift(search, link, heat);
		renumber(search);
	}
}
