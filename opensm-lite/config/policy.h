/*
 * Partitions and QoS, resolved for one topology, whose indexes all calls take. Immutable; any
 * thread. Only policy_new and policy_fit allocate.
 */
#ifndef CONFIG_POLICY_H
#define CONFIG_POLICY_H

#include "base/registry.h"
#include "config/config.h"
#include "config/tenants.h"
#include "libroute/tables/walk.h"

enum {
	PKEY_FULL = 0x8000,
	PKEY_BASE = 0x7fff, /* the mask that drops PKEY_FULL */
	PKEY_DEFAULT = 0x7fff,
	POLICY_NAME_SIZE = 64,
	VLARB_BLOCK_SIZE = 64,
};

/* Bits. MEMBER_BOTH occurs only with allow_both_pkeys. */
enum membership { MEMBER_NONE, MEMBER_LIMITED, MEMBER_FULL, MEMBER_BOTH };

struct partition {
	char name[POLICY_NAME_SIZE];
	uint16_t pkey;	     /* without PKEY_FULL */
	uint8_t sl;	     /* of its paths, where no QoS level applies */
	bool ipoib;	     /* it has a broadcast group */
	bool tenant;	     /* made at run time, and not by the file */
	uint32_t full_count; /* ends that are present */
	uint32_t limited_count;
};

struct policy {
	atomic_uint references;
	struct config *config;
	struct tenants *tenants; /* or NULL */
	struct lr_topology *topology;

	uint32_t partition_count;
	struct partition *partitions; /* by P_Key, so the default one is last */
	/* Permanent groups, without members. An MLID of 0 is the SA's to choose. */
	uint32_t group_count;
	struct group_record *groups;
	/* The SLs above 0 that it hands out. SL 0 leaves the choice to the engine. */
	uint16_t sls;
	uint32_t warning_count;
	char **warnings;

	uint32_t *first_pkey; /* [end_count + 1] */
	uint16_t *pkeys;
	uint16_t *index0;	  /* [end]: the partition that has indx0, or 0 */
	uint64_t *in_port_groups; /* for each end, a bitmap of the QoS policy's port groups */
};

/* The SLs to prove: `sls`, which is the same for any topology, and the manager's own. */
uint16_t policy_sls(const struct config *config);

/* Takes its own references. `manager_guid` is the port that SELF means, or 0. */
struct policy *policy_new(struct config *config, struct lr_topology *topology,
			  uint64_t manager_guid);
/* The same with tenants, but for any that clash with the file. */
struct policy *policy_with_tenants(struct config *config, struct tenants *tenants,
				   struct lr_topology *topology, uint64_t manager_guid);
struct policy *policy_ref(struct policy *policy);
void policy_unref(struct policy *policy);

/* An end's P_Keys with their PKEY_FULL bits, from the highest partition (the default) down. */
static inline const uint16_t *policy_pkeys(const struct policy *policy, uint32_t end,
					   uint32_t *count)
{
	*count = policy->first_pkey[end + 1] - policy->first_pkey[end];
	return policy->pkeys + policy->first_pkey[end];
}

/* Whether a file defines any partition. */
bool policy_has_file(const struct policy *policy);
/* Whether an end of both, which share their topology, is to hold the same P_Key table. */
bool policy_same_pkeys(const struct policy *a, const struct policy *b, uint32_t end);

/* These three ignore the PKEY_FULL bit of `pkey`. */
const struct partition *policy_partition(const struct policy *policy, uint16_t pkey); /* or NULL */
enum membership policy_membership(const struct policy *policy, uint32_t end, uint16_t pkey);
/* Both are members, and one is a full member or they are the same end. */
bool policy_may_talk(const struct policy *policy, uint32_t a, uint32_t b, uint16_t pkey);

/*
 * Lays an end's P_Keys into the table of its port. `present` and `wanted` are separate arrays of
 * `capacity` entries. Index 0 gets the indx0 partition, or else the default one; no key moves but
 * to or from there. Returns how many keys did not fit.
 */
uint32_t policy_lay_pkeys(const struct policy *policy, uint32_t end, const uint16_t *present,
			  uint16_t *wanted, uint32_t capacity);
