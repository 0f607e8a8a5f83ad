/* The records of what is programmed into switches and ports. IBA 15.2.5. */
#include "mad/attributes.h"
#include "sa/groups.h"
#include "sa/ports.h"
#include "sa/tables.h"

#include <string.h>

/* All but one of these hold 8 bytes of identity and one SMP's data. */
enum { BLOCK_AT = 8, BLOCK_STRIDE = BLOCK_AT + SMP_DATA_SIZE };

/* Returns the switch whose own end that is, if the requester sees it; or LR_NONE. */
static uint32_t visible_switch(const struct query *query, uint32_t end)
{
	const struct lr_end *found = sa_end(query->request.sa, end);

	return found->kind == LR_DEST_SWITCH && request_sees(&query->request, end) ? found->sw
										   : LR_NONE;
}

enum { SWITCH_STRIDE = 24, SWITCH_INFO_AT = 4 };

static void visit_switch(struct query *query, uint32_t end, uint32_t other)
{
	const struct sa *sa = query->request.sa;
	uint32_t sw = visible_switch(query, end);
	uint8_t record[SWITCH_STRIDE] = { 0 };

	(void)other;
	if (sw == LR_NONE)
		return;
	put_be16(record, sa_end(sa, end)->lid);
	memcpy(record + SWITCH_INFO_AT, sa->snapshot->details->nodes[sw].switch_info,
	       SWITCH_STRIDE - SWITCH_INFO_AT);
	query_offer(query, record);
}

const struct table sa_switch_info_records = {
	.attribute = UMAD_SA_ATTR_SWITCH_INFO_REC,
	.stride = SWITCH_STRIDE,
	.widths = (const uint16_t[]){ 16, 16, 16, 16, 16, 16, 8, 8, 8, 5,
				      1,  2,  16, 16, 1,  1,  1, 1, 1, 0 },
	.plan = query_plan_by_lid,
	.visit = visit_switch,
};

static void hide_other_tenants(struct query *query, uint32_t first_lid, uint8_t *ports)
{
	for (uint32_t i = 0; i < LR_LFT_BLOCK; i++)
		if (!request_sees(&query->request, port_by_lid(query->request.sa, first_lid + i)))
			ports[i] = LR_NO_ROUTE;
	query->work += LR_LFT_BLOCK / 8;
}

static void visit_lft(struct query *query, uint32_t end, uint32_t other)
{
	const struct snapshot *snapshot = query->request.sa->snapshot;
	uint32_t sw = visible_switch(query, end);
	uint8_t record[BLOCK_STRIDE] = { 0 };

	(void)other;
	if (sw == LR_NONE || !snapshot->routes)
		return;

	uint32_t top =
		attribute_get(snapshot->details->nodes[sw].switch_info, IB_SW_LINEAR_FDB_TOP_F);

	put_be16(record, snapshot->topology->ends[end].lid);
	for (uint32_t lid = 0; lid <= top && lid < snapshot->routes->lid_count;
	     lid += LR_LFT_BLOCK) {
		put_be16(record + 2, lid / LR_LFT_BLOCK);
		memcpy(record + BLOCK_AT, lr_lft(snapshot->routes, sw) + lid, LR_LFT_BLOCK);
		if (request_is_confined(&query->request))
			hide_other_tenants(query, lid, record + BLOCK_AT);
		query_offer(query, record);
	}
}

const struct table sa_lft_records = {
	.attribute = UMAD_SA_ATTR_LINEAR_FT_REC,
	.stride = BLOCK_STRIDE,
	.widths = (const uint16_t[]){ 16, 16, 32, 512, 0 },
	.plan = query_plan_by_lid,
	.visit = visit_lft,
};

static uint16_t plan_nothing(struct query *query)
{
	query->compared = 0;
	return SA_OK;
}

/* No switch that we manage has a random forwarding table. */
const struct table sa_random_ft_records = {
	.attribute = UMAD_SA_ATTR_RANDOM_FT_REC,
	.stride = BLOCK_STRIDE,
	.plan = plan_nothing,
};

static uint32_t mft_block_of(const struct lr_branch *branch)
{
	return (branch->mlid - LR_FIRST_MLID) / MLIDS_PER_BLOCK;
}

static bool may_see_branch(const struct request *request, const struct lr_branch *branch)
{
	const struct group *group = request->sa->mlid_groups[branch->mlid - LR_FIRST_MLID];

	return !request_is_confined(request) || (group && groups_visible(request, group));
}

