/*
 * Every manager polls all the others that it knows, and reviews its own state after each answer.
 * Two rules keep the subnet from resting with two masters or none: a master yields at once to a
 * better master, and nobody defers for long to a better manager that is not master.
 */
#include "ha/election.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

enum {
	RIVAL_POLL_MS = 100,
	DISCOVERY_WAIT_S = 60, /* for a better manager to finish discovering a large fabric */
	SHUN_S = 60,
	NOTICE_PAUSE_S = 30, /* each costs OpenSM a heavy sweep */
};

static bool outranks_us(const struct ha *ha, const struct peer *peer)
{
	struct sm_info own = ha_own_info(ha);

	return peer && sm_info_outranks(&peer->info, &own);
}

static bool hears_unlisted_master(const struct ha *ha)
{
	return loop_now_us(ha->loop) < ha->unlisted_master_until_us;
}

/* A better manager in that state, if the subnet has not been without a master for too long. */
static struct peer *worth_waiting_for(const struct ha *ha, enum sm_state state)
{
	uint64_t limit_us = state == SM_STANDBY ? ha_patience_us(ha) : DISCOVERY_WAIT_S * US_PER_S;
	struct peer *peer = peers_best(ha, state);

	if (!ha->leaderless_since_us || loop_now_us(ha->loop) - ha->leaderless_since_us >= limit_us)
		return NULL;
	return outranks_us(ha, peer) ? peer : NULL;
}

static void elect(struct ha *ha)
{
	struct peer *master = peers_best(ha, SM_MASTER);
	struct peer *busy = peers_busy_master(ha);

	if (master) {
		ha_enter(ha, SM_STANDBY,
			 "manager " HA_GUID
			 " (LID %u, priority %u) is master; our configuration is "
			 "not in force",
			 master->info.guid, master->place.lid, master->info.priority);
		return;
	}
	if (hears_unlisted_master(ha)) {
		ha_enter(ha, SM_STANDBY, "a master that discovery did not find is polling us");
		return;
	}
	if (busy) {
		ha_enter(ha, SM_STANDBY,
			 "manager " HA_GUID " (LID %u) is silent, but may be a busy master",
			 busy->place.port_guid, busy->place.lid);
		return;
	}
	if (!ha->leaderless_since_us)
		ha->leaderless_since_us = LR_MAX(loop_now_us(ha->loop), 1);

	struct peer *better = worth_waiting_for(ha, SM_DISCOVERING);

	if (!better)
		better = worth_waiting_for(ha, SM_STANDBY);
	if (better)
		ha_enter(ha, SM_STANDBY, "manager " HA_GUID " (priority %u) outranks us",
			 better->info.guid, better->info.priority);
	else
		ha_enter(ha, SM_MASTER, "no other manager is master");
}

static void on_handover_answered(void *context, const struct mad_reply *reply);

static void hand_over(struct ha *ha, struct peer *successor)
{
	ha->successor = successor;
	peer_command(successor, SM_HANDOVER, on_handover_answered);
}

static void finish(struct ha *ha)
{
	void (*done)(void *context) = ha->done;

	ha->done = NULL;
	loop_timer_stop(ha->step_timer);
	done(ha->done_context);
}

static void continue_resigning(struct ha *ha)
{
	if (ha->successor || !ha->done)
		return;

	struct peer *successor = peers_best(ha, SM_STANDBY);

	if (!successor)
		successor = peers_best(ha, SM_DISCOVERING);
	if (successor && ha->owes_handover)
		hand_over(ha, successor);
	else
		finish(ha);
}

static void on_handover_answered(void *context, const struct mad_reply *reply)
{
	struct ha *ha = context;
	struct peer *successor = ha->successor;

	ha->successor = NULL;
	if (successor->info.state == SM_MASTER && !ha->resigned) {
		/* It was master already, and only had to be told. */
		ha->owes_handover &= reply->error == -ETIMEDOUT;
		return;
	}
	if (!reply->error) {
		ha->owes_handover = false;
	} else {
		log_say(ha->log, LOG_WARNING, "manager " HA_GUID " %s the handover",
			successor->place.port_guid, reply->mad ? "refused" : "did not answer");
		successor->shunned_until_us = loop_now_us(ha->loop) + SHUN_S * US_PER_S;
	}
	if (ha->resigned) {
		continue_resigning(ha);
	} else if (!reply->error && ha->state == SM_STANDBY && successor->listed) {
		/* It may be too busy to say so for a long time. */
		successor->info.state = SM_MASTER;
		peer_ask_afresh(successor);
	} else if (reply->error && ha->state == SM_STANDBY) {
		ha_enter(ha, SM_DISCOVERING, "the handover failed");
		ha_want_sweep(ha, "the handover failed", true);
	}
}

