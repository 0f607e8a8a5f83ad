/* Packets on their way. Each travels at one instant, through the cables and tables as they are. */
#include "tests/fabric/fake_parts.h"

#include <stdlib.h>
#include <utlist.h>

enum { LATENCY_US = 5, AGENT_TIME_US = 10, PKEY_FULL = 0x8000 };

static void arrive(void *context);

struct fake_packet *fake_packet_new(struct fake_port *source, const struct mad_address *to,
				    const uint8_t *mad, size_t length)
{
	struct fake_fabric *fabric = source->node->fabric;
	struct fake_packet *packet = lr_resize(NULL, 1, sizeof(*packet) + length);

	*packet = (struct fake_packet){
		.timer = loop_timer_new(fabric->clock, arrive, packet),
		.source = source,
		.to = *to,
		.source_qp = to->qp ? 1 : 0,
		.pkey = to->pkey_index < FAKE_PKEYS ? source->pkeys[to->pkey_index] : 0,
		.length = length,
	};
	memcpy(packet->mad, mad, length);
	DL_APPEND(fabric->packets, packet);
	return packet;
}

void fake_packet_free(struct fake_packet *packet)
{
	DL_DELETE(packet->source->node->fabric->packets, packet);
	loop_timer_free(packet->timer);
	free(packet);
}

void fake_packet_send(struct fake_packet *packet, uint64_t extra_delay_us)
{
	struct fake_fabric *fabric = packet->source->node->fabric;

	loop_timer_start(packet->timer, LATENCY_US + extra_delay_us +
						fake_random(fabric, fabric->faults.jitter_us + 1));
}

static struct fake_port *cross(struct fake_node *node, uint8_t number)
{
	if (!number || number > node->facts.port_count)
		return NULL;

	struct fake_port *peer = node->ports[number].peer;

	return node->ports[number].state > LR_STATE_DOWN && !peer->drops_all ? peer : NULL;
}

static uint64_t agent_bit(const struct umad_smp *smp)
{
	return UINT64_C(1) << (be64toh(smp->tid) >> 32) % 64;
}

static void note_crossing(struct fake_port *entry, const struct umad_smp *smp, uint32_t hop)
{
	if (be16toh(smp->attr_id) != UMAD_SM_ATTR_NODE_INFO || hop != smp->hop_cnt)
		entry->node->fabric->serving_stray |= entry->unprobed_by & agent_bit(smp);
}

/*
 * An agent learns where a cable leads from the answer to a NodeInfo that ends with it; but not from
 * one that is lost or has gone astray.
 */
static void note_probe(struct fake_port *sender, const struct umad_smp *smp)
{
	if (be16toh(smp->attr_id) != UMAD_SM_ATTR_NODE_INFO || !smp->hop_cnt ||
	    !(be16toh(smp->status) & UMAD_SMP_DIRECTION))
		return;

	struct fake_port *far = &sender->node->ports[smp->return_path[smp->hop_cnt]];

	if (far->peer && far->peer->number == smp->initial_path[smp->hop_cnt])
		far->peer->unprobed_by = far->unprobed_by &= ~agent_bit(smp);
}

/* Notes the way back in the SMP, and returns the port by which it enters the last node. */
static struct fake_port *follow_route(struct fake_port *source, struct umad_smp *smp)
{
	bool returning = be16toh(smp->status) & UMAD_SMP_DIRECTION;
	struct fake_port *at = source;

	for (uint32_t hop = 1; at && hop <= smp->hop_cnt; hop++) {
		if (hop > 1 && !fake_is_switch(at->node))
			return NULL;
		at = cross(at->node, returning ? smp->return_path[smp->hop_cnt + 1 - hop]
					       : smp->initial_path[hop]);
		if (at && !returning) {
			note_crossing(at, smp, hop);
			smp->return_path[hop] = at->number;
		}
	}
	smp->hop_ptr = returning ? 0 : smp->hop_cnt + 1;
	return at;
}

struct fake_port *fake_next_port(struct fake_node *node, uint16_t lid)
{
	if (!lid || lid > node->lft_top)
		return NULL;

	uint8_t number = *fake_lft(node, lid);

	return number <= node->facts.port_count ? &node->ports[number] : NULL;
}

bool fake_carries_data(const struct fake_port *out)
{
	return out && out->peer && out->state == LR_STATE_ACTIVE &&
	       out->peer->state >= LR_STATE_ARMED && !out->peer->drops_all;
}

static bool has_lid(const struct fake_port *end, uint16_t lid)
{
	return end->lid && lid >> end->lmc == end->lid >> end->lmc;
}

struct fake_port *fake_follow_lid(struct fake_port *source, uint16_t lid)
{
	struct fake_port *at = source;

	if (!fake_is_switch(at->node) && !has_lid(at, lid))
		at = fake_carries_data(at) ? at->peer : NULL;
	for (uint32_t hops = 0; at && fake_is_switch(at->node); hops++) {
		struct fake_port *out = fake_next_port(at->node, lid);

		if (out == at->node->ports)
			break;
		if (hops == at->node->fabric->switch_count || !fake_carries_data(out))
			return NULL;
		at = out->peer;
	}
	return at && has_lid(fake_end_port(at), lid) ? at : NULL;
}

static bool takes_data(const struct fake_port *end)
{
	bool base_port0 = fake_is_switch(end->node) && !end->node->facts.enhanced_port0;

	return base_port0 || end->state == LR_STATE_ACTIVE;
}

/* Where a general MAD is in a partition of that port, says at which index. */
static bool admits_general(const struct fake_port *end, const struct fake_packet *packet,
			   uint16_t *index)
{
	if (!takes_data(end) || !takes_data(packet->source) || !(packet->pkey & ~PKEY_FULL))
		return false;
	for (*index = 0; *index < FAKE_PKEYS; ++*index) {
		uint16_t own = end->pkeys[*index];

		if (!((own ^ packet->pkey) & ~PKEY_FULL) && ((own | packet->pkey) & PKEY_FULL))
			return true;
	}
	return false;
}

