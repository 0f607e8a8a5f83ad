/*
 * PortInfo. A Set that no port would take is a violation. One that fails only for the state of
 * the link is not: it may be a retry, or the link may just have bounced.
 */
#include "tests/fabric/fake_parts.h"

#define EXTENDED_FLAG (UINT32_C(1) << 31)

enum {
	PHYSICAL_POLLING = 2,
	PHYSICAL_DISABLED = 3,
	PHYSICAL_LINK_UP = 5,
	MASK2_ALL_SPEEDS = 1 << 4 | 1 << 5 | 1 << 10 | 1 << 11 | 1 << 12,
	SPEED2_BYTE = 56,
	SPEED2_ACTIVE_XDR = 0x40,
	SPEED2_SUPPORTED_XDR = 0x10,
};

/* Stored as they come, zero included. */
static const enum MAD_FIELDS end_port_fields[] = {
	IB_PORT_MKEY_LEASE_F, IB_PORT_MKEY_PROT_BITS_F, IB_PORT_SMSL_F,	     IB_PORT_SUBN_TIMEOUT_F,
	IB_PORT_MKEY_VIOL_F,  IB_PORT_PKEY_VIOL_F,	IB_PORT_QKEY_VIOL_F,
};
static const enum MAD_FIELDS link_fields[] = {
	IB_PORT_VL_HIGH_LIMIT_F,
	IB_PORT_LOCAL_PHYS_ERR_F,
	IB_PORT_OVERRUN_ERR_F,
};
static const enum MAD_FIELDS external_port_fields[] = {
	IB_PORT_VL_STALL_COUNT_F,
	IB_PORT_HOQ_LIFE_F,
	IB_PORT_PART_EN_INB_F,
	IB_PORT_PART_EN_OUTB_F,
};

static bool is_base_port0(const struct fake_port *port)
{
	return fake_is_switch(port->node) && !port->number && !port->node->facts.enhanced_port0;
}

void fake_port_reset(struct fake_port *port)
{
	size_t tables = fake_is_switch(port->node) ? port->node->facts.port_count + 1 : 1;

	port->m_key = port->prefix = port->m_key_lapses_us = 0;
	port->lid = port->sm_lid = port->lmc = 0;
	port->mtu = 1;
	port->vls = port->vl_capability;
	port->disabled = false;
	memset(port->info, 0, sizeof(port->info));
	memset(port->pkeys, 0, sizeof(port->pkeys));
	memset(port->guids, 0, sizeof(port->guids));
	memset(port->arbitration, 0, sizeof(port->arbitration));
	memset(port->counters, 0, sizeof(port->counters));
	memset(port->sl2vl, 0, tables * sizeof(*port->sl2vl));
	port->pkeys[0] = FAKE_DEFAULT_PKEY;
	/* The state of a base port 0 means nothing, and switches differ in what they show. */
	if (fake_is_switch(port->node) && !port->number)
		port->state = is_base_port0(port) && port->node->facts.first_port % 2
				      ? LR_STATE_ACTIVE
				      : LR_STATE_INIT;
}

static uint32_t width_bit(uint8_t lanes)
{
	return lanes == 1 ? 1 : lanes == 4 ? 2 : lanes == 8 ? 4 : lanes == 12 ? 8 : 16;
}

static uint32_t plain_speed_bit(uint8_t speed)
{
	return 1U << (LR_MIN(speed, LR_QDR) - LR_SDR);
}

static uint32_t extended_speed_bit(uint8_t speed)
{
	return speed < LR_FDR ? 0 : 1U << (LR_MIN(speed, LR_NDR) - LR_FDR);
}

static uint32_t up_to(uint32_t bit)
{
	return bit ? 2 * bit - 1 : 0;
}

static bool runs_extended(struct fake_port *port)
{
	return (fake_end_port(port)->capabilities & FAKE_EXTENDED_SPEEDS) && port->peer &&
	       port->state != LR_STATE_DOWN && port->speed >= LR_FDR;
}

/* These fields of port->info hold what is switched off. */
static void enable(struct fake_port *port, uint8_t *data, enum MAD_FIELDS field, uint32_t supported)
{
	mad_set_field(data, 0, field, supported & ~mad_get_field(port->info, 0, field));
}

