/* What a scan asks of the managers: their state, and of the master, its group and its SLs. */
#include "ha/sm_info.h"
#include "ibsmctl/scan_state.h"

#include <endian.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLED_PATHS = 64, IPOIB_QKEY = 0x0b1b, PATH_MASK_LIDS = 1 << 4 | 1 << 5 };

struct question {
	struct scanner *scan;
	struct manager_record *manager;
};

/* A step begins by waiting for itself, so that it also ends if it asks nothing. */
static void begin_step(struct scanner *scan, void (*next)(struct scanner *scan))
{
	scan->pending = 1;
	scan->next = next;
}

static void step_answered(struct scanner *scan)
{
	if (!--scan->pending)
		scan->next(scan);
}

static void ask_sa(struct scanner *scan, uint16_t attribute, uint64_t mask, const void *record,
		   size_t size, void (*done)(void *context, const struct mad_reply *reply))
{
	uint8_t mad[MAD_SIZE] = { 0 };

	mad_set_field(mad, 0, IB_MAD_BASEVER_F, UMAD_BASE_VERSION);
	mad_set_field(mad, 0, IB_MAD_METHOD_F, UMAD_METHOD_GET);
	mad_set_field(mad, 0, IB_MAD_MGMTCLASS_F, UMAD_CLASS_SUBN_ADM);
	mad_set_field(mad, 0, IB_MAD_CLASSVER_F, UMAD_SA_CLASS_VERSION);
	mad_set_field(mad, 0, IB_MAD_ATTRID_F, attribute);
	mad_set_field64(mad, 0, IB_SA_COMPMASK_F, mask);
	memcpy(mad + IB_SA_DATA_OFFS, record, size);
	scan->pending++;
	mad_send_request(scan->port, &scan->sa, mad, done, scan);
}

static void path_answered(void *context, const struct mad_reply *reply)
{
	struct scanner *scan = context;

	if (!reply->error)
		scan->sls_seen |= 1U << attribute_get(reply->mad + IB_SA_DATA_OFFS, IB_SA_PR_SL_F);
	scan->result->view.probe.several_sls = scan->sls_seen & (scan->sls_seen - 1);
	step_answered(scan);
}

/* Engines such as dfsssp break loops with SLs, which no table shows. */
static void sample_paths(struct scanner *scan)
{
	const struct snapshot *snapshot = scan->result->view.snapshot;
	const struct lr_topology *topology = snapshot->topology;
	uint32_t count = topology->end_count;

	for (uint64_t i = 0; i < SAMPLED_PATHS; i++) {
		uint8_t record[IB_SA_PR_RECSZ] = { 0 };

		/* Strides that are prime spread the pairs over the fabric. */
		mad_set_field(record, 0, IB_SA_PR_SLID_F, topology->ends[i * 7919 % count].lid);
		mad_set_field(record, 0, IB_SA_PR_DLID_F,
			      topology->ends[(i * i * 104729 + 1) % count].lid);
		ask_sa(scan, UMAD_SA_ATTR_PATH_REC, PATH_MASK_LIDS, record, sizeof(record),
		       path_answered);
	}
}

static void group_answered(void *context, const struct mad_reply *reply)
{
	struct scanner *scan = context;
	enum broadcast *broadcast = &scan->result->view.probe.broadcast;
	uint8_t status = reply->status >> 8;

	if (!reply->mad)
		*broadcast = BROADCAST_SA_SILENT;
	else if (!reply->error || status == UMAD_SA_STATUS_TOO_MANY_RECORDS)
		*broadcast = BROADCAST_PRESENT;
	else if (status == UMAD_SA_STATUS_NO_RECORDS)
		*broadcast = BROADCAST_MISSING;
	if (reply->mad)
		sample_paths(scan);
	step_answered(scan);
}

