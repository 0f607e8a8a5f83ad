#include "libroute/search/rename.h"

#include "libroute/search/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Only a move that makes a turn legal gains this much. */
static const struct lr_prices MENDING = { .peak = 20, .toll = LR_FORBIDDEN, .least_gain = 1e9 };
/* A path is worth another LID if it costs this much less. */
static const double WORTH_A_LID = 0.5;

enum {
	MOST_LIDS = 128, /* of the highest LMC */
	MENDING_PASSES = 4,
	MOST_SETBACKS = 2, /* of one path, before it is given up */
};

/* The cheapest legal way to the destination that starts with a link. */
struct way {
	double cost;
	uint32_t onward;
};

/* A switch with hosts, and its best path. */
struct source {
	uint32_t first, second; /* links; from the second on, the path is that link's way */
	double gain;
	uint32_t sw;
	uint8_t setbacks;
	enum { WAITING, LAID, DEFERRED, SETTLED } state;
};

struct renamer {
	struct lr_search *search;
	uint8_t *path_lid;
	struct lr_conflicts tally;
	uint32_t *by_rank;

	/* The destination at hand. */
	struct way *ways;   /* [link] */
	uint32_t *cheapest; /* [switch]: a link */
	uint32_t *base;	    /* [switch]: the link of the base LID */
	double *base_cost;  /* [switch] */
	bool *marked;	    /* [switch] */
	struct source *sources;
	uint32_t source_count;
};

static double price_of(const struct lr_search *search, uint32_t link)
{
	return search->links[link].price + lr_link_strain(search, link) * search->per_mean;
}

static double cost_from(const struct renamer *job, uint32_t sw)
{
	if (sw == job->search->root)
		return 0;
	return job->cheapest[sw] == LR_NONE ? INFINITY : job->ways[job->cheapest[sw]].cost;
}

/* From the highest rank down, each link may go on by any that has been seen. */
static void find_ways(struct renamer *job)
{
	const struct lr_search *search = job->search;

	memset(job->cheapest, 0xff, search->input->switch_count * sizeof(*job->cheapest));
	for (uint32_t i = search->input->link_count; i--;) {
		uint32_t link = job->by_rank[i], peer = search->links[link].peer;
		uint32_t tail = lr_link_tail(search, link);

		job->ways[link] = (struct way){ price_of(search, link) + cost_from(job, peer),
						job->cheapest[peer] };
		if (job->ways[link].cost < cost_from(job, tail))
			job->cheapest[tail] = link;
	}
}

static struct source best_path(const struct renamer *job, uint32_t sw)
{
	const struct lr_search *search = job->search;
	struct source best = { .gain = -INFINITY };

	LR_EACH_LINK(search, link, sw)
	{
		struct way way = job->ways[link];
		uint32_t peer = search->links[link].peer;

		if (search->links[link].two_vls)
			way = (struct way){ price_of(search, link) + cost_from(job, peer),
					    job->cheapest[peer] };
		if (job->base_cost[sw] - way.cost > best.gain)
			best = (struct source){ link, way.onward, job->base_cost[sw] - way.cost, sw,
						.state = WAITING };
	}
	return best;
}

static uint32_t link_after(const struct renamer *job, const struct source *source, uint32_t link)
{
	return link == source->first ? source->second : job->ways[link].onward;
}

#define EACH_HOP(job, link, source)                                                                \
	for (uint32_t link = (source)->first; (link) != LR_NONE;                                   \
	     (link) = link_after(job, source, link))

/* Whether it leaves a switch by another link than the route from another source does. */
static bool is_in_conflict(const struct renamer *job, const struct source *source)
{
	const struct lr_search *search = job->search;

	EACH_HOP(job, link, source)
	{
		uint32_t sw = lr_link_tail(search, link);

		if (link != job->base[sw] &&
		    (sw != source->sw || search->nodes[sw].flow > search->fabric.hosts[sw]))
			return true;
	}
	return false;
}

static int by_gain(const void *one, const void *other)
{
	const struct source *a = one, *b = other;

	if (a->gain != b->gain)
		return a->gain < b->gain ? 1 : -1;
	return a->sw < b->sw ? -1 : 1;
}

/* With the base LID's tree in hand. */
static void list_conflicts(struct renamer *job)
{
	const struct lr_search *search = job->search;

	job->base[search->root] = LR_NONE;
	job->base_cost[search->root] = 0;
	for (uint32_t i = search->input->switch_count - 1; i--;) {
		uint32_t sw = search->order[i], link = job->base[sw] = search->nodes[sw].next;

		job->base_cost[sw] =
			price_of(search, link) + job->base_cost[search->links[link].peer];
	}
	find_ways(job);
	job->source_count = 0;
	for (uint32_t sw = 0; sw < search->input->switch_count; sw++) {
		if (sw == search->root || !search->fabric.hosts[sw])
			continue;

		struct source source = best_path(job, sw);

		if (source.gain >= WORTH_A_LID)
			job->sources[job->source_count++] = source;
		else
			job->tally.avoided += is_in_conflict(job, &source);
	}
	qsort(job->sources, job->source_count, sizeof(*job->sources), by_gain);
}

static bool lay(const struct renamer *job, const struct source *source)
{
	struct lr_search *search = job->search;

	EACH_HOP(job, link, source)
	{
		const struct lr_search_node *node = &search->nodes[lr_link_tail(search, link)];

		if (node->fixed && node->next != link)
			return false;
	}
	EACH_HOP(job, link, source)
	{
		struct lr_search_node *node = &search->nodes[lr_link_tail(search, link)];

		node->next = link;
		node->fixed = true;
	}
	return true;
}

