/* The other managers, and the questions that we put to them. */
#include "ha/seal.h"

#include "mad/attributes.h"

#include <infiniband/umad_sm.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
	SILENT_PEER_POLLS = 16, /* a silent peer is asked only at every such poll */
	SURVEY_ROUNDS = 2,	/* a master that we miss gives the subnet two */
};

static void peer_free(struct peer *peer)
{
	mad_cancel(peer->ha->port, peer);
	mad_cancel(peer->ha->port, &peer->twin.pull);
	free(peer->twin.pull.document.bytes);
	free(peer->twin.offer.bytes);
	free(peer);
}

void peers_free(struct ha *ha)
{
	struct peer *peer, *next;

	LL_FOREACH_SAFE (ha->peers, peer, next)
		peer_free(peer);
}

static struct peer *find(const struct ha *ha, uint64_t guid)
{
	struct peer *peer;

	LL_SEARCH_SCALAR(ha->peers, peer, place.port_guid, guid);
	return peer;
}

struct peer *peers_find_listed(const struct ha *ha, uint64_t guid)
{
	struct peer *peer = find(ha, guid);

	return peer && peer->listed ? peer : NULL;
}

struct peer *peers_best(const struct ha *ha, enum sm_state state)
{
	uint64_t now_us = loop_now_us(ha->loop);
	struct peer *peer, *best = NULL;

	LL_FOREACH (ha->peers, peer) {
		if (!peer->answers || !peer->trusted || peer->info.state != state)
			continue;
		if (state != SM_MASTER && now_us < peer->shunned_until_us)
			continue;
		if (!best || sm_info_outranks(&peer->info, &best->info))
			best = peer;
	}
	return best;
}

/* Such a master shows the M_Key to every port with IsSM, and its standbys never poll us. */
static bool master_is_no_twin(const struct ha *ha)
{
	const struct peer *master = peers_best(ha, SM_MASTER);

	/* A twin that does not allow us sends no beacon either, but withholds the key. */
	return master && master->info.key == ha->settings.sm_key && master->has_keys &&
	       !master->twin.sends_beacons;
}

static bool may_see_keys(const struct peer *peer)
{
	const struct ha *ha = peer->ha;

	if (ha->settings.allowed_count)
		return ha_allows(ha, peer->place.port_guid);
	return !ha->settings.keys_are_private || peer->has_keys ||
	       (!ha->settings.m_key.per_port && master_is_no_twin(ha));
}

/* OpenSM and version 1.0.0 show the SM_Key only in answer to the M_Key. */
static bool may_see_m_key(const struct peer *peer)
{
	return may_see_keys(peer) ||
	       (peer->place.named_under_m_key && !peer->ha->settings.allowed_count);
}

/* Any port can say that it is. */
static bool could_be_master(const struct peer *peer)
{
	return peer->place.named_master || may_see_m_key(peer);
}

/* OpenSM answers nothing while it routes, which on a large fabric takes tens of seconds. */
static bool may_be_busy(const struct peer *peer)
{
	const struct ha *ha = peer->ha;

	if (peer->answers || peer->ours || peer->claim != CLAIM_IS_SM ||
	    (peer->info.guid && !peer->trusted) || !ha_allows(ha, peer->place.port_guid))
		return false;
	return (peer->info.state == SM_MASTER || (peer->own_sm_lid && could_be_master(peer))) &&
	       loop_now_us(ha->loop) - peer->heard_us <
		       ha->settings.foreign_patience_ms * US_PER_MS;
}

struct peer *peers_busy_master(const struct ha *ha)
{
	struct peer *peer = ha->peers;

	while (peer && !may_be_busy(peer))
		peer = peer->next;
	return peer;
}

