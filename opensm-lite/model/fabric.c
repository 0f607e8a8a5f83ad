#include "model/fabric.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICES_AHEAD = 8 };

struct port_claim {
	uint64_t guid;
	struct device *device;
	uint8_t number;
	UT_hash_handle hh;
};

struct device *fabric_find(const struct fabric *fabric, uint64_t node_guid)
{
	struct device *device = NULL;

	HASH_FIND(hh, fabric->devices, &node_guid, sizeof(node_guid), device);
	return device;
}

static struct port_claim *find_claim(const struct fabric *fabric, uint64_t port_guid)
{
	struct port_claim *claim = NULL;

	HASH_FIND(hh, fabric->claims, &port_guid, sizeof(port_guid), claim);
	return claim;
}

struct device *fabric_find_port(const struct fabric *fabric, uint64_t port_guid, uint8_t *number)
{
	const struct port_claim *claim = find_claim(fabric, port_guid);

	*number = claim ? claim->number : 0;
	return claim ? claim->device : NULL;
}

void fabric_claim_port(struct fabric *fabric, struct device *device, uint8_t number, uint64_t guid)
{
	struct port_claim *claim = lr_alloc(1, sizeof(*claim));

	*claim = (struct port_claim){ .guid = guid, .device = device, .number = number };
	HASH_ADD(hh, fabric->claims, guid, sizeof(claim->guid), claim);
	device->ports[number].guid = guid;
	device->ports[number].m_key = m_key_for(fabric->m_key, guid);
}

uint64_t fabric_m_key(const struct fabric *fabric, uint64_t port_guid)
{
	const struct port_claim *claim = find_claim(fabric, port_guid);

	return claim ? claim->device->ports[claim->number].m_key
		     : m_key_for(fabric->m_key, port_guid);
}

void port_note_key(struct device_port *end, uint64_t m_key)
{
	if (m_key && !end->known)
		end->m_key = m_key;
}

static void forget_port(struct fabric *fabric, struct device_port *port)
{
	struct port_claim *claim = find_claim(fabric, port->guid);

	if (claim) {
		HASH_DEL(fabric->claims, claim);
		free(claim);
	}
	free(port->trouble);
	blocks_clear(&port->pkeys);
	*port = (struct device_port){ 0 };
}

struct device *fabric_add(struct fabric *fabric, const struct node_info *node, const uint8_t *raw)
{
	size_t ports_size = (node->port_count + 1) * sizeof(struct device_port);
	struct device *device = lr_alloc(1, sizeof(*device) + ports_size), *earlier = device;

	device->node = *node;
	device->index = LR_NONE;
	device->entry_port = node->entry_port;
	device->description_stale = true;
	memcpy(device->detail.node_info, raw, NODE_INFO_SIZE);
	HASH_ADD(hh, fabric->devices, node.guid, sizeof(node->guid), device);
	for (uint32_t i = 0; i < DEVICES_AHEAD && earlier->hh.prev; i++)
		earlier = earlier->hh.prev;
	earlier->ahead = device;
	fabric_claim_port(fabric, device, device_is_switch(device) ? 0 : node->entry_port,
			  node->port_guid);
	if (device_is_switch(device)) {
		device->switch_stale = true;
		for (uint32_t number = 0; number <= node->port_count; number++)
			device->ports[number].stale = true;
	}
	fabric->changed = true;
	return device;
}

static void note_former_peer(struct device_port *port)
{
	if (!port->peer || port->info.state == LR_STATE_DOWN)
		return;
	port->former_guid = port->peer->node.guid;
	port->former_port = port->peer_number;
	port->former_is_switch = device_is_switch(port->peer);
}

/* What is left of a cable at the end that stays. */
static void detach(struct fabric *fabric, struct device *device, uint8_t number)
{
	struct device_port *port = &device->ports[number];

	note_former_peer(port);
	device->settled = false;
	port->peer = NULL;
	port->proof = CABLE_UNPROVEN;
	port->silent_cable = false;
	port->limitations = 0;
	port->probed = false;
	port->failed = false;
	port->stale = true;
	fabric_untrouble(fabric, port);
	fabric->changed = true;
	if (device->shunned_port == number)
		device->shunned_port = 0;
	if (device_is_switch(device) || (device == fabric->local && number == fabric->local_port))
		return;

	bool cabled = device == fabric->local;

	forget_port(fabric, port);
	for (uint32_t other = 1; other <= device->node.port_count; other++)
		cabled |= device->ports[other].peer != NULL;
	if (!cabled)
		fabric_remove(fabric, device);
}

static void forget_ahead(struct device *gone)
{
	struct device *earlier = gone;

	for (uint32_t i = 0; i <= DEVICES_AHEAD && earlier; i++, earlier = earlier->hh.prev)
		if (earlier->ahead == gone)
			earlier->ahead = NULL;
}

