/*
 * The length of the route from each switch to each other under the turn rule.
 *
 * A switch "climbs" to a destination if one of its shortest routes starts at an earlier switch.
 * A table cannot see where a packet came from, so no earlier switch may route through one that
 * climbs. Everyone is reached all the same: the earliest switch that does not climb is the
 * first of the order, or else its earlier neighbour would lead to an earlier such switch.
 */
#include "tree.h"

#include <string.h>

enum { WORDS = TILE / 64 };

/* One bit for each destination of a tile. */
struct bits {
	uint64_t word[WORDS];
};

/* The destinations that a switch reached in one round of the search. */
struct front {
	struct bits all;
	struct bits level; /* without climbing */
};

struct workspace {
	struct bits *unseen;
	struct front *fronts[2];
	uint64_t (*distances)[TILE / 8]; /* [switch]: close together while they are found */
	bool too_far;
};

struct survey {
	const struct tree *tree;
	uint32_t *neighbours;  /* each once, the earlier ones first */
	uint32_t *first;       /* [switch_count + 1] */
	uint32_t *first_later; /* [switch] */
	struct workspace *workspaces;
	uint64_t as_bytes[256]; /* each of eight bits as a byte of 0 or 1 */
};

static void list_neighbours(struct survey *survey)
{
	const struct tree *tree = survey->tree;
	const struct lr_input *in = tree->in;
	uint32_t *seen_by = TREE_ARRAY(tree, uint32_t, in->switch_count), count = 0;

	survey->neighbours = TREE_ARRAY(tree, uint32_t, in->link_count);
	survey->first = TREE_ARRAY(tree, uint32_t, in->switch_count + 1);
	survey->first_later = TREE_ARRAY(tree, uint32_t, in->switch_count);
	for (uint32_t sw = 0; sw < in->switch_count; sw++) {
		for (int later = 0; later < 2; later++) {
			survey->first_later[sw] = count;
			FOR_EACH_LINK (link, in, sw) {
				uint32_t peer = in->link_peer[link];

				if ((tree->place[peer] > tree->place[sw]) == later &&
				    seen_by[peer] != sw + 1) {
					seen_by[peer] = sw + 1;
					survey->neighbours[count++] = peer;
				}
			}
		}
		survey->first[sw + 1] = count;
	}
}

static bool any(const struct bits *bits)
{
	uint64_t sum = 0;

	for (int i = 0; i < WORDS; i++)
		sum |= bits->word[i];
	return sum;
}

static struct front advance(const struct survey *survey, uint32_t sw, const struct front *last,
			    struct bits *unseen)
{
	struct bits earlier = { { 0 } }, later = { { 0 } };
	struct front front;

	for (uint32_t n = survey->first[sw]; n < survey->first_later[sw]; n++)
#pragma GCC unroll 4
		for (int i = 0; i < WORDS; i++)
			earlier.word[i] |= last[survey->neighbours[n]].all.word[i];
	for (uint32_t n = survey->first_later[sw]; n < survey->first[sw + 1]; n++)
#pragma GCC unroll 4
		for (int i = 0; i < WORDS; i++)
			later.word[i] |= last[survey->neighbours[n]].level.word[i];
	for (int i = 0; i < WORDS; i++) {
		front.all.word[i] = (earlier.word[i] | later.word[i]) & unseen->word[i];
		front.level.word[i] = front.all.word[i] & ~earlier.word[i];
		unseen->word[i] &= ~front.all.word[i];
	}
	return front;
}

static void mark(const struct survey *survey, uint64_t *distance, uint64_t set, uint64_t value)
{
	if (!set)
		return;
#pragma GCC unroll 8
	for (int at = 0; at < 8; at++)
		distance[at] |= survey->as_bytes[set >> 8 * at & 0xff] * value;
}

static void record(const struct survey *survey, uint64_t *distance, const struct front *front,
		   uint32_t hops)
{
	for (int i = 0; i < WORDS; i++, distance += 8) {
		mark(survey, distance, front->level.word[i], 2 * hops);
		mark(survey, distance, front->all.word[i] & ~front->level.word[i], 2 * hops + 1);
	}
}

static void start_tile(const struct tree *tree, struct workspace *space, uint32_t first)
{
	uint32_t count = tree->in->switch_count;
	struct bits all = { { 0 } };

	memset(space->distances, 0, (size_t)count * TILE);
	memset(space->fronts[0], 0, count * sizeof(struct front));
	for (uint32_t sw = first; sw < count && sw < first + TILE; sw++) {
		set_add(all.word, sw - first);
		set_add(space->fronts[0][sw].all.word, sw - first);
		set_add(space->fronts[0][sw].level.word, sw - first);
	}
	for (uint32_t sw = 0; sw < count; sw++)
		for (int i = 0; i < WORDS; i++)
			space->unseen[sw].word[i] = all.word[i] & ~space->fronts[0][sw].all.word[i];
}

static void search_tile(void *context, uint32_t tile, uint32_t worker)
{
	const struct survey *survey = context;
	const struct tree *tree = survey->tree;
	struct workspace *space = &survey->workspaces[worker];
	bool unfinished = true;

	start_tile(tree, space, tile * TILE);
	for (uint32_t hops = 1; unfinished && hops <= MAX_HOPS && !tree_cancelled(tree); hops++) {
		const struct front *last = space->fronts[(hops - 1) % 2];
		struct front *next = space->fronts[hops % 2];

		unfinished = false;
		for (uint32_t sw = 0; sw < tree->in->switch_count; sw++) {
			if (!any(&space->unseen[sw])) {
				memset(&next[sw], 0, sizeof(*next));
				continue;
			}
			next[sw] = advance(survey, sw, last, &space->unseen[sw]);
			record(survey, space->distances[sw], &next[sw], hops);
			unfinished |= any(&space->unseen[sw]);
		}
	}
	for (size_t sw = 0; sw < tree->in->switch_count; sw++)
		memcpy(tree->distance + sw * tree->stride + (size_t)tile * TILE,
		       space->distances[sw], TILE);
	space->too_far |= unfinished;
}

bool tree_measure_distances(struct tree *tree)
{
	const struct lr_services *services = tree->services;
	uint32_t count = tree->in->switch_count, tiles = (count + TILE - 1) / TILE;
	struct survey survey = { .tree = tree };

	tree->stride = tiles * TILE;
	tree->distance = TREE_ARRAY(tree, uint8_t, (uint64_t)count * tree->stride);
	list_neighbours(&survey);
	for (uint32_t bits = 0; bits < 256; bits++)
		for (uint32_t bit = 0; bit < 8; bit++)
			((uint8_t *)&survey.as_bytes[bits])[bit] = bits >> bit & 1;
	survey.workspaces = TREE_ARRAY(tree, struct workspace, services->workers);
	for (uint32_t i = 0; i < services->workers; i++) {
		survey.workspaces[i].distances =
			services->scratch(services->host, (uint64_t)count * TILE);
		survey.workspaces[i].unseen = TREE_ARRAY(tree, struct bits, count);
		survey.workspaces[i].fronts[0] = TREE_ARRAY(tree, struct front, count);
		survey.workspaces[i].fronts[1] = TREE_ARRAY(tree, struct front, count);
	}
	services->parallel_for(services->host, tiles, search_tile, &survey);
	for (uint32_t i = 0; i < services->workers; i++)
		if (survey.workspaces[i].too_far)
			return tree_decline(tree, "a route would cross more than %u cables",
					    MAX_HOPS);
	return true;
}
