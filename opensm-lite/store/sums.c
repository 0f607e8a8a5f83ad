/*
 * The encoding is a byte that says whether it is exact, and then for each node: its GUID less the
 * one before, its number of ports, each port's bytes and waits, and the ports that have errors or
 * doubts, ended by a 0. Numbers have seven bits to a byte, but rounded ones take two bytes.
 */
#include "store/sums.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum { MANTISSA_BITS = 10, LONGEST_NUMBER = 10, MOST_PORTS = 1 << 21 };

struct node_sums {
	uint64_t guid;
	uint8_t port_count;
	struct port_sums *ports; /* the first is port 1 */
	UT_hash_handle hh;
};

void sums_clear(struct sums *sums)
{
	struct node_sums *node = sums->nodes, *next;

	HASH_CLEAR(hh, sums->nodes);
	for (; node; node = next) {
		next = node->hh.next;
		free(node->ports);
		free(node);
	}
}

static struct node_sums *find_node(const struct sums *sums, uint64_t guid)
{
	struct node_sums *node;

	HASH_FIND(hh, sums->nodes, &guid, sizeof(guid), node);
	return node;
}

const struct port_sums *sums_find(const struct sums *sums, uint64_t node_guid, uint8_t port)
{
	const struct node_sums *node = find_node(sums, node_guid);

	return node && port && port <= node->port_count ? &node->ports[port - 1] : NULL;
}

/* Nodes mostly come in the same order, so the one after `last` is tried first. */
static struct node_sums *take_node(struct sums *sums, const struct node_sums *last, uint64_t guid,
				   uint8_t port_count)
{
	struct node_sums *node = last ? last->hh.next : NULL;

	if (!node || node->guid != guid)
		node = find_node(sums, guid);
	if (!node) {
		node = lr_alloc(1, sizeof(*node));
		node->guid = guid;
		HASH_ADD(hh, sums->nodes, guid, sizeof(node->guid), node);
	}
	if (node->port_count < port_count) {
		node->ports = lr_resize(node->ports, port_count, sizeof(*node->ports));
		memset(node->ports + node->port_count, 0,
		       (port_count - node->port_count) * sizeof(*node->ports));
		node->port_count = port_count;
	}
	return node;
}

static void add(uint64_t *sum, uint64_t more)
{
	*sum += LR_MIN(more, INT64_MAX - *sum);
}

/* The totals of a port that stays away are dropped, which may be between two distant rounds. */
static bool began_anew(const struct port_counters *before, const struct port_counters *after)
{
	return after->totals[COUNTER_TRANSMIT_BYTES] < before->totals[COUNTER_TRANSMIT_BYTES] ||
	       after->totals[COUNTER_TRANSMIT_WAIT] < before->totals[COUNTER_TRANSMIT_WAIT] ||
	       counters_errors(after) < counters_errors(before);
}

static void add_port_rise(struct port_sums *sums, const struct port_counters *before,
			  const struct port_counters *after, bool cabled)
{
	/* A counter's first reading is no rise: it may hold the traffic of years. */
	if (!before || !before->read_ms || before->known != after->known) {
		sums->doubts |= cabled ? DOUBT_UNREAD : 0;
		return;
	}
	if (began_anew(before, after)) {
		sums->doubts |= DOUBT_RESET;
		return;
	}
	add(&sums->bytes,
	    after->totals[COUNTER_TRANSMIT_BYTES] - before->totals[COUNTER_TRANSMIT_BYTES]);
	add(&sums->waits,
	    after->totals[COUNTER_TRANSMIT_WAIT] - before->totals[COUNTER_TRANSMIT_WAIT]);
	add(&sums->errors, counters_errors(after) - counters_errors(before));
	/* After a round without an answer, the rise is of a longer time. */
	if (cabled && (after->read_ms == before->read_ms || before->failing))
		sums->doubts |= DOUBT_UNREAD;
	if (after->times_full != before->times_full)
		sums->doubts |= DOUBT_SATURATED;
	if (after->times_reset != before->times_reset)
		sums->doubts |= DOUBT_RESET;
	if (!(after->known >> COUNTER_TRANSMIT_WAIT & 1))
		sums->doubts |= DOUBT_NO_WAITS;
}

