#include "config/vl_pairs.h"

#include "libroute/tables/vl_map.h"

#include <string.h>

enum { DEFAULT_WEIGHT = 4 };

/* By default VL0 alone has high priority, and the others share the low table evenly. */
void qos_arbitration_entry(const struct port_qos *qos, bool high, uint32_t index, uint8_t vls,
			   uint8_t entry[2])
{
	const struct vlarb_table *table = high ? qos->high : qos->low;

	if (table->set) {
		memcpy(entry, table->entries[index], 2);
	} else {
		entry[0] = index < LR_VL_DROP ? index : 0;
		entry[1] = index < LR_VL_DROP && high == !index ? DEFAULT_WEIGHT : 0;
	}
	entry[0] %= LR_MAX(vls, 1);
}

/* Sums, scaled down together where one would not fit an entry. */
static void weigh_vls(const struct port_qos *qos, bool high, uint8_t vls, uint8_t weights[16])
{
	uint32_t sums[16] = { 0 }, most = UINT8_MAX;

	for (uint32_t i = 0; i < VLARB_ENTRIES; i++) {
		uint8_t entry[2];

		qos_arbitration_entry(qos, high, i, vls, entry);
		sums[entry[0]] += entry[1];
		most = LR_MAX(most, sums[entry[0]]);
	}
	for (uint32_t vl = 0; vl < 16; vl++)
		weights[vl] = (sums[vl] * UINT8_MAX + most - 1) / most;
}

struct vl_pairs vl_pairs_of(const struct port_qos *qos, uint64_t map, uint8_t vls, uint16_t sls)
{
	/* A site that has tables of its own may tell its applications to use any SL of them. */
	bool all_count = qos->map_set || qos->high->set || qos->low->set;
	struct vl_pairs pairs = { 0 };
	uint8_t weights[2][16];
	uint32_t classes = 0;

	weigh_vls(qos, false, vls, weights[0]);
	weigh_vls(qos, true, vls, weights[1]);
	for (uint32_t sl = 0; sl < LR_SL_COUNT; sl++) {
		uint32_t vl = map >> 4 * sl & 15;

		if (vl != LR_VL_DROP &&
		    (sls >> sl & 1 || (all_count && (weights[0][vl] || weights[1][vl]))))
			classes |= 1U << vl;
	}
	for (uint32_t vl = 0; vl < LR_VL_DROP; vl++) {
		if (!(classes >> vl & 1))
			continue;

		uint32_t pair = pairs.pair_of_vl[vl] = pairs.needed++ % (vls / 2);

		for (int high = 0; high < 2; high++)
			pairs.weights[high][pair] =
				LR_MAX(pairs.weights[high][pair], weights[high][vl]);
	}
	pairs.count = LR_MIN(pairs.needed, vls / 2U);
	return pairs;
}

uint64_t vl_pairs_map(const struct vl_pairs *pairs, uint64_t map, bool later)
{
	uint64_t paired = 0;

	for (uint32_t sl = 0; sl < LR_SL_COUNT; sl++) {
		uint64_t vl = map >> 4 * sl & 15;

		paired |= (vl == LR_VL_DROP ? vl : 2U * pairs->pair_of_vl[vl] + later) << 4 * sl;
	}
	return paired;
}

/*
 * A port's high table may be too short for all pairs, but its low one holds an entry for each VL.
 * So what has weight in the first has a little in the second, and no half of a pair starves.
 */
void vl_pairs_arbitration_entry(const struct vl_pairs *pairs, bool high, uint32_t index,
				uint8_t entry[2])
{
	entry[0] = entry[1] = 0;
	for (uint32_t pair = 0, listed = 0; pair < pairs->count; pair++) {
		uint8_t weight = pairs->weights[high][pair];

		if (!weight && !high)
			weight = pairs->weights[1][pair] > 0;
		if (weight && listed++ == index / 2) {
			entry[0] = 2 * pair + index % 2;
			entry[1] = weight;
		}
	}
}
