/* Puts a cable on hold when one of its ports keeps reporting errors. The figures are OpenSM's. */
#include "daemon/state.h"

#include <stdlib.h>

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

void error_traps_note(struct manager *manager, uint64_t node_guid, uint8_t port)
{
	struct error_key key = { node_guid, port };
	uint64_t now_us = loop_now_us(manager->loop);
	struct error_run *run = NULL;

	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): hashed byte by byte
	HASH_FIND(hh, manager->error_runs, &key, sizeof(key), run);
	if (!run) {
		run = lr_alloc(1, sizeof(*run));
		run->key = key;
		HASH_ADD(hh, manager->error_runs, key, sizeof(key), run);
	}
	if (now_us - run->last_us > LONGEST_PAUSE_S * US_PER_S)
		run->count = 0;
	run->last_us = now_us;
	run->count++;
	run->holds |= run->count == TRAPS_TO_HOLD;
	if (run->count == TRAPS_TO_HOLD || run->count == TRAPS_TO_DISABLE)
		schedule_want(manager, WANT_LOOK);
}

static void hold_link(struct manager *manager, struct error_run *run)
{
	struct fabric *fabric = &manager->fabric;
	struct device *device = fabric_find(fabric, run->key.node_guid);

	if (!device || run->key.port > device->node.port_count ||
	    !device->ports[run->key.port].peer)
		return;

	struct device_port *port = &device->ports[run->key.port];

	if (!flaps_held(&fabric->flaps, device->node.guid, run->key.port))
		fabric->changed = fabric->routes_stale = true;
	flaps_note_errors(&fabric->flaps, device->node.guid, run->key.port, true, run->last_us);
	flaps_note_errors(&fabric->flaps, port->peer->node.guid, port->peer_number, false,
			  run->last_us);
	if (run->count >= TRAPS_TO_DISABLE && manager->config->babbling_port_policy) {
		port->babbles = fabric->changed = true;
		device->settled = false;
		run->count = TRAPS_TO_HOLD;
	}
}

static void forget(struct manager *manager, struct error_run *run)
{
	HASH_DEL(manager->error_runs, run); // NOLINT(clang-analyzer-unix.Malloc)
	free(run);
}

void error_traps_hold_links(struct manager *manager)
{
	uint64_t now_us = loop_now_us(manager->loop);
	struct error_run *run, *next;

	HASH_ITER (hh, manager->error_runs, run, next) {
		if (now_us - run->last_us >=
		    (run->holds ? manager->fabric.flaps.hold_us : LONGEST_PAUSE_S * US_PER_S + 1))
			forget(manager, run);
		else if (run->holds)
			hold_link(manager, run);
	}
}

void error_traps_clear(struct manager *manager)
{
	struct error_run *run, *next;

	HASH_ITER (hh, manager->error_runs, run, next)
		forget(manager, run);
}
