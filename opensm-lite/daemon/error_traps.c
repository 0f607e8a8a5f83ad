#include "daemon/error_traps.h"

#include <stdlib.h>

/* OpenSM's figures. */
enum { LONGEST_PAUSE_S = 5, TRAPS_TO_HOLD = 10, TRAPS_TO_DISABLE = 250 };

struct error_key {
	uint64_t node_guid;
	uint64_t port;
};

/* The traps of one port, while they come in a row or its cable is held for them. */
struct error_run {
	struct error_key key;
	uint64_t last_us;
	uint32_t count;
	bool holds;
	UT_hash_handle hh;
};

bool error_traps_note(struct error_run **runs, uint64_t node_guid, uint8_t port, uint64_t now_us)
{
	struct error_key key = { node_guid, port };
	struct error_run *run = NULL;

	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): hashed byte by byte
	HASH_FIND(hh, *runs, &key, sizeof(key), run);
	if (!run) {
		run = lr_alloc(1, sizeof(*run));
		run->key = key;
		HASH_ADD(hh, *runs, key, sizeof(key), run);
	}
	if (now_us - run->last_us > LONGEST_PAUSE_S * US_PER_S)
		run->count = 0;
	run->last_us = now_us;
	run->count++;
	run->holds |= run->count == TRAPS_TO_HOLD;
	return run->count == TRAPS_TO_HOLD || run->count == TRAPS_TO_DISABLE;
}

static void hold_link(struct subnet *subnet, struct error_run *run)
{
	struct fabric *fabric = &subnet->fabric;
	struct device *device = fabric_find(fabric, run->key.node_guid);

	if (!device || run->key.port > device->node.port_count ||
	    !device->ports[run->key.port].peer || fabric_is_drained(fabric, device, run->key.port))
		return;

	struct device_port *port = &device->ports[run->key.port];

	if (!flaps_held(&fabric->flaps, device->node.guid, run->key.port))
		fabric->changed = fabric->routes_stale = true;
	flaps_note_errors(&fabric->flaps, device->node.guid, run->key.port, true, run->last_us);
	flaps_note_errors(&fabric->flaps, port->peer->node.guid, port->peer_number, false,
			  run->last_us);
	if (run->count >= TRAPS_TO_DISABLE && subnet->config->babbling_port_policy) {
		port->babbles = fabric->changed = true;
		device->settled = false;
		run->count = TRAPS_TO_HOLD;
	}
}

static void forget(struct error_run **runs, struct error_run *run)
{
	HASH_DEL(*runs, run); // NOLINT(clang-analyzer-unix.Malloc)
	free(run);
}

void error_traps_hold_links(struct error_run **runs, struct subnet *subnet)
{
	uint64_t now_us = loop_now_us(subnet->loop);
	struct error_run *run, *next;

	HASH_ITER (hh, *runs, run, next) {
		if (now_us - run->last_us >=
		    (run->holds ? subnet->fabric.flaps.hold_us : LONGEST_PAUSE_S * US_PER_S + 1))
			forget(runs, run);
		else if (run->holds)
			hold_link(subnet, run);
	}
}

void error_traps_clear(struct error_run **runs)
{
	struct error_run *run, *next;

	HASH_ITER (hh, *runs, run, next)
		forget(runs, run);
}
