#include "base/m_keys.h"

#include <endian.h>
#include <openssl/hmac.h>
#include <stdlib.h>

/* Fabrics hold these keys, and managers of all versions must agree on them: never change this. */
static uint64_t derive(uint64_t secret, uint64_t more_secret, uint64_t number)
{
	/* Padding with 0 changes nothing in an HMAC, and FIPS mode may refuse a shorter key. */
	uint64_t key[] = { htobe64(secret), htobe64(more_secret) }, text = htobe64(number);
	uint64_t digest[EVP_MAX_MD_SIZE / sizeof(uint64_t)];

	if (!HMAC(EVP_sha256(), key, sizeof(key), (const uint8_t *)&text, sizeof(text),
		  (uint8_t *)digest, NULL))
		abort();
	return digest[0] ? be64toh(digest[0]) : 1;
}

uint64_t m_key_for(struct m_key key, uint64_t port_guid)
{
	if (!key.per_port)
		return key.secret;
	return port_guid ? derive(key.secret, 0, port_guid) : 0;
}

struct m_key m_key_for_tenants(uint64_t m_key, uint64_t sm_key)
{
	return (struct m_key){ .secret = derive(m_key, sm_key, 0), .per_port = true };
}

static int compare(const void *first, const void *second)
{
	const struct former_key *a = first, *b = second;

	if (a->port_guid != b->port_guid)
		return a->port_guid < b->port_guid ? -1 : 1;
	return a->port - b->port;
}

void former_keys_sort(struct former_key *keys, uint32_t count)
{
	if (count)
		qsort(keys, count, sizeof(*keys), compare);
}

uint64_t former_key_find(const struct former_key *keys, uint32_t count, uint64_t port_guid,
			 uint8_t port)
{
	struct former_key wanted = { .port_guid = port_guid, .port = port };
	const struct former_key *found =
		count ? bsearch(&wanted, keys, count, sizeof(*keys), compare) : NULL;

	return found ? found->m_key : 0;
}
