/* The records that describe the SA itself, nodes, ports, links and managers. IBA 15.2.5. */
#include "mad/attributes.h"
#include "sa/ports.h"
#include "sa/tables.h"

#include <string.h>

enum { RECORD_BODY_AT = 4 }; /* after the LID and two more bytes of identity */

enum {
	CLASS_STRIDE = 72,
	RESPONSE_TIME = 16, /* 4.096 us << 16 is 268 ms */
	/* CapabilityMask2 bits that libibumad does not name. */
	CAN_SEND_ONLY_FULL_MEMBER = 1 << 12,
	CAN_2X = 1 << 13,
	CAN_HDR = 1 << 15,
	CAN_NDR = 1 << 17,
};

static uint16_t plan_class(struct query *query)
{
	query->compared = 0;
	query->units.count = 1;
	return query->single ? SA_OK : SA_BAD_ATTRIBUTE;
}

static void visit_class(struct query *query, uint32_t unit, uint32_t other)
{
	const struct config *config = query->request.sa->snapshot->config;
	uint8_t record[CLASS_STRIDE] = { UMAD_BASE_VERSION, UMAD_SA_CLASS_VERSION };
	uint16_t mask =
		UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP;
	uint32_t mask2 =
		UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP | UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP |
		UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP | UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
		UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP | CAN_2X | CAN_HDR | CAN_NDR;

	(void)unit;
	(void)other;
	if (!config->disable_multicast) {
		mask |= UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP;
		mask2 |= CAN_SEND_ONLY_FULL_MEMBER;
	}
	if (config->qos)
		mask2 |= UMAD_SA_CAP_MASK2_IS_QOS_SUP;
	mad_set_field(record, 0, IB_CPI_CAPMASK_F, mask);
	mad_set_field(record, 0, IB_CPI_CAPMASK2_F, mask2);
	mad_set_field(record, 0, IB_CPI_RESP_TIME_VALUE_F, RESPONSE_TIME);
	mad_set_field(record, 0, IB_CPI_REDIRECT_QP_F, 1);
	mad_set_field(record, 0, IB_CPI_REDIRECT_QKEY_F, UMAD_QKEY);
	mad_set_field(record, 0, IB_CPI_TRAP_QKEY_F, UMAD_QKEY);
	query_offer(query, record);
}

const struct table sa_class_port_info = {
	.attribute = UMAD_ATTR_CLASS_PORT_INFO,
	.stride = CLASS_STRIDE,
	.plan = plan_class,
	.visit = visit_class,
};

enum {
	NODE_STRIDE = 112,
	NODE_PORT_GUID_AT = 24,
	NODE_PORT_NUMBER_AT = 40,
	NODE_HAS_PORT_GUID = 1 << 8,
};

static uint16_t plan_nodes(struct query *query)
{
	const struct request *request = &query->request;

	query_plan_by_lid(query);
	if (query->units.count > 1 && request_has(request, NODE_HAS_PORT_GUID)) {
		uint32_t end =
			port_by_guid(request->sa, get_be64(request->data + NODE_PORT_GUID_AT));

		query->units = (struct span){ end, end != LR_NONE };
	}
	return SA_OK;
}

static void visit_node(struct query *query, uint32_t end, uint32_t other)
{
	const struct sa *sa = query->request.sa;
	uint8_t record[NODE_STRIDE] = { 0 };

	(void)other;
	if (!request_sees(&query->request, end))
		return;

	const struct lr_port *port = port_of(sa, end);
	const struct node_detail *node = &sa->snapshot->details->nodes[port->node];

	put_be16(record, sa_end(sa, end)->lid);
	memcpy(record + RECORD_BODY_AT, node->node_info, NODE_INFO_SIZE);
	put_be64(record + NODE_PORT_GUID_AT, sa_end(sa, end)->guid);
	record[NODE_PORT_NUMBER_AT] = port->number;
	memcpy(record + RECORD_BODY_AT + NODE_INFO_SIZE, node->description, SMP_DATA_SIZE);
	query_offer(query, record);
}

const struct table sa_node_records = {
	.attribute = UMAD_SA_ATTR_NODE_REC,
	.stride = NODE_STRIDE,
	.widths = (const uint16_t[]){ 16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512, 0 },
	.plan = plan_nodes,
	.visit = visit_node,
};

enum {
	PORT_STRIDE = 72,
	PORT_MASK_AT = RECORD_BODY_AT + 20,
	PORT_MASK2_AT = RECORD_BODY_AT + 60,
	PORT_OPTIONS = 2, /* components */
	PORT_MASK = 7,
	PORT_MASK2 = 53,
};

/* With its flag in the modifier, a capability mask names bits that must be set. */
static uint64_t matched_as_subsets(const struct request *request)
{
	uint32_t modifier = get_be32(request->mad + SA_MODIFIER_AT);

	return request->mask & ((modifier >> 31 ? COMPONENT(PORT_MASK) : 0) |
				(modifier >> 30 & 1 ? COMPONENT(PORT_MASK2) : 0));
}

static bool has_capabilities(const struct request *request, const uint8_t *record)
{
	uint64_t subsets = matched_as_subsets(request);

	if ((subsets & COMPONENT(PORT_MASK)) &&
	    (get_be32(request->data + PORT_MASK_AT) & ~get_be32(record + PORT_MASK_AT)))
		return false;
	return !(subsets & COMPONENT(PORT_MASK2)) ||
	       !(get_be16(request->data + PORT_MASK2_AT) & ~get_be16(record + PORT_MASK2_AT));
}

