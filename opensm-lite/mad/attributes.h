/* The SMP attributes that the manager acts on, between wire format and host order. */
#ifndef MAD_ATTRIBUTES_H
#define MAD_ATTRIBUTES_H

#include "libroute/topology/codes.h"
#include "libroute/topology/topology.h"
#include "mad/port.h"

#include <infiniband/mad.h>

/* CapabilityMask. A switch's external ports share that of its port 0. */
#define PORT_IS_SM (UINT32_C(1) << 1)
#define PORT_HAS_SL_MAPPING (UINT32_C(1) << 6)
#define PORT_SM_DISABLED (UINT32_C(1) << 10)
#define PORT_HAS_EXTENDED_SPEEDS (UINT32_C(1) << 14)
#define PORT_HAS_MASK2 (UINT32_C(1) << 15)
#define PORT_HAS_REREGISTER (UINT32_C(1) << 25)
#define PORT_HAS_MULTICAST_TOP (UINT32_C(1) << 30)

#define PORT2_HAS_2X (1U << 4) /* CapabilityMask2 */

/* In PortInfo's modifier: the sender understands extended speeds. */
#define PORT_INFO_EXTENDED (UINT32_C(1) << 31)

enum { PKEYS_PER_BLOCK = 32, MLIDS_PER_BLOCK = 32, PORTS_PER_POSITION = 16 };

/* libibmad's accessors, for const data. */
static inline uint32_t attribute_get(const uint8_t *data, enum MAD_FIELDS field)
{
	return mad_get_field((void *)data, 0, field);
}

static inline uint64_t attribute_get64(const uint8_t *data, enum MAD_FIELDS field)
{
	return mad_get_field64((void *)data, 0, field);
}

struct node_info {
	uint64_t guid;
	uint64_t port_guid;
	uint64_t system_guid;
	uint32_t vendor_id;
	uint32_t revision;
	uint16_t device_id;
	uint16_t pkey_capacity;
	uint8_t type;
	uint8_t port_count;
	uint8_t entry_port; /* the port that the SMP came in by */
};

/* Returns false if no real node would answer so. */
bool node_info_decode(const uint8_t *data, struct node_info *info);

struct switch_info {
	uint16_t lft_capacity;
	uint16_t mft_capacity;
	uint16_t lft_top;
	uint16_t mft_top;
	uint16_t pkey_capacity; /* of each external port */
	uint8_t life_time;
	bool port_state_change;
	bool optimized_sl2vl;
	bool enforces_inbound;
	bool enforces_outbound;
	bool enhanced_port0;
};

void switch_info_decode(const uint8_t *data, struct switch_info *info);
/* Writes the tops and LifeTime. PortStateChange, if set, clears that flag on the switch. */
void switch_info_encode(const struct switch_info *info, uint8_t *data);

/* What a port may train to, as PortInfo's masks. */
struct link_modes {
	uint8_t widths;
	uint8_t speeds;
	uint8_t extended_speeds;
};

/* In a Set, these enable all that is supported. */
enum { ALL_WIDTHS = 255, ALL_SPEEDS = 15, ALL_EXTENDED_SPEEDS = 31, NO_EXTENDED_SPEEDS = 30 };
enum { LINK_DOWN_SLEEP = 1, LINK_DOWN_POLLING = 2 };

/* The fields of PortInfo that a manager sets, as codes. No padding: it compares as memory. */
struct port_settings {
	uint64_t m_key;
	uint64_t prefix;
	uint16_t lid;
	uint16_t sm_lid;
	uint16_t m_key_lease;
	uint8_t m_key_protection;
	uint8_t lmc;
	uint8_t sm_sl;
	uint8_t subnet_timeout;
	uint8_t mtu;
	uint8_t vls;
	uint8_t vl_high_limit;
	uint8_t vl_stall_count;
	uint8_t head_of_queue_life;
	uint8_t phy_error_threshold;
	uint8_t overrun_threshold;
	uint8_t enforce_inbound;
	uint8_t enforce_outbound;
	uint8_t link_down_default;
	struct link_modes enabled;
	uint8_t unused[1];
};

struct port_info {
	struct port_settings settings;
	uint32_t capabilities;
	uint16_t capabilities2;
	uint8_t state;		/* enum lr_port_state */
	uint8_t mtu_capability; /* codes, as in the settings */
	uint8_t vl_capability;
	uint8_t arbitration_low_capacity;
	uint8_t arbitration_high_capacity;
	uint8_t lanes; /* as in struct lr_port */
	uint8_t speed;
	uint8_t best_lanes;
	uint8_t best_speed;
	struct link_modes supported;
};

/* `port0` is the switch's own, for an external port; otherwise NULL. */
void port_info_decode(const uint8_t *data, const struct port_info *port0, struct port_info *info);

/*
 * Turns the answer to a Get into a Set that changes nothing but the settings, the state (unless
 * it is LR_STATE_UNKNOWN) and ClientReregister.
 */
void port_info_encode(const struct port_settings *settings, uint8_t state, bool reregister,
		      uint8_t *data);

/* Then makes it one that also switches the link off, until someone enables it again. */
void port_info_encode_disabled(uint8_t *data);

const char *attribute_name(uint16_t attribute);

#endif