static void set_claim(struct peer *peer, enum claim claim)
{
	if (claim == CLAIM_GONE && peer->claim != CLAIM_GONE) {
		rivals_note_departure(peer);
		/* The next manager on that port may be any other. */
		peer->info = (struct sm_info){ 0 };
		peer->answers = peer->trusted = peer->ours = peer->own_sm_lid = false;
		peer->twin.our_ticket = 0;
	} else if (claim == CLAIM_IS_SM && peer->claim == CLAIM_GONE) {
		peer->found_us = peer->heard_us = loop_now_us(peer->ha->loop);
	}
	if (claim != CLAIM_UNREACHABLE || peer->claim != CLAIM_GONE)
		peer->claim = claim;
	peer->has_keys &= claim == CLAIM_IS_SM;
	peer->place.named_under_m_key &= claim == CLAIM_IS_SM;
}

static void judge(struct peer *peer)
{
	bool allowed = ha_allows(peer->ha, peer->place.port_guid);

	if (!allowed && !peer->denounced)
		log_say(peer->ha->log, LOG_ERR,
			"manager " HA_GUID " (LID %u) is not in allowed_sm_guids, and is ignored: "
			"stop it, or add its port",
			peer->place.port_guid, peer->place.lid);
	peer->denounced = !allowed;
	peer->trusted &= allowed;
}

void peers_judge_again(struct ha *ha, const struct ha_settings *before)
{
	bool new_keys = ha->settings.sm_key != before->sm_key ||
			ha->settings.configured_m_key != before->configured_m_key;
	struct peer *peer;

	if (new_keys)
		ha->unlisted_key_holder = ha->foreign_until_us = 0;
	LL_FOREACH (ha->peers, peer) {
		peer->has_keys &= !new_keys;
		peer->place.named_under_m_key &= m_key_equal(ha->settings.m_key, before->m_key);
		judge(peer);
		/* A twin must learn of the keys for tenants before any port depends on them. */
		if (peer->listed && before->coming_m_key.secret &&
		    m_key_equal(ha->settings.m_key, before->coming_m_key))
			peer_ask_afresh(peer);
	}
}

void peers_note_key_holder(struct ha *ha, uint64_t guid)
{
	struct peer *peer = peers_find_listed(ha, guid);

	if (!peer) {
		ha->unlisted_key_holder = guid;
	} else if (!peer->has_keys) {
		peer->has_keys = true;
		peer_ask_afresh(peer);
	}
}

static const struct ha_peer *place_of(const struct peer *peer, const struct ha_peer *places,
				      uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (places[i].port_guid == peer->place.port_guid)
			return &places[i];
	return NULL;
}

static void forget_departed(struct ha *ha)
{
	for (struct peer **link = &ha->peers; *link;) {
		struct peer *peer = *link;

		if (!peer->listed && peer != ha->successor) {
			*link = peer->next;
			peer_free(peer);
		} else {
			link = &peer->next;
		}
	}
}

static bool is_same_route(const struct smp_route *one, const struct smp_route *other)
{
	return one->hops == other->hops && !memcmp(one->port, other->port, one->hops);
}

static void relist(struct peer *peer, const struct ha_peer *place)
{
	bool rerouted = !place || !is_same_route(&peer->place.route, &place->route);

	/* If it was silent only for want of a route, it has missed us too, and may be master. */
	peer->awaited = place && (peer->awaited || !peer->listed || peer->ha->state != SM_MASTER ||
				  (rerouted && !peer->answers));
	peer->listed = place != NULL;
	/* A question on its way may be following a route that is gone. */
	if (peer->asking && (rerouted || peer->awaited || !peer->answers)) {
		mad_cancel(peer->ha->port, peer);
		peer->asking = false;
	}
	if (!place) {
		set_claim(peer, CLAIM_GONE);
		return;
	}
	if (peer->awaited) {
		/* A silence behind a port that answers has used up a round. */
		peer->misses = peer->misses && !rerouted && peer->claim == CLAIM_IS_SM;
		set_claim(peer, CLAIM_IS_SM);
	}
	peer->place = *place;
	peer->has_keys |= place->port_guid == peer->ha->unlisted_key_holder;
	judge(peer);
	peer_ask(peer);
}

