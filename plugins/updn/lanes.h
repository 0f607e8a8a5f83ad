/* Destinations are worked on several at once, one in each lane of a vector. */
#ifndef UPDN_LANES_H
#define UPDN_LANES_H

#include <stdint.h>

/* Every common processor has vectors of four. Wider ones would compile badly on the rest. */
#define QUAD __attribute__((vector_size(16)))

enum { LANES = 8, QUADS = LANES / 4 };

union lanes {
	float at[LANES];
	float QUAD quad[QUADS];
};

union integer_lanes {
	uint32_t at[LANES];
	int32_t QUAD quad[QUADS];
};

#define FOR_LANES(lane) for (uint32_t lane = 0; (lane) < LANES; (lane)++)
#define FOR_QUADS(part) _Pragma("GCC unroll 2") for (uint32_t part = 0; (part) < QUADS; (part)++)

static inline void lanes_fill(union lanes *lanes, float value)
{
	FOR_LANES (lane)
		lanes->at[lane] = value;
}

/* Zero where the comparison that made `mask` failed. */
static inline float QUAD quad_where(int32_t QUAD mask, float QUAD value)
{
	return (float QUAD)(mask & (int32_t QUAD)value);
}

static inline float QUAD quad_choose(int32_t QUAD mask, float QUAD yes, float QUAD no)
{
	return (float QUAD)((mask & (int32_t QUAD)yes) | (~mask & (int32_t QUAD)no));
}

#endif
