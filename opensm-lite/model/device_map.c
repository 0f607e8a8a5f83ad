#include "model/device_map.h"

#include "libroute/topology/sets.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PORTS_AHEAD = 8 }; /* to prefetch */

static void name_device(const struct device *device, const struct config *config,
			char name[LR_NAME_SIZE])
{
	const char *mapped = config ? config_node_name(config, device->node.guid) : NULL;

	if (mapped)
		snprintf(name, LR_NAME_SIZE, "%s", mapped);
	else
		lr_clean_text(name, LR_NAME_SIZE, (const char *)device->detail.description,
			      SMP_DATA_SIZE);
}

static void copy_port(const struct device_port *from, struct lr_port *to)
{
	const struct port_info *info = &from->info;

	to->guid = from->guid;
	to->lid = from->guid ? info->settings.lid : 0;
	to->lmc = from->guid ? info->settings.lmc : 0;
	to->state = info->state;
	to->lanes = info->lanes;
	to->speed = info->speed;
	to->best_lanes = info->best_lanes;
	to->best_speed = info->best_speed;
	to->mtu = mtu_code_bytes(info->settings.mtu);
	to->mtu_capability = mtu_code_bytes(info->mtu_capability);
	to->vls = vl_code_count(info->settings.vls);
	to->vl_capability = vl_code_count(info->vl_capability);
}

static uint8_t reasons_to_avoid(const struct fabric *fabric, const struct device *device,
				uint8_t number, bool any_held)
{
	const struct device_port *port = &device->ports[number];
	uint8_t avoid = 0;

	/* The planner marks the rest, but cannot know where a port without a link used to lead. */
	if (!port->peer)
		return number && fabric_is_drained(fabric, device, number) ? LR_PORT_DRAINED : 0;
	if (any_held && flaps_held(&fabric->flaps, device->node.guid, number))
		avoid |= LR_PORT_FLAPPING;
	/* A cable that may not come up gets no routes before it has. */
	if (device_is_read_only(device) || port_has_silent_cable(port) ||
	    (device_keeps_old_trees(device) && device_is_switch(port->peer)) ||
	    (port->trouble && (port->limitations & LIMIT_SL2VL)) ||
	    (port->info.state != LR_STATE_ACTIVE &&
	     (port->trouble || device->unresponsive || device->ports[0].trouble)))
		avoid |= LR_PORT_FAULTY;
	return avoid;
}

static void prefetch_port(const struct device_port *port)
{
	__builtin_prefetch(&port->guid);
	__builtin_prefetch(&port->info.state);
	__builtin_prefetch(&port->known);
}

static uint32_t add_device(const struct fabric *fabric, struct lr_builder *builder,
			   const struct device *device, bool any_held)
{
	struct lr_node node = {
		.guid = device->node.guid,
		.system_guid = device->node.system_guid,
		.vendor_id = device->node.vendor_id,
		.revision = device->node.revision,
		.device_id = device->node.device_id,
		.lft_capacity = device->sw.lft_capacity,
		.mft_capacity = device->sw.mft_capacity,
		.type = device->node.type,
		.port_count = device->node.port_count,
		.enhanced_port0 = device->sw.enhanced_port0,
		.no_multicast = device->ports[0].limitations & LIMIT_MFT_REFUSED,
	};

	for (uint32_t number = 0; number <= node.port_count; number++)
		prefetch_port(&device->ports[number]);
	name_device(device, NULL, node.name);

	uint32_t index = lr_builder_add_node(builder, &node);
	struct lr_port *port = lr_builder_port(builder, index, 0);

	for (uint32_t number = 0; number <= node.port_count; number++, port++) {
		copy_port(&device->ports[number], port);
		port->avoid = reasons_to_avoid(fabric, device, number, any_held);
		port->unmapped = device->ports[number].limitations & (LIMIT_SL2VL | LIMIT_VL_PAIRS);
	}
	return index;
}

static bool is_usable(const struct device *device)
{
	return !device_is_switch(device) ||
	       (device->switch_known && device->ports[0].known && device->sw.lft_capacity &&
		!device->excluded && !device->unaddressed);
}

void fabric_prepare_map(struct fabric *fabric)
{
	uint32_t count = 0;

	FOR_EACH_DEVICE (fabric, device)
		device->ordinal = is_usable(device) || device == fabric->local ? count++ : LR_NONE;
	fabric->changed = false;
}

