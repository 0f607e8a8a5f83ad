#include "plan/leases.h"

#include <stdlib.h>

uint16_t leases_top_lid(const struct intent *intent, const struct lease_uses *uses)
{
	uint32_t top = 0;

	for (uint32_t i = 0; i < intent->lease_count; i++)
		if (uses->by_lid[intent->leases[i].lid])
			top = LR_MAX(top,
				     intent->leases[i].lid + (1U << intent->leases[i].lmc) - 1);
	return top;
}

void leases_add_absent(const struct intent *intent, struct lr_builder *builder)
{
	for (uint32_t i = 0; i < intent->lease_count; i++) {
		const struct lease_record *lease = &intent->leases[i];

		if (lease->switch_port)
			lr_builder_add_absent(builder, lease->port_guid, lease->lid, lease->lmc,
					      lease->switch_guid, lease->switch_port);
	}
}

static bool is_served(const struct lr_end *end)
{
	return end->port != LR_NONE && end->lid;
}

/* A host whose cable has just been moved takes over the routes of its place. */
static bool is_surely_unrouted(const struct device_map *device_map, const struct lr_end *end,
			       const struct lease_record *lease)
{
	const struct device *device = device_map->devices[end->sw];

	if (end->kind != LR_DEST_SWITCH &&
	    device_map->topology->ports[end->port].state != LR_STATE_ACTIVE &&
	    (lease->switch_guid != device->node.guid || lease->switch_port != end->switch_port))
		return true;
	return device_is_live(device) && (end->lid > device->sw.lft_top ||
					  (blocks_known(&device->lft, end->lid / LR_LFT_BLOCK) &&
					   device->lft.data[end->lid] != end->switch_port));
}

void leases_drop_strays(const struct intent *intent, const struct lease_uses *uses,
			const struct device_map *device_map)
{
	enum { LEASED = 1, HELD = 2 };
	struct lr_topology *topology = device_map->topology;
	uint8_t *lids = lr_alloc(UINT16_MAX + 1, sizeof(*lids));

	for (uint32_t i = 0; i < intent->lease_count; i++)
		lids[intent->leases[i].lid] = LEASED;
	for (uint32_t e = 0; e < topology->end_count; e++)
		lids[topology->ends[e].lid] |= is_served(&topology->ends[e]) ? HELD : 0;
	for (uint32_t i = 0; i < intent->lease_count; i++) {
		const struct lease_record *lease = &intent->leases[i];

		if (uses->by_lid[lease->lid] || (lids[lease->lid] & HELD))
			continue;

		uint32_t e = lr_find_end(topology, lease->port_guid);
		struct lr_end *end = e == LR_NONE ? NULL : &topology->ends[e];

		if (end && is_served(end) && end->sw != LR_NONE && (lids[end->lid] & LEASED) &&
		    is_surely_unrouted(device_map, end, lease))
			end->lid = 0;
	}
	free(lids);
}

struct lr_lease *leases_list(const struct intent *intent, const struct lease_uses *uses)
{
	struct lr_lease *list = lr_alloc(intent->lease_count, sizeof(*list));

	for (uint32_t i = 0; i < intent->lease_count; i++) {
		const struct lease_record *lease = &intent->leases[i];

		list[i] = (struct lr_lease){ lease->port_guid, lease->lid, lease->lmc,
					     uses->by_lid[lease->lid] };
	}
	return list;
}

/* `old` has LID 0 for a newcomer. */
static void note_present(const struct lease_record *old, const struct lr_topology *topology,
			 const struct lr_end *end, int64_t wall_ms, struct lease_changes *changes)
{
	uint64_t switch_guid = end->sw == LR_NONE ? 0 : topology->nodes[end->sw].guid;
	uint8_t switch_port = end->sw == LR_NONE ? 0 : end->switch_port;
	bool new_lid = old->lid != end->lid || old->lmc != end->lmc;

	changes->moved_lids |= new_lid && old->lid;
	changes->new_lids |= new_lid;
	if (new_lid || old->switch_guid != switch_guid || old->switch_port != switch_port)
		changes->saved[changes->saved_count++] =
			(struct lease_record){ end->guid, switch_guid, wall_ms,
					       end->lid,  end->lmc,    switch_port };
}

static bool is_overtaken(const struct lease_record *record, const struct lr_topology *topology,
			 const uint32_t *end_by_lid)
{
	for (uint32_t lid = record->lid; lid < record->lid + (1U << record->lmc); lid++)
		if (lid >= LR_LID_LIMIT ||
		    (end_by_lid[lid] != LR_NONE &&
		     topology->ends[end_by_lid[lid]].guid != record->port_guid))
			return true;
	return false;
}

struct lease_changes leases_note(const struct intent *intent, struct lease_uses *uses,
				 const struct lr_topology *topology, int64_t wall_ms)
{
	struct lease_changes changes = {
		.saved = lr_resize(NULL, intent->lease_count + topology->end_count,
				   sizeof(*changes.saved)),
		.removed = lr_resize(NULL, intent->lease_count, sizeof(*changes.removed)),
	};
	uint32_t *end_by_lid = lr_ends_by_lid(topology);
	bool *leased = lr_alloc(topology->end_count, sizeof(*leased));

	for (uint32_t i = 0; i < intent->lease_count; i++) {
		struct lease_record lease = intent->leases[i];
		uint8_t *use = &uses->by_lid[lease.lid];
		uint32_t e = end_by_lid[lease.lid];

		if (e == LR_NONE || topology->ends[e].guid != lease.port_guid)
			e = lr_find_end(topology, lease.port_guid);
		if (e != LR_NONE && is_served(&topology->ends[e])) {
			note_present(&lease, topology, &topology->ends[e], wall_ms, &changes);
			leased[e] = true;
			*use = LEASE_UNUSED;
		} else if (is_overtaken(&lease, topology, end_by_lid)) {
			changes.removed[changes.removed_count++] = lease.port_guid;
			*use = LEASE_UNUSED;
		} else if (*use == LEASE_PRESENT) {
			lease.seen_ms = wall_ms;
			changes.saved[changes.saved_count++] = lease;
			*use = LEASE_AWAY;
		}
	}
	for (uint32_t e = 0; e < topology->end_count; e++) {
		if (!is_served(&topology->ends[e]))
			continue;
		if (!leased[e])
			note_present(&(struct lease_record){ 0 }, topology, &topology->ends[e],
				     wall_ms, &changes);
		uses->by_lid[topology->ends[e].lid] = LEASE_PRESENT;
	}
	free(leased);
	free(end_by_lid);
	return changes;
}
