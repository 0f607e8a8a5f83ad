#include "libroute/plan/completion.h"

#include <stdlib.h>
#include <string.h>

void lr_completion_init(struct lr_completion *completion, const struct lr_routes *usual, bool safe)
{
	const struct lr_topology *topology = usual->topology;
	size_t count = topology->switch_count;
	uint32_t *block = lr_alloc(5 * count, sizeof(*block));

	*completion = (struct lr_completion){
		.usual = usual,
		.lids = lr_alloc(topology->port_count, sizeof(uint32_t)),
		.exit = block,
		.hops = block + count,
		.fixed = block + 2 * count,
		.escape = block + 3 * count,
		.queue = block + 4 * count,
	};
	if (safe)
		completion->cdg = lr_cdg_keep_acyclic(lr_cdg_new(topology, LR_CABLES_ALL, NULL, 1),
						      NULL, 0, NULL);
}

void lr_completion_clear(struct lr_completion *completion)
{
	lr_cdg_free(completion->cdg);
	free(completion->lids);
	free(completion->exit);
}

/* Nobody waits for this, so a search for a cycle is never given up. */
bool lr_admit_turn(struct lr_completion *completion, uint32_t from, uint32_t to)
{
	struct lr_cdg *cdg = completion->cdg;

	if (!cdg || cdg->far[to] == LR_NONE)
		return true;
	if (!cdg->effort)
		lr_cdg_reconsider(cdg);
	return lr_cdg_admit(cdg, &(struct lr_turn){ from, to, LR_FROM_SOURCES }, 1);
}

/* The trunk that the usual routes take, or LR_NONE. */
static uint32_t usual_exit(const struct lr_routes *usual, uint32_t sw, uint32_t lid)
{
	uint8_t entry = lr_lft(usual, sw)[lid];

	return lr_next_switch(usual->topology, sw, entry) == LR_NONE
		       ? LR_NONE
		       : usual->topology->nodes[sw].first_port + entry;
}

void lr_admit_usual_turns(struct lr_completion *completion)
{
	const struct lr_routes *usual = completion->usual;

	for (uint32_t lid = 1; lid < usual->lid_count; lid++) {
		for (uint32_t sw = 0; sw < usual->topology->switch_count; sw++) {
			uint32_t from = usual_exit(usual, sw, lid);
			uint32_t to = from == LR_NONE
					      ? LR_NONE
					      : usual_exit(usual,
							   usual->topology->peer_switch[from], lid);

			if (to != LR_NONE)
				lr_admit_turn(completion, from, to);
		}
	}
}

static uint32_t port_of_link(const struct lr_topology *topology, uint32_t sw, uint32_t link)
{
	return topology->nodes[sw].first_port + topology->link_port[link];
}

/* Both ways between a new cable of the tree and those that its switch has already. */
static bool admit_branch(struct lr_completion *completion, const bool *in_tree, uint32_t port)
{
	const struct lr_topology *topology = completion->usual->topology;
	const struct lr_port *ports = topology->ports;
	const struct lr_node *node = &topology->nodes[ports[port].node];

	for (uint32_t other = node->first_port; other <= node->first_port + node->port_count;
	     other++)
		if (in_tree[other] && !(lr_admit_turn(completion, ports[other].peer, port) &&
					lr_admit_turn(completion, ports[port].peer, other)))
			return false;
	return true;
}

bool lr_admit_spanning_tree(struct lr_completion *completion, uint32_t root)
{
	const struct lr_topology *topology = completion->usual->topology;
	bool *in_tree = lr_alloc(topology->port_count, sizeof(*in_tree));
	bool *reached = lr_alloc(topology->switch_count, sizeof(*reached));
	uint32_t *queue = completion->queue, count = 0;

	reached[queue[count++] = root] = true;
	for (uint32_t next = 0; next < count; next++) {
		uint32_t sw = queue[next];

		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			uint32_t port = port_of_link(topology, sw, l),
				 peer = topology->link_peer[l];

			if (reached[peer] || !admit_branch(completion, in_tree, port))
				continue;
			in_tree[port] = in_tree[topology->ports[port].peer] = true;
			reached[queue[count++] = peer] = true;
		}
	}
	free(reached);
	free(in_tree);
	return count == topology->switch_count;
}

static void attach(struct lr_completion *completion, uint32_t sw, uint32_t port, uint32_t hops)
{
	completion->exit[sw] = port;
	completion->hops[sw] = hops;
	completion->queue[completion->count++] = sw;
}

