/* Answers SMInfo, and obeys the commands of a master that knows the SM_Key. */
#include "ha/election.h"

#include "mad/header.h"

enum {
	/* A manager that starts raises trap 144, which should get there first. */
	STRANGER_GRACE_S = 2,
	STRANGER_PAUSE_S = 30,
	HOLD_MS = 100, /* half of the usual timeout */
	/* A caller that is no manager may never answer. This spans one of its retries, not all. */
	CALLER_WAIT_MS = 400,
};

static bool has_a_say(const struct ha *ha, const struct sm_info *sender)
{
	return ha_accepts_key(ha, sender->key) && ha_allows(ha, sender->guid);
}

static bool may_obey(const struct ha *ha, uint32_t control, const struct sm_info *sender)
{
	if (!has_a_say(ha, sender) || ha->resigned)
		return false;
	if (control == SM_ACKNOWLEDGE)
		return true;
	if (sender->state != SM_MASTER)
		return false;
	switch (control) {
	case SM_HANDOVER:
		/* Also while discovering: the sender steps down whatever we say. */
		return ha->state != SM_NOT_ACTIVE;
	case SM_DISABLE:
	case SM_GO_STANDBY:
		return ha->state == SM_STANDBY || ha->state == SM_NOT_ACTIVE;
	case SM_DISCOVER:
		return ha->state == SM_STANDBY || ha->state == SM_DISCOVERING;
	default:
		return false;
	}
}

static void take_over(struct ha *ha, const struct sm_info *sender)
{
	struct peer *peer = peers_find_listed(ha, sender->guid);

	/* What we know of it is out of date, and so is any answer on its way. */
	if (peer) {
		peer->answers = peer->own_sm_lid = false;
		peer->info.state = SM_STANDBY;
		peer->heard_us = loop_now_us(ha->loop);
		peer->rival_since_us = 0;
		peer_command(peer, SM_ACKNOWLEDGE, NULL);
		peer_ask_afresh(peer);
	}
	ha->settled = false;
	ha_enter(ha, SM_MASTER, "manager " HA_GUID " handed over", sender->guid);
	ha_want_sweep(ha, "another manager handed over", true);
}

static void obey(struct ha *ha, uint32_t control, const struct sm_info *sender)
{
	if (control == SM_HANDOVER) {
		take_over(ha, sender);
	} else if (control == SM_DISABLE || control == SM_GO_STANDBY) {
		ha_enter(ha, control == SM_DISABLE ? SM_NOT_ACTIVE : SM_STANDBY,
			 "manager " HA_GUID " said so", sender->guid);
	} else if (control == SM_DISCOVER) {
		ha_enter(ha, SM_DISCOVERING, "manager " HA_GUID " said so", sender->guid);
		ha_want_sweep(ha, "the master asked for a discovery", true);
	}
}

static void look_for_stranger(struct ha *ha)
{
	uint64_t now_us = loop_now_us(ha->loop);

	if (!ha->stranger_due_us) {
		ha->stranger_due_us = now_us + STRANGER_GRACE_S * US_PER_S;
	} else if (now_us >= ha->stranger_due_us) {
		ha->stranger_due_us = now_us + STRANGER_PAUSE_S * US_PER_S;
		ha_want_sweep(ha, "an unknown manager is polling us", false);
	}
}

/* Another opensm-lite describes itself in its Get, so a merge needs only one side to notice. */
static void note_caller(struct ha *ha, const struct sm_info *caller)
{
	struct sm_info own = ha_own_info(ha);
	struct peer *peer = peers_find_listed(ha, caller->guid);

	if (peer) {
		peer->ours = true;
		peer->called_us = loop_now_us(ha->loop);
		if (!peer->answers || peer->info.state != caller->state)
			peer_ask(peer);
	} else if (caller->state == SM_MASTER) {
		ha->unlisted_master = caller->guid;
		ha->unlisted_master_until_us = loop_now_us(ha->loop) + ha_patience_us(ha);
	}
	if (ha->state != SM_MASTER || caller->state != SM_MASTER) {
		if (!peer)
			look_for_stranger(ha);
		return;
	}

	bool outranked = sm_info_outranks(caller, &own) || ha_is_ignored_by(ha, caller);

	if (outranked)
		ha_yield(ha, caller->guid);
	/* A lesser one yields to our answer, before we could see for ourselves that it was master.
	 */
	if (!peer || (!outranked && !peer->rival_since_us))
		ha_want_sweep(ha, "another master has appeared", true);
}

