#include "libroute/proof/ranks.h"

#include "libroute/base/parallel.h"
#include "libroute/proof/rows.h"

#include <stdlib.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Sets of LIDs are bitmaps, with one word for each block of a table. */
struct proof {
	const struct lr_routes *routes;
	uint32_t blocks;
	uint32_t *rank;	   /* [switch] */
	uint64_t *used;	   /* LIDs with an owner, */
	uint64_t *present; /* and those whose owner is not away */
	uint64_t *climbs;  /* [switch * blocks ...]: the LIDs that it sends to an earlier switch */
	atomic_bool failed;
};

/* Ports as runs of consecutive numbers, of which tidy cabling makes few. */
struct port_set {
	uint32_t count;
	uint8_t first[LR_MAX_PORTS / 2];
	uint8_t more[LR_MAX_PORTS / 2];
};

/* The entries of a block that lie in first .. first + more. */
static inline uint64_t match(const uint8_t *block, uint8_t first, uint8_t more)
{
	uint64_t bits = 0;

#ifdef __SSE2__
#pragma GCC unroll 4
	for (int at = 0; at < LR_LFT_BLOCK; at += sizeof(__m128i)) {
		__m128i entries = _mm_loadu_si128((const __m128i *)(block + at));
		__m128i offsets = _mm_sub_epi8(entries, _mm_set1_epi8(first));
		__m128i capped = _mm_min_epu8(offsets, _mm_set1_epi8(more));

		bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(offsets, capped)) << at;
	}
#else
	for (int at = 0; at < LR_LFT_BLOCK; at++)
		bits |= (uint64_t)((uint8_t)(block[at] - first) <= more) << at;
#endif
	return bits;
}

static inline uint64_t match_set(const uint8_t *block, const struct port_set *ports)
{
	uint64_t bits = 0;

	for (uint32_t i = 0; i < ports->count; i++)
		bits |= match(block, ports->first[i], ports->more[i]);
	return bits;
}

/* A cable from a switch to itself leads both up and down, so that any use of it breaks the rule. */
static void find_ports(const struct proof *proof, uint32_t sw, bool up, struct port_set *ports)
{
	const struct lr_topology *topology = proof->routes->topology;
	bool in_run = false;

	ports->count = 0;
	for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++) {
		uint32_t next = lr_next_switch(topology, sw, number);
		bool member = next != LR_NONE && (up ? proof->rank[next] <= proof->rank[sw]
						     : proof->rank[next] >= proof->rank[sw]);

		if (member && in_run) {
			ports->more[ports->count - 1]++;
		} else if (member) {
			ports->first[ports->count] = number;
			ports->more[ports->count++] = 0;
		}
		in_run = member;
	}
}

static void find_climbs(void *context, uint32_t sw, uint32_t worker)
{
	const struct proof *proof = context;
	const uint8_t *row = lr_lft(proof->routes, sw);
	uint64_t *climbs = proof->climbs + (size_t)sw * proof->blocks;
	struct port_set up;

	(void)worker;
	find_ports(proof, sw, true, &up);
	for (uint32_t b = 0; b < proof->blocks; b++) {
		lr_prefetch_lft(row + b * LR_LFT_BLOCK);
		climbs[b] = match_set(row + b * LR_LFT_BLOCK, &up);
	}
}

static uint32_t count_own_lids(const struct lr_topology *topology, uint32_t sw)
{
	uint32_t count = 0;

	for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++)
		if (topology->ends[e].lid && topology->ends[e].kind != LR_DEST_ABSENT)
			count += 1U << topology->ends[e].lmc;
	return count;
}

/* A switch delivers its own LIDs; if no more than those end there, it has no hole. */
static void check_descents(void *context, uint32_t sw, uint32_t worker)
{
	struct proof *proof = context;
	const struct lr_topology *topology = proof->routes->topology;
	const uint64_t *climbs = proof->climbs + (size_t)sw * proof->blocks;
	const uint64_t *climbs_behind[LR_MAX_PORTS + 1];
	uint64_t forbidden = 0;
	uint32_t ending = 0;
	struct port_set down;

	(void)worker;
	find_ports(proof, sw, false, &down);
	for (uint32_t number = 0; number <= topology->nodes[sw].port_count; number++) {
		uint32_t next = lr_next_switch(topology, sw, number);

		climbs_behind[number] =
			proof->climbs + (next == LR_NONE ? 0 : next) * proof->blocks;
	}
	for (uint32_t b = 0; b < proof->blocks; b++) {
		const uint8_t *block = lr_lft(proof->routes, sw) + b * LR_LFT_BLOCK;
		uint64_t descends = match_set(block, &down) & proof->used[b];

		lr_prefetch_lft(block);
		for (uint64_t ends = proof->present[b] & ~(climbs[b] | descends); ends;
		     ends &= ends - 1)
			ending++;
		/* Neighbouring LIDs mostly descend by the same port. */
		while (descends) {
			uint8_t number = block[__builtin_ctzll(descends)];
			uint64_t alike = match(block, number, 0) & descends;

			forbidden |= alike & climbs_behind[number][b];
			descends ^= alike;
		}
	}
	if (forbidden || ending != count_own_lids(topology, sw))
		proof->failed = true;
}

bool lr_prove_by_order(const struct lr_routes *routes, uint32_t workers)
{
	uint32_t switches = routes->topology->switch_count;
	uint32_t blocks = routes->lid_count / LR_LFT_BLOCK;
	uint8_t *owners = lr_alloc(routes->lid_count, sizeof(*owners));
	struct proof proof = {
		.routes = routes,
		.blocks = blocks,
		.rank = lr_alloc(switches, sizeof(*proof.rank)),
		.used = lr_alloc(blocks, sizeof(*proof.used)),
		.present = lr_alloc(blocks, sizeof(*proof.present)),
		.climbs = lr_resize(NULL, (size_t)switches * blocks, sizeof(*proof.climbs)),
	};

	proof.failed = !lr_check_owners(routes, owners);
	for (uint32_t b = 0; b < blocks; b++) {
		proof.used[b] = ~match(owners + b * LR_LFT_BLOCK, LR_OWNER_NONE, 0);
		proof.present[b] = match(owners + b * LR_LFT_BLOCK, LR_OWNER_PRESENT, 0);
	}
	for (uint32_t i = 0; i < switches; i++)
		proof.rank[routes->switch_order[i]] = i;
	lr_parallel_for(workers, switches, find_climbs, &proof);
	lr_parallel_for(workers, switches, check_descents, &proof);
	free(proof.climbs);
	free(proof.present);
	free(proof.used);
	free(proof.rank);
	free(owners);
	return !proof.failed;
}
