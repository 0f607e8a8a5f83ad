/* A table that a device holds and that SMPs move in 64-byte blocks: LFT, MFT, P_Keys. */
#ifndef MODEL_BLOCKS_H
#define MODEL_BLOCKS_H

#include "mad/port.h"

struct blocks {
	uint8_t *data; /* a block that is not known keeps what it was last known to hold */
	bool *known;
	uint32_t count;
};

/* New blocks are unknown, and hold `fill`. */
void blocks_resize(struct blocks *blocks, uint32_t count, uint8_t fill);
void blocks_clear(struct blocks *blocks);

/* Grows the table as needed. Returns whether the contents changed. */
bool blocks_store(struct blocks *blocks, uint32_t index, const uint8_t *data, uint8_t fill);
void blocks_doubt(struct blocks *blocks, uint32_t index);
void blocks_doubt_all(struct blocks *blocks);

/* The first unknown block at or after `from`; it may lie beyond the table. */
uint32_t blocks_next_unknown(const struct blocks *blocks, uint32_t from);

static inline bool blocks_known(const struct blocks *blocks, uint32_t index)
{
	return index < blocks->count && blocks->known[index];
}

static inline uint8_t *blocks_at(const struct blocks *blocks, uint32_t index)
{
	return blocks->data + (size_t)index * SMP_DATA_SIZE;
}

#endif