/* Returns true if the survey should wait. */
static bool review_as_master(struct ha *ha)
{
	struct peer *rival = peers_best(ha, SM_MASTER);

	if (rival && (outranks_us(ha, rival) || ha_is_ignored_by(ha, &rival->info))) {
		ha_yield(ha, rival->info.guid);
		if (!ha->successor)
			hand_over(ha, rival);
		return false;
	}

	bool wait = rivals_watch(ha);
	struct peer *successor = peers_best(ha, SM_STANDBY);

	if ((ha->settled || ha->held.waiting) && !ha->successor && successor &&
	    (ha->aside || outranks_us(ha, successor)) && !ha_is_ignored_by(ha, &successor->info)) {
		ha_enter(ha, SM_STANDBY,
			 "handing over to manager " HA_GUID " (LID %u, priority %u)",
			 successor->info.guid, successor->place.lid, successor->info.priority);
		hand_over(ha, successor);
	}
	return wait;
}

static void review(struct ha *ha)
{
	struct peer *peer;

	ha->callbacks.managers_changed(ha->callbacks.context);
	if (ha->resigned) {
		continue_resigning(ha);
		return;
	}
	if (ha->state == SM_MASTER && review_as_master(ha) && ha->done) {
		if (!loop_timer_pending(ha->step_timer))
			loop_timer_start(ha->step_timer, RIVAL_POLL_MS * US_PER_MS);
		return;
	}
	LL_SEARCH_SCALAR(ha->peers, peer, awaited, true);
	if (!ha->done || peer)
		return;
	if (ha->state == SM_DISCOVERING)
		elect(ha);
	if (!ha->resigned)
		finish(ha);
}

static void on_peer_changed(struct ha *ha)
{
	review(ha);
	ha_answer_held(ha);
}

static void on_step(void *context)
{
	struct ha *ha = context;
	struct peer *peer;

	LL_FOREACH (ha->peers, peer)
		if (peer->rival_since_us && peer->listed)
			peer_ask(peer);
	review(ha);
}

/* Again and again while we outrank it: a trap can be lost, and OpenSM may never sweep unasked. */
static void remind_master(struct ha *ha)
{
	const struct peer *master = peers_best(ha, SM_MASTER);
	uint64_t now_us = loop_now_us(ha->loop);

	if (ha->state != SM_STANDBY || !master || ha_is_ignored_by(ha, &master->info))
		return;
	if (ha->notice_due_us && now_us >= ha->notice_due_us) {
		notice_send_priority(ha);
		ha->notice_due_us = 0;
	}
	if (outranks_us(ha, master))
		ha->notice_due_us = 0;
	else if (!ha->notice_due_us)
		ha->notice_due_us = now_us + NOTICE_PAUSE_S * US_PER_S;
}

static void watch_master(struct ha *ha)
{
	struct peer *master = peers_best(ha, SM_MASTER);

	if (master && ha->owes_handover && !ha->successor)
		hand_over(ha, master);
	remind_master(ha);
	if (hears_unlisted_master(ha) || worth_waiting_for(ha, SM_DISCOVERING))
		ha->polls_without_master = 0;
	/* With a short interval, the last question may not have had its time yet. */
	if (++ha->polls_without_master <= ha->settings.polling_retries || master)
		return;

	const struct peer *busy = peers_busy_master(ha);

	if (busy && ha->polls_without_master == ha->settings.polling_retries + 1)
		log_say(ha->log, LOG_WARNING,
			"manager " HA_GUID
			" (LID %u) is silent, but its port still says IsSM: it gets %" PRIu64
			" s to answer",
			busy->place.port_guid, busy->place.lid,
			ha->settings.foreign_patience_ms / 1000);
	if (busy)
		return;
	ha_enter(ha, SM_DISCOVERING, "no master has answered for %" PRIu64 " ms",
		 (uint64_t)ha->polls_without_master * ha->settings.polling_interval_ms);
	ha_want_sweep(ha, "the master is lost", true);
}

static void on_poll(void *context)
{
	struct ha *ha = context;
	struct peer *peer;

	LL_FOREACH (ha->peers, peer)
		if (peer->listed)
			peer_poll(peer);
	if (ha->state == SM_STANDBY)
		watch_master(ha);
	ha_keep_polling(ha);
}

struct ha *ha_new(struct loop *loop, struct log *log, struct mad_port *port, uint64_t port_guid,
		  const struct ha_settings *settings, const struct ha_callbacks *callbacks)
{
	struct ha *ha = lr_alloc(1, sizeof(*ha));

	ha->loop = loop;
	ha->log = log;
	ha->port = port;
	ha->guid = port_guid;
	ha->callbacks = *callbacks;
	ha->peer_changed = on_peer_changed;
	ha->state = SM_DISCOVERING;
	ha->poll_timer = loop_timer_new(loop, on_poll, ha);
	ha->step_timer = loop_timer_new(loop, on_step, ha);
	ha->held.timer = loop_timer_new(loop, ha_answer_held, ha);
	ha->settings.priority = settings->priority;
	ha_set_settings(ha, settings);
	mad_port_serve(port, MAD_SERVE_SM, (struct mad_server){ ha_serve, ha });
	return ha;
}

