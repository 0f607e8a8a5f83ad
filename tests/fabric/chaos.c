/*
 * Breaks small fabrics at random under one to three managers. No write may add a loop or be one
 * that hardware refuses, and afterwards each subnet must come to rest whole, under its best
 * manager. No step of a rebalancing may cost a fabric that delivers any of its routes. No port may
 * get the P_Key of a tenant that it is not in.
 *
 * What no manager can prevent is counted apart: see `excuse` and `excuse_violation`. It too must
 * be gone at rest.
 *
 * Usage: chaos.test [FIRST [LAST]] runs those seeds. With TEST_LOG set, it tells each story.
 */
#include "daemon/wiring.h"
#include "tests/fabric/chaos_tenants.h"
#include "tests/fabric/sa_requests.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
	SAMPLE_SEEDS = 40,
	MAX_SEATS = 3,
	EVENTS = 15,
	FIRST_MESH = 4, /* among the shapes */
	MAX_JITTER_US = 20000,
	REST_LIMIT_S = 120,
	STAY_S = 12, /* longer than a periodic sweep */
};

enum excuse { NO_EXCUSE, STRAY_WRITE, TWO_MASTERS, STRAY_GET, STRAY_KEY, EXCUSE_COUNT };

/* Where a manager runs, while it does. */
struct seat {
	struct fake_port *port;
	struct test_manager *running;
	struct test_request stop;
	bool stopping;
	char *folder;
	char priority[4];
	uint64_t strayed_in; /* the sweep in which a table of its went to the wrong switch, or 0 */
	uint64_t strays_at_rest; /* the fabric's count when it last was idle */
	uint32_t overwritten;	 /* switches, a bit each, that another master wrote beside it */
};

struct lids {
	uint16_t own;
	uint16_t stray; /* meant for another port */
};

struct chaos {
	struct fake_fabric *fabric;
	struct fake_waits *waits;
	const char *shape, *lmc, *m_key;
	char *folder, *config_file;
	struct seat seats[MAX_SEATS];
	uint32_t seat_count;
	struct test_manager **running[MAX_SEATS];
	struct chaos_tenants *tenants; /* or NULL */
	struct fake_port *drained;     /* last */
	struct lids *lids; /* by port, where one manager with a database must never move them */
	bool sickly;	   /* nodes also fall mute or refuse Sets */
	bool two_vls;	   /* an engine that needs them comes and goes */
	bool traps_only;   /* no periodic sweep, so no trap may be lost */
	bool restless;	   /* routes are rebalanced after one second */
	bool delivers;	   /* all of the subnet, when the step at hand began, and no event since */
	uint64_t writes, step_writes;
	uint32_t violations_seen;
	bool excused[EXCUSE_COUNT];
	struct lr_error failure; /* the first */
};

static uint32_t roll(struct chaos *chaos, uint32_t limit)
{
	return fake_random(chaos->fabric, limit);
}

static double now_s(const struct chaos *chaos)
{
	return (double)loop_now_us(chaos->fabric->clock) / US_PER_S;
}

static LR_PRINTF(2, 3) void tell(const struct chaos *chaos, const char *format, ...)
{
	va_list arguments;

	if (!getenv("TEST_LOG"))
		return;
	va_start(arguments, format);
	fprintf(stderr, "%10.6f --- ", now_s(chaos));
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
}

static void fail(struct chaos *chaos, const char *what, const char *detail)
{
	tell(chaos, "FAILED: %s: %s", what, detail);
	if (!chaos->failure.text[0])
		lr_error_set(&chaos->failure, "at %.6f, %s: %s", now_s(chaos), what, detail);
}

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
			fail(chaos, "a LID moved", node->facts.name);
		had->own = lid;
	}
}

static const struct manager_status *status_of(const struct seat *seat)
{
	return manager_status(seat->running->manager);
}

/* A standby reads everything anew when it takes over, and a master at rest has seen it all. */
static void update_blindness(struct seat *seat)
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
		update_blindness(seat);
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
		tell(chaos, "after a stray SMP: %s", strtok(fabric->violations, "\n"));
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
		fail(chaos, "a rebalancing made a black hole", hole.text);
}

static void check_pkeys(struct chaos *chaos, const struct fake_write *write)
{
	struct lr_error verdict = chaos_tenants_check_write(chaos->tenants, write);

	if (verdict.text[0] && chaos->fabric->serving_stray)
		chaos->excused[STRAY_KEY] = true;
	else if (verdict.text[0])
		fail(chaos, "a P_Key that was not given", verdict.text);
}

