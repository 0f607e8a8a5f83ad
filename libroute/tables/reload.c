#include "libroute/tables/reload.h"

#include "libroute/tables/score.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

struct reload {
	const struct lr_routes *before, *after;
	uint64_t *loads;
	uint32_t *seen; /* [switch]: for which LID it was last listed */
	uint32_t *moved;
};

/* Every index means the same in both, and so does every DLID. */
static bool differ_in_trunks_only(const struct lr_routes *a, const struct lr_routes *b)
{
	const struct lr_topology *topology = a->topology, *rest = b->topology;

	return topology->port_count == rest->port_count && topology->end_count == rest->end_count &&
	       topology->host_count == rest->host_count && a->lid_count == b->lid_count &&
	       (a->path_lid && b->path_lid
			? !memcmp(a->path_lid, b->path_lid,
				  (size_t)topology->switch_count * topology->end_count)
			: a->path_lid == b->path_lid);
}

/* The switches, keyed by LID. */
static struct lr_keyed *list_changes(const struct lr_routes *before, const struct lr_routes *after,
				     uint32_t *count)
{
	struct lr_keyed *changes = lr_alloc(1, sizeof(*changes));
	uint32_t capacity = 1;

	*count = 0;
	for (uint32_t sw = 0; sw < before->topology->switch_count; sw++) {
		const uint8_t *old = lr_lft(before, sw), *new = lr_lft(after, sw);
		uint32_t bound = memcmp(old, new, before->lid_count) ? before->lid_count : 0;

		for (uint32_t lid = 0; lid < bound; lid++) {
			if (old[lid] == new[lid])
				continue;
			changes = lr_grow(changes, *count, &capacity, sizeof(*changes));
			changes[(*count)++] = (struct lr_keyed){ lid, sw };
		}
	}
	lr_sort_keyed(changes, *count);
	return changes;
}

static void load_way(uint64_t *loads, const struct lr_routes *routes, uint32_t sw, uint32_t lid,
		     int64_t pairs)
{
	const struct lr_topology *topology = routes->topology;

	for (uint32_t next;
	     (next = lr_next_switch(topology, sw, lr_lft(routes, sw)[lid])) != LR_NONE; sw = next)
		loads[topology->nodes[sw].first_port + lr_lft(routes, sw)[lid]] += pairs;
}

/* The first `count` of `moved` have a new entry. Their traffic moves, and all that came to them. */
static void move_lid(struct reload *reload, uint32_t to, uint32_t lid, uint32_t count)
{
	const struct lr_routes *before = reload->before;
	const struct lr_topology *topology = before->topology;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = reload->moved[i];
		const struct lr_node *node = &topology->nodes[sw];
		int64_t pairs = 0;

		for (uint32_t p = node->first_port; p <= node->first_port + node->port_count; p++) {
			uint32_t peer = topology->peer_switch[p];

			if (peer != LR_NONE && reload->seen[peer] != lid &&
			    lr_next_switch(topology, peer, lr_lft(before, peer)[lid]) == sw)
				reload->seen[reload->moved[count++] = peer] = lid;
		}
		for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++)
			pairs += topology->ends[e].kind == LR_DEST_HOST && topology->ends[e].lid;
		if (pairs && lr_path_dlid(before, topology->first_end[sw], to) == lid) {
			load_way(reload->loads, before, sw, lid, -pairs);
			load_way(reload->loads, reload->after, sw, lid, pairs);
		}
	}
}

uint64_t *lr_loads_after(const struct lr_routes *before, const struct lr_routes *after)
{
	if (!differ_in_trunks_only(before, after))
		return lr_port_loads(after, 1);

	const struct lr_topology *topology = before->topology;
	struct reload reload = {
		before,
		after,
		.loads = lr_copy(lr_routes_loads(before), topology->port_count, sizeof(uint64_t)),
		.seen = lr_none_array(topology->switch_count),
		.moved = lr_alloc(topology->switch_count, sizeof(uint32_t)),
	};
	uint32_t *owner = lr_ends_by_lid(topology), change_count;
	struct lr_keyed *changes = list_changes(before, after, &change_count);

	for (uint32_t i = 0; i < change_count;) {
		uint32_t lid = changes[i].key, count = 0;

		for (; i < change_count && changes[i].key == lid; i++)
			reload.seen[reload.moved[count++] = changes[i].index] = lid;
		if (owner[lid] != LR_NONE && topology->ends[owner[lid]].kind == LR_DEST_HOST)
			move_lid(&reload, owner[lid], lid, count);
	}
	free(changes);
	free(owner);
	free(reload.moved);
	free(reload.seen);
	return reload.loads;
}
