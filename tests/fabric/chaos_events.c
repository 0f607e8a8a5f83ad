/* What befalls the fabric and its managers in the chaos test. */
#include "tests/fabric/chaos.h"
#include "tests/fabric/sa_requests.h"

#include <stdlib.h>

enum {
	EVENTS = 15,
	MAX_JITTER_US = 20000,
	REST_LIMIT_S = 120,
	STAY_S = 12, /* longer than a periodic sweep */
};

void chaos_clear_seat(struct seat *seat)
{
	if (seat->running)
		test_manager_kill(seat->running);
	seat->running = NULL;
	seat->stopping = false;
	seat->strayed_in = seat->overwritten = 0;
}

static void pass_time(struct chaos *chaos, uint64_t duration_us)
{
	fake_clock_run_until(chaos->fabric->clock, chaos_watch_for_steps, chaos, duration_us);
	chaos->delivers = false;
	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
		if (seat->running)
			chaos_update_blindness(seat);
		if (seat->running && (fake_transport_killed(seat->running->transport) ||
				      (seat->stopping && seat->stop.answered))) {
			chaos_tell(chaos, "the manager on %s is gone",
				   seat->port->node->facts.name);
			chaos_clear_seat(seat);
		}
	}
}

void chaos_fill_seats(struct chaos *chaos)
{
	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
		if (seat->running || seat->port->node->off)
			continue;
		/* No process starts within the lifetime of its predecessor's packets. */
		fake_clock_run(chaos->fabric->clock, MAX_JITTER_US);
		chaos_tell(chaos, "start on %s at priority %s", seat->port->node->facts.name,
			   seat->priority);
		seat->running = test_manager_start(
			seat->port,
			SETTINGS("sm_priority", seat->priority, "config_file", chaos->config_file,
				 "lmc", chaos->lmc, "m_key", chaos->m_key, "sm_key",
				 chaos->tenants ? "0x5ec2e8" : "1", "m_key_protection_level",
				 chaos->m_key_protection, "sweep_interval",
				 chaos->traps_only ? "0" : "10", "engine_threads", "1",
				 "rebalance_delay", chaos->restless ? "1" : "8",
				 seat->folder ? "state_dir" : NULL, seat->folder));
	}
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

	chaos_tell(chaos, "%s %s[%u]", port->plugged ? "unplug" : "plug", port->node->facts.name,
		   port->number);
	(port->plugged ? fake_unplug : fake_plug)(port);
}