static void after_write(void *context, const struct fake_write *write)
{
	struct chaos *chaos = context;

	chaos->writes++;
	if (getenv("TEST_LOG_WRITES"))
		tell(chaos, "%s sets %#x/%#x on %s: %#x", write->sender->node->facts.name,
		     write->attribute, write->modifier, write->node->facts.name, write->status);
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
		tell(chaos, "%s added %s", kind == STRAY_WRITE ? "a stray write" : "two masters",
		     loop.text);
	else
		fail(chaos,
		     write->attribute == UMAD_SM_ATTR_LINEAR_FT ? "an LFT write added"
								: "another write added",
		     loop.text);
}

static void clear_seat(struct seat *seat)
{
	if (seat->running)
		test_manager_kill(seat->running);
	seat->running = NULL;
	seat->stopping = false;
	seat->strayed_in = seat->overwritten = 0;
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
static bool watch_for_steps(void *context)
{
	struct chaos *chaos = context;

	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++)
		if (is_stepping(seat) && status_of(seat)->phase == PHASE_PLAN)
			chaos->delivers =
				!fake_check_subnet(seat->port).text[0] && knows_all_cables(seat);
	return false;
}

static void pass_time(struct chaos *chaos, uint64_t duration_us)
{
	fake_clock_run_until(chaos->fabric->clock, watch_for_steps, chaos, duration_us);
	chaos->delivers = false;
	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
		if (seat->running)
			update_blindness(seat);
		if (seat->running && (fake_transport_killed(seat->running->transport) ||
				      (seat->stopping && seat->stop.answered))) {
			tell(chaos, "the manager on %s is gone", seat->port->node->facts.name);
			clear_seat(seat);
		}
	}
}

static void fill_seats(struct chaos *chaos)
{
	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
		if (seat->running || seat->port->node->off)
			continue;
		/* No process starts within the lifetime of its predecessor's packets. */
		fake_clock_run(chaos->fabric->clock, MAX_JITTER_US);
		tell(chaos, "start on %s at priority %s", seat->port->node->facts.name,
		     seat->priority);
		seat->running = test_manager_start(
			seat->port,
			SETTINGS("sm_priority", seat->priority, "config_file", chaos->config_file,
				 "lmc", chaos->lmc, "m_key", chaos->m_key, "sm_key",
				 chaos->tenants ? "0x5ec2e8" : "1", "m_key_protection_level", "2",
				 "sweep_interval", chaos->traps_only ? "0" : "10", "engine_threads",
				 "1", "rebalance_delay", chaos->restless ? "1" : "8",
				 seat->folder ? "state_dir" : NULL, seat->folder));
	}
}

static struct fake_node *any_switch(struct chaos *chaos)
{
	return &chaos->fabric->nodes[roll(chaos, chaos->fabric->switch_count)];
}

static struct fake_node *any_host(struct chaos *chaos)
{
	struct fake_fabric *fabric = chaos->fabric;

	return &fabric->nodes[fabric->switch_count +
			      roll(chaos, fabric->node_count - fabric->switch_count)];
}

static struct fake_port *any_cable(struct chaos *chaos)
{
	for (;;) {
		struct fake_node *node = any_switch(chaos);
		struct fake_port *port = &node->ports[1 + roll(chaos, node->facts.port_count)];

		if (port->peer)
			return port;
	}
}

static void toggle_cable(struct chaos *chaos)
{
	struct fake_port *port = any_cable(chaos);

	tell(chaos, "%s %s[%u]", port->plugged ? "unplug" : "plug", port->node->facts.name,
	     port->number);
	(port->plugged ? fake_unplug : fake_plug)(port);
}

static void flap_cable(struct chaos *chaos)
{
	struct fake_port *port = any_cable(chaos);

	for (uint32_t flaps = 1 + roll(chaos, 4); flaps--;) {
		tell(chaos, "flap %s[%u]", port->node->facts.name, port->number);
		fake_unplug(port);
		fake_plug(port);
		pass_time(chaos, roll(chaos, 2 * chaos->fabric->training_us));
	}
}

