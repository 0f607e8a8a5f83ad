/* MCMemberRecord: queries, joins and leaves. IBA 15.2.5.17. */
#include "sa/client.h"
#include "sa/groups.h"
#include "sa/held_joins.h"
#include "sa/ports.h"
#include "sa/tables.h"

#include <arpa/inet.h>
#include <infiniband/umad_sa_mcm.h>

enum {
	MGID_AT = 0,
	PORT_GID_AT = 16,
	QKEY_AT = 32,
	MLID_AT = 36,
	MTU_AT = 38,
	TRAFFIC_CLASS_AT = 39,
	PKEY_AT = 40,
	RATE_AT = 42,
	LIFETIME_AT = 43,
	SL_FLOW_HOP_AT = 44,
	SCOPE_STATE_AT = 48,
	PROXY_AT = 49,
	STRIDE = 56,
};

enum {
	HAS_MGID = UMAD_SA_MCM_COMP_MASK_MGID,
	HAS_PORT_GID = UMAD_SA_MCM_COMP_MASK_PORT_GID,
	HAS_MLID = UMAD_SA_MCM_COMP_MASK_MLID,
	HAS_PKEY = UMAD_SA_MCM_COMP_MASK_PKEY,
	HAS_JOIN_STATE = UMAD_SA_MCM_COMP_MASK_JOIN_STATE,
	TO_JOIN = HAS_PORT_GID | HAS_JOIN_STATE,
	TO_LEAVE = TO_JOIN | HAS_MGID,
	FIXED_AT_CREATION = UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS |
			    UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL,
	TO_CREATE = FIXED_AT_CREATION | HAS_PKEY,
	/* The properties of a group that must simply be equal. Its scope is in its MGID. */
	PLAIN = FIXED_AT_CREATION | HAS_MLID | UMAD_SA_MCM_COMP_MASK_HOP_LIMIT,
};

enum {
	SIGNATURE_AT = 2, /* in an MGID */
	MGID_PKEY_AT = 4,
	SIGNATURE_SA = 0xa01b,
	SIGNATURE_IPV4 = 0x401b,
	SIGNATURE_IPV6 = 0x601b,
	SIGNATURE_CM_IPV4 = 0x4001, /* of rdma_cm and ibacm */
	SIGNATURE_CM_IPV6 = 0x6001,
};

/* IPoIB joins a group for each IPv6 address that it resolves, and a neighbour has several. */
enum { GROUPS_AT_LEAST = 1024, GROUPS_PER_END = 4 };

static const uint16_t widths[] = {
	128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1, 0
};

static struct wish mtu_wish(const struct request *request)
{
	return wish_of(QUANTITY_MTU, request->mask, UMAD_SA_MCM_COMP_MASK_MTU_SEL,
		       request->data[MTU_AT]);
}

static struct wish rate_wish(const struct request *request)
{
	return wish_of(QUANTITY_RATE, request->mask, UMAD_SA_MCM_COMP_MASK_RATE_SEL,
		       request->data[RATE_AT]);
}

static struct wish lifetime_wish(const struct request *request)
{
	return wish_of(QUANTITY_LIFETIME, request->mask, UMAD_SA_MCM_COMP_MASK_LIFE_TIME_SEL,
		       request->data[LIFETIME_AT]);
}

static uint8_t join_state_of(const struct request *request)
{
	return request->data[SCOPE_STATE_AT] & 0xf;
}

static uint64_t port_guid_of(const struct request *request)
{
	return get_be64(request->data + PORT_GID_AT + GID_GUID_AT);
}