/* The same for the switch port that faces it, where a full key stands for the limited one too. */
uint32_t policy_lay_switch_pkeys(const struct policy *policy, uint32_t end, const uint16_t *present,
				 uint16_t *wanted, uint32_t capacity);

/* An end port's P_Key table. */
struct held_pkeys {
	const uint16_t *pkeys;
	uint32_t count;	   /* the slots after these are empty */
	uint32_t capacity; /* 0 if it is not known */
};

/* Without the keys for which `tables`, one for each end, have no room. A new reference. */
struct policy *policy_fit(struct policy *policy, const struct held_pkeys *tables);

struct value_range {
	uint64_t first, last;
};

struct range_set {
	uint32_t count, capacity;
	struct value_range *ranges; /* rising and disjoint */
};

struct qos_level {
	char name[POLICY_NAME_SIZE];
	uint8_t sl;
	uint8_t mtu_limit;  /* the SA's code, or 0 for none */
	uint8_t rate_limit; /* likewise */
	uint8_t packet_life;
	bool has_sl;
	bool has_packet_life;
	struct range_set pkeys; /* the partitions that a path may use; empty is any */
};

struct qos_query {
	uint32_t source; /* ends */
	uint32_t destination;
	uint64_t service_id;
	uint16_t qos_class;
	uint16_t pkey; /* 0 if the query names none */
	bool has_service_id;
	bool has_qos_class;
};

/* The level of the first rule that matches, or the default level; NULL without a QoS policy. */
const struct qos_level *policy_match(const struct policy *policy, const struct qos_query *query);
bool qos_level_allows_pkey(const struct qos_level *level, uint16_t pkey);

/*
 * A partition in which the two may talk and which `level` (or NULL) allows, the default one if
 * it can be; without PKEY_FULL. 0 if there is none.
 */
uint16_t policy_shared_pkey(const struct policy *policy, uint32_t a, uint32_t b,
			    const struct qos_level *level);

struct sl_choice {
	uint8_t sl;
	bool reversible; /* the way back has the same */
	bool open;	 /* no QoS level and no engine's proof fixes it: a query may name another */
};

/* The SL of a path in the partition `pkey`, or in none if that is 0. `routes` may be NULL. */
struct sl_choice policy_choose_sl(const struct policy *policy, const struct lr_routes *routes,
				  const struct qos_level *level, uint16_t pkey, uint32_t from,
				  uint32_t to);

/* Follows `routes`, or NULL, on the SL-to-VL tables that the ports are given with them. */
struct lr_walker policy_walker(const struct policy *policy, const struct lr_routes *routes);

/*
 * Below, `port` is an index into topology->ports; `routes` is NULL or has the same switches; and
 * `vls` is the number of data VLs on the port's link: 1, 2, 4, 8 or 15.
 */

/* Whether SL2VL and VLArb tables are to be written: with qos, or for an engine that uses VLs. */
bool policy_programs_vls(const struct policy *policy, const struct lr_routes *routes);

/* Whether those of one port are. Routes on a pair of VLs need only those of trunks. */
bool policy_programs_port(const struct policy *policy, const struct lr_routes *routes,
			  uint32_t port);

/* Those in force on a link that is up; otherwise what both ends and max_op_vls allow. */
uint8_t policy_link_vls(const struct policy *policy, uint32_t port);

/* For packets that leave by `port`; bits 4 * SL and up hold the VL. Adapters ignore in_number. */
uint64_t policy_sl2vl(const struct policy *policy, const struct lr_routes *routes, uint32_t port,
		      uint8_t in_number, uint8_t vls);

/*
 * A VLArbitrationTable in wire format. Blocks 1 and 2 are the low table, 3 and 4 the high one;
 * `capacity` is the port's for that table, in entries.
 */
void policy_vlarb(const struct policy *policy, const struct lr_routes *routes, uint32_t port,
		  uint8_t block, uint8_t capacity, uint8_t vls, uint8_t data[VLARB_BLOCK_SIZE]);
uint8_t policy_high_limit(const struct policy *policy, uint32_t port);

/*
 * Refuses qos_* keys that merge, drop or starve the VLs on which `routes` were proven. The
 * verifier proves the policy's own SLs: give it `sls`.
 */
int policy_check_routes(const struct policy *policy, const struct lr_routes *routes,
			struct lr_error *error);

#endif