/* Offers every position of one block, whose entries are `first` up to `last`. */
static void offer_mft_block(struct query *query, uint32_t end, uint32_t block,
			    const struct lr_branch *first, const struct lr_branch *last)
{
	const struct sa *sa = query->request.sa;
	uint32_t port_count = sa->snapshot->topology->nodes[sa_end(sa, end)->sw].port_count;

	for (uint32_t port = 0; port <= port_count; port += PORTS_PER_POSITION) {
		uint8_t record[BLOCK_STRIDE] = { 0 };

		put_be16(record, sa_end(sa, end)->lid);
		put_be16(record + 2, port / PORTS_PER_POSITION << 12 | block);
		for (const struct lr_branch *branch = first; branch < last; branch++)
			if (may_see_branch(&query->request, branch))
				put_be16(record + BLOCK_AT + 2 * (branch->mlid % MLIDS_PER_BLOCK),
					 branch->ports[port / 64] >> port % 64);
		query_offer(query, record);
	}
}

/* A switch has records up to its last block in use. */
static void visit_mft(struct query *query, uint32_t end, uint32_t other)
{
	const struct lr_multicast *multicast = query->request.sa->snapshot->multicast;

	(void)other;
	if (!multicast || visible_switch(query, end) == LR_NONE)
		return;

	/* The trees may still be those of the topology before. */
	const struct lr_topology *topology = query->request.sa->snapshot->topology;
	uint32_t sw =
		lr_find_node(multicast->topology, topology->nodes[topology->ends[end].sw].guid);

	if (sw >= multicast->topology->switch_count)
		return;

	const struct lr_branch *branch = multicast->branches + multicast->first_branch[sw];
	const struct lr_branch *last = multicast->branches + multicast->first_branch[sw + 1];

	for (uint32_t block = 0; branch < last; block++) {
		const struct lr_branch *first = branch;

		while (branch < last && mft_block_of(branch) == block)
			branch++;
		offer_mft_block(query, end, block, first, branch);
	}
}

const struct table sa_mft_records = {
	.attribute = UMAD_SA_ATTR_MCAST_FT_REC,
	.stride = BLOCK_STRIDE,
	.widths = (const uint16_t[]){ 16, 4, 3, 9, 32, 512, 0 },
	.plan = query_plan_by_lid,
	.visit = visit_mft,
};

static uint16_t plan_pkeys(struct query *query)
{
	return query->request.trusted ? query_plan_by_lid(query) : SA_INVALID;
}

static uint32_t pkey_capacity(const struct snapshot *snapshot, const struct lr_port *port)
{
	const struct node_detail *node = &snapshot->details->nodes[port->node];

	if (port->node < snapshot->topology->switch_count && port->number)
		return attribute_get(node->switch_info, IB_SW_PARTITION_ENFORCE_CAP_F);
	return attribute_get(node->node_info, IB_NODE_PARTITION_CAP_F);
}

static void visit_pkeys(struct query *query, uint32_t end, uint32_t other)
{
	const struct snapshot *snapshot = query->request.sa->snapshot;
	struct span ports = request_ports(&query->request, end);

	(void)other;
	for (uint32_t index = ports.first; index < ports.first + ports.count; index++) {
		const struct lr_port *port = &snapshot->topology->ports[index];
		const struct port_detail *detail = &snapshot->details->ports[index];
		/* The table of a port that we do not program is not known. */
		uint32_t capacity = detail->pkey_count ? pkey_capacity(snapshot, port) : 0;

		for (uint32_t first = 0; first < capacity; first += PKEYS_PER_BLOCK) {
			uint8_t record[BLOCK_STRIDE] = { 0 };

			put_be16(record, snapshot->topology->ends[end].lid);
			put_be16(record + 2, first / PKEYS_PER_BLOCK);
			record[4] = port->number;
			for (uint32_t i = 0; i < PKEYS_PER_BLOCK && first + i < detail->pkey_count;
			     i++)
				put_be16(record + BLOCK_AT + 2 * i,
					 snapshot->details->pkeys[detail->first_pkey + first + i]);
			query_offer(query, record);
		}
	}
}

const struct table sa_pkey_records = {
	.attribute = UMAD_SA_ATTR_PKEY_TABLE_REC,
	.stride = BLOCK_STRIDE,
	.widths = (const uint16_t[]){ 16, 16, 8, 24, 512, 0 },
	.plan = plan_pkeys,
	.visit = visit_pkeys,
};