static void describe_link(struct fake_port *port, bool extended, uint8_t *data)
{
	uint32_t widths = 1 | width_bit(port->lanes) | width_bit(port->best_lanes);
	uint32_t speeds = up_to(plain_speed_bit(port->best_speed));
	uint32_t extended_speeds = up_to(extended_speed_bit(port->best_speed));

	mad_set_field(data, 0, IB_PORT_LINK_WIDTH_SUPPORTED_F, widths);
	enable(port, data, IB_PORT_LINK_WIDTH_ENABLED_F, widths);
	mad_set_field(data, 0, IB_PORT_LINK_WIDTH_ACTIVE_F, width_bit(port->lanes));
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_SUPPORTED_F, speeds);
	enable(port, data, IB_PORT_LINK_SPEED_ENABLED_F, speeds);
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_ACTIVE_F, plain_speed_bit(port->speed));
	/* To a manager that does not know its speed, a fast link offers only the least MTU. */
	mad_set_field(data, 0, IB_PORT_MTU_CAP_F,
		      !extended && runs_extended(port) ? 1 : port->mtu_capability);
	if (!extended)
		return;
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, extended_speeds);
	enable(port, data, IB_PORT_LINK_SPEED_EXT_ENABLED_F, extended_speeds);
	mad_set_field(data, 0, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, extended_speed_bit(port->speed));
	data[SPEED2_BYTE] = (port->speed == LR_XDR ? SPEED2_ACTIVE_XDR : 0) |
			    (port->best_speed == LR_XDR ? SPEED2_SUPPORTED_XDR : 0);
}

static void describe(struct fake_port *port, bool extended, uint8_t *data)
{
	uint32_t physical = port->state == LR_STATE_DOWN ? PHYSICAL_POLLING : PHYSICAL_LINK_UP;
	uint32_t entries =
		port->vl_capability > 1 && !is_base_port0(port) ? FAKE_ARBITRATION_ENTRIES : 0;

	memcpy(data, port->info, SMP_DATA_SIZE);
	describe_link(port, extended, data);
	mad_set_field(data, 0, IB_PORT_STATE_F, port->state);
	mad_set_field(data, 0, IB_PORT_PHYS_STATE_F, port->disabled ? PHYSICAL_DISABLED : physical);
	if (!mad_get_field(data, 0, IB_PORT_LINK_DOWN_DEF_F))
		mad_set_field(data, 0, IB_PORT_LINK_DOWN_DEF_F, PHYSICAL_POLLING);
	mad_set_field(data, 0, IB_PORT_NEIGHBOR_MTU_F, port->mtu);
	mad_set_field(data, 0, IB_PORT_OPER_VLS_F, port->vls);
	mad_set_field(data, 0, IB_PORT_VL_CAP_F, port->vl_capability);
	mad_set_field(data, 0, IB_PORT_VL_ARBITRATION_LOW_CAP_F, entries);
	mad_set_field(data, 0, IB_PORT_VL_ARBITRATION_HIGH_CAP_F, entries);
	if (port != fake_end_port(port))
		return;
	mad_set_field64(data, 0, IB_PORT_MKEY_F, port->m_key);
	mad_set_field64(data, 0, IB_PORT_GID_PREFIX_F, port->prefix);
	mad_set_field(data, 0, IB_PORT_LID_F, port->lid);
	mad_set_field(data, 0, IB_PORT_SMLID_F, port->sm_lid);
	mad_set_field(data, 0, IB_PORT_LMC_F, port->lmc);
	mad_set_field(data, 0, IB_PORT_GUID_CAP_F, FAKE_GUIDS);
	mad_set_field(data, 0, IB_PORT_CAPMASK_F, port->capabilities);
	mad_set_field(data, 0, IB_PORT_CAPMASK2_F,
		      port->capabilities & FAKE_MASK2 ? MASK2_ALL_SPEEDS : 0);
}