static void swap_cables(struct chaos *chaos)
{
	struct fake_port *one = any_cable(chaos), *other = any_cable(chaos);
	struct fake_port *one_peer = one->peer, *other_peer = other->peer;

	if (one == other || one_peer == other)
		return;
	tell(chaos, "swap %s[%u] and %s[%u]", one->node->facts.name, one->number,
	     other->node->facts.name, other->number);
	fake_connect(one, other_peer);
	fake_connect(other, one_peer);
}

static void toggle_switch(struct chaos *chaos)
{
	struct fake_node *node = any_switch(chaos);

	tell(chaos, "power %s %s", node->off ? "on" : "off", node->facts.name);
	(node->off ? fake_power_on : fake_power_off)(node);
}

static void reboot(struct chaos *chaos)
{
	struct fake_node *node = roll(chaos, 2) ? any_switch(chaos) : any_host(chaos);

	tell(chaos, "reboot %s", node->facts.name);
	fake_reboot(node);
}

static void split(struct chaos *chaos)
{
	uint32_t sides = roll(chaos, UINT32_MAX);
	struct fake_fabric *fabric = chaos->fabric;

	tell(chaos, "split");
	for (struct fake_port *port = fabric->ports; fake_is_switch(port->node); port++)
		if (port->peer && fake_is_switch(port->peer->node) &&
		    (sides >> (port->node - fabric->nodes) ^
		     sides >> (port->peer->node - fabric->nodes)) &
			    1)
			fake_unplug(port);
}

static void mend(struct chaos *chaos)
{
	tell(chaos, "mend everything");
	for (uint32_t i = 0; i < chaos->fabric->node_count; i++)
		fake_power_on(&chaos->fabric->nodes[i]);
	for (uint32_t i = 0; i < chaos->fabric->port_count; i++)
		fake_plug(&chaos->fabric->ports[i]);
}

static void change_weather(struct chaos *chaos)
{
	struct fake_faults *faults = &chaos->fabric->faults;

	faults->loss_percent = roll(chaos, 2) ? roll(chaos, 25) : 0;
	faults->busy_percent = roll(chaos, 3) ? 0 : roll(chaos, 20);
	faults->late_percent = roll(chaos, 3) ? 0 : roll(chaos, 5);
	faults->send_failure_percent = roll(chaos, 5) ? 0 : roll(chaos, 10);
	faults->jitter_us = roll(chaos, 2) ? roll(chaos, MAX_JITTER_US) : 0;
	faults->lose_traps = !roll(chaos, 5) && !chaos->traps_only;
	tell(chaos, "loss %u%%, busy %u%%, late %u%%, failed sends %u%%, jitter %u us%s",
	     faults->loss_percent, faults->busy_percent, faults->late_percent,
	     faults->send_failure_percent, faults->jitter_us,
	     faults->lose_traps ? ", no traps" : "");
}

static void sicken(struct chaos *chaos)
{
	static const uint16_t attributes[] = { UMAD_SM_ATTR_LINEAR_FT,	 UMAD_SM_ATTR_PORT_INFO,
					       UMAD_SM_ATTR_SWITCH_INFO, UMAD_SM_ATTR_SLVL_TABLE,
					       UMAD_SM_ATTR_MCAST_FT,	 UINT16_MAX };
	struct fake_node *node = roll(chaos, 4) ? any_switch(chaos) : any_host(chaos);

	node->mute = roll(chaos, 2);
	node->failing_attribute = attributes[roll(chaos, LR_COUNT(attributes))];
	tell(chaos, "%s refuses %#x%s", node->facts.name, node->failing_attribute,
	     node->mute ? " and is mute" : "");
}

static void end_manager(struct chaos *chaos)
{
	struct seat *seat = &chaos->seats[roll(chaos, chaos->seat_count)];

	if (!seat->running || seat->stopping)
		return;
	seat->stopping = !roll(chaos, 3);
	tell(chaos, "%s on %s", seat->stopping ? "stop" : "doom", seat->port->node->facts.name);
	if (seat->stopping)
		manager_stop(seat->running->manager, test_reply(&seat->stop));
	else
		fake_transport_kill(seat->running->transport, roll(chaos, 1 << roll(chaos, 10)));
}

