#include "mad/vendor.h"

#include <endian.h>
#include <string.h>

enum {
	MELLANOX = 0x2c9,
	BULL = 0x119f,
	FDR10_BIT = 1,
	MODE_BYTE = 3, /* of both AdaptiveRoutingInfo and PrivateLFTInfo */
	ADAPTIVE_ROUTING_ON = 1,
	EXTENDED_VERSION_BYTE = 36,
};

/* By DeviceID, since other makers sell these chips under their own VendorID. */
bool vendor_has_ext_port_info(const struct node_info *node)
{
	static const uint16_t ranges[][2] = {
		{ 0x1003, 0x101b }, { 0xa2d2, 0xa2d2 }, { 0xc738, 0xc73b }, { 0xc839, 0xc839 },
		{ 0xcb20, 0xcb20 }, { 0xcf08, 0xcf09 }, { 0xd2f0, 0xd2f0 },
	};

	for (size_t i = 0; i < LR_COUNT(ranges); i++)
		if (node->device_id >= ranges[i][0] && node->device_id <= ranges[i][1])
			return true;
	return node->vendor_id == BULL && node->device_id >> 8 == 0x1b;
}

bool vendor_has_adaptive_routing(const struct node_info *node)
{
	return node->vendor_id == MELLANOX || vendor_has_ext_port_info(node);
}

/* ConnectX-3, SwitchX and what came after them: ConnectX, BlueField and Quantum. */
bool vendor_has_general_info(const struct node_info *node)
{
	uint16_t id = node->device_id;

	return vendor_has_ext_port_info(node) ||
	       (node->vendor_id == MELLANOX &&
		((id > 0x1003 && id <= 0x10ff) || id >> 4 == 0xa2d || id >> 4 == 0xd2f));
}

/* Three bytes have the version; since its numbers outgrew those, three words do. */
struct firmware firmware_decode(const uint8_t *data)
{
	uint32_t words[3];

	memcpy(words, data + EXTENDED_VERSION_BYTE, sizeof(words));
	if (words[0] | words[1] | words[2])
		return (struct firmware){ be32toh(words[0]), be32toh(words[1]), be32toh(words[2]) };
	return (struct firmware){ data[1], data[2], data[3] };
}

struct fdr10 ext_port_info_decode(const uint8_t *data)
{
	return (struct fdr10){
		.supported =
			attribute_get(data, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F) & FDR10_BIT,
		.enabled = attribute_get(data, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F) & FDR10_BIT,
		.active = attribute_get(data, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & FDR10_BIT,
	};
}

void ext_port_info_encode(bool enable_fdr10, uint8_t *data)
{
	mad_set_field(data, 0, IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F, FDR10_BIT);
	mad_set_field(data, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F, enable_fdr10 ? FDR10_BIT : 0);
}

bool vendor_overrides_lft(uint16_t attribute, const uint8_t *data)
{
	return data[MODE_BYTE] & (attribute == ATTR_PRIVATE_LFT_INFO ? 0xff : ADAPTIVE_ROUTING_ON);
}
