/* What the chaos test demands of every write, and of the fabric at rest. It rolls no dice. */
#include "daemon/wiring.h"
#include "tests/fabric/chaos.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check_lids(struct chaos *chaos, const struct fake_node *node)
{
	for (uint32_t number = 0; number <= node->facts.port_count; number++) {
		struct lids *had = &chaos->lids[node->facts.first_port + number];
		uint16_t lid = node->ports[number].lid;

		if (chaos->fabric->serving_stray && lid != had->own)
			had->stray = lid;
		if (!lid || lid == had->stray)
			continue;
		if (had->own && lid != had->own)
			chaos_fail(chaos, "a LID moved", node->facts.name);
		had->own = lid;
	}
}

/* A standby reads everything anew when it takes over, and a master at rest has seen it all. */
void chaos_update_blindness(struct seat *seat)
{
	const struct manager_status *status = status_of(seat);

	if (status->state == SM_STANDBY ||
	    (status->subnet == SUBNET_UP && status->phase == PHASE_IDLE))
		seat->overwritten = 0;
	if (status->phase == PHASE_IDLE)
		seat->strays_at_rest = seat->port->node->fabric->counts.strays;
}

/* Returns the sender's seat. */
static struct seat *note_switch_write(struct chaos *chaos, const struct fake_write *write)
{
	struct seat *sender = NULL;

	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
		if (!seat->running)
			continue;
		if (seat->port == write->sender)
			sender = seat;
		else
			seat->overwritten |= 1U << (write->node - chaos->fabric->nodes);
		chaos_update_blindness(seat);
	}
	if (sender && chaos->fabric->serving_stray)
		sender->strayed_in = status_of(sender)->sweeps;
	return sender;
}

/*
 * A directed Set names no device, so once a cable is moved it lands elsewhere until a trap or a
 * probe tells of that; the rest of that sweep counts on it. And nothing locks a switch, so two
 * masters that have not met yet overwrite what the other has read.
 */
static enum excuse excuse(const struct chaos *chaos, const struct seat *sender, const char *loop)
{
	if (chaos->fabric->serving_stray ||
	    (sender && sender->strayed_in == status_of(sender)->sweeps))
		return STRAY_WRITE;
	for (uint32_t sw = 0; sender && sw < chaos->fabric->switch_count; sw++) {
		char name[LR_NAME_SIZE + 2];

		snprintf(name, sizeof(name), " %s[", chaos->fabric->nodes[sw].facts.name);
		if (sender->overwritten >> sw & 1 && strstr(loop, name))
			return TWO_MASTERS;
	}
	return NO_EXCUSE;
}

/* A Get that strayed has told it of another switch's port, and one Set is built on that. */
static void excuse_violation(struct chaos *chaos, const struct seat *sender)
{
	struct fake_fabric *fabric = chaos->fabric;

	if (fabric->violation_count == 1 && !chaos->violations_seen && sender &&
	    fabric->counts.strays > sender->strays_at_rest) {
		chaos_tell(chaos, "after a stray SMP: %s", strtok(fabric->violations, "\n"));
		fabric->violation_count = 0;
		fabric->violations[0] = 0;
		chaos->excused[STRAY_GET] = true;
	}
	chaos->violations_seen = fabric->violation_count;
}

static bool is_stepping(const struct seat *seat)
{
	return seat->running && status_of(seat)->phase != PHASE_IDLE &&
	       (seat->running->manager->sweep.kind & SWEEP_CONVERGE);
}

static void check_step(struct chaos *chaos, const struct seat *sender)
{
	if (!sender || !is_stepping(sender) || chaos->fabric->serving_stray)
		chaos->delivers = false;
	if (!chaos->delivers)
		return;

	struct lr_error hole = fake_check_delivery(sender->port);

	chaos->step_writes++;
	if (hole.text[0])
		chaos_fail(chaos, "a rebalancing made a black hole", hole.text);
}

static void check_pkeys(struct chaos *chaos, const struct fake_write *write)
{
	struct lr_error verdict = chaos_tenants_check_write(chaos->tenants, write);

	if (verdict.text[0] && chaos->fabric->serving_stray)
		chaos->excused[STRAY_KEY] = true;
	else if (verdict.text[0])
		chaos_fail(chaos, "a P_Key that was not given", verdict.text);
}

