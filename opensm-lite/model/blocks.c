#include "model/blocks.h"

#include <stdlib.h>
#include <string.h>

void blocks_resize(struct blocks *blocks, uint32_t count, uint8_t fill)
{
	uint32_t before = blocks->count;

	if (count == before)
		return;
	blocks->data = lr_resize(blocks->data, count, SMP_DATA_SIZE);
	blocks->known = lr_resize(blocks->known, count, sizeof(bool));
	blocks->count = count;
	if (count > before) {
		memset(blocks_at(blocks, before), fill, (size_t)(count - before) * SMP_DATA_SIZE);
		memset(blocks->known + before, 0, (count - before) * sizeof(bool));
	}
}

void blocks_clear(struct blocks *blocks)
{
	free(blocks->data);
	free(blocks->known);
	*blocks = (struct blocks){ 0 };
}

bool blocks_store(struct blocks *blocks, uint32_t index, const uint8_t *data, uint8_t fill)
{
	if (index >= blocks->count)
		blocks_resize(blocks, index + 1, fill);

	bool changed = memcmp(blocks_at(blocks, index), data, SMP_DATA_SIZE) != 0;

	memcpy(blocks_at(blocks, index), data, SMP_DATA_SIZE);
	blocks->known[index] = true;
	return changed;
}

void blocks_doubt(struct blocks *blocks, uint32_t index)
{
	if (index < blocks->count)
		blocks->known[index] = false;
}

void blocks_doubt_all(struct blocks *blocks)
{
	for (uint32_t i = 0; i < blocks->count; i++)
		blocks->known[i] = false;
}

uint32_t blocks_next_unknown(const struct blocks *blocks, uint32_t from)
{
	if (from >= blocks->count)
		return from;

	const bool *found = memchr(blocks->known + from, false, blocks->count - from);

	return found ? (uint32_t)(found - blocks->known) : blocks->count;
}
