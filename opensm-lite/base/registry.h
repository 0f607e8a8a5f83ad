/* What hosts have registered with the SA, as plain records. GIDs are in wire order. */
#ifndef BASE_REGISTRY_H
#define BASE_REGISTRY_H

#include <stdbool.h>
#include <stdint.h>

enum { GID_SIZE = 16, SERVICE_RECORD_SIZE = 176, INFORM_INFO_SIZE = 36 };

/* The bits of JoinState. */
enum { JOIN_FULL = 1, JOIN_NON_MEMBER = 2, JOIN_SEND_ONLY = 4, JOIN_SEND_ONLY_FULL = 8 };

struct member_record {
	uint64_t port_guid; /* the physical port */
	uint64_t guid;	    /* the one that joined: the same, or an alias */
	uint64_t proxy;	    /* the GUID of the port that joined on its behalf, or 0 */
	uint8_t join_state; /* JOIN_* */
};

struct group_record {
	uint8_t mgid[GID_SIZE];
	uint32_t qkey;
	uint32_t flow_label;
	uint32_t first_member; /* into registry.members */
	uint32_t member_count;
	uint16_t mlid; /* groups may share one */
	uint16_t pkey;
	uint8_t mtu;  /* the SA's code: 128 << mtu bytes */
	uint8_t rate; /* the SA's code */
	uint8_t lifetime;
	uint8_t traffic_class;
	uint8_t sl;
	uint8_t hop_limit;
	uint8_t scope;
	bool permanent; /* comes from the partitions, and stays without members */
};

struct service_record {
	uint64_t port_guid;		   /* the port that offers it */
	uint64_t owner_guid;		   /* the port that registered it */
	int64_t expires_ms;		   /* wall clock, or 0 for never */
	uint8_t wire[SERVICE_RECORD_SIZE]; /* the ServiceRecord; holds its key, so never show it */
};

/* By which kind of sa_key a subscriber was trusted. The database holds these values. */
enum trust { TRUST_NONE, TRUST_WELL_KNOWN_KEY, TRUST_PRIVATE_KEY };

struct subscription_record {
	uint64_t port_guid;
	uint32_t qp; /* where its Reports go */
	uint32_t qkey;
	uint16_t pkey_index; /* in the table of the manager's port */
	uint8_t sl;
	uint8_t trusted;		/* enum trust */
	uint8_t wire[INFORM_INFO_SIZE]; /* the InformInfo */
};

struct alias_record {
	uint64_t port_guid;
	uint64_t guid;
	uint8_t index; /* in the port's GUID table; never 0 */
};

/* Each array is from malloc, or NULL if it is empty. */
struct registry {
	uint32_t group_count;
	uint32_t member_count;
	uint32_t service_count;
	uint32_t subscription_count;
	uint32_t alias_count;
	struct group_record *groups; /* by MLID, then MGID */
	struct member_record *members;
	struct service_record *services;
	struct subscription_record *subscriptions;
	struct alias_record *aliases;
};

/* With the members in the order of their groups. */
struct registry registry_copy(const struct registry *registry);
/* Frees the arrays, not the struct, and leaves it empty. */
void registry_free(struct registry *registry);

/* The data rate that one of the SA's rate codes stands for, or 0 if there is no such code. */
uint32_t rate_code_mbps(uint8_t code);
/* The code up to `last` that comes nearest to that rate from below. */
uint8_t rate_code_capped(uint8_t code, uint8_t last);

#endif
