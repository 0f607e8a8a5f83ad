/* The SMInfo attribute. */
#ifndef HA_SM_INFO_H
#define HA_SM_INFO_H

#include "mad/port.h"

/* The modifier of a Set. */
enum sm_control { SM_HANDOVER = 1, SM_ACKNOWLEDGE, SM_DISABLE, SM_GO_STANDBY, SM_DISCOVER };

/* In bytes. Other makes send zeros behind it, and ignore what we put there. */
enum { SM_INFO_SIZE = 21, SM_INFO_ASIDE = 1 };

struct sm_info {
	uint64_t guid;
	uint64_t key;
	uint32_t activity;
	uint8_t priority;
	uint8_t state; /* enum sm_state, unless the sender is broken */
	bool aside;    /* it has handed over on request, and ranks below priority 0 */
};

struct sm_info sm_info_decode(const uint8_t data[SMP_DATA_SIZE]);
void sm_info_encode(const struct sm_info *info, uint8_t data[SMP_DATA_SIZE]);

static inline bool sm_info_outranks(const struct sm_info *one, const struct sm_info *other)
{
	if (one->aside != other->aside)
		return other->aside;
	return one->priority != other->priority ? one->priority > other->priority
						: one->guid < other->guid;
}

#endif
