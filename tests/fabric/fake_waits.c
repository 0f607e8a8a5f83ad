/* Finds credit loops in what the fake switches hold, by following packets rather than tables. */
#include "tests/fabric/fake_check.h"

#include "tests/fabric/fake_parts.h"

#include <stdio.h>
#include <stdlib.h>

/* No fake link has more, and a packet for a VL that a link lacks is dropped. */
enum { VLS = 8 };

/* A buffer is numbered port index * VLS + VL. */
struct fake_waits {
	struct fake_fabric *fabric;
	const bool *scope;
	uint32_t port_count; /* of the switches, which come first */
	uint32_t side;	     /* more than any port number */
	/* [port * side + port number at the next switch]: bit VL * VLS + the VL there. */
	uint64_t *pairs, *old_pairs;
	uint8_t *first_vls; /* [port]: those on which packets that start at its switch leave */
	uint32_t *came_from, *queue;
};

static uint32_t index_of(const struct fake_port *port)
{
	return port->node->facts.first_port + port->number;
}

struct fake_waits *fake_waits_new(struct fake_fabric *fabric)
{
	struct fake_waits *waits = lr_alloc(1, sizeof(*waits));

	waits->fabric = fabric;
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++) {
		waits->port_count += fabric->nodes[sw].facts.port_count + 1;
		waits->side = LR_MAX(waits->side, fabric->nodes[sw].facts.port_count + 1U);
	}
	waits->pairs = lr_alloc(waits->port_count, waits->side * sizeof(*waits->pairs));
	waits->old_pairs = lr_alloc(waits->port_count, waits->side * sizeof(*waits->pairs));
	waits->first_vls = lr_alloc(waits->port_count, sizeof(*waits->first_vls));
	waits->came_from = lr_alloc(waits->port_count, VLS * sizeof(*waits->came_from));
	waits->queue = lr_alloc(waits->port_count, VLS * sizeof(*waits->queue));
	return waits;
}

void fake_waits_confine(struct fake_waits *waits, const bool *scope)
{
	waits->scope = scope;
}

void fake_waits_free(struct fake_waits *waits)
{
	free(waits->pairs);
	free(waits->old_pairs);
	free(waits->first_vls);
	free(waits->came_from);
	free(waits->queue);
	free(waits);
}

static struct fake_port *if_trunk(struct fake_port *out)
{
	return fake_carries_data(out) && fake_is_switch(out->peer->node) ? out : NULL;
}

/* As a bit, or 0 if the packet is dropped. */
static uint8_t vl_bit(const struct fake_port *out, uint8_t in)
{
	uint8_t vl = fake_vl(out, in, 0);

	return vl < VLS ? 1U << vl : 0;
}

static uint8_t vls_leaving(const struct fake_port *out, bool from_trunks)
{
	uint8_t vls = vl_bit(out, 0);

	for (uint32_t number = 1; number <= out->node->facts.port_count; number++) {
		struct fake_port *in = &out->node->ports[number];

		if (in != out && fake_carries_data(in) && (from_trunks || !if_trunk(in)))
			vls |= vl_bit(out, number);
	}
	return vls;
}

/* Returns the VL, as a bit, on which the packets go on. */
static uint8_t note_wait(struct fake_waits *waits, const struct fake_port *out, uint8_t vls,
			 const struct fake_port *next)
{
	uint8_t onward = vl_bit(next, out->peer->number);

	for (uint32_t rest = vls; rest; rest &= rest - 1)
		waits->pairs[index_of(out) * waits->side + next->number] |=
			(uint64_t)onward << VLS * __builtin_ctz(rest);
	return vls ? onward : 0;
}

/* Three hops are enough: a packet's VL depends on one hop before, and every switch is a source. */
static void send_unicast(struct fake_waits *waits, struct fake_node *node, uint16_t lid)
{
	struct fake_port *out = if_trunk(fake_next_port(node, lid));
	uint8_t vls = out ? waits->first_vls[index_of(out)] : 0;

	for (int hop = 0; hop < 2 && vls; hop++) {
		struct fake_port *next = if_trunk(fake_next_port(out->peer->node, lid));

		vls = next ? note_wait(waits, out, vls, next) : 0;
		out = next;
	}
}

