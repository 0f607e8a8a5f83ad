/*
 * SL-to-VL and arbitration tables. A large switch has thousands, so only a digest of them is kept
 * for each port; a port in service that has none is read before it is written. Where the
 * routes in force need the maps that they were proven on, those are only ever compared.
 */
#include "apply/steps.h"

#include "libroute/proof/cdg.h"
#include "libroute/transition/maps.h"

#include <string.h>

enum {
	ENTRIES_PER_BLOCK = 32,
	SL2VL_SIZE = 8,
	SL2VL_EVERY_INPUT = 1 << 17,
	STEP_UNSEEN = 0,
	STEP_READING, /* until one differs */
	STEP_WRITING,
	STEP_COMPARING, /* each, on a trunk whose maps are pinned */
	STEP_MENDING,	/* one that no packet uses, or that the proof does not tell apart */
};

/* The arbitration blocks, then a map for each input port. */
struct vl_table {
	uint16_t attribute;
	uint32_t modifier;
	uint32_t size; /* of the part that the port keeps; 0 if it has no such table */
	uint8_t data[SMP_DATA_SIZE];
};

static uint64_t map_for(const struct task *task, uint8_t in)
{
	const struct goal *goal = task_goal(task);
	uint32_t index = goal_port_index(goal, task->device, task->port);

	return policy_sl2vl(goal->policy, goal->routes, index, in,
			    LR_MAX(goal->device_map->topology->ports[index].vls, 1));
}

static void arbitration_block(const struct task *task, uint8_t block, struct vl_table *table)
{
	const struct goal *goal = task_goal(task);
	const struct port_info *info = &task->device->ports[task->port].info;
	uint32_t index = goal_port_index(goal, task->device, task->port);
	uint8_t capacity =
		block <= 2 ? info->arbitration_low_capacity : info->arbitration_high_capacity;
	uint32_t before = block % 2 ? 0 : ENTRIES_PER_BLOCK;

	table->attribute = IB_ATTR_VL_ARBITRATION;
	table->modifier = block << 16 | task->port;
	if (info->vl_capability <= 1 || capacity <= before)
		return;
	table->size = 2 * LR_MIN(capacity - before, ENTRIES_PER_BLOCK);
	policy_vlarb(goal->policy, goal->routes, index, block, capacity,
		     LR_MAX(goal->device_map->topology->ports[index].vls, 1), table->data);
}

static bool has_sl_mapping(const struct task *task)
{
	return task->device->ports[task->port].info.capabilities & PORT_HAS_SL_MAPPING;
}

/* One map may stand for all inputs. If another manager's differ, it is most likely for a trunk. */
static uint8_t telling_input(const struct task *task)
{
	for (uint32_t in = 1; in <= task->device->node.port_count; in++)
		if (in != task->port && task->device->ports[in].peer &&
		    device_is_switch(task->device->ports[in].peer))
			return in;
	return 0;
}

static struct vl_table table_at(const struct task *task, uint32_t item)
{
	struct vl_table table = { .attribute = IB_ATTR_SLVL_TABLE };

	if (item < VL_ARBITRATION_BLOCKS) {
		arbitration_block(task, item + 1, &table);
	} else if (has_sl_mapping(task)) {
		uint8_t in = item - VL_ARBITRATION_BLOCKS;
		uint64_t map = map_for(task, in);

		table.modifier = device_is_switch(task->device) ? in << 8 | task->port : 0;
		table.size = SL2VL_SIZE;
		for (uint32_t i = 0; i < SL2VL_SIZE; i++)
			table.data[i] = (map >> 8 * i & 0xf) << 4 | (map >> (8 * i + 4) & 0xf);
	}
	return table;
}

static uint32_t input_count(const struct task *task)
{
	return device_is_switch(task->device) ? task->device->node.port_count + 1 : 1;
}