void fabric_remove(struct fabric *fabric, struct device *device)
{
	device->gone = true;
	for (uint32_t number = 0; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		if (port->peer && !port->peer->gone)
			detach(fabric, port->peer, port->peer_number);
		forget_port(fabric, port);
	}
	blocks_clear(&device->lft);
	blocks_clear(&device->mft);
	free(device->unanswered);
	device->unanswered = NULL;
	forget_ahead(device);
	HASH_DEL(fabric->devices, device);
	device->next_gone = fabric->gone;
	fabric->gone = device;
	fabric->changed = true;
}

void fabric_free_gone(struct fabric *fabric)
{
	while (fabric->gone) {
		struct device *device = fabric->gone;

		fabric->gone = device->next_gone;
		free(device);
	}
}

void fabric_forget(struct fabric *fabric)
{
	fabric->local = NULL;
	fabric->maps = MAPS_UNREAD;
	fabric->distrust = DISTRUST_NONE;
	free(fabric->drained);
	fabric->drained = NULL;
	fabric->drained_count = 0;
	while (fabric->devices)
		fabric_remove(fabric, fabric->devices);
	fabric_free_gone(fabric);
}

static void attach(struct fabric *fabric, struct device_port *port, struct device *peer,
		   uint8_t peer_number)
{
	port->peer = peer;
	port->peer_number = peer_number;
	port->sighted_guid = 0;
	port->probed = true;
	fabric_untrouble(fabric, port);
}

void fabric_connect(struct fabric *fabric, struct device *device, uint8_t number,
		    struct device *peer, uint8_t peer_number)
{
	attach(fabric, &device->ports[number], peer, peer_number);
	attach(fabric, &peer->ports[peer_number], device, number);
	device->settled = peer->settled = false;
	/* Near the limit of a directed route, a shorter one may bring more switches within reach.
	 */
	if (device_is_switch(device) && device_is_switch(peer)) {
		uint8_t near = device->detail.route.hops, far = peer->detail.route.hops;

		fabric->routes_stale |= LR_MAX(near, far) > SMP_MAX_HOPS / 2 &&
					LR_MAX(near, far) - LR_MIN(near, far) > 1;
	}
	fabric->changed = true;
}

static bool carries_smps(const struct fabric *fabric, const struct device *device)
{
	return device_is_switch(device) || device == fabric->local;
}

void fabric_cut(struct fabric *fabric, struct device *device, uint8_t number)
{
	struct device *peer = device->ports[number].peer;
	uint8_t peer_number = device->ports[number].peer_number;

	if (!peer)
		return;
	if (carries_smps(fabric, device) && carries_smps(fabric, peer))
		fabric->routes_stale = true;
	/* It may have rebooted, and its trap may have been routed over this very cable. */
	peer->switch_stale = device_is_switch(peer);
	fabric->cuts++;
	/* The far end may go with its cable, and must not take this one along. */
	note_former_peer(&device->ports[number]);
	device->ports[number].peer = NULL;
	detach(fabric, peer, peer_number);
	if (!device->gone)
		detach(fabric, device, number);
}

void fabric_trouble(struct fabric *fabric, struct device *device, uint8_t number,
		    enum trouble_kind kind, const char *format, ...)
{
	struct trouble trouble = { .kind = kind, .node_guid = device->node.guid, .port = number };
	struct device_port *port = &device->ports[number];
	va_list arguments;

	device->settled = false;
	va_start(arguments, format);
	vsnprintf(trouble.text, sizeof(trouble.text), format, arguments);
	va_end(arguments);
	if (port->trouble && port->trouble->kind == kind)
		return;
	free(port->trouble);
	port->trouble = lr_copy(&trouble, 1, sizeof(trouble));
	fabric->changed = true;
}

void fabric_untrouble(struct fabric *fabric, struct device_port *port)
{
	fabric->changed |= port->trouble != NULL;
	free(port->trouble);
	port->trouble = NULL;
	port->behind_silence = false;
}

const struct trouble *port_own_trouble(const struct device_port *port)
{
	const struct trouble *trouble = port->trouble;

	if (trouble && trouble->kind == TROUBLE_SILENT_CABLE)
		return port_has_silent_cable(port) ? trouble : NULL;
	return trouble && trouble->kind == TROUBLE_UNRESPONSIVE && port->behind_silence ? NULL
											: trouble;
}

void fabric_limit(struct fabric *fabric, struct device_port *port, enum limitation limitation,
		  bool holds)
{
	fabric->changed |= holds != !!(port->limitations & limitation);
	port->limitations =
		holds ? port->limitations | limitation : port->limitations & ~limitation;
	port->refused = holds ? port->refused | limitation : port->refused & ~limitation;
}

