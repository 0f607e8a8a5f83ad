/* The tables inside the switches, and a naive check of every write to them. */
#ifndef TESTS_SWITCHES_H
#define TESTS_SWITCHES_H

#include "libroute/transition/order.h"
#include "tests/unit/routed.h"

struct played {
	uint32_t waves;
	uint32_t waves_before_trunks;
	uint32_t writes;
	uint32_t blocks;    /* that were written at all */
	uint32_t withdrawn; /* entries that were emptied, to be filled again */
	bool looped;	    /* at the start */
};

/*
 * Orders the writes from `rows[switch][lid_count]` to the wanted tables and makes them, each wave
 * in random order. With `check`, fails if any of them, or the trunks coming up, adds a turn that
 * lies on a cycle. Always fails unless the rows end up as wanted.
 */
struct played switches_play(const struct lr_routes *wanted, uint8_t *const *rows,
			    uint32_t lid_count, const struct lr_multicast *multicast, bool check,
			    unsigned short seed[3]);

/* Whether all entries, of LIDs with an owner or without, have a cycle over all cables. */
bool switches_loop(const struct lr_routes *routes, const struct lr_multicast *multicast);

#endif