void chaos_judge_write(void *context, const struct fake_write *write)
{
	struct chaos *chaos = context;

	chaos->writes++;
	if (getenv("TEST_LOG_WRITES"))
		chaos_tell(chaos, "%s sets %#x/%#x on %s: %#x", write->sender->node->facts.name,
			   write->attribute, write->modifier, write->node->facts.name,
			   write->status);
	if (chaos->lids)
		check_lids(chaos, write->node);
	if (chaos->tenants)
		check_pkeys(chaos, write);
	if (!fake_is_switch(write->node))
		return;

	const struct seat *sender = note_switch_write(chaos, write);
	struct lr_error loop = fake_waits_update(chaos->waits);

	excuse_violation(chaos, sender);
	check_step(chaos, sender);
	if (!loop.text[0])
		return;

	enum excuse kind = excuse(chaos, sender, loop.text);

	chaos->excused[kind] = true;
	if (kind != NO_EXCUSE)
		chaos_tell(chaos, "%s added %s",
			   kind == STRAY_WRITE ? "a stray write" : "two masters", loop.text);
	else
		chaos_fail(chaos,
			   write->attribute == UMAD_SM_ATTR_LINEAR_FT ? "an LFT write added"
								      : "another write added",
			   loop.text);
}

/* One that carries no route may be gone, with its trap still on the way. */
static bool knows_all_cables(const struct seat *seat)
{
	const struct fake_fabric *fabric = seat->port->node->fabric;

	for (const struct fake_port *port = fabric->ports; fake_is_switch(port->node); port++) {
		const struct device *device =
			fabric_find(&seat->running->manager->subnet.fabric, port->node->facts.guid);
		const struct device *peer = device ? device->ports[port->number].peer : NULL;

		if (peer && (port->state != LR_STATE_ACTIVE ||
			     peer->node.guid != port->peer->node->facts.guid))
			return false;
	}
	return true;
}

/* Called after everything that the clock does; it never stops it. */
bool chaos_watch_for_steps(void *context)
{
	struct chaos *chaos = context;

	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++)
		if (is_stepping(seat) && status_of(seat)->phase == PHASE_PLAN)
			chaos->delivers =
				!fake_check_subnet(seat->port).text[0] && knows_all_cables(seat);
	return false;
}

static bool holds(struct fake_port *const *ends, uint32_t count, const struct fake_port *port)
{
	while (count && ends[count - 1] != port)
		count--;
	return count;
}

static struct lr_error judge_seat(const struct chaos *chaos, const struct seat *seat,
				  struct fake_port **ends)
{
	const struct manager_status *status = manager_status(seat->running->manager);
	uint32_t count = fake_subnet(seat->port, ends);
	struct lr_error verdict = { "" };
	enum sm_state due = SM_MASTER;

	if (count == 1)
		return verdict;
	/* Seats are in order of rising priority. */
	for (const struct seat *other = seat + 1; other < chaos->seats + chaos->seat_count; other++)
		if (other->running && holds(ends, count, other->port))
			due = SM_STANDBY;
	if (status->state != due)
		lr_error_set(&verdict, "%s is in state %d", seat->port->node->facts.name,
			     status->state);
	else if (due == SM_MASTER)
		verdict = fake_check_subnet(seat->port);
	if (due == SM_MASTER && !verdict.text[0] && status->subnet != SUBNET_UP)
		lr_error_set(&verdict, "the subnet works, but %s does not say so",
			     seat->port->node->facts.name);
	if (due == SM_MASTER && !verdict.text[0] && !fake_traps_repressed(seat->port))
		lr_error_set(&verdict, "a trap is still repeating");
	if (due == SM_MASTER && !verdict.text[0] && chaos->tenants)
		verdict = chaos_tenants_check_rest(chaos->tenants, seat->running, ends, count);
	return verdict;
}

struct lr_error chaos_judge_rest(const struct chaos *chaos)
{
	struct fake_port **ends = lr_alloc(chaos->fabric->port_count, sizeof(*ends));
	struct lr_error verdict = { "" };

	for (uint32_t i = 0; i < chaos->seat_count && !verdict.text[0]; i++)
		if (chaos->seats[i].running)
			verdict = judge_seat(chaos, &chaos->seats[i], ends);
	free(ends);
	return verdict;
}