void fabric_conclude(struct fabric *fabric)
{
	FOR_EACH_DEVICE (fabric, device) {
		if (device->settled && !device_needs_whole_lft(device))
			continue;
		if (!device_is_read_only(device))
			device->write_failures = 0;
		/* Some switches end adaptive routing when their LFT is written. */
		if (device_needs_whole_lft(device) && device->index != LR_NONE &&
		    !device->write_failures) {
			device->lft_is_ours = fabric->changed = true;
			device->routing_mode_read = false;
		}
		device->settled = device->index != LR_NONE && !device->write_failures;
		for (uint32_t number = 0; number <= device->node.port_count; number++) {
			struct device_port *port = &device->ports[number];
			bool linked = port->peer || (!number && device->sw.enhanced_port0);

			if (device_trouble_is_over(device, number))
				fabric_untrouble(fabric, port);
			if (port->trouble || port->stale ||
			    (port->limitations & LIMITS_WITH_LOSS) ||
			    (linked && port->info.state != LR_STATE_ACTIVE) ||
			    (port->peer && port->peer->index == LR_NONE))
				device->settled = false;
		}
	}
}

void fabric_unsettle(struct fabric *fabric)
{
	FOR_EACH_DEVICE (fabric, device)
		device->settled = false;
}

void device_doubt_tables(struct device *device)
{
	device->settled = false;
	blocks_doubt_all(&device->lft);
	blocks_doubt_all(&device->mft);
	device->mft_rest_empty = device->firmware_read = false;
	for (uint32_t number = 0; number <= device->node.port_count; number++) {
		blocks_doubt_all(&device->ports[number].pkeys);
		device->ports[number].qos_digest = 0;
	}
}

void device_revive(struct device *device)
{
	device->switch_stale |= device->unresponsive;
	/* Its SM LID shows whether another manager has been at work meanwhile. */
	device->ports[0].stale |= device->unresponsive;
	device->unresponsive = device->silent = device->unaddressed = false;
	device->ignored = 0;
	for (uint32_t number = 0; number <= device->node.port_count; number++) {
		struct device_port *port = &device->ports[number];

		port->stale |= port->failed;
		port->failed = false;
		port->refused = 0;
		device->description_stale |= port->limitations & LIMIT_NAMELESS;
		device->routing_mode_read &= !(port->limitations & LIMIT_ADAPTIVE_ROUTING);
	}
}

bool device_trouble_is_over(const struct device *device, uint8_t number)
{
	const struct device_port *port = &device->ports[number];

	return port->trouble && !port->failed && !device->unresponsive && !device->excluded;
}

bool device_is_live(const struct device *device)
{
	for (uint32_t number = 1; number <= device->node.port_count; number++)
		if (port_is_live(&device->ports[number]))
			return true;
	return false;
}

bool device_has_live_trunk(const struct device *device)
{
	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		const struct device_port *port = &device->ports[number];

		if (port->peer && device_is_switch(port->peer) && port_is_live(port))
			return true;
	}
	return false;
}

uint32_t device_lft_blocks(const struct device *device)
{
	const struct switch_info *sw = &device->sw;

	if (!sw->lft_top || !sw->lft_capacity)
		return 0;
	return LR_MIN(sw->lft_top, sw->lft_capacity - 1) / LR_LFT_BLOCK + 1;
}

bool device_keeps_old_trees(const struct device *device)
{
	size_t size = (size_t)device->mft.count * SMP_DATA_SIZE;

	return (device->ports[0].limitations & LIMIT_MFT_REFUSED) && size &&
	       (device->mft.data[0] ||
		memcmp(device->mft.data, device->mft.data + 1, size - 1) != 0);
}

uint32_t device_held_blocks(const struct device *device)
{
	uint32_t known =
		device_is_live(device) ? device->lft.count : blocks_next_unknown(&device->lft, 0);

	return LR_MIN(known, device_lft_blocks(device));
}

uint32_t device_mft_blocks(const struct device *device)
{
	uint32_t mlids = device->sw.mft_capacity;

	/* A top of 0 is no top. */
	if ((device->ports[0].info.capabilities & PORT_HAS_MULTICAST_TOP) && device->sw.mft_top)
		mlids = LR_MIN(mlids,
			       LR_MAX(device->sw.mft_top + 1U, LR_FIRST_MLID) - LR_FIRST_MLID);
	return (mlids + MLIDS_PER_BLOCK - 1) / MLIDS_PER_BLOCK * device_mft_positions(device);
}

uint32_t device_mft_positions(const struct device *device)
{
	return device->node.port_count / PORTS_PER_POSITION + 1;
}

uint32_t device_pkey_capacity(const struct device *device, uint8_t number)
{
	return device_is_switch(device) && number ? device->sw.pkey_capacity
						  : device->node.pkey_capacity;
}
