#include "daemon/traps.h"

#include "daemon/journal.h"

#include <infiniband/umad_types.h>
#include <string.h>

enum {
	METHOD_BYTE = 3,
	TRAP_LINK_CHANGED = 128,
	TRAP_LINK_INTEGRITY = 129,
	TRAP_BUFFER_OVERRUN = 130,
	TRAP_FLOW_CONTROL = 131,
	TRAP_CAPABILITIES_CHANGED = 144,
	TRAP_SYSTEM_GUID_CHANGED = 145,
	TRAP_BAD_M_KEY = 256,
	TRAP_BAD_P_KEY = 257,
	TRAP_BAD_Q_KEY = 258,
	TRAP_BAD_P_KEY_AT_SWITCH = 259,
	TRAP_PORT_BYTE = 14, /* in the Notice, of traps 129 to 131 */
	/* A trap that only reports is an event once a day for each port, and a few are logged. */
	DAY_S = 24 * 60 * 60,
	LOGGED_IN_A_DAY = 100,
};

/* What traps have said about a LID. */
enum { ALERT_LINKS = 1, ALERT_IDENTITY = 2 };

static const char *complaint(uint32_t number)
{
	switch (number) {
	case TRAP_LINK_INTEGRITY:
		return "too many link errors: check the cable";
	case TRAP_BUFFER_OVERRUN:
		return "too many buffer overruns";
	case TRAP_FLOW_CONTROL:
		return "that flow control updates have stopped";
	case TRAP_BAD_M_KEY:
		return "an SMP with a wrong M_Key";
	case TRAP_BAD_P_KEY:
	case TRAP_BAD_P_KEY_AT_SWITCH:
		return "a packet from outside its partitions";
	case TRAP_BAD_Q_KEY:
		return "a packet with a wrong Q_Key";
	default:
		return NULL;
	}
}

static void report(struct traps *traps, uint32_t number, uint16_t lid, const uint8_t *notice)
{
	struct subnet *subnet = traps->subnet;
	const struct snapshot *snapshot = subnet->snapshot;
	uint32_t end = snapshot ? snapshot->end_by_lid[lid] : LR_NONE;
	uint64_t now_us = loop_now_us(subnet->loop);

	uint8_t bit =
		1U << (number < TRAP_BAD_M_KEY ? number - TRAP_LINK_INTEGRITY : (number & 3) + 3) %
			      8;

	if (now_us >= traps->complaints_until_us) {
		memset(traps->complaints, 0, sizeof(traps->complaints));
		traps->complaints_until_us = now_us + DAY_S * US_PER_S;
		traps->complaint_count = 0;
	}
	if (!complaint(number) || end == LR_NONE || snapshot->topology->ends[end].port == LR_NONE)
		return;

	const struct lr_port *port = &snapshot->topology->ports[snapshot->topology->ends[end].port];
	uint64_t guid = snapshot->topology->nodes[port->node].guid;
	bool of_link = number <= TRAP_FLOW_CONTROL;
	uint8_t at = of_link && !port->number ? notice[TRAP_PORT_BYTE] : port->number;
	bool of_cable = of_link && at && at <= snapshot->topology->nodes[port->node].port_count;

	/* Somebody is at work on it. */
	if (of_cable && lr_is_drained(snapshot->topology,
				      snapshot->topology->nodes[port->node].first_port + at))
		return;
	if (of_cable && error_traps_note(&traps->error_runs, guid, at, now_us))
		traps->sweep_wanted(traps->context);
	if (traps->complaints[lid] & bit)
		return;
	traps->complaints[lid] |= bit;
	journal_event(subnet, traps->complaint_count++ < LOGGED_IN_A_DAY ? LOG_WARNING : LOG_DEBUG,
		      "trap", guid, at, "%s reports %s (trap %u)",
		      journal_label(subnet, guid, at).text, complaint(number), number);
}

/* By the LID that the port holds, which need not be one of ours yet. */
static const struct device_port *find_sender(const struct subnet *subnet, uint16_t lid)
{
	const struct snapshot *snapshot = subnet->snapshot;
	uint32_t end = snapshot && lid < LR_LID_LIMIT ? snapshot->end_by_lid[lid] : LR_NONE;
	uint8_t number = 0;
	const struct device *leased =
		end == LR_NONE ? NULL
			       : fabric_find_port(&subnet->fabric,
						  snapshot->topology->ends[end].guid, &number);

	if (leased && leased->ports[number].info.settings.lid == lid)
		return &leased->ports[number];
	FOR_EACH_DEVICE (&subnet->fabric, device)
		for (uint32_t each = 0;
		     each <= (device_is_switch(device) ? 0U : device->node.port_count); each++)
			if (device->ports[each].guid &&
			    device->ports[each].info.settings.lid == lid)
				return &device->ports[each];
	return NULL;
}

