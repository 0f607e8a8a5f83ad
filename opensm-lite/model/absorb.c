#include "model/absorb.h"

#include <stdlib.h>
#include <string.h>

enum { POSITION_SHIFT = 28 };

uint32_t mft_modifier(const struct device *device, uint32_t index)
{
	uint32_t positions = device_mft_positions(device);

	return index % positions << POSITION_SHIFT | index / positions;
}

/* The table that a request is about, if any, and the block in it. */
static struct blocks *table_of(struct device *device, uint8_t number,
			       const struct smp_request *request, uint32_t *index)
{
	*index = request->modifier & UINT16_MAX;
	switch (request->attribute) {
	case IB_ATTR_LINEARFORWTBL:
		return &device->lft;
	case IB_ATTR_MULTICASTFORWTBL:
		*index = *index * device_mft_positions(device) +
			 (request->modifier >> POSITION_SHIFT);
		return &device->mft;
	case IB_ATTR_PKEY_TBL:
		return &device->ports[number].pkeys;
	default:
		return NULL;
	}
}

static void doubt_cables(struct device *device)
{
	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		if (!port->peer || port->proof == CABLE_PROVEN ||
		    LR_MIN(port->info.state, port_far_end(port)->info.state) == LR_STATE_ACTIVE)
			continue;
		port_set_proof(port, CABLE_UNPROVEN);
		port->probed = port_far_end(port)->probed = false;
	}
}

static void absorb_switch_info(struct fabric *fabric, struct device *device, bool set,
			       const uint8_t *data)
{
	struct switch_info before = device->sw;

	switch_info_decode(data, &device->sw);
	memcpy(device->detail.switch_info, data, SMP_DATA_SIZE);
	/* Some switches boot with a top that they would refuse to be given back. */
	if (device->sw.lft_top >= LR_LID_LIMIT) {
		device->sw.lft_top = 0;
		switch_info_encode(&device->sw, device->detail.switch_info);
	}
	/* Over a cable that has moved, the answer is another switch's, and must not be given back.
	 */
	if (device->ports[0].known &&
	    !(device->ports[0].info.capabilities & PORT_HAS_MULTICAST_TOP)) {
		device->sw.mft_top = 0;
		switch_info_encode(&device->sw, device->detail.switch_info);
	}
	if (!set && device->switch_known && before.lft_top != device->sw.lft_top) {
		device_doubt_tables(device);
		device->ports[0].stale = true;
	}
	/* Nothing says that a switch keeps what is written above its top, so that is read back. */
	if (set && device->sw.lft_top > before.lft_top && device_is_live(device))
		for (uint32_t block = (before.lft_top + 1) / LR_LFT_BLOCK;
		     block < device_lft_blocks(device); block++)
			blocks_doubt(&device->lft, block);
	if (device->sw.port_state_change)
		doubt_cables(device);
	fabric->changed |= !device->switch_known || before.lft_top != device->sw.lft_top ||
			   before.mft_top != device->sw.mft_top ||
			   before.life_time != device->sw.life_time;
	device->switch_known = true;
	device->switch_stale = false;
}

/* Whatever is there when the link returns may be another device, or the same one rebooted. */
static void lose_link(struct fabric *fabric, struct device *device, uint8_t number)
{
	struct device_port *port = &device->ports[number];

	port->settings_digest = 0;
	port->qos_digest = 0;
	port->registered = port->congestion_known = false;
	port->sighted_guid = 0;
	port->probed = false;
	port->failed = false;
	port->fdr10_read = port->fdr10.active = false;
	port->pkeys_seen = false;
	blocks_doubt_all(&port->pkeys);
	fabric_untrouble(fabric, port);
	if (device_is_switch(device) && !device_is_live(device)) {
		device->ports[0].pkeys_seen = false;
		device_doubt_tables(device);
	}
	if (!port->peer)
		return;
	if (!port->bounced && !fabric_is_drained(fabric, device, number))
		flaps_note(&fabric->flaps, (struct flap_key){ device->node.guid, number },
			   (struct flap_key){ port->peer->node.guid, port->peer_number },
			   device_is_switch(device) && device_is_switch(port->peer),
			   loop_now_us(fabric->loop));
	fabric_cut(fabric, device, number);
	port->stale = false;
}

static void show_fdr10(const struct fabric *fabric, struct device_port *port)
{
	struct port_info *info = &port->info;

	if (info->speed == LR_QDR || info->speed == LR_FDR10)
		info->speed = port->fdr10.active ? LR_FDR10 : LR_QDR;
	if (port->fdr10.supported && fabric->config->fdr10 == FDR10_ENABLE)
		info->best_speed = LR_MAX(info->best_speed, LR_FDR10);
}

static void absorb_ext_port_info(struct fabric *fabric, struct device_port *port,
				 const uint8_t *data)
{
	struct fdr10 fdr10 = ext_port_info_decode(data);

	fabric->changed |= memcmp(&fdr10, &port->fdr10, sizeof(fdr10)) != 0;
	port->fdr10 = fdr10;
	port->fdr10_read = true;
	show_fdr10(fabric, port);
}

/* Whoever has made itself a port's manager has hardly stopped at that one. */
static void check_sm_lid(struct fabric *fabric, const struct device *device, uint16_t sm_lid)
{
	if (sm_lid && !fabric->has_rival &&
	    sm_lid != device_end_port(fabric->local, fabric->local_port)->info.settings.lid)
		fabric->distrust =
			LR_MAX(fabric->distrust,
			       device_is_switch(device) ? DISTRUST_EVERYTHING : DISTRUST_END_PORTS);
}

