/* The MADs of a performance management agent. */
#ifndef PERF_PMA_H
#define PERF_PMA_H

#include "mad/transport.h"
#include "model/counters.h"

enum pma_request { PMA_CLASS_INFO, PMA_COUNTERS, PMA_WIDE_COUNTERS, PMA_CLEAR };

/* Sets of counters have a bit for each `enum counter`. */
struct pma_abilities {
	uint32_t narrow; /* those to take from PortCounters */
	uint32_t wide;	 /* and from PortCountersExtended */
};

/* `cleared` is for PMA_CLEAR, which acts on PortCounters. */
void pma_encode(uint8_t mad[MAD_SIZE], enum pma_request request, uint8_t port, uint32_t cleared);

/* For the first `count` counters. `class_info` is NULL for an agent that has none. */
struct pma_abilities pma_abilities(const uint8_t *class_info, uint32_t count);
/* What is left of them for an agent that turns out to lack PortCountersExtended. */
struct pma_abilities pma_narrowed(struct pma_abilities abilities);
/* From the ClassPortInfo in a redirection. False if it leads out of the subnet or nowhere. */
bool pma_redirect(const uint8_t *class_info, struct mad_address *to, uint16_t *pkey);

/* Of a refusal: the agent lacks the attribute, and has not merely failed this time. */
bool pma_lacks_attribute(uint16_t status);

uint8_t pma_port(const uint8_t *data);
/* As the agent counts: data in units of four bytes. */
uint64_t pma_read(const uint8_t *data, enum counter counter, bool wide);
/* Where a counter of PortCounters stops. */
uint64_t pma_ceiling(enum counter counter);

#endif
