/* Reads forwarding tables back: at a takeover, after a lost answer, and in the audit. */
#include "discover/steps.h"
#include "model/absorb.h"

static bool is_empty(const uint8_t *block)
{
	uint8_t bits = 0;

	for (uint32_t i = 0; i < SMP_DATA_SIZE; i++)
		bits |= block[i];
	return !bits;
}

/* Without MulticastFDBTop the whole MFT counts, but only its used part need be kept. */
static void trim_mft(const struct fabric *fabric, struct device *device)
{
	uint32_t count = device->mft.count;

	if (fabric_uses_mft_top(fabric, device) || device->mft_rest_empty)
		return;
	while (count && is_empty(blocks_at(&device->mft, count - 1)))
		count--;
	blocks_resize(&device->mft, count, 0);
	device->mft_rest_empty = true;
}

static bool device_refuses_sets(const struct device *device)
{
	return device->ports[0].trouble && device->ports[0].trouble->kind == TROUBLE_SET_FAILED;
}

/* A switch that no manager has given an LFT has not been given adaptive routing either. */
static bool routing_mode_next(struct task *task)
{
	struct device *device = task->device;

	if (device->routing_mode_read)
		return false;
	if (device->sw.lft_top && vendor_has_adaptive_routing(&device->node))
		return task_get(task, task->memo ? task->memo : ATTR_ADAPTIVE_ROUTING_INFO, 0);
	device->routing_mode_read = true;
	device->lft_overrides = 0;
	fabric_limit(tasks_fabric(task->tasks), device->ports, LIMIT_ADAPTIVE_ROUTING, false);
	return false;
}

static void note_routing_mode(struct task *task, bool overridden)
{
	struct device *device = task->device;
	uint8_t bit = vendor_bit(task->request.attribute);

	device->lft_overrides =
		overridden ? device->lft_overrides | bit : device->lft_overrides & ~bit;
	if (!overridden && task->request.attribute == ATTR_ADAPTIVE_ROUTING_INFO) {
		task->memo = ATTR_PRIVATE_LFT_INFO;
		return;
	}
	device->routing_mode_read = true;
	device->lft_is_ours &= device->lft_overrides != 0;
	fabric_limit(tasks_fabric(task->tasks), device->ports, LIMIT_ADAPTIVE_ROUTING,
		     device->lft_overrides);
}

/*
 * Without QoS or an engine that needs them, no SL-to-VL tables are written unless someone else has
 * left theirs. Reading all would double a restart; one of each switch, and our port's, show it.
 */
static bool sample_next(struct task *task)
{
	const struct fabric *fabric = tasks_fabric(task->tasks);
	struct device *device = task->device;
	bool is_switch = device_is_switch(device);
	uint32_t modifier = 0;

	if (device->map_sampled)
		return false;
	device->map_sampled = true;
	task->port = is_switch ? 0 : fabric->local_port;
	if (fabric->maps_were_set ||
	    !(device->ports[task->port].info.capabilities & PORT_HAS_SL_MAPPING) ||
	    (is_switch ? !device->sw.lft_top : !port_is_live(&device->ports[task->port])))
		return false;
	/* From a trunk to a trunk, where it has two. */
	for (uint32_t number = 1; is_switch && number <= device->node.port_count; number++)
		if (device->ports[number].peer &&
		    (!modifier || device_is_switch(device->ports[number].peer)))
			modifier = (modifier & UINT8_MAX) << 8 | number;
	return (modifier || !is_switch) && task_get(task, IB_ATTR_SLVL_TABLE, modifier);
}

/* Devices start with all SLs on VL0, or with the default map over the VLs that they have. */
static void sample_answered(struct task *task, const uint8_t *data)
{
	struct fabric *fabric = tasks_fabric(task->tasks);

	for (uint32_t vls = 1; vls <= LR_SL_COUNT; vls *= 2) {
		uint32_t sl = 0;

		while (sl < LR_SL_COUNT &&
		       (data[sl / 2] >> (sl % 2 ? 0 : 4) & 15) == (sl < LR_VL_DROP ? sl : 7) % vls)
			sl++;
		if (sl == LR_SL_COUNT)
			return;
	}
	uint64_t map;

	/* Routes on pairs of VLs leave odd ones there, and without QoS touch nothing but trunks. */
	memcpy(&map, data, sizeof(map));
	fabric->trunk_maps_were_set |= (map & LR_ALL_ON_VL1) == LR_ALL_ON_VL1;
	fabric->maps_were_set |= map != LR_ALL_ON_VL1;
	fabric->changed = true;
	fabric_unsettle(fabric);
}

static void sample_failed(struct task *task, uint16_t status)
{
	if (!status)
		task_give_up(task, status);
}

static const struct task_kind sample_kind = { .next = sample_next,
					      .answered = sample_answered,
					      .failed = sample_failed };

static uint32_t count_mlid_blocks(const struct device *device)
{
	if (!device_is_switch(device) || !device->sw.lft_top)
		return 0;
	return LR_MAX(device->mft.count / device_mft_positions(device), 1);
}

/* It may fall silent before it is read, and then its trees must be taken to lead anywhere. */
static void presume_trees(struct device *device)
{
	if (device->index == LR_NONE && !device->lft.count && !device->mft.count &&
	    !device->mft_rest_empty && device_is_live(device))
		blocks_resize(&device->mft, device_mft_blocks(device), UINT8_MAX);
}

