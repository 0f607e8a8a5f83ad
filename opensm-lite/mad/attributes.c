#include "mad/attributes.h"

enum {
	MASK2_EXTENDED_SPEEDS2 = 1 << 11,
	MASK2_XDR = 1 << 12,
	/* LinkSpeedExt2, which libibmad 44 does not name. */
	SPEED2_BYTE = 56,
	SPEED2_ACTIVE_XDR = 0x60, /* whole fields, since XDR is the only speed in them */
	SPEED2_SUPPORTED_XDR = 0x18,
	SPEED2_ENABLED = 0x07,
	STATE_ACTIVE_DEFER = 5,
	PHYSICAL_DISABLED = 3,
};

bool node_info_decode(const uint8_t *data, struct node_info *info)
{
	*info = (struct node_info){
		.guid = attribute_get64(data, IB_NODE_GUID_F),
		.port_guid = attribute_get64(data, IB_NODE_PORT_GUID_F),
		.system_guid = attribute_get64(data, IB_NODE_SYSTEM_GUID_F),
		.vendor_id = attribute_get(data, IB_NODE_VENDORID_F),
		.revision = attribute_get(data, IB_NODE_REVISION_F),
		.device_id = attribute_get(data, IB_NODE_DEVID_F),
		.pkey_capacity = attribute_get(data, IB_NODE_PARTITION_CAP_F),
		.type = attribute_get(data, IB_NODE_TYPE_F),
		.port_count = attribute_get(data, IB_NODE_NPORTS_F),
		.entry_port = attribute_get(data, IB_NODE_LOCAL_PORT_F),
	};
	return info->guid && info->port_guid && info->type >= LR_NODE_CA &&
	       info->type <= LR_NODE_ROUTER && info->port_count &&
	       info->port_count <= LR_MAX_PORTS && info->entry_port <= info->port_count &&
	       (info->entry_port || info->type == LR_NODE_SWITCH);
}

void switch_info_decode(const uint8_t *data, struct switch_info *info)
{
	uint32_t lft_capacity = attribute_get(data, IB_SW_LINEAR_FDB_CAP_F);
	uint32_t mft_capacity = attribute_get(data, IB_SW_MCAST_FDB_CAP_F);

	*info = (struct switch_info){
		.lft_capacity = LR_MIN(lft_capacity, LR_LID_LIMIT),
		.mft_capacity = LR_MIN(mft_capacity, UINT16_MAX - LR_LID_LIMIT),
		.lft_top = attribute_get(data, IB_SW_LINEAR_FDB_TOP_F),
		.mft_top = attribute_get(data, IB_SW_MCAST_FDB_TOP_F),
		.pkey_capacity = attribute_get(data, IB_SW_PARTITION_ENFORCE_CAP_F),
		.life_time = attribute_get(data, IB_SW_LIFE_TIME_F),
		.port_state_change = attribute_get(data, IB_SW_STATE_CHANGE_F),
		.optimized_sl2vl = attribute_get(data, IB_SW_OPT_SLTOVL_MAPPING_F) & 1,
		.enforces_inbound = attribute_get(data, IB_SW_PARTITION_ENF_INB_F),
		.enforces_outbound = attribute_get(data, IB_SW_PARTITION_ENF_OUTB_F),
		.enhanced_port0 = attribute_get(data, IB_SW_ENHANCED_PORT0_F),
	};
}

void switch_info_encode(const struct switch_info *info, uint8_t *data)
{
	mad_set_field(data, 0, IB_SW_LINEAR_FDB_TOP_F, info->lft_top);
	mad_set_field(data, 0, IB_SW_MCAST_FDB_TOP_F, info->mft_top);
	mad_set_field(data, 0, IB_SW_LIFE_TIME_F, info->life_time);
	mad_set_field(data, 0, IB_SW_STATE_CHANGE_F, info->port_state_change);
}

static uint8_t fastest(uint32_t plain, uint32_t extended, bool xdr)
{
	if (xdr)
		return LR_XDR;
	for (uint32_t bit = 4; bit--;)
		if (extended >> bit & 1)
			return LR_FDR + bit;
	for (uint32_t bit = 3; bit--;)
		if (plain >> bit & 1)
			return LR_SDR + bit;
	return LR_SPEED_UNKNOWN;
}

static void decode_link(const uint8_t *data, struct port_info *info)
{
	const uint16_t xdr_bits = MASK2_EXTENDED_SPEEDS2 | MASK2_XDR;
	uint32_t extended = info->capabilities & PORT_HAS_EXTENDED_SPEEDS ? 0xf : 0;
	uint8_t speed2 = (info->capabilities2 & xdr_bits) == xdr_bits ? data[SPEED2_BYTE] : 0;

	info->supported = (struct link_modes){
		attribute_get(data, IB_PORT_LINK_WIDTH_SUPPORTED_F),
		attribute_get(data, IB_PORT_LINK_SPEED_SUPPORTED_F),
		attribute_get(data, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F) & extended,
	};
	info->lanes = widest_lanes(attribute_get(data, IB_PORT_LINK_WIDTH_ACTIVE_F));
	info->best_lanes = widest_lanes(info->supported.widths);
	info->speed = fastest(attribute_get(data, IB_PORT_LINK_SPEED_ACTIVE_F),
			      attribute_get(data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F) & extended,
			      speed2 & SPEED2_ACTIVE_XDR);
	info->best_speed = fastest(info->supported.speeds, info->supported.extended_speeds,
				   speed2 & SPEED2_SUPPORTED_XDR);
}