/* Without a member, the record describes the group alone. */
static void encode(const struct sa *sa, const struct group_record *group,
		   const struct member *member, uint8_t record[STRIDE])
{
	memset(record, 0, STRIDE);
	memcpy(record + MGID_AT, group->mgid, GID_SIZE);
	put_be32(record + QKEY_AT, group->qkey);
	put_be16(record + MLID_AT, group->mlid);
	record[MTU_AT] = exactly(group->mtu);
	record[TRAFFIC_CLASS_AT] = group->traffic_class;
	put_be16(record + PKEY_AT, group->pkey);
	record[RATE_AT] = exactly(group->rate);
	record[LIFETIME_AT] = exactly(group->lifetime);
	put_be32(record + SL_FLOW_HOP_AT,
		 (uint32_t)group->sl << 28 | group->flow_label << 8 | group->hop_limit);
	record[SCOPE_STATE_AT] = group->scope << 4;
	if (!member)
		return;
	port_put_gid(sa, record + PORT_GID_AT, member->guid);
	record[SCOPE_STATE_AT] |= member->join_state;
	record[PROXY_AT] = member->proxy ? 0x80 : 0;
}

static bool meets_wishes(const struct request *request, const struct group_record *group)
{
	return wish_accepts(mtu_wish(request), group->mtu) &&
	       wish_accepts(rate_wish(request), group->rate) &&
	       wish_accepts(lifetime_wish(request), group->lifetime);
}

/* Checks the components that are not PLAIN. */
static bool suits(const struct request *request, const struct group_record *group)
{
	if (request_has(request, HAS_PKEY) &&
	    ((get_be16(request->data + PKEY_AT) ^ group->pkey) & PKEY_BASE))
		return false;
	return meets_wishes(request, group);
}

static uint16_t plan(struct query *query)
{
	const struct request *request = &query->request;
	const struct group *group = groups_find(request->sa, request->data + MGID_AT);
	uint16_t mlid = get_be16(request->data + MLID_AT);

	query->compared &= PLAIN | HAS_MGID | HAS_JOIN_STATE | UMAD_SA_MCM_COMP_MASK_SCOPE |
			   UMAD_SA_MCM_COMP_MASK_PROXY_JOIN;
	if (request_has(request, HAS_MGID))
		mlid = group ? group->record.mlid : 0;
	else if (!request_has(request, HAS_MLID))
		query->units = (struct span){ 0, MLID_COUNT };
	if (!query->units.count && mlid - (uint32_t)LR_FIRST_MLID < MLID_COUNT)
		query->units = (struct span){ mlid - LR_FIRST_MLID, 1 };
	return SA_OK;
}

static void offer(struct query *query, const struct group *group, const struct member *member)
{
	uint8_t record[STRIDE];

	encode(query->request.sa, &group->record, member, record);
	query_offer(query, record);
}

/* Only a trusted requester learns who else is in a group. */
static void visit_group(struct query *query, const struct group *group)
{
	const struct request *request = &query->request;

	query->work++;
	if (!group || !groups_visible(request, group) || !suits(request, &group->record))
		return;
	if (request_has(request, HAS_PORT_GID)) {
		const struct member *member = groups_find_member(group, port_guid_of(request));

		if (member && (request->trusted || member->host->end == request->end))
			offer(query, group, member);
	} else if (request->trusted && group->members) {
		for (const struct member *member = group->members; member; member = member->hh.next)
			offer(query, group, member);
	} else {
		offer(query, group, NULL);
	}
}

static void visit(struct query *query, uint32_t slot, uint32_t other)
{
	const struct request *request = &query->request;

	(void)other;
	if (request_has(request, HAS_MGID)) {
		visit_group(query, groups_find(request->sa, request->data + MGID_AT));
		return;
	}
	for (const struct group *group = request->sa->mlid_groups[slot]; group; group = group->next)
		visit_group(query, group);
}

static uint16_t refuse(const struct request *request, uint16_t status, const char *why)
{
	char mgid[INET6_ADDRSTRLEN];

	inet_ntop(AF_INET6, request->data + MGID_AT, mgid, sizeof(mgid));
	client_complain(request->sa, request->end,
			status == SA_NO_RESOURCES ? COMPLAINT_CAP : COMPLAINT_JOIN,
			"may not join multicast group %s: %s", mgid, why);
	return status;
}

