#include "columns.h"

#include <assert.h>
#include <string.h>

void columns_init(struct columns *columns, const struct router *router)
{
	uint32_t count = router->ranking.count;

	*columns = (struct columns){
		.router = router,
		.queue = fabric_array(&router->fabric, count, sizeof(uint32_t)),
		.onward = fabric_array(&router->fabric, count, sizeof(uint32_t)),
	};
}

static struct entry *open_column(struct columns *columns)
{
	uint32_t count = columns->router->ranking.count;
	struct entry **column = &columns->at[columns->count++];

	if (!*column)
		*column = fabric_array(&columns->router->fabric, count, sizeof(**column));
	memset(*column, 0xff, count * sizeof(**column));
	(*column)[columns->target].hops = 0;
	return *column;
}

static uint32_t count_hops(struct entry *column, const uint32_t *head, uint32_t rank)
{
	if (column[rank].hops == LR_NONE)
		column[rank].hops = 1 + count_hops(column, head, head[column[rank].arc]);
	return column[rank].hops;
}

void columns_start(struct columns *columns, uint32_t target, uint32_t base_lid)
{
	const struct ranking *ranking = &columns->router->ranking;
	struct entry *base;

	columns->target = target;
	columns->count = 0;
	base = open_column(columns);
	for (uint32_t rank = 0; rank < ranking->count; rank++)
		if (rank != target)
			base[rank].arc = router_arc(columns->router, rank, base_lid);
	for (uint32_t rank = 0; rank < ranking->count; rank++)
		count_hops(base, ranking->head, rank);
}

static bool goes_up(const struct entry *entry)
{
	return entry->arc != LR_NONE && !arc_descends(entry->arc);
}

/* Reserves the shortest way down from the root that passes no switch that routes up. */
static bool reserve_descent(struct columns *columns, struct entry *column)
{
	const struct ranking *ranking = &columns->router->ranking;
	uint32_t *onward = columns->onward;
	uint32_t tail = 0;

	memset(onward, 0xff, ranking->count * sizeof(*onward));
	columns->queue[tail++] = columns->target;
	for (uint32_t next = 0; next < tail && onward[0] == LR_NONE; next++) {
		const uint32_t *cables = &ranking->first_cable[columns->queue[next]];

		for (uint32_t arc = 2 * cables[0]; arc < 2 * cables[1]; arc += 2) {
			uint32_t upper = ranking->head[arc];

			if (onward[upper] != LR_NONE || goes_up(&column[upper]))
				continue;
			onward[upper] = arc + 1;
			columns->queue[tail++] = upper;
		}
	}
	if (columns->target && onward[0] == LR_NONE)
		return false;
	for (uint32_t rank = 0, arc; (arc = column[rank].reserved) != LR_NONE;
	     rank = ranking->head[arc])
		column[rank].reserved = LR_NONE;
	for (uint32_t rank = 0; rank != columns->target; rank = ranking->head[onward[rank]])
		column[rank].reserved = onward[rank];
	return true;
}

/* A path fits if the first entry that it meets takes it on legally, and in as few hops. */
static bool try_column(struct columns *columns, struct entry *column, const struct path *path,
		       bool is_new)
{
	const uint32_t *head = columns->router->ranking.head;
	uint32_t rank = path->source, fresh = 0;
	bool blocks_root = is_new;

	for (; column[rank].hops == LR_NONE; rank = head[path->arcs[fresh++]])
		blocks_root |= column[rank].reserved != LR_NONE && !arc_descends(path->arcs[fresh]);
	if (fresh + column[rank].hops > path->hops ||
	    (fresh && arc_descends(path->arcs[fresh - 1]) && goes_up(&column[rank])))
		return false;
	for (uint32_t hop = 0; hop < fresh; hop++) {
		struct entry *entry = &column[head[path->arcs[hop] ^ 1]];

		entry->arc = path->arcs[hop];
		entry->hops = fresh - hop + column[rank].hops;
	}
	if (!blocks_root || reserve_descent(columns, column))
		return true;
	/* The root can always come down by way of the top of a single path. */
	assert(!is_new);
	while (fresh--) {
		struct entry *entry = &column[head[path->arcs[fresh] ^ 1]];

		entry->arc = entry->hops = LR_NONE;
	}
	return false;
}

uint32_t columns_lay(struct columns *columns, const struct path *path)
{
	for (uint32_t column = 0; column < MOST_COLUMNS; column++) {
		bool is_new = column == columns->count;

		if (try_column(columns, is_new ? open_column(columns) : columns->at[column], path,
			       is_new))
			return column;
	}
	return MOST_COLUMNS;
}

static void lay_descent(struct entry *column, const uint32_t *head)
{
	for (uint32_t rank = 0; column[rank].hops == LR_NONE; rank = head[column[rank].arc])
		column[rank].arc = column[rank].reserved;
	count_hops(column, head, 0);
}

/* Takes the arc if it gives a shorter way, or one as short over a cheaper arc. */
static void offer(struct entry *entry, const float *cost, uint32_t arc, uint32_t hops)
{
	if (hops < entry->hops || (hops == entry->hops && cost[arc] < cost[entry->arc])) {
		entry->arc = arc;
		entry->hops = hops;
	}
}

/* Going up is always legal. Going down is, into a switch that is settled on going down. */
static bool may_enter(const struct entry *next, uint32_t arc)
{
	return next->hops != LR_NONE && !(arc_descends(arc) && goes_up(next));
}

/* The base LID's exit is balanced already, so a switch keeps it unless that costs hops. */
void columns_complete(struct columns *columns, uint32_t index)
{
	const struct router *router = columns->router;
	const struct ranking *ranking = &router->ranking;
	const uint32_t *first_link = router->fabric.input->first_link;
	struct entry *column = columns->at[index];

	lay_descent(column, ranking->head);
	for (uint32_t rank = 1; rank < ranking->count; rank++) {
		const uint32_t *links = &first_link[ranking->order[rank]];
		const struct entry *base = &columns->at[0][rank], *next;

		if (column[rank].hops != LR_NONE)
			continue;
		next = &column[ranking->head[base->arc]];
		if (may_enter(next, base->arc) && next->hops < base->hops) {
			offer(&column[rank], router->cost, base->arc, next->hops + 1);
			continue;
		}
		for (uint32_t link = links[0]; link < links[1]; link++) {
			uint32_t arc = router->link_arc[link];

			next = &column[ranking->head[arc]];
			if (may_enter(next, arc))
				offer(&column[rank], router->cost, arc, next->hops + 1);
		}
	}
}
