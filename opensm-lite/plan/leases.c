#include "plan/leases.h"

#include <stdlib.h>
#include <uthash.h>

struct lease {
	struct lease_record record;
	bool in_service;
	bool present;
	bool seen; /* in the topology at hand */
	UT_hash_handle hh;
};

static struct lease *find(const struct leases *leases, uint64_t guid)
{
	struct lease *lease = NULL;

	HASH_FIND(hh, leases->by_guid, &guid, sizeof(guid), lease);
	return lease;
}

static void append(struct leases *leases, struct lease *lease)
{
	HASH_ADD(hh, leases->by_guid, record.port_guid, sizeof(uint64_t), lease);
}

static struct lease *find_or_add(struct leases *leases, uint64_t guid)
{
	struct lease *lease = find(leases, guid);

	if (!lease) {
		lease = lr_alloc(1, sizeof(*lease));
		lease->record.port_guid = guid;
		append(leases, lease);
	}
	return lease;
}

void leases_load(struct leases *leases, const struct lease_record *records, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		find_or_add(leases, records[i].port_guid)->record = records[i];
}

void leases_clear(struct leases *leases)
{
	struct lease *lease = leases->by_guid;

	HASH_CLEAR(hh, leases->by_guid);
	while (lease) {
		struct lease *next = lease->hh.next;

		free(lease);
		lease = next;
	}
}

void leases_suspend(struct leases *leases)
{
	for (struct lease *lease = leases->by_guid; lease; lease = lease->hh.next)
		lease->in_service = false;
}

uint16_t leases_top_lid(const struct leases *leases)
{
	uint32_t top = 0;

	for (const struct lease *lease = leases->by_guid; lease; lease = lease->hh.next)
		if (lease->in_service)
			top = LR_MAX(top, lease->record.lid + (1U << lease->record.lmc) - 1);
	return top;
}

void leases_add_absent(const struct leases *leases, struct lr_builder *builder)
{
	for (const struct lease *lease = leases->by_guid; lease; lease = lease->hh.next) {
		const struct lease_record *record = &lease->record;

		if (record->switch_port)
			lr_builder_add_absent(builder, record->port_guid, record->lid, record->lmc,
					      record->switch_guid, record->switch_port);
	}
}

struct lr_lease *leases_list(const struct leases *leases, uint32_t *count)
{
	struct lr_lease *list = lr_alloc(HASH_COUNT(leases->by_guid), sizeof(*list));

	*count = 0;
	for (const struct lease *lease = leases->by_guid; lease; lease = lease->hh.next)
		list[(*count)++] = (struct lr_lease){ lease->record.port_guid, lease->record.lid,
						      lease->record.lmc, lease->in_service };
	return list;
}

static void note_present(struct leases *leases, const struct lr_topology *topology,
			 const struct lr_end *end, int64_t wall_ms, struct lease_changes *changes)
{
	struct lease *lease = find_or_add(leases, end->guid);
	struct lease_record *record = &lease->record;
	uint64_t switch_guid = end->sw == LR_NONE ? 0 : topology->nodes[end->sw].guid;
	uint8_t switch_port = end->sw == LR_NONE ? 0 : end->switch_port;
	bool new_lid = record->lid != end->lid || record->lmc != end->lmc;

	if (new_lid || record->switch_guid != switch_guid || record->switch_port != switch_port) {
		changes->moved_lids |= new_lid && record->lid;
		*record = (struct lease_record){ end->guid, switch_guid, wall_ms,
						 end->lid,  end->lmc,	 switch_port };
		changes->saved[changes->saved_count++] = *record;
		changes->new_lids |= new_lid;
	}
	lease->seen = lease->present = lease->in_service = true;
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

static void note_absent(struct leases *leases, const struct lr_topology *topology, int64_t wall_ms,
			struct lease_changes *changes)
{
	uint32_t *end_by_lid = lr_ends_by_lid(topology);
	uint32_t left = HASH_COUNT(leases->by_guid);

	for (struct lease *next = leases->by_guid; next && left; left--) {
		struct lease *lease = next;

		next = lease->hh.next;
		if (lease->seen) {
			lease->seen = false;
		} else if (is_overtaken(&lease->record, topology, end_by_lid)) {
			changes->removed[changes->removed_count++] = lease->record.port_guid;
			HASH_DEL(leases->by_guid, lease); // NOLINT(clang-analyzer-unix.Malloc)
			free(lease);
		} else if (lease->present) {
			lease->present = false;
			lease->record.seen_ms = wall_ms;
			changes->saved[changes->saved_count++] = lease->record;
			HASH_DEL(leases->by_guid, lease); // NOLINT(clang-analyzer-unix.Malloc)
			append(leases, lease);
		}
	}
	free(end_by_lid);
}

void leases_note(struct leases *leases, const struct lr_topology *topology, int64_t wall_ms,
		 struct lease_changes *changes)
{
	uint32_t known = HASH_COUNT(leases->by_guid);

	*changes = (struct lease_changes){
		.saved = lr_resize(NULL, known + topology->end_count, sizeof(*changes->saved)),
		.removed = lr_resize(NULL, known, sizeof(*changes->removed)),
	};
	for (const struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++)
		if (end->port != LR_NONE && end->lid)
			note_present(leases, topology, end, wall_ms, changes);
	note_absent(leases, topology, wall_ms, changes);
}

void lease_changes_clear(struct lease_changes *changes)
{
	free(changes->saved);
	free(changes->removed);
	*changes = (struct lease_changes){ 0 };
}
