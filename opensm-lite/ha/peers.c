/* The other managers, and the questions that we put to them. */
#include "ha/election.h"

#include <infiniband/umad_sm.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
	DEPARTED_LIMIT = 32,
	SURVEY_ROUNDS = 2, /* a master that we miss gives the subnet two */
};

static void peer_free(struct peer *peer)
{
	mad_cancel(peer->ha->port, peer);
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
	uint32_t departed = 0;

	for (struct peer **link = &ha->peers; *link;) {
		struct peer *peer = *link;

		if (!peer->listed && ++departed > DEPARTED_LIMIT && peer != ha->heir) {
			*link = peer->next;
			peer_free(peer);
		} else {
			link = &peer->next;
		}
	}
}

/* If it was silent only for want of a route, it has missed us too, and may be master by now. */
static bool was_cut_off(const struct peer *peer, const struct ha_peer *place)
{
	const struct smp_route *old = &peer->place.route;

	return !peer->answers && (old->hops != place->route.hops ||
				  memcmp(old->port, place->route.port, old->hops) != 0);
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
		LL_PREPEND(ha->peers, peer);
		ha->stranger_due_us = 0;
	}
	LL_FOREACH (ha->peers, peer) {
		const struct ha_peer *place = place_of(peer, places, count);

		/* A question on its way may be following a route that is gone. */
		if (peer->asking)
			mad_cancel(ha->port, peer);
		peer->asking = false;
		peer->awaited = place && (peer->awaited || !peer->listed ||
					  ha->state != SM_MASTER || was_cut_off(peer, place));
		peer->listed = place != NULL;
		if (peer->awaited)
			peer->misses = 0;
		if (place) {
			peer->place = *place;
			peer_ask(peer);
		} else {
			peer->answers = false;
		}
	}
	forget_departed(ha);
}

static struct smp_request request_for(const struct peer *peer, const struct sm_info *info)
{
	struct smp_request request = {
		.route = peer->place.route,
		.m_key = peer->ha->settings.m_key,
		.attribute = UMAD_SM_ATTR_SM_INFO,
		.urgent = peer->answers || peer->awaited,
	};

	sm_info_encode(info, request.data);
	return request;
}

static void on_answer(void *context, const struct mad_reply *reply)
{
	struct peer *peer = context;
	struct sm_info info = reply->error ? (struct sm_info){ 0 } : sm_info_decode(reply->data);

	peer->asking = false;
	/* Another GUID means that the route now leads elsewhere. */
	if (info.guid == peer->place.port_guid && info.state <= SM_MASTER) {
		peer->awaited = false;
		ha_heard(peer, &info);
	} else if (++peer->misses < SURVEY_ROUNDS && peer->awaited) {
		peer_ask(peer);
		return;
	} else {
		peer->awaited = false;
		peer->answers = false;
	}

	struct ha *ha = peer->ha; /* the review may forget the peer */

	ha_review(ha);
	ha_answer_held(ha);
}

/* The Get carries our own SMInfo, which lets a master reveal its key and a rival see us. */
void peer_ask(struct peer *peer)
{
	if (peer->asking)
		return;

	struct sm_info own = ha_own_info(peer->ha);
	struct smp_request request = request_for(peer, &own);

	peer->asking = true;
	mad_send_smp(peer->ha->port, &request, on_answer, peer);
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

	struct smp_request request = request_for(peer, &own);

	request.set = true;
	request.modifier = control;
	mad_send_smp(peer->ha->port, &request, done, peer->ha);
}
