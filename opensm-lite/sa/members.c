/* MCMemberRecord: queries, joins and leaves. IBA 15.2.5.17. */
#include "sa/client.h"
#include "sa/groups.h"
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

enum { SIGNATURE_SA = 0xa01b, SIGNATURE_IPV4 = 0x401b, SIGNATURE_IPV6 = 0x601b };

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
	record[PROXY_AT] = member->proxy << 7;
}

/* Checks the components that are not PLAIN. */
static bool suits(const struct request *request, const struct group_record *group)
{
	if (request_has(request, HAS_PKEY) &&
	    ((get_be16(request->data + PKEY_AT) ^ group->pkey) & PKEY_BASE))
		return false;
	return wish_accepts(mtu_wish(request), group->mtu) &&
	       wish_accepts(rate_wish(request), group->rate) &&
	       wish_accepts(lifetime_wish(request), group->lifetime);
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

static bool may_be_created(const uint8_t *mgid, uint16_t pkey)
{
	uint16_t signature = get_be16(mgid + 2);

	if (mgid[0] != GID_MULTICAST || mgid[1] >> 4 > 1)
		return false;
	if (signature == SIGNATURE_SA)
		return (mgid[1] & 0xf) != UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL;
	/* IPoIB's MGIDs hold their P_Key: one partition must not take those of another. */
	if (signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6)
		return !((get_be16(mgid + 4) ^ pkey) & PKEY_BASE);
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
	put_be16(mgid + 2, SIGNATURE_SA);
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
		    mtu_code_within(port_mtu(sa->snapshot->topology, port)), &group->mtu) ||
	    !choose(rate_wish(request), sa->common_rate, rate_code_within(port_mbps(port)),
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
	return SA_OK;
}

static uint16_t check_parameters(const struct request *request, const struct group_record *group)
{
	uint8_t record[STRIDE];
	uint8_t selected[SA_DATA_SIZE];

	encode(request->sa, group, NULL, record);
	message_select(widths, request->mask & PLAIN, selected);
	if (!suits(request, group) || !message_matches(record, request->data, selected, STRIDE))
		return refuse(request, SA_INVALID, "the group exists with other parameters");
	return SA_OK;
}

static uint16_t check_port(const struct request *request, uint32_t end, const struct lr_port *port,
			   const struct group_record *group)
{
	const struct sa *sa = request->sa;

	if (!port_pkey(sa, end, group->pkey))
		return refuse(request, SA_INVALID, "the port is not in the group's partition");
	if (!request_may_act_for(request, end, group->pkey))
		return refuse(request, SA_DENIED, "it may not act for that other port");
	if (!sa->snapshot->config->mcgroup_join_validation)
		return SA_OK;
	if (128U << group->mtu > port_mtu(sa->snapshot->topology, port))
		return refuse(request, SA_INVALID, "the group's MTU is above that of its link");
	if (rate_code_mbps(group->rate) > port_mbps(port))
		return refuse(request, SA_INVALID, "the group's rate is above that of its link");
	return SA_OK;
}

static uint16_t join(const struct request *request, uint8_t *record)
{
	struct sa *sa = request->sa;
	uint64_t guid = port_guid_of(request);
	uint32_t end = port_by_guid(sa, guid);

	if (sa->snapshot->config->disable_multicast)
		return SA_BAD_ATTRIBUTE;
	if (!request_has(request, TO_JOIN))
		return SA_TOO_FEW_COMPONENTS;
	if (end == LR_NONE || !join_state_of(request))
		return SA_INVALID;

	const struct lr_port *port = port_of(sa, end);
	struct group *group =
		request_has(request, HAS_MGID) ? groups_find(sa, request->data + MGID_AT) : NULL;
	struct group_record design;
	uint16_t status = group ? check_parameters(request, &group->record)
				: design_group(request, port, &design);

	if (status == SA_OK)
		status = check_port(request, end, port, group ? &group->record : &design);
	if (status != SA_OK)
		return status;

	struct host *host = port_host(sa, end);
	bool is_new = !group || !groups_find_member(group, guid);
	uint32_t most = sa->snapshot->config->sa_max_groups;

	if (is_new && most && host->member_count >= most)
		return refuse(request, SA_NO_RESOURCES, "the port has reached sa_max_groups");
	if (!group)
		group = groups_add(sa, &design);
	if (!group)
		return refuse(request, SA_NO_RESOURCES,
			      "every MLID that the switches hold is in use");

	struct member *member = groups_join(sa, group, host, guid, join_state_of(request));

	if (is_new)
		member->proxy = end != request->end;
	sa->counters.joins++;
	encode(sa, &group->record, member, record);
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

	if (!member || !state || (state & ~member->join_state))
		return SA_INVALID;
	if (!request_may_act_for(request, member->host->end, group->record.pkey))
		return SA_DENIED;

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
