/* Subnet administration: answers hosts from the published snapshot. All on the loop's thread. */
#ifndef SA_SA_H
#define SA_SA_H

#include "base/log.h"
#include "base/records.h"
#include "base/registry.h"
#include "model/snapshot.h"

/* These may be called once for each request, or from inside any sa_ call: only take note. */
struct sa_callbacks {
	void (*groups_changed)(void *context);	 /* sa_multicast_groups would differ */
	void (*registry_changed)(void *context); /* sa_export would differ */
	void *context;
};

struct sa;

/* Serves MAD_SERVE_SA on the port. Free the SA before the port.
 */
struct sa *sa_new(struct loop *loop, struct log *log, struct mad_port *port,
		  const struct fabric *fabric, const struct sa_callbacks *callbacks);
void sa_free(struct sa *sa);

/*
 * Takes a reference; the snapshot needs details, config and policy. Creates the partitions'
 * groups, drops the memberships of ports that left and what ports had in partitions that they lost,
 * and reports ports that came or went. NULL means not master: nothing is answered, and all
 * registrations go without a callback.
 */
void sa_publish(struct sa *sa, struct snapshot *snapshot);

/* A port was found reset (in Init, or without its LID): its alias GUIDs are written again. */
void sa_port_reset(struct sa *sa, uint64_t port_guid);

/* Reports the Notice of a Trap (its 64 bytes of SMP data) to those who subscribed to it. */
void sa_forward_trap(struct sa *sa, const uint8_t trap_data[SMP_DATA_SIZE]);

/* Copies the list, this manager included, for SMInfoRecord: it lists those that answer. */
void sa_set_managers(struct sa *sa, const struct manager_record *managers, uint32_t count);

/* One entry for each MLID that has members, by MLID, with members by GUID. The caller owns it. */
struct lr_group *sa_multicast_groups(const struct sa *sa, uint32_t *count);
void sa_multicast_groups_free(struct lr_group *groups, uint32_t count);
/* How often that list has changed. Joins are answered once the list with their change is written.
 */
uint64_t sa_tree_changes(const struct sa *sa);
void sa_trees_written(struct sa *sa, uint64_t tree_changes);
/* While they may not wait, joins are answered at once, and so are those that were waiting. */
void sa_let_joins_wait(struct sa *sa, bool may_wait);

/* Fills in a copy, for registry_free. */
void sa_export(const struct sa *sa, struct registry *registry);

/*
 * Adds what an earlier run exported. Call it just before the first sa_publish of a mastership,
 * which drops whatever no longer fits the fabric.
 */
void sa_import(struct sa *sa, const struct registry *registry);

struct sa_counters sa_counters(const struct sa *sa);

#endif
