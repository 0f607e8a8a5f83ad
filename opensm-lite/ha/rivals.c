/* Decides when a master must read the fabric again, because another manager may have written. */
#include "ha/election.h"

#include <utlist.h>

enum {
	RIVAL_WAIT_MS = 5000,
	POLL_SLACK_MS = 2000, /* enough for a question and its retries */
};

static void owe(struct ha *ha, enum debt debt)
{
	if (ha->state == SM_MASTER)
		ha->debt = LR_MAX(ha->debt, debt);
}

/* Whichever of us was cut off or stopped, it has had the time to take over unseen. */
static bool was_out_of_touch(const struct peer *peer)
{
	const struct ha *ha = peer->ha;

	return loop_now_us(ha->loop) - peer->heard_us >
	       ((uint64_t)ha->settings.polling_interval_ms + POLL_SLACK_MS) * US_PER_MS;
}

/*
 * A manager makes itself the ports' master before it writes a table, and a sweep that finds that
 * reads everything. So suspicion alone is not worth more than a look at the ports.
 */
void rivals_note_answer(const struct peer *peer)
{
	if (peer->claim != CLAIM_GONE && was_out_of_touch(peer))
		owe(peer->ha, DEBT_END_PORTS);
}

void rivals_note_departure(const struct peer *peer)
{
	owe(peer->ha, peer->info.state == SM_MASTER ? DEBT_EVERYTHING : DEBT_END_PORTS);
}

static bool watch(struct peer *peer)
{
	struct ha *ha = peer->ha;
	uint64_t now_us = LR_MAX(loop_now_us(ha->loop), 1);

	if (!peer->answers || peer->info.state != SM_MASTER) {
		if (peer->rival_since_us)
			owe(ha, DEBT_EVERYTHING);
		peer->rival_since_us = 0;
		return false;
	}
	if (!peer->rival_since_us) {
		peer->rival_since_us = now_us;
		peer->contested = false;
		if (peer->trusted)
			log_say(ha->log, LOG_WARNING,
				"manager " HA_GUID " (priority %u) is master too, and should yield",
				peer->info.guid, peer->info.priority);
	}
	if (peer->trusted && now_us - peer->rival_since_us < RIVAL_WAIT_MS * US_PER_MS)
		return true;
	/* Only once: two masters that each undid the other's work would never rest. */
	if (!peer->contested)
		owe(ha, DEBT_EVERYTHING);
	peer->contested = true;
	return false;
}

bool rivals_watch(struct ha *ha)
{
	struct peer *peer;
	bool wait = false;

	LL_FOREACH (ha->peers, peer)
		wait |= watch(peer);

	enum debt debt = ha->debt;

	ha->debt = DEBT_NONE;
	if (debt == DEBT_EVERYTHING)
		ha_want_sweep(ha, "another manager may have written", true);
	else if (debt == DEBT_END_PORTS)
		ha_want_sweep(ha, "a standby is gone, or was out of touch", false);
	return wait;
}
