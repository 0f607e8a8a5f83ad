/* PathRecord. IBA 15.2.5.16. */
#ifndef SA_PATHS_H
#define SA_PATHS_H

#include "sa/scan.h"

enum {
	SERVICE_ID_AT = 0,
	DGID_AT = 8,
	SGID_AT = 24,
	DLID_AT = 40,
	SLID_AT = 42,
	RAW_FLOW_HOP_AT = 44,
	TRAFFIC_CLASS_AT = 48,
	REVERSIBLE_COUNT_AT = 49,
	PKEY_AT = 50,
	QOS_SL_AT = 52,
	MTU_AT = 54,
	RATE_AT = 55,
	LIFETIME_AT = 56,
	PREFERENCE_AT = 57,
	PATH_STRIDE = 64,
};

enum {
	HAS_SERVICE_ID = 3, /* two components, one for each half */
	HAS_DGID = 1 << 2,
	HAS_SGID = 1 << 3,
	HAS_DLID = 1 << 4,
	HAS_SLID = 1 << 5,
	HAS_RAW = 1 << 6,
	HAS_FLOW_LABEL = 1 << 8,
	HAS_HOP_LIMIT = 1 << 9,
	HAS_TRAFFIC_CLASS = 1 << 10,
	HAS_REVERSIBLE = 1 << 11,
	HAS_COUNT = 1 << 12,
	HAS_PKEY = 1 << 13,
	HAS_QOS_CLASS = 1 << 14,
	HAS_SL = 1 << 15,
	HAS_MTU_SELECTOR = 1 << 16,
	HAS_RATE_SELECTOR = 1 << 18,
	HAS_LIFETIME_SELECTOR = 1 << 20,
	HAS_PREFERENCE = 1 << 22,
};

enum { MOST_PATHS = 0x7f }; /* what NumbPath can ask for */

/* The port of this subnet that has the GID, or LR_NONE. */
uint32_t paths_port_by_gid(const struct request *request, const uint8_t *gid);

/* Adds to `query` up to `wanted` paths between two ends, as the path query `request` has them. */
void paths_offer(struct query *query, const struct request *request, uint32_t source,
		 uint32_t destination, uint32_t wanted);

#endif
