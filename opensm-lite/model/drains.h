/* An operator's order to drain or undrain several things, and what became of a drain. */
#ifndef MODEL_DRAINS_H
#define MODEL_DRAINS_H

#include "libroute/plan/drains.h"
#include "model/intent.h"
#include "model/snapshot.h"

enum { MOST_DRAINS = 4096 }; /* besides those of the configuration */

struct drain_order {
	struct drain_record *drains; /* its own */
	uint32_t count;
	bool undo;
	bool force; /* hosts may be cut off */
};

/* What an order meets. */
struct drain_setting {
	const struct lr_topology *topology; /* or NULL, for an order to undo */
	uint32_t local_end;
	const struct config *config;
	const struct intent *intent;
};

/* The drain of that node, or of that cable by either end; or also that of a node at one end. */
const struct drain_record *drain_find(const struct lr_topology *topology,
				      const struct drain_record *drains, uint32_t count,
				      const struct drain_record *like, bool or_node);

/*
 * Leaves each thing in the order once, as it would be stored or as it is. Returns whether storing
 * them would change anything.
 */
bool drain_order_settle(struct drain_order *order, const struct drain_setting *setting);
/* The hosts that hang on what a settled order names, whether or not that is drained already. */
struct lr_cut_off drain_order_cost(const struct drain_order *order,
				   const struct drain_setting *setting);
/* -EPERM if it cuts off further hosts without `force`, or makes too many drains. */
int drain_order_check(const struct drain_order *order, const struct drain_setting *setting,
		      struct lr_error *error);
/* It borrows from the order. */
struct intent_change drain_order_change(const struct drain_order *order);

/* A Slurm host list, for the caller to free. */
char *cut_off_hosts(const struct lr_topology *topology, const struct lr_cut_off *cut_off);

/* Whether the routes of that plan, which may be NULL, use it although they were to avoid it. */
bool drain_gave_way(const struct lr_plan *plan, uint64_t node_guid, uint8_t port);
/* Whether they were made with it, and spare it. So they do if it is not there. */
bool drain_is_in_force(const struct lr_plan *plan, uint64_t node_guid, uint8_t port);

#endif
