/*
 * What twins put behind SMInfo: a byte that says what follows, the fields, and a seal over all of
 * it and the receiver's GUID.
 */
#ifndef HA_SEAL_H
#define HA_SEAL_H

#include "ha/election.h"

#include <openssl/evp.h>

enum {
	FORM_QUESTION = 0xa0,
	FORM_ANSWER = 0xb0,
	FORM_PULL = 0xc0,
	FORM_REFUSAL = 0xd0, /* an answer with nothing behind it: the asker lacks our SM_Key */
	FORM_MASK = 0xf0,
};

static inline void put(uint8_t **at, int size, uint64_t value)
{
	while (size--)
		*(*at)++ = value >> 8 * size;
}

static inline uint64_t get(const uint8_t **at, int size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | *(*at)++;
	return value;
}

static inline uint8_t form_of(const uint8_t data[SMP_DATA_SIZE])
{
	return data[SM_INFO_SIZE] & FORM_MASK;
}

void seal_digest(const struct ha *ha, const uint8_t *bytes, size_t size,
		 uint8_t digest[EVP_MAX_MD_SIZE]);
void seal_put(const struct ha *ha, uint64_t receiver, uint8_t data[SMP_DATA_SIZE]);
bool seal_holds(const struct ha *ha, const uint8_t data[SMP_DATA_SIZE]);
/* A random number that is not 0. */
uint32_t seal_draw(void);

#endif