/* Returns the devices in the builder's order. */
static struct device **gather(const struct fabric *fabric, struct lr_builder *builder)
{
	struct device **found = lr_alloc(HASH_COUNT(fabric->devices), sizeof(struct device *));
	uint32_t *node_of = lr_none_array(HASH_COUNT(fabric->devices));
	uint32_t count = 0;
	bool any_held = flaps_next_release_us(&fabric->flaps);

	found[count++] = fabric->local;
	node_of[fabric->local->ordinal] = add_device(fabric, builder, fabric->local, any_held);
	for (uint32_t head = 0; head < count; head++) {
		const struct device *device = found[head];

		/* The neighbours lie anywhere in memory: ask for all of them at once. */
		for (const struct device_port *port = device->ports + 1;
		     device_is_switch(device) && port <= device->ports + device->node.port_count;
		     port++) {
			if (port->peer) {
				__builtin_prefetch(port->peer->detail.description);
				__builtin_prefetch(&port->peer->ordinal);
				prefetch_port(port->peer->ports);
				prefetch_port(port_far_end(port));
			}
		}
		for (uint32_t number = 1; number <= device->node.port_count; number++) {
			const struct device_port *port = &device->ports[number];
			bool leads_on = device_is_switch(device) ||
					(device == fabric->local && number == fabric->local_port);

			if (!leads_on || lr_builder_port(builder, head, number)->peer != LR_NONE ||
			    !port->peer || !port->known || port->peer->ordinal == LR_NONE ||
			    !port_far_end(port)->known)
				continue;

			uint32_t *peer = &node_of[port->peer->ordinal];

			if (*peer == LR_NONE) {
				found[count++] = port->peer;
				*peer = add_device(fabric, builder, port->peer, any_held);
			}
			lr_builder_connect(builder, head, number, *peer, port->peer_number);
		}
	}
	free(node_of);
	return found;
}

int fabric_map(const struct fabric *fabric, const struct config *config, struct lr_builder *builder,
	       struct device_map *device_map, struct lr_error *error)
{
	struct device **found = gather(fabric, builder);
	int result = lr_builder_finish(builder, &device_map->topology, error);

	if (!result) {
		struct lr_topology *topology = device_map->topology;

		device_map->devices = lr_alloc(topology->node_count, sizeof(struct device *));
		for (uint32_t node = 0; node < topology->node_count; node++) {
			device_map->devices[node] = found[topology->nodes[node].origin];
			/* Only now: the builder tells aggregation nodes by their own description.
			 */
			if (config_node_name(config, topology->nodes[node].guid))
				name_device(device_map->devices[node], config,
					    topology->nodes[node].name);
		}
		device_map->local_end = lr_find_end(
			topology, device_end_port(fabric->local, fabric->local_port)->guid);
	}
	free(found);
	return result;
}

void device_map_adopt(const struct device_map *device_map, struct fabric *fabric)
{
	FOR_EACH_DEVICE (fabric, device)
		device->index = LR_NONE;
	for (uint32_t node = 0; device_map->topology && node < device_map->topology->node_count;
	     node++)
		device_map->devices[node]->index = node;
}

void device_map_clear(struct device_map *device_map)
{
	lr_topology_unref(device_map->topology);
	free(device_map->devices);
	*device_map = (struct device_map){ .local_end = LR_NONE };
}

static bool refresh_port(struct lr_topology *topology, struct lr_port *port,
			 const struct device_port *live)
{
	struct lr_port before = *port;
	struct lr_end *end = port->end == LR_NONE ? NULL : &topology->ends[port->end];

	if (live->known)
		copy_port(live, port);
	if (end && end->kind != LR_DEST_SWITCH && end->lid &&
	    (end->lid != live->info.settings.lid || end->lmc != live->info.settings.lmc)) {
		end->lid = end->lmc = 0;
		return false;
	}
	return port->peer == LR_NONE || (port->vls == before.vls && port->lanes == before.lanes &&
					 port->speed == before.speed);
}

bool device_map_refresh(const struct device_map *device_map)
{
	struct lr_topology *topology = device_map->topology;
	bool same = true;

	for (uint32_t node = 0; node < topology->node_count; node++) {
		const struct device *device = device_map->devices[node];
		struct lr_port *ports = &topology->ports[topology->nodes[node].first_port];

		for (uint32_t number = 0; !(device_map->as_found && device->settled) &&
					  number <= device->node.port_count;
		     number++)
			same &= refresh_port(topology, &ports[number], &device->ports[number]);
	}
	return same;
}

