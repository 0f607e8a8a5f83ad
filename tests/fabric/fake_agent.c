/* A node's subnet management agent: every attribute but PortInfo and SMInfo. */
#include "tests/fabric/fake_parts.h"

enum {
	PER_BLOCK = 32, /* P_Keys, and MLIDs */
	GUIDS_PER_BLOCK = 8,
	ALL_INPUTS = 1 << 17,
	ALL_OUTPUTS = 1 << 16,
	OPTIMIZED_SL2VL_TIMEOUT_MS = 500,
	VENDOR_SPEED_SUPPORTED = 7, /* bytes of the vendor's ExtendedPortInfo */
	VENDOR_SPEED_ENABLED = 11,
	VENDOR_SPEED_ACTIVE = 15,
	VENDOR_MODE = 3, /* also where a Set of that says what is to change */
	PRIVATE_LFT_INFO = 0xff10,
	GENERAL_INFO = 0xff17,
	ADAPTIVE_ROUTING_INFO = 0xff20,
	M_KEY_HIDES_GETS = 2,
};

bool fake_agent_accepts_key(struct fake_port *entry, const struct umad_smp *smp)
{
	struct fake_port *end = fake_end_port(entry);
	uint64_t now_us = loop_now_us(end->node->fabric->clock);

	if (end->m_key_lapses_us && now_us >= end->m_key_lapses_us)
		mad_set_field(end->info, 0, IB_PORT_MKEY_PROT_BITS_F, 0);
	if (!end->m_key || end->m_key == be64toh(smp->mkey)) {
		end->m_key_lapses_us = 0;
		return true;
	}
	if (smp->method == UMAD_METHOD_GET &&
	    mad_get_field(end->info, 0, IB_PORT_MKEY_PROT_BITS_F) < M_KEY_HIDES_GETS)
		return true;

	uint32_t lease_s = mad_get_field(end->info, 0, IB_PORT_MKEY_LEASE_F);

	if (lease_s && !end->m_key_lapses_us)
		end->m_key_lapses_us = now_us + lease_s * US_PER_S;
	mad_set_field(end->info, 0, IB_PORT_MKEY_VIOL_F,
		      mad_get_field(end->info, 0, IB_PORT_MKEY_VIOL_F) + 1);
	if (smp->method != UMAD_METHOD_TRAP_REPRESS)
		fake_raise_trap(end, UMAD_SM_BAD_MKEY_TRAP);
	return false;
}

static uint16_t node_description(const struct fake_smp *smp)
{
	const char *name = smp->node->facts.name;

	memcpy(smp->data, name, strnlen(name, SMP_DATA_SIZE));
	return 0;
}

static uint16_t node_info(const struct fake_smp *smp)
{
	const struct lr_node *facts = &smp->node->facts;

	mad_set_field(smp->data, 0, IB_NODE_BASE_VERS_F, 1);
	mad_set_field(smp->data, 0, IB_NODE_CLASS_VERS_F, 1);
	mad_set_field(smp->data, 0, IB_NODE_TYPE_F, facts->type);
	mad_set_field(smp->data, 0, IB_NODE_NPORTS_F, facts->port_count);
	mad_set_field64(smp->data, 0, IB_NODE_SYSTEM_GUID_F, facts->system_guid);
	mad_set_field64(smp->data, 0, IB_NODE_GUID_F, facts->guid);
	mad_set_field64(smp->data, 0, IB_NODE_PORT_GUID_F, fake_end_port(smp->entry)->guid);
	mad_set_field(smp->data, 0, IB_NODE_PARTITION_CAP_F, FAKE_PKEYS);
	mad_set_field(smp->data, 0, IB_NODE_DEVID_F, facts->device_id);
	mad_set_field(smp->data, 0, IB_NODE_REVISION_F, facts->revision);
	mad_set_field(smp->data, 0, IB_NODE_LOCAL_PORT_F, smp->entry->number);
	mad_set_field(smp->data, 0, IB_NODE_VENDORID_F, facts->vendor_id);
	return 0;
}

static uint16_t set_switch_info(struct fake_node *node, void *asked)
{
	uint32_t lft_top = mad_get_field(asked, 0, IB_SW_LINEAR_FDB_TOP_F);
	uint32_t mft_top = mad_get_field(asked, 0, IB_SW_MCAST_FDB_TOP_F);

	if (lft_top >= node->facts.lft_capacity)
		return fake_violation(node->ports, "LinearFDBTop %u is beyond the table", lft_top);
	if (mft_top && !(node->ports->capabilities & FAKE_MULTICAST_TOP))
		return fake_violation(node->ports, "MulticastFDBTop is not advertised");
	if (mft_top && (mft_top < LR_LID_LIMIT - 1 ||
			mft_top >= (uint32_t)LR_LID_LIMIT + node->facts.mft_capacity))
		return fake_violation(node->ports, "MulticastFDBTop %#x is out of range", mft_top);
	if (node->refuses_mft_top && mft_top != node->mft_top)
		return FAKE_INVALID;
	node->lft_top = lft_top;
	node->mft_top = mft_top;
	node->life_time = mad_get_field(asked, 0, IB_SW_LIFE_TIME_F);
	node->port_state_change &= !mad_get_field(asked, 0, IB_SW_STATE_CHANGE_F);
	return 0;
}

