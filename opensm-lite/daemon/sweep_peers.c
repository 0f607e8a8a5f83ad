/* The steps that concern other managers: the election, and the copy of their state. */
#include "daemon/sweep_step.h"

#include <stdlib.h>

/* The key that a port holds, if that is still another manager's; or 0. */
static uint64_t foreign_key(const struct subnet *subnet, const struct device_port *port)
{
	const struct intent *intent = store_intent(subnet->store);
	uint64_t key =
		former_key_find(intent->former_keys, intent->former_key_count, port->guid, 0);

	return key == port->info.settings.m_key ? key : 0;
}

static bool is_leased_to_another(const struct subnet *subnet, const struct ha_peer *peer)
{
	const struct intent *intent = store_intent(subnet->store);

	for (uint32_t i = 0; i < intent->lease_count; i++)
		if (intent->leases[i].lid == peer->lid)
			return intent->leases[i].port_guid != peer->port_guid;
	return false;
}

/*
 * A LID proves little: a host can choose its own by resetting its adapter, and two subnets that
 * have been joined use the same ones. A host may also know the key that its port alone holds.
 */
static void ask_witnesses(const struct subnet *subnet, const struct device_port *port,
			  struct ha_peer *peer)
{
	const struct device_port *own = &subnet->fabric.local->ports[subnet->fabric.local_port];
	const struct device_port *witnesses[] = { own, own->peer && device_is_switch(own->peer)
							       ? own->peer->ports
							       : own };
	bool names_itself = peer->lid && port->info.settings.sm_lid == peer->lid;

	peer->named_under_m_key =
		names_itself && port->info.settings.m_key == subnet_m_key(subnet).secret;
	for (size_t i = 0; i < LR_COUNT(witnesses); i++) {
		if (!peer->lid || witnesses[i]->info.settings.sm_lid != peer->lid)
			continue;
		peer->named_master = !is_leased_to_another(subnet, peer);
		peer->named_under_m_key |=
			names_itself && peer->foreign_m_key && foreign_key(subnet, witnesses[i]);
	}
}

static uint32_t list_peers(const struct subnet *subnet, struct ha_peer **peers)
{
	const struct fabric *fabric = &subnet->fabric;
	uint32_t count = 0;
	uint32_t capacity = 0;

	FOR_EACH_DEVICE (fabric, device) {
		uint32_t last = device_is_switch(device) ? 0 : device->node.port_count;

		for (uint32_t number = 0; number <= last; number++) {
			const struct device_port *port = &device->ports[number];
			struct ha_peer peer = { .port_guid = port->guid,
						.lid = port->info.settings.lid };

			if (!port->guid ||
			    (port->info.capabilities & (PORT_IS_SM | PORT_SM_DISABLED)) !=
				    PORT_IS_SM ||
			    (device == fabric->local && number == fabric->local_port) ||
			    !fabric_route(fabric, device, number, false, &peer.route))
				continue;
			peer.foreign_m_key = foreign_key(subnet, port);
			ask_witnesses(subnet, port, &peer);
			*peers = lr_grow(*peers, count, &capacity, sizeof(peer));
			(*peers)[count++] = peer;
		}
	}
	return count;
}

void sweep_survey(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	const struct fabric *fabric = &subnet->fabric;
	struct ha_peer *peers = NULL;
	struct lr_error error;

	/* Alone, a manager has nobody to manage and nobody to win against. */
	if (!fabric_has_link(fabric)) {
		sweep->plan_holds = false;
		lr_error_set(&error,
			     "port %s has no link, or nothing behind it answers: check its cable",
			     subnet->transport->name);
		if (!fabric->local || !fabric->local->ports[fabric->local_port].bounced)
			journal_problem(subnet, &error);
		sweep_next(sweep, SWEEP_FAILED);
		return;
	}
	if (!(fabric->local->ports[fabric->local_port].info.capabilities & PORT_IS_SM) &&
	    subnet->transport->ops->claim_sm(subnet->transport, &error))
		log_say(subnet->log, LOG_DEBUG, "%s", error.text);

	uint32_t count = list_peers(subnet, &peers);

	ha_set_foreign_m_key(subnet->ha,
			     foreign_key(subnet, &fabric->local->ports[fabric->local_port]));
	ha_survey(subnet->ha, peers, count, sweep_step_done, sweep);
	free(peers);
}

static void take_up_legacy(void *context)
{
	struct sweep *sweep = context;

	if (sweep->copy->reigning)
		legacy_restore_holds(&sweep->copy->legacy);
	sweep_next(sweep, SWEEP_DONE);
}

/* Nothing is written while another manager has newer state. */
void sweep_await_copy(struct sweep *sweep)
{
	copy_await(sweep->copy, COPY_CAUGHT_UP, take_up_legacy, sweep);
}
