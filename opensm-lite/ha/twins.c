/*
 * Behind SMInfo come a byte that says what follows, the fields, and a seal over all of it and the
 * receiver's GUID. A document goes as its length, its bytes, and a seal with both GUIDs and its
 * number, so that none can be played again.
 */
#include "ha/election.h"
#include "mad/header.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <sys/random.h>

enum { FORM_QUESTION = 0xa0, FORM_ANSWER = 0xb0, FORM_PULL = 0xc0, FORM_MASK = 0xf0 };
enum { SEAL_AT = 56, SEAL_SIZE = 8, LENGTH_SIZE = 4, NAMES_SIZE = 21, DOCUMENT_SEAL_SIZE = 32 };
enum { PIECES_ASKED = 4, MOST_MISSES = 8 };

static void put(uint8_t **at, int size, uint64_t value)
{
	while (size--)
		*(*at)++ = value >> 8 * size;
}

static uint64_t get(const uint8_t **at, int size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | *(*at)++;
	return value;
}

static void sign(const struct ha *ha, const uint8_t *bytes, size_t size,
		 uint8_t digest[EVP_MAX_MD_SIZE])
{
	/* The last word keeps these apart from the M_Keys that are derived from the first. */
	uint64_t key[] = { htobe64(ha->settings.configured_m_key), htobe64(ha->settings.sm_key),
			   htobe64(1) };

	if (!HMAC(EVP_sha256(), key, sizeof(key), bytes, size, digest, NULL))
		abort();
}

static void seal(const struct ha *ha, uint64_t receiver, uint8_t data[SMP_DATA_SIZE])
{
	uint8_t digest[EVP_MAX_MD_SIZE], *at = data + SEAL_AT;

	put(&at, SEAL_SIZE, receiver);
	sign(ha, data, SMP_DATA_SIZE, digest);
	memcpy(data + SEAL_AT, digest, SEAL_SIZE);
}

static bool is_sealed(const struct ha *ha, const uint8_t data[SMP_DATA_SIZE])
{
	uint8_t expected[SMP_DATA_SIZE];

	seal(ha, ha->guid, memcpy(expected, data, SMP_DATA_SIZE));
	return !CRYPTO_memcmp(expected, data, SMP_DATA_SIZE);
}

static uint8_t form_of(const uint8_t data[SMP_DATA_SIZE])
{
	return data[SM_INFO_SIZE] & FORM_MASK;
}

static uint32_t draw(void)
{
	uint32_t number = 0;

	while (!number)
		if (getrandom(&number, sizeof(number), 0) < 0 && errno != EINTR)
			abort();
	return number;
}

void ha_set_twin_hooks(struct ha *ha, const struct twin_hooks *hooks)
{
	ha->twin_hooks = *hooks;
}

static void add_beacon(struct ha *ha, uint64_t receiver, uint8_t form, uint32_t ticket,
		       uint8_t data[SMP_DATA_SIZE])
{
	struct beacon beacon = { 0 };
	uint8_t *at = data + SM_INFO_SIZE;

	ha->twin_hooks.describe(ha->twin_hooks.context, receiver, &beacon);
	*at++ |= form | beacon.flags;
	put(&at, 8, beacon.lineage.epoch);
	put(&at, 4, beacon.lineage.revision);
	put(&at, 8, beacon.lineage.promise_epoch);
	put(&at, 4, beacon.lineage.promises);
	put(&at, 2, LR_MIN(beacon.lineage.reach, UINT16_MAX));
	put(&at, 4, beacon.settings);
	put(&at, 4, ticket);
	seal(ha, receiver, data);
}

/* Anybody can name a manager's GUID, but only its port gets our questions, with the ticket. */
void twins_add_to_question(struct peer *peer, uint8_t data[SMP_DATA_SIZE])
{
	if (!peer->ha->twin_hooks.describe || !ha_allows(peer->ha, peer->place.port_guid))
		return;
	if (!peer->twin.our_ticket)
		peer->twin.our_ticket = draw();
	add_beacon(peer->ha, peer->place.port_guid, FORM_QUESTION, peer->twin.our_ticket, data);
}

void twins_add_to_answer(struct ha *ha, const uint8_t question[SMP_DATA_SIZE],
			 uint8_t data[SMP_DATA_SIZE])
{
	if (!ha->twin_hooks.describe || form_of(question) != FORM_QUESTION)
		return;
	if (is_sealed(ha, question))
		add_beacon(ha, sm_info_decode(question).guid, FORM_ANSWER, 0, data);
	else
		data[SM_INFO_SIZE] |= FORM_ANSWER;
}

