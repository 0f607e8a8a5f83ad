/*
 * Finds out who is behind a port. A cable to a node that is already known counts only if that
 * node agrees: otherwise two devices with one GUID would be taken for a single one.
 */
#include "discover/steps.h"

#include <inttypes.h>
#include <string.h>

enum { DOUBT_NONE, DOUBT_HOLDER_ASKED, DOUBT_PROBED_AGAIN };

static void give_up(struct task *task, enum trouble_kind kind, const char *text)
{
	task->device->ports[task->port].failed = true;
	fabric_trouble(tasks_fabric(task->tasks), task->device, task->port, kind, "%s", text);
}

static bool probe_next(struct task *task)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct device_port *port = &task->device->ports[task->port];

	/* The silence may only mean that the link has gone down again. */
	if (task->beyond && port->failed) {
		task->beyond = false;
		return task_get_port_info(task);
	}
	if (task->step++ || (port->peer ? !port->reprobe : port->deferred))
		return false;
	/* Routes are not kept the shortest, so there may be a better one. */
	if (task->device->detail.route.hops == SMP_MAX_HOPS) {
		fabric->routes_stale = true;
		fabric_update_routes(fabric);
	}
	if (task->device->detail.route.hops == SMP_MAX_HOPS) {
		give_up(task, TROUBLE_UNUSABLE, "leads beyond the 63 hops that an SMP can travel");
		return false;
	}
	task->beyond = true;
	return task_get(task, IB_ATTR_NODE_INFO, 0);
}

static void note_proof(struct device_port *port)
{
	if (port_is_live(port))
		port_set_proof(port, CABLE_PROVEN);
	else if (port->probed)
		port_set_proof(port, CABLE_WATCHED);
}

static void join(struct task *task, struct device *peer, uint8_t entry)
{
	struct discovery *discovery = task->owner;

	fabric_connect(discovery->fabric, task->device, task->port, peer, entry);
	note_proof(&task->device->ports[task->port]);
	port_note_key(device_end_port(peer, entry), task->request.m_key);
	if (!device_is_switch(peer)) {
		peer->ports[entry].stale = true;
		peer->ports[entry].extended = task->device->ports[task->port].info.speed >= LR_FDR;
	}
	look_at(discovery, peer);
}

static void meet_stranger(struct task *task, const struct node_info *node, const uint8_t *data)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct device *peer = fabric_add(fabric, node, data);

	/* The prober's route may have changed since it asked. */
	if (device_is_switch(peer) &&
	    !fabric_route(fabric, task->device, task->port, true, &peer->detail.route))
		fabric->routes_stale = true;
	join(task, peer, node->entry_port);
}

static void sight(struct task *task, const struct device *holder, uint8_t number)
{
	struct discovery *discovery = task->owner;

	discovery->sightings++;
	task->device->ports[task->port].sighted_guid = holder->node.guid;
	task->device->ports[task->port].sighted_port = number;
}

static void meet_switch(struct task *task, struct device *known, uint8_t entry)
{
	const struct discovery *discovery = task->owner;
	struct device_port *far = &known->ports[entry];

	if (!far->peer && far->sighted_guid == task->device->node.guid &&
	    far->sighted_port == task->port) {
		join(task, known, entry);
	} else if (!far->peer && known->detail.route.hops == SMP_MAX_HOPS) {
		/* It can agree only once this very cable has shortened its route. */
		join(task, known, entry);
		far->reprobe = true;
		far->probed = false;
	} else {
		sight(task, known, entry);
		far->deferred |= discovery->mode == DISCOVER_FOR_ELECTION && !far->sighted_guid &&
				 !port_is_live(&task->device->ports[task->port]);
	}
}

static void meet_known(struct task *task, struct device *known, const struct node_info *node)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	uint8_t entry = node->entry_port;

	if (known->node.type != node->type || known->node.port_count != node->port_count) {
		sight(task, known, known->entry_port);
		return;
	}

	struct device_port *far = &known->ports[entry];
	uint8_t number = 0;
	struct device *holder = fabric_find_port(fabric, node->port_guid, &number);

	if (device_is_switch(known)) {
		meet_switch(task, known, entry);
	} else if (far->guid) {
		sight(task, known, entry);
	} else if (holder) {
		sight(task, holder, number);
	} else {
		fabric_claim_port(fabric, known, entry, node->port_guid);
		join(task, known, entry);
	}
}

static void meet_peer_again(struct fabric *fabric, struct device_port *port,
			    const struct node_info *node, const uint8_t *data)
{
	struct device_port *far = port_far_end(port);

	fabric->changed |= port->peer->node.system_guid != node->system_guid || port->silent_cable;
	port->peer->node.system_guid = node->system_guid;
	memcpy(port->peer->detail.node_info, data, NODE_INFO_SIZE);
	if (port->silent_cable)
		fabric_untrouble(fabric, port);
	port->silent_cable = false;
	/* The link may have been down, and the adapter behind it reset. */
	if (port->proof == CABLE_UNPROVEN) {
		fabric->changed = true;
		if (!device_is_switch(port->peer)) {
			blocks_doubt_all(&far->pkeys);
			far->qos_digest = far->settings_digest = 0;
			far->congestion_known = false;
		}
	}
	note_proof(port);
}

/*
 * SMPs that were meant for one host and reached another do no lasting harm: both are read afresh
 * where they are found. With a switch on either side, they may have reached anything.
 */
static void check_for_strays(struct fabric *fabric, struct device_port *port,
			     const struct node_info *node)
{
	if (port->former_guid && (port->former_is_switch || node->type == LR_NODE_SWITCH) &&
	    (port->former_guid != node->guid || port->former_port != node->entry_port))
		fabric->distrust = DISTRUST_OWN_SMPS;
	port->former_guid = 0;
}