/* Only an engine's tables tell one input port from another. */
static uint32_t distinct_inputs(const struct task *task)
{
	return task_goal(task)->routes->vl_map ? input_count(task) : 1;
}

/* Such maps depend on nothing else, so that of a port in use now will be right later too. */
static bool maps_by_kind(const struct task *task)
{
	const struct lr_vl_map *map = task_goal(task)->routes->vl_map;

	return map && map->is_by_kind && device_is_switch(task->device);
}

static enum lr_port_role role_of(const struct task *task, uint8_t number)
{
	return lr_port_role(task_goal(task)->routes->topology,
			    goal_port_index(task_goal(task), task->device, number));
}

/* A live link to something that is left out brings packets too, and the proof takes it for a host.
 */
static bool is_in_use(const struct task *task, uint8_t number)
{
	return role_of(task, number) != LR_ROLE_UNUSED;
}

static bool lacks_map(const struct task *task, uint8_t in)
{
	return !(task->device->ports[task->port].mapped_inputs[in / 64] >> in % 64 & 1) &&
	       (!maps_by_kind(task) || (in != task->port && is_in_use(task, in)));
}

/* Returns whether the port lacked any of the maps that it needs, and notes that it has them. */
static bool note_maps(const struct task *task, bool present)
{
	bool lacked = false;

	for (uint32_t in = 0; in < input_count(task); in++) {
		if (!lacks_map(task, in))
			continue;
		task->device->ports[task->port].mapped_inputs[in / 64] |= (uint64_t)present
									  << in % 64;
		lacked = true;
	}
	return lacked;
}

/* A port that has become a trunk, or is none any more, needs other maps towards all the rest. */
static void note_kinds(const struct task *task)
{
	struct device_port *ports = task->device->ports;

	for (uint32_t in = 1; maps_by_kind(task) && in < input_count(task); in++) {
		if (!is_in_use(task, in) ||
		    ports[in].mapped_as_trunk == (role_of(task, in) == LR_ROLE_TRUNK))
			continue;
		ports[in].mapped_as_trunk = !ports[in].mapped_as_trunk;
		for (uint32_t out = 0; out < input_count(task); out++)
			ports[out].mapped_inputs[in / 64] &= ~(UINT64_C(1) << in % 64);
	}
}

static bool takes_one_map(const struct task *task)
{
	if (!task->device->sw.optimized_sl2vl || task->device->needs_single_maps ||
	    !task_goal(task)->policy->config->use_optimized_slvl)
		return false;
	for (uint32_t in = 1; in < distinct_inputs(task); in++)
		if (map_for(task, in) != map_for(task, 0))
			return false;
	return true;
}

static uint64_t digest_of(const struct task *task)
{
	uint64_t digest = 0;

	const struct lr_vl_map *map = task_goal(task)->routes->vl_map;
	uint32_t inputs = maps_by_kind(task) ? 1 : distinct_inputs(task);

	for (uint32_t item = 0; item < VL_ARBITRATION_BLOCKS + inputs; item++) {
		struct vl_table table = table_at(task, item);

		digest = digest_add(digest, table.data, table.size);
	}
	if (!maps_by_kind(task))
		return digest;

	/* From itself: on a trunk, that stands for all trunks, whichever others there are. */
	uint64_t back = map_for(task, task->port);

	digest = digest_add(digest, (const uint8_t *)&back, sizeof(back));
	return digest_add(digest, (const uint8_t *)map->by_kind, sizeof(map->by_kind));
}