void twins_hear(struct peer *peer, const uint8_t data[SMP_DATA_SIZE], bool answer)
{
	const struct twin_hooks *hooks = &peer->ha->twin_hooks;
	enum kinship kinship = form_of(data) != (answer ? FORM_ANSWER : FORM_QUESTION) ? KIN_NONE
			       : is_sealed(peer->ha, data)			       ? KIN_TWIN
							   : KIN_OTHER_KEYS;
	const uint8_t *at = data + SM_INFO_SIZE;
	struct beacon beacon = { 0 };

	if (answer)
		peer->twin.sends_beacons = kinship != KIN_NONE;
	/* Without a seal, only an answer shows who it is from. */
	if (!hooks->heard || (!answer && kinship != KIN_TWIN))
		return;
	if (kinship == KIN_TWIN) {
		beacon.flags = *at++ & (BEACON_REIGNS | BEACON_STORED | BEACON_IN_STEP);
		beacon.lineage.epoch = get(&at, 8);
		beacon.lineage.revision = get(&at, 4);
		beacon.lineage.promise_epoch = get(&at, 8);
		beacon.lineage.promises = get(&at, 4);
		beacon.lineage.reach = get(&at, 2);
		beacon.settings = get(&at, 4);
	}
	if (!answer)
		peer->twin.its_ticket = get(&at, 4);
	hooks->heard(hooks->context, peer->place.port_guid, sm_info_decode(data).state, kinship,
		     &beacon);
}

bool ha_knows(const struct ha *ha, uint64_t guid)
{
	const struct peer *peer = peers_find_listed(ha, guid);

	return peer && peer->claim != CLAIM_GONE && ha_allows(ha, guid);
}

void ha_nudge(struct ha *ha, uint64_t guid)
{
	struct peer *peer = peers_find_listed(ha, guid);

	peer->twin.nudge_due = peer->asking;
	peer_ask(peer);
}

/* `wire` has `size` bytes, and after them room for the seal. */
static void seal_document(const struct ha *ha, uint64_t sender, uint64_t receiver,
			  const struct document *document, uint8_t *wire, size_t size)
{
	uint8_t digest[EVP_MAX_MD_SIZE], *at = wire + size;

	put(&at, 8, sender);
	put(&at, 8, receiver);
	put(&at, 4, document->number);
	put(&at, 1, document->kind);
	sign(ha, wire, size + NAMES_SIZE, digest);
	memcpy(wire + size, digest, DOCUMENT_SEAL_SIZE);
}

/* In whole pieces. */
static size_t wire_size(size_t document_size)
{
	size_t size = LENGTH_SIZE + document_size + DOCUMENT_SEAL_SIZE;

	return (size + SMP_DATA_SIZE - 1) / SMP_DATA_SIZE * SMP_DATA_SIZE;
}

static void prepare_offer(struct peer *peer, struct document document)
{
	struct ha *ha = peer->ha;

	ha->twin_hooks.offer(ha->twin_hooks.context, peer->place.port_guid, &document);
	if (document.bytes && document.size <= DOCUMENT_MOST_BYTES) {
		uint8_t *wire = lr_alloc(wire_size(document.size), 1), *at = wire;

		put(&at, LENGTH_SIZE, document.size);
		memcpy(at, document.bytes, document.size);
		seal_document(ha, ha->guid, peer->place.port_guid, &document, wire,
			      LENGTH_SIZE + document.size);
		free(peer->twin.offer.bytes);
		peer->twin.offer = document;
		peer->twin.offer.bytes = wire;
	}
	free(document.bytes);
}

/* Or NULL. */
static const uint8_t *find_piece(struct ha *ha, const uint8_t request[SMP_DATA_SIZE])
{
	struct peer *peer = peers_find_listed(ha, sm_info_decode(request).guid);
	const uint8_t *at = request + SM_INFO_SIZE + 1;
	struct document asked = { .kind = get(&at, 1) ? DOCUMENT_SETTINGS : DOCUMENT_STATE };

	if (!peer || !ha_knows(ha, peer->place.port_guid) || !is_sealed(ha, request))
		return NULL;
	if (!peer->twin.our_ticket || get(&at, 4) != peer->twin.our_ticket) {
		peer_ask(peer);
		return NULL;
	}
	asked.number = get(&at, 4);
	asked.base = get(&at, 4);

	size_t offset = get(&at, 4) * SMP_DATA_SIZE;
	const struct document *offer = &peer->twin.offer;

	if (!offset && asked.number != offer->number)
		prepare_offer(peer, asked);
	return offer->bytes && asked.number == offer->number && offset < wire_size(offer->size)
		       ? offer->bytes + offset
		       : NULL;
}

