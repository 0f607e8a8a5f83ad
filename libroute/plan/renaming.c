#include "libroute/plan/renaming.h"

#include "libroute/plan/completion.h"
#include "libroute/repair/carry.h"
#include "libroute/tables/figures.h"
#include "libroute/topology/sets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The fewest LIDs are a graph colouring, and room for the other routes is as hard to find. */
enum { MOST_LIDS = 128, ORDERS_TRIED = 64, TREES_TRIED = 16 };

/* A path's LID, as an offset, while it has none; and while the LID at hand will not have it. */
enum { WAITING = MOST_LIDS, EVICTED };

struct renamer {
	const struct lr_routes *usual;
	const struct lr_topology *topology;
	const struct lr_path_table *table;
	struct lr_renaming *result;
	struct lr_error *error;
	struct lr_completion completion;
	bool sparing;	      /* a path that the usual routes hold stays on its LID */
	uint32_t *first_path; /* [end_count + 1] */
	uint32_t *order;      /* of the paths, end by end */
	uint8_t *offset;      /* [path] */
	uint32_t *fixed;      /* [switch]: its exit for the LID at hand, or LR_NONE */
	uint32_t *fixed_by;   /* [switch]: the first path that takes it */
	bool *done;	      /* [LID] */
	uint32_t most_lids;
};

static const uint32_t *hops_of(const struct renamer *renamer, uint32_t path)
{
	return renamer->table->hops + renamer->table->paths[path].first_hop;
}

static void blame(struct renamer *renamer, uint32_t path)
{
	struct lr_renaming *result = renamer->result;

	for (uint32_t i = 0; i < result->fault_count; i++)
		if (result->at_fault[i] == path)
			return;
	result->at_fault = lr_resize(result->at_fault, result->fault_count + 1, sizeof(uint32_t));
	result->at_fault[result->fault_count++] = path;
}

static uint32_t find_turn(const struct renamer *renamer, uint32_t from, uint32_t to)
{
	for (uint32_t path = 0;; path++)
		for (uint32_t i = 1; i < renamer->table->paths[path].hop_count; i++)
			if (hops_of(renamer, path)[i - 1] == from &&
			    hops_of(renamer, path)[i] == to)
				return path;
}

static int check_deadlock(struct renamer *renamer)
{
	struct lr_cdg *cdg = lr_cdg_new(renamer->topology, LR_CABLES_ALL, NULL, 1);
	struct lr_channel *cycle = NULL;

	for (uint32_t path = 0; path < renamer->table->count; path++)
		for (uint32_t i = 1; i < renamer->table->paths[path].hop_count; i++)
			lr_cdg_add(cdg, (struct lr_channel){ hops_of(renamer, path)[i - 1], 0 },
				   renamer->topology->ports[hops_of(renamer, path)[i]].number, 0);

	uint32_t length = lr_cdg_find_cycle(cdg, &cycle);

	for (uint32_t i = 0; i < length; i++)
		blame(renamer, find_turn(renamer, cycle[i].port, cycle[(i + 1) % length].port));
	free(cycle);
	lr_cdg_free(cdg);
	renamer->result->deadlocks = length;
	return length ? lr_fail(renamer->error, -EDEADLK,
				"the path table can deadlock, in a credit loop of %u cables",
				length)
		      : 0;
}

/* The earlier path that leaves one of its switches by another exit, or LR_NONE. */
static uint32_t find_conflict(const struct renamer *renamer, uint32_t path)
{
	for (uint32_t i = 0; i < renamer->table->paths[path].hop_count; i++) {
		uint32_t port = hops_of(renamer, path)[i], sw = renamer->topology->ports[port].node;

		if (renamer->fixed[sw] != LR_NONE && renamer->fixed[sw] != port)
			return renamer->fixed_by[sw];
	}
	return LR_NONE;
}

/* Gives a LID the paths that it has, and each waiting one that agrees. Returns how many still wait.
 */
static uint32_t fill(struct renamer *renamer, uint32_t end, uint8_t offset)
{
	uint32_t waiting = 0;

	memset(renamer->fixed, 0xff, renamer->topology->switch_count * sizeof(*renamer->fixed));
	for (uint32_t at = renamer->first_path[end]; at < renamer->first_path[end + 1]; at++) {
		uint32_t path = renamer->order[at];
		bool wanted = renamer->offset[path] == offset || renamer->offset[path] == WAITING;

		if (wanted)
			renamer->offset[path] =
				find_conflict(renamer, path) == LR_NONE ? offset : WAITING;
		waiting += renamer->offset[path] >= WAITING;
		for (uint32_t i = 0;
		     renamer->offset[path] == offset && i < renamer->table->paths[path].hop_count;
		     i++) {
			uint32_t port = hops_of(renamer, path)[i];
			uint32_t sw = renamer->topology->ports[port].node;

			if (renamer->fixed[sw] == LR_NONE)
				renamer->fixed_by[sw] = path;
			renamer->fixed[sw] = port;
		}
	}
	return waiting;
}

