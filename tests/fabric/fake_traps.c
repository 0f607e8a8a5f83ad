/* An end port sends one trap at a time, no faster than SubnetTimeout, until it is repressed. */
#include "tests/fabric/fake_parts.h"

#include <stdlib.h>

enum {
	WAITING_LIMIT = 8,
	LEAST_PAUSE_US = 100000,
	/* Offsets in a Notice. */
	DETAILS = 10,
	LINK_PORT_NUMBER = DETAILS + 4,
	OTHER_LOCAL_CHANGES = DETAILS + 5,
	CHANGE_FLAGS = DETAILS + 11,
	NOTICE_URGENT = 1,
	NOTICE_SECURITY = 2,
	NOTICE_INFORMATIONAL = 4,
};

struct trap {
	uint16_t number;
	uint8_t port;
	bool description;
};

struct fake_traps {
	struct loop_timer *timer;
	struct trap waiting[WAITING_LIMIT];
	uint32_t count;
	uint64_t tid; /* of the first, once it has been sent */
	uint64_t quiet_until_us;
};

static void write_notice(const struct fake_port *end, const struct trap *trap, uint8_t *data)
{
	bool local = trap->number == UMAD_SM_LOCAL_CHANGES_TRAP;
	bool security = trap->number >= UMAD_SM_BAD_MKEY_TRAP;

	mad_set_field(data, 0, IB_NOTICE_IS_GENERIC_F, 1);
	mad_set_field(data, 0, IB_NOTICE_TYPE_F,
		      security					   ? NOTICE_SECURITY
		      : trap->number >= UMAD_SM_LOCAL_CHANGES_TRAP ? NOTICE_INFORMATIONAL
								   : NOTICE_URGENT);
	mad_set_field(data, 0, IB_NOTICE_PRODUCER_F, end->node->facts.type);
	mad_set_field(data, 0, IB_NOTICE_TRAP_NUMBER_F, trap->number);
	mad_set_field(data, 0, IB_NOTICE_ISSUER_LID_F, end->lid);
	mad_set_field(data, 0,
		      trap->number == UMAD_SM_LINK_STATE_CHANGED_TRAP ? IB_NOTICE_DATA_LID_F
								      : IB_NOTICE_DATA_144_LID_F,
		      end->lid);
	data[LINK_PORT_NUMBER] = trap->port;
	if (local) {
		mad_set_field(data, 0, IB_NOTICE_DATA_144_CAPMASK_F, end->capabilities);
		data[OTHER_LOCAL_CHANGES] = data[CHANGE_FLAGS] = trap->description;
	}
}

static void send_trap(void *context)
{
	struct fake_port *end = context;
	struct fake_fabric *fabric = end->node->fabric;
	struct fake_traps *traps = end->traps;
	uint64_t pause_us =
		(UINT64_C(4096) << mad_get_field(end->info, 0, IB_PORT_SUBN_TIMEOUT_F)) / 1000;

	if (!traps->tid)
		traps->tid = UINT64_C(0xfa4e) << 48 | ++fabric->last_agent;

	struct mad_address to = { .lid = end->sm_lid };
	struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.method = UMAD_METHOD_TRAP,
		.tid = htobe64(traps->tid),
		.attr_id = htobe16(UMAD_ATTR_NOTICE),
	};

	write_notice(end, &traps->waiting[0], smp.data);
	if (!fabric->faults.lose_traps && !end->node->mute) {
		fabric->counts.traps++;
		fake_packet_send(fake_packet_new(end, &to, (uint8_t *)&smp, MAD_SIZE), 0);
	}
	pause_us = LR_MAX(pause_us, LEAST_PAUSE_US);
	traps->quiet_until_us = loop_now_us(fabric->clock) + pause_us;
	loop_timer_start(traps->timer, pause_us);
}

static void transition(struct fake_port *end)
{
	uint64_t now_us = loop_now_us(end->node->fabric->clock);
	struct fake_traps *traps = end->traps;

	if (traps->count)
		loop_timer_start(traps->timer, LR_MAX(traps->quiet_until_us, now_us) - now_us);
	else
		loop_timer_stop(traps->timer);
}

static void queue_trap(struct fake_port *end, struct trap trap)
{
	struct fake_fabric *fabric = end->node->fabric;

	if (!end->sm_lid || fabric->faults.lose_traps)
		return;
	if (!end->traps) {
		end->traps = lr_alloc(1, sizeof(*end->traps));
		end->traps->timer = loop_timer_new(fabric->clock, send_trap, end);
	}

	struct fake_traps *traps = end->traps;

	for (uint32_t i = traps->tid != 0; i < traps->count; i++)
		if (!memcmp(&traps->waiting[i], &trap, sizeof(trap)))
			return;
	if (traps->count < WAITING_LIMIT)
		traps->waiting[traps->count++] = trap;
	transition(end);
}

void fake_raise_trap(struct fake_port *port, uint16_t number)
{
	bool names_port = number > UMAD_SM_LINK_STATE_CHANGED_TRAP &&
			  number <= UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP;

	queue_trap(fake_end_port(port),
		   (struct trap){ .number = number, .port = names_port ? port->number : 0 });
}

void fake_raise_description_trap(struct fake_port *port)
{
	queue_trap(fake_end_port(port),
		   (struct trap){ .number = UMAD_SM_LOCAL_CHANGES_TRAP, .description = true });
}

void fake_trap_repressed(struct fake_port *end, uint64_t tid)
{
	struct fake_traps *traps = end->traps;

	if (!traps || !traps->tid || traps->tid != tid)
		return;
	traps->tid = 0;
	memmove(traps->waiting, traps->waiting + 1, --traps->count * sizeof(*traps->waiting));
	transition(end);
}

uint64_t fake_trap_tid(const struct fake_port *end)
{
	return end->traps->tid;
}

bool fake_trap_pending(const struct fake_port *end)
{
	return end->traps && end->traps->count;
}

void fake_traps_free(struct fake_port *end)
{
	if (end->traps)
		loop_timer_free(end->traps->timer);
	free(end->traps);
	end->traps = NULL;
}