static bool is_zero(const uint8_t *gid)
{
	return !get_be64(gid) && !get_be64(gid + GID_GUID_AT);
}

static bool is_ipoib(const uint8_t *mgid)
{
	uint16_t signature = get_be16(mgid + SIGNATURE_AT);

	return signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6;
}

static bool may_be_created(const uint8_t *mgid, uint16_t pkey)
{
	uint16_t signature = get_be16(mgid + SIGNATURE_AT);

	if (mgid[0] != GID_MULTICAST || mgid[1] >> 4 > 1)
		return false;
	if (signature == SIGNATURE_SA)
		return (mgid[1] & 0xf) != UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
	/* These MGIDs hold their P_Key: one partition must not take those of another. */
	if (is_ipoib(mgid) || signature == SIGNATURE_CM_IPV4 || signature == SIGNATURE_CM_IPV6)
		return !((get_be16(mgid + MGID_PKEY_AT) ^ pkey) & PKEY_BASE);
	return true;
}

static void assign_mgid(const struct request *request, uint8_t mgid[GID_SIZE])
{
	struct sa *sa = request->sa;
	uint8_t scope = request_has(request, UMAD_SA_MCM_COMP_MASK_SCOPE)
				? request->data[SCOPE_STATE_AT] >> 4
				: UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;

	mgid[0] = GID_MULTICAST;
	mgid[1] = 0x10 | scope;
	put_be16(mgid + SIGNATURE_AT, SIGNATURE_SA);
	put_be64(mgid + 4, sa->snapshot->config->subnet_prefix);
	do
		put_be32(mgid + 12, ++sa->mgids_assigned);
	while (groups_find(sa, mgid));
}

/* Prefers what every host can use to what only the creator can. */
static bool choose(struct wish wish, uint8_t common, uint8_t own, uint8_t *code)
{
	*code = common;
	if (wish_lower(wish, code))
		return true;
	*code = own;
	return wish_lower(wish, code);
}

static uint16_t design_group(const struct request *request, const struct lr_port *port,
			     struct group_record *group)
{
	const struct sa *sa = request->sa;
	const uint8_t *data = request->data;
	uint32_t sl_flow_hop = get_be32(data + SL_FLOW_HOP_AT);

	if (!(join_state_of(request) & JOIN_KEEPS_GROUP))
		return SA_INVALID; /* routine: a sender looks for a group that nobody has joined */
	if (!request_has(request, TO_CREATE) && is_zero(data + MGID_AT))
		return SA_TOO_FEW_COMPONENTS;
	if (!request_has(request, TO_CREATE))
		return refuse(request, SA_TOO_FEW_COMPONENTS,
			      "it does not exist; for IPoIB, give its partition the flag ipoib");
	*group = (struct group_record){
		.qkey = get_be32(data + QKEY_AT),
		.pkey = get_be16(data + PKEY_AT),
		.traffic_class = data[TRAFFIC_CLASS_AT],
		.sl = sl_flow_hop >> 28,
		.flow_label = sl_flow_hop >> 8 & 0xfffff,
		.hop_limit = request_has(request, UMAD_SA_MCM_COMP_MASK_HOP_LIMIT)
				     ? sl_flow_hop & 0xff
				     : 0,
		.lifetime = sa->snapshot->config->subnet_timeout,
	};
	if (!choose(mtu_wish(request), sa->common_mtu,
		    mtu_code_within(lr_port_mtu(sa->snapshot->topology, port)), &group->mtu) ||
	    !choose(rate_wish(request), sa->common_rate, rate_code_within(lr_port_mbps(port)),
		    &group->rate) ||
	    !choose(lifetime_wish(request), group->lifetime, UMAD_SA_RATE_MTU_PKT_LIFE_MASK,
		    &group->lifetime))
		return refuse(request, SA_INVALID,
			      "its link lacks the MTU or rate that it asks for");
	if (!request_has(request, HAS_MGID) || is_zero(data + MGID_AT))
		assign_mgid(request, group->mgid);
	else if (may_be_created(data + MGID_AT, group->pkey))
		memcpy(group->mgid, data + MGID_AT, GID_SIZE);
	else
		return refuse(request, SA_INVALID, "that is no valid MGID for its partition");
	group->scope = group->mgid[1] & 0xf;
	group->rate = rate_code_capped(group->rate, sa->snapshot->config->max_rate_enum);
	return SA_OK;
}