static bool try_exit(struct lr_completion *completion, uint32_t sw, uint32_t port)
{
	uint32_t next = completion->usual->topology->peer_switch[port];

	if (completion->exit[sw] != LR_NONE || completion->exit[next] == LR_NONE ||
	    !lr_admit_turn(completion, port, completion->exit[next]))
		return false;
	attach(completion, sw, port, completion->hops[next] + 1);
	return true;
}

/* Attaches who sends to the switches from `first` on in the queue, by a fixed or a usual entry. */
static void attach_senders(struct lr_completion *completion, uint32_t first, bool usual_too)
{
	const struct lr_topology *topology = completion->usual->topology;

	for (; first < completion->count; first++) {
		const struct lr_node *node = &topology->nodes[completion->queue[first]];

		for (uint32_t in = node->first_port; in <= node->first_port + node->port_count;
		     in++) {
			uint32_t sw = topology->peer_switch[in], port = topology->ports[in].peer;

			if (sw == LR_NONE)
				continue;
			if (completion->fixed[sw] == LR_NONE
				    ? usual_too && usual_exit(completion->usual, sw,
							      completion->lid) == port
				    : completion->fixed[sw] == port)
				try_exit(completion, sw, port);
		}
	}
}

static void start(struct lr_completion *completion, bool usual_too)
{
	const struct lr_topology *topology = completion->usual->topology;

	memset(completion->exit, 0xff, topology->switch_count * sizeof(*completion->exit));
	completion->count = 0;
	attach(completion, completion->target, topology->nodes[completion->target].first_port, 0);
	attach_senders(completion, 0, usual_too);
}

/* By the least used link to a switch that is `hops` away, of those whose turn is admitted. */
static bool attach_at(struct lr_completion *completion, uint32_t sw, uint32_t hops)
{
	const struct lr_topology *topology = completion->usual->topology;
	uint32_t ports[LR_MAX_PORTS], count = 0;

	for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
		uint32_t next = topology->link_peer[l], port = port_of_link(topology, sw, l), at;

		if (completion->exit[next] == LR_NONE || completion->hops[next] != hops)
			continue;
		for (at = count++; at && completion->lids[ports[at - 1]] > completion->lids[port];
		     at--)
			ports[at] = ports[at - 1];
		ports[at] = port;
	}
	for (uint32_t i = 0; i < count; i++)
		if (try_exit(completion, sw, ports[i]))
			return true;
	return false;
}

/* The nearest first. Returns whether all have a way. */
static bool attach_others(struct lr_completion *completion)
{
	uint32_t count = completion->usual->topology->switch_count;

	for (uint32_t hops = 0; hops < completion->count && completion->count < count; hops++)
		for (uint32_t sw = 0; sw < count; sw++)
			if (completion->exit[sw] == LR_NONE && attach_at(completion, sw, hops))
				attach_senders(completion, completion->count - 1, true);
	return completion->count == count;
}

/* The latest exit in the graph's order leaves the most turns open to others, at a cost in hops. */
static bool attach_by_rank(struct lr_completion *completion)
{
	const struct lr_cdg *cdg = completion->cdg;

	start(completion, false);
	for (uint32_t rank = cdg->channel_count; rank--;) {
		uint32_t port = cdg->by_rank[rank], next = cdg->far[port];

		if (next != LR_NONE && completion->exit[next] != LR_NONE &&
		    (next == completion->target || cdg->rank[completion->exit[next]] > rank))
			try_exit(completion, cdg->topology->ports[port].node, port);
	}
	return attach_others(completion);
}

bool lr_complete_lid(struct lr_completion *completion, uint32_t end, uint32_t lid,
		     const uint32_t *fixed)
{
	const struct lr_topology *topology = completion->usual->topology;
	size_t size = topology->switch_count * sizeof(*fixed);

	completion->lid = lid;
	completion->target = topology->ends[end].sw;
	memcpy(completion->fixed, fixed, size);
	for (bool escaping = false;; escaping = true) {
		start(completion, true);
		if (attach_others(completion))
			break;
		if (!escaping) {
			if (!completion->cdg || !attach_by_rank(completion))
				return false;
			memcpy(completion->escape, completion->exit, size);
			continue;
		}
		/* Only those that are stuck take the long ways, and then the rest try again. */
		for (uint32_t stuck = 0; stuck < topology->switch_count; stuck++)
			for (uint32_t sw = stuck;
			     completion->exit[stuck] == LR_NONE && sw != completion->target &&
			     completion->fixed[sw] == LR_NONE;
			     sw = topology->peer_switch[completion->fixed[sw]])
				completion->fixed[sw] = completion->escape[sw];
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		completion->lids[completion->exit[sw]]++;
	return true;
}
