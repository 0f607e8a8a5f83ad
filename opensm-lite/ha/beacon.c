/* Seals, and the beacons in every question and answer. */
#include "ha/seal.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { TICKET_AT = 52, TICKET_SIZE = 4, SEAL_AT = 56, SEAL_SIZE = 8 };

void seal_digest(const struct ha *ha, const uint8_t *bytes, size_t size,
		 uint8_t digest[EVP_MAX_MD_SIZE])
{
	/* The last word keeps these apart from the M_Keys that are derived from the first. */
	uint64_t key[] = { htobe64(ha->settings.configured_m_key), htobe64(ha->settings.sm_key),
			   htobe64(1) };

	if (!HMAC(EVP_sha256(), key, sizeof(key), bytes, size, digest, NULL))
		abort();
}

void seal_put(const struct ha *ha, uint64_t receiver, uint8_t data[SMP_DATA_SIZE])
{
	uint8_t digest[EVP_MAX_MD_SIZE], *at = data + SEAL_AT;

	put(&at, SEAL_SIZE, receiver);
	seal_digest(ha, data, SMP_DATA_SIZE, digest);
	memcpy(data + SEAL_AT, digest, SEAL_SIZE);
}

bool seal_holds(const struct ha *ha, const uint8_t data[SMP_DATA_SIZE])
{
	uint8_t expected[SMP_DATA_SIZE];

	seal_put(ha, ha->guid, memcpy(expected, data, SMP_DATA_SIZE));
	return !CRYPTO_memcmp(expected, data, SMP_DATA_SIZE);
}

uint32_t seal_draw(void)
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
	put(&at, TICKET_SIZE, ticket);
	seal_put(ha, receiver, data);
}

static uint32_t ticket_of(const uint8_t data[SMP_DATA_SIZE])
{
	const uint8_t *at = data + TICKET_AT;

	return get(&at, TICKET_SIZE);
}

bool beacon_is_sealed(const struct ha *ha, const uint8_t question[SMP_DATA_SIZE])
{
	return (form_of(question) == FORM_QUESTION || form_of(question) == FORM_PULL) &&
	       seal_holds(ha, question);
}

/* Anybody can name a manager's GUID, but only its port gets our questions, with the ticket. */
void beacon_add_to_question(struct peer *peer, uint8_t data[SMP_DATA_SIZE])
{
	if (!peer->ha->twin_hooks.describe || !ha_allows(peer->ha, peer->place.port_guid))
		return;
	if (!peer->twin.our_ticket)
		peer->twin.our_ticket = seal_draw();
	add_beacon(peer->ha, peer->place.port_guid, FORM_QUESTION, peer->twin.our_ticket, data);
}

void beacon_add_to_answer(struct ha *ha, const uint8_t question[SMP_DATA_SIZE], bool heeded,
			  uint8_t data[SMP_DATA_SIZE])
{
	uint64_t asker = sm_info_decode(question).guid;

	if (!ha->twin_hooks.describe || form_of(question) != FORM_QUESTION || !ha_allows(ha, asker))
		return;
	if (heeded && seal_holds(ha, question))
		add_beacon(ha, asker, FORM_ANSWER, ticket_of(question), data);
	else if (ha_accepts_key(ha, sm_info_decode(question).key))
		data[SM_INFO_SIZE] |= FORM_ANSWER;
	else
		data[SM_INFO_SIZE] |= FORM_REFUSAL;
}

bool beacon_answers(const struct peer *peer, const uint8_t data[SMP_DATA_SIZE])
{
	return form_of(data) == FORM_ANSWER && ticket_of(data) == peer->twin.our_ticket &&
	       seal_holds(peer->ha, data);
}

void beacon_hear(struct peer *peer, const uint8_t data[SMP_DATA_SIZE], bool answer)
{
	const struct twin_hooks *hooks = &peer->ha->twin_hooks;
	bool sealed = answer ? beacon_answers(peer, data)
			     : form_of(data) == FORM_QUESTION && seal_holds(peer->ha, data);
	bool of_our_kind = form_of(data) == FORM_ANSWER || form_of(data) == FORM_REFUSAL;
	enum kinship kinship = sealed ? KIN_TWIN : of_our_kind ? KIN_OTHER_KEYS : KIN_NONE;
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
		peer->twin.its_ticket = ticket_of(data);
	/* One that has no say is nobody's master, whatever it claims. */
	hooks->heard(hooks->context, peer->place.port_guid,
		     peer->trusted || kinship == KIN_TWIN ? sm_info_decode(data).state
							  : SM_NOT_ACTIVE,
		     kinship, &beacon);
}