static uint32_t pkeys_in_use(const struct blocks *pkeys)
{
	uint32_t count = pkeys->count * PKEYS_PER_BLOCK;

	while (count && !(pkeys->data[2 * count - 2] & 0x7f) && !pkeys->data[2 * count - 1])
		count--;
	return count;
}

/* The last one stands in for those beyond it. */
static const struct device_port *live_port(const struct device_map *device_map, uint32_t index)
{
	const struct lr_topology *topology = device_map->topology;
	const struct lr_port *port = &topology->ports[LR_MIN(index, topology->port_count - 1)];

	return &device_map->devices[port->node]->ports[port->number];
}

static void describe_ports(const struct device_map *device_map, const struct fabric *fabric,
			   struct details *details)
{
	uint32_t used = 0;
	uint32_t capacity = 0;

	for (uint32_t index = 0; index < device_map->topology->port_count; index++) {
		const struct lr_port *port = &device_map->topology->ports[index];
		const struct device *device = device_map->devices[port->node];
		const struct device_port *live = &device->ports[port->number];
		struct port_detail *detail = &details->ports[index];
		const struct device_port *ahead = live_port(device_map, index + 2 * PORTS_AHEAD);

		__builtin_prefetch(ahead->raw);
		__builtin_prefetch(&ahead->pkeys);
		__builtin_prefetch(&ahead->known);
		__builtin_prefetch(live_port(device_map, index + PORTS_AHEAD)->pkeys.data);
		memcpy(detail->port_info, live->raw, SMP_DATA_SIZE);
		memset(detail->port_info, 0, sizeof(live->m_key));
		detail->known = live->known;
		detail->flaps = flaps_count(&fabric->flaps, device->node.guid, port->number);
		detail->held_for_errors =
			flaps_held_for_errors(&fabric->flaps, device->node.guid, port->number);
		detail->first_pkey = used;
		detail->pkey_count = pkeys_in_use(&live->pkeys);
		for (const uint8_t *key = live->pkeys.data;
		     used < detail->first_pkey + detail->pkey_count; key += 2) {
			details->pkeys = lr_grow(details->pkeys, used, &capacity, sizeof(uint16_t));
			details->pkeys[used++] = key[0] << 8 | key[1];
		}
	}
}

static struct lr_label label_port(const struct device *device, uint8_t number,
				  const struct config *config)
{
	struct lr_label label;
	char name[LR_NAME_SIZE];

	name_device(device, config, name);
	snprintf(label.text, sizeof(label.text), "\"%s\" (0x%016" PRIx64 ") port %u", name,
		 device->node.guid, number);
	return label;
}

/* An adapter that is sick may not even have told its name, so its switch port is given too. */
static struct trouble place_trouble(struct trouble trouble, const struct device *device,
				    uint8_t number, uint32_t more_ports,
				    const struct config *config)
{
	const struct device_port *port = &device->ports[number];
	bool behind = !device_is_switch(device) && port->peer;
	char more[48] = "";

	if (more_ports)
		snprintf(more, sizeof(more), "; likewise %u more of its ports", more_ports);

	char *text = lr_format("%s%s%s%s %s%s", label_port(device, number, config).text,
			       behind ? ", behind " : "",
			       behind ? label_port(port->peer, port->peer_number, config).text : "",
			       behind ? "," : "", trouble.text, more);

	trouble.node_guid = device->node.guid;
	trouble.port = number;
	lr_clean_text(trouble.text, sizeof(trouble.text), text, strlen(text));
	free(text);
	return trouble;
}

static void add_trouble(struct details *details, uint32_t *capacity, struct trouble trouble)
{
	details->troubles = lr_grow(details->troubles, details->trouble_count, capacity,
				    sizeof(*details->troubles));
	details->troubles[details->trouble_count++] = trouble;
}

/* Once for each device, by the first port that has it. */
static struct trouble describe_limitation(const struct device *device, enum limitation limitation,
					  const struct config *config)
{
	uint32_t first = 0;
	uint32_t count = 0;

	for (uint32_t number = 0; number <= device->node.port_count; number++)
		if ((device->ports[number].limitations & limitation) && !count++)
			first = number;
	return place_trouble(limitation_describe(limitation, device_pkey_capacity(device, first),
						 &device->ports[first].pkeys_left_out),
			     device, first, count - 1, config);
}

static void describe_troubles(const struct fabric *fabric, const struct config *config,
			      struct details *details)
{
	uint32_t capacity = 0;