static bool next_table(struct task *task)
{
	bool one_map = task->step < STEP_COMPARING && takes_one_map(task);

	for (; task->cursor < VL_ARBITRATION_BLOCKS + (one_map ? 1 : input_count(task));
	     task->cursor++) {
		struct vl_table table = table_at(task, task->cursor);
		bool wildcard = one_map && table.attribute == IB_ATTR_SLVL_TABLE;

		if (!table.size || (task->cursor >= VL_ARBITRATION_BLOCKS && !wildcard &&
				    !lacks_map(task, task->cursor - VL_ARBITRATION_BLOCKS)))
			continue;
		if (task->step == STEP_READING || task->step == STEP_COMPARING)
			return task_get(task, table.attribute,
					table.modifier | (wildcard ? telling_input(task) << 8 : 0));
		/* Until all are written, it holds neither the old tables nor the new. */
		task->device->ports[task->port].qos_digest = ~task->memo;
		if (!task_goal(task)->maps_are_pinned)
			tasks_fabric(task->tasks)->maps = MAPS_UNKNOWN;
		task_set(task, table.attribute, table.modifier | (wildcard ? SL2VL_EVERY_INPUT : 0),
			 table.data);
		if (wildcard)
			task->request.timeout_ms =
				task_goal(task)->policy->config->long_transaction_timeout;
		return true;
	}
	return false;
}

static bool is_paired(const struct task *task)
{
	return lr_vl_map_is_paired(task_goal(task)->routes->vl_map);
}

/* Only buffers between switches can be part of a loop. */
static bool proof_needs_maps(const struct task *task)
{
	const struct device_port *port = &task->device->ports[task->port];

	return lr_uses_vls(task_goal(task)->routes) && device_is_switch(task->device) &&
	       role_of(task, task->port) == LR_ROLE_TRUNK &&
	       vl_code_count(port->info.settings.vls) > 1 &&
	       !(is_paired(task) &&
		 lr_cable_has_one_vl(task_goal(task)->routes->topology,
				     goal_port_index(task_goal(task), task->device, task->port)));
}

/* Routes keep off a faulty cable unless it is the only way, and then it is on no loop. */
static bool carries_routes(const struct task *task)
{
	const struct lr_topology *topology = task_goal(task)->routes->topology;
	uint32_t port = goal_port_index(task_goal(task), task->device, task->port);

	return device_is_switch(task->device) && lr_port_role(topology, port) == LR_ROLE_TRUNK &&
	       lr_port_is_live(topology, port) && !lr_cable_is_faulty(topology, port);
}

/* The map at hand is not the one that the order of writes counts on, if packets use it. */
static void mend_or_replan(struct task *task)
{
	const struct lr_topology *topology = task_goal(task)->routes->topology;
	uint32_t in = task->cursor - VL_ARBITRATION_BLOCKS;
	uint32_t port = goal_port_index(task_goal(task), task->device, in);

	task->step = STEP_MENDING;
	if (task->cursor < VL_ARBITRATION_BLOCKS || in == task->port ||
	    (in && (topology->ports[port].peer == LR_NONE || !lr_port_is_live(topology, port))))
		return;
	tasks_fabric(task->tasks)->maps = MAPS_UNKNOWN;
	applier_note(task->owner, SETBACK_WRITE_FAILED);
}

/*
 * A trunk without the maps that were proven stays down, or else routes move off it. Those on a pair
 * of VLs can take it for a cable with one.
 */
static void do_without_maps(struct task *task)
{
	struct applier *applier = task->owner;
	struct fabric *fabric = tasks_fabric(task->tasks);
	struct device_port *port = &task->device->ports[task->port];
	bool needed = proof_needs_maps(task);

	fabric_limit(fabric, port, LIMIT_SL2VL,
		     needed || is_paired(task) ||
			     !applier->goal.policy->config->suppress_sl2vl_mad_status_errors);
	if (needed && is_paired(task))
		applier_note(applier, SETBACK_WRITE_FAILED);
	if (!needed || is_paired(task))
		return;
	if (!port->trouble)
		applier_note(applier, SETBACK_WRITE_FAILED);
	port->failed = true;
	fabric_trouble(fabric, task->device, task->port, TROUBLE_SET_FAILED,
		       "does not take the SLtoVLMappingTable that the routes need");
}

