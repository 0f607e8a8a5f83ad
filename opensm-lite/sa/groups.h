/* Multicast groups, their members and their MLIDs. */
#ifndef SA_GROUPS_H
#define SA_GROUPS_H

#include "sa/state.h"

#include <uthash.h>

enum { JOIN_KEEPS_GROUP = JOIN_FULL | JOIN_SEND_ONLY_FULL };

struct member {
	uint64_t guid; /* the port's, or an alias */
	struct group *group;
	struct host *host;
	uint64_t proxy; /* as in member_record */
	uint8_t join_state;
	bool leaving;
	struct member *prev, *next; /* of the host */
	UT_hash_handle hh;
};

struct group {
	struct group_record record; /* without its member fields */
	struct group_record
		former;		/* before a reload changed it under its members; else with MTU 0 */
	struct member *members; /* by GUID */
	uint32_t full_members;	/* those with JOIN_KEEPS_GROUP */
	struct group *prev, *next; /* of the MLID */
	UT_hash_handle hh;
};

struct group *groups_find(const struct sa *sa, const uint8_t mgid[GID_SIZE]);
/* Keeps the record's MLID if it can. Returns NULL if no MLID is left for its partition. */
struct group *groups_add(struct sa *sa, const struct group_record *record);
bool groups_visible(const struct request *request, const struct group *group);

struct member *groups_find_member(const struct group *group, uint64_t guid);
/* Adds to the join state of a member, which may be a new one, and sets its proxy. */
struct member *groups_join(struct sa *sa, struct group *group, struct host *host, uint64_t guid,
			   uint64_t proxy, uint8_t join_state);
/* Takes from it. The member goes with its last bit, and the group with its last full member. */
void groups_leave(struct sa *sa, struct member *member, uint8_t join_state);

/* Ends the memberships that the host holds under one GUID, or under any if `guid` is 0. */
void groups_drop_host(struct sa *sa, struct host *host, uint64_t guid);
/* Ends those in partitions that it has lost. */
void groups_review_host(struct sa *sa, struct host *host);

/* For a new snapshot, in this order: what the fabric allows, saved groups, the policy's groups. */
void groups_measure_fabric(struct sa *sa);
void groups_import(struct sa *sa, const struct registry *registry);
void groups_follow_policy(struct sa *sa);

void groups_export(const struct sa *sa, struct registry *registry);
void groups_drop_all(struct sa *sa);

#endif