	FOR_EACH_DEVICE (fabric, device) {
		uint32_t limitations = 0;

		for (uint32_t number = 0; number <= device->node.port_count; number++) {
			const struct trouble *trouble = port_own_trouble(&device->ports[number]);

			limitations |= device->ports[number].limitations;
			if (!trouble)
				continue;

			struct trouble placed = place_trouble(*trouble, device, number, 0, config);

			if (fabric_is_drained(fabric, device, number))
				placed.kind = TROUBLE_DRAINED;
			add_trouble(details, &capacity, placed);
		}
		for (uint32_t bit = 1; bit <= limitations; bit <<= 1)
			if (limitations & bit)
				add_trouble(details, &capacity,
					    describe_limitation(device, bit, config));
	}
}

struct trouble device_first_trouble(const struct device *device, const struct config *config)
{
	for (uint32_t number = 0; number <= device->node.port_count; number++)
		if (device->ports[number].trouble)
			return place_trouble(*device->ports[number].trouble, device, number, 0,
					     config);
	return (struct trouble){ 0 };
}

struct details *details_with_troubles(const struct snapshot *snapshot, const struct fabric *fabric,
				      const struct config *config)
{
	const struct lr_topology *topology = snapshot->topology;
	const struct details *old = snapshot->details;
	const struct port_detail *last = &old->ports[topology->port_count - 1];
	struct details *details = details_new(topology);

	memcpy(details->nodes, old->nodes, topology->node_count * sizeof(*old->nodes));
	memcpy(details->ports, old->ports, topology->port_count * sizeof(*old->ports));
	details->pkeys =
		lr_copy(old->pkeys, last->first_pkey + last->pkey_count, sizeof(*old->pkeys));
	describe_troubles(fabric, config, details);
	return details;
}

struct details *device_map_details(const struct device_map *device_map, const struct fabric *fabric,
				   const struct config *config)
{
	struct details *details = details_new(device_map->topology);

	for (uint32_t node = 0; node < device_map->topology->node_count; node++)
		details->nodes[node] = device_map->devices[node]->detail;
	describe_ports(device_map, fabric, details);
	describe_troubles(fabric, config, details);
	return details;
}

struct lr_routes *device_map_routes(const struct device_map *device_map)
{
	uint32_t switch_count = device_map->topology->switch_count;
	uint32_t most = 0;

	for (uint32_t sw = 0; sw < switch_count; sw++)
		most = LR_MAX(most, device_held_blocks(device_map->devices[sw]));
	if (!most)
		return NULL;

	struct lr_routes *routes = lr_routes_new(device_map->topology, most * LR_LFT_BLOCK);

	for (uint32_t sw = 0; sw < switch_count; sw++) {
		const struct device *device = device_map->devices[sw];
		size_t lids = (size_t)device_held_blocks(device) * LR_LFT_BLOCK;

		if (lids)
			memcpy(lr_lft(routes, sw), device->lft.data,
			       LR_MIN(lids, device->sw.lft_top + 1U));
	}
	return routes;
}

static bool read_branch(const struct device *device, uint32_t offset, struct lr_branch *branch)
{
	uint32_t positions = device_mft_positions(device);
	uint32_t first = offset / MLIDS_PER_BLOCK * positions;
	bool any = false;

	for (uint32_t position = 0; position < positions && first + position < device->mft.count;
	     position++) {
		const uint8_t *entry =
			blocks_at(&device->mft, first + position) + offset % MLIDS_PER_BLOCK * 2;
		uint64_t mask = entry[0] << 8 | entry[1];

		branch->ports[position / 4] |= mask << position % 4 * PORTS_PER_POSITION;
		any |= mask != 0;
	}
	return any;
}

struct lr_multicast *device_map_multicast(const struct device_map *device_map)
{
	struct lr_branch *branches = NULL;
	uint32_t count = 0;
	uint32_t capacity = 0;

	for (uint32_t sw = 0; sw < device_map->topology->switch_count; sw++) {
		const struct device *device = device_map->devices[sw];
		uint32_t positions = device_mft_positions(device);
		uint32_t mlids = (device->mft.count + positions - 1) / positions * MLIDS_PER_BLOCK;

		for (uint32_t offset = 0; offset < mlids; offset++) {
			struct lr_branch branch = { .sw = sw, .mlid = LR_FIRST_MLID + offset };

			if (!read_branch(device, offset, &branch))
				continue;
			branches = lr_grow(branches, count, &capacity, sizeof(branch));
			branches[count++] = branch;
		}
	}
	return count ? lr_multicast_new(device_map->topology, branches, count) : NULL;
}