static void probe_answered(struct task *task, const uint8_t *data)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct device *device = task->device;
	struct device_port *port = &device->ports[task->port];
	struct node_info node;
	uint8_t number = 0;

	if (!task->beyond)
		return;
	port->reprobe = false;
	if (!node_info_decode(data, &node) || !node.entry_port) {
		give_up(task, TROUBLE_UNUSABLE, "leads to a device whose NodeInfo makes no sense");
		return;
	}
	if (port->peer && port->peer->node.guid == node.guid &&
	    port->peer_number == node.entry_port) {
		meet_peer_again(fabric, port, &node, data);
		return;
	}
	if (port->peer || port->stale || port->info.state == LR_STATE_DOWN) {
		/* What it leads to has changed, perhaps while we asked: start from the port again.
		 */
		fabric_cut(fabric, device, task->port);
		check_for_strays(fabric, port, &node);
		port->probed = false;
		return;
	}
	check_for_strays(fabric, port, &node);
	fabric_update_routes(fabric);
	if (device->gone)
		return;

	struct device *known = fabric_find(fabric, node.guid);
	const struct device *holder = fabric_find_port(fabric, node.port_guid, &number);

	if (known == device && node.entry_port == task->port)
		give_up(task, TROUBLE_UNUSABLE,
			"has a loopback plug, or is cabled to its own twin");
	else if (known)
		meet_known(task, known, &node);
	else if (holder)
		sight(task, holder, number);
	else
		meet_stranger(task, &node, data);
}

static void probe_failed(struct task *task, uint16_t status)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct device_port *port = &task->device->ports[task->port];

	if (!task->beyond)
		return;
	if (status) {
		give_up(task, TROUBLE_UNUSABLE, "leads to a device that refuses a Get of NodeInfo");
	} else if (port->peer && device_is_switch(port->peer) && !port->behind_silence) {
		/* It is the cable's fault if that switch answers by another way. */
		give_up(task, TROUBLE_SILENT_CABLE,
			"has a link, but the switch behind it does not answer through it: check "
			"the "
			"cable; routes avoid it");
		fabric->routes_stale |= !port->silent_cable;
		port->silent_cable = port->peer->switch_stale = true;
	} else {
		give_up(task, TROUBLE_UNRESPONSIVE,
			"has a link, but the device behind it does not answer: check that device");
	}
}

static const struct task_kind probe_kind = {
	.next = probe_next, .answered = probe_answered, .late = look_around, .failed = probe_failed
};

/* A probe from either end will do. */
static bool lacks_proof(const struct discovery *discovery, const struct device_port *port)
{
	const struct device_port *far = port_far_end(port);

	return port->proof == CABLE_UNPROVEN && discovery_is_masters(discovery) &&
	       (!far->reprobe || far->failed || port->peer->unresponsive) &&
	       LR_MIN(port->info.state, far->info.state) < LR_STATE_ACTIVE;
}

bool probe_port(struct discovery *discovery, struct device *device, uint8_t number)
{
	const struct fabric *fabric = discovery->fabric;
	struct device_port *port = &device->ports[number];

	if (port->peer && (!(port->reprobe || lacks_proof(discovery, port)) || port->peer->silent))
		return false;
	if (port->probed || port->info.state <= LR_STATE_DOWN || port->stale || port->failed ||
	    device->unresponsive || look_awaits_switch_info(discovery, device))
		return false;
	if (!device_is_switch(device) && (device != fabric->local || number != fabric->local_port))
		return false;
	if (!port_is_live(port) && !discovery->follows_init_links) {
		discovery->init_links_waiting++;
		return false;
	}
	port->probed = true;
	port->reprobe = port->peer != NULL;
	tasks_add(discovery->tasks, &probe_kind, discovery, device, number);
	return true;
}

static void ask_again(struct device_port *port)
{
	port->stale = true;
	port->reprobe = true;
	port->probed = false;
}

static void ask_holder(struct device *holder, uint8_t number)
{
	struct device_port *port = &holder->ports[number];

	/* The old cable is checked from the side that does not depend on the holder's answers. */
	if (port->peer && device_is_switch(port->peer))
		ask_again(port_far_end(port));
	else if (number)
		ask_again(port);
}

bool probe_settle(struct discovery *discovery, struct device *device, uint8_t number)
{
	struct device_port *port = &device->ports[number];

	if (!port->sighted_guid || port->peer || port->failed || device->unresponsive)
		return false;

	struct device *holder = fabric_find(discovery->fabric, port->sighted_guid);

	if (!holder || port->sighted_port > holder->node.port_count ||
	    port->doubts == DOUBT_HOLDER_ASKED) {
		port->doubts = DOUBT_PROBED_AGAIN;
		port->sighted_guid = 0;
		port->probed = false;
		return true;
	}
	if (port->doubts == DOUBT_NONE) {
		port->doubts = DOUBT_HOLDER_ASKED;
		ask_holder(holder, port->sighted_port);
		return true;
	}

	const struct device_port *far = &holder->ports[port->sighted_port];

	port->failed = true;
	if (!far->peer && (holder->unresponsive || (far->failed && !far->sighted_guid)))
		fabric_trouble(discovery->fabric, device, number, TROUBLE_UNRESPONSIVE,
			       "leads to 0x%016" PRIx64 ", which did not confirm the cable",
			       port->sighted_guid);
	else
		fabric_trouble(discovery->fabric, device, number, TROUBLE_DUPLICATE_GUID,
			       "leads to a device with a duplicate GUID: node 0x%016" PRIx64
			       " is already elsewhere; the device is left out until it has its own",
			       port->sighted_guid);
	return false;
}