static uint16_t status_for(const struct ha *ha, const struct umad_smp *smp,
			   const struct sm_info *sender)
{
	if (smp->base_version != UMAD_BASE_VERSION || smp->class_version != 1)
		return UMAD_STATUS_BAD_VERSION;
	if (smp->method != UMAD_METHOD_GET && smp->method != UMAD_METHOD_SET)
		return UMAD_STATUS_METHOD_NOT_SUPPORTED;
	if (be16toh(smp->attr_id) != UMAD_SM_ATTR_SM_INFO)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	if (smp->method == UMAD_METHOD_SET && !may_obey(ha, be32toh(smp->attr_mod), sender))
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	return 0;
}

/* OpenSM asks by directed route, and does not say who it is. */
static bool is_anonymous_poll(const uint8_t *mad)
{
	struct umad_hdr header = mad_header(mad);

	return header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
	       header.method == UMAD_METHOD_GET &&
	       be16toh(header.attr_id) == UMAD_SM_ATTR_SM_INFO &&
	       !sm_info_decode(mad + SMP_DATA_OFFSET).guid;
}

static bool is_our_m_key(const struct ha *ha, uint64_t key)
{
	return key == m_key_for(ha->settings.m_key, ha->guid) || (key && key == ha->foreign_m_key);
}

/*
 * OpenSM shows no key when it asks, yet ignores a manager that does not show the same. Where it
 * runs, it gives the key to whoever has the M_Key, so nothing is lost if we do too.
 */
static bool m_key_earns_sm_key(const struct ha *ha, const uint8_t *mad)
{
	return !ha->settings.keys_are_private ||
	       (is_anonymous_poll(mad) && loop_now_us(ha->loop) < ha->foreign_until_us);
}

static void answer(struct ha *ha, const struct mad_address *from, const uint8_t *mad)
{
	uint8_t data[SMP_DATA_SIZE];
	struct umad_smp smp;

	memcpy(&smp, mad, sizeof(smp));

	bool get = smp.method == UMAD_METHOD_GET;
	uint64_t key = be64toh(smp.mkey);

	if (key && key == m_key_for(ha->settings.coming_m_key, ha->guid))
		ha->callbacks.m_key_shown(ha->callbacks.context);

	bool private = ha->settings.keys_are_private;
	/* A twin may not know our port's key. Any port with IsSM is sent seals: none has a say. */
	bool sealed = private && beacon_is_sealed(ha, smp.data);
	bool has_m_key = sealed || !ha->settings.m_key.secret || is_our_m_key(ha, key);
	bool has_former = key && key == m_key_for(ha->settings.former_m_key, ha->guid);

	if (!has_m_key &&
	    (!get || (!has_former && ha->settings.m_key_protection >= M_KEY_HIDES_GETS)))
		return;
	ha->answers_given++;

	struct sm_info sender = sm_info_decode(smp.data);
	struct sm_info own = ha_own_info(ha);
	uint16_t status = status_for(ha, &smp, &sender);
	bool heeded = !status && has_m_key && sender.guid && sender.guid != ha->guid &&
		      has_a_say(ha, &sender);
	struct peer *peer = heeded ? peers_find_listed(ha, sender.guid) : NULL;

	if (heeded && get && twins_serve_pull(ha, from, mad))
		return;
	if (peer)
		beacon_hear(peer, smp.data, false);

	bool earned = ha_accepts_key(ha, sender.key) ? has_m_key || has_former
						     : has_m_key && m_key_earns_sm_key(ha, mad);

	if (status || !earned || (sender.guid && !ha_allows(ha, sender.guid)))
		own.key = 0;
	sm_info_encode(&own, data);
	beacon_add_to_answer(ha, smp.data, heeded || sealed, data);
	mad_respond_smp(ha->port, from, mad, status, data);
	if (status || !has_m_key)
		return;
	if (private && heeded)
		peers_note_key_holder(ha, sender.guid);
	if (!get)
		obey(ha, be32toh(smp.attr_mod), &sender);
	else if (heeded && ha->state != SM_NOT_ACTIVE)
		note_caller(ha, &sender);
}