static bool read_next(struct task *task)
{
	const struct fabric *fabric = tasks_fabric(task->tasks);
	struct device *device = task->device;

	/* One that only refuses Sets still forwards, so its tables must be known. */
	if (device->unresponsive || (device->ports[0].failed && !device_refuses_sets(device)))
		return false;
	if (routing_mode_next(task))
		return true;
	if (device_is_live(device)) {
		task->cursor = blocks_next_unknown(&device->lft, task->cursor);
		if (task->cursor < device_lft_blocks(device)) {
			if (device->lft.count < device_lft_blocks(device))
				blocks_resize(&device->lft, device_lft_blocks(device), LR_NO_ROUTE);
			return task_get(task, IB_ATTR_LINEARFORWTBL, task->cursor);
		}
	} else if (fabric_uses_mft_top(fabric, device)) {
		return false; /* it is cheaper to write the few blocks below the top */
	} else if (!device->sw.lft_top && !device->mft.count) {
		/* Since it booted, it has got at most the trees that were meant for its former
		 * self. */
		blocks_resize(&device->mft,
			      LR_MIN(device_mft_blocks(device),
				     fabric->mlid_blocks * device_mft_positions(device)),
			      0);
		device->mft_rest_empty = true;
	}
	if (device->ports[0].refused & LIMIT_MFT_UNREAD)
		return false;
	task->step = blocks_next_unknown(&device->mft, task->step);
	if (task->step < (device->mft_rest_empty ? device->mft.count : device_mft_blocks(device)))
		return task_get(task, IB_ATTR_MULTICASTFORWTBL, mft_modifier(device, task->step));
	trim_mft(fabric, device);
	return false;
}

static void read_answered(struct task *task, const uint8_t *data)
{
	if (vendor_bit(task->request.attribute))
		note_routing_mode(task, vendor_overrides_lft(task->request.attribute, data));
	else if (task->request.attribute == IB_ATTR_LINEARFORWTBL)
		task->device->lft_has_drifted |= task->differs && task->device->index != LR_NONE;
	else if (task->request.attribute == IB_ATTR_MULTICASTFORWTBL)
		fabric_limit(tasks_fabric(task->tasks), task->device->ports, LIMIT_MFT_UNREAD,
			     false);
}

static void read_failed(struct task *task, uint16_t status)
{
	uint16_t attribute = task->request.attribute;

	/* Silence is no news: a switch that had it on may only have lost the SMP. */
	if (vendor_bit(attribute))
		note_routing_mode(task, status == STATUS_IGNORED && (task->device->lft_overrides &
								     vendor_bit(attribute)));
	else if (status && attribute == IB_ATTR_MULTICASTFORWTBL)
		fabric_limit(tasks_fabric(task->tasks), task->device->ports, LIMIT_MFT_UNREAD,
			     true);
	else
		task_give_up(task, status);
}

static const struct task_kind read_kind = { .next = read_next,
					    .answered = read_answered,
					    .failed = read_failed };

void discover_tables(struct tasks *tasks, void (*done)(void *context), void *context)
{
	struct fabric *fabric = tasks_fabric(tasks);

	fabric->mlid_blocks = 0;
	FOR_EACH_DEVICE (fabric, device) {
		bool readable =
			device_is_switch(device) && device->switch_known && device->ports[0].known;

		fabric->mlid_blocks = LR_MAX(fabric->mlid_blocks, count_mlid_blocks(device));
		if (readable) {
			presume_trees(device);
			tasks_add(tasks, &read_kind, NULL, device, 0);
		}
		if ((readable || device == fabric->local) && !device->map_sampled &&
		    !device->unresponsive)
			tasks_add(tasks, &sample_kind, NULL, device, 0);
		firmware_read(tasks, device);
	}
	tasks_run(tasks, done, context);
}

uint32_t audit_device(struct fabric *fabric, struct device *device)
{
	uint32_t cost = 1 + device_lft_blocks(device) + device_mft_blocks(device);

	device->description_stale = true;
	device->switch_stale = device_is_switch(device);
	device->routing_mode_read = false;
	device->lft_has_drifted &= device->write_failures > 0;
	device->slow_ms = 0;
	for (uint32_t number = 0; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		if (!port->known)
			continue;
		port->stale = true;
		port->fdr10_read = false;
		fabric_limit(fabric, port, LIMIT_SLOW, false);
		port->reprobe = device_is_switch(device) && port->peer;
		cost += 1 + port->reprobe + port->pkeys.count;
		if (port->qos_digest)
			cost += VL_ARBITRATION_BLOCKS +
				(device->sw.optimized_sl2vl ? 1 : device->node.port_count);
	}
	device_doubt_tables(device);
	fabric->audited = true;
	return cost;
}

void audit_limitations(struct fabric *fabric, struct device *device)
{
	uint16_t limitations = 0;

	for (uint32_t number = 0; number <= device->node.port_count; number++)
		limitations |= device->ports[number].limitations;
	if (device->vendor_ignored || (limitations & LIMITS_OF_REFUSAL))
		audit_device(fabric, device);
	device->vendor_ignored = 0;
	fabric_limit(fabric, device->ports, LIMIT_MFT_TOP, false);
}

uint32_t discover_audit(struct fabric *fabric, uint64_t *cursor, uint32_t budget)
{
	struct device *device = fabric_find(fabric, *cursor);
	uint32_t spent = 0;

	/* A round ends with the last device, so a small fabric is not read several times over. */
	for (device = device ? device : fabric->devices; device && spent < budget;
	     device = device->hh.next)
		spent += audit_device(fabric, device);
	*cursor = device ? device->node.guid : 0;
	return spent;
}