static uint16_t plan_ports(struct query *query)
{
	query->compared &= ~(COMPONENT(PORT_OPTIONS) | matched_as_subsets(&query->request));
	return query_plan_by_lid(query);
}

static void visit_ports(struct query *query, uint32_t end, uint32_t other)
{
	const struct sa *sa = query->request.sa;
	struct span ports = request_ports(&query->request, end);
	uint8_t record[PORT_STRIDE] = { 0 };

	(void)other;
	for (uint32_t port = ports.first; port < ports.first + ports.count; port++) {
		const struct port_detail *detail = &sa->snapshot->details->ports[port];

		put_be16(record, sa_end(sa, end)->lid);
		record[2] = sa->snapshot->topology->ports[port].number;
		memcpy(record + RECORD_BODY_AT, detail->port_info, SMP_DATA_SIZE);
		if (detail->known && has_capabilities(&query->request, record))
			query_offer(query, record);
		else
			query->work++;
	}
}

const struct table sa_port_info_records = {
	.attribute = UMAD_SA_ATTR_PORT_INFO_REC,
	.stride = PORT_STRIDE,
	.widths = (const uint16_t[]){ 16, 8, 8, 64, 64, 16, 16, 32, 16, 16, 8,	8,  8, 8, 4,
				      4,  4, 4, 2,  3,	3,  4,	4,  4,	4,  4,	4,  8, 8, 8,
				      4,  4, 3, 5,  4,	1,  1,	1,  1,	16, 16, 16, 8, 1, 2,
				      5,  3, 5, 4,  4,	16, 8,	24, 16, 4,  4,	3,  5, 0 },
	.plan = plan_ports,
	.visit = visit_ports,
};

enum { LINK_STRIDE = 8, LINK_TO_LID_AT = 4, LINK_HAS_TO_LID = 1 << 3 };

static uint16_t plan_links(struct query *query)
{
	query->compared &= ~(uint64_t)LINK_HAS_TO_LID;
	return query_plan_by_lid(query);
}

static void visit_links(struct query *query, uint32_t end, uint32_t other)
{
	const struct request *request = &query->request;
	const struct lr_topology *topology = request->sa->snapshot->topology;
	uint32_t wanted = port_by_lid(request->sa, get_be16(request->data + LINK_TO_LID_AT));
	struct span ports = request_ports(request, end);

	(void)other;
	for (uint32_t index = ports.first; index < ports.first + ports.count; index++) {
		const struct lr_port *port = &topology->ports[index];
		uint8_t record[LINK_STRIDE] = { 0 };

		query->work++;
		if (port->peer == LR_NONE)
			continue;

		const struct lr_port *peer = &topology->ports[port->peer];
		uint32_t far = peer->node < topology->switch_count ? topology->first_end[peer->node]
								   : peer->end;

		if ((request_has(request, LINK_HAS_TO_LID) && far != wanted) ||
		    !request_sees(request, far))
			continue;
		put_be16(record, topology->ends[end].lid);
		record[2] = port->number;
		record[3] = peer->number;
		put_be16(record + LINK_TO_LID_AT, topology->ends[far].lid);
		query_offer(query, record);
	}
}

const struct table sa_link_records = {
	.attribute = UMAD_SA_ATTR_LINK_REC,
	.stride = LINK_STRIDE,
	.widths = (const uint16_t[]){ 16, 8, 8, 16, 0 },
	.plan = plan_links,
	.visit = visit_links,
};

enum { MANAGER_STRIDE = 32, MANAGER_ACTIVITY_AT = 20, MANAGER_STATE_AT = 24 };

static uint16_t plan_managers(struct query *query)
{
	query->compared &= ~COMPONENT(0);
	query->units.count = 1;
	return SA_OK;
}

/* SM_Key stays 0, for every requester. */
static void visit_managers(struct query *query, uint32_t unit, uint32_t other)
{
	const struct request *request = &query->request;
	const struct sa *sa = request->sa;
	uint32_t wanted = port_by_lid(sa, get_be16(request->data));

	(void)unit;
	(void)other;
	for (uint32_t i = 0; i < sa->manager_count; i++) {
		const struct manager_record *manager = &sa->managers[i];
		uint32_t end = lr_find_end(sa->snapshot->topology, manager->guid);
		uint8_t record[MANAGER_STRIDE] = { 0 };

		if (!manager->answers || !request_sees(request, end) ||
		    (request_has(request, COMPONENT(0)) && end != wanted))
			continue;
		put_be16(record, sa_end(sa, end)->lid);
		put_be64(record + RECORD_BODY_AT, manager->guid);
		put_be32(record + MANAGER_ACTIVITY_AT, manager->activity);
		record[MANAGER_STATE_AT] = manager->priority << 4 | manager->state;
		query_offer(query, record);
	}
}

const struct table sa_sm_info_records = {
	.attribute = UMAD_SA_ATTR_SM_INFO_REC,
	.stride = MANAGER_STRIDE,
	.widths = (const uint16_t[]){ 16, 16, 64, 64, 32, 4, 4, 0 },
	.plan = plan_managers,
	.visit = visit_managers,
};
