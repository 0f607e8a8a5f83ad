/*
 * For targets whose world takes far longer to build than an input takes to play. An input is a byte
 * that chooses a variant of the world, then episodes with a mark between them.
 *
 * By default each input gets a fresh world. If FUZZ_HISTORY is set, as by tests/fuzz/run, a world
 * lives through a series of inputs. All that it has been through is then kept as one input, in the
 * file of that name plus "-VARIANT", so that a failure can be repeated and kept as a seed.
 */
#ifndef TESTS_FUZZ_SERIES_H
#define TESTS_FUZZ_SERIES_H

#include "tests/fuzz/target.h"

enum { SERIES_VARIANTS = 16 };

struct series {
	uint8_t variants; /* up to SERIES_VARIANTS */
	void *(*open)(uint8_t variant);
	void (*play)(void *world, const uint8_t *episode, size_t size);
	void (*close)(void *world);

	/* The series' own. */
	struct series_world {
		void *world;
		uint32_t episodes;
		int history;
	} worlds[SERIES_VARIANTS];
};

void series_play(struct series *series, const uint8_t *data, size_t size);

#endif