static bool agrees(const struct request *request, const struct group_record *group, uint64_t plain)
{
	uint8_t record[STRIDE];
	uint8_t selected[SA_DATA_SIZE];

	encode(request->sa, group, NULL, record);
	message_select(widths, request->mask & plain, selected);
	return suits(request, group) && message_matches(record, request->data, selected, STRIDE);
}

/*
 * IPoIB joins every group with the parameters of the broadcast group (RFC 4391, section 10), so one
 * that was made with others would shut it out.
 */
static uint16_t follow_broadcast(const struct request *request, struct group_record *group)
{
	static const uint64_t inherited = PLAIN & ~HAS_MLID;
	uint8_t mgid[GID_SIZE] = { GID_MULTICAST, 0x10 | group->scope };

	put_be16(mgid + SIGNATURE_AT, SIGNATURE_IPV4);
	put_be16(mgid + MGID_PKEY_AT, get_be16(group->mgid + MGID_PKEY_AT));
	put_be32(mgid + 12, UINT32_MAX);
	if (!request->sa->snapshot->config->ipoib_mcgroup_creation_validation ||
	    !is_ipoib(group->mgid) || !memcmp(mgid, group->mgid, GID_SIZE))
		return SA_OK;

	const struct group *broadcast = groups_find(request->sa, mgid);

	if (!broadcast)
		return refuse(request, SA_INVALID, "its partition has no IPoIB broadcast group");

	struct group_record model = broadcast->record;

	/* Hosts go by what they were told when they joined. */
	if (!agrees(request, &model, inherited) && broadcast->former.mtu)
		model = broadcast->former;
	if (!agrees(request, &model, inherited))
		return refuse(request, SA_INVALID,
			      "it asks for other parameters than the IPoIB broadcast group has");
	memcpy(model.mgid, group->mgid, GID_SIZE);
	model.mlid = 0;
	model.permanent = false;
	*group = model;
	return SA_OK;
}

/* What an outsider is told must not depend on the group's parameters. */
static uint16_t check_partition(const struct request *request, uint32_t end, uint16_t pkey)
{
	if (!request_may_act_for(request, end, pkey))
		return refuse(request, SA_DENIED, "it may not act for that other port");
	if (!port_pkey(request->sa, end, pkey))
		return refuse(request, SA_INVALID, "the port is not in the group's partition");
	return SA_OK;
}

static uint16_t check_link(const struct request *request, const struct lr_port *port,
			   const struct group_record *group)
{
	const struct sa *sa = request->sa;

	if (128U << group->mtu > lr_port_mtu(sa->snapshot->topology, port))
		return refuse(request, SA_INVALID, "the group's MTU is above that of its link");
	if (rate_code_mbps(group->rate) > lr_port_mbps(port))
		return refuse(request, SA_INVALID, "the group's rate is above that of its link");
	return SA_OK;
}

/* Without validation the answer corrects the host, but limits on MTU, rate and life still hold. */
static bool may_join_as_asked(const struct request *request, const struct group_record *group)
{
	return request->sa->snapshot->config->mcgroup_join_validation
		       ? agrees(request, group, PLAIN)
		       : meets_wishes(request, group);
}

/* Fills in `record` with the group that exists, or with the one that the request would create. */
static uint16_t check_join(const struct request *request, uint32_t end, const struct group *group,
			   struct group_record *record)
{
	const struct lr_port *port = port_of(request->sa, end);
	uint16_t status = group ? SA_OK : design_group(request, port, record);