/* A source of 0 marks a trap of the local node. */
static struct mad_address sender_of(const struct subnet *subnet, const struct mad_address *from)
{
	const struct fabric *fabric = &subnet->fabric;
	struct mad_address sender = *from;

	if (!sender.lid && fabric->local)
		sender.lid = fabric->local->ports[fabric->local_port].info.settings.lid;
	return sender;
}

/* A port takes another key than its own for an attack, and answers with a further trap. */
static void repress(struct subnet *subnet, const struct mad_address *from, const uint8_t *mad)
{
	const struct device_port *port = find_sender(subnet, from->lid);
	struct m_key key = subnet_m_key(subnet);
	uint8_t answer[MAD_SIZE] = { 0 };

	/* It repeats the trap until discovery has found which key it holds. */
	if (!port && (key.per_port || store_intent(subnet->store)->former_key_count))
		return;
	memcpy(answer, mad, SMP_DATA_OFFSET + SMP_DATA_SIZE);
	answer[METHOD_BYTE] = UMAD_METHOD_TRAP_REPRESS;
	mad_set_field64(answer, 0, IB_MAD_MKEY_F, port ? port->m_key : key.secret);
	mad_send_response(subnet->port, from, answer, sizeof(answer));
}

void traps_serve(void *context, const struct mad_address *from, const uint8_t *mad, size_t length)
{
	struct traps *traps = context;
	struct subnet *subnet = traps->subnet;
	const uint8_t *notice = mad + SMP_DATA_OFFSET;
	uint32_t number = attribute_get(notice, IB_NOTICE_TRAP_NUMBER_F);
	uint32_t lid = attribute_get(notice, IB_NOTICE_ISSUER_LID_F);
	struct mad_address sender = sender_of(subnet, from);
	uint8_t alert = 0;

	(void)length;
	if (attribute_get(mad, IB_MAD_ATTRID_F) != UMAD_ATTR_NOTICE)
		return;
	subnet->status.traps++;
	repress(subnet, &sender, mad);
	/* The discovery that makes us master may already have passed that device. */
	if (!attribute_get(notice, IB_NOTICE_IS_GENERIC_F) ||
	    (!is_master(subnet) && subnet->status.state != SM_DISCOVERING))
		return;
	lid = lid ? lid : sender.lid;
	if (lid >= LR_LID_LIMIT)
		return;
	if (number == TRAP_LINK_CHANGED)
		alert = ALERT_LINKS;
	else if (number == TRAP_CAPABILITIES_CHANGED || number == TRAP_SYSTEM_GUID_CHANGED)
		alert = ALERT_IDENTITY;
	report(traps, number, lid, notice);
	sa_forward_trap(subnet->sa, notice);
	if (!alert || !subnet->config->sweep_on_trap)
		return;
	traps->alerts[lid] |= alert;
	traps->alert_count++;
	if (alert == ALERT_LINKS)
		tasks_note_link_change(subnet->tasks, is_sweeping(subnet) ? lid : 0);
	/* If what is being written meets silence now, this is why. */
	if (alert == ALERT_LINKS && subnet->status.phase >= PHASE_ADDRESS)
		tasks_halt_after(subnet->tasks, 1);
	traps->sweep_wanted(traps->context);
}

static void mark_port(struct device *device, uint8_t number, uint8_t alert)
{
	struct device_port *port = &device->ports[number];

	if (device->unresponsive || (alert & ALERT_LINKS))
		device_revive(device);
	if (alert & ALERT_IDENTITY) {
		port->stale = device->description_stale = true;
		port->failed = false;
		port = &device->ports[number ? number : device->entry_port];
		if (port->peer)
			port_far_end(port)->reprobe = true;
	}
	if (!(alert & ALERT_LINKS) || !device_is_switch(device))
		return;
	device->switch_stale = true;
	for (uint32_t other = 1; other <= device->node.port_count; other++)
		device->ports[other].stale = true;
}

void traps_mark_stale(struct traps *traps)
{
	error_traps_hold_links(&traps->error_runs, traps->subnet);
	if (!traps->alert_count)
		return;
	FOR_EACH_DEVICE (&traps->subnet->fabric, device) {
		for (uint32_t number = 0;
		     number <= (device_is_switch(device) ? 0U : device->node.port_count);
		     number++) {
			uint16_t lid = device->ports[number].info.settings.lid;

			if (device->ports[number].guid && lid < LR_LID_LIMIT && traps->alerts[lid])
				mark_port(device, number, traps->alerts[lid]);
		}
	}
	memset(traps->alerts, 0, sizeof(traps->alerts));
	traps->alert_count = 0;
}