static void note_default_group(struct scanner *scan, const uint8_t *data)
{
	struct group_record *group = &scan->result->view.probe.default_group;
	struct umad_sa_mcmember_record record;

	memcpy(&record, data, sizeof(record));
	memcpy(group->mgid, record.mgid, GID_SIZE);
	group->mtu = umad_sa_get_rate_mtu_or_life(record.mtu);
	group->rate = umad_sa_get_rate_mtu_or_life(record.rate);
}

static void default_group_answered(void *context, const struct mad_reply *reply)
{
	struct umad_sa_mcmember_record record = { .qkey = htobe32(IPOIB_QKEY) };

	if (!reply->error)
		note_default_group(context, reply->mad + IB_SA_DATA_OFFS);
	if (reply->status >> 8 != UMAD_SA_STATUS_NO_RECORDS) {
		group_answered(context, reply);
		return;
	}
	/* Another partition may have one. */
	ask_sa(context, UMAD_SA_ATTR_MCMEMBER_REC, UMAD_SA_MCM_COMP_MASK_QKEY, &record,
	       sizeof(record), group_answered);
	step_answered(context);
}

static void ask_administrator(struct scanner *scan)
{
	static const struct umad_sa_mcmember_record record = {
		.mgid = { 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff }
	};
	const struct view *view = &scan->result->view;
	const struct port_info *local = &scan->fabric.local->ports[scan->fabric.local_port].info;
	bool has_master = false;

	for (uint32_t i = 0; i < view->manager_count; i++)
		has_master |= view->managers[i].state == SM_MASTER;
	scan->sa = (struct mad_address){ .qp = 1,
					 .qkey = UMAD_QKEY,
					 .lid = local->settings.sm_lid,
					 .sl = local->settings.sm_sl };
	begin_step(scan, scan->managers_asked);
	if (has_master && local->state == LR_STATE_ACTIVE)
		ask_sa(scan, UMAD_SA_ATTR_MCMEMBER_REC, UMAD_SA_MCM_COMP_MASK_MGID, &record,
		       sizeof(record), default_group_answered);
	step_answered(scan);
}

static void manager_answered(void *context, const struct mad_reply *reply)
{
	struct question question = *(struct question *)context;

	free(context);
	if (!reply->error) {
		struct sm_info info = sm_info_decode(reply->data);

		question.manager->answers = true;
		question.manager->state = info.state;
		question.manager->priority = info.priority;
	}
	step_answered(question.scan);
}

void scanner_ask_managers(struct scanner *scan, void (*done)(struct scanner *scan))
{
	struct view *view = &scan->result->view;
	const struct lr_topology *topology = view->topology;
	const struct port_info *local = &scan->fabric.local->ports[scan->fabric.local_port].info;

	scan->managers_asked = done;
	scan->result->stage = "Asking the managers";
	view->managers = lr_alloc(topology->end_count, sizeof(*view->managers));
	begin_step(scan, ask_administrator);
	for (struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++) {
		const uint8_t *info = view->snapshot->details->ports[end->port].port_info;

		if (!(attribute_get(info, IB_PORT_CAPMASK_F) & PORT_IS_SM))
			continue;

		uint8_t number;
		const struct device *device = fabric_find_port(&scan->fabric, end->guid, &number);
		struct question question = { scan, &view->managers[view->manager_count++] };
		struct smp_request request = { .route =
						       snapshot_route_to(view->snapshot, end->port),
					       .attribute = IB_ATTR_SMINFO };

		/* Any host can set IsSM and its port's level, and would read the key. */
		if (local->settings.m_key_protection >= M_KEY_HIDES_GETS)
			request.m_key = device->ports[number].m_key;
		/* A manager shows its key only to those who know it. */
		*question.manager = (struct manager_record){ .guid = end->guid,
							     .lid = end->lid,
							     .key_matches = true };
		question.manager->barred = manager_is_left_out(
			scan->config->allowed_sms, scan->config->allowed_sm_count, end->guid);
		scan->pending++;
		mad_send_smp(scan->port, &request, manager_answered,
			     lr_copy(&question, 1, sizeof(question)));
	}
	step_answered(scan);
}