void sums_add_rise(struct sums *sums, const struct counter_table *before,
		   const struct counter_table *after)
{
	const struct lr_topology *topology = after->topology;
	struct node_sums *into = NULL;

	for (const struct lr_node *node = topology->nodes;
	     node < topology->nodes + topology->node_count; node++) {
		into = take_node(sums, into, node->guid, node->port_count);
		for (uint32_t i = 0, port = node->first_port + 1; i < node->port_count; i++, port++)
			add_port_rise(&into->ports[i], counters_find(before, topology, port),
				      &after->ports[port], topology->ports[port].peer != LR_NONE);
	}
}

static uint8_t *put_number(uint8_t *at, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = (uint8_t)number | 0x80;
	*at = (uint8_t)number;
	return at + 1;
}

/* A float without a sign. Rounding up may carry into the exponent, as it should. */
static uint8_t *put_rounded(uint8_t *at, uint64_t number)
{
	int shift = LR_MAX(63 - __builtin_clzll(number | 1) - MANTISSA_BITS, 0);
	uint64_t code = ((uint64_t)shift << MANTISSA_BITS) +
			((number + (UINT64_C(1) << shift >> 1)) >> shift);

	at[0] = (uint8_t)code;
	at[1] = (uint8_t)(code >> 8);
	return at + 2;
}

static uint8_t *put_node(uint8_t *at, const struct node_sums *node, bool exact)
{
	uint8_t *(*put)(uint8_t *, uint64_t) = exact ? put_number : put_rounded;

	*at++ = node->port_count;
	for (uint32_t i = 0; i < node->port_count; i++)
		at = put(put(at, node->ports[i].bytes), node->ports[i].waits);
	for (uint32_t i = 0; i < node->port_count; i++) {
		if (!node->ports[i].errors && !node->ports[i].doubts)
			continue;
		*at++ = i + 1;
		*at++ = node->ports[i].doubts;
		at = put_number(at, node->ports[i].errors);
	}
	*at = 0;
	return at + 1;
}

uint8_t *sums_encode(const struct sums *sums, bool exact, size_t *size)
{
	const struct node_sums *node;
	uint64_t last_guid = 0;
	size_t room = 1;

	for (node = sums->nodes; node; node = node->hh.next)
		room += (1 + 3 * (size_t)node->port_count) * (LONGEST_NUMBER + 2);

	uint8_t *data = lr_resize(NULL, room, 1), *at = data;

	*at++ = exact;
	for (node = sums->nodes; node; last_guid = node->guid, node = node->hh.next)
		at = put_node(put_number(at, node->guid - last_guid), node, exact);
	*size = at - data;
	return data;
}

struct cursor {
	const uint8_t *at, *end;
	bool overran;
};

static uint8_t get_byte(struct cursor *cursor)
{
	if (cursor->at < cursor->end)
		return *cursor->at++;
	cursor->overran = true;
	return 0;
}

static inline uint64_t get_number(struct cursor *cursor)
{
	uint64_t number = 0, byte = 0x80;

	for (int shift = 0; shift < 64 && byte & 0x80; shift += 7) {
		byte = get_byte(cursor);
		number |= (byte & 0x7f) << shift;
	}
	return number;
}

static inline uint64_t get_rounded(struct cursor *cursor)
{
	uint64_t code = get_byte(cursor);

	code |= (uint64_t)get_byte(cursor) << 8;

	uint64_t shift = LR_MAX(code >> MANTISSA_BITS, 1) - 1;

	return (code - (shift << MANTISSA_BITS)) << shift;
}

bool sums_add_encoded(struct sums *sums, const uint8_t *data, size_t size)
{
	struct cursor cursor = { data, data + size, false };
	bool exact = get_byte(&cursor);
	struct node_sums *node = NULL;

	for (uint64_t guid = 0, ports = 0; cursor.at < cursor.end;) {
		guid += get_number(&cursor);

		uint8_t count = get_byte(&cursor);

		ports += count + 1U;
		if (ports > MOST_PORTS)
			return false;
		node = take_node(sums, node, guid, count);
		for (uint32_t i = 0; i < count; i++) {
			add(&node->ports[i].bytes,
			    exact ? get_number(&cursor) : get_rounded(&cursor));
			add(&node->ports[i].waits,
			    exact ? get_number(&cursor) : get_rounded(&cursor));
		}
		for (uint8_t number; (number = get_byte(&cursor));) {
			if (number > count)
				return false;
			node->ports[number - 1].doubts |= get_byte(&cursor);
			add(&node->ports[number - 1].errors, get_number(&cursor));
		}
	}
	return !cursor.overran;
}