static uint16_t switch_info(const struct fake_smp *smp)
{
	struct fake_node *node = smp->node;
	uint16_t status = smp->asked ? set_switch_info(node, (void *)smp->asked) : 0;

	mad_set_field(smp->data, 0, IB_SW_LINEAR_FDB_CAP_F, node->facts.lft_capacity);
	mad_set_field(smp->data, 0, IB_SW_MCAST_FDB_CAP_F, node->facts.mft_capacity);
	mad_set_field(smp->data, 0, IB_SW_LINEAR_FDB_TOP_F, node->lft_top);
	mad_set_field(smp->data, 0, IB_SW_MCAST_FDB_TOP_F, node->mft_top);
	mad_set_field(smp->data, 0, IB_SW_LIFE_TIME_F, node->life_time);
	mad_set_field(smp->data, 0, IB_SW_STATE_CHANGE_F, node->port_state_change);
	mad_set_field(smp->data, 0, IB_SW_OPT_SLTOVL_MAPPING_F, node->optimized_sl2vl);
	mad_set_field(smp->data, 0, IB_SW_PARTITION_ENFORCE_CAP_F, node->switch_pkeys);
	mad_set_field(smp->data, 0, IB_SW_PARTITION_ENF_INB_F, 1);
	mad_set_field(smp->data, 0, IB_SW_PARTITION_ENF_OUTB_F, 1);
	mad_set_field(smp->data, 0, IB_SW_ENHANCED_PORT0_F, node->facts.enhanced_port0);
	return status;
}

static void exchange_bytes(const struct fake_smp *smp, uint8_t *stored, size_t size)
{
	if (smp->asked)
		memcpy(stored, smp->asked, size);
	memcpy(smp->data, stored, size);
}

static void exchange_word(const struct fake_smp *smp, uint32_t index, uint16_t *stored)
{
	if (smp->asked)
		*stored = smp->asked[2 * index] << 8 | smp->asked[2 * index + 1];
	smp->data[2 * index] = *stored >> 8;
	smp->data[2 * index + 1] = *stored & 0xff;
}

static uint16_t bad_modifier(const struct fake_smp *smp, const char *attribute)
{
	return fake_violation(smp->entry, "%s has no modifier %#x", attribute, smp->modifier);
}

/* An adapter ignores the number, and takes the port that the SMP came in by. */
static struct fake_port *addressed_port(const struct fake_smp *smp, uint32_t number)
{
	if (!fake_is_switch(smp->node))
		return smp->entry;
	return number <= smp->node->facts.port_count ? &smp->node->ports[number] : NULL;
}

static uint16_t guid_info(const struct fake_smp *smp)
{
	struct fake_port *end = fake_end_port(smp->entry);

	if (smp->modifier >= FAKE_GUIDS / GUIDS_PER_BLOCK)
		return bad_modifier(smp, "GUIDInfo");

	uint64_t *guids = &end->guids[smp->modifier * GUIDS_PER_BLOCK];

	for (uint32_t i = 0; smp->asked && i < GUIDS_PER_BLOCK; i++)
		guids[i] = mad_get_field64((void *)smp->asked, 8 * (int)i, IB_GI_GUID0_F);
	end->guids[0] = end->guid;
	for (uint32_t i = 0; i < GUIDS_PER_BLOCK; i++)
		mad_set_field64(smp->data, 8 * (int)i, IB_GI_GUID0_F, guids[i]);
	return 0;
}

static uint16_t pkey_table(const struct fake_smp *smp)
{
	struct fake_port *port = addressed_port(smp, smp->modifier >> 16);
	uint32_t first = (smp->modifier & 0xffff) * PER_BLOCK;

	if (!port || first >= (port == fake_end_port(port) ? FAKE_PKEYS : smp->node->switch_pkeys))
		return bad_modifier(smp, "P_KeyTable");
	for (uint32_t i = 0; i < PER_BLOCK; i++)
		exchange_word(smp, i, &port->pkeys[first + i]);
	return 0;
}

