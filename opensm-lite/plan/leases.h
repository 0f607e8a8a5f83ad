/* Which port has which LIDs, whether it is here or away. */
#ifndef PLAN_LEASES_H
#define PLAN_LEASES_H

#include "base/records.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/lids.h"

struct lease;

struct leases {
	struct lease *by_guid; /* longest unseen first */
};

/* What the store must be told after an assignment. */
struct lease_changes {
	struct lease_record *saved;
	uint64_t *removed;
	uint32_t saved_count;
	uint32_t removed_count;
	bool moved_lids;
	bool new_lids; /* they must be durable before a port gets them */
};

void leases_load(struct leases *leases, const struct lease_record *records, uint32_t count);
void leases_clear(struct leases *leases);
/* Another manager has been at work: the LIDs on the ports now count for more than ours. */
void leases_suspend(struct leases *leases);

/* The highest LID that this manager has in service. */
uint16_t leases_top_lid(const struct leases *leases);
void leases_add_absent(const struct leases *leases, struct lr_builder *builder);

/* For the planner, longest unseen first. The caller frees it. */
struct lr_lease *leases_list(const struct leases *leases, uint32_t *count);
/* Takes the LIDs that the planner gave out into service. */
void leases_note(struct leases *leases, const struct lr_topology *topology, int64_t wall_ms,
		 struct lease_changes *changes);
void lease_changes_clear(struct lease_changes *changes);

#endif
