/* Our own SMInfo, and the change from one state to another. */
#include "ha/election.h"

#include <stdarg.h>
#include <stdio.h>
#include <utlist.h>

struct sm_info ha_own_info(const struct ha *ha)
{
	const struct mad_counters *sent = mad_port_counters(ha->port);

	return (struct sm_info){
		.guid = ha->guid,
		.key = ha->settings.sm_key,
		.activity = (uint32_t)(sent->gets + sent->sets) + ha->answers_given,
		.priority = ha->aside ? 0 : ha->settings.priority,
		.state = (uint8_t)ha->state,
		.aside = ha->aside,
	};
}

void ha_start_watching(struct ha *ha)
{
	struct peer *peer;

	LL_FOREACH (ha->peers, peer)
		if (peer->answers)
			peer->heard_us = loop_now_us(ha->loop);
}

void ha_keep_polling(struct ha *ha)
{
	bool wanted = ha->state == SM_STANDBY;
	struct peer *peer;

	LL_FOREACH (ha->peers, peer)
		wanted |= peer->listed && ha->state == SM_MASTER;
	if (!wanted)
		loop_timer_stop(ha->poll_timer);
	else if (!loop_timer_pending(ha->poll_timer))
		loop_timer_start(ha->poll_timer, ha->settings.polling_interval_ms * US_PER_MS);
}

void ha_enter(struct ha *ha, enum sm_state state, const char *format, ...)
{
	struct peer *peer;
	char reason[200];
	va_list arguments;

	if (state == ha->state)
		return;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	ha->state = state;
	ha->settled = false;
	ha->polls_without_master = 0;
	if (state == SM_MASTER) {
		ha->leaderless_since_us = 0;
		ha->owes_handover = ha->aside = false;
		ha->notice_due_us = 0;
		ha_start_watching(ha);
	}
	ha->debt = DEBT_NONE;
	LL_FOREACH (ha->peers, peer)
		peer->rival_since_us = 0;
	ha_keep_polling(ha);
	log_say(ha->log, LOG_NOTICE, "now %s: %s", sm_state_name(state), reason);
	ha->callbacks.state_changed(ha->callbacks.context, state, reason);
}

void ha_want_sweep(struct ha *ha, const char *reason, bool foreign_writes)
{
	ha->callbacks.sweep_wanted(ha->callbacks.context, reason, foreign_writes);
}

void ha_yield(struct ha *ha, uint64_t winner)
{
	ha->owes_handover = true;
	ha_enter(ha, SM_STANDBY, "manager " HA_GUID " is master too, and prevails", winner);
}
