#include "libroute/topology/shape.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>

enum { MAX_LEVELS = 8 };

struct climb {
	struct lr_shape *shape;
	uint32_t *depth; /* [switch]: layers from the full leaves, or LR_NONE */
	uint32_t *queue; /* by depth */
	uint32_t count;
	bool *hanging;	  /* [switch]: reached from above, as an empty leaf is */
	uint32_t *shared; /* [switch]: scratch, zero between uses */
	uint32_t *seen;	  /* [switch]: scratch, for marks that are never used twice */
	uint32_t mark;
};

static bool has_more_hosts_than_neighbours(const struct lr_shape *shape, uint32_t sw)
{
	uint32_t theirs = 0, trunks = 0;

	LR_FOR_EACH_TRUNK (shape->topology, sw, port, peer) {
		theirs += shape->hosts[peer];
		trunks++;
	}
	return shape->hosts[sw] * trunks > theirs;
}

/* How many hosts the switch of the median host has. */
static uint32_t count_hosts(struct lr_shape *shape)
{
	const struct lr_topology *topology = shape->topology;
	uint32_t on_such[LR_MAX_PORTS + 1] = { 0 }, usual = 0;

	for (uint32_t end = 0; end < topology->first_end[topology->switch_count]; end++)
		shape->hosts[topology->ends[end].sw] += topology->ends[end].kind == LR_DEST_HOST;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		on_such[shape->hosts[sw]] += shape->hosts[sw];
	for (uint32_t sum = 0; 2 * sum < topology->host_count && usual < LR_MAX_PORTS;)
		sum += on_such[++usual];
	return usual;
}

/* A core with one stray cable to a leaf is no spine: most of its neighbours are. */
static bool belongs_higher(const struct climb *climb, uint32_t sw)
{
	uint32_t beside = 0, below = 0;

	LR_FOR_EACH_TRUNK (climb->shape->topology, sw, port, peer) {
		beside += climb->depth[peer] == climb->depth[sw];
		below += climb->depth[peer] < climb->depth[sw];
	}
	return beside > 2 * below;
}

/* Adds the layer above queue[first..]. */
static void add_layer(struct climb *climb, uint32_t first)
{
	uint32_t start = climb->count, kept = start;

	for (uint32_t i = first; i < start; i++)
		LR_FOR_EACH_TRUNK (climb->shape->topology, climb->queue[i], port, peer)
			if (climb->depth[peer] == LR_NONE) {
				climb->depth[peer] = climb->depth[climb->queue[i]] + 1;
				climb->queue[climb->count++] = peer;
			}
	for (uint32_t i = start; i < climb->count; i++)
		climb->shared[climb->queue[i]] = belongs_higher(climb, climb->queue[i]);
	for (uint32_t i = start; i < climb->count; i++) {
		uint32_t sw = climb->queue[i];

		if (climb->shared[sw])
			climb->depth[sw] = LR_NONE;
		else
			climb->queue[kept++] = sw;
		climb->shared[sw] = 0;
	}
	climb->count = kept;
}

/* Lists each switch once that is `step` away from `sw` in `rank`. */
static uint32_t neighbours(struct climb *climb, const uint32_t *rank, uint32_t sw, int step,
			   uint32_t found[LR_MAX_PORTS])
{
	uint32_t count = 0;

	climb->mark++;
	LR_FOR_EACH_TRUNK (climb->shape->topology, sw, port, peer)
		if (rank[peer] == rank[sw] + step && climb->seen[peer] != climb->mark) {
			climb->seen[peer] = climb->mark;
			found[count++] = peer;
		}
	return count;
}

/*
 * Of the switches one `step` back from those in `via`, the one that most of them lead to. With
 * `families`, only the first of a family counts.
 */
static uint32_t most_shared(struct climb *climb, const uint32_t *rank, const uint32_t *via,
			    uint32_t via_count, const uint32_t *families, uint32_t *shared)
{
	uint32_t below[LR_MAX_PORTS], best = LR_NONE;

	*shared = 0;
	for (uint32_t i = 0; i < via_count; i++)
		for (uint32_t j = neighbours(climb, rank, via[i], -1, below); j--;)
			if ((!families || families[below[j]] == below[j]) &&
			    ++climb->shared[below[j]] > *shared)
				*shared = climb->shared[best = below[j]];
	for (uint32_t i = 0; i < via_count; i++)
		LR_FOR_EACH_TRUNK (climb->shape->topology, via[i], port, peer)
			climb->shared[peer] = 0;
	return best;
}