	if (group)
		*record = group->record;
	if (status == SA_OK)
		status = check_partition(request, end, record->pkey);
	if (status == SA_OK && !group)
		status = follow_broadcast(request, record);
	if (status == SA_OK && group && !may_join_as_asked(request, record))
		status = refuse(request, SA_INVALID, "the group exists with other parameters");
	return status == SA_OK ? check_link(request, port, record) : status;
}

/* What proxies join counts apart, so that they cannot crowd out the port's own. */
static bool is_at_cap(const struct sa *sa, const struct host *host, bool proxied)
{
	uint32_t cap = sa->snapshot->config->sa_max_groups;

	if (!cap)
		cap = GROUPS_AT_LEAST + GROUPS_PER_END * sa->snapshot->topology->end_count;
	return (proxied ? host->proxied_count : host->member_count) >= cap;
}

static uint16_t join(const struct request *request, uint8_t *record)
{
	struct sa *sa = request->sa;
	uint64_t guid = port_guid_of(request);
	uint32_t end = port_by_guid(sa, guid);

	if (!request_has(request, TO_JOIN))
		return SA_TOO_FEW_COMPONENTS;
	if (end == LR_NONE || !join_state_of(request))
		return SA_INVALID;

	struct group *group =
		request_has(request, HAS_MGID) ? groups_find(sa, request->data + MGID_AT) : NULL;
	struct group_record design;
	uint16_t status = check_join(request, end, group, &design);

	if (status != SA_OK)
		return status;

	struct host *host = port_host(sa, end);
	struct member *member = group ? groups_find_member(group, guid) : NULL;
	uint64_t proxy = member ? member->proxy : sa_end(sa, request->end)->guid;

	/* Once a port has joined by itself, the membership is its own. */
	if (end == request->end)
		proxy = 0;
	if (member && (join_state_of(request) & ~member->join_state) &&
	    !request_may_change(request, end, design.pkey, member->proxy))
		return refuse(request, SA_INVALID, "it did not make that other port's membership");
	if ((!member || member->proxy != proxy) && is_at_cap(sa, host, proxy))
		return refuse(request, SA_NO_RESOURCES, "the port has reached sa_max_groups");
	if (!group)
		group = groups_add(sa, &design);
	if (!group)
		return refuse(request, SA_NO_RESOURCES,
			      "the switches hold no further MLID for its partition");

	uint64_t tree_changes = sa->tree_changes;

	member = groups_join(sa, group, host, guid, proxy, join_state_of(request));
	sa->counters.joins++;
	encode(sa, &group->record, member, record);
	if (sa->tree_changes != tree_changes && held_joins_add(request, record, STRIDE))
		return SA_ANSWER_LATER;
	return SA_OK;
}

static uint16_t leave(const struct request *request, uint8_t *record)
{
	struct sa *sa = request->sa;
	uint8_t state = join_state_of(request);

	if (!request_has(request, TO_LEAVE))
		return SA_TOO_FEW_COMPONENTS;

	struct group *group = groups_find(sa, request->data + MGID_AT);
	struct member *member = group ? groups_find_member(group, port_guid_of(request)) : NULL;

	/* One status for all, or it would tell who is in the group. */
	if (!member || !state || (state & ~member->join_state) ||
	    !request_may_change(request, member->host->end, group->record.pkey, member->proxy))
		return SA_INVALID;

	/* The answer holds what is left of the membership. */
	encode(sa, &group->record, member, record);
	record[SCOPE_STATE_AT] &= ~state;
	groups_leave(sa, member, state);
	sa->counters.leaves++;
	return SA_OK;
}

const struct table sa_member_records = {
	.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
	.stride = STRIDE,
	.widths = widths,
	.plan = plan,
	.visit = visit,
	.set = join,
	.remove = leave,
};
