#include "base/m_keys.h"

#include <stdlib.h>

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