/* How many LIDs the paths to an end take in their order, up to one more than any port has. */
static uint32_t count_lids(struct renamer *renamer, uint32_t end)
{
	uint32_t first = renamer->first_path[end], count = 1;

	memset(renamer->offset + first, WAITING, renamer->first_path[end + 1] - first);
	while (count <= MOST_LIDS && fill(renamer, end, count - 1))
		count++;
	return count;
}

/* The place in the order of the first path that is left without one of so many LIDs. */
static uint32_t first_beyond(const struct renamer *renamer, uint32_t end, uint32_t lids)
{
	uint32_t at = renamer->first_path[end];

	while (renamer->offset[renamer->order[at]] < lids)
		at++;
	return at;
}

/* Finds an order in which first fit does with the LIDs there are: who is left over goes first. */
static int order_paths(struct renamer *renamer, uint32_t end)
{
	uint32_t lids = 1U << renamer->topology->ends[end].lmc, first = renamer->first_path[end];
	uint32_t *order = renamer->order, needed = count_lids(renamer, end), least = needed;

	for (uint32_t round = 0; needed > lids && round < ORDERS_TRIED; round++) {
		uint32_t at = first_beyond(renamer, end, lids), path = order[at];

		memmove(order + first + 1, order + first, (at - first) * sizeof(*order));
		order[first] = path;
		needed = count_lids(renamer, end);
		least = LR_MIN(least, needed);
	}
	renamer->most_lids = LR_MAX(renamer->most_lids, needed);
	if (needed <= lids)
		return 0;

	uint32_t left_over = order[first_beyond(renamer, end, lids)];

	for (uint32_t offset = 0; offset < lids; offset++) {
		fill(renamer, end, offset);
		blame(renamer, find_conflict(renamer, left_over));
	}
	blame(renamer, left_over);
	return lr_fail(renamer->error, -ENOSPC, "the paths to %s need %u LIDs, and it has %u%s",
		       lr_end_label(renamer->topology, end).text, least, lids,
		       renamer->topology->ends[end].kind == LR_DEST_HOST && least <= MOST_LIDS
			       ? ": raise --lmc"
			       : "");
}

static uint8_t *path_lid(const struct lr_routes *routes, uint32_t source, uint32_t end)
{
	return &routes->path_lid[(size_t)source * routes->topology->end_count + end];
}

/* Marks the LIDs by which the hosts that have no given path reach an end. */
static bool find_usual_lids(struct renamer *renamer, uint32_t end, bool used[MOST_LIDS])
{
	bool *given = lr_alloc(renamer->topology->switch_count, sizeof(*given)), any = false;

	for (uint32_t path = renamer->first_path[end]; path < renamer->first_path[end + 1]; path++)
		given[renamer->table->paths[path].source] = true;
	given[renamer->topology->ends[end].sw] = true;
	for (uint32_t sw = 0; sw < renamer->topology->switch_count; sw++)
		if (!given[sw] && lr_count_hosts(renamer->topology, sw))
			any = used[*path_lid(renamer->result->routes, sw, end)] = true;
	free(given);
	return any;
}

static bool is_usual(const struct renamer *renamer, uint32_t path, uint32_t lid)
{
	for (uint32_t i = 0; i < renamer->table->paths[path].hop_count; i++) {
		const struct lr_port *port = &renamer->topology->ports[hops_of(renamer, path)[i]];

		if (lr_lft(renamer->usual, port->node)[lid] != port->number)
			return false;
	}
	return true;
}

static bool complete(struct renamer *renamer, uint32_t end, uint32_t lid)
{
	const struct lr_topology *topology = renamer->topology;
	const struct lr_end *to = &topology->ends[end];

	if (!lr_complete_lid(&renamer->completion, end, lid, renamer->fixed))
		return false;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		lr_lft(renamer->result->routes, sw)[lid] =
			sw == to->sw ? to->switch_port
				     : topology->ports[renamer->completion.exit[sw]].number;
	return renamer->done[lid] = true;
}

