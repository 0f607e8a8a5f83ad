/*
 * Unlike the turn search, this knows only the loads of links and looks only at routes that cross
 * one above a limit. That is fast enough for the largest trees.
 */
#include "libroute/search/relieve.h"

#include "libroute/search/fabric.h"
#include "libroute/tables/lid_tree.h"
#include "libroute/topology/sets.h"

#include <math.h>
#include <string.h>

/* A pass aims this far below the busiest link; after one that fails, half as far. */
static const double FIRST_STEP = 0.12, LAST_STEP = 0.01;
/* A link at the limit costs 1. */
static const double HOP_PRICE = 0.01, LEAST_GAIN = 0.05;

enum {
	SQUARINGS = 5,
	WORK = 1 << 26, /* links priced and switches visited: a few tenths of a second */
};

struct link {
	uint32_t peer;
	int32_t load;
	float per_pair;
	bool down;
};

struct relief {
	const struct lr_search_setup *setup;
	const struct lr_input *input;
	struct lr_search_fabric fabric;
	struct link *links;
	double per_limit;
	uint64_t work;
	bool at_any_price, moved;

	/* The LID at hand. */
	uint8_t *entries;
	uint32_t root, lids;
	struct lr_lid_tree tree;
	int32_t *flow; /* [switch] */
	bool *hot;     /* [switch]: its route crosses a link above the limit */
};

/* The least pairs for each Mb/s with which `count` pairs fit on the links of a switch. */
static double least_level(const struct lr_input *input, uint32_t sw, uint32_t count)
{
	const uint32_t *first = input->link_mbps + input->first_link[sw];
	const uint32_t *end = input->link_mbps + input->first_link[sw + 1];
	double capacity = 0;

	for (const uint32_t *mbps = first; mbps < end; mbps++)
		capacity += *mbps;
	for (double level = count / capacity;;) {
		double held = 0, next = INFINITY;

		for (const uint32_t *mbps = first; mbps < end; mbps++) {
			double fitting = floor(level * *mbps + 1e-6);

			held += fitting;
			next = fmin(next, (fitting + 1) / *mbps);
		}
		if (held >= count)
			return level;
		level = next;
	}
}

double lr_least_peak(const struct lr_input *input)
{
	uint32_t *hosts = lr_hosts_by_switch(input), all = 0;
	double peak = 0;

	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		all += hosts[sw];
	for (uint32_t sw = 0; input->link_count && sw < input->switch_count; sw++)
		if (hosts[sw])
			peak = fmax(peak, hosts[sw] * least_level(input, sw, all - hosts[sw]));
	free(hosts);
	return peak * (1 + 1e-6); /* above any rounding of a load that meets it */
}

static inline uint32_t exit_of(const struct relief *job, uint32_t sw)
{
	if (sw == job->root)
		return LR_NONE;
	return lr_link_of_entry(&job->fabric, sw, job->entries[(size_t)sw * job->input->lid_count]);
}

static inline uint32_t step(const void *context, uint32_t sw)
{
	const struct relief *job = context;

	return sw == job->root ? LR_TREE_ARRIVES : job->links[exit_of(job, sw)].peer;
}

static void aim_at(struct relief *job, uint32_t dest)
{
	job->entries = job->setup->lft + job->input->dest_lid[dest];
	job->root = job->input->dest_switch[dest];
	job->lids = 1U << job->input->dest_lmc[dest];
}

/* Finds the flows to the LID at hand, and adds them to the loads if asked. */
static void survey(struct relief *job, bool loading)
{
	struct lr_lid_tree *tree = &job->tree;
	const uint32_t *hosts = job->fabric.hosts;

	lr_lid_tree_begin(tree);
	for (uint32_t sw = 0; sw < job->input->switch_count; sw++) {
		job->flow[sw] = (int32_t)hosts[sw];
		if (hosts[sw])
			lr_lid_tree_reach(tree, sw, step, job);
	}
	for (uint32_t i = tree->count; --i;) {
		struct link *link = &job->links[exit_of(job, tree->order[i])];

		job->flow[link->peer] += job->flow[tree->order[i]];
		if (loading)
			link->load += job->flow[tree->order[i]];
	}
}

static inline double share_of_limit(const struct relief *job, uint32_t link, int32_t added)
{
	return (job->links[link].load + added) * job->links[link].per_pair * job->per_limit;
}

static void load_route(struct relief *job, uint32_t link, int32_t flow)
{
	for (; link != LR_NONE; link = exit_of(job, job->links[link].peer)) {
		job->links[link].load += flow;
		job->flow[job->links[link].peer] += flow;
	}
}

/* Of the route that starts with a link. It stops at `enough`. */
static double price_route(struct relief *job, uint32_t link, int32_t flow, double enough)
{
	double price = 0;

	for (; link != LR_NONE && price < enough; link = exit_of(job, job->links[link].peer)) {
		double share = share_of_limit(job, link, flow);

		for (uint32_t i = 0; i < SQUARINGS; i++)
			share *= share;
		price += HOP_PRICE + share;
		job->work++;
	}
	return price;
}

static bool is_entered_from_above(const struct relief *job, uint32_t sw)
{
	const struct lr_input *input = job->input;

	for (uint32_t link = input->first_link[sw]; link < input->first_link[sw + 1]; link++)
		if (!job->links[link].down &&
		    exit_of(job, job->links[link].peer) == input->link_reverse[link])
			return true;
	return false;
}