static struct mad_address sender_of(const struct fake_packet *packet, bool directed)
{
	struct mad_address from = {
		.qp = packet->source_qp,
		.qkey = packet->source_qp ? UMAD_QKEY : 0,
		.lid = directed ? MAD_PERMISSIVE_LID : packet->source->lid,
		.sl = packet->to.sl,
		.has_grh = packet->to.has_grh,
	};
	uint64_t gid[] = { htobe64(packet->source->prefix), htobe64(packet->source->guid) };

	if (from.has_grh)
		memcpy(from.gid, gid, sizeof(gid));
	return from;
}

/* Lets the node's own agent turn the packet into its answer. Returns false if it is lost. */
static bool answer(struct fake_packet *packet, struct fake_port *entry,
		   const struct mad_address *from)
{
	struct fake_node *node = entry->node;
	struct fake_fabric *fabric = node->fabric;
	struct umad_hdr *header = (struct umad_hdr *)packet->mad;
	uint64_t now_us = loop_now_us(fabric->clock);
	uint64_t wait_us = node->busy_until_us > now_us ? node->busy_until_us - now_us : 0;

	if (wait_us / AGENT_TIME_US >= fabric->vl15_buffers) {
		fabric->counts.overflows++;
		return false;
	}
	node->busy_until_us = now_us + wait_us + AGENT_TIME_US;
	if (fake_chance(fabric, fabric->faults.busy_percent))
		header->status = htobe16(UMAD_STATUS_BUSY);
	else if (mad_header_is_smp(header))
		fake_agent_answer(packet, entry);
	else if (header->mgmt_class == UMAD_CLASS_CONG_MGMT)
		header->status = htobe16(fake_congestion_answer(fake_end_port(entry), packet->mad));
	else
		header->status = htobe16(fake_counters_answer(entry, packet->mad));
	header->method = UMAD_METHOD_GET_RESP;
	if (header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		header->status |= htobe16(UMAD_SMP_DIRECTION);
	packet->source = fake_end_port(entry);
	packet->to = *from;
	packet->pkey = packet->source->pkeys[from->pkey_index];
	if (fake_chance(fabric, fabric->faults.late_percent))
		wait_us += US_PER_S;
	if (!node->delayed_attribute || node->delayed_attribute == be16toh(header->attr_id))
		wait_us += node->delay_ms * US_PER_MS;
	fake_packet_send(packet, wait_us + AGENT_TIME_US);
	return true;
}

enum fate { LOST, CONSUMED, ANSWERED };

static enum fate deliver(struct fake_packet *packet, struct fake_port *entry, bool directed)
{
	struct umad_hdr header = mad_header(packet->mad);
	struct mad_address from = sender_of(packet, directed);
	struct fake_port *end = fake_end_port(entry);
	bool smp = mad_header_is_smp(&header);
	bool query = header.method == UMAD_METHOD_GET || header.method == UMAD_METHOD_SET;

	if (!smp && !admits_general(end, packet, &from.pkey_index))
		return LOST;
	if (smp && header.method == UMAD_METHOD_TRAP_REPRESS) {
		if (fake_agent_accepts_key(entry, (struct umad_smp *)packet->mad))
			fake_trap_repressed(end, be64toh(header.tid));
		return CONSUMED;
	}
	/* SMInfo goes to the manager, which has to check the M_Key for itself. */
	if (query && smp && be16toh(header.attr_id) != UMAD_SM_ATTR_SM_INFO) {
		if (!fake_agent_accepts_key(entry, (struct umad_smp *)packet->mad) ||
		    be16toh(header.attr_id) == entry->node->ignored_attribute)
			return LOST;
		return answer(packet, entry, &from) ? ANSWERED : LOST;
	}
	if (query && header.mgmt_class == UMAD_CLASS_PERF_MGMT)
		return answer(packet, entry, &from) ? ANSWERED : LOST;
	if (query && header.mgmt_class == UMAD_CLASS_CONG_MGMT)
		return fake_congestion_listens(entry->node, packet->mad) &&
				       answer(packet, entry, &from)
			       ? ANSWERED
			       : LOST;
	if (!fake_host_receive(end, packet))
		fake_kernel_receive(end, &from, packet);
	return CONSUMED;
}

static void arrive(void *context)
{
	struct fake_packet *packet = context;
	struct fake_fabric *fabric = packet->source->node->fabric;
	struct umad_hdr header = mad_header(packet->mad);
	bool directed = header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
	struct fake_port *entry =
		directed ? follow_route(packet->source, (struct umad_smp *)packet->mad)
			 : fake_follow_lid(packet->source, packet->to.lid);
	enum fate fate = LOST;

	if (entry && fabric->watched_m_key && mad_header_is_smp(&header) &&
	    be64toh(((struct umad_smp *)packet->mad)->mkey) == fabric->watched_m_key)
		entry->sightings++;
	if (entry && !entry->node->off && !entry->node->mute &&
	    !fake_chance(fabric, fabric->faults.loss_percent) &&
	    !fake_chance(fabric, entry->node->loss_percent)) {
		packet->strayed |= fabric->serving_stray;
		if (directed && !packet->strayed)
			note_probe(packet->source, (const struct umad_smp *)packet->mad);
		fate = deliver(packet, entry, directed);
	}
	fabric->counts.strays += fabric->serving_stray;
	fabric->serving_stray = false;
	if (fate == LOST)
		fake_kernel_note_loss(packet, !entry);
	if (fate != ANSWERED)
		fake_packet_free(packet);
}