bool twins_serve_pull(struct ha *ha, const struct mad_address *from, const uint8_t *mad)
{
	static const uint8_t nothing[SMP_DATA_SIZE];

	if (!ha->twin_hooks.offer || form_of(mad + SMP_DATA_OFFSET) != FORM_PULL)
		return false;

	const uint8_t *piece = find_piece(ha, mad + SMP_DATA_OFFSET);

	mad_respond_smp(ha->port, from, mad, piece ? 0 : UMAD_STATUS_INVALID_ATTR_VALUE,
			piece ? piece : nothing);
	return true;
}

static void end_pull(struct pull *pull, bool whole)
{
	struct ha *ha = pull->peer->ha;
	uint64_t guid = pull->peer->place.port_guid;
	struct document document = pull->document;
	uint8_t *wire = document.bytes, claimed[DOCUMENT_SEAL_SIZE];
	size_t size = LENGTH_SIZE + document.size;

	mad_cancel(ha->port, pull);
	*pull = (struct pull){ 0 };
	if (whole) {
		memcpy(claimed, wire + size, sizeof(claimed));
		seal_document(ha, guid, ha->guid, &document, wire, size);
		whole = !CRYPTO_memcmp(claimed, wire + size, sizeof(claimed));
	}
	document.bytes = whole ? wire + LENGTH_SIZE : NULL;
	ha->twin_hooks.pulled(ha->twin_hooks.context, guid, &document);
	free(wire);
}

static void on_piece(void *context, const struct mad_reply *reply);

enum { PIECE_AT = SM_INFO_SIZE + 14 };

static void ask_for_piece(struct pull *pull, uint32_t piece)
{
	struct peer *peer = pull->peer;
	struct sm_info own = ha_own_info(peer->ha);
	struct smp_request request = peer_request(peer, &own);
	uint8_t *at = request.data + SM_INFO_SIZE;

	/* VL15 has no flow control, so it gets no more at once than a switch does. */
	request.target = peer->place.port_guid;
	request.urgent = false;
	*at++ |= FORM_PULL;
	put(&at, 1, pull->document.kind);
	put(&at, 4, peer->twin.its_ticket);
	put(&at, 4, pull->document.number);
	put(&at, 4, pull->document.base);
	put(&at, 4, piece);
	seal(peer->ha, peer->place.port_guid, request.data);
	mad_send_smp(peer->ha->port, &request, on_piece, pull);
}

static void on_piece(void *context, const struct mad_reply *reply)
{
	struct pull *pull = context;
	struct document *document = &pull->document;
	const uint8_t *at = reply->smp->data + PIECE_AT;
	size_t piece = get(&at, 4);

	if (reply->error == -ETIMEDOUT && ++pull->misses < MOST_MISSES) {
		ask_for_piece(pull, piece);
		return;
	}
	at = reply->data;
	if (!reply->error && !piece)
		document->size = get(&at, LENGTH_SIZE);
	if (reply->error || document->size > DOCUMENT_MOST_BYTES) {
		end_pull(pull, false);
		return;
	}

	uint32_t count = wire_size(document->size) / SMP_DATA_SIZE;

	if (!piece)
		document->bytes = lr_alloc(count, SMP_DATA_SIZE);
	memcpy(document->bytes + piece * SMP_DATA_SIZE, reply->data, SMP_DATA_SIZE);
	pull->misses = 0;
	pull->received++;
	while (pull->asked < LR_MIN(count, pull->received + PIECES_ASKED))
		ask_for_piece(pull, pull->asked++);
	if (pull->received == count)
		end_pull(pull, true);
}

void ha_pull(struct ha *ha, uint64_t guid, enum document_kind kind, uint32_t base)
{
	struct peer *peer = peers_find_listed(ha, guid);

	peer->twin.pull =
		(struct pull){ peer, .document = { .kind = kind, .number = draw(), .base = base },
			       .asked = 1 };
	ask_for_piece(&peer->twin.pull, 0);
}

bool ha_is_pulling(const struct ha *ha, uint64_t guid)
{
	return peers_find_listed(ha, guid)->twin.pull.peer;
}

void twins_forget(struct peer *peer)
{
	mad_cancel(peer->ha->port, &peer->twin.pull);
	free(peer->twin.pull.document.bytes);
	free(peer->twin.offer.bytes);
}
