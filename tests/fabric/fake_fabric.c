/* The fake's nodes and cables, and what can happen to them. */
#include "tests/fabric/fake_parts.h"

#include "libroute/formats/generate.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MTU_4096 = 5, EIGHT_VLS = 4, DEFAULT_MFT_CAPACITY = 1024 };

uint32_t fake_random(struct fake_fabric *fabric, uint32_t limit)
{
	/* SplitMix64. */
	uint64_t bits = fabric->random += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return (uint32_t)((bits >> 32) * limit >> 32);
}

uint16_t fake_violation(const struct fake_port *where, const char *format, ...)
{
	struct fake_fabric *fabric = where->node->fabric;
	size_t used = strlen(fabric->violations);
	char text[200];
	va_list arguments;

	if (fabric->serving_stray)
		return FAKE_INVALID;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fabric->violation_count++;
	snprintf(fabric->violations + used, sizeof(fabric->violations) - used, "%s port %u: %s\n",
		 where->node->facts.name, where->number, text);
	return FAKE_INVALID;
}

static void change_link(struct fake_port *port, uint8_t state)
{
	bool was_active = port->state == LR_STATE_ACTIVE;

	port->state = state;
	if (port->node->off)
		return;
	if (state == LR_STATE_DOWN)
		++*fake_counter(port, IB_PC_LINK_DOWNED_F);
	if (fake_is_switch(port->node)) {
		port->node->port_state_change = true;
		fake_raise_trap(port, UMAD_SM_LINK_STATE_CHANGED_TRAP);
	} else if (was_active) {
		fake_kernel_port_changed(port);
	}
}

static bool can_train(const struct fake_port *port)
{
	return port && port->plugged && !port->disabled && !port->node->off;
}

static void on_trained(void *context)
{
	struct fake_port *port = context;

	if (port->best_speed == LR_FDR10 && port->peer->best_speed == LR_FDR10)
		port->speed = port->peer->speed =
			port->fdr10_disabled || port->peer->fdr10_disabled ? LR_QDR : LR_FDR10;
	change_link(port, LR_STATE_INIT);
	change_link(port->peer, LR_STATE_INIT);
}

void fake_retrain(struct fake_port *port)
{
	struct fake_fabric *fabric = port->node->fabric;
	struct fake_port *ends[] = { port, port->peer };

	for (size_t i = 0; i < LR_COUNT(ends) && ends[i]; i++) {
		if (ends[i]->training)
			loop_timer_stop(ends[i]->training);
		if (ends[i]->state != LR_STATE_DOWN)
			change_link(ends[i], LR_STATE_DOWN);
	}
	if (!can_train(port) || !can_train(port->peer))
		return;
	if (!port->training)
		port->training = loop_timer_new(fabric->clock, on_trained, port);

	uint64_t now_us = loop_now_us(fabric->clock);
	uint64_t booted_us = LR_MAX(port->node->booted_us, port->peer->node->booted_us);

	loop_timer_start(port->training, LR_MAX(booted_us, now_us) - now_us + fabric->training_us);
}

static void set_plugged(struct fake_port *port, bool plugged)
{
	if (!port->peer || port->plugged == plugged)
		return;
	port->plugged = port->peer->plugged = plugged;
	fake_retrain(port);
}

void fake_unplug(struct fake_port *port)
{
	set_plugged(port, false);
}

void fake_plug(struct fake_port *port)
{
	set_plugged(port, true);
}

void fake_connect(struct fake_port *port, struct fake_port *other)
{
	struct fake_port *ends[] = { port, other };

	for (size_t i = 0; i < LR_COUNT(ends); i++) {
		fake_unplug(ends[i]);
		if (ends[i]->peer)
			ends[i]->peer->peer = NULL;
	}
	port->peer = other;
	other->peer = port;
	port->unprobed_by = other->unprobed_by = UINT64_MAX;
	fake_plug(port);
}

static void forget(struct fake_node *node)
{
	free(node->lft);
	free(node->mft);
	node->lft = NULL;
	node->mft = NULL;
	node->lft_size = node->mft_size = 0;
	node->lft_top = node->mft_top = node->life_time = 0;
	node->port_state_change = true;
	node->adaptive_routing = node->private_lfts = false;
	for (uint32_t number = 0; number <= node->facts.port_count; number++) {
		fake_traps_free(&node->ports[number]);
		fake_port_reset(&node->ports[number]);
		node->ports[number].congestion = (struct fake_congestion){ 0 };
	}
}