static uint16_t sl2vl_table(const struct fake_smp *smp)
{
	struct fake_node *node = smp->node;
	uint32_t all = fake_is_switch(node) ? smp->modifier & (ALL_INPUTS | ALL_OUTPUTS) : 0;
	uint32_t in = fake_is_switch(node) ? smp->modifier >> 8 & 0xff : 0;
	uint32_t last = node->facts.port_count;
	struct fake_port *out = addressed_port(smp, smp->modifier & 0xff);

	if (!out || in > last || (all && !smp->asked))
		return bad_modifier(smp, "SLtoVLMappingTable");
	if (!(fake_end_port(out)->capabilities & FAKE_SL_MAPPING))
		return fake_violation(out, "SL mapping is not advertised");
	if (!out->number && !node->facts.enhanced_port0 && !(all & ALL_OUTPUTS))
		return fake_violation(out, "a base port 0 has no SL-to-VL table");
	if (all && !node->optimized_sl2vl)
		return fake_violation(out, "optimized SL2VL programming is not advertised");
	if (all && node->refuses_optimized_sl2vl)
		return FAKE_INVALID;
	if (all && smp->timeout_ms < OPTIMIZED_SL2VL_TIMEOUT_MS)
		fake_violation(out, "optimized SL2VL programming needs a longer timeout");

	struct fake_port *last_out = all & ALL_OUTPUTS ? &node->ports[last] : out;

	for (out = all & ALL_OUTPUTS ? node->ports : out; out <= last_out; out++)
		for (uint32_t i = all & ALL_INPUTS ? 0 : in; i <= (all & ALL_INPUTS ? last : in);
		     i++)
			exchange_bytes(smp, out->sl2vl[i], sizeof(*out->sl2vl));
	return 0;
}

static uint16_t arbitration_table(const struct fake_smp *smp)
{
	struct fake_port *port = addressed_port(smp, smp->modifier & 0xffff);
	uint32_t block = smp->modifier >> 16;

	if (!port || (block != 1 && block != 3))
		return bad_modifier(smp, "VLArbitrationTable");
	if (port->vl_capability == 1 || (!port->number && !smp->node->facts.enhanced_port0))
		return fake_violation(port, "there is no arbitration table");
	exchange_bytes(smp, port->arbitration[block / 2], 2 * FAKE_ARBITRATION_ENTRIES);
	return 0;
}

static uint16_t linear_table(const struct fake_smp *smp)
{
	if ((uint64_t)smp->modifier * LR_LFT_BLOCK >= smp->node->facts.lft_capacity)
		return bad_modifier(smp, "LinearForwardingTable");

	struct fake_node *node = smp->node;
	uint8_t *block = fake_lft(node, smp->modifier * LR_LFT_BLOCK);
	enum fake_above_top fate = smp->asked && smp->modifier * LR_LFT_BLOCK > node->lft_top
					   ? node->above_top
					   : FAKE_KEEPS;

	if (fate == FAKE_KEEPS)
		exchange_bytes(smp, block, LR_LFT_BLOCK);
	else
		memcpy(smp->data, fate == FAKE_DROPS ? block : smp->asked, LR_LFT_BLOCK);
	node->adaptive_routing &= !(smp->asked && node->lft_ends_adaptive_routing);
	return fate == FAKE_REFUSES ? FAKE_INVALID : 0;
}

static uint16_t multicast_table(const struct fake_smp *smp)
{
	uint32_t position = smp->modifier >> 28;
	uint32_t first = (smp->modifier & 0xfffff) * PER_BLOCK;

	if (first >= smp->node->facts.mft_capacity || position > smp->node->facts.port_count / 16U)
		return bad_modifier(smp, "MulticastForwardingTable");
	for (uint32_t i = 0; i < PER_BLOCK; i++)
		exchange_word(smp, i, fake_mft(smp->node, LR_LID_LIMIT + first + i, position));
	return 0;
}

static uint16_t vendor_port_info(const struct fake_smp *smp)
{
	struct fake_port *port = addressed_port(smp, smp->modifier);

	if (!port)
		return bad_modifier(smp, "ExtendedPortInfo");
	if (smp->asked && smp->asked[VENDOR_MODE] & 1)
		port->fdr10_disabled = !(smp->asked[VENDOR_SPEED_ENABLED] & 1);
	smp->data[VENDOR_SPEED_SUPPORTED] = port->best_speed >= LR_FDR10;
	smp->data[VENDOR_SPEED_ENABLED] = port->best_speed >= LR_FDR10 && !port->fdr10_disabled;
	smp->data[VENDOR_SPEED_ACTIVE] = port->speed == LR_FDR10;
	return 0;
}