static uint32_t count_hops(const struct relief *job, uint32_t link)
{
	uint32_t hops = 0;

	for (; link != LR_NONE; link = exit_of(job, job->links[link].peer))
		hops++;
	return hops;
}

static bool has_no_drawback(const struct relief *job, uint32_t sw, uint32_t link)
{
	const struct lr_input *input = job->input;

	return count_hops(job, link) <= count_hops(job, exit_of(job, sw)) &&
	       !memchr(job->entries + (size_t)sw * input->lid_count + 1, input->link_port[link],
		       job->lids - 1);
}

static void move(struct relief *job, uint32_t sw)
{
	const struct lr_input *input = job->input;
	uint32_t old = exit_of(job, sw), choice = old;
	int32_t flow = job->flow[sw];
	bool may_climb = !job->links[old].down || !is_entered_from_above(job, sw);

	load_route(job, old, -flow);

	double best = price_route(job, old, flow, INFINITY) - LEAST_GAIN;

	for (uint32_t link = input->first_link[sw]; link < input->first_link[sw + 1]; link++) {
		uint32_t onward = exit_of(job, job->links[link].peer);

		if (job->links[link].down ? onward != LR_NONE && !job->links[onward].down
					  : !may_climb)
			continue;

		double price = price_route(job, link, flow, best);

		if (price < best && (job->at_any_price || has_no_drawback(job, sw, link))) {
			best = price;
			choice = link;
		}
	}
	job->entries[(size_t)sw * input->lid_count] = input->link_port[choice];
	job->moved |= choice != old;
	load_route(job, choice, flow);
}

/* Parents go first: one entry then moves the most. */
static void relieve_lid(struct relief *job)
{
	survey(job, false);
	job->work += job->tree.count;
	job->hot[job->root] = false;
	for (uint32_t i = 1; i < job->tree.count; i++) {
		uint32_t sw = job->tree.order[i], link = exit_of(job, sw);

		job->hot[sw] = share_of_limit(job, link, 0) > 1 || job->hot[job->links[link].peer];
		if (!job->hot[sw] || !job->flow[sw] || price_route(job, link, 0, 1) < 1)
			continue;
		move(job, sw);
	}
}

static uint32_t list_hot_links(const struct relief *job, uint32_t *hot)
{
	uint32_t count = 0;

	for (uint32_t link = 0; link < job->input->link_count; link++)
		if (share_of_limit(job, link, 0) > 1)
			hot[count++] = link;
	return count;
}

static bool crosses_one_of(const struct relief *job, const uint32_t *hot, uint32_t count)
{
	for (const uint32_t *link = hot; link < hot + count; link++)
		if (exit_of(job, job->links[job->input->link_reverse[*link]].peer) == *link &&
		    share_of_limit(job, *link, 0) > 1)
			return true;
	return false;
}

static bool must_stop(const struct relief *job)
{
	return job->work > WORK ||
	       (job->setup->cancelled && job->setup->cancelled(job->setup->context));
}

static void run_pass(struct relief *job)
{
	uint32_t *hot = lr_alloc(job->input->link_count, sizeof(*hot));
	uint32_t count = list_hot_links(job, hot);

	for (uint32_t dest = 0; dest < job->input->dest_count && !must_stop(job); dest++) {
		aim_at(job, dest);
		if (lr_is_host(job->input, dest) && crosses_one_of(job, hot, count))
			relieve_lid(job);
	}
	free(hot);
}

static double find_peak(const struct relief *job)
{
	double peak = 0;

	for (uint32_t link = 0; link < job->input->link_count; link++)
		peak = fmax(peak, job->links[link].load * job->links[link].per_pair);
	return peak;
}

static void load_links(struct relief *job, const uint32_t *order)
{
	const struct lr_input *input = job->input;
	uint32_t *place = lr_ranks(order, input->switch_count);

	for (uint32_t link = 0; link < input->link_count; link++) {
		uint32_t peer = input->link_peer[link];

		job->links[link] = (struct link){
			.peer = peer,
			.per_pair = 1 / (float)input->link_mbps[link],
			.down = place[peer] > place[input->link_peer[input->link_reverse[link]]],
		};
	}
	free(place);
	for (uint32_t dest = 0; dest < input->dest_count; dest++) {
		aim_at(job, dest);
		if (lr_is_host(input, dest))
			survey(job, true);
	}
}

bool lr_relieve(const struct lr_search_setup *setup, const uint32_t *order, bool at_any_price)
{
	const struct lr_input *input = setup->input;
	struct relief job = {
		.setup = setup,
		.at_any_price = at_any_price,
		.input = input,
		.fabric = lr_search_fabric_new(input),
		.links = lr_alloc(input->link_count, sizeof(*job.links)),
		.tree = lr_lid_tree_new(input->switch_count),
		.flow = lr_alloc(input->switch_count, sizeof(*job.flow)),
		.hot = lr_alloc(input->switch_count, sizeof(*job.hot)),
	};

	load_links(&job, order);

	double bound = lr_least_peak(input), peak = find_peak(&job), stride = FIRST_STEP;

	while (peak > bound && stride > LAST_STEP && !must_stop(&job)) {
		double limit = fmax(bound, peak * (1 - stride)), halfway = (peak + limit) / 2;

		job.per_limit = 1 / limit;
		run_pass(&job);
		peak = find_peak(&job);
		if (peak > halfway)
			stride /= 2;
	}
	lr_search_fabric_clear(&job.fabric);
	lr_lid_tree_clear(&job.tree);
	free(job.links);
	free(job.flow);
	free(job.hot);
	return job.moved;
}