static void set_power(struct fake_node *node, bool on)
{
	node->off = !on;
	node->booted_us = loop_now_us(node->fabric->clock) + node->fabric->boot_us;
	for (uint32_t number = 1; number <= node->facts.port_count; number++)
		fake_retrain(&node->ports[number]);
}

void fake_power_off(struct fake_node *node)
{
	set_power(node, false);
	for (uint32_t number = 0; number <= node->facts.port_count; number++)
		fake_kernel_kill_all(&node->ports[number]);
	forget(node);
}

void fake_power_on(struct fake_node *node)
{
	if (node->off)
		set_power(node, true);
}

void fake_reboot(struct fake_node *node)
{
	fake_power_off(node);
	fake_power_on(node);
}

void fake_rename(struct fake_node *node, const char *description)
{
	snprintf(node->facts.name, sizeof(node->facts.name), "%s", description);
	for (uint32_t number = 1; number <= node->facts.port_count; number++)
		if (number == 1 || !fake_is_switch(node))
			fake_raise_description_trap(&node->ports[number]);
}

void fake_copy_guids(struct fake_node *node, const struct fake_node *original)
{
	uint32_t last = LR_MIN(node->facts.port_count, original->facts.port_count);

	node->facts.guid = original->facts.guid;
	node->facts.system_guid = original->facts.system_guid;
	for (uint32_t number = 0; number <= last; number++)
		node->ports[number].guid = original->ports[number].guid;
}

uint8_t *fake_lft(struct fake_node *node, uint16_t lid)
{
	uint32_t size = (lid / LR_LFT_BLOCK + 1) * LR_LFT_BLOCK;

	if (size > node->lft_size)
		node->lft = lr_resize(node->lft, size, 1);
	for (; node->lft_size < size; node->lft_size++)
		node->lft[node->lft_size] = fake_random(node->fabric, node->facts.port_count + 1);
	return &node->lft[lid];
}

uint16_t *fake_mft(struct fake_node *node, uint16_t mlid, uint8_t position)
{
	uint32_t positions = node->facts.port_count / 16 + 1;
	uint32_t index = (mlid - LR_LID_LIMIT) * positions + position;

	if (index >= node->mft_size)
		node->mft = lr_resize(node->mft, index + 1, sizeof(*node->mft));
	while (node->mft_size <= index)
		node->mft[node->mft_size++] = 0;
	return &node->mft[index];
}

uint8_t fake_vl(const struct fake_port *out, uint8_t in, uint8_t sl)
{
	return out->sl2vl[in][sl / 2] >> (sl % 2 ? 0 : 4) & 0xf;
}

struct fake_node *fake_node(struct fake_fabric *fabric, const char *name)
{
	size_t length = strlen(name);

	for (uint32_t i = 0; i < fabric->node_count; i++) {
		const char *found = fabric->nodes[i].facts.name;

		if (!strncmp(found, name, length) && (!found[length] || found[length] == ' '))
			return &fabric->nodes[i];
	}
	warnx("the fake fabric has no node named %s", name);
	abort();
}

struct fake_port *fake_port(struct fake_fabric *fabric, const char *name, uint8_t number)
{
	return &fake_node(fabric, name)->ports[number];
}

struct fake_port *fake_port_to(struct fake_node *node, const struct fake_node *other)
{
	for (uint32_t number = 1; number <= node->facts.port_count; number++)
		if (node->ports[number].peer && node->ports[number].peer->node == other)
			return &node->ports[number];
	return NULL;
}

/* The code of an MTU in units of 256 bytes, or of a count of VLs. */
static uint8_t doubling_code(uint32_t units, uint8_t if_unknown)
{
	uint8_t code = 1;

	while (UINT32_C(1) << (code - 1) < units)
		code++;
	return units ? code : if_unknown;
}