static uint16_t adaptive_routing_info(const struct fake_smp *smp)
{
	smp->data[VENDOR_MODE] = smp->node->adaptive_routing;
	return 0;
}

static uint16_t private_lft_info(const struct fake_smp *smp)
{
	smp->data[VENDOR_MODE] = smp->node->private_lfts ? 2 : 0;
	return 0;
}

/* Modifier 1 is the firmware's part. Numbers that fit no byte are only in the words from byte 36.
 */
static uint16_t general_info(const struct fake_smp *smp)
{
	const uint32_t *version = smp->node->firmware;
	bool wide = (version[0] | version[1] | version[2]) > UINT8_MAX;

	if (!smp->node->facts.device_id)
		fake_violation(smp->entry, "a vendor's attribute was sent to an unknown device");
	if (!version[0] || smp->modifier != 1)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	for (uint32_t i = 0; i < 3; i++) {
		uint32_t word = htobe32(wide ? version[i] : 0);

		smp->data[1 + i] = wide ? 0 : version[i];
		memcpy(smp->data + 36 + 4 * i, &word, sizeof(word));
	}
	return 0;
}

static uint16_t dispatch(const struct fake_smp *smp, uint16_t attribute)
{
	static const struct handler {
		uint16_t (*handle)(const struct fake_smp *smp);
		uint16_t attribute;
		bool settable, switch_only;
	} handlers[] = {
		{ fake_port_info, UMAD_SM_ATTR_PORT_INFO, true, false },
		{ linear_table, UMAD_SM_ATTR_LINEAR_FT, true, true },
		{ node_info, UMAD_SM_ATTR_NODE_INFO, false, false },
		{ node_description, UMAD_SM_ATTR_NODE_DESC, false, false },
		{ switch_info, UMAD_SM_ATTR_SWITCH_INFO, true, true },
		{ guid_info, UMAD_SM_ATTR_GUID_INFO, true, false },
		{ pkey_table, UMAD_SM_ATTR_PKEY_TABLE, true, false },
		{ sl2vl_table, UMAD_SM_ATTR_SLVL_TABLE, true, false },
		{ arbitration_table, UMAD_SM_ATTR_VL_ARB_TABLE, true, false },
		{ multicast_table, UMAD_SM_ATTR_MCAST_FT, true, true },
		{ vendor_port_info, UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, true, false },
		{ adaptive_routing_info, ADAPTIVE_ROUTING_INFO, false, true },
		{ general_info, GENERAL_INFO, false, false },
		{ private_lft_info, PRIVATE_LFT_INFO, false, true },
	};
	uint16_t failing = smp->node->failing_attribute;

	for (const struct handler *row = handlers; row < handlers + LR_COUNT(handlers); row++) {
		if (row->attribute != attribute)
			continue;
		if ((smp->asked && !row->settable) ||
		    (row->switch_only && !fake_is_switch(smp->node)))
			break;
		if (smp->asked && (failing == attribute || failing == UINT16_MAX))
			return FAKE_INVALID;
		if (smp->asked && smp->node->echoed_attribute == attribute) {
			memcpy(smp->data, smp->asked, SMP_DATA_SIZE);
			return 0;
		}

		struct fake_smp taken = *smp;

		taken.asked = smp->node->frozen_attribute == attribute ? NULL : smp->asked;
		return row->handle(&taken);
	}
	if (smp->asked)
		fake_violation(smp->entry, "attribute %#x cannot be set here", attribute);
	return UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

void fake_agent_answer(struct fake_packet *packet, struct fake_port *entry)
{
	struct fake_fabric *fabric = entry->node->fabric;
	struct umad_smp *wire = (struct umad_smp *)packet->mad;
	uint64_t m_key = fake_end_port(entry)->m_key;
	uint8_t asked[SMP_DATA_SIZE];
	struct fake_smp smp = {
		.node = entry->node,
		.entry = entry,
		.asked = wire->method == UMAD_METHOD_SET ? asked : NULL,
		.data = wire->data,
		.modifier = be32toh(wire->attr_mod),
		.timeout_ms = packet->timeout_ms,
		.has_m_key = !m_key || m_key == be64toh(wire->mkey),
	};
	struct fake_write write = {
		.sender = packet->source,
		.node = entry->node,
		.data = asked,
		.modifier = smp.modifier,
		.attribute = be16toh(wire->attr_id),
	};

	memcpy(asked, wire->data, SMP_DATA_SIZE);
	memset(wire->data, 0, SMP_DATA_SIZE);
	write.status = dispatch(&smp, write.attribute);
	wire->status = htobe16(write.status);
	fabric->counts.refused += write.status != 0;
	if (smp.asked && fabric->after_set)
		fabric->after_set(fabric->after_set_context, &write);
}