/* A path on the LID at hand that may be in the way: best one beside a switch that is stuck. */
static uint32_t find_obstacle(const struct renamer *renamer)
{
	const struct lr_topology *topology = renamer->topology;
	uint32_t obstacle = LR_NONE;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		if (renamer->fixed[sw] == LR_NONE)
			continue;
		obstacle = renamer->fixed_by[sw];
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			if (renamer->completion.exit[topology->link_peer[l]] == LR_NONE)
				return obstacle;
	}
	return obstacle;
}

/* Evicts paths until the LID can be completed around the rest. */
static bool lay_lid(struct renamer *renamer, uint32_t end, uint8_t offset)
{
	for (;;) {
		fill(renamer, end, offset);
		if (!memchr(renamer->offset + renamer->first_path[end], offset,
			    renamer->first_path[end + 1] - renamer->first_path[end]) ||
		    complete(renamer, end, renamer->topology->ends[end].lid + offset))
			return true;

		uint32_t obstacle = find_obstacle(renamer);

		if (obstacle == LR_NONE)
			return false;
		renamer->offset[obstacle] = EVICTED;
	}
}

/* The given paths take first the LIDs that no other pair uses. */
static bool lay_paths(struct renamer *renamer, uint32_t end)
{
	const struct lr_end *to = &renamer->topology->ends[end];
	uint32_t first = renamer->first_path[end], bound = renamer->first_path[end + 1];
	uint32_t lids = 1U << to->lmc;
	bool used[MOST_LIDS] = { false }, laid = true;

	find_usual_lids(renamer, end, used);
	for (uint32_t path = first; path < bound; path++) {
		renamer->offset[path] = WAITING;
		for (uint32_t offset = lids; renamer->sparing && offset--;)
			if (used[offset] && is_usual(renamer, path, to->lid + offset))
				renamer->offset[path] = offset;
	}
	for (uint32_t step = 0; laid && step < 2 * lids; step++) {
		uint32_t offset = step < lids ? step : step - lids;

		if (used[offset] == (step >= lids))
			laid = lay_lid(renamer, end, offset);
		for (uint32_t path = first; path < bound; path++)
			renamer->offset[path] = LR_MIN(renamer->offset[path], WAITING);
	}
	for (uint32_t path = first; path < bound; path++) {
		if (renamer->offset[path] == WAITING)
			blame(renamer, path);
		else
			*path_lid(renamer->result->routes, renamer->table->paths[path].source,
				  end) = renamer->offset[path];
	}
	return laid && !renamer->result->fault_count;
}

static bool lay_all(struct renamer *renamer)
{
	const struct lr_topology *topology = renamer->topology;
	struct lr_renaming *result = renamer->result;

	result->fault_count = 0;
	result->routes = lr_routes_new(renamer->usual->topology, renamer->usual->lid_count);
	result->routes->path_lid = lr_alloc(topology->switch_count, topology->end_count);
	lr_carry_path_lids(result->routes, renamer->usual);
	memset(renamer->done, 0, LR_LID_LIMIT * sizeof(*renamer->done));
	for (uint32_t end = 0; end < topology->end_count; end++)
		if (renamer->first_path[end] < renamer->first_path[end + 1] &&
		    !lay_paths(renamer, end))
			return false;
	memset(renamer->fixed, 0xff, topology->switch_count * sizeof(*renamer->fixed));
	for (uint32_t end = 0; end < topology->end_count; end++) {
		const struct lr_end *to = &topology->ends[end];

		for (uint32_t lid = to->lid; to->lid && lid < to->lid + (1U << to->lmc); lid++)
			if (!renamer->done[lid] && !complete(renamer, end, lid))
				return false;
	}
	return true;
}

/* With a `root`, the turns of a spanning tree are reserved; -EAGAIN if none grows from there. */
static int attempt(struct renamer *renamer, bool safe, uint32_t root)
{
	struct lr_completion *completion = &renamer->completion;
	int status = -EAGAIN;

	lr_completion_init(completion, renamer->usual, safe);
	for (uint32_t path = 0; path < renamer->table->count; path++)
		for (uint32_t i = 1; i < renamer->table->paths[path].hop_count; i++)
			lr_admit_turn(completion, hops_of(renamer, path)[i - 1],
				      hops_of(renamer, path)[i]);
	if (root == LR_NONE || lr_admit_spanning_tree(completion, root)) {
		if (renamer->sparing)
			lr_admit_usual_turns(completion);
		status = lay_all(renamer) ? 0 : -ENOSPC;
	}
	lr_completion_clear(completion);
	if (status) {
		lr_routes_unref(renamer->result->routes);
		renamer->result->routes = NULL;
	}
	return status;
}