static void flap_cable(struct chaos *chaos)
{
	struct fake_port *port = any_cable(chaos);

	for (uint32_t flaps = 1 + roll(chaos, 4); flaps--;) {
		chaos_tell(chaos, "flap %s[%u]", port->node->facts.name, port->number);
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
	chaos_tell(chaos, "swap %s[%u] and %s[%u]", one->node->facts.name, one->number,
		   other->node->facts.name, other->number);
	fake_connect(one, other_peer);
	fake_connect(other, one_peer);
}

static void toggle_switch(struct chaos *chaos)
{
	struct fake_node *node = any_switch(chaos);

	chaos_tell(chaos, "power %s %s", node->off ? "on" : "off", node->facts.name);
	(node->off ? fake_power_on : fake_power_off)(node);
}

static void reboot(struct chaos *chaos)
{
	struct fake_node *node = roll(chaos, 2) ? any_switch(chaos) : any_host(chaos);

	chaos_tell(chaos, "reboot %s", node->facts.name);
	fake_reboot(node);
}

static void split(struct chaos *chaos)
{
	uint32_t sides = roll(chaos, UINT32_MAX);
	struct fake_fabric *fabric = chaos->fabric;

	chaos_tell(chaos, "split");
	for (struct fake_port *port = fabric->ports; fake_is_switch(port->node); port++)
		if (port->peer && fake_is_switch(port->peer->node) &&
		    (sides >> (port->node - fabric->nodes) ^
		     sides >> (port->peer->node - fabric->nodes)) &
			    1)
			fake_unplug(port);
}

static void mend(struct chaos *chaos)
{
	chaos_tell(chaos, "mend everything");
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
	chaos_tell(chaos, "loss %u%%, busy %u%%, late %u%%, failed sends %u%%, jitter %u us%s",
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
	chaos_tell(chaos, "%s refuses %#x%s", node->facts.name, node->failing_attribute,
		   node->mute ? " and is mute" : "");
}

static void end_manager(struct chaos *chaos)
{
	struct seat *seat = &chaos->seats[roll(chaos, chaos->seat_count)];

	if (!seat->running || seat->stopping)
		return;
	seat->stopping = !roll(chaos, 3);
	chaos_tell(chaos, "%s on %s", seat->stopping ? "stop" : "doom",
		   seat->port->node->facts.name);
	if (seat->stopping)
		manager_stop(seat->running->manager, test_reply(&seat->stop));
	else
		fake_transport_kill(seat->running->transport, roll(chaos, 1 << roll(chaos, 10)));
}

void chaos_configure(struct chaos *chaos)
{
	static const char *const engines[] = { "auto", "auto", "turns", "updn", "renamed" };
	char *engine = chaos->two_vls && roll(chaos, 3)
			       ? lr_format("%s/../../tests/abi/two_vls.so",
					   getenv("OPENSM_LITE_ENGINE_DIR"))
			       : lr_format("%s", engines[roll(chaos, LR_COUNT(engines))]);
	bool qos = !roll(chaos, 8);
	char *text = lr_format("routing_engine %s\nqos %s\n", engine, qos ? "TRUE" : "FALSE");

	chaos_tell(chaos, "-R %s%s", engine, qos ? " with QoS" : "");
	free(chaos->config_file);
	chaos->config_file = test_file_write(chaos->folder, "opensm.conf", text);
	free(text);
	free(engine);
}

static void tell_reply(void *context, const struct lr_error *error)
{
	chaos_tell(context, "reply: %s", error ? error->text : "done");
}

static void reload(struct chaos *chaos)
{
	chaos_configure(chaos);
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
	chaos_tell(chaos, "%s %s[%u]", undo ? "undrain" : "drain", port->node->facts.name,
		   port->number);
	for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++)
		if (seat->running && !seat->stopping)
			(undo ? manager_undrain : manager_drain)(
				seat->running->manager, port->node->facts.guid, port->number,
				(struct manager_reply){ tell_reply, chaos });
}

static void rebalance(struct chaos *chaos)
{
	chaos_tell(chaos, "rebalance");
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

	chaos_tell(chaos, "hosts join and leave groups");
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
		chaos_tell(chaos, "%s", chaos_tenants_edit(chaos->tenants, seat->running).text);
		if (!roll(chaos, 12)) {
			chaos_tell(chaos, "doom");
			fake_transport_kill(seat->running->transport, roll(chaos, 16));
		}
		pass_time(chaos, roll(chaos, 1U << (8 + roll(chaos, 14))));
	}
	if (!roll(chaos, 3))
		chaos_fill_seats(chaos);
}

void chaos_rage(struct chaos *chaos)
{
	static void (*const events[])(struct chaos * chaos) = {
		toggle_cable,
		toggle_cable,
		toggle_cable,
		flap_cable,
		swap_cables,
		toggle_switch,
		reboot,
		reboot,
		split,
		mend,
		mend,
		change_weather,
		change_weather,
		end_manager,
		end_manager,
		chaos_fill_seats,
		chaos_fill_seats,
		reload,
		reload,
		drain,
		drain,
		join,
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

void chaos_come_to_rest(struct chaos *chaos)
{
	uint32_t good_s = 0;

	chaos_tell(chaos, "calm");
	chaos->fabric->faults = (struct fake_faults){ 0 };
	for (uint32_t i = 0; i < chaos->fabric->node_count; i++) {
		chaos->fabric->nodes[i].mute = false;
		chaos->fabric->nodes[i].failing_attribute = 0;
	}
	if (roll(chaos, 2))
		mend(chaos);
	for (uint32_t second = 0; good_s < STAY_S; second++) {
		pass_time(chaos, US_PER_S);
		chaos_fill_seats(chaos);

		struct lr_error verdict = chaos_judge_rest(chaos);

		good_s = verdict.text[0] ? 0 : good_s + 1;
		if (!good_s && second >= REST_LIMIT_S) {
			chaos_fail(chaos, "no rest", verdict.text);
			return;
		}
	}
}
