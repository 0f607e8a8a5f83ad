/* Multicast groups and partitions, with their members. */
#include "command/answers.h"
#include "command/selection.h"
#include "config/policy.h"
#include "libroute/topology/sets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

/* So that an answer stays within memory however many groups there are. */
enum { MOST_MEMBERS = 200000 };

struct roll {
	const struct lr_topology *topology;
	struct selection selection;
	uint32_t *ranks;
	bool with_members;
	uint32_t listed;

	/* The selected members of one group or partition. */
	struct lr_keyed *members;
	const char **roles; /* by end */
	uint32_t count, capacity;
};

static int roll_open(struct roll *roll, const struct view *view, const struct request *request,
		     struct lr_error *error)
{
	*roll = (struct roll){ .topology = view->topology, .with_members = request->members };

	int failure = selection_make(&roll->selection, view->topology, &request->select, error);

	if (failure)
		return failure;
	roll->ranks = lr_ranks(roll->selection.nodes, view->topology->node_count);
	roll->roles = lr_alloc(view->topology->end_count, sizeof(*roll->roles));
	return 0;
}

static void roll_add(struct roll *roll, uint32_t end, const char *role)
{
	uint32_t port = end == LR_NONE ? LR_NONE : roll->topology->ends[end].port;

	if (port == LR_NONE || !roll->selection.ports[port])
		return;
	roll->members =
		lr_grow(roll->members, roll->count, &roll->capacity, sizeof(*roll->members));
	roll->members[roll->count++] = (struct lr_keyed){
		(uint64_t)roll->ranks[roll->topology->ports[port].node] << 32 | port, end
	};
	roll->roles[end] = role;
}

/* Appends `entry` to the list with the members added so far, unless none of them was asked for. */
static void roll_finish_entry(struct roll *roll, json_t *entry, json_t *list)
{
	if (roll->with_members && (roll->listed += roll->count) <= MOST_MEMBERS) {
		json_t *members = json_array();

		lr_sort_keyed(roll->members, roll->count);
		for (uint32_t i = 0; i < roll->count; i++) {
			uint32_t end = roll->members[i].index;
			json_t *member = json_end(roll->topology, end);

			json_object_set_new(member, "membership", json_string(roll->roles[end]));
			json_array_append_new(members, member);
		}
		json_object_set_new(entry, "members", members);
	}
	if (roll->count || roll->selection.everything)
		json_array_append(list, entry);
	json_decref(entry);
	roll->count = 0;
}

static int roll_close(struct roll *roll, const char *key, json_t *list, json_t **result,
		      struct lr_error *error)
{
	selection_clear(&roll->selection);
	free(roll->ranks);
	free(roll->roles);
	free(roll->members);
	if (roll->listed > MOST_MEMBERS) {
		json_decref(list);
		return lr_fail(error, -E2BIG, "more than %d members to list: name some nodes",
			       MOST_MEMBERS);
	}
	*result = json_pack("{s:o}", key, list);
	return 0;
}

static json_t *describe_group(const struct group_record *group)
{
	char mgid[INET6_ADDRSTRLEN];

	inet_ntop(AF_INET6, group->mgid, mgid, sizeof(mgid));
	return json_pack("{s:s, s:o?, s:o, s:o, s:i, s:i, s:i, s:b, s:i}", "mgid", mgid, "mlid",
			 group->mlid ? json_sprintf("0x%04x", group->mlid) : NULL, "pkey",
			 json_sprintf("0x%04x", group->pkey), "qkey",
			 json_sprintf("0x%08x", group->qkey), "mtu", 128 << (group->mtu & 7),
			 "mbps", rate_code_mbps(group->rate), "sl", group->sl, "permanent",
			 group->permanent, "member_count", group->member_count);
}

static const char *join_name(uint8_t state)
{
	return state & JOIN_FULL ? "full" : state & JOIN_NON_MEMBER ? "non-member" : "send-only";
}

int query_groups(const struct view *view, const struct request *request, json_t **result,
		 struct lr_error *error)
{
	const struct policy *policy = view->snapshot->policy;
	const struct registry *registry = &view->registry;
	uint32_t count = view->daemon ? registry->group_count : policy->group_count;
	struct roll roll;
	int failure = roll_open(&roll, view, request, error);

	if (failure)
		return failure;

	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++) {
		const struct group_record *group =
			view->daemon ? &registry->groups[i] : &policy->groups[i];

		for (uint32_t m = 0; m < group->member_count; m++) {
			const struct member_record *member =
				&registry->members[group->first_member + m];

			roll_add(&roll, lr_find_end(view->topology, member->port_guid),
				 join_name(member->join_state));
		}
		roll_finish_entry(&roll, describe_group(group), list);
	}
	failure = roll_close(&roll, "groups", list, result, error);
	if (!failure && view->daemon && view->daemon->manager.state == SM_STANDBY)
		json_object_set_new(*result, "standby", json_true());
	return failure;
}

/* Members of a tenant whose ports are not in the fabric. */
static json_t *list_away(const struct policy *policy, uint16_t pkey)
{
	json_t *guids = json_array();
	uint32_t count;

	for (const struct tenant_member *member = tenants_members(policy->tenants, pkey, &count);
	     count--; member++)
		if (lr_find_present_end(policy->topology, member->port_guid) == LR_NONE)
			json_array_append_new(guids, json_guid(member->port_guid));
	return guids;
}

static json_t *describe_partition(const struct policy *policy, const struct partition *partition)
{
	const char *source = partition->tenant	       ? "tenant"
			     : policy_has_file(policy) ? "file"
						       : "default";

	return json_pack("{s:o, s:o, s:i, s:b, s:i, s:i, s:s}", "name", json_text(partition->name),
			 "pkey", json_sprintf("0x%04x", partition->pkey), "sl", partition->sl,
			 "ipoib", partition->ipoib, "full", partition->full_count, "limited",
			 partition->limited_count, "source", source);
}

int query_partitions(const struct view *view, const struct request *request, json_t **result,
		     struct lr_error *error)
{
	static const char *const roles[] = {
		[MEMBER_LIMITED] = "limited", [MEMBER_FULL] = "full", [MEMBER_BOTH] = "both"
	};
	const struct policy *policy = view->snapshot->policy;
	struct roll roll;
	int failure = roll_open(&roll, view, request, error);

	if (failure)
		return failure;

	json_t *list = json_array();

	for (uint32_t i = 0; i < policy->partition_count; i++) {
		for (uint32_t end = 0; end < view->topology->end_count; end++) {
			enum membership role =
				policy_membership(policy, end, policy->partitions[i].pkey);

			if (role != MEMBER_NONE)
				roll_add(&roll, end, roles[role]);
		}

		json_t *entry = describe_partition(policy, &policy->partitions[i]);

		if (policy->partitions[i].tenant && request->members && roll.selection.everything)
			json_object_set_new(entry, "away",
					    list_away(policy, policy->partitions[i].pkey));
		roll_finish_entry(&roll, entry, list);
	}
	return roll_close(&roll, "partitions", list, result, error);
}
