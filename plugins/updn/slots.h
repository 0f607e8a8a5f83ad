/* Destinations are worked on several at once, one in each slot of a vector. */
#ifndef UPDN_SLOTS_H
#define UPDN_SLOTS_H

#include <stdint.h>

/* Every common processor has vectors of four. Wider ones would compile badly on the rest. */
#define QUAD __attribute__((vector_size(16)))

enum { SLOTS = 8, QUADS = SLOTS / 4 };

union slots {
	float at[SLOTS];
	float QUAD quad[QUADS];
};

union integer_slots {
	uint32_t at[SLOTS];
	int32_t QUAD quad[QUADS];
};

#define FOR_SLOTS(slot) for (uint32_t slot = 0; (slot) < SLOTS; (slot)++)
#define FOR_QUADS(part) _Pragma("GCC unroll 2") for (uint32_t part = 0; (part) < QUADS; (part)++)

static inline void slots_fill(union slots *slots, float value)
{
	FOR_SLOTS(slot)
	slots->at[slot] = value;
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
