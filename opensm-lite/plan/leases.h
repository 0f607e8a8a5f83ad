/* Which port has which LIDs, whether it is here or away. The intent holds the leases. */
#ifndef PLAN_LEASES_H
#define PLAN_LEASES_H

#include "libroute/topology/builder.h"
#include "libroute/topology/lids.h"
#include "model/device_map.h"
#include "model/intent.h"

/* What this manager has done with a lease, since it started or another manager was at work. */
enum lease_use { LEASE_UNUSED, LEASE_AWAY, LEASE_PRESENT };

struct lease_uses {
	uint8_t by_lid[LR_LID_LIMIT]; /* enum lease_use */
};

/* What the intent must be told after an assignment. */
struct lease_changes {
	struct lease_record *saved;
	uint64_t *removed;
	uint32_t saved_count;
	uint32_t removed_count;
	bool moved_lids;
	bool new_lids; /* they should be durable before a port gets them */
};

/* The highest LID that this manager has in service. */
uint16_t leases_top_lid(const struct intent *intent, const struct lease_uses *uses);
void leases_add_absent(const struct intent *intent, struct lr_builder *builder);
/*
 * A Set that went astray leaves a port with another's LID, and its sender may have died since.
 * Unless it is routed there, that LID is taken off the topology, if the port's own is free.
 */
void leases_drop_strays(const struct intent *intent, const struct lease_uses *uses,
			const struct device_map *device_map);

/* For the planner, one for each lease. The caller frees it. */
struct lr_lease *leases_list(const struct intent *intent, const struct lease_uses *uses);
/* Takes the LIDs that the planner gave out into service. The caller frees the changes' arrays. */
struct lease_changes leases_note(const struct intent *intent, struct lease_uses *uses,
				 const struct lr_topology *topology, int64_t wall_ms);

#endif