static void configure(struct chaos *chaos)
{
	static const char *const engines[] = { "auto", "auto", "turns", "updn", "renamed" };
	char *engine = chaos->two_vls && roll(chaos, 3)
			       ? lr_format("%s/../../tests/abi/two_vls.so",
					   getenv("OPENSM_LITE_ENGINE_DIR"))
			       : lr_format("%s", engines[roll(chaos, LR_COUNT(engines))]);
	bool qos = !roll(chaos, 8);
	char *text = lr_format("routing_engine %s\nqos %s\n", engine, qos ? "TRUE" : "FALSE");

	tell(chaos, "-R %s%s", engine, qos ? " with QoS" : "");
	free(chaos->config_file);
	chaos->config_file = test_file_write(chaos->folder, "opensm.conf", text);
	free(text);
	free(engine);
}

static void tell_reply(void *context, const struct lr_error *error)
{
	tell(context, "reply: %s", error ? error->text : "done");
}

static void reload(struct chaos *chaos)
{
	configure(chaos);
	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++)
		if (seat->running && !seat->stopping)
			manager_reload(seat->running->manager,
				       (struct manager_reply){ tell_reply, chaos });
}

static void drain(struct chaos *chaos)
{
	struct fake_port *port = roll(chaos, 3) ? any_cable(chaos) : any_switch(chaos)->ports;
	bool undo = chaos->drained && roll(chaos, 2);

	port = undo ? chaos->drained : port;
	chaos->drained = undo ? NULL : port;
	tell(chaos, "%s %s[%u]", undo ? "undrain" : "drain", port->node->facts.name, port->number);
	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++)
		if (seat->running && !seat->stopping)
			(undo ? manager_undrain : manager_drain)(
				seat->running->manager, port->node->facts.guid, port->number,
				(struct manager_reply){ tell_reply, chaos });
}

static void rebalance(struct chaos *chaos)
{
	tell(chaos, "rebalance");
	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++)
		if (seat->running && !seat->stopping)
			manager_rebalance(seat->running->manager,
					  (struct manager_reply){ tell_reply, chaos });
}

static void join(struct chaos *chaos)
{
	static const char *const mgids[] = { BROADCAST_MGID, "ff12:401b:ffff::1",
					     "ff12:401b:ffff::2" };
	struct fake_fabric *fabric = chaos->fabric;

	tell(chaos, "hosts join and leave groups");
	for (uint32_t node = fabric->switch_count; node < fabric->node_count; node++) {
		struct fake_port *port = &fabric->nodes[node].ports[1];

		for (size_t i = 0; i < LR_COUNT(mgids) && port->state == LR_STATE_ACTIVE; i++) {
			bool joins = roll(chaos, 4);

			fake_host_send(port->hosts ? port->hosts : fake_host_new(port, 1),
				       request_member(joins ? SET : DELETE,
						      joins && i ? MASK_CREATE : MASK_JOIN,
						      mgids[i], port->guid, 1)
					       .mad);
		}
	}
}

/* At a master, and at any of them after a split. Some die of it, at any moment. */
static void edit_tenants(struct chaos *chaos)
{
	for (uint32_t edits = roll(chaos, 6); edits--;) {
		struct seat *seat = &chaos->seats[roll(chaos, chaos->seat_count)];

		if (!seat->running || seat->stopping || status_of(seat)->state != SM_MASTER)
			continue;
		tell(chaos, "%s", chaos_tenants_edit(chaos->tenants, seat->running).text);
		if (!roll(chaos, 12)) {
			tell(chaos, "doom");
			fake_transport_kill(seat->running->transport, roll(chaos, 16));
		}
		pass_time(chaos, roll(chaos, 1U << (8 + roll(chaos, 14))));
	}
	if (!roll(chaos, 3))
		fill_seats(chaos);
}

