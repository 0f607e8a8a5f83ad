/* Multicast forwarding state. Immutable once shared. */
#ifndef LIBROUTE_MULTICAST_H
#define LIBROUTE_MULTICAST_H

#include "libroute/tables/routes.h"

enum { LR_FIRST_MLID = 0xc000 };

struct lr_member {
	uint64_t guid; /* port GUID; one that is not in the topology is skipped */
	bool receives; /* a send-only member reaches the tree, but is not delivered to */
};

/* Everyone who uses one MLID. */
struct lr_group {
	uint16_t mlid;
	uint32_t member_count;
	struct lr_member *members;
};

/* One MFT entry: bit n % 64 of ports[n / 64] stands for port n. */
struct lr_branch {
	uint64_t ports[4];
	uint32_t sw;
	uint16_t mlid;
};

struct lr_multicast {
	atomic_uint references;
	struct lr_topology *topology;
	uint32_t branch_count;
	struct lr_branch *branches; /* by switch, then MLID; none is empty */
	uint32_t *first_branch;	    /* [switch_count + 1] */

	/* MLIDs that do not join all their members, as when a switch's MFT is too small for them.
	 */
	uint32_t split_count;
	uint16_t *split;
	uint32_t attempt; /* which root served, where there is no switch order */
};

/* Takes over `branches`, in any order. */
struct lr_multicast *lr_multicast_new(struct lr_topology *topology, struct lr_branch *branches,
				      uint32_t branch_count);
struct lr_multicast *lr_multicast_ref(struct lr_multicast *multicast);
void lr_multicast_unref(struct lr_multicast *multicast);

/* NULL if that switch does not forward that MLID. */
const struct lr_branch *lr_find_branch(const struct lr_multicast *multicast, uint32_t sw,
				       uint16_t mlid);
/* The lowest port of a branch from `number` on, or LR_NONE. */
uint32_t lr_branch_next(const struct lr_branch *branch, uint32_t number);

/*
 * Builds trees that close no credit loop with the routes or with each other, and proves that,
 * and that each member is reached once. Keeps what it can of `previous`, which may be NULL or
 * belong to an earlier topology. `routes` must be verified.
 */
int lr_route_multicast(const struct lr_routes *routes, const struct lr_group *groups,
		       uint32_t group_count, const struct lr_multicast *previous,
		       struct lr_multicast **multicast, struct lr_error *error);

#endif
