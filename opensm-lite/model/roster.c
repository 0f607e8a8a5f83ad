#include "model/roster.h"

#include <stdlib.h>
#include <string.h>

static int order_of(uint64_t one, uint64_t other)
{
	return (one > other) - (one < other);
}

int roster_compare_nodes(const void *one, const void *other)
{
	const struct roster_node *a = one, *b = other;

	return order_of(a->guid, b->guid);
}

int roster_compare_cables(const void *one, const void *other)
{
	const struct roster_cable *a = one, *b = other;

	if (a->node_guid != b->node_guid)
		return order_of(a->node_guid, b->node_guid);
	if (a->port != b->port)
		return a->port - b->port;
	return a->peer_guid != b->peer_guid ? order_of(a->peer_guid, b->peer_guid)
					    : a->peer_port - b->peer_port;
}

const struct roster_node *roster_find(const struct roster *roster, uint64_t guid)
{
	struct roster_node key;

	key.guid = guid;
	return roster->node_count ? bsearch(&key, roster->nodes, roster->node_count, sizeof(key),
					    roster_compare_nodes)
				  : NULL;
}

struct run {
	const char *at;
	uint32_t left;
};

struct merger {
	size_t size;
	int (*compare)(const void *one, const void *other);
};

static void *sorted_copy(const struct merger *merger, const void *rows, uint32_t count)
{
	void *copy = lr_copy(rows, count, merger->size);

	qsort(copy, count, merger->size, merger->compare);
	return copy;
}

/* Passes the rows up to that key. Returns whether it was among them. */
static bool pass(const struct merger *merger, struct run *run, const void *key)
{
	bool found = false;

	for (int order; run->left && (order = merger->compare(run->at, key)) <= 0; run->left--) {
		found |= !order;
		run->at += merger->size;
	}
	return found;
}

static void *merge(const struct merger *merger, struct run held, struct run saved,
		   struct run removed, uint32_t *count)
{
	char *rows = lr_resize(NULL, (size_t)held.left + saved.left, merger->size);
	void *saved_copy = sorted_copy(merger, saved.at, saved.left);
	void *removed_copy = sorted_copy(merger, removed.at, removed.left);

	saved.at = saved_copy;
	removed.at = removed_copy;
	while (held.left || saved.left) {
		bool is_saved =
			saved.left && (!held.left || merger->compare(saved.at, held.at) <= 0);
		const char *row = is_saved ? saved.at : held.at;

		if (is_saved) {
			pass(merger, &saved, row);
			pass(merger, &held, row);
		} else {
			held = (struct run){ row + merger->size, held.left - 1 };
		}
		if (is_saved || !pass(merger, &removed, row))
			memcpy(rows + (*count)++ * merger->size, row, merger->size);
	}
	free(saved_copy);
	free(removed_copy);
	return rows;
}

static struct run nodes_of(const struct roster *roster)
{
	return (struct run){ (const char *)roster->nodes, roster->node_count };
}

static struct run cables_of(const struct roster *roster)
{
	return (struct run){ (const char *)roster->cables, roster->cable_count };
}

struct roster roster_apply(const struct roster *roster, const struct roster_change *change)
{
	const struct merger nodes = { sizeof(struct roster_node), roster_compare_nodes };
	const struct merger cables = { sizeof(struct roster_cable), roster_compare_cables };
	struct roster next = { 0 };

	next.nodes = merge(&nodes, nodes_of(roster), nodes_of(&change->saved),
			   nodes_of(&change->removed), &next.node_count);
	next.cables = merge(&cables, cables_of(roster), cables_of(&change->saved),
			    cables_of(&change->removed), &next.cable_count);
	return next;
}

void roster_clear(struct roster *roster)
{
	free(roster->nodes);
	free(roster->cables);
	*roster = (struct roster){ 0 };
}

/* The room is the next power of two. */
static void *append(void *rows, uint32_t *count, const void *row, size_t size)
{
	if (!(*count & (*count - 1)))
		rows = lr_resize(rows, *count ? 2 * (size_t)*count : 1, size);
	memcpy((char *)rows + (*count)++ * size, row, size);
	return rows;
}

void roster_add_node(struct roster *list, const struct roster_node *node)
{
	list->nodes = append(list->nodes, &list->node_count, node, sizeof(*node));
}

void roster_add_cable(struct roster *list, const struct roster_cable *cable)
{
	list->cables = append(list->cables, &list->cable_count, cable, sizeof(*cable));
}

bool roster_change_is_empty(const struct roster_change *change)
{
	return !change->saved.node_count && !change->saved.cable_count &&
	       !change->removed.node_count && !change->removed.cable_count;
}

void roster_change_clear(struct roster_change *change)
{
	roster_clear(&change->saved);
	roster_clear(&change->removed);
}

struct lr_node roster_describe(const struct roster_node *node)
{
	struct lr_node described = { .guid = node->guid,
				     .type = LR_MIN(node->type, LR_NODE_ROUTER),
				     .port_count = LR_MIN(node->port_count, LR_MAX_PORTS) };

	lr_clean_text(described.name, LR_NAME_SIZE, node->name, sizeof(node->name));
	return described;
}
