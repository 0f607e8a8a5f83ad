#include "model/flaps.h"

#include "libroute/base/base.h"

#include <stdlib.h>
#include <uthash.h>

/* The ends of a switch's cables are found down within this time. */
enum { OUTAGE_US = 10000000 };

struct flap_state {
	uint64_t calm_from_us; /* the last flap, or the end of its hold */
	uint32_t count;
	bool held;
	bool for_errors;
	bool news;
};

/* Port 0 counts a switch's outages. */
struct flap {
	struct flap_key key;
	struct flap_state is;
	bool waived;
	bool pardoned;

	/* Until then, an outage may explain the last flap of a trunk. */
	uint64_t on_trial_until_us;
	struct flap_state was;
	struct flap_key far_end;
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

static void count_flap(const struct flaps *flaps, struct flap *flap, uint64_t now_us)
{
	if (now_us > flap->is.calm_from_us + flaps->window_us)
		flap->is.count = 0;
	flap->is.count++;
}

static void note_end(struct flaps *flaps, struct flap *flap, bool near_end, bool trunk,
		     uint64_t now_us)
{
	uint32_t threshold = flaps->threshold + (trunk ? 0 : FLAPS_OF_A_HOST_REBOOT);

	flap->was = flap->is;
	flap->waived &= flap->is.held;
	count_flap(flaps, flap, now_us);

	bool flapping = flap->is.count >= threshold && flaps->threshold;

	if (flap->is.for_errors && !flapping)
		return;
	flap->is.calm_from_us = now_us;
	flap->is.held = flapping;
	flap->is.for_errors = false;
	flap->is.news |= near_end && flap->is.count == threshold && flaps->threshold;
	if (flap->is.held) {
		uint32_t doublings = LR_MIN(flap->is.count - threshold, 16);

		flap->is.calm_from_us +=
			LR_MIN(flaps->hold_us << doublings, flaps->longest_hold_us);
	}
}

void flaps_note(struct flaps *flaps, struct flap_key near_end, struct flap_key far_end, bool trunk,
		uint64_t now_us)
{
	const struct flap_key ends[] = { near_end, far_end };

	for (size_t i = 0; i < LR_COUNT(ends); i++) {
		struct flap *flap = find_or_add(flaps, ends[i].node_guid, ends[i].port);

		note_end(flaps, flap, !i, trunk, now_us);
		flap->on_trial_until_us = trunk ? now_us + OUTAGE_US : 0;
		flap->far_end = ends[!i];
	}
}

static void end_trial(struct flap *flap, bool forgiven)
{
	if (flap && flap->on_trial_until_us && forgiven)
		flap->is = flap->was;
	if (flap)
		flap->on_trial_until_us = 0;
}

/* One lost trunk is the cable's fault, even if a switch hung on it. */
static void judge_outage(struct flaps *flaps, uint64_t node_guid, uint64_t now_us)
{
	struct flap *lost[UINT8_MAX];
	uint32_t count = 0;

	for (uint32_t port = 1; port <= UINT8_MAX; port++) {
		lost[count] = find(flaps, node_guid, port);
		count += lost[count] && now_us < lost[count]->on_trial_until_us;
	}
	if (count < 2)
		return;

	struct flap *outages = find_or_add(flaps, node_guid, 0);

	count_flap(flaps, outages, now_us);
	outages->is.calm_from_us = now_us;

	bool forgiven = outages->is.count <= flaps->threshold;

	while (count--) {
		end_trial(find(flaps, lost[count]->far_end.node_guid, lost[count]->far_end.port),
			  forgiven);
		end_trial(lost[count], forgiven);
	}
}

void flaps_forgive_outages(struct flaps *flaps, uint64_t now_us,
			   bool (*is_out)(void *context, uint64_t node_guid), void *context)
{
	for (struct flap *flap = flaps->by_port; flap; flap = flap->hh.next)
		if (now_us < flap->on_trial_until_us && is_out(context, flap->key.node_guid))
			judge_outage(flaps, flap->key.node_guid, now_us);
}

void flaps_note_errors(struct flaps *flaps, uint64_t node_guid, uint8_t port, bool near_end,
		       uint64_t last_error_us)
{
	struct flap *flap = find_or_add(flaps, node_guid, port);

	flap->on_trial_until_us = 0;
	flap->waived &= flap->is.held;
	flap->is.news |= near_end && !flap->is.held;
	flap->is.for_errors |= !flap->is.held;
	flap->is.held = true;
	flap->is.calm_from_us = LR_MAX(flap->is.calm_from_us, last_error_us + flaps->hold_us);
}

bool flaps_held_for_errors(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	const struct flap *flap = find(flaps, node_guid, port);

	return flap && flap->is.for_errors;
}

uint32_t flaps_count(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	const struct flap *flap = find(flaps, node_guid, port);

	return flap && port ? flap->is.count : 0;
}

bool flaps_held(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	const struct flap *flap = find(flaps, node_guid, port);

	return flap && flap->is.held && !flap->waived;
}

bool flaps_hold_is_due(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	const struct flap *flap = find(flaps, node_guid, port);

	return flap && flap->is.held;
}

void flaps_waive(struct flaps *flaps, uint64_t node_guid, uint8_t port, bool waived)
{
	struct flap *flap = find(flaps, node_guid, port);

	if (flap)
		flap->waived = waived;
}

static bool is_at(struct flap_key key, uint64_t node_guid, uint8_t port)
{
	return key.node_guid == node_guid && (!port || key.port == port);
}

static bool is_pardonable(const struct flap *flap, uint64_t node_guid, uint8_t port)
{
	return !flap->is.for_errors &&
	       (is_at(flap->key, node_guid, port) || is_at(flap->far_end, node_guid, port));
}

void flaps_pardon(struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	for (struct flap *flap = flaps->by_port; flap; flap = flap->hh.next)
		flap->pardoned |= is_pardonable(flap, node_guid, port);
}

bool flaps_can_pardon(const struct flaps *flaps, uint64_t node_guid, uint8_t port)
{
	for (const struct flap *flap = flaps->by_port; flap; flap = flap->hh.next)
		if (flap->is.held && is_pardonable(flap, node_guid, port))
			return true;
	return false;
}

void flaps_tell_news(struct flaps *flaps,
		     void (*tell)(void *context, uint64_t node_guid, uint8_t port), void *context)
{
	for (struct flap *flap = flaps->by_port; flap; flap = flap->hh.next) {
		if (flap->is.held && flap->waived)
			continue;
		if (flap->is.news)
			tell(context, flap->key.node_guid, flap->key.port);
		flap->is.news = false;
	}
}

bool flaps_expire(struct flaps *flaps, uint64_t now_us)
{
	struct flap *flap = NULL;
	struct flap *next = NULL;
	bool released = false;

	HASH_ITER (hh, flaps->by_port, flap, next) {
		if (flap->is.held && (flap->pardoned || now_us >= flap->is.calm_from_us)) {
			flap->is.held = flap->is.for_errors = false;
			released = true;
		}
		if (flap->pardoned || now_us > flap->is.calm_from_us + flaps->window_us) {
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
		if (flap->is.held && (!next || flap->is.calm_from_us < next))
			next = flap->is.calm_from_us;
	return next;
}

struct hold_record *flaps_export(const struct flaps *flaps, uint32_t *count, uint64_t now_us,
				 int64_t wall_ms)
{
	struct hold_record *holds = lr_alloc(HASH_COUNT(flaps->by_port), sizeof(*holds));

	*count = 0;
	for (const struct flap *flap = flaps->by_port; flap; flap = flap->hh.next)
		if (flap->is.held && !flap->waived && flap->is.calm_from_us > now_us)
			holds[(*count)++] = (struct hold_record){
				.node_guid = flap->key.node_guid,
				.until_ms = wall_ms +
					    (int64_t)((flap->is.calm_from_us - now_us) / 1000),
				.flaps = flap->is.count,
				.port = flap->key.port,
				.for_errors = flap->is.for_errors,
			};
	return holds;
}

void flaps_import(struct flaps *flaps, const struct hold_record *holds, uint32_t count,
		  uint64_t now_us, int64_t wall_ms)
{
	/* Another manager's clock may be far ahead. */
	uint64_t longest_ms = LR_MAX(flaps->longest_hold_us, flaps->hold_us) / 1000;

	flaps_clear(flaps);
	for (uint32_t i = 0; i < count; i++) {
		const struct hold_record *hold = &holds[i];

		if (hold->until_ms > wall_ms && flaps->threshold)
			find_or_add(flaps, hold->node_guid, hold->port)->is = (struct flap_state){
				.calm_from_us =
					now_us + 1000 * LR_MIN((uint64_t)(hold->until_ms - wall_ms),
							       longest_ms),
				.count = hold->flaps,
				.held = true,
				.for_errors = hold->for_errors,
			};
	}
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
