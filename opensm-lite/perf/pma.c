#include "perf/pma.h"

#include "mad/attributes.h"
#include "mad/header.h"

/* ClassPortInfo's CapabilityMask: either of two bits promises the four wide counters we read. */
enum { HAS_WIDE_COUNTERS = 3 << 9, HAS_TRANSMIT_WAIT = 1 << 12 };
/* CapabilityMask2: the error counters and PortXmitWait are wide too. */
enum { HAS_WIDE_ERRORS = 1 << 1 };

/* CounterSelect has its bits in the order of `enum counter`, and CounterSelect2 the rest. */
enum { SELECT_BITS = 16, TRAFFIC_COUNTERS = 15 << COUNTER_TRANSMIT_BYTES };
enum { ALL_COUNTERS = (1 << COUNTER_COUNT) - 1 };

static const struct {
	enum MAD_FIELDS field;
	uint8_t bits;
} narrow_fields[COUNTER_COUNT] = {
	{ IB_PC_ERR_SYM_F, 16 },       { IB_PC_LINK_RECOVERS_F, 8 },
	{ IB_PC_LINK_DOWNED_F, 8 },    { IB_PC_ERR_RCV_F, 16 },
	{ IB_PC_ERR_PHYSRCV_F, 16 },   { IB_PC_ERR_SWITCH_REL_F, 16 },
	{ IB_PC_XMT_DISCARDS_F, 16 },  { IB_PC_ERR_XMTCONSTR_F, 8 },
	{ IB_PC_ERR_RCVCONSTR_F, 8 },  { IB_PC_ERR_LOCALINTEG_F, 4 },
	{ IB_PC_ERR_EXCESS_OVR_F, 4 }, { IB_PC_VL15_DROPPED_F, 16 },
	{ IB_PC_XMT_BYTES_F, 32 },     { IB_PC_RCV_BYTES_F, 32 },
	{ IB_PC_XMT_PKTS_F, 32 },      { IB_PC_RCV_PKTS_F, 32 },
	{ IB_PC_XMT_WAIT_F, 32 },
};

void pma_encode(uint8_t mad[MAD_SIZE], enum pma_request request, uint8_t port, uint32_t cleared)
{
	static const uint16_t attributes[] = { [PMA_CLASS_INFO] = UMAD_ATTR_CLASS_PORT_INFO,
					       [PMA_COUNTERS] = IB_GSI_PORT_COUNTERS,
					       [PMA_WIDE_COUNTERS] = IB_GSI_PORT_COUNTERS_EXT,
					       [PMA_CLEAR] = IB_GSI_PORT_COUNTERS };
	struct umad_hdr header = { .base_version = UMAD_BASE_VERSION,
				   .mgmt_class = UMAD_CLASS_PERF_MGMT,
				   .class_version = 1,
				   .method =
					   request == PMA_CLEAR ? UMAD_METHOD_SET : UMAD_METHOD_GET,
				   .attr_id = htobe16(attributes[request]) };
	uint8_t *data = mad + IB_PC_DATA_OFFS;

	memset(mad, 0, MAD_SIZE);
	memcpy(mad, &header, sizeof(header));
	if (request != PMA_CLASS_INFO)
		mad_set_field(data, 0, IB_PC_PORT_SELECT_F, port);
	if (request == PMA_CLEAR) {
		mad_set_field(data, 0, IB_PC_COUNTER_SELECT_F, cleared & UINT16_MAX);
		mad_set_field(data, 0, IB_PC_COUNTER_SELECT2_F, cleared >> SELECT_BITS);
	}
}

struct pma_abilities pma_abilities(const uint8_t *class_info, uint32_t count)
{
	uint32_t wanted = (1U << count) - 1;
	uint32_t mask = class_info ? attribute_get(class_info, IB_CPI_CAPMASK_F) : 0;
	uint32_t wide = mask & HAS_WIDE_COUNTERS ? TRAFFIC_COUNTERS : 0;
	uint32_t wait = mask & HAS_TRANSMIT_WAIT ? 1U << COUNTER_TRANSMIT_WAIT : 0;

	if (class_info && attribute_get(class_info, IB_CPI_CAPMASK2_F) & HAS_WIDE_ERRORS)
		wide |= ALL_COUNTERS & ~TRAFFIC_COUNTERS;
	return (struct pma_abilities){ (UINT16_MAX | wait) & ~wide & wanted, wide & wanted };
}

struct pma_abilities pma_narrowed(struct pma_abilities abilities)
{
	return (struct pma_abilities){ .narrow = abilities.narrow | abilities.wide };
}

bool pma_lacks_attribute(uint16_t status)
{
	status &= UMAD_STATUS_INVALID_FIELD_MASK;
	return status == UMAD_STATUS_METHOD_NOT_SUPPORTED ||
	       status == UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

bool pma_redirect(const uint8_t *class_info, struct mad_address *to, uint16_t *pkey)
{
	static const uint8_t no_gid[sizeof(to->gid)];
	uint32_t lid = attribute_get(class_info, IB_CPI_REDIRECT_LID_F);
	uint32_t qp = attribute_get(class_info, IB_CPI_REDIRECT_QP_F);
	uint8_t gid[sizeof(to->gid)];

	mad_get_array((void *)class_info, 0, IB_CPI_REDIRECT_GID_F, gid);
	if (!qp || lid >= LR_LID_LIMIT || (!lid && memcmp(gid, no_gid, sizeof(gid)) != 0))
		return false;
	to->lid = lid ? lid : to->lid;
	to->qp = qp;
	to->qkey = attribute_get(class_info, IB_CPI_REDIRECT_QKEY_F);
	to->sl = attribute_get(class_info, IB_CPI_REDIRECT_SL_F);
	*pkey = attribute_get(class_info, IB_CPI_REDIRECT_PKEY_F);
	return true;
}

uint8_t pma_port(const uint8_t *data)
{
	return attribute_get(data, IB_PC_PORT_SELECT_F);
}

static enum MAD_FIELDS wide_field(enum counter counter)
{
	if (counter < ERROR_COUNTER_COUNT)
		return IB_PC_EXT_ERR_SYM_F + counter;
	return counter == COUNTER_TRANSMIT_WAIT
		       ? IB_PC_EXT_XMT_WAIT_F
		       : IB_PC_EXT_XMT_BYTES_F + (counter - COUNTER_TRANSMIT_BYTES);
}

uint64_t pma_read(const uint8_t *data, enum counter counter, bool wide)
{
	return wide ? attribute_get64(data, wide_field(counter))
		    : attribute_get(data, narrow_fields[counter].field);
}

uint64_t pma_ceiling(enum counter counter)
{
	return (UINT64_C(1) << narrow_fields[counter].bits) - 1;
}
