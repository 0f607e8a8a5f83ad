#include "model/flaps.h"

#include "libroute/base/base.h"

#include <stdlib.h>
#include <uthash.h>

struct flap_key {
	uint64_t node_guid;
	uint64_t port;
};

struct flap {
	struct flap_key key;
	uint64_t calm_from_us; /* the last flap, or the end of its hold */
	uint32_t count;
	bool held;
	bool for_errors;
	bool news;
	UT_hash_handle hh;
};

static struct flap *find(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	struct flap_key key = { node_guid, port };
	struct flap *flap = NULL;

	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): hashed byte by byte
	HASH_FIND(hh, flaps->by_port, &key, sizeof(key), flap);
	return flap;
}

static struct flap *find_or_add(struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	struct flap *flap = find(flaps, node_guid, port);

	if (!flap) {
		flap = lr_alloc(1, sizeof(*flap));
		flap->key = (struct flap_key){ node_guid, port };
		HASH_ADD(hh, flaps->by_port, key, sizeof(flap->key), flap);
	}
	return flap;
}

void flaps_note(struct flaps *flaps, uint64_t node_guid, uint8_t port, bool near_end,
		uint64_t now_us)
{
	struct flap *flap = find_or_add(flaps, node_guid, port);

	if (now_us > flap->calm_from_us + flaps->window_us)
		flap->count = 0;
	flap->count++;

	bool flapping = flap->count >= flaps->threshold && flaps->threshold;

	if (flap->for_errors && !flapping)
		return;
	flap->calm_from_us = now_us;
	flap->held = flapping;
	flap->for_errors = false;
	flap->news |= near_end && flap->count == flaps->threshold;
	if (flap->held) {
		uint32_t doublings = LR_MIN(flap->count - flaps->threshold, 16);

		flap->calm_from_us += LR_MIN(flaps->hold_us << doublings, flaps->longest_hold_us);
	}
}

void flaps_note_errors(struct flaps *flaps, uint64_t node_guid, uint8_t port, bool near_end,
		       uint64_t last_error_us)
{
	struct flap *flap = find_or_add(flaps, node_guid, port);

	flap->news |= near_end && !flap->held;
	flap->for_errors |= !flap->held;
	flap->held = true;
	flap->calm_from_us = LR_MAX(flap->calm_from_us, last_error_us + flaps->hold_us);
}

bool flaps_held_for_errors(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	const struct flap *flap = find(flaps, node_guid, port);

	return flap && flap->for_errors;
}

uint32_t flaps_count(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	const struct flap *flap = find(flaps, node_guid, port);

	return flap ? flap->count : 0;
}

bool flaps_held(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	const struct flap *flap = find(flaps, node_guid, port);

	return flap && flap->held;
}

void flaps_tell_news(struct flaps *flaps,
		     void (*tell)(void *context, uint64_t node_guid, uint8_t port), void *context)
{
	for (struct flap *flap = flaps->by_port; flap; flap = flap->hh.next) {
		if (flap->news)
			tell(context, flap->key.node_guid, flap->key.port);
		flap->news = false;
	}
}

bool flaps_expire(struct flaps *flaps, uint64_t now_us)
{
	struct flap *flap = NULL;
	struct flap *next = NULL;
	bool released = false;

	HASH_ITER (hh, flaps->by_port, flap, next) {
		if (flap->held && now_us >= flap->calm_from_us) {
			flap->held = flap->for_errors = false;
			released = true;
		}
		if (now_us > flap->calm_from_us + flaps->window_us) {
			HASH_DEL(flaps->by_port, flap); // NOLINT(clang-analyzer-unix.Malloc)
			free(flap);
		}
	}
	return released;
}

uint64_t flaps_next_release_us(const struct flaps *flaps)
{
	uint64_t next = 0;

	for (const struct flap *flap = flaps->by_port; flap; flap = flap->hh.next)
		if (flap->held && (!next || flap->calm_from_us < next))
			next = flap->calm_from_us;
	return next;
}

void flaps_clear(struct flaps *flaps)
{
	struct flap *flap = flaps->by_port;

	HASH_CLEAR(hh, flaps->by_port);
	while (flap) {
		struct flap *next = flap->hh.next;

		free(flap);
		flap = next;
	}
}