/* Packets on a VL without weight never leave, so such a trunk must not get the maps of a pair. */
static void do_without_pairs(struct task *task)
{
	fabric_limit(tasks_fabric(task->tasks), &task->device->ports[task->port], LIMIT_VL_PAIRS,
		     true);
	applier_note(task->owner, SETBACK_WRITE_FAILED);
	task->cursor = VL_ARBITRATION_BLOCKS + input_count(task);
}

static void start_port(struct task *task, struct device_port *port)
{
	task->step = port_is_live(port) && !port->qos_digest ? STEP_READING : STEP_WRITING;
	if (task_goal(task)->maps_are_pinned && carries_routes(task))
		task->step = STEP_COMPARING;
	if (port->qos_digest == task->memo)
		task->cursor = VL_ARBITRATION_BLOCKS;
	else
		memset(port->mapped_inputs, 0, sizeof(port->mapped_inputs));
	port->qos_digest = 0;
	port->refused &= ~(LIMIT_SL2VL | LIMIT_ARBITRATION);
	if (!has_sl_mapping(task) && task->port && port->info.vl_capability > 1 &&
	    device_is_switch(task->device))
		do_without_maps(task);
}

/*
 * What it has not refused this time is over. But a trunk that counts as one VL stays so: it may
 * only have been asked for the maps that it has anyway, and others could not be set under traffic.
 */
static void finish_port(struct task *task, struct device_port *port)
{
	struct fabric *fabric = tasks_fabric(task->tasks);

	if (!is_paired(task) || role_of(task, task->port) != LR_ROLE_TRUNK) {
		fabric_limit(fabric, port, LIMIT_SL2VL, port->refused & LIMIT_SL2VL);
		fabric_limit(fabric, port, LIMIT_VL_PAIRS, false);
	}
	fabric_limit(fabric, port, LIMIT_ARBITRATION, port->refused & LIMIT_ARBITRATION);
	port->qos_digest = port->failed && (port->refused & LIMIT_SL2VL) ? 0 : task->memo;
	port->has_our_tables = true;
	note_maps(task, true);
}

/*
 * A port that was a trunk weighs only VL0 and VL1, and may still send on VL1. If it has only VL0
 * now, that stops all its traffic, so there an earlier manager's tables are allowed for too.
 */
static bool may_need_other_tables(const struct task *task)
{
	const struct device_port *port = &task->device->ports[task->port];

	return tasks_fabric(task->tasks)->maps_were_set ||
	       (device_is_switch(task->device) && task->port &&
		(role_of(task, task->port) == LR_ROLE_TRUNK || port->has_our_tables ||
		 vl_code_count(port->info.settings.vls) == 1));
}

/* Whatever else a trunk has refused, the routes over it need their maps. */
static bool needs_tables(const struct task *task)
{
	const struct device *device = task->device;

	if (port_in_goal(task_goal(task), device, task->port))
		return (task->port || device->sw.enhanced_port0) && may_need_other_tables(task);
	return lr_uses_vls(task_goal(task)->routes) && carries_routes(task) &&
	       device->ports[task->port].peer && !(device->ports[task->port].refused & LIMIT_SL2VL);
}

static bool vl_tables_next(struct task *task)
{
	struct device *device = task->device;

	if (task_goal(task)->maps_are_pinned && tasks_fabric(task->tasks)->maps == MAPS_UNKNOWN)
		return false;
	if (!task->port && task->step == STEP_UNSEEN)
		note_kinds(task);
	for (; task->port <= device->node.port_count; task->port++, task->step = task->cursor = 0) {
		struct device_port *port = &device->ports[task->port];

		if (!needs_tables(task))
			continue;
		if (task->step == STEP_UNSEEN) {
			task->memo = digest_of(task);
			if (port->qos_digest == task->memo && !note_maps(task, false))
				continue;
			start_port(task, port);
		}
		/* As if it had failed to take its LFT, so that routes come to keep off it. */
		if (device->unresponsive) {
			note_write_failure(task, 0);
			return false;
		}
		if (next_table(task))
			return true;
		finish_port(task, port);
	}
	return false;
}