static void build_port(struct fake_node *node, const struct lr_port *from, struct fake_port *peer)
{
	struct fake_port *port = &node->ports[from->number];

	port->node = node;
	port->peer = peer;
	port->number = from->number;
	port->guid = from->guid ? from->guid : node->facts.guid + from->number;
	port->plugged = peer != NULL;
	port->state = peer ? LR_STATE_INIT : LR_STATE_DOWN;
	port->mtu_capability = doubling_code(from->mtu_capability / 256, MTU_4096);
	port->vl_capability = doubling_code(from->vl_capability, EIGHT_VLS);
	port->lanes = from->lanes ? from->lanes : 4;
	port->speed = from->speed ? from->speed : LR_EDR;
	port->best_lanes = LR_MAX(port->lanes, from->best_lanes);
	port->best_speed = LR_MAX(port->speed, from->best_speed);
	port->sl2vl = lr_alloc(fake_is_switch(node) ? node->facts.port_count + 1 : 1,
			       sizeof(*port->sl2vl));

	struct fake_port *end = fake_end_port(port);

	end->capabilities |= FAKE_SL_MAPPING;
	if (!fake_is_switch(node))
		end->capabilities |= FAKE_REREGISTER;
	if (port->best_speed >= LR_FDR && (peer || !fake_is_switch(node)))
		end->capabilities |= FAKE_EXTENDED_SPEEDS;
	if (port->best_speed >= LR_HDR || port->lanes == 2)
		end->capabilities |= FAKE_MASK2;
}

static void build_node(struct fake_fabric *fabric, const struct lr_topology *topology,
		       uint32_t index)
{
	struct fake_node *node = &fabric->nodes[index];

	node->fabric = fabric;
	node->facts = topology->nodes[index];
	node->ports = &fabric->ports[node->facts.first_port];
	node->extended_counters = true;
	node->switch_pkeys = FAKE_SWITCH_PKEYS;
	node->congestion_blocks = FAKE_CC_BLOCKS;
	if (!node->facts.lft_capacity)
		node->facts.lft_capacity = LR_LID_LIMIT;
	if (!node->facts.mft_capacity)
		node->facts.mft_capacity = DEFAULT_MFT_CAPACITY;
	for (uint32_t number = 0; number <= node->facts.port_count; number++) {
		struct lr_port from = *lr_node_port(topology, index, number);

		from.number = number;
		build_port(node, &from, from.peer == LR_NONE ? NULL : &fabric->ports[from.peer]);
	}
	if (fake_is_switch(node) && index % 2 == 0) {
		node->optimized_sl2vl = true;
		node->ports[0].capabilities |= FAKE_MULTICAST_TOP;
	}
	forget(node);
}

struct fake_fabric *fake_fabric_new(const struct lr_topology *topology, uint64_t seed)
{
	struct fake_fabric *fabric = lr_alloc(1, sizeof(*fabric));

	fabric->clock = fake_clock_new();
	fabric->random = seed;
	fabric->training_us = US_PER_S;
	fabric->vl15_buffers = 64;
	fabric->node_count = topology->node_count;
	fabric->port_count = topology->port_count;
	fabric->switch_count = topology->switch_count;
	fabric->nodes = lr_alloc(fabric->node_count, sizeof(*fabric->nodes));
	fabric->ports = lr_alloc(fabric->port_count, sizeof(*fabric->ports));
	for (uint32_t node = 0; node < fabric->node_count; node++)
		build_node(fabric, topology, node);
	for (uint32_t i = 0; i < fabric->port_count; i++) {
		if (fake_end_port(&fabric->ports[i]) != &fabric->ports[i])
			continue;
		fabric->ports[i].lid = topology->ports[i].lid;
		fabric->ports[i].lmc = topology->ports[i].lmc;
	}
	return fabric;
}

struct fake_fabric *fake_fabric_generate(const char *shape, uint64_t seed)
{
	struct lr_topology *topology;
	struct lr_error error;

	if (lr_generate(shape, seed, &topology, &error)) {
		warnx("%s", error.text);
		abort();
	}

	struct fake_fabric *fabric = fake_fabric_new(topology, seed);

	lr_topology_unref(topology);
	return fabric;
}

void fake_fabric_free(struct fake_fabric *fabric)
{
	if (!fabric)
		return;
	while (fabric->packets)
		fake_packet_free(fabric->packets);
	for (uint32_t i = 0; i < fabric->port_count; i++) {
		fake_traps_free(&fabric->ports[i]);
		fake_hosts_free(&fabric->ports[i]);
		loop_timer_free(fabric->ports[i].training);
		free(fabric->ports[i].sl2vl);
	}
	for (uint32_t i = 0; i < fabric->node_count; i++) {
		free(fabric->nodes[i].lft);
		free(fabric->nodes[i].mft);
	}
	fake_clock_free(fabric->clock);
	free(fabric->ports);
	free(fabric->nodes);
	free(fabric);
}
