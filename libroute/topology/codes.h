/* What PortInfo's codes stand for, on the wire and in files. An invalid one gives 0. */
#ifndef LIBROUTE_CODES_H
#define LIBROUTE_CODES_H

#include "libroute/base/base.h"

static inline uint16_t mtu_code_bytes(uint64_t code)
{
	return code >= 1 && code <= 5 ? 128 << code : 0;
}

static inline uint8_t vl_code_count(uint64_t code)
{
	return code >= 1 && code <= 5 ? LR_MIN(1 << (code - 1), 15) : 0;
}

/* The bits of a width field are not in order of width. */
static inline uint8_t widest_lanes(uint64_t mask)
{
	static const uint8_t lanes_of_bit[] = { 1, 4, 8, 12, 2 };
	uint8_t lanes = 0;

	for (uint32_t bit = 0; bit < LR_COUNT(lanes_of_bit); bit++)
		if (mask >> bit & 1)
			lanes = LR_MAX(lanes, lanes_of_bit[bit]);
	return lanes;
}

#endif