void peers_relist(struct ha *ha, const struct ha_peer *places, uint32_t count)
{
	struct peer *peer;

	for (uint32_t i = 0; i < count; i++) {
		if (places[i].port_guid == ha->guid || find(ha, places[i].port_guid))
			continue;
		peer = lr_alloc(1, sizeof(*peer));
		peer->ha = ha;
		peer->place = places[i];
		peer->claim = CLAIM_GONE;
		peer->ours = peer->place.port_guid == ha->unlisted_master;
		if (peer->ours)
			ha->unlisted_master = 0;
		LL_PREPEND(ha->peers, peer);
		ha->stranger_due_us = 0;
	}
	LL_FOREACH (ha->peers, peer)
		relist(peer, place_of(peer, places, count));
	if (peers_find_listed(ha, ha->unlisted_key_holder))
		ha->unlisted_key_holder = 0;
	forget_departed(ha);
}

static uint64_t m_key_of(const struct peer *peer)
{
	return peer->place.foreign_m_key
		       ? peer->place.foreign_m_key
		       : m_key_for(peer->ha->settings.m_key, peer->place.port_guid);
}

struct smp_request peer_request(const struct peer *peer, const struct sm_info *info)
{
	struct smp_request request = {
		.route = peer->place.route,
		.attribute = UMAD_SM_ATTR_SM_INFO,
		.urgent = peer->answers || peer->awaited,
	};
	struct sm_info shown = *info;

	if (may_see_m_key(peer))
		request.m_key = m_key_of(peer);
	if (!may_see_keys(peer))
		shown.key = 0;
	sm_info_encode(&shown, request.data);
	return request;
}

/* The review may forget any peer. */
static void conclude(struct ha *ha)
{
	ha->peer_changed(ha);
}

static void on_port_info(void *context, const struct mad_reply *reply)
{
	struct peer *peer = context;
	struct port_info port;

	if (!reply->error) {
		port_info_decode(reply->data, NULL, &port);
		peer->own_sm_lid = port.settings.lid && port.settings.lid == port.settings.sm_lid;
		set_claim(peer, port.capabilities & PORT_IS_SM ? CLAIM_IS_SM : CLAIM_GONE);
	} else if (!peer->awaited) {
		/* Otherwise the discovery has only just read it. */
		set_claim(peer, CLAIM_UNREACHABLE);
	}
	peer->asking = peer->awaited = false;
	conclude(peer->ha);
}

/* Tells a manager that is gone from one that is slow. */
static void ask_port(struct peer *peer)
{
	struct smp_request request = { .route = peer->place.route,
				       .m_key = m_key_of(peer),
				       .attribute = UMAD_SM_ATTR_PORT_INFO,
				       .urgent = peer->awaited };

	peer->asking = true;
	mad_send_smp(peer->ha->port, &request, on_port_info, peer);
}

/* After a silence, or with a count that has started again, this may be another program. */
static bool may_be_replaced(const struct peer *peer, const struct sm_info *info)
{
	const struct ha *ha = peer->ha;

	return peer->info.guid && (!peer->answers || info->activity < peer->info.activity) &&
	       loop_now_us(ha->loop) - peer->called_us > HA_DEFAULT_INTERVAL_MS * US_PER_MS;
}

static void note_answer(struct peer *peer, const struct sm_info *info)
{
	struct ha *ha = peer->ha;
	/* A master may show its key to none but another master, and is not to be fought for it. */
	bool withheld = !info->key && info->state == SM_MASTER &&
			(ha->state != SM_MASTER || !ha_allows(ha, ha->guid)) &&
			could_be_master(peer);
	bool allowed = ha_allows(ha, info->guid);
	bool trusted = allowed && (ha_accepts_key(ha, info->key) || withheld);
	bool news = !peer->info.guid || peer->trusted || peer->info.state != info->state;

	if (allowed && !trusted && news && info->state != SM_DISCOVERING)
		log_say(ha->log, info->state == SM_MASTER ? LOG_ERR : LOG_WARNING,
			"manager " HA_GUID " (LID %u) has another SM_Key and %s: stop it, or give "
			"both the same sm_key",
			info->guid, peer->place.lid,
			info->state == SM_MASTER ? "acts as master, so it may overwrite our work"
						 : "cannot take over");
	peer->info = *info;
	peer->trusted = trusted;
	peer->has_keys |= info->key == ha->settings.sm_key;
	peer->answers = true;
	peer->own_sm_lid = false;
	peer->claim = CLAIM_IS_SM;
	peer->heard_us = loop_now_us(ha->loop);
	peer->misses = 0;
	if (trusted && info->state == SM_MASTER) {
		ha->polls_without_master = 0;
		ha->leaderless_since_us = 0;
	}
}