uint32_t fake_port_field(struct fake_port *port, enum MAD_FIELDS field)
{
	uint8_t data[SMP_DATA_SIZE];

	describe(port, true, data);
	return mad_get_field(data, 0, field);
}

static void store(struct fake_port *port, void *asked, const enum MAD_FIELDS *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		mad_set_field(port->info, 0, fields[i], mad_get_field(asked, 0, fields[i]));
}

static uint16_t set_addresses(struct fake_port *port, void *asked)
{
	uint32_t lid = mad_get_field(asked, 0, IB_PORT_LID_F);
	uint32_t sm_lid = mad_get_field(asked, 0, IB_PORT_SMLID_F);
	uint32_t lmc = mad_get_field(asked, 0, IB_PORT_LMC_F);

	port->m_key = port->node->drops_m_key ? 0 : mad_get_field64(asked, 0, IB_PORT_MKEY_F);
	port->prefix = mad_get_field64(asked, 0, IB_PORT_GID_PREFIX_F);
	store(port, asked, end_port_fields, LR_COUNT(end_port_fields));
	if (!lid || lid >= LR_LID_LIMIT || lid % (1U << lmc) || (lmc && is_base_port0(port)))
		return fake_violation(port, "LID %u with LMC %u is not valid", lid, lmc);
	port->lid = lid;
	port->lmc = lmc;
	if (!sm_lid || sm_lid >= LR_LID_LIMIT)
		return fake_violation(port, "SM LID %u is not valid", sm_lid);
	port->sm_lid = sm_lid;
	return 0;
}

static uint16_t set_enabled(struct fake_port *port, void *asked)
{
	static const struct {
		enum MAD_FIELDS field, supported;
		uint32_t all, none;
	} masks[] = { { IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_WIDTH_SUPPORTED_F, 0xff, 0 },
		      { IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_SUPPORTED_F, 0xf, 0 },
		      { IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, 0x1f,
			0x1e } };

	if (mad_get_field(asked, 0, IB_PORT_LINK_DOWN_DEF_F))
		store(port, asked, &(enum MAD_FIELDS){ IB_PORT_LINK_DOWN_DEF_F }, 1);
	for (size_t i = 0; i < LR_COUNT(masks); i++) {
		uint32_t mask = mad_get_field(asked, 0, masks[i].field);

		if (!mask)
			continue;
		if (mask == masks[i].none)
			mask = 0;
		if (mask != masks[i].all && (mask & ~fake_port_field(port, masks[i].supported)))
			return fake_violation(port, "%s is beyond what is supported",
					      mad_field_name(masks[i].field));
		mad_set_field(port->info, 0, masks[i].field, masks[i].all & ~mask);
	}
	return 0;
}

static uint16_t set_link(struct fake_port *port, void *asked)
{
	uint32_t mtu = mad_get_field(asked, 0, IB_PORT_NEIGHBOR_MTU_F);
	uint32_t vls = mad_get_field(asked, 0, IB_PORT_OPER_VLS_F);
	bool going_down = mad_get_field(asked, 0, IB_PORT_STATE_F) == LR_STATE_DOWN;

	vls = vls ? vls : port->vls;
	if (is_base_port0(port))
		return (mtu && mtu != port->mtu) || vls != port->vls
			       ? fake_violation(port, "a base port 0 takes no link parameters")
			       : 0;
	if (!mtu || mtu > port->mtu_capability)
		return fake_violation(port, "NeighborMTU %u is not valid", mtu);
	if (vls > port->vl_capability)
		return fake_violation(port, "OperationalVLs %u is beyond VLCap", vls);
	if (port->number && port->state == LR_STATE_ACTIVE && !going_down && vls != port->vls)
		fake_violation(port, "OperationalVLs changed on an Active link");
	port->mtu = mtu;
	port->vls = vls;
	store(port, asked, link_fields, LR_COUNT(link_fields));
	if (port != fake_end_port(port))
		store(port, asked, external_port_fields, LR_COUNT(external_port_fields));
	return set_enabled(port, asked);
}

