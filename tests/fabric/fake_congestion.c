/* A node's congestion control agent. It goes by byte offsets, and shares no layout with ours. */
#include "tests/fabric/fake_parts.h"

enum {
	KEY_AT = 24,
	LOG_DATA_AT = 32,
	DATA_AT = 64,
	INFO = 0x11,
	SWITCH_SETTING = 0x14,
	CA_SETTING = 0x16,
	TABLE = 0x17,
	ENTRIES_AT = 4,
	SL_ENTRY_SIZE = 8,
	SL_ENTRY_USED = 5,
	BLOCK_ENTRIES = 64,
};

/* The bytes of SwitchCongestionSetting that each bit of its control map stands for. */
static const struct {
	uint8_t first, size;
} switch_parts[] = { { 4, 32 }, { 36, 32 }, { 68, 2 }, { 70, 4 }, { 74, 2 } };

static uint16_t read16(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

static bool is_zero(const uint8_t *bytes, size_t from, size_t until)
{
	while (from < until && !bytes[from])
		from++;
	return from == until;
}

static uint16_t set_switch(struct fake_port *end, const uint8_t *data)
{
	if (!is_zero(data, 0, 3) || data[3] >> LR_COUNT(switch_parts) || data[68] & 15 ||
	    data[70] & 15 || data[71] || !is_zero(data, 76, MAD_SIZE - DATA_AT))
		return fake_violation(end, "SwitchCongestionSetting has a reserved bit set");
	for (size_t part = 0; part < LR_COUNT(switch_parts); part++)
		if (data[3] >> part & 1)
			memcpy(end->congestion.setting + switch_parts[part].first,
			       data + switch_parts[part].first, switch_parts[part].size);
	return 0;
}

static uint16_t set_adapter(struct fake_port *end, const uint8_t *data)
{
	if (read16(data) > 1 || !is_zero(data, FAKE_CC_SETTING_SIZE, MAD_SIZE - DATA_AT))
		return fake_violation(end, "CACongestionSetting has a reserved bit set");
	memcpy(end->congestion.setting, data, ENTRIES_AT);
	for (size_t sl = 0, at = ENTRIES_AT; at < FAKE_CC_SETTING_SIZE; sl++, at += SL_ENTRY_SIZE) {
		if (!is_zero(data, at + SL_ENTRY_USED, at + SL_ENTRY_SIZE))
			return fake_violation(end, "the entry of SL %zu has a reserved bit set",
					      sl);
		if (read16(data + 2) >> sl & 1)
			memcpy(end->congestion.setting + at, data + at, SL_ENTRY_SIZE);
	}
	return 0;
}

static uint16_t set_table(struct fake_port *end, uint32_t block, const uint8_t *data)
{
	uint32_t limit = read16(data);

	if (limit >= end->node->congestion_blocks * BLOCK_ENTRIES ||
	    block > limit / BLOCK_ENTRIES || read16(data + 2))
		return fake_violation(end, "CongestionControlTable block %u, up to index %u", block,
				      limit);
	end->congestion.last_index = limit;
	for (size_t i = 0; i < BLOCK_ENTRIES; i++)
		end->congestion.table[block * BLOCK_ENTRIES + i] =
			read16(data + ENTRIES_AT + 2 * i);
	return 0;
}

bool fake_congestion_listens(const struct fake_node *node, const uint8_t mad[MAD_SIZE])
{
	uint64_t key = htobe64(node->cc_key);

	return node->congestion != FAKE_CC_SILENT && (!key || !memcmp(mad + KEY_AT, &key, 8));
}

uint16_t fake_congestion_answer(struct fake_port *end, uint8_t mad[MAD_SIZE])
{
	const struct fake_node *node = end->node;
	struct umad_hdr header = mad_header(mad);
	uint16_t attribute = be16toh(header.attr_id);
	uint32_t modifier = be32toh(header.attr_mod);
	bool set = header.method == UMAD_METHOD_SET;
	uint8_t *data = mad + DATA_AT;

	if (header.class_version != 2 || !is_zero(mad, LOG_DATA_AT, DATA_AT) ||
	    (modifier && attribute != TABLE))
		return fake_violation(end, "a congestion control MAD has a wrong header");
	if (node->congestion == FAKE_CC_UNSUPPORTED)
		return set ? fake_violation(end, "it has not advertised congestion control")
			   : UMAD_STATUS_ATTR_NOT_SUPPORTED;
	if (!set && attribute == INFO) {
		data[2] = fake_is_switch(node) ? 0 : node->congestion_blocks;
		return 0;
	}
	if (set && node->congestion == FAKE_CC_REFUSES)
		return FAKE_INVALID;
	if (set && attribute == SWITCH_SETTING && fake_is_switch(node))
		return set_switch(end, data);
	if (set && attribute == CA_SETTING && node->facts.type == LR_NODE_CA)
		return set_adapter(end, data);
	if (set && attribute == TABLE && node->facts.type == LR_NODE_CA)
		return set_table(end, modifier, data);
	return fake_violation(end, "it has no congestion control attribute %#x", attribute);
}
