/* What the ports carried in some time, and the bytes in which the history keeps that. */
#ifndef STORE_SUMS_H
#define STORE_SUMS_H

#include "model/counters.h"

/* Why a port's figures may be too low. */
enum {
	DOUBT_UNREAD = 1 << 0, /* in some round */
	DOUBT_SATURATED = 1 << 1,
	DOUBT_RESET = 1 << 2,
	DOUBT_NO_WAITS = 1 << 3, /* it has no PortXmitWait */
	DOUBT_KINDS = 4,
};

/* Each stops at INT64_MAX. */
struct port_sums {
	uint64_t bytes, waits, errors;
	uint8_t doubts;
};

/* By node GUID and port. All zero is empty. */
struct sums {
	struct node_sums *nodes;
};

void sums_clear(struct sums *sums);
const struct port_sums *sums_find(const struct sums *sums, uint64_t node_guid, uint8_t port);

/* Adds what rose from one round to a later one. */
void sums_add_rise(struct sums *sums, const struct counter_table *before,
		   const struct counter_table *after);

/* Unless `exact`, bytes and waits are rounded to within 0.05%. The caller frees the result. */
uint8_t *sums_encode(const struct sums *sums, bool exact, size_t *size);
/* False if it is malformed; a part may have been added by then. */
bool sums_add_encoded(struct sums *sums, const uint8_t *data, size_t size);

#endif