void ha_free(struct ha *ha)
{
	if (!ha)
		return;
	mad_port_serve(ha->port, MAD_SERVE_SM, (struct mad_server){ 0 });
	mad_cancel(ha->port, ha);
	for (size_t i = 0; i < LR_COUNT(ha->callers); i++)
		mad_cancel(ha->port, &ha->callers[i]);
	peers_free(ha);
	loop_timer_free(ha->poll_timer);
	loop_timer_free(ha->step_timer);
	loop_timer_free(ha->held.timer);
	free(ha);
}

void ha_set_settings(struct ha *ha, const struct ha_settings *settings)
{
	struct ha_settings before = ha->settings;

	if (settings->priority != ha->settings.priority && ha->state != SM_MASTER)
		ha->notice_due_us = LR_MAX(loop_now_us(ha->loop), 1);
	ha->aside &= settings->priority == ha->settings.priority;
	ha->settings = *settings;
	/* OpenSM reads 0 as "never poll", which would leave the subnet without a master. */
	if (!settings->polling_interval_ms)
		ha->settings.polling_interval_ms = HA_DEFAULT_INTERVAL_MS;
	if (ha->settings.polling_interval_ms != before.polling_interval_ms) {
		loop_timer_stop(ha->poll_timer);
		ha_start_watching(ha);
	}
	peers_judge_again(ha, &before);
	ha_keep_polling(ha);
	remind_master(ha);
}

void ha_set_foreign_m_key(struct ha *ha, uint64_t m_key)
{
	ha->foreign_m_key = m_key;
}

bool ha_has_foreign_peer(const struct ha *ha, uint64_t grace_us)
{
	const struct peer *peer;

	LL_FOREACH (ha->peers, peer)
		if (peer->listed && !peer->twin.sends_beacons &&
		    ((peer->trusted && peer->has_keys) ||
		     loop_now_us(ha->loop) - peer->found_us < grace_us))
			return true;
	return false;
}

enum sm_state ha_state(const struct ha *ha)
{
	return ha->state;
}

void ha_survey(struct ha *ha, const struct ha_peer *peers, uint32_t count,
	       void (*done)(void *context), void *context)
{
	if (ha->resigned)
		return;
	ha->done = done;
	ha->done_context = context;
	ha->settled = false;
	peers_relist(ha, peers, count);
	ha_keep_polling(ha);
	loop_timer_start(ha->step_timer, 0);
}

void ha_fabric_up(struct ha *ha)
{
	ha->settled = true;
	loop_timer_start(ha->step_timer, 0);
}

int ha_step_aside(struct ha *ha, struct lr_error *error)
{
	const struct peer *successor = peers_best(ha, SM_STANDBY);

	if (ha->state != SM_MASTER)
		return lr_fail(error, -EPERM, "this manager is %s: ask the master",
			       sm_state_name(ha->state));
	if (!successor || ha_is_ignored_by(ha, &successor->info))
		return lr_fail(error, -ENOENT, "no standby can take over: see ibsmctl status");
	if (!successor->twin.sends_beacons &&
	    sm_info_outranks(&(struct sm_info){ .guid = ha->guid }, &successor->info))
		return lr_fail(error, -EPERM,
			       "manager " HA_GUID
			       " would hand back at once: give it a priority above 0",
			       successor->info.guid);
	ha->aside = true;
	loop_timer_start(ha->step_timer, 0);
	return 0;
}

void ha_keep_rank(struct ha *ha)
{
	ha->aside &= ha->state != SM_MASTER;
}

void ha_resign(struct ha *ha, void (*done)(void *context), void *context)
{
	ha->owes_handover = ha->state == SM_MASTER;
	ha->resigned = true;
	ha->done = done;
	ha->done_context = context;
	ha_enter(ha, SM_NOT_ACTIVE, "stopping");
	loop_timer_start(ha->step_timer, 0);
}

static struct manager_record record_of(const struct sm_info *info, uint64_t guid, uint16_t lid)
{
	return (struct manager_record){
		.guid = guid,
		.lid = lid,
		.activity = info->activity,
		.priority = info->priority,
		.state = info->state,
	};
}

uint32_t ha_managers(const struct ha *ha, uint16_t local_lid, struct manager_record **records)
{
	struct sm_info own = ha_own_info(ha);
	const struct peer *peer;
	uint32_t count;

	LL_COUNT(ha->peers, peer, count);

	struct manager_record *record = *records = lr_alloc(count + 1, sizeof(*record));

	*record = record_of(&own, ha->guid, local_lid);
	record->answers = record->key_matches = record->local = true;
	record->barred =
		manager_is_left_out(ha->settings.allowed, ha->settings.allowed_count, ha->guid);
	LL_FOREACH (ha->peers, peer) {
		if (peer->claim != CLAIM_IS_SM)
			continue;
		*++record = record_of(&peer->info, peer->place.port_guid, peer->place.lid);
		record->answers = peer->answers;
		record->barred = !ha_allows(ha, peer->place.port_guid);
		record->key_matches = peer->trusted || record->barred;
	}
	return record - *records + 1;
}
