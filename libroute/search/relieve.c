/*
 * Unlike the turn search, this knows only the loads of links and looks only at routes that cross
 * one above a limit. That is fast enough for the largest trees.
 */
#include "libroute/search/relieve.h"

#include "libroute/search/fabric.h"
#include "libroute/topology/sets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A pass aims this far below the busiest link; after one that fails, half as far. */
static const double FIRST_STEP = 0.12, LAST_STEP = 0.01;
/* A link at the limit costs 1. */
static const double HOP_PRICE = 0.01, LEAST_GAIN = 0.05;

enum {
	SQUARINGS = 5,
	BLOCK = 64,	      /* LIDs whose flows are found together */
	WORK = 1 << 26,	      /* links priced: a few tenths of a second */
	EASY_WORK = WORK / 8, /* beyond that, LR_NEAR_LEAST_PEAK will do */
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

	const uint32_t *order;
	bool *descends;	   /* [switch]: it has a link down */
	uint32_t *dest_of; /* [LID]: the host whose base LID it is, or LR_NONE */
	/* [block of LIDs * switch_count + switch]: the hosts that it sends for. Moves keep it up.
	 */
	uint16_t (*all_flows)[BLOCK];

	/* The LID at hand. */
	uint16_t (*flows)[BLOCK]; /* [switch], of its block */
	uint8_t *entries;
	uint32_t slot, lids;
	uint32_t *queue;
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

/* LR_NONE at the host's own switch. */
static inline uint32_t exit_of(const struct relief *job, uint32_t sw)
{
	return lr_link_of_entry(&job->fabric, sw, job->entries[(size_t)sw * job->input->lid_count]);
}

static void turn_to_block(struct relief *job, uint32_t first_lid)
{
	job->flows = job->all_flows + (size_t)first_lid / BLOCK * job->input->switch_count;
}

static void pass_flows_on(struct relief *job, uint32_t sw, uint32_t first_lid, bool down)
{
	const uint8_t *entries = job->setup->lft + (size_t)sw * job->input->lid_count + first_lid;
	const uint32_t *link_of = job->fabric.link_of_port + job->fabric.first_port[sw];
	const uint16_t *flows = job->flows[sw];
	uint64_t slots = 0;

	for (uint64_t slot = 0; slot < BLOCK; slot++)
		slots |= (uint64_t)(flows[slot] != 0) << slot;
	for (; slots; slots &= slots - 1) {
		uint32_t slot = __builtin_ctzll(slots), index = link_of[entries[slot]];

		if (index == LR_NONE || job->links[index].down != down)
			continue;
		job->flows[job->links[index].peer][slot] += flows[slot];
		job->links[index].load += flows[slot];
	}
}

/* Up from the last switch, then down from the first: each flow is whole when it moves on. */
static void find_flows(struct relief *job, uint32_t first_lid)
{
	uint32_t count = job->input->switch_count;
	uint16_t sends[BLOCK];

	turn_to_block(job, first_lid);
	for (uint32_t slot = 0; slot < BLOCK; slot++)
		sends[slot] = job->dest_of[first_lid + slot] != LR_NONE;
	for (size_t sw = 0; sw < count; sw++) {
		uint16_t hosts = (uint16_t)job->fabric.hosts[sw];

		__builtin_prefetch(job->setup->lft + sw * job->input->lid_count + first_lid);
		for (uint32_t slot = 0; slot < BLOCK; slot++)
			job->flows[sw][slot] = sends[slot] * hosts;
	}
	for (uint32_t i = count; i--;)
		pass_flows_on(job, job->order[i], first_lid, false);
	for (uint32_t i = 0; i < count; i++)
		if (job->descends[job->order[i]])
			pass_flows_on(job, job->order[i], first_lid, true);
}

static inline double share_of_limit(const struct relief *job, uint32_t link, int32_t added)
{
	return (job->links[link].load + added) * job->links[link].per_pair * job->per_limit;
}

static void load_route(struct relief *job, uint32_t link, int32_t flow)
{
	for (; link != LR_NONE; link = exit_of(job, job->links[link].peer)) {
		job->links[link].load += flow;
		job->flows[job->links[link].peer][job->slot] += flow;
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
	int32_t flow = job->flows[sw][job->slot];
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

/* Moves the flow of a switch, or else those that join it there, until a link has cooled. */
static void relieve_subtree(struct relief *job, uint32_t top, uint32_t hot)
{
	const struct lr_input *input = job->input;
	uint32_t count = 1;

	job->queue[0] = top;
	for (uint32_t i = 0; i < count && share_of_limit(job, hot, 0) > 1; i++) {
		uint32_t sw = job->queue[i], old = exit_of(job, sw);

		move(job, sw);
		if (exit_of(job, sw) != old || job->flows[sw][job->slot] == job->fabric.hosts[sw])
			continue;
		/* One that has moved within the subtree is met again, so the queue can fill. */
		for (uint32_t link = input->first_link[sw]; link < input->first_link[sw + 1];
		     link++)
			if (count < input->switch_count &&
			    job->flows[job->links[link].peer][job->slot] &&
			    exit_of(job, job->links[link].peer) == input->link_reverse[link])
				job->queue[count++] = job->links[link].peer;
	}
}

static void relieve_link(struct relief *job, uint32_t hot, uint32_t first_lid)
{
	const struct lr_input *input = job->input;
	uint32_t sw = job->links[input->link_reverse[hot]].peer;
	const uint8_t *entries = job->setup->lft + (size_t)sw * input->lid_count + first_lid;

	for (uint32_t slot = 0; slot < BLOCK && share_of_limit(job, hot, 0) > 1; slot++) {
		if (entries[slot] != input->link_port[hot] || !job->flows[sw][slot])
			continue;
		job->entries = job->setup->lft + first_lid + slot;
		job->slot = slot;
		job->lids = 1U << input->dest_lmc[job->dest_of[first_lid + slot]];
		relieve_subtree(job, sw, hot);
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

static bool must_stop(const struct relief *job)
{
	return job->work > WORK ||
	       (job->setup->cancelled && job->setup->cancelled(job->setup->context));
}

static void run_pass(struct relief *job)
{
	uint32_t *hot = lr_alloc(job->input->link_count, sizeof(*hot)), count = 0;

	for (uint32_t lid = 0; lid < job->input->lid_count && !must_stop(job); lid += BLOCK) {
		/* A move can heat another link, but to look for those costs more than a block. */
		if (lid / BLOCK % 16 == 0)
			count = list_hot_links(job, hot);
		turn_to_block(job, lid);
		for (uint32_t i = 0; i < count; i++)
			relieve_link(job, hot[i], lid);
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
		uint32_t peer = input->link_peer[link],
			 sw = input->link_peer[input->link_reverse[link]];

		job->links[link] = (struct link){
			.peer = peer,
			.per_pair = 1 / (float)input->link_mbps[link],
			.down = place[peer] > place[sw],
		};
		job->descends[sw] |= job->links[link].down;
	}
	free(place);
	for (uint32_t dest = 0; dest < input->dest_count; dest++)
		if (lr_is_host(input, dest))
			job->dest_of[input->dest_lid[dest]] = dest;
	for (uint32_t lid = 0; lid < input->lid_count; lid += BLOCK)
		find_flows(job, lid);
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
		.order = order,
		.descends = lr_alloc(input->switch_count, sizeof(*job.descends)),
		.dest_of = lr_none_array(input->lid_count),
		.all_flows = lr_resize(NULL, (size_t)input->lid_count / BLOCK * input->switch_count,
				       sizeof(*job.all_flows)),
		.queue = lr_alloc(input->switch_count, sizeof(*job.queue)),
	};

	load_links(&job, order);

	double bound = lr_least_peak(input), peak = find_peak(&job), stride = FIRST_STEP;

	while (peak > bound * (job.work > EASY_WORK ? LR_NEAR_LEAST_PEAK : 1) &&
	       stride > LAST_STEP && !must_stop(&job)) {
		double limit = fmax(bound, peak * (1 - stride)), halfway = (peak + limit) / 2;

		job.per_limit = 1 / limit;
		run_pass(&job);
		peak = find_peak(&job);
		if (peak > halfway)
			stride /= 2;
	}
	lr_search_fabric_clear(&job.fabric);
	free(job.links);
	free(job.descends);
	free(job.dest_of);
	free(job.all_flows);
	free(job.queue);
	return job.moved;
}
