/* Mellanox's attributes, as far as public sources give them. None has been tried on hardware. */
#ifndef MAD_VENDOR_H
#define MAD_VENDOR_H

#include "mad/attributes.h"

enum {
	ATTR_PRIVATE_LFT_INFO = 0xff10,
	ATTR_GENERAL_INFO = 0xff17,
	ATTR_ADAPTIVE_ROUTING_INFO = 0xff20,
	ATTR_EXT_PORT_INFO = 0xff90,
};

enum { GENERAL_INFO_FIRMWARE = 1 }; /* the modifier, as mstflint has it */

/* A bit of its own for each of them, and 0 for any other attribute. */
static inline uint8_t vendor_bit(uint16_t attribute)
{
	return (attribute == ATTR_PRIVATE_LFT_INFO) |
	       (attribute == ATTR_ADAPTIVE_ROUTING_INFO) << 1 |
	       (attribute == ATTR_EXT_PORT_INFO) << 2 | (attribute == ATTR_GENERAL_INFO) << 3;
}

/* On another maker's device, the same numbers mean something else. */
bool vendor_has_ext_port_info(const struct node_info *node);
bool vendor_has_adaptive_routing(const struct node_info *node);
bool vendor_has_general_info(const struct node_info *node);

/* All 0 if it is not known. */
struct firmware {
	uint32_t major, minor, sub_minor;
};

struct firmware firmware_decode(const uint8_t *data);

/* PortInfo shows FDR10 as QDR. */
struct fdr10 {
	bool supported;
	bool enabled;
	bool active;
};

struct fdr10 ext_port_info_decode(const uint8_t *data);
/* Turns the answer to a Get into a Set. It takes effect when the link next trains. */
void ext_port_info_encode(bool enable_fdr10, uint8_t *data);

/* Of AdaptiveRoutingInfo or PrivateLFTInfo: whether the switch forwards by other than its LFT. */
bool vendor_overrides_lft(uint16_t attribute, const uint8_t *data);

#endif