static void absorb_port_info(struct fabric *fabric, struct device *device, uint8_t number,
			     const struct smp_request *request, const uint8_t *data)
{
	struct device_port *port = &device->ports[number];
	bool external = device_is_switch(device) && number;
	struct port_info before = port->info;
	struct port_info *info = &port->info;
	bool was_known = port->known;

	memcpy(port->raw, data, SMP_DATA_SIZE);
	port_info_decode(data, external ? &device->ports[0].info : NULL, info);
	show_fdr10(fabric, port);
	/* A protected port hides its key from a Get with another; an open one shows it. */
	if (!external && (request->set || info->settings.m_key))
		port->m_key = request->set ? attribute_get64(request->data, IB_PORT_MKEY_F)
					   : info->settings.m_key;
	/* No route and no snapshot depends on a key that we have given. */
	if (request->set)
		before.settings.m_key = info->settings.m_key;
	port->known = true;
	port->extended = info->capabilities & PORT_HAS_EXTENDED_SPEEDS;
	port->stale = !request->set && port->extended && !(request->modifier & PORT_INFO_EXTENDED);

	bool resettled = memcmp(&before.settings, &info->settings, sizeof(info->settings)) != 0;

	if (!was_known || resettled || before.state != info->state ||
	    before.capabilities != info->capabilities || before.lanes != info->lanes ||
	    before.speed != info->speed) {
		fabric->changed = true;
		device->settled = false;
		if (port->peer)
			port->peer->settled = false;
	}
	/* A switch's other ports were read by these. */
	if (!number && ((before.capabilities ^ info->capabilities) & ~PORT_IS_SM))
		for (uint32_t other = 1; other <= device->node.port_count; other++)
			device->ports[other].stale = true;
	if (info->state == LR_STATE_ACTIVE)
		port->bounced = 0;
	if (info->state == LR_STATE_DOWN)
		port->former_guid = 0;
	if (was_known && !external && !request->set &&
	    before.settings.sm_lid != info->settings.sm_lid)
		check_sm_lid(fabric, device, info->settings.sm_lid);
	if (resettled && !request->set) {
		port->settings_digest = 0;
		port->congestion_known = false;
		port->registered &= before.settings.sm_lid == info->settings.sm_lid;
	}

	bool fell = info->state == LR_STATE_DOWN
			    ? before.state > LR_STATE_DOWN || port->peer
			    : info->state == LR_STATE_INIT && before.state > LR_STATE_INIT;

	if (number && fell && !(port->bounced && (info->state == LR_STATE_INIT || request->set)))
		lose_link(fabric, device, number);
}

/* No packet goes by the entry for LID 0, or by one beyond the table: switches show anything. */
static void blank_unused_entries(const struct device *device, uint32_t index, uint8_t *entries)
{
	uint32_t first = index * LR_LFT_BLOCK;

	if (!first)
		entries[0] = LR_NO_ROUTE;
	for (uint32_t lid = LR_MAX(first, device->sw.lft_capacity); lid < first + LR_LFT_BLOCK;
	     lid++)
		entries[lid - first] = LR_NO_ROUTE;
}

static bool absorb_block(struct fabric *fabric, struct device *device, struct blocks *table,
			 uint32_t index, const struct smp_request *request, const uint8_t *data)
{
	uint8_t held[SMP_DATA_SIZE], sent[SMP_DATA_SIZE];

	memcpy(held, data, SMP_DATA_SIZE);
	memcpy(sent, request->data, SMP_DATA_SIZE);
	if (table == &device->lft) {
		blank_unused_entries(device, index, held);
		blank_unused_entries(device, index, sent);
	}
	if (table == &device->lft && index == device->unanswered_block) {
		free(device->unanswered);
		device->unanswered = NULL;
	}

	bool differs = blocks_store(table, index, held, table == &device->lft ? LR_NO_ROUTE : 0);

	fabric->changed |= differs && !request->set;
	return request->set ? memcmp(held, sent, SMP_DATA_SIZE) != 0 : differs;
}

bool fabric_absorb(struct fabric *fabric, struct device *device, uint8_t number,
		   const struct smp_request *request, const uint8_t *data)
{
	uint32_t index = 0;
	struct blocks *table = table_of(device, number, request, &index);

	if (table)
		return absorb_block(fabric, device, table, index, request, data);
	if (request->attribute == IB_ATTR_PORT_INFO) {
		absorb_port_info(fabric, device, number, request, data);
	} else if (request->attribute == ATTR_EXT_PORT_INFO) {
		absorb_ext_port_info(fabric, &device->ports[number], data);
	} else if (request->attribute == IB_ATTR_SWITCH_INFO) {
		absorb_switch_info(fabric, device, request->set, data);
	} else if (request->attribute == IB_ATTR_NODE_DESC) {
		fabric->changed |= !device->described ||
				   memcmp(device->detail.description, data, SMP_DATA_SIZE) != 0;
		memcpy(device->detail.description, data, SMP_DATA_SIZE);
		device->described = true;
		device->description_stale = false;
		for (uint32_t each = 0; each <= device->node.port_count; each++)
			fabric_limit(fabric, &device->ports[each], LIMIT_NAMELESS, false);
	}
	return false;
}

void fabric_doubt_set(struct device *device, uint8_t number, const struct smp_request *request)
{
	uint32_t index = 0;
	struct blocks *table = table_of(device, number, request, &index);

	if (table == &device->lft && !device->unanswered) {
		device->unanswered = lr_copy(request->data, SMP_DATA_SIZE, 1);
		device->unanswered_block = index;
	}
	if (table)
		blocks_doubt(table, index);
	else if (request->attribute == IB_ATTR_PORT_INFO)
		device->ports[number].stale = true;
	else if (request->attribute == IB_ATTR_SWITCH_INFO)
		device->switch_stale = true;
}
