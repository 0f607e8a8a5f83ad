/* Routes multicast groups, and proves the trees. */
#include "libroute/multicast/trees.h"
#include "libroute/proof/verify.h"

#include <errno.h>
#include <stdlib.h>

/* Roots to try where there is no switch order. */
enum { MAX_ATTEMPTS = 64 };

struct flood {
	const struct lr_multicast *multicast;
	uint32_t *reached;  /* [switch]: by which flood last */
	uint32_t *arrivals; /* the ports that the packet came in by */
	uint32_t number;
};

/* Sends a packet through the tables; returns false if it comes to any switch twice. */
static bool flood_from(struct flood *flood, uint16_t mlid, const struct lr_end *sender)
{
	const struct lr_topology *topology = flood->multicast->topology;
	uint32_t count = 0;

	flood->reached[sender->sw] = ++flood->number;
	flood->arrivals[count++] = topology->nodes[sender->sw].first_port + sender->switch_port;
	for (uint32_t i = 0; i < count; i++) {
		const struct lr_port *in = &topology->ports[flood->arrivals[i]];
		const struct lr_branch *branch = lr_find_branch(flood->multicast, in->node, mlid);

		for (uint32_t number = branch ? lr_branch_next(branch, 1) : LR_NONE;
		     number != LR_NONE; number = lr_branch_next(branch, number + 1)) {
			uint32_t peer = lr_node_port(topology, in->node, number)->peer;

			if (number == in->number || peer >= lr_switch_port_count(topology))
				continue;
			if (flood->reached[topology->ports[peer].node] == flood->number)
				return false;
			flood->reached[topology->ports[peer].node] = flood->number;
			flood->arrivals[count++] = peer;
		}
	}
	return true;
}

/* The flood from one receiver must reach all others, and the last member's must come back. */
static bool delivers(struct flood *flood, const struct lr_group *group)
{
	const struct lr_end *first = NULL, *last = NULL;

	for (uint32_t i = 0; i < group->member_count; i++) {
		const struct lr_end *end =
			lr_member_end(flood->multicast->topology, &group->members[i]);

		last = end ? end : last;
		if (!end || !group->members[i].receives)
			continue;
		if (!first && !flood_from(flood, group->mlid, first = end))
			return false;

		const struct lr_branch *branch =
			lr_find_branch(flood->multicast, end->sw, group->mlid);

		if (flood->reached[end->sw] != flood->number || !branch ||
		    lr_branch_next(branch, end->switch_port) != end->switch_port)
			return false;
	}
	return !first ||
	       (flood_from(flood, group->mlid, last) && flood->reached[first->sw] == flood->number);
}

static int prove_delivery(const struct lr_multicast *multicast, const struct lr_group *groups,
			  uint32_t group_count, struct lr_error *error)
{
	struct flood flood = {
		.multicast = multicast,
		.reached = lr_alloc(multicast->topology->switch_count, sizeof(uint32_t)),
		.arrivals = lr_alloc(multicast->topology->switch_count, sizeof(uint32_t)),
	};
	int status = 0;

	for (uint32_t g = 0, split = 0; g < group_count && !status; g++) {
		if (split < multicast->split_count && multicast->split[split] == groups[g].mlid)
			split++;
		else if (!delivers(&flood, &groups[g]))
			status =
				lr_fail(error, -EINVAL,
					"the tree for MLID 0x%04x does not reach each member once: "
					"report this as a bug",
					groups[g].mlid);
	}
	free(flood.arrivals);
	free(flood.reached);
	return status;
}

static int prove_no_loop(const struct lr_routes *routes, const struct lr_multicast *multicast,
			 struct lr_error *error)
{
	struct lr_error cause;

	if (lr_verify_multicast(routes, multicast, &cause))
		return lr_fail(error, -EDEADLK,
			       "no multicast tree is safe beside the routes of engine %s: choose "
			       "one that gives a switch order, such as updn (%s)",
			       routes->engine, cause.text);
	return 0;
}

static int check_mlids(const struct lr_group *groups, uint32_t group_count, struct lr_error *error)
{
	bool used[UINT16_MAX - LR_FIRST_MLID] = { false };

	for (uint32_t g = 0; g < group_count; g++) {
		uint16_t mlid = groups[g].mlid;

		if (mlid < LR_FIRST_MLID || mlid == UINT16_MAX || used[mlid - LR_FIRST_MLID])
			return lr_fail(error, -EINVAL,
				       "0x%04x is no MLID, or is that of two groups", mlid);
		used[mlid - LR_FIRST_MLID] = true;
	}
	return 0;
}

/* Tree orders cover all hosts, so that they stay the same when one joins a group. */
static bool *list_needed(const struct lr_topology *topology, const struct lr_group *groups,
			 uint32_t group_count)
{
	bool *needed = lr_alloc(topology->switch_count, sizeof(*needed));

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		needed[sw] = lr_count_hosts(topology, sw);
	for (uint32_t g = 0; g < group_count; g++) {
		for (uint32_t i = 0; i < groups[g].member_count; i++) {
			const struct lr_end *end = lr_member_end(topology, &groups[g].members[i]);

			if (end)
				needed[end->sw] = true;
		}
	}
	return needed;
}

int lr_route_multicast(const struct lr_routes *routes, const struct lr_group *groups,
		       uint32_t group_count, const struct lr_multicast *previous,
		       struct lr_multicast **multicast, struct lr_error *error)
{
	uint32_t attempts = LR_MAX(LR_MIN(routes->topology->switch_count, MAX_ATTEMPTS), 1);
	int status = check_mlids(groups, group_count, error);
	struct lr_error cause; /* of an attempt; a later one may succeed */

	*multicast = NULL;
	if (status)
		return status;

	bool *needed =
		routes->switch_order ? NULL : list_needed(routes->topology, groups, group_count);

	if (routes->switch_order)
		attempts = 1;
	for (uint32_t i = 0; i < attempts && !*multicast; i++) {
		uint32_t attempt = ((previous ? previous->attempt : 0) + i) % attempts;
		struct lr_tree_orders tree_orders;

		if (lr_tree_orders_init(&tree_orders, routes, needed, attempt) ||
		    i + 1 == attempts) {
			struct lr_multicast *trees = lr_build_trees(routes->topology, &tree_orders,
								    groups, group_count, previous);

			trees->attempt = attempt;
			status = prove_delivery(trees, groups, group_count, &cause);
			if (!status && trees->branch_count)
				status = prove_no_loop(routes, trees, &cause);
			if (status)
				lr_multicast_unref(trees);
			else
				*multicast = trees;
		}
		lr_tree_orders_clear(&tree_orders);
	}
	free(needed);
	if (status)
		*error = cause;
	return status;
}