static bool replicates(struct fake_node *node, uint16_t mlid, uint32_t number)
{
	return (!node->mft_top || mlid <= node->mft_top) &&
	       *fake_mft(node, mlid, number / 16) >> number % 16 & 1 &&
	       if_trunk(&node->ports[number]);
}

static void send_multicast(struct fake_waits *waits, struct fake_node *node, uint16_t mlid)
{
	for (uint32_t number = 1; number <= node->facts.port_count; number++) {
		if (!replicates(node, mlid, number))
			continue;

		const struct fake_port *out = &node->ports[number], *in = out->peer;

		for (uint32_t next = 1; next <= in->node->facts.port_count; next++)
			if (next != in->number && replicates(in->node, mlid, next))
				note_wait(waits, out, vls_leaving(out, true),
					  &in->node->ports[next]);
	}
}

static void read_waits(struct fake_waits *waits)
{
	struct fake_fabric *fabric = waits->fabric;

	memset(waits->pairs, 0, (size_t)waits->port_count * waits->side * sizeof(*waits->pairs));
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++) {
		struct fake_node *node = &fabric->nodes[sw];

		if (waits->scope && !waits->scope[sw])
			continue;
		for (uint32_t number = 1; number <= node->facts.port_count; number++)
			if (if_trunk(&node->ports[number]))
				waits->first_vls[node->facts.first_port + number] =
					vls_leaving(&node->ports[number], false);
		for (uint32_t lid = 1; lid <= node->lft_top; lid++)
			send_unicast(waits, node, lid);
		for (uint32_t i = 0; i < node->mft_size; i++)
			if (node->mft[i])
				send_multicast(waits, node,
					       LR_LID_LIMIT +
						       i / (node->facts.port_count / 16 + 1));
	}
}

/* Searches from the new waits of `start` for a way back to it, which came_from then holds. */
static bool returns_to(struct fake_waits *waits, uint32_t start)
{
	uint32_t count = 1;

	memset(waits->came_from, 0xff, (size_t)waits->port_count * VLS * sizeof(*waits->came_from));
	waits->queue[0] = start;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t at = waits->queue[i];
		const struct fake_node *next = waits->fabric->ports[at / VLS].peer->node;

		for (uint32_t number = 1; number <= next->facts.port_count; number++) {
			size_t pair = at / VLS * waits->side + number;
			uint8_t vls = (waits->pairs[pair] & ~(i ? 0 : waits->old_pairs[pair])) >>
				      at % VLS * VLS;

			for (; vls; vls &= vls - 1) {
				uint32_t to = (next->facts.first_port + number) * VLS +
					      __builtin_ctz(vls);

				if (waits->came_from[to] != LR_NONE)
					continue;
				waits->came_from[to] = at;
				if (to == start)
					return true;
				waits->queue[count++] = to;
			}
		}
	}
	return false;
}

static void name_cycle(const struct fake_waits *waits, uint32_t start, struct lr_error *error)
{
	size_t used = (size_t)snprintf(error->text, sizeof(error->text), "a loop:");
	uint32_t at = start;

	do {
		const struct fake_port *port = &waits->fabric->ports[at / VLS];

		used += (size_t)snprintf(error->text + used, sizeof(error->text) - used,
					 " %s[%u] VL%u <-", port->node->facts.name, port->number,
					 at % VLS);
		at = waits->came_from[at];
	} while (at != start && used < sizeof(error->text));
}

struct lr_error fake_waits_update(struct fake_waits *waits)
{
	uint64_t *spare = waits->old_pairs;
	struct lr_error error = { "" };

	waits->old_pairs = waits->pairs;
	waits->pairs = spare;
	read_waits(waits);
	for (uint32_t port = 0; port < waits->port_count; port++) {
		uint64_t added = 0;

		for (uint32_t pair = port * waits->side; pair < (port + 1) * waits->side; pair++)
			added |= waits->pairs[pair] & ~waits->old_pairs[pair];
		for (uint32_t at = port * VLS; added; at++, added >>= VLS)
			if ((uint8_t)added && !error.text[0] && returns_to(waits, at))
				name_cycle(waits, at, &error);
	}
	return error;
}