void ha_answer_held(void *context)
{
	struct ha *ha = context;

	if (!ha->held.waiting)
		return;
	ha->held.waiting = false;
	loop_timer_stop(ha->held.timer);
	answer(ha, &ha->held.from, ha->held.mad);
}

/* Returns whether the poll may be a better manager's, and asks those that are known to be. */
static bool look_for_successor(struct ha *ha)
{
	struct sm_info own = ha_own_info(ha);
	bool knows_any = false, asked = false;

	for (struct peer *peer = ha->peers; peer; peer = peer->next) {
		knows_any |= peer->answers;
		if (peer->answers && peer->trusted && peer->info.state != SM_NOT_ACTIVE &&
		    sm_info_outranks(&peer->info, &own)) {
			peer_ask_afresh(peer);
			asked = true;
		}
	}
	return asked || !knows_any;
}

/*
 * A better manager polls us as soon as it stands by. Before we tell it that we are master, we take
 * a moment to find it and hand over. Otherwise OpenSM sends a trap to ask for that, and on ibsim,
 * which drops the TrapRepress, it never sweeps again.
 */
static void answer_or_hold(struct ha *ha, const struct mad_address *from, const uint8_t *mad)
{
	if (ha->state != SM_MASTER || ha->held.waiting || !is_anonymous_poll(mad) ||
	    !look_for_successor(ha)) {
		answer(ha, from, mad);
		return;
	}
	ha->held.waiting = true;
	ha->held.from = *from;
	memcpy(ha->held.mad, mad, MAD_SIZE);
	loop_timer_start(ha->held.timer, HOLD_MS * US_PER_MS);
}

/* The keys may have been changed since the caller showed one. */
static void on_caller_found(void *context, const struct mad_reply *reply)
{
	struct caller *caller = context;
	struct ha *ha = caller->ha;

	caller->ha = NULL;
	if (!reply->error && is_our_m_key(ha, reply->smp->m_key) &&
	    sm_info_decode(reply->data).key == ha->settings.sm_key) {
		ha_note_foreign_manager(ha);
		peers_note_key_holder(ha, sm_info_decode(reply->data).guid);
	}
	if (caller->waiting)
		answer_or_hold(ha, &caller->from, caller->mad);
}

/* Asks who has shown the M_Key without a name, back along the way that it came. */
static void find_caller(struct ha *ha, const struct mad_address *from, const struct umad_smp *smp,
			bool waiting)
{
	struct sm_info own = ha_own_info(ha);
	struct smp_request request = { .route.hops = smp->hop_cnt,
				       .m_key = be64toh(smp->mkey),
				       .attribute = UMAD_SM_ATTR_SM_INFO,
				       .timeout_ms = CALLER_WAIT_MS,
				       .once = true,
				       .urgent = waiting };
	struct caller *caller = ha->callers;

	while (caller->ha)
		if (++caller == ha->callers + MOST_CALLERS_SOUGHT)
			return;
	*caller = (struct caller){ ha, *from, .waiting = waiting };
	memcpy(caller->mad, smp, MAD_SIZE);
	for (uint8_t hop = 0; hop < smp->hop_cnt; hop++)
		request.route.port[hop] = smp->return_path[smp->hop_cnt - hop];
	own.key = 0;
	sm_info_encode(&own, request.data);
	mad_send_smp(ha->port, &request, on_caller_found, caller);
}

void ha_serve(void *context, const struct mad_address *from, const uint8_t *mad, size_t length)
{
	struct ha *ha = context;
	struct umad_smp smp;

	(void)length;
	memcpy(&smp, mad, sizeof(smp));

	bool may_be_opensm = ha->settings.keys_are_private && is_anonymous_poll(mad) &&
			     is_our_m_key(ha, be64toh(smp.mkey)) && smp.hop_cnt &&
			     smp.hop_cnt <= SMP_MAX_HOPS;
	/* It would take an answer without the key for a stranger's, but repeats a lost poll. */
	bool waits = may_be_opensm && !m_key_earns_sm_key(ha, mad);

	if (!waits)
		answer_or_hold(ha, from, mad);
	if (may_be_opensm)
		find_caller(ha, from, &smp, waits);
}
