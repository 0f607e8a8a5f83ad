/* What the searches look up in an engine's input. */
#ifndef LIBROUTE_SEARCH_FABRIC_H
#define LIBROUTE_SEARCH_FABRIC_H

#include "libroute/base/base.h"

#include <libroute/engine.h>

struct lr_search_fabric {
	uint32_t *hosts;      /* [switch] */
	uint32_t *first_port; /* [switch], into link_of_port */
	uint32_t *link_of_port;
};

struct lr_search_fabric lr_search_fabric_new(const struct lr_input *input);
void lr_search_fabric_clear(struct lr_search_fabric *fabric);

/* A host that is away keeps its place in the balance. */
static inline bool lr_is_host(const struct lr_input *input, uint32_t dest)
{
	return input->dest_kind[dest] == LR_DEST_HOST || input->dest_kind[dest] == LR_DEST_ABSENT;
}

/* The caller frees the counts. */
uint32_t *lr_hosts_by_switch(const struct lr_input *input);

/* For an entry that names a link. */
static inline uint32_t lr_link_of_entry(const struct lr_search_fabric *fabric, uint32_t sw,
					uint8_t entry)
{
	return fabric->link_of_port[fabric->first_port[sw] + entry];
}

#endif
