/* The MADs of the congestion control class. */
#ifndef APPLY_CC_MESSAGES_H
#define APPLY_CC_MESSAGES_H

#include "config/config.h"
#include "mad/transport.h"

enum { CC_BLOCK_ENTRIES = 64, CC_BLOCKS = CC_TABLE_SIZE / CC_BLOCK_ENTRIES };

/* Each is a whole MAD but for its TID. */
struct cc_messages {
	uint8_t get_info[MAD_SIZE];
	uint8_t set_switch[MAD_SIZE];
	uint8_t set_adapter[MAD_SIZE];
	uint8_t set_table[CC_BLOCKS][MAD_SIZE];
	uint32_t table_blocks; /* at least one */
};

void cc_messages_make(struct cc_messages *messages, const struct config *config);
/* Ends the table of a Set after so many blocks. */
void cc_cut_table(uint8_t mad[MAD_SIZE], uint32_t blocks);
/* In blocks, from the answer to `get_info`. */
uint32_t cc_table_capacity(const uint8_t *info);

#endif