/* What an answer says of its sender's SM_Key, beyond the field. */
static void infer_key(struct peer *peer, const uint8_t data[SMP_DATA_SIZE], struct sm_info *info)
{
	struct ha *ha = peer->ha;

	/* It has some key, and so will not yield to us. */
	if (!ha->settings.sm_key && form_of(data) == FORM_REFUSAL)
		info->key = UINT64_MAX;
	if (!ha->settings.keys_are_private)
		return;
	if (beacon_answers(peer, data))
		info->key = ha->settings.sm_key;
	else if (info->key == ha->settings.sm_key && !form_of(data))
		ha_note_foreign_manager(ha);
}

static void on_answer(void *context, const struct mad_reply *reply)
{
	struct peer *peer = context;
	struct sm_info info = reply->error ? (struct sm_info){ 0 } : sm_info_decode(reply->data);

	peer->asking = false;
	if (info.guid == peer->place.port_guid && info.state <= SM_MASTER) {
		peer->awaited = false;
		peer->ours &= info.state != SM_NOT_ACTIVE && !may_be_replaced(peer, &info);
		rivals_note_answer(peer);
		infer_key(peer, reply->data, &info);
		note_answer(peer, &info);
		beacon_hear(peer, reply->data, true);
		if (peer->twin.nudge_due)
			peer_ask(peer);
	} else if (++peer->misses < SURVEY_ROUNDS && peer->awaited) {
		peer_ask(peer);
		return;
	} else if (info.guid && info.guid != peer->place.port_guid) {
		/* The route now leads elsewhere. */
		peer->awaited = peer->answers = false;
		set_claim(peer, CLAIM_UNREACHABLE);
	} else {
		peer->answers = false;
		ask_port(peer);
	}
	conclude(peer->ha);
}

/* The Get carries our own SMInfo, which lets a master reveal its key and a rival see us. */
void peer_ask(struct peer *peer)
{
	if (peer->asking)
		return;

	struct sm_info own = ha_own_info(peer->ha);
	struct smp_request request = peer_request(peer, &own);

	beacon_add_to_question(peer, request.data);
	peer->asking = true;
	peer->twin.nudge_due = false;
	peer->polls_unasked = 0;
	mad_send_smp(peer->ha->port, &request, on_answer, peer);
}

/* Questions pile up before a manager that is stuck, but its port answers without it. */
void peer_poll(struct peer *peer)
{
	if (peer->misses <= peer->ha->settings.polling_retries ||
	    ++peer->polls_unasked >= SILENT_PEER_POLLS)
		peer_ask(peer);
	else if (peer->claim == CLAIM_IS_SM && !peer->asking)
		ask_port(peer);
}

void peer_ask_afresh(struct peer *peer)
{
	mad_cancel(peer->ha->port, peer);
	peer->asking = false;
	peer_ask(peer);
}

void peer_command(struct peer *peer, enum sm_control control,
		  void (*done)(void *ha, const struct mad_reply *reply))
{
	struct sm_info own = ha_own_info(peer->ha);

	/*
	 * The sender must be in the state that it acts for. We change state first, so that two
	 * masters never overlap, and so name the one that we have just left.
	 */
	own.state = control == SM_ACKNOWLEDGE ? SM_STANDBY : SM_MASTER;

	struct smp_request request = peer_request(peer, &own);

	beacon_add_to_question(peer, request.data);
	request.set = true;
	request.modifier = control;
	mad_send_smp(peer->ha->port, &request, done, peer->ha);
}