#define PORT_SETTINGS(X)                                                                           \
	X(lid, IB_PORT_LID_F)                                                                      \
	X(sm_lid, IB_PORT_SMLID_F)                                                                 \
	X(m_key_lease, IB_PORT_MKEY_LEASE_F)                                                       \
	X(m_key_protection, IB_PORT_MKEY_PROT_BITS_F)                                              \
	X(lmc, IB_PORT_LMC_F)                                                                      \
	X(sm_sl, IB_PORT_SMSL_F)                                                                   \
	X(subnet_timeout, IB_PORT_SUBN_TIMEOUT_F)                                                  \
	X(mtu, IB_PORT_NEIGHBOR_MTU_F)                                                             \
	X(vls, IB_PORT_OPER_VLS_F)                                                                 \
	X(vl_high_limit, IB_PORT_VL_HIGH_LIMIT_F)                                                  \
	X(vl_stall_count, IB_PORT_VL_STALL_COUNT_F)                                                \
	X(head_of_queue_life, IB_PORT_HOQ_LIFE_F)                                                  \
	X(phy_error_threshold, IB_PORT_LOCAL_PHYS_ERR_F)                                           \
	X(overrun_threshold, IB_PORT_OVERRUN_ERR_F)                                                \
	X(enforce_inbound, IB_PORT_PART_EN_INB_F)                                                  \
	X(enforce_outbound, IB_PORT_PART_EN_OUTB_F)
/* In these, zero means "no change", and what a Get returns may be refused in a Set. */
#define LINK_SETTINGS(X)                                                                           \
	X(link_down_default, IB_PORT_LINK_DOWN_DEF_F)                                              \
	X(enabled.widths, IB_PORT_LINK_WIDTH_ENABLED_F)                                            \
	X(enabled.speeds, IB_PORT_LINK_SPEED_ENABLED_F)                                            \
	X(enabled.extended_speeds, IB_PORT_LINK_SPEED_EXT_ENABLED_F)
#define GET_SETTING(member, field) info->settings.member = attribute_get(data, field);
#define PUT_SETTING(member, field) mad_set_field(data, 0, field, settings->member);
#define PUT_CHANGE(member, field)                                                                  \
	mad_set_field(data, 0, field,                                                              \
		      attribute_get(data, field) == settings->member ? 0 : settings->member);

void port_info_decode(const uint8_t *data, const struct port_info *port0, struct port_info *info)
{
	uint32_t state = attribute_get(data, IB_PORT_STATE_F);

	if (state == STATE_ACTIVE_DEFER)
		state = LR_STATE_ACTIVE;
	*info = (struct port_info){
		.settings.m_key = attribute_get64(data, IB_PORT_MKEY_F),
		.settings.prefix = attribute_get64(data, IB_PORT_GID_PREFIX_F),
		.capabilities =
			port0 ? port0->capabilities : attribute_get(data, IB_PORT_CAPMASK_F),
		.state = state >= LR_STATE_INIT && state <= LR_STATE_ACTIVE ? state : LR_STATE_DOWN,
		.mtu_capability = attribute_get(data, IB_PORT_MTU_CAP_F),
		.vl_capability = attribute_get(data, IB_PORT_VL_CAP_F),
		.arbitration_low_capacity = attribute_get(data, IB_PORT_VL_ARBITRATION_LOW_CAP_F),
		.arbitration_high_capacity = attribute_get(data, IB_PORT_VL_ARBITRATION_HIGH_CAP_F),
	};
	PORT_SETTINGS(GET_SETTING)
	LINK_SETTINGS(GET_SETTING)
	if (info->capabilities & PORT_HAS_MASK2)
		info->capabilities2 =
			port0 ? port0->capabilities2 : attribute_get(data, IB_PORT_CAPMASK2_F);
	decode_link(data, info);
}

void port_info_encode(const struct port_settings *settings, uint8_t state, bool reregister,
		      uint8_t *data)
{
	LINK_SETTINGS(PUT_CHANGE)
	mad_set_field(data, 0, IB_PORT_PHYS_STATE_F, 0);
	data[SPEED2_BYTE] &= ~SPEED2_ENABLED;
	mad_set_field64(data, 0, IB_PORT_MKEY_F, settings->m_key);
	mad_set_field64(data, 0, IB_PORT_GID_PREFIX_F, settings->prefix);
	PORT_SETTINGS(PUT_SETTING)
	mad_set_field(data, 0, IB_PORT_STATE_F, state);
	mad_set_field(data, 0, IB_PORT_CLIENT_REREG_F, reregister);
}

void port_info_encode_disabled(uint8_t *data)
{
	mad_set_field(data, 0, IB_PORT_PHYS_STATE_F, PHYSICAL_DISABLED);
}

const char *attribute_name(uint16_t attribute)
{
	switch (attribute) {
	case IB_ATTR_NODE_DESC:
		return "NodeDescription";
	case IB_ATTR_NODE_INFO:
		return "NodeInfo";
	case IB_ATTR_SWITCH_INFO:
		return "SwitchInfo";
	case IB_ATTR_PORT_INFO:
		return "PortInfo";
	case IB_ATTR_PKEY_TBL:
		return "P_KeyTable";
	case IB_ATTR_SLVL_TABLE:
		return "SLtoVLMappingTable";
	case IB_ATTR_VL_ARBITRATION:
		return "VLArbitrationTable";
	case IB_ATTR_LINEARFORWTBL:
		return "LinearForwardingTable";
	case IB_ATTR_MULTICASTFORWTBL:
		return "MulticastForwardingTable";
	default:
		return "an attribute";
	}
}
