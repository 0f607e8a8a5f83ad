/*
 * Pulls and offers. A document goes as its length, its bytes, and a seal with both GUIDs and its
 * number, so that none can be played again.
 */
#include "ha/seal.h"
#include "mad/header.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <stdlib.h>

enum { LENGTH_SIZE = 4, NAMES_SIZE = 21, DOCUMENT_SEAL_SIZE = 32 };
enum { PIECES_ASKED = 4, MOST_MISSES = 8 };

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
	seal_digest(ha, wire, size + NAMES_SIZE, digest);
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

	if (!peer || !ha_knows(ha, peer->place.port_guid) || !seal_holds(ha, request))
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
	seal_put(peer->ha, peer->place.port_guid, request.data);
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

	peer->twin.pull = (struct pull){
		peer, .document = { .kind = kind, .number = seal_draw(), .base = base }, .asked = 1
	};
	ask_for_piece(&peer->twin.pull, 0);
}

bool ha_is_pulling(const struct ha *ha, uint64_t guid)
{
	return peers_find_listed(ha, guid)->twin.pull.peer;
}
