/* Sets PortInfo: addresses and link parameters first, later Armed and Active. */
#include "apply/steps.h"

#include <string.h>

enum {
	/* A Set that was carried out, but whose answer was lost, is refused when it comes again. */
	SETS_PER_PORT = 2,
	RETRIES_TO_RETRAIN = 16,
};

static uint64_t digest_of(const struct port_settings *settings)
{
	return digest_add(0, settings, sizeof(*settings));
}

static bool is_unsettled(const struct device_port *port, const struct port_settings *wanted)
{
	return memcmp(wanted, &port->info.settings, sizeof(*wanted)) != 0 &&
	       port->settings_digest != digest_of(wanted);
}

static bool link_differs(const struct port_settings *a, const struct port_settings *b)
{
	return a->mtu != b->mtu || a->vls != b->vls;
}

static bool address_differs(const struct port_settings *a, const struct port_settings *b)
{
	return a->lid != b->lid || a->lmc != b->lmc;
}

static bool set_port(struct task *task, const struct port_settings *wanted, uint8_t state,
		     bool reregister)
{
	const struct device_port *port = &task->device->ports[task->port];
	struct port_settings sent = *wanted;
	uint8_t data[SMP_DATA_SIZE];

	/* If these were why the first Set failed, the port does without them. */
	if (task->step++) {
		sent.enabled = port->info.settings.enabled;
		sent.link_down_default = port->info.settings.link_down_default;
	}
	task->memo = digest_of(wanted);
	memcpy(data, port->raw, SMP_DATA_SIZE);
	port_info_encode(&sent, state, reregister, data);
	return task_set(task, IB_ATTR_PORT_INFO, task_port_modifier(task), data);
}

/* Offers each port of the goal to `work` until that has nothing more to ask about it. */
static bool each_port(struct task *task, bool (*work)(struct task *task, struct device_port *port))
{
	struct device *device = task->device;

	for (; task->port <= device->node.port_count; task->port++, task->step = task->cursor = 0) {
		struct device_port *port = &device->ports[task->port];

		if (!port_in_goal(task_goal(task), device, task->port))
			continue;
		if (port->stale)
			return task_get_port_info(task);
		if (work(task, port))
			return true;
	}
	return false;
}

static bool has_lid(const struct goal *goal, const struct device *device, uint8_t number)
{
	uint32_t end = goal_port(goal, device, number)->end;

	return end == LR_NONE || goal->device_map->topology->ends[end].lid;
}

static void refuse(struct task *task, const char *what)
{
	task->device->ports[task->port].failed = true;
	fabric_trouble(tasks_fabric(task->tasks), task->device, task->port, TROUBLE_SET_FAILED,
		       "accepts a Set of PortInfo, but does not take %s", what);
}

static bool address_port(struct task *task, struct device_port *port)
{
	const struct goal *goal = task_goal(task);

	if (!has_lid(goal, task->device, task->port))
		return false;

	struct port_settings wanted = settings_wanted(goal, task->device, task->port);
	const struct port_settings *held = &port->info.settings;

	if (address_differs(&wanted, held) && task->step >= SETS_PER_PORT) {
		refuse(task, "its LID");
		return false;
	}

	/* A switch must know at once where to send traps; a host waits until the SA is ready. */
	bool urgent = link_differs(&wanted, held) || !task->port ||
		      (goal->for_tenants && wanted.m_key != held->m_key);

	if (task->step < SETS_PER_PORT &&
	    (address_differs(&wanted, held) || (urgent && is_unsettled(port, &wanted)))) {
		port->retrain |= task->port && link_differs(&wanted, held) &&
				 (!device_is_switch(task->device) || port_is_live(port));
		port->registered &= !address_differs(&wanted, held);
		return set_port(task, &wanted, LR_STATE_UNKNOWN, false);
	}
	return fdr10_next(task) || pkeys_next(task);
}

static bool add_pkeys(struct task *task, struct device_port *port)
{
	(void)port;
	return has_lid(task_goal(task), task->device, task->port) && pkeys_next(task);
}

/* The end nearer to the manager does it: the answer would not come back over a link that is Down.
 */
