#include "ha/sm_info.h"

#include <infiniband/mad.h>
#include <string.h>

struct sm_info sm_info_decode(const uint8_t data[SMP_DATA_SIZE])
{
	void *fields = (void *)data;

	return (struct sm_info){
		.guid = mad_get_field64(fields, 0, IB_SMINFO_GUID_F),
		.key = mad_get_field64(fields, 0, IB_SMINFO_KEY_F),
		.activity = mad_get_field(fields, 0, IB_SMINFO_ACT_F),
		.priority = (uint8_t)mad_get_field(fields, 0, IB_SMINFO_PRIO_F),
		.state = (uint8_t)mad_get_field(fields, 0, IB_SMINFO_STATE_F),
		.aside = (data[SM_INFO_SIZE] & SM_INFO_ASIDE) &&
			 !mad_get_field(fields, 0, IB_SMINFO_PRIO_F),
	};
}

void sm_info_encode(const struct sm_info *info, uint8_t data[SMP_DATA_SIZE])
{
	memset(data, 0, SMP_DATA_SIZE);
	mad_set_field64(data, 0, IB_SMINFO_GUID_F, info->guid);
	mad_set_field64(data, 0, IB_SMINFO_KEY_F, info->key);
	mad_set_field(data, 0, IB_SMINFO_ACT_F, info->activity);
	mad_set_field(data, 0, IB_SMINFO_PRIO_F, info->priority);
	mad_set_field(data, 0, IB_SMINFO_STATE_F, info->state);
	data[SM_INFO_SIZE] = info->aside ? SM_INFO_ASIDE : 0;
}