static void rage(struct chaos *chaos)
{
	static void (*const events[])(struct chaos * chaos) = {
		toggle_cable,	toggle_cable, toggle_cable, flap_cable, swap_cables, toggle_switch,
		reboot,		reboot,	      split,	    mend,	mend,	     change_weather,
		change_weather, end_manager,  end_manager,  fill_seats, fill_seats,  reload,
		reload,		drain,	      drain,	    join,
	};

	for (int i = 0; i < EVENTS; i++) {
		/* From within one sweep to beyond a takeover. */
		pass_time(chaos, roll(chaos, 1U << (roll(chaos, 2) ? 8 + roll(chaos, 16) : 22)));
		if (chaos->sickly && !roll(chaos, 6))
			sicken(chaos);
		if (!roll(chaos, 6))
			join(chaos);
		if (chaos->tenants)
			edit_tenants(chaos);
		if (chaos->restless && !roll(chaos, 3)) {
			rebalance(chaos);
			pass_time(chaos, roll(chaos, US_PER_S / 2));
		}
		events[roll(chaos, LR_COUNT(events))](chaos);
	}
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

static struct lr_error judge(const struct chaos *chaos)
{
	struct fake_port **ends = lr_alloc(chaos->fabric->port_count, sizeof(*ends));
	struct lr_error verdict = { "" };

	for (uint32_t i = 0; i < chaos->seat_count && !verdict.text[0]; i++)
		if (chaos->seats[i].running)
			verdict = judge_seat(chaos, &chaos->seats[i], ends);
	free(ends);
	return verdict;
}

static void come_to_rest(struct chaos *chaos)
{
	uint32_t good_s = 0;

	tell(chaos, "calm");
	chaos->fabric->faults = (struct fake_faults){ 0 };
	for (uint32_t i = 0; i < chaos->fabric->node_count; i++) {
		chaos->fabric->nodes[i].mute = false;
		chaos->fabric->nodes[i].failing_attribute = 0;
	}
	if (roll(chaos, 2))
		mend(chaos);
	for (uint32_t second = 0; good_s < STAY_S; second++) {
		pass_time(chaos, US_PER_S);
		fill_seats(chaos);

		struct lr_error verdict = judge(chaos);

		good_s = verdict.text[0] ? 0 : good_s + 1;
		if (!good_s && second >= REST_LIMIT_S) {
			fail(chaos, "no rest", verdict.text);
			return;
		}
	}
}

static void vary_hardware(struct chaos *chaos)
{
	struct fake_fabric *fabric = chaos->fabric;
	bool mixed = !roll(chaos, 4);

	fabric->training_us = roll(chaos, 2) ? US_PER_S : 1 + roll(chaos, 10000);
	fabric->boot_us = US_PER_S;
	fabric->faults.instant_bounce = !roll(chaos, 4);
	fake_clock_set_job_time(fabric->clock, WORKER_ROUTING, 1U << roll(chaos, 18));
	fake_clock_set_job_time(fabric->clock, WORKER_STORE, 1U << roll(chaos, 15));
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++) {
		fabric->nodes[sw].facts.enhanced_port0 = roll(chaos, 2);
		fabric->nodes[sw].ports[0].state = LR_STATE_INIT;
	}
	for (struct fake_port *port = fabric->ports;
	     mixed && port < fabric->ports + fabric->port_count; port++) {
		port->mtu_capability = 3 + roll(chaos, 3);
		port->vls = port->vl_capability = 1 + roll(chaos, 4);
	}
}

static void place_seats(struct chaos *chaos, bool with_tenants)
{
	uint32_t wanted = 1 + with_tenants + roll(chaos, MAX_SEATS - with_tenants);
	bool durable = roll(chaos, 4) ? with_tenants : !with_tenants;

	while (chaos->seat_count < wanted) {
		struct seat *seat = &chaos->seats[chaos->seat_count];
		const struct seat *other = chaos->seats;

		seat->port = roll(chaos, 5) ? &any_host(chaos)->ports[1] : any_switch(chaos)->ports;
		while (other->port != seat->port)
			other++;
		if (other != seat)
			continue;
		seat->folder = durable ? test_folder_new() : NULL;
		snprintf(seat->priority, sizeof(seat->priority), "%u",
			 (uint8_t)++chaos->seat_count);
	}
	if (durable && wanted == 1)
		chaos->lids = lr_alloc(chaos->fabric->port_count, sizeof(*chaos->lids));
}

static void admit_tenants(struct chaos *chaos)
{
	for (uint32_t i = 0; i < chaos->seat_count; i++)
		chaos->running[i] = &chaos->seats[i].running;
	chaos->m_key = "0x5ec2e7";
	chaos->tenants = chaos_tenants_new(
		chaos->fabric,
		(struct chaos_seats){ chaos->running, chaos->seat_count, chaos->seats[0].folder });
}