/* Starts from the base LID's routes. Returns how many paths agree with each other. */
static uint32_t lay_paths(struct renamer *job)
{
	uint32_t count = 0;

	for (uint32_t sw = 0; sw < job->search->input->switch_count; sw++)
		job->search->nodes[sw] = (struct lr_search_node){ .next = job->base[sw] };
	for (struct source *at = job->sources; at < job->sources + job->source_count; at++) {
		if (at->state <= LAID)
			at->state = lay(job, at) ? LAID : WAITING;
		count += at->state == LAID;
	}
	return count;
}

/* Every switch needs a legal route for every LID, so the others must give way to the paths. */
static bool mend(struct lr_search *search, const struct lr_tree *tree)
{
	for (uint32_t pass = 0;; pass++) {
		lr_survey_tree(search, tree);
		if (lr_tree_is_legal(search))
			return true;
		if (pass == MENDING_PASSES || !lr_move_tree(search))
			return false;
	}
}

/* Defers the paths that changed an entry beside an illegal turn or, if there are none, all. */
static void defer_culprits(struct renamer *job)
{
	const struct lr_search *search = job->search;
	bool any = false;

	memset(job->marked, 0, search->input->switch_count * sizeof(*job->marked));
	for (uint32_t sw = 0; sw < search->input->switch_count; sw++) {
		if (lr_turn_is_legal(search, sw))
			continue;

		uint32_t parent = search->links[search->nodes[sw].next].peer;

		job->marked[sw] = job->marked[parent] = true;
	}
	for (uint32_t all = 0; !any; all++) {
		for (struct source *at = job->sources; at < job->sources + job->source_count;
		     at++) {
			bool guilty = all;

			if (at->state != LAID)
				continue;
			EACH_HOP(job, link, at)
			{
				uint32_t sw = lr_link_tail(search, link);

				guilty |= job->marked[sw] && link != job->base[sw];
			}
			if (guilty)
				at->state = ++at->setbacks < MOST_SETBACKS ? DEFERRED : SETTLED;
			any |= guilty;
		}
	}
}

/* Leaves a legal tree in hand, and returns whether it holds any path. */
static bool fill_lid(struct renamer *job, const struct lr_tree *tree)
{
	for (struct source *at = job->sources; at < job->sources + job->source_count; at++)
		if (at->state == DEFERRED)
			at->state = WAITING;
	while (lay_paths(job)) {
		if (mend(job->search, tree))
			return true;
		defer_culprits(job);
	}
	return false;
}

/* Returns the paths that have found a LID. */
static uint32_t settle(struct renamer *job, uint32_t dest, uint32_t offset, bool exists)
{
	uint32_t count = 0;

	for (struct source *at = job->sources; at < job->sources + job->source_count; at++) {
		if (at->state != LAID)
			continue;
		at->state = SETTLED;
		if (exists)
			job->path_lid[(size_t)at->sw * job->search->input->dest_count + dest] =
				offset;
		count += exists;
	}
	return count;
}

static void rename_destination(struct renamer *job, const struct lr_tree *base)
{
	struct lr_search *search = job->search;
	uint32_t lids = 1U << search->input->dest_lmc[base->dest], offset = 1, renamed = 0;

	lr_read_tree(search, base);
	lr_book_tree(search, -1);
	list_conflicts(job);
	for (; offset < MOST_LIDS; offset++) {
		struct lr_tree tree = { base->dest, base->lid + offset, offset < lids };

		if (!fill_lid(job, &tree))
			break;
		renamed += settle(job, base->dest, offset, tree.loaded);
		if (!tree.loaded)
			continue;
		lr_survey_tree(search, &tree);
		lr_write_tree(search, &tree);
		lr_book_tree(search, 1);
		job->tally.further_lids++;
	}
	lr_read_tree(search, base);
	lr_book_tree(search, 1);
	job->tally.renamed += renamed;
	job->tally.unresolved += job->source_count - renamed;
	job->tally.most_lids_needed = LR_MAX(job->tally.most_lids_needed, offset);
}

struct lr_conflicts lr_search_rename(struct lr_search *search, uint8_t *path_lid)
{
	uint32_t switches = search->input->switch_count;
	struct renamer job = {
		.search = search,
		.path_lid = path_lid,
		.by_rank = lr_links_by_rank(search),
		.ways = lr_alloc(search->input->link_count, sizeof(*job.ways)),
		.cheapest = lr_alloc(switches, sizeof(*job.cheapest)),
		.base = lr_alloc(switches, sizeof(*job.base)),
		.base_cost = lr_alloc(switches, sizeof(*job.base_cost)),
		.marked = lr_alloc(switches, sizeof(*job.marked)),
		.sources = lr_alloc(switches, sizeof(*job.sources)),
	};

	search->setup.path_lid = path_lid;
	search->prices = MENDING;
	for (uint32_t i = 0; i < search->tree_count && !lr_search_cancelled(search); i++) {
		if (i % (search->tree_count / 16 + 1) == 0)
			lr_scale_prices(search);
		if (search->trees[i].loaded)
			rename_destination(&job, &search->trees[i]);
	}
	free(job.by_rank);
	free(job.ways);
	free(job.cheapest);
	free(job.base);
	free(job.base_cost);
	free(job.marked);
	free(job.sources);
	return job.tally;
}
