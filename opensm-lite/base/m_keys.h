/* M_Keys: our own, which follow from one secret, and those that another manager has left. */
#ifndef BASE_M_KEYS_H
#define BASE_M_KEYS_H

#include <stdbool.h>
#include <stdint.h>

enum { M_KEY_HIDES_GETS = 2 }; /* the protection level from which a Get needs the key */

struct m_key {
	uint64_t secret;
	bool per_port;	   /* no port holds the secret, and it is never sent */
	uint8_t unused[7]; /* the store compares records as bytes */
};

/* What the port with that GUID is to hold. An unknown port, GUID 0, gets no key of another's. */
uint64_t m_key_for(struct m_key key, uint64_t port_guid);

/* Keys for each port that do not follow from `m_key` alone, which hosts may have seen. */
struct m_key m_key_for_tenants(uint64_t m_key, uint64_t sm_key);

static inline bool m_key_equal(struct m_key a, struct m_key b)
{
	return a.secret == b.secret && a.per_port == b.per_port;
}

/* The key of an end port; or, with `port`, of whoever was behind that port of it or its switch. */
struct former_key {
	uint64_t port_guid;
	uint64_t m_key;
	uint8_t port;
	uint8_t unused[7];
};

void former_keys_sort(struct former_key *keys, uint32_t count);
/* Among sorted keys. 0 if there is none. */
uint64_t former_key_find(const struct former_key *keys, uint32_t count, uint64_t port_guid,
			 uint8_t port);

#endif