static void set_up(struct chaos *chaos, uint64_t seed)
{
	static const char *const shapes[] = {
		"fat-tree radix=4",
		"fat-tree radix=6 pods=3 hosts=2 parallel=2",
		"fat-tree levels=3 radix=4 pods=2",
		"ring switches=5 hosts=1",
		"torus sides=3x3 hosts=1",
		"random switches=8 degree=3 hosts=1 aggregation=1",
		"dragonfly size=3 global=1 hosts=1",
		"random switches=14 degree=3 hosts=1",
	};
	/* With several LIDs a port, a table has several blocks, which land one by one. */
	static const char *const lmcs[] = { "0", "0", "1", "3" };

	/* Meshes need their maps, so they have most to lose from a switch that refuses Sets. */
	bool sickly_mesh = seed % 5 == 2, with_tenants = seed % 7 < 3;

	chaos->shape = shapes[sickly_mesh ? FIRST_MESH + seed / 5 % (LR_COUNT(shapes) - FIRST_MESH)
					  : seed % LR_COUNT(shapes)];
	chaos->fabric = fake_fabric_generate(chaos->shape, seed);
	chaos->fabric->after_set = after_write;
	chaos->fabric->after_set_context = chaos;
	chaos->waits = fake_waits_new(chaos->fabric);
	chaos->folder = test_folder_new();
	chaos->two_vls = seed % 3 == 0 && !sickly_mesh;
	configure(chaos);
	chaos->lmc = lmcs[roll(chaos, LR_COUNT(lmcs))];
	chaos->m_key = roll(chaos, 4) ? "0" : "0x5ec2e7";
	chaos->restless = seed % 2;
	chaos->sickly = seed % 10 == 9 || sickly_mesh;
	chaos->traps_only = seed % 10 == 8;
	vary_hardware(chaos);
	place_seats(chaos, with_tenants);
	if (with_tenants)
		admit_tenants(chaos);
	tell(chaos, "%s, LMC %s, M_Key %s, training %" PRIu64 " us", chaos->shape, chaos->lmc,
	     chaos->m_key, chaos->fabric->training_us);
}

/* Returns how many edits of tenants no failover could lose. */
static uint32_t tear_down(struct chaos *chaos)
{
	for (uint32_t i = 0; i < chaos->seat_count; i++) {
		clear_seat(&chaos->seats[i]);
		if (chaos->seats[i].folder)
			test_folder_free(chaos->seats[i].folder);
	}
	fake_waits_free(chaos->waits);
	fake_fabric_free(chaos->fabric);
	test_folder_free(chaos->folder);
	free(chaos->config_file);
	free(chaos->lids);
	return chaos->tenants ? chaos_tenants_free(chaos->tenants) : 0;
}

int main(int argc, char **argv)
{
	uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 0) : 1;
	uint64_t last = argc > 2 ? strtoull(argv[2], NULL, 0) : argc > 1 ? first : SAMPLE_SEEDS;
	uint64_t failures = 0, writes = 0, step_writes = 0, edits = 0,
		 excused[EXCUSE_COUNT] = { 0 };

	for (uint64_t seed = first; seed <= last; seed++) {
		struct chaos chaos = { 0 };

		set_up(&chaos, seed);
		fill_seats(&chaos);
		rage(&chaos);
		come_to_rest(&chaos);
		if (chaos.fabric->violation_count)
			fail(&chaos, "hardware would object",
			     strtok(chaos.fabric->violations, "\n"));
		if (chaos.failure.text[0]) {
			printf("seed %" PRIu64 " (%u managers): %s\n", seed, chaos.seat_count,
			       chaos.failure.text);
			fflush(stdout);
			failures++;
		}
		writes += chaos.writes;
		step_writes += chaos.step_writes;
		for (int kind = 0; kind < EXCUSE_COUNT; kind++)
			excused[kind] += chaos.excused[kind];
		edits += tear_down(&chaos);
	}
	printf("seeds %" PRIu64 " to %" PRIu64 ": %" PRIu64 " writes checked, %" PRIu64
	       " of them for black holes, %" PRIu64 " seeds failed, %" PRIu64
	       " had a loop from a stray write, %" PRIu64 " from two masters, %" PRIu64
	       " a wrong Set after a stray Get, %" PRIu64 " a P_Key from a stray write; %" PRIu64
	       " edits of tenants were acknowledged in step\n",
	       first, last, writes, step_writes, failures, excused[STRAY_WRITE],
	       excused[TWO_MASTERS], excused[STRAY_GET], excused[STRAY_KEY], edits);
	return failures || !writes || (argc == 1 && (!step_writes || !edits)) ? EXIT_FAILURE
									      : EXIT_SUCCESS;
}
