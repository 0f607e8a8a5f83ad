/* A node's performance agent. Counters are 64 bits wide, and saturate in the narrow attribute. */
#include "tests/fabric/fake_parts.h"

#include <assert.h>

enum {
	ALL_PORTS = 0xff,
	HAS_ALL_PORT_SELECT = 1 << 8,
	HAS_EXTENDED_WIDTH = 1 << 9,
	HAS_XMIT_WAIT = 1 << 12,
	FIRST_EXTENDED = 12,
	XMIT_WAIT = 16,
	NARROW_COUNT = 17,
	EXTENDED_COUNT = 8,
	/* Bit 1 of CapabilityMask2, which has the upper 27 bits of bytes 4 to 7. */
	MASK2_LAST_BYTE = 7,
	HAS_WIDE_ERRORS = 1 << 1 << 5,
	WIDE_ERRORS_AT = 72, /* the twelve error counters, then PortXmitWait */
};

/* The narrow ones are in the order of CounterSelect's bits. */
static const struct {
	enum MAD_FIELDS field;
	uint8_t bits;
} counters[FAKE_COUNTERS] = {
	{ IB_PC_ERR_SYM_F, 16 },       { IB_PC_LINK_RECOVERS_F, 8 },
	{ IB_PC_LINK_DOWNED_F, 8 },    { IB_PC_ERR_RCV_F, 16 },
	{ IB_PC_ERR_PHYSRCV_F, 16 },   { IB_PC_ERR_SWITCH_REL_F, 16 },
	{ IB_PC_XMT_DISCARDS_F, 16 },  { IB_PC_ERR_XMTCONSTR_F, 8 },
	{ IB_PC_ERR_RCVCONSTR_F, 8 },  { IB_PC_ERR_LOCALINTEG_F, 4 },
	{ IB_PC_ERR_EXCESS_OVR_F, 4 }, { IB_PC_VL15_DROPPED_F, 16 },
	{ IB_PC_XMT_BYTES_F, 32 },     { IB_PC_RCV_BYTES_F, 32 },
	{ IB_PC_XMT_PKTS_F, 32 },      { IB_PC_RCV_PKTS_F, 32 },
	{ IB_PC_XMT_WAIT_F, 32 },      { IB_PC_EXT_XMT_UPKTS_F, 64 },
	{ IB_PC_EXT_RCV_UPKTS_F, 64 }, { IB_PC_EXT_XMT_MPKTS_F, 64 },
	{ IB_PC_EXT_RCV_MPKTS_F, 64 },
};

uint64_t *fake_counter(struct fake_port *port, enum MAD_FIELDS field)
{
	size_t index = 0;

	while (index < FAKE_COUNTERS && counters[index].field != field)
		index++;
	assert(index < FAKE_COUNTERS);
	return &port->counters[index];
}

static uint64_t total(struct fake_port *first, const struct fake_port *last, uint32_t index,
		      bool clear)
{
	uint64_t sum = 0;

	for (struct fake_port *port = first; port <= last; port++) {
		if (clear)
			port->counters[index] = 0;
		sum += port->counters[index];
	}
	return sum;
}

static uint16_t port_counters(struct fake_port *entry, bool set, bool extended, uint8_t *data)
{
	struct fake_node *node = entry->node;
	uint32_t number = mad_get_field(data, 0, IB_PC_PORT_SELECT_F);
	uint32_t clear = mad_get_field(data, 0, IB_PC_COUNTER_SELECT_F) |
			 mad_get_field(data, 0, IB_PC_COUNTER_SELECT2_F) << XMIT_WAIT;
	bool all = number == ALL_PORTS && fake_is_switch(node);

	if (!all &&
	    (fake_is_switch(node) ? number > node->facts.port_count : number != entry->number))
		return fake_violation(entry, "counters of port %u are not kept here", number);

	struct fake_port *first = &node->ports[all ? 1 : number];
	const struct fake_port *last = all ? &node->ports[node->facts.port_count] : first;

	clear = set ? clear : 0;
	for (uint32_t i = 0; extended && i < EXTENDED_COUNT; i++) {
		uint32_t index = FIRST_EXTENDED + i + (FIRST_EXTENDED + i >= XMIT_WAIT);

		mad_set_field64(data, 0, IB_PC_EXT_XMT_BYTES_F + i,
				total(first, last, index, clear >> i & 1));
	}
	for (uint32_t i = 0; extended && node->wide_error_counters && i <= FIRST_EXTENDED; i++) {
		uint64_t wire =
			htobe64(total(first, last, i < FIRST_EXTENDED ? i : XMIT_WAIT, false));

		memcpy(data + WIDE_ERRORS_AT + i * sizeof(wire), &wire, sizeof(wire));
	}
	for (uint32_t i = 0; !extended && i < NARROW_COUNT; i++) {
		uint64_t sum = total(first, last, i, clear >> i & 1);

		mad_set_field(data, 0, counters[i].field,
			      LR_MIN(sum, (UINT64_C(1) << counters[i].bits) - 1));
	}
	return 0;
}

uint16_t fake_counters_answer(struct fake_port *entry, uint8_t mad[MAD_SIZE])
{
	struct umad_hdr header = mad_header(mad);
	uint16_t attribute = be16toh(header.attr_id);
	uint8_t *data = mad + IB_PC_DATA_OFFS;
	bool wide = entry->node->extended_counters;

	if (attribute == IB_GSI_PORT_COUNTERS || (attribute == IB_GSI_PORT_COUNTERS_EXT && wide))
		return port_counters(entry, header.method == UMAD_METHOD_SET,
				     attribute == IB_GSI_PORT_COUNTERS_EXT, data);
	if (attribute != UMAD_ATTR_CLASS_PORT_INFO)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	mad_set_field(data, 0, IB_CPI_BASEVER_F, 1);
	mad_set_field(data, 0, IB_CPI_CLASSVER_F, 1);
	mad_set_field(data, 0, IB_CPI_CAPMASK_F,
		      HAS_XMIT_WAIT | (wide ? HAS_EXTENDED_WIDTH : 0) |
			      (fake_is_switch(entry->node) ? HAS_ALL_PORT_SELECT : 0));
	data[MASK2_LAST_BYTE] = entry->node->wide_error_counters ? HAS_WIDE_ERRORS : 0;
	return 0;
}
