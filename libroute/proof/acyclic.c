#include "libroute/proof/acyclic.h"

#include "libroute/proof/rows.h"

#include <stdlib.h>
#include <string.h>

/* Columns looked at between two calls of lr_cdg_reconsider: a few tenths of a second. */
enum { SEARCH_EFFORT = 100000000 };

struct dependency {
	uint32_t from, to; /* channels */
	uint32_t row, column;
};

static bool rank_channels(struct lr_cdg *cdg)
{
	uint32_t *waiting = cdg->found;
	uint32_t count = 0, next;

	for (uint32_t channel = 0; channel < cdg->channel_count; channel++)
		for (struct lr_successors list = lr_cdg_successors(cdg, channel);
		     (next = lr_next_successor(&list)) != LR_NONE;)
			waiting[next]++;
	for (uint32_t channel = 0; channel < cdg->channel_count; channel++)
		if (!waiting[channel])
			cdg->by_rank[count++] = channel;
	for (uint32_t rank = 0; rank < count; rank++) {
		cdg->rank[cdg->by_rank[rank]] = rank;
		for (struct lr_successors list = lr_cdg_successors(cdg, cdg->by_rank[rank]);
		     (next = lr_next_successor(&list)) != LR_NONE;)
			if (!--waiting[next])
				cdg->by_rank[count++] = next;
	}
	return count == cdg->channel_count;
}

struct lr_cdg *lr_cdg_keep_acyclic(struct lr_cdg *cdg, const uint8_t *const *lfts,
				   uint32_t lid_count, const struct lr_multicast *multicast)
{
	cdg->uses = lr_alloc((size_t)cdg->row_count * cdg->columns, sizeof(*cdg->uses));
	cdg->rank = lr_alloc(cdg->channel_count, sizeof(*cdg->rank));
	cdg->by_rank = lr_alloc(cdg->channel_count, sizeof(*cdg->by_rank));
	cdg->found = lr_alloc(cdg->channel_count, sizeof(*cdg->found));
	cdg->seen = lr_alloc(cdg->channel_count, sizeof(*cdg->seen));
	lr_cdg_reconsider(cdg);
	if (multicast)
		lr_cdg_add_multicast(cdg, multicast, cdg->sls);
	if (lid_count)
		lr_count_rows(cdg, lfts, lid_count);
	if (rank_channels(cdg))
		return cdg;
	lr_cdg_free(cdg);
	return NULL;
}

uint32_t lr_list_tree_turns(const struct lr_topology *topology, const uint8_t *tree, uint32_t link,
			    struct lr_turn *turns)
{
	uint32_t sw = topology->link_peer[topology->link_reverse[link]], count = 0;
	uint32_t first_port = topology->nodes[sw].first_port;
	uint32_t port = first_port + topology->link_port[link];

	for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
		uint32_t other = first_port + topology->link_port[l];

		if (!tree[l] && !tree[topology->link_reverse[l]])
			continue;
		turns[count++] = (struct lr_turn){ topology->ports[other].peer, port, LR_FROM_ANY };
		turns[count++] = (struct lr_turn){ topology->ports[port].peer, other, LR_FROM_ANY };
	}
	return count;
}

void lr_cdg_reserve_backbone(struct lr_cdg *cdg, const uint8_t *backbone)
{
	const struct lr_topology *topology = cdg->topology;

	for (uint32_t in = 0; in < topology->link_count; in++) {
		uint32_t back = topology->link_reverse[in], sw = topology->link_peer[in];
		uint32_t first_port = topology->nodes[sw].first_port;
		struct lr_turn turn = {
			topology->ports[first_port + topology->link_port[back]].peer,
			.input = LR_FROM_ANY
		};

		for (uint32_t out = topology->first_link[sw];
		     backbone[in] && out < topology->first_link[sw + 1]; out++) {
			turn.to = first_port + topology->link_port[out];
			if (backbone[out] && out != back)
				lr_cdg_admit(cdg, &turn, 1);
		}
	}
}

struct lr_cdg *lr_cdg_acyclic_of(const struct lr_routes *routes)
{
	const uint8_t **lfts = lr_list_lfts(routes);
	struct lr_cdg *cdg =
		lr_cdg_keep_acyclic(lr_cdg_least(routes->topology, LR_CABLES_ALL, routes->vl_map,
						 lr_routes_sls(routes)),
				    lfts, routes->lid_count, NULL);

	if (cdg && routes->link_rank)
		lr_cdg_rank_links(cdg, routes->link_rank);
	if (cdg && routes->backbone)
		lr_cdg_reserve_backbone(cdg, routes->backbone);
	free(lfts);
	return cdg;
}

/* Lists and marks what `start` leads to, up to the rank of `goal`; stops once that is marked. */
static uint32_t search(struct lr_cdg *cdg, uint32_t start, uint32_t goal)
{
	uint32_t count = 0, done = 0;

	cdg->found[count++] = start;
	cdg->seen[start] = true;
	for (; done < count && !cdg->seen[goal]; done++) {
		struct lr_successors list = lr_cdg_successors(cdg, cdg->found[done]);

		for (uint32_t next; (next = lr_next_successor(&list)) != LR_NONE;) {
			if (!cdg->seen[next] && cdg->rank[next] <= cdg->rank[goal]) {
				cdg->seen[next] = true;
				cdg->found[count++] = next;
			}
		}
	}
	cdg->effort -= LR_MIN((uint64_t)done * (cdg->columns / cdg->vl_count), cdg->effort);
	return count;
}

