/*
 * The records of SL-to-VL and VL arbitration tables. Those that we program are derived as they are
 * for that. Any other is read from its port, and so only for a query that names one record.
 */
#include "mad/attributes.h"
#include "sa/port_reads.h"
#include "sa/ports.h"
#include "sa/tables.h"

#include <infiniband/umad_sm.h>

enum { TABLE_AT = 8, HAS_LID = 1 };

static bool is_programmed(const struct snapshot *snapshot, uint32_t index)
{
	const struct lr_port *port = &snapshot->topology->ports[index];

	return policy_programs_port(snapshot->policy, snapshot->routes, index) &&
	       (port->number ? port->peer != LR_NONE
			     : snapshot->topology->nodes[port->node].enhanced_port0);
}

/*
 * Plans the query, and returns the one port that it names, or LR_NONE. An adapter's LID names its
 * port, whatever the components with port numbers hold.
 */
static uint32_t plan_port(struct query *query, uint64_t number_components, size_t number_at)
{
	const struct request *request = &query->request;
	const struct snapshot *snapshot = request->sa->snapshot;
	bool named = request_has(request, HAS_LID);

	if (named || policy_programs_vls(snapshot->policy, snapshot->routes))
		query_plan_by_lid(query);
	if (!named || !query->units.count)
		return LR_NONE;

	struct span ports = request_ports(request, query->units.first);

	if (ports.count == 1) {
		query->compared &= ~number_components;
		return ports.first;
	}
	return request_has(request, number_components) && request->data[number_at] < ports.count
		       ? ports.first + request->data[number_at]
		       : LR_NONE;
}

static uint16_t read_unless_known(struct query *query, uint32_t port, uint16_t attribute,
				  uint32_t modifier)
{
	if (query->request.read || is_programmed(query->request.sa->snapshot, port))
		return SA_OK;
	port_reads_start(query, port, attribute, modifier);
	return SA_ANSWER_LATER;
}

enum { SL2VL_STRIDE = 16, SL_COUNT = 16, IN_PORT_AT = 2, OUT_PORT_AT = 3, HAS_IN_AND_OUT = 6 };

static uint16_t plan_sl2vl(struct query *query)
{
	const uint8_t *data = query->request.data;
	uint32_t out = plan_port(query, HAS_IN_AND_OUT, OUT_PORT_AT);
	uint32_t ports =
		out == LR_NONE ? 0 : request_ports(&query->request, query->units.first).count;

	if (ports != 1 && data[IN_PORT_AT] >= ports)
		return SA_OK;
	return read_unless_known(query, out, UMAD_SM_ATTR_SLVL_TABLE,
				 ports == 1 ? 0 : get_be16(data + IN_PORT_AT));
}

static void put_map(uint8_t *table, uint64_t map)
{
	for (unsigned sl = 0; sl < SL_COUNT; sl += 2, map >>= 8)
		table[sl / 2] = (map & 0xf) << 4 | (map >> 4 & 0xf);
}

/* In both visits, the query's components pick the record to which a table that was read belongs. */
static void visit_sl2vl(struct query *query, uint32_t end, uint32_t other)
{
	const struct snapshot *snapshot = query->request.sa->snapshot;
	const uint8_t *read = query->request.read;
	struct span ports = request_ports(&query->request, end);

	(void)other;
	for (uint32_t out = ports.first; out < ports.first + ports.count; out++) {
		if (!read && !is_programmed(snapshot, out))
			continue;

		uint8_t vls = policy_link_vls(snapshot->policy, out);

		for (uint32_t in = 0; in < ports.count; in++) {
			uint8_t record[SL2VL_STRIDE] = { 0 };

			put_be16(record, snapshot->topology->ends[end].lid);
			/* The port numbers of an adapter's record are reserved. */
			record[IN_PORT_AT] = in;
			record[OUT_PORT_AT] = out - ports.first;
			if (read)
				memcpy(record + TABLE_AT, read, SL2VL_STRIDE - TABLE_AT);
			else
				put_map(record + TABLE_AT,
					policy_sl2vl(snapshot->policy, snapshot->routes, out, in,
						     vls));
			query_offer(query, record);
		}
	}
}

const struct table sa_sl2vl_records = {
	.attribute = UMAD_SA_ATTR_SLVL_REC,
	.stride = SL2VL_STRIDE,
	.widths = (const uint16_t[]){ 16, 8, 8, 32, 64, 0 },
	.plan = plan_sl2vl,
	.visit = visit_sl2vl,
};

enum {
	ARBITRATION_STRIDE = TABLE_AT + VLARB_BLOCK_SIZE,
	PORT_AT = 2,
	BLOCK_AT = 3,
	HAS_PORT = 2,
	HAS_BLOCK = 4,
};

/* The entries of the table that the block belongs to; 0 if it does not reach that block. */
static uint8_t capacity_of(const struct snapshot *snapshot, uint32_t port, uint8_t block)
{
	uint8_t capacity = attribute_get(snapshot->details->ports[port].port_info,
					 block <= 2 ? IB_PORT_VL_ARBITRATION_LOW_CAP_F
						    : IB_PORT_VL_ARBITRATION_HIGH_CAP_F);

	return block % 2 || capacity > VLARB_BLOCK_SIZE / 2 ? capacity : 0;
}

static uint16_t plan_arbitration(struct query *query)
{
	static const uint8_t no_entries[VLARB_BLOCK_SIZE];
	const struct snapshot *snapshot = query->request.sa->snapshot;
	uint32_t port = plan_port(query, HAS_PORT, PORT_AT);
	uint8_t block = query->request.data[BLOCK_AT];

	if (port == LR_NONE || !request_has(&query->request, HAS_BLOCK) || !block ||
	    block > VL_ARBITRATION_BLOCKS)
		return SA_OK;
	if (!capacity_of(snapshot, port, block))
		query->request.read = no_entries;
	return read_unless_known(query, port, UMAD_SM_ATTR_VL_ARB_TABLE,
				 block << 16 | snapshot->topology->ports[port].number);
}

static void visit_arbitration(struct query *query, uint32_t end, uint32_t other)
{
	const struct snapshot *snapshot = query->request.sa->snapshot;
	const uint8_t *read = query->request.read;
	struct span ports = request_ports(&query->request, end);

	(void)other;
	for (uint32_t port = ports.first; port < ports.first + ports.count; port++) {
		for (unsigned block = 1; block <= VL_ARBITRATION_BLOCKS; block++) {
			uint8_t record[ARBITRATION_STRIDE] = { 0 };
			uint8_t capacity = capacity_of(snapshot, port, block);

			if (read)
				memcpy(record + TABLE_AT, read, VLARB_BLOCK_SIZE);
			else if (capacity && is_programmed(snapshot, port))
				policy_vlarb(snapshot->policy, snapshot->routes, port, block,
					     capacity, policy_link_vls(snapshot->policy, port),
					     record + TABLE_AT);
			else
				continue;
			put_be16(record, snapshot->topology->ends[end].lid);
			record[PORT_AT] = snapshot->topology->ports[port].number;
			record[BLOCK_AT] = block;
			query_offer(query, record);
		}
	}
}

const struct table sa_vl_arbitration_records = {
	.attribute = UMAD_SA_ATTR_VL_ARB_REC,
	.stride = ARBITRATION_STRIDE,
	.widths = (const uint16_t[]){ 16, 8, 8, 32, 512, 0 },
	.plan = plan_arbitration,
	.visit = visit_arbitration,
};