static bool is_nearer_end(const struct task *task, const struct device_port *port)
{
	const struct fabric *fabric = tasks_fabric(task->tasks);
	const struct device *device = task->device;

	if (device == fabric->local && task->port == fabric->local_port)
		return ((const struct applier *)task->owner)->step == APPLY_RETRAIN_OWN;
	if (port->peer == fabric->local && port->peer_number == fabric->local_port)
		return false;
	return device_is_switch(device) &&
	       (device == fabric->local || device->entry_port != task->port);
}

/* Only a trunk that is on hold, and that neither routes nor our own SMPs need. */
static bool disable_port(struct task *task, struct device_port *port)
{
	const struct goal *goal = task_goal(task);
	const struct lr_topology *topology = goal->device_map->topology;
	struct device *device = task->device;

	port->babbles = false;
	if (!device_is_switch(device) || !device_is_switch(port->peer) ||
	    device->entry_port == task->port)
		return false;
	for (uint32_t link = topology->first_link[device->index];
	     link < topology->first_link[device->index + 1]; link++)
		if (topology->link_port[link] == task->port)
			return false;
	log_say(((const struct applier *)task->owner)->log, LOG_WARNING,
		"disabling %s, as babbling_port_policy asks; ibportstate can enable it again",
		lr_port_label(topology, goal_port_index(goal, device, task->port)).text);
	set_port(task, &port->info.settings, LR_STATE_DOWN, false);
	port_info_encode_disabled(task->request.data);
	task->memo = port->settings_digest;
	return true;
}

static bool retrain_port(struct task *task, struct device_port *port)
{
	if (port->babbles && task->port && disable_port(task, port))
		return true;
	if (!task->port || !is_nearer_end(task, port))
		return false;

	struct device_port *far = port_far_end(port);
	/* A host that keeps a key which was revoked comes back to Init, and stays there. */
	bool leaks = port_is_live(port) && far->pkeys_seen &&
		     pkeys_leak(task, port->peer, port->peer_number);
	bool wanted = leaks || ((port->retrain || far->retrain) && !port->bounced && !far->failed);

	port->retrain = far->retrain = false;
	if (!wanted)
		return false;
	port->leaky_guid = leaks ? far->guid : port->leaky_guid;
	port->bounced = far->bounced = RETRIES_TO_RETRAIN;
	port->registered = far->registered = false;
	port->fdr10_read = far->fdr10_read = false;
	port_set_proof(port, LR_MIN(port->proof, CABLE_WATCHED));
	/* Taken as read: it may not be reachable for a while, and it will be in Init. */
	far->info.state = LR_STATE_INIT;
	far->stale = true;
	set_port(task, &port->info.settings, LR_STATE_DOWN, false);
	task->memo = port->settings_digest;
	return true;
}

/* Whether this end lets traffic in without harm. */
static bool is_ready(const struct task *task, struct device *device, uint8_t number)
{
	const struct goal *goal = task_goal(task);

	return port_in_goal(goal, device, number) && has_lid(goal, device, number) &&
	       !pkeys_leak(task, device, number) &&
	       (!device_is_switch(device) || switch_is_programmed(goal, device));
}

static uint8_t next_state(const struct task *task, const struct device_port *port, bool arming)
{
	struct device *device = task->device;

	if (port->info.state != (arming ? LR_STATE_INIT : LR_STATE_ARMED) ||
	    !is_ready(task, device, task->port) || (!task->port && !device->sw.enhanced_port0))
		return LR_STATE_UNKNOWN;
	if (task->port &&
	    (!is_ready(task, port->peer, port->peer_number) ||
	     (device_keeps_old_trees(device) && device_keeps_old_trees(port->peer)) ||
	     (!arming && (!port_is_live(port_far_end(port)) || port->proof < CABLE_CONFIRMED))))
		return LR_STATE_UNKNOWN;
	return arming ? LR_STATE_ARMED : LR_STATE_ACTIVE;
}

static bool must_reregister(const struct task *task, const struct device_port *port)
{
	return port->guid && !port->registered && (port->info.capabilities & PORT_HAS_REREGISTER) &&
	       (task->port || task->device->sw.enhanced_port0) &&
	       !task_goal(task)->policy->config->no_clients_rereg;
}