/* Moves what is marked behind all others of these ranks (Marchetti-Spaccamela et al., 1996). */
static void move_behind(struct lr_cdg *cdg, uint32_t low, uint32_t high)
{
	uint32_t moved = 0;

	for (uint32_t rank = low; rank <= high; rank++) {
		uint32_t channel = cdg->by_rank[rank];

		if (cdg->seen[channel])
			cdg->found[moved++] = channel;
		else
			cdg->by_rank[rank - moved] = channel;
	}
	memcpy(&cdg->by_rank[high + 1 - moved], cdg->found, moved * sizeof(uint32_t));
	for (uint32_t rank = low; rank <= high; rank++)
		cdg->rank[cdg->by_rank[rank]] = rank;
	cdg->effort -= LR_MIN(high - low, cdg->effort);
}

static __attribute__((noinline)) bool make_room(struct lr_cdg *cdg, uint32_t from, uint32_t to)
{
	uint32_t count = search(cdg, to, from);
	bool cycle = cdg->seen[from];

	if (!cycle)
		move_behind(cdg, cdg->rank[to], cdg->rank[from]);
	for (uint32_t i = 0; i < count; i++)
		cdg->seen[cdg->found[i]] = false;
	return !cycle;
}

/* Counts one use more or less. Only the first and the last change the graph. */
static inline void use(struct lr_cdg *cdg, const struct dependency *dependency, bool more)
{
	uint32_t *uses = &cdg->uses[(size_t)dependency->row * cdg->columns + dependency->column];
	_Atomic uint64_t *word =
		&cdg->next[(size_t)dependency->row * cdg->words + dependency->column / 64];

	if (more ? !(*uses)++ : !--*uses)
		atomic_store_explicit(word, *word ^ UINT64_C(1) << dependency->column % 64,
				      memory_order_relaxed);
}

static inline bool fits(struct lr_cdg *cdg, const struct dependency *dependency)
{
	if (!lr_cdg_is_legal(cdg, dependency->from, dependency->to))
		return false;
	if (cdg->rank[dependency->from] < cdg->rank[dependency->to])
		return true;

	uint64_t *refused =
		&cdg->refused[(size_t)dependency->row * cdg->words + dependency->column / 64];
	uint64_t bit = UINT64_C(1) << dependency->column % 64;

	if (!(*refused & bit) && cdg->effort && make_room(cdg, dependency->from, dependency->to))
		return true;
	*refused |= bit;
	return false;
}

enum { MOST_DEPENDENCIES = LR_SL_COUNT * LR_VL_DROP };

static inline uint32_t list_dependencies(const struct lr_cdg *cdg, const struct lr_turn *turn,
					 struct dependency list[MOST_DEPENDENCIES])
{
	const struct lr_port *ports = cdg->topology->ports;
	uint32_t number = turn->to - cdg->topology->nodes[cdg->far[turn->from]].first_port;
	uint32_t row = cdg->first_row[turn->from], count = 0;

	if (!cdg->map) {
		list[0] = (struct dependency){ turn->from, turn->to, row, number };
		return 1;
	}
	for (uint32_t sls = cdg->sls; sls; sls &= sls - 1) {
		uint8_t sl = __builtin_ctz(sls);
		uint32_t onward =
			lr_cdg_vls(cdg, ports[ports[turn->from].peer].number, turn->to, sl);

		for (uint32_t vls = onward ? lr_cdg_vls(cdg, turn->input, turn->from, sl) : 0; vls;
		     vls &= vls - 1)
			list[count++] = (struct dependency){
				.from = turn->from * cdg->vl_count + __builtin_ctz(vls),
				.to = turn->to * cdg->vl_count + __builtin_ctz(onward),
				.row = row + __builtin_ctz(vls),
				.column = number * cdg->vl_count + __builtin_ctz(onward),
			};
	}
	return count;
}

bool lr_cdg_admit(struct lr_cdg *cdg, const struct lr_turn *turns, uint32_t count)
{
	struct dependency list[MOST_DEPENDENCIES];

	for (uint32_t t = 0; t < count; t++) {
		uint32_t length = list_dependencies(cdg, &turns[t], list), taken = 0;

		while (taken < length && fits(cdg, &list[taken]))
			use(cdg, &list[taken++], true);
		if (taken == length)
			continue;
		while (taken--)
			use(cdg, &list[taken], false);
		lr_cdg_release(cdg, turns, t);
		return false;
	}
	return true;
}

void lr_cdg_release(struct lr_cdg *cdg, const struct lr_turn *turns, uint32_t count)
{
	struct dependency list[MOST_DEPENDENCIES];

	for (uint32_t t = 0; t < count; t++)
		for (uint32_t left = list_dependencies(cdg, &turns[t], list); left--;)
			use(cdg, &list[left], false);
}

void lr_cdg_empty(struct lr_cdg *cdg)
{
	memset(cdg->uses, 0, (size_t)cdg->row_count * cdg->columns * sizeof(*cdg->uses));
	for (size_t word = 0; word < (size_t)cdg->row_count * cdg->words; word++)
		cdg->next[word] = 0;
	lr_cdg_reconsider(cdg);
}

void lr_cdg_reconsider(struct lr_cdg *cdg)
{
	free(cdg->refused);
	cdg->refused = lr_alloc((size_t)cdg->row_count * cdg->words, sizeof(*cdg->refused));
	cdg->effort = SEARCH_EFFORT;
}