/* A switch that only joins what something below has joined already stands beside that. */
static void place(struct climb *climb, uint32_t sw)
{
	uint32_t *level = climb->shape->level;
	uint32_t before[LR_MAX_PORTS], hanging = 0, shared, from = 0;
	uint32_t count = climb->depth[sw] ? neighbours(climb, climb->depth, sw, -1, before) : 0;

	for (uint32_t i = 0; i < count; i++)
		hanging += climb->hanging[before[i]];
	most_shared(climb, climb->depth, before, climb->depth[sw] > 1 ? count : 0, NULL, &shared);
	climb->hanging[sw] = 2 * LR_MAX(hanging, shared) > count;
	for (uint32_t i = 0; i < count; i++)
		from = LR_MAX(from, level[before[i]]);
	if (count)
		level[sw] = climb->hanging[sw] ? from - (from > 0) : from + 1;
}

/* Small switches for management hosts get a few uplinks by design. */
static bool is_full_member(const struct lr_shape *shape, uint32_t sw)
{
	return shape->level[sw] || 2 * shape->hosts[sw] >= shape->usual_hosts;
}

/* Those with the most parents found the families, since damage only takes parents away. */
static void find_families(struct climb *climb)
{
	struct lr_shape *shape = climb->shape;
	uint32_t count = shape->topology->switch_count, parents[LR_MAX_PORTS], shared;
	struct lr_keyed *order = lr_alloc(count, sizeof(*order));
	uint32_t *parent_count = lr_alloc(count, sizeof(*parent_count));

	for (uint32_t sw = 0; sw < count; sw++) {
		parent_count[sw] = neighbours(climb, shape->level, sw, 1, parents);
		order[sw] = (struct lr_keyed){ LR_MAX_PORTS - parent_count[sw], sw };
	}
	lr_sort_keyed(order, count);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = order[i].index;
		uint32_t own = neighbours(climb, shape->level, sw, 1, parents);
		uint32_t head =
			most_shared(climb, shape->level, parents, own, shape->family, &shared);
		bool joins = head != LR_NONE && (2 * shared >= parent_count[head] ||
						 (shared == own && is_full_member(shape, sw)));

		shape->family[sw] = joins ? head : sw;
	}
	free(parent_count);
	free(order);
}

static void judge_shape(struct lr_shape *shape)
{
	const struct lr_topology *topology = shape->topology;
	uint32_t trunks = 0, astray = 0, between_leaves = 0, leaf_hosts = 0, top = 0;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		top = LR_MAX(top, shape->level[sw]);
		leaf_hosts += shape->level[sw] ? 0 : shape->hosts[sw];
		LR_FOR_EACH_TRUNK (topology, sw, port, peer) {
			if (peer < sw)
				continue;
			trunks++;
			astray += !lr_is_parent(shape, sw, peer) && !lr_is_parent(shape, peer, sw);
			between_leaves += !shape->level[sw] && !shape->level[peer];
		}
	}

	uint32_t few = LR_MAX(trunks / 16, LR_MIN(trunks / 5, 2));

	shape->layered = top && top < MAX_LEVELS && between_leaves <= few &&
			 4 * leaf_hosts >= 3 * topology->host_count;
	shape->tree = shape->layered && astray <= few;
}

struct lr_shape lr_shape_find(const struct lr_topology *topology)
{
	uint32_t count = topology->switch_count;
	struct lr_shape shape = { .topology = topology,
				  .level = lr_alloc(count, sizeof(uint32_t)),
				  .family = lr_none_array(count),
				  .hosts = lr_alloc(count, sizeof(uint32_t)) };
	struct climb climb = { .shape = &shape,
			       .depth = lr_none_array(count),
			       .queue = lr_alloc(count, sizeof(uint32_t)),
			       .hanging = lr_alloc(count, sizeof(bool)),
			       .shared = lr_alloc(count, sizeof(uint32_t)),
			       .seen = lr_alloc(count, sizeof(uint32_t)) };

	shape.usual_hosts = count_hosts(&shape);
	for (uint32_t sw = 0; sw < count; sw++)
		if (is_full_member(&shape, sw) && has_more_hosts_than_neighbours(&shape, sw)) {
			climb.depth[sw] = 0;
			climb.queue[climb.count++] = sw;
		}
	for (uint32_t first = 0; first < climb.count;) {
		uint32_t next = climb.count;

		add_layer(&climb, first);
		first = next;
	}
	for (uint32_t i = 0; i < climb.count; i++)
		place(&climb, climb.queue[i]);
	judge_shape(&shape);
	if (shape.layered)
		find_families(&climb);
	free(climb.seen);
	free(climb.shared);
	free(climb.hanging);
	free(climb.queue);
	free(climb.depth);
	return shape;
}

void lr_shape_clear(struct lr_shape *shape)
{
	free(shape->level);
	free(shape->family);
	free(shape->hosts);
}