static void note_difference(struct task *task)
{
	if (task->step == STEP_COMPARING)
		mend_or_replan(task);
	else
		task->step = STEP_WRITING;
}

static void pass_table(struct task *task)
{
	task->cursor++;
	if (task->step == STEP_MENDING)
		task->step = STEP_COMPARING;
}

/* The first block of the low table has an entry for every VL of the pairs. */
static bool weighs_pairs(const struct task *task)
{
	return !task->cursor && is_paired(task) && proof_needs_maps(task);
}

/* A bit for each VL that a block of an arbitration table serves. */
static uint16_t weighed_vls(const uint8_t *entries, uint32_t size)
{
	uint16_t vls = 0;

	for (uint32_t i = 0; i < size; i += 2)
		vls |= (entries[i + 1] > 0) << (entries[i] & 15);
	return vls;
}

static void vl_tables_failed(struct task *task, uint16_t status)
{
	const struct smp_request *request = &task->request;
	struct device *device = task->device;

	if (!status) {
		task_give_up(task, status);
		if (lr_uses_vls(task_goal(task)->routes) && device_is_switch(device))
			applier_note(task->owner, SETBACK_WRITE_FAILED);
	} else if (!request->set && status != STATUS_IGNORED) {
		note_difference(task);
	} else if (request->attribute == IB_ATTR_VL_ARBITRATION) {
		fabric_limit(tasks_fabric(task->tasks), &device->ports[task->port],
			     LIMIT_ARBITRATION, true);
		if (weighs_pairs(task))
			do_without_pairs(task);
		else
			pass_table(task);
	} else if ((request->modifier & SL2VL_EVERY_INPUT) && !device->needs_single_maps) {
		device->needs_single_maps = true;
		device->ignored &= ~dispensable_bit(request->attribute);
	} else {
		do_without_maps(task);
		task->cursor = VL_ARBITRATION_BLOCKS + input_count(task);
	}
}

/* Whichever pairs of VLs the SLs are in, the proof holds if each is on the right one of its two. */
static bool is_proven_too(const struct task *task, const uint8_t *found)
{
	if (!is_paired(task) || task->cursor < VL_ARBITRATION_BLOCKS)
		return false;
	for (uint32_t i = 0; i < SL2VL_SIZE && proof_needs_maps(task); i++) {
		for (uint32_t shift = 0; shift < 8; shift += 4) {
			uint32_t old = found[i] >> shift & 15;
			bool later = role_of(task, task->cursor - VL_ARBITRATION_BLOCKS) ==
				     LR_ROLE_TRUNK;

			if (old != LR_VL_DROP && old % 2 != later)
				return false;
		}
	}
	return true;
}

static void vl_tables_answered(struct task *task, const uint8_t *data)
{
	struct vl_table table = table_at(task, task->cursor);
	bool differs = memcmp(data, table.data, table.size) != 0;

	if (differs && task->step == STEP_COMPARING && is_proven_too(task, data))
		task->step = STEP_MENDING;
	else if (differs && !task->request.set)
		note_difference(task);
	else if (weighs_pairs(task) &&
		 (weighed_vls(table.data, table.size) & ~weighed_vls(data, table.size)))
		do_without_pairs(task);
	/* The answer to the optimized form stands for no one pair of ports. */
	else if (differs && table.attribute == IB_ATTR_SLVL_TABLE &&
		 !(task->request.modifier & SL2VL_EVERY_INPUT))
		vl_tables_failed(task, STATUS_IGNORED);
	else
		pass_table(task);
}

const struct task_kind vl_tables_kind = { .next = vl_tables_next,
					  .answered = vl_tables_answered,
					  .failed = vl_tables_failed };