static bool raise_port(struct task *task, struct device_port *port)
{
	struct applier *applier = task->owner;
	const struct goal *goal = &applier->goal;
	bool trunks_only = applier->step < APPLY_ARM_HOSTS;
	bool last = applier->step == APPLY_ACTIVATE_HOSTS;
	bool trunk =
		!task->port || (device_is_switch(task->device) && device_is_switch(port->peer));

	if ((trunks_only && !trunk) || (!last && port->info.state == LR_STATE_ACTIVE) ||
	    !has_lid(goal, task->device, task->port))
		return false;

	uint8_t state = next_state(
		task, port, applier->step == APPLY_ARM_TRUNKS || applier->step == APPLY_ARM_HOSTS);
	bool finishing = last && (state || port->info.state == LR_STATE_ACTIVE);

	if (!state && !finishing) {
		if (applier->step == APPLY_ACTIVATE_TRUNKS && task->port &&
		    !goal_port(goal, task->device, task->port)->avoid &&
		    !goal_port(goal, port->peer, port->peer_number)->avoid)
			applier_note(applier, SETBACK_TRUNK_DOWN);
		return false;
	}

	struct port_settings wanted = settings_wanted(goal, task->device, task->port);
	bool reregister = finishing && must_reregister(task, port);

	/* They were agreed before either end was armed, and must not change now. */
	if (task->port && (port_is_live(port) || port_is_live(port_far_end(port)))) {
		wanted.mtu = port->info.settings.mtu;
		wanted.vls = port->info.settings.vls;
	}
	if (!state && !reregister && !is_unsettled(port, &wanted))
		return false;
	if (task->step < SETS_PER_PORT)
		return set_port(task, &wanted, state, reregister);
	refuse(task, "its new state");
	if (trunks_only)
		applier_note(applier, SETBACK_TRUNK_DOWN);
	return false;
}

static void port_answered(struct task *task, const uint8_t *data)
{
	struct device_port *port = &task->device->ports[task->port];

	(void)data;
	if (task->request.attribute == ATTR_EXT_PORT_INFO)
		fdr10_answered(task);
	if (!task->request.set || task->request.attribute != IB_ATTR_PORT_INFO)
		return;
	/* Until now its traps may have had nowhere to go. */
	task->device->switch_stale |=
		device_is_switch(task->device) && (!port->peer || device_is_switch(port->peer) ||
						   port->peer == tasks_fabric(task->tasks)->local);
	port->settings_digest = task->memo;
	port->registered |= attribute_get(task->request.data, IB_PORT_CLIENT_REREG_F);
	port->stale |= attribute_get(task->request.data, IB_PORT_STATE_F) == LR_STATE_DOWN;
}

static void port_failed(struct task *task, uint16_t status)
{
	struct applier *applier = task->owner;

	if (task->request.attribute == ATTR_EXT_PORT_INFO) {
		fdr10_failed(task);
		return;
	}
	if (status && task->request.attribute == IB_ATTR_PKEY_TBL) {
		pkeys_failed(task);
		return;
	}
	/* The runner has marked it stale: what it then shows decides whether to try again. */
	if (status && task->request.set && task->request.attribute == IB_ATTR_PORT_INFO &&
	    task->step < SETS_PER_PORT)
		return;
	task_give_up(task, status);
	if (task->port && !goal_port(&applier->goal, task->device, task->port)->avoid &&
	    (applier->step == APPLY_ARM_TRUNKS || applier->step == APPLY_ACTIVATE_TRUNKS))
		applier_note(applier, SETBACK_TRUNK_DOWN);
}

static bool address_next(struct task *task)
{
	return each_port(task, address_port);
}

static bool new_pkeys_next(struct task *task)
{
	return each_port(task, add_pkeys);
}

static bool retrain_next(struct task *task)
{
	return each_port(task, retrain_port);
}

static bool port_state_next(struct task *task)
{
	return each_port(task, raise_port);
}

#define PORT_KIND(function)                                                                        \
	{                                                                                          \
		.next = (function), .answered = port_answered, .failed = port_failed               \
	}

const struct task_kind address_kind = PORT_KIND(address_next);
const struct task_kind new_pkeys_kind = PORT_KIND(new_pkeys_next);
const struct task_kind retrain_kind = PORT_KIND(retrain_next);
const struct task_kind port_state_kind = PORT_KIND(port_state_next);
