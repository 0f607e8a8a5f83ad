/* Trap 144, which has the master read our SMInfo again. No adapter raises it for a priority. */
#include "ha/election.h"

#include "mad/attributes.h"
#include "mad/header.h"

enum {
	NOTICE_INFORMATIONAL = 4,
	/* Bytes of the Notice for which libibmad has no field. */
	OTHER_LOCAL_CHANGES_AT = 15,
	CHANGE_FLAGS_LOW_AT = 21,
	CHANGED_SM_PRIORITY = 1 << 3,
};

static void on_own_port(void *context, const struct mad_reply *reply)
{
	struct ha *ha = context;
	struct port_info port;
	struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.method = UMAD_METHOD_TRAP,
		.attr_id = htobe16(UMAD_ATTR_NOTICE),
	};

	if (reply->error || ha->state != SM_STANDBY)
		return;
	port_info_decode(reply->data, NULL, &port);
	if (!port.settings.lid || !port.settings.sm_lid)
		return;
	mad_set_field(smp.data, 0, IB_NOTICE_IS_GENERIC_F, 1);
	mad_set_field(smp.data, 0, IB_NOTICE_TYPE_F, NOTICE_INFORMATIONAL);
	mad_set_field(smp.data, 0, IB_NOTICE_PRODUCER_F,
		      attribute_get(reply->data, IB_PORT_LOCAL_PORT_F) ? IB_NODE_CA
								       : IB_NODE_SWITCH);
	mad_set_field(smp.data, 0, IB_NOTICE_TRAP_NUMBER_F, UMAD_SM_LOCAL_CHANGES_TRAP);
	mad_set_field(smp.data, 0, IB_NOTICE_ISSUER_LID_F, port.settings.lid);
	mad_set_field(smp.data, 0, IB_NOTICE_DATA_144_LID_F, port.settings.lid);
	mad_set_field(smp.data, 0, IB_NOTICE_DATA_144_CAPMASK_F, port.capabilities);
	smp.data[OTHER_LOCAL_CHANGES_AT] = 1;
	smp.data[CHANGE_FLAGS_LOW_AT] = CHANGED_SM_PRIORITY;
	/* An adapter may keep the TrapRepress for itself, so only the handover tells of success. */
	mad_send_request(
		ha->port,
		&(struct mad_address){ .lid = port.settings.sm_lid, .sl = port.settings.sm_sl },
		(const uint8_t *)&smp, NULL, ha);
}

/* A standby does not sweep, so it has to ask for its LID and the master's. */
void notice_send_priority(struct ha *ha)
{
	struct smp_request request = { .m_key = ha->foreign_m_key
							? ha->foreign_m_key
							: m_key_for(ha->settings.m_key, ha->guid),
				       .attribute = UMAD_SM_ATTR_PORT_INFO };

	mad_send_smp(ha->port, &request, on_own_port, ha);
}
