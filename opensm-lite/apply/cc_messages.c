#include "apply/cc_messages.h"

#include "mad/attributes.h"
#include "mad/header.h"

enum { CLASS_VERSION = 2, ENTRIES_AT = 4, SL_ENTRY_SIZE = 8 };

/* Returns where the attribute goes. */
static uint8_t *start(uint8_t mad[MAD_SIZE], const struct config *config, uint16_t attribute,
		      uint32_t modifier)
{
	struct umad_hdr header = { .base_version = UMAD_BASE_VERSION,
				   .mgmt_class = UMAD_CLASS_CONG_MGMT,
				   .class_version = CLASS_VERSION,
				   .method = attribute == IB_CC_ATTR_CONGESTION_INFO
						     ? UMAD_METHOD_GET
						     : UMAD_METHOD_SET,
				   .attr_id = htobe16(attribute),
				   .attr_mod = htobe32(modifier) };

	memcpy(mad, &header, sizeof(header));
	mad_set_field64(mad, 0, IB_CC_CCKEY_F, config->cc_key);
	return mad + IB_CC_DATA_OFFS;
}

#define SWITCH_FIELD(name) IB_CC_SWITCH_CONGESTION_SETTING_##name##_F

static void encode_switch(uint8_t *data, const struct config *config)
{
	const struct congestion_keys *keys = &config->congestion;

	mad_set_field(data, 0, SWITCH_FIELD(CONTROL_MAP), config->cc_sw_cong_setting_control_map);
	mad_set_array(data, 0, SWITCH_FIELD(VICTIM_MASK), (void *)keys->victim_mask);
	mad_set_array(data, 0, SWITCH_FIELD(CREDIT_MASK), (void *)keys->credit_mask);
	mad_set_field(data, 0, SWITCH_FIELD(THRESHOLD), config->cc_sw_cong_setting_threshold);
	mad_set_field(data, 0, SWITCH_FIELD(PACKET_SIZE), config->cc_sw_cong_setting_packet_size);
	mad_set_field(data, 0, SWITCH_FIELD(CS_THRESHOLD),
		      config->cc_sw_cong_setting_credit_starvation_threshold);
	mad_set_field(data, 0, SWITCH_FIELD(CS_RETURN_DELAY), keys->return_delay);
	mad_set_field(data, 0, SWITCH_FIELD(MARKING_RATE), config->cc_sw_cong_setting_marking_rate);
}

static void encode_adapter(uint8_t *data, const struct config *config)
{
	const struct congestion_keys *keys = &config->congestion;

	mad_set_field(data, 0, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F,
		      config->cc_ca_cong_setting_port_control);
	mad_set_field(data, 0, IB_CC_CA_CONGESTION_SETTING_CONTROL_MAP_F,
		      config->cc_ca_cong_setting_control_map);
	for (uint32_t sl = 0; sl < CC_SLS; sl++) {
		uint8_t *entry = data + ENTRIES_AT + sl * SL_ENTRY_SIZE;

		mad_set_field(entry, 0, IB_CC_CA_CONGESTION_ENTRY_CCTI_TIMER_F, keys->timers[sl]);
		mad_set_field(entry, 0, IB_CC_CA_CONGESTION_ENTRY_CCTI_INCREASE_F,
			      keys->increases[sl]);
		mad_set_field(entry, 0, IB_CC_CA_CONGESTION_ENTRY_TRIGGER_THRESHOLD_F,
			      keys->thresholds[sl]);
		mad_set_field(entry, 0, IB_CC_CA_CONGESTION_ENTRY_CCTI_MIN_F, keys->minimums[sl]);
	}
}

static void encode_block(uint8_t *data, const struct congestion_table *table, uint32_t block)
{
	mad_set_field(data, 0, IB_CC_CONGESTION_CONTROL_TABLE_CCTI_LIMIT_F,
		      LR_MAX(table->count, 1) - 1);
	for (uint32_t i = 0; i < CC_BLOCK_ENTRIES; i++) {
		uint16_t entry = htobe16(table->entries[block * CC_BLOCK_ENTRIES + i]);

		memcpy(data + ENTRIES_AT + i * sizeof(entry), &entry, sizeof(entry));
	}
}

void cc_messages_make(struct cc_messages *messages, const struct config *config)
{
	const struct congestion_table *table = &config->congestion.table;

	memset(messages, 0, sizeof(*messages));
	start(messages->get_info, config, IB_CC_ATTR_CONGESTION_INFO, 0);
	encode_switch(start(messages->set_switch, config, IB_CC_ATTR_SWITCH_CONGESTION_SETTING, 0),
		      config);
	encode_adapter(start(messages->set_adapter, config, IB_CC_ATTR_CA_CONGESTION_SETTING, 0),
		       config);
	messages->table_blocks = (LR_MAX(table->count, 1) - 1) / CC_BLOCK_ENTRIES + 1;
	for (uint32_t block = 0; block < messages->table_blocks; block++)
		encode_block(start(messages->set_table[block], config,
				   IB_CC_ATTR_CONGESTION_CONTROL_TABLE, block),
			     table, block);
}

void cc_cut_table(uint8_t mad[MAD_SIZE], uint32_t blocks)
{
	mad_set_field(mad + IB_CC_DATA_OFFS, 0, IB_CC_CONGESTION_CONTROL_TABLE_CCTI_LIMIT_F,
		      blocks * CC_BLOCK_ENTRIES - 1);
}

uint32_t cc_table_capacity(const uint8_t *info)
{
	return attribute_get(info, IB_CC_CONGESTION_INFO_CONTROL_TABLE_CAP_F);
}