static uint16_t activate(struct fake_port *port)
{
	const struct fake_port *peer = port->number ? port->peer : port;

	if (port->state != LR_STATE_ARMED || peer->state < LR_STATE_ARMED)
		return FAKE_INVALID;
	if (port->mtu != peer->mtu || port->vls != peer->vls)
		fake_violation(port, "Active with MTU %u and VLs %u, but the peer has %u and %u",
			       port->mtu, port->vls, peer->mtu, peer->vls);
	if (port != fake_end_port(port) && !mad_get_field(port->info, 0, IB_PORT_HOQ_LIFE_F))
		fake_violation(port, "Active with a HOQLife of 4 us");
	port->state = LR_STATE_ACTIVE;
	port->activations++;
	fake_kernel_port_changed(port);
	return 0;
}

static uint16_t set_state(struct fake_port *port, void *asked)
{
	uint32_t state = mad_get_field(asked, 0, IB_PORT_STATE_F);
	uint32_t physical = mad_get_field(asked, 0, IB_PORT_PHYS_STATE_F);

	if (physical > PHYSICAL_DISABLED || state == LR_STATE_INIT || state > LR_STATE_ACTIVE ||
	    (physical && state >= LR_STATE_ARMED))
		return fake_violation(port, "PortState %u with PhysState %u is not valid", state,
				      physical);
	if (!state && !physical)
		return 0;
	if (is_base_port0(port))
		return fake_violation(port, "a base port 0 takes no state changes");
	if (state == LR_STATE_ACTIVE)
		return activate(port);
	if (state == LR_STATE_ARMED && port->state != LR_STATE_INIT)
		return FAKE_INVALID;
	if (state == LR_STATE_ARMED || !port->number) {
		port->state = LR_MAX(state, LR_STATE_INIT);
		return 0;
	}
	if (physical)
		port->disabled = physical == PHYSICAL_DISABLED;
	fake_retrain(port);
	return 0;
}

/* Field by field, as hardware does, so that a refused Set is partly applied. */
static uint16_t set(const struct fake_smp *smp, struct fake_port *port)
{
	void *asked = (void *)smp->asked;
	uint16_t status = 0;

	if (!fake_is_switch(port->node) && port != smp->entry)
		return fake_violation(port, "set through port %u", smp->entry->number);
	if (!(smp->modifier & EXTENDED_FLAG) && runs_extended(port))
		return fake_violation(port, "set without the flag for extended speeds");
	if (port == fake_end_port(port))
		status = set_addresses(port, asked);
	if (!status && mad_get_field(asked, 0, IB_PORT_CLIENT_REREG_F)) {
		if (!(port->capabilities & FAKE_REREGISTER))
			return fake_violation(port, "ClientReregister is not advertised");
		port->reregistrations++;
	}
	if (!status)
		status = set_link(port, asked);
	return status ? status : set_state(port, asked);
}

uint16_t fake_port_info(const struct fake_smp *smp)
{
	uint32_t number = smp->modifier & ~EXTENDED_FLAG;
	bool extended = smp->modifier & EXTENDED_FLAG;

	if (number > smp->node->facts.port_count)
		return fake_violation(smp->entry, "PortInfo of port %u, which does not exist",
				      number);

	struct fake_port *port =
		number || fake_is_switch(smp->node) ? &smp->node->ports[number] : smp->entry;

	/* An older agent takes the flag for a part of the port number. */
	if (extended && !(fake_end_port(port)->capabilities & FAKE_EXTENDED_SPEEDS))
		return smp->asked ? fake_violation(port, "extended speeds are not advertised")
				  : FAKE_INVALID;

	uint16_t status = smp->asked ? set(smp, port) : 0;

	describe(port, extended, smp->data);
	mad_set_field(smp->data, 0, IB_PORT_LOCAL_PORT_F, smp->entry->number);
	if (smp->asked)
		mad_set_field(smp->data, 0, IB_PORT_CLIENT_REREG_F,
			      mad_get_field((void *)smp->asked, 0, IB_PORT_CLIENT_REREG_F));
	if (!smp->has_m_key && mad_get_field(port->info, 0, IB_PORT_MKEY_PROT_BITS_F))
		mad_set_field64(smp->data, 0, IB_PORT_MKEY_F, 0);
	return status;
}
