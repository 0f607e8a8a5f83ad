/* What a device does without, while its links stay in service. */
#ifndef MODEL_LIMITATIONS_H
#define MODEL_LIMITATIONS_H

#include "model/snapshot.h"

enum limitation {
	LIMIT_PKEYS_REFUSED = 1 << 0,
	LIMIT_MFT_REFUSED = 1 << 1,
	LIMIT_MFT_UNREAD = 1 << 2,
	LIMIT_MFT_TOP = 1 << 3,
	LIMIT_PKEYS_LEFT_OUT = 1 << 4,
	LIMIT_UNENFORCED = 1 << 5,
	LIMIT_SL2VL = 1 << 6,
	LIMIT_ARBITRATION = 1 << 7,
	LIMIT_FDR10 = 1 << 8,
	LIMIT_NAMELESS = 1 << 9,
	LIMIT_SLOW = 1 << 10,
	LIMIT_ADAPTIVE_ROUTING = 1 << 11,
	LIMIT_PKEYS_UNREAD = 1 << 12,
	LIMIT_CONGESTION = 1 << 13,
	LIMIT_CONGESTION_TABLE = 1 << 14,
	LIMIT_VL_PAIRS = 1 << 15,
	/* Only the audit, or a sweep on request, asks for these again. */
	LIMITS_OF_REFUSAL = LIMIT_MFT_UNREAD | LIMIT_MFT_TOP | LIMIT_SL2VL | LIMIT_ARBITRATION |
			    LIMIT_FDR10 | LIMIT_PKEYS_UNREAD,
	/* Some traffic is lost, so these count as troubles, and are tried again like them. */
	LIMITS_WITH_LOSS = LIMIT_PKEYS_REFUSED | LIMIT_MFT_REFUSED,
};

/* For want of room in a port's table. */
struct pkeys_left_out {
	uint16_t count;
	uint16_t lowest[8];
};

/* The text follows the port's name. `pkey_capacity` is that port's. */
struct trouble limitation_describe(enum limitation limitation, uint32_t pkey_capacity,
				   const struct pkeys_left_out *left_out);

#endif