/* The first two attempts keep the most of the usual routes; the later ones leave the most room. */
static int find_room(struct renamer *renamer, bool safe)
{
	uint32_t trees = 0;

	renamer->sparing = true;
	if (!attempt(renamer, safe, LR_NONE))
		return 0;
	for (uint32_t root = 0; root < renamer->topology->switch_count && trees < TREES_TRIED;
	     root++) {
		int status = attempt(renamer, safe, root);

		if (!status)
			return 0;
		trees += status != -EAGAIN;
		renamer->sparing = !trees;
	}
	renamer->sparing = false;
	if (!attempt(renamer, safe, LR_NONE))
		return 0;
	return lr_fail(
		renamer->error, -ENOSPC,
		"no routes were found from all switches to every LID that close no credit loop "
		"with the path table%s",
		renamer->result->fault_count ? "; a higher --lmc may help" : "");
}

static void add_to_figure(struct lr_routes *routes, const char *name, int64_t more)
{
	lr_set_figure(routes, name, lr_figure(routes, name) + more);
}

/* Where the table covers every pair, what the engine said of its own paths no longer holds. */
static void set_figures(struct renamer *renamer)
{
	struct lr_routes *routes = renamer->result->routes;
	bool others = false, used[MOST_LIDS];
	int64_t renamed = 0, lmc = 0;

	for (uint32_t end = 0; end < renamer->topology->end_count && !others; end++)
		others = renamer->topology->ends[end].kind == LR_DEST_HOST &&
			 find_usual_lids(renamer, end, used);
	for (uint32_t i = 0; !others && i < routes->figure_count; i++)
		if (!strncmp(routes->figures[i].name, "conflicts_", strlen("conflicts_")))
			routes->figures[i].value = 0;
	for (uint32_t path = 0; path < renamer->table->count; path++)
		renamed += renamer->offset[path] != 0;
	while (1U << lmc < renamer->most_lids)
		lmc++;
	add_to_figure(routes, "conflicts_found", renamed);
	add_to_figure(routes, "conflicts_renamed", renamed);
	lr_set_figure(routes, "lmc_needed",
		      LR_MAX(lmc, others ? lr_figure(routes, "lmc_needed") : 0));
	lr_set_figure(routes, "lids_used", lr_count_lids_used(routes, false));
	lr_set_figure(routes, "paths_given", renamer->table->count);
}

int lr_rename_paths(const struct lr_routes *usual, const struct lr_path_table *table, bool safe,
		    struct lr_renaming *result, struct lr_error *error)
{
	const struct lr_topology *topology = usual->topology;
	struct renamer renamer = {
		.usual = usual,
		.topology = topology,
		.table = table,
		.result = result,
		.error = error,
		.first_path = lr_alloc(topology->end_count + 1, sizeof(uint32_t)),
		.order = lr_sets_new(table->count),
		.offset = lr_alloc(table->count, sizeof(uint8_t)),
		.fixed = lr_alloc(topology->switch_count, sizeof(uint32_t)),
		.fixed_by = lr_alloc(topology->switch_count, sizeof(uint32_t)),
		.done = lr_alloc(LR_LID_LIMIT, sizeof(bool)),
	};

	*result = (struct lr_renaming){ 0 };
	for (uint32_t end = 0, path = 0; end < topology->end_count; end++) {
		while (path < table->count && table->paths[path].end == end)
			path++;
		renamer.first_path[end + 1] = path;
	}

	int status = safe ? check_deadlock(&renamer) : 0;

	for (uint32_t end = 0; !status && end < topology->end_count; end++)
		status = order_paths(&renamer, end);
	if (!status)
		status = find_room(&renamer, safe);
	if (!status) {
		lr_carry_labels(result->routes, usual);
		free(result->routes->vl_by_port_kind);
		result->routes->vl_by_port_kind = NULL;
		result->routes->repairer = 0;
		result->routes->policy_sls = usual->policy_sls;
		set_figures(&renamer);
	}
	free(renamer.first_path);
	free(renamer.order);
	free(renamer.offset);
	free(renamer.fixed);
	free(renamer.fixed_by);
	free(renamer.done);
	return status;
}

void lr_renaming_clear(struct lr_renaming *result)
{
	lr_routes_unref(result->routes);
	free(result->at_fault);
	*result = (struct lr_renaming){ 0 };
}
