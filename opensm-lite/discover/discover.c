/*
 * Tasks add their own follow-ups, so a silent device holds up only what is behind it. When all
 * have ended, a pass over the fabric finds what is left.
 */
#include "discover/steps.h"

/* A fabric that never stops changing must still get its routes. */
enum { MAX_PASSES = 256 };

static bool add_tasks(struct discovery *discovery)
{
	bool added = false;

	fabric_update_routes(discovery->fabric);
	FOR_EACH_DEVICE (discovery->fabric, device) {
		device->looking = false;
		added |= look_at(discovery, device);
		for (uint32_t number = 1; number <= device->node.port_count; number++)
			added |= probe_port(discovery, device, number);
	}
	return added;
}

static bool settle_sightings(struct discovery *discovery)
{
	bool unsettled = false;

	FOR_EACH_DEVICE (discovery->fabric, device)
		for (uint32_t number = 1; number <= device->node.port_count; number++)
			unsettled |= probe_settle(discovery, device, number);
	return unsettled;
}

static void forget_probes(struct device *device, bool keeps_sightings)
{
	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		port->sighted_guid = keeps_sightings ? port->sighted_guid : 0;
		port->probed = port->sighted_guid != 0;
		port->doubts = 0;
		port->deferred = false;
	}
}

/* Comes last, when the routes are as right as they can be made. */
static bool read_again(struct discovery *discovery)
{
	struct fabric *fabric = discovery->fabric;
	enum distrust distrust = fabric->distrust;

	fabric->distrust = DISTRUST_NONE;
	if (!discovery_is_masters(discovery))
		return false;
	/* A new master has only just read everything, which stands unless its SMPs went astray. */
	if (distrust != DISTRUST_OWN_SMPS &&
	    (discovery->mode == DISCOVER_AS_NEW_MASTER || distrust <= discovery->distrusted))
		return false;
	discovery->distrusted = distrust;
	FOR_EACH_DEVICE (fabric, device) {
		for (uint32_t number = 0; number <= device->node.port_count; number++)
			device->ports[number].stale |= device->ports[number].guid != 0;
		if (distrust == DISTRUST_END_PORTS)
			continue;
		device_revive(device);
		forget_probes(device, false);
		audit_device(fabric, device);
	}
	return true;
}

static bool find_work(struct discovery *discovery)
{
	if (add_tasks(discovery))
		return true;
	/* Live links first: of two devices with one GUID, the one in service keeps it. */
	if (!discovery->follows_init_links) {
		discovery->follows_init_links = true;
		if (discovery->init_links_waiting)
			return true;
	}
	return discovery->mode != DISCOVER_FOR_ELECTION &&
	       ((discovery->sightings && settle_sightings(discovery)) || read_again(discovery));
}

static void make_pass(void *context)
{
	struct discovery *discovery = context;

	if (!tasks_halted(discovery->tasks) && discovery->passes++ < MAX_PASSES &&
	    find_work(discovery)) {
		tasks_run(discovery->tasks, make_pass, discovery);
		return;
	}
	/* A switch keeps the route that it was found by, which may cross something drained. */
	discovery->fabric->routes_stale |=
		discovery->fabric->drained_count && discovery->fabric->changed;
	fabric_update_routes(discovery->fabric);
	fabric_free_gone(discovery->fabric);
	/* Each walk over a large fabric takes milliseconds: the SA gets a turn before the next. */
	tasks_run(discovery->tasks, discovery->done, discovery->context);
}

static bool local_next(struct task *task)
{
	return !task->step++ && task_get(task, IB_ATTR_NODE_INFO, 0);
}

static void local_answered(struct task *task, const uint8_t *data)
{
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct node_info node;

	if (!node_info_decode(data, &node))
		return;
	fabric->local = fabric_add(fabric, &node, data);
	fabric->local_port = node.type == LR_NODE_SWITCH ? 0 : node.entry_port;
	fabric->local->ports[fabric->local_port].stale = true;
	port_note_key(&fabric->local->ports[fabric->local_port], task->request.m_key);
}

static void local_failed(struct task *task, uint16_t status)
{
	(void)task; /* the caller sees that there is no local device */
	(void)status;
}

static const struct task_kind local_kind = { .next = local_next,
					     .answered = local_answered,
					     .failed = local_failed };

void discover_fabric(struct discovery *discovery, struct tasks *tasks, enum discovery_mode mode,
		     void (*done)(void *context), void *context)
{
	struct fabric *fabric = tasks_fabric(tasks);
	bool continues = discovery->mode == DISCOVER_FOR_ELECTION;
	uint32_t sightings = continues ? discovery->sightings : 0;

	*discovery = (struct discovery){ .tasks = tasks,
					 .fabric = fabric,
					 .mode = mode,
					 .sightings = sightings,
					 .done = done,
					 .context = context };
	FOR_EACH_DEVICE (fabric, device) {
		device->answered = device->answered && continues;
		device->suspected = device->detoured = false;
		forget_probes(device, continues);
	}
	if (!fabric->local)
		tasks_add(tasks, &local_kind, discovery, NULL, 0);
	tasks_run(tasks, make_pass, discovery);
}
